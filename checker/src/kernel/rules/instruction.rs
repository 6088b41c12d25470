//! The rules for an instruction itself, whatever its allocation.

use super::Definitions;
use super::function::is_usable;
use crate::ErrorKind;
use crate::kernel::fault::{Fault, Item, Part, Verdict, item, require};
use crate::kernel::input::{
    Block, EARLY_OUTPUT, INPUT, Input, Inst, NONE, OUTPUT, OUTPUTS, Operand, Policy, RECOVERED,
    SNAPSHOTS, TEMP, WRITES,
};

/// The alignment of a slot of `size` bytes, in an area where none needs more than `most`.
#[inline]
pub fn alignment(size: u32, most: u32) -> u32 {
    if size < most { size } else { most }
}

impl Definitions {
    #[inline]
    pub fn instruction(&mut self, input: &Input, block: Block, number: u32) -> Verdict {
        let inst = &input.insts[number];
        let mut roles = 0;
        for at in inst.operands.start..inst.operands.end {
            let (operand, site) = (input.operands[at], item(Part::Operand, at));
            if operand.role == TEMP {
                require(is_usable(input, operand.subject), ErrorKind::UnusableType, site)?;
            } else {
                self.usable_type(operand.subject, site)?;
            }
            if operand.is(OUTPUTS) {
                self.defined_once_here(operand.subject, number, inst.is_constant, site)?;
            }
            if operand.policy == Policy::Reg {
                require(!operand.is(SNAPSHOTS), ErrorKind::PolicyShape, site)?;
            } else {
                self.policy_shape(input, block, number, at)?;
            }
            roles |= operand.role;
        }
        self.roles[number] = roles;
        if inst.clobbers != 0 {
            let are_known = input.masks[inst.clobbers].minus(input.machine.all).is_empty();
            require(are_known, ErrorKind::ClobberShape, item(Part::Inst, number))?;
        }
        if roles & RECOVERED != 0 {
            self.recovered_shape(input, number)?;
        }
        if inst.is_safepoint {
            safepoint_shape(input, inst, block.is_entry && number == block.insts.start)?;
        }
        self.attribute_shape(input, block, number)
    }

