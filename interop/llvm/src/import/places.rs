//! The LIR location of each register and spill slot of the allocated code.

use super::registers::Registers;
use super::{Refusal, Result};
use crate::record::{Reg, Register, Round};
use crate::target::Target;
use regproof_lir::Location;
use std::collections::{BTreeMap, HashMap};

/// Every part of the frame starts at a multiple of this, so that offsets force no small cells on the checker.
const ALIGNMENT: u32 = 64;

/// Where one element of an operand is.
#[derive(Clone, Copy)]
pub struct Place {
    pub location: Location,
    pub bank: usize,
    pub size: u16,
}

/// What a part of the LIR frame stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Area {
    Slot(usize),
    /// A virtual register that is left to a later round, and so is a place of its own in this one.
    Virtual(usize),
    /// The result of a folded load, on its way into the instruction.
    Operand,
}

pub struct Places<'r> {
    target: &'r Target,
    round: &'r Round,
    registers: &'r Registers,
    starts: HashMap<Area, u32>,
    /// The same, by their starts.
    pub areas: BTreeMap<u32, Area>,
    pub frame_size: u32,
}

impl<'r> Places<'r> {
    pub fn new(target: &'r Target, round: &'r Round, registers: &'r Registers) -> Self {
        Self {
            target,
            round,
            registers,
            starts: HashMap::new(),
            areas: BTreeMap::new(),
            frame_size: 0,
        }
    }

    fn start(&mut self, area: Area, size: u32) -> u32 {
        *self.starts.entry(area).or_insert_with(|| {
            self.areas.insert(self.frame_size, area);
            let end = self.frame_size + size.next_multiple_of(ALIGNMENT);
            std::mem::replace(&mut self.frame_size, end)
        })
    }

    pub fn of(&mut self, reg: &Reg) -> Result<Vec<Place>> {
        let unassigned = || Refusal::wrong("fits_policy", "an operand has no register");
        match reg.register {
            Register::Physical(register) => {
                let register = self
                    .target
                    .sub_register(register, reg.sub)
                    .filter(|&it| it != 0)
                    .ok_or_else(unassigned)?;
                let place = |piece: &crate::target::Piece| {
                    let location = self.registers.reg(piece.root, piece.offset)?.into();
                    Ok(Place { location, bank: piece.bank, size: piece.size })
                };
                self.target.pieces(register).iter().map(place).collect()
            }
            Register::Virtual(register) => {
                let class = self
                    .round
                    .after
                    .classes
                    .get(register)
                    .copied()
                    .flatten()
                    .ok_or_else(unassigned)?;
                let elements: Vec<_> = self.target.elements(class).collect();
                let stride = elements.iter().map(|it| u32::from(it.size)).max().unwrap_or(0);
                let start = self.start(Area::Virtual(register), stride * elements.len() as u32);
                let lanes = self.target.lanes(class, reg.sub).ok_or_else(unassigned)?;
                let place = |lane: crate::target::Lane| {
                    let location = Location::Slot(
                        start + stride * lane.element as u32 + u32::from(lane.offset),
                    );
                    Place { location, bank: elements[lane.element].bank, size: lane.size }
                };
                Ok(lanes.into_iter().map(place).collect())
            }
        }
    }

    /// The `size` bytes at `offset` in a spill slot.
    pub fn slot(&mut self, slot: usize, offset: i64, size: u16) -> Result<Location> {
        let object = self.round.after.objects[slot];
        let room = self.target.slot_size(object.spill_size, object.is_scalable);
        if offset < 0 || offset + i64::from(size) > room.into() {
            let cause = format!(
                "{size} bytes at offset {offset} are outside %stack.{slot}, which has {room}"
            );
            return Err(Refusal::wrong("slot_fits", cause));
        }
        Ok(Location::Slot(self.start(Area::Slot(slot), room) + offset as u32))
    }

    pub fn operand(&mut self) -> Location {
        let widest = self.registers.sizes.iter().copied().max().unwrap_or(0);
        Location::Slot(self.start(Area::Operand, widest.into()))
    }
}
