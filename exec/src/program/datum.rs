//! Values as they cross the boundary of a program: arguments, results and what is printed.

use regproof_lir::{Literal, isa::Kind};
use std::fmt;

pub use regproof_lir::isa::evaluate::{NAN_32, NAN_64};

/// A value outside a running program. Floats are equal if their bits are, or both are NaNs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Datum {
    /// A 32-bit integer.
    I32(i32),
    /// A 64-bit integer.
    I64(i64),
    /// A single.
    F32(f32),
    /// A double.
    F64(f64),
    /// A vector, with lane 0 in the low bits.
    V128(u128),
    /// The null pointer, boxed or not.
    Null,
    /// A boxed integer of 63 bits.
    Boxed(i64),
    /// The object with this number in [`Outcome::objects`](super::Outcome::objects).
    Object(usize),
    /// A pointer to a field: the object's number and the field's.
    Field(usize, usize),
}

impl Datum {
    /// Reads an argument of `kind`: a literal as `const` takes it, an integer to box, or `null`.
    pub fn parse(kind: Kind, text: &str) -> Option<Self> {
        match (kind, kind.literal(text)) {
            (Kind::Ref | Kind::Boxed, _) if text == "null" => Some(Self::Null),
            (Kind::Boxed, Some(Literal::Int(n))) => {
                i64::try_from(n).ok().filter(|n| n << 1 >> 1 == *n).map(Self::Boxed)
            }
            (_, literal) => Some(Self::from_bits(kind, kind.bits_of(literal?)?)),
        }
    }

    /// The datum with these bits. For a traced kind they are null or a boxed integer.
    pub fn from_bits(kind: Kind, bits: u128) -> Self {
        match kind {
            Kind::I32 => Self::I32(bits as i32),
            Kind::I64 => Self::I64(bits as i64),
            Kind::F32 => Self::F32(f32::from_bits(bits as u32)),
            Kind::F64 => Self::F64(f64::from_bits(bits as u64)),
            Kind::V128 => Self::V128(bits),
            Kind::Boxed if bits & 1 == 1 => Self::Boxed(bits as i64 >> 1),
            Kind::Ref | Kind::Interior | Kind::Boxed => Self::Null,
            kind => unreachable!("{kind:?} has no datum"),
        }
    }

    /// The bits of this datum as an argument of `kind`, if it can be one.
    pub(super) fn bits(self, kind: Kind) -> Option<u128> {
        Some(match (self, kind) {
            (Self::I32(n), Kind::I32) => (n as u32).into(),
            (Self::I64(n), Kind::I64) => (n as u64).into(),
            (Self::F32(x), Kind::F32) => x.to_bits().into(),
            (Self::F64(x), Kind::F64) => x.to_bits().into(),
            (Self::V128(bits), Kind::V128) => bits,
            (Self::Null, Kind::Ref | Kind::Boxed) => 0,
            (Self::Boxed(n), Kind::Boxed) => ((n as u64) << 1 | 1).into(),
            _ => return None,
        })
    }
}

impl PartialEq for Datum {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::F32(a), Self::F32(b)) => a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan(),
            (Self::F64(a), Self::F64(b)) => a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan(),
            (Self::I32(a), Self::I32(b)) => a == b,
            (Self::I64(a), Self::I64(b)) | (Self::Boxed(a), Self::Boxed(b)) => a == b,
            (Self::V128(a), Self::V128(b)) => a == b,
            (Self::Null, Self::Null) => true,
            (Self::Object(a), Self::Object(b)) => a == b,
            (Self::Field(a, i), Self::Field(b, j)) => (a, i) == (b, j),
            _ => false,
        }
    }
}

impl Eq for Datum {}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::I32(n) => write!(f, "{n}"),
            Self::I64(n) => write!(f, "{n}"),
            Self::F32(x) => f.write_str(&format!("{x:?}").to_lowercase()),
            Self::F64(x) => f.write_str(&format!("{x:?}").to_lowercase()),
            Self::V128(bits) => write!(f, "{bits:#034x}"),
            Self::Null => f.write_str("null"),
            Self::Boxed(n) => write!(f, "boxed {n}"),
            Self::Object(object) => write!(f, "object {object}"),
            Self::Field(object, field) => write!(f, "field {field} of object {object}"),
        }
    }
}
