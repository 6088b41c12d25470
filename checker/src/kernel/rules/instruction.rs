//! The rules for an instruction itself, whatever its allocation.

use super::function::is_usable;
use super::{Definitions, blank};
use crate::ErrorKind;
use crate::kernel::fault::{Fault, Item, Part, Verdict, certified, item, require};
use crate::kernel::input::{
    Block, CONSTANT, EARLY_OUTPUT, INPUT, INPUTS, Input, Inst, LISTS_LIVE, NO_CALL, NO_RETURN,
    NONE, OUTPUT, OUTPUTS, Operand, PURE, Policy, RECOVERED, RETURNS_TWICE, SAFEPOINT, SNAPSHOTS,
    TEMP, WRITES, ZERO,
};

/// The alignment of a slot of `size` bytes, in an area where none needs more than `most`.
#[inline]
pub fn alignment(size: u32, most: u32) -> u32 {
    if size < most { size } else { most }
}

/// Whether `offset` is a multiple of `align`, a power of two.
#[inline(always)]
pub fn is_multiple(offset: u32, align: u32) -> bool {
    align.is_power_of_two() && offset & align.strict_sub(1) == 0
}

impl Definitions {
    #[inline(always)]
    pub fn instruction(&mut self, input: &Input, number: u32) -> Verdict {
        let (inst, mut summary) = (&input.insts[number], blank(self.insts[number].block));
        let block = input.blocks[summary.block];
        for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            let site = item(Part::Operand, at);
            self.has_type(input, operand, site)?;
            if operand.is(OUTPUTS) {
                self.defined_once_here(operand.subject, number, inst.has(CONSTANT), site)?;
            }
            if operand.policy == Policy::Reg {
                require(!operand.is(SNAPSHOTS), ErrorKind::PolicyShape, site)?;
            } else {
                self.policy_shape(input, block, number, at)?;
                self.note_policy(input, inst, summary.block, at);
            }
            summary = summary.including(operand);
        }
        self.insts[number] = summary;
        if inst.clobbers != 0 {
            let are_known = input.masks[inst.clobbers].minus(input.machine.all).is_empty();
            require(are_known, ErrorKind::ClobberShape, item(Part::Inst, number))?;
        }
        if summary.roles & RECOVERED != 0 {
            self.recovered_shape(input, number)?;
        }
        if inst.marks != 0 {
            attribute_shape(input, block, number, summary.roles)?;
            self.note_marks(inst, number);
        }
        Ok(())
    }

    #[inline(always)]
    fn has_type(&self, input: &Input, operand: Operand, site: Item) -> Verdict {
        certified(operand.role.is_power_of_two() && operand.role <= RECOVERED)?;
        if operand.role != TEMP {
            return self.usable_type(operand.subject, site);
        }
        let types = &input.machine.types;
        let exists = types.has(operand.subject);
        require(exists && is_usable(input, types[operand.subject]), ErrorKind::UnusableType, site)
    }

    #[inline(always)]
    fn note_policy(&mut self, input: &Input, inst: &Inst, block: u32, at: u32) {
        let operand = input.operands[at];
        match operand.policy {
            Policy::Given => self.starts_with_given[block] = true,
            Policy::Arg => self.incoming_size = area_with(input, self.incoming_size, operand),
            Policy::Out => self.outgoing_size = area_with(input, self.outgoing_size, operand),
            Policy::Same => {
                let copied = input.operands[input.input(inst, operand.number as u32)];
                self.sources[operand.subject] = copied.subject;
                self.copies.push(at);
            }
            _ => {}
        }
    }

    fn note_marks(&mut self, inst: &Inst, number: u32) {
        if inst.has(CONSTANT) {
            self.constants.push(number);
        }
        if inst.has(RETURNS_TWICE) {
            self.twice.push(number);
        }
        self.keeps_outgoing |= inst.has(NO_CALL);
        self.has_safepoints |= inst.has(SAFEPOINT);
    }

    #[inline(always)]
    fn policy_shape(&self, input: &Input, block: Block, number: u32, at: u32) -> Verdict {
        let (inst, operand) = (&input.insts[number], input.operands[at]);
        let (named, site) = (operand.number as u32, item(Part::Operand, at));
        let is_first = number == block.insts.start;
        let suits = match operand.policy {
            Policy::Any => true,
            Policy::Reg | Policy::Stack => !operand.is(SNAPSHOTS),
            Policy::Fixed => !operand.is(SNAPSHOTS) && is_of_class(input, named, operand),
            Policy::Subset => !operand.is(SNAPSHOTS) && input.machine.sets.has(named),
            Policy::Next => {
                let follows = at > inst.operands.start
                    && input.operands[at.strict_sub(1)].role == operand.role;
                follows && !operand.is(SNAPSHOTS) && input.machine.sets.has(named)
            }
            Policy::Given => {
                operand.role == OUTPUT && is_first && is_of_class(input, named, operand)
            }
            Policy::Tied | Policy::TiedAny => return self.tie_shape(input, inst, named, at),
            Policy::TiedEither => {
                self.tie_shape(input, inst, named % 256, at)?;
                return self.tie_shape(input, inst, named / 256, at);
            }
            Policy::Same | Policy::Part | Policy::Insert | Policy::Undefined => {
                return self.renaming_shape(input, number, at);
            }
            Policy::Unread => operand.role == INPUT,
            Policy::Arg => {
                operand.role == OUTPUT && is_first && block.is_entry && is_aligned(input, operand)
            }
            Policy::Out => operand.role == INPUT && is_aligned(input, operand),
        };
        require(suits, ErrorKind::PolicyShape, site)
    }

    #[inline(never)]
    fn renaming_shape(&self, input: &Input, number: u32, at: u32) -> Verdict {
        let (inst, operand) = (&input.insts[number], input.operands[at]);
        let suits = operand.role == OUTPUT
            && (operand.policy == Policy::Same || !input.operand_type(operand).traced);
        require(suits, ErrorKind::PolicyShape, item(Part::Operand, at))?;
        match operand.policy {
            Policy::Same => self.copy_shape(input, inst, at),
            Policy::Undefined => Ok(()),
            _ => self.part_shape(input, inst, at),
        }
    }

    /// Input `named` of `inst`, once it is known to exist and to have a type.
    #[inline]
    fn named_input(
        &self,
        input: &Input,
        inst: &Inst,
        named: u32,
        kind: ErrorKind,
        site: Item,
    ) -> Result<Operand, Fault> {
        require(named < inst.inputs.len(), kind, site)?;
        let at = input.input(inst, named);
        certified(at < inst.operands.end && input.operands[at].is(INPUTS))?;
        self.usable_type(input.operands[at].subject, item(Part::Operand, at))?;
        Ok(input.operands[at])
    }

    #[inline]
    fn tie_shape(&self, input: &Input, inst: &Inst, named: u32, at: u32) -> Verdict {
        let (operand, site) = (input.operands[at], item(Part::Operand, at));
        require(operand.is(WRITES), ErrorKind::PolicyShape, site)?;
        let tied = self.named_input(input, inst, named, ErrorKind::TieShape, site)?;
        let suits = tied.role == INPUT
            && input.operand_type(tied).class == input.operand_type(operand).class
            && tied.policy != Policy::Out
            && tied.policy != Policy::Unread
            && (tied.policy != Policy::Stack || operand.policy == Policy::TiedAny);
        require(suits, ErrorKind::TieShape, site)
    }

    fn copy_shape(&self, input: &Input, inst: &Inst, at: u32) -> Verdict {
        let (operand, site) = (input.operands[at], item(Part::Operand, at));
        let copied =
            self.named_input(input, inst, operand.number as u32, ErrorKind::CopyShape, site)?;
        let (from, to) = (input.values[copied.subject], input.values[operand.subject]);
        require(from.ty.number == to.ty.number, ErrorKind::CopyShape, site)?;
        require(from.base == NONE || to.base != NONE, ErrorKind::BaseShape, site)
    }

    fn part_shape(&self, input: &Input, inst: &Inst, at: u32) -> Verdict {
        let (operand, site) = (input.operands[at], item(Part::Operand, at));
        let whole =
            input.operand_type(self.named_input(input, inst, 0, ErrorKind::PartShape, site)?);
        let mut part = input.operand_type(operand);
        if operand.policy == Policy::Insert {
            require(part.number == whole.number, ErrorKind::PartShape, site)?;
            part =
                input.operand_type(self.named_input(input, inst, 1, ErrorKind::PartShape, site)?);
        }
        let fits = part.size.strict_add(operand.number as u32) <= whole.size;
        require(fits && !whole.traced && !part.traced, ErrorKind::PartShape, site)
    }

    fn recovered_shape(&mut self, input: &Input, number: u32) -> Verdict {
        let inst = &input.insts[number];
        if self.marks.len() == 0 {
            self.marks.reset(input.values.len(), NONE);
        }
        for (_, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if operand.is(OUTPUTS) && operand.policy == Policy::Tied {
                self.marks[input.operands[input.input(inst, operand.number as u32)].subject] =
                    number;
            }
        }
        for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            let is_tied = operand.role != RECOVERED || self.marks[operand.subject] == number;
            require(is_tied, ErrorKind::RecoveredShape, item(Part::Operand, at))?;
        }
        Ok(())
    }
}

