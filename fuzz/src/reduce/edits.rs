//! The ways to make a function simpler. Each use of one brings it strictly nearer to the empty
//! function, so reduction ends.

use super::repair::{replace_uses, retain_labels, retain_operands, retain_phis};
use crate::draft::{Code, Draft, DraftInst};
use crate::graph::predecessors;
use regproof_lir::isa::Op;
use regproof_lir::{
    Attributes, Literal, Location, Machine, Operand, Policy, RegSet, Role, Rooted, Safepoint, Value,
};
use std::{mem::take, ops::Range};

/// Which of an edit's opportunities to take, by their positions.
pub(super) struct Chosen {
    range: Range<usize>,
    offered: usize,
}

impl Chosen {
    pub fn new(range: Range<usize>) -> Self {
        Self { range, offered: 0 }
    }

    /// How many opportunities there were.
    pub fn offered(&self) -> usize {
        self.offered
    }

    /// Whether to take this opportunity.
    fn takes(&mut self) -> bool {
        self.offered += 1;
        self.range.contains(&(self.offered - 1))
    }
}

pub(super) type Edit = fn(&mut Draft, &Machine, &mut Chosen);

/// Those that take out the most come first.
pub(super) const ALL: &[Edit] = &[
    make_opaque,
    cut_edges_and_what_they_reach,
    remove_blocks,
    remove_instructions,
    remove_phis,
    remove_operands,
    merge_blocks,
    bypass_blocks,
    cut_edges,
    remove_marks,
    remove_clobbers,
    remove_moves,
    relax_operands,
    forward_values,
    define_phis_plainly,
    make_constant,
    widen_types,
];

/// An allocator seldom minds what the opcodes mean, and opaque ones can lose any operand.
fn make_opaque(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    if draft.insts().any(|inst| !inst.is_opaque()) && chosen.takes() {
        draft.insts_mut().for_each(DraftInst::make_opaque);
    }
}

fn cut_edges(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    draft.blocks.iter_mut().for_each(|block| block.edges.retain(|_| !chosen.takes()));
}

fn cut_edges_and_what_they_reach(draft: &mut Draft, machine: &Machine, chosen: &mut Chosen) {
    let before = draft.graph();
    cut_edges(draft, machine, chosen);
    let after = draft.graph();
    let stays = |&block: &usize| before.is_reachable(block) == after.is_reachable(block);
    draft.arrange(&(0..draft.blocks.len()).filter(stays).collect::<Vec<_>>());
}

/// If the first block goes, the next becomes the entry.
fn remove_blocks(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    let kept: Vec<usize> = (0..draft.blocks.len()).filter(|_| !chosen.takes()).collect();
    draft.arrange(&kept);
    draft.blocks.iter_mut().take(1).for_each(|entry| entry.osr = false);
}

/// The moves before an instruction pass to the next.
fn remove_instructions(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    for block in &mut draft.blocks {
        let (mut moves, mut left, mut kept) = (Vec::new(), block.insts.len(), 0);
        block.insts.retain_mut(|inst| {
            left -= 1;
            moves.append(&mut inst.moves);
            // A terminator can go only if another instruction can take its place.
            let must_stay = left == 0 && (kept == 0 || !inst.is_opaque());
            let stays = must_stay || !chosen.takes();
            if stays {
                (inst.moves, kept) = (take(&mut moves), kept + 1);
            }
            stays
        });
    }
}

fn remove_phis(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    retain_phis(draft, |_| !chosen.takes());
}

fn remove_operands(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    let can_go = |is_opaque, operand: Operand| is_opaque || operand.role().is_snapshot();
    retain_operands(draft, |is_opaque, op| !(can_go(is_opaque, op) && chosen.takes()));
}

/// Joins a block to its only successor, if that has no other predecessor.
fn merge_blocks(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    let predecessors = predecessors(&draft.successors());
    let mut replacements = Vec::new();
    let mut is_gone = vec![false; draft.blocks.len()];
    for from in 0..draft.blocks.len() {
        let [edge] = &draft.blocks[from].edges[..] else { continue };
        let to = edge.to;
        if predecessors[to].len() > 1 || to == from || !chosen.takes() {
            continue;
        }
        let mut next = take(&mut draft.blocks[to]);
        let block = &mut draft.blocks[from];
        replacements.extend(next.phis.into_iter().zip(take(&mut block.edges[0].passed)));
        if let Some(jump) = block.insts.pop_if(|last| !last.is_opaque()) {
            next.insts[0].moves.splice(..0, jump.moves);
        }
        block.insts.append(&mut next.insts);
        (block.edges, is_gone[to]) = (next.edges, true);
    }
    substitute(draft, replacements);
    draft.arrange(&(0..is_gone.len()).filter(|&block| !is_gone[block]).collect::<Vec<_>>());
}

