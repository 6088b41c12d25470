//! Which values enter a loop in registers.
//!
//! A register at the header saves a load on each trip that uses the value while it is still there.
//! It costs one on each entry that lacks the value, and one on each trip that loses it to a call or
//! to pressure, since the back edge must then put it back. Gains here are in loads for each trip.

use super::candidates::{Candidate, Candidates};
use super::chooser::{Chooser, Entry, State, affordable, prefer};
use super::loop_body::{allowed_by, carried};
use super::next_use::UseWeight;
use super::tuning;
use crate::cost::{LOAD, SAVE, STORE};
use crate::entities::{LoopId, OperandId};
use crate::trace::{AssignReason, Choice, MemoryReason};
use regproof_lir::{Policy, RegSet, Value};

/// One trip round a loop, as one value meets it.
#[derive(Clone, Copy)]
struct Trip {
    /// The probability that it comes from outside.
    is_first: f32,
    /// That it has a call that preserves some registers, and one that preserves none.
    has_partial_call: f32,
    has_total_call: f32,
    /// Whether it needs more registers than there are, if the value has one.
    is_crowded: bool,
}

/// What the header knows of the registers while it hands them out.
struct Claims {
    /// Those that some candidate would like to stay in.
    wanted: RegSet,
    /// Those that the constraints of the loop's instructions ask for.
    contested: RegSet,
    /// Those given to values from before the loop, which the loop's own values cannot use.
    invariants: RegSet,
}

/// Whether `value` is a phi of the current header that a trip may change.
fn varies(state: &State<'_>, value: Value) -> bool {
    carried(state, state.block, value) != value
}

impl<'a> Chooser<'a> {
    /// `entering` is the frequency of the forward edges into the header.
    pub(super) fn enter_loop(
        &self,
        entry: &mut Entry<'_, 'a>,
        id: LoopId,
        entering: f32,
        candidates: &mut Candidates,
    ) {
        let State { cfg, code, block, .. } = *entry.state();
        let blocks = cfg.loops[id].blocks;
        let operands_end = code.blocks[blocks.last()].operands.end;
        let per_trip = |frequency: f32| (frequency / self.frequency).min(1.0);
        let trip = Trip {
            is_first: per_trip(entering),
            has_partial_call: per_trip(self.calls.partial_among(code.insts_of(blocks))),
            has_total_call: per_trip(self.calls.total_among(blocks)),
            is_crowded: false,
        };
        // Even a phi that arrives in memory and is not read soon may save stores in a register.
        for &phi in code.phis(block).iter().filter(|&&phi| code.values[phi].is_used()) {
            candidates.entry(phi);
        }
        let contested = self.contested_registers(entry.state(), id, candidates);
        let mut claims = Claims { wanted: RegSet::EMPTY, contested, invariants: RegSet::EMPTY };
        let candidates = candidates.entries_mut();
        for &mut (value, ref mut candidate) in candidates.iter_mut() {
            // From here on this is a share of the entries, and no longer a frequency.
            candidate.in_register /= entering;
            self.weigh(entry.state(), value, candidate, trip.is_first, operands_end);
            claims.wanted |= candidate.reg.into_iter().collect();
        }
        candidates.sort_unstable_by(|a, b| b.1.priority.total_cmp(&a.1.priority));

        for &(value, ref candidate) in &*candidates {
            let (state, is_phi) = (entry.state(), code.values[value].is_defined_in(block));
            let is_crowded = self.is_crowded(state, id, value, candidate, claims.invariants);
            let mut trip = Trip { is_crowded, ..trip };
            if is_phi && trip.has_partial_call > 0.0 {
                // A phi may be dead at the calls, and defined anew after them.
                let crossings = per_trip(self.phi_crossings(state, value));
                trip.has_partial_call = trip.has_partial_call.min(crossings);
            }
            let is_unused = candidate.reads == 0.0 && !varies(state, value);
            match self.worthwhile(state, value, candidate, &trip) {
                // Taking another value's register would only pass the need for one on.
                Ok(regs)
                    if is_unused
                        && candidate.reg.is_none_or(|reg| !regs.contains(reg))
                        && (regs - claims.wanted).is_empty() =>
                {
                    entry.decline(value, MemoryReason::UnusedInLoop);
                }
                Ok(regs) => {
                    let choice = self.place(state, value, candidate, regs, &claims, &trip);
                    // One store on the way in is cheaper than a store at each call that spills it.
                    let is_preserved = self.calls.preserved.contains(choice.reg);
                    let spills = trip.has_total_call
                        + if is_preserved { 0.0 } else { trip.has_partial_call };
                    entry.admit(value, choice, candidate.dirty > spills * self.frequency);
                    if !is_phi {
                        claims.invariants.insert(choice.reg);
                    }
                }
                Err(MemoryReason::LoopCostsMore) if is_unused => {
                    entry.decline(value, MemoryReason::UnusedInLoop);
                }
                Err(reason) => entry.decline(value, reason),
            }
        }
    }

