//! The moves that take each edge from the register state at its source to that at its target.

use crate::code::Input;
use crate::collections::{Span, Table};
use crate::entities::{BlockId, EdgeId};
use crate::intervals::Lifetimes;
use crate::plan::{Binding, MoveSite, Place, Plan, PlannedMove};
use cranelift_entity::PrimaryMap;
use regproof_lir::{RegSet, Value};

/// The register state at the entry and at the exit of each block.
#[derive(Default)]
pub(crate) struct BlockStates {
    /// A block that continues with the state of its one predecessor has no entry state, and that
    /// edge needs no moves.
    entries: PrimaryMap<BlockId, Option<Span>>,
    exits: PrimaryMap<BlockId, Span>,
    bindings: Vec<Binding>,
}

impl BlockStates {
    pub fn reset(&mut self, blocks: usize) {
        self.entries.refill(blocks, None);
        self.exits.refill(blocks, Span::default());
        self.bindings.clear();
    }

    #[inline]
    pub fn entry(&self, block: BlockId) -> Option<&[Binding]> {
        Some(&self.bindings[self.entries[block]?])
    }

    #[inline]
    pub fn exit(&self, block: BlockId) -> &[Binding] {
        &self.bindings[self.exits[block]]
    }

    #[inline]
    pub fn set_entry(&mut self, block: BlockId, bindings: impl Iterator<Item = Binding>) {
        self.entries[block] = Some(Span::push(&mut self.bindings, bindings));
    }

    #[inline]
    pub fn set_exit(&mut self, block: BlockId, bindings: impl Iterator<Item = Binding>) {
        self.exits[block] = Span::push(&mut self.bindings, bindings);
    }
}

/// Adds the parallel move of `edge` to `plan`, if it needs one.
#[inline]
pub(crate) fn resolve_edge(
    Input { cfg, code, .. }: Input<'_>,
    lifetimes: &impl Lifetimes,
    states: &BlockStates,
    edge: EdgeId,
    plan: &mut Plan,
) {
    let (source, target) = (cfg.edges[edge].from, cfg.edges[edge].to);
    let Some(entry) = states.entry(target) else { return };
    let (exit, phis, first) = (states.exit(source), code.phis(target), plan.parallel_parts.len());
    let move_to = |value: Value, to: Place| {
        let held = exit.iter().find(|binding| binding.value == value);
        let held = held.map(|binding| (binding.reg, binding.is_dirty));
        PlannedMove::new(value, held, code.is_constant(value), to)
    };

    // Fill the registers that the target expects. Most values stay where they are, and both lists
    // tend to be in the order of the registers, so a cursor finds those with no search.
    let (mut unpassed, mut still_dirty) = (exit, RegSet::EMPTY);
    for expected in entry {
        let value = match phis {
            [] => expected.value,
            _ => code.phi_translate(edge, target, expected.value),
        };
        while let [passed, later @ ..] = unpassed
            && passed.reg < expected.reg
        {
            unpassed = later;
        }
        let mut from = expected.reg;
        if unpassed.first().is_none_or(|same| (same.reg, same.value) != (expected.reg, value)) {
            let planned = move_to(value, Place::Reg(expected.reg));
            plan.parallel_parts.extend((planned.from != planned.to).then_some(planned));
            let Place::Reg(reg) = planned.from else { continue };
            from = reg;
        }
        if expected.is_dirty && !code.values[expected.value].is_defined_in(target) {
            still_dirty.insert(from);
        }
    }

    // Store the dirty values that the target takes to be in their slots.
    for held in exit {
        if held.is_dirty
            && !still_dirty.contains(held.reg)
            && lifetimes.is_live_in(target, held.value)
        {
            plan.parallel_parts.push(move_to(held.value, Place::Slot(held.value)));
        }
    }

    // Fill the slots of the phis that have no register.
    for (&phi, &input) in phis.iter().zip(code.phi_inputs(edge)) {
        if plan.defs[phi] == Place::Slot(phi) {
            plan.parallel_parts.push(move_to(input, Place::Slot(phi)));
        }
    }

    if plan.parallel_parts.len() > first {
        let live = entry.iter().map(|binding| binding.reg).collect();
        plan.end_parallel_move(MoveSite::Edge(edge), live);
    }
}
