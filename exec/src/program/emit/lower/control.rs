//! Comparisons, and all that depends on the flags.

use super::{Arg, Lowering, sized};
use crate::x64::Label;
use iced_x86::Code::{self, *};
use regproof_lir::isa::{Cond, Kind};
use std::ops::Range;

/// The jump and the `setcc` for a condition on integers.
fn on_integers(cond: Cond) -> (Code, Code) {
    match cond {
        Cond::Eq => (Je_rel32_64, Sete_rm8),
        Cond::Ne => (Jne_rel32_64, Setne_rm8),
        Cond::Lt => (Jl_rel32_64, Setl_rm8),
        Cond::Le => (Jle_rel32_64, Setle_rm8),
        Cond::Gt => (Jg_rel32_64, Setg_rm8),
        Cond::Ge => (Jge_rel32_64, Setge_rm8),
        Cond::Ult => (Jb_rel32_64, Setb_rm8),
        Cond::Ule => (Jbe_rel32_64, Setbe_rm8),
        Cond::Ugt => (Ja_rel32_64, Seta_rm8),
        Cond::Uge => (Jae_rel32_64, Setae_rm8),
        cond => unreachable!("{cond:?} has no code"),
    }
}

impl Lowering<'_> {
    pub(super) fn compare_with(&mut self, kind: Kind, arg: Arg, number: i32) {
        self.asm.op2(sized(kind, [Cmp_rm32_imm32, Cmp_rm64_imm32]), arg, Arg::Imm(number));
    }

    pub(super) fn compare(&mut self) {
        let codes = match self.input(1) {
            Arg::Imm(number) => return self.compare_with(self.kind, self.input(0), number),
            _ if self.kind.is_float() => [Ucomiss_xmm_xmmm32, Ucomisd_xmm_xmmm64],
            _ => [Cmp_r32_rm32, Cmp_r64_rm64],
        };
        self.asm.op2(sized(self.kind, codes), self.input(0), self.input(1));
    }

    /// Jumps if `cond` of the values of `kind` that were last compared is `outcome`.
    fn jump_when(&mut self, cond: Cond, kind: Kind, outcome: bool, target: Label) {
        // Floats set the flags as unsigned integers do. A NaN sets the parity flag.
        let ordered = match cond {
            Cond::Lt if kind.is_float() => Cond::Ult,
            Cond::Le if kind.is_float() => Cond::Ule,
            Cond::Gt if kind.is_float() => Cond::Ugt,
            Cond::Ge if kind.is_float() => Cond::Uge,
            cond => cond,
        };
        let (jump, _) = on_integers(if outcome { ordered } else { ordered.negated() });
        if kind.is_float() {
            if outcome != (cond == Cond::Ne) {
                return self.skip_if(Jp_rel32_64, |this| this.asm.branch(jump, target));
            }
            self.asm.branch(Jp_rel32_64, target);
        }
        self.asm.branch(jump, target);
    }

    pub(super) fn set(&mut self) {
        self.compare();
        if self.kind.is_float() {
            let done = self.asm.label();
            self.asm.op2(Mov_r32_imm32, self.output(), Arg::Imm(0));
            self.jump_when(self.inst.cond, self.kind, false, done);
            self.asm.op2(Mov_r32_imm32, self.output(), Arg::Imm(1));
            self.asm.bind(done);
        } else {
            self.asm.op1(on_integers(self.inst.cond).1, self.output_as(1));
            self.asm.op2(Movzx_r32_rm8, self.output(), self.output_as(1));
        }
    }

    pub(super) fn guard(&mut self) {
        self.compare();
        self.jump_when(self.inst.cond, self.kind, false, self.exits.fail);
    }

    pub(super) fn check_exponent(&mut self) {
        self.compare_with(self.kind, self.input(1), 0);
        self.asm.branch(Jl_rel32_64, self.exits.fail);
    }

    pub(super) fn select(&mut self) {
        let (kind, to, other) = (self.output_kind(), self.output(), self.input(2));
        self.compare_with(Kind::I32, self.input(0), 0);
        if kind.in_xmm() {
            self.skip_if(Jne_rel32_64, |this| this.copy(kind, to, other));
        } else {
            self.asm.op2(sized(kind, [Cmove_r32_rm32, Cmove_r64_rm64]), to, other);
        }
    }

    pub(super) fn jump(&mut self, successor: usize) {
        let target = self.exits.successors[successor];
        if self.exits.next != Some(target) {
            self.asm.branch(Jmp_rel32_64, target);
        }
    }

    pub(super) fn branch(&mut self) {
        let (cond, kind) = match self.inst.flags {
            Some(kind) => (self.inst.cond, kind),
            None => {
                self.compare_with(self.kind, self.input(0), 0);
                (Cond::Ne, self.kind)
            }
        };
        let taken = usize::from(self.exits.next == Some(self.exits.successors[0]));
        self.jump_when(cond, kind, taken == 0, self.exits.successors[taken]);
        self.jump(1 - taken);
    }

    pub(super) fn switch(&mut self) {
        self.search(0..self.exits.successors.len());
    }

    /// A binary search, which needs no temp. The last case takes all that is larger.
    fn search(&mut self, cases: Range<usize>) {
        if cases.len() <= 1 {
            return self.asm.branch(Jmp_rel32_64, self.exits.successors[cases.start]);
        }
        let middle = cases.start + cases.len() / 2;
        self.compare_with(self.kind, self.input(0), middle as i32);
        self.skip_if(Jae_rel32_64, |this| this.search(cases.start..middle));
        self.search(middle..cases.end);
    }
}
