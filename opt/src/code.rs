//! A function in a form that is easy to change. The fuzzer has such a form of its own, because it
//! tests these passes and must also edit allocations.
//!
//! Phi inputs are kept on the edges, and the edges with their sources. A replaced value points to
//! its replacement until [`Code::settle`] has renamed its uses, which every pass does before it ends.

use crate::inst::{Arg, Inst, Node};
use crate::log::{Change, Log};
use regproof_lir::isa::{Kind, Op, Target};
use regproof_lir::{Body, Function, Literal, Role, Type, Value};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::{Index, IndexMut, Range};

/// A position in the arena of instructions. One that is in no block is gone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct InstId(u32);

#[derive(Clone, Default)]
pub struct Block {
    /// The block whose name it has.
    pub origin: Option<regproof_lir::Block>,
    pub osr: bool,
    pub cold: bool,
    pub frequency: Option<f32>,
    pub phis: Vec<Value>,
    pub insts: Vec<InstId>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, PartialEq)]
pub struct Edge {
    pub to: usize,
    /// A value for each phi of the target.
    pub passed: Vec<Value>,
}

/// An edge, by its source and its position among the successors.
pub type EdgeId = (usize, usize);

#[derive(Clone, Copy)]
struct Facts {
    ty: Type,
    definition: Option<InstId>,
    replacement: Option<Value>,
}

pub struct Code<'a> {
    pub body: &'a Body,
    pub target: Target<'a>,
    values: Vec<Facts>,
    insts: Vec<Inst<'a>>,
    blocks: Vec<Block>,
    /// The value of each of the body's labels, unless that is lost. No pass decides by these.
    pub labels: Vec<Option<Value>>,
    made: BTreeMap<&'static str, u64>,
    work: Cell<u64>,
}

impl<'a> Code<'a> {
    /// The values and labels of `body`, and no blocks.
    pub fn new(target: Target<'a>, body: &'a Body) -> Self {
        let mut code = Self {
            body,
            target,
            values: Vec::with_capacity(body.num_values()),
            insts: Vec::with_capacity(body.num_insts()),
            blocks: Vec::new(),
            labels: body.labels().map(Some).collect(),
            made: BTreeMap::new(),
            work: Cell::new(0),
        };
        for value in 0..body.num_values() as u32 {
            code.add_value(body.value_type(Value::new(value)));
        }
        code
    }

    pub fn note(&mut self, change: Change) {
        self.note_rule(Change::NAMES[change as usize]);
    }

    pub fn note_rule(&mut self, family: &'static str) {
        *self.made.entry(family).or_default() += 1;
    }

    pub fn into_log(self) -> Log {
        Log { made: self.made, work: self.work.get() }
    }

    pub fn count_work(&self) {
        self.work.set(self.work.get() + 1);
    }

    pub fn add_value(&mut self, ty: Type) -> Value {
        self.values.push(Facts { ty, definition: None, replacement: None });
        Value::new(self.values.len() as u32 - 1)
    }

    pub fn add_inst(&mut self, inst: Inst<'a>) -> InstId {
        let id = InstId(self.insts.len() as u32);
        for output in inst.values(Role::is_output) {
            self.values[output.index()].definition = Some(id);
        }
        self.insts.push(inst);
        id
    }

    pub fn add_block(&mut self, block: Block) -> usize {
        self.blocks.push(block);
        self.blocks.len() - 1
    }

    pub fn blocks(&self) -> Range<usize> {
        0..self.blocks.len()
    }

