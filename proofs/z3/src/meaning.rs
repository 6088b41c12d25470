//! What the executable opcodes compute, as formulas. Tests hold these against the interpreter.

use crate::bits::{Bits, join, number, uninterpreted};
use crate::float::{self, Operation};
use regproof_exec::program::{MEMORY_BYTES, Trap};
use regproof_lir::isa::{Cond, Instruction, Kind, Op};
use z3::ast::{BV, Bool};

/// How many bytes a value of `kind` takes.
pub fn size_of(kind: Kind) -> u32 {
    kind.size().into()
}

/// The bits of a value that can be observed: there is one NaN of each size.
pub fn visible(kind: Kind, bits: &BV) -> BV {
    if kind.is_float() { float::canonical(bits) } else { bits.clone() }
}

/// How many bytes a load or a store reaches.
pub fn access_size(inst: &Instruction) -> u32 {
    match inst.op {
        Op::Load => size_of(inst.outputs[0].kind),
        Op::Store => size_of(inst.inputs[1].kind()),
        _ => 1,
    }
}

/// Whether `cond` holds of two values of `kind`.
pub fn compare(cond: Cond, kind: Kind, a: &BV, b: &BV) -> Bool {
    if kind.is_float() {
        let (a, b) = (float::of(a), float::of(b));
        return match cond {
            Cond::Eq => a.eq_fpa(b),
            Cond::Ne => !a.eq_fpa(b),
            Cond::Lt | Cond::Ult => a.lt(b),
            Cond::Le | Cond::Ule => a.le(b),
            Cond::Gt | Cond::Ugt => a.gt(b),
            Cond::Ge | Cond::Uge => a.ge(b),
            cond => unreachable!("{cond:?} has no meaning"),
        };
    }
    match cond {
        Cond::Eq => a.eq(b),
        Cond::Ne => a.ne(b),
        Cond::Lt => a.bvslt(b),
        Cond::Le => a.bvsle(b),
        Cond::Gt => a.bvsgt(b),
        Cond::Ge => a.bvsge(b),
        Cond::Ult => a.bvult(b),
        Cond::Ule => a.bvule(b),
        Cond::Ugt => a.bvugt(b),
        Cond::Uge => a.bvuge(b),
        cond => unreachable!("{cond:?} has no meaning"),
    }
}

/// When a terminator with `count` successors goes to each. `selector` is its input, or else the
/// output of its `cmp`.
pub fn successors(op: Op, selector: &BV, count: usize) -> Vec<Bool> {
    let case = |case: u64| match op {
        _ if count == 1 => Bool::from_bool(true),
        Op::Branch if case == 0 => !selector.is_zero(),
        Op::Branch => selector.is_zero(),
        _ if case + 1 == count as u64 => selector.bvuge(case),
        _ => selector.eq(case),
    };
    (0..count as u64).map(case).collect()
}

/// When `inst` stops, as far as its inputs tell. No two of the conditions hold at once. A guard
/// that fails gives [`Trap::Guard`].
pub fn traps(inst: &Instruction, inputs: &[BV]) -> Vec<(Trap, Bool)> {
    let (a, b) = (|| &inputs[0], || &inputs[1]);
    let guard = |fails: Bool| vec![(Trap::Guard, fails)];
    let overflows = |operation: fn(&BV, &BV) -> BV| {
        let wide = 2 * a().size();
        let exact = operation(&a().signed(wide), &b().signed(wide));
        guard(exact.ne(operation(a(), b()).signed(wide)))
    };
    match inst.op {
        Op::Trap => vec![(Trap::Explicit, Bool::from_bool(true))],
        Op::Div => {
            let least = number(1 << (a().get_size() - 1), a().size());
            let overflow = a().eq(least) & (!b()).is_zero();
            vec![(Trap::DivideByZero, b().is_zero()), (Trap::Overflow, overflow)]
        }
        Op::Udiv | Op::Rem | Op::Urem => vec![(Trap::DivideByZero, b().is_zero())],
        Op::Load | Op::Load8 | Op::Store | Op::Store8 => {
            let last = MEMORY_BYTES as u64 - u64::from(access_size(inst));
            vec![(Trap::OutOfBounds, a().bvugt(last))]
        }
        Op::Guard => guard(!compare(inst.cond, inst.inputs[0].kind(), a(), b())),
        Op::AddChecked => overflows(|a, b| a + b),
        Op::SubChecked => overflows(|a, b| a - b),
        Op::MulChecked => overflows(|a, b| a * b),
        Op::Pow => guard(b().bvslt(0)),
        Op::Unbox if inst.outputs[0].kind == Kind::I64 => guard(!a().bit(0)),
        Op::Unbox => guard(a().bit(0)),
        _ => Vec::new(),
    }
}

