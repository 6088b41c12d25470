//! Drops each move whose destination holds its value already, on every path.
//!
//! A forward `sweep` lists every write, and follows one path to each block, which clears most
//! moves of suspicion. From each of the others a `search` goes backward, through edges and phis, to
//! the last write of the destination on every path. If all of those write the value, the move
//! becomes one from the destination to itself. Other searches may still take it for a write of the
//! value, since the value is there after it either way.
//!
//! A move within memory needs a load too, unless the same search finds its value in a register.

mod search;
mod sweep;

use super::{schedule::Schedule, slots::Slots};
use crate::intervals::Intervals;
use crate::plan::{Group, Place};
use regproof_lir::{Allocation, Location, Machine};

#[derive(Default)]
pub(super) struct Pruner {
    sweep: sweep::Sweep,
    search: search::Search,
}

/// The allocation so far. It lacks only the moves, which the schedule has.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub machine: &'a Machine,
    pub intervals: &'a Intervals,
    pub allocation: &'a Allocation,
    /// By operand.
    pub places: &'a [Place],
    pub slots: &'a Slots,
}

impl Pruner {
    /// A register that must now keep its value through one of `groups` becomes live there, so that
    /// the resolver leaves it alone.
    pub fn run(&mut self, sources: Sources<'_>, schedule: &mut Schedule, groups: &mut [Group]) {
        let Self { sweep, search } = self;
        sweep.run(sources, schedule);
        search.reset(&sweep.log);
        for (number, suspect) in (0..).zip(&sweep.suspects) {
            let transfer = &mut schedule.transfers[suspect.transfer as usize];
            let is_settled = transfer.from == transfer.to
                || transfer.from.reg().is_some() && suspect.location != transfer.to;
            if is_settled || !search.finds_value(sources, &sweep.log, (number, suspect)) {
                continue;
            }
            transfer.from = suspect.location;
            let Location::Reg(reg) = suspect.location else { continue };
            for writes in &search.passed {
                for write in &sweep.log.writes[writes.range()] {
                    if let Some(group) = groups.get_mut(write.by as usize) {
                        group.live.insert(reg);
                    }
                }
            }
        }
    }
}
