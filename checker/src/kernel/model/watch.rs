//! Reads that must hold throughout some code: those of label ranges, and of the slots that a second
//! return needs. Each is made once, and again only after a write that could spoil it.

use super::Model;
use crate::array::Array;
use crate::kernel::Definitions;
use crate::kernel::cells::Cells;
use crate::kernel::fault::{Item, Part, Verdict, item};
use crate::kernel::input::{Input, NONE};
use crate::kernel::program::{Cause, Kind, Why, own};

/// A label range, in a linked list.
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
    /// For each cell and last for the collector, the list of the ranges that a write to it spoils.
    watching: Array<u32>,
    /// For each range, the instruction at which it was last read.
    read_at: Array<u32>,
    due: Array<u32>,
    /// How many ops have been looked at, for labels and for second returns.
    seen_by_labels: u32,
    seen_by_calls: u32,
}

impl Watch {
    pub fn reset(&mut self, input: &Input, cells: &Cells) {
        self.seen_by_labels = 0;
        self.seen_by_calls = 0;
        self.links.truncate(0);
        self.read_at.reset(input.ranges.len(), NONE);
        if input.ranges.len() != 0 {
            self.starting.reset(input.insts.len(), NONE);
            self.watching.reset(cells.count.strict_add(1), NONE);
        }
        for range in 0..input.ranges.len() {
            let first = input.ranges[range].insts.start;
            self.links.push(Link { range, next: self.starting[first] });
            self.starting[first] = range;
        }
    }

    /// Writes that no call follows on the way out of the function cannot spoil a second return.
    pub fn end_block(&mut self, ops: u32) {
        self.seen_by_calls = ops;
    }

    fn add(&mut self, list: u32, range: u32) {
        self.links.push(Link { range, next: self.watching[list] });
        self.watching[list] = self.links.len().strict_sub(1);
    }

    fn make_due(&mut self, first: u32) {
        let mut link = first;
        while link != NONE {
            self.due.push(self.links[link].range);
            link = self.links[link].next;
        }
    }
}

impl Model {
    /// The reads of label ranges as `inst` begins.
    pub fn labels(&mut self, input: &Input, known: &Definitions, inst: u32) -> Verdict {
        let collector = self.watch.watching.len().strict_sub(1);
        self.watch.due.truncate(0);
        self.watch.make_due(self.watch.starting[inst]);
        for index in self.watch.seen_by_labels..self.program.ops.len() {
            let op = self.program.ops[index];
            // The staging ghosts came after the lists were made, and nothing watches them.
            if op.kind == Kind::Collect || op.writes() && op.cell < collector {
                let list = if op.kind == Kind::Collect { collector } else { op.cell };
                self.watch.make_due(self.watch.watching[list]);
                self.watch.watching[list] = NONE;
            }
        }
        for index in 0..self.watch.due.len() {
            let number = self.watch.due[index];
            let insts = input.ranges[number].insts;
            if insts.start <= inst && inst < insts.end && self.watch.read_at[number] != inst {
                self.watch.read_at[number] = inst;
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
            self.watch.add(self.program.ops[index].cell, number);
            self.watch.add(self.program.ops[index].from, number);
        }
        if ty.traced {
            self.watch.add(self.watch.watching.len().strict_sub(1), number);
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
        for index in 0..known.twice.len() {
            if known.twice[index] == inst {
                for slot in first..end {
                    self.emit(Kind::Copy, self.snapshot(index, slot), slot, why);
                }
                if known.has_safepoints {
                    self.collect(why);
                }
                for slot in first..end {
                    self.emit(Kind::Restore, slot, self.snapshot(index, slot), why);
                }
            }
        }
        self.watch.seen_by_calls = self.program.ops.len();
    }
}
