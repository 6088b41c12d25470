//! Gives registers to the held segments, and finds what the result costs.
//!
//! Neighbours are joined, hottest first, as long as some register is vacant in all of them. So the
//! copies between registers land on the coldest edges.

use super::{Head, Obstacle, Segment, Splitter};
use crate::backtracking::View;
use crate::backtracking::lives::{Event, reload_cost};
use crate::backtracking::occupancy::{Piece, Reader};
use crate::backtracking::palette::{Colour, Colours};
use crate::cost::{COPY, LOAD, STORE};
use crate::util::{Span, find};
use regproof_lir::{Policy, Value};
use std::cmp::Reverse;

/// A copy that is saved if two segments share a register, and it is one of `colours`.
#[derive(Clone, Copy)]
struct Wish {
    frequency: f32,
    segments: [u32; 2],
    colours: Colours,
}

#[derive(Default)]
pub(super) struct Wishes {
    open: Vec<Wish>,
    /// By segment: union-find over those that share a register.
    parents: Vec<u32>,
}

impl Wishes {
    pub fn reset(&mut self, segments: usize) {
        self.parents.clear();
        self.parents.extend(0..segments as u32);
    }

    /// Wishes for `segment` to have one of `colours`.
    #[inline]
    pub fn hint(&mut self, segment: u32, colours: Colours, frequency: f32) {
        if colours != 0 {
            self.open.push(Wish { frequency, segments: [segment; 2], colours });
        }
    }

    /// Wishes for two segments to share. Where they have the same choice, they do at once.
    #[inline(always)]
    fn pair(&mut self, all: &[Segment], segments: [u32; 2], frequency: f32) {
        if all[segments[0] as usize].free == all[segments[1] as usize].free {
            let (earlier, later) = roots(&mut self.parents, segments);
            self.parents[later] = earlier as u32;
        } else {
            self.open.push(Wish { frequency, segments, colours: Colours::MAX });
        }
    }
}

#[inline]
fn roots(parents: &mut [u32], segments: [u32; 2]) -> (usize, usize) {
    (find(parents, segments[0]) as usize, find(parents, segments[1]) as usize)
}

impl Splitter {
    /// Lists the wishes and the obstacles, cuts each segment that is not held down to what its own
    /// step needs, and returns the cost of the loads and stores.
    pub(super) fn survey(&mut self, view: &View<'_>, colours: Colours) -> f32 {
        let (mut cost, mut reader) = (0.0, view.reader());
        for at in 0..self.segments.len() {
            let own = &self.segments[at];
            let frequency = view.intervals.flow.nodes[own.node as usize].frequency;
            if own.free == 0 {
                self.obstacles
                    .push(Obstacle { span: own.span, cost: frequency * (STORE + LOAD * own.need) });
            }
            let (value, mut loads) =
                (own.value, if own.is_held { 0.0 } else { own.feeds * frequency });
            if own.head == Head::Entry {
                let (missing, stores) = self.survey_entry(at);
                loads += missing;
                cost += STORE * stores;
            } else {
                loads += frequency * self.survey_step(view, &mut reader, at, colours, frequency);
            }
            if loads > 0.0 {
                cost += loads * reload_cost(view.intervals, value);
            }
        }
        cost + self.stores(view)
    }

    /// Returns how often the edges into an entry load the value, and store another bundle's.
    #[inline]
    fn survey_entry(&mut self, at: usize) -> (f32, f32) {
        let (Segment { links, is_held, .. }, mut loads, mut stores) = (self.segments[at], 0.0, 0.0);
        if !is_held {
            self.segments[at].free = 0;
        }
        for link in &self.links[links.range()] {
            match (self.segments.get(link.from as usize), is_held) {
                (Some(before), true) if before.is_held => {
                    self.wishes.pair(&self.segments, [link.from, at as u32], link.frequency);
                }
                (Some(_), true) => loads += link.frequency,
                (Some(before), false) if before.is_held => {
                    *self.leaving.entry(before.value) += link.frequency;
                }
                (None, false) => stores += link.frequency,
                _ => {}
            }
        }
        (loads, stores)
    }

