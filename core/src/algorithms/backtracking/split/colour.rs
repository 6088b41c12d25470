//! Gives registers to the region's segments, and finds what the result costs.
//!
//! Neighbours are joined, hottest first, as long as some register is vacant in all of them. So the
//! copies between registers land on the coldest edges.

use super::splitter::{Conflict, Hint, Segment, SegmentId, Splitter, Start};
use crate::algorithms::backtracking::assignment::Assignment;
use crate::algorithms::backtracking::occupancy::{Piece, Reader};
use crate::algorithms::backtracking::palette::Colours;
use crate::algorithms::backtracking::ranges::Kind;
use crate::algorithms::backtracking::timeline::Points;
use crate::cost::{COPY, LOAD, STORE, reload_cost};
use crate::intervals::Analyses;
use regproof_lir::{Policy, Value};
use std::cmp::Reverse;

impl Splitter {
    /// Returns the cost of the loads and stores. On the way it lists the hints and the conflicts,
    /// and shortens each segment outside the region to what its own instruction needs.
    pub(super) fn cost_of_spills(&mut self, assignment: &Assignment<'_>, colours: Colours) -> f32 {
        let Analyses { code, frequencies, .. } = assignment.analyses;
        let (mut cost, mut reader) = (0.0, assignment.reader());
        for id in self.segments.keys() {
            let segment @ &Segment { points, value, block, .. } = &self.segments[id];
            let frequency = frequencies.block(block);
            if segment.vacant.is_empty() {
                let cost = frequency * (STORE + LOAD * segment.reaches_use);
                self.conflicts.push(Conflict { points, value, block, cost });
            }
            let mut loads = if segment.in_register { 0.0 } else { segment.feeds_phi * frequency };
            if segment.start == Start::BlockEntry {
                let (edge_loads, edge_stores) = self.visit_entry(id);
                loads += edge_loads;
                cost += STORE * edge_stores;
            } else {
                loads +=
                    frequency * self.visit_inst(assignment, &mut reader, id, colours, frequency);
            }
            if loads > 0.0 {
                cost += loads * reload_cost(code.is_constant(value));
            }
        }
        // Each value is stored where it is evicted, or else once at its definition.
        let stored = self.evictions.entries().iter().filter(|(value, _)| !code.is_constant(*value));
        let at_def = |value: Value| frequencies.block(code.values[value].def_block.unwrap());
        let stores: f32 = stored.map(|&(value, evictions)| evictions.min(at_def(value))).sum();
        self.evictions.clear();
        cost + STORE * stores
    }

    /// For a segment at a block's entry: returns how often its edges load the value, and how often
    /// they store another bundle's.
    #[inline]
    fn visit_entry(&mut self, id: SegmentId) -> (f32, f32) {
        let (Segment { links, in_register, .. }, mut loads, mut stores) =
            (self.segments[id], 0.0, 0.0);
        if !in_register {
            self.segments[id].vacant = Colours::EMPTY;
        }
        for index in links.range() {
            let link = self.links[index];
            let Some(from) = link.from.expand() else {
                stores += if in_register { 0.0 } else { link.frequency };
                continue;
            };
            match (self.segments[from].in_register, in_register) {
                (true, true) => self.pair([from, id], link.frequency),
                (false, true) => loads += link.frequency,
                (true, false) => *self.evictions.entry(self.segments[from].value) += link.frequency,
                (false, false) => {}
            }
        }
        (loads, stores)
    }

    /// For a segment that starts at an instruction: returns how many loads that costs.
    #[inline]
    fn visit_inst(
        &mut self,
        assignment: &Assignment<'_>,
        reader: &mut Reader<'_>,
        id: SegmentId,
        colours: Colours,
        frequency: f32,
    ) -> f32 {
        let arrives = self.segments[id].continues() && self.segments[id - 1].in_register;
        let segment = &mut self.segments[id];
        let mut loads = u8::from(segment.start == Start::UseDef(Kind::Use) && !arrives);
        if !segment.in_register {
            let is_def = matches!(segment.start, Start::UseDef(Kind::Def | Kind::TiedDef));
            if segment.points.len() > usize::from(segment.duration) && (arrives || is_def) {
                *self.evictions.entry(segment.value) += frequency;
            }
            // If the instruction gets no register here, the scan will evict some other value for
            // it.
            loads += u8::from(!segment.shorten(assignment, reader, colours, arrives));
        }
        let Segment { start, policy, points, .. } = *segment;
        let follows_tied_input = start == Start::UseDef(Kind::TiedDef)
            && id != SegmentId::default()
            && self.segments[id - 1].points.end == points.start;
        if arrives || follows_tied_input {
            self.pair([id - 1, id], frequency);
        }
        if let Policy::Fixed(reg) = policy {
            self.hint(id - u32::from(arrives), assignment.palette.of_reg(reg), frequency);
        }
        f32::from(loads)
    }

    /// Notes that a copy is saved if two segments share a register. If they have the same choice of
    /// registers that can cost nothing, so they are joined at once.
    #[inline(always)]
    fn pair(&mut self, segments: [SegmentId; 2], frequency: f32) {
        if self.segments[segments[0]].vacant == self.segments[segments[1]].vacant {
            let (earlier, later) = (self.shared.find(segments[0]), self.shared.find(segments[1]));
            self.shared.attach(earlier, later);
        } else {
            self.hints.push(Hint { frequency, segments, colours: Colours::ALL });
        }
    }

    /// Follows the hints that it can, lists the pieces, and returns the cost of the copies.
    pub(super) fn colour(&mut self) -> f32 {
        let Self { segments, hints, shared, pieces, .. } = self;
        hints.sort_by_key(|hint| Reverse(hint.frequency.to_bits()));
        let mut copies = 0.0;
        for hint in hints.drain(..) {
            let (earlier, later) = (shared.find(hint.segments[0]), shared.find(hint.segments[1]));
            let (one, other) = (segments[earlier].vacant, segments[later].vacant);
            let common = one & other & hint.colours;
            if !common.is_empty() {
                shared.attach(earlier, later);
                segments[earlier].vacant = common;
            } else if !one.is_empty() && !other.is_empty() {
                copies += hint.frequency;
            }
        }
        let first_piece = pieces.len();
        for (id, &Segment { points, value, vacant, .. }) in &*segments {
            if vacant.is_empty() || points.is_empty() {
                continue;
            }
            let colour = segments[shared.find(id)].vacant.first();
            let colour = colour.expect("segments are joined only if a colour suits them all");
            match pieces[first_piece..].last_mut() {
                Some(last)
                    if (last.points.end, last.colour, last.value)
                        == (points.start, colour, value) =>
                {
                    last.points.end = points.end;
                }
                _ => pieces.push(Piece { points, value, colour }),
            }
        }
        COPY * copies
    }
}

impl Segment {
    /// Leaves it only the points of its use or definition, and tells whether those have a register.
    #[inline]
    fn shorten(
        &mut self,
        assignment: &Assignment<'_>,
        reader: &mut Reader<'_>,
        colours: Colours,
        arrives: bool,
    ) -> bool {
        let duration = if self.is_optional && !arrives { 0 } else { u32::from(self.duration) };
        let points = Points::new(self.points.start, self.points.start + duration);
        // A segment that was empty anyway keeps its colours, to pass a register on to a tie.
        if self.points.end != points.end {
            let allowed = match duration {
                0 => Colours::EMPTY,
                _ => assignment.allowed(self.policy, colours),
            };
            (self.points, self.vacant) = (points, reader.vacant(points, allowed));
        }
        duration == 0 || !self.vacant.is_empty()
    }
}
