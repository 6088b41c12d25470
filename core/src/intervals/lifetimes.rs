//! The questions about liveness on which a plan's correctness rests.
//!
//! An analysis answers them, never an algorithm's heuristics: a value that is wrongly taken for
//! dead loses its register without a store.

use super::exact::{Analyses, LiveIntervals};
use crate::code::Code;
use crate::collections::{Table, ValueMap};
use crate::entities::{BlockId, InstId, OperandId, RangeId};
use crate::liveness::Liveness;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::Value;
use std::cell::Cell;

/// Each answer may take a dead value for live, but never a live one for dead.
pub(crate) trait Lifetimes {
    /// Whether `value` is live into `block`, not counting that block's phis.
    fn is_live_in(&self, block: BlockId, value: Value) -> bool;

    /// The same, from a caller that goes through the blocks in order, which may be cheaper. The
    /// block starts with the instruction `_first`.
    #[inline]
    fn is_live_in_next(&self, block: BlockId, _first: InstId, value: Value) -> bool {
        self.is_live_in(block, value)
    }

    /// Whether `value`, that of `operand` of `inst`, is dead once the instruction has ended.
    fn is_dead_after(&self, inst: InstId, operand: OperandId, value: Value) -> bool;

    /// Whether the ranges by which `value` gets its slot cover only where it is live.
    #[inline]
    fn is_exact(&self, _value: Value) -> bool {
        false
    }
}

/// The memory of an [`ExactLifetimes`].
#[derive(Default)]
pub(crate) struct RangeCursors(ValueMap<PackedOption<RangeId>>);

/// Exact answers, for one forward pass. A cursor into each value's ranges makes a question about
/// the pass's own position take constant time, amortized.
pub(crate) struct ExactLifetimes<'a> {
    code: &'a Code,
    liveness: &'a Liveness,
    intervals: &'a LiveIntervals,
    cursors: &'a [Cell<PackedOption<RangeId>>],
}

impl<'a> ExactLifetimes<'a> {
    pub fn new(analyses: Analyses<'a>, cursors: &'a mut RangeCursors) -> Self {
        let Analyses { code, liveness, intervals, .. } = analyses;
        cursors.0.set_all(intervals.values.values().map(|interval| interval.first_range));
        let cursors = Cell::from_mut(cursors.0.values_mut().into_slice()).as_slice_of_cells();
        Self { code, liveness, intervals, cursors }
    }

    /// Whether `value` is live as `inst` starts. No later call may ask about an earlier
    /// instruction.
    #[inline]
    pub fn advance(&self, value: Value, inst: InstId) -> bool {
        let cursor = &self.cursors[value.index()];
        while let Some(linked) = self.intervals.ranges.lookup(cursor.get()) {
            if linked.range.end > inst.early() {
                return linked.range.start <= inst.early() && !self.is_in_hole(value, inst);
            }
            cursor.set(linked.next);
        }
        false
    }

    #[inline]
    fn is_in_hole(&self, value: Value, inst: InstId) -> bool {
        self.intervals.is_bridged(self.code, value)
            && self.intervals.is_bridged_hole(self.code, value, self.code.insts[inst].block)
    }

    /// The first range of `value` that had not ended at the last [`advance`](Self::advance) for it.
    #[inline]
    pub fn cursor(&self, value: Value) -> Option<RangeId> {
        self.cursors[value.index()].get().expand()
    }
}

impl Lifetimes for ExactLifetimes<'_> {
    #[inline]
    fn is_live_in(&self, block: BlockId, value: Value) -> bool {
        self.liveness.is_live_in(self.code, block, value)
    }

    #[inline]
    fn is_live_in_next(&self, _: BlockId, first: InstId, value: Value) -> bool {
        self.advance(value, first)
    }

    #[inline]
    fn is_dead_after(&self, _: InstId, operand: OperandId, _: Value) -> bool {
        self.intervals.links[operand].is_dead
    }

    #[inline]
    fn is_exact(&self, value: Value) -> bool {
        !self.intervals.is_bridged(self.code, value)
    }
}
