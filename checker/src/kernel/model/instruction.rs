//! The four steps of an instruction.

use super::Model;
use super::access::{Manner, manner, reserves};
use crate::kernel::Definitions;
use crate::kernel::fault::{Item, Part, Verdict, item};
use crate::kernel::input::{
    Area, CONSTANT, EARLY_OUTPUT, EARLY_READS, EARLY_WRITES, Input, Inst, LATE_READS, LISTS_LIVE,
    NO_CALL, OUTPUTS, Operand, PURE, Policy, RETURNS_TWICE, SAFEPOINT, Span, TEMP, WRITES,
};
use crate::kernel::mask::EMPTY;
use crate::kernel::program::{Cause, Kind, own};
use crate::kernel::rules::is_dropped;

impl Model {
    /// The rules keep what step 1 writes apart from what step 2 reads, so it is written with the outputs.
    #[inline(always)]
    pub fn instruction(
        &mut self,
        input: &Input,
        known: &Definitions,
        number: u32,
        starts_entry: bool,
    ) -> Verdict {
        let (inst, summary) = (&input.insts[number], known.insts[number]);
        self.reads(input, inst.operands, EARLY_READS)?;
        if self.may_expire {
            self.expire(item(Part::Inst, number), inst.has(NO_CALL))?;
        }
        if inst.clobbers != 0
            || inst.has(SAFEPOINT | PURE | RETURNS_TWICE)
            || summary.roles & (EARLY_WRITES | LATE_READS) != 0
            || summary.passes_outgoing
        {
            self.effects(input, known, number, starts_entry)?;
        }
        if summary.renames {
            self.renamings(input, inst)?;
        }
        if summary.roles & OUTPUTS != 0 {
            self.outputs(input, known, inst, starts_entry)?;
        }
        if summary.roles & EARLY_OUTPUT != 0 && input.machine.has_ordered_parts {
            self.early_rests(input, known, number)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn reads(&mut self, input: &Input, operands: Span, roles: u8) -> Verdict {
        for (at, &operand) in input.operands.each(operands.start, operands.end) {
            if operand.is(roles) && operand.place.area != Area::Nowhere {
                let (value, ty) = (self.values[operand.subject], input.values[operand.subject].ty);
                self.read(
                    input,
                    value,
                    ty,
                    operand.place,
                    operand.slot_size(ty),
                    own(item(Part::Operand, at)),
                )?;
            }
        }
        Ok(())
    }

    /// Destroys the scratch registers and the outgoing area.
    pub fn expire(&mut self, site: Item, keeps_outgoing: bool) -> Verdict {
        let why = own(site).because(Cause::Expiry);
        if self.holds_scratch {
            self.destroy_units(self.scratch, why)?;
            self.holds_scratch = false;
        }
        if !keeps_outgoing {
            for index in 0..self.outgoing.len() {
                self.fill(Kind::Destroy, self.outgoing[index], why);
            }
            self.outgoing.truncate(0);
        }
        self.may_expire = self.outgoing.len() != 0;
        Ok(())
    }

    /// The rest of step 3, and step 4. Its reads come after all that the instruction destroys and before its
    /// outputs are defined, since their values must be in place throughout.
    #[inline(never)]
    fn effects(
        &mut self,
        input: &Input,
        known: &Definitions,
        number: u32,
        starts_entry: bool,
    ) -> Verdict {
        let (inst, summary, site) =
            (&input.insts[number], known.insts[number], item(Part::Inst, number));
        if inst.has(PURE) {
            self.remember_inputs(input, known, inst.operands);
        }
        let is_put_off =
            inst.has(CONSTANT) && input.operands[inst.operands.start].place.area == Area::Constant;
        if !is_put_off && !is_dropped(input, inst) {
            self.clobber(known, inst.clobbers, site)?;
        }
        if summary.roles & (EARLY_WRITES | LATE_READS) != 0 || inst.has(SAFEPOINT) {
            self.overwrites(input, known, inst, starts_entry)?;
        }
        if inst.has(SAFEPOINT) {
            self.safepoint(input, number)?;
        }
        let may_call =
            inst.clobbers != 0 || inst.has(SAFEPOINT | RETURNS_TWICE) || summary.passes_outgoing;
        if may_call && !inst.has(NO_CALL | PURE | CONSTANT) {
            reserves(input, input.machine.home_space, site)?;
            self.may_return_again(known, site, number);
        }
        if summary.roles & LATE_READS != 0 {
            self.reads(input, inst.operands, LATE_READS)?;
        }
        if inst.has(RETURNS_TWICE) {
            self.first_return(known, number);
        }
        Ok(())
    }

    /// Destroys the places of the outputs and temps.
    fn overwrites(
        &mut self,
        input: &Input,
        known: &Definitions,
        inst: &Inst,
        starts_entry: bool,
    ) -> Verdict {
        for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if operand.is(WRITES) && operand.place.is_storage() {
                let ty = input.operand_type(operand);
                let mut how = manner(ty, is_computed(input, known, inst, operand, starts_entry));
                if operand.role == TEMP {
                    how = Manner {
                        class: ty.class,
                        size: input.machine.classes[ty.class].size,
                        is_computed: true,
                    };
                }
                self.overwrite(
                    input,
                    operand.place,
                    operand.slot_size(ty),
                    how,
                    own(item(Part::Operand, at)),
                )?;
            }
        }
        Ok(())
    }

    /// The zeros that an early output leaves around its register may be gone by step 3.
    #[inline(never)]
    fn early_rests(&mut self, input: &Input, known: &Definitions, number: u32) -> Verdict {
        let inst = &input.insts[number];
        let (mut zeroed, mut reached, mut lost) = (EMPTY, EMPTY, known.destroyed[inst.clobbers]);
        for (_, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if operand.is(WRITES) && operand.place.area == Area::Reg {
                let (ty, rest) =
                    (input.operand_type(operand), input.machine.regs[operand.place.index].rest);
                if operand.role == EARLY_OUTPUT
                    && input.machine.classes[ty.class].zeroes.has(ty.size)
                {
                    zeroed = zeroed.or(rest);
                }
                lost = lost.or(reached.and(rest));
                reached = reached.or(rest);
            }
        }
        if inst.has(LISTS_LIVE) {
            lost = lost.or(zeroed.minus(input.units(input.masks[inst.live])));
        }
        self.destroy_units(zeroed.and(lost), own(item(Part::Inst, number)).because(Cause::Clobber))
    }

    #[inline(always)]
    fn outputs(
        &mut self,
        input: &Input,
        known: &Definitions,
        inst: &Inst,
        starts_entry: bool,
    ) -> Verdict {
        for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if operand.is(OUTPUTS) && !operand.is_renaming() {
                let (value, ty) = (self.values[operand.subject], input.values[operand.subject].ty);
                let why = own(item(Part::Operand, at)).of(ty);
                // A constant has had its bits from the start.
                if !inst.has(CONSTANT) {
                    self.fill(Kind::Fresh, value, why);
                }
                if operand.place.is_storage() {
                    let how = manner(ty, is_computed(input, known, inst, operand, starts_entry));
                    self.write(input, operand.place, operand.slot_size(ty), value, how, why)?;
                }
            }
        }
        Ok(())
    }
}

/// Whether `inst` computes `output` itself, and does not just name what a caller or a callee has left.
#[inline(always)]
fn is_computed(
    input: &Input,
    known: &Definitions,
    inst: &Inst,
    output: Operand,
    starts_entry: bool,
) -> bool {
    !starts_entry && output.policy != Policy::Given && !known.clobbers(input, inst, output.place)
}
