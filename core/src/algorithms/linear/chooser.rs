//! What `linear` knows of each value's future, and the preferences that follow from it.

use super::back_edge::BackEdges;
use super::calls::Calls;
use super::candidates::Candidates;
use super::next_use::{NextUses, UseWeight, discount};
use super::tuning;
use crate::algorithms::scan::{self, Answer};
use crate::code::Input;
use crate::collections::{IdRange, SparseMap, Table, ValueMap};
use crate::cost::{LOAD, STORE};
use crate::entities::{InstId, OperandId};
use crate::frequency::Frequencies;
use crate::intervals::{Analyses, ExactLifetimes, LiveIntervals};
use crate::trace::{AssignReason, Choice, MemoryReason};
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Policy, Reg, RegSet, Value};

pub(super) type State<'a> = scan::State<'a, ExactLifetimes<'a>>;
pub(super) type Entry<'e, 'a> = scan::Entry<'e, 'a, ExactLifetimes<'a>>;

#[derive(Clone, Copy)]
pub(super) struct Hints {
    /// The next operand in linear order that wants the value in a register.
    pub next_use: PackedOption<OperandId>,
    /// A phi that the value is an input of: the first, or the latest that the scan has led up to.
    pub phi: Option<Value>,
    /// For a phi: the register that it has, or else its hint or that of its first input.
    pub phi_reg: Option<Reg>,
    /// The register that the client hints at.
    pub client: Option<Reg>,
}

#[derive(Default)]
pub(super) struct Scratch {
    pub hints: ValueMap<Hints>,
    pub candidates: Candidates,
    /// The next uses at the end of the current block, once they are asked for.
    at_exit: SparseMap<UseWeight>,
}

/// The strategy of `linear`.
pub(super) struct Chooser<'a> {
    pub frequencies: &'a Frequencies,
    pub intervals: &'a LiveIntervals,
    pub calls: &'a Calls,
    pub next_uses: &'a NextUses,
    pub back_edges: &'a BackEdges,
    pub scratch: &'a mut Scratch,
    /// The frequency of the current block, the end of its operands, and whether it has a call.
    pub frequency: f32,
    operands_end: OperandId,
    has_calls: bool,
    knows_exit: bool,
}

impl<'a> Chooser<'a> {
    pub fn new(
        Analyses { cfg, code, frequencies, intervals, .. }: Analyses<'a>,
        calls: &'a Calls,
        next_uses: &'a NextUses,
        back_edges: &'a BackEdges,
        scratch: &'a mut Scratch,
    ) -> Self {
        scratch.candidates.grow(code.values.len());
        scratch.at_exit.grow(code.values.len());
        let first_uses = intervals.values.values().map(|interval| interval.first_use);
        scratch.hints.set_all(first_uses.map(|next_use| Hints {
            next_use,
            phi: None,
            phi_reg: None,
            client: None,
        }));
        for &(value, reg) in &code.hints {
            let hints = &mut scratch.hints[value];
            (hints.client, hints.phi_reg) = (Some(reg), Some(reg));
        }
        // Backward, so that the first phi that a value reaches wins.
        for (id, edge) in cfg.edges.iter().rev() {
            for (&input, &phi) in code.phi_inputs(id).iter().zip(code.phis(edge.to)) {
                scratch.hints[input].phi = Some(phi);
            }
        }
        let (frequency, operands_end, knows_exit) = (0.0, OperandId::default(), false);
        Self {
            frequencies,
            intervals,
            calls,
            next_uses,
            back_edges,
            scratch,
            frequency,
            operands_end,
            has_calls: false,
            knows_exit,
        }
    }

    #[inline]
    pub fn start_block(&mut self, state: &State<'a>) {
        self.frequency = self.frequencies.block(state.block);
        self.operands_end = state.code.blocks[state.block].operands.end;
        self.has_calls = !self.calls.in_block(state.block).is_empty();
        self.knows_exit = false;
        if !state.code.phi_inputs_from(state.block).is_empty() {
            self.aim_at_next_phis(state);
        }
    }

