//! Returning twice, done as `setjmp` and `longjmp` do it.
//!
//! There is one jump buffer. Where several instructions return twice, the path chooses at each
//! whether it takes the buffer over. Only the latest run of an instruction can return again.

use super::Lowering;
use super::operands::Placed;
use crate::synthetic::plan::{Event, Op, Origin};
use regproof_lir::{Function, Inst, Role};

impl<F: Function> Lowering<'_, F> {
    /// Lets the path leave the call `inst` here, for a second return.
    pub(super) fn long_jump(&mut self, inst: Inst) {
        let jump = self.next_segment();
        self.plan.successors.extend([jump + 1, jump]);
        self.begin(Origin::LongJump(inst));
        self.begin(Origin::Rest);
    }

    /// Follows `inst`, which has just returned, by the place where it returns again.
    pub(super) fn set_jump(&mut self, inst: Inst, operands: &[Placed]) {
        let may_pass = self.facts.returning_twice > 1;
        let set = self.next_segment() + u32::from(may_pass);
        let onward = set + 2;
        self.plan.successors.extend(self.next_segment()..=set);
        if may_pass {
            self.begin(Origin::Pass(inst));
            self.plan.successors.push(onward);
        }
        self.begin(Origin::SetJump(inst));
        self.plan.events.push(Event::FirstReturn);
        self.plan.ops.push(Op::SaveRegisters);
        self.plan.successors.push(onward);

        self.begin(Origin::Landing(inst));
        self.plan.events.push(Event::SecondReturn);
        self.plan.ops.push(Op::RestoreRegisters);
        self.write_each(operands, |it| it.role() == Role::EarlyOutput);
        self.write_each(operands, |it| it.role() == Role::Output && !it.is_in_place);
        self.plan.successors.push(onward);
        self.begin(Origin::Rest);
    }
}
