//! Outputs that only name bytes of inputs: copies, parts and insertions.

use super::composer::Composer;
use crate::Feature;
use regproof_lir::{Machine, Operand, Policy, Type, Value};

impl Composer<'_, '_, '_, '_> {
    pub fn copy(&mut self) {
        let input = self.scope.style.dice.below(self.inputs.len());
        if input < self.inputs.len() && self.may_define && !self.is_full() {
            self.push_copy(input);
        }
    }

    fn push_copy(&mut self, input: usize) {
        let original = self.inputs[input].value;
        let copy = self.scope.define(self.scope.type_of(original));
        self.scope.sources[copy.index()] = self.scope.sources[original.index()];
        self.scope.draft.bases.extend(self.scope.base(original).map(|base| (copy, base)));
        self.operands.push(Operand::output(copy).with(Policy::Same(input as u16)));
    }

    /// Now and then starts the instruction with an alias and its inputs. It must have no input yet.
    pub fn alias(&mut self) -> Option<()> {
        let style = &mut *self.scope.style;
        match () {
            () if !self.may_define => None,
            () if style.wants(Feature::Parts) && style.dice.one_in(2) => self.parts(),
            () if style.wants(Feature::Inserts) && style.dice.one_in(2) => self.insert(),
            () if style.has(Feature::Copies)
                && style.wants(Feature::Unread)
                && style.dice.one_in(4) =>
            {
                let value = self.value()?;
                self.push_input(value, false, Policy::Unread, None);
                self.push_copy(0);
                Some(())
            }
            () => None,
        }
    }

    fn parts(&mut self) -> Option<()> {
        let whole = self.value().filter(|&value| !self.scope.is_traced(value))?;
        let (machine, from) = (self.scope.machine, self.scope.type_of(whole));
        let types = self.scope.types.iter().filter(|&&ty| machine.trace(ty).is_none());
        let parts: Vec<(Type, u16)> = types
            .flat_map(|&ty| part_offsets(machine, from, ty).map(move |offset| (ty, offset)))
            .collect();
        parts.first()?;
        self.aliased(whole)?;
        for _ in 0..self.scope.style.dice.of(&[1, 1, 2]) {
            let (ty, offset) = self.scope.style.dice.of(&parts);
            self.operands.push(Operand::output(self.scope.define(ty)).with(Policy::Part(offset)));
        }
        Some(())
    }

    fn insert(&mut self) -> Option<()> {
        let whole = self.value().filter(|&value| !self.scope.is_traced(value))?;
        let (machine, ty) = (self.scope.machine, self.scope.type_of(whole));
        // The result is loaded at its move size, which must give it a fresh extension.
        if !machine.ignores_upper_bits() && !is_exact(machine, ty) {
            return None;
        }
        let scope = &*self.scope;
        let fits = |&&it: &&Value| it != whole && !scope.is_traced(it) && scope.is_movable(it);
        let pieces = scope.values.iter().rev().filter(fits).take(8).flat_map(|&piece| {
            slot_offsets(machine, ty, scope.type_of(piece)).map(move |offset| (piece, offset))
        });
        let pieces: Vec<(Value, u16)> = pieces.collect();
        let (piece, offset) = self.scope.style.dice.pick(pieces)?;
        if self.scope.style.has(Feature::Unread) && !self.scope.style.dice.one_in(4) {
            [whole, piece]
                .into_iter()
                .for_each(|it| self.push_input(it, false, Policy::Unread, None));
        } else {
            self.input(whole)?;
            self.aliased(piece)?;
        }
        self.operands.push(Operand::output(self.scope.define(ty)).with(Policy::Insert(offset)));
        Some(())
    }

    /// Adds an input that the instruction mostly does not read.
    fn aliased(&mut self, value: Value) -> Option<()> {
        if self.scope.style.has(Feature::Unread) && !self.scope.style.dice.one_in(4) {
            self.push_input(value, false, Policy::Unread, None);
            return Some(());
        }
        self.input(value)
    }
}

/// Whether a move of its class carries just the bytes of `ty`.
fn is_exact(machine: &Machine, ty: Type) -> bool {
    machine.move_size(ty) == machine.type_size(ty)
}

/// The offsets at which a move can reach a value of type `part` in the slot of a `whole`.
fn slot_offsets(machine: &Machine, whole: Type, part: Type) -> impl Iterator<Item = u16> + use<> {
    let size = machine.type_size(part);
    let is_found = machine.byte_order().is_some() || machine.move_size(whole) == size;
    let count =
        if is_found && is_exact(machine, part) { machine.type_size(whole) / size } else { 0 };
    (0..count).map(move |at| at * size)
}

/// The offsets of the parts that can be had through a slot, or as the low end of a register.
fn part_offsets(machine: &Machine, whole: Type, part: Type) -> impl Iterator<Item = u16> + use<> {
    let is_low_end = machine.ignores_upper_bits()
        && machine.type_class(part) == machine.type_class(whole)
        && machine.type_size(part) <= machine.type_size(whole);
    slot_offsets(machine, whole, part).chain(is_low_end.then_some(0))
}
