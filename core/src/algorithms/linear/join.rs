//! Which values are in registers where paths meet.
//!
//! A register at the join costs a load on each edge that lacks the value. It saves a reload if the
//! value is used before it is evicted again, and a store on each edge that has it dirty. In a loop
//! the back edge counts as a use of what the header has in registers, so a value that a rare path
//! loses is reloaded on that path, and not on every trip.

use super::candidates::Candidates;
use super::chooser::{Chooser, Entry, State};
use super::loop_body::carried;
use super::tuning;
use crate::cost::STORE;
use crate::trace::{AssignReason, MemoryReason};
use regproof_lir::RegSet;

impl<'a> Chooser<'a> {
    /// `entering` is the frequency of all the edges into the block.
    pub(super) fn enter_join(
        &self,
        entry: &mut Entry<'_, 'a>,
        entering: f32,
        candidates: &mut Candidates,
    ) {
        let State { code, block, .. } = *entry.state();
        if entry.is_tracing() {
            for &phi in code.phis(block) {
                if code.values[phi].is_used() && candidates.get_mut(phi).is_none() {
                    entry.decline(phi, MemoryReason::InputsInMemory);
                }
            }
        }
        self.count_back_edge(entry.state(), candidates);
        let candidates = candidates.entries_mut();
        let state = entry.state();
        // The registers that some candidate would like to stay in.
        let mut wanted = RegSet::EMPTY;
        for (value, candidate) in candidates.iter_mut() {
            let mut is_preserved =
                candidate.reg.is_some_and(|reg| self.calls.preserved.contains(reg));
            // A value that has been moved out of a call's way is not moved back before the next.
            if !is_preserved && candidate.preserved.is_some() {
                let copies = entering - 2.0 * candidate.in_preserved;
                if self.crossings(state, *value, state.inst) >= tuning::CROSSINGS_FOR_COPY * copies
                {
                    (candidate.reg, is_preserved) = (candidate.preserved, true);
                }
            }
            let next_use = candidate.next_use;
            let use_weight = if is_preserved { next_use.overall } else { next_use.before_call };
            let reload = state.registers.values[*value].reload_cost();
            let missing = entering - candidate.in_register;
            candidate.priority =
                reload * (use_weight * self.frequency - missing) + STORE * candidate.dirty;
            if candidate.priority >= 0.0 {
                wanted |= candidate.reg.map_or(RegSet::EMPTY, |reg| state.machine.overlaps(reg));
            }
        }
        for &(value, ref candidate) in &*candidates {
            if candidate.priority < 0.0 {
                entry.decline(value, MemoryReason::JoinCostsMore);
                continue;
            }
            let (state, free) = (entry.state(), entry.state().free_for(value));
            let answer = match candidate.reg.filter(|&reg| free.contains(reg)) {
                Some(reg) => Ok(AssignReason::Arrives.choose(reg)),
                None => {
                    let unwanted = self.best_free(state, value, free - wanted);
                    unwanted.or_else(|_| self.best_free(state, value, free))
                }
            };
            match answer {
                Ok(choice) => entry.admit(value, choice, candidate.dirty > 0.0),
                Err(reason) => entry.decline(value, reason),
            }
        }
    }

    /// Adds the back edge of the innermost loop to the next uses of the values that it must pass in
    /// registers.
    fn count_back_edge(&self, state: &State<'a>, candidates: &mut Candidates) {
        let Some(header) = state.cfg.loops_around(state.block).next().map(|it| it.header()) else {
            return;
        };
        let weight = self.back_edges.at_entry(state.block);
        for expected in state.block_states.entry(header).unwrap_or_default() {
            if let Some(candidate) = candidates.get_mut(carried(state, header, expected.value)) {
                candidate.next_use = candidate.next_use.max(weight);
            }
        }
    }
}
