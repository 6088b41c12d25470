//! The operands that need no register: `any` and `stack` ones, arguments and snapshot entries.

use super::usage::Usage;
use crate::algorithms::scan::strategy::Strategy;
use crate::algorithms::scan::walk::Scan;
use crate::code::{Access, Operands};
use crate::plan::{Place, PlannedMove};
use crate::trace::MemoryReason;
use regproof_lir::{Operand, Policy, Reg, Role, Value};

impl<'a, S: Strategy<'a>> Scan<'a, S> {
    /// Lets early uses read the register that their value is in. A use that cannot is served after
    /// the displaced values have moved, so its value joins those that are `read_late`.
    pub(super) fn read_in_place(
        &mut self,
        operands: Operands<'_>,
        usage: &mut Usage,
        read_late: &mut Vec<Value>,
    ) {
        for (id, constraint, operand) in operands.iter() {
            if operand.access != Access::Use || self.plan.operands[id] != Place::Nowhere {
                continue;
            }
            match self.state.registers.reg(operand.value) {
                Some(reg)
                    if constraint.policy() == Policy::Any && !usage.overwritten.contains(reg) =>
                {
                    self.plan.operands[id] = Place::Reg(reg);
                    usage.read.insert(reg);
                    usage.busy |= self.state.machine.overlaps(reg);
                }
                _ => read_late.push(operand.value),
            }
        }
        read_late.sort_unstable();
    }

    /// Places the remaining operands: in a register if one is at hand, and else in their slots.
    pub(super) fn place_flexible(&mut self, operands: Operands<'_>, usage: &mut Usage) {
        for (id, constraint, operand) in operands.iter() {
            if self.plan.operands[id] == Place::Nowhere && operand.is_use() {
                self.plan.operands[id] = self.place_use(operand.value, constraint, usage);
            }
        }
        for (id, constraint, operand) in operands.iter() {
            if self.plan.operands[id] == Place::Nowhere && operand.is_def() {
                let reg = self.spare_register(operand.value, constraint, usage);
                usage.destroyed |= self.state.machine.overlaps_of(reg.into_iter().collect());
                self.plan.operands[id] = reg.map_or(Place::Slot(operand.value), Place::Reg);
            } else if constraint.role() == Role::Recovered {
                self.plan.operands[id] = self.plan.operands[operand.tie.unwrap()];
            }
        }
    }

    fn place_use(&mut self, value: Value, constraint: Operand, usage: &Usage) -> Place {
        let (held, slot) = (self.state.registers.values[value], Place::Slot(value));
        // A snapshot entry is never worth a load.
        match held.reg {
            Some(reg) if constraint.policy() == Policy::Any => return Place::Reg(reg),
            None if constraint.role().is_snapshot() && held.is_constant => {
                return Place::Constant(value);
            }
            None if constraint.role().is_snapshot() => return slot,
            _ => {}
        }
        let planned_to = |to: Place| {
            let mut parts = self.plan.open_parallel_move().iter();
            parts.find(|part| part.value == value && part.to == to).copied()
        };
        if planned_to(slot).is_some() {
            return slot;
        }
        // A register that the value only gets in this parallel move is no source for another part.
        let relocation = held.reg.and_then(|reg| planned_to(Place::Reg(reg)));
        if !held.is_constant && !self.strategy.should_load(&self.state, value) {
            let reason = match constraint.policy() {
                Policy::Any => MemoryReason::MemoryOperand,
                _ => MemoryReason::Constraint,
            };
            self.trace.no_register(self.here(), value, reason);
        } else if let Some(reg) = self.spare_register(value, constraint, usage) {
            self.plan.parallel_parts.push(self.state.registers.move_to(value, Place::Reg(reg)));
            self.state.registers.bind(value, reg, false);
            return Place::Reg(reg);
        }
        let source = relocation.unwrap_or(self.state.registers.move_to(value, Place::Nowhere));
        if !source.is_stored {
            self.plan.parallel_parts.push(PlannedMove { to: slot, ..source });
            self.state.registers.values[value].is_dirty = false;
        }
        slot
    }

    /// For an `any` operand, a register that neither the instruction nor another value needs.
    fn spare_register(&mut self, value: Value, constraint: Operand, usage: &Usage) -> Option<Reg> {
        let answer = if constraint.policy() == Policy::Any {
            let spare = self.state.free_for(value) - usage.busy - usage.destroyed;
            self.strategy.pick_free(&self.state, value, spare)
        } else {
            Err(MemoryReason::Constraint)
        };
        let choice = answer.map_err(|why| self.trace.no_register(self.here(), value, why)).ok()?;
        self.trace.assign(self.here(), value, choice);
        self.state.unused_saved -= self.state.machine.overlaps(choice.reg);
        Some(choice.reg)
    }
}
