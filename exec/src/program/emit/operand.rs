//! The operands of x86-64 instructions, and emitting an instruction that has one or two.

use crate::x64::Asm;
use iced_x86::{Code, MemoryOperand, Register};

/// An operand of an x86-64 instruction.
#[derive(Clone, Copy)]
pub(super) enum Arg {
    Reg(Register),
    Mem(MemoryOperand),
    Imm(i32),
}

impl Asm {
    pub(super) fn op1(&mut self, code: Code, arg: Arg) {
        self.emit(match arg {
            Arg::Reg(a) => iced_x86::Instruction::with1(code, a),
            Arg::Mem(a) => iced_x86::Instruction::with1(code, a),
            Arg::Imm(a) => iced_x86::Instruction::with1(code, a),
        });
    }

    pub(super) fn op2(&mut self, code: Code, first: Arg, second: Arg) {
        self.emit(match (first, second) {
            (Arg::Reg(a), Arg::Reg(b)) => iced_x86::Instruction::with2(code, a, b),
            (Arg::Reg(a), Arg::Mem(b)) => iced_x86::Instruction::with2(code, a, b),
            (Arg::Reg(a), Arg::Imm(b)) => iced_x86::Instruction::with2(code, a, b),
            (Arg::Mem(a), Arg::Reg(b)) => iced_x86::Instruction::with2(code, a, b),
            (Arg::Mem(a), Arg::Imm(b)) => iced_x86::Instruction::with2(code, a, b),
            _ => return self.fail(format!("{code:?} needs a register")),
        });
    }
}

impl Arg {
    /// `None`, which nothing encodes, unless this is a register.
    pub(super) fn register(self) -> Register {
        if let Self::Reg(register) = self { register } else { Register::None }
    }
}
