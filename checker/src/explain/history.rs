//! The two sides of a failed read: where the wanted bits have been, and where those that it gets come from.

use super::item_of;
use super::trace::{State, Time, Trace};
use crate::kernel::fault::Part;
use crate::kernel::input::{Area, Place};
use crate::kernel::program::{Cause, Kind, Op};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use regproof_lir::Value;

/// A stretch for which a register or slot has the wanted bits.
#[derive(Clone, Copy)]
pub struct Holding {
    pub cell: u32,
    /// The place as its write names it, and how many bytes that writes.
    pub place: Place,
    pub size: u32,
    pub since: Time,
    /// The op that takes them away, if one does before the read.
    pub until: Option<Time>,
    /// Whether anything reads or moves them from there.
    pub is_used: bool,
}

impl Holding {
    pub fn covers(&self, time: Time) -> bool {
        self.since < time && self.until.is_none_or(|until| time <= until)
    }
}

/// A stretch for which the bits that the read gets are in one place.
#[derive(Clone, Copy)]
pub struct Stay {
    pub cell: u32,
    /// The place as its reader names it, and how many bytes that takes.
    pub place: Place,
    pub size: u32,
    /// The write that starts it, if there is one.
    pub since: Option<Time>,
    /// The move that takes them on, or the read itself.
    pub until: Time,
    /// The end of the last stay in the same cell. What happens before that concerns that one.
    pub horizon: Time,
    /// Whether something else uses them there, which shows that they are meant to be there.
    pub is_used: bool,
}

pub struct History<'a> {
    pub trace: &'a Trace<'a>,
    /// As [`Trace::lineage`] gives it.
    pub lineage: Vec<Time>,
    /// The read's own value, and whether that is traced.
    pub value: Value,
    pub traced: bool,
    /// Whether the bits that the read gets are no other value's: nothing has written them, or they are from
    /// an earlier run of the same definition.
    pub is_leftover: bool,
    /// The op that has made them, if any has.
    pub maker: Option<u32>,
    /// In the order of their cells, and then of time.
    pub holdings: Vec<Holding>,
    /// In the order of time. The last ends at the read.
    pub stays: Vec<Stay>,
}

impl<'a> History<'a> {
    /// For a read of `value` from the `size` bytes of `place`.
    pub fn new(trace: &'a Trace<'a>, value: Value, (place, size): (Place, u32)) -> Self {
        let (lineage, read) = (trace.lineage(), trace.op(trace.end));
        let (holdings, stays) = (Vec::new(), Vec::new());
        let state = trace.state_at(trace.end);
        let [wanted, found] = [read.cell, read.from].map(|cell| state.at(cell));
        let maker = Some(found.maker).filter(|_| found.token != 0);
        let (traced, is_leftover) = (read.traced, maker.is_none_or(|it| it == wanted.maker));
        let mut history =
            Self { trace, lineage, value, traced, is_leftover, maker, holdings, stays };
        let until = trace.end;
        history.follow_back(Stay {
            cell: read.from,
            place,
            size,
            since: None,
            until,
            horizon: Time::default(),
            is_used: false,
        });
        history.follow_forward(wanted.token);
        history
    }

    /// When the wanted bits are made.
    pub fn birth(&self) -> Option<Time> {
        self.lineage.first().copied().filter(|&time| self.trace.op(time).kind == Kind::Fresh)
    }

    /// The value that has the wanted bits at `time`, or else the first that will.
    pub fn value_at(&self, time: Time) -> Value {
        let (before, after) = self.lineage.split_at(self.lineage.partition_point(|&it| it < time));
        let named = |write: &Time| self.trace.explainer.value_of(self.trace.op(*write).cell);
        before.iter().rev().chain(after).find_map(named).unwrap_or(self.value)
    }

    /// The latest holding that the cell of `stay` has lost by the end of that.
    pub fn loss(&self, stay: &Stay) -> Option<(Holding, Time)> {
        let end = self.holdings.partition_point(|it| (it.cell, it.since) < (stay.cell, stay.until));
        let holding = self.holdings[..end].last().filter(|it| it.cell == stay.cell)?;
        Some((*holding, holding.until.filter(|until| (stay.horizon..stay.until).contains(until))?))
    }

