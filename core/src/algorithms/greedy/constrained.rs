//! Any instruction, solved as a whole.
//!
//! The solver assigns the operands as near as it can to the demands. One parallel move after the
//! instruction meets the demands that it leaves unmet, and one before it copies the values that it
//! reads in more than one place.

use super::pass::Pass;
use crate::code::{InstInfo, Operands};
use crate::entities::OperandId;
use crate::plan::{Binding, MoveSite, Place, PlannedMove};
use crate::trace::{AssignReason, Choice, MemoryReason};
use regproof_lir::constraints::{Solver, Unsolved};
use regproof_lir::{Operand, Policy, Reg, RegSet, Role, Value};

#[derive(Default)]
pub(super) struct Scratch {
    /// For each operand of the instruction that is an output: where later code expects it.
    expected: Vec<Option<Reg>>,
    /// For the trace: the answers that the solver got.
    picks: Vec<(OperandId, Choice)>,
}

/// How an instruction uses the registers. Each set includes the aliases of its members.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// Clobbered or written.
    destroyed: RegSet,
    read: RegSet,
    /// Read for something other than the demand that is in them.
    contested: RegSet,
}

impl Pass<'_> {
    pub(super) fn allocate_constrained(
        &mut self,
        inst: &InstInfo,
        solver: &mut Solver,
        scratch: &mut Scratch,
    ) -> Result<(), Unsolved> {
        let (operands, live_after) = (self.code.operands_of(inst), self.demands.occupied);
        scratch.picks.clear();
        scratch.expected.clear();
        for operand in operands.infos {
            scratch.expected.push(self.demands.reg(operand.value).filter(|_| operand.is_def()));
            if operand.is_def() {
                self.demands.release(operand.value);
            }
        }
        let usage = match (operands.infos, &scratch.expected[..]) {
            ([only], [None]) if only.is_def() && self.code.is_constant(only.value) => {
                self.plan.operands[operands.ids.start] = Place::Constant(only.value);
                self.trace.no_register(self.here(), only.value, MemoryReason::Rematerialized);
                Usage::default()
            }
            _ => self.assign(inst, solver, scratch)?,
        };
        self.relocate_demands(inst, usage, &scratch.picks);
        self.meet_demands(operands, &scratch.expected);
        self.plan.end_parallel_move(MoveSite::After(self.inst), live_after);
        self.record_register_state(inst);
        self.place_flexible_uses(operands, usage);
        self.demand_inputs(operands);
        Ok(())
    }

    /// Places the outputs and temps, and the inputs that need a register.
    fn assign(
        &mut self,
        inst: &InstInfo,
        solver: &mut Solver,
        scratch: &mut Scratch,
    ) -> Result<Usage, Unsolved> {
        let (machine, code, Scratch { expected, picks }) = (self.machine, self.code, scratch);
        let operands = code.operands_of(inst);
        let expected_of = |id: OperandId| expected[(id - operands.ids.start) as usize];
        let choose = |id: OperandId, regs: RegSet| {
            let preferred = match code.operands[id].tie.expand() {
                Some(output) => expected_of(output),
                None => expected_of(id).or(self.demands.reg(code.operands[id].value)),
            };
            let choice = match preferred.filter(|&reg| regs.contains(reg)) {
                Some(reg) => AssignReason::Expected.choose(reg),
                None => self.pick(regs),
            };
            if self.trace.is_on() {
                picks.push((id, choice));
            }
            choice.reg
        };
        let regs = code.solve(machine, inst, &code.constraints[inst.operands], solver, choose)?;
        let clobbered = machine.overlaps_of(code.clobbers_of(inst));
        let mut usage = Usage { destroyed: clobbered, ..Usage::default() };
        for ((id, _, operand), &reg) in operands.iter().zip(regs) {
            let Some(reg) = reg else { continue };
            self.plan.operands[id] = Place::Reg(reg);
            if operand.is_def() {
                usage.destroyed |= machine.overlaps(reg);
                continue;
            }
            usage.read |= machine.overlaps(reg);
            if self.demands.reg(operand.value) != Some(reg) {
                usage.contested |= machine.overlaps(reg);
            }
        }
        if self.trace.is_on() {
            self.explain_operands(operands, picks);
        }
        // An output that can be anywhere gets the register where it is expected, if that is spare.
        for ((id, constraint, operand), expected) in operands.iter().zip(&*expected) {
            if operand.is_def() && self.plan.operands[id] == Place::Nowhere {
                let is_spare = |&reg: &Reg| !(usage.destroyed | usage.read).contains(reg);
                let reg = match constraint.policy() {
                    Policy::Any => expected.filter(is_spare).ok_or(MemoryReason::MemoryOperand),
                    _ => Err(MemoryReason::Constraint),
                };
                self.plan.operands[id] = reg.map_or(Place::Slot(operand.value), Place::Reg);
                match reg {
                    Ok(reg) => {
                        usage.destroyed |= machine.overlaps(reg);
                        self.trace.assign(
                            self.here(),
                            operand.value,
                            AssignReason::Expected.choose(reg),
                        );
                    }
                    Err(reason) => self.trace.no_register(self.here(), operand.value, reason),
                }
            }
        }
        Ok(usage)
    }

    /// Carries each demand that is in the way across the instruction: in a register that survives,
    /// or else in its slot.
    fn relocate_demands(&mut self, inst: &InstInfo, usage: Usage, picks: &[(OperandId, Choice)]) {
        for reg in (self.demands.occupied & (usage.destroyed | usage.contested)).iter() {
            let value = self.demands.occupant(reg);
            self.demands.release(value);
            if self.trace.is_on() {
                self.explain_eviction(inst, value, reg, picks);
            }
            match self.relocation_target(inst, value, usage) {
                Ok(choice) => {
                    self.demands.bind(value, choice.reg, false);
                    self.unused_saved -= self.machine.overlaps(choice.reg);
                    self.trace.assign(self.here(), value, choice);
                }
                Err(reason) => self.trace.no_register(self.here(), value, reason),
            }
            if !self.is_terminator {
                let restore = self.move_from_demand(value, Place::Reg(reg));
                self.plan.parallel_parts.push(restore);
            }
        }
    }

    /// The register that the instruction reads `value` from, if that survives, or else a free one.
    #[inline]
    fn relocation_target(
        &self,
        inst: &InstInfo,
        value: Value,
        usage: Usage,
    ) -> Result<Choice, MemoryReason> {
        if self.code.is_constant(value) {
            return Err(MemoryReason::Rematerialized);
        }
        let mut operands = self.code.operands_of(inst).iter();
        let as_input = operands.find_map(|(id, _, operand)| match self.plan.operands[id] {
            Place::Reg(reg) if operand.value == value && !usage.destroyed.contains(reg) => {
                Some(reg)
            }
            _ => None,
        });
        let is_free = |&reg: &Reg| !self.machine.overlaps(reg).intersects(self.demands.occupied);
        let free = self.free_for(value) - usage.destroyed - usage.read;
        match as_input.filter(is_free).or((free - self.unused_saved).first()) {
            Some(reg) => Ok(AssignReason::Free.choose(reg)),
            None => {
                Ok(AssignReason::UnusedSaved.choose(free.first().ok_or(MemoryReason::NoneFree)?))
            }
        }
    }

    /// Takes each output to where it is expected, and to its slot. A terminator leaves that to its
    /// edges.
    fn meet_demands(&mut self, operands: Operands<'_>, expected: &[Option<Reg>]) {
        let outputs = operands.iter().zip(expected).filter(|((_, _, operand), _)| operand.is_def());
        for ((id, _, operand), expected) in outputs {
            let (value, from) = (operand.value, self.plan.operands[id]);
            let store = self.define(value, from);
            if !self.is_terminator {
                let copy = expected.map(Place::Reg).filter(|&to| to != from);
                let copy = copy.map(|to| PlannedMove { value, from, to, is_stored: false });
                self.plan.parallel_parts.extend(store.into_iter().chain(copy));
            }
        }
        if self.is_terminator {
            let written = operands.defs().filter_map(|(id, value)| {
                let Place::Reg(reg) = self.plan.operands[id] else { return None };
                Some(Binding { value, reg, is_dirty: self.demands.values[value].is_always_stored })
            });
            self.block_states.set_exit(self.block, self.demands.bindings().chain(written));
        }
    }

    /// Fills the snapshot, and places the inputs that need no register. The demands that are left
    /// last through the instruction, so they serve a use at any time.
    fn place_flexible_uses(&mut self, operands: Operands<'_>, usage: Usage) {
        for (id, constraint, operand) in operands.iter() {
            if constraint.role() == Role::Recovered {
                self.plan.operands[id] = self.plan.operands[operand.tie.unwrap()];
            } else if operand.is_use() && self.plan.operands[id] == Place::Nowhere {
                self.plan.operands[id] = self.place_use(operand.value, constraint, usage);
            }
        }
    }

    fn place_use(&mut self, value: Value, constraint: Operand, usage: Usage) -> Place {
        let wants_register =
            constraint.role() == Role::Input && constraint.policy() != Policy::Stack;
        if wants_register && self.demands.reg(value).is_none() {
            match (self.free_for(value) - usage.destroyed - usage.read - self.unused_saved).first()
            {
                Some(reg) => {
                    self.demands.bind(value, reg, false);
                    self.trace.assign(self.here(), value, AssignReason::Free.choose(reg));
                }
                None => self.trace.no_register(self.here(), value, MemoryReason::NoneFree),
            }
        }
        match (constraint.policy(), self.demands.reg(value)) {
            (Policy::Out(offset), _) => Place::Out(offset),
            (Policy::Any, Some(reg)) => Place::Reg(reg),
            _ if self.code.is_constant(value) && constraint.role().is_snapshot() => {
                Place::Constant(value)
            }
            (policy, _) => {
                self.demands.values[value].is_always_stored = true;
                if !wants_register {
                    let reason = match policy {
                        Policy::Any => MemoryReason::MemoryOperand,
                        _ => MemoryReason::Constraint,
                    };
                    self.trace.no_register(self.here(), value, reason);
                }
                Place::Slot(value)
            }
        }
    }

    /// Demands each input where it is read, or copies it there from where it is demanded already.
    fn demand_inputs(&mut self, operands: Operands<'_>) {
        for (id, constraint, operand) in operands.iter().filter(|(_, _, operand)| operand.is_use())
        {
            if constraint.role().is_input() {
                self.next_use[operand.value] = self.inst;
            }
            if let (Place::Reg(reg), None) =
                (self.plan.operands[id], self.demands.reg(operand.value))
            {
                self.demands.bind(operand.value, reg, false);
            }
        }
        let mut read = RegSet::EMPTY;
        for (id, value) in operands.uses() {
            let to = self.plan.operands[id];
            let is_there = match to {
                Place::Reg(reg) => {
                    read.insert(reg);
                    self.demands.reg(value) == Some(reg)
                }
                Place::Slot(_) => !self.code.is_constant(value),
                Place::Out(_) => false,
                Place::Constant(_) | Place::Remade(_) | Place::Nowhere => true,
            };
            if !is_there && self.plan.open_parallel_move().iter().all(|part| part.to != to) {
                let copy = self.move_from_demand(value, to);
                self.plan.parallel_parts.push(copy);
            }
        }
        self.plan.end_parallel_move(MoveSite::Before(self.inst), read | self.demands.occupied);
    }

    /// The move of `value` from its demand's register, or else from its slot.
    fn move_from_demand(&mut self, value: Value, to: Place) -> PlannedMove {
        match self.demands.reg(value) {
            Some(_) => self.demands.move_to(value, to),
            None => self.reload(value, to),
        }
    }
}
