//! The reads of a program: what each is of, in which order they are checked, and which are excused.

use super::history::History;
use super::path::Leg;
use super::repair::moves_at;
use super::trace::Trace;
use super::{Explainer, item_of, location};
use crate::error::Detail;
use crate::kernel::fault::Part;
use crate::kernel::input::{Area, Move, NOWHERE, Place};
use crate::kernel::program::{Cause, Kind, Op, Program};
use crate::search::versions::block_of;
use crate::{CheckError, ErrorKind, Site, Step};
use alloc::collections::BTreeSet;
use regproof_lir::{Inst, Location, Point, Value};

/// How late a read is checked. It counts the operands that are read before, which no repair changes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(u64);

impl Rank {
    /// After every read.
    pub const END: Self = Self(u64::MAX);

    /// For each op of `program`, the rank that it has if it is a read.
    fn all(program: &Program) -> impl Iterator<Item = Self> {
        let (mut count, mut last) = (0, None);
        program.ops.0.iter().map(move |op| {
            let is_operand = op.part == Part::Operand && op.cause == Cause::Own;
            match op.kind {
                // The search takes these after all others.
                Kind::Keep => Self(u64::MAX - 1),
                Kind::Read if is_operand => {
                    count += u64::from(last.replace(op.index) != Some(op.index));
                    Self(2 * count)
                }
                _ => Self(2 * count + 1),
            }
        })
    }

    pub fn of(program: &Program, op: u32) -> Self {
        Self::all(program).nth(op as usize).unwrap_or_default()
    }
}

/// What a read is about, in terms that hold for every layout of the cells.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Value(Option<u32>, Location),
    Saved(Option<u32>),
    IncomingSlot(Option<Location>),
    SecondReturn,
}

/// The reads that are known to fail for a fault that has been reported.
#[derive(Default)]
pub struct Excuses {
    /// In the allocation as it was given, all before this.
    pub floor: Rank,
    /// Those that no repair has mended.
    topics: BTreeSet<Topic>,
}

impl Excuses {
    pub fn add(&mut self, explainer: &Explainer<'_>, read: u32) {
        self.topics.insert(explainer.topic(explainer.kernel.program().ops[read]));
    }

    /// Makes `to` the explainer's program, in which the excused reads and those below `floor` cannot fail.
    pub fn apply(&self, explainer: &Explainer<'_>, floor: Rank, to: &mut Program) {
        let (from, zero) = (explainer.kernel.program(), explainer.kernel.cells().zero.first);
        let Program { blocks, edges, passed, ops, first_writes, storage_end, snapshots } = from;
        to.blocks.0.clone_from(&blocks.0);
        to.edges.0.clone_from(&edges.0);
        to.passed.0.clone_from(&passed.0);
        to.ops.0.clone_from(&ops.0);
        to.first_writes.0.clone_from(&first_writes.0);
        (to.storage_end, to.snapshots) = (*storage_end, *snapshots);
        for (op, rank) in to.ops.0.iter_mut().zip(Rank::all(from)) {
            let is_excused =
                || !self.topics.is_empty() && self.topics.contains(&explainer.topic(*op));
            if matches!(op.kind, Kind::Read | Kind::Keep) && (rank < floor || is_excused()) {
                *op = Op { kind: Kind::Read, traced: false, cell: zero, from: zero, ..*op };
            }
        }
    }
}

