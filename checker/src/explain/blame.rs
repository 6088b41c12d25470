//! Tells the story of a path on which a read fails: its steps, and the write that is at fault.

use super::path::{Leg, Outcome, phi_of, walk};
use super::{Explainer, location};
use crate::kernel::fault::{Item, Part, item};
use crate::kernel::input::{Area, Operand, Place};
use crate::kernel::program::{Cause, Kind, Op};
use crate::{CheckError, ErrorKind, Site, Step};
use alloc::vec::Vec;
use regproof_lir::{Block, Inst, Rest, Value};

fn item_of(op: Op) -> Item {
    item(op.part, op.index)
}

/// A demand on its way back from its read, in the terms of the function.
struct Story<'a> {
    explainer: &'a Explainer<'a>,
    value: Value,
    place: Place,
    /// If the place is a slot: how many bytes are read from it.
    read_size: u32,
    /// From the read backward.
    steps: Vec<Step>,
    /// The first thing on the way that is wrong if the path fails. Nothing is added to the steps after it.
    verdict: Option<CheckError>,
}

impl Explainer<'_> {
    /// The error for the op `read`, which does not find its value.
    pub fn unmet(&self, read: u32, traced: bool, cancel: &dyn Fn() -> bool) -> CheckError {
        let (legs, op) = (self.failing_path(read, traced, cancel), self.kernel.program().ops[read]);
        if legs.is_empty() {
            let kind = if cancel() { ErrorKind::Cancelled } else { ErrorKind::Uncertified };
            return CheckError::new(kind, Site::Function);
        }
        let reader = self.site(item_of(op));
        match op.cause {
            Cause::Incoming => {
                let written =
                    self.written(op).map(|(place, _)| location(place)).unwrap_or_default();
                CheckError::new(ErrorKind::UndeclaredArgument, reader)
                    .at(written)
                    .against(self.entry(&legs))
            }
            Cause::Return | Cause::SecondReturn => {
                self.last_write(&legs, traced, op).against(reader)
            }
            _ if op.part == Part::Remade && !self.is_written_before(op.cell, read) => {
                CheckError::new(ErrorKind::RemadeTooSoon, reader)
            }
            _ => self.story(&legs, traced, read),
        }
    }

    /// Whether a write to `cell` dominates the op `read`, for a cell that at most one op writes.
    fn is_written_before(&self, cell: u32, read: u32) -> bool {
        let program = self.kernel.program();
        let write = self.versions().around(cell, read, false).0;
        write.is_some_and(|write| super::block_of(program, read) < program.blocks[write.block].end)
    }

    /// The entry that a path which reaches the caller starts at.
    fn entry(&self, legs: &[Leg]) -> Site {
        legs.iter().rev().nth(1).map_or(Site::Function, |leg| self.block(leg.block))
    }

    fn block(&self, position: u32) -> Site {
        let origin = self.search.plan.nodes[position].origin;
        match origin.checked_sub(self.input.blocks.len()) {
            Some(edge) => self.site(item(Part::Edge, edge)),
            None => Site::Block(Block::new(origin)),
        }
    }

    /// The place that the site of `op` writes, and how many bytes.
    fn written(&self, op: Op) -> Option<(Place, u32)> {
        let (input, site) = (self.input, item_of(op));
        match (self.operand(site), self.step(site), self.subject(site)) {
            (Some(operand), ..) => Some((operand.place, input.slot_size(operand))),
            (_, Some(step), _) if step.from.area == Area::Remake => {
                Some((step.to, input.values[input.remakes[step.from.index].value].ty.size))
            }
            (_, Some(step), _) => Some((step.to, input.move_size(step))),
            (.., (value, place)) => Some((place?, input.values[value?.index() as u32].ty.size)),
        }
    }

    /// For a saved register or a kept slot, which has no value to name: the last write to it is at fault.
    fn last_write(&self, legs: &[Leg], traced: bool, read: Op) -> CheckError {
        let program = self.kernel.program();
        let last = legs.iter().find_map(|leg| {
            let write = self.versions().around(read.from, leg.op, traced).0?;
            (write.op >= program.blocks[leg.block].ops.start).then_some(program.ops[write.op])
        });
        let kind =
            if read.cause == Cause::Return { ErrorKind::NotSaved } else { ErrorKind::SecondReturn };
        let (cells, last) = (self.kernel.cells(), last.unwrap_or(read));
        let is_unit = |unit: &u32| {
            let extent = cells.units[*unit];
            (extent.first..extent.first + extent.len).contains(&read.from)
        };
        let unit =
            (0..cells.units.len()).find(is_unit).map(|index| Place { area: Area::Reg, index });
        let place = unit.or(self.written(last).map(|it| it.0));
        place.into_iter().fold(CheckError::new(kind, self.site(item_of(last))), |error, it| {
            error.at(location(it))
        })
    }

    /// The value that `cell` belongs to, unless it is of something else.
    pub fn value_of(&self, cell: u32) -> Option<Value> {
        let values = &self.kernel.values().0;
        let value = values.partition_point(|value| value.first + value.len <= cell);
        values.get(value).filter(|value| value.first <= cell).map(|_| Value::new(value as u32))
    }

    /// The read that the op `index` is part of.
    fn reader(&self, index: u32) -> (Step, Place, u32) {
        let (input, op) = (self.input, self.kernel.program().ops[index]);
        let (value, place) = self.subject(item_of(op));
        let value = self.value_of(op.cell).or(value).unwrap_or_default();
        let place = if op.cause == Cause::Base {
            input.roots[op.index].base
        } else {
            place.unwrap_or_default()
        };
        let site = match self.site(item_of(op)) {
            Site::Label(range, _) => Site::Label(range, Inst::new(self.label_position(index))),
            site => site,
        };
        let size = self.operand(item_of(op)).map(|operand| input.slot_size(operand));
        let size = size.unwrap_or(input.values[value.index() as u32].ty.size);
        (Step { site, value, location: location(place) }, place, size)
    }

    /// The instruction at which the op `read` reads a label's range: the first that what comes before it
    /// can spoil.
    fn label_position(&self, read: u32) -> u32 {
        let ops = &self.kernel.program().ops;
        let insts = self.input.ranges[ops[read].index].insts;
        let block = self.kernel.program().blocks[super::block_of(self.kernel.program(), read)];
        let earlier =
            (block.ops.start..read).rev().map(|op| ops[op]).filter(|op| op.part != Part::Label);
        let after = earlier.map(|op| self.site(item_of(op))).find_map(|site| match site {
            Site::Move(regproof_lir::Point::Before(inst), _) => Some(inst.index() as u32),
            Site::Inst(inst) | Site::Operand(inst, _) | Site::Root(inst, _) => {
                Some(inst.index() as u32 + 1)
            }
            _ => None,
        });
        after.unwrap_or(insts.start).clamp(insts.start, insts.end - 1)
    }

    fn story(&self, legs: &[Leg], traced: bool, index: u32) -> CheckError {
        let (program, versions) = (self.kernel.program(), self.versions());
        let (read, place, read_size) = self.reader(index);
        let mut story = Story {
            explainer: self,
            value: read.value,
            place,
            read_size,
            steps: Vec::new(),
            verdict: None,
        };
        if program.ops[index].from >= program.storage_end {
            story.blame(ErrorKind::WrongConstant, read.site);
        }
        for (number, &leg) in legs.iter().enumerate().take_while(|(_, leg)| leg.block != 0) {
            let (block, mut from) = (program.blocks[leg.block], leg.op);
            let outcome = walk(program, versions, leg, traced, |op, value, _| {
                story.compare_sizes(op..from);
                story.pass(program.ops[op], value);
                from = op;
            });
            if let Outcome::Broken(op) = outcome {
                story.compare_sizes(op..from);
                story.end(program.ops[op]);
                break;
            }
            story.compare_sizes(block.ops.start..from);
            let (Outcome::Open(value, _), Some(next)) = (outcome, legs.get(number + 1)) else {
                break;
            };
            if let Some(phi) = phi_of(program, versions, leg.block, value) {
                story.step(self.site(item_of(program.ops[block.ops.start + phi])));
                story.rename(next.value);
            }
            if next.block != 0 {
                story.step(self.block(leg.block));
            }
        }
        story.blame(ErrorKind::Undefined, self.entry(legs));
        story.steps.reverse();
        story
            .verdict
            .expect("the entry is blamed if nothing else is")
            .leading_to(story.steps, Some(read))
    }
}

