//! Floats and vectors, in SSE2 alone.

use super::{Arg, Lowering, sized};
use crate::program::{NAN_32, NAN_64};
use iced_x86::{Code::*, Instruction};
use regproof_lir::isa::{Kind, Op};

/// The `pshufd` pattern that repeats the low 64 bits.
const LOW_HALF_TWICE: i32 = 0b01_00_01_00;

impl Lowering<'_> {
    pub(super) fn float_arithmetic(&mut self) {
        let codes = match self.inst.op {
            Op::Fadd => [Addss_xmm_xmmm32, Addsd_xmm_xmmm64],
            Op::Fsub => [Subss_xmm_xmmm32, Subsd_xmm_xmmm64],
            Op::Fmul => [Mulss_xmm_xmmm32, Mulsd_xmm_xmmm64],
            _ => [Divss_xmm_xmmm32, Divsd_xmm_xmmm64],
        };
        self.asm.op2(sized(self.kind, codes), self.output(), self.input(1));
    }

    /// Makes the mask in the temp, from all ones.
    pub(super) fn sign(&mut self) {
        let (shifts, count, apply) = match self.inst.op {
            Op::Fneg => {
                ([Pslld_xmm_imm8, Psllq_xmm_imm8], 8 * self.kind.size() - 1, Xorps_xmm_xmmm128)
            }
            _ => ([Psrld_xmm_imm8, Psrlq_xmm_imm8], 1, Andps_xmm_xmmm128),
        };
        let mask = self.temp();
        self.asm.op2(Pcmpeqd_xmm_xmmm128, mask, mask);
        self.asm.op2(sized(self.kind, shifts), mask, Arg::Imm(count.into()));
        self.asm.op2(apply, self.output(), mask);
    }

    pub(super) fn convert(&mut self) {
        let codes = match (self.inst.op, self.output_kind()) {
            (Op::Fsqrt, _) => [Sqrtss_xmm_xmmm32, Sqrtsd_xmm_xmmm64],
            (Op::Itof, Kind::F32) => [Cvtsi2ss_xmm_rm32, Cvtsi2ss_xmm_rm64],
            (Op::Itof, _) => [Cvtsi2sd_xmm_rm32, Cvtsi2sd_xmm_rm64],
            (Op::Ftoi, Kind::I32) => [Cvttss2si_r32_xmmm32, Cvttsd2si_r32_xmmm64],
            (Op::Ftoi, _) => [Cvttss2si_r64_xmmm32, Cvttsd2si_r64_xmmm64],
            (Op::Promote | Op::Demote, _) => [Cvtss2sd_xmm_xmmm32, Cvtsd2ss_xmm_xmmm64],
            _ => [Movd_xmm_rm32, Movq_xmm_rm64],
        };
        self.asm.op2(sized(self.kind, codes), self.output(), self.input(0));
    }

    pub(super) fn bits(&mut self) {
        let to = self.output();
        self.asm.op2(sized(self.kind, [Movd_rm32_xmm, Movq_rm64_xmm]), to, self.input(0));
        self.if_nan(self.kind, self.input(0), |this| {
            this.asm.emit(match this.kind {
                Kind::F32 => Instruction::with2(Mov_r32_imm32, to.register(), NAN_32),
                _ => Instruction::with2(Mov_r64_imm64, to.register(), NAN_64),
            });
        });
    }

    pub(super) fn if_nan(&mut self, kind: Kind, register: Arg, body: impl FnOnce(&mut Self)) {
        self.asm.op2(sized(kind, [Ucomiss_xmm_xmmm32, Ucomisd_xmm_xmmm64]), register, register);
        self.skip_if(Jnp_rel32_64, body);
    }

    pub(super) fn rearrange(&mut self) {
        let (to, from) = (self.output(), self.input(0));
        match self.inst.inputs.get(1).map(|_| self.input(1)) {
            Some(Arg::Imm(lane)) if self.inst.op == Op::Lane => {
                self.shuffle(self.temp(), from, lane);
                self.asm.op2(Movd_rm32_xmm, to, self.temp());
            }
            Some(Arg::Imm(pattern)) => self.shuffle(to, from, pattern),
            _ => {
                self.asm.op2(sized(self.kind, [Movd_xmm_rm32, Movq_xmm_rm64]), to, from);
                self.shuffle(to, to, if self.kind == Kind::I32 { 0 } else { LOW_HALF_TWICE });
            }
        }
    }

    fn shuffle(&mut self, to: Arg, from: Arg, pattern: i32) {
        let (code, to) = (Pshufd_xmm_xmmm128_imm8, to.register());
        self.asm.emit(match from {
            Arg::Mem(from) => Instruction::with3(code, to, from, pattern),
            _ => Instruction::with3(code, to, from.register(), pattern),
        });
    }

    /// A memory operand of these must be aligned to 16 bytes.
    pub(super) fn lanewise(&mut self) {
        let code = match self.inst.op {
            Op::Vadd32 => Paddd_xmm_xmmm128,
            Op::Vsub32 => Psubd_xmm_xmmm128,
            Op::Vadd64 => Paddq_xmm_xmmm128,
            Op::Vmul16 => Pmullw_xmm_xmmm128,
            Op::Vand => Pand_xmm_xmmm128,
            Op::Vor => Por_xmm_xmmm128,
            _ => Pxor_xmm_xmmm128,
        };
        self.asm.op2(code, self.output(), self.input(1));
    }
}