    /// For a segment that starts at a step: returns how many loads that costs.
    #[inline]
    fn survey_step(
        &mut self,
        view: &View<'_>,
        reader: &mut Reader<'_>,
        at: usize,
        colours: Colours,
        frequency: f32,
    ) -> f32 {
        let arrives = self.segments[at].continues() && self.segments[at - 1].is_held;
        let own = &mut self.segments[at];
        let mut loads = u8::from(own.head == Head::Mark(Event::Read) && !arrives);
        if !own.is_held {
            let is_written = matches!(own.head, Head::Mark(Event::Write | Event::TiedWrite));
            if own.span.len() > usize::from(own.hold) && (arrives || is_written) {
                *self.leaving.entry(own.value) += frequency;
            }
            // If the step gets no register here, the walk will evict some other value for it.
            loads += u8::from(!own.shorten(view, reader, colours, arrives));
        }
        let (Segment { head, policy, span, .. }, at) = (*own, at as u32);
        let is_tied = head == Head::Mark(Event::TiedWrite)
            && at
                .checked_sub(1)
                .is_some_and(|at| self.segments[at as usize].span.end == span.start);
        if arrives || is_tied {
            self.wishes.pair(&self.segments, [at - 1, at], frequency);
        }
        if let Policy::Fixed(reg) = policy {
            self.wishes.hint(at - u32::from(arrives), view.palette.of_reg(reg), frequency);
        }
        f32::from(loads)
    }

    /// Each value is stored where it leaves its register, or else at its definition.
    fn stores(&mut self, view: &View<'_>) -> f32 {
        let (flow, code) = (&view.intervals.flow, &view.intervals.code);
        let stored = self.leaving.entries().iter().filter(|entry| !code.is_constant(entry.0));
        let defined = |value: Value| flow.nodes[code.values[value.index()].node as usize].frequency;
        let sum: f32 = stored.map(|&(value, leaving)| leaving.min(defined(value))).sum();
        self.leaving.clear();
        STORE * sum
    }

    /// Grants the wishes that it can, lists the pieces, and returns the cost of the copies.
    pub(super) fn colour(&mut self) -> f32 {
        let Self { segments, wishes: Wishes { open, parents }, pieces, .. } = self;
        open.sort_by_key(|wish| Reverse(wish.frequency.to_bits()));
        let mut copies = 0.0;
        for wish in open.drain(..) {
            let (earlier, later) = roots(parents, wish.segments);
            let (one, other) = (segments[earlier].free, segments[later].free);
            if one & other & wish.colours != 0 {
                parents[later] = earlier as u32;
                segments[earlier].free = one & other & wish.colours;
            } else if one != 0 && other != 0 {
                copies += wish.frequency;
            }
        }
        let own = pieces.len();
        for (at, &Segment { span, value, free, .. }) in (0..).zip(&*segments) {
            if free == 0 || span.is_empty() {
                continue;
            }
            let colour = segments[find(parents, at) as usize].free.trailing_zeros() as Colour;
            match pieces[own..].last_mut() {
                Some(last)
                    if (last.span.end, last.colour, last.value) == (span.start, colour, value) =>
                {
                    last.span.end = span.end;
                }
                _ => pieces.push(Piece { span, value, colour }),
            }
        }
        COPY * copies
    }
}

impl Segment {
    /// Leaves it only the positions of its mark, and tells whether they have a register.
    #[inline]
    fn shorten(
        &mut self,
        view: &View<'_>,
        reader: &mut Reader<'_>,
        colours: Colours,
        arrives: bool,
    ) -> bool {
        let hold = if self.is_optional && !arrives { 0 } else { u32::from(self.hold) };
        let span = Span { start: self.span.start, end: self.span.start + hold };
        // A segment that was empty anyway keeps its colours, to pass a register on to a tie.
        if self.span.end != span.end {
            let allowed = if hold == 0 { 0 } else { view.allowed(self.policy, colours) };
            (self.span, self.free) = (span, reader.vacant(span, allowed));
        }
        hold == 0 || self.free != 0
    }
}
