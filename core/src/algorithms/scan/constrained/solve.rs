//! The operands that must have a register or an outgoing slot.

use super::usage::{Pick, Scratch, Usage};
use crate::algorithms::scan::strategy::Strategy;
use crate::algorithms::scan::walk::Scan;
use crate::code::{Access, InstInfo, Operands};
use crate::entities::OperandId;
use crate::plan::Place;
use regproof_lir::constraints::{Solver, Unsolved};
use regproof_lir::{Policy, Reg, RegSet, Value};

/// What the choice for one operand should know of the others.
#[derive(Default)]
struct Surroundings {
    /// The registers that hold the instruction's inputs now, and those of them whose values die in
    /// it.
    inputs: RegSet,
    dying: RegSet,
    /// Where the inputs that live on are being loaded.
    reloaded: RegSet,
    /// The instruction's clobbers and fixed outputs.
    destroyed: RegSet,
}

impl<'a, S: Strategy<'a>> Scan<'a, S> {
    /// Whether the value that `operand` reads must last through the instruction.
    #[inline]
    pub(super) fn must_last(&self, operand: OperandId, value: Value, read_late: &[Value]) -> bool {
        !self.state.is_dead_after(operand, value) || read_late.binary_search(&value).is_ok()
    }

    /// Places those operands, and plans the moves that bring the inputs there.
    pub(super) fn solve(
        &mut self,
        inst: &InstInfo,
        operands: Operands<'_>,
        solver: &mut Solver,
        scratch: &mut Scratch,
    ) -> Result<Usage, Unsolved> {
        let (machine, code) = (self.state.machine, self.state.code);
        let clobbered = machine.overlaps_of(code.clobbers_of(inst));
        let mut around = Surroundings { destroyed: clobbered, ..Surroundings::default() };
        for (id, constraint, operand) in operands.iter() {
            if let Some(reg) = self.state.registers.reg(operand.value).filter(|_| operand.is_use())
            {
                around.inputs.insert(reg);
                if !self.must_last(id, operand.value, &scratch.read_late) {
                    around.dying.insert(reg);
                }
            }
            if let (true, Policy::Fixed(reg)) = (operand.is_def(), constraint.policy()) {
                around.destroyed |= machine.overlaps(reg);
            }
        }

        scratch.picks.clear();
        let choose = |id, regs| self.choose(id, regs, &mut around, &mut scratch.picks);
        let regs = code.solve(machine, inst, operands.constraints, solver, choose)?;
        let mut usage = Usage { destroyed: clobbered, ..Usage::default() };
        for ((id, constraint, operand), &reg) in operands.iter().zip(regs) {
            let registers = &*self.state.registers;
            if let Policy::Out(offset) = constraint.policy() {
                self.plan.operands[id] = Place::Out(offset);
                self.plan.parallel_parts.push(registers.move_to(operand.value, Place::Out(offset)));
            }
            let Some(reg) = reg else { continue };
            let aliases = machine.overlaps(reg);
            self.plan.operands[id] = Place::Reg(reg);
            self.state.unused_saved -= aliases;
            if operand.is_def() {
                usage.destroyed |= aliases;
            }
            if operand.access == Access::EarlyDef {
                usage.busy |= aliases;
                usage.overwritten |= aliases;
            } else if operand.is_use() && !usage.read.contains(reg) {
                usage.read.insert(reg);
                usage.busy |= aliases;
                if registers.reg(operand.value) != Some(reg) {
                    usage.overwritten |= aliases;
                    self.plan
                        .parallel_parts
                        .push(registers.move_to(operand.value, Place::Reg(reg)));
                }
            }
        }
        if self.trace.is_on() {
            self.explain_operands(inst, &mut scratch.picks);
        }
        Ok(usage)
    }

    /// Answers the solver with one of `regs` for operand `id`.
    fn choose(
        &mut self,
        id: OperandId,
        regs: RegSet,
        around: &mut Surroundings,
        picks: &mut Vec<Pick>,
    ) -> Reg {
        let (machine, code, registers) =
            (self.state.machine, self.state.code, &self.state.registers);
        let operand = code.operands[id];
        // An input stays where it is, unless a tied output would destroy it there.
        let current =
            registers.reg(operand.value).filter(|&reg| operand.is_use() && regs.contains(reg));
        if let Some(reg) =
            current.filter(|&reg| operand.tie.is_none() || around.dying.contains(reg))
        {
            return reg;
        }
        let taken = match operand.access {
            Access::Def => (registers.occupied - around.dying) | around.reloaded,
            _ => registers.occupied,
        };
        let mut free = regs - machine.overlaps_of(taken);
        if !code.pins.subregisters.is_empty()
            && let Some(reg) = self.in_place(id).filter(|&reg| free.contains(reg))
        {
            return reg;
        }
        // An input that lives on is best loaded where the instruction leaves it intact.
        let lives_on = operand.is_use()
            && operand.tie.is_none()
            && !self.state.is_dead_after(id, operand.value);
        if lives_on && !(free - around.destroyed - self.state.unused_saved).is_empty() {
            free -= around.destroyed;
        }
        let mut evictable =
            (regs - free - machine.overlaps_of(around.inputs)) | current.into_iter().collect();
        if evictable.is_empty() {
            evictable = regs - free;
        }
        // The register of a tied input becomes its output's, so the choice is made for that.
        let value = operand.tie.map(|output| code.operands[output].value).unwrap_or(operand.value);
        let choice = self.strategy.pick(&self.state, value, free, evictable);
        let choice = choice.expect("the solver offers a register");
        debug_assert!(regs.contains(choice.reg), "the strategy picked a register not on offer");
        if self.trace.is_on() {
            let eviction = self.eviction_reason(value, choice, evictable);
            picks.push(Pick { operand: id, choice, eviction });
        }
        self.state.unused_saved -= machine.overlaps(choice.reg);
        if lives_on {
            around.reloaded.insert(choice.reg);
        }
        choice.reg
    }

    /// If operand `id` defines a part of the operand before it, the register that has that part now.
    #[cold]
    fn in_place(&self, id: OperandId) -> Option<Reg> {
        let (code, part) = (self.state.code, self.state.code.operands[id]);
        let offset = *code.pins.subregisters.get(&part.value).filter(|_| part.is_def())?;
        let whole = self.state.registers.reg(code.operands[id - 1].value)?;
        self.state.machine.subregister(whole, offset, code.values[part.value].class)
    }
}
