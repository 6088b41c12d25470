//! The rules for the locations of operands.

use super::instruction::{alignment, is_multiple};
use super::{Definitions, Legality};
use crate::ErrorKind;
use crate::array::Array;
use crate::kernel::cells::Cells;
use crate::kernel::fault::{
    Fault, Item, Part, Verdict, item, require, require_against, require_at,
};
use crate::kernel::input::{
    Area, CONSTANT, EARLY_OUTPUT, EARLY_SNAPSHOT, EARLY_WRITES, INPUTS, Input, Inst, NONE, OUTPUT,
    OUTPUTS, Operand, PURE, Place, Policy, RECOVERED, SNAPSHOTS, Type, WRITES, place,
};

/// One run of an instruction: the function's own, or a remake.
#[derive(Clone, Copy)]
pub struct Instance {
    pub number: u32,
    /// `Operand` or `Remade`, for the array that has its operands.
    pub part: Part,
    /// Where they start there.
    pub first: u32,
}

impl Instance {
    #[inline]
    fn input(self, input: &Input, named: u32) -> u32 {
        self.first.strict_add(input.inputs[input.insts[self.number].inputs.at(named)])
    }

    /// Where its operands end.
    #[inline(always)]
    fn end(self, input: &Input) -> u32 {
        self.first.strict_add(input.insts[self.number].operands.len())
    }
}

/// Whether `inst` is `pure` and the allocation has left it out.
#[inline]
pub fn is_dropped(input: &Input, inst: &Inst) -> bool {
    if !inst.has(PURE) {
        return false;
    }
    let mut is_nowhere = true;
    for at in inst.operands.start..inst.operands.end {
        is_nowhere &= input.operands[at].place.area == Area::Nowhere;
    }
    is_nowhere
}

#[inline(always)]
pub fn is_register_for(input: &Input, at: Place, ty: Type) -> bool {
    at.area == Area::Reg
        && input.machine.regs.has(at.index)
        && input.machine.regs[at.index].allocatable_in == ty.class
}

/// Checks `at`, if it is a slot, as one of `size` bytes: a power of two.
#[inline(always)]
pub fn slot_fits(input: &Input, known: &Definitions, at: Place, size: u32, site: Item) -> Verdict {
    let (area_size, most) = match at.area {
        Area::Slot => (input.frame_size, input.machine.slot_align),
        Area::Arg => (known.incoming_size, input.machine.argument_align),
        Area::Out => (known.outgoing_size, input.machine.argument_align),
        _ => return Ok(()),
    };
    let is_inside = (at.index as u64).strict_add(size as u64) <= area_size as u64;
    require_at(is_inside, ErrorKind::SlotOutside, site, at)?;
    require_at(is_multiple(at.index, alignment(size, most)), ErrorKind::SlotMisaligned, site, at)
}

/// Whether `at` is a spill slot or an incoming slot. If so, it must fit `ty`.
#[inline]
fn is_slot_for(
    input: &Input,
    known: &Definitions,
    at: Place,
    ty: Type,
    site: Item,
) -> Result<bool, Fault> {
    if at.area != Area::Slot && at.area != Area::Arg {
        return Ok(false);
    }
    require_at(input.machine.classes[ty.class].is_movable, ErrorKind::Immovable, site, at)?;
    slot_fits(input, known, at, ty.size, site)?;
    if input.machine.aligned_operands && at.area == Area::Slot {
        require_at(is_multiple(at.index, ty.size), ErrorKind::SlotMisaligned, site, at)?;
        require(
            !input.prologue.has_align || ty.size <= input.prologue.align,
            ErrorKind::FrameAlign,
            site,
        )?;
    }
    Ok(true)
}

/// Whether the policy `any` allows `at`, or else `at` is a constant and one may stand there.
#[inline]
pub fn any_allows(
    input: &Input,
    known: &Definitions,
    at: Place,
    ty: Type,
    may_be_constant: bool,
    site: Item,
) -> Result<bool, Fault> {
    if at.area == Area::Constant && may_be_constant {
        names_constant(known, at, site)?;
        require_at(
            known.values[at.index].size as u32 >= ty.size,
            ErrorKind::NotAConstant,
            site,
            at,
        )?;
        return Ok(true);
    }
    Ok(is_register_for(input, at, ty) || is_slot_for(input, known, at, ty, site)?)
}

pub fn names_constant(known: &Definitions, at: Place, site: Item) -> Verdict {
    let is_constant = known.values.has(at.index) && known.values[at.index].is_constant;
    require_at(is_constant, ErrorKind::NotAConstant, site, at)
}

