//! For each block, the few values most likely to be read soon after it starts.
//!
//! Across branches a next use is a matter of chance, not distance. A backward pass mixes the
//! successors' lists by the chances of their edges, fades them with distance, and keeps the best.

use super::tuning;
use crate::calls::{Call, Calls};
use crate::intervals::Intervals;
use crate::util::{NONE, Span, ValueMap, refill};
use regproof_lir::Value;

/// How likely a value is to be read, less the further off that is.
#[derive(Clone, Copy, Default)]
pub(super) struct Prospect {
    /// Before any call.
    pub soon: f32,
    /// Before a call that leaves no register.
    pub later: f32,
}

impl Prospect {
    #[inline]
    fn scaled(self, soon: f32, later: f32) -> Self {
        Self { soon: self.soon * soon, later: self.later * later }
    }
}

/// What a read counts for, this many steps ahead.
#[inline]
pub(super) fn fade(steps: u32) -> f32 {
    tuning::HORIZON / (tuning::HORIZON + steps as f32)
}

/// Prospects that are being summed.
pub(super) type Mix = ValueMap<Prospect>;

#[derive(Default)]
pub(super) struct Outlook {
    /// By node, in `entries`.
    lists: Vec<Span>,
    entries: Vec<(Value, Prospect)>,
}

impl Outlook {
    pub fn build(&mut self, intervals: &Intervals, calls: &Calls, mix: &mut Mix) {
        let flow = &intervals.flow;
        refill(&mut self.lists, flow.nodes.len(), Span::default());
        self.entries.clear();
        mix.grow(intervals.code.values.len());
        // A loop is passed twice, so that its latches see what its header reads.
        let mut node = flow.nodes.len();
        while node > 0 {
            node -= 1;
            self.update(intervals, calls, node, mix);
            if let Some(own) = flow.headed_by(node).map(|own| flow.loops[own])
                && own.parent == NONE
            {
                own.nodes.range().rev().for_each(|node| self.update(intervals, calls, node, mix));
            }
        }
    }

    /// The prospects at the start of `node`, after its phis.
    #[inline]
    pub fn at_start(&self, node: usize) -> &[(Value, Prospect)] {
        &self.entries[self.lists[node].range()]
    }

    /// Sets `mix` to the prospects at the end of `node`.
    pub fn at_end(&self, intervals: &Intervals, node: usize, mix: &mut Mix) {
        let Intervals { flow, code, .. } = intervals;
        mix.clear();
        for number in flow.nodes[node].edges.range() {
            let (target, chance) = (flow.edges[number].to as usize, flow.edges[number].chance);
            let has_phis = !code.phis(target).is_empty();
            let list = self.at_start(target);
            if !has_phis && mix.entries().is_empty() {
                mix.fill(list.iter().map(|&(value, it)| (value, it.scaled(chance, chance))));
                continue;
            }
            for &(value, prospect) in list {
                let sum = mix.entry(if has_phis {
                    code.before_phis(number, target, value)
                } else {
                    value
                });
                sum.soon += chance * prospect.soon;
                sum.later += chance * prospect.later;
            }
        }
    }

    fn update(&mut self, intervals: &Intervals, calls: &Calls, node: usize, mix: &mut Mix) {
        let Intervals { flow, code, .. } = intervals;
        let own = code.nodes[node];
        // A lone jump changes nothing, so it shares its target's list.
        if let [edge] = flow.edges[flow.nodes[node].edges.range()]
            && own.operands.is_empty()
            && own.steps.len() == 1
            && code.phis(edge.to as usize).is_empty()
        {
            self.lists[node] = self.lists[edge.to as usize];
            return;
        }
        self.at_end(intervals, node, mix);
        let calls = calls.in_node(node);
        let first = |is_match: fn(&Call) -> bool| {
            calls.iter().find(|call| is_match(call)).map_or(NONE, |call| call.step)
        };
        let (first_call, first_total) = (first(|_| true), first(|call| call.is_total));
        let fading = fade(own.steps.len() as u32);
        let soon = if first_call == NONE { fading } else { 0.0 };
        let later = if first_total == NONE { fading } else { 0.0 };
        for (_, prospect) in mix.entries_mut() {
            *prospect = prospect.scaled(soon, later);
        }
        for at in own.operands.range().rev() {
            let mention = code.mentions[at];
            if mention.writes() {
                if let Some(prospect) = mix.get_mut(mention.value) {
                    *prospect = Prospect::default();
                }
            } else if code.values[mention.value.index()].is_live_at_start_of(node)
                && code.operands[at].role().is_input()
            {
                let worth = fade(mention.step - own.steps.start);
                let before = |call: u32| if mention.step <= call { worth } else { 0.0 };
                *mix.entry(mention.value) =
                    Prospect { soon: before(first_call), later: before(first_total) };
            }
        }
        self.keep_best(node, mix);
    }

    fn keep_best(&mut self, node: usize, mix: &mut Mix) {
        // Which entries are faint is past predicting, so there is no branch on it.
        let (all, mut count) = (mix.entries_mut(), 0);
        for at in 0..all.len() {
            let entry = all[at];
            all[count] = entry;
            count += usize::from(entry.1.later >= tuning::FAINT);
        }
        if count > tuning::OUTLOOK {
            let best_first = |entry: &(Value, Prospect)| std::cmp::Reverse(entry.1.later.to_bits());
            all[..count].select_nth_unstable_by_key(tuning::OUTLOOK, best_first);
            count = tuning::OUTLOOK;
        }
        // The second pass over a loop writes over the first, if there is room.
        let list = &mut self.lists[node];
        if count <= list.len() {
            list.end = list.start + count as u32;
            self.entries[list.range()].copy_from_slice(&all[..count]);
        } else {
            *list = Span::new(self.entries.len(), self.entries.len() + count);
            self.entries.extend_from_slice(&all[..count]);
        }
    }
}
