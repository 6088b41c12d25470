//! The values that are live into each block, in two passes and with no iteration.
//!
//! The first pass goes backward and ignores back edges. It leaves each loop header's set complete,
//! and in SSA form what is live into a header, its phis aside, is live throughout its loop, which
//! the second pass adds. An edge into the middle of a loop counts as one to its header.
//! (Boissinot and others, "A non-iterative data-flow algorithm for computing liveness sets".)

use super::LiveSet;
use super::code::{Code, ValueInfo};
use crate::flow::Flow;
use crate::util::{NONE, refill};
use regproof_lir::Value;

#[derive(Default)]
pub(crate) struct Liveness {
    /// By node, without its phis. Values go by their number among those that cross blocks.
    pub live_in: Vec<LiveSet>,
}

impl Liveness {
    pub fn build(&mut self, flow: &Flow, code: &Code) {
        refill(&mut self.live_in, flow.nodes.len(), LiveSet::default());
        for node in (0..flow.nodes.len()).rev() {
            let mut live = LiveSet::default();
            for &edge in &flow.edges[flow.nodes[node].edges.range()] {
                if !edge.is_back() {
                    live.union_with(&self.live_in[flow.reducible_target(edge)]);
                }
            }
            for edge in flow.nodes[node].edges.range() {
                for &input in code.phi_inputs(edge) {
                    update(&mut live, &code.values[input.index()], node, false);
                }
            }
            for mention in &code.mentions[code.nodes[node].operands.range()] {
                if mention.reads() || mention.writes() {
                    update(&mut live, &code.values[mention.value.index()], node, mention.writes());
                }
            }
            for &phi in code.phis(node) {
                update(&mut live, &code.values[phi.index()], node, true);
            }
            self.live_in[node] = live;
        }
        for node in 0..flow.nodes.len() {
            let around =
                flow.headed_by(node).map_or(flow.nodes[node].in_loop, |own| flow.loops[own].parent);
            if let Some(around) = flow.loops.get(around as usize) {
                let mut live = self.live_in[around.nodes.start as usize].clone();
                live.union_with(&self.live_in[node]);
                self.live_in[node] = live;
            }
        }
    }

    /// What is live into some successor of `node`.
    pub fn live_out(&self, flow: &Flow, node: usize) -> LiveSet {
        let mut live = LiveSet::default();
        for edge in &flow.edges[flow.nodes[node].edges.range()] {
            live.union_with(&self.live_in[edge.to as usize]);
        }
        live
    }

    #[inline]
    pub fn is_live_in(&self, code: &Code, node: usize, value: Value) -> bool {
        let crossing = code.values[value.index()].crossing;
        crossing != NONE && self.live_in[node].contains(crossing)
    }
}

/// Takes `live` back over a definition or a read, in `node`, of the value that `info` describes.
#[inline(always)]
fn update(live: &mut LiveSet, info: &ValueInfo, node: usize, is_definition: bool) {
    if is_definition && info.crossing != NONE {
        live.remove(info.crossing);
    } else if !is_definition && info.node as usize != node {
        live.insert(info.crossing);
    }
}
