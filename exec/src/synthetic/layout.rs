//! Where each register and slot lies in an executor's memory.
//!
//! Only the slots that ops name take room, so a huge frame or offset costs nothing.

use super::plan::{Area, Cell, Op, Plan};
use super::registers::{RegisterFile, Span};
use crate::Error;
use crate::x64::SCRATCH_BYTES;

/// The most memory that the registers, the slots in use and one segment's data may take.
pub const MAX_BYTES: u64 = 1 << 30;
const AREAS: [Area; 8] = {
    use Area::*;
    [Frame, Arg, Out, JumpBuffer, Poison, Constants, Fresh, Seen]
};

/// The offsets of things in one buffer: the register file, then the areas in order, then scratch.
#[derive(Debug)]
pub struct Layout {
    /// The key and the offset at which each run of adjoining cells starts, sorted.
    runs: Vec<(u64, u32)>,
    /// Where each area starts.
    starts: [u32; AREAS.len()],
    /// Where the room for carrying out a group of moves starts.
    pub scratch: u32,
    pub bytes: u32,
    /// Whether two accesses share only some of their bytes. If none do, byte order cannot matter.
    pub has_partial_accesses: bool,
}

/// Orders cells by area and offset, with a gap between areas.
fn key(area: Area, offset: u32) -> u64 {
    (area as u64) << 33 | u64::from(offset)
}

impl Layout {
    pub fn new(plan: &Plan) -> Result<Self, Error> {
        let mut extents = [0; AREAS.len()];
        // Native code loads whole registers with poison.
        extents[Area::Poison as usize] = SCRATCH_BYTES.into();
        extents[Area::Constants as usize] = plan.pool.iter().map(|it| u64::from(it.size)).sum();
        if plan.ops.iter().any(|op| matches!(op, Op::SaveRegisters)) {
            extents[Area::JumpBuffer as usize] = plan.file.len.into();
        }
        let mut spans = Vec::new();
        let moves = plan.ops.iter().filter_map(Op::as_move);
        for (cell, size) in moves.flat_map(|step| [(step.from, step.size), (step.to, step.size)]) {
            let Cell::Memory(area, offset) = cell else { continue };
            if area.has_slots() {
                spans.push((key(area, offset), u64::from(size)));
            } else {
                let extent = &mut extents[area as usize];
                *extent = (u64::from(offset) + u64::from(size)).max(*extent);
            }
        }
        spans.sort_unstable();
        spans.dedup();
        let has_partial_accesses = spans.array_windows().any(|[a, b]| b.0 < a.0 + a.1);
        spans.extend(AREAS.map(|area| (key(area, 0), extents[area as usize])));
        let (runs, scratch) = pack(spans, plan.file.len.into());

        let groups = plan.segments.iter().flat_map(|segment| plan.groups(segment));
        let size = |op: &Op| op.as_move().map_or(0, |step| u64::from(step.size));
        let staged = groups.map(|group| group.iter().map(size).sum()).max();
        let bytes = scratch + u64::from(SCRATCH_BYTES) + staged.unwrap_or(0);
        if bytes > MAX_BYTES {
            let limit = "the slots in use and the operands take more than 1 GiB";
            return Err(Error::TooLarge(limit.into()));
        }
        let (scratch, bytes, starts) = (scratch as u32, bytes as u32, [0; AREAS.len()]);
        let mut layout = Self { runs, starts, scratch, bytes, has_partial_accesses };
        layout.starts = AREAS.map(|area| layout.search(area, 0));
        Ok(layout)
    }

    pub fn start(&self, area: Area) -> u32 {
        self.starts[area as usize]
    }

    pub fn offset(&self, area: Area, offset: u32) -> u32 {
        if area.has_slots() { self.search(area, offset) } else { self.start(area) + offset }
    }

    /// Where the first `size` bytes of `cell` are, in order.
    pub fn pieces<'a>(
        &self,
        file: &'a RegisterFile,
        cell: Cell,
        size: u16,
    ) -> impl Iterator<Item = Span> + use<'a> {
        let (register, memory) = match cell {
            Cell::Reg(reg) => (Some(file.slice(reg, 0..size)), None),
            Cell::Memory(area, offset) => (None, Some(self.offset(area, offset))),
        };
        register.into_iter().flatten().chain(memory.map(|start| start..start + u32::from(size)))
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
