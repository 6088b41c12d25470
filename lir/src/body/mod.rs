//! A function that owns its parts, in flat arrays.

mod parts;

pub use parts::{Clobber, Input, Literal, Opcode};

#[cfg(feature = "isa")]
use crate::opcode::{Cond, Op};
use crate::span::Span;
use crate::{
    Attributes, Block, Function, Inst, InstRange, Names, Operand, Place, Reg, RegSet, Safepoint,
    Type, Value,
};
use alloc::{boxed::Box, collections::BTreeMap, format, string::String, vec::Vec};

/// A position in [`Body::strings`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Symbol(pub u32);

/// An [`Opcode`] as it is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Code {
    Opaque(Symbol),
    #[cfg(feature = "isa")]
    Executable(Op, Option<Cond>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct BlockData {
    pub number: u32,
    pub insts: InstRange,
    pub phis: Span,
    pub edges: Span,
    pub frequency: Option<f32>,
    pub cold: bool,
    pub osr: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct InstData {
    pub code: Code,
    pub operands: Span,
    pub literals: Span,
    /// A position in [`Body::clobbers`].
    pub clobbers: u32,
    pub safepoint: Safepoint,
    pub constant: bool,
    pub attributes: Attributes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LiteralData {
    pub literal: Literal,
    /// How many value inputs come before it.
    pub after: u32,
    /// How the text wrote it.
    pub spelling: Option<Symbol>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct EdgeData {
    pub from: Block,
    pub to: Block,
    /// In [`Body::passed`]: a value for each phi of the target.
    pub passed: Span,
    pub can_split: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PhiData {
    pub block: Block,
    pub value: Value,
    /// In [`Body::phi_edges`].
    pub inputs: Span,
}

/// Why the pieces of a body do not fit together.
#[cfg_attr(not(feature = "text"), expect(dead_code, reason = "only the reader shows the place"))]
pub(crate) struct Unlinked {
    pub place: Place,
    /// For a phi, the input at fault, by its position among all the phi inputs given.
    pub phi_input: Option<usize>,
    pub message: String,
}

/// A [`Function`] with its opcodes, literals and names: all that its text says, but for the
/// allocation. [`FunctionBuilder`](crate::FunctionBuilder) and [`text::parse`](crate::text::parse)
/// make one.
///
/// Instructions are numbered in the order of their blocks. Operands that were read from text come
/// in its order: outputs, inputs, temps, snapshot entries.
#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    pub(crate) name: String,
    pub(crate) value_types: Vec<Type>,
    pub(crate) value_numbers: Vec<u32>,
    pub(crate) blocks: Vec<BlockData>,
    pub(crate) insts: Vec<InstData>,
    pub(crate) operands: Vec<Operand>,
    pub(crate) literals: Vec<LiteralData>,
    /// The distinct clobber lists. The first is empty.
    pub(crate) clobbers: Vec<(RegSet, Vec<Clobber>)>,
    pub(crate) edges: Vec<EdgeData>,
    pub(crate) passed: Vec<Value>,
    pub(crate) phis: Vec<PhiData>,
    /// For each phi input, in the order given, its position in `edges`.
    pub(crate) phi_edges: Vec<u32>,
    pub(crate) labels: Vec<(Symbol, Value)>,
    pub(crate) bases: BTreeMap<Value, Value>,
    pub(crate) hints: BTreeMap<Value, Reg>,
    pub(crate) strings: Vec<Box<str>>,
    /// The names that were given for messages.
    pub(crate) value_names: BTreeMap<Value, String>,
    pub(crate) block_names: BTreeMap<Block, String>,
}

impl Body {
    /// The function's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The blocks, in order.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + use<> {
        (0..self.blocks.len() as u32).map(Block::new)
    }

    /// The block that `inst` is in. It takes logarithmic time.
    pub fn block_of(&self, inst: Inst) -> Block {
        let after = self.blocks.partition_point(|b| b.insts.indices().start <= inst.index());
        Block::new(after as u32 - 1)
    }

    /// The `N` of the `vN` that the text form calls `value`.
    #[inline]
    pub fn value_number(&self, value: Value) -> u32 {
        self.value_numbers.get(value.index()).copied().unwrap_or(value.index() as u32)
    }

    /// The `N` of the `bN` that the text form calls `block`.
    #[inline]
    pub fn block_number(&self, block: Block) -> u32 {
        self.blocks.get(block.index()).map_or(block.index() as u32, |data| data.number)
    }

    /// How many debug labels there are.
    pub fn num_labels(&self) -> usize {
        self.labels.len()
    }

    /// The instructions at these `positions` in `block`. A range that leaves its block is made to
    /// leave the function, so that the checker sees the fault and does not take it for a range of
    /// another block.
    ///
    /// For regproof's own crates: it may change in any release.
    pub fn range_in(&self, block: Block, positions: core::ops::Range<u32>) -> InstRange {
        let block = self.insts(block).indices();
        let (first, length) = (block.start as u32, block.len() as u32);
        if positions.end <= length {
            InstRange::new(first + positions.start, first + positions.end)
        } else {
            InstRange::new(first + positions.start.min(length - 1), self.num_insts() as u32 + 1)
        }
    }

    /// The name of the debug label at this position.
    pub fn label_name(&self, label: u32) -> &str {
        self.string(self.labels[label as usize].0)
    }

    /// What `inst` does.
    #[inline]
    pub fn opcode(&self, inst: Inst) -> Opcode<'_> {
        match self.insts[inst.index()].code {
            Code::Opaque(name) => Opcode::Opaque(self.string(name)),
            #[cfg(feature = "isa")]
            Code::Executable(op, cond) => Opcode::Executable(op, cond),
        }
    }

    /// The function that an executable `inst` calls, or bails out to.
    pub fn named_function(&self, inst: Inst) -> Option<&str> {
        let literals = &self.literals[self.insts[inst.index()].literals.range()];
        let name = literals.iter().find(|data| data.literal == Literal::Function)?.spelling?;
        Some(self.string(name))
    }

    /// The functions that any instruction calls or bails out to, with repeats.
    #[cfg(feature = "text")]
    pub(crate) fn named_functions(&self) -> impl Iterator<Item = &str> {
        let named = self.literals.iter().filter(|data| data.literal == Literal::Function);
        named.filter_map(|data| Some(self.string(data.spelling?)))
    }

    /// The operands of `inst`.
    #[inline]
    pub fn operand_slice(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.insts[inst.index()].operands.range()]
    }

    /// The inputs of `inst`, with the literals in their places.
    pub fn inputs(&self, inst: Inst) -> impl Iterator<Item = Input> {
        self.spelled_inputs(inst).map(|(input, _)| input)
    }

    /// The clobbers of `inst`, as they were listed.
    #[inline]
    pub fn clobber_list(&self, inst: Inst) -> &[Clobber] {
        &self.clobbers[self.insts[inst.index()].clobbers as usize].1
    }

    /// The predecessor and the value of each input of phi number `phi` of `block`, as listed.
    pub fn phi_sources(&self, block: Block, phi: usize) -> impl Iterator<Item = (Block, Value)> {
        self.edges_of_phi(block, phi).iter().map(move |&edge| {
            let edge = self.edges[edge as usize];
            (edge.from, self.passed[edge.passed.range()][phi])
        })
    }

    /// Whether `inst` has no operand, clobber or safepoint.
    #[cfg(feature = "isa")]
    pub(crate) fn touches_nothing(&self, inst: Inst) -> bool {
        self.operand_slice(inst).is_empty()
            && self.clobbers(inst).is_empty()
            && self.safepoint(inst) == Safepoint::No
    }

    pub(crate) fn edges_of_phi(&self, block: Block, phi: usize) -> &[u32] {
        &self.phi_edges[self.phis[self.blocks[block.index()].phis.range()][phi].inputs.range()]
    }

    /// The source of the edge at this position in `edges`, and its position among the successors.
    #[cfg(feature = "text")]
    pub(crate) fn edge_source(&self, edge: u32) -> (Block, u32) {
        let from = self.edges[edge as usize].from;
        (from, edge - self.blocks[from.index()].edges.start)
    }

    /// The same as [`inputs`](Self::inputs), each literal with its spelling in the text, if it has one.
    #[inline]
    pub fn spelled_inputs(&self, inst: Inst) -> impl Iterator<Item = (Input, Option<&str>)> {
        let mut literals = &self.literals[self.insts[inst.index()].literals.range()];
        let mut values = self.operands(inst).enumerate().filter(|(_, op)| op.role().is_input());
        let mut seen = 0;
        core::iter::from_fn(move || match literals {
            [next, rest @ ..] if next.after <= seen => {
                literals = rest;
                Some((Input::Literal(next.literal), next.spelling.map(|s| self.string(s))))
            }
            _ => {
                seen += 1;
                values.next().map(|(at, operand)| (Input::Operand(at, operand), None))
            }
        })
    }

    #[inline]
    fn string(&self, symbol: Symbol) -> &str {
        &self.strings[symbol.0 as usize]
    }
}

impl Function for Body {
    #[inline]
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    #[inline]
    fn num_values(&self) -> usize {
        self.value_types.len()
    }

    #[inline]
    fn value_type(&self, value: Value) -> Type {
        self.value_types[value.index()]
    }

    #[inline]
    fn insts(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    #[inline]
    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.edges[self.blocks[block.index()].edges.range()].iter().map(|edge| edge.to)
    }

    #[inline]
    fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.phis[self.blocks[block.index()].phis.range()].iter().map(|phi| phi.value)
    }

    #[inline]
    fn phi_inputs(&self, block: Block, edge: usize) -> impl Iterator<Item = Value> {
        let edge = self.edges[self.blocks[block.index()].edges.range()][edge];
        self.passed[edge.passed.range()].iter().copied()
    }

    #[inline]
    fn operands(&self, inst: Inst) -> impl Iterator<Item = Operand> {
        self.operand_slice(inst).iter().copied()
    }

    #[inline]
    fn clobbers(&self, inst: Inst) -> RegSet {
        match self.insts[inst.index()].clobbers {
            0 => RegSet::EMPTY,
            list => self.clobbers[list as usize].0,
        }
    }

    #[inline]
    fn safepoint(&self, inst: Inst) -> Safepoint {
        self.insts[inst.index()].safepoint
    }

    #[inline]
    fn is_constant(&self, inst: Inst) -> bool {
        self.insts[inst.index()].constant
    }

    #[inline]
    fn attributes(&self, inst: Inst) -> Attributes {
        self.insts[inst.index()].attributes
    }

    #[inline]
    fn can_split(&self, block: Block, edge: usize) -> bool {
        self.edges[self.blocks[block.index()].edges.range()][edge].can_split
    }

    #[inline]
    fn base(&self, value: Value) -> Option<Value> {
        self.bases.get(&value).copied()
    }

    #[inline]
    fn hint(&self, value: Value) -> Option<Reg> {
        self.hints.get(&value).copied()
    }

    #[inline]
    fn is_osr(&self, block: Block) -> bool {
        self.blocks[block.index()].osr
    }

    #[inline]
    fn is_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].cold
    }

    #[inline]
    fn frequency(&self, block: Block) -> Option<f32> {
        self.blocks[block.index()].frequency
    }

    #[inline]
    fn labels(&self) -> impl Iterator<Item = Value> {
        self.labels.iter().map(|&(_, value)| value)
    }
}

impl Names for Body {
    fn value_name(&self, value: Value) -> String {
        let given = self.value_names.get(&value).cloned();
        given.unwrap_or_else(|| format!("v{}", self.value_number(value)))
    }

    fn block_name(&self, block: Block) -> String {
        let given = self.block_names.get(&block).cloned();
        given.unwrap_or_else(|| format!("b{}", self.block_number(block)))
    }

    /// The block and the position in it, as in `b2:0`.
    fn inst_name(&self, inst: Inst) -> String {
        if inst.index() >= self.insts.len() {
            return ().inst_name(inst);
        }
        let block = self.block_of(inst);
        let position = inst.index() - self.insts(block).indices().start;
        format!("{}:{position}", self.block_name(block))
    }
}
