//! The synthetic meaning of an instruction: its four steps.

use super::operands::Placed;
use super::{Lowered, Lowering, at};
use crate::synthetic::encodable::require;
use crate::synthetic::plan::{Event, Wanted};
use regproof_lir::{Attributes, Function, Inst, Place, Point, Policy, Role, Safepoint};

impl<F: Function> Lowering<'_, F> {
    /// Runs `inst`. `is_entry` says that it is the first of an entry.
    pub(super) fn inst(
        &mut self,
        inst: Inst,
        is_entry: bool,
        operands: &mut Vec<Placed>,
    ) -> Lowered {
        let facts = self.facts;
        self.place_own(inst, is_entry, operands)?;
        self.outputs_have_room(inst, operands)?;
        self.evaluate(inst, operands);
        let safepoint = facts.function.safepoint(inst);
        let may_have_roots = safepoint != Safepoint::No || facts.allocation.roots(inst).is_empty();
        at(Place::Inst(inst), require(may_have_roots, "it has roots, but is no safepoint"))?;
        let is_optional = facts.function.is_constant(inst) || facts.has(inst, Attributes::PURE);
        let is_dropped = is_optional && !operands.iter().any(Placed::is_stored);
        // Reading back what was written shows two writes that overlap, even if neither is used.
        let writes = operands.iter().filter(|it| it.role().is_output() || it.role() == Role::Temp);
        let reads_back = writes.filter(|it| it.is_stored()).count() > 1;

        self.first_steps(operands, reads_back);

        // A temp has been destroyed already: it holds bits that no value has.
        if !is_dropped {
            self.clobber(facts.function.clobbers(inst));
        }
        self.destroy_scratch();
        if !facts.has(inst, Attributes::NO_CALL) {
            self.destroy_outgoing();
        }
        let roots = match safepoint {
            Safepoint::No => Vec::new(),
            _ => self.safepoint(inst, safepoint, operands)?,
        };
        if facts.returning_twice > 0 && facts.is_call(inst) {
            self.long_jump(inst);
        }
        self.write_each(operands, |it| it.role() == Role::Output && !it.is_in_place);

        self.read_each(operands, |it| match it.role() {
            Role::LateInput | Role::Snapshot => true,
            role => role.is_output() && reads_back,
        });
        for root in roots.iter().filter(|root| root.read.wanted != Wanted::Temp) {
            self.read_root(root);
        }
        if facts.has(inst, Attributes::RETURNS_TWICE) {
            self.set_jump(inst, operands);
        }
        Ok(())
    }

    /// Steps 1 and 2: writes the temps and `early` outputs, and reads the inputs.
    pub(super) fn first_steps(&mut self, operands: &[Placed], reads_temps_back: bool) {
        self.read_each(operands, |it| it.is_consumed_early);
        self.write_each(operands, |it| matches!(it.role(), Role::Temp | Role::EarlyOutput));
        self.read_each(operands, |it| match it.role() {
            Role::Input | Role::EarlySnapshot => !it.is_consumed_early,
            role => role == Role::Temp && reads_temps_back,
        });
    }

    /// Runs the moves before `inst`, the first of its block. Its `given` outputs are in place by
    /// then, and at an entry any output may be. They must be the same afterwards.
    pub(super) fn first_moves(
        &mut self,
        inst: Inst,
        is_entry: bool,
        operands: &mut Vec<Placed>,
    ) -> Lowered {
        let point = Point::Before(inst);
        let has_moves = !self.facts.allocation.moves(point).is_empty();
        self.place_own(inst, is_entry, operands)?;
        if is_entry {
            self.take_incoming(operands);
        }
        let may_be_in_place = |it: &Placed| {
            is_entry && has_moves && it.role().is_output() && !self.is_callers(it.read.location)
        };
        operands.retain(|it| it.is_in_place || it.is_stored() && may_be_in_place(it));
        if !self.facts.function.is_constant(inst) {
            self.plan.events.extend(operands.iter().map(|it| Event::Define(it.bits)));
        }
        self.write_each(operands, |_| true);
        self.moves(point, inst)?;
        self.read_each(operands, |_| has_moves);
        Ok(())
    }

    /// An instruction's code may write an output before it is done with its temps and clobbers, unless
    /// it was written for that very register. No read would show that.
    fn outputs_have_room(&self, inst: Inst, operands: &[Placed]) -> Lowered {
        let machine = self.facts.machine;
        let temps = operands.iter().filter(|it| it.role() == Role::Temp);
        let temps = machine.overlaps_of(temps.filter_map(|it| it.read.location.reg()).collect());
        let clobbered = machine.overlaps_of(self.facts.function.clobbers(inst));
        for output in operands.iter().filter(|it| it.role().is_output()) {
            let Some(reg) = output.read.location.reg() else { continue };
            let is_fixed = matches!(output.operand.policy(), Policy::Fixed(_));
            let place = output.read.place;
            at(place, require(!temps.contains(reg), "the output overlaps a temp"))?;
            at(place, require(is_fixed || !clobbered.contains(reg), "the register is clobbered"))?;
        }
        Ok(())
    }

    /// Places the operands of `inst` where the allocation has them.
    fn place_own(&self, inst: Inst, is_entry: bool, operands: &mut Vec<Placed>) -> Lowered {
        self.place(inst, self.facts.allocation.locations(inst), None, operands)?;
        let is_computed = self.facts.has(inst, Attributes::PURE);
        for it in operands.iter_mut().filter(|it| is_entry && it.role().is_output()) {
            let is_argument = match it.operand.policy() {
                Policy::Arg(_) => true,
                // Until the instruction runs, a move may still save what the caller had there.
                Policy::Fixed(reg) => !it.is_received && !self.is_callers(reg.into()),
                _ => false,
            };
            it.is_in_place |= is_argument && it.role() == Role::Output && !is_computed;
            it.is_received = true;
        }
        Ok(())
    }
}
