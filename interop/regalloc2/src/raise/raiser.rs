//! The state of one conversion, and how regalloc2's numbers map to LIR's.

use super::storage::Storage;
use super::survey::Survey;
use crate::error::Error;
use regalloc2::{Block, Edit, Function, Inst, InstPosition, Output, ProgPoint, RegClass, VReg};
use regproof_lir::{self as lir, Allocation};

/// How blocks and instructions are numbered in LIR, whose entry is the first block and has no
/// predecessor. The blocks before regalloc2's entry go to the end, so that the checker's rules for an
/// entry apply to it. If an edge leads back to it, a block that only jumps is added in front.
#[derive(Clone, Copy)]
pub(super) struct Numbers {
    /// How many blocks, and so instructions, are added at the start.
    pub added: usize,
    blocks: Rotation,
    insts: Rotation,
}

/// The numbers below `count`, in an order that starts at `first` and wraps around.
#[derive(Clone, Copy)]
struct Rotation {
    first: usize,
    count: usize,
}

impl Rotation {
    fn position(self, number: usize) -> usize {
        (number + self.count - self.first) % self.count
    }

    fn number(self, position: usize) -> usize {
        (position + self.first) % self.count
    }
}

impl Numbers {
    fn new(function: &impl Function, survey: &Survey) -> Self {
        let entry = function.entry_block();
        let first_inst = function.block_insns(entry).first().index();
        Self {
            added: usize::from(survey.reenters),
            blocks: Rotation { first: entry.index(), count: function.num_blocks() },
            insts: Rotation { first: first_inst, count: function.num_insts() },
        }
    }

    /// regalloc2's blocks, in LIR's order.
    pub fn blocks(self) -> impl Iterator<Item = Block> {
        (0..self.blocks.count).map(move |position| Block::new(self.blocks.number(position)))
    }

    pub fn block(self, block: Block) -> lir::Block {
        lir::Block::new((self.blocks.position(block.index()) + self.added) as u32)
    }

    pub fn inst(self, inst: Inst) -> lir::Inst {
        lir::Inst::new((self.insts.position(inst.index()) + self.added) as u32)
    }

    pub fn original_block(self, block: lir::Block) -> Option<Block> {
        block.index().checked_sub(self.added).map(|at| Block::new(self.blocks.number(at)))
    }

    pub fn original_inst(self, inst: lir::Inst) -> Option<Inst> {
        inst.index().checked_sub(self.added).map(|at| Inst::new(self.insts.number(at)))
    }
}

pub(super) fn value(vreg: VReg) -> lir::Value {
    lir::Value::new(vreg.vreg() as u32)
}

/// The class of the edit's register, which decides how many slots it moves.
pub(super) fn class_of(&Edit::Move { from, to }: &Edit) -> RegClass {
    from.as_reg().or(to.as_reg()).map_or(RegClass::Int, |preg| preg.class())
}

/// The instruction that an edit at `point` runs before. One after a terminator never runs:
/// `Output::block_insts_and_edits` leaves it out, and fastalloc relies on that.
pub(crate) fn next_inst(function: &impl Function, point: ProgPoint) -> Option<Inst> {
    let inst = point.inst();
    match point.pos() {
        InstPosition::Before => Some(inst),
        InstPosition::After => {
            (!function.is_branch(inst) && !function.is_ret(inst)).then(|| inst.next())
        }
    }
}

pub(super) struct Raiser<'a, F> {
    pub function: &'a F,
    pub output: Option<&'a Output>,
    pub survey: &'a Survey,
    pub storage: &'a Storage,
    pub numbers: Numbers,
    pub allocation: Allocation,
    /// For each label range, the position of its debug location.
    pub range_owners: Vec<usize>,
    /// The first fault of the output that the checker may not see.
    pub fault: Option<Error>,
}

impl<'a, F: Function> Raiser<'a, F> {
    pub fn new(
        function: &'a F,
        output: Option<&'a Output>,
        survey: &'a Survey,
        storage: &'a Storage,
    ) -> Self {
        Self {
            function,
            output,
            survey,
            storage,
            numbers: Numbers::new(function, survey),
            allocation: Allocation::new(),
            range_owners: Vec::new(),
            fault: None,
        }
    }

    pub fn refuse(&mut self, fault: Error) {
        self.fault.get_or_insert(fault);
    }
}
