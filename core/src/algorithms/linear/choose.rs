//! The answers that `linear` gives the scan.
//!
//! Its spills within a block are decided here: for lack of registers in `pick`, and at a clobber or
//! a fixed operand in `relocation_target`. Both go by `spill_weight`.

use super::candidates;
use super::chooser::{Chooser, Entry, State};
use super::tuning;
use crate::algorithms::scan::{Answer, Strategy};
use crate::collections::Table;
use crate::entities::OperandId;
use crate::intervals::ExactLifetimes;
use crate::trace::{AssignReason, Choice, MemoryReason};
use regproof_lir::{Policy, Reg, RegSet, Value};

impl<'a> Strategy<'a> for Chooser<'a> {
    type Lifetimes = ExactLifetimes<'a>;

    #[inline]
    fn enter_block(&mut self, mut entry: Entry<'_, 'a>) {
        self.start_block(entry.state());
        if !entry.is_inherited() {
            self.choose_entry_state(&mut entry);
        }
    }

    #[inline]
    fn pick_free(&mut self, state: &State<'a>, value: Value, free: RegSet) -> Answer {
        self.best_free(state, value, free)
    }

    /// If `best_free` refuses, any register that is still free is an unused callee-saved one. Its
    /// save is then weighed against evicting the lightest value.
    #[inline]
    fn pick(
        &mut self,
        state: &State<'a>,
        value: Value,
        free: RegSet,
        evictable: RegSet,
    ) -> Option<Choice> {
        if let Ok(choice) = self.best_free(state, value, free) {
            return Some(choice);
        }
        match (free.first(), self.lightest(state, evictable)) {
            (Some(unused), Some((_, weight)))
                if weight * self.frequency >= tuning::SAVE_FOR_PRESSURE =>
            {
                Some(AssignReason::UnusedSaved.choose(unused))
            }
            (_, Some((victim, _))) => Some(AssignReason::EvictsLightest.choose(victim)),
            (unused, None) => Some(AssignReason::UnusedSaved.choose(unused?)),
        }
    }

    /// The expected cost of the reload, for each run of the block.
    #[inline]
    fn spill_weight(&mut self, state: &State<'a>, value: Value) -> f32 {
        let held = state.registers.values[value];
        let store_penalty = if held.is_dirty { tuning::DIRTY_PENALTY } else { 1.0 };
        self.next_use_weight(state, value) * held.reload_cost() * store_penalty
    }

    /// A free register, or else that of a value that is clearly lighter. A remakeable value takes
    /// no other's register, since it may need that one to be remade.
    fn relocation_target(
        &mut self,
        state: &State<'a>,
        value: Value,
        weight: f32,
        surviving: RegSet,
    ) -> Answer {
        let free = state.registers.free(state.machine, surviving);
        self.best_free(state, value, free).or_else(|refusal| {
            let is_remakeable = state.registers.values[value].is_remakeable;
            match self.lightest(state, surviving - free).filter(|_| !is_remakeable) {
                Some((reg, lightest)) if lightest + tuning::RELOCATION_MARGIN < weight => {
                    // The eviction may cost more than the save that `value` alone does not repay.
                    let unused = (free & self.calls.preserved).first();
                    let is_dear = |victim: Reg| {
                        let victim = state.registers.occupant(victim);
                        self.repays_a_save(state, victim, self.crossings(state, victim, state.inst))
                    };
                    Ok(match unused.filter(|_| state.in_the_way_of(reg).iter().any(is_dear)) {
                        Some(unused) => AssignReason::UnusedSaved.choose(unused),
                        None => AssignReason::EvictsLightest.choose(reg),
                    })
                }
                _ if refusal == MemoryReason::NoneFree => Err(MemoryReason::Outweighed),
                _ => Err(refusal),
            }
        })
    }

    /// A value makes way if it is in the register of the output's phi, and has a copy coming anyway:
    /// for the tie, or to a phi of its own.
    #[inline]
    fn make_way(
        &mut self,
        state: &State<'a>,
        output: Value,
        tied: Option<Value>,
        free: impl FnOnce() -> RegSet,
    ) -> Option<(Value, Choice)> {
        let hints = &self.scratch.hints;
        let phi_reg = |value: Value| hints[hints[value].phi?].phi_reg;
        let reg = phi_reg(output)?;
        if !(state.registers.occupied & state.allocatable(output)).contains(reg) {
            return None;
        }
        let (value, free) = (state.registers.occupant(reg), free());
        let to_phi = phi_reg(value).filter(|&it| free.contains(it));
        let to_phi = to_phi.map(|it| AssignReason::Phi.choose(it));
        let choice = match tied {
            None if self.next_use_in_block(value).is_none() => to_phi,
            Some(input) if input == value && phi_reg(value) != Some(reg) => {
                to_phi.or_else(|| self.best_free(state, value, free).ok())
            }
            _ => None,
        };
        Some((value, choice?))
    }

    /// A constant is made now only if this block uses it and a register is free at no cost. For a
    /// fixed use it waits, since that register may be taken until then.
    #[inline]
    fn should_rematerialize(&mut self, state: &State<'a>, value: Value) -> bool {
        let is_fixed =
            |id: OperandId| matches!(state.code.constraints[id].policy(), Policy::Fixed(_));
        self.next_use_in_block(value).is_none_or(is_fixed)
            || (state.free_for(value) - state.unused_saved).is_empty()
    }

    fn should_load(&mut self, state: &State<'a>, value: Value) -> bool {
        self.next_use_weight(state, value) >= tuning::LOAD_THRESHOLD
    }

    /// It does if the output would go back to memory anyway: as the input of a phi that is there, or
    /// as the lightest value when no register is free.
    fn should_tie_in_memory(&mut self, state: &State<'a>, output: Value) -> bool {
        let hints = &self.scratch.hints;
        let is_in_memory = |phi: Value| {
            state.code.values[phi].def_block.unwrap() <= state.block && hints[phi].phi_reg.is_none()
        };
        if hints[output].next_use.is_none() && hints[output].phi.is_some_and(is_in_memory) {
            return true;
        }
        let (free, weight) = (state.free_for(output), self.spill_weight(state, output));
        self.best_free(state, output, free).is_err()
            && self
                .lightest(state, state.allocatable(output) - free)
                .is_some_and(|it| weight <= it.1)
    }

    /// Moves the value's next use on. It skips snapshot entries, which are no reason to hold a
    /// register.
    #[inline]
    fn on_operand(&mut self, state: &State<'a>, operand: OperandId, value: Value) {
        let next_use = &mut self.scratch.hints[value].next_use;
        while let Some(constraint) = state.code.constraints.lookup(*next_use)
            && (next_use.unwrap() <= operand || constraint.role().is_snapshot())
        {
            *next_use = self.intervals.links[next_use.unwrap()].next_use;
        }
    }

    /// The first input of a phi to get a register proposes it to the others.
    #[inline]
    fn on_def(&mut self, value: Value, reg: Reg) {
        if let Some(phi) = self.scratch.hints[value].phi {
            self.scratch.hints[phi].phi_reg.get_or_insert(reg);
        }
    }

    #[inline]
    fn on_phi(&mut self, phi: Value, reg: Option<Reg>) {
        self.scratch.hints[phi].phi_reg = reg;
        if let Some(reg) = reg {
            self.on_def(phi, reg);
        }
    }
}

impl<'a> Chooser<'a> {
    /// Chooses the registers at a join, a loop header, an entry, or any other block with phis.
    fn choose_entry_state(&mut self, entry: &mut Entry<'_, 'a>) {
        let State { cfg, block, .. } = *entry.state();
        let mut candidates = std::mem::take(&mut self.scratch.candidates);
        let entering = candidates::collect(
            entry.state(),
            self.frequencies,
            self.calls.preserved,
            &mut candidates,
        );
        let headed = cfg.loop_headed_by(block);
        for &(value, weight) in self.next_uses.at_entry(block) {
            // A value that no edge has in a register is worth loading only ahead of a loop.
            if headed.is_some() {
                candidates.entry(value).next_use = weight;
            } else if let Some(candidate) = candidates.get_mut(value) {
                candidate.next_use = weight;
            }
        }
        match headed {
            Some(id) => self.enter_loop(entry, id, entering, &mut candidates),
            None => self.enter_join(entry, entering, &mut candidates),
        }
        self.scratch.candidates = candidates;
    }
}
