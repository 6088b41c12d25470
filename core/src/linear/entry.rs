//! Which values are in which registers as a block starts.

use super::outlook::Prospect;
use super::tuning;
use super::{Ends, Scan};
use crate::cost::{LOAD, REMATERIALIZATION, STORE};
use crate::intervals::code::Origin;
use crate::plan::Resident;
use crate::util::NONE;
use regproof_lir::{Reg, RegSet, Value};

/// A value that might start the block in a register. Shares are of the flow along forward edges.
#[derive(Clone, Copy)]
struct Candidate {
    value: Value,
    /// The share that has it in a register, and the share that has it nowhere else.
    held: f32,
    dirty: f32,
    /// Its register on the hottest edge that has it in one, and that edge's share.
    reg: Option<Reg>,
    reg_share: f32,
    prospect: Prospect,
    priority: f32,
}

#[derive(Default)]
pub(super) struct Candidates {
    list: Vec<Candidate>,
    /// By value. An index that is left from an earlier block points at another value, or past the end.
    positions: Vec<u32>,
    /// By class: how many more registers a loop can spare for values from before it.
    room: Vec<i64>,
}

impl Candidates {
    #[inline]
    fn find(&mut self, value: Value) -> Option<&mut Candidate> {
        self.list
            .get_mut(self.positions[value.index()] as usize)
            .filter(|found| found.value == value)
    }

    #[inline]
    fn entry(&mut self, value: Value) -> &mut Candidate {
        if self.find(value).is_none() {
            self.positions[value.index()] = self.list.len() as u32;
            let prospect = Prospect::default();
            self.list.push(Candidate {
                value,
                held: 0.0,
                dirty: 0.0,
                reg: None,
                reg_share: 0.0,
                prospect,
                priority: 0.0,
            });
        }
        &mut self.list[self.positions[value.index()] as usize]
    }

    #[inline]
    fn note(&mut self, value: Value, reg: Reg, share: f32, is_dirty: bool) {
        let candidate = self.entry(value);
        candidate.held += share;
        candidate.dirty += if is_dirty { share } else { 0.0 };
        if share > candidate.reg_share {
            (candidate.reg, candidate.reg_share) = (Some(reg), share);
        }
    }
}

/// A share that is not zero, so that the coldest edge still marks a value as dirty.
const LEAST_SHARE: f32 = 1e-12;

