//! Gives a slot to each home that a plan uses.
//!
//! A phi that arrives in memory shares a slot with its inputs wherever their intervals allow, so
//! that its edges move nothing; the hottest edges are served first. These *webs* then share slots
//! with others of their size whose ranges they do not meet.

use crate::intervals::Intervals;
use crate::intervals::code::Origin;
use crate::plan::{Place, Plan, Site};
use crate::util::{NONE, Span, find, refill};
use regproof_lir::{Location, Machine, Policy, Value};
use std::cmp::Reverse;

/// How many of the slots in use a web tries to fit into, before it takes a new one.
const PROBES: usize = 24;

/// Positions, as sorted ranges that do not meet.
#[derive(Default)]
struct Occupancy(Vec<Span>);

impl Occupancy {
    fn meets(&self, other: &Self) -> bool {
        let (few, many) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        let mut rest = &many.0[..];
        few.0.iter().any(|range| {
            rest = &rest[rest.partition_point(|theirs| theirs.end <= range.start)..];
            rest.first().is_some_and(|theirs| theirs.start < range.end)
        })
    }

    /// Merges from the back, so that ranges before the first new one are not touched.
    fn absorb(&mut self, other: &Self) {
        let mut unmoved = self.0.len();
        self.0.extend(&other.0);
        for (before, &range) in other.0.iter().enumerate().rev() {
            let at = self.0[..unmoved].partition_point(|own| own.start < range.start);
            self.0.copy_within(at..unmoved, at + before + 1);
            self.0[at + before] = range;
            unmoved = at;
        }
    }
}

struct Home {
    value: Value,
    size: u16,
    /// For the root of a web: the offset of its slot.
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
    occupancies: Vec<Occupancy>,
    /// Pairs of homes that would save a move by sharing, by how hot it is.
    wishes: Vec<(Reverse<u8>, u32, u32)>,
    webs: Vec<(Reverse<u16>, u32, u32)>,
    /// The first web of each slot of the current size; it has absorbed the later ones.
    slots: Vec<u32>,
}

impl Slots {
    /// Lays out the frame, and returns its size and alignment.
    pub fn assign(&mut self, machine: &Machine, intervals: &Intervals, plan: &Plan) -> (u64, u32) {
        self.collect(machine, intervals, plan);
        self.weave(intervals, plan);
        let frame = self.pack();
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
            plan.singles.iter().map(|single| &single.1).chain(&plan.shifts).map(|shift| shift.to);
        for place in plan.first_place.iter().copied().chain(moved) {
            let Place::Home(value) = place else { continue };
            if self.numbers[value.index()] != NONE
                || self.locations[value.index()] != Location::None
            {
                continue;
            }
            let number = self.homes.len();
            self.numbers[value.index()] = number as u32;
            let size = machine.move_size(code.values[value.index()].ty);
            self.homes.push(Home { value, size, offset: 0 });
            if number == self.occupancies.len() {
                self.occupancies.push(Occupancy::default());
            }
            self.occupancies[number].0.clear();
            if intervals.is_coarse {
                self.occupancies[number].0.push(intervals.hull(value));
            } else {
                self.occupancies[number].0.extend(ranges.of(value));
            }
        }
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
            if self.occupancies[large as usize].0.len() < self.occupancies[small as usize].0.len() {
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

    /// Larger slots come first, so that all are aligned with no padding.
    fn pack(&mut self) -> (u64, u32) {
        self.webs.clear();
        for (number, home) in self.homes.iter().enumerate() {
            if self.parents[number] as usize == number {
                let start = self.occupancies[number].0[0].start;
                self.webs.push((Reverse(home.size), start, number as u32));
            }
        }
        self.webs.sort_unstable();
        let (mut frame, mut current_size, mut cursor) = (0, 0, 0);
        for at in 0..self.webs.len() {
            let (Reverse(size), _, web) = self.webs[at];
            if size != std::mem::replace(&mut current_size, size) {
                self.slots.clear();
            }
            // The search goes on from where it stopped, so that every slot gets its turn.
            let is_placed = (0..self.slots.len().min(PROBES)).any(|_| {
                cursor = (cursor + 1) % self.slots.len();
                self.unite(self.slots[cursor], web)
            });
            if !is_placed {
                self.slots.push(web);
                self.homes[web as usize].offset = frame as u32;
                frame += u64::from(size);
            }
        }
        (frame, self.webs.first().map_or(1, |web| web.0.0.into()))
    }
}
