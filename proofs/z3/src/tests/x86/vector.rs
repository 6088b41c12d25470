//! SSE instructions, under the default rounding. A NaN that one computes is the canonical one,
//! whereas the processor's may have any sign and payload.

use super::{Address, Cpu, Flags, Modelled};
use crate::bits::{Bits, join};
use crate::float::{self, Operation};
use iced_x86::{Instruction, Mnemonic::*, OpKind};
use z3::ast::{BV, Bool};

const XMM: u32 = 16;

fn lanes(size: u32, a: &BV, b: &BV, operation: impl Fn(BV, BV) -> BV) -> BV {
    join((0..XMM).step_by(size as usize).map(|at| operation(a.part(at, size), b.part(at, size))))
}

impl Cpu {
    pub(super) fn vector(&mut self, it: &Instruction) -> Modelled {
        let in_memory = it.op0_kind() == OpKind::Memory || it.op1_kind() == OpKind::Memory;
        if in_memory && it.memory_size().size() == XMM as usize && it.mnemonic() != Movups {
            let is_aligned = matches!(self.address(it)?, Address::Stack(at) if at % 16 == 0);
            is_aligned.then_some(()).ok_or("this operand may not be aligned")?;
        }
        let (a, b, size) = (self.read(it, 0)?, self.read(it, 1)?, Self::operand_size(it, 0));
        // The size of a scalar source is that of the instruction's memory form.
        let scalar = match it.mnemonic() {
            Addss | Subss | Mulss | Divss | Sqrtss | Ucomiss | Cvtss2sd | Cvttss2si | Movss
            | Movd => 4,
            _ => 8,
        };
        let (x, y) = (|| a.part(0, scalar), || b.part(0, scalar));
        let (immediate, count) = (|| u32::from(it.immediate8()), || u64::from(it.immediate8()));
        let by_immediate = it.op1_kind() == OpKind::Immediate8;
        let result = match it.mnemonic() {
            Movaps | Movups => b.clone(),
            Movss | Movsd if !in_memory => y(),
            Movss | Movsd | Movd | Movq => y().unsigned(size),
            Pinsrb | Pinsrw if immediate() == 0 && in_memory => b.clone(),
            Pextrb | Pextrw if immediate() == 0 && in_memory => b.part(0, size),
            Pand | Andps => &a & &b,
            Por => &a | &b,
            Pxor | Xorps => &a ^ &b,
            Paddd => lanes(4, &a, &b, |a, b| a + b),
            Psubd => lanes(4, &a, &b, |a, b| a - b),
            Paddq => lanes(8, &a, &b, |a, b| a + b),
            Pmullw => lanes(2, &a, &b, |a, b| a * b),
            Pcmpeqd => {
                lanes(4, &a, &b, |a, b| a.eq(b).ite(&BV::from_i64(-1, 32), &BV::from_i64(0, 32)))
            }
            Pslld if by_immediate => lanes(4, &a, &a, |a, _| a.bvshl(count())),
            Psllq if by_immediate => lanes(8, &a, &a, |a, _| a.bvshl(count())),
            Psrld if by_immediate => lanes(4, &a, &a, |a, _| a.bvlshr(count())),
            Psrlq if by_immediate => lanes(8, &a, &a, |a, _| a.bvlshr(count())),
            Pshufd => join((0..4).map(|lane| b.part(4 * (immediate() >> (2 * lane) & 3), 4))),
            Addss | Addsd => float::compute(Operation::Add, &x(), &y()),
            Subss | Subsd => float::compute(Operation::Sub, &x(), &y()),
            Mulss | Mulsd => float::compute(Operation::Mul, &x(), &y()),
            Divss | Divsd => float::compute(Operation::Div, &x(), &y()),
            Sqrtss | Sqrtsd => float::compute(Operation::Sqrt, &x(), &y()),
            Cvtss2sd => float::resize(&y(), 8),
            Cvtsd2ss => float::resize(&y(), 4),
            Cvtsi2ss => float::from_integer(&b, 4),
            Cvtsi2sd => float::from_integer(&b, 8),
            Cvttss2si | Cvttsd2si => float::to_integer(&y(), size),
            Ucomiss | Ucomisd => {
                self.flags = unordered_comparison(&x(), &y());
                return Ok(());
            }
            _ => return Err("the model has no such instruction".into()),
        };
        self.write(it, &result)
    }
}

fn unordered_comparison(a: &BV, b: &BV) -> Flags {
    let (a, b, never) = (float::of(a), float::of(b), Some(Bool::from_bool(false)));
    let unordered = a.is_nan() | b.is_nan();
    Flags {
        carry: Some(&unordered | a.lt(&b)),
        zero: Some(&unordered | a.eq_fpa(&b)),
        parity: Some(unordered),
        sign: never.clone(),
        overflow: never,
    }
}
