//! Where the allocated form of an instruction has each virtual register of the original.

use super::effect::{Address, Side};
use super::originals::Originals;
use super::script::Script;
use super::{Refusal, Result};
use crate::record::{Inst, Operand, Reg};
use crate::target::Meaning;

/// How a stack map says that the next three operands are a size, a frame index and an offset.
const INDIRECT: Operand = Operand::Imm(1);

#[derive(Clone, Copy, PartialEq)]
pub enum At {
    /// The operand at this position.
    Operand(usize),
    /// A spill slot, and how many of its bytes the instruction says that it has.
    Slot(usize, i64, Option<i64>),
    /// Nowhere: the load that this source makes is folded in, and its address starts at this operand.
    Load(usize, usize),
}

/// For each operand of `before` that is a virtual register, where `after` has it.
pub fn pair<'s>(
    script: &'s Script<'s>,
    originals: &'s Originals<'s>,
    step: usize,
    before: &'s Inst,
    after: &'s Inst,
) -> Result<Vec<Option<At>>> {
    let pair = Pair { script, originals, step, before, after };
    match script.target.meaning(before) {
        Meaning::StackMap | Meaning::InlineAsm | Meaning::AsmGoto
            if before.opcode == after.opcode =>
        {
            pair.in_order()
        }
        _ if after.is(Inst::REPLACEMENT) => pair.folded(),
        _ if before.opcode == after.opcode => pair.in_order(),
        _ => Err(changed("its opcode")),
    }
}

fn changed(what: &str) -> Refusal {
    Refusal::wrong("unchanged", format!("the allocator changed {what}"))
}

struct Pair<'s> {
    script: &'s Script<'s>,
    originals: &'s Originals<'s>,
    step: usize,
    before: &'s Inst,
    after: &'s Inst,
}

