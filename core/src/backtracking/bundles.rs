//! Coalescing: the values that would save moves by sharing a register become one *bundle*.
//!
//! A tied output joins an input that ends at its step; in SSA form the two cannot meet. Then each
//! phi joins its inputs, hottest edge first, wherever their bundles do not meet.

use super::lives::{Event, Lives, Mark, Part};
use super::timeline::Timeline;
use crate::intervals::Intervals;
use crate::spans::SpanSet;
use crate::util::{NONE, Span, find, refill};
use regproof_lir::{Class, Value};
use std::cmp::Reverse;

/// Values that are never live at once.
#[derive(Clone, Copy, Default)]
pub(super) struct Bundle {
    /// Each in order of position.
    parts: Span,
    marks: Span,
    bonds: Span,
    pub class: Class,
    /// Its spill weight: the gains of its marks, for each of its positions that runs.
    pub weight: f32,
    /// How many blocks, edges and marks it has: the work of splitting it.
    pub size: u32,
    /// Whether one of its values is defined in memory.
    pub starts_at_home: bool,
}

/// A phi and an input that could not join, as one of the two sees it.
#[derive(Clone, Copy)]
pub(super) struct Bond {
    bundle: u32,
    pub edge: u32,
    pub is_input: bool,
    pub own: Value,
    pub partner: Value,
}

#[derive(Default)]
pub(super) struct Bundles {
    pub all: Vec<Bundle>,
    /// By value: its bundle, or `NONE` if it is never live.
    of_value: Vec<u32>,
    parts: Vec<Part>,
    marks: Vec<Mark>,
    bonds: Vec<Bond>,
    lives: Lives,
    /// By value: union-find, and a ring through the members of each set.
    parents: Vec<u32>,
    rings: Vec<u32>,
    /// By value: for a root that a phi has asked about, its positions in `extents`.
    extent_of: Vec<u32>,
    extents: Vec<SpanSet>,
    used_extents: usize,
    /// Each edge that has phi inputs, by the exponent of its frequency.
    edges: Vec<(Reverse<u8>, u32)>,
}

impl Bundles {
    pub fn build(&mut self, intervals: &Intervals, timeline: &Timeline) {
        let values = intervals.code.values.len();
        self.lives.build(intervals, timeline);
        for list in [&mut self.parents, &mut self.rings] {
            list.clear();
            list.extend(0..values as u32);
        }
        self.join_ties(intervals);
        self.join_phis(intervals);
        self.all.clear();
        self.parts.clear();
        self.marks.clear();
        refill(&mut self.of_value, values, NONE);
        for value in (0..values as u32).map(Value::new) {
            if self.of_value[value.index()] == NONE && !self.lives.of(value).is_empty() {
                self.gather(intervals, timeline, value);
            }
        }
        self.sort_bonds();
    }

    #[inline]
    pub fn of(&self, value: Value) -> u32 {
        self.of_value[value.index()]
    }

    #[inline]
    pub fn parts(&self, bundle: u32) -> &[Part] {
        &self.parts[self.all[bundle as usize].parts.range()]
    }

    #[inline]
    pub fn marks(&self, bundle: u32) -> &[Mark] {
        &self.marks[self.all[bundle as usize].marks.range()]
    }

    #[inline]
    pub fn marks_in(&self, part: &Part) -> &[Mark] {
        &self.marks[part.marks.range()]
    }

    #[inline]
    pub fn bonds(&self, bundle: u32) -> &[Bond] {
        &self.bonds[self.all[bundle as usize].bonds.range()]
    }

    fn unite(&mut self, root: u32, other: u32) {
        self.parents[other as usize] = root;
        self.rings.swap(root as usize, other as usize);
    }

    fn join_ties(&mut self, intervals: &Intervals) {
        let Intervals { code, ranges, .. } = intervals;
        for output in code.mentions.iter().filter(|own| own.tie != NONE && own.writes()) {
            let input = code.mentions[output.tie as usize].value;
            if !ranges.after[output.tie as usize].is_dead {
                continue;
            }
            // The input may last for a late read, or have been given to another output.
            let (start, parts) = (self.lives.of(output.value)[0].span.start, self.lives.of(input));
            let last = parts[parts.partition_point(|part| part.span.start <= start).max(1) - 1];
            let is_first_tie = code.mentions[code.steps[output.step as usize].operands.range()]
                .iter()
                .find(|other| other.value == input && other.tie != NONE && other.reads())
                .is_some_and(|first| code.mentions[first.tie as usize].value == output.value);
            if last.span.end == start && is_first_tie {
                let root = find(&mut self.parents, input.index() as u32);
                self.unite(root, output.value.index() as u32);
            }
        }
    }

