//! Moves and remakes.

use super::Model;
use super::access::{Manner, manner};
use crate::kernel::Definitions;
use crate::kernel::cells::{Extent, row};
use crate::kernel::fault::{Fault, Item, Part, Verdict, item};
use crate::kernel::input::{Area, INPUT, Input, Move, NONE, OUTPUTS, Span};
use crate::kernel::program::{Cause, own};

impl Model {
    pub fn moves(&mut self, input: &Input, known: &Definitions, moves: Span) -> Verdict {
        let mut first = moves.start;
        while first < moves.end {
            let (step, site) = (input.moves[first], item(Part::Move, first));
            let end = input.group_end(first, moves.end);
            if step.from.area == Area::Remake {
                self.remake(input, known, step, site)?;
            } else if end.strict_sub(first) > 1 || self.overlaps_itself(step) {
                self.group(input, known, Span { start: first, end })?;
            } else {
                let from = self.source(input, step, site)?;
                self.deliver(input, known, step, from, site)?;
            }
            first = end;
        }
        // Only a move can write a scratch register.
        self.holds_scratch = self.has_scratch;
        self.may_expire |= self.has_scratch;
        Ok(())
    }

    /// Whether `step` may write some bytes of its source before it has read them.
    #[inline(always)]
    fn overlaps_itself(&self, step: Move) -> bool {
        step.from.area == step.to.area && (step.to.area != Area::Reg || self.cells.has_shared_units)
    }

    /// Reads all the sources before it writes any destination.
    #[inline(never)]
    fn group(&mut self, input: &Input, known: &Definitions, group: Span) -> Verdict {
        let mut staged = 0u32;
        for number in group.start..group.end {
            let site = item(Part::Move, number);
            let from = self.source(input, input.moves[number], site)?;
            staged = self.stage(staged, from, own(site))?;
        }
        staged = 0;
        for number in group.start..group.end {
            let (step, site) = (input.moves[number], item(Part::Move, number));
            let end = staged.strict_add(self.source(input, step, site)?.len);
            self.deliver(input, known, step, self.staging.slice(staged, end), site)?;
            staged = end;
        }
        Ok(())
    }

    #[inline(always)]
    fn source(&self, input: &Input, step: Move, site: Item) -> Result<Extent, Fault> {
        if step.from.area == Area::Constant {
            return Ok(self.values[step.from.index]);
        }
        let size = input.move_size(step);
        Ok(self.access(input, step.from, size, site)?.slice(0, self.cells.of_size(size)?))
    }

    #[inline(always)]
    fn deliver(
        &mut self,
        input: &Input,
        known: &Definitions,
        step: Move,
        from: Extent,
        site: Item,
    ) -> Verdict {
        let size = input.move_size(step);
        // A plain store fills its slot, so its class does not matter.
        let mut how = Manner { class: 0, size, is_computed: true };
        if step.from.area == Area::Constant {
            how = manner(input.values[step.from.index].ty, true);
            let inst = known.runs(input, step);
            if inst != NONE {
                self.clobber(known, input.insts[inst].clobbers, site)?;
            }
        } else if step.to.area == Area::Reg {
            how.class = input.machine.regs[step.to.index].class;
        }
        self.write(input, step.to, size, from, how, own(site))
    }

    #[inline(always)]
    pub fn clobber(&mut self, known: &Definitions, clobbers: u32, site: Item) -> Verdict {
        if clobbers == 0 {
            return Ok(());
        }
        self.destroy_units(known.destroyed[clobbers], own(site).because(Cause::Clobber))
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
                        self.cells.add(self.values[input.operands[at].subject].len as u64)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Remembers the inputs among `operands`, if the output among them is remade.
    pub fn remember_inputs(&mut self, input: &Input, known: &Definitions, operands: Span) {
        let mut ghost = NONE;
        for (_, &operand) in input.operands.each(operands.start, operands.end) {
            if operand.is(OUTPUTS) && known.values[operand.subject].is_remade {
                ghost = self.pure_inputs[operand.subject];
            }
        }
        for at in operands.start..operands.end {
            if ghost != NONE && input.operands[at].role == INPUT {
                let value = self.values[input.operands[at].subject];
                self.copy(row(ghost, value.len), value, own(item(Part::Operand, at)));
                ghost = ghost.strict_add(value.len);
            }
        }
    }

    #[inline(never)]
    fn remake(&mut self, input: &Input, known: &Definitions, step: Move, site: Item) -> Verdict {
        let (value, operands) =
            (input.remakes[step.from.index].value, known.remakes[step.from.index]);
        let mut ghost = self.pure_inputs[value];
        for at in operands.start..operands.end {
            let operand = known.remade[at];
            if operand.role == INPUT {
                let (ty, len) = (input.operand_type(operand), self.values[operand.subject].len);
                self.read(
                    input,
                    row(ghost, len),
                    ty,
                    operand.place,
                    ty.size,
                    own(item(Part::Remade, at)),
                )?;
                ghost = ghost.strict_add(len);
            }
        }
        let (inst, ty) = (&input.insts[known.values[value].definer], input.values[value].ty);
        self.clobber(known, inst.clobbers, site)?;
        let how = manner(ty, !known.clobbers(input, inst, step.to));
        self.write(input, step.to, ty.size, self.values[value], how, own(site))
    }
}
