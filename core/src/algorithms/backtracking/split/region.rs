//! Chooses the segments that are in some register.
//!
//! A segment with no vacant register, for a call or for pressure, is in memory. After one, the
//! value is loaded at its next use, or on the edges into a join or a loop if that runs less often
//! than the loads that it saves. It stays in a register only as far as a use may follow. This
//! approximates a minimum cut in a few passes.

use super::splitter::{Link, Segment, Splitter, Start};
use crate::algorithms::backtracking::ranges::Kind;
use crate::algorithms::backtracking::tuning;

impl Splitter {
    pub(super) fn choose_region(&mut self) {
        if !self.back_edges.is_empty() {
            self.solve_loops();
        }
        self.propagate_uses();
        self.decide();
        if self.back_edges.iter().any(|edge| !self.segments[edge.from].in_register) {
            self.decide();
        }
        self.trim();
    }

    /// Finds how likely a use is from each loop's header, and hands that to the back edges. A trip
    /// either uses the value, loses it, or returns with it untouched, to face the same odds again.
    fn solve_loops(&mut self) {
        for edge in &self.back_edges {
            self.segments[edge.from].reaches_header += edge.probability;
        }
        self.propagate_uses();
        let headers = self.back_edges.iter().map(|edge| &self.segments[edge.header]);
        self.header_uses.clear();
        self.header_uses.extend(headers.map(Segment::reaches_use_from_start));
        for segment in self.segments.values_mut() {
            (segment.reaches_use, segment.reaches_header) = (segment.feeds_phi, 0.0);
        }
        for (edge, reaches_use) in self.back_edges.iter().zip(&self.header_uses) {
            self.segments[edge.from].reaches_use += edge.probability * reaches_use;
        }
    }

    /// Passes the two probabilities backward, along all but back edges.
    fn propagate_uses(&mut self) {
        for id in self.segments.keys().rev() {
            let segment = &mut self.segments[id];
            let links = &self.links[segment.links];
            if links.last().is_some_and(|link| link.is_back) && segment.reaches_header > 0.0 {
                let decisive =
                    (1.0 - segment.reaches_header).max(segment.reaches_use).max(f32::EPSILON);
                segment.decisive_trips = decisive;
                (segment.reaches_use, segment.reaches_header) =
                    (segment.reaches_use / decisive, 0.0);
            }
            let reaches_use = segment.reaches_use_from_start();
            let reaches_header =
                if segment.is_transparent() { segment.reaches_header } else { 0.0 };
            if segment.continues() {
                let before = &mut self.segments[id - 1];
                (before.reaches_use, before.reaches_header) = (reaches_use, reaches_header);
            }
            for link in links {
                if let Some(from) = link.from.expand().filter(|&from| from < id) {
                    let before = &mut self.segments[from];
                    before.reaches_use += link.probability * reaches_use;
                    before.reaches_header += link.probability * reaches_header;
                }
            }
        }
    }

    /// A forward pass. It takes a back edge to be as the last pass left it, and at first to bring
    /// the value in a register.
    fn decide(&mut self) {
        for id in self.segments.keys() {
            let segment = &self.segments[id];
            self.segments[id].in_register = !segment.vacant.is_empty()
                && segment.reaches_use > 0.0
                && match segment.start {
                    Start::BlockEntry => self.is_worth_entering(segment),
                    Start::Move => self.segments[id - 1].in_register,
                    Start::UseDef(kind) => kind != Kind::MemoryDef,
                };
        }
    }

    /// Whether the loads on the edges that lack the value cost less than those that they save.
    #[inline]
    fn is_worth_entering(&self, segment: &Segment) -> bool {
        let links = &self.links[segment.links];
        if let [only] = links {
            return self.arrives_in_register(only);
        }
        let (mut all, mut forward, mut missing) = (0.0, 0.0, 0.0);
        for link in links {
            all += link.frequency;
            forward += if link.is_back { 0.0 } else { link.frequency };
            missing += if self.arrives_in_register(link) { 0.0 } else { link.frequency };
        }
        let entries = (all * segment.decisive_trips).max(forward);
        missing < tuning::JOIN_BIAS * segment.reaches_use.min(1.0) * entries
    }

    /// A phi input from another bundle is assumed to be in a register.
    #[inline]
    fn arrives_in_register(&self, link: &Link) -> bool {
        link.from.expand().is_none_or(|from| self.segments[from].in_register)
    }

    /// Gives up the segments that lead only to memory.
    fn trim(&mut self) {
        for edge in &self.back_edges {
            let is_useful = self.segments[edge.header].in_register;
            self.segments[edge.from].is_useful |= is_useful;
        }
        for id in self.segments.keys().rev() {
            let segment = &mut self.segments[id];
            segment.in_register &= segment.is_useful;
            let links = segment.links;
            let wants_register = segment.in_register || segment.start == Start::UseDef(Kind::Use);
            if segment.continues() {
                self.segments[id - 1].is_useful = wants_register;
            } else if wants_register {
                for from in self.links[links].iter().filter_map(|link| link.from.expand()) {
                    self.segments[from].is_useful = true;
                }
            }
        }
    }
}

impl Segment {
    /// Whether a value that is in a register at its start can pass through it untouched.
    #[inline]
    fn is_transparent(&self) -> bool {
        matches!(self.start, Start::BlockEntry | Start::Move) & !self.vacant.is_empty()
    }

    #[inline]
    fn reaches_use_from_start(&self) -> f32 {
        let passing = if self.is_transparent() { self.reaches_use } else { 0.0 };
        if self.start == Start::UseDef(Kind::Use) { 1.0 } else { passing }
    }
}
