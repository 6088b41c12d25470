//! A function in a form that is easy to edit, with each part of its allocation beside what it
//! belongs to.
//!
//! `regproof-opt` has an editable form too. This one is apart from it because it carries an
//! allocation, and because it is used to test the passes, which those who fuzz their own allocator
//! should not have to build.
//!
//! For regproof's own crates: it may change in any release.

mod convert;

use crate::graph::{self, Graph};
use regproof_lir::isa::{Cond, Op};
use regproof_lir::{
    Attributes, Clobber, Literal, Location, Machine, Move, Operand, Policy, Prologue, Reg, RegSet,
    Root, Safepoint, Type, Value,
};
use std::{borrow::Cow, collections::BTreeMap};

/// The groups of moves at one point.
pub type Groups = Vec<Vec<Move>>;

/// A function, and its allocation if it has one. It need not be valid while it is edited.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    /// The function's name.
    pub name: String,
    /// The type of each value. A value need not be defined, if nothing uses it.
    pub types: Vec<Type>,
    /// Each debug label's name and value.
    pub labels: Vec<(String, Value)>,
    /// The blocks. The first is the main entry.
    pub blocks: Vec<DraftBlock>,
    /// The frame size, if the function is allocated.
    pub frame: Option<u32>,
    /// The base of each derived pointer.
    pub bases: BTreeMap<Value, Value>,
    /// The register hints.
    pub hints: BTreeMap<Value, Reg>,
    /// What the allocation says of the prologue.
    pub prologue: Prologue,
    /// What each `Location::Remade` stands for: a value, and the locations of its inputs.
    pub remakes: Vec<(Value, Vec<Location>)>,
}

/// A block, with its outgoing edges.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DraftBlock {
    /// Whether it is marked as seldom run.
    pub cold: bool,
    /// Whether it is a further entry.
    pub osr: bool,
    /// How often it runs, if that is given.
    pub frequency: Option<f32>,
    /// The values that its phis define.
    pub phis: Vec<Value>,
    /// Its instructions. The last is the terminator.
    pub insts: Vec<DraftInst>,
    /// One for each successor, in order.
    pub edges: Vec<Edge>,
}

impl DraftBlock {
    /// The values that its phis and its first `count` instructions define.
    fn definitions(&self, count: usize) -> impl Iterator<Item = Value> {
        self.phis.iter().copied().chain(self.insts[..count].iter().flat_map(DraftInst::outputs))
    }
}

/// An edge to a successor.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edge {
    /// The position of the successor.
    pub to: usize,
    /// The input of each of the successor's phis.
    pub passed: Vec<Value>,
    /// Whether no block may be added on it.
    pub unsplittable: bool,
    /// The moves that need a block of their own on this edge.
    pub moves: Groups,
}

/// An opcode.
#[derive(Clone, Debug, PartialEq)]
pub enum Code {
    /// One with no known meaning.
    Opaque(Cow<'static, str>),
    /// One of the executable instructions.
    Executable(Op, Option<Cond>),
}

/// An instruction, with its part of the allocation.
#[derive(Clone, Debug, PartialEq)]
pub struct DraftInst {
    /// Its opcode.
    pub code: Code,
    /// Its operands, each with its location.
    pub operands: Vec<(Operand, Location)>,
    /// Each with the number of value inputs before it, in order.
    pub literals: Vec<(usize, Literal)>,
    /// The function that it calls or bails out to.
    pub callee: Option<String>,
    /// The registers that it destroys.
    pub clobbers: Vec<Clobber>,
    /// What it lists for the collector.
    pub safepoint: Safepoint,
    /// Whether it may be rematerialized.
    pub constant: bool,
    /// What else is known of it.
    pub attributes: Attributes,
    /// The moves before it.
    pub moves: Groups,
    /// Its stack map.
    pub roots: Vec<Root>,
    /// The registers that its safepoint lists as live.
    pub live: RegSet,
    /// Where labels are as it begins.
    pub labels: Vec<(u32, Location)>,
}

impl DraftInst {
    /// An opaque instruction whose operands have no locations yet.
    pub fn new(opcode: &'static str, operands: impl IntoIterator<Item = Operand>) -> Self {
        Self {
            code: Code::Opaque(opcode.into()),
            operands: operands.into_iter().map(|operand| (operand, Location::None)).collect(),
            literals: Vec::new(),
            callee: None,
            clobbers: Vec::new(),
            safepoint: Safepoint::No,
            constant: false,
            attributes: Attributes::NONE,
            moves: Vec::new(),
            roots: Vec::new(),
            live: RegSet::EMPTY,
            labels: Vec::new(),
        }
    }

