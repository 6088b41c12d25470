//! Puts the operands' locations and the resolved moves in the allocation.

use super::schedule::{ParallelInfo, Schedule};
use crate::code::{EdgeSite, Input, Pins};
use crate::collections::Table;
use crate::moves::{Resolved, Resolver, Room};
use crate::plan::{Place, Plan};
use crate::spill_slots::SpillSlots;
use regproof_lir::{Allocation, Location, Machine, Move, Point, RegKind, RegSet};

/// What the prologue must allow for, given the code so far.
#[derive(Clone, Copy)]
pub(crate) struct Written {
    /// It has every written or clobbered register that is callee-saved or aliases one.
    pub regs: RegSet,
    pub frame_align: u32,
}

/// Returns the registers that the instructions write, as [`Written::regs`].
pub(crate) fn write_locations(
    Input { machine, code, .. }: Input<'_>,
    num_client_insts: usize,
    plan: &Plan,
    slots: &SpillSlots,
    allocation: &mut Allocation,
) -> RegSet {
    // Whatever is read from a register has been written to it, so inputs need not be told apart.
    let mut is_used = [false; 1 << u8::BITS];
    let locations = plan.operands.values().map(|&place| match place {
        Place::Reg(reg) => {
            is_used[reg.index()] = true;
            Location::Reg(reg)
        }
        _ => slots.locate(place),
    });
    let insts = code.insts.values();
    let insts = insts.map(|it| (it.client, it.operands.start.as_u32()..it.operands.end.as_u32()));
    allocation.set_many_locations(num_client_insts, locations, insts);
    // The allocation numbers these as the plan does.
    for (value, inputs) in &plan.remakes {
        allocation.add_remake(*value, inputs.iter().map(|&reg| reg.into()));
    }
    let saved = machine.overlaps_of(machine.regs_of_kind(RegKind::Saved));
    code.named_regs | saved.iter().filter(|reg| is_used[reg.index()]).collect()
}

/// Adds the moves, and any emergency slots that they need to the frame of `allocation`.
pub(crate) fn write_moves(
    Input { machine, cfg, code }: Input<'_>,
    schedule: &Schedule,
    resolver: &mut Resolver,
    written: Written,
    allocation: &mut Allocation,
) -> Written {
    let slots_end = allocation.frame_size();
    let mut writer =
        Writer { machine, pins: &code.pins, schedule, resolver, allocation, slots_end, written };
    // An edge's moves come before all others at the start of its target, and after all others at
    // the end of its source.
    let write_edges = |writer: &mut Writer<'_>, at_start: bool| {
        for &(edge, id) in &schedule.edges {
            if (code.edge_site(cfg, edge) == EdgeSite::StartOfTarget) == at_start {
                writer.push_parallel(code.edge_point(cfg, edge), &schedule.parallel[id]);
            }
        }
    };
    write_edges(&mut writer, true);
    let within_blocks = schedule.infos.entries(schedule.within_blocks);
    for ((id, info), transfer) in within_blocks.zip(schedule.transfers.values()) {
        let point = Point::Before(code.insts[info.before.unwrap()].client);
        match schedule.parallel.lookup(info.parallel) {
            Some(parallel) if id == parallel.moves.start => writer.push_parallel(point, parallel),
            None if transfer.from != transfer.to => writer.push(point, transfer.direct(machine)),
            _ => {}
        }
    }
    write_edges(&mut writer, false);
    writer.written
}

struct Writer<'a> {
    machine: &'a Machine,
    pins: &'a Pins,
    schedule: &'a Schedule,
    resolver: &'a mut Resolver,
    allocation: &'a mut Allocation,
    /// Where emergency slots start.
    slots_end: u32,
    written: Written,
}

impl Writer<'_> {
    #[inline]
    fn push_parallel(
        &mut self,
        point: Point,
        &ParallelInfo { moves, remakes, live }: &ParallelInfo,
    ) {
        let Self { machine, pins, slots_end, schedule, .. } = *self;
        let room = self.written.room(machine, pins, point, live, slots_end);
        let (transfers, remakes) = schedule.transfers[moves].split_at(moves.len() - remakes);
        let resolved = self.resolver.resolve(machine, transfers, room);
        self.written.append(machine, slots_end, point, resolved, self.allocation);
        for remake in remakes.iter().filter(|it| it.from != it.to) {
            self.push(point, remake.direct(machine));
        }
    }

    #[inline(always)]
    fn push(&mut self, point: Point, single: Move) {
        self.written.note(self.machine, self.slots_end, single);
        self.allocation.push_move(point, single);
    }
}

impl Written {
    /// What the resolver may use at `point`, with emergency slots from `slots_end` on.
    #[inline(always)]
    pub fn room(
        &self,
        machine: &Machine,
        pins: &Pins,
        point: Point,
        live: RegSet,
        slots_end: u32,
    ) -> Room {
        let costly = machine.regs_of_kind(RegKind::Saved) - self.regs;
        let barred = if let Point::Before(inst) = point { pins.guard(inst) } else { RegSet::EMPTY };
        Room { live, costly, frame_size: slots_end, barred }
    }

    /// Adds the `resolved` moves after those at `point`, and their emergency slots to the frame.
    #[inline(always)]
    pub fn append(
        &mut self,
        machine: &Machine,
        slots_end: u32,
        point: Point,
        resolved: Resolved<'_>,
        allocation: &mut Allocation,
    ) {
        for &single in resolved.moves {
            self.note(machine, slots_end, single);
            allocation.push_move(point, single);
        }
        if resolved.frame_size > allocation.frame_size() {
            allocation.set_frame_size(resolved.frame_size);
        }
    }

    #[inline(always)]
    fn note(&mut self, machine: &Machine, slots_end: u32, single: Move) {
        match single.to {
            Location::Reg(reg) => self.regs.insert(reg),
            Location::Slot(offset) if offset >= slots_end => {
                self.note_emergency_slot(machine, single)
            }
            _ => {}
        }
    }

    #[cold]
    fn note_emergency_slot(&mut self, machine: &Machine, store: Move) {
        let whole = store.from.reg().map(|reg| machine.class_size(machine.reg_class(reg)));
        self.frame_align = self.frame_align.max(store.size.or(whole).unwrap_or(1).into());
    }
}
