//! The meaning of the opcodes that only compute. Values are their bits, zero-extended.

use super::{NAN_32, NAN_64, Trap};
use regproof_lir::isa::{Cond, Instruction, Kind, Op};
use std::cmp::Ordering;

/// The output of `inst` for these inputs. A guard that fails gives [`Trap::Guard`].
pub(super) fn evaluate(inst: &Instruction, [a, b, c]: [u128; 3]) -> Result<u128, Trap> {
    let from = inst.inputs.first().map_or(Kind::I64, |input| input.kind());
    let to = inst.outputs.first().map_or(Kind::I64, |output| output.kind);
    let require = |holds: bool, bits| if holds { Ok(bits) } else { Err(Trap::Guard) };
    let exact = |n: i128| require(signed(to, n as u128 & to.mask()) == n, n as u128);
    let width = 8 * u32::from(from.size());
    let count = b as u32 % width;
    let bits = match inst.op {
        Op::Const => inst.constant,
        Op::Null => 0,
        Op::Copy | Op::Trunc | Op::Float32 | Op::Float64 => a,
        Op::Select => [b, c][usize::from(a == 0)],
        Op::Add => a + b,
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a * b,
        Op::And | Op::Vand => a & b,
        Op::Or | Op::Vor => a | b,
        Op::Xor | Op::Vxor => a ^ b,
        Op::Neg => a.wrapping_neg(),
        Op::Not => !a,
        Op::Umulh => (a * b) >> width,
        Op::Div | Op::Udiv | Op::Rem | Op::Urem if b == 0 => return Err(Trap::DivideByZero),
        Op::Div => exact(signed(from, a) / signed(from, b)).map_err(|_| Trap::Overflow)?,
        Op::Udiv => a / b,
        Op::Rem => (signed(from, a) % signed(from, b)) as u128,
        Op::Urem => a % b,
        Op::Shl => a << count,
        Op::Shr => a >> count,
        Op::Sar => (signed(from, a) >> count) as u128,
        Op::Rotl => a << count | a >> (width - count),
        Op::Rotr => a >> count | a << (width - count),
        Op::Sext8 => a as i8 as u128,
        Op::Sext16 => a as i16 as u128,
        Op::Sext32 => a as i32 as u128,
        Op::Zext8 => (a as u8).into(),
        Op::Zext16 => (a as u16).into(),
        Op::Zext32 => (a as u32).into(),
        Op::Set | Op::Cmp => holds(inst.cond, from, a, b).into(),
        Op::Guard => require(holds(inst.cond, from, a, b), 0)?,
        Op::AddChecked => exact(signed(from, a) + signed(from, b))?,
        Op::SubChecked => exact(signed(from, a) - signed(from, b))?,
        Op::MulChecked => exact(signed(from, a) * signed(from, b))?,
        Op::Pow => require(signed(from, b) >= 0, power(a as u64, b as u64).into())?,
        Op::Box if from == Kind::I64 => a << 1 | 1,
        Op::Box => a,
        Op::IsInt => a & 1,
        Op::Unbox if to == Kind::I64 => require(a & 1 == 1, (signed(to, a) >> 1) as u128)?,
        Op::Unbox => require(a & 1 == 0, a)?,
        Op::Splat => (0..128 / width).fold(0, |all, lane| all | a << (lane * width)),
        Op::Lane => a >> (32 * b),
        Op::Shuffle => lanes(32, |lane| a >> (32 * (b >> (lane / 16) & 3))),
        Op::Vadd32 => lanes(32, |lane| (a >> lane).wrapping_add(b >> lane)),
        Op::Vsub32 => lanes(32, |lane| (a >> lane).wrapping_sub(b >> lane)),
        Op::Vadd64 => lanes(64, |lane| (a >> lane).wrapping_add(b >> lane)),
        Op::Vmul16 => lanes(16, |lane| (a >> lane).wrapping_mul(b >> lane)),
        op => evaluate_float(op, from, to, a, b),
    };
    Ok(bits & to.mask())
}

/// Singles are computed as doubles and rounded again, which for these operations gives the same.
fn evaluate_float(op: Op, from: Kind, to: Kind, a: u128, b: u128) -> u128 {
    let (x, y) = (float(from, a), float(from, b));
    let result = match op {
        Op::Fadd => x + y,
        Op::Fsub => x - y,
        Op::Fmul => x * y,
        Op::Fdiv => x / y,
        Op::Frem => return remainder(from, a, b),
        Op::Fsqrt => x.sqrt(),
        Op::Fneg => -x,
        Op::Fabs => x.abs(),
        Op::Promote | Op::Demote => x,
        Op::Itof if to == Kind::F32 => (signed(from, a) as f32).into(),
        Op::Itof => signed(from, a) as f64,
        Op::Ftoi => {
            let (n, least) = (x as i128, 1 << (8 * to.size() - 1));
            let fits = !x.is_nan() && signed(to, n as u128 & to.mask()) == n;
            return if fits { n as u128 } else { least };
        }
        Op::Bits32 | Op::Bits64 => return visible(from, a),
        _ => unreachable!("{op:?} has effects, which are the interpreter's to carry out"),
    };
    float_bits(to, result)
}

/// The bits that memory and `bits32` or `bits64` show: there is one NaN of each size.
pub(super) fn visible(kind: Kind, bits: u128) -> u128 {
    match kind {
        Kind::F32 if float(kind, bits).is_nan() => NAN_32.into(),
        Kind::F64 if float(kind, bits).is_nan() => NAN_64.into(),
        _ => bits,
    }
}

pub(super) fn remainder(kind: Kind, a: u128, b: u128) -> u128 {
    float_bits(kind, float(kind, a) % float(kind, b))
}

pub(super) fn power(base: u64, exponent: u64) -> u64 {
    (0..u64::BITS - exponent.leading_zeros()).rev().fold(1, |power: u64, bit| {
        power.wrapping_mul(power).wrapping_mul(if exponent >> bit & 1 == 1 { base } else { 1 })
    })
}

fn holds(cond: Cond, kind: Kind, a: u128, b: u128) -> bool {
    let order = match cond {
        _ if kind.is_float() => float(kind, a).partial_cmp(&float(kind, b)),
        Cond::Ult | Cond::Ule | Cond::Ugt | Cond::Uge => Some(a.cmp(&b)),
        _ => Some(signed(kind, a).cmp(&signed(kind, b))),
    };
    match cond {
        Cond::Eq => order.is_some_and(Ordering::is_eq),
        Cond::Ne => order.is_none_or(Ordering::is_ne),
        Cond::Lt | Cond::Ult => order.is_some_and(Ordering::is_lt),
        Cond::Le | Cond::Ule => order.is_some_and(Ordering::is_le),
        Cond::Gt | Cond::Ugt => order.is_some_and(Ordering::is_gt),
        Cond::Ge | Cond::Uge => order.is_some_and(Ordering::is_ge),
    }
}

fn signed(kind: Kind, bits: u128) -> i128 {
    if kind == Kind::I32 { (bits as i32).into() } else { (bits as i64).into() }
}

fn float(kind: Kind, bits: u128) -> f64 {
    if kind == Kind::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

fn float_bits(kind: Kind, x: f64) -> u128 {
    if kind == Kind::F32 { (x as f32).to_bits().into() } else { x.to_bits().into() }
}

/// The vector whose lane at each bit offset is the low `width` bits of `lane(offset)`.
fn lanes(width: usize, lane: impl Fn(usize) -> u128) -> u128 {
    (0..128).step_by(width).fold(0, |all, at| all | (lane(at) & ((1 << width) - 1)) << at)
}
