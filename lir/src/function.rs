//! The view of a function that allocators and the checker take.

use crate::{Attributes, Block, Inst, InstRange, Operand, Reg, RegSet, Type, Value};

/// Whether the collector may run during an instruction, and what the allocation records for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Safepoint {
    /// It does not run.
    #[default]
    No,
    /// It may run; the allocation lists the roots.
    Roots,
    /// It may run on a slow path that keeps only the live registers; the allocation lists both.
    RootsAndLive,
}

/// A function, as a compiler's own IR presents it. An allocator needs SSA form; the checker also
/// takes values that are assigned more than once.
///
/// Values, blocks and instructions are numbered from 0. Block 0 is the entry. Each instruction is
/// in one block, and a block's last instruction is its terminator. A value number may go unused.
///
/// Phis are presented as block parameters: [`phis`](Self::phis) gives the values that a block
/// defines, and [`phi_inputs`](Self::phi_inputs) what an edge passes to them.
///
/// Methods are called only with indices below the counts that the function gives, and must
/// answer the same each time.
pub trait Function {
    /// How many blocks there are.
    fn num_blocks(&self) -> usize;

    /// How many instructions there are.
    fn num_insts(&self) -> usize;

    /// One more than the highest value number.
    fn num_values(&self) -> usize;

    /// The type of `value`.
    fn value_type(&self, value: Value) -> Type;

    /// The instructions of `block`: at least its terminator.
    fn insts(&self, block: Block) -> InstRange;

    /// The targets of the terminator of `block`. A block may appear more than once.
    fn successors(&self, block: Block) -> impl Iterator<Item = Block>;

    /// The values that the phis of the block define.
    fn phis(&self, _block: Block) -> impl Iterator<Item = Value> {
        core::iter::empty()
    }

    /// What the block passes along the edge of this number: one value for each phi of that successor.
    fn phi_inputs(&self, _block: Block, _edge: usize) -> impl Iterator<Item = Value> {
        core::iter::empty()
    }

    /// The operands of `inst`. Roles may come in any order; locations are given in the same one.
    fn operands(&self, inst: Inst) -> impl Iterator<Item = Operand>;

    /// The registers that `inst` destroys.
    fn clobbers(&self, _inst: Inst) -> RegSet {
        RegSet::EMPTY
    }

    /// Whether the collector may run during `inst`.
    fn safepoint(&self, _inst: Inst) -> Safepoint {
        Safepoint::No
    }

    /// Whether `inst` does nothing but give its one output the same bits every time, so that a
    /// move can stand in for it. That move has the instruction's clobbers.
    fn is_constant(&self, _inst: Inst) -> bool {
        false
    }

    /// What else is known of `inst`.
    fn attributes(&self, _inst: Inst) -> Attributes {
        Attributes::NONE
    }

    /// Whether a block may be added on the edge of this number. It may not after a computed goto, or
    /// on the way to a landing pad.
    fn can_split(&self, _block: Block, _edge: usize) -> bool {
        true
    }

    /// The pointer that `value` is derived from, if the collector needs the two together.
    fn base(&self, _value: Value) -> Option<Value> {
        None
    }

    /// The register that `value` would best be in. No allocation is wrong for ignoring it.
    fn hint(&self, _value: Value) -> Option<Reg> {
        None
    }

    /// Whether `block` is a further entry, for on-stack replacement.
    fn is_osr(&self, _block: Block) -> bool {
        false
    }

    /// Whether `block` rarely runs.
    fn is_cold(&self, _block: Block) -> bool {
        false
    }

    /// How often `block` runs for each call of the function, in place of the estimate.
    fn frequency(&self, _block: Block) -> Option<f32> {
        None
    }

    /// The value of each debug label. A label is known by its position here.
    fn labels(&self) -> impl Iterator<Item = Value> {
        core::iter::empty()
    }
}
