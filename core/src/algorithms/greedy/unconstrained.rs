//! Instructions with `reg` inputs and at most one `reg` or tied output, on a machine whose
//! registers do not alias.

use super::pass::Pass;
use crate::code::InstInfo;
use crate::collections::Table;
use crate::plan::Place;
use crate::trace::{AssignReason, EvictReason, MemoryReason, Recorder};
use regproof_lir::{Reg, RegSet, Value};

impl Pass<'_> {
    /// If `inst` is a terminator, it must have no output.
    #[inline]
    pub(super) fn allocate_unconstrained(&mut self, inst: &InstInfo) {
        let code = self.code;
        let operands = code.operands.entries(inst.operands);
        let (mut input_regs, mut store, mut tied) = (RegSet::EMPTY, None, None);
        if let Some((id, output)) = operands.clone().find(|(_, operand)| operand.is_def()) {
            let place = self.place_output(output.value);
            self.plan.operands[id] = place;
            store = self.define(output.value, place);
            if let (Some(input), Place::Reg(reg)) = (output.tie.expand(), place) {
                tied = Some((code.operands[input].value, reg));
                input_regs.insert(reg);
            }
        }
        for (id, input) in operands.filter(|(_, operand)| !operand.is_def()) {
            self.next_use[input.value] = self.inst;
            let shared = tied.filter(|&(value, _)| value == input.value).map(|(_, reg)| reg);
            let reg = shared.or(self.demands.reg(input.value));
            let reg = reg.unwrap_or_else(|| self.demand(input.value, input_regs));
            input_regs.insert(reg);
            self.plan.operands[id] = Place::Reg(reg);
        }
        // Once reversed, the store comes before the reloads, one of which may take its register.
        if let Some(store) = store {
            self.plan.sequential.push((self.inst + 1, store));
        }
        // A tied input that is demanded elsewhere lives on, so the instruction works on a copy.
        match tied {
            Some((value, reg)) if self.demands.reg(value).is_none() => {
                self.demands.bind(value, reg, false);
            }
            Some((value, reg)) => {
                self.plan
                    .sequential
                    .push((self.inst, self.demands.move_to(value, Place::Reg(reg))));
            }
            None => {}
        }
        self.record_register_state(inst);
        if self.is_terminator {
            self.block_states.set_exit(self.block, self.demands.bindings());
        }
    }

    /// Meets the demand for `value`. Without one it still needs a register, unless it is a
    /// constant.
    #[inline]
    fn place_output(&mut self, value: Value) -> Place {
        match self.demands.reg(value) {
            Some(reg) => {
                self.demands.release(value);
                self.trace.assign(self.here(), value, AssignReason::Expected.choose(reg));
                Place::Reg(reg)
            }
            None if self.code.is_constant(value) => {
                self.trace.no_register(self.here(), value, MemoryReason::Rematerialized);
                Place::Constant(value)
            }
            None => Place::Reg(self.take_register(value, self.allocatable(value))),
        }
    }

    /// Makes a new demand for `value`, in a register that no other input has.
    #[inline]
    fn demand(&mut self, value: Value, input_regs: RegSet) -> Reg {
        let regs = self.allocatable(value) - input_regs;
        let reg = match self.call_preserved(value, regs) {
            Some(reg) => {
                self.trace.assign(self.here(), value, AssignReason::SurvivesCalls.choose(reg));
                reg
            }
            None => self.take_register(value, regs),
        };
        self.demands.bind(value, reg, false);
        reg
    }

    /// Picks one of `regs` for `value`, and meets any demand in it by a reload after the
    /// instruction.
    #[inline]
    fn take_register(&mut self, value: Value, regs: RegSet) -> Reg {
        let choice = self.pick(regs);
        if self.demands.occupied.contains(choice.reg) {
            let (victim, by) =
                (self.demands.occupant(choice.reg), Recorder::subject(self.code, value));
            self.trace.evict(self.here(), victim, choice.reg, EvictReason::Furthest { by });
            self.demands.release(victim);
            if !self.is_terminator {
                let reload = self.reload(victim, Place::Reg(choice.reg));
                self.plan.sequential.push((self.inst + 1, reload));
            }
        }
        self.trace.assign(self.here(), value, choice);
        choice.reg
    }
}
