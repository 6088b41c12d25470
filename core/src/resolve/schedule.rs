//! All of a plan's moves, between real locations and in the order that they run.

use crate::code::{Code, Input};
use crate::collections::{IdRange, Table, entity};
use crate::entities::{EdgeId, InstId};
use crate::moves::Transfer;
use crate::plan::{MoveSite, ParallelMove, Place, Plan, PlannedMove};
use crate::spill_slots::SpillSlots;
use crate::spill_stores::SpillStores;
use crate::trace::{At, Decision, MoveReason, Recorder};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Point, RegSet, Value};

entity! {
    /// A scheduled move.
    pub(crate) MoveId;
    /// A scheduled parallel move.
    pub(crate) ParallelId;
}

#[derive(Clone, Copy)]
pub(crate) struct MoveInfo {
    /// What it moves. On an edge that is a phi's input, and not the phi.
    pub value: Value,
    /// The instruction that it precedes, unless it is on an edge.
    pub before: PackedOption<InstId>,
    /// The parallel move that it is part of, unless it runs by itself.
    pub parallel: PackedOption<ParallelId>,
}

pub(crate) struct ParallelInfo {
    pub moves: IdRange<MoveId>,
    /// How many of the last `moves` are remakes, which run one by one after the others.
    pub remakes: usize,
    /// The registers that it must leave intact.
    pub live: RegSet,
}

#[derive(Default)]
pub(crate) struct Schedule {
    /// The moves within blocks come first, and then those of the edges.
    pub transfers: PrimaryMap<MoveId, Transfer>,
    pub infos: PrimaryMap<MoveId, MoveInfo>,
    pub within_blocks: IdRange<MoveId>,
    pub on_edges: PrimaryMap<EdgeId, IdRange<MoveId>>,
    /// The edges that have moves, in the order of the plan.
    pub edges: Vec<(EdgeId, ParallelId)>,
    pub parallel: PrimaryMap<ParallelId, ParallelInfo>,
}

impl Schedule {
    /// Before an instruction come the stores of what was just defined, the parallel move after the
    /// last instruction, its sequential moves, and its own parallel move.
    pub fn build(
        &mut self,
        input: Input<'_>,
        plan: &Plan,
        slots: &SpillSlots,
        stores: &SpillStores,
    ) {
        self.transfers.clear();
        self.infos.clear();
        self.edges.clear();
        self.parallel.clear();
        self.on_edges.refill(input.cfg.edges.len(), IdRange::default());
        let mut merge = Merge {
            schedule: self,
            code: input.code,
            plan,
            slots,
            stores,
            at_definitions: &stores.at_definitions,
            sequential: &plan.sequential,
        };
        for parallel in &plan.parallel {
            let (before, sequential_end) = match parallel.site {
                MoveSite::After(inst) => (inst + 1, inst + 1),
                MoveSite::Before(inst) => (inst, inst + 1),
                MoveSite::Edge(_) => continue,
            };
            merge.take_sequential(sequential_end);
            merge.take_stores_at_definitions(before + 1);
            merge.take_parallel(parallel, before.into());
        }
        merge.take_sequential(input.code.insts.next_key());
        merge.take_stores_at_definitions(input.code.insts.next_key());
        merge.schedule.within_blocks = merge.schedule.infos.since(MoveId::default());
        for parallel in &plan.parallel {
            if let MoveSite::Edge(edge) = parallel.site {
                let id = merge.take_parallel(parallel, None.into());
                let moves = merge.schedule.parallel[id].moves;
                merge.schedule.on_edges[edge] = moves;
                merge.schedule.edges.extend((!moves.is_empty()).then_some((edge, id)));
            }
        }
    }

