//! A function as regalloc2 sees it.

use crate::target::Target;
use crate::unsupported::Unsupported;
use regalloc2::{
    Block, Edit, Inst, InstPosition, InstRange, Operand, OperandConstraint, OperandKind,
    OperandPos, Output, PRegSet, RegClass, VReg,
};
use regproof_lir::{self as lir, Allocation, Extension, Move, Point, Policy, Role};
use std::ops::Range;

/// A list for each index, in one array.
#[derive(Clone, Debug)]
struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Lists<T> {
    fn new() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }

    fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.starts.push(self.items.len() as u32);
    }

    #[inline]
    fn range(&self, index: usize) -> Range<usize> {
        self.starts[index] as usize..self.starts[index + 1] as usize
    }

    #[inline]
    fn get(&self, index: usize) -> &[T] {
        &self.items[self.range(index)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flow {
    Next,
    Branch,
    Return,
}

/// A copy of a LIR function that implements [`regalloc2::Function`], in flat arrays.
#[derive(Clone, Debug)]
pub struct Lowered<'t> {
    target: &'t Target<'t>,
    /// For each block, the LIR's instructions. An instruction's position here is its new index.
    insts: Lists<lir::Inst>,
    successors: Lists<Block>,
    predecessors: Lists<Block>,
    params: Lists<VReg>,
    /// For each edge, by its position among all successors.
    arguments: Lists<VReg>,
    operands: Lists<Operand>,
    clobbers: Vec<PRegSet>,
    flow: Vec<Flow>,
    cold: Vec<bool>,
    vregs: usize,
    slots_by_class: [usize; 3],
}

impl<'t> Lowered<'t> {
    /// Converts `function`, which must have passed [`regproof_lir::validate`].
    ///
    /// Critical edges are not split, so regalloc2 refuses a function that has one. It knows
    /// nothing of safepoints: their entries are left for the checker to fill in. It has no way to
    /// say what only version 2 of the text form can, so a function that uses any of that is refused.
    pub fn new(target: &'t Target<'t>, function: &impl lir::Function) -> Result<Self, Unsupported> {
        if let Some(extension) = Extension::of_function(function) {
            return Err(Unsupported(extension.what));
        }
        let mut lowered = Self {
            target,
            insts: Lists::new(),
            successors: Lists::new(),
            predecessors: Lists::new(),
            params: Lists::new(),
            arguments: Lists::new(),
            operands: Lists::new(),
            clobbers: Vec::new(),
            flow: Vec::new(),
            cold: Vec::new(),
            vregs: function.num_values(),
            slots_by_class: target.slots_by_class(),
        };
        let mut predecessors = vec![Vec::new(); function.num_blocks()];
        for block in (0..function.num_blocks() as u32).map(lir::Block::new) {
            lowered.add_block(function, block)?;
            for next in function.successors(block) {
                predecessors[next.index()].push(Block::new(block.index()));
            }
        }
        predecessors.into_iter().for_each(|list| lowered.predecessors.push(list));
        Ok(lowered)
    }

    fn add_block(
        &mut self,
        function: &impl lir::Function,
        block: lir::Block,
    ) -> Result<(), Unsupported> {
        if function.is_osr(block) {
            return Err(Unsupported("a second entry"));
        }
        let target = self.target;
        let vreg = |value| vreg(target, value, function);
        self.insts.push(function.insts(block).iter());
        self.cold.push(function.is_cold(block));
        self.params.push(function.phis(block).map(vreg));
        self.successors.push(function.successors(block).map(|next| Block::new(next.index())));
        let edges = self.successors.get(block.index()).len();
        (0..edges).for_each(|edge| self.arguments.push(function.phi_inputs(block, edge).map(vreg)));
        for inst in function.insts(block).iter() {
            let list: Vec<lir::Operand> = function.operands(inst).collect();
            let operands = list.iter().map(|&operand| self.operand(function, operand, &list));
            let operands = operands.collect::<Result<Vec<_>, _>>()?;
            self.operands.push(operands);
            self.clobbers.push(target.pregs(function.clobbers(inst)));
            self.flow.push(match edges {
                _ if function.insts(block).last() != Some(inst) => Flow::Next,
                0 => Flow::Return,
                _ => Flow::Branch,
            });
        }
        Ok(())
    }

    fn operand(
        &mut self,
        function: &impl lir::Function,
        operand: lir::Operand,
        all: &[lir::Operand],
    ) -> Result<Operand, Unsupported> {
        let (kind, pos) = match operand.role() {
            Role::Output => (OperandKind::Def, OperandPos::Late),
            Role::EarlyOutput | Role::Temp => (OperandKind::Def, OperandPos::Early),
            Role::Input | Role::EarlySnapshot => (OperandKind::Use, OperandPos::Early),
            Role::LateInput | Role::Snapshot => (OperandKind::Use, OperandPos::Late),
            _ => return Err(Unsupported("a recovered snapshot entry")),
        };
        let constraint = match operand.policy() {
            Policy::Reg => OperandConstraint::Reg,
            Policy::Any => OperandConstraint::Any,
            Policy::Stack => OperandConstraint::Stack,
            Policy::Fixed(reg) => OperandConstraint::FixedReg(
                self.target.preg(reg).ok_or(Unsupported("a reserved register as a policy"))?,
            ),
            Policy::Tied(input) if pos == OperandPos::Late => {
                let mut inputs = (0..all.len()).filter(|&at| all[at].role().is_input());
                let at = inputs.nth(input.into()).filter(|&at| at < MAX_REUSED);
                OperandConstraint::Reuse(at.ok_or(Unsupported("a tie to so late an operand"))?)
            }
            Policy::Tied(_) => return Err(Unsupported("a tied temp or early output")),
            _ => return Err(Unsupported("a subset, a copy or an argument slot")),
        };
        let vreg = match operand.value() {
            Some(value) => vreg(self.target, value, function),
            None => {
                let class = self.target.machine.type_class(operand.temp_type().unwrap_or_default());
                self.vregs += 1;
                VReg::new(self.vregs - 1, self.target.class(class))
            }
        };
        Ok(Operand::new(vreg, constraint, kind, pos))
    }

    /// What regalloc2's `output` for this function says, as it is: the checker judges it.
    pub fn allocation(&self, output: &Output) -> Result<Allocation, Unsupported> {
        let target = self.target;
        let mut allocation = Allocation::new();
        allocation.set_frame_size(target.bytes(output.num_spillslots)?);
        for (index, &inst) in self.insts.items.iter().enumerate() {
            let places = output.inst_allocs(Inst::new(index)).iter();
            let locations: Result<Vec<_>, _> =
                places.map(|&place| target.location(place)).collect();
            allocation.set_locations(inst, locations?);
        }
        for &(point, Edit::Move { from, to }) in &output.edits {
            let index = point.inst().index();
            let next = match (point.pos(), self.flow[index]) {
                (InstPosition::Before, _) => index,
                (InstPosition::After, Flow::Next) => index + 1,
                (InstPosition::After, _) => return Err(Unsupported("a move after a terminator")),
            };
            let step = Move::new(target.location(from)?, target.location(to)?);
            allocation.push_move(Point::Before(self.insts.items[next]), step);
        }
        Ok(allocation)
    }
}

/// regalloc2 has five bits for the position of a reused operand.
pub(crate) const MAX_REUSED: usize = 32;

pub(crate) fn vreg(target: &Target<'_>, value: lir::Value, function: &impl lir::Function) -> VReg {
    VReg::new(value.index(), target.class(target.machine.type_class(function.value_type(value))))
}

impl regalloc2::Function for Lowered<'_> {
    #[inline]
    fn num_insts(&self) -> usize {
        self.flow.len()
    }

    #[inline]
    fn num_blocks(&self) -> usize {
        self.cold.len()
    }

    #[inline]
    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    #[inline]
    fn block_insns(&self, block: Block) -> InstRange {
        let range = self.insts.range(block.index());
        InstRange::new(Inst::new(range.start), Inst::new(range.end))
    }

    #[inline]
    fn block_succs(&self, block: Block) -> &[Block] {
        self.successors.get(block.index())
    }

    #[inline]
    fn block_preds(&self, block: Block) -> &[Block] {
        self.predecessors.get(block.index())
    }

    #[inline]
    fn block_params(&self, block: Block) -> &[VReg] {
        self.params.get(block.index())
    }

    #[inline]
    fn is_ret(&self, inst: Inst) -> bool {
        self.flow[inst.index()] == Flow::Return
    }

    #[inline]
    fn is_branch(&self, inst: Inst) -> bool {
        self.flow[inst.index()] == Flow::Branch
    }

    #[inline]
    fn branch_blockparams(&self, block: Block, _: Inst, edge: usize) -> &[VReg] {
        self.arguments.get(self.successors.starts[block.index()] as usize + edge)
    }

    #[inline]
    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        self.operands.get(inst.index())
    }

    #[inline]
    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.clobbers[inst.index()]
    }

    #[inline]
    fn num_vregs(&self) -> usize {
        self.vregs
    }

    #[inline]
    fn spillslot_size(&self, class: RegClass) -> usize {
        self.slots_by_class[class as usize]
    }

    #[inline]
    fn is_block_cold(&self, block: Block) -> bool {
        self.cold[block.index()]
    }
}