    fn join_phis(&mut self, intervals: &Intervals) {
        let Intervals { flow, code, ranges, .. } = intervals;
        self.bonds.clear();
        self.edges.clear();
        // The exponent alone: nearly equal edges stay in order, which makes merging cheap.
        let heat = |edge: usize| (flow.edge_frequency(flow.edges[edge]).to_bits() >> 23) as u8;
        let with_phis = (0..flow.edges.len()).filter(|&edge| !code.phi_inputs(edge).is_empty());
        self.edges.extend(with_phis.map(|edge| (Reverse(heat(edge)), edge as u32)));
        self.edges.sort_unstable();
        refill(&mut self.extent_of, code.values.len(), NONE);
        self.used_extents = 0;
        for at in 0..self.edges.len() {
            let edge = self.edges[at].1;
            let phis = code.phis(flow.edges[edge as usize].to as usize);
            for (&phi, &input) in phis.iter().zip(code.phi_inputs(edge as usize)) {
                // A constant is made where the phi wants it.
                if ranges.is_ever_live(phi) && !code.is_constant(input) && !self.join(phi, input) {
                    let bond =
                        Bond { bundle: NONE, edge, is_input: false, own: phi, partner: input };
                    self.bonds
                        .extend([bond, Bond { is_input: true, own: input, partner: phi, ..bond }]);
                }
            }
        }
    }

    /// Puts two values in one set, unless their sets meet.
    fn join(&mut self, phi: Value, input: Value) -> bool {
        let mut root = |value: Value| find(&mut self.parents, value.index() as u32);
        let mut roots = [root(phi), root(input)];
        if roots[0] == roots[1] {
            return true;
        }
        let mut extents = [self.extent(roots[0]), self.extent(roots[1])];
        if self.extents[extents[0]].len() < self.extents[extents[1]].len() {
            roots.reverse();
            extents.reverse();
        }
        let Ok([large, small]) = self.extents.get_disjoint_mut(extents) else { return false };
        let fits = !large.meets(small);
        if fits {
            large.absorb(small);
            self.unite(roots[0], roots[1]);
        }
        fits
    }

    /// The number in `extents` of the positions of the set of `root`.
    fn extent(&mut self, root: u32) -> usize {
        if self.extent_of[root as usize] == NONE {
            self.extent_of[root as usize] = self.used_extents as u32;
            if self.used_extents == self.extents.len() {
                self.extents.push(SpanSet::default());
            }
            let parts = members(&self.rings, root).flat_map(|member| self.lives.of(member));
            self.extents[self.used_extents].set_unordered(parts.map(|part| part.span));
            self.used_extents += 1;
        }
        self.extent_of[root as usize] as usize
    }

    /// Makes a bundle of the set of `value`.
    #[inline]
    fn gather(&mut self, intervals: &Intervals, timeline: &Timeline, value: Value) {
        let Intervals { flow, code, .. } = intervals;
        let (first_part, first_mark) = (self.parts.len(), self.marks.len());
        for member in members(&self.rings, value.index() as u32) {
            self.of_value[member.index()] = self.all.len() as u32;
            self.parts.extend(self.lives.of(member));
        }
        self.parts[first_part..].sort_unstable_by_key(|part| (part.span.start, part.span.end));
        let mut bundle = Bundle { class: code.values[value.index()].class, ..Bundle::default() };
        let (mut gain, mut duration) = (0.0, 0.0);
        for part in &mut self.parts[first_part..] {
            let (start, marks) = (self.marks.len(), &self.lives.marks[part.marks.range()]);
            for mark in marks {
                self.marks.push(*mark);
                gain += mark.gain;
                bundle.starts_at_home |= mark.event == Event::HomeWrite;
            }
            part.marks = Span::new(start, self.marks.len());
            let (first, last) = (part.nodes.start, part.nodes.end - 1);
            duration +=
                timeline.clock(part.span.end, last) - timeline.clock(part.span.start, first);
            let edges =
                flow.nodes[last as usize].edges.end - flow.nodes[first as usize].edges.start;
            bundle.size = bundle.size.saturating_add(last - first + edges + marks.len() as u32);
        }
        bundle.weight = spill_weight(gain, duration);
        bundle.parts = Span::new(first_part, self.parts.len());
        bundle.marks = Span::new(first_mark, self.marks.len());
        self.all.push(bundle);
    }

    fn sort_bonds(&mut self) {
        self.bonds.iter_mut().for_each(|bond| bond.bundle = self.of_value[bond.own.index()]);
        self.bonds.sort_by_key(|bond| bond.bundle);
        let mut start = 0;
        for own in self.bonds.chunk_by(|a, b| a.bundle == b.bundle) {
            self.all[own[0].bundle as usize].bonds = Span::new(start, start + own.len());
            start += own.len();
        }
    }
}

/// What a register is worth for each position, if it gains this much while this many run.
#[inline]
pub(super) fn spill_weight(gain: f32, duration: f64) -> f32 {
    gain / (duration as f32).max(f32::MIN_POSITIVE)
}

/// The values on the ring through `first`.
#[inline]
fn members(rings: &[u32], first: u32) -> impl Iterator<Item = Value> {
    let next = move |&member: &u32| Some(rings[member as usize]).filter(|&next| next != first);
    std::iter::successors(Some(first), next).map(Value::new)
}
