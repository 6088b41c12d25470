//! The typed indices that the stages share.
//!
//! The client numbers its blocks and instructions as it likes, as `regproof_lir::Block` and `Inst`.
//! The allocator renumbers the reachable ones in *linear order* (see [`crate::cfg`]), so comparing
//! two of the indices here tells which comes first. Values keep the client's numbers.

use crate::collections::{IdRange, entity};

entity! {
    /// A reachable block, by its place in linear order.
    pub(crate) BlockId;
    /// A reachable instruction, by its place in linear order.
    pub(crate) InstId;
    /// An operand, counted across all instructions in linear order.
    pub(crate) OperandId;
    /// A control-flow edge. Those of one block are consecutive, in the order of its successors.
    pub(crate) EdgeId;
    /// A loop. It has a higher number than the loops around it.
    pub(crate) LoopId;
    /// A *global* value: one that is used outside the block that defines it. Only these are in live
    /// sets, which a numbering of their own keeps dense.
    pub(crate) GlobalId;
    /// A point in the code. Each instruction has two, so that an output can take the register of an
    /// input that dies there: see [`InstId::early`] and [`InstId::late`].
    pub(crate) Position;
    /// One live range of one value.
    pub(crate) RangeId;
}

/// Consecutive positions at which a value is live.
pub(crate) type LiveRange = IdRange<Position>;

impl InstId {
    /// Where the instruction reads its inputs, and writes its temps and early outputs.
    #[inline]
    pub fn early(self) -> Position {
        Position(2 * self.0)
    }

    /// Where the instruction writes its other outputs, and reads its late inputs.
    #[inline]
    pub fn late(self) -> Position {
        Position(2 * self.0 + 1)
    }

    /// Where a range ends that lasts through the whole instruction.
    #[inline]
    pub fn end(self) -> Position {
        Position(2 * self.0 + 2)
    }
}

impl Position {
    /// The instruction that has this position.
    #[inline]
    pub fn inst(self) -> InstId {
        InstId(self.0 / 2)
    }
}
