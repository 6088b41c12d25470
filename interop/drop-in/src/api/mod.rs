//! The types that Cranelift names. They hold data, and decide nothing.

mod function;
mod operand;
mod output;
mod registers;

pub use function::{Block, Function, Inst, InstRange};
pub use operand::{Operand, OperandConstraint, OperandKind, OperandPos};
pub use output::{Allocation, Edit, InstOrEdit, InstPosition, Output, ProgPoint, SpillSlot};
pub use registers::{MachineEnv, PReg, PRegSet, PRegSetIter, RegClass, VReg};

/// The kind of allocator that Cranelift's `regalloc_algorithm` setting asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    /// `backtracking`, the default: regproof's default algorithm.
    #[default]
    Ion,
    /// `single_pass`: regproof's `greedy`.
    Fastalloc,
}

/// How to allocate.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegallocOptions {
    /// Has no effect.
    pub verbose_log: bool,
    /// Whether to validate the function first.
    pub validate_ssa: bool,
    /// The kind of allocator.
    pub algorithm: Algorithm,
}
