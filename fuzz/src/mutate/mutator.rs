//! What the changes share.

use super::places::{is_movable, largest_size};
use crate::dice::Dice;
use crate::draft::{Draft, DraftInst, Groups};
use regproof_lir::{Attributes, Location, Machine, Move, Operand, Policy, Reg, Value};

/// A change, if the allocation has a place for it. One that returns `None` has changed nothing
/// but the size of the frame.
pub type Change = (&'static str, fn(&mut Mutator<'_, '_>) -> Option<()>);

pub struct Mutator<'m, 'a> {
    pub dice: &'m mut Dice<'a>,
    pub machine: &'m Machine,
    pub draft: Draft,
    /// The mutant's machine, if a change has made it another.
    pub other_machine: Option<Machine>,
}

/// The position of a block, and that of an instruction in it.
pub type Site = (usize, usize);

/// An operand, and where it is.
#[derive(Clone, Copy)]
pub struct Found {
    pub site: Site,
    /// Its position among the operands.
    pub at: usize,
    pub operand: Operand,
    pub location: Location,
}

/// Each of `moves` as a group of its own.
pub fn in_turn(moves: impl IntoIterator<Item = Move>) -> Groups {
    moves.into_iter().map(|step| vec![step]).collect()
}

/// The positions of the inputs among the operands of `inst`.
pub fn inputs(inst: &DraftInst) -> Vec<usize> {
    (0..inst.operands.len()).filter(|&at| inst.operands[at].0.role().is_input()).collect()
}

/// Whether operand `at` is one of a group of consecutive registers.
pub fn is_grouped(inst: &DraftInst, at: usize) -> bool {
    inst.operands().skip(at).take(2).any(|operand| matches!(operand.policy(), Policy::Next(_)))
}

impl Mutator<'_, '_> {
    pub fn inst(&mut self, (block, at): Site) -> &mut DraftInst {
        &mut self.draft.blocks[block].insts[at]
    }

    /// The moves after the instruction at `site`, which must be no terminator.
    pub fn moves_after(&mut self, (block, at): Site) -> &mut Groups {
        &mut self.inst((block, at + 1)).moves
    }

    pub fn inst_where(&mut self, wanted: impl Fn(&DraftInst) -> bool) -> Option<&mut DraftInst> {
        self.dice.pick(self.draft.insts_mut().filter(|inst| wanted(inst)))
    }

    /// One of the `wanted` operands, but none of an instruction whose outputs are in place already.
    pub fn operand(&mut self, wanted: impl Fn(&Draft, &DraftInst, Found) -> bool) -> Option<Found> {
        let (draft, mut all) = (&self.draft, Vec::new());
        for (number, block) in draft.blocks.iter().enumerate() {
            let first = usize::from(draft.is_entry(number) || block.insts[0].has_given());
            for (position, inst) in block.insts.iter().enumerate().skip(first) {
                let site = (number, position);
                let found = |(at, &(operand, location))| Found { site, at, operand, location };
                all.extend(
                    inst.operands
                        .iter()
                        .enumerate()
                        .map(found)
                        .filter(|&it| wanted(draft, inst, it)),
                );
            }
        }
        self.dice.pick(all)
    }

    /// An input in a `wanted` register that moves may name. Any harm to that register shows.
    pub fn read_in(&mut self, wanted: impl Fn(Reg) -> bool) -> Option<(Found, Reg)> {
        let machine = self.machine;
        let fits = |reg| is_movable(machine, reg) && wanted(reg);
        let found = self.operand(|_, _, it| {
            it.operand.role().is_input() && it.location.reg().is_some_and(fits)
        })?;
        Some((found, found.location.reg()?))
    }

    /// The outputs of the `wanted` instructions, in order.
    pub fn outputs_of(&self, wanted: impl Fn(&DraftInst) -> bool) -> Vec<Value> {
        self.draft.insts().filter(|inst| wanted(inst)).flat_map(DraftInst::outputs).collect()
    }

    pub fn any_move(&mut self) -> Option<&mut Move> {
        self.dice.pick(self.draft.points_mut().flatten().flatten())
    }

    pub fn new_slot(&mut self) -> Location {
        let size = largest_size(self.machine);
        let start = self.draft.frame.unwrap_or(0).next_multiple_of(size);
        self.draft.frame = Some(start + size);
        Location::Slot(start)
    }

    /// Moves every spill slot up by `distance`.
    pub fn shift_slots(&mut self, distance: u32) -> Option<()> {
        self.draft.frame = Some(self.draft.frame? + distance);
        for location in self.draft.locations_mut() {
            if let Location::Slot(offset) = location {
                *offset += distance;
            }
        }
        Some(())
    }

    /// Puts `new`, which call nothing, between the instruction at `site` and the moves before it.
    pub fn interpose(&mut self, site: Site, mut new: Vec<DraftInst>) {
        new.iter_mut().for_each(|inst| inst.attributes = inst.attributes | Attributes::NO_CALL);
        new[0].moves.splice(..0, std::mem::take(&mut self.inst(site).moves));
        self.draft.blocks[site.0].insts.splice(site.1..site.1, new);
    }

    /// A point with at least `least` groups, and the position of the first of that many in a row.
    pub fn groups(&mut self, least: usize) -> Option<(&mut Groups, usize)> {
        let groups =
            self.dice.pick(self.draft.points_mut().filter(|groups| groups.len() >= least))?;
        let at = self.dice.below(groups.len() + 1 - least);
        Some((groups, at))
    }

    pub fn remove<T>(&mut self, list: fn(&mut DraftInst) -> &mut Vec<T>) -> Option<()> {
        let items =
            self.dice.pick(self.draft.insts_mut().map(list).filter(|items| !items.is_empty()))?;
        items.remove(self.dice.below(items.len()));
        Some(())
    }
}

/// Whether the instruction at `site` has another after it in its block.
pub fn is_inner(draft: &Draft, (block, at): Site) -> bool {
    at + 1 < draft.blocks[block].insts.len()
}

/// Makes the group at `at` and the next one happen at once.
pub fn join_groups((groups, at): (&mut Groups, usize)) {
    let second = groups.remove(at + 1);
    groups[at].extend(second);
}
