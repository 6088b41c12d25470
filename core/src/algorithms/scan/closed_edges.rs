//! The two ends of the [closed edges](crate::lower), on which no move can run.
//!
//! All the edges of an open bundle share one *layout*: the registers of some teams of phis, and of
//! some values that live on. The scan settles it where it first meets the bundle. From then on each
//! source makes it true before its terminator, and each target starts with it.
//!
//! Across any other closed edge, such as one to a landing pad, all live values are in their slots. The
//! target also keeps those that every source happens to bring in the same register.

use super::entry::Entry;
use super::state::State;
use super::strategy::Strategy;
use super::walk::Scan;
use crate::code::{Bundle, Dispatch, InstInfo};
use crate::entities::EdgeId;
use crate::intervals::Lifetimes;
use crate::plan::{Binding, MoveSite, Place};
use crate::trace::{AssignReason, Choice, EvictReason, MemoryReason, Recorder};
use regproof_lir::{Reg, RegSet, Value};
use std::collections::BTreeMap;

/// A team goes by its leader.
pub(super) type Layout = Vec<(Value, Reg)>;

/// By the leader of each team: one of its phis, and what the current block passes to that.
type Passed = BTreeMap<Value, (Value, Value)>;

impl<L: Lifetimes> State<'_, L> {
    fn is_closed(&self, edge: EdgeId) -> bool {
        self.code.pins.closed.contains(&self.cfg.client_edge(edge))
    }

    fn closed_edges(&self) -> Vec<EdgeId> {
        self.cfg.blocks[self.block].out_edges.iter().filter(|&it| self.is_closed(it)).collect()
    }

    /// The live values that all the closed edges into the current block bring in the same register.
    fn brought_alike(&self) -> Vec<Binding> {
        let Self { machine, cfg, code, block, .. } = *self;
        let closed = cfg.in_edges(block).iter().filter(|&&it| self.is_closed(it));
        let mut exits = closed.map(|&it| match cfg.edges[it] {
            edge if edge.is_back() => &[],
            edge => self.block_states.exit(edge.from),
        });
        let given = machine.overlaps_of(code.pins.guard(code.insts[self.inst].client));
        let mut alike = exits.next().unwrap_or_default().to_vec();
        // A terminator's output is dirty, and the lowering has its own way across for that.
        alike.retain(|it| {
            !it.is_dirty && !given.contains(it.reg) && self.lifetimes.is_live_in(block, it.value)
        });
        for exit in exits {
            alike.retain(|it| {
                exit.iter().any(|other| (other.value, other.reg) == (it.value, it.reg))
            });
        }
        alike
    }

    fn is_live_across(&self, edges: &[EdgeId], value: Value) -> bool {
        edges.iter().any(|&edge| self.lifetimes.is_live_in(self.cfg.edges[edge].to, value))
    }

    /// Whether the source of `edge` has made its moves already.
    #[inline]
    pub(super) fn is_in_open_bundle(&self, edge: EdgeId) -> bool {
        let pins = &self.code.pins;
        !pins.bundles.is_empty() && {
            let target = self.cfg.blocks[self.cfg.edges[edge].to].client;
            pins.bundle_into.contains_key(&target) && self.is_closed(edge)
        }
    }
}