/// The input that operand `at` is tied to and shares its place with, or `NONE`.
fn tied_input(input: &Input, operands: &Array<Operand>, run: Instance, at: u32) -> u32 {
    let (operand, named) = (operands[at], operands[at].number as u32);
    let (first, second) = match operand.policy {
        Policy::Tied | Policy::TiedAny => (run.input(input, named), run.input(input, named)),
        Policy::TiedEither => (run.input(input, named % 256), run.input(input, named / 256)),
        _ => return NONE,
    };
    if operands[first].place == operand.place {
        return first;
    }
    if operands[second].place == operand.place { second } else { NONE }
}

fn is_next(input: &Input, set: u32, before: Place, at: Place) -> bool {
    let (members, listed) = (&input.machine.members, input.machine.sets[set].listed);
    let mut follows = false;
    for index in listed.at(1)..listed.end {
        let (first, second) = (members[index.strict_sub(1)] as u32, members[index] as u32);
        follows |= place(Area::Reg, first) == before && second == at.index;
    }
    follows
}

#[inline(always)]
fn fits_policy(
    input: &Input,
    known: &Definitions,
    operands: &Array<Operand>,
    run: Instance,
    at: u32,
    operand: Operand,
) -> Verdict {
    let site = item(run.part, at);
    let (here, ty, named) = (operand.place, input.operand_type(operand), operand.number as u32);
    let fits = match operand.policy {
        Policy::Reg => {
            is_register_for(input, here, ty)
                || input.insts[run.number].has(CONSTANT)
                    && here == place(Area::Constant, operand.subject)
        }
        Policy::Fixed | Policy::Given => here == place(Area::Reg, named),
        Policy::Subset => {
            let is_member =
                here.area == Area::Reg && input.machine.sets[named].regs.has(here.index);
            is_member && {
                let reg = &input.machine.regs[here.index];
                reg.class == ty.class
                    && (reg.allocatable_in != NONE || reg.is_zero && operand.is(INPUTS))
            }
        }
        Policy::Next => {
            require(is_register_for(input, here, ty), ErrorKind::Policy, site)?;
            let before = at.strict_sub(1);
            let follows = is_next(input, named, operands[before].place, here);
            return require_against(
                follows,
                ErrorKind::NotConsecutive,
                site,
                item(run.part, before),
            );
        }
        Policy::Any => {
            let may_be_constant =
                operand.is(SNAPSHOTS) || operand.is(INPUTS) && input.machine.constant_operands;
            any_allows(input, known, here, ty, may_be_constant, site)?
        }
        Policy::Stack => is_slot_for(input, known, here, ty, site)?,
        Policy::Tied | Policy::TiedEither | Policy::TiedAny => {
            let is_allowed = is_register_for(input, here, ty)
                || operand.policy == Policy::TiedAny && is_slot_for(input, known, here, ty, site)?;
            let first = if operand.policy == Policy::TiedEither { named % 256 } else { named };
            let holds = is_allowed && tied_input(input, operands, run, at) != NONE;
            return require_against(
                holds,
                ErrorKind::Tie,
                site,
                item(run.part, run.input(input, first)),
            );
        }
        Policy::Arg | Policy::Out => {
            require_at(
                input.machine.classes[ty.class].is_movable,
                ErrorKind::Immovable,
                site,
                here,
            )?;
            here == place(if operand.policy == Policy::Arg { Area::Arg } else { Area::Out }, named)
        }
        Policy::Same | Policy::Part | Policy::Insert | Policy::Undefined | Policy::Unread => {
            here.area == Area::Nowhere
        }
    };
    require(fits, ErrorKind::Policy, site)
}

impl Legality {
    #[inline(always)]
    pub fn instruction(
        &mut self,
        input: &Input,
        known: &Definitions,
        cells: &Cells,
        number: u32,
    ) -> Verdict {
        let inst = &input.insts[number];
        let is_dropped = is_dropped(input, inst);
        let is_counted = inst.located == inst.operands.len() || is_dropped && inst.located == 0;
        require(is_counted, ErrorKind::LocationCount, item(Part::Inst, number))?;
        if is_dropped {
            return Ok(());
        }
        let run = Instance { number, part: Part::Operand, first: inst.operands.start };
        self.operands(input, known, cells, &input.operands, run)
    }