    /// Follows the bits of `stay` back through moves, as far as the wanted ones go back.
    fn follow_back(&mut self, mut stay: Stay) {
        let (trace, birth) = (self.trace, self.birth().unwrap_or_default());
        let (input, storage_end) = (trace.explainer.input, trace.program.storage_end);
        let (mut cell, mut time) = (stay.cell, stay.until);
        while let Some(write) = trace.last_write(cell, time, birth).filter(|_| cell < storage_end) {
            let op = trace.op(write);
            if op.kind == Kind::Restore {
                time = trace.last_write(op.from, write, birth).unwrap_or(birth);
                continue;
            }
            stay.since = Some(write);
            let step = trace.explainer.step(item_of(op));
            let Some(step) =
                step.filter(|it| op.kind == Kind::Copy && it.from.area != Area::Remake)
            else {
                break;
            };
            if write < birth || op.cause == Cause::Rest && op.from >= storage_end {
                break;
            }
            (cell, time) = (op.from, write);
            if op.cause == Cause::Rest {
                // An extension repeats a cell that the same move has just written.
                stay.cell = cell;
                continue;
            }
            if cell >= trace.explainer.kernel.cells().count {
                // A group stages its sources in ghosts.
                time = trace.last_write(cell, write, write).unwrap_or(write);
                cell = trace.op(time).from;
            }
            self.stays.push(stay);
            let size = input.move_size(step);
            stay = Stay {
                cell,
                place: step.from,
                size,
                since: None,
                until: time,
                horizon: Time::default(),
                is_used: false,
            };
        }
        self.stays.push(stay);
        self.stays.reverse();
        let mut ends = BTreeMap::new();
        for stay in &mut self.stays {
            stay.horizon = ends.insert(stay.cell, stay.until).unwrap_or_default();
        }
    }

    /// Finds the holdings of the bits `token`, and which stays are used.
    fn follow_forward(&mut self, token: u64) {
        let trace = self.trace;
        let mut watcher = Watcher { token, open: BTreeMap::new(), stale: BTreeMap::new() };
        let mut stays = core::mem::take(&mut self.stays);
        let mut current = 0;
        trace.replay(trace.end, |time, op, state| {
            watcher.see(self, time, op, state);
            current += usize::from(stays[current].until < time);
            let stay = &mut stays[current];
            let is_use = match op.kind {
                Kind::Read => state.at(op.cell).token == state.at(op.from).token,
                _ => op.kind == Kind::Copy && op.cause == Cause::Own,
            };
            stay.is_used |= is_use
                && op.from == stay.cell
                && stay.since < Some(time)
                && !trace.is_same_step(time, stay.until);
        });
        self.stays = stays;
        self.holdings.sort_by_key(|it| (it.cell, it.since));
    }
}

/// Keeps the holdings up to date during a replay.
struct Watcher {
    token: u64,
    /// By cell: the holdings that go on, and those that the latest collection has ended.
    open: BTreeMap<u32, usize>,
    stale: BTreeMap<u32, usize>,
}

impl Watcher {
    fn see(&mut self, history: &mut History<'_>, time: Time, op: Op, state: &State) {
        let (trace, holdings) = (history.trace, &mut history.holdings);
        if op.kind == Kind::Collect && history.traced {
            self.stale = core::mem::take(&mut self.open);
            self.stale.values().for_each(|&it| holdings[it].until = Some(time));
        }
        if matches!(op.kind, Kind::Read | Kind::Copy)
            && op.cause == Cause::Own
            && let Some(&used) = self.open.get(&op.from)
        {
            holdings[used].is_used = true;
        }
        if !op.writes() || op.cell >= trace.program.storage_end {
            return;
        }
        if !state.has(op.cell, self.token, history.traced) {
            self.open.remove(&op.cell).into_iter().for_each(|it| holdings[it].until = Some(time));
        } else if (op.part == Part::Root || op.kind == Kind::Restore)
            && let Some(renewed) = self.stale.remove(&op.cell)
        {
            holdings[renewed].until = None;
            self.open.insert(op.cell, renewed);
        } else if let Some((place, size)) = trace.explainer.written(op) {
            self.open.entry(op.cell).or_insert_with(|| {
                let (cell, since) = (op.cell, time);
                holdings.push(Holding { cell, place, size, since, until: None, is_used: false });
                holdings.len() - 1
            });
        }
    }
}
