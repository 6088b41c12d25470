//! Locations as rows of cells, and values as rows of pieces.
//!
//! A move copies bytes, so it may carry half of a value, or two. A *granule* is the largest number of
//! bytes that nothing in the function splits. A cell is a granule of storage, and a piece one of a value.

use crate::locations::Locations;
use crate::sheet::Sheet;
use regproof_lir::{
    Attributes, Class, Function, Inst, Location, Machine, Policy, Reg, RegSet, Value,
};
use std::collections::HashMap;

/// No register is larger, so a move that claims to be is shown as one of this size.
const MAX_SIZE: u32 = 4096;

/// Each number counts granules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    /// In one of the [units](Machine::units) that registers are made of.
    Unit(Reg, u16),
    Slot(u32),
    Arg(u32),
    Out(u32),
    /// What the `constant` or `pure` instruction of this value gives.
    Made(Value, u16),
    /// What a zero register or a `zero` constant gives.
    Zero,
    /// Holds the pieces of phis that are undefined, which a read finds in any cell.
    Anywhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece {
    /// `None` for zeros, which are the same in every value.
    pub value: Option<Value>,
    pub index: u16,
    /// If there is one, this is what the class extends the piece with, where upper bits matter.
    pub extension: Option<Class>,
}

impl Piece {
    pub const ZERO: Self = Self { value: None, index: 0, extension: None };

    pub fn new(value: Value, index: usize) -> Self {
        Self { value: Some(value), index: index as u16, extension: None }
    }
}

/// A cell and a piece that it holds. Through phis, a cell may hold several.
pub type Fact = (Cell, Piece);

pub struct Bytes<'s> {
    sheet: &'s Sheet,
    machine: &'s Machine,
    pub granule: u32,
    is_big_endian: bool,
    /// Whether some value has a piece that is known to be zero.
    pub has_zeros: bool,
    /// The pieces of the values that have none of their own. An undefined one is `None`.
    composed: HashMap<Value, Vec<Option<Piece>>>,
    /// For a value, the `part` and `insert` outputs that have some of its pieces.
    users: HashMap<Value, Vec<Value>>,
}

impl<'s> Bytes<'s> {
    pub fn new(sheet: &'s Sheet, locations: &Locations, is_big_endian: bool) -> Self {
        let (machine, granule) = (&*sheet.unit.machine, granule(sheet, locations));
        let (has_zeros, composed, users) = Default::default();
        let mut bytes = Self { sheet, machine, granule, is_big_endian, has_zeros, composed, users };
        // In this order a definition comes before its uses.
        for block in sheet.intervals.blocks() {
            sheet.unit.body.insts(block).iter().for_each(|inst| bytes.compose(inst));
        }
        bytes
    }

    fn compose(&mut self, inst: Inst) {
        let (sheet, body) = (self.sheet, &self.sheet.unit.body);
        let is_zero = body.attributes(inst).contains(Attributes::ZERO);
        self.has_zeros |= is_zero;
        for output in body.operands(inst).filter(|it| it.role().is_output()) {
            let value = output.value().unwrap_or_default();
            let count = self.count(sheet.size(value));
            let input = |number| {
                let input = sheet.inputs(inst).nth(number).unwrap_or_default();
                self.pieces(sheet.source(input))
            };
            let pieces = match output.policy() {
                _ if is_zero => vec![Some(Piece::ZERO); count],
                Policy::Undefined => vec![None; count],
                Policy::Part(at) => input(0)[self.count(at.into())..][..count].into(),
                Policy::Insert(at) => {
                    let (mut whole, part) = (input(0), input(1));
                    whole[self.count(at.into())..][..part.len()].copy_from_slice(&part);
                    whole
                }
                _ => continue,
            };
            for owner in pieces.iter().flatten().filter_map(|piece| piece.value) {
                let users = self.users.entry(owner).or_default();
                users.extend((users.last() != Some(&value)).then_some(value));
            }
            self.composed.insert(value, pieces);
        }
    }

    /// How many granules `size` bytes are.
    pub fn count(&self, size: u32) -> usize {
        (size / self.granule) as usize
    }

    /// The pieces of `value`, which is no copy, from the least significant on.
    pub fn pieces(&self, value: Value) -> Vec<Option<Piece>> {
        let own = (0..self.count(self.sheet.size(value))).map(|at| Some(Piece::new(value, at)));
        self.composed.get(&value).cloned().unwrap_or_else(|| own.collect())
    }

    pub fn users(&self, value: Value) -> &[Value] {
        self.users.get(&value).map_or(&[], |users| users)
    }

    /// The cells of `location`, from the least significant on. Only a slot needs the `size`.
    pub fn cells(&self, location: Location, size: u32) -> Vec<Cell> {
        let slot = |cell: fn(u32) -> Cell, offset: u32| {
            let (first, count) = (offset / self.granule, size.min(MAX_SIZE) / self.granule);
            let order = |at| if self.is_big_endian { count - 1 - at } else { at };
            (0..count).map(|at| cell(first.saturating_add(order(at)))).collect()
        };
        match location {
            Location::Reg(reg) if self.machine.zero_regs().contains(reg) => {
                let size = self.machine.class_size(self.machine.reg_class(reg));
                vec![Cell::Zero; self.count(size.into())]
            }
            Location::Reg(reg) => self.machine.units(reg).flat_map(|it| self.unit(it)).collect(),
            Location::Slot(offset) => slot(Cell::Slot, offset),
            Location::Arg(offset) => slot(Cell::Arg, offset.into()),
            Location::Out(offset) => slot(Cell::Out, offset.into()),
            Location::Constant(value) if self.sheet.is_constant(value) => self.made(value),
            _ => Vec::new(),
        }
    }

