//! The intervals in the client's terms, for tools such as the viewer.

use super::exact::LiveIntervals;
use crate::cfg::{Cfg, Forwarding};
use crate::code::{Access, Code, Input};
use crate::collections::IdRange;
use crate::entities::{InstId, LiveRange};
use crate::lower::{base_entries_for_phis, base_entry};
use regproof_lir::{
    Block, FlatFunction, Function, Inst, InvalidFunction, Machine, Operand, Reg, Value,
};
use std::ops::Range;
use std::sync::Arc;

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

/// The live intervals of a function. A clone takes constant time, and shares all with the original.
///
/// Methods panic on a value or block that the function does not have.
#[derive(Clone, Default)]
pub struct Intervals {
    tables: Arc<Tables>,
}

#[derive(Default)]
struct Tables {
    cfg: Cfg,
    code: Code,
    intervals: LiveIntervals,
}

impl Intervals {
    /// Validates `function` and finds its intervals.
    pub fn new(machine: &Machine, function: &impl Function) -> Result<Self, InvalidFunction> {
        regproof_lir::validate(machine, function)?;
        let mut result = Tables::default();
        let Tables { cfg, code, intervals } = &mut result;
        cfg.build(function, Forwarding::Keep);
        code.build(machine, function, cfg);
        if code.needs_lowering && code.has_safepoints {
            let extended = with_bases(Input { machine, cfg, code }, function);
            code.build(machine, &extended, cfg);
        }
        intervals.build(Input { machine, cfg, code });
        Ok(Self { tables: Arc::new(result) })
    }

    /// The reachable blocks, in the order of their positions.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Block> {
        self.tables.cfg.blocks.values().map(|block| block.client)
    }

    /// The positions of `block`, two for each instruction, unless it is unreachable.
    pub fn positions(&self, block: Block) -> Option<Range<u32>> {
        self.tables.cfg.block_ids[block].map(|id| positions(self.tables.code.blocks[id].insts))
    }

    /// The instruction at `position`, unless that is past the last.
    pub fn inst_at(&self, position: u32) -> Option<Inst> {
        self.tables.code.insts.get(InstId::from_u32(position / 2)).map(|inst| inst.client)
    }

    /// The value that the chain of copies to `value` starts from, or else `value`.
    pub fn source(&self, value: Value) -> Value {
        self.tables.code.representative(value)
    }

    /// The values that are live into `block`, leaving out its phis and all copies.
    pub fn live_in(&self, block: Block) -> impl Iterator<Item = Value> {
        let Tables { cfg, code, intervals } = &*self.tables;
        let id = cfg.block_ids[block].expand();
        id.into_iter().flat_map(|id| intervals.liveness.members(code, id))
    }

    /// Where `value` is live, in order and with a hole between any two ranges. A phi's input is
    /// live to the end of the predecessor, and an unused output to the end of its instruction.
    pub fn ranges(&self, value: Value) -> impl Iterator<Item = Range<u32>> {
        let (Tables { code, intervals, .. }, value) = (&*self.tables, self.source(value));
        let is_bridged = intervals.is_bridged(code, value);
        let block = move |range: LiveRange| code.insts[range.start.inst()].block;
        let is_hole = move |range| intervals.is_bridged_hole(code, value, block(range));
        intervals.ranges_of(value).flat_map(move |mut rest| {
            // Takes the blocks off the front of `rest` that are all holes, or that all are not.
            let mut take = move |holes: bool| {
                let start = rest.start;
                while !rest.is_empty() && is_hole(rest) == holes {
                    let block_end = code.blocks[block(rest)].insts.end.early();
                    rest.start = if is_bridged { block_end.min(rest.end) } else { rest.end };
                }
                start.as_u32()..rest.start.as_u32()
            };
            std::iter::from_fn(move || {
                take(true);
                Some(take(false)).filter(|range| !range.is_empty())
            })
        })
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
        let first = self.tables.intervals.values[self.source(value)].first_use.expand();
        std::iter::successors(first, |&id| self.tables.intervals.links[id].next_use.expand()).map(
            |id| {
                let used = self.tables.code.operands[id];
                let position = used.inst.early() + u32::from(used.access == Access::LateUse);
                let inst = self.tables.code.insts[used.inst].client;
                Use { position: position.as_u32(), inst, operand: self.tables.code.constraints[id] }
            },
        )
    }

    /// Where a clobber destroys `reg`, a register of the function's `machine`, in order.
    pub fn fixed_ranges(&self, machine: &Machine, reg: Reg) -> impl Iterator<Item = Range<u32>> {
        let aliases = machine.overlaps(reg);
        let clobbers =
            self.tables.code.clobbers.values().filter(move |(_, regs)| regs.intersects(aliases));
        clobbers.map(|(inst, _)| inst.late().as_u32()..inst.end().as_u32())
    }

    /// The loops, each before those inside it.
    pub fn loops(&self) -> impl ExactSizeIterator<Item = LoopExtent> {
        self.tables.cfg.loops.values().map(|inner| LoopExtent {
            header: self.tables.cfg.blocks[inner.header()].client,
            positions: positions(self.tables.code.insts_of(inner.blocks)),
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