fn substitute(draft: &mut Draft, replacements: Vec<(Value, Value)>) {
    let mut new: Vec<Value> = (0..draft.types.len() as u32).map(Value::new).collect();
    replacements.into_iter().for_each(|(old, value)| new[old.index()] = new[value.index()]);
    replace_uses(draft, |value| new[value.index()]);
}

/// Removes a block with one successor, and sends its predecessors there.
fn bypass_blocks(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    let mut kept = vec![0];
    for at in 1..draft.blocks.len() {
        let onward = match &draft.blocks[at].edges[..] {
            [onward] if onward.to != at && chosen.takes() => onward.clone(),
            _ => {
                kept.push(at);
                continue;
            }
        };
        let phis = take(&mut draft.blocks[at]).phis;
        for edge in draft.edges_mut().filter(|edge| edge.to == at) {
            let through =
                |v: &Value| phis.iter().position(|phi| phi == v).map_or(*v, |at| edge.passed[at]);
            (edge.to, edge.passed) = (onward.to, onward.passed.iter().map(through).collect());
        }
    }
    draft.arrange(&kept);
}

/// Removes labels, hints, bases, literals, safepoints, attributes, `constant` and `unsplittable`.
fn remove_marks(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    retain_labels(draft, |_| !chosen.takes());
    draft.hints.retain(|_, _| !chosen.takes());
    let derived = draft.bases.clone();
    draft.bases.retain(|_, _| !chosen.takes());
    let is_plain_now = |value| derived.contains_key(&value) && !draft.bases.contains_key(&value);
    for root in draft.blocks.iter_mut().flat_map(|it| &mut it.insts).flat_map(|it| &mut it.roots) {
        if matches!(root.holds, Rooted::Value(value) if is_plain_now(value)) {
            root.base = Location::None;
        }
    }
    draft.edges_mut().for_each(|edge| edge.unsplittable = edge.unsplittable && !chosen.takes());
    for block in &mut draft.blocks {
        block.cold = block.cold && !chosen.takes();
        block.osr = block.osr && !chosen.takes();
        block.frequency.take_if(|_| chosen.takes());
    }
    for inst in draft.insts_mut().filter(|inst| inst.is_opaque()) {
        inst.literals.retain(|_| !chosen.takes());
        inst.constant = inst.constant && !chosen.takes();
        for &(_, attribute) in Attributes::NAMED {
            if inst.is(attribute) && chosen.takes() {
                inst.attributes = inst.attributes.without(attribute);
            }
        }
        if inst.safepoint != Safepoint::No && chosen.takes() {
            let is_live = inst.safepoint == Safepoint::RootsAndLive;
            inst.safepoint = if is_live { Safepoint::Roots } else { Safepoint::No };
            inst.live = RegSet::EMPTY;
        }
    }
}

fn remove_clobbers(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    let opaque = draft.insts_mut().filter(|inst| inst.is_opaque());
    opaque.for_each(|inst| inst.clobbers.retain(|_| !chosen.takes()));
}

/// Removes moves, and the rest of what an allocation lists.
fn remove_moves(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    for group in draft.points_mut().flatten() {
        // The halves of an exchange go together.
        let together = group.iter().any(|step| step.is_exchange()).then(|| chosen.takes());
        group.retain(|_| !together.unwrap_or_else(|| chosen.takes()));
    }
    draft.prologue.saved.take_if(|_| chosen.takes());
    draft.prologue.frame_align.take_if(|_| chosen.takes());
    draft.prologue.outgoing_size.take_if(|_| chosen.takes());
    for inst in draft.insts_mut() {
        inst.roots.retain(|_| !chosen.takes());
        inst.labels.retain(|_| !chosen.takes());
        inst.live = inst.live.iter().filter(|_| !chosen.takes()).collect();
    }
}

/// Gives an operand the default policy, or its role's plain form.
fn relax_operands(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    let opaque = draft.insts_mut().filter(|inst| inst.is_opaque());
    for (operand, _) in opaque.flat_map(|inst| &mut inst.operands) {
        if operand.policy() != Policy::Reg && !operand.role().is_snapshot() && chosen.takes() {
            *operand = operand.with(Policy::Reg);
        }
        let plain = match operand.role() {
            Role::EarlyOutput => Operand::output,
            Role::LateInput => Operand::input,
            Role::EarlySnapshot => Operand::snapshot,
            _ => continue,
        };
        if chosen.takes() {
            *operand = plain(operand.value().unwrap_or_default()).with(operand.policy());
        }
    }
}

