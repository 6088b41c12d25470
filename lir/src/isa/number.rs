//! Reading and writing the numbers that are inputs of instructions.

use crate::Literal;
use alloc::{format, string::String};

impl Literal {
    /// The number that the text form writes as `text`.
    ///
    /// For regproof's own crates: it may change in any release.
    pub fn number(text: &str) -> Option<Self> {
        number(text).ok()
    }

    /// How the text form writes it, if it is a number.
    ///
    /// For regproof's own crates: it may change in any release.
    pub fn spell(self) -> Option<String> {
        match self {
            Self::Int(number) => Some(format!("{number}")),
            Self::Float(number) => Some(format!("{number:?}").to_lowercase()),
            Self::Reg(_) | Self::Function => None,
        }
    }
}

/// The number that `text` writes, or the rest of a sentence that says why it is none.
pub(crate) fn number(text: &str) -> Result<Literal, &'static str> {
    const NOT_AN_INPUT: &str = "is not a value, a number or a reserved register";
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let hex = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"));
    let (digits, radix) = hex.map_or((unsigned, 10), |digits| (digits, 16));
    if !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)) {
        let size = u128::from_str_radix(digits, radix).or(Err("has more than 128 bits"))? as i128;
        return Ok(Literal::Int(if unsigned == text { size } else { size.wrapping_neg() }));
    }
    if unsigned.starts_with(|c: char| c.is_ascii_digit()) || matches!(unsigned, "inf" | "nan") {
        return text.parse().map(Literal::Float).or(Err(NOT_AN_INPUT));
    }
    Err(NOT_AN_INPUT)
}
