//! A function and its allocation, with the facts that a walk through them needs.

use crate::bits::number;
use regproof_lir::graph::Cfg;
use regproof_lir::isa::{self, Instruction, Target};
use regproof_lir::{Allocation, Block, Body, Function, Inst, Location, Machine, Policy, Value};
use std::collections::HashMap;
use z3::ast::BV;

pub struct Subject<'a> {
    pub machine: &'a Machine,
    pub body: &'a Body,
    pub allocation: &'a Allocation,
    /// Each instruction that has a meaning.
    pub decoded: Vec<Option<Instruction>>,
    /// The reachable blocks in reverse postorder, and each block's position there.
    pub order: Vec<Block>,
    pub ranks: Vec<usize>,
    /// The label ranges that cover each instruction, by position.
    pub labels: HashMap<Inst, Vec<u32>>,
    pub label_values: Vec<Value>,
    sources: Vec<Value>,
    constants: HashMap<Value, BV>,
}

impl<'a> Subject<'a> {
    /// `body` is valid.
    pub fn new(machine: &'a Machine, body: &'a Body, allocation: &'a Allocation) -> Self {
        let (target, order) = (Target::new(machine), Cfg::new(body).reverse_postorder().to_vec());
        let insts = (0..body.num_insts() as u32).map(Inst::new);
        let mut subject = Self {
            machine,
            body,
            allocation,
            decoded: insts.clone().map(|inst| isa::decode(&target, body, inst).ok()).collect(),
            ranks: vec![0; body.num_blocks()],
            labels: HashMap::new(),
            label_values: body.labels().collect(),
            sources: (0..body.num_values() as u32).map(Value::new).collect(),
            constants: HashMap::new(),
            order: order.clone(),
        };
        for (rank, &block) in order.iter().enumerate() {
            subject.ranks[block.index()] = rank;
            body.insts(block).iter().for_each(|inst| subject.note_copies(inst));
        }
        insts.filter(|&inst| body.is_constant(inst)).for_each(|inst| subject.note_constant(inst));
        for (position, range) in (0..).zip(allocation.label_ranges()) {
            for inst in range.insts.iter().take_while(|inst| inst.index() < body.num_insts()) {
                subject.labels.entry(inst).or_default().push(position);
            }
        }
        subject
    }

    /// A copy's input dominates it, so in reverse postorder its source is already known.
    fn note_copies(&mut self, inst: Inst) {
        let operands = self.body.operand_slice(inst);
        for operand in operands {
            let (Policy::Same(input), Some(copy)) = (operand.policy(), operand.value()) else {
                continue;
            };
            let input = operands.iter().filter(|it| it.role().is_input()).nth(input.into());
            self.sources[copy.index()] =
                self.source(input.and_then(|it| it.value()).unwrap_or(copy));
        }
    }

    fn note_constant(&mut self, inst: Inst) {
        let Some(value) = self.body.operands(inst).find_map(|it| it.value()) else { return };
        let bits = match &self.decoded[inst.index()] {
            Some(decoded) => number(decoded.constant, self.size(value)),
            None => BV::fresh_const("constant", 8 * self.size(value)),
        };
        self.constants.insert(value, bits);
    }

    /// The value that the chain of copies to `value` starts from.
    pub fn source(&self, value: Value) -> Value {
        self.sources.get(value.index()).copied().unwrap_or(value)
    }

    pub fn constant(&self, value: Value) -> Option<BV> {
        self.constants.get(&value).cloned()
    }

    pub fn size(&self, value: Value) -> u32 {
        self.machine.type_size(self.body.value_type(value)).into()
    }

    pub fn entries(&self) -> impl Iterator<Item = Block> {
        entries(self.body)
    }

    /// Where the machine finds or puts each operand of `inst`. A policy that names a place, or ties
    /// an input, wins over the allocation, as it does in hardware.
    pub fn places(&self, inst: Inst) -> Vec<Location> {
        let (operands, given) = (self.body.operand_slice(inst), self.allocation.locations(inst));
        let place = |at: usize| match operands[at].policy() {
            Policy::Fixed(reg) => reg.into(),
            Policy::Arg(offset) => Location::Arg(offset),
            Policy::Out(offset) => Location::Out(offset),
            _ => given.get(at).copied().unwrap_or_default(),
        };
        let mut places: Vec<_> = (0..operands.len()).map(place).collect();
        for (input, tied) in self.ties(inst) {
            places[input] = places[tied];
        }
        places
    }

    /// The position of each tied input among the operands, and that of what is tied to it.
    pub fn ties(&self, inst: Inst) -> Vec<(usize, usize)> {
        let operands = self.body.operand_slice(inst);
        let inputs: Vec<_> =
            (0..operands.len()).filter(|&at| operands[at].role().is_input()).collect();
        let tie = |at: usize| match operands[at].policy() {
            Policy::Tied(input) => Some((*inputs.get(usize::from(input))?, at)),
            _ => None,
        };
        (0..operands.len()).filter_map(tie).collect()
    }
}

fn entries(body: &Body) -> impl Iterator<Item = Block> {
    body.blocks().filter(|&block| block.index() == 0 || body.is_osr(block))
}
