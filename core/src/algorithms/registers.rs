//! Which value is in which register, between two instructions.
//!
//! A live value is in at most one register. If it is in none, its slot holds it, unless it is a
//! constant. It may be in both, and is then *clean*: it can leave the register with no store.

use crate::code::{Code, Origin};
use crate::collections::ValueMap;
use crate::cost;
use crate::plan::{Binding, Place, PlannedMove};
use regproof_lir::{Machine, Reg, RegSet, Value};

#[derive(Clone, Copy)]
pub(super) struct ValueState {
    pub reg: Option<Reg>,
    /// Whether its slot may not hold it. This lasts when it is released, to be moved elsewhere.
    pub is_dirty: bool,
    /// Whether it is never dirty: it is a constant, or its slot holds it from its definition on.
    pub is_always_stored: bool,
    pub is_constant: bool,
    /// Whether its `pure` instruction can stand in for a load, where its inputs are in registers.
    pub is_remakeable: bool,
    /// Whether it is stored although no load may follow: it is remakeable, or crosses a closed edge.
    pub may_go_unread: bool,
}

impl ValueState {
    #[inline]
    pub fn reload_cost(&self) -> f32 {
        // A remake may find an input missing, and be a load after all.
        match self.is_remakeable {
            true => (cost::REMATERIALIZATION + cost::LOAD) / 2.0,
            false => cost::reload_cost(self.is_constant),
        }
    }
}

pub(super) struct Registers {
    pub values: ValueMap<ValueState>,
    pub occupied: RegSet,
    /// By register, for the occupied ones. Its length spares a bounds check.
    occupants: [Value; 1 << u8::BITS],
}

impl Default for Registers {
    fn default() -> Self {
        let occupants = [Value::default(); _];
        Self { values: ValueMap::default(), occupied: RegSet::EMPTY, occupants }
    }
}

impl Registers {
    pub fn reset(&mut self, code: &Code) {
        self.occupied = RegSet::EMPTY;
        self.values.set_all(code.values.values().map(|info| {
            let is_constant = info.origin == Origin::Constant;
            ValueState {
                reg: None,
                is_dirty: false,
                is_always_stored: is_constant,
                is_constant,
                is_remakeable: false,
                may_go_unread: false,
            }
        }));
    }

    #[inline]
    pub fn reg(&self, value: Value) -> Option<Reg> {
        self.values[value].reg
    }

    /// Those of `regs` that can be taken with no eviction.
    #[inline]
    pub fn free(&self, machine: &Machine, regs: RegSet) -> RegSet {
        regs - machine.overlaps_of(self.occupied)
    }

    /// `reg` must be occupied.
    #[inline]
    pub fn occupant(&self, reg: Reg) -> Value {
        self.occupants[reg.index()]
    }

    #[inline]
    pub fn bind(&mut self, value: Value, reg: Reg, is_dirty: bool) {
        let state = &mut self.values[value];
        (state.reg, state.is_dirty) = (Some(reg), is_dirty && !state.is_always_stored);
        self.occupants[reg.index()] = value;
        self.occupied.insert(reg);
    }

    #[inline]
    pub fn release(&mut self, value: Value) {
        if let Some(reg) = self.values[value].reg.take() {
            self.occupied.remove(reg);
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        let occupied = std::mem::take(&mut self.occupied).iter();
        occupied.for_each(|reg| self.values[self.occupants[reg.index()]].reg = None);
    }

    /// Replaces the contents of all registers.
    pub fn restore(&mut self, bindings: &[Binding]) {
        self.clear();
        bindings.iter().for_each(|binding| self.bind(binding.value, binding.reg, binding.is_dirty));
    }

    #[inline]
    pub fn bindings(&self) -> impl Iterator<Item = Binding> {
        self.occupied.iter().map(|reg| {
            let value = self.occupant(reg);
            Binding { value, reg, is_dirty: self.values[value].is_dirty }
        })
    }

    /// The move of `value` from the cheapest place that has it.
    #[inline]
    pub fn move_to(&self, value: Value, to: Place) -> PlannedMove {
        let state = &self.values[value];
        PlannedMove::new(value, state.reg.map(|reg| (reg, state.is_dirty)), state.is_constant, to)
    }

    /// Takes `value` out of its register, and returns the store that must come first, if it is
    /// dirty.
    #[inline]
    pub fn evict(&mut self, value: Value) -> Option<PlannedMove> {
        let store = self.values[value].is_dirty.then(|| self.move_to(value, Place::Slot(value)));
        self.release(value);
        store
    }
}
