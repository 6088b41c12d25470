//! A plan's moves between locations, in the order that they run.

use super::{slots::Slots, stores::Stores};
use crate::intervals::Intervals;
use crate::moves::Transfer;
use crate::plan::{Plan, Shift, Site};
use crate::util::{NONE, Span, refill};
use regproof_lir::Value;

/// What goes with a transfer.
#[derive(Clone, Copy)]
pub(super) struct Note {
    /// What it moves. On an edge that is a phi's input, and not the phi.
    pub value: Value,
    /// The step that it comes before, unless it is on an edge.
    pub step: u32,
    /// Its number among the plan's groups, or `NONE` if it runs by itself.
    pub group: u32,
}

#[derive(Default)]
pub(super) struct Schedule {
    /// Parallel arrays: the moves within blocks, and then those of the edges.
    pub transfers: Vec<Transfer>,
    pub notes: Vec<Note>,
    /// How many are within blocks.
    pub inner: usize,
    /// By edge.
    pub edges: Vec<Span>,
}

impl Schedule {
    /// Before a step come the stores of what was just defined, the moves after the last step, the
    /// step's singles, and its group.
    pub fn build(&mut self, intervals: &Intervals, plan: &Plan, slots: &Slots, stores: &Stores) {
        self.transfers.clear();
        self.notes.clear();
        refill(&mut self.edges, intervals.flow.edges.len(), Span::default());
        let (early, singles) = (&stores.at_definitions[..], &plan.singles[..]);
        let mut merge = Merge { schedule: self, intervals, plan, slots, stores, early, singles };
        for (number, group) in plan.groups.iter().enumerate() {
            let (step, singles_end) = match group.site {
                Site::AfterStep(step) => (step + 1, step + 1),
                Site::BeforeStep(step) => (step, step + 1),
                Site::Edge(_) => continue,
            };
            merge.singles_before(singles_end);
            merge.early_stores_before(step + 1);
            merge.group(number, step);
        }
        merge.singles_before(NONE);
        merge.early_stores_before(NONE);
        merge.schedule.inner = merge.schedule.notes.len();
        for (number, group) in plan.groups.iter().enumerate() {
            if let Site::Edge(edge) = group.site {
                merge.schedule.edges[edge as usize] = merge.group(number, NONE);
            }
        }
    }
}

/// Takes from three lists, each of which is in the order of the steps.
struct Merge<'a> {
    schedule: &'a mut Schedule,
    intervals: &'a Intervals,
    plan: &'a Plan,
    slots: &'a Slots,
    stores: &'a Stores,
    early: &'a [(u32, Shift)],
    singles: &'a [(u32, Shift)],
}

impl Merge<'_> {
    #[inline]
    fn early_stores_before(&mut self, end: u32) {
        while let [(step, store), rest @ ..] = self.early
            && *step < end
        {
            self.early = rest;
            self.push(store, *step, NONE);
        }
    }

    #[inline]
    fn singles_before(&mut self, end: u32) {
        while let [(step, shift), rest @ ..] = self.singles
            && *step < end
        {
            self.singles = rest;
            self.early_stores_before(step + 1);
            if !self.stores.is_redundant(self.slots, shift) {
                self.push(shift, *step, NONE);
            }
        }
    }

    #[inline]
    fn group(&mut self, number: usize, step: u32) -> Span {
        let start = self.schedule.notes.len();
        for shift in &self.plan.shifts[self.plan.groups[number].shifts.range()] {
            if !self.stores.is_redundant(self.slots, shift) {
                self.push(shift, step, number as u32);
            }
        }
        Span::new(start, self.schedule.notes.len())
    }

    #[inline(always)]
    fn push(&mut self, shift: &Shift, step: u32, group: u32) {
        let (from, to) = (self.slots.locate(shift.from), self.slots.locate(shift.to));
        let ty = self.intervals.code.values[shift.value.index()].ty;
        self.schedule.transfers.push(Transfer::new(from, to, ty));
        self.schedule.notes.push(Note { value: shift.value, step, group });
    }
}
