//! What the generators of blocks and of instructions share.

use super::style::Style;
use crate::draft::Draft;
use regproof_lir::{Machine, Type, Value};

/// The function so far, and what the next instruction may use.
pub(super) struct Scope<'s, 'd, 'a> {
    pub style: &'s mut Style<'d, 'a>,
    pub machine: &'s Machine,
    pub draft: Draft,
    /// The types that this case uses.
    pub types: Vec<Type>,
    /// For each value, the one that its chain of copies starts from.
    pub sources: Vec<Value>,
    /// The values whose definitions dominate the next instruction, oldest first.
    pub values: Vec<Value>,
}

impl Scope<'_, '_, '_> {
    pub fn define(&mut self, ty: Type) -> Value {
        let value = self.draft.value(ty);
        self.sources.push(value);
        value
    }

    pub fn any_type(&mut self) -> Type {
        self.style.dice.of(&self.types)
    }
}
