//! What each value asks of a register: where it is live, and where it is written and read.
//!
//! A fixed operand's register is reserved for it, and a tied input is read from its output's
//! register. So neither needs a register of its own during its step: a part that ends in such a
//! read stops short of it, a fixed output's starts after its step, and a tied output's at the read.

use super::timeline::Timeline;
use crate::cost::{LOAD, REMATERIALIZATION, STORE};
use crate::intervals::Intervals;
use crate::intervals::code::Access;
use crate::util::{NONE, Span, refill};
use regproof_lir::{Policy, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Event {
    Write,
    /// A write to the register of an input.
    TiedWrite,
    /// A write to memory.
    HomeWrite,
    Read,
}

/// A step that writes a value, or has a use for it in a register.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub position: u32,
    pub node: u32,
    /// What it costs if the value is in memory before and after.
    pub gain: f32,
    pub policy: Policy,
    pub event: Event,
    /// For how many positions the step itself needs a register of the value's own.
    pub hold: u8,
    /// Whether the step can as well do without.
    pub is_optional: bool,
}

impl Mark {
    /// Where its step stops needing a register.
    #[inline]
    pub fn end(&self) -> u32 {
        self.position + u32::from(self.hold)
    }
}

/// One live range of one value.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub span: Span,
    pub nodes: Span,
    pub value: Value,
    pub marks: Span,
}

#[derive(Default)]
pub(super) struct Lives {
    /// By value, in `parts`.
    by_value: Vec<Span>,
    parts: Vec<Part>,
    pub marks: Vec<Mark>,
    /// By value: the operand that writes it, or `NONE`.
    writers: Vec<u32>,
}

/// What it costs to bring `value` into a register.
#[inline]
pub(super) fn reload_cost(intervals: &Intervals, value: Value) -> f32 {
    if intervals.code.is_constant(value) { REMATERIALIZATION } else { LOAD }
}

impl Lives {
    pub fn build(&mut self, intervals: &Intervals, timeline: &Timeline) {
        let code = &intervals.code;
        refill(&mut self.writers, code.values.len(), NONE);
        for (at, mention) in (0..).zip(&code.mentions).filter(|(_, mention)| mention.writes()) {
            self.writers[mention.value.index()] = at;
        }
        self.by_value.clear();
        self.parts.clear();
        self.marks.clear();
        for value in (0..code.values.len() as u32).map(Value::new) {
            let first = self.parts.len();
            self.add(intervals, timeline, value);
            self.by_value.push(Span::new(first, self.parts.len()));
        }
    }

    #[inline]
    pub fn of(&self, value: Value) -> &[Part] {
        &self.parts[self.by_value[value.index()].range()]
    }

    #[inline]
    fn add(&mut self, intervals: &Intervals, timeline: &Timeline, value: Value) {
        let Intervals { code, ranges, .. } = intervals;
        let first_part = self.parts.len();
        let (mut writer, mut read) =
            (self.writers[value.index()], ranges.heads[value.index()].read);
        for range in ranges.of(value) {
            let (mut span, nodes) = timeline.locate(&code.steps, range);
            let first = self.marks.len();
            if writer != NONE {
                let mark =
                    write_mark(intervals, timeline, std::mem::replace(&mut writer, NONE) as usize);
                span.start = mark.position;
                self.marks.push(mark);
            }
            while let Some(mention) = code.mentions.get(read as usize)
                && 2 * mention.step < range.end
            {
                self.add_read(intervals, timeline, read as usize, first);
                read = ranges.after[read as usize].read;
            }
            if let [.., last] = self.marks[first..]
                && (last.event, last.hold, last.position + 1) == (Event::Read, 0, span.end)
            {
                span.end = last.position;
            }
            let marks = Span::new(first, self.marks.len());
            match &mut self.parts[first_part..] {
                // Only lone jumps lie between the two, or in this one.
                [.., last]
                    if last.span.end == span.start
                        && last.span.end == timeline.block(last.nodes.end - 1).end =>
                {
                    (last.span.end, last.nodes.end, last.marks.end) =
                        (span.end, nodes.end, marks.end);
                }
                [_, ..] if span.len() + marks.len() == 0 => {}
                _ => self.parts.push(Part { span, nodes, value, marks }),
            }
        }
    }

    /// Adds a mark for operand `at`, or merges it with that of its step, if one is after `first`.
    #[inline]
    fn add_read(&mut self, intervals: &Intervals, timeline: &Timeline, at: usize, first: usize) {
        let Intervals { flow, code, .. } = intervals;
        let (operand, mention) = (code.operands[at], code.mentions[at]);
        let (policy, node) = (operand.policy(), code.steps[mention.step as usize].node);
        if operand.role().is_snapshot() || policy == Policy::Stack {
            return;
        }
        let hold = match policy {
            Policy::Fixed(_) | Policy::Out(_) => 0,
            _ if mention.access == Access::LateRead => 2,
            _ => u8::from(mention.tie == NONE),
        };
        let position = timeline.read(mention.step, node);
        let gain = reload_cost(intervals, mention.value) * flow.nodes[node as usize].frequency;
        // A constant has no slot to be read from.
        let is_optional = policy == Policy::Any && !code.is_constant(mention.value);
        let mark = Mark { position, node, gain, policy, event: Event::Read, hold, is_optional };
        match &mut self.marks[first..] {
            [.., last] if last.position == position && last.event == Event::Read => {
                // An early read can share the register of any other read.
                let is_optional = is_optional && last.is_optional;
                if last.hold == 1 || hold == 2 {
                    *last = mark;
                }
                last.is_optional = is_optional;
            }
            _ => self.marks.push(mark),
        }
    }
}

#[inline]
fn write_mark(intervals: &Intervals, timeline: &Timeline, at: usize) -> Mark {
    let Intervals { flow, code, .. } = intervals;
    let mention = code.mentions[at];
    let node = code.steps[mention.step as usize].node;
    let (is_tied, read) = (mention.tie != NONE, timeline.read(mention.step, node));
    let policy = code.operands[if is_tied { mention.tie as usize } else { at }].policy();
    let (event, position) = match policy {
        Policy::Fixed(_) => (Event::Write, read + 2),
        Policy::Stack | Policy::Arg(_) => (Event::HomeWrite, read + 2),
        _ if is_tied => (Event::TiedWrite, read),
        _ => (Event::Write, read + u32::from(mention.access == Access::Write)),
    };
    let is_free = code.is_constant(mention.value) || event == Event::HomeWrite;
    let gain = if is_free { 0.0 } else { STORE * flow.nodes[node as usize].frequency };
    let is_optional = !is_tied && (policy == Policy::Any || code.is_constant(mention.value));
    Mark { position, node, gain, policy, event, hold: (read + 2 - position) as u8, is_optional }
}
