//! The intervals in the client's terms, for tools such as the viewer.

use super::exact::LiveIntervals;
use crate::cfg::Cfg;
use crate::code::{Access, Code, Input};
use crate::collections::IdRange;
use crate::entities::InstId;
use crate::liveness::{LiveSet, Liveness};
use crate::lower::{base_entries_for_phis, base_entry};
use regproof_lir::{
    Block, FlatFunction, Function, Inst, InvalidFunction, Machine, Operand, Reg, Value,
};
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
    cfg: Cfg,
    code: Code,
    liveness: Liveness,
    intervals: LiveIntervals,
}

impl Intervals {
    /// Validates `function` and finds its intervals.
    pub fn new(machine: &Machine, function: &impl Function) -> Result<Self, InvalidFunction> {
        regproof_lir::validate(machine, function)?;
        let mut result = Self::default();
        let Self { cfg, code, liveness, intervals } = &mut result;
        cfg.build(function);
        code.build(machine, function, cfg);
        if code.needs_lowering && code.has_safepoints {
            let extended = with_bases(Input { machine, cfg, code }, function);
            code.build(machine, &extended, cfg);
        }
        liveness.build(cfg, code);
        intervals.build(Input { machine, cfg, code }, liveness);
        Ok(result)
    }

    /// The reachable blocks, in the order of their positions.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Block> {
        self.cfg.blocks.values().map(|block| block.client)
    }

    /// The positions of `block`, two for each instruction, unless it is unreachable.
    pub fn positions(&self, block: Block) -> Option<Range<u32>> {
        self.cfg.block_ids[block].map(|id| positions(self.code.blocks[id].insts))
    }

    /// The instruction at `position`, unless that is past the last.
    pub fn inst_at(&self, position: u32) -> Option<Inst> {
        self.code.insts.get(InstId::from_u32(position / 2)).map(|inst| inst.client)
    }

    /// The value that the chain of copies to `value` starts from, or else `value`.
    pub fn source(&self, value: Value) -> Value {
        self.code.representative(value)
    }

    /// The values that are live into `block`, leaving out its phis and all copies.
    pub fn live_in(&self, block: Block) -> impl Iterator<Item = Value> {
        let set = self.cfg.block_ids[block].map(|id| &self.liveness.live_in[id]);
        set.into_iter().flat_map(LiveSet::iter).map(|global| self.code.globals[global])
    }

    /// Where `value` is live, in order and with a hole between any two ranges. A phi's input is
    /// live to the end of the predecessor, and an unused output to the end of its instruction.
    pub fn ranges(&self, value: Value) -> impl Iterator<Item = Range<u32>> {
        let ranges = self.intervals.ranges_of(self.source(value));
        ranges.map(|range| range.start.as_u32()..range.end.as_u32())
    }

    /// The gaps between the ranges of `value`.
    pub fn holes(&self, value: Value) -> impl Iterator<Item = Range<u32>> {
        let pairs = self.ranges(value).zip(self.ranges(value).skip(1));
        pairs.map(|(before, after)| before.end..after.start)
    }

    /// The inputs and snapshot entries that read `value`, in the order of their instructions.
    /// An `unread` input counts. If the function has a safepoint, each read of a derived pointer is
    /// also a snapshot entry for its base.
    pub fn uses(&self, value: Value) -> impl Iterator<Item = Use> {
        let first = self.intervals.values[self.source(value)].first_use.expand();
        std::iter::successors(first, |&id| self.intervals.links[id].next_use.expand()).map(|id| {
            let used = self.code.operands[id];
            let position = used.inst.early() + u32::from(used.access == Access::LateUse);
            let inst = self.code.insts[used.inst].client;
            Use { position: position.as_u32(), inst, operand: self.code.constraints[id] }
        })
    }

    /// Where a clobber destroys `reg`, a register of the function's `machine`, in order.
    pub fn fixed_ranges(&self, machine: &Machine, reg: Reg) -> impl Iterator<Item = Range<u32>> {
        let aliases = machine.overlaps(reg);
        let clobbers =
            self.code.clobbers.values().filter(move |(_, regs)| regs.intersects(aliases));
        clobbers.map(|(inst, _)| inst.late().as_u32()..inst.end().as_u32())
    }

    /// The loops, each before those inside it.
    pub fn loops(&self) -> impl ExactSizeIterator<Item = LoopExtent> {
        self.cfg.loops.values().map(|inner| LoopExtent {
            header: self.cfg.blocks[inner.header()].client,
            positions: positions(self.code.insts_of(inner.blocks)),
            depth: inner.depth,
        })
    }
}

/// `function`, with a snapshot entry for the base wherever it reads a derived pointer.
fn with_bases(input: Input<'_>, function: &impl Function) -> FlatFunction {
    let mut extended = FlatFunction::copy_of(function);
    let source = |value| input.code.values[value].source;
    for block in input.cfg.blocks.values().map(|block| block.client) {
        let insts = function.insts(block);
        for inst in insts.iter() {
            let operands = &mut extended.insts[inst.index()].operands;
            operands
                .extend(function.operands(inst).filter_map(|it| base_entry(function, source, it)));
            if insts.last() == Some(inst) {
                operands.extend(base_entries_for_phis(function, input, block));
            }
        }
    }
    extended
}

fn positions(insts: IdRange<InstId>) -> Range<u32> {
    insts.start.early().as_u32()..insts.end.early().as_u32()
}
