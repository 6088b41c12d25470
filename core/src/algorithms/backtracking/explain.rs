//! Tells the trace where each bundle was split, and why.

use super::queue::Assigner;
use crate::trace::{At, Decision, Recorder, SplitReason};

impl Assigner<'_> {
    /// Records the conflicts of each bundle's final placement. A run of adjacent ones counts once.
    #[cold]
    pub fn explain_splits(&self, trace: &mut Recorder) {
        let assignment = &self.assignment;
        for (id, placement) in &self.scratch.placements {
            let bundle = &assignment.bundles.all[id];
            let colours = assignment.palette.of_class(bundle.class);
            let conflicts = &self.scratch.splitter.conflicts[placement.conflicts];
            for run in
                conflicts.chunk_by(|a, b| (a.value, a.points.end) == (b.value, b.points.start))
            {
                let first = &run[0];
                let reserved = assignment.reservations.within(first.points);
                let reason = match assignment.palette.with_aliases(reserved).intersects(colours) {
                    true => SplitReason::Clobbers,
                    false => SplitReason::Pressure,
                };
                let inst = assignment.timeline.inst_at(first.points.start, first.block);
                let at = inst.map_or(At::Entry(first.block), At::Inst);
                trace.record(
                    at,
                    first.value,
                    Decision::Split { reason, weight: bundle.spill_weight },
                );
            }
        }
    }
}
