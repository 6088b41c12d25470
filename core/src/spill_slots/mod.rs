//! Lays out the frame: an offset for each spill slot that a plan uses.
//!
//! Phis in memory are first coalesced with their inputs into `webs`. Webs of one size then share a
//! slot wherever they are never live at once.

mod homes;
mod webs;

pub(crate) use homes::Homes;

use crate::code::Input;
use crate::collections::{Table, ValueMap};
use crate::entities::Position;
use crate::error::Error;
use crate::intervals::Analyses;
use crate::plan::{Place, Plan};
use cranelift_entity::PrimaryMap;
use regproof_lir::{Location, Policy};
use std::cmp::Reverse;
use webs::{SpillId, Webs};

/// How many of the slots so far a web tries to fit into, before it takes a new one.
const MAX_PROBES: usize = 24;

/// About how many slots an instruction's short form of offset reaches.
const SHORT_OFFSET_SLOTS: usize = 8;

/// Leaves room for emergency slots below 4 GiB.
const MAX_FRAME: u64 = 1 << 31;

/// The size and the alignment of some spill slots, in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub size: u64,
    pub align: u32,
}

impl Default for Frame {
    fn default() -> Self {
        Self { size: 0, align: 1 }
    }
}

impl Frame {
    /// Adds a slot of `size` bytes that is aligned to its size, and returns its offset. That is
    /// truncated only in a frame that [`checked_size`](Self::checked_size) refuses.
    pub fn reserve(&mut self, size: u32) -> u32 {
        let offset = self.size.next_multiple_of(size.max(1).into());
        (self.size, self.align) = (offset + u64::from(size), self.align.max(size));
        offset as u32
    }

    pub fn checked_size(self) -> Result<u32, Error> {
        if self.size > MAX_FRAME { Err(Error::FrameTooLarge) } else { Ok(self.size as u32) }
    }
}

/// A web that needs a slot. They sort by falling size, and then by start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    size: Reverse<u16>,
    start: Position,
    web: SpillId,
}

#[derive(Default)]
pub(crate) struct SpillSlots {
    /// The caller sets these before each function.
    pub homes: Homes,
    locations: ValueMap<Location>,
    webs: Webs,
    requests: Vec<Request>,
    /// The first web of each slot, into which the later ones have been merged.
    slots: Vec<SpillId>,
    /// For such a web: how many moves load from its slot, and the slot's offset.
    loads: PrimaryMap<SpillId, u32>,
    offsets: PrimaryMap<SpillId, u32>,
    /// The position at which each slot becomes free, soonest first.
    #[cfg(any(feature = "simple", feature = "greedy"))]
    expiring: std::collections::BinaryHeap<Reverse<(Position, SpillId)>>,
}

impl SpillSlots {
    /// With exact intervals, a web can go in the holes of others.
    pub fn assign(&mut self, analyses: Analyses<'_>, plan: &Plan) -> Frame {
        let (input, Analyses { intervals, frequencies, .. }) = (analyses.input(), analyses);
        self.adopt_given_slots(input, plan);
        self.webs.collect(input, plan, &self.locations, |value| intervals.ranges_of(value));
        self.webs.coalesce(input, plan, |edge| frequencies.edge_magnitude(edge));
        self.list_requests();
        self.pack_into_holes();
        if self.slots.len() > SHORT_OFFSET_SLOTS {
            self.sort_by_loads(plan);
        }
        self.lay_out()
    }

    /// Conservative intervals have no holes, so a linear scan packs them.
    #[cfg(any(feature = "simple", feature = "greedy"))]
    pub fn assign_conservatively(&mut self, input: Input<'_>, plan: &Plan) -> Frame {
        let intervals =
            crate::intervals::ConservativeIntervals { cfg: input.cfg, code: input.code };
        self.adopt_given_slots(input, plan);
        self.webs.collect(input, plan, &self.locations, |it| std::iter::once(intervals.range(it)));
        self.webs.coalesce(input, plan, |_| 0);
        self.list_requests();
        for same_size in self.requests.chunk_by(|a, b| a.size == b.size) {
            self.expiring.clear();
            for &Request { start, web, .. } in same_size {
                let end = self.webs.ranges[web].extent().end;
                if let Some(mut soonest) = self.expiring.peek_mut()
                    && let Reverse((free_from, slot)) = *soonest
                    && free_from <= start
                {
                    self.webs.sets.attach(slot, web);
                    *soonest = Reverse((end, slot));
                    continue;
                }
                self.expiring.push(Reverse((end, web)));
                self.slots.push(web);
            }
        }
        self.lay_out()
    }

