//! What the steps for one constrained instruction pass to each other.

use crate::entities::OperandId;
use crate::plan::PlannedMove;
use crate::trace::{Choice, EvictReason};
use regproof_lir::{RegSet, Value};

/// How an instruction uses the registers. Each set but `read` includes the aliases of its members.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    /// In use by an operand when the inputs are read.
    pub busy: RegSet,
    /// Those of `busy` that are filled for an operand, and so lose the value that is in them now.
    pub overwritten: RegSet,
    /// Clobbered or written by the end of the instruction.
    pub destroyed: RegSet,
    /// The registers that inputs are read from.
    pub read: RegSet,
}

/// A value that must last through the instruction and has lost its register.
#[derive(Clone, Copy)]
pub(super) struct Displaced {
    pub spill_weight: f32,
    /// Its move from where it was. The destination is yet to be chosen.
    pub pending: PlannedMove,
}

/// A strategy's answer to the solver, kept for the trace. The solver may ask again if it
/// backtracks.
#[derive(Clone, Copy)]
pub(super) struct Pick {
    pub operand: OperandId,
    pub choice: Choice,
    /// Why the register's occupants would lose it.
    pub eviction: EvictReason,
}

#[derive(Default)]
pub(in crate::algorithms::scan) struct Scratch {
    pub(super) displaced: Vec<Displaced>,
    /// Sorted: the values that must outlast the instruction's moves even if they die in it, as they
    /// are read late, or from wherever they end up.
    pub(super) read_late: Vec<Value>,
    pub(super) picks: Vec<Pick>,
}
