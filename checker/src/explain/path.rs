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
    /// The leg that it goes on from.
    later: Option<usize>,
}

/// What a demand comes to within a block.
pub enum Outcome {
    Met,
    /// This op writes one of its cells, and not with the other's bits.
    Broken(u32),
    /// It reaches the start, with these cells for value and place.
    Open(u32, u32),
}

/// Takes `leg` back through its block. `visit` sees each op that changes the demand, and the new cells.
pub fn walk(
    program: &Program,
    versions: &Versions,
    leg: Leg,
    traced: bool,
    mut visit: impl FnMut(u32, u32, u32),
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
        visit(index, value, place);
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
            let cells = match walk(program, versions, leg, traced, |_, value, _| wanted = value) {
                Outcome::Met => continue,
                // Any bits will do for a value that is undefined there.
                Outcome::Broken(op)
                    if versions.has_undefined
                        && !self.may_be_defined(leg.block, op + 1, wanted, &mut undefined) =>
                {
                    continue;
                }
                Outcome::Open(value, place) if leg.block != 0 => [value, place],
                _ => {
                    return core::iter::successors(Some(leg), |leg| Some(legs[leg.later?]))
                        .collect::<Vec<_>>()
                        .into_iter()
                        .rev()
                        .collect();
                }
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
                    legs.push(Leg { block: edge.from, op, value, place, later: Some(number) });
                }
            }
        }
        Vec::new()
    }

    /// Whether `value` has bits on some path to the op `op` of `block`. `undefined` has the blocks at whose
    /// start a cell is known to have none, as long as the answer has always been no.
    fn may_be_defined(
        &self,
        block: u32,
        op: u32,
        value: u32,
        undefined: &mut BTreeSet<(u32, u32)>,
    ) -> bool {
        let (program, versions) = (self.kernel.program(), self.versions());
        let mut pending = Vec::from([(block, op, value)]);
        while let Some((block, op, value)) = pending.pop() {
            let start = program.blocks[block].ops.start + program.blocks[block].phis;
            let write =
                versions.around(value, op, false).0.map(|write| write.op).filter(|&op| op >= start);
            match write.map(|op| (op, program.ops[op])) {
                Some((op, write)) if write.kind == Kind::Copy => {
                    pending.push((block, op, write.from))
                }
                Some((_, write)) if write.kind == Kind::Undefine => {}
                Some(_) => return true,
                None if block == 0 => return true,
                None if undefined.insert((block, value)) => {
                    let phi = phi_of(program, versions, block, value);
                    for edge in
                        versions.regions.edges_into(block).map(|edge| versions.regions.edge(edge))
                    {
                        let value = phi.map_or(value, |phi| program.passed[edge.passed + phi]);
                        pending.push((edge.from, program.blocks[edge.from].ops.end, value));
                    }
                }
                None => {}
            }
        }
        false
    }
}

/// The position of `cell` among the phis of `block`, if it is one.
pub fn phi_of(program: &Program, versions: &Versions, block: u32, cell: u32) -> Option<u32> {
    let block = program.blocks[block];
    versions.around(cell, block.ops.start + block.phis, false).0?.op.checked_sub(block.ops.start)
}
