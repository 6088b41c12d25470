//! The function that Cranelift hands over.

use super::operand::Operand;
use super::registers::{PRegSet, RegClass, VReg};

macro_rules! index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
        pub struct $name(pub u32);

        impl $name {
            /// The item at this position, counting from 0.
            #[inline]
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            /// Its position.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }

            /// The item after it.
            #[inline]
            #[must_use]
            pub fn next(self) -> Self {
                Self(self.0 + 1)
            }

            /// A placeholder that no function has.
            #[inline]
            pub fn invalid() -> Self {
                Self(u32::MAX)
            }

            /// Whether it is not the placeholder.
            #[inline]
            pub fn is_valid(self) -> bool {
                self != Self::invalid()
            }
        }
    };
}

index!(
    /// An instruction.
    Inst
);
index!(
    /// A basic block.
    Block
);

/// Consecutive instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstRange {
    pub(crate) start: Inst,
    pub(crate) end: Inst,
}

impl InstRange {
    /// From `start` up to `end`, which is left out.
    #[inline]
    pub fn new(start: Inst, end: Inst) -> Self {
        Self { start, end }
    }

    /// The instructions, in order.
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Inst> {
        (self.start.0..self.end.0).map(Inst)
    }
}

/// A function in SSA form with block parameters, whose critical edges are split.
pub trait Function {
    /// How many instructions it has.
    fn num_insts(&self) -> usize;

    /// How many blocks it has.
    fn num_blocks(&self) -> usize;

    /// One more than the highest number of a virtual register.
    fn num_vregs(&self) -> usize;

    /// Where it starts, which must be block 0.
    fn entry_block(&self) -> Block;

    /// The instructions of `block`.
    fn block_insns(&self, block: Block) -> InstRange;

    /// Where `block` may go next.
    fn block_succs(&self, block: Block) -> &[Block];

    /// What `block` is given on entry.
    fn block_params(&self, block: Block) -> &[VReg];

    /// What `block`, which ends in `branch`, gives its successor number `edge`.
    fn branch_blockparams(&self, block: Block, branch: Inst, edge: usize) -> &[VReg];

    /// The operands of `inst`.
    fn inst_operands(&self, inst: Inst) -> &[Operand];

    /// The registers that `inst` destroys.
    fn inst_clobbers(&self, inst: Inst) -> PRegSet;

    /// How many spill slots a value of `class` takes. Not asked of a class without registers.
    fn spillslot_size(&self, class: RegClass) -> usize;

    /// Whether `block` seldom runs. Cranelift says so from 0.139 on.
    fn is_block_cold(&self, _block: Block) -> bool {
        false
    }

    /// For a debugger: a value, the instructions from and up to which it is a label's, and the label.
    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &[]
    }

    /// Never asked: the successors say it all.
    fn block_preds(&self, block: Block) -> &[Block];

    /// Never asked: a block without successors leaves the function.
    fn is_ret(&self, inst: Inst) -> bool;

    /// Never asked: a block with successors ends in a branch.
    fn is_branch(&self, inst: Inst) -> bool;

    /// Never asked: Cranelift says yes, but defines each virtual register once.
    fn allow_multiple_vreg_defs(&self) -> bool {
        false
    }
}
