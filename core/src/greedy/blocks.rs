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
    /// Sets the demands at the end of the block: the successors', the first one's first.
    #[inline]
    pub(super) fn merge(&mut self, borders: &Borders) {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        self.demands.clear();
        for number in flow.nodes[self.node].edges.range() {
            let (edge, target) = (flow.edges[number], flow.edges[number].to as usize);
            if edge.chance < UNLIKELY {
                continue;
            }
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

    /// Once the terminator has been passed, resolves the forward edges.
    #[inline]
    pub(super) fn leave(&mut self, borders: &Borders) {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        for number in flow.nodes[self.node].edges.range() {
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
