//! The code before and after allocation, merged into one row of steps.
//!
//! An opaque instruction that is on both sides is one step. Between two such, all that the source does
//! comes first and then all that the machine does. Neither affects the other, but a deleted instruction
//! must have run in the source before the machine makes its result again.

use super::effect::{Effect, Side};
use crate::record::{Inst, Operand, Reg, Round};
use crate::target::{Meaning, Target};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Clone, Copy)]
pub enum Step<'r> {
    /// The start of the block at this position.
    Block(usize),
    /// The instruction of this number among those before allocation.
    Source(usize),
    /// That, and what became of it.
    Paired(usize, &'r Inst),
    Machine(&'r Inst),
}

pub struct Script<'r> {
    pub target: &'r Target,
    pub round: &'r Round,
    /// The instructions before allocation, and what each does.
    pub sources: Vec<&'r Inst>,
    pub effects: Vec<Effect>,
    pub steps: Vec<Step<'r>>,
    /// For each block, its sources and its steps.
    pub blocks: Vec<(Range<usize>, Range<usize>)>,
    /// Each opcode and class of its operand that the code does not keep to even before allocation.
    ignored_classes: BTreeSet<(usize, u32)>,
}

impl<'r> Script<'r> {
    /// An instruction that is out of order or in another block counts as deleted, and as added.
    pub fn new(target: &'r Target, round: &'r Round) -> Self {
        let sources: Vec<&Inst> = round.before.insts().collect();
        let effects: Vec<Effect> =
            sources.iter().map(|it| Side::before(target, round).effect(it)).collect();
        let (mut steps, mut blocks, mut next) = (Vec::new(), Vec::new(), 0);
        for (position, (before, after)) in
            round.before.blocks.iter().zip(&round.after.blocks).enumerate()
        {
            let (own, first_step) = (next..next + before.insts.len(), steps.len());
            steps.push(Step::Block(position));
            let mut added = Vec::new();
            for inst in &after.insts {
                // LLVM turns a dead instruction that reads a physical register into a `KILL`.
                let is_paired = |&source: &usize| {
                    (next..own.end).contains(&source)
                        && matches!(effects[source], Effect::Opaque)
                        && !is_taken_for_a_copy(target, sources[source], inst)
                        && (target.meaning(inst) != Meaning::Kill
                            || inst.opcode == sources[source].opcode)
                };
                let Some(source) = inst.original.filter(is_paired) else {
                    added.push(Step::Machine(inst));
                    continue;
                };
                steps.extend((next..source).map(Step::Source).chain(added.drain(..)));
                steps.push(Step::Paired(source, inst));
                next = source + 1;
            }
            steps.extend((next..own.end).map(Step::Source).chain(added));
            next = own.end;
            blocks.push((own, first_step..steps.len()));
        }
        Self {
            target,
            round,
            sources,
            effects,
            steps,
            blocks,
            ignored_classes: ignored_classes(target, round),
        }
    }

    /// The class that the allocator has to find `reg`, an operand of `inst`, a register in.
    pub fn required_class(&self, inst: &Inst, reg: &Reg) -> Option<u32> {
        reg.class.filter(|&class| !self.ignored_classes.contains(&(inst.opcode, class)))
    }

    /// The position of the block that has `step`.
    pub fn block_of(&self, step: usize) -> usize {
        self.blocks.partition_point(|(_, steps)| steps.end <= step)
    }

    /// The positions of the successors of each block.
    pub fn successors(&self) -> Vec<Vec<usize>> {
        let blocks = &self.round.before.blocks;
        let mut positions = vec![0; blocks.iter().map(|it| it.number + 1).max().unwrap_or(0)];
        blocks.iter().enumerate().for_each(|(position, block)| positions[block.number] = position);
        blocks
            .iter()
            .map(|block| block.successors.iter().map(|&it| positions[it]).collect())
            .collect()
    }
}

/// Whether `after` is a plain spill or reload in place of `before`, which has one input of its result's class. That
/// is no fold: `before` would have to be a copy, and then it would not be opaque.
fn is_taken_for_a_copy(target: &Target, before: &Inst, after: &Inst) -> bool {
    let is_plain = matches!(target.meaning(after), Meaning::Load(None) | Meaning::Store(None));
    let is_unary = || match &before.operands[..] {
        [Operand::Reg(to), Operand::Reg(from)] => {
            to.is(Reg::DEF) && to.class.is_some() && to.class == from.class
        }
        _ => false,
    };
    is_plain && after.is(Inst::REPLACEMENT) && is_unary()
}

/// LLVM 22 gives some pseudo-instructions a narrower class than it gives their operands, to no harm.
fn ignored_classes(target: &Target, round: &Round) -> BTreeSet<(usize, u32)> {
    let (mut ignored, mut is_within) = (BTreeSet::new(), BTreeMap::new());
    let members = |class: usize| &target.tables.classes[class].members;
    for inst in round.before.insts() {
        for (_, reg) in inst.regs().filter(|(_, reg)| reg.sub == 0) {
            let own = reg.virtual_number().and_then(|it| round.before.classes[it]);
            if let Some((own, required)) = own.zip(reg.class).filter(|it| it.0 != it.1 as usize) {
                let compare =
                    || members(own).iter().all(|it| members(required as usize).contains(it));
                ignored.extend(
                    (!*is_within.entry((own, required)).or_insert_with(compare))
                        .then_some((inst.opcode, required)),
                );
            }
        }
    }
    ignored
}
