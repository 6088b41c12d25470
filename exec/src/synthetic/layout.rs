//! Where each register and slot lies in an executor's memory.
//!
//! Only the slots that ops name take room, so a huge frame or offset costs nothing.

use super::plan::{Area, Cell, Plan};
use crate::Error;
use crate::x64::{RegMap, SCRATCH_BYTES, X64Reg};
use regproof_lir::{Machine, Reg};

/// The most memory that the registers, the slots in use and one segment's data may take.
const MAX_BYTES: u64 = 1 << 30;
const AREAS: [Area; 8] = {
    use Area::*;
    [Frame, Arg, Out, Saved, Poison, Stash, Fresh, Seen]
};

/// The offsets of things in one buffer: the registers, then the areas in order, then scratch.
#[derive(Debug)]
pub struct Layout {
    regs: Vec<u32>,
    /// The key and the offset at which each run of adjoining cells starts, sorted.
    runs: Vec<(u64, u32)>,
    /// Where each area starts.
    starts: [u32; AREAS.len()],
    /// Where the room for carrying out a group of moves starts.
    pub scratch: u32,
    pub bytes: u32,
}

/// Orders cells by area and offset, with a gap between areas.
fn key(area: Area, offset: u32) -> u64 {
    (area as u64) << 33 | u64::from(offset)
}

fn is_sparse(area: Area) -> bool {
    matches!(area, Area::Frame | Area::Arg | Area::Out)
}

impl Layout {
    /// With `hardware`, overlapping registers share bytes. Without, each register has its own.
    pub fn new(machine: &Machine, plan: &Plan, hardware: Option<&RegMap>) -> Result<Self, Error> {
        let size_of = |reg| u32::from(machine.class_size(machine.reg_class(reg)));
        let mut next = hardware.map_or(0, |_| X64Reg::FILE_BYTES);
        let place = |reg| match hardware {
            Some(map) => map.get(reg).map_or(0, |it| it.bytes().start),
            None => {
                next += size_of(reg);
                next - size_of(reg)
            }
        };
        let regs = machine.regs().map(place).collect();

        let mut extents = [0; AREAS.len()];
        extents[Area::Poison as usize] = machine.regs().map(size_of).max().unwrap_or(0).into();
        let mut spans = Vec::new();
        for (cell, size) in plan.ops.iter().flat_map(|op| [(op.from, op.size), (op.to, op.size)]) {
            let Cell::Memory(area, offset) = cell else { continue };
            if is_sparse(area) {
                spans.push((key(area, offset), u64::from(size)));
            } else {
                let extent = &mut extents[area as usize];
                *extent = (u64::from(offset) + u64::from(size)).max(*extent);
            }
        }
        spans.extend(AREAS.map(|area| (key(area, 0), extents[area as usize])));
        let (runs, scratch) = pack(spans, next.into());

        let groups = plan.segments.iter().flat_map(|segment| plan.groups(segment));
        let staged = groups.map(|group| group.iter().map(|op| u64::from(op.size)).sum()).max();
        let bytes = scratch + u64::from(SCRATCH_BYTES) + staged.unwrap_or(0);
        if bytes > MAX_BYTES {
            let limit = "the slots in use and the operands take more than 1 GiB";
            return Err(Error::TooLarge(limit.into()));
        }
        let (scratch, bytes) = (scratch as u32, bytes as u32);
        let mut layout = Self { regs, runs, starts: [0; AREAS.len()], scratch, bytes };
        layout.starts = AREAS.map(|area| layout.search(area, 0));
        Ok(layout)
    }

    pub fn reg(&self, reg: Reg) -> u32 {
        self.regs[reg.index()]
    }

    pub fn start(&self, area: Area) -> u32 {
        self.starts[area as usize]
    }

    pub fn offset(&self, cell: Cell) -> u32 {
        match cell {
            Cell::Reg(reg) => self.reg(reg),
            Cell::Memory(area, offset) if is_sparse(area) => self.search(area, offset),
            Cell::Memory(area, offset) => self.start(area) + offset,
        }
    }

    /// How many bytes at the start of the buffer outlast a segment.
    pub fn lasting(&self) -> u32 {
        self.start(Area::Poison)
    }

    fn search(&self, area: Area, offset: u32) -> u32 {
        let key = key(area, offset);
        let (first, start) = self.runs[self.runs.partition_point(|run| run.0 <= key) - 1];
        start + (key - first) as u32
    }
}

/// Merges spans of keys into runs, and lays those end to end from `next`. Returns their end too.
fn pack(mut spans: Vec<(u64, u64)>, mut next: u64) -> (Vec<(u64, u32)>, u64) {
    spans.sort_unstable();
    let mut runs = Vec::new();
    let mut end = 0;
    for (first, size) in spans {
        if runs.is_empty() || first > end {
            runs.push((first, next as u32));
            end = first;
        }
        let growth = (first + size).saturating_sub(end);
        end += growth;
        next += growth;
    }
    (runs, next)
}
