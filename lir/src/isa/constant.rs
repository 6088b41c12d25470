//! What a literal means as a constant of some kind.

use super::Kind;
use super::number::number;
use crate::Literal;

impl Kind {
    /// The number that `text` writes, as a constant of this kind. An `i128` has no `-0` and wraps
    /// around from 2^127 on, which suits only a vector.
    pub fn literal(self, text: &str) -> Option<Literal> {
        match number(text).ok()? {
            Literal::Int(number) if (number < 0) != text.starts_with('-') => match self {
                Self::F32 | Self::F64 => text.parse().ok().map(Literal::Float),
                _ => (number == 0 || self == Self::V128).then_some(Literal::Int(number)),
            },
            literal => Some(literal),
        }
    }

    /// The bits that `const` gives for `literal`, if it is one of this kind. An integer may be
    /// written signed or unsigned; a single is rounded to a double first.
    pub fn bits_of(self, literal: Literal) -> Option<u128> {
        let float = match (literal, self) {
            (Literal::Int(number), Self::I32 | Self::I64) => {
                let most = self.mask() as i128;
                return (!(most / 2)..=most)
                    .contains(&number)
                    .then(|| number as u128 & self.mask());
            }
            (Literal::Int(number), Self::V128) => return Some(number as u128),
            (Literal::Int(number), _) => number as f64,
            (Literal::Float(number), _) => number,
            _ => return None,
        };
        match self {
            Self::F32 => Some((float as f32).to_bits().into()),
            Self::F64 => Some(float.to_bits().into()),
            _ => None,
        }
    }
}