    /// Of the phis that a value feeds, one that the current block leads to matters most here.
    fn aim_at_next_phis(&mut self, State { cfg, code, block, .. }: &State<'a>) {
        let edges = cfg.edges.entries(cfg.blocks[*block].out_edges);
        let passing = edges.filter(|(_, edge)| !code.phis(edge.to).is_empty());
        if let Some((id, edge)) = passing.max_by(|a, b| a.1.probability.total_cmp(&b.1.probability))
        {
            for (&input, &phi) in code.phi_inputs(id).iter().zip(code.phis(edge.to)).rev() {
                self.scratch.hints[input].phi = Some(phi);
            }
        }
    }

    /// The next use of `value`, if that is in the current block.
    #[inline]
    pub fn next_use_in_block(&self, value: Value) -> Option<OperandId> {
        self.scratch.hints[value].next_use.expand().filter(|&id| id < self.operands_end)
    }

    /// How likely, and how soon, `value` is to be used: 1 for a use now.
    #[inline]
    pub fn next_use_weight(&mut self, state: &State<'a>, value: Value) -> f32 {
        let State { machine, cfg, code, block, inst, .. } = *state;
        if let Some(next) = self.next_use_in_block(value) {
            return self.discount_to(inst, code.operands[next].inst.max(inst));
        }
        if !std::mem::replace(&mut self.knows_exit, true) {
            self.next_uses.at_exit(&Input { machine, cfg, code }, block, &mut self.scratch.at_exit);
        }
        let at_exit = self.scratch.at_exit.get_mut(value).map_or(0.0, |weight| weight.overall);
        at_exit.clamp(tuning::MIN_USE_WEIGHT, 1.0)
            * self.discount_to(inst, code.blocks[block].insts.end)
    }

    /// What a use at `later` counts for at `inst`, within the current block.
    #[inline]
    fn discount_to(&self, inst: InstId, later: InstId) -> f32 {
        let calls = match self.has_calls {
            true => self.calls.partial_among(IdRange::new(inst, later)) / self.frequency,
            false => 0.0,
        };
        discount(later - inst, calls)
    }

    /// The best of the `free` registers for `value`. It refuses if only unused callee-saved ones
    /// are free and the value would not repay the save and restore that the first use of one costs.
    #[inline]
    pub fn best_free(&self, state: &State<'a>, value: Value, free: RegSet) -> Answer {
        let preserved = self.preserved_for(state, value, free);
        let (mut regs, reason) = match preserved.is_empty() {
            true => (free - state.unused_saved, AssignReason::Free),
            false => (preserved, AssignReason::SurvivesCalls),
        };
        let (demand, last) = self.demand(state, value, self.operands_end);
        match demand {
            Some(Policy::Fixed(reg)) if regs.contains(reg) => {
                return Ok(AssignReason::FixedUse.choose(reg));
            }
            Some(Policy::Subset(set)) => regs = prefer(regs, state.machine.set_regs(set)),
            _ => {}
        }
        let hints = &self.scratch.hints;
        if let Some(reg) =
            hints[value].client.or(hints[last].client).filter(|&it| regs.contains(it))
        {
            return Ok(AssignReason::Hint.choose(reg));
        }
        if let Some(hint) = self.phi_hint(state, last).filter(|hint| regs.contains(hint.reg)) {
            return Ok(hint);
        }
        match (regs - self.arguments_in_the_way(state, value)).first().or_else(|| regs.first()) {
            Some(reg) => Ok(reason.choose(reg)),
            None if free.is_empty() => Err(MemoryReason::NoneFree),
            None => Err(MemoryReason::NotWorthSaving),
        }
    }

    /// Those of the `free` registers that calls preserve, if `value` has a call to cross.
    #[inline]
    fn preserved_for(&self, state: &State<'a>, value: Value, free: RegSet) -> RegSet {
        let preserved = free & self.calls.preserved;
        if preserved.is_empty() {
            return preserved;
        }
        let crossings = self.crossings(state, value, state.inst);
        if crossings <= 0.0 {
            return RegSet::EMPTY;
        }
        affordable(state, preserved, || self.repays_a_save(state, value, crossings))
    }

    /// How often `value` has yet to cross a call, from `start` on. The function must have one.
    #[inline]
    pub fn crossings(&self, state: &State<'a>, value: Value, start: InstId) -> f32 {
        let range = state.current_range(value);
        range.map_or(0.0, |id| self.calls.crossings(self.intervals, id, start))
    }