impl<'a, S: Strategy<'a>> Scan<'a, S> {
    /// The strategy must see every block, but its choice for this one counts only as a first layout.
    #[cold]
    pub(super) fn enter_sealed_block(&mut self) {
        let State { cfg, code, block, unused_saved, .. } = self.state;
        let (state, needs_resolution) = (&mut self.state, &mut true);
        let trace = &mut Recorder::default();
        self.strategy.enter_block(Entry { state, trace, is_inherited: false, needs_resolution });
        let leader = |value| code.pins.leaders.get(&value).copied().unwrap_or(value);
        let layout = code.pins.bundle_into.get(&cfg.blocks[block].client).map(|&bundle| {
            let chosen = state.registers.bindings().map(|it| (leader(it.value), it.reg));
            let chosen = chosen.filter(|it| code.pins.bundles[bundle].regs.contains(it.1));
            &*self.layouts.entry(bundle).or_insert_with(|| chosen.collect())
        });
        state.registers.clear();
        state.unused_saved = unused_saved;
        let mut entry = Entry { state, trace: self.trace, is_inherited: false, needs_resolution };
        for &(key, reg) in layout.into_iter().flatten() {
            let phi = code.phis(block).iter().copied().find(|&phi| leader(phi) == key);
            if phi.is_some() || entry.state.lifetimes.is_live_in(block, key) {
                entry.admit(phi.unwrap_or(key), AssignReason::Arrives.choose(reg), true);
            }
        }
        if layout.is_none() {
            for Binding { value, reg, .. } in entry.state.brought_alike() {
                entry.admit(value, AssignReason::Arrives.choose(reg), false);
            }
        }
        entry.decline_the_rest(MemoryReason::Unsplittable);
    }

    /// Stores the dirty values that are live across the closed edges of the current block, since
    /// another source may bring them elsewhere.
    #[cold]
    pub(super) fn flush(&mut self) {
        let edges = self.state.closed_edges();
        let first = self.plan.sequential.len();
        self.write_back(|state, value| state.is_live_across(&edges, value));
        if self.state.code.returns_twice.is_empty() {
            for (_, store) in &self.plan.sequential[first..] {
                self.state.registers.values[store.value].may_go_unread = true;
            }
        }
    }

    /// Allocates `inst`, the terminator of a source of an open bundle, after one parallel move that
    /// makes the layout true.
    #[cold]
    pub(super) fn allocate_dispatch(&mut self, inst: &InstInfo, dispatch: &Dispatch) {
        let State { cfg, code, .. } = self.state;
        let (edges, mut passed) = (self.state.closed_edges(), Passed::new());
        for &edge in &edges {
            for (&phi, &input) in code.phis(cfg.edges[edge].to).iter().zip(code.phi_inputs(edge)) {
                passed.insert(code.pins.leaders[&phi], (phi, input));
            }
        }
        let layout = self.layouts.remove(&dispatch.bundle).unwrap_or_else(|| {
            self.first_layout(inst, &code.pins.bundles[dispatch.bundle], &edges, &passed)
        });
        self.write_back(|state, value| {
            layout.iter().all(|it| it.0 != value) && state.is_live_across(&edges, value)
        });
        let mut wanted = Vec::new();
        for &(key, reg) in &layout {
            match passed.remove(&key) {
                Some((_, input)) => wanted.push((input, reg)),
                None if self.state.is_live_across(&edges, key) => wanted.push((key, reg)),
                None => {}
            }
        }
        self.layouts.insert(dispatch.bundle, layout);
        for (phi, input) in passed.into_values() {
            self.plan.parallel_parts.push(self.state.registers.move_to(input, Place::Slot(phi)));
        }
        self.place_inputs(inst, dispatch, &mut wanted);
        self.fill_registers(wanted);
        if code.needs_all_states {
            self.record_register_state();
        }
        self.release_dead_inputs(code.operands_of(inst));
    }

    /// As much as can stays where it is. With several sources, each must bring back what it has
    /// lost, so a value that lives on needs a use soon to earn its place.
    fn first_layout(
        &mut self,
        inst: &InstInfo,
        bundle: &Bundle,
        edges: &[EdgeId],
        passed: &Passed,
    ) -> Layout {
        let (state, strategy) = (&self.state, &mut self.strategy);
        let mut living = Vec::from_iter(state.registers.bindings().map(|it| it.value));
        living.extend(state.code.operands_of(inst).uses().map(|(_, value)| value));
        living.sort_unstable();
        living.dedup();
        living.retain(|&value| {
            state.is_live_across(edges, value)
                && (bundle.has_one_source || strategy.should_load(state, value))
        });
        let teams = passed.iter().map(|(&leader, &(_, input))| (leader, input));
        let (mut layout, mut left, mut unplaced) = (Layout::new(), bundle.regs, Vec::new());
        for (key, value) in teams.chain(living.into_iter().map(|value| (value, value))) {
            match state.registers.reg(value).filter(|&reg| left.contains(reg)) {
                Some(reg) => {
                    left.remove(reg);
                    layout.push((key, reg));
                }
                None => unplaced.push((key, value)),
            }
        }
        for (key, value) in unplaced {
            let free = state.free_for(value) & left;
            let choice = match bundle.has_one_source {
                true => strategy.pick_free(state, value, free).ok(),
                false => {
                    strategy.pick(state, value, free, (state.allocatable(value) & left) - free)
                }
            };
            if let Some(Choice { reg, .. }) = choice {
                left.remove(reg);
                layout.push((key, reg));
            }
        }
        layout
    }

    /// Finds a register for each input of `inst`, and adds it to those that are `wanted`.
    fn place_inputs(
        &mut self,
        inst: &InstInfo,
        dispatch: &Dispatch,
        wanted: &mut Vec<(Value, Reg)>,
    ) {
        let spares: RegSet = dispatch.inputs.iter().map(|&(_, spare)| spare).collect();
        let uses = self.state.code.operands_of(inst).uses();
        for ((id, value), &(allowed, spare)) in uses.zip(&dispatch.inputs) {
            self.strategy.on_operand(&self.state, id, value);
            let filled = wanted.iter().find(|it| it.0 == value && allowed.contains(it.1));
            let reg = filled.map(|it| it.1).unwrap_or_else(|| {
                let open = allowed - spares - wanted.iter().map(|it| it.1).collect();
                let reg = self.state.registers.reg(value).filter(|&it| open.contains(it));
                wanted.push((value, reg.unwrap_or(spare)));
                reg.unwrap_or(spare)
            });
            self.plan.operands[id] = Place::Reg(reg);
        }
    }

    /// Ends the open parallel move with each of the `wanted` values in its registers. The state keeps
    /// one of them, as only the terminator and the sealed blocks read the others.
    fn fill_registers(&mut self, mut wanted: Vec<(Value, Reg)>) {
        let (at, state, parts) = (self.here(), &mut self.state, &mut self.plan.parallel_parts);
        let filled: RegSet = wanted.iter().map(|it| it.1).collect();
        wanted.sort_by_key(|&(value, reg)| (value, state.registers.reg(value) != Some(reg)));
        let (mut moves, mut copies) = (Vec::new(), Vec::new());
        for places in wanted.chunk_by(|a, b| a.0 == b.0) {
            let (value, home) = places[0];
            if state.registers.reg(value) != Some(home) {
                moves.push((value, AssignReason::Expected.choose(home)));
            }
            copies.extend_from_slice(&places[1..]);
        }
        parts.extend(copies.iter().map(|it| state.registers.move_to(it.0, Place::Reg(it.1))));
        state.rearrange(&moves, self.trace, at, |part| parts.push(part));
        for (value, reg) in copies {
            if state.registers.occupied.contains(reg) {
                let (victim, by) =
                    (state.registers.occupant(reg), Recorder::subject(state.code, value));
                parts.extend(state.registers.evict(victim));
                self.trace.evict(at, victim, reg, EvictReason::Reassigned { by });
            }
        }
        state.unused_saved -= filled;
        self.plan
            .end_parallel_move(MoveSite::Before(state.inst), state.registers.occupied | filled);
    }
}