    /// Fills in how much the loop, whose operands stop at `end`, uses `value`, and so its priority.
    fn weigh(
        &self,
        state: &State<'a>,
        value: Value,
        candidate: &mut Candidate,
        is_first: f32,
        end: OperandId,
    ) {
        let State { code, block, inst, .. } = *state;
        candidate.reads = self.reads_per_trip(state, value, end);
        if code.values[value].is_defined_in(block) {
            candidate.later_demand = self.demand(state, value, end).0;
        }
        let next_use = &mut candidate.next_use;
        if !varies(state, value) {
            // A use after the loop counts once, and not for each trip.
            let limit = candidate.reads + is_first * candidate.in_register;
            next_use.before_call = next_use.before_call.min(limit);
            next_use.overall = next_use.overall.min(limit);
        } else if let Some(id) = self.next_use_in_block(value)
            && code.constraints[id].role().is_input()
        {
            // The block's list of next uses is short, and may have had no room for the phi.
            *next_use =
                UseWeight::in_block(inst, code.operands[id].inst, self.calls.in_block(block));
        }
        let bonus = if varies(state, value) { tuning::PHI_PRIORITY } else { 0.0 };
        let reload = state.registers.values[value].reload_cost();
        candidate.priority = reload * (next_use.overall + candidate.reads) + bonus;
    }

    /// Whether the loop is short of registers if `value` has one throughout, as the `invariants` do.
    fn is_crowded(
        &self,
        state: &State<'a>,
        id: LoopId,
        value: Value,
        candidate: &Candidate,
        invariants: RegSet,
    ) -> bool {
        let (info, mut all) = (&state.code.values[value], state.allocatable(value));
        // The scan would sooner evict a value that is seldom read than pay for another save.
        if !varies(state, value) && LOAD * candidate.reads * self.frequency < SAVE {
            all -= state.unused_saved;
        }
        let own = usize::from(!info.is_defined_in(state.block));
        self.intervals.pressure_within(id, info.class) + (invariants & all).len() + own > all.len()
    }

    /// The one of `regs` in which a candidate needs the fewest copies on each trip.
    fn place(
        &self,
        state: &State<'a>,
        value: Value,
        candidate: &Candidate,
        regs: RegSet,
        claims: &Claims,
        trip: &Trip,
    ) -> Choice {
        let demand = candidate.demand.or(candidate.later_demand);
        let demanded = demand.map_or(RegSet::EMPTY, |policy| allowed_by(state.machine, policy));
        // A later fixed use may be a call's or on a rare path, so it only breaks ties.
        let is_binding =
            candidate.demand.is_some() || matches!(candidate.later_demand, Some(Policy::Subset(_)));
        let is_met = is_binding && regs.intersects(demanded);
        let suitable = if is_met { regs & demanded } else { prefer(regs, regs - claims.contested) };
        if let Some(reg) = self.scratch.hints[value].client.filter(|&it| suitable.contains(it)) {
            return AssignReason::Hint.choose(reg);
        }
        if let Some(reg) = candidate.reg.filter(|&reg| suitable.contains(reg)) {
            return AssignReason::Arrives.choose(reg);
        }
        let reg = prefer(prefer(suitable, suitable - claims.wanted), demanded).first();
        let reg = reg.expect("the set of worthwhile registers is not empty");
        let reason = if demanded.contains(reg) {
            AssignReason::SuitsLoop
        } else if trip.has_partial_call > 0.0 && self.calls.preserved.contains(reg) {
            AssignReason::SurvivesCalls
        } else if candidate.reg.is_some_and(|reg| regs.contains(reg)) {
            AssignReason::SuitsLoop
        } else {
            AssignReason::UsedInLoop
        };
        reason.choose(reg)
    }

    /// The free registers in which `value` gains most, or why there is none in which it gains.
    fn worthwhile(
        &self,
        state: &State<'a>,
        value: Value,
        candidate: &Candidate,
        trip: &Trip,
    ) -> Result<RegSet, MemoryReason> {
        let again = 1.0 - trip.is_first;
        let (stores, unread) = match varies(state, value) {
            true => (again * STORE / LOAD, 0.0),
            false => (0.0, 1.0 - candidate.reads),
        };
        let for_each_call =
            stores + (1.0 - unread) * tuning::LOSS_TO_CALL + unread * tuning::LOSS_TO_CALL_UNREAD;
        let crowding = if trip.is_crowded { tuning::LOSS_TO_PRESSURE * again } else { 0.0 };
        let loads = crowding
            + (1.0 - candidate.in_register) * trip.is_first
            + trip.has_total_call * for_each_call;
        let preserved_gain = candidate.next_use.overall + stores - loads;
        let clobbered_gain =
            candidate.next_use.before_call + stores - loads - trip.has_partial_call * for_each_call;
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
