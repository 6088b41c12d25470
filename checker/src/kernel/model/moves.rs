//! Moves and remakes.

use super::Model;
use super::access::Write;
use crate::kernel::Definitions;
use crate::kernel::cells::{Extent, row};
use crate::kernel::fault::{Fault, Part, Verdict, item};
use crate::kernel::input::{Area, INPUT, Input, Move, NONE, OUTPUTS, Span};
use crate::kernel::program::Cause;

impl Model {
    #[inline]
    pub fn moves(&mut self, input: &Input, known: &Definitions, moves: Span) -> Verdict {
        let mut first = moves.start;
        while first < moves.end {
            let step = input.moves[first];
            self.stand_for(item(Part::Move, first), Cause::Own);
            if step.from.area == Area::Remake {
                self.remake(input, known, step)?;
            } else if step.group > 1 || overlaps_itself(input, step) {
                self.group(input, known, Span { start: first, end: first + step.group })?;
            } else {
                let from = self.source(input, step)?;
                self.deliver(input, known, step, from)?;
            }
            first += step.group;
        }
        Ok(())
    }

    /// Reads all the sources before it writes any destination.
    fn group(&mut self, input: &Input, known: &Definitions, group: Span) -> Verdict {
        let mut staged = 0;
        for number in group.start..group.end {
            self.stand_for(item(Part::Move, number), Cause::Own);
            let from = self.source(input, input.moves[number])?;
            staged = self.stage(staged, from)?;
        }
        staged = 0;
        for number in group.start..group.end {
            self.stand_for(item(Part::Move, number), Cause::Own);
            let len = self.source(input, input.moves[number])?.len;
            self.deliver(
                input,
                known,
                input.moves[number],
                self.staging.slice(staged, staged + len),
            )?;
            staged += len;
        }
        Ok(())
    }

    #[inline]
    fn source(&self, input: &Input, step: Move) -> Result<Extent, Fault> {
        if step.from.area == Area::Constant {
            return Ok(self.value(step.from.index));
        }
        let size = input.move_size(step);
        Ok(self.access(input, step.from, size)?.slice(0, self.cells.granules(size)?))
    }

    #[inline]
    fn deliver(&mut self, input: &Input, known: &Definitions, step: Move, from: Extent) -> Verdict {
        let (size, slot_size) = (from.len << self.cells.shift, input.move_size(step));
        // A plain store fills its slot, so its class does not matter.
        let mut class = 0;
        if step.from.area == Area::Constant {
            class = input.value_type(step.from.index).class;
            let inst = known.runs(input, step);
            if inst != NONE {
                self.clobber(known, input.insts[inst].clobbers)?;
            }
        } else if step.to.area == Area::Reg {
            class = input.machine.regs[step.to.index].class;
        }
        self.write(input, Write { place: step.to, class, size, slot_size, is_computed: true }, from)
    }

    /// Gives ghosts to the inputs of each instruction that is remade.
    pub fn add_pure_inputs(&mut self, input: &Input, known: &Definitions) -> Verdict {
        self.pure_inputs.reset(if input.remakes.len() == 0 { 0 } else { input.values.len() }, NONE);
        for value in 0..self.pure_inputs.len() {
            if known.values[value].is_remade {
                let operands = input.insts[known.values[value].definer].operands;
                self.pure_inputs[value] = self.cells.count;
                for at in operands.start..operands.end {
                    if input.operands[at].role == INPUT {
                        self.cells.add(self.value(input.operands[at].subject).len as u64)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Remembers the inputs among `operands`, if the output among them is remade.
    pub fn remember_inputs(&mut self, input: &Input, known: &Definitions, operands: Span) {
        let mut ghost = NONE;
        for at in operands.start..operands.end {
            let operand = input.operands[at];
            if operand.is(OUTPUTS) && known.values[operand.subject].is_remade {
                ghost = self.pure_inputs[operand.subject];
            }
        }
        for at in operands.start..operands.end {
            if ghost != NONE && input.operands[at].role == INPUT {
                let value = self.value(input.operands[at].subject);
                self.stand_for(item(Part::Operand, at), Cause::Own);
                self.copy(row(ghost, value.len), value);
                ghost += value.len;
            }
        }
    }

    fn remake(&mut self, input: &Input, known: &Definitions, step: Move) -> Verdict {
        let (value, operands) =
            (input.remakes[step.from.index].value, known.remakes[step.from.index]);
        let (site, mut ghost) = (self.site, self.pure_inputs[value]);
        for at in operands.start..operands.end {
            let operand = known.remade[at];
            if operand.role == INPUT {
                let (ty, len) = (input.operand_type(operand), self.value(operand.subject).len);
                self.stand_for(item(Part::Remade, at), Cause::Own);
                self.read(input, row(ghost, len), ty, operand.place, ty.size)?;
                ghost += len;
            }
        }
        let (inst, ty) = (&input.insts[known.values[value].definer], input.value_type(value));
        self.stand_for(site, Cause::Own);
        self.clobber(known, inst.clobbers)?;
        let is_computed = !known.clobbers(input, inst, step.to);
        let write = Write {
            place: step.to,
            class: ty.class,
            size: ty.size,
            slot_size: ty.size,
            is_computed,
        };
        self.write(input, write, self.value(value))
    }
}

/// Whether `step` may write some bytes of its source before it has read them.
#[inline]
fn overlaps_itself(input: &Input, step: Move) -> bool {
    if step.from.area == Area::Reg && step.to.area == Area::Reg {
        return input.machine.regs[step.from.index]
            .units
            .meets(input.machine.regs[step.to.index].units);
    }
    step.from.area == step.to.area
}
