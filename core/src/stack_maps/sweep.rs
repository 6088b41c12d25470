//! What is live at each of a rising sequence of instructions, and where it is.

use crate::code::Code;
use crate::collections::{IdRange, ValueMap};
use crate::entities::InstId;
use crate::intervals::LiveIntervals;
use crate::plan::{Binding, Plan, RegisterState};
use crate::spill_slots::SpillSlots;
use regproof_lir::{Machine, Value};
use std::cmp::Reverse;

/// What stack maps and debug ranges are made from.
#[derive(Clone, Copy)]
pub(crate) struct Whereabouts<'a> {
    pub machine: &'a Machine,
    pub code: &'a Code,
    pub intervals: &'a LiveIntervals,
    pub plan: &'a Plan,
    pub slots: &'a SpillSlots,
}

/// A sweep over the intervals of some values, each of which the caller knows by a `T`.
#[derive(Default)]
pub(crate) struct LiveSweep<T> {
    /// For each range, the instructions that it spans from before to after; latest first.
    coming: Vec<(IdRange<InstId>, T)>,
    active: Vec<(IdRange<InstId>, T)>,
}

impl<T: Copy + Ord> LiveSweep<T> {
    pub fn start(&mut self, sources: Whereabouts<'_>, values: impl Iterator<Item = (T, Value)>) {
        self.coming.clear();
        self.active.clear();
        for (key, value) in values {
            // An early output is live at both positions of its instruction, but not before it.
            let mut starts_at_output = !sources.code.values[value].is_phi();
            for range in sources.intervals.ranges_of(value) {
                let start = range.start.inst() + u32::from(std::mem::take(&mut starts_at_output));
                self.coming.push((IdRange::new(start, range.end.inst()), key));
            }
        }
        self.coming.sort_unstable_by_key(|(insts, key)| Reverse((insts.start, *key)));
    }

    /// Those that are live throughout `inst`.
    pub fn advance_to(&mut self, inst: InstId) -> impl Iterator<Item = T> {
        while let Some(next) = self.coming.pop_if(|(insts, _)| insts.start <= inst) {
            self.active.push(next);
        }
        self.active.retain(|(insts, _)| inst < insts.end);
        self.active.iter().map(|&(_, key)| key)
    }
}

/// One register state at a time, indexed by value.
#[derive(Default)]
pub(super) struct RegisterLookup {
    current: InstId,
    /// The last state that had each value. Stamping saves clearing this for each state.
    last_seen: ValueMap<Option<(InstId, Binding)>>,
}

impl RegisterLookup {
    pub fn reset(&mut self, code: &Code) {
        self.last_seen.refill(code.values.len(), None);
    }

    pub fn load(&mut self, plan: &Plan, state: &RegisterState) {
        self.current = state.inst;
        for &binding in &plan.bindings[state.bindings] {
            self.last_seen[binding.value] = Some((state.inst, binding));
        }
    }

    pub fn get(&self, value: Value) -> Option<Binding> {
        self.last_seen[value].filter(|&(inst, _)| inst == self.current).map(|(_, binding)| binding)
    }
}