/// The output of `inst` when it does not stop, if its inputs decide that. A `cmp` gives 1 or 0.
pub fn output(inst: &Instruction, inputs: &[BV]) -> Option<BV> {
    use Op::*;
    let (a, b) = (|| &inputs[0], || &inputs[1]);
    let size = size_of(inst.outputs.first().map_or(Kind::I32, |output| output.kind));
    let (width, from) = (u64::from(8 * size), || inst.inputs[0].kind());
    let (count, sign) = (|| b() & (width - 1), || number(1 << (width - 1), size));
    let truth = |holds: Bool| holds.ite(&number(1, size), &number(0, size));
    let lanes = |lane: u32, operation: fn(BV, BV) -> BV| {
        let starts = (0..size).step_by(lane as usize);
        join(starts.map(|at| operation(a().part(at, lane), b().part(at, lane))))
    };
    let lane = |number: u128| a().part(4 * (number as u32 % 4), 4);
    Some(match inst.op {
        Const => number(inst.constant, size),
        Null => number(0, size),
        Copy | Trunc | Float32 | Float64 => a().unsigned(size),
        Select => a().is_zero().ite(&inputs[2], b()),
        Add | AddChecked => a() + b(),
        Sub | SubChecked => a() - b(),
        Mul | MulChecked => a() * b(),
        And | Vand => a() & b(),
        Or | Vor => a() | b(),
        Xor | Vxor => a() ^ b(),
        Neg => -a(),
        Not => !a(),
        Umulh => (a().unsigned(2 * size) * b().unsigned(2 * size)).part(size, size),
        Div => a().bvsdiv(b()),
        Udiv => a().bvudiv(b()),
        Rem => a().bvsrem(b()),
        Urem => a().bvurem(b()),
        Pow => power(a(), b()),
        Shl => a().bvshl(count()),
        Shr => a().bvlshr(count()),
        Sar => a().bvashr(count()),
        Rotl => a().bvshl(count()) | a().bvlshr(-count() + width),
        Rotr => a().bvlshr(count()) | a().bvshl(-count() + width),
        Sext8 => a().part(0, 1).signed(size),
        Sext16 => a().part(0, 2).signed(size),
        Sext32 => a().part(0, 4).signed(size),
        Zext8 => a().part(0, 1).unsigned(size),
        Zext16 => a().part(0, 2).unsigned(size),
        Zext32 => a().part(0, 4).unsigned(size),
        Set | Cmp => truth(compare(inst.cond, from(), a(), b())),
        Box if from() == Kind::I64 => a().bvshl(1) | 1,
        Unbox if inst.outputs[0].kind == Kind::I64 => a().bvashr(1),
        Box | Unbox => a().clone(),
        IsInt => truth(a().bit(0)),
        Fadd => float::compute(Operation::Add, a(), b()),
        Fsub => float::compute(Operation::Sub, a(), b()),
        Fmul => float::compute(Operation::Mul, a(), b()),
        Fdiv => float::compute(Operation::Div, a(), b()),
        Fsqrt => float::compute(Operation::Sqrt, a(), a()),
        // Z3's remainder rounds the quotient to nearest, and is not C's.
        Frem => uninterpreted("frem", &[a(), b()], size),
        Fneg => a() ^ sign(),
        Fabs => a() & !sign(),
        Itof => float::from_integer(a(), size),
        Ftoi => float::to_integer(a(), size),
        Promote | Demote => float::resize(a(), size),
        Bits32 | Bits64 => float::canonical(a()),
        Splat => join(vec![a().clone(); (size / a().size()) as usize]),
        Lane => lane(b().constant()?),
        Shuffle => {
            let pattern = b().constant()?;
            join((0..4).map(|at| lane(pattern >> (2 * at))))
        }
        Vadd32 => lanes(4, |a, b| a + b),
        Vsub32 => lanes(4, |a, b| a - b),
        Vadd64 => lanes(8, |a, b| a + b),
        Vmul16 => lanes(2, |a, b| a * b),
        Entry | Load | Load8 | Store | Store8 | New | Clone | Length | Get | Put | Field | Read
        | Write | Poll | Collect | Print | Call | Guard | Jump | Branch | Switch | Return
        | Trap => return None,
        op => unreachable!("{op:?} has no meaning"),
    })
}

fn power(base: &BV, exponent: &BV) -> BV {
    let one = number(1, base.size());
    (0..exponent.get_size())
        .rev()
        .fold(one.clone(), |power, bit| &power * &power * exponent.bit(bit).ite(base, &one))
}
