//! The move resolver, judged as part of a function: one instruction defines the sources, the
//! resolver's moves follow, and another instruction reads the destinations and the live registers.

use crate::state::{Tested, Tester, require, showing};
use regproof_core::moves::{Resolver, Room, Transfer};
use regproof_fuzz::Judge;
use regproof_fuzz::dice::Dice;
use regproof_fuzz::draft::{Draft, DraftBlock, DraftInst, Groups};
use regproof_fuzz::generate::usable_types;
use regproof_fuzz::{Case, generate};
use regproof_lir::{Location, Machine, Operand, Policy, RegSet, Role, Type, Value};
use std::mem::discriminant;

/// How many sets of transfers are resolved on each machine.
const ROUNDS: usize = 4;
/// The resolver may add a few moves to a transfer, and some for all, to borrow registers.
const MOVES_PER_TRANSFER: usize = 8;
/// How many values a crowded scene tries to place, and how many new places it tries for each.
const CROWD: usize = 100;
const PLACES_TRIED: usize = 24;

/// A value, and a place that it is or will be in.
#[derive(Clone, Copy)]
struct Held {
    value: Value,
    ty: Type,
    at: Location,
}

impl Tester {
    pub(super) fn resolves(&mut self, dice: &mut Dice<'_>) -> Tested {
        let (machine, mut resolver) = (generate::machine(dice, self.features), Resolver::new());
        for _ in 0..ROUNDS {
            let mut scene = Scene::new(dice, &machine);
            let (transfers, room) = scene.populate();
            let resolved = resolver.resolve(&machine, &transfers, room);
            require(
                resolved.moves.len() <= MOVES_PER_TRANSFER * transfers.len(),
                "there are too many moves",
            )?;
            let draft = scene.into_draft(
                resolved.moves.iter().map(|&step| vec![step]).collect(),
                resolved.frame_size,
            );
            let case =
                Case::new(machine.clone(), draft.body(&machine).expect("the pieces fit together"));
            let allocation = draft.allocation().unwrap_or_default();
            self.judge
                .check(&machine, &case.body, &allocation)
                .map_err(showing(&case, &allocation))?;
            if dice.one_in(ROUNDS) {
                let options = Judge::execution().rounds(1);
                self.judge
                    .execute(&machine, (&case.body, &case.body), &allocation, &options)
                    .map_err(showing(&case, &allocation))?;
            }
            let needs_slots = resolved.frame_size > room.frame_size;
            self.count(if needs_slots {
                "resolutions with emergency slots"
            } else {
                "resolutions without"
            });
        }
        Ok(())
    }
}

struct Scene<'s, 'a> {
    dice: &'s mut Dice<'a>,
    machine: &'s Machine,
    types: Vec<Type>,
    frame_size: u32,
    /// Whether values of every type fill the registers, so that the resolver finds none free.
    is_crowded: bool,
    draft: Draft,
    before: Vec<Held>,
    after: Vec<Held>,
}

impl<'s, 'a> Scene<'s, 'a> {
    fn new(dice: &'s mut Dice<'a>, machine: &'s Machine) -> Self {
        let mut types = usable_types(machine);
        // The scene's function has its operands in slots.
        types
            .retain(|&ty| [Role::Input, Role::Output].iter().all(|&it| machine.slot_suits(it, ty)));
        let is_crowded = dice.one_in(2);
        if !is_crowded {
            dice.shuffle(&mut types);
            types.truncate(dice.between(1, types.len()));
        }
        let widest = types.iter().map(|&ty| u32::from(machine.move_size(ty))).max().unwrap_or(1);
        let frame_size = widest * dice.between(1, 8) as u32 + dice.below(4) as u32;
        Self {
            dice,
            machine,
            types,
            frame_size,
            is_crowded,
            draft: Draft::default(),
            before: Vec::new(),
            after: Vec::new(),
        }
    }

    fn populate(&mut self) -> (Vec<Transfer>, Room) {
        let most = self.dice.of(&[3, 8, 30, 120]);
        for _ in 0..if self.is_crowded { CROWD } else { self.dice.between(1, most) } {
            let (ty, value) =
                (self.dice.of(&self.types), Value::new(self.draft.types.len() as u32));
            let is_constant = self.machine.trace(ty).is_none() && self.dice.one_in(12);
            let at = if is_constant {
                Location::Constant(value)
            } else {
                self.location(ty, Location::Arg)
            };
            if self.is_vacant(&self.before, ty, at) {
                self.before.push(Held { value: self.draft.value(ty), ty, at });
            }
        }
        let transfers = if self.is_crowded { self.rearrange() } else { self.scatter(2 * most) };
        (transfers, self.room())
    }

