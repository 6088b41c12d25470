//! The machine and the source, as ops on cells: `docs/correctness.md` in executable form.
//!
//! Besides registers, memory and values there are *ghosts*, cells that only remember something: what the
//! caller left in a saved register, the inputs of a `pure` instruction, or a slot at a first return.

mod access;
mod caller;
mod instruction;
mod moves;
mod watch;

use super::Definitions;
use super::cells::{Cells, Extent, row};
use super::certificate::Plan;
use super::fault::{FUNCTION, Fault, Item, Part, Verdict, certified, item, require};
use super::input::{Input, NONE, Span};
use super::mask::{EMPTY, Mask};
use super::program::{Block, Cause, Edge, Kind, MAX_OPS, Program};
use crate::ErrorKind;
use crate::array::Array;
use watch::Watch;

#[derive(Debug, Default)]
pub struct Model {
    pub cells: Cells,
    pub program: Program,
    /// Where the granules of each value start, and where the last ends.
    pub values: Array<u32>,
    /// For each value that is remade, where the ghosts of its instruction's inputs start.
    pure_inputs: Array<u32>,
    /// Ghosts that hold the sources of moves and copies that happen at once.
    staging: Extent,
    /// The first ghosts of two rows that run beside the registers and beside memory: what the caller left
    /// in each granule, and whether the entry has declared each.
    callers: u32,
    declared: u32,
    /// The units that the caller must get back by the allocation's own moves, and the scratch ones.
    owed: Mask,
    scratch: Mask,
    /// For each block and edge, its position in the program.
    positions: Array<u32>,
    /// The units that may hold something, and the granules of the outgoing area that may.
    occupied: Mask,
    outgoing: Array<Extent>,
    /// Whether the outgoing area may also hold something from an earlier block.
    inherits_outgoing: bool,
    collections: u32,
    watch: Watch,
    /// What the next ops stand for.
    site: Item,
    cause: Cause,
    traced: bool,
}

impl Model {
    pub fn lower(&mut self, input: &Input, known: &Definitions, plan: &Plan) -> Verdict {
        self.program.blocks.truncate(0);
        self.program.edges.truncate(0);
        self.program.passed.truncate(0);
        self.program.ops.truncate(0);
        self.collections = 0;
        self.add_cells(input, known)?;
        self.watch.reset(input, &self.cells);
        self.positions.reset(input.blocks.len() + input.edges.len(), NONE);
        certified(plan.nodes.len() != 0)?;
        for position in 1..plan.nodes.len() {
            self.positions[plan.nodes[position].origin] = position;
        }
        for position in 0..plan.nodes.len() {
            let node = plan.nodes[position];
            let (ops, edges) = (self.program.ops.len(), self.program.edges.len());
            self.occupied = self.cells.tracked.minus(self.scratch);
            self.outgoing.truncate(0);
            self.inherits_outgoing = known.keeps_outgoing;
            let mut phis = 0;
            if position == 0 {
                self.caller(input, known)?;
            } else if node.origin < input.blocks.len() {
                phis = self.block(input, known, node.origin)?;
            } else {
                self.edge_block(input, known, node.origin - input.blocks.len())?;
            }
            self.program.blocks.push(Block {
                ops: Span { start: ops, end: self.program.ops.len() },
                phis,
                edges: Span { start: edges, end: self.program.edges.len() },
                end: node.end,
                last: node.last,
                collections: self.collections,
            });
        }
        self.find_next_writes();
        Ok(())
    }

    fn add_cells(&mut self, input: &Input, known: &Definitions) -> Verdict {
        let (lanes, memory) = (self.cells.lanes, self.cells.memory);
        self.program.storage_end = memory.end * lanes;
        self.values.truncate(0);
        for value in 0..known.values.len() {
            let len = self.cells.granules(known.values[value].size as u32)?;
            self.values.push(self.cells.add(len as u64)?);
        }
        self.values.push(self.cells.count);
        self.add_pure_inputs(input, known)?;
        self.callers = self.cells.add(memory.start as u64)?;
        self.declared =
            self.cells.add(if known.incoming_size == 0 { 0 } else { memory.len() as u64 })?;
        let first = self.cells.add(known.twice.len() as u64 * memory.len() as u64)?;
        self.program.snapshots = Span { start: first * lanes, end: self.cells.count * lanes };
        self.staging = row(self.cells.count, 0);
        let prologue = &input.prologue;
        let owed = input.units(input.machine.saved).minus(input.units(prologue.saved));
        self.owed = if prologue.has_saved { owed } else { EMPTY };
        self.scratch = input.units(input.machine.scratch);
        Ok(())
    }

