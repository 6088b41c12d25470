//! IEEE 754 singles and doubles, held as their bits. Every NaN that comes out is the canonical one.
#![allow(unsafe_code, reason = "the z3 crate wraps neither conversion from a bit-vector")]

use crate::bits::{Bits, number};
use regproof_exec::program::{NAN_32, NAN_64};
use z3::Sort;
use z3::ast::{Ast, BV, Float, RoundingMode};

fn sort(size: u32) -> Sort {
    if size == 4 { Sort::float32() } else { Sort::double() }
}

fn nan(size: u32) -> BV {
    number(if size == 4 { NAN_32.into() } else { NAN_64.into() }, size)
}

fn bits_of(float: &Float) -> BV {
    let bits = float.to_ieee_bv();
    float.is_nan().ite(&nan(bits.size()), &bits)
}

/// The float that has these bits.
pub fn of(bits: &BV) -> Float {
    let (context, sort) = (bits.get_ctx(), sort(bits.size()));
    // SAFETY: the term and the sort are alive and of this thread's context, and the result is a
    // float of that context.
    unsafe {
        let raw = context.get_z3_context();
        let term = z3_sys::Z3_mk_fpa_to_fp_bv(raw, bits.get_z3_ast(), sort.get_z3_sort());
        Float::wrap(context, term.expect("the bits are of a single or a double"))
    }
}

/// The float of `size` bytes that is nearest to a signed integer.
pub fn from_integer(integer: &BV, size: u32) -> BV {
    let (context, sort, mode) =
        (integer.get_ctx(), sort(size), RoundingMode::round_nearest_ties_to_even());
    // SAFETY: as in `of`.
    bits_of(&unsafe {
        let (raw, mode, sort) = (context.get_z3_context(), mode.get_z3_ast(), sort.get_z3_sort());
        let term = z3_sys::Z3_mk_fpa_to_fp_signed(raw, mode, integer.get_z3_ast(), sort);
        Float::wrap(context, term.expect("any bit-vector converts"))
    })
}

/// Rounds toward zero, and gives the least integer for a NaN or out of range.
pub fn to_integer(bits: &BV, size: u32) -> BV {
    let (float, least) = (of(bits), 1 << (8 * size - 1));
    let bound = match bits.size() {
        4 => Float::from_f32(least as f32),
        _ => Float::from_f64(least as f64),
    };
    let integer = float.to_sbv_with_rounding_mode(&RoundingMode::round_towards_zero(), 8 * size);
    float.unary_abs().lt(bound).ite(&integer, &number(least, size))
}

/// The nearest float of `size` bytes.
pub fn resize(bits: &BV, size: u32) -> BV {
    let mode = RoundingMode::round_nearest_ties_to_even();
    bits_of(&of(bits).to_fp_with_rounding_mode(&mode, &sort(size)))
}

/// What [`compute`] can do.
#[derive(Clone, Copy)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    /// Of the second operand.
    Sqrt,
}

/// Rounds to nearest, ties to even.
pub fn compute(operation: Operation, a: &BV, b: &BV) -> BV {
    let (a, b, mode) = (of(a), of(b), RoundingMode::round_nearest_ties_to_even());
    bits_of(&match operation {
        Operation::Add => a.add_with_rounding_mode(b, &mode),
        Operation::Sub => a.sub_with_rounding_mode(b, &mode),
        Operation::Mul => a.mul_with_rounding_mode(b, &mode),
        Operation::Div => a.div_with_rounding_mode(b, &mode),
        Operation::Sqrt => b.sqrt_with_rounding_mode(&mode),
    })
}

/// The same bits, unless they are a NaN's.
pub fn canonical(bits: &BV) -> BV {
    of(bits).is_nan().ite(&nan(bits.size()), bits)
}
