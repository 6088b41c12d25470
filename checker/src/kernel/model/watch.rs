//! Reads that must hold throughout some code: those of label ranges, and of the slots that a second
//! return needs. Each is made once, and again only after a write that could spoil it.

use super::Model;
use crate::array::Array;
use crate::kernel::Definitions;
use crate::kernel::cells::Cells;
use crate::kernel::fault::{Item, Part, Verdict, item};
use crate::kernel::input::Input;
use crate::kernel::program::{Cause, Kind, Why, own};

/// The list of the ranges that a collection spoils. Those for the cells follow it.
const COLLECTOR: u32 = 0;

/// A label range, in a linked list. Links are numbered from 1, and 0 ends a list.
#[derive(Clone, Copy, Debug, Default)]
struct Link {
    range: u32,
    next: u32,
}

#[derive(Debug, Default)]
pub struct Watch {
    links: Array<Link>,
    /// For each instruction, the list of the ranges that start there.
    starting: Array<u32>,
    /// For the collector and for each cell, the list of the ranges that a write to it spoils.
    watching: Array<u32>,
    /// The ranges to read now, some more than once, and for each range whether it is yet to be read.
    due: Array<u32>,
    is_due: Array<bool>,
    /// How many ops have been looked at, for labels and for second returns.
    seen_by_labels: u32,
    seen_by_calls: u32,
}

impl Watch {
    pub fn reset(&mut self, input: &Input, cells: &Cells) {
        self.seen_by_labels = 0;
        self.seen_by_calls = 0;
        self.links.truncate(0);
        self.is_due.reset(input.ranges.len(), false);
        if input.ranges.len() != 0 {
            self.starting.reset(input.insts.len(), 0);
            self.watching.reset(cells.count.strict_add(1), 0);
        }
        for range in 0..input.ranges.len() {
            let first = input.ranges[range].insts.start;
            self.links.push(Link { range, next: self.starting[first] });
            self.starting[first] = self.links.len();
        }
    }

    /// Writes that no call follows on the way out of the function cannot spoil a second return.
    pub fn end_block(&mut self, ops: u32) {
        self.seen_by_calls = ops;
    }

    fn add(&mut self, list: u32, range: u32) {
        self.links.push(Link { range, next: self.watching[list] });
        self.watching[list] = self.links.len();
    }

    fn make_due(&mut self, first: u32) {
        let mut next = first;
        while next != 0 {
            let link = self.links[next.strict_sub(1)];
            self.due.push(link.range);
            self.is_due[link.range] = true;
            next = link.next;
        }
    }

    /// The staging ghosts came after the lists were made, and nothing watches them.
    fn spoil(&mut self, list: u32) {
        if self.watching.has(list) {
            self.make_due(self.watching[list]);
            self.watching[list] = 0;
        }
    }
}

impl Model {
    /// The reads of label ranges as `inst` begins.
    pub fn labels(&mut self, input: &Input, known: &Definitions, inst: u32) -> Verdict {
        self.watch.due.truncate(0);
        self.watch.make_due(self.watch.starting[inst]);
        for index in self.watch.seen_by_labels..self.program.ops.len() {
            let op = self.program.ops[index];
            if op.kind == Kind::Collect {
                self.watch.spoil(COLLECTOR);
            } else if op.writes() {
                self.watch.spoil(op.cell.strict_add(1));
            }
        }
        for index in 0..self.watch.due.len() {
            let number = self.watch.due[index];
            let insts = input.ranges[number].insts;
            if insts.start <= inst && inst < insts.end && self.watch.is_due[number] {
                self.watch.is_due[number] = false;
                self.read_label(input, known, number)?;
            }
        }
        self.watch.seen_by_labels = self.program.ops.len();
        Ok(())
    }

    fn read_label(&mut self, input: &Input, known: &Definitions, number: u32) -> Verdict {
        let (range, first) = (input.ranges[number], self.program.ops.len());
        let value = known.labelled(input.labels[range.label]);
        let ty = input.values[value].ty;
        self.read(
            input,
            self.values[value],
            ty,
            range.place,
            ty.size,
            own(item(Part::Label, number)),
        )?;
        for index in first..self.program.ops.len() {
            self.watch.add(self.program.ops[index].cell.strict_add(1), number);
            self.watch.add(self.program.ops[index].from.strict_add(1), number);
        }
        if ty.traced {
            self.watch.add(COLLECTOR, number);
        }
        Ok(())
    }

    /// The ghost that keeps the cell `slot` for the instruction `known.twice[index]`.
    fn snapshot(&self, index: u32, slot: u32) -> u32 {
        let first = self.cells.memory.start;
        let before = index.strict_mul(self.program.storage_end.strict_sub(first));
        self.program.snapshots.at(before).strict_add(slot.strict_sub(first))
    }

    /// From `site`, each instruction that returns twice may return again, but for `itself`. So each slot that
    /// has been written or left to the collector since the last such point must be as at the first return.
    #[inline]
    pub fn may_return_again(&mut self, known: &Definitions, site: Item, itself: u32) {
        if known.twice.len() != 0 {
            self.keep_written(known, site, itself);
        }
    }

    fn keep_written(&mut self, known: &Definitions, site: Item, itself: u32) {
        let (first, end) = (self.cells.memory.start, self.program.storage_end);
        let why = own(site).because(Cause::SecondReturn);
        for index in self.watch.seen_by_calls..self.program.ops.len() {
            let op = self.program.ops[index];
            if op.kind == Kind::Collect {
                for slot in first..end {
                    self.keep(known, slot, itself, Why { site, cause: why.cause, traced: true });
                }
            } else if op.writes() && first <= op.cell && op.cell < end {
                self.keep(known, op.cell, itself, why);
            }
        }
        self.watch.seen_by_calls = self.program.ops.len();
    }

    fn keep(&mut self, known: &Definitions, slot: u32, itself: u32, why: Why) {
        for index in 0..known.twice.len() {
            if known.twice[index] != itself {
                self.emit(Kind::Keep, self.snapshot(index, slot), slot, why);
            }
        }
    }

    /// After `inst`, only the slots that are kept for it are known, and no pointer in a register.
    pub fn first_return(&mut self, known: &Definitions, inst: u32) {
        let (first, end) = (self.cells.memory.start, self.program.storage_end);
        let why = own(item(Part::Inst, inst)).because(Cause::SecondReturn);
        let mut index = 0u32;
        while known.twice[index] != inst {
            index = index.strict_add(1);
        }
        for slot in first..end {
            self.emit(Kind::Copy, self.snapshot(index, slot), slot, why);
        }
        if known.has_safepoints {
            self.collect(why);
        }
        for slot in first..end {
            self.emit(Kind::Restore, slot, self.snapshot(index, slot), why);
        }
        self.watch.seen_by_calls = self.program.ops.len();
    }
}
