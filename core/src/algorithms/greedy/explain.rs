//! The trace of a constrained instruction. The solver may try several answers, so the reasons are
//! recorded once it has finished.

use super::pass::Pass;
use crate::code::{InstInfo, Operands};
use crate::entities::OperandId;
use crate::plan::Place;
use crate::trace::{AssignReason, Choice, EvictReason, Recorder};
use regproof_lir::{Policy, Reg, Value};

impl Pass<'_> {
    /// Records the register of each output, and of each input that makes a new demand. Leaves in
    /// `picks` only the answers that the solver kept.
    #[cold]
    pub(super) fn explain_operands(
        &mut self,
        operands: Operands<'_>,
        picks: &mut Vec<(OperandId, Choice)>,
    ) {
        picks.retain(|&(id, choice)| self.plan.operands[id] == Place::Reg(choice.reg));
        for (id, constraint, operand) in operands.iter() {
            let Place::Reg(reg) = self.plan.operands[id] else { continue };
            if operand.is_use() && self.demands.reg(operand.value).is_some() {
                continue;
            }
            let is_its_pick = |picked: OperandId| picked == id || operand.tie == picked.into();
            let reason = match picks.iter().rfind(|&&(picked, _)| is_its_pick(picked)) {
                Some((_, choice)) if !matches!(constraint.policy(), Policy::Fixed(_)) => {
                    choice.reason
                }
                _ => AssignReason::Constraint,
            };
            self.trace.assign(self.here(), operand.value, reason.choose(reg));
        }
    }

    /// Records what takes `reg` from the demand for `value`.
    #[cold]
    pub(super) fn explain_eviction(
        &mut self,
        inst: &InstInfo,
        value: Value,
        reg: Reg,
        picks: &[(OperandId, Choice)],
    ) {
        let (code, aliases) = (self.code, self.machine.overlaps(reg));
        let taker = code.operands_of(inst).iter().find(|&(id, _, operand)| {
            matches!(self.plan.operands[id], Place::Reg(other) if aliases.contains(other))
                && (operand.value, self.plan.operands[id]) != (value, Place::Reg(reg))
        });
        let by = taker.and_then(|(_, _, operand)| Recorder::subject(code, operand.value));
        let evicts =
            |choice: &Choice| choice.reason == AssignReason::EvictsFurthest && choice.reg == reg;
        let reason = if code.clobbers_of(inst).intersects(aliases) {
            EvictReason::Clobbered
        } else if picks.iter().any(|(_, choice)| evicts(choice)) {
            EvictReason::Furthest { by }
        } else {
            EvictReason::Operand { by }
        };
        self.trace.evict(self.here(), value, reg, reason);
    }
}
