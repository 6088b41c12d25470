//! Memory, objects and boxes.

use super::{Arg, Lowering, sized};
use crate::program::heap::WORD;
use crate::program::{Cell, MAX_FIELDS, MEMORY_BYTES, NAN_32, NAN_64, Trap};
use iced_x86::{Code::*, MemoryOperand, Register};
use regproof_lir::isa::{Kind, Op};

fn address(base: Arg, index: Register, scale: u64, offset: u64) -> Arg {
    let (scale, offset, offset_size) = (scale as u32, offset as i64, u32::from(offset != 0));
    let base = base.register();
    Arg::Mem(MemoryOperand::with_base_index_scale_displ_size(
        base,
        index,
        scale,
        offset,
        offset_size,
    ))
}

fn at(base: Arg, offset: u64) -> Arg {
    address(base, Register::None, 1, offset)
}

impl Lowering<'_> {
    /// Traps unless `size` bytes at input 0 are in memory. Leaves the memory's base in the temp.
    fn reach(&mut self, size: u16) {
        self.compare_with(Kind::I64, self.input(0), MEMORY_BYTES as i32 - i32::from(size));
        self.trap_if(Ja_rel32_64, Trap::OutOfBounds);
        self.asm.op2(Mov_r64_rm64, self.temp(), Cell::Memory.arg());
    }

    fn reached(&self, offset: u64) -> Arg {
        address(self.temp(), self.input(0).register(), 1, offset)
    }

    pub(super) fn load(&mut self) {
        if self.inst.op == Op::Load8 {
            self.reach(1);
            self.asm.op2(Movzx_r32_rm8, self.output_as(4), self.reached(0));
        } else {
            self.reach(self.output_kind().size());
            self.copy(self.output_kind(), self.output(), self.reached(0));
        }
    }

    pub(super) fn store(&mut self) {
        let kind = self.inst.inputs[1].kind();
        let (code, size) = match kind {
            _ if self.inst.op == Op::Store8 => (Mov_rm8_r8, 1),
            Kind::V128 => (Movups_xmmm128_xmm, kind.size()),
            Kind::F32 | Kind::F64 => {
                (sized(kind, [Movss_xmmm32_xmm, Movsd_xmmm64_xmm]), kind.size())
            }
            _ => (sized(kind, [Mov_rm32_r32, Mov_rm64_r64]), kind.size()),
        };
        self.reach(size);
        self.asm.op2(code, self.reached(0), self.input_as(1, size));
        if kind.is_float() {
            let nan = if kind == Kind::F32 { NAN_32.into() } else { NAN_64 };
            self.if_nan(kind, self.input(1), |this| {
                for offset in (0..size.into()).step_by(4) {
                    let part = Arg::Imm((nan >> (8 * offset)) as i32);
                    this.asm.op2(Mov_rm32_imm32, this.reached(offset), part);
                }
            });
        }
    }

    pub(super) fn object(&mut self) {
        let (op, pointer) = (self.inst.op, self.input(0));
        if self.kind == Kind::Ref {
            self.asm.op2(Test_rm64_r64, pointer, pointer);
            self.trap_if(Je_rel32_64, Trap::Null);
        }
        let word =
            if matches!(op, Op::Get | Op::Put | Op::Field) { self.field() } else { at(pointer, 0) };
        match op {
            Op::Put => self.asm.op2(Mov_rm64_r64, word, self.input(2)),
            Op::Write => self.asm.op2(Mov_rm64_r64, word, self.input(1)),
            Op::Field => self.asm.op2(Lea_r64_m, self.output(), word),
            _ => self.asm.op2(Mov_r64_rm64, self.output(), word),
        }
    }

    /// Traps unless input 1 is below the header of input 0, and gives that field.
    fn field(&mut self) -> Arg {
        let (object, index) = (self.input(0), self.input(1));
        let code = if let Arg::Imm(_) = index { Cmp_rm64_imm32 } else { Cmp_rm64_r64 };
        self.asm.op2(code, at(object, 0), index);
        self.trap_if(Jbe_rel32_64, Trap::OutOfBounds);
        match index {
            // A larger index has trapped, and might not be encodable.
            Arg::Imm(index) => at(object, ((index as u64).min(MAX_FIELDS) + 1) * WORD),
            _ => address(object, index.register(), WORD, WORD),
        }
    }

    pub(super) fn boxing(&mut self) {
        let (to, from, one) = (self.output(), self.input(0), Arg::Imm(1));
        match self.inst.op {
            Op::Box if self.kind == Kind::I64 => {
                self.asm.op2(Lea_r64_m, to, address(from, from.register(), 1, 1));
            }
            Op::Box => self.copy(Kind::Ref, to, from),
            Op::IsInt => {
                self.copy(Kind::I32, to, self.input_as(0, 4));
                self.asm.op2(And_rm32_imm8, to, one);
            }
            _ => {
                let wants_int = self.output_kind() == Kind::I64;
                self.asm.op2(Test_rm8_imm8, self.output_as(1), one);
                self.asm
                    .branch(if wants_int { Je_rel32_64 } else { Jne_rel32_64 }, self.exits.fail);
                if wants_int {
                    self.asm.op2(Sar_rm64_imm8, to, one);
                }
            }
        }
    }
}
