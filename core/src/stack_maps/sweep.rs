//! What is live at each of a rising sequence of instructions, and where it is.

use crate::code::Code;
use crate::collections::ValueMap;
use crate::entities::{BlockId, InstId};
use crate::intervals::LiveIntervals;
use crate::liveness::Watch;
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

/// A range of `value` spans the instructions from `inst` on, or no longer does.
#[derive(Clone, Copy)]
struct Event {
    inst: InstId,
    is_start: bool,
    value: Value,
}

#[derive(Clone, Copy, Default)]
struct Status {
    is_in_range: bool,
    /// In a range, and not in a hole that the range bridges.
    is_live: bool,
}

/// A sweep over the intervals of some values. It reports only what changes, so a value costs
/// nothing at the instructions that it passes.
#[derive(Default)]
pub(crate) struct LiveSweep {
    /// Latest first.
    coming: Vec<Event>,
    statuses: ValueMap<Status>,
    changed: Vec<Value>,
    /// The bridged values, which also come and go where the live sets differ.
    bridged: Vec<Value>,
    watch: Watch,
    /// The block of the last instruction, and the live values that it defines. Its set lacks those.
    block: Option<BlockId>,
    defined_in_block: Vec<Value>,
}

impl LiveSweep {
    /// The `values` must differ.
    pub fn start(&mut self, sources: Whereabouts<'_>, values: impl Iterator<Item = Value>) {
        let Whereabouts { code, intervals, .. } = sources;
        self.coming.clear();
        self.bridged.clear();
        self.defined_in_block.clear();
        self.block = None;
        self.statuses.refill(code.values.len(), Status::default());
        for value in values {
            // An early output is live at both positions of its instruction, but not before it.
            let mut starts_at_output = !code.values[value].is_phi();
            for range in intervals.ranges_of(value) {
                let start = range.start.inst() + u32::from(std::mem::take(&mut starts_at_output));
                if start < range.end.inst() {
                    self.coming.push(Event { inst: start, is_start: true, value });
                    self.coming.push(Event { inst: range.end.inst(), is_start: false, value });
                }
            }
            self.bridged.extend(intervals.is_bridged(code, value).then_some(value));
        }
        self.coming.sort_unstable_by_key(|event| Reverse((event.inst, event.is_start)));
        let globals = self.bridged.iter().map(|&value| code.values[value].global.unwrap());
        self.watch.only(code.globals.len(), globals);
    }

    /// Moves on to `inst`, and returns the values for which that changes [`Self::is_live`].
    pub fn advance_to(&mut self, sources: Whereabouts<'_>, inst: InstId) -> &[Value] {
        let Whereabouts { code, intervals, .. } = sources;
        let Self { coming, statuses, changed, bridged, watch, defined_in_block, .. } = self;
        changed.clear();
        while let Some(event) = coming.pop_if(|event| event.inst <= inst) {
            statuses[event.value].is_in_range = event.is_start;
            changed.push(event.value);
        }
        let (block, liveness) = (code.insts[inst].block, &intervals.liveness);
        if let Some(last) = self.block.replace(block)
            && last != block
            && !bridged.is_empty()
        {
            changed.append(defined_in_block);
            let sets = [last, block].map(|block| &liveness.live_in[block]);
            liveness.differences(sets, watch, |global, _| {
                changed.push(code.globals[global]);
                true
            });
        }
        changed.retain(|&value| {
            let status = &mut statuses[value];
            let is_live = status.is_in_range && !intervals.is_bridged_hole(code, value, block);
            if is_live && !bridged.is_empty() && code.values[value].is_defined_in(block) {
                defined_in_block.push(value);
            }
            std::mem::replace(&mut status.is_live, is_live) != is_live
        });
        changed
    }

    /// Whether `value` is one of the sweep's, and is live from before its instruction to after it.
    #[inline]
    pub fn is_live(&self, value: Value) -> bool {
        self.statuses[value].is_live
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
