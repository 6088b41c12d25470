//! Where each value lives under a given allocation, right or wrong.
//!
//! A value lives in a location where it is live and the location holds all its bytes on every path.
//! That comes from following the allocation forward; no allocator has a say in it.

use crate::bytes::{Bytes, Cell, Fact, Piece};
use crate::live::{Liveness, MAX_INTERVALS, merged};
use crate::locations::Locations;
use crate::log::{Log, Miss, Share};
use crate::sheet::{Position, Sheet, Touch};
use crate::walk;
use regproof_lir::{ByteOrder, Location, Value};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A stay of a value in a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval {
    pub value: Value,
    pub start: Position,
    pub end: Position,
    pub location: Location,
    /// `None` if an operand would find the value there.
    pub share: Option<Share>,
}

pub struct Places {
    pub liveness: Liveness,
    /// In order.
    pub intervals: Vec<Interval>,
    pub missed: BTreeSet<Miss>,
}

/// Ranges that are in order and apart.
type Ranges = Vec<Range<Position>>;
type Stays = BTreeMap<(Value, Location, Option<Share>), Ranges>;

impl Places {
    /// `None` if there are more than [`MAX_INTERVALS`].
    pub fn new(sheet: &Sheet) -> Option<Self> {
        let (touches, locations) = (sheet.touches(), Locations::new(sheet));
        let liveness = Liveness::new(sheet, &touches)?;
        let in_order = |is_big_endian| {
            let bytes = Bytes::new(sheet, &locations, is_big_endian);
            let mut log = walk::follow(sheet, &bytes, &liveness)?;
            log.spans.sort_unstable();
            let history = History { sheet, bytes: &bytes, liveness: &liveness, log: &log };
            Some((history.stays(&locations)?, log.missed))
        };
        let order = sheet.unit.machine.byte_order();
        let (mut stays, mut missed) = in_order(order == Some(ByteOrder::Big))?;
        if order.is_none() {
            // The machine may have either order, so only what holds in both is shown.
            let (other_stays, other_missed) = in_order(true)?;
            missed.extend(other_missed);
            for (key, ranges) in &mut stays {
                *ranges = common(ranges, other_stays.get(key).map_or(&[], |it| it), Clone::clone);
            }
        }
        let mut intervals = Vec::new();
        for (&(value, location, share), ranges) in &stays {
            // Where the location has the whole value, a share of it would say nothing more.
            let whole = stays.get(&(value, location, None)).filter(|_| share.is_some());
            let ranges =
                whole.map_or_else(|| ranges.clone(), |it| common(ranges, &gaps(it), Clone::clone));
            let stay = |Range { start, end }| Interval { value, start, end, location, share };
            intervals.extend(ranges.into_iter().map(stay));
        }
        for &Touch { value, location, positions: (start, _), .. } in &touches {
            if location != Location::None && !sheet.is_reachable(sheet.block_at(start)) {
                intervals.push(Interval { value, start, end: start + 1, location, share: None });
            }
        }
        intervals.sort_unstable();
        intervals.dedup();
        Some(Self { liveness, intervals, missed })
    }
}

/// Puts the pieces of values together again. The log's spans are sorted.
struct History<'s> {
    sheet: &'s Sheet,
    bytes: &'s Bytes<'s>,
    liveness: &'s Liveness,
    log: &'s Log<'s>,
}

impl History<'_> {
    fn stays(&self, locations: &Locations) -> Option<Stays> {
        let (mut stays, mut total) = (Stays::new(), 0);
        let own = self.sheet.values().filter(|&value| self.sheet.source(value) == value);
        let usual =
            own.flat_map(|value| self.candidates(value).into_iter().map(move |it| (value, it)));
        for (value, location) in usual.chain(self.log.guests.iter().copied()) {
            let needs = self.bytes.needs(value, location, self.sheet.size(value));
            if let Some(facts) = needs.filter(|_| locations.find(location).is_some()) {
                let ranges = self.while_all_hold(value, facts);
                total += ranges.len();
                (total <= MAX_INTERVALS).then_some(())?;
                stays.insert((value, location, None), ranges);
            }
        }
        // A share is shown only where the allocation makes use of it.
        for (&(value, location, share), accesses) in &self.log.shares {
            let [first, end, at] =
                [share.first, share.end, share.at].map(|it| self.bytes.count(it));
            let cells = self.bytes.cells(location, share.slot_size.unwrap_or(0));
            let pieces = self.bytes.pieces(value);
            let facts = cells[at..].iter().zip(&pieces[first..end]);
            let mut ranges =
                self.while_all_hold(value, facts.filter_map(|(&cell, &it)| Some((cell, it?))));
            ranges.retain(|range| {
                let next = accesses.get(accesses.partition_point(|&it| it < range.start));
                next.is_some_and(|it| range.contains(it))
            });
            stays.insert((value, location, Some(share)), ranges);
        }
        Some(stays)
    }

    /// The slots, and the registers of its class, that may have all of `value` at some time.
    fn candidates(&self, value: Value) -> BTreeSet<Location> {
        let pieces = self.bytes.pieces(value).into_iter().enumerate();
        let mut pieces = Vec::from_iter(pieces.filter_map(|(index, it)| Some((index, it?))));
        if pieces.iter().any(|it| it.1 != Piece::ZERO) {
            pieces.retain(|it| it.1 != Piece::ZERO);
        }
        let mut found = BTreeSet::new();
        found.extend(self.sheet.is_constant(value).then_some(Location::Constant(value)));
        for (index, piece) in pieces {
            let spans = &self.log.spans;
            let mut rest = &spans[spans.partition_point(|it| it.0 < piece)..];
            while let Some(&(_, cell, ..)) = rest.first().filter(|it| it.0 == piece) {
                found.extend(self.bytes.around(value, index, cell));
                rest = &rest[rest.partition_point(|it| (it.0, it.1) == (piece, cell))..];
            }
            if piece == Piece::ZERO {
                found.extend(self.bytes.around(value, index, Cell::Zero));
            }
        }
        found
    }

    /// Where `value` is live and all of `facts` hold.
    fn while_all_hold(&self, value: Value, facts: impl IntoIterator<Item = Fact>) -> Ranges {
        let mut ranges = self.liveness.of(value).to_vec();
        for (cell, piece) in facts.into_iter().filter(|it| self.bytes.home(it.1) != Some(it.0)) {
            let [held, undefined] = [cell, Cell::Anywhere].map(|cell| {
                let spans = &self.log.spans;
                let rest = &spans[spans.partition_point(|it| (it.0, it.1) < (piece, cell))..];
                let own = &rest[..rest.partition_point(|it| (it.0, it.1) == (piece, cell))];
                common(&ranges, own, |it| it.2..it.3)
            });
            ranges = merged([held, undefined].concat());
        }
        ranges
    }
}

/// The positions that are both in `ranges` and in the `span` of one of `others`.
fn common<T>(
    ranges: &[Range<Position>],
    others: &[T],
    span: impl Fn(&T) -> Range<Position>,
) -> Ranges {
    let mut found = Vec::new();
    for range in ranges {
        let rest = others[others.partition_point(|it| span(it).end <= range.start)..].iter();
        let parts = rest.map(&span).map(|it| it.start.max(range.start)..it.end.min(range.end));
        found.extend(parts.take_while(|part| !part.is_empty()));
    }
    found
}

/// The positions that are in none of `ranges`.
fn gaps(ranges: &[Range<Position>]) -> Ranges {
    let starts = [0].into_iter().chain(ranges.iter().map(|range| range.end));
    let ends = ranges.iter().map(|range| range.start).chain([Position::MAX]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect()
}
