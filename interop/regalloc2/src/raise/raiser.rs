//! The state of one conversion, and how regalloc2's numbers map to LIR's.

use super::storage::Storage;
use super::survey::Survey;
use crate::error::Error;
use regalloc2::{Edit, Function, Inst, InstPosition, Output, ProgPoint, RegClass, VReg};
use regproof_lir::{self as lir, Allocation};

/// LIR's entry is its first block and has no predecessor, so one that only jumps may be added.
#[derive(Clone, Copy)]
pub(super) struct Numbers {
    /// How many blocks, and so instructions, are added at the start.
    pub added: usize,
}

impl Numbers {
    pub fn block(self, block: regalloc2::Block) -> lir::Block {
        lir::Block::new((block.index() + self.added) as u32)
    }

    pub fn inst(self, inst: Inst) -> lir::Inst {
        lir::Inst::new((inst.index() + self.added) as u32)
    }

    pub fn original_inst(self, inst: lir::Inst) -> Option<Inst> {
        inst.index().checked_sub(self.added).map(Inst::new)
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
        let added = usize::from(survey.reenters || function.entry_block().index() != 0);
        let (numbers, allocation) = (Numbers { added }, Allocation::new());
        Self {
            function,
            output,
            survey,
            storage,
            numbers,
            allocation,
            range_owners: Vec::new(),
            fault: None,
        }
    }

    pub fn refuse(&mut self, fault: Error) {
        self.fault.get_or_insert(fault);
    }
}
