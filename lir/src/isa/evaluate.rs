//! The meaning of the opcodes that only compute, for the interpreter and for constant folding.
//! Values are their bits, zero-extended.
//!
//! For regproof's own crates: it may change in any release.

use super::{Cond, Kind, Op};
use core::cmp::Ordering;

/// The bits that stand for every single NaN, wherever bits can be seen.
pub const NAN_32: u32 = 0x7fc0_0000;
/// The same for doubles.
pub const NAN_64: u64 = 0x7ff8_0000_0000_0000;

/// An opcode at its kinds.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// The opcode.
    pub op: Op,
    /// Its condition, if it takes one.
    pub cond: Cond,
    /// The kind of input 0.
    pub from: Kind,
    /// The kind of the output.
    pub to: Kind,
}

/// Why there is no output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A divisor is zero.
    DivideByZero,
    /// The least integer is divided by -1.
    Overflow,
    /// A guard fails.
    Guard,
    /// The inputs do not decide what the opcode does.
    NotComputed,
}

/// The output of `form` for these inputs. `core` has no square root, so the caller gives it.
#[inline]
pub fn evaluate(form: Form, [a, b, c]: [u128; 3], sqrt: fn(f64) -> f64) -> Result<u128, Failure> {
    let Form { op, cond, from, to } = form;
    let require = |holds: bool, bits| if holds { Ok(bits) } else { Err(Failure::Guard) };
    let exact = |n: i128| require(signed(to, n as u128 & to.mask()) == n, n as u128);
    let width = 8 * u32::from(from.size());
    let count = b as u32 % width;
    let bits = match op {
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
        Op::Div | Op::Udiv | Op::Rem | Op::Urem if b == 0 => return Err(Failure::DivideByZero),
        Op::Div => exact(signed(from, a) / signed(from, b)).map_err(|_| Failure::Overflow)?,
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
        Op::Set | Op::Cmp => holds(cond, from, a, b).into(),
        Op::Guard => require(holds(cond, from, a, b), 0)?,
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
        _ => evaluate_float(form, a, b, sqrt).ok_or(Failure::NotComputed)?,
    };
    Ok(bits & to.mask())
}

/// Singles are computed as doubles and rounded again, which for these operations gives the same.
fn evaluate_float(form: Form, a: u128, b: u128, sqrt: fn(f64) -> f64) -> Option<u128> {
    let Form { op, from, to, .. } = form;
    let (x, y) = (float(from, a), float(from, b));
    let result = match op {
        Op::Fadd => x + y,
        Op::Fsub => x - y,
        Op::Fmul => x * y,
        Op::Fdiv => x / y,
        Op::Frem => return Some(remainder(from, a, b)),
        Op::Fsqrt => sqrt(x),
        Op::Fneg => -x,
        Op::Fabs => x.abs(),
        Op::Promote | Op::Demote => x,
        Op::Itof if to == Kind::F32 => (signed(from, a) as f32).into(),
        Op::Itof => signed(from, a) as f64,
        Op::Ftoi => {
            let (n, least) = (x as i128, 1 << (8 * to.size() - 1));
            let fits = !x.is_nan() && signed(to, n as u128 & to.mask()) == n;
            return Some(if fits { n as u128 } else { least });
        }
        Op::Bits32 | Op::Bits64 => return Some(visible(from, a)),
        _ => return None,
    };
    Some(float_bits(to, result))
}

/// The bits that memory and `bits32` or `bits64` show: there is one NaN of each size.
pub fn visible(kind: Kind, bits: u128) -> u128 {
    match kind {
        Kind::F32 if float(kind, bits).is_nan() => NAN_32.into(),
        Kind::F64 if float(kind, bits).is_nan() => NAN_64.into(),
        _ => bits,
    }
}

/// What `frem` gives.
pub fn remainder(kind: Kind, a: u128, b: u128) -> u128 {
    float_bits(kind, float(kind, a) % float(kind, b))
}

/// What `pow` gives.
pub fn power(base: u64, exponent: u64) -> u64 {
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

/// The number that the bits of an integer stand for.
pub fn signed(kind: Kind, bits: u128) -> i128 {
    if kind == Kind::I32 { (bits as i32).into() } else { (bits as i64).into() }
}

/// The number that the bits of a float stand for.
pub fn float(kind: Kind, bits: u128) -> f64 {
    if kind == Kind::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

fn float_bits(kind: Kind, x: f64) -> u128 {
    if kind == Kind::F32 { (x as f32).to_bits().into() } else { x.to_bits().into() }
}

/// The vector whose lane at each bit offset is the low `width` bits of `lane(offset)`.
fn lanes(width: usize, lane: impl Fn(usize) -> u128) -> u128 {
    (0..128).step_by(width).fold(0, |all, at| all | (lane(at) & ((1 << width) - 1)) << at)
}
