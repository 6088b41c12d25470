//! The optimizing algorithm: it assigns registers to whole intervals, most valuable first, and
//! goes back on its choices where that pays.
//!
//! 1. Each value's `lives` are joined across ties and phis into `bundles`. A bundle's spill weight
//!    is the cost of its loads and stores in memory, for each of its positions that runs.
//! 2. The bundles wait in a priority queue, heaviest first (`assign`). One takes a register whole
//!    if the `occupancy` map has one vacant.
//! 3. If not, it may `evict` bundles from the stretches where it is busier than they are. Then it
//!    is `split` around the calls and the crowded places, into pieces that fit what is vacant. The
//!    evicted are placed afresh in a second round.
//! 4. `trials` place split bundles again, with the registers that have come free and then with one
//!    more saved register at a time. A trial that does not pay is dropped.
//! 5. The shared walk writes the plan, and is steered to `follow` the pieces. No assignment can
//!    make that plan wrong.
//!
//! # Termination
//!
//! A turn in the queue places its bundle for good: a split makes pieces, never new bundles, and a
//! step that gets no register is left to the walk. Only eviction queues a bundle again, and only
//! for the next round, once. The last round evicts nothing. So each bundle has at most
//! `tuning::ROUNDS` turns. A trial places each bundle at most once and evicts nothing, and each
//! trial after a class's first either opens a register for good or is that class's last. Debug
//! assertions hold all three bounds.
//!
//! The work is bounded too. A split costs as much as its bundle has blocks, so all the splits share
//! `tuning::FUEL`, in proportion to the function's size. A bundle that would overdraw it is split
//! in the blocks that mention it, and is in memory between them.

mod assign;
mod bundles;
mod evict;
mod follow;
mod lives;
mod occupancy;
mod palette;
mod reservations;
mod split;
mod timeline;
mod trials;
mod tuning;
mod view;

use crate::{Error, Job};
use assign::Assigner;
use occupancy::Occupancy;
use view::View;

#[derive(Default)]
pub(crate) struct Backtracking {
    timeline: timeline::Timeline,
    bundles: bundles::Bundles,
    reservations: reservations::Reservations,
    palette: palette::Palette,
    scratch: assign::Scratch,
    waiters: Vec<trials::Waiter>,
    pieces: Vec<occupancy::Piece>,
    follower: follow::Scratch,
}

impl Backtracking {
    pub fn run(&mut self, job: Job<'_>) -> Result<(), Error> {
        let Self { timeline, bundles, reservations, palette, scratch, waiters, pieces, follower } =
            self;
        let Job { machine, intervals, .. } = job;
        timeline.build(intervals);
        bundles.build(intervals, timeline);
        palette.build(machine, intervals);
        reservations.build(machine, intervals, timeline, palette);
        let occupancy = Occupancy::new(timeline.len(), reservations);
        let view = View { machine, intervals, palette, timeline, bundles, reservations, occupancy };
        let mut assigner = Assigner::new(view, scratch);
        assigner.run_queue(job.options)?;
        for &class in &palette.classes {
            assigner.run_trials(class, waiters, job.options)?;
        }
        assigner.view.occupancy.list(pieces);
        follow::run(job, pieces, timeline, palette, follower)
    }
}
