//! The two ends of a block.
//!
//! A forward edge's target has been passed, so its demands are known, and the edge gets its moves
//! at once. A back edge waits for its header, and then loads whatever that demands.

use super::pass::Pass;
use crate::cfg::Edge;
use crate::code::Input;
use crate::collections::Table;
use crate::entities::{BlockId, EdgeId};
use crate::intervals::ConservativeIntervals;
use crate::plan::Place;
use crate::resolve::resolve_edge;
use crate::trace::{AssignReason, At, MemoryReason};
use regproof_lir::{Reg, Value};

/// A successor that is less likely than this has its demands met on its own edge.
const UNLIKELY: f32 = 0.2;

impl Pass<'_> {
    /// The edge whose demands `block` takes over as they are: a likely forward one with no phis.
    #[inline]
    pub(super) fn primary_edge(&self, block: BlockId) -> Option<EdgeId> {
        let is_fit = |edge: &Edge| {
            edge.probability >= UNLIKELY && !edge.is_back() && self.code.phis(edge.to).is_empty()
        };
        let edges = self.cfg.edges.entries(self.cfg.blocks[block].out_edges);
        edges.filter(|(_, edge)| is_fit(edge)).min_by_key(|(_, edge)| edge.to).map(|(id, _)| id)
    }

    /// Sets the demands at the end of the block: those of its `primary` edge, and the other likely
    /// successors' as far as they fit. It finds those of the next block in linear order in place.
    #[inline]
    pub(super) fn merge_successors(&mut self, primary: Option<EdgeId>) {
        let (cfg, code) = (self.cfg, self.code);
        match primary.map(|edge| cfg.edges[edge].to) {
            Some(target) if target == self.block + 1 => {}
            target => {
                let entry = target.and_then(|target| self.block_states.entry(target));
                self.demands.restore(entry.unwrap_or_default());
            }
        }
        for (id, edge) in cfg.edges.entries(cfg.blocks[self.block].out_edges) {
            if edge.probability < UNLIKELY || Some(id) == primary {
                continue;
            }
            let mut adopt = |value: Value, preferred: Option<Reg>| {
                let (machine, demands) = (self.machine, &mut *self.demands);
                if demands.reg(value).is_some() {
                    return;
                }
                let is_free = |&reg: &Reg| !machine.overlaps(reg).intersects(demands.occupied);
                let free = || demands.free(machine, code.allocatable(machine, value));
                let reg =
                    preferred.filter(is_free).or_else(|| (free() - self.unused_saved).first());
                if let Some(reg) = reg {
                    demands.bind(value, reg, false);
                }
            };
            if let Some(entry) = self.block_states.entry(edge.to) {
                for demand in entry {
                    adopt(code.phi_translate(id, edge.to, demand.value), Some(demand.reg));
                }
            } else {
                // What the loop has just computed for its next trip is worth a register.
                let is_fresh = |input: &&Value| code.values[**input].is_defined_in(edge.from);
                code.phi_inputs(id).iter().filter(is_fresh).for_each(|&input| adopt(input, None));
            }
        }
    }

    /// Runs once the terminator has been passed. After a bare one, the `primary` edge needs no
    /// moves.
    #[inline]
    pub(super) fn resolve_forward_edges(&mut self, is_bare: bool, primary: Option<EdgeId>) {
        let edges = self.cfg.blocks[self.block].out_edges.iter();
        let mut edges = edges.filter(|&edge| !is_bare || Some(edge) != primary).peekable();
        if is_bare && edges.peek().is_some() {
            self.block_states.set_exit(self.block, self.demands.bindings());
        }
        for edge in edges {
            if !self.cfg.edges[edge].is_back() {
                self.resolve(edge);
                continue;
            }
            // The pass may reach these inputs' definitions before the header tells whether the back
            // edge loads them, so they are stored in any case.
            for &input in self.code.phi_inputs(edge) {
                if self.block_states.exit(self.block).iter().all(|binding| binding.value != input) {
                    self.demands.values[input].is_always_stored = true;
                    self.trace.no_register(At::Edge(edge), input, MemoryReason::NotCarried);
                }
            }
        }
    }

    /// Defines the phis, and resolves the back edges into the block. `primary` is the primary edge
    /// of the block before.
    #[inline]
    pub(super) fn finish_block(&mut self, primary: Option<EdgeId>) {
        let (cfg, code, at) = (self.cfg, self.code, At::Entry(self.block));
        if code.pins.sealed.contains(&cfg.blocks[self.block].client) {
            self.load_demands();
        }
        let falls_through = matches!(*cfg.in_edges(self.block), [only] if Some(only) == primary);
        if falls_through && code.insts[self.inst - 1].is_bare() {
            return;
        }
        self.block_states.set_entry(self.block, self.demands.bindings());
        for &phi in code.phis(self.block) {
            let place = match self.demands.reg(phi) {
                Some(reg) => {
                    self.trace.assign(at, phi, AssignReason::Expected.choose(reg));
                    Place::Reg(reg)
                }
                None if self.demands.values[phi].is_always_stored => {
                    self.trace.no_register(at, phi, MemoryReason::NotExpected);
                    Place::Slot(phi)
                }
                None => continue,
            };
            if let Some(store) = self.define(phi, place) {
                self.plan.sequential.push((self.inst, store));
            }
        }
        let in_edges = cfg.in_edges(self.block).iter().rev();
        in_edges
            .take_while(|&&edge| cfg.edges[edge].is_back())
            .for_each(|&edge| self.resolve(edge));
    }

    /// Meets every demand by a load at the start of the block, so that its edges bring no register.
    #[cold]
    fn load_demands(&mut self) {
        for reg in self.demands.occupied.iter() {
            let value = self.demands.occupant(reg);
            self.demands.release(value);
            let load = self.reload(value, Place::Reg(reg));
            self.plan.sequential.push((self.inst, load));
            self.trace.no_register(At::Entry(self.block), value, MemoryReason::Unsplittable);
        }
    }

    /// Plans the moves of `edge`. Each value that it loads must then be stored at its definition.
    #[inline]
    fn resolve(&mut self, edge: EdgeId) {
        let (machine, cfg, code) = (self.machine, self.cfg, self.code);
        let (first, lifetimes) =
            (self.plan.parallel_parts.len(), ConservativeIntervals { cfg, code });
        resolve_edge(Input { machine, cfg, code }, &lifetimes, self.block_states, edge, self.plan);
        let is_tracing = self.trace.is_on();
        for planned in &self.plan.parallel_parts[first..] {
            let Place::Slot(value) = planned.from else { continue };
            self.demands.values[value].is_always_stored = true;
            if is_tracing {
                let reason = match (cfg.edges[edge], planned.to) {
                    (_, Place::Slot(_)) => MemoryReason::NotExpected,
                    (edge, _) if edge.is_back() || edge.probability < UNLIKELY => {
                        MemoryReason::NotCarried
                    }
                    _ => MemoryReason::NoneFree,
                };
                self.trace.no_register(At::Edge(edge), value, reason);
            }
        }
    }
}
