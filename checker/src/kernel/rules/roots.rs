//! The rules for what an allocation reports: stack maps, label ranges and the prologue.

use super::operands::any_allows;
use super::{Definitions, Legality};
use crate::ErrorKind;
use crate::kernel::fault::{
    FUNCTION, Item, Part, Verdict, item, require, require_against, require_at,
};
use crate::kernel::input::{
    Area, EARLY_READS, Input, LATE_READS, LISTS_LIVE, NONE, Root, SAFEPOINT, TEMP, place,
};
use crate::kernel::mask::{Mask, REGS};

/// Requires that `regs` are all among `allowed`.
fn among(regs: Mask, allowed: Mask, kind: ErrorKind, site: Item) -> Verdict {
    let stray = regs.minus(allowed).next(0);
    require_at(stray == REGS, kind, site, place(Area::Reg, stray))
}

impl Legality {
    pub fn prologue(&self, input: &Input) -> Verdict {
        let (prologue, align) = (&input.prologue, input.prologue.align);
        among(prologue.saved, input.machine.saved, ErrorKind::SavedKind, FUNCTION)?;
        let is_power = align.is_power_of_two();
        require(!prologue.has_align || is_power, ErrorKind::FrameAlign, FUNCTION)
    }

    #[inline]
    pub fn safepoint(&mut self, input: &Input, known: &Definitions, number: u32) -> Verdict {
        let (inst, site) = (&input.insts[number], item(Part::Inst, number));
        require(inst.has(LISTS_LIVE) || inst.live == 0, ErrorKind::Extra, site)?;
        if inst.has(SAFEPOINT) {
            return self.stack_map(input, known, number);
        }
        require(inst.roots.len() == 0, ErrorKind::Extra, site)
    }

    #[inline(never)]
    fn stack_map(&mut self, input: &Input, known: &Definitions, number: u32) -> Verdict {
        let inst = &input.insts[number];
        if self.readers.len() == 0 {
            self.readers.reset(input.values.len(), NONE);
        }
        self.temps.truncate(0);
        for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if operand.role == TEMP {
                self.temps.push(at);
            } else if operand.is(EARLY_READS | LATE_READS) {
                self.readers[operand.subject] = number;
            }
        }
        self.listed.reset(self.temps.len(), false);
        for at in inst.roots.start..inst.roots.end {
            let (root, site) = (input.roots[at], item(Part::Root, at));
            if root.is_temp {
                self.temp_fits(input, root, site)?;
            } else {
                self.root_fits(input, known, number, at)?;
            }
        }
        let live = input.masks[inst.live];
        for temp in 0..self.temps.len() {
            let (operand, site) =
                (input.operands[self.temps[temp]], item(Part::Operand, self.temps[temp]));
            if input.operand_type(operand).traced {
                require(self.listed[temp], ErrorKind::TempNotListed, site)?;
                require(
                    !known.clobbers(input, inst, operand.place),
                    ErrorKind::TempClobbered,
                    site,
                )?;
                let is_kept = !inst.has(LISTS_LIVE)
                    || operand.place.area != Area::Reg
                    || operand.place.index < REGS && live.has(operand.place.index);
                require(is_kept, ErrorKind::TempNotLive, site)?;
            }
        }
        among(live, input.machine.allocatable, ErrorKind::LiveRegister, item(Part::Inst, number))
    }

    fn temp_fits(&mut self, input: &Input, root: Root, site: Item) -> Verdict {
        require(root.subject < self.temps.len(), ErrorKind::RootNotTraced, site)?;
        let at = self.temps[root.subject];
        require(input.operand_type(input.operands[at]).traced, ErrorKind::RootNotTraced, site)?;
        let is_there = root.place == input.operands[at].place;
        require_against(is_there, ErrorKind::RootLocation, site, item(Part::Operand, at))?;
        self.listed[root.subject] = true;
        require(root.base.area == Area::Nowhere, ErrorKind::RootBase, site)
    }

    fn root_fits(&self, input: &Input, known: &Definitions, inst: u32, at: u32) -> Verdict {
        let (root, site) = (input.roots[at], item(Part::Root, at));
        let has_type = known.values.has(root.subject) && known.values[root.subject].size != 0;
        require(has_type && input.values[root.subject].ty.traced, ErrorKind::RootNotTraced, site)?;
        let is_output =
            known.values[root.subject].definer == inst && self.readers[root.subject] != inst;
        require(!is_output, ErrorKind::RootIsOutput, site)?;
        let ty = input.values[root.subject].ty;
        require(
            any_allows(input, known, root.place, ty, false, site)?,
            ErrorKind::RootLocation,
            site,
        )?;
        let value = input.values[root.subject];
        let has_base = if value.base != NONE {
            any_allows(input, known, root.base, input.values[value.base].ty, false, site)?
        } else {
            root.base.area == Area::Nowhere
        };
        require(has_base, ErrorKind::RootBase, site)
    }
}

pub fn label_fits(input: &Input, known: &Definitions, number: u32) -> Verdict {
    let (range, site) = (input.ranges[number], item(Part::Label, number));
    let insts = range.insts;
    let exists = range.label < input.labels.len()
        && insts.start < insts.end
        && insts.end <= input.insts.len();
    require(
        exists && known.insts[insts.start].block == known.insts[insts.end.strict_sub(1)].block,
        ErrorKind::LabelRange,
        site,
    )?;
    let value = input.labels[range.label];
    known.usable_type(value, site)?;
    require(
        any_allows(input, known, range.place, input.values[value].ty, true, site)?,
        ErrorKind::LabelLocation,
        site,
    )
}
