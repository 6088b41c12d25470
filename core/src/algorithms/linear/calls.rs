//! Where the calls are, and how many each value has yet to cross.

use crate::collections::{IdRange, Span, Table};
use crate::entities::{BlockId, InstId, RangeId};
use crate::intervals::{Analyses, LiveIntervals};
use cranelift_entity::PrimaryMap;
use regproof_lir::{Policy, RegKind, RegSet};

/// An instruction that destroys most of the caller-saved registers.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub inst: InstId,
    /// Whether it preserves no register at all, as a call that may throw does.
    pub is_total: bool,
    /// Whether it, or an earlier call of its block, is total.
    pub follows_total: bool,
    /// The registers of its fixed inputs.
    pub arguments: RegSet,
}

#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<Call>,
    by_block: PrimaryMap<BlockId, Span>,
    /// The registers that some call preserves.
    pub preserved: RegSet,
    /// Prefix sums of the calls' frequencies. Total calls are apart, as no register helps there.
    partial_before: PrimaryMap<InstId, f64>,
    total_before: PrimaryMap<BlockId, f64>,
    /// How often the calls run that a range's value crosses in its later ranges.
    after_range: PrimaryMap<RangeId, f32>,
}

impl Calls {
    pub fn build(&mut self, analyses: Analyses<'_>) {
        let Analyses { machine, cfg, code, .. } = analyses;
        let volatile = machine.regs_of_kind(RegKind::Volatile);
        let all = volatile | machine.regs_of_kind(RegKind::Saved);
        self.calls.clear();
        self.by_block.refill(cfg.blocks.len(), Span::default());
        self.preserved = RegSet::EMPTY;
        for &(inst, clobbers) in code.clobbers.values() {
            let (mut destroyed, mut arguments) = (machine.overlaps_of(clobbers), RegSet::EMPTY);
            for constraint in &code.constraints[code.insts[inst].operands] {
                match constraint.policy() {
                    Policy::Fixed(reg) if constraint.role().is_input() => arguments.insert(reg),
                    Policy::Fixed(reg) => destroyed |= machine.overlaps(reg),
                    _ => {}
                }
            }
            if 2 * (destroyed & volatile).len() > volatile.len() {
                self.preserved |= all - destroyed;
                let in_block = &mut self.by_block[code.insts[inst].block];
                let is_total = (all - destroyed).is_empty();
                let follows_total =
                    is_total || self.calls[*in_block].last().is_some_and(|call| call.follows_total);
                self.calls.push(Call { inst, is_total, follows_total, arguments });
                *in_block = Span::new(self.calls.len() - 1 - in_block.len(), self.calls.len());
            }
        }
        if !self.calls.is_empty() {
            self.sum_calls(analyses);
        }
    }

    #[inline]
    pub fn in_block(&self, block: BlockId) -> &[Call] {
        &self.calls[self.by_block[block]]
    }

    /// How often the calls among `insts` run, leaving out total ones.
    #[inline]
    pub fn partial_among(&self, insts: IdRange<InstId>) -> f32 {
        if self.calls.is_empty() || insts.end <= insts.start {
            return 0.0;
        }
        (self.partial_before[insts.end] - self.partial_before[insts.start]) as f32
    }

    /// How often the total calls in `blocks` run.
    pub fn total_among(&self, blocks: IdRange<BlockId>) -> f32 {
        if self.calls.is_empty() {
            return 0.0;
        }
        (self.total_before[blocks.end] - self.total_before[blocks.start]) as f32
    }

    /// How often a value that is in `range` at `inst` has yet to cross a call. The function must
    /// have a call.
    #[inline]
    pub fn crossings(&self, intervals: &LiveIntervals, range: RangeId, inst: InstId) -> f32 {
        let end = intervals.ranges[range].range.end.inst();
        self.partial_among(IdRange::new(inst, end)) + self.after_range[range]
    }

    fn sum_calls(&mut self, Analyses { cfg, code, frequencies, intervals, .. }: Analyses<'_>) {
        self.partial_before.refill(code.insts.len() + 1, 0.0);
        self.total_before.refill(cfg.blocks.len() + 1, 0.0);
        for call in &self.calls {
            let block = code.insts[call.inst].block;
            let sum = match call.is_total {
                true => &mut self.total_before[block + 1],
                false => &mut self.partial_before[call.inst + 1],
            };
            *sum += f64::from(frequencies.block(block));
        }
        for sums in [self.partial_before.values_mut(), self.total_before.values_mut()] {
            let mut sum = 0.0;
            for entry in sums {
                sum += *entry;
                *entry = sum;
            }
        }
        self.after_range.clear();
        for linked in intervals.ranges.values() {
            let later = intervals.ranges.lookup(linked.next).map(|next| {
                let insts = IdRange::new(next.range.start.inst(), next.range.end.inst());
                self.partial_among(insts) + self.after_range[linked.next.unwrap()]
            });
            self.after_range.push(later.unwrap_or(0.0));
        }
    }
}
