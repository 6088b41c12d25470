//! A first pass, after which every index can be trusted.

use crate::error::Error;
use regalloc2::{
    Allocation, AllocationKind, Block, Edit, Function, Inst, Operand, OperandConstraint, Output,
    PReg, PRegSet, RegClass, VReg,
};
use regproof_lir::limits::{MAX_INSTS, MAX_VALUES};
use std::collections::BTreeSet;

/// The indices of registers from here on have no class, and regalloc2's methods panic on them.
pub(super) const NUM_PREGS: usize = 3 << PReg::MAX_BITS;

/// Where the bits of an `Allocation` have its kind.
const KIND_SHIFT: u32 = 29;

/// What a function and its output mention.
#[derive(Default)]
pub(super) struct Survey {
    pub classes: Vec<Option<RegClass>>,
    /// The registers that a vreg is fixed to.
    pub fixed: PRegSet,
    /// Every register.
    pub mentioned: PRegSet,
    pub limits: BTreeSet<usize>,
    /// Whether an edge leads to the entry block.
    pub reenters: bool,
}

pub(super) fn blocks<F: Function>(function: &F) -> impl Iterator<Item = Block> + use<F> {
    (0..function.num_blocks()).map(Block::new)
}

impl Survey {
    pub fn new(function: &impl Function, output: Option<&Output>) -> Result<Self, Error> {
        if function.num_vregs() > MAX_VALUES || function.num_insts() >= MAX_INSTS {
            return Err(Error::invalid("the function is beyond 2^28 vregs or 2^27 instructions"));
        }
        if function.entry_block().0 as usize >= function.num_blocks() {
            return Err(Error::invalid("the entry block does not exist"));
        }
        let mut survey = Self { classes: vec![None; function.num_vregs()], ..Self::default() };
        let mut next = 0;
        for block in blocks(function) {
            let insts = function.block_insns(block);
            let fits = (1..=function.num_insts() - next).contains(&insts.len());
            if !fits || insts.first().index() != next {
                let (block, all) = (block.index(), function.num_insts());
                let cause = format!("must start at inst{next}, and have some of the {all}");
                return Err(Error::invalid(format!("block{block} {cause} instructions")));
            }
            next += insts.len();
            survey.block(function, block)?;
        }
        if next != function.num_insts() {
            return Err(Error::invalid(format!("inst{next} is in no block")));
        }
        output.map_or(Ok(()), |output| survey.output(function, output))?;
        Ok(survey)
    }

    fn block(&mut self, function: &impl Function, block: Block) -> Result<(), Error> {
        let (insts, successors) = (function.block_insns(block), function.block_succs(block));
        let refuse = |cause| Err(Error::invalid(format!("block{} {cause}", block.index())));
        let (first, last) = (insts.first(), insts.last());
        function.block_params(block).iter().try_for_each(|&vreg| self.vreg(vreg, first))?;
        for inst in insts.iter() {
            if (function.is_branch(inst) || function.is_ret(inst)) != (inst == last) {
                return refuse("must end in its only branch or return");
            }
            self.mentioned.union_from(function.inst_clobbers(inst));
            function.inst_operands(inst).iter().try_for_each(|&op| self.operand(op, inst))?;
        }
        if !successors.is_empty() && !function.is_branch(last) {
            return refuse("has successors, but does not end in a branch");
        }
        for (edge, &target) in successors.iter().enumerate() {
            if target.0 as usize >= function.num_blocks() {
                return refuse("has a successor that does not exist");
            }
            self.reenters |= target == function.entry_block();
            let arguments = function.branch_blockparams(block, last, edge);
            arguments.iter().try_for_each(|&vreg| self.vreg(vreg, last))?;
        }
        Ok(())
    }

    fn operand(&mut self, operand: Operand, inst: Inst) -> Result<(), Error> {
        if let Some(preg) = operand.as_fixed_nonallocatable() {
            self.mentioned.add(preg);
            return Ok(());
        }
        match operand.constraint() {
            OperandConstraint::FixedReg(preg) => self.fixed.add(preg),
            OperandConstraint::Limit(limit) => _ = self.limits.insert(limit),
            _ => {}
        }
        self.vreg(operand.vreg(), inst)
    }

    fn vreg(&mut self, vreg: VReg, inst: Inst) -> Result<(), Error> {
        let class = self.classes.get_mut(vreg.vreg()).map(|c| *c.get_or_insert(vreg.class()));
        let cause = match class {
            Some(class) if class == vreg.class() => return Ok(()),
            Some(_) => "has another class elsewhere",
            None => "is not below `num_vregs`",
        };
        let error = Error::invalid(format!("{vreg}, at inst{}, {cause}", inst.index()));
        Err(Error { vreg: Some(vreg), ..error.at(inst) })
    }

    fn output(&mut self, function: &impl Function, output: &Output) -> Result<(), Error> {
        let refuse = |message: &str| Error::wrong("output_shape", message.into());
        let (starts, count) = (&output.inst_alloc_offsets, function.num_insts());
        if starts.len() != count {
            return Err(refuse("`inst_alloc_offsets` must have one entry for each instruction"));
        }
        let ends = starts.iter().skip(1).map(|&end| end as usize).chain([output.allocs.len()]);
        for (inst, (&start, end)) in (0..).map(Inst::new).zip(starts.iter().zip(ends)) {
            if start as usize + function.inst_operands(inst).len() != end {
                let message = format!("each operand of inst{} needs one allocation", inst.index());
                return Err(refuse(&message).at(inst));
            }
        }
        if !output.edits.is_sorted_by_key(|(point, _)| *point) {
            return Err(refuse("the edits are not sorted by program point"));
        }
        if output.edits.last().is_some_and(|(point, _)| point.to_index() as usize / 2 >= count) {
            return Err(refuse("an edit is at an instruction that does not exist"));
        }
        let moved = output.edits.iter().flat_map(|&(_, Edit::Move { from, to })| [from, to]);
        let located = output.debug_locations.iter().map(|&(.., allocation)| allocation);
        for allocation in output.allocs.iter().copied().chain(moved).chain(located) {
            if !is_well_formed(allocation) {
                return Err(refuse(&format!("{:#x} is not an allocation", allocation.bits())));
            }
            allocation.as_reg().into_iter().for_each(|preg| self.mentioned.add(preg));
        }
        Ok(())
    }
}

fn is_well_formed(allocation: Allocation) -> bool {
    allocation.bits() >> KIND_SHIFT <= AllocationKind::Stack as u32
        && (!allocation.is_reg() || allocation.index() < NUM_PREGS)
}
