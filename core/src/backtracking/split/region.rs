//! Chooses the segments that are *held* in some register.
//!
//! A segment with no vacant register, for a call or for pressure, is in memory. After one, the
//! value is loaded at its next read, or on the edges into a join or a loop if that runs less often
//! than the loads that it saves. It is held only as far as a read may follow. This approximates a
//! minimum cut in a few passes.

use super::{Head, Segment, Splitter};
use crate::backtracking::lives::Event;
use crate::backtracking::tuning;

impl Splitter {
    pub(super) fn choose_region(&mut self) {
        if !self.latches.is_empty() {
            self.solve_loops();
        }
        self.spread_need();
        self.decide();
        if self.latches.iter().any(|(link, _)| !self.brings(link)) {
            self.decide();
        }
        self.trim();
    }

    /// Finds the need at each loop's header, and hands it to the latches. A trip either reads the
    /// value, loses it, or returns with it untouched, to face the same odds again.
    fn solve_loops(&mut self) {
        for (link, _) in &self.latches {
            self.segments[link.from as usize].returning += link.chance;
        }
        self.spread_need();
        let headers = self.latches.iter().map(|&(_, header)| &self.segments[header as usize]);
        self.needs.clear();
        self.needs.extend(headers.map(Segment::need_at_start));
        self.segments.iter_mut().for_each(|own| (own.need, own.returning) = (own.feeds, 0.0));
        for ((link, _), need) in self.latches.iter().zip(&self.needs) {
            self.segments[link.from as usize].need += link.chance * need;
        }
    }

    /// Passes the needs backward, along all but back edges.
    fn spread_need(&mut self) {
        for at in (0..self.segments.len()).rev() {
            let own = &mut self.segments[at];
            let links = &self.links[own.links.range()];
            if links.last().is_some_and(|link| link.is_back) && own.returning > 0.0 {
                own.fresh = (1.0 - own.returning).max(own.need).max(f32::EPSILON);
                (own.need, own.returning) = (own.need / own.fresh, 0.0);
            }
            let need = own.need_at_start();
            let returning = if own.is_clear() { own.returning } else { 0.0 };
            if own.continues() {
                let before = &mut self.segments[at - 1];
                (before.need, before.returning) = (need, returning);
            }
            for link in links {
                if let Some(before) = self.segments[..at].get_mut(link.from as usize) {
                    before.need += link.chance * need;
                    before.returning += link.chance * returning;
                }
            }
        }
    }

    /// A forward pass. It takes a latch to be as the last pass left it, and at first to be held.
    fn decide(&mut self) {
        for at in 0..self.segments.len() {
            let own = &self.segments[at];
            self.segments[at].is_held = own.free != 0
                && own.need > 0.0
                && match own.head {
                    Head::Entry => self.is_worth_entering(own),
                    Head::Pass => self.segments[at - 1].is_held,
                    Head::Mark(event) => event != Event::HomeWrite,
                };
        }
    }

    /// Whether the loads on the edges that lack the value cost less than those that they save.
    #[inline]
    fn is_worth_entering(&self, own: &Segment) -> bool {
        let links = &self.links[own.links.range()];
        if let [only] = links {
            return self.brings(only);
        }
        let (mut all, mut forward, mut missing) = (0.0, 0.0, 0.0);
        for link in links {
            all += link.frequency;
            forward += if link.is_back { 0.0 } else { link.frequency };
            missing += if self.brings(link) { 0.0 } else { link.frequency };
        }
        missing < tuning::JOIN_BIAS * own.need.min(1.0) * (all * own.fresh).max(forward)
    }

    /// Gives up the segments that lead only to memory.
    fn trim(&mut self) {
        for &(link, header) in &self.latches {
            self.segments[link.from as usize].is_wanted |= self.segments[header as usize].is_held;
        }
        for at in (0..self.segments.len()).rev() {
            let own = &mut self.segments[at];
            own.is_held &= own.is_wanted;
            let (links, is_wanted) =
                (own.links, own.is_held || own.head == Head::Mark(Event::Read));
            if own.continues() {
                self.segments[at - 1].is_wanted = is_wanted;
            } else if is_wanted {
                for link in &self.links[links.range()] {
                    if let Some(before) = self.segments.get_mut(link.from as usize) {
                        before.is_wanted = true;
                    }
                }
            }
        }
    }
}

impl Segment {
    /// Whether a value that is held at its start can pass through it untouched.
    #[inline]
    fn is_clear(&self) -> bool {
        matches!(self.head, Head::Entry | Head::Pass) & (self.free != 0)
    }

    #[inline]
    fn need_at_start(&self) -> f32 {
        let passing = if self.is_clear() { self.need } else { 0.0 };
        if self.head == Head::Mark(Event::Read) { 1.0 } else { passing }
    }
}