    #[inline(always)]
    pub fn operands(
        &mut self,
        input: &Input,
        known: &Definitions,
        cells: &Cells,
        operands: &Array<Operand>,
        run: Instance,
    ) -> Verdict {
        let (inst, summary) = (&input.insts[run.number], known.insts[run.number]);
        let roles = summary.roles;
        for (at, &operand) in operands.each(run.first, run.end(input)) {
            fits_policy(input, known, operands, run, at, operand)?;
        }
        if summary.has_several_writes {
            self.writes_disjoint(input, cells, operands, run)?;
        }
        if roles & EARLY_WRITES != 0 {
            self.early_writes_apart(input, cells, operands, run)?;
        }
        if roles & RECOVERED != 0 {
            self.recovered_holds(input, cells, operands, run)?;
        }
        if inst.clobbers != 0 {
            output_unclobbered(input, known, operands, run)?;
        }
        Ok(())
    }

    /// Starts a round with the writes of the operands that have one of `roles`.
    fn add_writes(
        &mut self,
        input: &Input,
        cells: &Cells,
        operands: &Array<Operand>,
        run: Instance,
        roles: u8,
    ) -> Verdict {
        self.writes.clear();
        for at in run.first..run.end(input) {
            let operand = operands[at];
            if operand.is(roles) {
                self.writes.add(input, cells, operand.place, input.slot_size(operand), at)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn writes_disjoint(
        &mut self,
        input: &Input,
        cells: &Cells,
        operands: &Array<Operand>,
        run: Instance,
    ) -> Verdict {
        self.add_writes(input, cells, operands, run, WRITES)?;
        for at in run.first..run.end(input) {
            let operand = operands[at];
            if operand.is(WRITES) {
                let size = input.slot_size(operand);
                let other = self.writes.writer(input, cells, operand.place, size, at)?;
                let (earlier, later) = if other < at { (other, at) } else { (at, other) };
                require_against(
                    other == NONE,
                    ErrorKind::WritesOverlap,
                    item(run.part, later),
                    item(run.part, earlier),
                )?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn early_writes_apart(
        &mut self,
        input: &Input,
        cells: &Cells,
        operands: &Array<Operand>,
        run: Instance,
    ) -> Verdict {
        self.add_writes(input, cells, operands, run, EARLY_WRITES)?;
        for at in run.first..run.end(input) {
            let operand = operands[at];
            if operand.is(INPUTS | EARLY_SNAPSHOT) {
                let size = input.slot_size(operand);
                let mut writer = self.writes.writer(input, cells, operand.place, size, NONE)?;
                if writer != NONE && tied_input(input, operands, run, writer) == at {
                    writer = self.writes.writer(input, cells, operand.place, size, writer)?;
                }
                require_against(
                    writer == NONE,
                    ErrorKind::EarlyWrite,
                    item(run.part, writer),
                    item(run.part, at),
                )?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn recovered_holds(
        &mut self,
        input: &Input,
        cells: &Cells,
        operands: &Array<Operand>,
        run: Instance,
    ) -> Verdict {
        self.writes.clear();
        for at in run.first..run.end(input) {
            let operand = operands[at];
            if operand.is(OUTPUTS) && operand.policy == Policy::Tied {
                let tied = run.input(input, operand.number as u32);
                self.writes.add(input, cells, operand.place, 0, tied)?;
            }
        }
        for at in run.first..run.end(input) {
            let entry = operands[at];
            if entry.role == RECOVERED {
                let tied =
                    self.writes.writer(input, cells, entry.place, input.slot_size(entry), NONE)?;
                let holds = tied != NONE
                    && operands[tied].subject == entry.subject
                    && operands[tied].place == entry.place;
                require(holds, ErrorKind::Recovered, item(run.part, at))?;
            }
        }
        Ok(())
    }
}

fn output_unclobbered(
    input: &Input,
    known: &Definitions,
    operands: &Array<Operand>,
    run: Instance,
) -> Verdict {
    let inst = &input.insts[run.number];
    for at in run.first..run.end(input) {
        let operand = operands[at];
        let is_exposed = operand.role == EARLY_OUTPUT
            || operand.role == OUTPUT && operand.policy != Policy::Fixed;
        let is_clobbered = is_exposed && known.clobbers(input, inst, operand.place);
        require(!is_clobbered, ErrorKind::OutputClobbered, item(run.part, at))?;
    }
    Ok(())
}

impl Definitions {
    /// Whether `at` is a register that the clobbers of `inst` reach.
    #[inline(always)]
    pub fn clobbers(&self, input: &Input, inst: &Inst, at: Place) -> bool {
        inst.clobbers != 0
            && at.area == Area::Reg
            && self.destroyed[inst.clobbers].meets(input.machine.regs[at.index].units)
    }
}
