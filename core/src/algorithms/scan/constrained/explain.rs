//! The trace of a constrained instruction. The solver may try several answers, so the reasons are
//! recorded once it has finished.

use super::usage::{Displaced, Pick};
use crate::algorithms::scan::strategy::Strategy;
use crate::algorithms::scan::walk::Scan;
use crate::code::InstInfo;
use crate::plan::{Place, PlannedMove};
use crate::trace::{AssignReason, EvictReason, Recorder};
use regproof_lir::{Policy, Reg};

impl<'a, S: Strategy<'a>> Scan<'a, S> {
    /// Records the register of each output, and of each input that had none. Leaves in `picks` only
    /// the answers that the solver kept.
    #[cold]
    pub(super) fn explain_operands(&mut self, inst: &InstInfo, picks: &mut Vec<Pick>) {
        picks.retain(|pick| self.plan.operands[pick.operand] == Place::Reg(pick.choice.reg));
        for (id, constraint, operand) in self.state.code.operands_of(inst).iter() {
            let Place::Reg(reg) = self.plan.operands[id] else { continue };
            let is_reload = operand.is_use()
                && operand.tie.is_none()
                && self.state.registers.reg(operand.value).is_none();
            if !operand.is_def() && !is_reload {
                continue;
            }
            let chosen_for = operand.tie.expand().unwrap_or(id);
            let reason = match picks.iter().rfind(|pick| pick.operand == chosen_for) {
                _ if matches!(constraint.policy(), Policy::Fixed(_)) => AssignReason::Constraint,
                Some(pick) => pick.choice.reason,
                None if operand.tie.is_some() => AssignReason::Tie,
                None => AssignReason::Constraint,
            };
            self.trace.assign(self.here(), operand.value, reason.choose(reg));
        }
    }

    /// Records what takes the register of each displaced value.
    #[cold]
    pub(super) fn explain_displaced(
        &mut self,
        inst: &InstInfo,
        displaced: &[Displaced],
        picks: &[Pick],
    ) {
        let (machine, code) = (self.state.machine, self.state.code);
        for &Displaced { pending: PlannedMove { value, from, .. }, .. } in displaced {
            let Place::Reg(reg) = from else { continue };
            let takes_it = |other: Reg| machine.overlaps(reg).contains(other);
            let taker = code.operands_of(inst).iter().find(|&(id, _, operand)| {
                matches!(self.plan.operands[id], Place::Reg(other) if takes_it(other))
                    && (operand.value, self.plan.operands[id]) != (value, from)
            });
            let reason = match picks.iter().rfind(|pick| takes_it(pick.choice.reg)) {
                _ if code.clobbers_of(inst).iter().any(takes_it) => EvictReason::Clobbered,
                Some(pick) => pick.eviction,
                None => {
                    let by =
                        taker.and_then(|(_, _, operand)| Recorder::subject(code, operand.value));
                    EvictReason::Operand { by }
                }
            };
            self.trace.evict(self.here(), value, reg, reason);
        }
    }
}
