//! The scan's own state, and what it does between instructions.

use super::closed_edges::Layout;
use super::entry::Entry;
use super::state::State;
use super::strategy::Strategy;
use crate::collections::IdRange;
use crate::entities::{BlockId, EdgeId, InstId};
use crate::intervals::Lifetimes;
use crate::plan::{Binding, MoveSite, Place, Plan};
use crate::trace::{At, MemoryReason, Recorder};
use regproof_lir::{Reg, Value};
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct Scan<'a, S: Strategy<'a>> {
    pub state: State<'a, S::Lifetimes>,
    pub strategy: S,
    pub plan: &'a mut Plan,
    pub trace: &'a mut Recorder,
    /// Whether any value is remakeable.
    pub has_remakes: bool,
    /// For each open bundle that the scan has met.
    pub layouts: BTreeMap<usize, Layout>,
}

impl<'a, S: Strategy<'a>> Scan<'a, S> {
    /// Sets up the registers for the current block, and defines its phis.
    #[inline]
    pub fn enter_block(&mut self) {
        let State { cfg, code, block, .. } = self.state;
        let (in_edges, phis) = (cfg.in_edges(block), code.phis(block));
        let is_sealed = code.pins.sealed.contains(&cfg.blocks[block].client);
        let is_inherited = match (in_edges, phis) {
            (&[edge], []) if !S::IS_BLOCK_LOCAL && !is_sealed => {
                self.inherit_from(cfg.edges[edge].from);
                true
            }
            _ => {
                self.state.registers.clear();
                false
            }
        };
        let mut needs_resolution = !is_inherited;
        let (state, trace) = (&mut self.state, &mut *self.trace);
        let mut entry =
            Entry { state, trace, is_inherited, needs_resolution: &mut needs_resolution };
        if S::IS_BLOCK_LOCAL {
            entry.decline_the_rest(MemoryReason::NeverKept);
            // Only a terminator's outputs can still be dirty, so most edges have nothing to move.
            let exit = |&edge: &EdgeId| self.state.block_states.exit(cfg.edges[edge].from);
            let is_dirty = |exit: &[Binding]| exit.iter().any(|binding| binding.is_dirty);
            needs_resolution = !phis.is_empty() || in_edges.iter().map(exit).any(is_dirty);
        } else if is_sealed {
            self.enter_sealed_block();
        } else {
            self.strategy.enter_block(entry);
        }
        if !needs_resolution {
            return;
        }
        for &phi in phis.iter().filter(|&&phi| code.values[phi].is_used()) {
            let reg = self.state.registers.reg(phi);
            match reg {
                Some(reg) => self.define_in_register(phi, reg),
                None => self.define_in_slot(phi),
            }
            self.strategy.on_phi(phi, reg);
        }
        self.state.block_states.set_entry(block, self.state.registers.bindings());
    }

    #[inline]
    fn inherit_from(&mut self, predecessor: BlockId) {
        let State { block, inst, registers, block_states, lifetimes, .. } = &mut self.state;
        if predecessor + 1 != *block {
            registers.restore(block_states.exit(predecessor));
        }
        for reg in registers.occupied.iter() {
            let value = registers.occupant(reg);
            if !lifetimes.is_live_in_next(*block, *inst, value) {
                registers.release(value);
            }
        }
    }

    /// Makes the moves and stores that the strategy wants before the current instruction, which is
    /// one of its block's `insts`.
    #[inline]
    pub fn prepare_inst(&mut self, insts: IdRange<InstId>) {
        let inst = self.state.inst;
        if inst != insts.start
            && let moves @ [_, ..] = self.strategy.moves_before_inst(&self.state)
            && self.state.code.pins.guard(self.state.code.insts[inst].client).is_empty()
        {
            let parts = &mut self.plan.parallel_parts;
            self.state.rearrange(moves, self.trace, At::Inst(inst), |part| parts.push(part));
            self.plan.end_parallel_move(MoveSite::After(inst - 1), self.state.registers.occupied);
        }
        if S::IS_BLOCK_LOCAL && inst + 1 == insts.end {
            self.write_back(|state, value| state.code.values[value].is_global());
        }
    }

    /// Stores the dirty values for which `is_needed` holds.
    #[inline]
    pub fn write_back(&mut self, is_needed: impl Fn(&State<'a, S::Lifetimes>, Value) -> bool) {
        let state = &mut self.state;
        state.registers.occupied.iter().for_each(|reg| {
            let value = state.registers.occupant(reg);
            if state.registers.values[value].is_dirty && is_needed(state, value) {
                let store = state.registers.move_to(value, Place::Slot(value));
                self.plan.sequential.push((state.inst, store));
                state.registers.values[value].is_dirty = false;
            }
        });
    }

    /// Drops the stores that were made in case of a load, where none came.
    #[cold]
    pub fn drop_unread_stores(&mut self) {
        let (values, plan) = (&self.state.registers.values, &mut *self.plan);
        let places = plan.operands.values().chain(plan.moves().map(|planned| &planned.from));
        let in_slot = |place: &Place| if let Place::Slot(it) = *place { Some(it) } else { None };
        let read: BTreeSet<Value> =
            places.filter_map(in_slot).filter(|&value| values[value].may_go_unread).collect();
        let sequential = plan.sequential.iter_mut().map(|(_, planned)| planned);
        for planned in sequential.chain(&mut plan.parallel_parts) {
            let value = planned.value;
            if values[value].may_go_unread && !read.contains(&value) {
                // The later stages leave out a store that has been made, and lay out no slot for it.
                planned.is_stored = planned.to == Place::Slot(value);
            }
        }
    }

    #[inline]
    pub fn define_in_register(&mut self, value: Value, reg: Reg) {
        self.state.registers.bind(value, reg, true);
        self.plan.defs[value] = Place::Reg(reg);
    }

    pub fn define_in_slot(&mut self, value: Value) {
        self.plan.defs[value] = Place::Slot(value);
        self.state.registers.values[value].is_always_stored = true;
    }

    /// Notes which values stay in registers throughout the current instruction.
    #[inline]
    pub fn record_register_state(&mut self) {
        self.plan.add_register_state(self.state.inst, self.state.registers.bindings());
    }

    /// The current instruction, for the trace.
    #[inline]
    pub fn here(&self) -> At {
        At::Inst(self.state.inst)
    }
}
