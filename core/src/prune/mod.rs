//! Redundant-move elimination, which runs only on request: drops each move whose destination holds
//! its value already, on every path.
//!
//! A forward `sweep` logs every write and follows one path to each block, which shows that most
//! moves are needed. From each remaining *candidate*, a `search` goes backward, through edges and
//! phis, to the last write of the destination on every path. If all of those write the value, the
//! move becomes one from the destination to itself. Other searches may still take it for a write of
//! the value, since the value is there after it either way.
//!
//! A move within memory needs a load too, unless the same search finds its value in a register.

mod log;
mod search;
mod sweep;

use crate::code::Input;
use crate::plan::Plan;
use crate::resolve::Schedule;
use crate::spill_slots::SpillSlots;
use regproof_lir::{Allocation, Location};

#[derive(Default)]
pub(crate) struct Pruner {
    sweep: sweep::Sweep,
    search: search::Search,
}

impl Pruner {
    /// `allocation` must have its stack maps already, since a pointer outlasts a safepoint only
    /// where the map lists it.
    pub fn run(
        &mut self,
        input: Input<'_>,
        plan: &Plan,
        slots: &SpillSlots,
        allocation: &Allocation,
        schedule: &mut Schedule,
    ) {
        let log = self.sweep.run(input, plan, slots, schedule);
        self.search.reset(log);
        for (id, candidate) in &log.candidates {
            let transfer = &mut schedule.transfers[candidate.move_id];
            let cannot_improve = transfer.from == transfer.to
                || transfer.from.reg().is_some() && candidate.location != transfer.to;
            // A `given` register has lost what the sweep saw there before its block began.
            let next = schedule.infos[candidate.move_id].before.expand();
            let guard = next.map(|inst| input.code.pins.guard(input.code.insts[inst].client));
            let is_lost = guard
                .zip(candidate.location.reg())
                .is_some_and(|(guard, reg)| input.machine.overlaps(reg).intersects(guard));
            if cannot_improve || is_lost || !self.search.finds_value(input, allocation, log, id) {
                continue;
            }
            transfer.from = candidate.location;
            // The register must now keep the value through the parallel moves on the way, so the
            // resolver may no longer use it to break their cycles.
            let Location::Reg(reg) = candidate.location else { continue };
            for &writes in &self.search.passed {
                for parallel in log.writes[writes].iter().filter_map(|write| write.parallel()) {
                    schedule.parallel[parallel].live.insert(reg);
                }
            }
        }
    }
}
