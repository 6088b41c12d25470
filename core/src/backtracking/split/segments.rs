//! Cuts a bundle at its blocks and marks, and links the cuts that the value flows between.

use super::{Head, Link, Segment, Splitter};
use crate::backtracking::View;
use crate::backtracking::lives::{Mark, Part};
use crate::backtracking::occupancy::Reader;
use crate::backtracking::palette::Colours;
use crate::util::{NONE, Span};
use regproof_lir::{Policy, Value};

/// What the cutting of one bundle reads.
struct Cutter<'a> {
    view: &'a View<'a>,
    reader: Reader<'a>,
    colours: Colours,
}

impl Splitter {
    /// Cuts `bundle` into segments. Unless it `is_global`, only the blocks that mention it get any.
    pub(super) fn cut(&mut self, view: &View<'_>, bundle: u32, colours: Colours, is_global: bool) {
        self.segments.clear();
        self.links.clear();
        self.latches.clear();
        let mut cutter = Cutter { view, reader: view.reader(), colours };
        for part in view.bundles.parts(bundle) {
            let (mut marks, mut node) = (view.bundles.marks_in(part), part.nodes.start);
            loop {
                if !is_global {
                    node = marks.first().map_or(part.nodes.end, |mark| mark.node);
                }
                if node == part.nodes.end {
                    break;
                }
                self.cut_block(&mut cutter, part, node, &mut marks);
                node += 1;
            }
        }
    }

    /// Cuts what `part` has of `node`, and takes the marks in it off the front of `marks`.
    #[inline(always)]
    fn cut_block(&mut self, cutter: &mut Cutter<'_>, part: &Part, node: u32, marks: &mut &[Mark]) {
        let Span { start: entry, end: exit } = cutter.view.timeline.block(node);
        if entry == exit {
            return;
        }
        let end = part.span.end.min(exit);
        let next = |marks: &[Mark]| marks.first().filter(|mark| mark.node == node).copied();
        let until_next = |start: u32, marks: &[Mark]| Span {
            start,
            end: next(marks).map_or(end, |mark| mark.position),
        };
        let blank = Segment::new(part.value, node);
        if part.span.start <= entry {
            self.entries[node as usize] = self.segments.len() as u32;
            self.add(
                cutter,
                Segment { span: until_next(entry, marks), head: Head::Entry, ..blank },
            );
        }
        while let Some(Mark { position, event, policy, hold, is_optional, .. }) = next(marks) {
            *marks = &marks[1..];
            let span = until_next(position, marks);
            self.add(
                cutter,
                Segment { span, head: Head::Mark(event), policy, hold, is_optional, ..blank },
            );
        }
        if end == exit {
            self.exits[node as usize] = self.segments.len() as u32 - 1;
        }
    }

    #[inline(always)]
    fn add(&mut self, cutter: &mut Cutter<'_>, segment: Segment) {
        let allowed = cutter.view.allowed(segment.policy, cutter.colours);
        let free = cutter.reader.vacant(segment.span, allowed);
        self.segments.push(Segment { free, ..segment });
        if free == 0 {
            self.cut_finer(cutter, allowed);
        }
    }

    /// No one register is vacant throughout the last segment. Cuts it up, if some are in turn.
    fn cut_finer(&mut self, cutter: &mut Cutter<'_>, mut allowed: Colours) {
        let first = self.segments.len() - 1;
        let whole = self.segments[first];
        let (mut last, entry) = (whole, cutter.view.timeline.block(whole.node).start);
        self.segments.truncate(first);
        loop {
            let (blocked, free) = cutter.reader.first_blocked(last.span, allowed);
            let Some(blocked) = blocked else {
                return self.segments.push(Segment { free, ..last });
            };
            // Moves come between steps, so the cut is where the blocked step reads.
            let cut = blocked.saturating_sub((blocked - entry + 1) % 2);
            if cut <= last.span.start {
                self.segments.truncate(first);
                return self.segments.push(whole);
            }
            self.segments.push(Segment { free, span: Span { end: cut, ..last.span }, ..last });
            let span = Span { start: cut, ..whole.span };
            (last, allowed) =
                (Segment { span, ..Segment::new(whole.value, whole.node) }, cutter.colours);
        }
    }

    pub(super) fn link(&mut self, view: &View<'_>) {
        let (flow, code) = (&view.intervals.flow, &view.intervals.code);
        for to in 0..self.segments.len() {
            let Segment { head: Head::Entry, node, value, .. } = self.segments[to] else {
                continue;
            };
            let (first, is_phi) = (self.links.len(), code.values[value.index()].node == node);
            for &number in flow.incoming(node as usize) {
                let edge = view.timeline.inflows[number as usize];
                let input = || code.before_phis(number as usize, node as usize, value);
                let is_foreign = is_phi && view.bundles.of(input()) != view.bundles.of(value);
                let from = if is_foreign { NONE } else { self.exits[edge.from as usize] };
                let link = Link { from, ..edge };
                self.links.push(link);
                if link.is_back && !is_foreign {
                    self.latches.push((link, to as u32));
                }
            }
            self.segments[to].links = Span::new(first, self.links.len());
        }
    }
}

impl Segment {
    #[inline]
    fn new(value: Value, node: u32) -> Self {
        Self {
            free: 0,
            span: Span::default(),
            links: Span::default(),
            value,
            node,
            head: Head::Pass,
            policy: Policy::Reg,
            hold: 0,
            is_optional: false,
            is_held: true,
            is_wanted: false,
            feeds: 0.0,
            need: 0.0,
            returning: 0.0,
            fresh: 1.0,
        }
    }
}
