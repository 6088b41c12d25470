//! The cells in SSA form. A copy makes no new version, and a join is made only when something asks for it.

use super::regions::{Incoming, Loop, Regions};
use super::table::Table;
use crate::array::Array;
use crate::kernel::input::NONE;
use crate::kernel::program::{Block, Kind, Program};
use alloc::vec::Vec;

/// What a cell holds: a [`Meaning`] in 32 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version(pub u32);

#[derive(Clone, Copy)]
pub enum Meaning {
    Unknown,
    Undefined,
    /// The bits that this op makes.
    Fresh(u32),
    Join(u32),
    /// What this op takes from a register or slot. That depends on whether the demand is for a traced value,
    /// so it is not looked up until there is one.
    Pending,
}

impl Version {
    pub const UNKNOWN: Self = Self(0);
    pub const UNDEFINED: Self = Self(4);

    #[inline]
    fn fresh(op: u32) -> Self {
        Self(op << 2 | 1)
    }

    #[inline]
    pub fn join(join: u32) -> Self {
        Self(join << 2 | 2)
    }

    #[inline]
    fn pending(op: u32) -> Self {
        Self(op << 2 | 3)
    }

    #[inline]
    pub fn is_fresh(self) -> bool {
        self.0 & 3 == 1
    }

    /// The join, if it is one.
    #[inline]
    pub fn as_join(self) -> Option<u32> {
        (self.0 & 3 == 2).then_some(self.0 >> 2)
    }

    /// The op, if it is pending.
    #[inline]
    pub fn as_pending(self) -> Option<u32> {
        (self.0 & 3 == 3).then_some(self.0 >> 2)
    }

    #[inline]
    pub fn meaning(self) -> Meaning {
        match self.0 & 3 {
            1 => Meaning::Fresh(self.0 >> 2),
            2 => Meaning::Join(self.0 >> 2),
            3 => Meaning::Pending,
            _ if self == Self::UNKNOWN => Meaning::Unknown,
            _ => Meaning::Undefined,
        }
    }
}

/// What a cell has as a block begins, if that may depend on the path.
#[derive(Clone, Copy, Debug)]
pub struct Join {
    pub block: u32,
    pub cell: u32,
    /// The cell's position among the block's phis, or `NONE`.
    pub phi: u32,
    /// An earlier version that it must equal, or itself.
    pub link: Version,
    /// Whether the certificate needs it, and for a traced value.
    pub is_needed: bool,
    pub traced: bool,
    /// Whether the demands for its inputs have been made.
    pub is_crossed: bool,
    /// For a value: whether it is known on which paths it is defined, and that it is not on some.
    pub is_classified: bool,
    pub may_be_undefined: bool,
    pub may_be_defined: bool,
}

/// A write to a cell, or a collection.
#[derive(Clone, Copy, Debug, Default)]
pub struct Write {
    pub op: u32,
    pub block: u32,
    version: Version,
}

/// Where a cell gets what it has at some point.
#[derive(Clone, Copy)]
pub enum Origin {
    /// Nothing writes it before.
    Nothing,
    Write(Write),
    /// The start of this block.
    Join(u32),
}

/// A read whose two versions are not plainly the same.
#[derive(Clone, Copy, Debug)]
pub struct Read {
    pub op: u32,
    pub value: Version,
    pub place: Version,
}

/// A cell during the forward pass: its latest write or join, in the order of the blocks.
#[derive(Clone, Copy, Debug, Default)]
struct Latest {
    version: Version,
    since: u32,
    /// The `end` of that block.
    end: u32,
    until: u32,
    /// Where its next write goes in `Versions::writes`.
    cursor: u32,
}

/// The block that the forward pass is in, and the innermost loop around it.
#[derive(Clone, Copy)]
struct Here {
    block: u32,
    around: Loop,
}

#[derive(Debug, Default)]
pub struct Versions {
    pub regions: Regions,
    pub joins: Array<Join>,
    join_at: Table,
    /// The writes of each cell, in order, and where each cell's end.
    writes: Vec<Write>,
    latest: Array<Latest>,
    collections: Vec<Write>,
    pub reads: Vec<Read>,
    /// The `Keep` ops.
    pub keeps: Vec<u32>,
    pub has_undefined: bool,
}

/// The block of `op`.
pub fn block_of(program: &Program, op: u32) -> u32 {
    program.blocks.0.partition_point(|block| block.ops.end <= op) as u32
}

impl Versions {
    pub fn build(&mut self, program: &Program) {
        self.regions.build(program);
        self.joins.truncate(0);
        self.join_at.reset(program.blocks.0.len());
        self.collections.clear();
        self.reads.clear();
        self.keeps.clear();
        self.has_undefined = false;
        self.count_writes(program);
        let collects = program.blocks.0.last().is_some_and(|block| block.collections != 0);
        let volatile_end = if collects { program.storage_end } else { 0 };
        for block in 0..program.blocks.len() {
            self.block(program, block, volatile_end);
        }
    }

    fn count_writes(&mut self, program: &Program) {
        self.latest.truncate(0);
        self.latest.0.extend(program.first_writes.0.iter().map(|&until| Latest {
            until,
            end: program.blocks.len(),
            ..Latest::default()
        }));
        program.ops.0.iter().for_each(|op| self.latest[op.cell].cursor += u32::from(op.writes()));
        let mut count = 0;
        for cell in &mut self.latest.0 {
            (cell.cursor, count) = (count, count + cell.cursor);
        }
        self.writes.resize(count as usize, Write::default());
    }

