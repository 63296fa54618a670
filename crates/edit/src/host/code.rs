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
    let table = host.offset_table();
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
            found(match offset_in_page(&words[number + 1..], word.bits(0, 5)) {
                Some(offset) => byte_at(page.wrapping_add(offset)),
                None => page..page.saturating_add(PAGE),
            });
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

/// The rest of the address that an `adrp` began, if `later` uses `register` while it surely holds that page.
///
/// One use is enough, because a compiler writes each `adrp` for one symbol.
fn offset_in_page(later: &[Word], register: u64) -> Option<u64> {
    for word in later.iter().take(SOON) {
        if let Some(offset) = word.offset_from(register) {
            return Some(offset);
        }
        if word.is(JUMP) || word.is(JUMP_OR_RETURN) || word.may_write(register) {
            break;
        }
    }
    None
}

/// This only saves time: a search that gives up pins the whole page.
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
const JUMP_OR_RETURN: Pattern = (0xfe20_0000, 0xd600_0000);
const CALL: Pattern = (0xfc00_0000, 0x9400_0000);
const CALL_OF_POINTER: Pattern = (0xfe20_0000, 0xd620_0000);
const CONDITIONAL_JUMP: Pattern = (0xff00_0000, 0x5400_0000);
const ANY_LOAD_OR_STORE: Pattern = (0x0a00_0000, 0x0800_0000);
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

    fn may_write(self, register: u64) -> bool {
        let names = |first| self.bits(first, 5) == register;
        match () {
            () if self.is(CALL) || self.is(CALL_OF_POINTER) => !(19..=29).contains(&register),
            () if self.is(CONDITIONAL_JUMP) => false,
            // Pairs, atomics and the forms that advance their base write more than one.
            () if self.is(ANY_LOAD_OR_STORE) && !self.is(LOAD_OR_STORE) => {
                [0, 5, 10, 16].into_iter().any(names)
            }
            () => names(0),
        }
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
