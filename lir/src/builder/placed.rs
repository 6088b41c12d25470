//! Building a function and its allocation together.
//!
//! Instructions get their numbers only once the function is finished, so until then the parts of
//! the allocation refer to them by the order in which they were added.

use super::{BuildError, FunctionBuilder, InstBuilder};
use crate::{
    Allocation, Block, Body, Function, Inst, Location, Move, Names, Point, RegSet, Root, Value,
};
use alloc::{format, vec, vec::Vec};

/// The parts of an allocation so far.
#[derive(Clone, Debug, Default)]
pub(super) struct Placed {
    /// An instruction, one of its operands, and where that is.
    locations: Vec<(usize, usize, Location)>,
    /// A block, how many instructions the function had at the time, and a group of moves.
    groups: Vec<(Block, usize, Vec<Move>)>,
    roots: Vec<(usize, Root)>,
    live: Vec<(usize, RegSet)>,
    /// It starts with the remakes alone.
    allocation: Allocation,
}

impl FunctionBuilder<'_> {
    /// Adds a move of the allocation at the end of `block`, before the instruction that comes next.
    pub fn push_move(&mut self, block: Block, step: Move) {
        self.push_group(block, &[step]);
    }

    /// Adds moves that happen at once, as [`push_move`](Self::push_move) adds one.
    pub fn push_group(&mut self, block: Block, group: &[Move]) {
        self.placed.groups.push((block, self.owners.len(), group.into()));
    }

    /// The source for a move that makes `value` again: see [`Allocation::add_remake`].
    pub fn add_remake(
        &mut self,
        value: Value,
        inputs: impl IntoIterator<Item = Location>,
    ) -> Location {
        self.placed.allocation.add_remake(value, inputs)
    }

    /// The finished function, and the allocation that [`at`](InstBuilder::at),
    /// [`push_move`](Self::push_move), [`root`](InstBuilder::root) and [`live`](InstBuilder::live)
    /// gave it. Add any moves on edges and label ranges to that afterwards.
    pub fn finish_allocated(mut self, frame_size: u32) -> Result<(Body, Allocation), BuildError> {
        let placed = core::mem::take(&mut self.placed);
        let mut order: Vec<(Block, usize)> = self.owners.iter().copied().zip(0..).collect();
        order.sort_unstable();
        let body = self.finish()?;
        let mut insts = vec![Inst::default(); order.len()];
        let mut allocation = placed.allocation;
        allocation.set_frame_size(frame_size);
        for (inst, &(_, added)) in (0..).map(Inst::new).zip(&order) {
            insts[added] = inst;
            allocation.set_locations(inst, body.operands(inst).map(|_| Location::None));
        }
        for (added, operand, location) in placed.locations {
            allocation.locations_mut(insts[added])[operand] = location;
        }
        for (block, count, group) in placed.groups {
            let next = order.get(order.partition_point(|&earlier| earlier < (block, count)));
            let Some(&(_, added)) = next.filter(|&&(owner, _)| owner == block) else {
                let name = body.block_name(block);
                return Err(BuildError(format!("{name} has a move after its terminator")));
            };
            allocation.push_group(Point::Before(insts[added]), &group);
        }
        for roots in placed.roots.chunk_by(|a, b| a.0 == b.0) {
            allocation.set_roots(insts[roots[0].0], roots.iter().map(|&(_, root)| root));
        }
        for (added, live) in placed.live {
            allocation.set_live_registers(insts[added], live);
        }
        Ok((body, allocation))
    }
}

impl InstBuilder<'_, '_> {
    fn added(&self) -> usize {
        self.builder.owners.len() - 1
    }

    /// Says where the allocation has the latest operand. If there is none, or a literal came after
    /// it, finishing fails.
    pub fn at(mut self, location: impl Into<Location>) -> Self {
        if self.expect_operand() {
            let (inst, latest) = (self.added(), self.data().operands.len() - 1);
            self.builder.placed.locations.push((inst, latest, location.into()));
        }
        self
    }

    /// Adds an entry to the allocation's stack map for this safepoint.
    pub fn root(self, root: Root) -> Self {
        let inst = self.added();
        self.builder.placed.roots.push((inst, root));
        self
    }

    /// Says which registers the slow path of this safepoint keeps, in the allocation.
    pub fn live(self, live: RegSet) -> Self {
        let inst = self.added();
        self.builder.placed.live.push((inst, live));
        self
    }
}
