//! Takes each read's demand back through the joins, until writes meet it or one cannot.

use super::table::Table;
use super::versions::{Meaning, Read, Version, Versions, block_of};
use crate::array::Array;
use crate::kernel::certificate::Kept;
use crate::kernel::program::{Kind, Program};
use alloc::vec::Vec;

/// How many demands pass between two calls of the callback that cancels.
const PERIOD: usize = 4096;

/// Why there is no certificate.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    /// This read does not find its value, which is traced or not.
    Unmet {
        op: u32,
        traced: bool,
    },
    Cancelled,
}

/// That `place` has the bits of `value`, wherever those are defined.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub value: Version,
    pub place: Version,
}

#[derive(Debug, Default)]
pub struct Demands {
    open: Vec<Demand>,
    /// Whether the current read is of a traced value.
    traced: bool,
    steps: usize,
    /// For each op, what its pending version is, once that has been looked up.
    settled: Vec<Option<Version>>,
    chain: Vec<u32>,
    /// The demands for values that may be undefined, each with the block where it crosses a join.
    pub lemmas: Vec<(Demand, u32)>,
    lemma_numbers: Table,
    /// For each snapshot cell.
    pub kept: Array<Kept>,
    /// For `classify`: joins, and pairs of an input and its join.
    found: Vec<u32>,
    uses: Vec<(u32, u32)>,
}

impl Demands {
    pub fn run(
        &mut self,
        program: &Program,
        versions: &mut Versions,
        cancel: &dyn Fn() -> bool,
    ) -> Result<(), Stop> {
        self.open.clear();
        self.settled.clear();
        self.lemmas.clear();
        if versions.has_undefined {
            self.lemma_numbers.reset(0);
        }
        self.kept.reset(program.snapshots.len(), Kept::No);
        self.steps = 0;
        for read in 0..versions.reads.len() {
            let read = versions.reads[read];
            self.traced = program.ops[read.op].traced;
            self.meet(program, versions, read, cancel)?;
        }
        // A slot that is kept for one first return may have to outlast another.
        let mut waiting = 0;
        while waiting != versions.keeps.len() {
            waiting = versions.keeps.len();
            for keep in (0..waiting).rev() {
                let op = versions.keeps[keep];
                let (read, point) = (program.ops[op], (block_of(program, op), op));
                let kept = self.kept[read.cell - program.snapshots.start];
                if kept.is_read(read.traced) {
                    versions.keeps.swap_remove(keep);
                    self.traced = kept == Kept::Traced;
                    let [value, place] = [read.cell, read.from]
                        .map(|cell| versions.at(program, cell, point, self.traced));
                    self.meet(program, versions, Read { op, value, place }, cancel)?;
                }
            }
        }
        Ok(())
    }

    /// Each read's demands are all met before the next begins, so a failure is that read's own.
    #[inline]
    fn meet(
        &mut self,
        program: &Program,
        versions: &mut Versions,
        read: Read,
        cancel: &dyn Fn() -> bool,
    ) -> Result<(), Stop> {
        let mut next = Some(Demand { value: read.value, place: read.place });
        while let Some(demand) = next {
            self.steps += 1;
            if self.steps.is_multiple_of(PERIOD) && cancel() {
                return Err(Stop::Cancelled);
            }
            if !self.step(program, versions, demand) {
                return Err(Stop::Unmet { op: read.op, traced: self.traced });
            }
            next = self.open.pop();
        }
        Ok(())
    }

    /// Meets `demand`, or replaces it by one on each edge into a join. Returns false if it can do neither.
    #[inline]
    fn step(&mut self, program: &Program, versions: &mut Versions, demand: Demand) -> bool {
        let mut value = self.settle(program, versions, demand.value);
        if versions.has_undefined {
            self.classify(program, versions, value);
        }
        value = versions.leader(value);
        if value == Version::UNDEFINED {
            return true;
        }
        let place = self.settle(program, versions, demand.place);
        let place = versions.leader(place);
        if value == place && value.is_fresh() {
            return true;
        }
        let (Some(value_age), Some(place_age)) =
            (self.need(program, versions, value), self.need(program, versions, place))
        else {
            return false;
        };
        let is_weak = value.as_join().is_some_and(|join| versions.joins[join].may_be_undefined);
        if value == place || is_weak {
            self.require_assigned(program, versions, value);
        }
        if value == place {
            return true;
        }
        // Both dominate the demand, and the earlier one is the same on every path to the later.
        let (later, earlier) = if value_age > place_age { (value, place) } else { (place, value) };
        let Some(join) = later.as_join() else { return false };
        let (demand, block) = (Demand { value, place }, versions.joins[join].block);
        if !is_weak {
            versions.joins[join].link = earlier;
        } else if self.lemma_numbers.get_or_insert((value.0, place.0), 0).is_none() {
            self.lemmas.push((demand, block));
        } else {
            return true;
        }
        self.cross(program, versions, demand, block);
        true
    }

