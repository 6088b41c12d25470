//! The symbolic contents of registers and slots, and what moves do to them.
//!
//! Contents are kept in the pieces in which they were written. So a value that is only moved about
//! stays the same term, and it takes no solver to see that. Bytes in no piece are arbitrary.

use crate::bits::{Bits, choose, join, unknown};
use regproof_lir::{Location, Machine, Move, Reg, RegSet, Value};
use std::collections::BTreeSet;
use std::ops::Range;
use z3::ast::{BV, Bool};

/// The frame, the two argument areas and each register lie this far apart on one line of bytes.
const AREA: u64 = 1 << 40;
const OUTGOING: Range<u64> = 2 * AREA..3 * AREA;

/// Where `location` starts, if it is stored.
pub fn address(location: Location) -> Option<u64> {
    match location {
        Location::Slot(offset) => Some(offset.into()),
        Location::Arg(offset) => Some(AREA + u64::from(offset)),
        Location::Out(offset) => Some(OUTGOING.start + u64::from(offset)),
        Location::Reg(reg) => Some(register(reg).start),
        _ => None,
    }
}

fn register(reg: Reg) -> Range<u64> {
    let start = OUTGOING.end + AREA * reg.index() as u64;
    start..start + AREA
}

/// How many bytes `step` moves.
pub fn move_size(machine: &Machine, step: Move) -> u32 {
    let reg = step.from.reg().or(step.to.reg()).filter(|reg| reg.index() < machine.regs().len());
    step.size.or(reg.map(|reg| machine.class_size(machine.reg_class(reg)))).map_or(0, u32::from)
}

/// A term, and the bytes that it fills.
#[derive(Clone)]
struct Piece {
    start: u64,
    end: u64,
    bits: BV,
}

impl Piece {
    fn new(start: u64, bits: BV) -> Self {
        Self { start, end: start + u64::from(bits.size()), bits }
    }

    /// What it has of `range`, which it touches.
    fn within(&self, range: &Range<u64>) -> Self {
        let (start, end) = (self.start.max(range.start), self.end.min(range.end));
        if (start, end) == (self.start, self.end) {
            return self.clone();
        }
        Self { start, end, bits: self.bits.part((start - self.start) as u32, (end - start) as u32) }
    }
}

#[derive(Clone, Default)]
pub struct Storage {
    /// Disjoint, and in order.
    pieces: Vec<Piece>,
}

impl Storage {
    /// The first `size` bytes at `location`.
    pub fn read(&self, location: Location, size: u32) -> BV {
        let range = address(location).map(|start| start..start + u64::from(size));
        range.map_or_else(|| unknown(size), |range| self.read_range(range))
    }

    fn read_range(&self, range: Range<u64>) -> BV {
        let gap = |from: u64, to: u64| (to > from).then(|| unknown((to - from) as u32));
        let (mut parts, mut end) = (Vec::new(), range.start);
        for piece in self.within(range.clone()) {
            parts.extend(gap(end, piece.start));
            parts.push(piece.bits);
            end = piece.end;
        }
        join(parts.into_iter().chain(gap(end, range.end)))
    }

    /// The positions of the pieces that have bytes in `range`.
    fn touching(&self, range: &Range<u64>) -> Range<usize> {
        let first = self.pieces.partition_point(|piece| piece.end <= range.start);
        let rest = self.pieces[first..].iter().take_while(|piece| piece.start < range.end);
        first..first + if range.is_empty() { 0 } else { rest.count() }
    }

    fn within(&self, range: Range<u64>) -> impl Iterator<Item = Piece> {
        self.pieces[self.touching(&range)].iter().map(move |piece| piece.within(&range))
    }

    fn erase(&mut self, range: Range<u64>) {
        let touched = self.touching(&range);
        let pieces = &self.pieces[touched.clone()];
        let Some((first, last)) = pieces.first().zip(pieces.last()) else { return };
        let below = (first.start < range.start).then(|| first.within(&(0..range.start)));
        let above = (last.end > range.end).then(|| last.within(&(range.end..u64::MAX)));
        self.pieces.splice(touched, below.into_iter().chain(above));
    }

    fn insert(&mut self, piece: Piece) {
        let at = self.pieces.partition_point(|other| other.start < piece.start);
        self.pieces.insert(at, piece);
    }

    /// Makes `size` bytes of a slot arbitrary, or all of a register and of those that overlap it.
    pub fn destroy(&mut self, machine: &Machine, location: Location, size: u32) {
        match (location, address(location)) {
            (Location::Reg(reg), _) if reg.index() < machine.regs().len() => {
                self.destroy_just(machine.overlaps(reg));
            }
            (_, Some(start)) => self.erase(start..start + u64::from(size)),
            _ => {}
        }
    }

    /// Destroys `regs`, but not the registers that overlap them.
    pub fn destroy_just(&mut self, regs: RegSet) {
        regs.iter().for_each(|reg| self.erase(register(reg)));
    }

    pub fn destroy_outgoing(&mut self) {
        self.erase(OUTGOING);
    }

    pub fn write(&mut self, machine: &Machine, location: Location, bits: BV) {
        let Some(piece) = address(location).map(|start| Piece::new(start, bits)) else { return };
        self.destroy(machine, location, (piece.end - piece.start) as u32);
        self.insert(piece);
    }

    /// Runs moves that happen at once. `constant` gives the bits of a constant.
    pub fn run(
        &mut self,
        machine: &Machine,
        group: &[Move],
        constant: impl Fn(Value) -> Option<BV>,
    ) {
        let mut carried = Vec::new();
        for &step in group {
            let size = u64::from(move_size(machine, step));
            match (step.from, address(step.from), address(step.to)) {
                (Location::Constant(value), _, Some(to)) => {
                    carried.extend(constant(value).map(|bits| Piece::new(to, bits)));
                }
                (_, Some(from), Some(to)) => {
                    let shift = |Piece { start, end, bits }| Piece {
                        start: start - from + to,
                        end: end - from + to,
                        bits,
                    };
                    carried.extend(self.within(from..from + size).map(shift));
                }
                _ => {}
            }
        }
        group.iter().for_each(|&step| self.destroy(machine, step.to, move_size(machine, step)));
        for piece in carried {
            // Only a malformed group leaves anything here.
            self.erase(piece.start..piece.end);
            self.insert(piece);
        }
    }

    /// These contents if `when` holds, and else the `other` ones.
    pub fn merge(&self, when: &Bool, other: &Self) -> Self {
        let all = self.pieces.iter().chain(&other.pieces);
        let cuts: BTreeSet<u64> = all.flat_map(|piece| [piece.start, piece.end]).collect();
        let spans = cuts.iter().zip(cuts.iter().skip(1)).map(|(&start, &end)| start..end);
        let filled =
            spans.filter(|span| [self, other].iter().any(|it| !it.touching(span).is_empty()));
        let merged = filled.map(|span| {
            let [ours, theirs] = [self, other].map(|it| it.read_range(span.clone()));
            Piece { start: span.start, end: span.end, bits: choose(when, &ours, &theirs) }
        });
        Self { pieces: merged.collect() }
    }

    /// How many pieces there are.
    pub fn len(&self) -> usize {
        self.pieces.len()
    }
}
