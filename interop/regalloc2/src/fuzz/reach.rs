//! Which parts of regalloc2's contract a campaign has exercised.

use super::pose::Posed;
use regalloc2::{Allocation, Edit, InstPosition, OperandConstraint, OperandKind, Output};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

/// For each part of the contract, how many accepted outputs have had it. Clones share the counts.
#[derive(Clone, Debug, Default)]
pub struct Reach(Arc<Mutex<BTreeMap<&'static str, u64>>>);

impl Reach {
    /// The name and the count of each part, once there has been an output.
    pub fn counts(&self) -> BTreeMap<&'static str, u64> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn add(&self, Posed { function, env, .. }: &Posed<'_>, output: &Output) {
        let operands = || function.insts.iter().flat_map(|inst| &inst.operands);
        let constraints = || operands().map(|operand| operand.constraint());
        let moves = || output.edits.iter().map(|&(_, Edit::Move { from, to })| (from, to));
        let is_moved = |preg| moves().any(|(from, to)| [from, to].contains(&Allocation::reg(preg)));
        let spills_wide = moves().any(|(from, to)| {
            let slots = from.as_reg().map(|preg| function.slots_by_class[preg.class() as usize]);
            to.is_stack() && slots > Some(1)
        });
        let parts = [
            ("limit", constraints().any(|c| matches!(c, OperandConstraint::Limit(_)))),
            ("stack", constraints().any(|c| c == OperandConstraint::Stack)),
            ("reuse", constraints().any(|c| matches!(c, OperandConstraint::Reuse(_)))),
            ("move of a fixed stack slot", env.fixed_stack_slots.iter().copied().any(is_moved)),
            (
                "move of a scratch register",
                env.scratch_by_class.into_iter().flatten().any(is_moved),
            ),
            (
                "non-allocatable operand",
                operands().any(|op| op.as_fixed_nonallocatable().is_some()),
            ),
            ("wide spill, named by its first slot", spills_wide && !function.named_by_last_slot),
            ("wide spill, named by its last slot", spills_wide && function.named_by_last_slot),
            (
                "repeated definition",
                function.repeats_defs && operands().any(|op| op.kind() == OperandKind::Def),
            ),
            (
                "edit after an instruction",
                output.edits.iter().any(|(at, _)| at.pos() == InstPosition::After),
            ),
            ("debug location", !output.debug_locations.is_empty()),
        ];
        let mut counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (name, is_present) in parts {
            *counts.entry(name).or_default() += u64::from(is_present);
        }
    }
}