    /// Adds each move to the trace, with what it is for.
    pub fn explain(
        &self,
        Input { cfg, code, .. }: Input<'_>,
        plan: &Plan,
        slots: &SpillSlots,
        stores: &SpillStores,
        trace: &mut Recorder,
    ) {
        let mut record = |at: At, point: Point, id: MoveId, reason: MoveReason| {
            let Transfer { from, to, .. } = self.transfers[id];
            if from != to {
                trace.record(at, self.infos[id].value, Decision::Move { point, from, to, reason });
            }
        };
        for (id, &MoveInfo { value, before, .. }) in self.infos.entries(self.within_blocks) {
            let (inst, info, to) = (before.unwrap(), &code.values[value], self.transfers[id].to);
            let is_spill = to == slots.locate(Place::Slot(value));
            let mut uses = code.operands_of(&code.insts[inst]).uses();
            let (at, reason) = if is_spill && stores.is_at_definition(value) {
                let phi_site = info.is_phi().then(|| At::Entry(info.def_block.unwrap()));
                (phi_site.unwrap_or(At::Inst(info.def.inst())), MoveReason::SpillAtDefinition)
            } else if uses.any(|(id, used)| used == value && slots.locate(plan.operands[id]) == to)
            {
                (At::Inst(inst), MoveReason::Operand)
            } else {
                (At::Inst(inst), if is_spill { MoveReason::Spill } else { MoveReason::LaterUse })
            };
            record(at, Point::Before(code.insts[inst].client), id, reason);
        }
        for &(edge, _) in &self.edges {
            for id in self.on_edges[edge].iter() {
                record(At::Edge(edge), code.edge_point(cfg, edge), id, MoveReason::Edge);
            }
        }
    }
}

/// Merges three lists, each of which is in linear order, and drops the redundant stores.
struct Merge<'a> {
    schedule: &'a mut Schedule,
    code: &'a Code,
    plan: &'a Plan,
    slots: &'a SpillSlots,
    stores: &'a SpillStores,
    /// What is left of two of the lists.
    at_definitions: &'a [(InstId, PlannedMove)],
    sequential: &'a [(InstId, PlannedMove)],
}

impl Merge<'_> {
    /// Takes those that precede an instruction below `end`.
    #[inline]
    fn take_stores_at_definitions(&mut self, end: InstId) {
        while let [(inst, store), rest @ ..] = self.at_definitions
            && *inst < end
        {
            self.at_definitions = rest;
            self.push(store, (*inst).into(), None.into());
        }
    }

    /// Takes those that precede an instruction below `end`.
    #[inline]
    fn take_sequential(&mut self, end: InstId) {
        while let [(inst, planned), rest @ ..] = self.sequential
            && *inst < end
        {
            self.sequential = rest;
            self.take_stores_at_definitions(*inst + 1);
            if !self.stores.is_redundant(self.slots, planned) {
                self.push(planned, (*inst).into(), None.into());
            }
        }
    }

    #[inline]
    fn take_parallel(
        &mut self,
        parallel: &ParallelMove,
        before: PackedOption<InstId>,
    ) -> ParallelId {
        let (id, first) = (self.schedule.parallel.next_key(), self.schedule.infos.next_key());
        let (parts, mut remakes) = (&self.plan.parallel_parts[parallel.moves], 0);
        let is_remake = |planned: &&PlannedMove| matches!(planned.from, Place::Remade(_));
        for planned in parts {
            if is_remake(&planned) {
                remakes += 1;
            } else if !self.stores.is_redundant(self.slots, planned) {
                self.push(planned, before, id.into());
            }
        }
        for planned in parts.iter().filter(is_remake).take(remakes) {
            self.push(planned, before, id.into());
        }
        let moves = self.schedule.infos.since(first);
        self.schedule.parallel.push(ParallelInfo { moves, remakes, live: parallel.live })
    }

    #[inline(always)]
    fn push(
        &mut self,
        planned: &PlannedMove,
        before: PackedOption<InstId>,
        parallel: PackedOption<ParallelId>,
    ) {
        let (from, to) = (self.slots.locate(planned.from), self.slots.locate(planned.to));
        self.schedule.transfers.push(Transfer::new(from, to, self.code.values[planned.value].ty));
        self.schedule.infos.push(MoveInfo { value: planned.value, before, parallel });
    }
}
