//! Liveness and live intervals: what the allocators run on.
//!
//! Reachable blocks are put in one order, in which each loop is contiguous. Each instruction then
//! has two positions: an even one, for early writes and for reads, and the next, for the other
//! writes and for late reads. A value's interval is the ranges of positions where it is live.
//! A copy has the interval of its source.
//!
//! The blocks' live sets are persistent, so neighbours share them, and ranges begin
//! and end where two sets differ.

pub(crate) mod code;
pub(crate) mod gather;
mod hull;
mod live_set;
pub(crate) mod liveness;
pub(crate) mod ranges;

#[doc(hidden)]
pub use live_set::LiveSet;

use crate::flow::Flow;
use crate::util::Span;
use code::{Access, Code};
use liveness::Liveness;
use ranges::Ranges;
use regproof_lir::{Block, Function, Inst, InvalidFunction, Machine, Operand, Reg, Value};
use std::ops::Range;

/// An operand that reads a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Use {
    /// When it is read.
    pub position: u32,
    /// The instruction.
    pub inst: Inst,
    /// The operand, with a copy replaced by its source.
    pub operand: Operand,
}

/// A loop: a target of a back edge, and its descendants in the depth-first search that reach such
/// an edge without leaving its subtree. It may have further entries.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoopExtent {
    /// The target of its back edges, and its first block.
    pub header: Block,
    /// The positions of its blocks, inner loops included.
    pub positions: Range<u32>,
    /// 1 for an outermost loop.
    pub depth: u32,
}

/// The live intervals of a function.
///
/// Methods panic on a value or block that the function does not have.
#[derive(Default)]
pub struct Intervals {
    pub(crate) flow: Flow,
    pub(crate) code: Code,
    pub(crate) liveness: Liveness,
    pub(crate) ranges: Ranges,
    /// Whether the algorithm and the slots go by hulls alone, and with no frequencies. Liveness and
    /// ranges are then found only for the sake of safepoints and labels.
    pub(crate) is_coarse: bool,
}

impl Intervals {
    /// Validates `function` and finds its intervals.
    pub fn new(machine: &Machine, function: &impl Function) -> Result<Self, InvalidFunction> {
        regproof_lir::validate(machine, function)?;
        let mut intervals = Self::default();
        intervals.build(machine, function, false);
        Ok(intervals)
    }

    pub(crate) fn build(&mut self, machine: &Machine, function: &impl Function, is_coarse: bool) {
        self.is_coarse = is_coarse;
        self.flow.build(function);
        if !is_coarse {
            self.flow.estimate(function);
        }
        self.code.build(machine, function, &self.flow);
        if is_coarse && !self.code.has_safepoints && function.labels().next().is_none() {
            return;
        }
        self.liveness.build(&self.flow, &self.code);
        self.ranges.build(machine.classes().len(), &self.flow, &self.code, &self.liveness);
    }

    /// The reachable blocks, in the order of their positions.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Block> {
        self.flow.nodes.iter().map(|node| node.block)
    }

    /// The positions of `block`, two for each instruction, unless it is unreachable.
    pub fn positions(&self, block: Block) -> Option<Range<u32>> {
        let steps = self.code.nodes.get(self.flow.node_of[block.index()] as usize)?.steps;
        Some(2 * steps.start..2 * steps.end)
    }

    /// The instruction at `position`, unless that is past the last.
    pub fn inst_at(&self, position: u32) -> Option<Inst> {
        self.code.steps.get(position as usize / 2).map(|step| step.inst)
    }

    /// The value that the chain of copies to `value` starts from, or else `value`.
    pub fn source(&self, value: Value) -> Value {
        self.code.values[value.index()].source
    }

    /// The values that are live into `block`, leaving out its phis and all copies.
    pub fn live_in(&self, block: Block) -> impl Iterator<Item = Value> {
        let set = self.liveness.live_in.get(self.flow.node_of[block.index()] as usize);
        set.into_iter().flat_map(LiveSet::iter).map(|number| self.code.crossing[number as usize])
    }

    /// Where `value` is live, in order and with a hole between any two ranges. A phi's input is
    /// live to the end of the predecessor, and an unused output to the end of its instruction.
    pub fn ranges(&self, value: Value) -> impl Iterator<Item = Range<u32>> {
        self.ranges.of(self.source(value)).map(|Span { start, end }| start..end)
    }

    /// The gaps between the ranges of `value`.
    pub fn holes(&self, value: Value) -> impl Iterator<Item = Range<u32>> {
        let ranges = self.ranges.of(self.source(value));
        ranges.clone().zip(ranges.skip(1)).map(|(before, after)| before.end..after.start)
    }

    /// The inputs and snapshot entries that read `value`, in the order of their instructions.
    pub fn uses(&self, value: Value) -> impl Iterator<Item = Use> {
        let mut next = self.ranges.heads[self.source(value).index()].read as usize;
        std::iter::from_fn(move || {
            let (mention, operand) = (self.code.mentions.get(next)?, self.code.operands[next]);
            next = self.ranges.after[next].read as usize;
            let position = 2 * mention.step + u32::from(mention.access == Access::LateRead);
            Some(Use { position, inst: self.code.steps[mention.step as usize].inst, operand })
        })
    }

    /// Where a clobber destroys `reg`, a register of the function's `machine`, in order.
    pub fn fixed_ranges(&self, machine: &Machine, reg: Reg) -> impl Iterator<Item = Range<u32>> {
        let shadow = machine.overlaps(reg);
        let destroying = self.code.clobbers.iter().filter(move |(_, regs)| regs.intersects(shadow));
        destroying.map(|&(step, _)| 2 * step + 1..2 * step + 2)
    }

    /// The loops, each before those inside it.
    pub fn loops(&self) -> impl ExactSizeIterator<Item = LoopExtent> {
        self.flow.loops.iter().map(|inner| {
            let steps = self.steps_of(inner.nodes);
            let header = self.flow.nodes[inner.nodes.start as usize].block;
            LoopExtent { header, positions: 2 * steps.start..2 * steps.end, depth: inner.depth }
        })
    }

    /// Whether `value`, as far as the slots know, is live into `node`.
    #[inline]
    pub(crate) fn may_be_live_in(&self, node: usize, value: Value) -> bool {
        if self.is_coarse {
            let (info, start) =
                (&self.code.values[value.index()], self.code.nodes[node].steps.start);
            return info.crosses()
                && (info.node as usize) < node
                && self.hull(value).end > 2 * start;
        }
        self.liveness.is_live_in(&self.code, node, value)
    }

    /// The steps of some consecutive nodes.
    pub(crate) fn steps_of(&self, nodes: Span) -> Span {
        let start = self.code.nodes[nodes.start as usize].steps.start;
        Span { start, end: self.code.nodes[nodes.end as usize - 1].steps.end }
    }
}
