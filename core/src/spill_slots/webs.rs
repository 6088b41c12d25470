//! Slot coalescing. A *web* is a set of values that share one spill slot.
//!
//! A phi that lives in memory joins the webs of its inputs wherever their intervals allow, so that
//! its edges move nothing. Without that, each such edge would load and store.

use crate::cfg::Edge;
use crate::code::Input;
use crate::collections::{RangeSet, UnionFind, ValueMap, entity};
use crate::entities::{LiveRange, Position};
use crate::plan::{MoveSite, Place, Plan};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Location, Value};
use std::cmp::Reverse;

entity! {
    /// A value that needs a spill slot. The root of a web stands for the web.
    pub(super) SpillId;
}

pub(super) struct Spill {
    pub value: Value,
    pub size: u16,
    /// For a phi: the priority and the input of its latest affinity.
    last_affinity: Option<(Reverse<u8>, SpillId)>,
}

#[derive(Default)]
pub(super) struct Webs {
    pub spills: PrimaryMap<SpillId, Spill>,
    pub spill_ids: ValueMap<PackedOption<SpillId>>,
    pub sets: UnionFind<SpillId>,
    /// For a root: where its web is live. It may have spare entries, which keep their memory.
    pub ranges: PrimaryMap<SpillId, RangeSet<Position>>,
    /// A phi and an input that would save a move by sharing, after the priority of their edge.
    affinities: Vec<(Reverse<u8>, SpillId, SpillId)>,
}

impl Webs {
    /// Makes a web of each value whose slot `plan` uses, unless it has one of `given` already.
    pub fn collect<R: Iterator<Item = LiveRange>>(
        &mut self,
        input: Input<'_>,
        plan: &Plan,
        given: &ValueMap<Location>,
        ranges_of: impl Fn(Value) -> R,
    ) {
        self.spill_ids.refill(input.code.values.len(), None.into());
        self.spills.clear();
        plan.written_places().for_each(|place| {
            let Place::Slot(value) = place else { return };
            if self.spill_ids[value].is_some() || given[value] != Location::None {
                return;
            }
            let size = input.machine.move_size(input.code.values[value].ty);
            let id = self.spills.push(Spill { value, size, last_affinity: None });
            self.spill_ids[value] = id.into();
            if !self.ranges.is_valid(id) {
                self.ranges.push(RangeSet::default());
            }
            self.ranges[id].set(ranges_of(value));
        });
        self.sets.reset(self.spills.len());
        for &(read, output) in &plan.slot_ties {
            let [read, output] =
                [read, output].map(|it| self.sets.find(self.spill_ids[it].unwrap()));
            // Each output starts where its input ends, and in SSA form nothing else can make the
            // values of a tree of such ties overlap.
            let is_merged = self.try_merge(read, output);
            debug_assert!(is_merged, "the values of a tie in memory are live at once");
        }
    }

    /// Joins phis with their inputs, serving the edges with the highest `priority` first.
    pub fn coalesce(&mut self, input: Input<'_>, plan: &Plan, priority: impl Fn(Edge) -> u8) {
        self.affinities.clear();
        for parallel in &plan.parallel {
            let MoveSite::Edge(edge) = parallel.site else { continue };
            let priority = Reverse(priority(input.cfg.edges[edge]));
            for planned in &plan.parallel_parts[parallel.moves] {
                if let Place::Slot(phi) = planned.to
                    && phi != planned.value
                    && let Some(source) = self.spill_ids[planned.value].expand()
                    && let Some(phi) = self.spill_ids[phi].expand()
                    && !input.code.is_constant(planned.value)
                    // Round an interpreter's loop, most edges pass the same input.
                    && self.spills[phi].last_affinity.replace((priority, source)) != Some((priority, source))
                {
                    self.affinities.push((priority, phi, source));
                }
            }
        }
        self.affinities.sort_unstable();
        for index in 0..self.affinities.len() {
            let (_, phi, source) = self.affinities[index];
            let (mut large, mut small) = (self.sets.find(phi), self.sets.find(source));
            if large == small {
                continue;
            }
            if self.ranges[large].len() < self.ranges[small].len() {
                (large, small) = (small, large);
            }
            self.try_merge(large, small);
        }
    }

    /// Makes the web `other` part of the web `root`, unless they are one or are ever live at once.
    pub fn try_merge(&mut self, root: SpillId, other: SpillId) -> bool {
        let Ok([whole, part]) = self.ranges.get_disjoint_mut([root, other]) else { return false };
        let fits = !whole.overlaps(part);
        if fits {
            whole.merge(part);
            self.sets.attach(root, other);
        }
        fits
    }
}