    /// Gives each value a new place of the same sort. Where sizes differ, the cycles interlock.
    fn rearrange(&mut self) -> Vec<Transfer> {
        let mut transfers = Vec::new();
        for source in self.before.clone() {
            let places: Vec<_> =
                (0..PLACES_TRIED).map(|_| self.location(source.ty, Location::Out)).collect();
            let is_alike = |at: &Location| discriminant(at) == discriminant(&source.at);
            if let Some(at) = places
                .into_iter()
                .filter(is_alike)
                .find(|&at| self.is_vacant(&self.after, source.ty, at))
            {
                self.after.push(Held { at, ..source });
                transfers.push(Transfer::new(source.at, at, source.ty));
            }
        }
        transfers
    }

    /// Sends values anywhere, and some to several places.
    fn scatter(&mut self, most: usize) -> Vec<Transfer> {
        let mut transfers = Vec::new();
        for _ in 0..self.dice.between(0, most) {
            let source = self.dice.of(&self.before);
            // Another value's place makes chains and cycles.
            let alike = self
                .before
                .iter()
                .filter(|held| held.ty == source.ty && held.at != Location::Constant(held.value));
            let taken = self.dice.pick(alike).filter(|_| !self.dice.one_in(3)).map(|held| held.at);
            let at = taken.unwrap_or_else(|| self.location(source.ty, Location::Out));
            if self.is_vacant(&self.after, source.ty, at) {
                self.after.push(Held { at, ..source });
                transfers.push(Transfer::new(source.at, at, source.ty));
            }
        }
        transfers
    }

    /// Keeps some of the values that nothing overwrites, and all of those in memory.
    fn room(&mut self) -> Room {
        let listed = if self.dice.one_in(2) { self.after.len() } else { 0 };
        let keeps_all = self.is_crowded || self.dice.one_in(2);
        for held in self.before.clone() {
            let is_kept = held.at.is_memory()
                || held.at.reg().is_some() && (keeps_all || self.dice.one_in(2));
            if is_kept && self.is_vacant(&self.after, held.ty, held.at) {
                self.after.push(held);
            }
        }
        let is_live = |&(at, held): &(usize, &Held)| {
            at < listed
                || self.before.iter().any(|old| (old.at, old.value) == (held.at, held.value))
        };
        let live: RegSet = self
            .after
            .iter()
            .enumerate()
            .filter(is_live)
            .filter_map(|(_, held)| held.at.reg())
            .collect();
        let mut room = Room::new(live, self.frame_size);
        room.costly = self.machine.regs().filter(|_| self.dice.one_in(4)).collect();
        room
    }

    fn location(&mut self, ty: Type, area: fn(u16) -> Location) -> Location {
        let size = u32::from(self.machine.move_size(ty));
        let offset = size * self.dice.below((self.frame_size / size) as usize) as u32;
        match self.dice.below(8) {
            0..=4 => self
                .dice
                .reg(self.machine.allocatable(self.machine.type_class(ty)))
                .map_or(Location::None, Into::into),
            5 | 6 => Location::Slot(offset),
            _ => area(offset as u16),
        }
    }

    fn is_vacant(&self, others: &[Held], ty: Type, at: Location) -> bool {
        let size = |ty| u32::from(self.machine.move_size(ty));
        others.iter().all(|other| {
            let (start, other_start) = match (at, other.at) {
                (Location::Reg(a), Location::Reg(b)) => {
                    return !self.machine.overlaps(a).contains(b);
                }
                (Location::Slot(a), Location::Slot(b)) => (a, b),
                (Location::Arg(a), Location::Arg(b)) | (Location::Out(a), Location::Out(b)) => {
                    (a.into(), b.into())
                }
                _ => return true,
            };
            start + size(ty) <= other_start || other_start + size(other.ty) <= start
        })
    }

    fn into_draft(self, moves: Groups, frame_size: u32) -> Draft {
        let (mut entry, mut exit) =
            (DraftInst::new("entry", []), DraftInst { moves, ..DraftInst::new("return", []) });
        let mut constants = Vec::new();
        for Held { value, at, .. } in self.before {
            let policy = match at {
                Location::Reg(reg) => Policy::Fixed(reg),
                Location::Arg(offset) => Policy::Arg(offset),
                Location::Slot(_) => Policy::Stack,
                _ => {
                    let operands = vec![(Operand::output(value), at)];
                    constants.push(DraftInst {
                        constant: true,
                        operands,
                        ..DraftInst::new("const", [])
                    });
                    continue;
                }
            };
            entry.operands.push((Operand::output(value).with(policy), at));
        }
        for Held { value, at, .. } in self.after {
            let policy =
                if let Location::Out(offset) = at { Policy::Out(offset) } else { Policy::Any };
            exit.operands.push((Operand::input(value).with(policy), at));
        }
        let block = DraftBlock {
            insts: [vec![entry], constants, vec![exit]].concat(),
            ..DraftBlock::default()
        };
        Draft {
            name: "ok_moves".into(),
            blocks: vec![block],
            frame: Some(frame_size),
            ..self.draft
        }
    }
}