impl Scan<'_> {
    /// Sets the registers for the start of the current block, and tells whether its incoming
    /// edges may need moves.
    pub(super) fn enter(
        &mut self,
        ends: &[Ends],
        residents: &[Resident],
        candidates: &mut Candidates,
    ) -> bool {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        let (incoming, phis) = (flow.incoming(self.node), code.phis(self.node));
        if let (&[edge], []) = (incoming, phis) {
            let from = flow.edges[edge as usize].from as usize;
            if from + 1 != self.node {
                self.registers.restore(&residents[ends[from].exit.range()]);
            }
            for reg in self.registers.occupied.iter() {
                let value = self.registers.holder(reg);
                if !self.is_live(value) {
                    self.registers.release(value);
                }
            }
            return false;
        }
        let entering = self.survey(ends, residents, candidates);
        self.registers.clear();
        match flow.headed_by(self.node) {
            Some(index) => self.enter_loop(index, entering, candidates),
            None => self.enter_join(candidates),
        }
        for &phi in phis.iter().filter(|&&phi| self.intervals.ranges.is_ever_live(phi)) {
            self.registers.tracks[phi.index()].favourite = self.registers.reg(phi);
            match self.registers.reg(phi) {
                Some(reg) => self.define(phi, reg),
                None => self.define_at_home(phi),
            }
        }
        true
    }

    /// Lists the values that forward edges bring in registers, and returns those edges' frequency.
    fn survey(
        &mut self,
        ends: &[Ends],
        residents: &[Resident],
        candidates: &mut Candidates,
    ) -> f32 {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        candidates.list.clear();
        candidates.positions.resize(code.values.len(), NONE);
        let edges = flow
            .incoming(self.node)
            .iter()
            .map(|&number| (number as usize, flow.edges[number as usize]));
        let forward = edges.take_while(|(_, edge)| !edge.is_back());
        let total: f32 = forward.clone().map(|(_, edge)| flow.edge_frequency(edge)).sum();
        let phis = code.phis(self.node);
        for (number, edge) in forward {
            let share = (flow.edge_frequency(edge) / total).max(LEAST_SHARE);
            let exit = &residents[ends[edge.from as usize].exit.range()];
            for resident in exit {
                if self.is_live(resident.value) {
                    candidates.note(resident.value, resident.reg, share, resident.is_dirty);
                }
            }
            if !phis.is_empty() {
                self.registers.restore(exit);
            }
            for (&phi, &input) in phis.iter().zip(code.phi_inputs(number)) {
                let track = self.registers.tracks[input.index()];
                match track.reg {
                    _ if !self.intervals.ranges.is_ever_live(phi) => {}
                    Some(reg) => {
                        candidates.note(phi, reg, share, track.is_dirty || track.is_constant)
                    }
                    None if track.is_constant => {
                        let candidate = candidates.entry(phi);
                        candidate.held += share;
                        candidate.dirty += share;
                    }
                    None => {}
                }
            }
        }
        total
    }

    fn is_phi_here(&self, value: Value) -> bool {
        let info = &self.intervals.code.values[value.index()];
        info.node as usize == self.node && matches!(info.origin, Origin::Phi(_))
    }

    fn enter_join(&mut self, candidates: &mut Candidates) {
        for &(value, prospect) in self.outlook.at_start(self.node) {
            if let Some(candidate) = candidates.find(value) {
                candidate.prospect = prospect;
            }
        }
        for candidate in &mut candidates.list {
            let Prospect { soon, later } = candidate.prospect;
            let is_sheltered = candidate.reg.is_some_and(|reg| self.calls.sheltered.contains(reg));
            let chance =
                if is_sheltered { later } else { later + (soon - later) * tuning::JOIN_SOON };
            let reload = if self.registers.tracks[candidate.value.index()].is_constant {
                REMATERIALIZATION
            } else {
                LOAD
            };
            let store = if self.is_phi_here(candidate.value) {
                tuning::PHI_STORE
            } else {
                tuning::JOIN_STORE
            };
            let missing = if candidate.held > 0.9999 { 0.0 } else { 1.0 - candidate.held };
            candidate.priority =
                reload * (chance * tuning::JOIN_BIAS - missing) + STORE * store * candidate.dirty;
        }
        candidates.list.retain(|candidate| candidate.priority >= 0.0);
        // Those whose register is undisputed keep it; the others take what is left, by priority.
        let (mut wanted, mut disputed) = (RegSet::EMPTY, RegSet::EMPTY);
        for shadow in candidates
            .list
            .iter()
            .filter_map(|candidate| Some(self.machine.overlaps(candidate.reg?)))
        {
            disputed |= wanted & shadow;
            wanted |= shadow;
        }
        if !disputed.is_empty() || candidates.list.iter().any(|candidate| candidate.reg.is_none()) {
            candidates.list.sort_unstable_by(|a, b| b.priority.total_cmp(&a.priority));
        }
        for candidate in &candidates.list {
            let free = self.allocatable(candidate.value)
                - self.machine.overlaps_of(self.registers.occupied);
            let reg = candidate.reg.filter(|&reg| free.contains(reg));
            let reg = reg
                .or_else(|| self.pick_free(candidate.value, free - wanted))
                .or_else(|| self.pick_free(candidate.value, free));
            if let Some(reg) = reg {
                self.admit(candidate, reg);
            }
        }
    }

    fn enter_loop(&mut self, index: usize, entering: f32, candidates: &mut Candidates) {
        let (machine, intervals) = (self.machine, self.intervals);
        let nodes = intervals.flow.loops[index].nodes;
        let last_operand = intervals.code.nodes[nodes.end as usize - 1].operands.end;
        let call_chance = (self.calls.among(intervals.steps_of(nodes)) / self.frequency).min(1.0);
        let total_chance = (self.calls.total_among(nodes) / self.frequency).min(1.0);
        let entry_share = (entering / self.frequency).min(1.0);
        for &(value, prospect) in self.outlook.at_start(self.node) {
            candidates.entry(value).prospect = prospect;
        }
        candidates.room.clear();
        candidates.room.extend(machine.classes().zip(intervals.ranges.pressure(index)).map(
            |(class, pressure)| {
                machine.allocatable(class).len() as i64
                    - i64::from(pressure.peak - pressure.through)
            },
        ));
        for candidate in &mut candidates.list {
            let track = self.registers.tracks[candidate.value.index()];
            if !self.is_phi_here(candidate.value) && track.next_read >= last_operand {
                // What it is worth after the loop counts once, not for each trip.
                candidate.prospect.soon = candidate.prospect.soon.min(entry_share * candidate.held);
                candidate.prospect.later =
                    candidate.prospect.later.min(entry_share * candidate.held);
            }
            let weight = if track.is_constant { REMATERIALIZATION / LOAD } else { 1.0 };
            candidate.priority = weight * candidate.prospect.later
                + if self.is_phi_here(candidate.value) {
                    0.25 * candidate.prospect.later
                } else {
                    0.0
                };
        }
        candidates.list.sort_unstable_by(|a, b| b.priority.total_cmp(&a.priority));
        let wanted: RegSet = candidates.list.iter().filter_map(|candidate| candidate.reg).collect();
        for candidate in &candidates.list {
            let room =
                &mut candidates.room[intervals.code.values[candidate.value.index()].class.index()];
            let is_phi = self.is_phi_here(candidate.value);
            // Per trip, in loads: what the register saves, less what it takes to have the value
            // back there at the entry and at the latches.
            let crowding =
                if *room < i64::from(!is_phi) { tuning::CROWD * (1.0 - entry_share) } else { 0.0 };
            let upkeep = crowding
                + (1.0 - candidate.held).max(0.0) * entry_share
                + total_chance * tuning::CALL_LOSS
                - 1e-4;
            let in_shelter = candidate.prospect.later - upkeep;
            let in_the_open = candidate.prospect.soon - upkeep - call_chance * tuning::CALL_LOSS;
            let free =
                self.allocatable(candidate.value) - machine.overlaps_of(self.registers.occupied);
            let (shelter, open) = (free & self.calls.sheltered, free - self.calls.sheltered);
            let pays = |gain: f32| gain * LOAD * self.frequency >= tuning::OPEN_LOOP;
            let paid_for = |regs: RegSet, gain: f32| match regs - self.unopened {
                regs_paid if regs_paid.is_empty() && pays(gain) => regs,
                regs_paid => regs_paid,
            };
            let shelter = if in_shelter >= 0.0 {
                paid_for(
                    shelter,
                    in_shelter
                        - if (open - self.unopened).is_empty() {
                            0.0
                        } else {
                            in_the_open.max(0.0)
                        },
                )
            } else {
                RegSet::EMPTY
            };
            let open = if in_the_open >= 0.0 { paid_for(open, in_the_open) } else { RegSet::EMPTY };
            let regs = match () {
                () if call_chance > 0.0 && !shelter.is_empty() => shelter,
                () if candidate.reg.is_some_and(|reg| shelter.contains(reg)) || open.is_empty() => {
                    shelter
                }
                () => open,
            };
            let own = candidate.reg.filter(|&reg| regs.contains(reg));
            if let Some(reg) = own.or((regs - wanted).first()).or(regs.first()) {
                *room -= i64::from(!is_phi);
                self.admit(candidate, reg);
            }
        }
    }

    fn admit(&mut self, candidate: &Candidate, reg: Reg) {
        self.registers.bind(candidate.value, reg, candidate.dirty > 0.0);
        self.unopened -= self.machine.overlaps(reg);
    }
}