impl Explainer<'_> {
    fn topic(&self, read: Op) -> Topic {
        match read.cause {
            Cause::Return => Topic::Saved(self.unit_of(read.from)),
            Cause::Incoming => Topic::IncomingSlot(self.written(read).map(|it| location(it.0))),
            Cause::SecondReturn => Topic::SecondReturn,
            _ => {
                let (value, place) = self.subject(item_of(read));
                Topic::Value(value.map(|it| it.index() as u32), location(place.unwrap_or_default()))
            }
        }
    }

    /// The remake that the op `read` is a read of, if it is one.
    pub fn remake_of(&self, read: u32) -> Option<Move> {
        let is_remake = self.kernel.program().ops[read].part == Part::Remade;
        match self.site_of(read) {
            Site::Move(point, number) if is_remake => {
                Some(self.input.moves[moves_at(self.input, point).at(number)])
            }
            _ => None,
        }
    }

    /// The register unit that `cell` is of.
    fn unit_of(&self, cell: u32) -> Option<u32> {
        let units = &self.kernel.cells().units;
        (0..units.len()).find(|&it| (units[it].first..units[it].at(units[it].len)).contains(&cell))
    }

    /// The read that the op `index` is part of, its place, and how many bytes it takes from a slot.
    pub fn reader(&self, index: u32) -> (Step, Place, u32) {
        let (input, op) = (self.input, self.kernel.program().ops[index]);
        let (value, place) = self.subject(item_of(op));
        let value = self.value_of(op.cell).or(value).unwrap_or_default();
        let place = if op.cause == Cause::Base {
            input.roots[op.index].base
        } else {
            place.unwrap_or_default()
        };
        let size = self.operand(item_of(op)).map(|operand| input.slot_size(operand));
        let size = size.unwrap_or(input.values[value.index() as u32].ty.size);
        (Step { site: self.site_of(index), value, location: location(place) }, place, size)
    }

    /// The site of the op `index`.
    pub fn site_of(&self, index: u32) -> Site {
        match self.site(item_of(self.kernel.program().ops[index])) {
            Site::Label(range, _) => Site::Label(range, Inst::new(self.label_position(index))),
            site => site,
        }
    }

    /// The instruction at which the op `read` reads a label's range: the first that what comes before it
    /// can spoil.
    fn label_position(&self, read: u32) -> u32 {
        let ops = &self.kernel.program().ops;
        let insts = self.input.ranges[ops[read].index].insts;
        let block = self.kernel.program().blocks[block_of(self.kernel.program(), read)];
        let earlier =
            (block.ops.start..read).rev().map(|op| ops[op]).filter(|op| op.part != Part::Label);
        let after = earlier.map(|op| self.site(item_of(op))).find_map(|site| match site {
            Site::Move(Point::Before(inst), _) => Some(inst.index() as u32),
            Site::Inst(inst) | Site::Operand(inst, _) | Site::Root(inst, _) => {
                Some(inst.index() as u32 + 1)
            }
            _ => None,
        });
        after.unwrap_or(insts.start).clamp(insts.start, insts.end - 1)
    }

    /// The error for the read at the end of `trace`, if it stands for a rule and is of no value.
    pub fn owed(&self, trace: &Trace<'_>, legs: &[Leg], traced: bool) -> Option<CheckError> {
        let (index, op) = (trace.end.op, trace.op(trace.end));
        let reader = self.site(item_of(op));
        Some(match op.cause {
            Cause::Incoming => {
                let written = self.written(op).map(|it| location(it.0)).unwrap_or_default();
                let entry = self.block(trace.visits[1].block);
                CheckError::new(ErrorKind::UndeclaredArgument, reader).at(written).against(entry)
            }
            Cause::Return => self.unrestored(trace, self.last_write(legs, traced, op), reader),
            Cause::SecondReturn => self.last_write(legs, traced, op).against(reader),
            _ if op.part == Part::Remade && !self.is_written_before(op.cell, index) => {
                CheckError::new(ErrorKind::RemadeTooSoon, reader)
            }
            _ => return None,
        })
    }

    /// If the caller's bits have been saved, it is the return that is at fault, unless the last `write` is
    /// an attempt to restore them.
    fn unrestored(&self, trace: &Trace<'_>, write: CheckError, exit: Site) -> CheckError {
        let history = History::new(trace, Value::default(), (NOWHERE, 0));
        let kept = history.holdings.iter().find(|it| it.until.is_none());
        let is_restore = matches!((write.site(), exit), (Site::Move(Point::Before(a), _), Site::Inst(b)) if a == b);
        match (kept.map(|it| location(it.place)), write.location()) {
            (Some(at), Some(reg)) if !is_restore => {
                let error = CheckError::new(ErrorKind::NotSaved, exit).at(reg);
                error.detailed(Detail::Unrestored { at }).against(write.site())
            }
            _ => write.against(exit),
        }
    }

    /// Whether a write to `cell` dominates the op `read`, for a cell that at most one op writes.
    fn is_written_before(&self, cell: u32, read: u32) -> bool {
        let program = self.kernel.program();
        let write = self.versions().around(cell, read, false).0;
        write.is_some_and(|write| block_of(program, read) < program.blocks[write.block].end)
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
        let last = last.unwrap_or(read);
        let unit = self.unit_of(read.from).map(|index| Place { area: Area::Reg, index });
        let place = unit.or(self.written(last).map(|it| it.0));
        place.into_iter().fold(CheckError::new(kind, self.site(item_of(last))), |error, it| {
            error.at(location(it))
        })
    }
}
