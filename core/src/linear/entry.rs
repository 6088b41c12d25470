//! Which values are in which registers as a block starts.

use super::Scan;
use super::outlook::Prospect;
use crate::cost::STORE;
use crate::edges::Borders;
use crate::plan::Resident;
use crate::scan::Strategy;
use crate::util::ValueMap;
use regproof_lir::{Reg, RegSet, Value};

/// A value that might start the block in a register. Frequencies are those of forward edges.
#[derive(Clone, Copy, Default)]
pub(super) struct Candidate {
    /// How often it arrives in a register, and how often it is nowhere else.
    pub held: f32,
    dirty: f32,
    /// Its register on the hottest edge that has it in one, and that edge's frequency.
    pub reg: Option<Reg>,
    hottest: f32,
    pub prospect: Prospect,
    pub priority: f32,
}

impl Candidate {
    #[inline]
    fn arrives(&mut self, reg: Option<Reg>, frequency: f32, is_dirty: bool) {
        self.held += frequency;
        self.dirty += if is_dirty { frequency } else { 0.0 };
        if reg.is_some() && frequency > self.hottest {
            (self.reg, self.hottest) = (reg, frequency);
        }
    }
}

pub(super) type Candidates = ValueMap<Candidate>;

impl Scan<'_> {
    /// See [`Strategy::enter`].
    pub(super) fn enter_block(&mut self, borders: &Borders) -> bool {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        (self.own.frequency, self.own.is_mixed) = (flow.nodes[self.node].frequency, false);
        let (incoming, phis) = (flow.incoming(self.node), code.phis(self.node));
        if let (&[edge], []) = (incoming, phis) {
            let from = flow.edges[edge as usize].from as usize;
            if from + 1 != self.node {
                self.registers.restore(borders.exit(from));
            }
            for reg in self.registers.occupied.iter() {
                let value = self.registers.holder(reg);
                if !self.is_live(value) {
                    self.registers.release(value);
                }
            }
            return false;
        }
        let mut candidates = std::mem::take(&mut self.own.candidates);
        let entering = self.survey(borders, &mut candidates);
        self.registers.clear();
        match flow.headed_by(self.node) {
            Some(index) => self.enter_loop(index, entering, &mut candidates),
            None => self.enter_join(entering, &mut candidates),
        }
        self.own.candidates = candidates;
        for &phi in phis.iter().filter(|&&phi| self.intervals.ranges.is_ever_live(phi)) {
            self.own.futures[phi.index()].favourite = self.registers.reg(phi);
            match self.registers.reg(phi) {
                Some(reg) => self.define(phi, reg),
                None => self.define_at_home(phi),
            }
        }
        true
    }

    /// Lists the values that forward edges bring in registers, and returns those edges' frequency.
    fn survey(&mut self, borders: &Borders, candidates: &mut Candidates) -> f32 {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        let (phis, mut entering) = (code.phis(self.node), 0.0);
        candidates.clear();
        for &number in flow.incoming(self.node) {
            let edge = flow.edges[number as usize];
            if edge.is_back() {
                break;
            }
            let frequency = flow.edge_frequency(edge);
            let exit = borders.exit(edge.from as usize);
            entering += frequency;
            for &Resident { value, reg, is_dirty } in exit {
                if self.is_live(value) {
                    candidates.entry(value).arrives(Some(reg), frequency, is_dirty);
                }
            }

            for (&phi, &input) in phis.iter().zip(code.phi_inputs(number as usize)) {
                // A constant is as easy to put in any register as a value that is in one.
                let (held, is_constant) =
                    (exit.iter().find(|held| held.value == input), code.is_constant(input));
                if (held.is_some() || is_constant) && self.intervals.ranges.is_ever_live(phi) {
                    let is_dirty = is_constant || held.is_some_and(|held| held.is_dirty);
                    candidates.entry(phi).arrives(held.map(|held| held.reg), frequency, is_dirty);
                }
            }
        }
        entering
    }

    /// Keeps each value whose reload and stores cost more than loading it on the edges that lack it.
    fn enter_join(&mut self, entering: f32, candidates: &mut Candidates) {
        for &(value, prospect) in self.own.outlook.at_start(self.node) {
            if let Some(candidate) = candidates.get_mut(value) {
                candidate.prospect = prospect;
            }
        }
        let mut wanted = RegSet::EMPTY;
        for (value, candidate) in candidates.entries_mut() {
            let is_sheltered =
                candidate.reg.is_some_and(|reg| self.own.calls.sheltered.contains(reg));
            let chance =
                if is_sheltered { candidate.prospect.later } else { candidate.prospect.soon };
            let reload = self.registers.tracks[value.index()].reload_cost();
            let missing = entering - candidate.held;
            candidate.priority = reload * (chance * entering - missing) + STORE * candidate.dirty;
            if candidate.priority >= 0.0 {
                wanted |= candidate.reg.map_or(RegSet::EMPTY, |reg| self.machine.overlaps(reg));
            }
        }
        for (value, candidate) in
            candidates.entries().iter().filter(|entry| entry.1.priority >= 0.0)
        {
            let free = self.free_for(*value);
            let own = candidate.reg.filter(|&reg| free.contains(reg));
            let unwanted = own.or_else(|| self.pick_free(*value, free - wanted));
            if let Some(reg) = unwanted.or_else(|| self.pick_free(*value, free)) {
                self.admit(*value, candidate, reg);
            }
        }
    }

    pub(super) fn admit(&mut self, value: Value, candidate: &Candidate, reg: Reg) {
        self.registers.bind(value, reg, candidate.dirty > 0.0);
        self.unopened -= self.machine.overlaps(reg);
    }
}
