//! The priority-based algorithm: it assigns registers to whole intervals, most valuable first, and
//! goes back on its choices where that pays.
//!
//! 1. The values' `ranges` are coalesced across ties and phis into `bundles`. A bundle's spill
//!    weight is what its loads and stores would cost in memory, for each of its points that runs.
//! 2. The bundles wait in a priority `queue`, heaviest first. One takes a register whole if the
//!    `occupancy` map has one vacant.
//! 3. If not, it may `evict` bundles from the stretches where it is busier than they are. Then it
//!    is `split` around the calls and the crowded places, into pieces that fit what is vacant. The
//!    evicted are placed afresh in a second round.
//! 4. `trials` place split bundles again, with the registers that have come free and then with one
//!    more callee-saved register at a time. A trial that does not pay is dropped.
//! 5. The shared scan writes the plan, with a strategy that makes it `follow` the pieces. The scan
//!    meets the constraints by itself, so a poor assignment costs only moves.
//!
//! # Termination
//!
//! A turn in the queue places its bundle for good: a split makes pieces, never new bundles, and an
//! instruction that gets no register is left to the scan. Only eviction queues a bundle again, and
//! only for the next round, once. The last round evicts nothing. So each bundle has at most
//! `tuning::ROUNDS` turns. A trial places each bundle at most once and evicts nothing, and each
//! trial after a class's first either takes a register into use for good or is that class's last.
//! Debug assertions hold all three bounds.
//!
//! The work is bounded too. A split costs as much as its bundle has blocks, so all the splits share
//! `tuning::SPLIT_BUDGET`, in proportion to the function's size. A bundle that would overdraw it is
//! split in the blocks that use or define it, and is in memory between them.

mod assignment;
mod bundles;
mod evict;
mod explain;
mod follow;
mod occupancy;
mod page_tree;
mod palette;
mod queue;
mod ranges;
mod reservations;
mod split;
mod timeline;
mod trials;
mod tuning;

use super::scan::Scanner;
use super::tier::Optimizing;
use crate::cancel::Cancel;
use crate::error::Error;
use crate::intervals::{Analyses, ExactLifetimes, RangeCursors};
use crate::plan::Plan;
use crate::trace::Recorder;
use assignment::Assignment;
use follow::Follower;
use occupancy::Occupancy;
use queue::Assigner;

#[derive(Default)]
pub(super) struct Backtracking {
    timeline: timeline::Timeline,
    bundles: bundles::Bundles,
    palette: palette::Palette,
    reservations: reservations::Reservations,
    queue: queue::Scratch,
    split_bundles: Vec<trials::SplitBundle>,
    pieces: Vec<occupancy::Piece>,
    follower: follow::Scratch,
    cursors: RangeCursors,
    scanner: Scanner,
}

impl Optimizing for Backtracking {
    fn run(
        &mut self,
        analyses: Analyses<'_>,
        cancel: Cancel<'_>,
        trace: &mut Recorder,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        let Self { timeline, bundles, palette, reservations, .. } = self;
        let input = analyses.input();
        timeline.build(analyses);
        bundles.build(analyses, timeline);
        palette.build(input);
        reservations.build(input, timeline, palette);

        let occupancy = Occupancy::new(timeline.end(), reservations);
        let assignment =
            Assignment { analyses, palette, timeline, bundles, reservations, occupancy };
        let mut assigner = Assigner::new(assignment, &mut self.queue);
        assigner.run_queue(cancel)?;
        for &class in &palette.classes {
            assigner.run_trials(class, &mut self.split_bundles, cancel)?;
        }
        assigner.assignment.occupancy.list(&mut self.pieces);
        if trace.is_on() {
            assigner.explain_splits(trace);
        }

        let strategy = Follower::new(analyses, &self.pieces, timeline, palette, &mut self.follower);
        let lifetimes = ExactLifetimes::new(analyses, &mut self.cursors);
        self.scanner.run(input, lifetimes, strategy, cancel, trace, plan)
    }
}
