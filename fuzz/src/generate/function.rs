//! Filling a graph with phis and instructions, in SSA form.

use super::instruction::{self, Position};
use super::{flow, scope::Scope, style::Style};
use crate::detect::usable_types;
use crate::draft::{Draft, DraftInst};
use crate::{Feature, graph};
use regproof_lir::{Machine, Operand, Policy, Role, Type, Value};

/// A case has at most one of these numbers of blocks, and of instructions in a block.
const BLOCK_LIMITS: [usize; 6] = [1, 4, 8, 8, 16, 32];
const INST_LIMITS: [usize; 4] = [2, 4, 8, 16];
const MOST_PHIS: usize = 20;

pub(super) fn function(style: &mut Style<'_, '_>, machine: &Machine) -> Draft {
    let most_blocks = style.dice.of(&BLOCK_LIMITS);
    let count = style.dice.between(most_blocks.div_ceil(2), most_blocks);
    let draft = Draft { name: "f".into(), ..flow::blocks(style, count) };
    let mut types = usable_types(machine);
    // A few types crowd their classes, where many would spread the values thin.
    style.dice.shuffle(&mut types);
    types.truncate(style.dice.between(1, types.len()));
    let most_insts = style.dice.of(&INST_LIMITS) * if count == 1 { 3 } else { 1 };
    let mut scope = Scope { style, machine, draft, types, sources: Vec::new(), values: Vec::new() };
    let mut ends = scope.fill_blocks(most_insts);
    scope.pass_phi_inputs(&mut ends);
    scope.finish()
}