impl Story<'_> {
    fn blame(&mut self, kind: ErrorKind, site: Site) {
        self.verdict.get_or_insert_with(|| {
            CheckError::new(kind, site).of(self.value).at(location(self.place))
        });
    }

    fn step(&mut self, site: Site) {
        if self.verdict.is_none()
            && self
                .steps
                .last()
                .is_none_or(|last| last.site != site || !matches!(site, Site::Move(..)))
        {
            self.steps.push(Step { site, value: self.value, location: location(self.place) });
        }
    }

    fn rename(&mut self, cell: u32) {
        self.value = self.explainer.value_of(cell).unwrap_or(self.value);
    }

    fn value_size(&self) -> u32 {
        self.explainer.input.values[self.value.index() as u32].ty.size
    }

    /// A write to the slot among `ops` may have the wrong size, and so miss the cell that is followed.
    fn compare_sizes(&mut self, ops: core::ops::Range<u32>) {
        if self.verdict.is_some() || !self.place.is_memory() {
            return;
        }
        let (explainer, program) = (self.explainer, self.explainer.kernel.program());
        // A write at the same offset reaches the slot's first byte, whatever its size.
        let cells = explainer.kernel.cells();
        let Ok(first) = cells.extent(explainer.input, self.place, 1 << cells.shift) else { return };
        let write = explainer.versions().around(first.first, ops.end, false).0;
        let store = write.filter(|write| write.op >= ops.start).map(|write| program.ops[write.op]);
        let store = store.filter(|op| op.cause == Cause::Own || op.cause == Cause::Rest);
        let store = store
            .and_then(|op| Some((op, explainer.written(op)?)))
            .filter(|(_, it)| it.0 == self.place);
        if let Some((op, (_, size))) = store {
            let is_copy = explainer.step(item_of(op)).is_some_and(|step| step.from.is_storage());
            if size < self.value_size() && is_copy {
                self.blame(ErrorKind::NarrowMove, explainer.site(item_of(op)));
            } else if size >= self.value_size()
                && !explainer.machine.reads_back(size as u16, self.read_size as u16)
            {
                self.blame(ErrorKind::SlotSize, explainer.site(item_of(op)));
            }
        }
    }

    /// Goes back through `op`, a copy, after which the demand is for the cell `value`.
    fn pass(&mut self, op: Op, value: u32) {
        let (explainer, program) = (self.explainer, self.explainer.kernel.program());
        if self.verdict.is_some() || op.cause == Cause::SecondReturn {
            return;
        }
        let site = explainer.site(item_of(op));
        if op.cell >= program.storage_end {
            // An early output is copied too, from the ghosts that it was staged in.
            if explainer.value_of(op.cell).is_some()
                && explainer.operand(item_of(op)).is_some_and(Operand::is_renaming)
            {
                self.step(site);
            }
            return self.rename(value);
        }
        let Some(step) = explainer.step(item_of(op)) else {
            // A root that lists the value itself passes it on. Anything else puts some value there.
            if op.part != Part::Root || explainer.value_of(op.from) != Some(self.value) {
                self.end(op);
            }
            return;
        };
        let is_zero =
            step.from.area == Area::Reg && explainer.input.machine.regs[step.from.index].is_zero;
        let is_extension = op.cause == Cause::Rest && op.from < program.storage_end;
        // A narrow move that zeroes or keeps the rest is right for a value that is made of parts.
        let (machine, size) = (explainer.machine, explainer.input.move_size(step));
        let rest =
            location(step.to).reg().map(|to| machine.rest(machine.reg_class(to), size as u16));
        let may_be_enough = op.cause != Cause::Rest && rest.is_some_and(|it| it != Rest::Destroyed);
        if step.to != self.place || step.from.area == Area::Remake {
            self.end(op);
        } else if step.from.area == Area::Constant || is_zero {
            self.blame(ErrorKind::WrongConstant, site);
        } else if size < self.value_size() && !may_be_enough {
            self.end(op);
        } else if !is_extension {
            self.step(site);
            (self.place, self.read_size) = (step.from, size);
        }
    }

    /// Blames `op`.
    fn end(&mut self, op: Op) {
        let explainer = self.explainer;
        let is_own = |cell| explainer.value_of(cell) == Some(self.value);
        let step = explainer
            .step(item_of(op))
            .filter(|step| step.to == self.place && step.from.is_storage());
        let kind = match op.cause {
            _ if op.kind == Kind::Collect && op.cause == Cause::SecondReturn => {
                ErrorKind::StaleAfterReturn
            }
            _ if op.kind == Kind::Collect || op.part == Part::Root => ErrorKind::MissingRoot,
            Cause::Clobber => ErrorKind::Clobbered,
            Cause::NotLive => ErrorKind::NotLive,
            Cause::Expiry => ErrorKind::Expired,
            _ if step.is_some_and(|step| explainer.input.move_size(step) < self.value_size()) => {
                ErrorKind::NarrowMove
            }
            _ if op.kind == Kind::Fresh
                || op.kind == Kind::Copy && op.part == Part::Operand && is_own(op.from) =>
            {
                ErrorKind::DefinedElsewhere
            }
            _ => ErrorKind::Overwritten,
        };
        self.blame(kind, explainer.site(item_of(op)));
    }
}
