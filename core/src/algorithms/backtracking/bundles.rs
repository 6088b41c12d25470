//! Coalescing: the values that would save moves by sharing a register become one *bundle*.
//!
//! A tied output joins an input that dies at its instruction; in SSA form the two cannot overlap.
//! Ranges that bridge holes can, so those ties come next, and only where they do not. Then each phi
//! joins its inputs, hottest edge first, wherever their bundles do not overlap.

use super::ranges::{Kind, UseDef, ValueRange, ValueRanges};
use super::timeline::{ProgPoint, Timeline};
use crate::collections::{RangeSet, Span, UnionFind, ValueMap, entity, keys};
use crate::entities::EdgeId;
use crate::intervals::Analyses;
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Class, Value};
use std::cmp::Reverse;

entity! {
    /// A bundle, in the order of its first value.
    pub(super) BundleId;
    /// The points of a set of values that is being coalesced.
    ExtentId;
}

/// Values that are never live at once.
#[derive(Clone, Copy, Default)]
pub(super) struct Bundle {
    /// Its ranges, and its uses and definitions, are in the order of their points.
    ranges: Span,
    use_defs: Span,
    affinities: Span,
    pub class: Class,
    /// The cost of its uses and definitions in memory, for each of its points that runs.
    pub spill_weight: f32,
    /// How many blocks, edges, uses and definitions it has: the work of splitting it.
    pub size: u32,
    /// Whether one of its values must be defined in memory.
    pub has_memory_def: bool,
}

/// A phi and an input that could not be coalesced, as `value` sees it. One register for both would
/// still save a copy on their edge.
#[derive(Clone, Copy)]
pub(super) struct Affinity {
    pub edge: EdgeId,
    pub is_input: bool,
    value: Value,
    pub partner: Value,
}

#[derive(Default)]
pub(super) struct Bundles {
    pub all: PrimaryMap<BundleId, Bundle>,
    /// A value that is never live has no bundle.
    by_value: ValueMap<PackedOption<BundleId>>,
    ranges: Vec<ValueRange>,
    use_defs: Vec<UseDef>,
    affinities: Vec<Affinity>,
    value_ranges: ValueRanges,
    sets: UnionFind<Value>,
    /// A ring through the members of each set.
    next_member: ValueMap<Value>,
    /// For the root of a set, once its overlaps have been asked about.
    extent_ids: ValueMap<PackedOption<ExtentId>>,
    /// Those from `next_extent` on are spare, and keep their memory.
    extents: PrimaryMap<ExtentId, RangeSet<ProgPoint>>,
    next_extent: ExtentId,
    bridged_ties: Vec<[Value; 2]>,
    phi_edges: Vec<(Reverse<u8>, EdgeId)>,
}

impl Bundles {
    pub fn build(&mut self, analyses: Analyses<'_>, timeline: &Timeline) {
        let values = analyses.code.values.len();
        self.value_ranges.build(&analyses, timeline);
        self.sets.reset(values);
        self.next_member.set_all(keys(values));
        self.coalesce_ties(analyses);
        self.extent_ids.refill(values, None.into());
        self.next_extent = ExtentId::default();
        for index in 0..self.bridged_ties.len() {
            let [output, input] = self.bridged_ties[index];
            self.try_unite(output, input);
        }
        self.coalesce_phis(analyses);
        self.all.clear();
        self.ranges.clear();
        self.use_defs.clear();
        self.by_value.refill(values, None.into());
        for value in keys(values) {
            if self.by_value[value].is_none() && !self.value_ranges.of(value).is_empty() {
                self.add_bundle(&analyses, timeline, value);
            }
        }
        self.index_affinities();
    }

    #[inline]
    pub fn of(&self, value: Value) -> PackedOption<BundleId> {
        self.by_value[value]
    }

    #[inline]
    pub fn ranges(&self, bundle: BundleId) -> &[ValueRange] {
        &self.ranges[self.all[bundle].ranges]
    }

    #[inline]
    pub fn use_defs(&self, bundle: BundleId) -> &[UseDef] {
        &self.use_defs[self.all[bundle].use_defs]
    }

    #[inline]
    pub fn use_defs_in(&self, range: &ValueRange) -> &[UseDef] {
        &self.use_defs[range.use_defs]
    }

    #[inline]
    pub fn affinities(&self, bundle: BundleId) -> &[Affinity] {
        &self.affinities[self.all[bundle].affinities]
    }

    /// Swapping two successors splices two rings into one.
    fn unite(&mut self, root: Value, other: Value) {
        self.sets.attach(root, other);
        (self.next_member[root], self.next_member[other]) =
            (self.next_member[other], self.next_member[root]);
    }

    fn coalesce_ties(&mut self, Analyses { code, intervals, .. }: Analyses<'_>) {
        self.bridged_ties.clear();
        for output in code.operands.values().filter(|it| it.tie.is_some() && it.is_def()) {
            let input = code.operands[output.tie.unwrap()].value;
            if !intervals.links[output.tie.unwrap()].is_dead {
                continue;
            }
            // The input may last for a late use, or have been given to another output.
            let start = self.value_ranges.of(output.value)[0].points.start;
            let ranges = self.value_ranges.of(input);
            let last = ranges[ranges.partition_point(|it| it.points.start <= start).max(1) - 1];
            let is_first_tie = code.operands[code.insts[output.inst].operands]
                .iter()
                .find(|other| other.value == input && other.tie.is_some() && other.is_use())
                .is_some_and(|first| code.operands[first.tie.unwrap()].value == output.value);
            if last.points.end != start || !is_first_tie {
                continue;
            }
            if intervals.is_bridged(code, input) || intervals.is_bridged(code, output.value) {
                self.bridged_ties.push([output.value, input]);
            } else {
                let root = self.sets.find(input);
                self.unite(root, output.value);
            }
        }
    }

