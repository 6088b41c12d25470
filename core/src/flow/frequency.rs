//! How often each block runs, from the chances of the edges, in one pass.
//!
//! A loop is solved on its own, for one run of its header. What leaves it waits until its last
//! block, when the share that leaves is known, and with it the number of trips.

use super::{Edge, Loop, Node, entered_header};
use crate::util::refill;
use regproof_lir::Function;

/// A loop that hardly ever leaves is still taken to end.
const MAX_TRIPS: f32 = 100.0;
/// Bounds that keep sums and ratios of frequencies finite and above zero.
const MIN_FREQUENCY: f32 = 1e-15;
const MAX_FREQUENCY: f32 = 1e15;

#[inline]
pub(super) fn bounded(frequency: f32) -> f32 {
    frequency.clamp(MIN_FREQUENCY, MAX_FREQUENCY)
}

/// A loop that the pass is inside.
struct Open {
    index: usize,
    /// What enters it, for one run of the header around it.
    entering: f32,
    /// Where its exits start, in `Estimator::exits`.
    first_exit: usize,
}

#[derive(Default)]
pub(super) struct Estimator {
    open: Vec<Open>,
    /// The flow along edges that leave the open loops, and their targets.
    exits: Vec<(f32, u32)>,
    /// By loop: how often its header runs for one run of the header around it, then in all.
    scales: Vec<f32>,
}

impl Estimator {
    pub fn run(
        &mut self,
        function: &impl Function,
        nodes: &mut [Node],
        edges: &[Edge],
        loops: &[Loop],
    ) {
        refill(&mut self.scales, loops.len(), 0.0);
        for at in 0..nodes.len() {
            let node = &mut nodes[at];
            let index = node.in_loop as usize;
            let around = loops.get(index);
            if node.incoming.is_empty() {
                let is_main = node.block.index() == 0;
                node.frequency = if is_main { 1.0 } else { super::COLD_WEIGHT };
            } else if around.is_some_and(|inner| inner.nodes.start as usize == at) {
                let entering = std::mem::replace(&mut node.frequency, 1.0);
                self.open.push(Open { index, entering, first_exit: self.exits.len() });
            }
            let frequency = node.frequency;
            for &edge in &edges[node.edges.range()] {
                let flow = frequency * edge.chance;
                if around.is_some_and(|inner| !inner.nodes.contains(edge.to as usize)) {
                    self.exits.push((flow, edge.to));
                } else if !edge.is_back() {
                    nodes[entered_header(nodes, loops, edge)].frequency += flow;
                }
            }
            while let Some(done) = self.open.pop_if(|o| loops[o.index].nodes.end as usize == at + 1)
            {
                self.close(&done, nodes, loops);
            }
        }
        let scale = |scales: &[f32], index: u32| scales.get(index as usize).copied().unwrap_or(1.0);
        for (index, inner) in loops.iter().enumerate() {
            let total = self.scales[index] * scale(&self.scales, inner.parent);
            self.scales[index] = total.min(MAX_FREQUENCY);
        }
        for node in nodes {
            let estimate = node.frequency * scale(&self.scales, node.in_loop);
            let frequency = function.frequency(node.block).unwrap_or(estimate);
            node.frequency = bounded(frequency);
        }
    }

    /// Hands the exits of a finished loop to their targets, or to the loop around it.
    fn close(&mut self, done: &Open, nodes: &mut [Node], loops: &[Loop]) {
        let leaving: f32 = self.exits[done.first_exit..].iter().map(|exit| exit.0).sum();
        let trips = leaving.max(MIN_FREQUENCY).recip();
        self.scales[done.index] = done.entering * trips.min(MAX_TRIPS);
        let (from, outer) = (loops[done.index].nodes.start, loops[done.index].parent);
        let mut kept = done.first_exit;
        for at in done.first_exit..self.exits.len() {
            let (flow, to) = (self.exits[at].0 * trips * done.entering, self.exits[at].1);
            if loops.get(outer as usize).is_some_and(|outer| !outer.nodes.contains(to as usize)) {
                self.exits[kept] = (flow, to);
                kept += 1;
            } else if to > from {
                nodes[entered_header(nodes, loops, Edge { from, to, chance: 1.0 })].frequency +=
                    flow;
            }
        }
        self.exits.truncate(kept);
    }
}
