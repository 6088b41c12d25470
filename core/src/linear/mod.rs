//! The default algorithm: one forward pass over the intervals.
//!
//! The pass is the shared [`scan`], so an interval is split wherever its value is evicted or
//! reloaded. These are its choices:
//!
//! - A value gets the register that its next uses or its phi hint at, or one that survives calls
//!   if it crosses them. The victim is the value whose next read is furthest off (`choose`).
//!   Beyond the block, that is a matter of chance (`outlook`).
//! - A block with one predecessor goes on from its state. A join keeps the values that are worth
//!   loading on the edges that lack them, and a loop header those that the loop will read and can
//!   hold (`entry`, `header`).

mod choose;
mod entry;
mod header;
mod outlook;
mod tuning;

use crate::calls::Calls;
use crate::intervals::Intervals;
use crate::util::NONE;
use crate::{Error, Job, scan};
use regproof_lir::Reg;

type Scan<'a> = scan::Scan<'a, &'a mut Linear>;

/// What the pass knows of a value's future.
#[derive(Clone, Copy)]
struct Future {
    /// For a phi: the register that it has, or that one of its inputs was given.
    favourite: Option<Reg>,
    /// The operand that reads it next, and the first of its ranges that has not ended.
    next_read: u32,
    range: u32,
    /// A phi that it is an input of, or `NONE`.
    feeds: u32,
}

#[derive(Default)]
pub(crate) struct Linear {
    calls: Calls,
    outlook: outlook::Outlook,
    /// The prospects at the end of the current block, once they are asked for.
    mix: outlook::Mix,
    is_mixed: bool,
    /// By value.
    futures: Vec<Future>,
    candidates: entry::Candidates,
    /// That of the current block.
    frequency: f32,
}

impl Linear {
    pub fn run(&mut self, job: Job<'_>) -> Result<(), Error> {
        self.calls.find(job.machine, job.intervals);
        self.outlook.build(job.intervals, &self.calls, &mut self.mix);
        self.candidates.grow(job.intervals.code.values.len());
        self.foresee(job.intervals);
        scan::run(job, self)
    }

    fn foresee(&mut self, intervals: &Intervals) {
        let Intervals { flow, code, ranges, .. } = intervals;
        self.futures.clear();
        self.futures.extend(ranges.heads.iter().map(|heads| Future {
            favourite: None,
            next_read: heads.read,
            range: heads.range,
            feeds: NONE,
        }));
        // Backward, so that the first phi that a value reaches wins.
        for (number, edge) in flow.edges.iter().enumerate().rev() {
            for (input, phi) in code.phi_inputs(number).iter().zip(code.phis(edge.to as usize)) {
                self.futures[input.index()].feeds = phi.index() as u32;
            }
        }
    }
}
