//! The backward walk again, one write and one block at a time, to find a path on which a read fails.

use super::Explainer;
use crate::kernel::program::{Kind, Program};
use crate::search::versions::{Versions, block_of};
use alloc::collections::{BTreeSet, VecDeque};
use alloc::vec::Vec;

/// After this many blocks the walk goes depth first, and settles for a path that is not the shortest.
const BREADTH_FIRST_BLOCKS: usize = 1 << 14;

/// A demand as it leaves a block backward, or at its read.
#[derive(Clone, Copy, Debug)]
pub struct Leg {
    pub block: u32,
    /// The op that it starts before.
    pub op: u32,
    /// The cells that must have the same bits there.
    pub value: u32,
    pub place: u32,
    /// The leg that it goes on from, and where the cells that its edge passes there start.
    later: Option<usize>,
    pub passed: u32,
}

/// What a demand comes to within a block.
enum Outcome {
    Met,
    /// This op writes one of its cells, and not with the other's bits.
    Broken(u32),
    /// It reaches the start, with these cells for value and place.
    Open(u32, u32),
}

/// Takes `leg` back through its block. `visit` sees the cell of its value after each change.
fn walk(
    program: &Program,
    versions: &Versions,
    leg: Leg,
    traced: bool,
    mut visit: impl FnMut(u32),
) -> Outcome {
    let block = program.blocks[leg.block];
    let Leg { mut op, mut value, mut place, .. } = leg;
    loop {
        let writes = [value, place]
            .map(|cell| versions.around(cell, op, traced && cell < program.storage_end).0);
        let latest = writes.into_iter().flatten().map(|write| write.op).max();
        let Some(index) = latest.filter(|&index| index >= block.ops.start + block.phis) else {
            return Outcome::Open(value, place);
        };
        let write = program.ops[index];
        let follow = |cell| if cell == write.cell { write.from } else { cell };
        match write.kind {
            Kind::Copy | Kind::Restore => (value, place) = (follow(value), follow(place)),
            Kind::Spare if value == write.from => {}
            Kind::Undefine if value == write.cell => return Outcome::Met,
            Kind::Fresh if value == place => return Outcome::Met,
            _ => return Outcome::Broken(index),
        }
        visit(value);
        op = index;
    }
}

impl Explainer<'_> {
    /// The legs of a path on which `read` fails, from the read backward. Each block is entered with each
    /// demand at most once. It is empty if there is none, or if the caller cancels.
    pub(super) fn failing_path(
        &self,
        read: u32,
        traced: bool,
        cancel: &dyn Fn() -> bool,
    ) -> Vec<Leg> {
        let (program, versions) = (self.kernel.program(), self.versions());
        let (value, place) = (program.ops[read].cell, program.ops[read].from);
        let mut legs = Vec::from([Leg {
            block: block_of(program, read),
            op: read,
            value,
            place,
            later: None,
            passed: 0,
        }]);
        let (mut queue, mut entered) = (VecDeque::from([0usize]), BTreeSet::new());
        let mut undefined = BTreeSet::new();
        while let Some(number) =
            if legs.len() < BREADTH_FIRST_BLOCKS { queue.pop_front() } else { queue.pop_back() }
        {
            if number.is_multiple_of(BREADTH_FIRST_BLOCKS) && cancel() {
                break;
            }
            let leg = legs[number];
            let mut wanted = leg.value;
            let cells = match walk(program, versions, leg, traced, |value| wanted = value) {
                Outcome::Met => continue,
                Outcome::Broken(op) if versions.has_undefined => {
                    let before = Leg { op: op + 1, value: wanted, ..leg };
                    match self.definition(&mut legs, number, before, &mut undefined) {
                        Some(first) => return from_read(&legs, first),
                        // Any bits will do for a value that is undefined there.
                        None => continue,
                    }
                }
                Outcome::Open(value, place) if leg.block != 0 => [value, place],
                _ => return from_read(&legs, number),
            };
            let phis = cells.map(|cell| phi_of(program, versions, leg.block, cell));
            for edge in
                versions.regions.edges_into(leg.block).map(|edge| versions.regions.edge(edge))
            {
                let [value, place] = [0, 1]
                    .map(|at| phis[at].map_or(cells[at], |phi| program.passed[edge.passed + phi]));
                if entered.insert((edge.from, value, place)) {
                    let op = program.blocks[edge.from].ops.end;
                    queue.push_back(legs.len());
                    let (block, later, passed) = (edge.from, Some(number), edge.passed);
                    legs.push(Leg { block, op, value, place, later, passed });
                }
            }
        }
        Vec::new()
    }

    /// Adds legs that go on from the leg `number`, which has come to `demand`, to where its value gets
    /// bits, and returns the last. `undefined` has the blocks at whose start a cell is known to have none, as
    /// long as no such legs have been found.
    fn definition(
        &self,
        legs: &mut Vec<Leg>,
        number: usize,
        demand: Leg,
        undefined: &mut BTreeSet<(u32, u32)>,
    ) -> Option<usize> {
        let (program, versions) = (self.kernel.program(), self.versions());
        let mut pending = Vec::from([(number, demand.op, demand.value)]);
        while let Some((number, op, value)) = pending.pop() {
            let block = legs[number].block;
            let start = program.blocks[block].ops.start + program.blocks[block].phis;
            let write =
                versions.around(value, op, false).0.map(|write| write.op).filter(|&op| op >= start);
            match write.map(|op| (op, program.ops[op])) {
                Some((op, write)) if write.kind == Kind::Copy => {
                    pending.push((number, op, write.from))
                }
                Some((_, write)) if write.kind == Kind::Undefine => {}
                Some(_) => return Some(number),
                None if block == 0 => return Some(number),
                None if undefined.insert((block, value)) => {
                    let phi = phi_of(program, versions, block, value);
                    for edge in
                        versions.regions.edges_into(block).map(|edge| versions.regions.edge(edge))
                    {
                        let value = phi.map_or(value, |phi| program.passed[edge.passed + phi]);
                        let (block, later, passed) = (edge.from, Some(number), edge.passed);
                        let op = program.blocks[block].ops.end;
                        pending.push((legs.len(), op, value));
                        legs.push(Leg { block, op, value, later, passed, ..demand });
                    }
                }
                None => {}
            }
        }
        None
    }
}

/// The legs from the read back to the leg `first`.
fn from_read(legs: &[Leg], first: usize) -> Vec<Leg> {
    let mut path =
        Vec::from_iter(core::iter::successors(Some(legs[first]), |leg| Some(legs[leg.later?])));
    path.reverse();
    path
}

/// The position of `cell` among the phis of `block`, if it is one.
pub fn phi_of(program: &Program, versions: &Versions, block: u32, cell: u32) -> Option<u32> {
    let block = program.blocks[block];
    versions.around(cell, block.ops.start + block.phis, false).0?.op.checked_sub(block.ops.start)
}
