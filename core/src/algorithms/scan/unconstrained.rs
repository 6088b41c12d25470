//! Instructions with `reg` inputs and at most one `reg` or tied output, on a machine whose
//! registers do not alias. No choice for one operand can then rule out another, so they are served
//! in turn.
//!
//! A spill for lack of registers happens in [`Scan::take_register`].

use super::strategy::Strategy;
use super::walk::Scan;
use crate::code::{InstInfo, OperandInfo};
use crate::collections::Table;
use crate::entities::OperandId;
use crate::plan::{Place, PlannedMove};
use crate::trace::{AssignReason, MemoryReason};
use regproof_lir::{Reg, RegSet, Value};

impl<'a, S: Strategy<'a>> Scan<'a, S> {
    #[inline]
    pub(super) fn allocate_unconstrained(&mut self, inst: &InstInfo) {
        let code = self.state.code;
        let operands = code.operands.entries(inst.operands);
        let (mut input_regs, mut output) = (RegSet::EMPTY, None);
        let (mut needs_reload, mut has_last_use) = (false, false);
        for (id, operand) in operands.clone() {
            self.strategy.on_operand(&self.state, id, operand.value);
            if operand.is_def() {
                output = Some((id, operand));
                continue;
            }
            has_last_use |= self.state.is_dead_after(id, operand.value);
            match self.state.registers.reg(operand.value) {
                Some(reg) => {
                    input_regs.insert(reg);
                    self.plan.operands[id] = Place::Reg(reg);
                }
                None => needs_reload = true,
            }
        }
        let inputs = operands.filter(|(_, operand)| !operand.is_def());
        if needs_reload {
            for (id, input) in inputs.clone() {
                self.plan.operands[id] = Place::Reg(self.reload(input.value, &mut input_regs));
            }
        }
        // The inputs that die here free their registers for the output.
        if has_last_use {
            for (id, input) in inputs {
                if self.state.is_dead_after(id, input.value) {
                    self.state.registers.release(input.value);
                }
            }
        }
        let output = output.and_then(|(id, output)| {
            Some((id, output.value, self.place_output(id, output, input_regs)?))
        });
        if code.needs_all_states {
            self.record_register_state();
        }
        if let Some((id, value, reg)) = output {
            self.plan.operands[id] = Place::Reg(reg);
            if !self.state.is_dead_after(id, value) {
                self.define_in_register(value, reg);
                self.strategy.on_def(value, reg);
            }
        }
    }

    /// Brings `value` into a register that no other input has, unless it is in one.
    #[inline]
    fn reload(&mut self, value: Value, input_regs: &mut RegSet) -> Reg {
        self.state.registers.reg(value).unwrap_or_else(|| {
            let reg = self.take_register(value, self.state.allocatable(value) - *input_regs);
            let load = self.state.registers.move_to(value, Place::Reg(reg));
            self.plan.sequential.push((self.state.inst, load));
            if self.state.registers.values[value].is_remakeable {
                self.remake_reload();
            }
            self.state.registers.bind(value, reg, false);
            input_regs.insert(reg);
            reg
        })
    }

    /// Finds and empties a register for the output. Returns None for a constant that goes without.
    #[inline]
    fn place_output(
        &mut self,
        id: OperandId,
        output: &OperandInfo,
        input_regs: RegSet,
    ) -> Option<Reg> {
        let value = output.value;
        let Some(tie) = output.tie.expand() else {
            if self.state.registers.values[value].is_constant
                && self.strategy.should_rematerialize(&self.state, value)
            {
                self.plan.operands[id] = Place::Constant(value);
                self.trace.no_register(self.here(), value, MemoryReason::Rematerialized);
                return None;
            }
            let vacated = self.make_way(value, None, input_regs).map(RegSet::of);
            return Some(
                self.take_register(value, vacated.unwrap_or(self.state.allocatable(value))),
            );
        };
        let Place::Reg(input_reg) = self.plan.operands[tie] else { return None };
        if !self.state.registers.occupied.contains(input_reg) {
            self.trace.assign(self.here(), value, AssignReason::Tie.choose(input_reg));
            return Some(input_reg);
        }
        // The tied input lives on. So it moves aside, or the instruction works on a copy, or the
        // input is evicted.
        let input = self.state.code.operands[tie].value;
        if self.make_way(value, Some(input), input_regs).is_some() {
            self.trace.assign(self.here(), value, AssignReason::Tie.choose(input_reg));
            return Some(input_reg);
        }
        let copy = self.state.registers.move_to(input, Place::Nowhere);
        let regs = (self.state.allocatable(value) - input_regs) | RegSet::of(input_reg);
        let reg = self.take_register(value, regs);
        if reg != input_reg {
            self.plan
                .sequential
                .push((self.state.inst, PlannedMove { to: Place::Reg(reg), ..copy }));
            self.plan.operands[tie] = Place::Reg(reg);
        }
        Some(reg)
    }

    /// Moves a value aside for `output` if the strategy wishes, and returns the register that it had.
    #[inline]
    fn make_way(&mut self, output: Value, tied: Option<Value>, input_regs: RegSet) -> Option<Reg> {
        let free = || self.state.free_for(output) - input_regs;
        let (value, choice) = self.strategy.make_way(&self.state, output, tied, free)?;
        let vacated = self.state.registers.reg(value);
        let (inst, at) = (self.state.inst, self.here());
        let emit = |copy| self.plan.sequential.push((inst, copy));
        self.state.rearrange(&[(value, choice)], self.trace, at, emit);
        self.state.unused_saved.remove(choice.reg);
        vacated
    }

    /// Has the strategy pick one of `regs` for `value`, and spills whatever is in it.
    #[inline]
    fn take_register(&mut self, value: Value, regs: RegSet) -> Reg {
        let occupied = self.state.registers.occupied;
        let choice = self.strategy.pick(&self.state, value, regs - occupied, regs & occupied);
        let choice = choice.expect("validation found a register for each operand");
        debug_assert!(regs.contains(choice.reg), "the strategy picked a register not on offer");
        if self.trace.is_on() {
            self.explain_choice(value, choice, regs & occupied);
        }
        self.state.unused_saved.remove(choice.reg);
        if occupied.contains(choice.reg) {
            let victim = self.state.registers.occupant(choice.reg);
            let store = self.state.registers.evict(victim);
            self.plan.sequential.extend(store.map(|store| (self.state.inst, store)));
        }
        choice.reg
    }
}
