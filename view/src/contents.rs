//! Which cells hold which pieces, at one point of a function.

use crate::bytes::{Cell, Fact, Piece};
use im::OrdSet;
use im::ordset::DiffItem;
use regproof_lir::{Reg, Value};
use std::ops::RangeInclusive;

const FIRST_CELL: Cell = Cell::Unit(Reg::new(0), 0);
pub const REGISTERS: RangeInclusive<Cell> = FIRST_CELL..=Cell::Unit(Reg::new(u8::MAX), u16::MAX);
pub const OUTGOING: RangeInclusive<Cell> = Cell::Out(0)..=Cell::Out(u32::MAX);

/// The sets are persistent, so blocks share what they have in common and are quick to compare.
#[derive(Clone, Default)]
pub struct Contents {
    by_cell: OrdSet<Fact>,
    /// The same facts, each behind whether its value is traced.
    by_piece: OrdSet<(bool, Piece, Cell)>,
}

impl Contents {
    /// Returns whether the fact is new.
    pub fn insert(&mut self, (cell, piece): Fact, is_traced: bool) -> bool {
        self.by_piece.insert((is_traced, piece, cell));
        self.by_cell.insert((cell, piece)).is_none()
    }

    pub fn remove(&mut self, (cell, piece): Fact, is_traced: bool) {
        self.by_piece.remove(&(is_traced, piece, cell));
        self.by_cell.remove(&(cell, piece));
    }

    pub fn has(&self, fact: Fact) -> bool {
        self.by_cell.contains(&fact)
    }

    pub fn within(&self, cells: RangeInclusive<Cell>) -> impl Iterator<Item = Fact> {
        let (first, last) = cells.into_inner();
        self.by_cell.range((first, Piece::ZERO)..).copied().take_while(move |it| it.0 <= last)
    }

    /// The facts about `value`, or about zeros.
    pub fn of(&self, value: Option<Value>, is_traced: bool) -> impl Iterator<Item = Fact> {
        let facts = self.by_piece.range((is_traced, Piece { value, ..Piece::ZERO }, FIRST_CELL)..);
        let own = facts.take_while(move |it| (it.0, it.1.value) == (is_traced, value));
        own.map(|&(_, piece, cell)| (cell, piece))
    }

    pub fn traced(&self) -> impl Iterator<Item = Fact> {
        let facts = self.by_piece.range((true, Piece::ZERO, FIRST_CELL)..);
        facts.map(|&(_, piece, cell)| (cell, piece))
    }

    /// The facts that only one side has, each with whether that side is `other`.
    pub fn differences(&self, other: &Self) -> impl Iterator<Item = (Fact, bool)> {
        self.by_cell.diff(&other.by_cell).map(|item| match item {
            DiffItem::Add(&fact) => (fact, true),
            DiffItem::Remove(&fact) => (fact, false),
        })
    }
}
