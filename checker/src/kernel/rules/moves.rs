//! The rules for moves.

use super::operands::{Instance, names_constant, slot_fits};
use super::{Definitions, Legality};
use crate::ErrorKind;
use crate::kernel::cells::Cells;
use crate::kernel::fault::{
    Fault, Item, Part, Verdict, certified, item, require, require_against, require_at,
};
use crate::kernel::input::{
    Area, Block, CONSTANT, Input, Inst, Move, NONE, OUTPUTS, PURE, Place, Policy, Span,
};
use crate::kernel::mask::EMPTY;

impl Definitions {
    /// The instruction that `step` runs, or `NONE` if it only copies bytes.
    #[inline]
    pub fn runs(&self, input: &Input, step: Move) -> u32 {
        if step.from.area == Area::Remake {
            return self.values[input.remakes[step.from.index].value].definer;
        }
        if step.from.area == Area::Constant && step.to.area == Area::Reg {
            return self.values[step.from.index].definer;
        }
        NONE
    }

    /// How many bytes `step` writes, if it writes a slot.
    fn stored_size(&self, input: &Input, step: Move) -> u32 {
        if step.from.area == Area::Remake {
            return self.values[input.remakes[step.from.index].value].size as u32;
        }
        input.move_size(step)
    }

    /// Copies the operands of `inst`, with the places that the remake `step` gives them.
    fn add_remade(&mut self, input: &Input, inst: &Inst, step: Move) -> Verdict {
        let remake = input.remakes[step.from.index];
        let (first, mut next_input) = (self.remade.len(), remake.inputs.start);
        for (_, &original) in input.operands.each(inst.operands.start, inst.operands.end) {
            let mut operand = original;
            if operand.is(OUTPUTS) {
                certified(operand.subject == remake.value)?;
                operand.place = step.to;
            } else {
                certified(next_input < remake.inputs.end)?;
                operand.place = input.remake_inputs[next_input];
                next_input = next_input.strict_add(1);
            }
            self.remade.push(operand);
        }
        self.remakes[step.from.index] = Span { start: first, end: self.remade.len() };
        self.values[remake.value].is_remade = true;
        Ok(())
    }
}

impl Legality {
    #[inline]
    pub fn moves(
        &mut self,
        input: &Input,
        known: &mut Definitions,
        cells: &Cells,
        moves: Span,
    ) -> Verdict {
        let mut first = moves.start;
        while first < moves.end {
            let end = input.group_end(first, moves.end);
            for number in first..end {
                let (step, site) = (input.moves[number], item(Part::Move, number));
                match step.from.area {
                    Area::Remake => self.remake(input, known, cells, step, site)?,
                    Area::Constant => constant_move(input, known, step, site)?,
                    _ => plain_move(input, known, step, site)?,
                }
                if step.is_exchange {
                    exchange(input, Span { start: first, end }, site)?;
                }
            }
            if end.strict_sub(first) > 1 {
                self.group_disjoint(input, known, cells, Span { start: first, end })?;
            }
            first = end;
        }
        Ok(())
    }

    /// Puts the remake's places on the operands of its instruction, and applies their rules.
    #[inline(never)]
    fn remake(
        &mut self,
        input: &Input,
        known: &mut Definitions,
        cells: &Cells,
        step: Move,
        site: Item,
    ) -> Verdict {
        let remake = input.remakes[step.from.index];
        require(known.values.has(remake.value), ErrorKind::NotRemakeable, site)?;
        let value = known.values[remake.value];
        require(
            value.definer < input.insts.len() && !value.is_reassigned,
            ErrorKind::NotRemakeable,
            site,
        )?;
        let inst = &input.insts[value.definer];
        require(
            inst.has(PURE) && inst.operands.len() == inst.inputs.len().strict_add(1),
            ErrorKind::NotRemakeable,
            site,
        )?;
        require(remake.inputs.len() == inst.inputs.len(), ErrorKind::LocationCount, site)?;
        require(step.size == NONE, ErrorKind::MoveSize, site)?;
        let first = known.remade.len();
        known.add_remade(input, inst, step)?;
        let run = Instance { number: value.definer, part: Part::Remade, first };
        self.operands(input, known, cells, &known.remade, run)
    }

    #[inline(never)]
    fn group_disjoint(
        &mut self,
        input: &Input,
        known: &Definitions,
        cells: &Cells,
        group: Span,
    ) -> Verdict {
        self.writes.clear();
        for number in group.start..group.end {
            let (step, site) = (input.moves[number], item(Part::Move, number));
            let inst = known.runs(input, step);
            let only_writes =
                inst == NONE || input.insts[inst].has(CONSTANT) && input.insts[inst].clobbers == 0;
            require(only_writes, ErrorKind::NotAlone, site)?;
            let size = input.move_size(step);
            let other = self.writes.writer(input, cells, step.to, size, NONE)?;
            require_against(other == NONE, ErrorKind::GroupOverlap, site, item(Part::Move, other))?;
            self.writes.add(input, cells, step.to, size, number)?;
        }
        Ok(())
    }