    /// The location of `place`; `Location::None` for a slot that the plan does not use.
    #[inline]
    pub fn locate(&self, place: Place) -> Location {
        match place {
            Place::Reg(reg) => Location::Reg(reg),
            Place::Slot(value) => self.locations[value],
            Place::Out(offset) => Location::Out(offset),
            Place::Constant(value) => Location::Constant(value),
            Place::Remade(index) => Location::Remade(index),
            Place::Nowhere => Location::None,
        }
    }

    /// A value with a home is spilled there, and so is an argument that arrives on the stack. Only
    /// an entry block's first instruction defines such arguments.
    fn adopt_given_slots(&mut self, Input { cfg, code, .. }: Input<'_>, plan: &Plan) {
        self.locations.refill(code.values.len(), Location::None);
        if !self.homes.offsets.is_empty() {
            // A slot that the plan never writes must stay unknown, or a stack map might list it.
            for place in plan.written_places() {
                if let Place::Slot(value) = place
                    && let Some(&offset) = self.homes.offsets.get(&value)
                {
                    self.locations[value] = Location::Slot(offset);
                }
            }
        }
        for (entry, _) in cfg.blocks.iter().filter(|(_, block)| block.is_entry()) {
            let first = &code.insts[code.blocks[entry].insts.start];
            for (_, constraint, operand) in code.operands_of(first).iter() {
                if let Policy::Arg(offset) = constraint.policy() {
                    self.locations[operand.value] = Location::Arg(offset);
                }
            }
        }
    }

    fn list_requests(&mut self) {
        self.slots.clear();
        self.requests.clear();
        for (web, spill) in self.webs.spills.iter().filter(|(id, _)| self.webs.sets.is_root(*id)) {
            let start = self.webs.ranges[web].extent().start;
            self.requests.push(Request { size: Reverse(spill.size), start, web });
        }
        self.requests.sort_unstable();
    }

    /// Each web tries a few slots of its size. The next goes on where it stopped, so that every
    /// slot gets its turn.
    fn pack_into_holes(&mut self) {
        let mut cursor = 0;
        for same_size in self.requests.chunk_by(|a, b| a.size == b.size) {
            let first = self.slots.len();
            for request in same_size {
                let candidates = &self.slots[first..];
                let fits = (0..candidates.len().min(MAX_PROBES)).any(|_| {
                    cursor = (cursor + 1) % candidates.len();
                    self.webs.try_merge(candidates[cursor], request.web)
                });
                if !fits {
                    self.slots.push(request.web);
                }
            }
        }
    }

    /// Within each size, puts the slots with the most loads first, where offsets take the least
    /// code.
    fn sort_by_loads(&mut self, plan: &Plan) {
        let Self { webs, loads, slots, .. } = self;
        loads.refill(webs.spills.len(), 0);
        for planned in plan.moves() {
            if let Place::Slot(value) = planned.from
                && let Some(id) = webs.spill_ids[value].expand()
            {
                loads[webs.sets.find(id)] += 1;
            }
        }
        slots.sort_unstable_by_key(|&web| {
            (Reverse(webs.spills[web].size), Reverse(loads[web]), web)
        });
    }

    /// After the homes, larger slots come first, so that all are aligned with no further padding.
    fn lay_out(&mut self) -> Frame {
        let Self { homes, webs, offsets, slots, locations, .. } = self;
        offsets.refill(webs.spills.len(), 0);
        let align = slots.first().map_or(1, |&web| u32::from(webs.spills[web].size));
        let mut size = homes.frame.size.next_multiple_of(align.into());
        for &web in &*slots {
            // The caller refuses a frame so large that this truncates.
            offsets[web] = size as u32;
            size += u64::from(webs.spills[web].size);
        }
        for (id, spill) in &webs.spills {
            locations[spill.value] = Location::Slot(offsets[webs.sets.find(id)]);
        }
        Frame { size, align: align.max(homes.frame.align) }
    }
}
