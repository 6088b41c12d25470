//! Moves and remakes.

use super::Model;
use super::access::{Manner, manner};
use crate::kernel::Definitions;
use crate::kernel::cells::{Extent, row};
use crate::kernel::fault::{Fault, Item, Part, Verdict, certified, item};
use crate::kernel::input::{Area, INPUT, Input, Move, OUTPUTS, Span};
use crate::kernel::program::{Cause, own};

impl Model {
    pub fn moves(&mut self, input: &Input, known: &Definitions, moves: Span) -> Verdict {
        // Only a move can write a scratch register.
        self.holds_scratch = self.has_scratch;
        let mut first = moves.start;
        while first < moves.end {
            let (step, site) = (input.moves[first], item(Part::Move, first));
            let end = input.group_end(first, moves.end);
            if step.from.area == Area::Remake {
                self.remake(input, known, step, site)?;
            } else if end.strict_sub(first) > 1 || overlaps_itself(input, step) {
                self.group(input, known, Span { start: first, end })?;
            } else {
                let from = self.source(input, step, site)?;
                self.deliver(input, known, step, from, site)?;
            }
            first = end;
        }
        Ok(())
    }

    /// Reads all the sources before it writes any destination.
    #[inline(never)]
    fn group(&mut self, input: &Input, known: &Definitions, group: Span) -> Verdict {
        let mut staged = 0u32;
        for number in group.start..group.end {
            let site = item(Part::Move, number);
            let from = self.source(input, input.moves[number], site)?;
            let ghosts = self.staging(staged, from.len)?;
            self.copy(ghosts, from, own(site));
            staged = staged.strict_add(from.len);
        }
        staged = 0;
        for number in group.start..group.end {
            let (step, site) = (input.moves[number], item(Part::Move, number));
            let ghosts = self.staging(staged, self.source(input, step, site)?.len)?;
            self.deliver(input, known, step, ghosts, site)?;
            staged = staged.strict_add(ghosts.len);
        }
        Ok(())
    }

    #[inline(always)]
    fn source(&self, input: &Input, step: Move, site: Item) -> Result<Extent, Fault> {
        if step.from.area == Area::Constant {
            return Ok(self.values[step.from.index]);
        }
        let size = input.move_size(step);
        let (whole, len) = (self.access(input, step.from, size, site)?, self.cells.of_size(size)?);
        certified(len <= whole.len)?;
        Ok(whole.slice(0, len))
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
            if step.to.area == Area::Reg {
                let inst = known.values[step.from.index].definer;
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

    /// Remembers the inputs among `operands`, if their output `value` is remade.
    pub fn remember_inputs(&mut self, input: &Input, operands: Span, value: u32) {
        if self.is_remade(value) {
            let mut ghost = self.pure_inputs[value];
            for (at, &operand) in input.operands.each(operands.start, operands.end) {
                if operand.role == INPUT {
                    let from = self.values[operand.subject];
                    self.copy(row(ghost, from.len), from, own(item(Part::Operand, at)));
                    ghost = ghost.strict_add(from.len);
                }
            }
        }
    }

    #[inline(never)]
    fn remake(&mut self, input: &Input, known: &Definitions, step: Move, site: Item) -> Verdict {
        let remake = input.remakes[step.from.index];
        certified(self.is_remade(remake.value))?;
        let inst = &input.insts[known.values[remake.value].definer];
        let (mut ghost, mut next) = (self.pure_inputs[remake.value], remake.inputs.start);
        for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if !operand.is(OUTPUTS) {
                certified(next < remake.inputs.end)?;
                let remade = known.remakes[step.from.index].at(at.strict_sub(inst.operands.start));
                let (ty, len) =
                    (input.values[operand.subject].ty, self.values[operand.subject].len);
                let (place, why) = (input.remake_inputs[next], own(item(Part::Remade, remade)));
                self.read(input, row(ghost, len), ty, place, ty.size, why)?;
                ghost = ghost.strict_add(len);
                next = next.strict_add(1);
            }
        }
        self.clobber(known, inst.clobbers, site)?;
        let ty = input.values[remake.value].ty;
        let how = manner(ty, !known.clobbers(input, inst, step.to));
        self.write(input, step.to, ty.size, self.values[remake.value], how, own(site))
    }
}

/// Whether `step` may write some bytes of its source before it has read them.
#[inline(always)]
fn overlaps_itself(input: &Input, step: Move) -> bool {
    let regs = &input.machine.regs;
    step.from.area == step.to.area
        && (step.to.area != Area::Reg
            || regs[step.from.index].units.meets(regs[step.to.index].units))
}
