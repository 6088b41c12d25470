//! Which register a value should get, and which value should give one up.

use super::outlook::fade;
use super::{Scan, tuning};
use crate::edges::Borders;
use crate::scan::Strategy;
use crate::util::NONE;
use regproof_lir::{Policy, Reg, RegSet, Value};

impl Strategy for Scan<'_> {
    #[inline]
    fn enter(&mut self, borders: &Borders) -> bool {
        self.enter_block(borders)
    }

    /// Snapshot entries are no reason to hold a register, so the next read skips them.
    #[inline]
    fn pass(&mut self, at: usize, value: Value) {
        let (operands, after) = (&self.intervals.code.operands, &self.intervals.ranges.after);
        let next = &mut self.own.futures[value.index()].next_read;
        while let Some(read) = operands.get(*next as usize)
            && (*next as usize <= at || read.role().is_snapshot())
        {
            *next = after[*next as usize].read;
        }
    }

    #[inline]
    fn is_dead_after(&self, at: usize, _: Value) -> bool {
        self.intervals.ranges.after[at].is_dead
    }

    /// It goes without if all would have to be opened.
    #[inline]
    fn pick_free(&mut self, value: Value, free: RegSet) -> Option<Reg> {
        let shelter = self.shelter(value, free);
        let regs = if shelter.is_empty() { free - self.unopened } else { shelter };
        if let Some(hint) = self.hint(value).filter(|&hint| regs.contains(hint)) {
            return Some(hint);
        }
        (regs - self.arguments_in_the_way(value)).first().or_else(|| regs.first())
    }

    #[inline]
    fn pick(&mut self, value: Value, free: RegSet, evictable: RegSet) -> Option<Reg> {
        self.pick_free(value, free).or_else(|| match (free.first(), self.victim(evictable)) {
            (Some(unopened), Some((_, cost)))
                if cost * self.own.frequency >= tuning::OPEN_PRESSURE =>
            {
                Some(unopened)
            }
            (unopened, victim) => victim.map(|victim| victim.0).or(unopened),
        })
    }

    /// The cost is for each run of the block.
    #[inline]
    fn eviction_cost(&mut self, value: Value) -> f32 {
        let track = self.registers.tracks[value.index()];
        self.urgency(value) * track.reload_cost() * if track.is_dirty { tuning::DIRTY } else { 1.0 }
    }

    fn refuge(&mut self, value: Value, cost: f32, safe: RegSet) -> Option<Reg> {
        let free = safe - self.machine.overlaps_of(self.registers.occupied);
        self.pick_free(value, free).or_else(|| {
            let (reg, victim_cost) = self.victim(safe - free)?;
            (victim_cost * tuning::DISPLACE < cost).then_some(reg)
        })
    }

    #[inline]
    fn is_put_off(&mut self, value: Value) -> bool {
        self.own.futures[value.index()].next_read
            >= self.intervals.code.nodes[self.node].operands.end
            || (self.free_for(value) - self.unopened).is_empty()
    }

    fn is_worth_a_register(&mut self, value: Value) -> bool {
        self.urgency(value) >= tuning::WORTH_A_REGISTER
    }

    /// Lets the phi that it feeds know.
    #[inline]
    fn defined(&mut self, value: Value, reg: Reg) {
        let feeds = self.own.futures[value.index()].feeds;
        if let Some(phi) = self.own.futures.get_mut(feeds as usize) {
            phi.favourite.get_or_insert(reg);
        }
    }
}

impl Scan<'_> {
    /// Whether `value` is live at the current step. Asking moves its place in its ranges on.
    #[inline]
    pub(super) fn is_live(&mut self, value: Value) -> bool {
        let cursor = &mut self.own.futures[value.index()].range;
        while let Some(range) = self.intervals.ranges.ranges.get(*cursor as usize) {
            if range.end > 2 * self.step {
                return range.start <= 2 * self.step;
            }
            *cursor = range.next;
        }
        false
    }

    /// How likely, and how soon, `value` is to be read: 1 for a read now.
    #[inline]
    pub(super) fn urgency(&mut self, value: Value) -> f32 {
        let code = &self.intervals.code;
        let (own, next) = (code.nodes[self.node], self.own.futures[value.index()].next_read);
        if next < own.operands.end {
            return fade(code.mentions[next as usize].step.saturating_sub(self.step));
        }
        if !std::mem::replace(&mut self.own.is_mixed, true) {
            self.own.outlook.at_end(self.intervals, self.node, &mut self.own.mix);
        }
        let chance = self.own.mix.get_mut(value).map_or(0.0, |prospect| prospect.later);
        chance.clamp(tuning::FAINT, 1.0) * fade(own.steps.end - self.step)
    }

    /// Those of the `free` registers that survive calls, if `value` has a call to cross.
    #[inline]
    fn shelter(&mut self, value: Value, free: RegSet) -> RegSet {
        let sheltered = free & self.own.calls.sheltered;
        if sheltered.is_empty() {
            return sheltered;
        }
        self.is_live(value);
        let future = self.own.futures[value.index()];
        let crossings = self.own.calls.ahead(self.intervals, future.range, self.step);
        if crossings <= 0.0 {
            return RegSet::EMPTY;
        }
        let pays = !self.registers.tracks[value.index()].is_constant
            && self.own.calls.saving(crossings, future.next_read, self.own.frequency)
                >= tuning::OPEN_CALL;
        self.open_if(sheltered, pays)
    }

    /// Those of `regs` that are paid for; if none is, all of them, provided that one `pays`.
    #[inline]
    pub(super) fn open_if(&self, regs: RegSet, pays: bool) -> RegSet {
        let paid_for = regs - self.unopened;
        if paid_for.is_empty() && pays { regs } else { paid_for }
    }

    /// The registers that the block's next call takes its arguments in, if `value` lives until then.
    #[inline]
    fn arguments_in_the_way(&self, value: Value) -> RegSet {
        let calls = self.own.calls.in_node(self.node);
        let next = calls.get(calls.partition_point(|call| call.step < self.step));
        let range =
            self.intervals.ranges.ranges.get(self.own.futures[value.index()].range as usize);
        match (next, range) {
            (Some(call), Some(range)) if range.end > 2 * call.step => call.arguments,
            _ => RegSet::EMPTY,
        }
    }

    /// The register that a fixed read of `value` soon wants, or that its phi has. A tie passes on
    /// the wish of its output.
    #[inline]
    pub(super) fn hint(&self, mut value: Value) -> Option<Reg> {
        let (code, after) = (&self.intervals.code, &self.intervals.ranges.after);
        let (futures, end) = (&self.own.futures, code.nodes[self.node].operands.end);
        let mut at = futures[value.index()].next_read;
        for _ in 0..tuning::HINT_REACH {
            if at >= end {
                break;
            }
            if let Policy::Fixed(reg) = code.operands[at as usize].policy() {
                return Some(reg);
            }
            let tie = code.mentions[at as usize].tie;
            if tie != NONE && after[at as usize].is_dead {
                (value, at) = (code.mentions[tie as usize].value, tie);
            }
            at = after[at as usize].read;
        }
        futures.get(futures[value.index()].feeds as usize)?.favourite
    }
}
