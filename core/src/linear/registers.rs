//! Which value is in which register, between two instructions.
//!
//! A live value is in at most one register. If it is in none, its home holds it, unless it is a
//! constant.

use crate::cost::{LOAD, REMATERIALIZATION};
use crate::intervals::Intervals;
use crate::plan::{Place, Resident, Shift};
use crate::util::NONE;
use regproof_lir::{Reg, RegSet, Value};

/// What the scan knows of a value.
#[derive(Clone, Copy)]
pub(super) struct Track {
    pub reg: Option<Reg>,
    /// While it is in a register: whether its home may not hold it.
    pub is_dirty: bool,
    /// Whether it never needs a store: it is a constant, or is defined at home.
    pub is_always_stored: bool,
    pub is_constant: bool,
    /// For a phi: the register that it has, or that one of its inputs was given.
    pub favourite: Option<Reg>,
    /// The operand that reads it next, and the first of its ranges that has not ended.
    pub next_read: u32,
    pub range: u32,
    /// A phi that it is an input of, or `NONE`.
    pub feeds: u32,
}

impl Track {
    /// What it costs to bring the value back into a register.
    #[inline]
    pub fn reload_cost(&self) -> f32 {
        if self.is_constant { REMATERIALIZATION } else { LOAD }
    }
}

pub(super) struct Registers {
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
    pub fn reset(&mut self, intervals: &Intervals) {
        let Intervals { flow, code, ranges, .. } = intervals;
        self.occupied = RegSet::EMPTY;
        self.tracks.clear();
        self.tracks.extend((0..).map(Value::new).zip(&ranges.heads).map(|(value, heads)| Track {
            reg: None,
            is_dirty: false,
            is_always_stored: code.is_constant(value),
            is_constant: code.is_constant(value),
            favourite: None,
            next_read: heads.read,
            range: heads.range,
            feeds: NONE,
        }));
        // Backward, so that the first phi that a value reaches wins.
        for (number, edge) in flow.edges.iter().enumerate().rev() {
            for (phi, input) in code.phis(edge.to as usize).iter().zip(code.phi_inputs(number)) {
                self.tracks[input.index()].feeds = phi.index() as u32;
            }
        }
    }

    #[inline]
    pub fn reg(&self, value: Value) -> Option<Reg> {
        self.tracks[value.index()].reg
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
        for reg in std::mem::take(&mut self.occupied).iter() {
            self.tracks[self.holders[reg.index()].index()].reg = None;
        }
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
        let (from, is_stored) = match track.reg {
            Some(reg) => (Place::Reg(reg), !track.is_dirty && !track.is_constant),
            None if track.is_constant => (Place::Constant(value), false),
            None => (Place::Home(value), true),
        };
        Shift { value, from, to, is_stored }
    }

    /// The store that `value` needs before it leaves its register.
    #[inline]
    pub fn store(&self, value: Value) -> Option<Shift> {
        let track = &self.tracks[value.index()];
        (track.reg.is_some() && track.is_dirty).then(|| self.shift(value, Place::Home(value)))
    }
}
