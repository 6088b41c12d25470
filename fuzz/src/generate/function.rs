//! Filling a graph with phis and instructions, in SSA form.
//!
//! An edge is *closed* if no move can run between its terminator and its target's phis or `given`
//! outputs: it is unsplittable, and its target has other edges in or such outputs. The terminator's
//! outputs could not always be brought into place there, so none is live on a closed edge.

use super::instruction::{self, Position};
use super::{flow, scope::Scope, style::Style};
use crate::draft::{Draft, DraftInst, Edge};
use crate::{Feature, graph};
use regproof_lir::{Attributes, Machine, Operand, Role, Type, Value};
use std::collections::BTreeSet;

/// A case has at most one of these numbers of blocks, and of instructions in a block.
pub(crate) const BLOCK_LIMITS: [usize; 6] = [1, 4, 8, 8, 16, 32];
pub(crate) const INST_LIMITS: [usize; 4] = [2, 4, 8, 16];
/// Each such instruction keeps its own copy of what is live, so many would make a case huge.
const MOST_RETURNING_TWICE: usize = 4;

/// A function whose values have some of `types`, or else an immovable one.
pub(super) fn function(
    style: &mut Style<'_, '_>,
    machine: &Machine,
    mut types: Vec<Type>,
) -> Draft {
    let most_blocks = style.dice.of(&BLOCK_LIMITS);
    let count = style.dice.between(most_blocks.div_ceil(2), most_blocks);
    let draft = Draft { name: "f".into(), ..flow::blocks(style, count) };
    // A few types crowd their classes, where many would spread the values thin.
    style.dice.shuffle(&mut types);
    types.truncate(style.dice.between(1, types.len()));
    let most_insts = style.dice.of(&INST_LIMITS) * if count == 1 { 3 } else { 1 };
    let mut scope = Scope {
        style,
        machine,
        draft,
        types,
        sources: Vec::new(),
        values: Vec::new(),
        late_values: BTreeSet::new(),
        flags: None,
        remakable: BTreeSet::new(),
    };
    let pads = scope.mark_unsplittable_edges();
    let mut ends = scope.fill_blocks(most_insts, &pads);
    scope.pass_phi_inputs(&mut ends, &pads);
    scope.finish()
}

/// Now and then gives debug labels to some of `values`.
pub(crate) fn add_labels(style: &mut Style<'_, '_>, draft: &mut Draft, values: Vec<Value>) {
    for _ in 0..if style.often(Feature::Labels) { style.dice.between(1, 8) } else { 0 } {
        let name = style.dice.of(&["a", "b", "c", "this.x"]);
        draft.labels.extend(style.dice.pick(&values).map(|&value| (name.into(), value)));
    }
}

/// Puts the blocks in reverse postorder, or now and then in none.
pub(crate) fn arrange(style: &mut Style<'_, '_>, draft: &mut Draft) {
    let graph = draft.graph();
    let mut order = Vec::from_iter(graph.order.iter().copied().chain(graph.unreachable()));
    if style.often(Feature::ShuffledBlocks) {
        style.dice.shuffle(&mut order[1..]);
    }
    draft.arrange(&order);
}

pub(super) fn is_closed(edge: &Edge, predecessors: &[Vec<usize>], pads: &[bool]) -> bool {
    edge.unsplittable && (predecessors[edge.to].len() > 1 || pads[edge.to])
}

