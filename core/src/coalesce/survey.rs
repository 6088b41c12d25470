//! Finds the webs of the allocated code, and the segment of each mention of a register.
//!
//! A *stretch* is a block, or an edge that has moves. One walk cuts each into segments. A register
//! that is read before it is written there is then followed back into the stretches before.
//!
//! An instruction or a move reads at one position, and writes at the next.

use super::occupancy::Occupancy;
use super::webs::{SegmentId, Webs};
use crate::code::{Access, EdgeSite, Input, InstInfo};
use crate::collections::{IdRange, Key, Table};
use crate::entities::{BlockId, EdgeId, OperandId};
use crate::frequency::Frequencies;
use crate::plan::{Binding, Place, Plan, RegisterState};
use crate::resolve::{MoveId, ParallelId, Schedule};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Location, Policy, Reg, RegSet, Safepoint};
use std::ops::Range;

pub(super) struct CopyInfo {
    pub id: MoveId,
    pub frequency: f32,
}

/// Where a register state has a register, and the segment that had it last, unless no code reads that.
#[derive(Clone, Copy, Default)]
pub(super) struct Held {
    stretch: usize,
    pub position: u32,
    pub segment: PackedOption<SegmentId>,
}

struct Stretch {
    positions: Range<u32>,
    /// For an edge, its source.
    follows: Option<BlockId>,
}

#[derive(Default)]
pub(super) struct Survey {
    pub webs: Webs,
    /// So far it has only the clobbers and the guards.
    pub occupancy: Occupancy,
    pub copies: Vec<CopyInfo>,
    /// The registers of the classes that have a copy. No web of another class will move.
    pub copied: RegSet,
    pub operands: PrimaryMap<OperandId, PackedOption<SegmentId>>,
    /// The source and the destination of each move.
    pub transfers: PrimaryMap<MoveId, [PackedOption<SegmentId>; 2]>,
    /// Each input of a remake, after the numbers of the remake and of the input.
    pub remakes: Vec<(usize, usize, SegmentId)>,
    /// For each of the plan's bindings.
    pub bindings: Vec<Held>,
    /// The position at which each parallel move writes.
    pub parallel: Vec<(ParallelId, u32)>,
    /// The blocks in order, and then the edges.
    stretches: Vec<Stretch>,
    /// The stretch that leads to the target of each edge: its own, or else that of its source.
    leading_in: PrimaryMap<EdgeId, usize>,
    /// For each stretch and each register, its latest segment there.
    latest: Vec<PackedOption<SegmentId>>,
    num_regs: usize,
    /// The segments that start with their stretch.
    live_in: Vec<(usize, Reg, SegmentId)>,
    /// The walk's next position.
    position: u32,
}

impl Survey {
    pub fn run(
        &mut self,
        input: Input<'_>,
        frequencies: &Frequencies,
        plan: &Plan,
        schedule: &Schedule,
    ) {
        let Input { cfg, code, .. } = input;
        self.reset(input, plan, schedule);
        let (mut moves, mut states) = (schedule.within_blocks, &plan.register_states[..]);
        for (block, info) in &code.blocks {
            self.start_stretch(None);
            for (id, inst) in code.insts.entries(info.insts) {
                let start = self.position;
                while !moves.is_empty() && schedule.infos[moves.start].before == id.into() {
                    moves.start =
                        self.add_move(plan, schedule, moves.start, frequencies.block(block));
                }
                if start < self.position {
                    let guard = code.pins.guard(inst.client);
                    guard.iter().for_each(|reg| self.occupancy.take(reg, start..self.position));
                }
                let state = states.first().filter(|state| state.inst == id);
                states = &states[usize::from(state.is_some())..];
                self.add_inst(input, plan, inst, state);
            }
            self.end_stretch();
        }
        for &(edge, id) in &schedule.edges {
            self.leading_in[edge] = self.stretches.len();
            self.start_stretch(Some(cfg.edges[edge].from));
            // The last copy to leave a block of its own takes a jump with it.
            let has_jump =
                matches!(code.edge_site(cfg, edge), EdgeSite::NewBlock | EdgeSite::Forwarding(_));
            let frequency = frequencies.edge(cfg.edges[edge]) * if has_jump { 2.0 } else { 1.0 };
            self.add_move(plan, schedule, schedule.parallel[id].moves.start, frequency);
            self.end_stretch();
        }
        self.follow_back(input);
        self.find_held_from_entry(plan);
    }

