//! Integer arithmetic.

use super::{Arg, Lowering, sized};
use crate::program::Trap;
use crate::x64::{Source, Transfer};
use iced_x86::{Code::*, Instruction, Register};
use regproof_lir::Role;
use regproof_lir::isa::{Kind, Op};

impl Lowering<'_> {
    /// An output with no place is computed again wherever it is needed. A constant for an `xmm`
    /// register goes through the 16 bytes at `rsp`, which a frame keeps for moves.
    pub(super) fn constant(&mut self) {
        if let Some(to) = self.place(self.inst.outputs[0].position) {
            let bits = Source::Immediate(self.inst.constant);
            self.asm.transfer(Transfer::new(bits, to, self.kind.size()), 0);
        }
    }

    pub(super) fn arithmetic(&mut self, op: Op) {
        let (to, from) = (self.output(), self.input(1));
        let (with_value, with_literal) = match op {
            Op::Add => ([Add_r32_rm32, Add_r64_rm64], [Add_rm32_imm32, Add_rm64_imm32]),
            Op::Sub => ([Sub_r32_rm32, Sub_r64_rm64], [Sub_rm32_imm32, Sub_rm64_imm32]),
            Op::And => ([And_r32_rm32, And_r64_rm64], [And_rm32_imm32, And_rm64_imm32]),
            Op::Or => ([Or_r32_rm32, Or_r64_rm64], [Or_rm32_imm32, Or_rm64_imm32]),
            Op::Xor => ([Xor_r32_rm32, Xor_r64_rm64], [Xor_rm32_imm32, Xor_rm64_imm32]),
            _ => ([Imul_r32_rm32, Imul_r64_rm64], [Imul_r32_rm32_imm32, Imul_r64_rm64_imm32]),
        };
        match from {
            Arg::Imm(number) if op == Op::Mul => {
                let (code, to) = (sized(self.kind, with_literal), to.register());
                self.asm.emit(Instruction::with3(code, to, to, number));
            }
            Arg::Imm(_) => self.asm.op2(sized(self.kind, with_literal), to, from),
            _ => self.asm.op2(sized(self.kind, with_value), to, from),
        }
    }

    pub(super) fn checked(&mut self, op: Op, inverse: Option<Op>) {
        self.arithmetic(op);
        let recovers = self.inst.snapshot.iter().any(|term| term.operand.role() == Role::Recovered);
        match inverse.filter(|_| recovers) {
            None => self.asm.branch(Jo_rel32_64, self.exits.fail),
            Some(inverse) => self.skip_if(Jno_rel32_64, |this| {
                this.arithmetic(inverse);
                this.asm.branch(Jmp_rel32_64, this.exits.fail);
            }),
        }
    }

    pub(super) fn divide(&mut self) {
        let (op, divisor, edx) = (self.inst.op, self.input(1), Arg::Reg(Register::EDX));
        self.compare_with(self.kind, divisor, 0);
        self.trap_if(Je_rel32_64, Trap::DivideByZero);
        if matches!(op, Op::Udiv | Op::Urem) {
            self.asm.op2(Xor_r32_rm32, edx, edx);
            return self.unary([Div_rm32, Div_rm64], divisor);
        }
        // The hardware faults on the least integer and -1, even for the remainder.
        let done = self.asm.label();
        self.compare_with(self.kind, divisor, -1);
        self.skip_if(Jne_rel32_64, |this| {
            if op == Op::Div {
                let ax = if this.kind == Kind::I32 { Register::EAX } else { Register::RAX };
                this.unary([Neg_rm32, Neg_rm64], Arg::Reg(ax));
                this.trap_if(Jo_rel32_64, Trap::Overflow);
            } else {
                this.asm.op2(Xor_r32_rm32, edx, edx);
            }
            this.asm.branch(Jmp_rel32_64, done);
        });
        self.asm.bare(sized(self.kind, [Cdq, Cqo]));
        self.unary([Idiv_rm32, Idiv_rm64], divisor);
        self.asm.bind(done);
    }

    pub(super) fn shift(&mut self) {
        let (by_cl, by_literal) = match self.inst.op {
            Op::Shl => ([Shl_rm32_CL, Shl_rm64_CL], [Shl_rm32_imm8, Shl_rm64_imm8]),
            Op::Shr => ([Shr_rm32_CL, Shr_rm64_CL], [Shr_rm32_imm8, Shr_rm64_imm8]),
            Op::Sar => ([Sar_rm32_CL, Sar_rm64_CL], [Sar_rm32_imm8, Sar_rm64_imm8]),
            Op::Rotl => ([Rol_rm32_CL, Rol_rm64_CL], [Rol_rm32_imm8, Rol_rm64_imm8]),
            _ => ([Ror_rm32_CL, Ror_rm64_CL], [Ror_rm32_imm8, Ror_rm64_imm8]),
        };
        let width = 8 * i32::from(self.kind.size());
        let (codes, count) = match self.input(1) {
            Arg::Imm(count) => (by_literal, Arg::Imm(count.rem_euclid(width))),
            _ => (by_cl, Arg::Reg(Register::CL)),
        };
        self.asm.op2(sized(self.kind, codes), self.output(), count);
    }

    pub(super) fn extend(&mut self) {
        let to = self.output_kind();
        // Writing 32 bits clears the other 32.
        let (code, written, read) = match self.inst.op {
            Op::Sext8 => (sized(to, [Movsx_r32_rm8, Movsx_r64_rm8]), to.size(), 1),
            Op::Sext16 => (sized(to, [Movsx_r32_rm16, Movsx_r64_rm16]), to.size(), 2),
            Op::Sext32 => (Movsxd_r64_rm32, 8, 4),
            Op::Zext8 => (Movzx_r32_rm8, 4, 1),
            Op::Zext16 => (Movzx_r32_rm16, 4, 2),
            _ => (Mov_r32_rm32, 4, 4),
        };
        self.asm.op2(code, self.output_as(written), self.input_as(0, read));
    }
}
