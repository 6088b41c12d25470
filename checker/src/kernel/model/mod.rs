//! The machine and the source, as ops on cells: `docs/correctness.md` in executable form.
//!
//! Besides registers, memory and values there are *ghosts*, cells that only remember something: what the
//! caller left in a saved register, the inputs of a `pure` instruction, or a slot at a first return.

mod access;
mod caller;
mod ghosts;
mod instruction;
mod moves;
mod renaming;
mod safepoint;
mod watch;

use super::Definitions;
use super::cells::{Cells, Extent};
use super::certificate::Plan;
use super::fault::{FUNCTION, Fault, Part, Verdict, certified, item, require};
use super::input::{Input, NO_RETURN, NONE, Span};
use super::mask::Mask;
use super::program::{Block, Cause, Edge, Kind, MAX_OPS, Program, own};
use crate::ErrorKind;
use crate::array::Array;
use watch::Watch;

#[derive(Debug, Default)]
pub struct Model {
    pub cells: Cells,
    pub program: Program,
    pub values: Array<Extent>,
    /// For each value that is remade, where the ghosts of its instruction's inputs start.
    pure_inputs: Array<u32>,
    /// The first ghosts of two rows that run beside the registers and beside memory: what the caller left
    /// in each cell, and whether the entry has declared each.
    callers: u32,
    declared: u32,
    /// The units that the caller must get back by the allocation's own moves, and the scratch ones.
    owed: Mask,
    scratch: Mask,
    /// For each block and edge, its position in the program.
    positions: Array<u32>,
    /// Whether the allocation names a scratch register, and whether one may hold something now.
    has_scratch: bool,
    holds_scratch: bool,
    /// The cells of the outgoing area that may hold something.
    outgoing: Array<Extent>,
    /// The present block, and for each cell the latest op that writes it.
    block: u32,
    last_writes: Array<u32>,
    collections: u32,
    watch: Watch,
}

impl Model {
    pub fn lower(&mut self, input: &Input, known: &Definitions, plan: &Plan) -> Verdict {
        self.program.blocks.truncate(0);
        self.program.edges.truncate(0);
        self.program.passed.truncate(0);
        self.program.ops.truncate(0);
        self.collections = 0;
        self.add_cells(input, known)?;
        self.program.first_writes.reset(self.cells.count, NONE);
        self.last_writes.reset(self.cells.count, NONE);
        self.watch.reset(input, &self.cells);
        self.positions.reset(input.blocks.len().strict_add(input.edges.len()), NONE);
        certified(plan.nodes.len() != 0)?;
        for position in 1..plan.nodes.len() {
            self.positions[plan.nodes[position].origin] = position;
        }
        for position in 0..plan.nodes.len() {
            let node = plan.nodes[position];
            self.block = position;
            let (ops, edges) = (self.program.ops.len(), self.program.edges.len());
            // Every block ends with an instruction, but that may keep the outgoing area.
            self.holds_scratch = false;
            self.outgoing.truncate(0);
            if known.keeps_outgoing {
                self.outgoing.push(self.cells.outgoing);
            }
            let mut phis = 0;
            if position == 0 {
                self.caller(input, known)?;
                self.entries(input)?;
            } else if input.blocks.has(node.origin) {
                phis = self.block(input, known, node.origin)?;
            } else {
                self.edge_block(input, known, node.origin.strict_sub(input.blocks.len()))?;
            }
            require(
                !self.program.ops.has(MAX_OPS) && !self.program.passed.has(MAX_OPS),
                ErrorKind::TooLarge,
                FUNCTION,
            )?;
            self.program.blocks.push(Block {
                ops: Span { start: ops, end: self.program.ops.len() },
                phis,
                edges: Span { start: edges, end: self.program.edges.len() },
                end: node.end,
                last: node.last,
                collections: self.collections,
            });
        }
        Ok(())
    }

    /// The caller leads to each entry.
    fn entries(&mut self, input: &Input) -> Verdict {
        for block in 0..input.blocks.len() {
            if input.blocks[block].is_entry {
                self.lead_to(block)?;
            }
        }
        Ok(())
    }

    /// Returns how many of its ops are phis.
    fn block(&mut self, input: &Input, known: &Definitions, number: u32) -> Result<u32, Fault> {
        let (block, first) = (input.blocks[number], self.program.ops.len());
        for phi in block.phis.start..block.phis.end {
            let value = input.phis[phi];
            self.fill(
                Kind::Phi,
                self.values[value],
                own(item(Part::Phi, phi)).of(input.values[value].ty),
            );
        }
        let phis = self.program.ops.len().strict_sub(first);
        if block.is_entry || known.starts_with_given[number] {
            self.arrive(input, block.insts.start)?;
        }
        for inst in block.insts.start..block.insts.end {
            if input.insts[inst].moves.len() != 0 {
                self.moves(input, known, input.insts[inst].moves)?;
            }
            if input.ranges.len() != 0 {
                self.labels(input, known, inst)?;
            }
            self.instruction(input, known, inst, block.is_entry && inst == block.insts.start)?;
        }
        self.end_block(input, known, number)?;
        Ok(phis)
    }

    /// What follows the block's last instruction: a return, or its edges.
    #[inline(always)]
    fn end_block(&mut self, input: &Input, known: &Definitions, number: u32) -> Verdict {
        let block = input.blocks[number];
        let terminator = item(Part::Inst, block.insts.end.strict_sub(1));
        if block.edges.len() != 0 {
            self.may_return_again(known, terminator, NONE);
        } else if !input.insts[terminator.index].has(NO_RETURN) {
            self.for_owed(Kind::Read, self.owed, own(terminator).because(Cause::Return));
        }
        self.watch.end_block(self.program.ops.len());
        for edge in block.edges.start..block.edges.end {
            if input.edges[edge].moves.len() == 0 {
                self.edge(input, edge)?;
            } else {
                self.lead_to(input.blocks.len().strict_add(edge))?;
            }
        }
        Ok(())
    }

    /// The block that is added on an edge: its moves, and a jump.
    fn edge_block(&mut self, input: &Input, known: &Definitions, edge: u32) -> Verdict {
        self.moves(input, known, input.edges[edge].moves)?;
        self.expire(item(Part::Edge, edge), false)?;
        self.may_return_again(known, item(Part::Edge, edge), NONE);
        self.edge(input, edge)
    }

    #[inline(always)]
    fn edge(&mut self, input: &Input, number: u32) -> Verdict {
        let edge = input.edges[number];
        self.lead_to(edge.target)?;
        for at in edge.passed.start..edge.passed.end {
            let value = self.values[input.passed[at]];
            for cell in value.first..value.at(value.len) {
                self.program.passed.push(cell);
            }
        }
        Ok(())
    }

    #[inline]
    fn lead_to(&mut self, origin: u32) -> Verdict {
        let target = self.positions[origin];
        self.program.edges.push(Edge { target, passed: self.program.passed.len() });
        certified(target != NONE)
    }
}
