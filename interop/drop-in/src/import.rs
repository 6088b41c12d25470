//! Cranelift's function as a regproof function. Trusted.
//!
//! It is copied once into flat arrays: the allocator and the checker each read it several times,
//! and must see the same. Blocks, instructions and operands keep their numbers. Values are numbered
//! afresh, since lowering leaves most virtual registers unused.

use crate::api::{self, OperandConstraint, OperandKind, OperandPos, PRegSet, VReg};
use crate::error::{RegAllocError, Result};
use crate::target::Target;
use regproof_lir::{
    Block, Function, Inst, InstRange, Names, Operand, Policy, RegSet, Type, Value, limits,
};
use std::ops::Range;

/// How many of the latest clobber sets are searched for one that is the same.
const RECENT_CLOBBERS: usize = 8;
const UNNUMBERED: u32 = u32::MAX;

/// A list for each index, in one array.
struct Lists<T> {
    /// Where each list starts, and where the last ends.
    bounds: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { bounds: vec![0], items: Vec::new() }
    }
}

impl<T: Copy> Lists<T> {
    fn clear(&mut self) {
        self.bounds.truncate(1);
        self.items.clear();
    }

    #[inline]
    fn push(&mut self, list: impl Iterator<Item = T>) {
        self.items.extend(list);
        self.bounds.push(self.items.len() as u32);
    }

    #[inline]
    fn range(&self, index: usize) -> Range<usize> {
        self.bounds[index] as usize..self.bounds[index + 1] as usize
    }

    #[inline]
    fn get(&self, index: usize) -> impl Iterator<Item = T> {
        self.items[self.range(index)].iter().copied()
    }
}

#[derive(Default)]
struct Values {
    /// By virtual register.
    numbers: Vec<u32>,
    /// By value.
    vregs: Vec<VReg>,
    /// A virtual register that the function does not declare, or gives two classes.
    stray: Option<VReg>,
}

impl Values {
    #[inline]
    fn number(&mut self, vreg: VReg) -> Value {
        let Some(number) = self.numbers.get_mut(vreg.vreg()) else {
            self.stray = Some(vreg);
            return Value::default();
        };
        if *number == UNNUMBERED {
            *number = self.vregs.len() as u32;
            self.vregs.push(vreg);
        } else if self.vregs[*number as usize] != vreg {
            self.stray = Some(vreg);
        }
        Value::new(*number)
    }
}

/// Some instructions throughout which a debug label stands for one value.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    pub name: u32,
    pub insts: api::InstRange,
    pub value: Value,
}

#[derive(Default)]
pub(crate) struct Imported {
    values: Values,
    blocks: Vec<InstRange>,
    cold: Vec<bool>,
    successors: Lists<Block>,
    params: Lists<Value>,
    /// By an edge's position among all successors.
    arguments: Lists<Value>,
    operands: Lists<Operand>,
    /// By instruction: its entry in `clobber_sets`, the first of which is empty.
    clobbers: Vec<u32>,
    clobber_sets: Vec<(PRegSet, RegSet)>,
    /// By name, then by first instruction.
    pub labels: Vec<Label>,
}

impl Imported {
    pub fn fill(&mut self, function: &impl api::Function, target: &Target) -> Result {
        if function.entry_block().index() != 0 {
            return Err(RegAllocError::new("the entry is not block 0"));
        }
        if function.num_insts() > limits::MAX_INSTS || function.num_vregs() > limits::MAX_VALUES {
            return Err(RegAllocError::new("the function is too large"));
        }
        self.clear(function.num_vregs());
        for inst in (0..function.num_insts()).map(api::Inst::new) {
            self.add_operands(function.inst_operands(inst), target)
                .map_err(|cause| RegAllocError::new(format_args!("i{} {cause}", inst.0)))?;
            self.add_clobbers(function.inst_clobbers(inst), target);
        }
        (0..function.num_blocks()).for_each(|at| self.add_block(function, api::Block::new(at)));
        self.add_labels(function.debug_value_labels());
        match self.values.stray {
            Some(vreg) => Err(RegAllocError::new(format_args!(
                "{vreg} is not below `num_vregs`, or has two classes"
            ))),
            None => Ok(()),
        }
    }

    fn clear(&mut self, vregs: usize) {
        self.values.numbers.clear();
        self.values.numbers.resize(vregs, UNNUMBERED);
        self.values.vregs.clear();
        self.values.stray = None;
        self.blocks.clear();
        self.cold.clear();
        self.successors.clear();
        self.params.clear();
        self.arguments.clear();
        self.operands.clear();
        self.clobbers.clear();
        self.clobber_sets.clear();
        self.clobber_sets.push((PRegSet::empty(), RegSet::EMPTY));
        self.labels.clear();
    }

