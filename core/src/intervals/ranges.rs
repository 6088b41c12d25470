//! Each value's live ranges and chain of uses, in one backward pass.
//!
//! Step `s` has two positions: `2s`, for early writes and for reads, and `2s + 1`, for the other
//! writes and for late reads. Between two blocks only the differences of their live sets are
//! visited.

use super::LiveSet;
use super::code::{Access, Code};
use super::liveness::Liveness;
use crate::flow::Flow;
use crate::util::{NONE, Span, refill};
use regproof_lir::{Class, Value};

/// A value, as the pass sees it.
#[derive(Clone, Copy)]
struct Tail {
    /// The end of its range here, or 0 if it is not live.
    end: u32,
    /// The step whose read ends that range, or `NONE` if it outlives a block.
    last_reader: u32,
    class: Class,
}

#[derive(Clone, Copy)]
pub(crate) struct LiveRange {
    pub start: u32,
    pub end: u32,
    /// The value's next range, which has a lower number, or `NONE`.
    pub next: u32,
}

/// The heads of a value's two lists.
#[derive(Clone, Copy)]
pub(crate) struct Heads {
    pub range: u32,
    pub read: u32,
}

/// What comes after an operand.
#[derive(Clone, Copy)]
pub(crate) struct After {
    /// The number of the next operand that reads its value, or `NONE`.
    pub read: u32,
    /// Whether its value is dead once the instruction has ended.
    pub is_dead: bool,
}

/// How many values of a class are live in a loop.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pressure {
    /// At the fullest point.
    peak: u32,
    /// Throughout: those that are defined before it.
    through: u32,
}

impl Pressure {
    /// How many registers the values that the loop defines need at once.
    pub fn own(self) -> usize {
        (self.peak - self.through) as usize
    }
}

#[derive(Default)]
pub(crate) struct Ranges {
    pub ranges: Vec<LiveRange>,
    /// By value.
    pub heads: Vec<Heads>,
    /// By operand.
    pub after: Vec<After>,
    /// By value.
    tails: Vec<Tail>,
    /// By loop, then class.
    pressure: Vec<Pressure>,
    /// By class: how many values are live now, and the most in this block.
    counts: Vec<(u32, u32)>,
}

impl Ranges {
    pub fn build(&mut self, classes: usize, flow: &Flow, code: &Code, liveness: &Liveness) {
        self.ranges.clear();
        refill(&mut self.heads, code.values.len(), Heads { range: NONE, read: NONE });
        self.tails.clear();
        self.tails.extend(code.values.iter().map(|info| Tail {
            end: 0,
            last_reader: NONE,
            class: info.class,
        }));
        refill(&mut self.after, code.mentions.len(), After { read: NONE, is_dead: true });
        refill(&mut self.pressure, flow.loops.len() * classes, Pressure::default());
        refill(&mut self.counts, classes, (0, 0));
        let nothing = LiveSet::default();
        for node in (0..flow.nodes.len()).rev() {
            let steps = code.nodes[node].steps;
            let below = liveness.live_in.get(node + 1).unwrap_or(&nothing);
            below.differences(&liveness.live_out(flow, node), |crossing, is_live_out| {
                match code.crossing[crossing as usize] {
                    value if is_live_out => self.open(value, 2 * steps.end, NONE),
                    value => self.close(value, 2 * steps.end),
                }
            });
            self.counts.iter_mut().for_each(|(live, peak)| *peak = *live);
            for edge in flow.nodes[node].edges.range() {
                code.phi_inputs(edge)
                    .iter()
                    .for_each(|&input| self.open(input, 2 * steps.end, NONE));
            }
            for (number, step) in steps.range().zip(&code.steps[steps.range()]).rev() {
                self.step(code, number as u32, step.operands);
            }
            for &phi in code.phis(node) {
                if self.tails[phi.index()].end != 0 {
                    self.close(phi, 2 * steps.start);
                }
            }
            self.note_pressure(flow, node);
        }
    }

    /// The ranges of `value`, in order.
    #[inline]
    pub fn of(&self, value: Value) -> impl Iterator<Item = Span> + Clone {
        let first = self.ranges.get(self.heads[value.index()].range as usize);
        std::iter::successors(first, |range| self.ranges.get(range.next as usize))
            .map(|range| Span { start: range.start, end: range.end })
    }

    /// Whether `value` is live anywhere. Only an unused phi, or a value that is absent, is not.
    #[inline]
    pub fn is_ever_live(&self, value: Value) -> bool {
        self.heads[value.index()].range != NONE
    }

    pub fn pressure(&self, in_loop: usize, class: Class) -> Pressure {
        self.pressure[in_loop * self.counts.len() + class.index()]
    }

    #[inline]
    fn step(&mut self, code: &Code, step: u32, operands: Span) {
        let mentions = operands.range().zip(&code.mentions[operands.range()]);
        for (at, mention) in mentions.clone().filter(|(_, mention)| mention.writes()) {
            let (value, is_late) = (mention.value, mention.access == Access::Write);
            let is_dead = self.tails[value.index()].end == 0;
            self.after[at] = After { read: self.heads[value.index()].read, is_dead };
            self.open(value, 2 * step + 2, step);
            self.close(value, 2 * step + u32::from(is_late));
        }
        for (at, mention) in mentions.rev().filter(|(_, mention)| mention.reads()) {
            let (value, is_late) = (mention.value, mention.access == Access::LateRead);
            self.open(value, 2 * step + 1 + u32::from(is_late), step);
            let read = std::mem::replace(&mut self.heads[value.index()].read, at as u32);
            self.after[at] = After { read, is_dead: self.tails[value.index()].last_reader == step };
        }
    }

    /// Makes `value` live from here up to `end`, at least.
    #[inline]
    fn open(&mut self, value: Value, end: u32, reader: u32) {
        let tail = &mut self.tails[value.index()];
        if tail.end == 0 {
            tail.last_reader = reader;
            let (live, peak) = &mut self.counts[tail.class.index()];
            *live += 1;
            *peak = (*peak).max(*live);
        }
        tail.end = tail.end.max(end);
    }

    #[inline]
    fn close(&mut self, value: Value, start: u32) {
        let (tail, head) = (&mut self.tails[value.index()], &mut self.heads[value.index()].range);
        let end = std::mem::take(&mut tail.end);
        self.counts[tail.class.index()].0 -= 1;
        match self.ranges.get_mut(*head as usize) {
            Some(next) if next.start == end => next.start = start,
            _ => {
                self.ranges.push(LiveRange { start, end, next: *head });
                *head = self.ranges.len() as u32 - 1;
            }
        }
    }

    fn note_pressure(&mut self, flow: &Flow, node: usize) {
        let (in_loop, classes) = (flow.nodes[node].in_loop as usize, self.counts.len());
        let Some(around) = flow.loops.get(in_loop) else { return };
        for (class, &(live, peak)) in self.counts.iter().enumerate() {
            let own = &mut self.pressure[in_loop * classes + class];
            *own = Pressure { peak: own.peak.max(peak), through: live };
            let peak = own.peak;
            if around.nodes.start as usize == node && around.parent != NONE {
                let outer = &mut self.pressure[around.parent as usize * classes + class];
                outer.peak = outer.peak.max(peak);
            }
        }
    }
}