    /// Whether its opcode has no known meaning.
    pub fn is_opaque(&self) -> bool {
        matches!(self.code, Code::Opaque(_))
    }

    /// Keeps the opcode's name and its operands, and drops its meaning.
    pub(crate) fn make_opaque(&mut self) {
        if let Code::Executable(op, _) = self.code {
            (self.code, self.callee) = (Code::Opaque(op.spec().name.into()), None);
            self.literals.clear();
        }
    }

    /// How much there is to read in it.
    pub(crate) fn weight(&self) -> usize {
        let constrained = self.operands().filter(|operand| operand.policy() != Policy::Reg).count();
        1 + self.operands.len() + constrained + usize::from(!self.clobbers.is_empty())
    }

    /// Whether it has `attribute`.
    pub fn is(&self, attribute: Attributes) -> bool {
        self.attributes.contains(attribute)
    }

    /// Whether it has an output that is in place from the start of its block.
    pub fn has_given(&self) -> bool {
        self.operands().any(|operand| matches!(operand.policy(), Policy::Given(_)))
    }

    /// The registers that its clobbers name.
    pub fn clobbered(&self, machine: &Machine) -> RegSet {
        self.clobbers.iter().fold(RegSet::EMPTY, |all, clobber| match *clobber {
            Clobber::Reg(reg) => all | RegSet::of(reg),
            Clobber::Set(set) => all | machine.set_regs(set),
            _ => all,
        })
    }

    /// Its operands, without their locations.
    pub fn operands(&self) -> impl Iterator<Item = Operand> + Clone {
        self.operands.iter().map(|&(operand, _)| operand)
    }

    /// The values that it defines.
    pub fn outputs(&self) -> impl Iterator<Item = Value> {
        self.operands().filter(|op| op.role().is_output()).filter_map(Operand::value)
    }

    /// The values that it reads.
    pub fn reads(&self) -> impl Iterator<Item = Value> {
        self.operands().filter(|op| !op.role().is_output()).filter_map(Operand::value)
    }

    /// Whether moves can go before it on behalf of the edge that follows it.
    pub fn is_bare(&self) -> bool {
        self.operands.is_empty() && self.clobbers.is_empty() && self.safepoint == Safepoint::No
    }
}

impl Draft {
    /// Adds a value of type `ty`.
    pub fn value(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value::new(self.types.len() as u32 - 1)
    }

    /// The type of an operand's value, or of a temp.
    pub fn type_of(&self, operand: Operand) -> Type {
        let of_value = |value: Value| self.types[value.index()];
        operand.value().map(of_value).or(operand.temp_type()).unwrap_or_default()
    }

    /// Every instruction, in order.
    pub fn insts(&self) -> impl Iterator<Item = &DraftInst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// Every instruction, to change.
    pub fn insts_mut(&mut self) -> impl Iterator<Item = &mut DraftInst> {
        self.blocks.iter_mut().flat_map(|block| &mut block.insts)
    }

    /// Every edge, to change.
    pub fn edges_mut(&mut self) -> impl Iterator<Item = &mut Edge> {
        self.blocks.iter_mut().flat_map(|block| &mut block.edges)
    }

    /// The moves before each instruction, and those on each edge that has any.
    pub fn points_mut(&mut self) -> impl Iterator<Item = &mut Groups> {
        self.blocks.iter_mut().flat_map(|block| {
            let edges = block.edges.iter_mut().map(|edge| &mut edge.moves);
            block
                .insts
                .iter_mut()
                .map(|inst| &mut inst.moves)
                .chain(edges.filter(|m| !m.is_empty()))
        })
    }