    pub fn values(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.values.len() as u32).map(Value::new)
    }

    /// A table with `initial` for each value that there is now.
    pub fn per_value<T: Clone>(&self, initial: T) -> PerValue<T> {
        PerValue(vec![initial; self.values.len()])
    }

    pub fn per_block<T: Clone>(&self, initial: T) -> Vec<T> {
        vec![initial; self.blocks.len()]
    }

    /// The instructions of every block, reachable or not.
    pub fn insts(&self) -> impl Iterator<Item = InstId> {
        self.blocks().flat_map(|block| self[block].insts.iter().copied())
    }

    pub fn terminator(&self, block: usize) -> InstId {
        *self[block].insts.last().expect("a block has a terminator")
    }

    fn facts(&self, value: Value) -> Facts {
        self.count_work();
        self.values[value.index()]
    }

    pub fn ty(&self, value: Value) -> Type {
        self.facts(value).ty
    }

    pub fn kind(&self, value: Value) -> Option<Kind> {
        self.target.kind(self.ty(value))
    }

    /// The instruction that defines `value`, unless a phi does.
    pub fn definition(&self, value: Value) -> Option<InstId> {
        self.facts(value).definition
    }

    /// The bits of `value`, if it is a `const` or a `null`.
    pub fn constant(&self, value: Value) -> Option<u128> {
        let inst = &self[self.definition(value)?];
        match inst.op? {
            Op::Const => self.kind(value)?.bits_of(inst.literals[0].1),
            Op::Null => Some(0),
            _ => None,
        }
    }

    /// Whether an allocator can compute `value` again, so that it holds no register.
    pub fn is_rematerialized(&self, value: Value) -> bool {
        self.definition(value).is_some_and(|id| self[id].op == Some(Op::Const))
    }

    pub fn arg(&self, value: Value) -> Option<Arg> {
        Some(Arg { kind: self.kind(value)?, value: Some(value), bits: self.constant(value) })
    }

    /// What an instruction computes, unless it is opaque or takes any number of operands.
    pub fn node(&self, id: InstId) -> Option<Node> {
        let inst = &self[id];
        let op = inst.op.filter(|op| !matches!(op, Op::Entry | Op::Call))?;
        let kind = inst.output().and_then(|output| self.kind(output));
        let mut node = Node { op, cond: inst.cond, kind, args: [None; 3] };
        let (mut values, mut literals) = (inst.values(Role::is_input), inst.literals.iter());
        let (mut next, mut count) = (literals.next(), 0);
        for position in 0.. {
            let arg = match next.filter(|literal| literal.0 == position) {
                Some(&(_, literal, _)) => {
                    next = literals.next();
                    if literal == Literal::Function {
                        continue;
                    }
                    let own = op.spec().inputs.get(count).and_then(|port| port.kinds?.first());
                    let kind = own.copied().or(node.args[0].map(|first| first.kind)).or(kind)?;
                    Arg::constant(kind, kind.bits_of(literal)?)
                }
                None => match values.next() {
                    Some(value) => self.arg(value)?,
                    None => break,
                },
            };
            node.args[count] = Some(arg);
            count += 1;
        }
        Some(node)
    }

    /// Has the uses of `old` use `new`, which has its type and dominates it. The caller takes
    /// away the instruction that defines `old`; a phi goes by itself.
    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert!(self.ty(old) == self.ty(new) && self.resolve(new) != old);
        self.values[old.index()].replacement = Some(new);
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.facts(value).replacement {
            value = next;
        }
        value
    }

    pub fn resolve_inst(&mut self, id: InstId) {
        for at in 0..self[id].operands.len() {
            let operand = self[id].operands[at];
            if let Some(value) = operand.value().filter(|_| !operand.role().is_output()) {
                self[id].operands[at] = operand.with_value(self.resolve(value));
            }
        }
    }

    pub fn resolve_edges(&mut self, block: usize) {
        let mut edges = std::mem::take(&mut self[block].edges);
        edges.iter_mut().flat_map(|edge| &mut edge.passed).for_each(|it| *it = self.resolve(*it));
        self[block].edges = edges;
    }

    /// Renames every use of a replaced value, and removes the phis among them.
    pub fn settle(&mut self) {
        for block in self.blocks() {
            (0..self[block].insts.len()).for_each(|at| self.resolve_inst(self[block].insts[at]));
            self.resolve_edges(block);
        }
        self.labels = self.labels.iter().map(|label| label.map(|it| self.resolve(it))).collect();
        self.retain_phis(|code, phi| code.resolve(phi) == phi);
    }

    pub fn retain_phis(&mut self, keep: impl Fn(&Self, Value) -> bool) {
        let kept = |block: &Block| block.phis.iter().map(|&phi| keep(self, phi)).collect();
        let kept: Vec<Vec<bool>> = self.blocks.iter().map(kept).collect();
        let retain = |values: &mut Vec<Value>, block: usize| {
            let mut kept = kept[block].iter();
            values.retain(|_| kept.next() == Some(&true));
        };
        for (at, block) in self.blocks.iter_mut().enumerate() {
            retain(&mut block.phis, at);
            block.edges.iter_mut().for_each(|edge| retain(&mut edge.passed, edge.to));
        }
    }

    /// Keeps the blocks of `order`, in that order. No edge leads from them to the others.
    pub fn arrange(&mut self, order: &[usize]) {
        let mut positions = self.per_block(0);
        order.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
        self.blocks = order.iter().map(|&block| std::mem::take(&mut self.blocks[block])).collect();
        let edges = self.blocks.iter_mut().flat_map(|block| &mut block.edges);
        edges.for_each(|edge| edge.to = positions[edge.to]);
    }

    /// For each block, the edges to it from `sources`.
    pub fn incoming(&self, sources: impl IntoIterator<Item = usize>) -> Vec<Vec<EdgeId>> {
        let mut incoming = self.per_block(Vec::new());
        for from in sources {
            let edges = self[from].edges.iter().enumerate();
            edges.for_each(|(at, edge)| incoming[edge.to].push((from, at)));
        }
        incoming
    }

    /// Each phi with each of the inputs that `from` gives it.
    pub fn passed_by(&self, from: usize) -> impl Iterator<Item = (Value, Value)> {
        let edges = self[from].edges.iter();
        edges.flat_map(|edge| self[edge.to].phis.iter().copied().zip(edge.passed.iter().copied()))
    }

    /// The inputs of each phi.
    pub fn phi_inputs(&self) -> PerValue<Vec<Value>> {
        let mut inputs = self.per_value(Vec::new());
        let pairs = self.blocks().flat_map(|from| self.passed_by(from));
        pairs.for_each(|(phi, input)| inputs[phi].push(input));
        inputs
    }

    /// How often instructions and phis use each value.
    pub fn use_counts(&self) -> PerValue<u32> {
        let mut counts = self.per_value(0);
        let passed = self.blocks().flat_map(|from| self.passed_by(from)).map(|(_, input)| input);
        let used = self.insts().flat_map(|id| self[id].uses());
        used.chain(passed).for_each(|value| counts[value] += 1);
        counts
    }
}

impl<'a> Index<InstId> for Code<'a> {
    type Output = Inst<'a>;

    fn index(&self, id: InstId) -> &Inst<'a> {
        self.count_work();
        &self.insts[id.0 as usize]
    }
}

impl IndexMut<InstId> for Code<'_> {
    fn index_mut(&mut self, id: InstId) -> &mut Self::Output {
        self.count_work();
        &mut self.insts[id.0 as usize]
    }
}

impl Index<usize> for Code<'_> {
    type Output = Block;

    fn index(&self, block: usize) -> &Block {
        self.count_work();
        &self.blocks[block]
    }
}

impl IndexMut<usize> for Code<'_> {
    fn index_mut(&mut self, block: usize) -> &mut Block {
        self.count_work();
        &mut self.blocks[block]
    }
}

/// A table with an entry for each value.
#[derive(Clone)]
pub struct PerValue<T>(pub Vec<T>);

impl<T> Index<Value> for PerValue<T> {
    type Output = T;

    fn index(&self, value: Value) -> &T {
        &self.0[value.index()]
    }
}

impl<T> IndexMut<Value> for PerValue<T> {
    fn index_mut(&mut self, value: Value) -> &mut T {
        &mut self.0[value.index()]
    }
}