    /// Cells before `volatile_end` may be left stale by a collection.
    #[inline]
    fn block(&mut self, program: &Program, block: u32, volatile_end: u32) {
        let Block { ops, end, .. } = program.blocks[block];
        let here = Here { block, around: self.regions.loop_around(block) };
        for (index, op) in program.ops.each(ops.start, ops.end) {
            let version = match op.kind {
                Kind::Read => {
                    let value = self.current(program, op.cell, here);
                    let place = if op.traced && op.from < volatile_end {
                        Version::pending(index)
                    } else {
                        self.current(program, op.from, here)
                    };
                    if value != place || !value.is_fresh() {
                        self.reads.push(Read { op: index, value, place });
                    }
                    continue;
                }
                Kind::Keep => {
                    self.keeps.push(index);
                    continue;
                }
                Kind::Collect => {
                    self.collections.push(Write { op: index, block, version: Version::UNKNOWN });
                    continue;
                }
                Kind::Fresh => Version::fresh(index),
                Kind::Copy if op.from >= volatile_end => self.current(program, op.from, here),
                Kind::Copy | Kind::Spare | Kind::Restore => Version::pending(index),
                Kind::Destroy => Version::UNKNOWN,
                Kind::Undefine => {
                    self.has_undefined = true;
                    Version::UNDEFINED
                }
                Kind::Phi => self.add_join(block, op.cell, index - ops.start),
            };
            let latest = &mut self.latest[op.cell];
            self.writes[latest.cursor as usize] = Write { op: index, block, version };
            *latest =
                Latest { version, since: block, end, until: op.until, cursor: latest.cursor + 1 };
        }
    }

    /// The version of `cell` at the present point of the forward pass, for a value that is not traced.
    #[inline(always)]
    fn current(&mut self, program: &Program, cell: u32, here: Here) -> Version {
        let latest = self.latest[cell];
        let is_outside_loop =
            latest.since < here.around.first && latest.until <= here.around.outermost_last;
        if here.block < latest.end && !is_outside_loop {
            latest.version
        } else {
            self.renew(program, cell, here.block)
        }
    }

    /// The same, where the latest write may not be the only one to reach `block`.
    #[inline(never)]
    fn renew(&mut self, program: &Program, cell: u32, block: u32) -> Version {
        let latest = self.latest[cell];
        let Some(since) = self.regions.join(program, block, latest.since, latest.until) else {
            return latest.version;
        };
        let version = self.join(since, cell);
        self.latest[cell] = Latest { version, since, end: program.blocks[since].end, ..latest };
        version
    }

    #[inline]
    fn join(&mut self, block: u32, cell: u32) -> Version {
        match self.join_at.get_or_insert((block, cell), self.joins.len()) {
            Some(join) => Version::join(join),
            None => self.add_join(block, cell, NONE),
        }
    }

    fn add_join(&mut self, block: u32, cell: u32, phi: u32) -> Version {
        let link = Version::join(self.joins.len());
        self.joins.push(Join {
            block,
            cell,
            phi,
            link,
            is_needed: false,
            traced: false,
            is_crossed: false,
            is_classified: false,
            may_be_undefined: false,
            may_be_defined: false,
        });
        link
    }

    /// The latest write to `cell` before `op` in the order of the blocks, and the block of the next. If
    /// `collections_count`, those are writes too.
    #[inline(always)]
    pub fn around(&self, cell: u32, op: u32, collections_count: bool) -> (Option<Write>, u32) {
        let around = |writes: &[Write]| {
            let next = writes.partition_point(|write| write.op < op);
            (next.checked_sub(1).map(|it| writes[it]), writes.get(next).map_or(NONE, |it| it.block))
        };
        let start = cell.checked_sub(1).map_or(0, |before| self.latest[before].cursor);
        let (write, until) =
            around(&self.writes[start as usize..self.latest[cell].cursor as usize]);
        if !collections_count {
            return (write, until);
        }
        let (collection, next) = around(&self.collections);
        (write.into_iter().chain(collection).max_by_key(|it| it.op), until.min(next))
    }

    /// Where `cell` gets what it has just before `op`, which is in `block` or ends it.
    #[inline(always)]
    pub fn origin(
        &self,
        program: &Program,
        cell: u32,
        (block, op): (u32, u32),
        collections_count: bool,
    ) -> Origin {
        let (write, until) = self.around(cell, op, collections_count);
        match self.regions.join(program, block, write.map_or(0, |it| it.block), until) {
            Some(block) => Origin::Join(block),
            None => write.map_or(Origin::Nothing, Origin::Write),
        }
    }

    /// The version of `cell` there, for a value that is `traced` or not.
    #[inline]
    pub fn at(&mut self, program: &Program, cell: u32, point: (u32, u32), traced: bool) -> Version {
        match self.origin(program, cell, point, traced && cell < program.storage_end) {
            Origin::Nothing => Version::UNKNOWN,
            Origin::Write(write) => write.version,
            Origin::Join(block) => self.join(block, cell),
        }
    }

    /// What `join` gets along `edge`.
    #[inline]
    pub fn input(&mut self, program: &Program, join: u32, edge: Incoming, traced: bool) -> Version {
        let Join { cell, phi, .. } = self.joins[join];
        let cell = if phi == NONE { cell } else { program.passed[edge.passed + phi] };
        self.at(program, cell, (edge.from, program.blocks[edge.from].ops.end), traced)
    }

    /// The earliest version that `version` is known to equal.
    #[inline]
    pub fn leader(&mut self, mut version: Version) -> Version {
        while let Some(join) = version.as_join() {
            let link = self.joins[join].link;
            if link == version {
                break;
            }
            if let Some(next) = link.as_join() {
                self.joins[join].link = self.joins[next].link;
            }
            version = link;
        }
        version
    }
}
