//! The two ends of a block.
//!
//! A forward edge's target has been passed, so its demands are known, and the edge gets its moves
//! at once. A back edge waits for its header, and then loads whatever that demands.

use super::Pass;
use crate::edges::{self, Borders};
use crate::plan::Place;
use regproof_lir::{Reg, Value};

/// A successor that is less likely than this has its demands met on its own edge.
const UNLIKELY: f32 = 0.2;

impl Pass<'_> {
    /// Sets the demands at the end of the block: the successors', as far as they fit. They are
    /// those of the next block to begin with, so an edge to that is returned if it keeps them all.
    #[inline]
    pub(super) fn merge(&mut self, borders: &Borders) -> Option<usize> {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        let edges = flow.nodes[self.node].edges.range();
        let likely =
            edges.clone().zip(&flow.edges[edges]).filter(|(_, edge)| edge.chance >= UNLIKELY);
        let next = likely.clone().find(|(_, edge)| edge.to as usize == self.node + 1);
        let inherited = next.filter(|_| code.phis(self.node + 1).is_empty()).map(|next| next.0);
        if inherited.is_none() {
            self.demands.clear();
        }
        for (number, edge) in likely.filter(|&(number, _)| Some(number) != inherited) {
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
        inherited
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
    pub(super) fn leave(&mut self, borders: &mut Borders, is_bare: bool, inherited: Option<usize>) {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        let mut edges = flow.nodes[self.node]
            .edges
            .range()
            .filter(|&edge| !is_bare || Some(edge) != inherited)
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

    /// Defines the phis, and resolves the back edges.
    #[inline]
    pub(super) fn enter(&mut self, borders: &mut Borders) {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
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
