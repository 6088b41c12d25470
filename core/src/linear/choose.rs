//! Which register a value should get, and which value should give one up.

use super::Scan;
use super::outlook::fade;
use super::tuning;
use crate::plan::Place;
use crate::util::NONE;
use regproof_lir::{Policy, Reg, RegSet, Value};

impl Scan<'_> {
    #[inline]
    pub(super) fn allocatable(&self, value: Value) -> RegSet {
        self.machine.allocatable(self.intervals.code.values[value.index()].class)
    }

    /// The registers that `value` could take with no eviction.
    #[inline]
    pub(super) fn free_for(&self, value: Value) -> RegSet {
        self.allocatable(value) - self.machine.overlaps_of(self.registers.occupied)
    }

    /// Whether `value` is live at the current step. Asking moves its place in its ranges on.
    #[inline]
    pub(super) fn is_live(&mut self, value: Value) -> bool {
        let cursor = &mut self.registers.tracks[value.index()].range;
        while let Some(range) = self.intervals.ranges.ranges.get(*cursor as usize) {
            if range.end > 2 * self.step {
                return range.start <= 2 * self.step;
            }
            *cursor = range.next;
        }
        false
    }

    /// Notes that the scan has come to operand `at`. Snapshot entries are no reason to hold a
    /// register, so the next read skips them.
    #[inline]
    pub(super) fn pass(&mut self, at: usize, value: Value) {
        let (operands, after) = (&self.intervals.code.operands, &self.intervals.ranges.after);
        let next = &mut self.registers.tracks[value.index()].next_read;
        while let Some(read) = operands.get(*next as usize)
            && (*next as usize <= at || read.role().is_snapshot())
        {
            *next = after[*next as usize].read;
        }
    }

    /// How likely, and how soon, `value` is to be read: 1 for a read now.
    #[inline]
    pub(super) fn urgency(&mut self, value: Value) -> f32 {
        let code = &self.intervals.code;
        let (own, next) = (code.nodes[self.node], self.registers.tracks[value.index()].next_read);
        if next < own.operands.end {
            return fade(code.mentions[next as usize].step.saturating_sub(self.step));
        }
        if !std::mem::replace(&mut self.is_mixed, true) {
            self.outlook.at_end(self.intervals, self.node, self.mix);
        }
        let chance = self.mix.get_mut(value).map_or(0.0, |prospect| prospect.later);
        chance.clamp(tuning::FAINT, 1.0) * fade(own.steps.end - self.step)
    }

    /// What it is expected to cost, each time the block runs, if `value` has no register.
    #[inline]
    pub(super) fn eviction_cost(&mut self, value: Value) -> f32 {
        let track = self.registers.tracks[value.index()];
        self.urgency(value) * track.reload_cost() * if track.is_dirty { tuning::DIRTY } else { 1.0 }
    }

    /// The one of `regs` that is cheapest to empty, and that cost.
    pub(super) fn victim(&mut self, regs: RegSet) -> Option<(Reg, f32)> {
        let mut best: Option<(Reg, f32)> = None;
        let is_flat = self.machine.overlapping().is_empty();
        for reg in regs.iter() {
            let cost = if is_flat && self.registers.occupied.contains(reg) {
                self.eviction_cost(self.registers.holder(reg))
            } else {
                let held = self.machine.overlaps(reg) & self.registers.occupied;
                held.iter().map(|reg| self.eviction_cost(self.registers.holder(reg))).sum()
            };
            if best.is_none_or(|best| cost < best.1) {
                best = Some((reg, cost));
            }
        }
        best
    }

    /// Those of the `free` registers that survive calls, if `value` has enough to gain from one.
    #[inline]
    fn shelter(&mut self, value: Value, free: RegSet) -> RegSet {
        let sheltered = free & self.calls.sheltered;
        if sheltered.is_empty() {
            return sheltered;
        }
        self.is_live(value);
        let track = self.registers.tracks[value.index()];
        let crossings = self.calls.ahead(self.intervals, track.range, self.step);
        if crossings < tuning::CROSSING * self.frequency {
            return RegSet::EMPTY;
        }
        let pays = !track.is_constant
            && self.calls.saving(crossings, track.next_read, self.frequency) >= tuning::OPEN_CALL;
        self.open_if(sheltered, pays)
    }

    /// Those of `regs` that are paid for; if none is, all of them, provided that one `pays`.
    #[inline]
    pub(super) fn open_if(&self, regs: RegSet, pays: bool) -> RegSet {
        let paid_for = regs - self.unopened;
        if paid_for.is_empty() && pays { regs } else { paid_for }
    }

    /// The best of the `free` registers for `value`; none if all would have to be opened.
    #[inline]
    pub(super) fn pick_free(&mut self, value: Value, free: RegSet) -> Option<Reg> {
        let shelter = self.shelter(value, free);
        let regs = if shelter.is_empty() { free - self.unopened } else { shelter };
        if let Some(hint) = self.hint(value).filter(|&hint| regs.contains(hint)) {
            return Some(hint);
        }
        // Leave the sheltered registers, and those of the next call's arguments, to other values.
        let open = regs - self.calls.sheltered;
        let arguments = self.arguments_in_the_way(value);
        (open - arguments).first().or_else(|| open.first()).or_else(|| regs.first())
    }

    /// The registers that the block's next call takes its arguments in, if `value` lives until then.
    #[inline]
    fn arguments_in_the_way(&self, value: Value) -> RegSet {
        let calls = self.calls.in_node(self.node);
        let next = calls.get(calls.partition_point(|call| call.step < self.step));
        let range =
            self.intervals.ranges.ranges.get(self.registers.tracks[value.index()].range as usize);
        match (next, range) {
            (Some(call), Some(range)) if range.end > 2 * call.step => call.arguments,
            _ => RegSet::EMPTY,
        }
    }

    /// A register for `value`: a free one, or one of `evictable`, whichever is cheaper.
    #[inline]
    pub(super) fn pick(&mut self, value: Value, free: RegSet, evictable: RegSet) -> Option<Reg> {
        let reg = self.pick_free(value, free).or_else(|| {
            match (free.first(), self.victim(evictable)) {
                (Some(unopened), Some((_, cost)))
                    if cost * self.frequency >= tuning::OPEN_PRESSURE =>
                {
                    Some(unopened)
                }
                (unopened, victim) => victim.map(|victim| victim.0).or(unopened),
            }
        })?;
        self.unopened -= self.machine.overlaps(reg);
        Some(reg)
    }

    /// The register that a fixed read of `value` soon wants, or that its phi has. A tie passes on
    /// the wish of its output.
    #[inline]
    pub(super) fn hint(&self, mut value: Value) -> Option<Reg> {
        let (code, after) = (&self.intervals.code, &self.intervals.ranges.after);
        let (tracks, end) = (&self.registers.tracks, code.nodes[self.node].operands.end);
        let mut at = tracks[value.index()].next_read;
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
        tracks.get(tracks[value.index()].feeds as usize)?.favourite
    }

    /// Gives the new `value` its register, and lets the phi that it feeds know.
    #[inline]
    pub(super) fn define(&mut self, value: Value, reg: Reg) {
        self.registers.bind(value, reg, true);
        self.plan.first_place[value.index()] = Place::Reg(reg);
        let feeds = self.registers.tracks[value.index()].feeds;
        if let Some(phi) = self.registers.tracks.get_mut(feeds as usize) {
            phi.favourite.get_or_insert(reg);
        }
    }

    pub(super) fn define_at_home(&mut self, value: Value) {
        self.plan.first_place[value.index()] = Place::Home(value);
        self.registers.tracks[value.index()].is_always_stored = true;
    }
}