    /// Every location that the allocation names.
    pub fn locations_mut(&mut self) -> Vec<&mut Location> {
        fn ends(groups: &mut Groups) -> impl Iterator<Item = &mut Location> {
            groups.iter_mut().flatten().flat_map(|step| [&mut step.from, &mut step.to])
        }
        let mut all = Vec::new();
        for block in &mut self.blocks {
            for inst in &mut block.insts {
                all.extend(ends(&mut inst.moves));
                all.extend(inst.labels.iter_mut().map(|(_, location)| location));
                all.extend(inst.operands.iter_mut().map(|(_, location)| location));
                for Root { location, base, .. } in &mut inst.roots {
                    all.push(location);
                    all.extend((*base != Location::None).then_some(base));
                }
            }
            all.extend(block.edges.iter_mut().flat_map(|edge| ends(&mut edge.moves)));
        }
        all.extend(self.remakes.iter_mut().flat_map(|(_, inputs)| inputs));
        all
    }

    /// The values that phis and instructions define, in order.
    pub(crate) fn definitions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| block.definitions(block.insts.len()))
    }

    /// The values whose definitions dominate instruction `at` of `block`, those of nearer blocks first.
    pub(crate) fn available(
        &self,
        graph: &Graph,
        block: usize,
        at: usize,
    ) -> impl Iterator<Item = Value> {
        let end = move |it: usize| if it == block { at } else { self.blocks[it].insts.len() };
        graph.dominators(block).flat_map(move |it| self.blocks[it].definitions(end(it)))
    }

    /// For each value, whether an instruction or a phi reads it.
    pub(crate) fn read_values(&self) -> Vec<bool> {
        let mut is_read = vec![false; self.types.len()];
        let passed = self.blocks.iter().flat_map(|it| &it.edges).flat_map(|it| &it.passed).copied();
        let reads = self.insts().flat_map(DraftInst::reads).chain(passed);
        reads.for_each(|value| is_read[value.index()] = true);
        is_read
    }

    /// How much there is to read in it. A phi counts for more than the plainest definition.
    pub(crate) fn weight(&self) -> usize {
        let heads = self.blocks.iter().map(|it| 1 + 4 * it.phis.len() + 2 * it.edges.len());
        heads.chain(self.insts().map(DraftInst::weight)).sum()
    }

    /// Whether `block` is the main entry or a further one.
    pub fn is_entry(&self, block: usize) -> bool {
        block == 0 || self.blocks[block].osr
    }

    /// The successors of each block.
    pub fn successors(&self) -> Vec<Vec<usize>> {
        self.blocks.iter().map(|block| block.edges.iter().map(|edge| edge.to).collect()).collect()
    }

    /// The order and the dominators of the blocks.
    pub fn graph(&self) -> Graph {
        let entries: Vec<usize> = (0..self.blocks.len()).filter(|&b| self.is_entry(b)).collect();
        Graph::new(&self.successors(), &entries)
    }

    /// The source of each critical edge, and its position among the successors.
    pub fn critical_edges(&self) -> Vec<(usize, usize)> {
        let predecessors = graph::predecessors(&self.successors());
        let mut critical = Vec::new();
        for (from, block) in self.blocks.iter().enumerate() {
            if block.edges.len() > 1 || !block.insts.last().is_some_and(DraftInst::is_bare) {
                let joins = |&edge: &usize| predecessors[block.edges[edge].to].len() > 1;
                critical.extend((0..block.edges.len()).filter(joins).map(|edge| (from, edge)));
            }
        }
        critical
    }

    /// Keeps the blocks that `order` lists, in that order, and the edges between them.
    pub fn arrange(&mut self, order: &[usize]) {
        let mut positions = vec![None; self.blocks.len()];
        order.iter().enumerate().for_each(|(position, &block)| positions[block] = Some(position));
        self.blocks = order.iter().map(|&block| std::mem::take(&mut self.blocks[block])).collect();
        for block in &mut self.blocks {
            block.edges.retain_mut(|edge| positions[edge.to].map(|to| edge.to = to).is_some());
        }
    }
}
