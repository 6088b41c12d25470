//! What a function may say of an instruction besides its operands.

use core::ops::BitOr;

/// A set of facts about an instruction. `|` is their union.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes(u8);

impl Attributes {
    /// No attribute.
    pub const NONE: Self = Self(0);
    /// Its outputs depend on nothing but its inputs, and it has no effect but its clobbers. An
    /// allocation may drop it, and if it has one output, make that again.
    pub const PURE: Self = Self(1);
    /// It is a constant whose bits are all zero.
    pub const ZERO: Self = Self(2);
    /// It calls nothing, so it leaves the outgoing argument area alone.
    pub const NO_CALL: Self = Self(4);
    /// It ends the function without going back to the caller, who then needs no saved register.
    pub const NO_RETURN: Self = Self(8);
    /// It may return again from within any later call, as `setjmp` does.
    pub const RETURNS_TWICE: Self = Self(16);

    /// Each attribute, after its name in the text form.
    pub const NAMED: &[(&str, Self)] = &[
        ("pure", Self::PURE),
        ("zero", Self::ZERO),
        ("no_call", Self::NO_CALL),
        ("no_return", Self::NO_RETURN),
        ("returns_twice", Self::RETURNS_TWICE),
    ];

    /// Whether it has all of `other`.
    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether it has none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// These attributes, but for `other`.
    #[must_use]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Attributes {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