impl Scope<'_, '_, '_> {
    /// Returns the values that are available at the end of each block.
    fn fill_blocks(&mut self, most_insts: usize) -> Vec<Vec<Value>> {
        let graph = self.draft.graph();
        let predecessors = graph::predecessors(&self.draft.successors());
        let mut ends = vec![Vec::new(); predecessors.len()];
        for block in graph.order.iter().copied().chain(graph.unreachable()) {
            self.values = match graph.parent(block) {
                Some(parent) => ends[parent].clone(),
                None if graph.is_reachable(block) => Vec::new(),
                None => self.all_values().collect(),
            };
            self.add_phis(block, predecessors[block].len());
            let edges = &self.draft.blocks[block].edges;
            let joins = edges.iter().any(|edge| predecessors[edge.to].len() > 1);
            self.add_insts(block, most_insts, joins && !self.style.has(Feature::CriticalEdges));
            ends[block] = std::mem::take(&mut self.values);
        }
        ends
    }

    fn all_values(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.draft.types.len() as u32).map(Value::new)
    }

    fn add_phis(&mut self, block: usize, incoming: usize) {
        let wanted = match incoming {
            0 => false,
            1 => self.style.wants(Feature::Phis) && self.style.dice.one_in(2),
            _ => self.style.has(Feature::Phis) && !self.style.dice.one_in(4),
        };
        let most = if self.style.dice.one_in(6) { MOST_PHIS } else { 4 };
        for _ in 0..if wanted { 1 + self.style.dice.few(most - 1) } else { 0 } {
            let ty = self.any_type();
            let phi = self.define(ty);
            self.values.push(phi);
            self.draft.blocks[block].phis.push(phi);
        }
    }

    fn add_insts(&mut self, block: usize, most: usize, ends_bare: bool) {
        let count = self.style.dice.between(0, most);
        let (is_entry, successors) =
            (self.draft.is_entry(block), self.draft.blocks[block].edges.len());
        for at in 0..=count {
            let position = Position {
                starts_entry: is_entry && at == 0,
                successors: (at == count).then_some(successors),
            };
            let inst = if at == count && successors == 1 && (ends_bare || self.style.dice.one_in(2))
            {
                DraftInst::new("jump", [])
            } else {
                instruction::instruction(self, position)
            };
            self.values.extend(inst.outputs());
            self.draft.blocks[block].insts.push(inst);
        }
    }

    fn pass_phi_inputs(&mut self, ends: &mut [Vec<Value>]) {
        for (from, available) in ends.iter_mut().enumerate() {
            for edge in 0..self.draft.blocks[from].edges.len() {
                let phis = self.draft.blocks[self.draft.blocks[from].edges[edge].to].phis.clone();
                let passed = self.phi_inputs(from, &phis, available);
                self.draft.blocks[from].edges[edge].passed = passed;
            }
        }
    }

    fn phi_inputs(
        &mut self,
        from: usize,
        phis: &[Value],
        available: &mut Vec<Value>,
    ) -> Vec<Value> {
        let may_cycle = self.style.has(Feature::CyclicPhis);
        let mut permuted: Vec<Value> = Vec::new();
        if self.style.often(Feature::CyclicPhis) {
            permuted.extend(phis.iter().filter(|phi| available.contains(phi)));
            self.style.dice.shuffle(&mut permuted);
        }
        let mut input = |phi: &Value| {
            let ty = self.draft.types[phi.index()];
            let fits = |value: &Value| self.draft.types[value.index()] == ty;
            if let Some(at) = permuted.iter().position(fits) {
                return permuted.swap_remove(at);
            }
            let usable = available.iter().rev().filter(|value| fits(value));
            let usable = usable.filter(|&value| may_cycle || value == phi || !phis.contains(value));
            let recent = self.style.dice.of(&[3, usize::MAX]);
            self.style.dice.pick(usable.take(recent).copied()).unwrap_or_else(|| {
                available.push(self.define_at_end(from, ty));
                available[available.len() - 1]
            })
        };
        phis.iter().map(&mut input).collect()
    }

    fn define_at_end(&mut self, block: usize, ty: Type) -> Value {
        let value = self.define(ty);
        let insts = &mut self.draft.blocks[block].insts;
        // An instruction that takes arguments must stay the first.
        if insts.len() == 1 && insts[0].operands().any(|op| matches!(op.policy(), Policy::Arg(_))) {
            insts.push(DraftInst::new("jump", []));
        }
        insts.insert(insts.len() - 1, DraftInst::new("def", [Operand::output(value)]));
        value
    }

    fn finish(mut self) -> Draft {
        let graph = self.draft.graph();
        let unreachable: Vec<usize> = graph.unreachable().collect();
        unreachable.iter().for_each(|&block| self.use_before_definition(block));
        if !self.style.has(Feature::DeadPhis) {
            self.use_dead_phis();
        }
        let labels =
            if self.style.often(Feature::Labels) { self.style.dice.between(1, 8) } else { 0 };
        for _ in 0..labels {
            let name = self.style.dice.of(&["a", "b", "c", "this.x"]);
            let value = self.style.dice.pick(self.all_values());
            self.draft.labels.extend(value.map(|value| (name.into(), value)));
        }
        let mut order = [graph.order, unreachable].concat();
        if self.style.often(Feature::ShuffledBlocks) {
            self.style.dice.shuffle(&mut order[1..]);
        }
        self.draft.arrange(&order);
        self.draft
    }

    /// An unreachable block may read any value at all.
    fn use_before_definition(&mut self, block: usize) {
        for at in 0..self.draft.blocks[block].insts.len() {
            let Some(value) = self.style.dice.pick(self.all_values()) else { return };
            let inst = &mut self.draft.blocks[block].insts[at];
            let is_read = inst.reads().any(|read| read == value);
            let entry = inst.operands.iter_mut().find(|(op, _)| op.role() == Role::Snapshot);
            if let Some((operand, _)) = entry.filter(|_| !is_read) {
                *operand = operand.with_value(value);
            }
        }
    }

    fn use_dead_phis(&mut self) {
        let mut used = vec![false; self.draft.types.len()];
        self.draft.insts().flat_map(DraftInst::reads).for_each(|value| used[value.index()] = true);
        for block in &mut self.draft.blocks {
            for &phi in block.phis.iter().filter(|phi| !used[phi.index()]) {
                let at = self.style.dice.below(block.insts.len());
                block.insts.insert(at, DraftInst::new("use", [Operand::input(phi)]));
            }
        }
    }
}