    /// Returns how many of its ops are phis.
    fn block(&mut self, input: &Input, known: &Definitions, number: u32) -> Result<u32, Fault> {
        let (block, first) = (input.blocks[number], self.program.ops.len());
        for phi in block.phis.start..block.phis.end {
            self.stand_for(item(Part::Phi, phi), Cause::Own);
            self.traced = input.value_type(input.phis[phi]).traced;
            self.fill(Kind::Phi, self.value(input.phis[phi]));
        }
        let phis = self.program.ops.len() - first;
        if block.is_entry || known.starts_with_given[number] {
            self.arrive(input, block.insts.start)?;
        }
        for inst in block.insts.start..block.insts.end {
            self.moves(input, known, input.insts[inst].moves)?;
            if input.ranges.len() != 0 {
                self.labels(input, known, inst)?;
            }
            self.instruction(input, known, inst, block.is_entry && inst == block.insts.start)?;
            require(self.program.ops.len() < MAX_OPS, ErrorKind::TooLarge, FUNCTION)?;
        }
        let terminator = item(Part::Inst, block.insts.end - 1);
        if block.edges.len() != 0 {
            self.may_return_again(known, terminator, NONE);
        } else if !input.insts[terminator.index].no_return {
            self.give_back(terminator);
        }
        self.watch.end_block(self.program.ops.len());
        for edge in block.edges.start..block.edges.end {
            if input.edges[edge].moves.len() == 0 {
                self.edge(input, edge)?;
            } else {
                self.lead_to(input.blocks.len() + edge)?;
            }
        }
        Ok(phis)
    }

    /// The block that is added on an edge: its moves, and a jump.
    fn edge_block(&mut self, input: &Input, known: &Definitions, edge: u32) -> Verdict {
        self.moves(input, known, input.edges[edge].moves)?;
        self.expire(item(Part::Edge, edge), false)?;
        self.may_return_again(known, item(Part::Edge, edge), NONE);
        require(self.program.ops.len() < MAX_OPS, ErrorKind::TooLarge, FUNCTION)?;
        self.edge(input, edge)
    }

    #[inline]
    fn edge(&mut self, input: &Input, number: u32) -> Verdict {
        let edge = input.edges[number];
        self.lead_to(edge.target)?;
        for at in edge.passed.start..edge.passed.end {
            let (value, lanes) = (self.value(input.passed[at]), self.cells.lanes);
            for cell in value.first * lanes..(value.first + value.len) * lanes {
                self.program.passed.push(cell);
            }
            require(self.program.passed.len() < MAX_OPS, ErrorKind::TooLarge, FUNCTION)?;
        }
        Ok(())
    }

    #[inline]
    fn lead_to(&mut self, origin: u32) -> Verdict {
        let target = self.positions[origin];
        self.program.edges.push(Edge { target, passed: self.program.passed.len() });
        certified(target != NONE)
    }

    fn find_next_writes(&mut self) {
        let program = &mut self.program;
        program.first_writes.reset(self.cells.count * self.cells.lanes, NONE);
        program.next_writes.reset(program.ops.len(), NONE);
        let mut block = program.blocks.len();
        while block > 0 {
            block -= 1;
            let mut index = program.blocks[block].ops.end;
            while index > program.blocks[block].ops.start {
                index -= 1;
                let op = program.ops[index];
                let next = program.first_writes[op.cell];
                program.next_writes[index] = next;
                program.first_writes[op.cell] = if op.writes() { block } else { next };
            }
        }
    }
}
