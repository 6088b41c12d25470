//! One run from the caller to a read that fails, and what each cell holds along it.

use super::Explainer;
use super::path::Leg;
use crate::kernel::fault::Part;
use crate::kernel::input::{NONE, Span};
use crate::kernel::program::{Cause, Kind, Op, Program};
use alloc::collections::VecDeque;
use alloc::vec::Vec;

/// Just before an op of one visit to a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time {
    pub visit: usize,
    pub op: u32,
}

impl Time {
    /// Just after the same op.
    pub fn next(self) -> Self {
        Self { op: self.op + 1, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Visit {
    pub block: u32,
    pub ops: Span,
    /// Where the cells for its phis start in `Program::passed`.
    pub passed: u32,
}

/// What a cell holds.
#[derive(Clone, Copy, Default)]
pub struct Bits {
    /// Equal for equal bits. It is 0 if nothing has written the cell.
    pub token: u64,
    /// The op that made them.
    pub maker: u32,
    /// How many collections there had been when they were last right as a pointer.
    pub epoch: u32,
    /// Higher for a cell that was written later.
    pub written: u64,
}

pub struct State {
    pub cells: Vec<Bits>,
    pub collections: u32,
}

impl State {
    pub fn at(&self, cell: u32) -> Bits {
        self.cells[cell as usize]
    }

    /// Whether a read of the bits `token`, of a pointer if `traced`, would find them in `cell`.
    pub fn has(&self, cell: u32, token: u64, traced: bool) -> bool {
        let bits = self.at(cell);
        token != 0 && bits.token == token && (!traced || bits.epoch == self.collections)
    }
}

pub struct Trace<'a> {
    pub explainer: &'a Explainer<'a>,
    pub program: &'a Program,
    /// The first is to the caller's block.
    pub visits: Vec<Visit>,
    /// That of the read.
    pub end: Time,
}

impl<'a> Trace<'a> {
    /// The run that comes from the caller by a shortest path, and then takes `legs`, which are not empty.
    pub fn new(explainer: &'a Explainer<'a>, legs: &[Leg]) -> Self {
        let program = explainer.kernel.program();
        let visit = |block: u32, passed| Visit { block, ops: program.blocks[block].ops, passed };
        let earlier = legs.iter().skip(1).map(|leg| leg.passed).chain([0]);
        let mut visits =
            Vec::from_iter(legs.iter().zip(earlier).map(|(leg, passed)| visit(leg.block, passed)));
        let arrivals = shortest_arrivals(program);
        while let Some(first) = visits.last_mut().filter(|first| first.block != 0) {
            let (from, passed) = arrivals[first.block as usize];
            first.passed = passed;
            visits.push(visit(from, 0));
        }
        visits[0].ops.end = legs[0].op;
        visits.reverse();
        Self { explainer, program, end: Time { visit: visits.len() - 1, op: legs[0].op }, visits }
    }

    pub fn op(&self, time: Time) -> Op {
        self.program.ops[time.op]
    }

    pub fn start_of(&self, visit: usize) -> Time {
        Time { visit, op: self.visits[visit].ops.start }
    }

    /// Whether the two ops are of one run of one move, operand or instruction.
    pub fn is_same_step(&self, a: Time, b: Time) -> bool {
        let [first, second] = [a, b].map(|time| self.op(time));
        a.visit == b.visit && (first.part, first.index) == (second.part, second.index)
    }

    /// Just after the ops that follow one another for the step of `time`.
    pub fn after_step(&self, time: Time) -> Time {
        let end = self.visits[time.visit].ops.end;
        let is_later = |&op: &u32| !self.is_same_step(time, Time { op, ..time });
        Time { op: (time.op..end).find(is_later).unwrap_or(end), ..time }
    }

    /// The latest write to `cell` before `time`, unless it is in a visit before that of `limit`.
    pub fn last_write(&self, cell: u32, time: Time, limit: Time) -> Option<Time> {
        (limit.visit..=time.visit).rev().find_map(|visit| {
            let ops = self.visits[visit].ops;
            let end = if visit == time.visit { time.op } else { ops.end };
            let write = self.explainer.versions().around(cell, end, false).0?;
            (write.op >= ops.start).then_some(Time { visit, op: write.op })
        })
    }

    /// The writes that bring the read's value from its definition, through copies and phis. The first makes
    /// its bits, unless nothing on this run does.
    pub fn lineage(&self) -> Vec<Time> {
        let (mut writes, mut cell, mut time) = (Vec::new(), self.op(self.end).cell, self.end);
        while let Some(write) = self.last_write(cell, time, Time::default()) {
            writes.push(write);
            let (op, visit) = (self.op(write), self.visits[write.visit]);
            (cell, time) = match op.kind {
                Kind::Copy => (op.from, write),
                Kind::Phi => (
                    self.program.passed[visit.passed + write.op - visit.ops.start],
                    self.start_of(write.visit),
                ),
                _ => break,
            };
        }
        writes.reverse();
        writes
    }

    pub fn state_at(&self, time: Time) -> State {
        self.replay(time, |_, _, _| {})
    }

    /// Runs the ops before `until`. `observe` sees each but the phis, with the state after it.
    pub fn replay(&self, until: Time, mut observe: impl FnMut(Time, Op, &State)) -> State {
        let program = self.program;
        let cells = alloc::vec![Bits::default(); program.first_writes.0.len()];
        let (mut state, mut clock) = (State { cells, collections: 0 }, 0);
        let mut passed = Vec::new();
        for (number, visit) in self.visits[..=until.visit].iter().enumerate() {
            let end = if number == until.visit { until.op } else { visit.ops.end };
            let phis = program.blocks[visit.block].phis;
            passed.clear();
            passed.extend((0..phis).map(|phi| state.at(program.passed[visit.passed + phi])));
            for (index, &op) in program.ops.each(visit.ops.start, end) {
                clock += 1;
                let new = Bits { token: clock, maker: index, epoch: state.collections, written: 0 };
                let bits = match op.kind {
                    Kind::Read | Kind::Keep => None,
                    Kind::Collect => {
                        state.collections += 1;
                        None
                    }
                    Kind::Phi => Some(passed[(index - visit.ops.start) as usize]),
                    Kind::Copy | Kind::Restore => Some(self.copied(&state, op)),
                    Kind::Spare if state.at(op.cell).token == state.at(op.from).token => None,
                    Kind::Fresh | Kind::Destroy | Kind::Undefine | Kind::Spare => Some(new),
                };
                if let Some(bits) = bits {
                    state.cells[op.cell as usize] = Bits { written: clock, ..bits };
                }
                if op.kind != Kind::Phi {
                    observe(Time { visit: number, op: index }, op, &state);
                }
            }
        }
        state
    }

    /// What `op` copies. A value's own cells are never stale, and a slot outlasts the collection that
    /// stands for a second return.
    fn copied(&self, state: &State, op: Op) -> Bits {
        let bits = state.at(op.from);
        let is_from_place = op.from < self.program.storage_end
            || op.part == Part::Move && op.from >= self.explainer.kernel.cells().count;
        let epoch = match op.cause {
            Cause::SecondReturn if op.kind == Kind::Restore => {
                state.collections.min(bits.epoch + 1)
            }
            _ if is_from_place => bits.epoch,
            _ => state.collections,
        };
        Bits { epoch, ..bits }
    }
}

/// For each block, the one before it on a shortest path from the caller, and where that edge's cells start.
fn shortest_arrivals(program: &Program) -> Vec<(u32, u32)> {
    let mut arrivals = alloc::vec![(NONE, 0); program.blocks.0.len()];
    let mut queue = VecDeque::from([0]);
    while let Some(block) = queue.pop_front() {
        let edges = program.blocks[block].edges;
        for (_, edge) in program.edges.each(edges.start, edges.end) {
            if arrivals[edge.target as usize].0 == NONE {
                arrivals[edge.target as usize] = (block, edge.passed);
                queue.push_back(edge.target);
            }
        }
    }
    arrivals
}
