//! Which values enter a loop in registers.
//!
//! A register at the header saves a load on each trip that reads the value while it is still
//! there. It costs one on each entry that lacks the value, and on each trip that loses it, to a
//! call or to pressure, since the latch must put it back. Gains are in loads for each trip.

use super::entry::{Candidate, Candidates};
use super::{Scan, tuning};
use crate::cost::{LOAD, STORE};
use regproof_lir::{RegSet, Value};

/// What a loop is like, for each trip.
struct Trip {
    /// The chance that it comes from outside.
    entries: f32,
    /// The chance of a call that leaves some registers, and of one that leaves none.
    calls: f32,
    total_calls: f32,
}

impl Scan<'_> {
    pub(super) fn enter_loop(&mut self, index: usize, entering: f32, candidates: &mut Candidates) {
        let intervals = self.intervals;
        let nodes = intervals.flow.loops[index].nodes;
        let per_trip = |frequency: f32| (frequency / self.own.frequency).min(1.0);
        let trip = Trip {
            entries: per_trip(entering),
            calls: per_trip(self.own.calls.among(intervals.steps_of(nodes))),
            total_calls: per_trip(self.own.calls.total_among(nodes)),
        };
        for &(value, prospect) in self.own.outlook.at_start(self.node) {
            candidates.entry(value).prospect = prospect;
        }
        let operands_end = intervals.code.nodes[nodes.end as usize - 1].operands.end;
        let mut wanted = RegSet::EMPTY;
        for (value, candidate) in candidates.entries_mut() {
            let (track, is_phi) = (self.registers.tracks[value.index()], self.is_own_phi(*value));
            candidate.held /= entering;
            if !is_phi && self.own.futures[value.index()].next_read >= operands_end {
                // A read after the loop counts once, not for each trip.
                let once = trip.entries * candidate.held;
                candidate.prospect.soon = candidate.prospect.soon.min(once);
                candidate.prospect.later = candidate.prospect.later.min(once);
            }
            let in_memory = track.reload_cost() + if is_phi { STORE } else { 0.0 };
            candidate.priority = in_memory * candidate.prospect.later;
            wanted |= candidate.reg.into_iter().collect();
        }
        candidates.entries_mut().sort_unstable_by(|a, b| b.1.priority.total_cmp(&a.1.priority));
        // The registers of values from before the loop, which its own values cannot use.
        let mut pinned = RegSet::EMPTY;
        for (value, candidate) in candidates.entries() {
            let (all, is_phi) = (self.allocatable(*value), self.is_own_phi(*value));
            let pressure =
                intervals.ranges.pressure(index, intervals.code.values[value.index()].class);
            let needed = pressure.own() + (pinned & all).len() + usize::from(!is_phi);
            let regs = self.worthwhile(*value, candidate, &trip, needed > all.len());
            let own = candidate.reg.filter(|&reg| regs.contains(reg));
            if let Some(reg) = own.or((regs - wanted).first()).or(regs.first()) {
                self.admit(*value, candidate, reg);
                if !is_phi {
                    pinned.insert(reg);
                }
            }
        }
    }

    /// Whether a value that is live at the start of the current block is one of its phis.
    fn is_own_phi(&self, value: Value) -> bool {
        self.intervals.code.values[value.index()].node as usize == self.node
    }

    /// The free registers in which `value` gains most, if it gains in any.
    fn worthwhile(
        &self,
        value: Value,
        candidate: &Candidate,
        trip: &Trip,
        is_crowded: bool,
    ) -> RegSet {
        let crowding = if is_crowded { tuning::CROWD_LOSS * (1.0 - trip.entries) } else { 0.0 };
        let upkeep =
            crowding + (1.0 - candidate.held) * trip.entries + trip.total_calls * tuning::CALL_LOSS;
        let in_shelter = candidate.prospect.later - upkeep;
        let in_the_open = candidate.prospect.soon - upkeep - trip.calls * tuning::CALL_LOSS;
        let usable = |regs: RegSet, gain: f32, gain_otherwise: f32| {
            let pays = (gain - gain_otherwise) * LOAD * self.own.frequency >= tuning::OPEN_LOOP;
            if gain >= 0.0 { self.open_if(regs, pays) } else { RegSet::EMPTY }
        };
        let free = self.free_for(value);
        let open = usable(free - self.own.calls.sheltered, in_the_open, 0.0);
        let otherwise = if open.is_empty() { 0.0 } else { in_the_open };
        let shelter = usable(free & self.own.calls.sheltered, in_shelter, otherwise);
        let has_shelter = candidate.reg.is_some_and(|reg| shelter.contains(reg));
        if has_shelter || open.is_empty() || trip.calls > 0.0 && !shelter.is_empty() {
            shelter
        } else {
            open
        }
    }
}
