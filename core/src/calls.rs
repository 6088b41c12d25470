//! Where the calls are, and how much each value has to gain from a register that survives them.

use crate::cost::{LOAD, STORE};
use crate::intervals::Intervals;
use crate::util::{Span, refill};
use regproof_lir::{Machine, Policy, RegKind, RegSet};

/// A step that destroys most of the volatile registers.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub step: u32,
    /// Whether it leaves no register at all, as a call that may throw does.
    pub is_total: bool,
    /// The registers of its fixed inputs.
    pub arguments: RegSet,
}

#[derive(Default)]
pub(crate) struct Calls {
    calls: Vec<Call>,
    /// By node, in `calls`.
    by_node: Vec<Span>,
    /// The registers that not every call destroys.
    pub sheltered: RegSet,
    /// By step: how often the calls before it run. Total ones are left out: nothing shelters there.
    before: Vec<f64>,
    /// The same for total calls, by node.
    total_before: Vec<f64>,
    /// By live range: how often the calls in its value's later ranges run.
    beyond: Vec<f32>,
    /// By operand: how often it and its value's later reads run.
    reads: Vec<f32>,
}

impl Calls {
    pub fn find(&mut self, machine: &Machine, intervals: &Intervals) {
        let Intervals { flow, code, .. } = intervals;
        let volatile = machine.regs_of_kind(RegKind::Volatile);
        let all = volatile | machine.regs_of_kind(RegKind::Saved);
        self.calls.clear();
        refill(&mut self.by_node, flow.nodes.len(), Span::default());
        self.sheltered = RegSet::EMPTY;
        for &(step, clobbers) in &code.clobbers {
            let (mut destroyed, mut arguments) = (machine.overlaps_of(clobbers), RegSet::EMPTY);
            for operand in &code.operands[code.steps[step as usize].operands.range()] {
                match operand.policy() {
                    Policy::Fixed(reg) if operand.role().is_input() => arguments.insert(reg),
                    Policy::Fixed(reg) => destroyed |= machine.overlaps(reg),
                    _ => {}
                }
            }
            if 2 * (destroyed & volatile).len() > volatile.len() {
                self.sheltered |= all - destroyed;
                self.calls.push(Call { step, is_total: (all - destroyed).is_empty(), arguments });
                let own = &mut self.by_node[code.steps[step as usize].node as usize];
                *own = Span::new(self.calls.len() - 1 - own.len(), self.calls.len());
            }
        }
        if !self.calls.is_empty() {
            self.sum_calls(intervals);
            self.sum_reads(intervals);
        }
    }

    fn sum_calls(&mut self, intervals: &Intervals) {
        let Intervals { flow, code, ranges, .. } = intervals;
        let node_of = |step: u32| code.steps[step as usize].node as usize;
        refill(&mut self.before, code.steps.len() + 1, 0.0);
        refill(&mut self.total_before, flow.nodes.len() + 1, 0.0);
        for call in &self.calls {
            let node = node_of(call.step);
            let sum = if call.is_total {
                &mut self.total_before[node + 1]
            } else {
                &mut self.before[call.step as usize + 1]
            };
            *sum += f64::from(flow.nodes[node].frequency);
        }
        for sums in [&mut self.before, &mut self.total_before] {
            let mut sum = 0.0;
            for entry in sums {
                sum += *entry;
                *entry = sum;
            }
        }
        self.beyond.clear();
        for range in &ranges.ranges {
            let next = ranges.ranges.get(range.next as usize).map_or(0.0, |next| {
                self.among(Span { start: next.start / 2, end: next.end / 2 })
                    + self.beyond[range.next as usize]
            });
            self.beyond.push(next);
        }
    }

    fn sum_reads(&mut self, intervals: &Intervals) {
        let Intervals { flow, code, ranges, .. } = intervals;
        refill(&mut self.reads, code.mentions.len(), 0.0);
        for (node, own) in code.nodes.iter().enumerate().rev() {
            for at in own.operands.range().rev() {
                let later = self.reads.get(ranges.after[at].read as usize).copied().unwrap_or(0.0);
                let is_free = code.operands[at].role().is_snapshot();
                self.reads[at] = later + if is_free { 0.0 } else { flow.nodes[node].frequency };
            }
        }
    }

    #[inline]
    pub fn in_node(&self, node: usize) -> &[Call] {
        &self.calls[self.by_node[node].range()]
    }

    /// How often the calls among `steps` run, leaving out total ones.
    #[inline]
    pub fn among(&self, steps: Span) -> f32 {
        if self.calls.is_empty() || steps.end <= steps.start {
            return 0.0;
        }
        (self.before[steps.end as usize] - self.before[steps.start as usize]) as f32
    }

    /// How often the total calls in `nodes` run.
    pub fn total_among(&self, nodes: Span) -> f32 {
        if self.calls.is_empty() {
            return 0.0;
        }
        (self.total_before[nodes.end as usize] - self.total_before[nodes.start as usize]) as f32
    }

    /// How often a value that is in live range `range` at `step` has yet to cross a call.
    #[inline]
    pub fn ahead(&self, intervals: &Intervals, range: u32, step: u32) -> f32 {
        match intervals.ranges.ranges.get(range as usize) {
            Some(own) if !self.calls.is_empty() => {
                self.among(Span { start: step, end: own.end / 2 }) + self.beyond[range as usize]
            }
            _ => 0.0,
        }
    }

    /// What a value saves in shelter, if it crosses calls this often and is read next by `read`.
    /// It would be stored once, and loaded after each call or for each read, whichever is rarer.
    #[inline]
    pub fn saving(&self, crossings: f32, read: u32, frequency: f32) -> f32 {
        let reads = self.reads.get(read as usize).copied().unwrap_or(0.0);
        LOAD * crossings.min(reads) + STORE * crossings.min(frequency)
    }
}