impl Pair<'_> {
    fn address(&self, at: usize) -> Option<At> {
        let Address { slot, offset } =
            Side::after(self.script.target, self.script.round).address(self.after, at)?;
        Some(At::Slot(slot, offset, None))
    }

    /// The operands are the same and in the same order, though a slot may stand for a register.
    fn in_order(&self) -> Result<Vec<Option<At>>> {
        let Script { target, round, .. } = self.script;
        let (before, after, meaning) =
            (&self.before.operands, &self.after.operands, target.meaning(self.before));
        // LLVM adds and removes implicit physical registers at the end, for the sake of liveness alone.
        let is_note = |it: &Operand| {
            it.reg().is_some_and(|reg| reg.is(Reg::IMPLICIT) && reg.physical().is_some())
        };
        let length = before.iter().rposition(|it| !is_note(it)).map_or(0, |last| last + 1);
        let results = |operands: &[Operand]| {
            let is_result = |it: &&Operand| it.reg().is_some_and(|reg| reg.is(Reg::DEF));
            if meaning == Meaning::StackMap {
                operands.iter().take_while(is_result).count()
            } else {
                0
            }
        };
        let is_slot =
            |at: usize| after.get(at).is_some_and(|it| round.after.spill_slot(it).is_some());
        let is_virtual = |at: usize| {
            before.get(at).and_then(Operand::reg).is_some_and(|it| it.physical().is_none())
        };
        let (mut places, mut next) = (vec![None; before.len()], results(after));
        for (at, operand) in before.iter().enumerate().take(length).skip(results(before)) {
            let is_asm = meaning.is_assembly();
            let (place, width) = match after.get(next..).unwrap_or_default() {
                [Operand::Reg(_), ..] if is_virtual(at) => (Some(At::Operand(next)), 1),
                &[INDIRECT, Operand::Imm(size), Operand::Frame(slot), Operand::Imm(offset), ..]
                    if is_virtual(at) && meaning == Meaning::StackMap && is_slot(next + 2) =>
                {
                    (Some(At::Slot(slot as usize, offset, Some(size))), 4)
                }
                // So is an argument on the stack, in place of a load of it.
                &[INDIRECT, Operand::Imm(_), Operand::Frame(frame), Operand::Imm(0), ..]
                    if is_virtual(at) && meaning == Meaning::StackMap =>
                {
                    let register = operand.reg().and_then(Reg::virtual_number);
                    let load =
                        register.and_then(|it| self.originals.of_argument(self.step, it, frame));
                    (Some(At::Load(load.ok_or_else(unknown_fold)?, next)), 4)
                }
                // The flag before an operand of inline assembly says whether it is in memory.
                [Operand::Imm(_), ..] if is_asm && is_virtual(at + 1) && is_slot(next + 1) => {
                    (None, 1)
                }
                [Operand::Frame(_), ..] if is_asm && is_virtual(at) && is_slot(next) => {
                    (Some(self.address(next).ok_or_else(unknown_fold)?), target.isa.address_length)
                }
                [Operand::Reg(new), ..]
                    if operand.reg().is_some_and(|old| old.register == new.register) =>
                {
                    (None, 1)
                }
                // An earlier round has folded a spill slot in, and colouring may renumber that.
                [Operand::Frame(_), ..] if round.before.spill_slot(operand).is_some() => {
                    (Some(self.address(next).ok_or_else(unknown_fold)?), 1)
                }
                [new, ..] if new == operand => (None, 1),
                _ => {
                    return Err(changed(&format!("operand {at}, which is not a virtual register")));
                }
            };
            (places[at], next) = (place, next + width);
        }
        if !after[next.min(after.len())..].iter().all(is_note) {
            return Err(changed("the number of operands"));
        }
        // A statepoint drops the result that is tied to an operand in memory.
        let mut kept = (0..results(after)).map(At::Operand);
        for (at, reg) in self.before.regs().take(results(before)) {
            let tied =
                reg.tied.and_then(|it| places[it as usize]).filter(|it| matches!(it, At::Slot(..)));
            places[at] =
                Some(tied.or_else(|| kept.next()).ok_or_else(|| changed("the number of results"))?);
        }
        Ok(places)
    }

    /// One virtual register has become a memory operand. The others are known by their origins.
    fn folded(&self) -> Result<Vec<Option<At>>> {
        let Script { target, round, .. } = self.script;
        let operands = &self.after.operands;
        let is_kept = |old: &Reg| self.after.regs().any(|(_, new)| new.register == old.register);
        let mut fixed =
            self.before.regs().filter(|(_, it)| it.physical().is_some() && !it.is(Reg::IMPLICIT));
        if let Some((at, _)) = fixed.find(|(_, old)| {
            !is_kept(old)
                && old.physical().is_some_and(|it| it != 0 && !target.is_zero_register(it))
        }) {
            return Err(changed(&format!("operand {at}, which is not a virtual register")));
        }
        let length = target.isa.address_length;
        let found = match operands.iter().position(|it| round.after.spill_slot(it).is_some()) {
            Some(start) => self.around(0..0, |_| self.address(start)).map(|places| (places, start)),
            None => operands.windows(length).enumerate().find_map(|(start, address)| {
                let load = |register| {
                    Some(At::Load(
                        self.originals.of_load(self.step, register, self.after, address)?,
                        start,
                    ))
                };
                Some((self.around(start..start + length, load)?, start))
            }),
        };
        let (places, start) = found.ok_or_else(unknown_fold)?;
        if target.meaning(self.after) != Meaning::ReadsPart
            && self.changes_a_literal(&places, start..start + length)
        {
            return Err(changed("an immediate or a symbol, in folding"));
        }
        Ok(places)
    }

    /// Whether the inputs are the same but for a literal. If they are in another order, as after commuting, the
    /// literals may have to differ.
    fn changes_a_literal(&self, places: &[Option<At>], address: std::ops::Range<usize>) -> bool {
        let is_input = |(_, it): &(usize, &Operand)| {
            !it.reg().is_some_and(|reg| reg.is(Reg::DEF | Reg::IMPLICIT))
        };
        let old = Vec::from_iter(self.before.operands.iter().enumerate().filter(is_input));
        let new = self.after.operands.iter().enumerate().filter(is_input);
        let new =
            Vec::from_iter(new.filter(|&(at, _)| at == address.start || !address.contains(&at)));
        let is_in_place =
            |(&(old_at, old), &(at, new)): (&(usize, &Operand), &(usize, &Operand))| match places
                [old_at]
            {
                Some(At::Operand(place)) => place == at,
                Some(_) => at == address.start,
                None => at != address.start && old.reg().is_some() == new.reg().is_some(),
            };
        let mut pairs = old.iter().zip(&new);
        old.len() == new.len()
            && pairs.clone().all(is_in_place)
            && pairs.any(|(old, new)| old.1.reg().is_none() && old.1 != new.1)
    }

    /// Pairs the registers outside `address`, and asks `memory` about the one virtual register that is left.
    fn around(
        &self,
        address: std::ops::Range<usize>,
        memory: impl Fn(usize) -> Option<At>,
    ) -> Option<Vec<Option<At>>> {
        let (mut places, mut latest_use) = (vec![None; self.before.operands.len()], 0);
        for (at, new) in
            self.after.regs().filter(|(at, it)| it.origin.is_some() && !address.contains(at))
        {
            let suits = |&(old_at, old): &(usize, &Reg)| {
                places[old_at].is_none()
                    && old.virtual_number() == new.stands_for()
                    && old.is(Reg::DEF) == new.is(Reg::DEF)
            };
            let (old_at, _) = self.before.regs().find(suits)?;
            places[old_at] = Some(At::Operand(at));
            if !new.is(Reg::DEF | Reg::IMPLICIT)
                && std::mem::replace(&mut latest_use, old_at) > old_at
            {
                self.before.is(Inst::COMMUTABLE).then_some(())?;
            }
        }
        let is_needed =
            |reg: &Reg| if reg.is(Reg::DEF) { !reg.is(Reg::IMPLICIT) } else { !reg.is(Reg::UNDEF) };
        let left = self.before.regs().filter(|&(at, reg)| places[at].is_none() && is_needed(reg));
        let left: Vec<(usize, usize)> =
            left.filter_map(|(at, reg)| Some((at, reg.virtual_number()?))).collect();
        let register = left.first()?.1;
        let place = memory(register).filter(|_| left.iter().all(|it| it.1 == register))?;
        left.into_iter().for_each(|(at, _)| places[at] = Some(place));
        Some(places)
    }
}

fn unknown_fold() -> Refusal {
    Refusal::unchecked("regproof does not understand what was folded into this instruction")
}