#[inline(never)]
fn attribute_shape(input: &Input, block: Block, number: u32, roles: u8) -> Verdict {
    let (inst, site) = (&input.insts[number], item(Part::Inst, number));
    let starts_entry = block.is_entry && number == block.insts.start;
    if inst.has(SAFEPOINT) {
        safepoint_shape(input, inst, starts_entry)?;
    }
    let is_terminator = number.strict_add(1) == block.insts.end;
    let is_plain = !inst.has(SAFEPOINT) && !is_terminator && !inst.has(RETURNS_TWICE);
    if inst.has(CONSTANT) {
        require(is_plain && inst.operands.len() == 1, ErrorKind::ConstantShape, site)?;
        let output = input.operands[inst.operands.start];
        let suits = output.role == OUTPUT && output.policy == Policy::Reg;
        require(suits && !input.operand_type(output).traced, ErrorKind::ConstantShape, site)?;
    }
    if inst.has(PURE) {
        let suits = is_plain && !inst.has(CONSTANT) && roles & OUTPUTS != 0;
        require(suits, ErrorKind::AttributeShape, site)?;
        pure_operands(input, inst)?;
    }
    if inst.has(RETURNS_TWICE) {
        require(!inst.has(NO_CALL), ErrorKind::AttributeShape, site)?;
        // A second return would not put such an output back.
        for at in inst.operands.start..inst.operands.end {
            let is_in_place = is_in_place(input, inst, input.operands[at], starts_entry);
            require(!is_in_place, ErrorKind::AttributeShape, item(Part::Operand, at))?;
        }
    }
    require(!inst.has(ZERO) || inst.has(CONSTANT), ErrorKind::AttributeShape, site)?;
    let leaves = is_terminator && block.edges.len() == 0;
    require(!inst.has(NO_RETURN) || leaves, ErrorKind::AttributeShape, site)
}

