//! Chooses for each value between one store at its definition and those that the plan makes.

use super::slots::Slots;
use crate::intervals::Intervals;
use crate::intervals::code::Origin;
use crate::plan::{Place, Plan, Shift, Site};
use crate::util::refill;
use regproof_lir::Value;

/// One store is less code than several, so it also wins when it runs this much more often.
const SINGLE_STORE_BIAS: f32 = 1.02;

#[derive(Default)]
pub(super) struct Stores {
    /// By value: how often the plan stores it, or infinity if its definition does.
    frequencies: Vec<f32>,
    stored: Vec<Value>,
    /// The stores that follow a definition, and the steps that they come before.
    pub at_definitions: Vec<(u32, Shift)>,
}

impl Stores {
    pub fn place(&mut self, intervals: &Intervals, plan: &Plan, slots: &Slots) {
        let Intervals { flow, code, ranges, .. } = intervals;
        refill(&mut self.frequencies, code.values.len(), 0.0);
        self.stored.clear();
        self.at_definitions.clear();
        // The quick algorithms' stores stay where they are.
        if intervals.is_coarse {
            return;
        }
        let at_step = |step: u32| flow.nodes[code.steps[step as usize].node as usize].frequency;
        for (step, shift) in &plan.singles {
            self.count(slots, shift, at_step(*step));
        }
        for group in &plan.groups {
            let frequency = match group.site {
                Site::BeforeStep(step) | Site::AfterStep(step) => at_step(step),
                Site::Edge(edge) => flow.edge_frequency(flow.edges[edge as usize]),
            };
            plan.shifts[group.shifts.range()]
                .iter()
                .for_each(|shift| self.count(slots, shift, frequency));
        }
        for &value in &self.stored {
            let (info, from) = (code.values[value.index()], plan.first_place[value.index()]);
            let defined = ranges.of(value).next().map_or(0, |range| range.start / 2);
            let step = match info.origin {
                Origin::Phi(_) => defined,
                Origin::Operand => defined + 1,
                Origin::Constant | Origin::Absent => continue,
            };
            // Nothing can follow a terminator in its block.
            if code.nodes[info.node as usize].steps.contains(step as usize)
                && self.frequencies[value.index()] * SINGLE_STORE_BIAS
                    >= flow.nodes[info.node as usize].frequency
            {
                self.frequencies[value.index()] = f32::INFINITY;
                let store = Shift { value, from, to: Place::Home(value), is_stored: false };
                self.at_definitions.push((step, store));
            }
        }
        self.at_definitions.sort_unstable_by_key(|(step, store)| (*step, store.value));
    }

    /// Whether `value` is stored as soon as it is defined.
    #[inline]
    pub fn is_stored_early(&self, value: Value) -> bool {
        self.frequencies[value.index()] == f32::INFINITY
    }

    /// Whether `shift` puts a value where it is already.
    #[inline]
    pub fn is_redundant(&self, slots: &Slots, shift: &Shift) -> bool {
        goes_home(slots, shift) && (shift.is_stored || self.is_stored_early(shift.value))
    }

    #[inline]
    fn count(&mut self, slots: &Slots, shift: &Shift, frequency: f32) {
        if !shift.is_stored && goes_home(slots, shift) {
            let total = &mut self.frequencies[shift.value.index()];
            if *total == 0.0 {
                self.stored.push(shift.value);
            }
            *total += frequency;
        }
    }
}

/// Whether `shift` writes its value's own slot, be it as the home of a phi that shares it.
#[inline]
fn goes_home(slots: &Slots, shift: &Shift) -> bool {
    matches!(shift.to, Place::Home(_))
        && slots.locate(shift.to) == slots.locate(Place::Home(shift.value))
}