impl Scope<'_, '_, '_> {
    /// Returns whether each block may start with `given` outputs, as a landing pad does.
    fn mark_unsplittable_edges(&mut self) -> Vec<bool> {
        let Self { style, draft, .. } = self;
        let is_pad = |block| {
            (draft.is_entry(block) || style.has(Feature::Unsplittable))
                && style.wants(Feature::Given)
        };
        let pads: Vec<bool> = (0..draft.blocks.len()).map(is_pad).collect();
        for block in &mut draft.blocks {
            let is_computed_goto = style.wants(Feature::Unsplittable);
            for edge in &mut block.edges {
                edge.unsplittable = pads[edge.to] || is_computed_goto && !style.dice.one_in(4);
            }
        }
        pads
    }

    /// Returns the values that are available at the end of each block.
    fn fill_blocks(&mut self, most_insts: usize, pads: &[bool]) -> Vec<Vec<Value>> {
        let graph = self.draft.graph();
        let predecessors = graph::predecessors(&self.draft.successors());
        let mut ends = vec![Vec::new(); predecessors.len()];
        let mut flags_at_end = vec![None; predecessors.len()];
        for block in graph.order.iter().copied().chain(graph.unreachable()) {
            self.values = match graph.parent(block) {
                Some(parent) => ends[parent].clone(),
                None if graph.is_reachable(block) => Vec::new(),
                None => self.all_values().collect(),
            };
            let is_sequel = predecessors[block].len() == 1 && !pads[block];
            self.flags = graph.parent(block).filter(|_| is_sequel).and_then(|it| flags_at_end[it]);
            if let Some(parent) = graph.parent(block).map(|it| &self.draft.blocks[it])
                && !is_sequel
                && parent.edges.iter().any(|edge| is_closed(edge, &predecessors, pads))
            {
                let late: Vec<Value> =
                    parent.insts.last().into_iter().flat_map(DraftInst::outputs).collect();
                self.values.retain(|value| !late.contains(value));
            }
            self.add_phis(block, predecessors[block].len());
            let edges = &self.draft.blocks[block].edges;
            let joins = edges.iter().any(|edge| predecessors[edge.to].len() > 1);
            let ends_bare = joins && !self.style.has(Feature::CriticalEdges);
            self.add_insts(block, most_insts, pads[block], ends_bare);
            flags_at_end[block] = self.flags;
            ends[block] = std::mem::take(&mut self.values);
        }
        ends
    }

    fn all_values(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.draft.types.len() as u32).map(Value::new)
    }

    /// A pointer that is live after a second return is a root of every later safepoint, so it must
    /// be defined once, and on every path to them.
    fn may_return_twice(&self, block: usize) -> bool {
        let collects = self.style.has(Feature::Safepoints)
            && self.types.iter().any(|&ty| self.machine.trace(ty).is_some());
        let insts = self.draft.blocks.iter().flat_map(|block| &block.insts);
        self.style.has(Feature::ReturnsTwice)
            && (!collects || block == 0 && self.draft.blocks.iter().all(|block| !block.osr))
            && insts.filter(|inst| inst.attributes.contains(Attributes::RETURNS_TWICE)).count()
                < MOST_RETURNING_TWICE
    }

    fn add_insts(&mut self, block: usize, most: usize, is_pad: bool, ends_bare: bool) {
        let count = self.style.dice.between(0, most);
        let (is_entry, successors) =
            (self.draft.is_entry(block), self.draft.blocks[block].edges.len());
        let is_computed = self.draft.blocks[block].edges.iter().any(|edge| edge.unsplittable);
        for at in 0..=count {
            let position = Position {
                starts_entry: is_entry && at == 0,
                starts_pad: is_pad && at == 0,
                may_return_twice: at > 0 && at < count && self.may_return_twice(block),
                successors: (at == count).then_some(successors),
            };
            let inst = if at == count && successors == 1 && (ends_bare || self.style.dice.one_in(2))
            {
                DraftInst::new("jump", [])
            } else if at == count && is_computed && self.style.dice.one_in(2) {
                // An allocator may keep values in registers across a jump that only reads.
                let movable = Vec::from_iter(self.values.iter().filter(|&&it| self.is_movable(it)));
                let address = self.style.dice.pick(movable).map(|&it| Operand::input(it));
                DraftInst::new("dispatch", address)
            } else {
                instruction::instruction(self, position)
            };
            self.values.extend(inst.outputs());
            self.late_values.extend(inst.outputs().filter(|_| at == count));
            self.draft.blocks[block].insts.push(inst);
        }
    }

    fn finish(mut self) -> Draft {
        self.draft.graph().unreachable().for_each(|block| self.use_before_definition(block));
        if !self.style.has(Feature::DeadPhis) {
            self.use_dead_phis();
        }
        let values = self.all_values().collect();
        add_labels(self.style, &mut self.draft, values);
        self.add_hints();
        arrange(self.style, &mut self.draft);
        self.draft
    }

    fn add_hints(&mut self) {
        for value in self.all_values() {
            if self.style.wants(Feature::Hints) {
                let regs = self.machine.allocatable(self.machine.type_class(self.type_of(value)));
                self.draft.hints.extend(self.style.dice.reg(regs).map(|reg| (value, reg)));
            }
        }
    }

    /// An unreachable block may read any value at all.
    fn use_before_definition(&mut self, block: usize) {
        for at in 0..self.draft.blocks[block].insts.len() {
            let Some(value) = self.style.dice.pick(self.all_values()) else { return };
            let is_movable = self.is_movable(value);
            let inst = &mut self.draft.blocks[block].insts[at];
            let is_read = inst.reads().any(|read| read == value);
            let entry = inst.operands.iter_mut().find(|(op, _)| op.role() == Role::Snapshot);
            if let Some((operand, _)) = entry.filter(|_| is_movable && !is_read) {
                *operand = operand.with_value(value);
            }
        }
    }

    fn use_dead_phis(&mut self) {
        let mut used = vec![false; self.draft.types.len()];
        self.draft.insts().flat_map(DraftInst::reads).for_each(|value| used[value.index()] = true);
        for block in &mut self.draft.blocks {
            for &phi in block.phis.iter().filter(|phi| !used[phi.index()]) {
                let first = usize::from(block.insts[0].has_given());
                if first == block.insts.len() {
                    let attributes = &mut block.insts[0].attributes;
                    *attributes = attributes.without(Attributes::NO_RETURN);
                    block.insts.push(DraftInst::new("jump", []));
                }
                let at = self.style.dice.below(block.insts.len()).max(first);
                block.insts.insert(at, DraftInst::new("use", [Operand::input(phi)]));
            }
        }
    }
}
