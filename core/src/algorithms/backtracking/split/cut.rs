//! Cuts a bundle into segments, and links those that the value flows between.

use super::splitter::{BackEdge, Link, Segment, Splitter, Start};
use crate::algorithms::backtracking::assignment::Assignment;
use crate::algorithms::backtracking::bundles::BundleId;
use crate::algorithms::backtracking::occupancy::Reader;
use crate::algorithms::backtracking::palette::Colours;
use crate::algorithms::backtracking::ranges::{UseDef, ValueRange};
use crate::algorithms::backtracking::timeline::{Points, ProgPoint};
use crate::collections::Span;
use crate::entities::BlockId;
use crate::intervals::Analyses;

/// What the cutting of one bundle reads.
struct Cutter<'a> {
    assignment: &'a Assignment<'a>,
    reader: Reader<'a>,
    colours: Colours,
}

impl Splitter {
    /// Unless it may go `across_blocks`, only the blocks that use or define `bundle` get segments.
    pub(super) fn cut(
        &mut self,
        assignment: &Assignment<'_>,
        bundle: BundleId,
        colours: Colours,
        across_blocks: bool,
    ) {
        self.segments.clear();
        self.links.clear();
        self.back_edges.clear();
        let mut cutter = Cutter { assignment, reader: assignment.reader(), colours };
        for range in assignment.bundles.ranges(bundle) {
            let (mut use_defs, mut block) =
                (assignment.bundles.use_defs_in(range), range.blocks.start);
            loop {
                if !across_blocks {
                    block = use_defs.first().map_or(range.blocks.end, |next| next.block);
                }
                if block == range.blocks.end {
                    break;
                }
                self.cut_block(&mut cutter, range, block, &mut use_defs);
                block = block + 1;
            }
        }
    }

    /// Cuts what `range` has of `block`, and takes those in it off the front of `use_defs`.
    #[inline(always)]
    fn cut_block(
        &mut self,
        cutter: &mut Cutter<'_>,
        range: &ValueRange,
        block: BlockId,
        use_defs: &mut &[UseDef],
    ) {
        let Points { start: entry, end: exit } = cutter.assignment.timeline.block(block);
        let Analyses { code, intervals, .. } = cutter.assignment.analyses;
        if entry == exit || intervals.is_bridged_hole(code, range.value, block) {
            return;
        }
        let end = range.points.end.min(exit);
        let next = |use_defs: &[UseDef]| use_defs.first().filter(|it| it.block == block).copied();
        let until_next = |start: ProgPoint, use_defs: &[UseDef]| {
            Points::new(start, next(use_defs).map_or(end, |next| next.point))
        };
        let blank = Segment::new(range.value, block);
        if range.points.start <= entry {
            self.entries[block] = self.segments.next_key();
            let points = until_next(entry, use_defs);
            self.add(cutter, Segment { points, start: Start::BlockEntry, ..blank });
        }
        while let Some(UseDef { point, kind, policy, duration, is_optional, .. }) = next(use_defs) {
            *use_defs = &use_defs[1..];
            let (points, start) = (until_next(point, use_defs), Start::UseDef(kind));
            self.add(cutter, Segment { points, start, policy, duration, is_optional, ..blank });
        }
        if end == exit {
            self.exits[block] = self.segments.next_key() - 1;
        }
    }

    #[inline(always)]
    fn add(&mut self, cutter: &mut Cutter<'_>, segment: Segment) {
        let allowed = cutter.assignment.allowed(segment.policy, cutter.colours);
        let vacant = cutter.reader.vacant(segment.points, allowed);
        let id = self.segments.push(Segment { vacant, ..segment });
        if vacant.is_empty() && cut_finer(cutter, &self.segments[id], allowed, &mut self.finer) {
            self.segments[id] = self.finer[0];
            self.segments.extend(self.finer[1..].iter().copied());
        }
    }

    /// Gives each segment at a block's entry its incoming edges.
    pub(super) fn link(&mut self, assignment: &Assignment<'_>) {
        let (Analyses { cfg, code, frequencies, .. }, bundles) =
            (assignment.analyses, assignment.bundles);
        for (to, segment) in self.segments.iter_mut() {
            let Segment { start: Start::BlockEntry, block, value, .. } = *segment else { continue };
            let (first, is_phi) = (self.links.len(), code.values[value].is_defined_in(block));
            for &id in cfg.in_edges(block) {
                let edge = cfg.edges[id];
                let is_foreign =
                    is_phi && bundles.of(code.phi_translate(id, block, value)) != bundles.of(value);
                let from = (!is_foreign).then(|| self.exits[edge.from]);
                let (probability, frequency, is_back) =
                    (edge.probability, frequencies.edge(edge), edge.is_back());
                self.links.push(Link { from: from.into(), probability, frequency, is_back });
                if let (true, Some(from)) = (is_back, from) {
                    self.back_edges.push(BackEdge { from, header: to, probability });
                }
            }
            segment.links = Span::new(first, self.links.len());
        }
    }

    /// A phi of another bundle counts as a use of its input, and each prefers the other's register.
    pub(super) fn add_affinities(&mut self, assignment: &Assignment<'_>, bundle: BundleId) {
        let Analyses { cfg, frequencies, .. } = assignment.analyses;
        for affinity in assignment.bundles.affinities(bundle) {
            let edge = cfg.edges[affinity.edge];
            let segment = if affinity.is_input {
                let exit = &mut self.segments[self.exits[edge.from]];
                exit.feeds_phi += edge.probability;
                (exit.reaches_use, exit.is_useful) = (exit.feeds_phi, true);
                self.exits[edge.from]
            } else {
                self.entries[edge.to]
            };
            self.hint(segment, assignment.partner_colour(affinity), frequencies.edge(edge));
        }
    }
}

/// No one register is vacant throughout `whole`. If several are in turn, this cuts it into `parts`
/// that each have one, and returns true.
fn cut_finer(
    cutter: &mut Cutter<'_>,
    whole: &Segment,
    mut allowed: Colours,
    parts: &mut Vec<Segment>,
) -> bool {
    let (mut rest, entry) = (*whole, cutter.assignment.timeline.block(whole.block).start);
    parts.clear();
    loop {
        let (blocked, vacant) = cutter.reader.first_blocked(rest.points, allowed);
        let Some(blocked) = blocked else {
            parts.push(Segment { vacant, ..rest });
            return true;
        };
        // Moves come between instructions, so the cut is where the blocked one reads: an odd number
        // of points after the block's entry.
        let past_read = (blocked - entry + 1) % 2;
        if blocked <= rest.points.start + past_read {
            return false;
        }
        let cut = blocked - past_read;
        parts.push(Segment { vacant, points: Points::new(rest.points.start, cut), ..rest });
        let points = Points::new(cut, whole.points.end);
        (rest, allowed) =
            (Segment { points, ..Segment::new(whole.value, whole.block) }, cutter.colours);
    }
}
