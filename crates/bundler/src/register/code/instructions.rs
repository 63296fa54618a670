//! Machine code, and what each instruction set has to append to it.

use object::elf::RelocationType;
use object::write::SymbolId;

/// No function that we call takes more.
pub(super) const MAX_ARGUMENTS: usize = 10;

/// A place that the linker will give an address.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub(crate) symbol: SymbolId,
    pub(crate) offset: u64,
}

impl Address {
    pub(crate) fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes as u64, ..self }
    }
}

pub(crate) struct Reference {
    pub(crate) offset: u64,
    pub(crate) kind: RelocationType,
    pub(crate) target: Address,
    pub(crate) addend: i64,
}

#[derive(Default)]
pub(crate) struct Code {
    pub(crate) bytes: Vec<u8>,
    pub(crate) references: Vec<Reference>,
}

/// The hardware's number for a register.
pub(super) type Register = u8;

#[derive(Clone, Copy)]
pub(super) enum Condition {
    Always,
    Equal,
    Different,
}

/// Each function appends the position-independent instructions for one step.
pub(super) trait InstructionSet {
    const ARGUMENTS: &[Register];
    /// Also free for any use between calls.
    const RESULT: Register;
    /// Survives calls.
    const CURSOR: Register;
    const STACK: Register;
    /// Holds nothing that a call needs.
    const SCRATCH: Register;
    /// Makes a frame with room for [`MAX_ARGUMENTS`], and saves the cursor.
    fn enter(code: &mut Code);
    fn leave(code: &mut Code);
    fn number(code: &mut Code, to: Register, number: i16);
    fn address(code: &mut Code, to: Register, target: Address);
    fn add(code: &mut Code, to: Register, from: Register, number: u8);
    fn load(code: &mut Code, to: Register, base: Register, offset: u8);
    fn store(code: &mut Code, from: Register, base: Register, offset: u8);
    fn extract(code: &mut Code, register: Register, low: u8, count: u8);
    fn call(code: &mut Code, function: Address);
    /// A whole function that jumps to `function` with one argument.
    fn tail_call(code: &mut Code, function: Address, argument: Address);
    fn compare(code: &mut Code, left: Register, right: Register);
    /// A jump of a fixed size, by `distance` from its own start.
    fn jump(condition: Condition, distance: i32) -> Vec<u8>;
}

impl Code {
    /// Has the linker complete the bytes that are appended next.
    pub(super) fn refer(&mut self, kind: RelocationType, target: Address, addend: i64) {
        self.references.push(Reference { offset: self.bytes.len() as u64, kind, target, addend });
    }
}