    /// The first instruction of `block` may only name outputs that are in place already.
    #[inline]
    pub fn in_place(
        &mut self,
        input: &Input,
        known: &Definitions,
        cells: &Cells,
        block: Block,
    ) -> Verdict {
        let inst = &input.insts[block.insts.start];
        if inst.moves.len() == 0 {
            return Ok(());
        }
        self.writes.clear();
        for number in inst.moves.start..inst.moves.end {
            let step = input.moves[number];
            self.writes.add(input, cells, step.to, known.stored_size(input, step), number)?;
        }
        let (mut units, mut intruder) = (EMPTY, NONE);
        for (_, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if operand.policy == Policy::Given || block.is_entry && operand.is(OUTPUTS) {
                let (at, size) = (operand.place, input.slot_size(operand));
                let writer = self.writes.writer(input, cells, at, size, NONE)?;
                intruder = if writer == NONE || intruder < writer { intruder } else { writer };
                units = units.or(if at.area == Area::Reg {
                    input.machine.regs[at.index].units
                } else {
                    EMPTY
                });
            }
        }
        for number in inst.moves.start..inst.moves.end {
            let (step, site) = (input.moves[number], item(Part::Move, number));
            let run = known.runs(input, step);
            let is_intact = number != intruder
                && (run == NONE || !known.destroyed[input.insts[run].clobbers].meets(units))
                && (step.to.area != Area::Arg || !block.is_entry);
            require_at(is_intact, ErrorKind::MoveBeforeArguments, site, step.to)?;
        }
        Ok(())
    }
}

/// The class of `at` if it is a register, and `NONE` if it is a slot.
#[inline(always)]
fn move_end(input: &Input, at: Place, is_source: bool, site: Item) -> Result<u32, Fault> {
    if at.is_memory() {
        return Ok(NONE);
    }
    require_at(
        at.area == Area::Reg && input.machine.regs.has(at.index),
        ErrorKind::MoveEnds,
        site,
        at,
    )?;
    let reg = &input.machine.regs[at.index];
    let may_be_named = reg.allocatable_in != NONE || reg.is_scratch || reg.is_zero && is_source;
    require_at(may_be_named, ErrorKind::MoveEnds, site, at)?;
    Ok(reg.class)
}

#[inline]
fn plain_move(input: &Input, known: &Definitions, step: Move, site: Item) -> Verdict {
    let machine = &input.machine;
    let (to, from) =
        (move_end(input, step.to, false, site)?, move_end(input, step.from, true, site)?);
    require_at(
        from == NONE || machine.classes[from].is_movable,
        ErrorKind::Immovable,
        site,
        step.from,
    )?;
    require_at(to == NONE || machine.classes[to].is_movable, ErrorKind::Immovable, site, step.to)?;
    let size = input.move_size(step);
    let class = if to == NONE { from } else { to };
    let is_allowed = if class == NONE {
        machine.stack_moves.has(size)
    } else if from == NONE || from == class {
        machine.classes[class].moves.has(size)
    } else {
        let sizes = machine.cross_moves[from.strict_mul(machine.classes.len()).strict_add(to)];
        require_at(sizes.sum != 0, ErrorKind::MoveEnds, site, step.to)?;
        sizes.has(size) && (step.size != NONE || machine.classes[from].size == size)
    };
    require(is_allowed, ErrorKind::MoveSize, site)?;
    certified(from == NONE || size <= machine.classes[from].size)?;
    certified(to == NONE || size <= machine.classes[to].size)?;
    slot_fits(input, known, step.from, size, site)?;
    slot_fits(input, known, step.to, size, site)
}

fn constant_move(input: &Input, known: &Definitions, step: Move, site: Item) -> Verdict {
    let machine = &input.machine;
    let to = move_end(input, step.to, false, site)?;
    require_at(to != NONE || machine.constant_stores.sum != 0, ErrorKind::MoveEnds, site, step.to)?;
    names_constant(known, step.from, site)?;
    let ty = input.values[step.from.index].ty;
    if to != NONE {
        require_at(to == ty.class, ErrorKind::NotAConstant, site, step.from)?;
        require(step.size == NONE, ErrorKind::MoveSize, site)?;
        let inst = &input.insts[known.values[step.from.index].definer];
        return require_at(
            !known.clobbers(input, inst, step.to),
            ErrorKind::OutputClobbered,
            site,
            step.to,
        );
    }
    let class = machine.classes[ty.class];
    require_at(class.is_movable, ErrorKind::Immovable, site, step.to)?;
    let fits = ty.size <= step.size && step.size <= class.size;
    require(fits && machine.constant_stores.has(step.size), ErrorKind::MoveSize, site)?;
    slot_fits(input, known, step.to, step.size, site)
}

fn exchange(input: &Input, group: Span, site: Item) -> Verdict {
    require(group.len() == 2, ErrorKind::Exchange, site)?;
    let (there, back) = (input.moves[group.start], input.moves[group.at(1)]);
    let is_pair =
        there.is_exchange && back.is_exchange && there.from == back.to && there.to == back.from;
    let is_whole = there.size == NONE && back.size == NONE;
    require(
        is_pair && is_whole && there.from.area == Area::Reg && there.to.area == Area::Reg,
        ErrorKind::Exchange,
        site,
    )?;
    let class = input.machine.regs[there.from.index].class;
    let is_allowed =
        input.machine.regs[there.to.index].class == class && input.machine.classes[class].exchanges;
    require(is_allowed, ErrorKind::Exchange, site)
}
