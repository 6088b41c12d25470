//! Any instruction, solved as a whole: fixed registers, clobbers, temps, aliases and memory
//! operands.
//!
//! 1. The constraint solver gives registers to the operands that must have them, as near as it can
//!    to where the values are (`solve`).
//! 2. The values in the way move to registers that survive, or are spilled (`displace`).
//! 3. The operands that can be anywhere take what is left (`flexible`).
//!
//! All the moves for that form one parallel move, so each reads the register state from before.

mod displace;
mod explain;
mod flexible;
mod memory_tie;
mod solve;
mod usage;

pub(super) use usage::Scratch;

use super::strategy::Strategy;
use super::walk::Scan;
use crate::code::{Access, InstInfo, Operands};
use crate::plan::{MoveSite, Place};
use crate::trace::MemoryReason;
use regproof_lir::constraints::{Solver, Unsolved};
use regproof_lir::{Policy, Safepoint};

impl<'a, S: Strategy<'a>> Scan<'a, S> {
    pub(super) fn allocate_constrained(
        &mut self,
        inst: &InstInfo,
        solver: &mut Solver,
        scratch: &mut Scratch,
    ) -> Result<(), Unsolved> {
        let code = self.state.code;
        let operands = code.operands_of(inst);
        if let [only] = operands.infos
            && only.is_def()
            && code.is_constant(only.value)
            && self.strategy.should_rematerialize(&self.state, only.value)
        {
            self.plan.operands[operands.ids.start] = Place::Constant(only.value);
            self.trace.no_register(self.here(), only.value, MemoryReason::Rematerialized);
            if code.needs_all_states {
                self.record_register_state();
            }
            return Ok(());
        }
        scratch.read_late.clear();
        for (id, _, operand) in operands.iter() {
            self.strategy.on_operand(&self.state, id, operand.value);
            scratch.read_late.extend((operand.access == Access::LateUse).then_some(operand.value));
        }
        scratch.read_late.sort_unstable();
        let in_memory = match code.pins.memory_ties.is_empty() {
            true => None,
            false => self.tie_in_memory(operands, &scratch.read_late),
        };
        let constraints = in_memory.as_deref().unwrap_or(operands.constraints);
        let operands = Operands { constraints, ..operands };

        let mut usage = self.solve(inst, operands, solver, scratch)?;
        let has_flexible = operands.constraints.iter().any(|constraint| {
            matches!(constraint.policy(), Policy::Any | Policy::Stack | Policy::Arg(_))
        });
        if has_flexible {
            self.read_in_place(operands, &mut usage, &mut scratch.read_late);
        }
        self.displace(inst, &usage, scratch);
        self.relocate(&usage, &mut scratch.displaced);
        if has_flexible {
            self.place_flexible(operands, &mut usage);
        }
        if self.has_remakes {
            self.remake_in_parallel_move();
        }
        let live = usage.read | self.state.registers.occupied;
        self.plan.end_parallel_move(MoveSite::Before(self.state.inst), live);

        if code.needs_all_states || inst.safepoint != Safepoint::No {
            self.record_register_state();
        }
        if !scratch.read_late.is_empty() {
            self.release_dead_inputs(operands);
        }
        self.define_outputs(operands);
        Ok(())
    }

    pub(super) fn release_dead_inputs(&mut self, operands: Operands<'_>) {
        for (id, value) in operands.uses() {
            if self.state.is_dead_after(id, value) {
                self.state.registers.release(value);
            }
        }
    }

    fn define_outputs(&mut self, operands: Operands<'_>) {
        for (id, value) in operands.defs() {
            match self.plan.operands[id] {
                Place::Reg(_) if self.state.is_dead_after(id, value) => {}
                Place::Reg(reg) => {
                    self.define_in_register(value, reg);
                    self.strategy.on_def(value, reg);
                }
                _ => self.define_in_slot(value),
            }
        }
    }
}
