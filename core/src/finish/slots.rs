//! Gives a slot to each home that a plan uses.
//!
//! A phi that arrives in memory shares a slot with its inputs wherever their intervals allow, so
//! that its edges move nothing; the hottest edges are served first. These *webs* then share slots
//! with others of their size whose ranges they do not meet.

use crate::intervals::Intervals;
use crate::intervals::code::Origin;
use crate::plan::{Place, Plan, Site};
use crate::spans::SpanSet;
use crate::util::{NONE, find, refill};
use regproof_lir::{Location, Machine, Policy, Value};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How many of the slots in use a web tries to fit into, before it takes a new one.
const PROBES: usize = 24;

/// About how many slots a short offset reaches.
const NEAR: usize = 8;

struct Home {
    value: Value,
    size: u16,
    /// For the root of a web: how many loads name it, and the offset of its slot.
    loads: u32,
    offset: u32,
}

#[derive(Default)]
pub(super) struct Slots {
    /// By value: its number among the homes, or `NONE`.
    numbers: Vec<u32>,
    /// By value.
    locations: Vec<Location>,
    homes: Vec<Home>,
    /// By home: union-find over webs, and each root's positions.
    parents: Vec<u32>,
    occupancies: Vec<SpanSet>,
    /// Pairs of homes that would save a move by sharing, by how hot it is.
    wishes: Vec<(Reverse<u8>, u32, u32)>,
    /// Each web's size, start and root.
    webs: Vec<(Reverse<u16>, u32, u32)>,
    /// The first web of each slot; it has absorbed the later ones.
    slots: Vec<u32>,
    /// Or, for hulls: the position at which each becomes free, and its first web.
    ends: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Slots {
    /// Lays out the frame, and returns its size and alignment.
    pub fn assign(&mut self, machine: &Machine, intervals: &Intervals, plan: &Plan) -> (u64, u32) {
        self.collect(machine, intervals, plan);
        self.weave(intervals, plan);
        self.pack(intervals.is_coarse);
        if self.slots.len() > NEAR && !intervals.is_coarse {
            self.rank(plan);
        }
        let frame = self.lay_out();
        for (number, home) in self.homes.iter().enumerate() {
            let root = find(&mut self.parents, number as u32) as usize;
            self.locations[home.value.index()] = Location::Slot(self.homes[root].offset);
        }
        frame
    }

    /// The location of `place`; `Location::None` for a home that the plan does not use.
    #[inline]
    pub fn locate(&self, place: Place) -> Location {
        match place {
            Place::Reg(reg) => Location::Reg(reg),
            Place::Home(value) => self.locations[value.index()],
            Place::Out(offset) => Location::Out(offset),
            Place::Constant(value) => Location::Constant(value),
            Place::Nowhere => Location::None,
        }
    }

    fn collect(&mut self, machine: &Machine, intervals: &Intervals, plan: &Plan) {
        let Intervals { flow, code, ranges, .. } = intervals;
        refill(&mut self.numbers, code.values.len(), NONE);
        refill(&mut self.locations, code.values.len(), Location::None);
        self.homes.clear();
        // An argument's slot is its home. Only an entry's first instruction has such outputs.
        for node in (0..flow.nodes.len()).filter(|&node| flow.incoming(node).is_empty()) {
            for at in code.steps[code.nodes[node].steps.start as usize].operands.range() {
                if let Policy::Arg(offset) = code.operands[at].policy() {
                    self.locations[code.mentions[at].value.index()] = Location::Arg(offset);
                }
            }
        }
        // Whatever is read from a home was defined there or moved there.
        let moved =
            plan.singles.iter().map(|single| &single.1).chain(&plan.shifts).map(|shift| &shift.to);
        plan.first_place.iter().chain(moved).for_each(|place| {
            let Place::Home(value) = *place else { return };
            if self.numbers[value.index()] != NONE
                || self.locations[value.index()] != Location::None
            {
                return;
            }
            let number = self.homes.len();
            self.numbers[value.index()] = number as u32;
            let size = machine.move_size(code.values[value.index()].ty);
            self.homes.push(Home { value, size, loads: 0, offset: 0 });
            if number == self.occupancies.len() {
                self.occupancies.push(SpanSet::default());
            }
            if intervals.is_coarse {
                self.occupancies[number].set(std::iter::once(intervals.hull(value)));
            } else {
                self.occupancies[number].set(ranges.of(value));
            }
        });
        self.parents.clear();
        self.parents.extend(0..self.homes.len() as u32);
    }

    fn weave(&mut self, intervals: &Intervals, plan: &Plan) {
        let Intervals { flow, code, .. } = intervals;
        self.wishes.clear();
        for group in &plan.groups {
            let Site::Edge(edge) = group.site else { continue };
            // The exponent alone: nearly equal edges stay in order, which makes merging cheap.
            let heat = (flow.edge_frequency(flow.edges[edge as usize]).to_bits() >> 23) as u8;
            for shift in &plan.shifts[group.shifts.range()] {
                let Place::Home(phi) = shift.to else { continue };
                let (own, input) = (self.numbers[phi.index()], self.numbers[shift.value.index()]);
                if own != input
                    && input != NONE
                    && code.values[shift.value.index()].origin != Origin::Constant
                {
                    self.wishes.push((Reverse(heat), own, input));
                }
            }
        }
        self.wishes.sort_unstable();
        for at in 0..self.wishes.len() {
            let (_, phi, input) = self.wishes[at];
            let (mut large, mut small) =
                (find(&mut self.parents, phi), find(&mut self.parents, input));
            if self.occupancies[large as usize].len() < self.occupancies[small as usize].len() {
                (large, small) = (small, large);
            }
            if large != small {
                self.unite(large, small);
            }
        }
    }

    /// Makes `web` part of `root`, unless they meet.
    fn unite(&mut self, root: u32, web: u32) -> bool {
        let Ok([whole, part]) = self.occupancies.get_disjoint_mut([root as usize, web as usize])
        else {
            return false;
        };
        let fits = !whole.meets(part);
        if fits {
            whole.absorb(part);
            self.parents[web as usize] = root;
        }
        fits
    }

    /// Shares slots between webs, the larger sizes first.
    fn pack(&mut self, is_coarse: bool) {
        self.slots.clear();
        self.webs.clear();
        for (number, home) in self.homes.iter().enumerate() {
            if self.parents[number] as usize == number {
                let start = self.occupancies[number].extent().start;
                self.webs.push((Reverse(home.size), start, number as u32));
            }
        }
        self.webs.sort_unstable();
        let (mut first, mut current_size, mut cursor) = (0, 0, 0);
        for at in 0..self.webs.len() {
            let (Reverse(size), _, web) = self.webs[at];
            if size != std::mem::replace(&mut current_size, size) {
                first = self.slots.len();
                self.ends.clear();
            }
            let is_placed =
                if is_coarse { self.follow(web) } else { self.probe(web, first, &mut cursor) };
            if !is_placed {
                self.slots.push(web);
            }
        }
    }

    /// Puts the slots that the most loads name first, where offsets take the least code.
    fn rank(&mut self, plan: &Plan) {
        for shift in plan.singles.iter().map(|single| &single.1).chain(&plan.shifts) {
            if let Place::Home(value) = shift.from
                && self.numbers[value.index()] != NONE
            {
                let root = find(&mut self.parents, self.numbers[value.index()]);
                self.homes[root as usize].loads += 1;
            }
        }
        self.slots.sort_unstable_by_key(|&web| {
            let home = &self.homes[web as usize];
            (Reverse(home.size), Reverse(home.loads), web)
        });
    }

    /// Larger slots come first, so that all are aligned with no padding.
    fn lay_out(&mut self) -> (u64, u32) {
        let mut frame = 0;
        for &web in &self.slots {
            self.homes[web as usize].offset = frame as u32;
            frame += u64::from(self.homes[web as usize].size);
        }
        (frame, self.webs.first().map_or(1, |&(Reverse(size), ..)| size.into()))
    }

    /// Tries to fit `web` into the holes of a few slots from `first` on. The search goes on from
    /// `cursor`, so that every slot gets its turn.
    fn probe(&mut self, web: u32, first: usize, cursor: &mut usize) -> bool {
        let count = self.slots.len() - first;
        (0..count.min(PROBES)).any(|_| {
            *cursor = (*cursor + 1) % count;
            self.unite(self.slots[first + *cursor], web)
        })
    }

    /// Tries to put `web` in the slot that becomes free first.
    fn follow(&mut self, web: u32) -> bool {
        let extent = self.occupancies[web as usize].extent();
        if let Some(mut first) = self.ends.peek_mut()
            && first.0.0 <= extent.start
        {
            (self.parents[web as usize], first.0.0) = (first.0.1, extent.end);
            return true;
        }
        self.ends.push(Reverse((extent.end, web)));
        false
    }
}
