//! Which values enter a loop in registers.
//!
//! A register at the header saves a load on each trip that uses the value while it is still there.
//! It costs one on each entry that lacks the value, and one on each trip that loses it to a call or
//! to pressure, since the back edge must then put it back. Gains here are in loads for each trip.

use super::candidates::Candidate;
use super::chooser::{Chooser, Entry, State, affordable};
use super::tuning;
use crate::cost::{LOAD, STORE};
use crate::entities::LoopId;
use crate::trace::{AssignReason, MemoryReason};
use regproof_lir::{RegSet, Value};

/// The probabilities for one trip round a loop.
struct Trip {
    /// That it comes from outside.
    is_first: f32,
    /// That it has a call that preserves some registers, and one that preserves none.
    has_partial_call: f32,
    has_total_call: f32,
}

impl<'a> Chooser<'a> {
    /// `entering` is the frequency of the forward edges into the header.
    pub(super) fn enter_loop(
        &self,
        entry: &mut Entry<'_, 'a>,
        id: LoopId,
        entering: f32,
        candidates: &mut [(Value, Candidate)],
    ) {
        let State { cfg, code, block, .. } = *entry.state();
        let blocks = cfg.loops[id].blocks;
        let per_trip = |frequency: f32| (frequency / self.frequency).min(1.0);
        let trip = Trip {
            is_first: per_trip(entering),
            has_partial_call: per_trip(self.calls.partial_among(code.insts_of(blocks))),
            has_total_call: per_trip(self.calls.total_among(blocks)),
        };
        let is_phi = |value: Value| code.values[value].is_defined_in(block);
        let operands_end = code.blocks[blocks.last()].operands.end;
        let is_unused_in_loop = |value: Value| {
            let next_use = self.scratch.hints[value].next_use.expand();
            !is_phi(value) && next_use.is_none_or(|operand| operand >= operands_end)
        };
        // The registers that some candidate would like to stay in.
        let mut wanted = RegSet::EMPTY;
        for &mut (value, ref mut candidate) in candidates.iter_mut() {
            // From here on this is a share of the entries, and no longer a frequency.
            candidate.in_register /= entering;
            if is_unused_in_loop(value) {
                // A use after the loop counts once, and not for each trip.
                let once = trip.is_first * candidate.in_register;
                candidate.next_use.before_call = candidate.next_use.before_call.min(once);
                candidate.next_use.overall = candidate.next_use.overall.min(once);
            }
            let reload = entry.state().registers.values[value].reload_cost();
            let in_memory = reload + if is_phi(value) { STORE } else { 0.0 };
            candidate.priority = in_memory * candidate.next_use.overall;
            wanted |= candidate.reg.into_iter().collect();
        }
        candidates.sort_unstable_by(|a, b| b.1.priority.total_cmp(&a.1.priority));

        // The registers of the values from before the loop, which the loop's own values cannot use.
        let mut invariants = RegSet::EMPTY;
        for &(value, ref candidate) in &*candidates {
            let all = entry.state().allocatable(value);
            let pressure = self.intervals.pressure_within(id, code.values[value].class);
            let needed = pressure + (invariants & all).len() + usize::from(!is_phi(value));
            match self.worthwhile(entry.state(), value, candidate, &trip, needed > all.len()) {
                Ok(regs) => {
                    let current = candidate.reg.filter(|&reg| regs.contains(reg));
                    let reg = current.or((regs - wanted).first()).or(regs.first());
                    let reg = reg.expect("the set of worthwhile registers is not empty");
                    let reason = match current {
                        Some(_) => AssignReason::Arrives,
                        None if trip.has_partial_call > 0.0
                            && self.calls.preserved.contains(reg) =>
                        {
                            AssignReason::SurvivesCalls
                        }
                        None => AssignReason::UsedInLoop,
                    };
                    entry.admit(value, reason.choose(reg), candidate.dirty > 0.0);
                    if !is_phi(value) {
                        invariants.insert(reg);
                    }
                }
                Err(MemoryReason::LoopCostsMore)
                    if entry.is_tracing() && is_unused_in_loop(value) =>
                {
                    entry.decline(value, MemoryReason::UnusedInLoop);
                }
                Err(reason) => entry.decline(value, reason),
            }
        }
    }

    /// The free registers in which `value` gains most, or why there is none in which it gains.
    fn worthwhile(
        &self,
        state: &State<'a>,
        value: Value,
        candidate: &Candidate,
        trip: &Trip,
        is_crowded: bool,
    ) -> Result<RegSet, MemoryReason> {
        let crowding =
            if is_crowded { tuning::LOSS_TO_PRESSURE * (1.0 - trip.is_first) } else { 0.0 };
        let loads = crowding
            + (1.0 - candidate.in_register) * trip.is_first
            + trip.has_total_call * tuning::LOSS_TO_CALL;
        let preserved_gain = candidate.next_use.overall - loads;
        let clobbered_gain =
            candidate.next_use.before_call - loads - trip.has_partial_call * tuning::LOSS_TO_CALL;
        let usable = |regs: RegSet, gain: f32, gain_otherwise: f32| {
            let repays_a_save =
                || (gain - gain_otherwise) * LOAD * self.frequency >= tuning::SAVE_FOR_LOOP;
            if gain >= 0.0 { affordable(state, regs, repays_a_save) } else { RegSet::EMPTY }
        };
        let free = state.free_for(value);
        let (free_clobbered, free_preserved) =
            (free - self.calls.preserved, free & self.calls.preserved);
        let clobbered = usable(free_clobbered, clobbered_gain, 0.0);
        let otherwise = if clobbered.is_empty() { 0.0 } else { clobbered_gain };
        let preserved = usable(free_preserved, preserved_gain, otherwise);

        let arrives_preserved = candidate.reg.is_some_and(|reg| preserved.contains(reg));
        let prefers_preserved =
            arrives_preserved || clobbered.is_empty() || trip.has_partial_call > 0.0;
        if prefers_preserved && !preserved.is_empty() {
            Ok(preserved)
        } else if !clobbered.is_empty() {
            Ok(clobbered)
        } else if preserved_gain >= 0.0 && !free_preserved.is_empty()
            || clobbered_gain >= 0.0 && !free_clobbered.is_empty()
        {
            Err(MemoryReason::NotWorthSaving)
        } else if preserved_gain >= 0.0 && !self.calls.preserved.is_empty() || clobbered_gain >= 0.0
        {
            Err(MemoryReason::NoneFree)
        } else {
            Err(MemoryReason::LoopCostsMore)
        }
    }
}