    fn coalesce_phis(&mut self, Analyses { cfg, code, frequencies, .. }: Analyses<'_>) {
        self.affinities.clear();
        self.phi_edges.clear();
        let with_phis = cfg.edges.iter().filter(|&(id, _)| !code.phi_inputs(id).is_empty());
        self.phi_edges
            .extend(with_phis.map(|(id, &it)| (Reverse(frequencies.edge_magnitude(it)), id)));
        self.phi_edges.sort_unstable();
        for index in 0..self.phi_edges.len() {
            let (_, edge) = self.phi_edges[index];
            for (&phi, &input) in code.phis(cfg.edges[edge].to).iter().zip(code.phi_inputs(edge)) {
                // A constant is made where the phi wants it.
                if code.values[phi].is_used()
                    && !code.is_constant(input)
                    && !self.try_unite(phi, input)
                {
                    self.affinities.extend([
                        Affinity { edge, is_input: false, value: phi, partner: input },
                        Affinity { edge, is_input: true, value: input, partner: phi },
                    ]);
                }
            }
        }
    }

    /// Puts two values in one set, unless their sets overlap.
    fn try_unite(&mut self, one: Value, other: Value) -> bool {
        let mut roots = [self.sets.find(one), self.sets.find(other)];
        if roots[0] == roots[1] {
            return true;
        }
        let mut extents = roots.map(|root| self.extent(root));
        if self.extents[extents[0]].len() < self.extents[extents[1]].len() {
            roots.reverse();
            extents.reverse();
        }
        let Ok([large, small]) = self.extents.get_disjoint_mut(extents) else { return false };
        let fits = !large.overlaps(small);
        if fits {
            large.merge(small);
            self.unite(roots[0], roots[1]);
        }
        fits
    }

    /// The points of the set of `root`, which are gathered when they are first needed.
    fn extent(&mut self, root: Value) -> ExtentId {
        if let Some(known) = self.extent_ids[root].expand() {
            return known;
        }
        let id = self.next_extent;
        if !self.extents.is_valid(id) {
            self.extents.push(RangeSet::default());
        }
        let ranges = members(&self.next_member, root).flat_map(|it| self.value_ranges.of(it));
        self.extents[id].set_unordered(ranges.map(|range| range.points));
        (self.extent_ids[root], self.next_extent) = (id.into(), id + 1);
        id
    }

    /// Makes a bundle of the set of `value`.
    #[inline]
    fn add_bundle(&mut self, analyses: &Analyses<'_>, timeline: &Timeline, value: Value) {
        let Analyses { cfg, code, .. } = *analyses;
        let (first_range, first_use_def) = (self.ranges.len(), self.use_defs.len());
        for member in members(&self.next_member, value) {
            self.by_value[member] = self.all.next_key().into();
            self.ranges.extend(self.value_ranges.of(member));
        }
        self.ranges[first_range..]
            .sort_unstable_by_key(|range| (range.points.start, range.points.end));
        let mut bundle = Bundle { class: code.values[value].class, ..Bundle::default() };
        let (mut spill_cost, mut duration) = (0.0, 0.0);
        for range in &mut self.ranges[first_range..] {
            let (start, use_defs) =
                (self.use_defs.len(), &self.value_ranges.use_defs[range.use_defs]);
            for use_def in use_defs {
                self.use_defs.push(*use_def);
                spill_cost += use_def.spill_cost;
                bundle.has_memory_def |= use_def.kind == Kind::MemoryDef;
            }
            range.use_defs = Span::new(start, self.use_defs.len());
            let (first, last) = (range.blocks.start, range.blocks.last());
            duration += timeline.elapsed(range.points.end, last)
                - timeline.elapsed(range.points.start, first);
            let edges = cfg.blocks[last].out_edges.end - cfg.blocks[first].out_edges.start;
            bundle.size = bundle.size.saturating_add(last - first + edges + use_defs.len() as u32);
        }
        bundle.spill_weight = spill_weight(spill_cost, duration);
        bundle.ranges = Span::new(first_range, self.ranges.len());
        bundle.use_defs = Span::new(first_use_def, self.use_defs.len());
        self.all.push(bundle);
    }

    fn index_affinities(&mut self) {
        let bundle_of = |affinity: &Affinity| self.by_value[affinity.value];
        self.affinities.sort_by_key(bundle_of);
        let mut start = 0;
        for run in self.affinities.chunk_by(|a, b| bundle_of(a) == bundle_of(b)) {
            self.all[bundle_of(&run[0]).unwrap()].affinities = Span::new(start, start + run.len());
            start += run.len();
        }
    }
}

/// What a register is worth for each point, if it saves `spill_cost` while `duration` points run.
#[inline]
pub(super) fn spill_weight(spill_cost: f32, duration: f64) -> f32 {
    spill_cost / (duration as f32).max(f32::MIN_POSITIVE)
}

/// The values on the ring through `first`.
#[inline]
fn members(next_member: &ValueMap<Value>, first: Value) -> impl Iterator<Item = Value> {
    let next = move |&member: &Value| Some(next_member[member]).filter(|&next| next != first);
    std::iter::successors(Some(first), next)
}