/// Whether `reg` is an allocatable register of the class of `operand`.
#[inline]
fn is_of_class(input: &Input, reg: u32, operand: Operand) -> bool {
    input.machine.regs.has(reg)
        && input.machine.regs[reg].allocatable_in == input.operand_type(operand).class
}

fn is_aligned(input: &Input, argument: Operand) -> bool {
    let align = alignment(input.slot_size(argument), input.machine.argument_align);
    is_multiple(argument.number as u32, align)
}

/// The size of an argument area that has `size` bytes and the slot of `argument`.
fn area_with(input: &Input, size: u32, argument: Operand) -> u32 {
    let end = input.slot_size(argument).strict_add(argument.number as u32);
    if end > size { end } else { size }
}

fn pure_operands(input: &Input, inst: &Inst) -> Verdict {
    for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
        let is_placed = match operand.policy {
            Policy::Arg | Policy::Out | Policy::Given | Policy::Unread => false,
            _ => !operand.is_renaming(),
        };
        let suits = is_placed && operand.is(OUTPUTS | INPUT) && !input.operand_type(operand).traced;
        require(suits, ErrorKind::AttributeShape, item(Part::Operand, at))?;
    }
    Ok(())
}

/// A stack map cannot list its instruction's outputs, so none that the collector or a slow path
/// would need may exist before they run.
fn safepoint_shape(input: &Input, inst: &Inst, starts_entry: bool) -> Verdict {
    for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
        let site = item(Part::Operand, at);
        let traced = input.operand_type(operand).traced;
        require(!traced || !operand.is(EARLY_OUTPUT | RECOVERED), ErrorKind::SafepointShape, site)?;
        let is_in_register = operand.policy != Policy::Arg;
        let needs_listing = is_in_place(input, inst, operand, starts_entry)
            && (traced || is_in_register && inst.has(LISTS_LIVE));
        require(!needs_listing, ErrorKind::ArgumentAtSafepoint, site)?;
    }
    Ok(())
}

/// Whether `operand` is an output that has its bits before `inst` runs.
fn is_in_place(input: &Input, inst: &Inst, operand: Operand, starts_entry: bool) -> bool {
    match operand.policy {
        Policy::Given | Policy::Arg => true,
        // An output in a clobbered register is a call's result, which comes afterwards.
        Policy::Fixed => {
            let (units, clobbers) =
                (input.machine.regs[operand.number as u32].units, input.masks[inst.clobbers]);
            starts_entry && operand.role == OUTPUT && !input.destroyed(clobbers).meets(units)
        }
        _ => false,
    }
}
