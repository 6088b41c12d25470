//! The four steps of an instruction.

use super::Model;
use super::access::{Manner, manner, reserves};
use crate::kernel::Definitions;
use crate::kernel::cells::Extent;
use crate::kernel::fault::{Item, Part, Verdict, item};
use crate::kernel::input::{
    Area, CONSTANT, EARLY_OUTPUT, EARLY_READS, EARLY_WRITES, INPUTS, Input, Inst, LATE_READS,
    NO_CALL, OUTPUT, OUTPUTS, Operand, PURE, Policy, RECOVERED, RETURNS_TWICE, SAFEPOINT,
    SNAPSHOTS, Span, TEMP,
};
use crate::kernel::program::{Cause, Kind, own};
use crate::kernel::rules::{Summary, is_dropped};

impl Model {
    #[inline(always)]
    pub fn instruction(
        &mut self,
        input: &Input,
        known: &Definitions,
        number: u32,
        starts_entry: bool,
    ) -> Verdict {
        let inst = &input.insts[number];
        self.begin(input, known, number, starts_entry)?;
        if known.twice.len() != 0 && is_call(inst, known.insts[number]) {
            self.may_return_again(known, item(Part::Inst, number), number);
        }
        if inst.has(RETURNS_TWICE) {
            self.first_return(known, number);
        }
        self.finish(input, known, number, starts_entry)
    }

