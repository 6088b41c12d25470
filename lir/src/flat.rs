//! A function as plain vectors that anyone may change.

use crate::{
    Attributes, Block, Function, Inst, InstRange, Operand, Reg, RegSet, Safepoint, Type, Value,
};
use alloc::{collections::BTreeMap, vec::Vec};

/// The simplest [`Function`]: it holds whatever it is given, well formed or not.
///
/// It suits an interface that fills a function in from outside, and a test that damages one. Unlike
/// a [`Body`](crate::Body) it has no opcodes, and its instructions may be numbered in any order.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FlatFunction {
    /// The type of each value.
    pub types: Vec<Type>,
    /// The blocks. The first is the entry.
    pub blocks: Vec<FlatBlock>,
    /// The instructions of all blocks.
    pub insts: Vec<FlatInst>,
    /// The value of each debug label.
    pub labels: Vec<Value>,
    /// The base of each derived pointer.
    pub bases: BTreeMap<Value, Value>,
    /// The register hints.
    pub hints: BTreeMap<Value, Reg>,
}

/// A block of a [`FlatFunction`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FlatBlock {
    /// Its instructions.
    pub insts: InstRange,
    /// The values that its phis define.
    pub phis: Vec<Value>,
    /// Each successor, and the values that the edge passes to its phis.
    pub edges: Vec<(Block, Vec<Value>)>,
    /// The numbers of the edges that cannot be split, in order.
    pub unsplittable: Vec<usize>,
    /// Whether it is a further entry, for on-stack replacement.
    pub osr: bool,
    /// Whether it rarely runs.
    pub cold: bool,
    /// How often it runs for each call, in place of the estimate.
    pub frequency: Option<f32>,
}

/// An instruction of a [`FlatFunction`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FlatInst {
    /// Its operands.
    pub operands: Vec<Operand>,
    /// The registers that it destroys.
    pub clobbers: RegSet,
    /// Whether the collector may run during it.
    pub safepoint: Safepoint,
    /// Whether it only gives its one output the same bits every time.
    pub constant: bool,
    /// What else is known of it.
    pub attributes: Attributes,
}

impl FlatBlock {
    /// A block of these instructions, with no phis or edges.
    pub fn new(insts: InstRange) -> Self {
        Self { insts, ..Self::default() }
    }
}

impl FlatInst {
    /// An instruction that has these operands and nothing else.
    pub fn new(operands: impl IntoIterator<Item = Operand>) -> Self {
        Self { operands: operands.into_iter().collect(), ..Self::default() }
    }
}

impl FlatFunction {
    /// A copy of `function`, with the same numbering.
    pub fn copy_of(function: &impl Function) -> Self {
        let edge = |from, (number, to)| (to, function.phi_inputs(from, number).collect());
        let block = |block| FlatBlock {
            insts: function.insts(block),
            phis: function.phis(block).collect(),
            edges: function.successors(block).enumerate().map(|it| edge(block, it)).collect(),
            unsplittable: (0..function.successors(block).count())
                .filter(|&edge| !function.can_split(block, edge))
                .collect(),
            osr: function.is_osr(block),
            cold: function.is_cold(block),
            frequency: function.frequency(block),
        };
        let inst = |inst| FlatInst {
            operands: function.operands(inst).collect(),
            clobbers: function.clobbers(inst),
            safepoint: function.safepoint(inst),
            constant: function.is_constant(inst),
            attributes: function.attributes(inst),
        };
        let values = (0..function.num_values() as u32).map(Value::new);
        Self {
            bases: values
                .clone()
                .filter_map(|value| Some((value, function.base(value)?)))
                .collect(),
            hints: values
                .clone()
                .filter_map(|value| Some((value, function.hint(value)?)))
                .collect(),
            types: values.map(|value| function.value_type(value)).collect(),
            blocks: (0..function.num_blocks() as u32).map(Block::new).map(block).collect(),
            insts: (0..function.num_insts() as u32).map(Inst::new).map(inst).collect(),
            labels: function.labels().collect(),
        }
    }
}

impl Function for FlatFunction {
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_values(&self) -> usize {
        self.types.len()
    }

    fn value_type(&self, value: Value) -> Type {
        self.types[value.index()]
    }

    fn insts(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.blocks[block.index()].edges.iter().map(|&(to, _)| to)
    }

    fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.blocks[block.index()].phis.iter().copied()
    }

    fn phi_inputs(&self, block: Block, edge: usize) -> impl Iterator<Item = Value> {
        self.blocks[block.index()].edges[edge].1.iter().copied()
    }

    fn operands(&self, inst: Inst) -> impl Iterator<Item = Operand> {
        self.insts[inst.index()].operands.iter().copied()
    }

    fn clobbers(&self, inst: Inst) -> RegSet {
        self.insts[inst.index()].clobbers
    }

    fn safepoint(&self, inst: Inst) -> Safepoint {
        self.insts[inst.index()].safepoint
    }

    fn is_constant(&self, inst: Inst) -> bool {
        self.insts[inst.index()].constant
    }

    fn attributes(&self, inst: Inst) -> Attributes {
        self.insts[inst.index()].attributes
    }

    fn can_split(&self, block: Block, edge: usize) -> bool {
        self.blocks[block.index()].unsplittable.binary_search(&edge).is_err()
    }

    fn base(&self, value: Value) -> Option<Value> {
        self.bases.get(&value).copied()
    }

    fn hint(&self, value: Value) -> Option<Reg> {
        self.hints.get(&value).copied()
    }

    fn is_osr(&self, block: Block) -> bool {
        self.blocks[block.index()].osr
    }

    fn is_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].cold
    }

    fn frequency(&self, block: Block) -> Option<f32> {
        self.blocks[block.index()].frequency
    }

    fn labels(&self) -> impl Iterator<Item = Value> {
        self.labels.iter().copied()
    }
}
