//! What the generators of blocks and of instructions share.

use super::style::Style;
use crate::Feature;
use crate::draft::Draft;
use regproof_lir::{Machine, Type, Value};
use std::collections::BTreeSet;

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
    /// The outputs of terminators.
    pub late_values: BTreeSet<Value>,
    /// The value that the register of the immovable class is sure to hold.
    pub flags: Option<Value>,
    /// The immovable values that a `pure` instruction can make again.
    pub remakable: BTreeSet<Value>,
}

impl Scope<'_, '_, '_> {
    pub fn define(&mut self, ty: Type) -> Value {
        let value = self.draft.value(ty);
        self.sources.push(value);
        value
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.draft.types[value.index()]
    }

    pub fn is_traced(&self, value: Value) -> bool {
        self.machine.trace(self.type_of(value)).is_some()
    }

    pub fn is_movable(&self, value: Value) -> bool {
        self.machine.is_movable(self.machine.type_class(self.type_of(value)))
    }

    pub fn base(&self, value: Value) -> Option<Value> {
        self.draft.bases.get(&value).copied()
    }

    /// Now and then makes `value` a pointer that is derived from one in scope.
    pub fn derive(&mut self, value: Value) {
        if self.is_traced(value) && self.style.often(Feature::Derived) {
            let can_be_base = |it: &Value| {
                self.is_traced(*it) && self.base(*it).is_none() && !self.late_values.contains(it)
            };
            let bases: Vec<Value> =
                self.values.iter().rev().copied().filter(can_be_base).take(4).collect();
            self.draft.bases.extend(self.style.dice.pick(bases).map(|base| (value, base)));
        }
    }

    pub fn any_type(&mut self) -> Type {
        self.style.dice.of(&self.types)
    }
}