    fn reset(&mut self, Input { machine, cfg, code }: Input<'_>, plan: &Plan, schedule: &Schedule) {
        let stretches = cfg.blocks.len() + schedule.edges.len();
        (self.num_regs, self.position) = (machine.regs().len(), 0);
        let positions = stretches + 2 * (code.insts.len() + schedule.transfers.len());
        self.webs.clear();
        self.occupancy.reset(self.num_regs, positions);
        self.copies.clear();
        self.remakes.clear();
        self.parallel.clear();
        self.stretches.clear();
        self.live_in.clear();
        self.latest.clear();
        self.latest.resize(stretches * self.num_regs, None.into());
        self.operands.refill(code.operands.len(), None.into());
        self.transfers.refill(schedule.transfers.len(), [None.into(); 2]);
        self.bindings.clear();
        self.bindings.resize(plan.bindings.len(), Default::default());
        self.leading_in.clear();
        self.leading_in.extend(cfg.edges.values().map(|edge| edge.from.to_usize()));
    }

    fn start_stretch(&mut self, follows: Option<BlockId>) {
        self.stretches.push(Stretch { positions: self.position..self.position, follows });
        self.position += 1;
    }

    fn end_stretch(&mut self) {
        self.stretches.last_mut().expect("one has started").positions.end = self.position;
    }

    #[inline]
    fn latest(&mut self, stretch: usize, reg: Reg) -> &mut PackedOption<SegmentId> {
        &mut self.latest[stretch * self.num_regs + reg.index()]
    }

    /// Notes that `reg` must keep its contents up to `end`.
    #[inline]
    fn keep(&mut self, stretch: usize, reg: Reg, end: u32) -> SegmentId {
        if let Some(segment) = self.latest(stretch, reg).expand() {
            self.webs.extend(segment, end);
            return segment;
        }
        let segment = self.webs.add(reg, self.stretches[stretch].positions.start..end);
        *self.latest(stretch, reg) = segment.into();
        self.live_in.push((stretch, reg, segment));
        segment
    }

    #[inline]
    fn read(&mut self, reg: Reg, position: u32) -> SegmentId {
        self.keep(self.stretches.len() - 1, reg, position + 1)
    }

    #[inline]
    fn write(&mut self, reg: Reg, positions: Range<u32>) -> SegmentId {
        let segment = self.webs.add(reg, positions);
        *self.latest(self.stretches.len() - 1, reg) = segment.into();
        segment
    }

    /// Adds the move `first`, with the rest of its parallel move, and returns the next.
    fn add_move(
        &mut self,
        plan: &Plan,
        schedule: &Schedule,
        first: MoveId,
        frequency: f32,
    ) -> MoveId {
        let (mut at_once, mut end) = (IdRange::new(first, first + 1), first + 1);
        if let Some(id) = schedule.infos[first].parallel.expand() {
            let parallel = &schedule.parallel[id];
            end = parallel.moves.end;
            at_once.end = end - parallel.remakes as u32;
            if !at_once.is_empty() {
                self.parallel.push((id, self.position + 1));
            }
        }
        self.add_transfers(plan, schedule, at_once, frequency);
        for remake in IdRange::new(at_once.end, end).iter() {
            self.add_transfers(plan, schedule, IdRange::new(remake, remake + 1), frequency);
        }
        end
    }

    fn add_transfers(
        &mut self,
        plan: &Plan,
        schedule: &Schedule,
        ids: IdRange<MoveId>,
        frequency: f32,
    ) {
        let early = self.position;
        self.position += if ids.is_empty() { 0 } else { 2 };
        for (id, transfer) in schedule.transfers.entries(ids) {
            if let Location::Remade(remake) = transfer.from {
                for (input, &reg) in plan.remakes[remake as usize].1.iter().enumerate() {
                    let segment = self.read(reg, early);
                    self.remakes.push((remake as usize, input, segment));
                }
            }
            self.transfers[id][0] = transfer.from.reg().map(|reg| self.read(reg, early)).into();
        }
        for (id, transfer) in schedule.transfers.entries(ids) {
            let Some(reg) = transfer.to.reg() else { continue };
            let to = self.write(reg, early + 1..early + 2);
            self.transfers[id][1] = to.into();
            match self.transfers[id][0].expand() {
                Some(from) if transfer.from == transfer.to => self.webs.join(from, to),
                Some(_) => self.copies.push(CopyInfo { id, frequency }),
                None => {}
            }
        }
    }

