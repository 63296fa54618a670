//! Just enough of a compiler for start-up code that walks a table and calls a runtime.

mod aarch64;
mod instructions;
mod x86_64;

pub(super) use self::instructions::{Address, Code, Reference};
use self::instructions::{Condition, InstructionSet, MAX_ARGUMENTS, Register};
use super::Machine;
use crate::entries::Bits;

/// A 64-bit value.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Number(i16),
    /// The address of something in the same program or library.
    Address(Address),
    /// The pointer that is stored there.
    Variable(Address),
    /// The address of the table's current entry.
    Cursor,
    /// A field of that entry.
    Field(Bits),
    /// What the call just before returned.
    Result,
}

pub(super) enum Statement {
    Call(Address, Vec<Value>),
    Store(Address, Value),
    IfEqual(Value, Value, Vec<Statement>),
    IfDifferent(Value, Value, Vec<Statement>),
    /// Loops do not nest, since there is one cursor.
    ForEach {
        start: Address,
        end: Address,
        step: u8,
        body: Vec<Statement>,
    },
}

impl Code {
    /// Compiles a function without parameters or result.
    pub(super) fn function(machine: Machine, body: &[Statement]) -> Self {
        match machine {
            Machine::X86_64 => Self::compile::<x86_64::X86_64>(body),
            Machine::Aarch64 => Self::compile::<aarch64::Aarch64>(body),
        }
    }

    /// Compiles `function(argument)`. As a tail call it has no stack frame, and needs no unwind table.
    pub(super) fn tail_call(machine: Machine, function: Address, argument: Address) -> Self {
        let mut code = Self::default();
        match machine {
            Machine::X86_64 => x86_64::X86_64::tail_call(&mut code, function, argument),
            Machine::Aarch64 => aarch64::Aarch64::tail_call(&mut code, function, argument),
        }
        code
    }

    fn compile<I: InstructionSet>(body: &[Statement]) -> Self {
        let mut code = Self::default();
        I::enter(&mut code);
        code.statements::<I>(body);
        I::leave(&mut code);
        code
    }

    fn statements<I: InstructionSet>(&mut self, statements: &[Statement]) {
        for statement in statements {
            match *statement {
                Statement::Call(function, ref arguments) => self.call::<I>(function, arguments),
                Statement::Store(variable, value) => {
                    self.evaluate::<I>(I::RESULT, value);
                    I::address(self, I::SCRATCH, variable);
                    I::store(self, I::RESULT, I::SCRATCH, 0);
                }
                Statement::IfEqual(left, right, ref body) => {
                    let then = |code: &mut Self| code.statements::<I>(body);
                    self.unless::<I>(left, Condition::Different, right, then);
                }
                Statement::IfDifferent(left, right, ref body) => {
                    let then = |code: &mut Self| code.statements::<I>(body);
                    self.unless::<I>(left, Condition::Equal, right, then);
                }
                Statement::ForEach { start, end, step, ref body } => {
                    I::address(self, I::CURSOR, start);
                    let top = self.position();
                    let then = |code: &mut Self| {
                        code.statements::<I>(body);
                        I::add(code, I::CURSOR, I::CURSOR, step);
                        code.bytes.extend(I::jump(Condition::Always, top - code.position()));
                    };
                    self.unless::<I>(Value::Cursor, Condition::Equal, Value::Address(end), then);
                }
            }
        }
    }

    fn call<I: InstructionSet>(&mut self, function: Address, arguments: &[Value]) {
        debug_assert!(arguments.len() <= MAX_ARGUMENTS);
        for (&register, &argument) in I::ARGUMENTS.iter().zip(arguments) {
            self.evaluate::<I>(register, argument);
        }
        for (slot, &argument) in (0..).zip(arguments.iter().skip(I::ARGUMENTS.len())) {
            self.evaluate::<I>(I::SCRATCH, argument);
            I::store(self, I::SCRATCH, I::STACK, slot * 8);
        }
        I::call(self, function);
    }

    fn unless<I: InstructionSet>(
        &mut self,
        left: Value,
        condition: Condition,
        right: Value,
        body: impl FnOnce(&mut Self),
    ) {
        self.evaluate::<I>(I::RESULT, left);
        self.evaluate::<I>(I::SCRATCH, right);
        I::compare(self, I::RESULT, I::SCRATCH);
        let jump_position = self.position();
        self.bytes.extend(I::jump(condition, 0));
        body(self);
        let jump = I::jump(condition, self.position() - jump_position);
        self.bytes[jump_position as usize..][..jump.len()].copy_from_slice(&jump);
    }

    fn evaluate<I: InstructionSet>(&mut self, to: Register, value: Value) {
        match value {
            Value::Number(number) => I::number(self, to, number),
            Value::Address(target) => I::address(self, to, target),
            Value::Variable(target) => {
                I::address(self, to, target);
                I::load(self, to, to, 0);
            }
            Value::Cursor => I::add(self, to, I::CURSOR, 0),
            Value::Field(Bits { offset, low, count }) => {
                I::load(self, to, I::CURSOR, offset);
                if count < 64 {
                    I::extract(self, to, low, count);
                }
            }
            Value::Result => I::add(self, to, I::RESULT, 0),
        }
    }

    fn position(&self) -> i32 {
        self.bytes.len() as i32
    }
}
