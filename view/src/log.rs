//! What the last pass of the walk sees: when facts hold, what moves carry, and which reads miss.

use crate::bytes::{Bytes, Cell, Fact, Piece};
use crate::contents::Contents;
use crate::live::Liveness;
use crate::sheet::{Position, Sheet};
use regproof_lir::{ByteOrder, Location, Value};
use std::collections::{BTreeMap, BTreeSet};

/// How a location has a value, if an operand would not find it there. Each number counts bytes
/// from the least significant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share {
    /// The value's bytes from `first` up to `end` are the location's from `at` on.
    pub first: u32,
    pub end: u32,
    pub at: u32,
    /// If the location is a slot, the size at which it has them there.
    pub slot_size: Option<u32>,
}

/// A read that may not find its value.
pub type Miss = (Position, Value, Location);

pub struct Log<'s> {
    sheet: &'s Sheet,
    bytes: &'s Bytes<'s>,
    liveness: &'s Liveness,
    /// Where the facts that still hold began.
    since: BTreeMap<Fact, Position>,
    /// A piece is in a cell from one position up to another.
    pub spans: Vec<(Piece, Cell, Position, Position)>,
    /// Whole values that were seen in a register of another class, or as a constant.
    pub guests: BTreeSet<(Value, Location)>,
    /// When a move or an operand accesses a share of a value.
    pub shares: BTreeMap<(Value, Location, Share), Vec<Position>>,
    pub missed: BTreeSet<Miss>,
}

impl<'s> Log<'s> {
    pub fn new(sheet: &'s Sheet, bytes: &'s Bytes<'s>, liveness: &'s Liveness) -> Self {
        let (since, spans, guests, shares, missed) = Default::default();
        Self { sheet, bytes, liveness, since, spans, guests, shares, missed }
    }

    pub fn change(&mut self, fact @ (cell, piece): Fact, holds: bool, now: Position) {
        if holds {
            self.since.insert(fact, now);
        } else if let Some(start) = self.since.remove(&fact) {
            let is_dead = |value| {
                self.liveness.clip(value, start..now).next().is_none()
                    && self.bytes.users(value).is_empty()
            };
            if start < now && !piece.value.is_some_and(is_dead) {
                self.spans.push((piece, cell, start, now));
            }
        }
    }

    /// Judges the reads of position `at`.
    pub fn reads(&mut self, contents: &Contents, at: Position) {
        for read in self.sheet.touches_of(at / 2) {
            if read.is_definition || read.positions.0 != at {
                continue;
            } else if !self.finds(contents, read.value, read.location, read.size) {
                self.missed.insert((at, read.value, read.location));
            } else if matches!(read.location, Location::Constant(_)) {
                self.guests.insert((read.value, read.location));
            } else if read.size != self.sheet.size(read.value) {
                self.access(contents, read.location, read.size, at);
            }
        }
    }

    /// Notes the live values of which an access to `size` bytes of `location` has some.
    pub fn access(&mut self, contents: &Contents, location: Location, size: u32, now: Position) {
        let (machine, bytes) = (&self.sheet.unit.machine, self.bytes);
        let mut cells = bytes.cells(location, size);
        cells.truncate(bytes.count(size));
        for (value, shift) in self.alignments(contents, &cells, now) {
            // Only on a little-endian machine does a wider slot begin with the value.
            let own = self.sheet.size(value);
            let may_be_whole = !location.is_memory()
                || size <= own
                || machine.byte_order() == Some(ByteOrder::Little);
            if may_be_whole && self.finds(contents, value, location, own) {
                if location.reg().is_some_and(|it| machine.reg_class(it) != self.sheet.class(value))
                {
                    self.guests.insert((value, location));
                }
                continue;
            }
            let pieces = bytes.pieces(value);
            let is_there = |&index: &usize| {
                let cell = index.checked_add_signed(shift).and_then(|at| cells.get(at));
                cell.is_some_and(|&cell| {
                    pieces[index].is_none_or(|it| self.holds(contents, (cell, it)))
                })
            };
            let there = Vec::from_iter((0..pieces.len()).filter(is_there));
            for run in there.chunk_by(|&index, &next| index + 1 == next) {
                let [first, end, at] =
                    [run[0], run[0] + run.len(), run[0].wrapping_add_signed(shift)]
                        .map(|count| count as u32 * bytes.granule);
                let share =
                    Share { first, end, at, slot_size: location.is_memory().then_some(size) };
                if run.iter().any(|&index| pieces[index].is_some()) {
                    self.shares.entry((value, location, share)).or_default().push(now);
                }
            }
        }
    }

    /// Each live value that has a piece in `cells`, with the index there of its piece 0.
    fn alignments(
        &self,
        contents: &Contents,
        cells: &[Cell],
        now: Position,
    ) -> BTreeSet<(Value, isize)> {
        let mut found = BTreeSet::new();
        for (&cell, at) in cells.iter().zip(0..) {
            for (_, piece) in contents.within(cell..=cell).filter(|it| it.1.extension.is_none()) {
                let Some(owner) = piece.value else { continue };
                let values = [owner].into_iter().chain(self.bytes.users(owner).iter().copied());
                for value in values.filter(|&value| self.liveness.is_live(value, now)) {
                    let pieces = self.bytes.pieces(value).into_iter().zip(0..);
                    found.extend(
                        pieces.filter(|it| it.0 == Some(piece)).map(|it| (value, at - it.1)),
                    );
                }
            }
        }
        found
    }

    fn finds(&self, contents: &Contents, value: Value, location: Location, size: u32) -> bool {
        let needs = self.bytes.needs(value, location, size);
        needs.is_some_and(|facts| facts.into_iter().all(|fact| self.holds(contents, fact)))
    }

    fn holds(&self, contents: &Contents, fact @ (cell, piece): Fact) -> bool {
        contents.has(fact)
            || contents.has((Cell::Anywhere, piece))
            || self.bytes.home(piece) == Some(cell)
    }
}