    #[inline]
    fn add_inst(
        &mut self,
        Input { machine, code, .. }: Input<'_>,
        plan: &Plan,
        inst: &InstInfo,
        state: Option<&RegisterState>,
    ) {
        let (early, late) = (self.position, self.position + 1);
        self.position += 2;
        let reg_of = |id| if let Place::Reg(reg) = plan.operands[id] { Some(reg) } else { None };
        let operands = code.operands.entries(inst.operands);
        for (id, operand) in operands.clone().filter(|(_, it)| it.is_use()) {
            let position = if operand.access == Access::LateUse { late } else { early };
            self.operands[id] = reg_of(id).map(|reg| self.read(reg, position)).into();
        }
        // A stack map needs its registers kept. A debug label must change nothing.
        for at in state.map_or(0..0, |state| state.bindings.range()) {
            let Binding { reg, .. } = plan.bindings[at];
            if inst.safepoint != Safepoint::No {
                self.read(reg, late);
            }
            let stretch = self.stretches.len() - 1;
            self.bindings[at] =
                Held { stretch, position: late, segment: *self.latest(stretch, reg) };
        }
        for (id, operand) in operands.clone().filter(|(_, it)| it.is_def()) {
            let Some(reg) = reg_of(id) else { continue };
            let start = if operand.access == Access::EarlyDef { early } else { late };
            let segment = self.write(reg, start..late + 1);
            self.operands[id] = segment.into();
            if let Some(input) = operand.tie.expand() {
                self.webs.join(self.operands[input].unwrap(), segment);
            }
        }
        if inst.is_unconstrained {
            return;
        }
        let clobbers = code.clobbers_of(inst);
        self.occupancy.take_all(clobbers & self.copied, late);
        for (id, operand) in operands {
            let Some(reg) = reg_of(id) else { continue };
            if operand.access == Access::Neither {
                self.operands[id] = *self.latest(self.stretches.len() - 1, reg);
            }
            let segment = self.operands[id].unwrap();
            match code.constraints[id].policy() {
                // To move it away would clear the mark of the clobber too.
                _ if operand.is_def() && clobbers.contains(reg) => self.webs.fix(segment),
                Policy::Reg | Policy::Any | Policy::Tied(_) | Policy::Same(_) => {}
                Policy::Subset(set) => self.webs.restrict(segment, machine.set_regs(set)),
                _ => self.webs.fix(segment),
            }
        }
    }

    /// Joins each segment that is live into its stretch with those that reach it.
    fn follow_back(&mut self, Input { cfg, .. }: Input<'_>) {
        let mut done = 0;
        while let Some(&(stretch, reg, segment)) = self.live_in.get(done) {
            done += 1;
            let follows = self.stretches[stretch].follows;
            let reach = |survey: &mut Self, before: usize| {
                let reaching = survey.keep(before, reg, survey.stretches[before].positions.end);
                survey.webs.join(reaching, segment);
            };
            match follows {
                Some(source) => reach(self, source.to_usize()),
                None => {
                    for &edge in cfg.in_edges(BlockId::from_usize(stretch)) {
                        reach(self, self.leading_in[edge]);
                    }
                }
            }
        }
    }

    /// Finds the segments of the bindings that the walk met before any mention of their registers.
    fn find_held_from_entry(&mut self, plan: &Plan) {
        if self.bindings.is_empty() {
            return;
        }
        self.latest.fill(None.into());
        for &(stretch, reg, segment) in &self.live_in {
            self.latest[stretch * self.num_regs + reg.index()] = segment.into();
        }
        for (held, binding) in self.bindings.iter_mut().zip(&plan.bindings) {
            if held.segment.is_none() {
                held.segment = self.latest[held.stretch * self.num_regs + binding.reg.index()];
            }
        }
    }
}