    fn policy_shape(&mut self, input: &Input, block: Block, number: u32, at: u32) -> Verdict {
        let (inst, operand) = (&input.insts[number], input.operands[at]);
        let (named, site) = (operand.number as u32, item(Part::Operand, at));
        let is_first = number == block.insts.start;
        let suits = match operand.policy {
            Policy::Any => true,
            Policy::Reg | Policy::Stack => !operand.is(SNAPSHOTS),
            Policy::Fixed => !operand.is(SNAPSHOTS) && is_of_class(input, named, operand),
            Policy::Subset => !operand.is(SNAPSHOTS) && named < input.machine.sets.len(),
            Policy::Next => {
                let follows =
                    at > inst.operands.start && input.operands[at - 1].role == operand.role;
                follows && !operand.is(SNAPSHOTS) && named < input.machine.sets.len()
            }
            Policy::Given => {
                self.starts_with_given[self.owners[number]] = true;
                operand.role == OUTPUT && is_first && is_of_class(input, named, operand)
            }
            Policy::Tied | Policy::TiedAny | Policy::TiedEither => operand.is(WRITES),
            Policy::Same => operand.role == OUTPUT,
            Policy::Part | Policy::Insert | Policy::Undefined => {
                operand.role == OUTPUT && !input.operand_type(operand).traced
            }
            Policy::Unread => operand.role == INPUT,
            Policy::Arg => {
                self.incoming_size = area_with(input, self.incoming_size, operand);
                operand.role == OUTPUT && is_first && block.is_entry && is_aligned(input, operand)
            }
            Policy::Out => {
                self.outgoing_size = area_with(input, self.outgoing_size, operand);
                operand.role == INPUT && is_aligned(input, operand)
            }
        };
        require(suits, ErrorKind::PolicyShape, site)?;
        self.renames[number] |= operand.is_renaming();
        match operand.policy {
            Policy::Tied | Policy::TiedAny => self.tie_shape(input, inst, named, at),
            Policy::TiedEither => {
                self.tie_shape(input, inst, named % 256, at)?;
                self.tie_shape(input, inst, named / 256, at)
            }
            Policy::Same => self.copy_shape(input, inst, at),
            Policy::Part | Policy::Insert => self.part_shape(input, inst, at),
            _ => Ok(()),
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
        self.usable_type(input.operands[at].subject, item(Part::Operand, at))?;
        Ok(input.operands[at])
    }

    #[inline]
    fn tie_shape(&self, input: &Input, inst: &Inst, named: u32, at: u32) -> Verdict {
        let (operand, site) = (input.operands[at], item(Part::Operand, at));
        let tied = self.named_input(input, inst, named, ErrorKind::TieShape, site)?;
        let suits = tied.role == INPUT
            && input.operand_type(tied).class == input.operand_type(operand).class
            && tied.policy != Policy::Out
            && tied.policy != Policy::Unread
            && (tied.policy != Policy::Stack || operand.policy == Policy::TiedAny);
        require(suits, ErrorKind::TieShape, site)
    }

    fn copy_shape(&mut self, input: &Input, inst: &Inst, at: u32) -> Verdict {
        let (operand, site) = (input.operands[at], item(Part::Operand, at));
        let copied =
            self.named_input(input, inst, operand.number as u32, ErrorKind::CopyShape, site)?;
        let (from, to) = (input.values[copied.subject], input.values[operand.subject]);
        require(from.ty == to.ty, ErrorKind::CopyShape, site)?;
        require(!from.is_derived || to.is_derived, ErrorKind::BaseShape, site)?;
        self.values[operand.subject].source = copied.subject;
        self.copies.push(at);
        Ok(())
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
        let fits = operand.number as u32 + part.size <= whole.size;
        require(fits && !whole.traced && !part.traced, ErrorKind::PartShape, site)
    }

    fn recovered_shape(&mut self, input: &Input, number: u32) -> Verdict {
        let inst = &input.insts[number];
        if self.marks.len() == 0 {
            self.marks.reset(input.values.len(), NONE);
        }
        for at in inst.operands.start..inst.operands.end {
            let operand = input.operands[at];
            if operand.is(OUTPUTS) && operand.policy == Policy::Tied {
                self.marks[input.operands[input.input(inst, operand.number as u32)].subject] =
                    number;
            }
        }
        for at in inst.operands.start..inst.operands.end {
            let operand = input.operands[at];
            let is_tied = operand.role != RECOVERED || self.marks[operand.subject] == number;
            require(is_tied, ErrorKind::RecoveredShape, item(Part::Operand, at))?;
        }
        Ok(())
    }

    #[inline]
    fn attribute_shape(&mut self, input: &Input, block: Block, number: u32) -> Verdict {
        let (inst, site) = (&input.insts[number], item(Part::Inst, number));
        let is_terminator = number + 1 == block.insts.end;
        let is_plain = !inst.is_safepoint && !is_terminator && !inst.returns_twice;
        if inst.is_constant {
            require(is_plain && inst.operands.len() == 1, ErrorKind::ConstantShape, site)?;
            let output = input.operands[inst.operands.start];
            let suits = output.role == OUTPUT && output.policy == Policy::Reg;
            require(suits && !input.operand_type(output).traced, ErrorKind::ConstantShape, site)?;
            self.constants.push(number);
        }
        if inst.is_pure {
            let suits = is_plain && !inst.is_constant && self.roles[number] & OUTPUTS != 0;
            require(suits, ErrorKind::AttributeShape, site)?;
            pure_operands(input, inst)?;
        }
        if inst.returns_twice {
            require(!inst.no_call, ErrorKind::AttributeShape, site)?;
            self.twice.push(number);
        }
        self.keeps_outgoing |= inst.no_call;
        require(!inst.is_zero || inst.is_constant, ErrorKind::AttributeShape, site)?;
        let leaves = is_terminator && block.edges.len() == 0;
        require(!inst.no_return || leaves, ErrorKind::AttributeShape, site)
    }
}

/// Whether `reg` is an allocatable register of the class of `operand`.
#[inline]
fn is_of_class(input: &Input, reg: u32, operand: Operand) -> bool {
    reg < input.machine.regs.len()
        && input.machine.regs[reg].is_allocatable
        && input.machine.regs[reg].class == input.operand_type(operand).class
}

fn is_aligned(input: &Input, argument: Operand) -> bool {
    argument.number as u32
        & (alignment(input.slot_size(argument), input.machine.argument_align) - 1)
        == 0
}

/// The size of an argument area that has `size` bytes and the slot of `argument`.
fn area_with(input: &Input, size: u32, argument: Operand) -> u32 {
    let end = argument.number as u32 + input.slot_size(argument);
    if end > size { end } else { size }
}

fn pure_operands(input: &Input, inst: &Inst) -> Verdict {
    for at in inst.operands.start..inst.operands.end {
        let operand = input.operands[at];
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
    for at in inst.operands.start..inst.operands.end {
        let (operand, site) = (input.operands[at], item(Part::Operand, at));
        let traced = input.operand_type(operand).traced;
        require(!traced || !operand.is(EARLY_OUTPUT | RECOVERED), ErrorKind::SafepointShape, site)?;
        let is_in_register = match operand.policy {
            Policy::Given => true,
            // An output in a clobbered register is a call's result, which comes afterwards.
            Policy::Fixed => {
                let units = input.machine.regs[operand.number as u32].units;
                starts_entry
                    && operand.role == OUTPUT
                    && !input.destroyed(input.masks[inst.clobbers]).meets(units)
            }
            _ => false,
        };
        let needs_listing = is_in_register && (traced || inst.lists_live)
            || operand.policy == Policy::Arg && traced;
        require(!needs_listing, ErrorKind::ArgumentAtSafepoint, site)?;
    }
    Ok(())
}