    /// All that happens before the outputs are assigned. That includes the reads of step 4, which are made
    /// with the outputs' places destroyed.
    #[inline(always)]
    fn begin(
        &mut self,
        input: &Input,
        known: &Definitions,
        number: u32,
        starts_entry: bool,
    ) -> Verdict {
        let (inst, summary, site) =
            (&input.insts[number], known.insts[number], item(Part::Inst, number));
        // If the instruction only destroys, what a late read finds must have been there from the start.
        let only_destroys = summary.roles & EARLY_OUTPUT == 0 && !inst.has(SAFEPOINT);
        let roles = if only_destroys { EARLY_READS | RECOVERED } else { INPUTS | SNAPSHOTS };
        self.reads(input, inst.operands, roles)?;
        if summary.roles & EARLY_WRITES != 0 {
            self.early_writes(input, known, inst, starts_entry)?;
        }
        if self.holds_scratch || self.outgoing.len() != 0 {
            self.expire(site, inst.has(NO_CALL))?;
        }
        if inst.clobbers != 0 && !is_left_out(input, inst) {
            self.clobber(known, inst.clobbers, site)?;
        }
        if is_call(inst, summary) {
            reserves(input, input.machine.home_space, site)?;
        }
        if inst.has(SAFEPOINT) {
            // A root must be in place in step 4 too.
            self.overwrites(input, known, inst, starts_entry)?;
            self.safepoint(input, number)?;
        }
        if summary.roles & LATE_READS != 0 {
            self.overwrites(input, known, inst, starts_entry)?;
            self.reads(input, inst.operands, LATE_READS)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn reads(&mut self, input: &Input, operands: Span, roles: u8) -> Verdict {
        for (at, &operand) in input.operands.each(operands.start, operands.end) {
            if operand.is(roles) && operand.place.area != Area::Nowhere {
                let (value, ty) = (self.values[operand.subject], input.values[operand.subject].ty);
                let why = own(item(Part::Operand, at));
                self.read(input, value, ty, operand.place, operand.slot_size(ty), why)?;
            }
        }
        Ok(())
    }

    /// Step 1. An early output's bits are staged, since the old ones of its value can still be read.
    #[inline(never)]
    fn early_writes(
        &mut self,
        input: &Input,
        known: &Definitions,
        inst: &Inst,
        starts_entry: bool,
    ) -> Verdict {
        let mut staged = 0u32;
        for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            let why = own(item(Part::Operand, at));
            if operand.role == TEMP {
                self.destroy(input, operand.place, input.slot_size(operand), why)?;
            } else if operand.is(OUTPUTS) {
                let (len, ty) =
                    (self.values[operand.subject].len, input.values[operand.subject].ty);
                if operand.role == EARLY_OUTPUT {
                    let ghosts = self.staging(staged, len)?;
                    self.fill(Kind::Fresh, ghosts, why.of(ty));
                    self.write_output(input, known, inst, at, ghosts, starts_entry)?;
                }
                staged = staged.strict_add(len);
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
        Ok(())
    }

    /// Destroys the places that `finish` will write.
    #[inline(never)]
    fn overwrites(
        &mut self,
        input: &Input,
        known: &Definitions,
        inst: &Inst,
        starts_entry: bool,
    ) -> Verdict {
        for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if operand.is(written_last(inst)) && operand.place.is_storage() {
                let how = output_manner(input, known, inst, operand, starts_entry);
                let why = own(item(Part::Operand, at));
                self.overwrite(input, operand.place, input.slot_size(operand), how, why)?;
            }
        }
        Ok(())
    }

    /// Assigns the outputs, and writes those of step 3.
    #[inline(always)]
    fn finish(
        &mut self,
        input: &Input,
        known: &Definitions,
        number: u32,
        starts_entry: bool,
    ) -> Verdict {
        let inst = &input.insts[number];
        if known.insts[number].renames {
            self.renamings(input, inst)?;
        }
        let mut staged = 0u32;
        for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if operand.is(OUTPUTS) {
                let (value, ty) = (self.values[operand.subject], input.values[operand.subject].ty);
                let why = own(item(Part::Operand, at)).of(ty);
                if inst.has(PURE) {
                    self.remember_inputs(input, inst.operands, operand.subject);
                }
                if operand.is_renaming() || !operand.is(written_last(inst)) {
                    let ghosts = self.staging(staged, value.len)?;
                    self.copy(value, ghosts, why);
                } else {
                    // A constant has had its bits from the start.
                    if !inst.has(CONSTANT) {
                        self.fill(Kind::Fresh, value, why);
                    }
                    self.write_output(input, known, inst, at, value, starts_entry)?;
                }
                staged = staged.strict_add(value.len);
            }
        }
        Ok(())
    }

    /// Writes `from` to the place of the operand `at`, if it has one.
    #[inline(always)]
    fn write_output(
        &mut self,
        input: &Input,
        known: &Definitions,
        inst: &Inst,
        at: u32,
        from: Extent,
        starts_entry: bool,
    ) -> Verdict {
        let output = input.operands[at];
        if output.place.is_storage() {
            let ty = input.values[output.subject].ty;
            let how = output_manner(input, known, inst, output, starts_entry);
            let why = own(item(Part::Operand, at)).of(ty);
            self.write(input, output.place, output.slot_size(ty), from, how, why)?;
        }
        Ok(())
    }
}

#[inline(always)]
fn is_call(inst: &Inst, summary: Summary) -> bool {
    (inst.clobbers != 0 || inst.has(SAFEPOINT | RETURNS_TWICE) || summary.passes_outgoing)
        && !inst.has(NO_CALL | PURE | CONSTANT)
}

/// Whether `inst` does not run: it is `pure` and dropped, or a constant that stays at `#vN`.
#[inline]
fn is_left_out(input: &Input, inst: &Inst) -> bool {
    is_dropped(input, inst)
        || inst.has(CONSTANT) && input.operands[inst.operands.start].place.area == Area::Constant
}

/// The roles that step 3 writes. Each return of an instruction that returns twice writes all its outputs.
#[inline(always)]
fn written_last(inst: &Inst) -> u8 {
    if inst.has(RETURNS_TWICE) { OUTPUTS } else { OUTPUT }
}

/// `inst` computes `output` itself, unless it just names what a caller or a callee has left.
#[inline(always)]
fn output_manner(
    input: &Input,
    known: &Definitions,
    inst: &Inst,
    output: Operand,
    starts_entry: bool,
) -> Manner {
    let is_in_place = starts_entry || output.policy == Policy::Given;
    manner(
        input.values[output.subject].ty,
        !is_in_place && !known.clobbers(input, inst, output.place),
    )
}