    /// Notes that the certificate needs `version`, and returns a key that is higher for a later one. That is
    /// `None` if it stands for no bits.
    #[inline]
    fn need(
        &self,
        program: &Program,
        versions: &mut Versions,
        version: Version,
    ) -> Option<(u32, u64)> {
        match version.meaning() {
            Meaning::Fresh(op) => Some((op, u64::MAX)),
            Meaning::Join(number) => {
                let join = &mut versions.joins[number];
                (join.is_needed, join.traced) = (true, self.traced);
                Some((
                    program.blocks[join.block].ops.start,
                    u64::from(join.block) << 32 | u64::from(number),
                ))
            }
            _ => None,
        }
    }

    /// Makes `demand` on each edge into `block`, for what the block's joins get along it.
    #[inline]
    fn cross(&mut self, program: &Program, versions: &mut Versions, demand: Demand, block: u32) {
        let mut own_join = |version: Version| {
            let join = version.as_join().filter(|&join| versions.joins[join].block == block)?;
            versions.joins[join].is_crossed = true;
            Some(join)
        };
        let (value_join, place_join) = (own_join(demand.value), own_join(demand.place));
        for edge in versions.regions.edges_into(block) {
            let edge = versions.regions.edge(edge);
            let value = value_join
                .map_or(demand.value, |join| versions.input(program, join, edge, self.traced));
            let place = place_join
                .map_or(demand.place, |join| versions.input(program, join, edge, self.traced));
            self.open.push(Demand { value, place });
        }
    }

    /// A value that is found where it should be must still have been assigned on every path.
    #[inline]
    fn require_assigned(&mut self, program: &Program, versions: &mut Versions, value: Version) {
        if let Some(join) = value.as_join()
            && let join = versions.joins[join]
            && !join.is_crossed
            && join.cell >= program.storage_end
        {
            self.cross(program, versions, Demand { value, place: value }, join.block);
        }
    }

    /// What `version` is, if it is pending.
    #[inline]
    fn settle(&mut self, program: &Program, versions: &mut Versions, version: Version) -> Version {
        if version.as_pending().is_some() {
            self.look_up(program, versions, version)
        } else {
            version
        }
    }

    fn look_up(
        &mut self,
        program: &Program,
        versions: &mut Versions,
        mut version: Version,
    ) -> Version {
        self.settled.resize(program.ops.0.len(), None);
        while let Some(index) = version.as_pending() {
            if let Some(settled) = self.settled[index as usize] {
                version = settled;
                break;
            }
            let (op, point) = (program.ops[index], (block_of(program, index), index));
            version = versions.at(program, op.from, point, self.traced);
            if op.kind == Kind::Spare {
                self.open.push(Demand {
                    value: version,
                    place: versions.at(program, op.cell, point, false),
                });
            } else if op.kind == Kind::Restore {
                self.kept[op.from - program.snapshots.start] =
                    if self.traced { Kept::Traced } else { Kept::Plain };
            }
            self.chain.push(index);
        }
        self.chain.drain(..).for_each(|index| self.settled[index as usize] = Some(version));
        version
    }

    /// Finds out whether `value`, and the joins that it comes from, are undefined on some paths or all.
    fn classify(&mut self, program: &Program, versions: &mut Versions, value: Version) {
        self.found.clear();
        self.uses.clear();
        self.discover(program, versions, value);
        let mut next = 0;
        while let Some(&join) = self.found.get(next) {
            next += 1;
            for edge in versions.regions.edges_into(versions.joins[join].block) {
                let input = versions.input(program, join, versions.regions.edge(edge), self.traced);
                let input = self.settle(program, versions, input);
                match self.discover(program, versions, input) {
                    Some(input) => self.uses.push((input, join)),
                    None if input == Version::UNDEFINED => {
                        versions.joins[join].may_be_undefined = true
                    }
                    None => versions.joins[join].may_be_defined = true,
                }
            }
        }
        self.spread(versions);
        for &join in &self.found {
            let join = &mut versions.joins[join];
            if !join.may_be_defined {
                (join.link, join.is_needed) = (Version::UNDEFINED, true);
            }
        }
    }

    /// The join, if `version` is one of a value. It is added to those found, unless it is classified.
    fn discover(
        &mut self,
        program: &Program,
        versions: &mut Versions,
        version: Version,
    ) -> Option<u32> {
        let number = version.as_join()?;
        let join =
            Some(&mut versions.joins[number]).filter(|join| join.cell >= program.storage_end)?;
        if !core::mem::replace(&mut join.is_classified, true) {
            self.found.push(number);
        }
        Some(number)
    }

    /// Passes on what is known of each join to those that it is an input of.
    fn spread(&mut self, versions: &mut Versions) {
        self.uses.sort_unstable();
        self.chain.extend(self.uses.chunk_by(|a, b| a.0 == b.0).map(|uses| uses[0].0));
        while let Some(number) = self.chain.pop() {
            let input = versions.joins[number];
            let uses = &self.uses[self.uses.partition_point(|it| it.0 < number)..];
            for &(_, number) in uses.iter().take_while(|it| it.0 == number) {
                let join = &mut versions.joins[number];
                let before = (join.may_be_undefined, join.may_be_defined);
                join.may_be_undefined |= input.may_be_undefined;
                join.may_be_defined |= input.may_be_defined;
                if before != (join.may_be_undefined, join.may_be_defined) {
                    self.chain.push(number);
                }
            }
        }
    }
}
