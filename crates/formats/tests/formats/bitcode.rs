use formats::bitcode;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

const ID_WIDTH: usize = 4;

/// A block's contents, one bit to an element.
#[derive(Default)]
struct Bits(Vec<bool>);

impl Bits {
    fn fixed(mut self, value: u64, width: usize) -> Self {
        self.0.extend((0..width).map(|bit| value >> bit & 1 == 1));
        self
    }

    fn variable(self, value: u64, width: usize) -> Self {
        match value >> (width - 1) {
            0 => self.fixed(value, width),
            rest => self.fixed(value | 1 << (width - 1), width).variable(rest, width),
        }
    }

    fn align(mut self) -> Self {
        self.0.resize(self.0.len().next_multiple_of(32), false);
        self
    }

    fn record<T: Copy + Into<u64>>(self, code: u64, operands: &[T]) -> Self {
        let head = self.fixed(3, ID_WIDTH).variable(code, 6).variable(operands.len() as u64, 6);
        operands.iter().fold(head, |bits, &operand| bits.variable(operand.into(), 6))
    }

    /// Defines an abbreviation as far as its first operand, the record's code.
    fn abbreviation(self, operands: u64, code: u64) -> Self {
        self.fixed(2, ID_WIDTH).variable(operands, 5).fixed(1, 1).variable(code, 8)
    }

    fn encoding(self, kind: u64) -> Self {
        self.fixed(0, 1).fixed(kind, 3)
    }

    fn bytes(self, bytes: &[u8]) -> Self {
        bytes.iter().fold(self, |bits, &byte| bits.fixed(byte.into(), 8))
    }

    fn block(self, outer_id_width: usize, kind: u64, contents: Self) -> Self {
        let contents = contents.fixed(0, ID_WIDTH).align().0;
        let head = self.fixed(1, outer_id_width).variable(kind, 8).variable(ID_WIDTH as u64, 4);
        let mut bits = head.align().fixed(contents.len() as u64 / 32, 32);
        bits.0.extend(contents);
        bits
    }
}

fn bits() -> Bits {
    Bits::default()
}

fn file(modules: Vec<Bits>) -> Vec<u8> {
    let names = b"calledllvm.usedinlinehiddenobject";
    let blob = bits().abbreviation(2, 1).encoding(5).fixed(4, ID_WIDTH);
    let strings = blob.variable(names.len() as u64, 6).align().bytes(names).align();
    let head = bits().bytes(b"BC\xc0\xde").block(2, 13, bits().record(1, b"LLVM22.1.8"));
    let file = modules.into_iter().fold(head, |file, module| file.block(2, 8, module));
    let byte = |bits: &[bool]| bits.iter().rfold(0, |byte, &bit| byte << 1 | u8::from(bit));
    file.block(2, 23, strings).0.chunks(8).map(byte).collect()
}

fn module(section: &str) -> Bits {
    let byte_array = bits().record(1, &[11u8]).abbreviation(3, 9).encoding(3).encoding(1);
    let constants = bits().record(1, &[0u8]).record(8, b"other").fixed(4, ID_WIDTH);
    bits()
        .block(ID_WIDTH, 0, byte_array.variable(8, 5))
        .record(2, b"aarch64-linux-gnu")
        .record(5, section.as_bytes())
        .record(7, &[6u8, 9, 0, 0, 6, 2, 0, 0])
        .record(7, &[21u8, 6, 0, 0, 6, 3, 5, 0])
        .record(7, &[27u8, 6, 0, 0, 7, 9, 4, 1])
        .record(8, &[0u8, 6, 0, 0, 1, 0])
        .record(8, &[15u8, 6, 0, 0, 0, 19])
        .block(ID_WIDTH, 11, constants.variable(4, 6).bytes(b"code"))
        .block(ID_WIDTH, 12, bits().bytes(&[0xff; 9]))
}

fn describe(bytes: &[u8]) -> Vec<(&str, [bool; 3], u64)> {
    let symbols = bitcode::symbols(bytes).unwrap();
    symbols.iter().map(|s| (s.name, [s.is_defined, s.is_weak, s.is_local], s.align)).collect()
}

#[test]
fn a_module_tells_its_target_and_symbols() {
    let bytes = file(vec![module(".data")]);
    assert_eq!(bitcode::producer_major(&bytes), Some(22));
    assert_eq!(bitcode::triple(&bytes).unwrap(), "aarch64-linux-gnu");
    let symbols = [
        ("hidden", [true, false, true], 16),
        ("called", [false, false, false], 1),
        ("inline", [true, true, false], 1),
    ];
    assert_eq!(describe(&bytes), symbols);
}

#[test]
fn what_either_module_of_a_split_unit_defines_is_defined() {
    let bytes = file(vec![module(""), bits().record(8, &[0u8, 6, 0, 0, 0, 0])]);
    let mut symbols = describe(&bytes);
    symbols.retain(|symbol| symbol.0 == "called");
    assert_eq!(symbols, [("called", [true, false, false], 1)]);
}

#[test]
fn only_the_offload_section_holds_embedded_objects() {
    let embedded = |section| bitcode::embedded_objects(&file(vec![module(section)])).unwrap();
    assert_eq!(embedded(".llvm.offloading"), [b"code\0"]);
    assert!(embedded(".data").is_empty());
}

#[test]
fn a_section_that_is_only_declared_has_no_data() {
    let declared = bits().record(5, b"named").record(7, &[0u8, 6, 0, 0, 0, 0, 0, 1]);
    assert_eq!(bitcode::has_data_in(&file(vec![declared]), "named"), Ok(false));
    assert_eq!(bitcode::has_data_in(&file(vec![module("named")]), "named"), Ok(true));
}

#[test]
fn joined_files_come_apart() {
    let (first, second) = (file(vec![module("a")]), file(vec![module("b"), module("c")]));
    let joined = [&first[..], &second, &[0; 3], &first].concat();
    assert_eq!(bitcode::split(&joined).unwrap(), [&first, &second, &first]);
    assert!(bitcode::split(&[&first[..], b"\x7fELF"].concat()).is_err());
}

#[test]
fn an_array_that_takes_no_space_is_refused() {
    let literals = bits().abbreviation(3, 2).encoding(3).fixed(1, 1).variable(0, 8);
    let bytes = file(vec![literals.fixed(4, ID_WIDTH).variable(u64::MAX, 6)]);
    assert!(bitcode::triple(&bytes).is_err());
}

#[test]
fn an_abbreviation_has_at_most_64_operands() {
    let triple_of = |operands| {
        let literal = |bits: Bits, _| bits.fixed(1, 1).variable(b'x'.into(), 8);
        let defined = (1..operands).fold(bits().abbreviation(operands, 2), literal);
        bitcode::triple(&file(vec![defined.fixed(4, ID_WIDTH)]))
    };
    assert_eq!(triple_of(64), Ok("x".repeat(63)));
    assert!(triple_of(65).unwrap_err().to_string().ends_with("over the limit of 64 operands"));
}

proptest! {
    #[test]
    fn truncation_is_an_error(at: Index) {
        let bytes = file(vec![module("")]);
        prop_assert!(bitcode::symbols(&bytes[..at.index(bytes.len())]).is_err());
    }

    #[test]
    fn damage_cannot_inflate_the_result(damage in vec(any::<(Index, u8)>(), 1..5)) {
        let mut bytes = file(vec![module(".llvm.offloading")]);
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        let size = bitcode::embedded_objects(&bytes).unwrap_or_default().concat().len();
        let count = bitcode::symbols(&bytes).unwrap_or_default().len();
        prop_assert!(size.max(count) <= 8 * bytes.len());
    }
}
