//! x86-64 instructions, for the System V calling convention.

use object::elf::{R_X86_64_PC32, R_X86_64_PLT32, RelocationType};

use super::instructions::{Address, Code, Condition, InstructionSet, Register};

const RAX: Register = 0;
const RCX: Register = 1;
const RDX: Register = 2;
const RBX: Register = 3;
const RSP: Register = 4;
const RSI: Register = 6;
const RDI: Register = 7;

const COMPARE: u8 = 0x39;
const STORE: u8 = 0x89;
const LOAD: u8 = 0x8b;
const LOAD_ADDRESS: u8 = 0x8d;
const SHIFT: u8 = 0xc1;
const MOVE_NUMBER: u8 = 0xc7;
const LEFT: u8 = 4;
const RIGHT: u8 = 5;

enum Operand {
    Register(Register),
    Memory { base: Register, offset: u8 },
    Symbol(Address),
}

pub(super) struct X86_64;

impl InstructionSet for X86_64 {
    const ARGUMENTS: &[Register] = &[RDI, RSI, RDX, RCX, 8, 9];
    const RESULT: Register = RAX;
    const CURSOR: Register = RBX;
    const STACK: Register = RSP;
    const SCRATCH: Register = 10;

    fn enter(code: &mut Code) {
        code.bytes.extend([
            0xf3, 0x0f, 0x1e, 0xfa, // endbr64
            0x55, // push %rbp
            0x48, 0x89, 0xe5, // mov %rsp, %rbp
            0x53, // push %rbx
            0x48, 0x83, 0xec, 40, // sub $40, %rsp
        ]);
    }

    fn leave(code: &mut Code) {
        code.bytes.extend([
            0x48, 0x83, 0xc4, 40,   // add $40, %rsp
            0x5b, // pop %rbx
            0x5d, // pop %rbp
            0xc3, // ret
        ]);
    }

    fn number(code: &mut Code, to: Register, number: i16) {
        instruction(code, MOVE_NUMBER, 0, Operand::Register(to));
        code.bytes.extend(i32::from(number).to_le_bytes());
    }

    fn address(code: &mut Code, to: Register, target: Address) {
        instruction(code, LOAD_ADDRESS, to, Operand::Symbol(target));
    }

    fn add(code: &mut Code, to: Register, from: Register, number: u8) {
        instruction(code, LOAD_ADDRESS, to, Operand::Memory { base: from, offset: number });
    }

    fn load(code: &mut Code, to: Register, base: Register, offset: u8) {
        instruction(code, LOAD, to, Operand::Memory { base, offset });
    }

    fn store(code: &mut Code, from: Register, base: Register, offset: u8) {
        instruction(code, STORE, from, Operand::Memory { base, offset });
    }

    fn extract(code: &mut Code, register: Register, low: u8, count: u8) {
        for (direction, distance) in [(LEFT, 64 - low - count), (RIGHT, 64 - count)] {
            instruction(code, SHIFT, direction, Operand::Register(register));
            code.bytes.push(distance);
        }
    }

    fn call(code: &mut Code, function: Address) {
        code.bytes.push(0xe8);
        distance_to(code, R_X86_64_PLT32, function);
    }

    fn tail_call(code: &mut Code, function: Address, argument: Address) {
        code.bytes.extend([0xf3, 0x0f, 0x1e, 0xfa]); // endbr64
        Self::address(code, RDI, argument);
        code.bytes.push(0xe9);
        distance_to(code, R_X86_64_PLT32, function);
    }

    fn compare(code: &mut Code, left: Register, right: Register) {
        instruction(code, COMPARE, right, Operand::Register(left));
    }

    fn jump(condition: Condition, distance: i32) -> Vec<u8> {
        let opcode: &[u8] = match condition {
            Condition::Always => &[0xe9],
            Condition::Equal => &[0x0f, 0x84],
            Condition::Different => &[0x0f, 0x85],
        };
        let from_end = distance - opcode.len() as i32 - 4;
        [opcode, &from_end.to_le_bytes()].concat()
    }
}

/// A 64-bit instruction with a ModRM byte. Some opcodes take `register` as more of the opcode.
fn instruction(code: &mut Code, opcode: u8, register: Register, operand: Operand) {
    let (mode, other) = match operand {
        Operand::Register(other) => (0b11, other),
        Operand::Memory { base, .. } => (0b01, base),
        Operand::Symbol(_) => (0b00, 0b101),
    };
    let prefix = 0x48 | register >> 3 << 2 | other >> 3;
    code.bytes.extend([prefix, opcode, mode << 6 | (register & 7) << 3 | other & 7]);
    match operand {
        Operand::Register(_) => {}
        Operand::Memory { base: RSP, offset } => code.bytes.extend([0x24, offset]),
        Operand::Memory { offset, .. } => code.bytes.push(offset),
        Operand::Symbol(target) => distance_to(code, R_X86_64_PC32, target),
    }
}

/// Ends an instruction with the distance from that end to `target`.
fn distance_to(code: &mut Code, kind: RelocationType, target: Address) {
    code.refer(kind, target, -4);
    code.bytes.extend([0; 4]);
}