/// Removes a phi or an output, and has its users take an input of the same type.
fn forward_values(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    let mut pairs = Vec::new();
    for edge in draft.blocks.iter().flat_map(|block| &block.edges) {
        pairs.extend(draft.blocks[edge.to].phis.iter().copied().zip(edge.passed.iter().copied()));
    }
    for inst in draft.insts() {
        let like = |output: Value| {
            inst.reads().find(|v| draft.types[v.index()] == draft.types[output.index()])
        };
        pairs.extend(inst.outputs().filter_map(|output| Some((output, like(output)?))));
    }
    pairs.retain(|(old, new)| old != new && chosen.takes());
    let mut is_gone = vec![false; draft.types.len()];
    pairs.iter().for_each(|(old, _)| is_gone[old.index()] = true);
    substitute(draft, pairs);
    retain_phis(draft, |phi| !is_gone[phi.index()]);
    let goes =
        |op: Operand| op.role().is_output() && op.value().is_some_and(|v| is_gone[v.index()]);
    for block in &mut draft.blocks {
        block.insts.retain(|inst| inst.is_opaque() || !inst.operands().any(goes));
    }
    retain_operands(draft, |_, operand| !goes(operand));
}

/// Has an instruction or an edge read an earlier value in place of one, so that its definition can go.
/// This is for cases whose instructions cannot just lose an operand.
pub(super) fn read_earlier_values(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    let graph = draft.graph();
    let earlier = |draft: &Draft, (block, at), old: Value, taken: &[Value]| {
        let is_like = |new: &Value| draft.types[new.index()] == draft.types[old.index()];
        let others = draft.available(&graph, block, at).filter(is_like);
        others.filter(|new| *new < old && !taken.contains(new)).min()
    };
    for &block in &graph.order {
        let count = draft.blocks[block].insts.len();
        for at in 0..count {
            for old in Vec::from_iter(draft.blocks[block].insts[at].reads()) {
                let taken = Vec::from_iter(draft.blocks[block].insts[at].reads());
                if let Some(new) =
                    earlier(draft, (block, at), old, &taken).filter(|_| chosen.takes())
                {
                    let operands = draft.blocks[block].insts[at].operands.iter_mut();
                    let readers = operands.filter(|(operand, _)| operand.value() == Some(old));
                    readers.for_each(|(operand, _)| *operand = operand.with_value(new));
                }
            }
        }
        let mut edges = take(&mut draft.blocks[block].edges);
        for old in edges.iter_mut().flat_map(|edge| &mut edge.passed) {
            let new = earlier(draft, (block, count - 1), *old, &[]).filter(|_| chosen.takes());
            *old = new.unwrap_or(*old);
        }
        draft.blocks[block].edges = edges;
    }
}

fn define_phis_plainly(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    let mut is_plain = vec![false; draft.types.len()];
    for block in &mut draft.blocks {
        let is_executable = block.insts.iter().any(|inst| !inst.is_opaque());
        for &phi in block.phis.iter().filter(|_| chosen.takes()) {
            is_plain[phi.index()] = true;
            let plain = DraftInst::new("def", [Operand::output(phi)]);
            block.insts.insert(0, if is_executable { zero(phi) } else { plain });
        }
    }
    retain_phis(draft, |phi| !is_plain[phi.index()]);
}

fn zero(value: Value) -> DraftInst {
    let (code, literals) = (Code::Executable(Op::Const, None), vec![(0, Literal::Int(0))]);
    DraftInst { code, literals, ..DraftInst::new("", [Operand::output(value)]) }
}

/// Has an executable instruction give zero, which frees its inputs to go.
fn make_constant(draft: &mut Draft, _: &Machine, chosen: &mut Chosen) {
    for inst in draft.insts_mut().filter(|inst| !inst.is_opaque()) {
        let output = inst.outputs().next().filter(|_| inst.reads().count() > 0 && chosen.takes());
        output.into_iter().for_each(|output| *inst = zero(output));
    }
}

/// Replaces a type by that of its class, everywhere.
fn widen_types(draft: &mut Draft, machine: &Machine, chosen: &mut Chosen) {
    for ty in machine.types() {
        let wide = machine.class_type(machine.type_class(ty));
        let temp = Some(ty);
        let is_used = draft.types.contains(&ty)
            || draft.insts().any(|i| i.operands().any(|op| op.temp_type() == temp));
        if ty != wide && is_used && chosen.takes() {
            draft.types.iter_mut().filter(|known| **known == ty).for_each(|known| *known = wide);
            let operands = draft.insts_mut().flat_map(|inst| &mut inst.operands);
            for (operand, _) in operands.filter(|(operand, _)| operand.temp_type() == temp) {
                *operand = Operand::temp(wide).with(operand.policy());
            }
        }
    }
}
