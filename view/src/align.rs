//! Which rows of two allocations of one function go side by side.

use crate::compare::{Key, Skeleton};
use crate::sheet::{Row, Sheet};
use regproof_lir::Block;
use std::collections::HashMap;

/// For each side, the rows that blank lines go before and how many, so that each instruction is
/// level with itself on the other side.
pub fn align(sheets: [&Sheet; 2]) -> [Vec<(u32, u32)>; 2] {
    let keys = sheets.map(|sheet| Skeleton::new(&sheet.unit.body).keys);
    let mut levels = Levels { sheets, next: [0, 0], gaps: Default::default() };
    levels.pair(sheets.map(|sheet| sheet.rows_of(Block::new(0)).start));
    let end = |side: usize, block: usize| sheets[side].rows_of(Block::new(block as u32)).end;
    let is_kept = |key: &Key| matches!(key, Key::Kept { .. });
    let mut first = [0, 0];
    // Each run is a kept block and the relays after it, and both sides have the same kept blocks.
    let [left, right] = [0, 1].map(|side| keys[side].chunk_by(|_, next| !is_kept(next)));
    for (left, right) in left.zip(right) {
        let partners: HashMap<Key, usize> = right.iter().copied().zip(first[1]..).collect();
        let mut unpaired = first[1];
        for (block, key) in (first[0]..).zip(left) {
            match partners.get(key).filter(|&&partner| partner >= unpaired) {
                Some(&partner) => {
                    levels.alone(1, sheets[1].rows_of(Block::new(partner as u32)).start);
                    levels.pair([end(0, block), end(1, partner)]);
                    unpaired = partner + 1;
                }
                None => levels.alone(0, end(0, block)),
            }
        }
        first = [first[0] + left.len(), first[1] + right.len()];
        levels.alone(1, end(1, first[1] - 1));
    }
    levels.gaps
}

struct Levels<'s> {
    sheets: [&'s Sheet; 2],
    /// By side: the first row that has no line yet.
    next: [u32; 2],
    gaps: [Vec<(u32, u32)>; 2],
}

impl Levels<'_> {
    /// Gives the rows of `side` up to `end` lines that are blank on the other side.
    fn alone(&mut self, side: usize, end: u32) {
        let (count, row) = (end - self.next[side], self.next[1 - side]);
        self.next[side] = end;
        match self.gaps[1 - side].last_mut() {
            Some((last, blanks)) if *last == row => *blanks += count,
            _ => self.gaps[1 - side].extend((count > 0).then_some((row, count))),
        }
    }

    /// Pairs the rows up to `ends`, which differ only in their moves.
    fn pair(&mut self, ends: [u32; 2]) {
        while self.next[0] < ends[0] && self.next[1] < ends[1] {
            let row = |side: usize| self.sheets[side].rows[self.next[side] as usize];
            match [0, 1].map(|side| matches!(row(side), Row::Moves { .. })) {
                [true, false] => self.alone(0, self.next[0] + 1),
                [false, true] => self.alone(1, self.next[1] + 1),
                _ => self.next = self.next.map(|row| row + 1),
            }
        }
    }
}
