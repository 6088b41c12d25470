//! Which value is in which register, between two instructions.
//!
//! A live value is in at most one register. If it is in none, its home holds it, unless it is a
//! constant.

use crate::cost::{LOAD, REMATERIALIZATION};
use crate::intervals::code::{Code, Origin};
use crate::plan::{Place, Resident, Shift};
use regproof_lir::{Machine, Reg, RegSet, Value};

/// What is known of a value.
#[derive(Clone, Copy)]
pub(crate) struct Track {
    pub reg: Option<Reg>,
    /// While it is in a register: whether its home may not hold it.
    pub is_dirty: bool,
    /// Whether it never needs a store: it is a constant, or is defined at home.
    pub is_always_stored: bool,
    pub is_constant: bool,
}

impl Track {
    /// What it costs to bring the value back into a register.
    #[inline]
    pub fn reload_cost(&self) -> f32 {
        if self.is_constant { REMATERIALIZATION } else { LOAD }
    }
}

pub(crate) struct Registers {
    /// By value.
    pub tracks: Vec<Track>,
    holders: [Value; 256],
    pub occupied: RegSet,
}

impl Default for Registers {
    fn default() -> Self {
        Self { tracks: Vec::new(), holders: [Value::default(); 256], occupied: RegSet::EMPTY }
    }
}

impl Registers {
    pub fn reset(&mut self, code: &Code) {
        self.occupied = RegSet::EMPTY;
        self.tracks.clear();
        self.tracks.extend(code.values.iter().map(|info| {
            let is_constant = info.origin == Origin::Constant;
            Track { reg: None, is_dirty: false, is_always_stored: is_constant, is_constant }
        }));
    }

    #[inline]
    pub fn reg(&self, value: Value) -> Option<Reg> {
        self.tracks[value.index()].reg
    }

    /// Those of `regs` that can be taken with no eviction.
    #[inline]
    pub fn free(&self, machine: &Machine, regs: RegSet) -> RegSet {
        regs - machine.overlaps_of(self.occupied)
    }

    #[inline]
    pub fn holder(&self, reg: Reg) -> Value {
        self.holders[reg.index()]
    }

    #[inline]
    pub fn bind(&mut self, value: Value, reg: Reg, is_dirty: bool) {
        let track = &mut self.tracks[value.index()];
        (track.reg, track.is_dirty) = (Some(reg), is_dirty && !track.is_always_stored);
        self.holders[reg.index()] = value;
        self.occupied.insert(reg);
    }

    #[inline]
    pub fn release(&mut self, value: Value) {
        if let Some(reg) = self.tracks[value.index()].reg.take() {
            self.occupied.remove(reg);
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        let held = std::mem::take(&mut self.occupied).iter();
        held.for_each(|reg| self.tracks[self.holders[reg.index()].index()].reg = None);
    }

    /// Replaces the contents of all registers.
    pub fn restore(&mut self, residents: &[Resident]) {
        self.clear();
        residents
            .iter()
            .for_each(|resident| self.bind(resident.value, resident.reg, resident.is_dirty));
    }

    #[inline]
    pub fn residents(&self) -> impl Iterator<Item = Resident> {
        self.occupied.iter().map(|reg| {
            let value = self.holder(reg);
            Resident { value, reg, is_dirty: self.tracks[value.index()].is_dirty }
        })
    }

    /// The move of `value` from the best place that has it.
    #[inline]
    pub fn shift(&self, value: Value, to: Place) -> Shift {
        let track = &self.tracks[value.index()];
        Shift::new(value, track.reg.map(|reg| (reg, track.is_dirty)), track.is_constant, to)
    }

    /// The store that `value` needs before it leaves its register.
    #[inline]
    pub fn store(&self, value: Value) -> Option<Shift> {
        let track = &self.tracks[value.index()];
        (track.reg.is_some() && track.is_dirty).then(|| self.shift(value, Place::Home(value)))
    }
}
