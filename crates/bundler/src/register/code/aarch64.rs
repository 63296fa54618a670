//! AArch64 instructions, for the standard calling convention.

use object::elf;

use super::instructions::{Address, Code, Condition, InstructionSet, Register};

const ADD: u32 = 0x9100_0000;
const ADRP: u32 = 0x9000_0000;
const B: u32 = 0x1400_0000;
const B_EQ: u32 = 0x5400_0000;
const B_NE: u32 = 0x5400_0001;
const BL: u32 = 0x9400_0000;
const LDR: u32 = 0xf940_0000;
const MOVN: u32 = 0x9280_0000;
const MOVZ: u32 = 0xd280_0000;
const STR: u32 = 0xf900_0000;
const SUBS: u32 = 0xeb00_0000;
const UBFM: u32 = 0xd340_0000;

/// As a destination, discards the result.
const ZERO: Register = 31;

pub(super) struct Aarch64;

impl InstructionSet for Aarch64 {
    const ARGUMENTS: &[Register] = &[0, 1, 2, 3, 4, 5, 6, 7];
    const RESULT: Register = 0;
    const CURSOR: Register = 19;
    const STACK: Register = 31;
    const SCRATCH: Register = 9;

    fn enter(code: &mut Code) {
        let words = [
            0xd503_233f, // paciasp
            0xd100_c3ff, // sub sp, sp, #48
            0xa901_7bfd, // stp x29, x30, [sp, #16]
            0xf900_13f3, // str x19, [sp, #32]
            0x9100_43fd, // add x29, sp, #16
        ];
        code.bytes.extend(words.map(u32::to_le_bytes).as_flattened());
    }

    fn leave(code: &mut Code) {
        let words = [
            0xf940_13f3, // ldr x19, [sp, #32]
            0xa941_7bfd, // ldp x29, x30, [sp, #16]
            0x9100_c3ff, // add sp, sp, #48
            0xd503_23bf, // autiasp
            0xd65f_03c0, // ret
        ];
        code.bytes.extend(words.map(u32::to_le_bytes).as_flattened());
    }

    fn number(code: &mut Code, to: Register, number: i16) {
        let (opcode, bits) = if number < 0 { (MOVN, !number) } else { (MOVZ, number) };
        instruction(code, opcode | (bits as u32) << 5, [to, 0, 0, 0]);
    }

    fn address(code: &mut Code, to: Register, target: Address) {
        code.refer(elf::R_AARCH64_ADR_PREL_PG_HI21, target, 0);
        instruction(code, ADRP, [to, 0, 0, 0]);
        code.refer(elf::R_AARCH64_ADD_ABS_LO12_NC, target, 0);
        Self::add(code, to, to, 0);
    }

    fn add(code: &mut Code, to: Register, from: Register, number: u8) {
        instruction(code, ADD, [to, from, number, 0]);
    }

    fn load(code: &mut Code, to: Register, base: Register, offset: u8) {
        instruction(code, LDR, [to, base, offset / 8, 0]);
    }

    fn store(code: &mut Code, from: Register, base: Register, offset: u8) {
        instruction(code, STR, [from, base, offset / 8, 0]);
    }

    fn extract(code: &mut Code, register: Register, low: u8, count: u8) {
        instruction(code, UBFM, [register, register, low + count - 1, low]);
    }

    fn call(code: &mut Code, function: Address) {
        code.refer(elf::R_AARCH64_CALL26, function, 0);
        instruction(code, BL, [0; 4]);
    }

    fn tail_call(code: &mut Code, function: Address, argument: Address) {
        instruction(code, 0xd503_245f, [0; 4]); // bti c
        Self::address(code, 0, argument);
        code.refer(elf::R_AARCH64_JUMP26, function, 0);
        instruction(code, B, [0; 4]);
    }

    fn compare(code: &mut Code, left: Register, right: Register) {
        instruction(code, SUBS, [ZERO, left, 0, right]);
    }

    fn jump(condition: Condition, distance: i32) -> Vec<u8> {
        let words = (distance / 4) as u32;
        let instruction = match condition {
            Condition::Always => B | words & 0x3ff_ffff,
            Condition::Equal => B_EQ | (words & 0x7_ffff) << 5,
            Condition::Different => B_NE | (words & 0x7_ffff) << 5,
        };
        instruction.to_le_bytes().into()
    }
}

/// Appends an instruction whose fields start at bits 0, 5, 10 and 16.
fn instruction(code: &mut Code, opcode: u32, fields: [u8; 4]) {
    let [first, second, third, fourth] = fields.map(u32::from);
    code.bytes.extend((opcode | first | second << 5 | third << 10 | fourth << 16).to_le_bytes());
}
