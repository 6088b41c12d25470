//! The two ends of a block.
//!
//! A forward edge's target has been passed, so its demands are known, and the edge gets its moves
//! at once. A back edge waits for its header, and then loads whatever that demands.

use super::Pass;
use crate::edges::{self, Borders};
use crate::flow::Edge;
use crate::plan::Place;
use regproof_lir::{Reg, Value};

/// A successor that is less likely than this has its demands met on its own edge.
const UNLIKELY: f32 = 0.2;

impl Pass<'_> {
    /// The edge whose demands `node` takes over as they are: a likely forward one with no phis.
    #[inline]
    pub(super) fn heir(&self, node: usize) -> Option<usize> {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        let is_fit = |edge: &Edge| {
            edge.chance >= UNLIKELY && !edge.is_back() && code.phis(edge.to as usize).is_empty()
        };
        let edges = flow.nodes[node].edges.range();
        let fit = edges.clone().zip(&flow.edges[edges]).filter(|(_, edge)| is_fit(edge));
        fit.min_by_key(|(_, edge)| edge.to).map(|(number, _)| number)
    }

    /// Sets the demands at the end of the block: its heir's, and the other successors' as far as
    /// they fit. They are those of the next block to begin with.
    #[inline]
    pub(super) fn merge(&mut self, borders: &Borders, heir: Option<usize>) {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        match heir.map(|edge| flow.edges[edge].to as usize) {
            Some(target) if target == self.node + 1 => {}
            target => self
                .demands
                .restore(target.and_then(|node| borders.entry(node)).unwrap_or_default()),
        }
        let edges = flow.nodes[self.node].edges.range();
        let likely =
            edges.clone().zip(&flow.edges[edges]).filter(|(_, edge)| edge.chance >= UNLIKELY);
        for (number, edge) in likely.filter(|&(number, _)| Some(number) != heir) {
            let target = edge.to as usize;
            if let Some(entry) = borders.entry(target) {
                for demand in entry {
                    self.adopt(code.before_phis(number, target, demand.value), Some(demand.reg));
                }
            } else {
                // What the loop has just computed for its next trip is worth a register.
                let is_fresh = |input: &&Value| code.values[input.index()].node == edge.from;
                code.phi_inputs(number).iter().filter(is_fresh).for_each(|&v| self.adopt(v, None));
            }
        }
    }

    /// Demands `value` in `wish`, or else in any register that costs nothing.
    #[inline]
    fn adopt(&mut self, value: Value, wish: Option<Reg>) {
        if self.demands.reg(value).is_some() {
            return;
        }
        let is_free = |&reg: &Reg| !self.machine.overlaps(reg).intersects(self.demands.occupied);
        let other = || (self.free_for(value) - self.unopened).first();
        if let Some(reg) = wish.filter(is_free).or_else(other) {
            self.demands.bind(value, reg, false);
        }
    }

    /// Once the terminator has been passed, resolves the forward edges. A bare one changes nothing.
    #[inline]
    pub(super) fn leave(&mut self, borders: &mut Borders, is_bare: bool, heir: Option<usize>) {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        let mut edges = flow.nodes[self.node]
            .edges
            .range()
            .filter(|&edge| !is_bare || Some(edge) != heir)
            .peekable();
        if is_bare && edges.peek().is_some() {
            borders.set_exit(self.node, self.demands.residents());
        }
        for number in edges {
            if !flow.edges[number].is_back() {
                self.resolve(number, borders);
                continue;
            }
            // Their definitions may be passed before the header tells whether they are loaded.
            for &input in code.phi_inputs(number) {
                if borders.exit(self.node).iter().all(|resident| resident.value != input) {
                    self.demands.tracks[input.index()].is_always_stored = true;
                }
            }
        }
    }

    /// Defines the phis, and resolves the back edges. `heir` is that of the block before.
    #[inline]
    pub(super) fn enter(&mut self, borders: &mut Borders, heir: Option<usize>) {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        let goes_on = matches!(*flow.incoming(self.node), [only] if Some(only as usize) == heir);
        if goes_on && code.steps[self.step as usize - 1].is_bare() {
            return;
        }
        borders.set_entry(self.node, self.demands.residents());
        for &phi in code.phis(self.node) {
            let track = self.demands.tracks[phi.index()];
            let home = track.is_always_stored.then_some(Place::Home(phi));
            if let Some(store) =
                track.reg.map(Place::Reg).or(home).and_then(|at| self.define(phi, at))
            {
                self.plan.singles.push((self.step, store));
            }
        }
        for &number in flow.incoming(self.node).iter().rev() {
            if !flow.edges[number as usize].is_back() {
                break;
            }
            self.resolve(number as usize, borders);
        }
    }

    #[inline]
    fn resolve(&mut self, edge: usize, borders: &Borders) {
        let first = self.plan.shifts.len();
        edges::resolve(self.intervals, borders, edge, self.plan);
        for shift in &self.plan.shifts[first..] {
            if let Place::Home(value) = shift.from {
                self.demands.tracks[value.index()].is_always_stored = true;
            }
        }
    }
}
