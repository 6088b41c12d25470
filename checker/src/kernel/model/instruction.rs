//! The four steps of an instruction.

use super::Model;
use super::access::Write;
use crate::kernel::Definitions;
use crate::kernel::cells::Extent;
use crate::kernel::fault::{Fault, Item, Part, Verdict, item};
use crate::kernel::input::{
    Area, EARLY_OUTPUT, EARLY_READS, Input, Inst, LATE_READS, OUTPUTS, Operand, Policy, Span, TEMP,
    WRITES,
};
use crate::kernel::mask::EMPTY;
use crate::kernel::program::{Cause, Kind};
use crate::kernel::rules::is_dropped;

impl Model {
    /// The rules keep what step 1 writes apart from what step 2 reads, so it is written with the outputs.
    /// The reads of step 4 come after all that the instruction destroys and before its outputs are
    /// defined, since their values must be in place throughout.
    #[inline]
    pub fn instruction(
        &mut self,
        input: &Input,
        known: &Definitions,
        number: u32,
        starts_entry: bool,
    ) -> Verdict {
        let (inst, roles, site) =
            (&input.insts[number], known.roles[number], item(Part::Inst, number));
        self.reads(input, inst.operands, EARLY_READS)?;
        if inst.is_pure {
            self.remember_inputs(input, known, inst.operands);
        }
        self.expire(site, inst.no_call)?;
        if inst.clobbers != 0 && is_emitted(input, inst) {
            self.stand_for(site, Cause::Own);
            self.clobber(known, inst.clobbers)?;
        }
        if roles & (TEMP | LATE_READS) != 0 || inst.is_safepoint {
            self.overwrites(input, known, inst, starts_entry)?;
        }
        if inst.is_safepoint {
            self.safepoint(input, number)?;
        }
        if (input.machine.home_space != 0 || known.twice.len() != 0) && is_call(input, inst) {
            self.stand_for(site, Cause::Own);
            self.reserves(input, input.machine.home_space)?;
            self.may_return_again(known, site, number);
        }
        if roles & LATE_READS != 0 {
            self.reads(input, inst.operands, LATE_READS)?;
        }
        if inst.returns_twice {
            self.first_return(known, number);
        }
        if known.renames[number] {
            self.renamings(input, inst)?;
        }
        if roles & OUTPUTS != 0 {
            self.outputs(input, known, inst, starts_entry)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn reads(&mut self, input: &Input, operands: Span, roles: u8) -> Verdict {
        for at in operands.start..operands.end {
            let operand = input.operands[at];
            if operand.is(roles) && operand.place.area != Area::Nowhere {
                self.stand_for(item(Part::Operand, at), Cause::Own);
                let (value, ty) = (self.value(operand.subject), input.value_type(operand.subject));
                self.read(input, value, ty, operand.place, input.slot_size(operand))?;
            }
        }
        Ok(())
    }

    /// Destroys the scratch registers and the outgoing area.
    #[inline]
    pub fn expire(&mut self, site: Item, keeps_outgoing: bool) -> Verdict {
        if self.occupied.meets(self.scratch) {
            self.stand_for(site, Cause::Expiry);
            self.destroy_units(self.scratch)?;
        }
        if !keeps_outgoing && (self.inherits_outgoing || self.outgoing.len() != 0) {
            self.stand_for(site, Cause::Expiry);
            if self.inherits_outgoing {
                self.outgoing.truncate(0);
                self.outgoing.push(self.cells.outgoing);
                self.inherits_outgoing = false;
            }
            for index in 0..self.outgoing.len() {
                self.fill(Kind::Destroy, self.outgoing[index]);
            }
            self.outgoing.truncate(0);
        }
        Ok(())
    }

    #[inline]
    pub fn clobber(&mut self, known: &Definitions, clobbers: u32) -> Verdict {
        if clobbers != 0 {
            self.cause = Cause::Clobber;
            self.destroy_units(known.destroyed[clobbers])?;
            self.cause = Cause::Own;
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
        for at in inst.operands.start..inst.operands.end {
            let operand = input.operands[at];
            if operand.is(WRITES) && operand.place.is_storage() {
                self.stand_for(item(Part::Operand, at), Cause::Own);
                let mut write = written(input, known, inst, operand, starts_entry);
                if operand.role == TEMP && operand.place.area == Area::Reg {
                    write.size = input.machine.classes[write.class].size;
                    write.is_computed = true;
                }
                self.overwrite(input, write)?;
            }
        }
        Ok(())
    }

    fn safepoint(&mut self, input: &Input, number: u32) -> Verdict {
        let (inst, site) = (&input.insts[number], item(Part::Inst, number));
        if inst.lists_live {
            let mut kept = EMPTY;
            for at in inst.operands.start..inst.operands.end {
                let operand = input.operands[at];
                if operand.role == EARLY_OUTPUT && operand.place.area == Area::Reg {
                    kept = kept.or(input.machine.regs[operand.place.index].units);
                }
            }
            let lost = self.cells.tracked.minus(kept.or(input.units(input.masks[inst.live])));
            self.stand_for(site, Cause::NotLive);
            self.destroy_units(lost.minus(self.owed))?;
            self.spare_callers(lost);
        }
        self.read_roots(input, inst.roots, true)?;
        self.collect(site, Cause::Own);
        for at in inst.roots.start..inst.roots.end {
            let root = input.roots[at];
            if !root.is_temp {
                let ty = input.value_type(root.subject);
                let write = Write {
                    place: root.place,
                    class: ty.class,
                    size: ty.size,
                    slot_size: ty.size,
                    is_computed: false,
                };
                self.stand_for(item(Part::Root, at), Cause::Own);
                self.write(input, write, self.value(root.subject))?;
            }
        }
        // A base that is not a root itself is stale by now.
        self.read_roots(input, inst.roots, false)
    }

    /// Reads the bases of the derived pointers among `roots`, and perhaps the roots too.
    fn read_roots(&mut self, input: &Input, roots: Span, with_roots: bool) -> Verdict {
        for at in roots.start..roots.end {
            let root = input.roots[at];
            if !root.is_temp && with_roots {
                let ty = input.value_type(root.subject);
                self.stand_for(item(Part::Root, at), Cause::Own);
                self.read(input, self.value(root.subject), ty, root.place, ty.size)?;
            }
            if !root.is_temp && input.values[root.subject].is_derived {
                let base = input.values[root.subject].base;
                let ty = input.value_type(base);
                self.stand_for(item(Part::Root, at), Cause::Base);
                self.read(input, self.value(base), ty, root.base, ty.size)?;
            }
        }
        Ok(())
    }

    pub fn collect(&mut self, site: Item, cause: Cause) {
        self.stand_for(site, cause);
        self.emit(Kind::Collect, 0, 0);
        self.collections += 1;
    }

    #[inline(always)]
    fn outputs(
        &mut self,
        input: &Input,
        known: &Definitions,
        inst: &Inst,
        starts_entry: bool,
    ) -> Verdict {
        for at in inst.operands.start..inst.operands.end {
            let operand = input.operands[at];
            if operand.is(OUTPUTS) && !operand.is_renaming() {
                let value = self.value(operand.subject);
                self.stand_for(item(Part::Operand, at), Cause::Own);
                // A constant has had its bits from the start.
                if !inst.is_constant {
                    self.traced = input.value_type(operand.subject).traced;
                    self.fill(Kind::Fresh, value);
                }
                if operand.place.is_storage() {
                    self.write(input, written(input, known, inst, operand, starts_entry), value)?;
                }
            }
        }
        Ok(())
    }

    /// The outputs that the source alone computes. All read their inputs before any is assigned.
    fn renamings(&mut self, input: &Input, inst: &Inst) -> Verdict {
        let mut staged = 0;
        for at in inst.operands.start..inst.operands.end {
            let operand = input.operands[at];
            if operand.is_renaming() && operand.policy != Policy::Undefined {
                self.stand_for(item(Part::Operand, at), Cause::Own);
                staged = self.stage_renaming(input, inst, operand, staged)?;
            }
        }
        staged = 0;
        for at in inst.operands.start..inst.operands.end {
            let operand = input.operands[at];
            if operand.is_renaming() {
                let value = self.value(operand.subject);
                self.stand_for(item(Part::Operand, at), Cause::Own);
                if operand.policy == Policy::Undefined {
                    self.fill(Kind::Undefine, value);
                } else {
                    self.copy(value, self.staging.slice(staged, staged + value.len));
                    staged += value.len;
                }
            }
        }
        Ok(())
    }

    fn stage_renaming(
        &mut self,
        input: &Input,
        inst: &Inst,
        output: Operand,
        staged: u32,
    ) -> Result<u32, Fault> {
        if output.policy == Policy::Same {
            return self.stage(staged, self.input_value(input, inst, output.number as u32));
        }
        let (whole, offset) =
            (self.input_value(input, inst, 0), self.cells.granules(output.number as u32)?);
        if output.policy == Policy::Part {
            return self
                .stage(staged, whole.slice(offset, offset + self.value(output.subject).len));
        }
        let part = self.input_value(input, inst, 1);
        let below = self.stage(staged, whole.slice(0, offset))?;
        let through = self.stage(below, part)?;
        self.stage(through, whole.slice(offset + part.len, whole.len))
    }

    fn input_value(&self, input: &Input, inst: &Inst, named: u32) -> Extent {
        self.value(input.operands[input.input(inst, named)].subject)
    }
}

/// How `inst` writes `operand`.
#[inline(always)]
fn written(
    input: &Input,
    known: &Definitions,
    inst: &Inst,
    operand: Operand,
    starts_entry: bool,
) -> Write {
    let (ty, place) = (input.operand_type(operand), operand.place);
    let is_computed =
        !starts_entry && operand.policy != Policy::Given && !known.clobbers(input, inst, place);
    Write {
        place,
        class: ty.class,
        size: ty.size,
        slot_size: input.slot_size(operand),
        is_computed,
    }
}

/// Whether the machine runs `inst`: it is not dropped, nor a constant that is left for later.
fn is_emitted(input: &Input, inst: &Inst) -> bool {
    let is_put_off =
        inst.is_constant && input.operands[inst.operands.start].place.area == Area::Constant;
    !is_put_off && !is_dropped(input, inst)
}

fn is_call(input: &Input, inst: &Inst) -> bool {
    let mut may_call = inst.clobbers != 0 || inst.is_safepoint || inst.returns_twice;
    for at in inst.operands.start..inst.operands.end {
        may_call |= input.operands[at].policy == Policy::Out;
    }
    may_call && !inst.no_call && !inst.is_pure && !inst.is_constant
}
