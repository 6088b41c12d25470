//! What values and conditions mean to the executable instructions.

use core::fmt;

/// What a type means to the executable instructions. It follows from the type's class, size and
/// tracing, never from its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A 32-bit integer. The rest of its register is undefined.
    I32,
    /// A 64-bit integer.
    I64,
    /// An IEEE 754 single.
    F32,
    /// An IEEE 754 double.
    F64,
    /// 128 bits of integer lanes.
    V128,
    /// Null, or a pointer to an object.
    Ref,
    /// A pointer to one field of an object.
    Interior,
    /// A `Ref`, or a 63-bit integer with a tag in the low bit.
    Boxed,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 8] = [
        Self::I32,
        Self::I64,
        Self::F32,
        Self::F64,
        Self::V128,
        Self::Ref,
        Self::Interior,
        Self::Boxed,
    ];

    /// The name of the built-in x86-64 machines' type of this kind.
    pub fn name(self) -> &'static str {
        ["i32", "i64", "f32", "f64", "v128", "ref", "interior", "boxed"][self as usize]
    }

    /// How many bytes a value takes.
    pub fn size(self) -> u16 {
        match self {
            Self::I32 | Self::F32 => 4,
            Self::V128 => 16,
            _ => 8,
        }
    }

    /// The bits that a value has.
    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - 8 * self.size())
    }

    /// Whether it is `I32` or `I64`.
    pub fn is_int(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    /// Whether it is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether values live in `xmm` registers.
    pub fn in_xmm(self) -> bool {
        self.is_float() || self == Self::V128
    }

    /// Whether the collector traces values.
    pub fn is_traced(self) -> bool {
        matches!(self, Self::Ref | Self::Interior | Self::Boxed)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The condition that follows `set.`, `cmp.` or `guard.`. With a NaN, only `Ne` holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cond {
    /// Equal.
    #[default]
    Eq,
    /// Not equal.
    Ne,
    /// Less, signed.
    Lt,
    /// Less or equal, signed.
    Le,
    /// Greater, signed.
    Gt,
    /// Greater or equal, signed.
    Ge,
    /// Less, unsigned.
    Ult,
    /// Less or equal, unsigned.
    Ule,
    /// Greater, unsigned.
    Ugt,
    /// Greater or equal, unsigned.
    Uge,
}

impl Cond {
    /// Every condition.
    pub const ALL: [Self; 10] = [
        Self::Eq,
        Self::Ne,
        Self::Lt,
        Self::Le,
        Self::Gt,
        Self::Ge,
        Self::Ult,
        Self::Ule,
        Self::Ugt,
        Self::Uge,
    ];

    /// The condition as it is written.
    pub fn name(self) -> &'static str {
        ["eq", "ne", "lt", "le", "gt", "ge", "ult", "ule", "ugt", "uge"][self as usize]
    }

    /// The condition that holds of two integers exactly when this one does not.
    #[must_use]
    pub fn negated(self) -> Self {
        use Cond::*;
        [Ne, Eq, Ge, Gt, Le, Lt, Uge, Ugt, Ule, Ult][self as usize]
    }

    /// Whether it can compare values of `kind`. Pointers have no order, as they move.
    pub fn applies_to(self, kind: Kind) -> bool {
        match self {
            Self::Eq | Self::Ne => kind != Kind::V128,
            Self::Lt | Self::Le | Self::Gt | Self::Ge => kind.is_int() || kind.is_float(),
            _ => kind.is_int(),
        }
    }
}