    /// Whether a call-preserved register saves `value`, which has that many `crossings` ahead,
    /// enough. In memory it would be stored once, and loaded after each call or for each use,
    /// whichever is rarer.
    pub fn repays_a_save(&self, state: &State<'a>, value: Value, crossings: f32) -> bool {
        let loads = (tuning::SAVE_FOR_CALLS - STORE * crossings.min(self.frequency)) / LOAD;
        let mut sum = 0.0;
        state.registers.values[value].reload_cost() == LOAD
            && crossings >= loads
            && self.reads(state, value).enumerate().any(|(counted, (_, frequency))| {
                sum += frequency;
                sum >= loads || counted + 1 == tuning::USES_THAT_REPAY
            })
    }

    /// The uses of `value` from here on in linear order, and how often each needs it loaded. A
    /// snapshot entry never does.
    #[inline]
    pub fn reads(&self, state: &State<'a>, value: Value) -> impl Iterator<Item = (OperandId, f32)> {
        let (code, first) = (state.code, self.scratch.hints[value].next_use.expand());
        let uses = std::iter::successors(first, |&id| self.intervals.links[id].next_use.expand());
        uses.map(move |id| match code.constraints[id].role().is_snapshot() {
            true => (id, 0.0),
            false => (id, self.frequencies.block(code.insts[code.operands[id].inst].block)),
        })
    }

    /// The registers that the block's next call takes its arguments in, if `value` lives until
    /// then.
    #[inline]
    fn arguments_in_the_way(&self, state: &State<'a>, value: Value) -> RegSet {
        let calls = self.calls.in_block(state.block);
        let Some(call) = calls.get(calls.partition_point(|call| call.inst < state.inst)) else {
            return RegSet::EMPTY;
        };
        let end = state.last_known_range(value).map(|id| self.intervals.ranges[id].range.end);
        if end.is_some_and(|end| end > call.inst.early()) { call.arguments } else { RegSet::EMPTY }
    }

    /// The policy of a fixed or subset use of `value` that comes soon, and before `end`. Where the
    /// value dies in a tied input, the search goes on with the output, which will have the same
    /// register. The value with which it stops is returned too.
    #[inline]
    pub fn demand(
        &self,
        state: &State<'a>,
        mut value: Value,
        end: OperandId,
    ) -> (Option<Policy>, Value) {
        let (code, links) = (state.code, &self.intervals.links);
        let mut next = self.scratch.hints[value].next_use;
        for _ in 0..tuning::HINT_DISTANCE {
            let Some(mut id) = next.expand().filter(|&id| id < end) else { break };
            if let policy @ (Policy::Fixed(_) | Policy::Subset(_)) = code.constraints[id].policy() {
                return (Some(policy), value);
            }
            if let Some(output) = code.operands[id].tie.expand()
                && links[id].is_dead
            {
                (value, id) = (code.operands[output].value, output);
            }
            next = links[id].next_use;
        }
        (None, value)
    }

    /// The register of the phi that `value` feeds. If that has none yet, the one that it will want:
    /// for a fixed use in its block, or for the phi that it feeds in turn.
    #[inline]
    fn phi_hint(&self, state: &State<'a>, value: Value) -> Option<Choice> {
        let (code, hints) = (state.code, &self.scratch.hints);
        let phi = hints[value].phi?;
        let reg = hints[phi].phi_reg.or_else(|| {
            let end = code.blocks[code.values[phi].def_block.unwrap()].operands.end;
            match self.demand(state, phi, end) {
                (Some(Policy::Fixed(reg)), _) => Some(reg),
                (_, last) => hints[hints[last].phi?].phi_reg,
            }
        });
        Some(AssignReason::Phi.choose(reg?))
    }
}

/// Those of `regs` that are `preferred`, or all if none is.
#[inline]
pub(super) fn prefer(regs: RegSet, preferred: RegSet) -> RegSet {
    if regs.intersects(preferred) { regs & preferred } else { regs }
}

/// Those of `regs` that need no further save. If there is none, all of them, provided that the
/// value `repays_a_save`.
#[inline]
pub(super) fn affordable(
    state: &State<'_>,
    regs: RegSet,
    repays_a_save: impl FnOnce() -> bool,
) -> RegSet {
    let in_use = regs - state.unused_saved;
    if in_use.is_empty() && repays_a_save() { regs } else { in_use }
}