    /// The cells that the `constant` or `pure` instruction of `value` takes its output from.
    pub fn made(&self, value: Value) -> Vec<Cell> {
        self.pieces(value).into_iter().flatten().filter_map(|piece| self.home(piece)).collect()
    }

    pub fn units(&self, units: RegSet) -> Vec<Cell> {
        units.iter().flat_map(|unit| self.unit(unit)).collect()
    }

    fn unit(&self, unit: Reg) -> impl Iterator<Item = Cell> + use<> {
        (0..self.count(self.machine.unit_size(unit).into()) as u16)
            .map(move |at| Cell::Unit(unit, at))
    }

    /// The cell that always has `piece`, if there is one.
    pub fn home(&self, piece: Piece) -> Option<Cell> {
        match piece.value {
            _ if piece.extension.is_some() => None,
            Some(value) => self.sheet.maker(value).map(|_| Cell::Made(value, piece.index)),
            None => Some(Cell::Zero),
        }
    }

    /// What a narrow write of `class` puts above `piece`. An extension is its own.
    pub fn extended(&self, piece: Piece, class: Class) -> Option<Piece> {
        let has_zero =
            || self.machine.zero_regs().iter().any(|reg| self.machine.reg_class(reg) == class);
        match piece.extension {
            None if piece == Piece::ZERO && has_zero() => Some(piece),
            None => Some(Piece { extension: Some(class), ..piece }),
            Some(own) => (own == class).then_some(piece),
        }
    }

    /// What a read of `value` needs of `location`, unless that is too small. A slot has `size` bytes.
    pub fn needs(&self, value: Value, location: Location, size: u32) -> Option<Vec<Fact>> {
        let (cells, mut pieces) = (self.cells(location, size), self.pieces(value));
        if cells.len() < pieces.len() {
            return None;
        }
        if !self.machine.ignores_upper_bits() && !matches!(location, Location::Constant(_)) {
            let top = pieces.last().copied().flatten();
            let above = top.and_then(|top| self.extended(top, self.sheet.class(value)));
            pieces.resize(cells.len(), above);
        }
        Some(cells.into_iter().zip(pieces).filter_map(|(cell, it)| Some((cell, it?))).collect())
    }

    /// The locations in which `value` would have its piece of number `index` in `cell`. Of
    /// registers, only those of the value's class are given.
    pub fn around(&self, value: Value, index: usize, cell: Cell) -> Vec<Location> {
        let count = self.count(self.sheet.size(value));
        let below = if self.is_big_endian { count - 1 - index } else { index };
        let offset = |at: u32| at.checked_sub(below as u32)?.checked_mul(self.granule);
        let short = |at| u16::try_from(offset(at)?).ok();
        let of_class = |regs: RegSet| {
            let regs =
                regs.iter().filter(|&it| self.machine.reg_class(it) == self.sheet.class(value));
            regs.map(Location::Reg).collect()
        };
        match cell {
            Cell::Unit(unit, _) => of_class(self.machine.overlaps(unit)),
            Cell::Zero => of_class(self.machine.zero_regs()),
            Cell::Slot(at) => Vec::from_iter(offset(at).map(Location::Slot)),
            Cell::Arg(at) => Vec::from_iter(short(at).map(Location::Arg)),
            Cell::Out(at) => Vec::from_iter(short(at).map(Location::Out)),
            Cell::Made(constant, _) => vec![Location::Constant(constant)],
            Cell::Anywhere => Vec::new(),
        }
    }
}

/// The largest power of two that divides every size and offset.
fn granule(sheet: &Sheet, locations: &Locations) -> u32 {
    let (machine, body) = (&sheet.unit.machine, &sheet.unit.body);
    let mut bits = sheet.values().fold(MAX_SIZE, |bits, value| bits | sheet.size(value));
    for reg in machine.regs() {
        bits |= u32::from(machine.unit_size(reg));
    }
    for &location in &locations.0 {
        bits |= match location {
            Location::Slot(offset) => offset,
            Location::Arg(offset) | Location::Out(offset) => offset.into(),
            _ => 0,
        };
    }
    for step in sheet.rows.iter().flat_map(|&row| sheet.moves(row)) {
        bits |= step.size.map_or(0, u32::from);
    }
    for operand in (0..body.num_insts() as u32).flat_map(|at| body.operands(Inst::new(at))) {
        bits |= match operand.policy() {
            Policy::Part(offset) | Policy::Insert(offset) => offset.into(),
            _ => operand.temp_type().map_or(0, |ty| machine.type_size(ty).into()),
        };
    }
    1 << bits.trailing_zeros()
}
