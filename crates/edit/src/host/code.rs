//! The addresses that a linked file's machine code may use.
//!
//! Its relocations are gone, so its instructions are decoded. A number that only looks like an address
//! counts too, since that costs nothing but space.

use std::ops::Range;

use goblin::elf::header::{EM_X86_64, ET_EXEC};
use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};

use super::addresses::Host;

const PAGE: u64 = 4096;

/// Calls `found` for each, with a whole page where the code does not tell more.
pub(super) fn uses(host: &Host<'_>, mut found: impl FnMut(Range<u64>)) {
    let is_fixed = host.file.header.e_type == ET_EXEC;
    let named = |name| (0..host.file.sections.len()).find(|&it| host.name(it) == name);
    let table = named(".got.plt").or_else(|| named(".got")).map(|it| host.range(it).start);
    for (address, code) in host.code() {
        match host.file.header.e_machine {
            EM_X86_64 => on_x86(address, &code, is_fixed, table, |it| found(byte_at(it))),
            _ => on_aarch64(address, &code, is_fixed, &mut found),
        }
    }
}

pub(super) fn byte_at(address: u64) -> Range<u64> {
    address..address.saturating_add(1)
}

/// The large code model counts from `table`, the global offset table.
fn on_x86(
    address: u64,
    code: &[u8],
    is_fixed: bool,
    table: Option<u64>,
    mut found: impl FnMut(u64),
) {
    let mut decoder = Decoder::with_ip(64, code, address, DecoderOptions::NO_INVALID_CHECK);
    let mut instruction = Instruction::default();
    while decoder.can_decode() {
        decoder.decode_out(&mut instruction);
        if is_fixed || instruction.memory_base() == Register::RIP {
            found(instruction.memory_displacement64());
        }
        for (operand, kind) in (0..).zip(instruction.op_kinds()) {
            match kind {
                OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64 if is_fixed => {
                    found(instruction.immediate(operand));
                }
                _ => {}
            }
            if let (OpKind::Immediate64, Some(table)) = (kind, table) {
                found(table.wrapping_add(instruction.immediate64()));
            }
        }
    }
}

fn on_aarch64(address: u64, code: &[u8], is_fixed: bool, mut found: impl FnMut(Range<u64>)) {
    let words = Vec::from_iter(code.as_chunks().0.iter().map(|it| Word(u32::from_le_bytes(*it))));
    let mut constants = [0_u64; 32];
    for (number, &word) in words.iter().enumerate() {
        let here = address + 4 * number as u64;
        let offset = word.signed(5, 19) << 2;
        if word.is(ADR) {
            found(byte_at(here.wrapping_add_signed(offset | word.bits(29, 2) as i64)));
        } else if word.is(LOAD_LITERAL) {
            found(byte_at(here.wrapping_add_signed(offset)));
        } else if word.is(ADRP) {
            let pages = offset | word.bits(29, 2) as i64;
            let page = (here & !(PAGE - 1)).wrapping_add_signed(pages << 12);
            let register = word.bits(0, 5);
            let is_end = |it: &Word| {
                (it.is(ADRP) && it.bits(0, 5) == register) || it.is(JUMP) || it.is(JUMP_OR_RETURN)
            };
            let later = words[number + 1..].iter().take(SOON).take_while(|it| !is_end(it));
            let mut offsets = later.filter_map(|it| it.offset_from(register)).peekable();
            if offsets.peek().is_none() {
                found(page..page.saturating_add(PAGE));
            }
            offsets.for_each(|it| found(byte_at(page.wrapping_add(it))));
        } else if is_fixed && (word.is(MOVZ) || word.is(MOVK)) {
            // The large code model builds an address from four quarters, in either order.
            let (value, shift) = (&mut constants[word.bits(0, 5) as usize], word.bits(21, 2) * 16);
            let kept = if word.is(MOVK) { *value & !(0xffff << shift) } else { 0 };
            *value = kept | word.bits(5, 16) << shift;
            found(byte_at(*value));
        }
    }
    // GCC's large code model keeps addresses between the functions.
    let literals = code.get(address.wrapping_neg() as usize % 8..).filter(|_| is_fixed);
    for literal in literals.unwrap_or_default().as_chunks().0 {
        found(byte_at(u64::from_le_bytes(*literal)));
    }
}

/// How many instructions after an `adrp` are searched for the rest of its address.
const SOON: usize = 32;

/// A mask, and what an instruction of that kind has under it.
type Pattern = (u32, u32);

const ADR: Pattern = (0x9f00_0000, 0x1000_0000);
const ADRP: Pattern = (0x9f00_0000, 0x9000_0000);
const LOAD_LITERAL: Pattern = (0x3b00_0000, 0x1800_0000);
const ADD: Pattern = (0xffc0_0000, 0x9100_0000);
const LOAD_OR_STORE: Pattern = (0x3b00_0000, 0x3900_0000);
const OF_128_BITS: Pattern = (0xc480_0000, 0x0480_0000);
const JUMP: Pattern = (0xfc00_0000, 0x1400_0000);
const JUMP_OR_RETURN: Pattern = (0xffbf_0000, 0xd61f_0000);
const MOVZ: Pattern = (0xff80_0000, 0xd280_0000);
const MOVK: Pattern = (0xff80_0000, 0xf280_0000);

/// An instruction of AArch64.
#[derive(Clone, Copy)]
struct Word(u32);

impl Word {
    fn is(self, (mask, value): Pattern) -> bool {
        self.0 & mask == value
    }

    fn bits(self, first: u32, count: u32) -> u64 {
        u64::from(self.0 >> first) & ((1 << count) - 1)
    }

    fn signed(self, first: u32, count: u32) -> i64 {
        (self.bits(first, count) << (64 - count)) as i64 >> (64 - count)
    }

    /// What it adds to `register` to make an address.
    fn offset_from(self, register: u64) -> Option<u64> {
        let scale = match () {
            () if self.is(ADD) => 0,
            () if !self.is(LOAD_OR_STORE) => return None,
            () if self.is(OF_128_BITS) => 4,
            () => self.bits(30, 2),
        };
        (self.bits(5, 5) == register).then(|| self.bits(10, 12) << scale)
    }
}
