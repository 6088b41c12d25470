//! From a plan to an allocation. Every algorithm ends here.

mod maps;
mod slots;
mod stores;
mod unreachable;

use crate::intervals::Intervals;
use crate::intervals::code::EdgeSite;
use crate::moves::{Resolver, Room, Transfer};
use crate::plan::{Group, Place, Plan, Shift, Site};
use crate::{Allocated, Error};
use regproof_lir::constraints::Solver;
use regproof_lir::{Function, Location, Machine, Move, Point, RegKind, RegSet};

/// Leaves room for emergency slots below 4 GiB.
const MAX_FRAME: u64 = 1 << 31;

#[derive(Default)]
pub(crate) struct Finisher {
    slots: slots::Slots,
    stores: stores::Stores,
    maps: maps::Maps,
    resolver: Resolver,
    transfers: Vec<Transfer>,
}

impl Finisher {
    pub fn run(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        (intervals, plan): (&Intervals, &Plan),
        solver: &mut Solver,
        result: &mut Allocated,
    ) -> Result<(), Error> {
        result.allocation.clear();
        let live = self.slots.assign(machine, intervals, plan);
        let dead =
            unreachable::allocate(machine, function, intervals, solver, &mut result.allocation)?;
        if live.0.max(dead.0) > MAX_FRAME {
            return Err(Error::FrameTooLarge);
        }
        result.allocation.set_frame_size(live.0.max(dead.0) as u32);
        result.frame_align = live.1.max(dead.1);
        self.stores.place(intervals, plan, &self.slots);
        self.write_code(machine, intervals, plan, result);
        let sources =
            maps::Sources { machine, intervals, plan, slots: &self.slots, stores: &self.stores };
        self.maps.write(sources, function, &mut result.allocation);
        Ok(())
    }

    fn write_code(
        &mut self,
        machine: &Machine,
        intervals: &Intervals,
        plan: &Plan,
        result: &mut Allocated,
    ) {
        let Intervals { flow, code, .. } = intervals;
        // Whatever is read from a register has been written to it.
        let mut is_used = [false; 256];
        for step in code.steps.iter().filter(|step| step.operands.len() > 0) {
            let locations = plan.places[step.operands.range()].iter().map(|&place| match place {
                Place::Reg(reg) => {
                    is_used[reg.index()] = true;
                    Location::Reg(reg)
                }
                _ => self.slots.locate(place),
            });
            result.allocation.set_locations(step.inst, locations);
        }
        let saved = machine.regs_of_kind(RegKind::Saved);
        let used = machine.overlaps_of(saved).iter().filter(|reg| is_used[reg.index()]);
        let written = code.named | used.collect();
        result.outgoing_size = code.outgoing_size;
        let slots_end = result.allocation.frame_size();
        let mut writer = Writer { machine, intervals, written, slots_end, result };

        // Before an instruction come the moves of the edge into its block, stores of what was just
        // defined, the moves after the last instruction, its own, and those of the edge that it
        // jumps along.
        let turn = |group: &Group| match group.site {
            Site::Edge(edge) if code.edge_site(flow, edge as usize) == EdgeSite::StartOfTarget => 0,
            Site::AfterStep(_) => 1,
            _ => 2,
        };
        let groups = |wanted| plan.groups.iter().filter(move |group| turn(group) == wanted);
        groups(0).for_each(|group| self.write_group(plan, group, &mut writer));
        self.write_singles(&self.stores.at_definitions, &mut writer, |_| true);
        groups(1).for_each(|group| self.write_group(plan, group, &mut writer));
        let is_needed = |shift: &Shift| !self.stores.is_redundant(&self.slots, shift);
        self.write_singles(&plan.singles, &mut writer, is_needed);
        groups(2).for_each(|group| self.write_group(plan, group, &mut writer));
        result.saved = machine.overlaps_of(writer.written) & saved;
    }

    fn write_singles(
        &self,
        singles: &[(u32, Shift)],
        writer: &mut Writer<'_>,
        is_needed: impl Fn(&Shift) -> bool,
    ) {
        for (step, shift) in singles.iter().filter(|single| is_needed(&single.1)) {
            let point = writer.point(Site::BeforeStep(*step));
            let single = transfer(writer.intervals, &self.slots, shift).direct(writer.machine);
            writer.push(point, single);
        }
    }

    fn write_group(&mut self, plan: &Plan, group: &Group, writer: &mut Writer<'_>) {
        let shifts = plan.shifts[group.shifts.range()].iter();
        if let [only] = shifts.as_slice()
            && matches!(
                (only.from, only.to),
                (Place::Reg(_), Place::Reg(_)) | (Place::Home(_), Place::Reg(_))
            )
        {
            let single = transfer(writer.intervals, &self.slots, only).direct(writer.machine);
            return writer.push(writer.point(group.site), single);
        }
        let needed = shifts.filter(|shift| !self.stores.is_redundant(&self.slots, shift));
        self.transfers.clear();
        self.transfers.extend(needed.map(|shift| transfer(writer.intervals, &self.slots, shift)));
        if self.transfers.is_empty() {
            return;
        }
        let costly = writer.machine.regs_of_kind(RegKind::Saved) - writer.written;
        let room = Room { live: group.live, costly, frame_size: writer.slots_end };
        let resolved = self.resolver.resolve(writer.machine, &self.transfers, room);
        let point = writer.point(group.site);
        resolved.moves.iter().for_each(|&single| writer.push(point, single));
        let allocation = &mut writer.result.allocation;
        allocation.set_frame_size(allocation.frame_size().max(resolved.frame_size));
    }
}

/// Adds resolved moves to the result, and notes the registers and emergency slots that they take.
struct Writer<'a> {
    machine: &'a Machine,
    intervals: &'a Intervals,
    written: RegSet,
    slots_end: u32,
    result: &'a mut Allocated,
}

impl Writer<'_> {
    fn point(&self, site: Site) -> Point {
        let Intervals { flow, code, .. } = self.intervals;
        let step = match site {
            Site::BeforeStep(step) => step,
            Site::AfterStep(step) => step + 1,
            Site::Edge(number) => {
                let edge = flow.edges[number as usize];
                let source = flow.nodes[edge.from as usize];
                match code.edge_site(flow, number as usize) {
                    EdgeSite::StartOfTarget => code.nodes[edge.to as usize].steps.start,
                    EdgeSite::EndOfSource => code.nodes[edge.from as usize].steps.end - 1,
                    EdgeSite::NewBlock => {
                        return Point::Edge(source.block, number - source.edges.start);
                    }
                }
            }
        };
        Point::Before(code.steps[step as usize].inst)
    }

    #[inline]
    fn push(&mut self, point: Point, single: Move) {
        match single.to {
            Location::Reg(reg) => self.written.insert(reg),
            Location::Slot(offset) if offset >= self.slots_end => {
                let whole = single
                    .from
                    .reg()
                    .map(|reg| self.machine.class_size(self.machine.reg_class(reg)));
                self.result.frame_align =
                    self.result.frame_align.max(single.size.or(whole).unwrap_or(1).into());
            }
            _ => {}
        }
        self.result.allocation.push_move(point, single);
    }
}

#[inline]
fn transfer(intervals: &Intervals, slots: &slots::Slots, shift: &Shift) -> Transfer {
    let ty = intervals.code.values[shift.value.index()].ty;
    Transfer::new(slots.locate(shift.from), slots.locate(shift.to), ty)
}