    #[inline]
    fn add_operands(
        &mut self,
        operands: &[api::Operand],
        target: &Target,
    ) -> std::result::Result<(), &'static str> {
        let is_use = |operand: &&api::Operand| operand.kind() == OperandKind::Use;
        let mut outcome = Ok(());
        let mut refuse = |cause| {
            outcome = Err(cause);
            Policy::Reg
        };
        self.operands.push(operands.iter().map(|operand| {
            let value = self.values.number(operand.vreg());
            let policy = match operand.constraint() {
                OperandConstraint::Reg => Policy::Reg,
                OperandConstraint::Any => Policy::Any,
                OperandConstraint::FixedReg(preg) => match target.reg(preg) {
                    Some(reg) => Policy::Fixed(reg),
                    None => refuse("has an operand in a register that is not allocatable"),
                },
                OperandConstraint::Reuse(at) => match operands.get(at).filter(is_use) {
                    Some(_) => Policy::Tied(operands[..at].iter().filter(is_use).count() as u16),
                    None => refuse("reuses an operand that is not a use"),
                },
            };
            match (operand.kind(), operand.pos()) {
                (OperandKind::Use, OperandPos::Early) => Operand::input(value),
                (OperandKind::Use, OperandPos::Late) => Operand::late_input(value),
                (OperandKind::Def, OperandPos::Early) => Operand::early_output(value),
                (OperandKind::Def, OperandPos::Late) => Operand::output(value),
            }
            .with(policy)
        }));
        outcome
    }

    #[inline]
    fn add_clobbers(&mut self, pregs: PRegSet, target: &Target) {
        let sets = &mut self.clobber_sets;
        let mut recent = (0..sets.len()).rev().take(RECENT_CLOBBERS);
        let known = if pregs == PRegSet::empty() {
            Some(0)
        } else {
            recent.find(|&at| sets[at].0 == pregs)
        };
        self.clobbers.push(known.unwrap_or(sets.len()) as u32);
        if known.is_none() {
            sets.push((pregs, target.regs(pregs)));
        }
    }

    #[inline]
    fn add_block(&mut self, function: &impl api::Function, block: api::Block) {
        let (insts, successors) = (function.block_insns(block), function.block_succs(block));
        let mut number = |&vreg: &VReg| self.values.number(vreg);
        self.blocks.push(InstRange::new(insts.start.0, insts.end.0));
        self.cold.push(function.is_block_cold(block));
        self.params.push(function.block_params(block).iter().map(&mut number));
        self.successors.push(successors.iter().map(|next| Block::new(next.0)));
        let branch = api::Inst(insts.end.0.saturating_sub(1));
        for edge in 0..successors.len() {
            let arguments = function.branch_blockparams(block, branch, edge);
            self.arguments.push(arguments.iter().map(&mut number));
        }
    }

    /// A label can outlast the code that made its value. Then it is nowhere.
    fn add_labels(&mut self, labels: &[(VReg, api::Inst, api::Inst, u32)]) {
        self.labels.extend(labels.iter().filter_map(|&(vreg, start, end, name)| {
            let number = *self.values.numbers.get(vreg.vreg())?;
            let (insts, value) = (api::InstRange::new(start, end), Value::new(number));
            (number != UNNUMBERED && start < end).then_some(Label { name, insts, value })
        }));
        self.labels.sort_by_key(|label| (label.name, label.insts.start));
    }

    #[inline]
    pub fn class(&self, value: Value) -> api::RegClass {
        self.values.vregs[value.index()].class()
    }

    /// Where each instruction's operands start among all the function's.
    pub fn operand_starts(&self) -> &[u32] {
        &self.operands.bounds[..self.clobbers.len()]
    }
}

impl Function for Imported {
    #[inline]
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    fn num_insts(&self) -> usize {
        self.clobbers.len()
    }

    #[inline]
    fn num_values(&self) -> usize {
        self.values.vregs.len()
    }

    #[inline]
    fn value_type(&self, value: Value) -> Type {
        Type::new(self.class(value) as u16)
    }

    #[inline]
    fn insts(&self, block: Block) -> InstRange {
        self.blocks[block.index()]
    }

    #[inline]
    fn is_cold(&self, block: Block) -> bool {
        self.cold[block.index()]
    }

    #[inline]
    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.successors.get(block.index())
    }

    #[inline]
    fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.params.get(block.index())
    }

    #[inline]
    fn phi_inputs(&self, block: Block, edge: usize) -> impl Iterator<Item = Value> {
        self.arguments.get(self.successors.range(block.index()).start + edge)
    }

    #[inline]
    fn operands(&self, inst: Inst) -> impl Iterator<Item = Operand> {
        self.operands.get(inst.index())
    }

    #[inline]
    fn clobbers(&self, inst: Inst) -> RegSet {
        self.clobber_sets[self.clobbers[inst.index()] as usize].1
    }

    fn labels(&self) -> impl Iterator<Item = Value> {
        self.labels.iter().map(|label| label.value)
    }
}

/// Errors name values as Cranelift's listing of the function does.
impl Names for Imported {
    fn value_name(&self, value: Value) -> String {
        self.values.vregs.get(value.index()).map_or_else(|| format!("{value:?}"), VReg::to_string)
    }
}
