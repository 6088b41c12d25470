//! Puts the operands' locations and the resolved moves in the result.

use super::{schedule::Schedule, slots::Slots};
use crate::Allocated;
use crate::intervals::Intervals;
use crate::intervals::code::EdgeSite;
use crate::moves::{Resolver, Room};
use crate::plan::{Group, Place, Plan, Site};
use crate::util::NONE;
use regproof_lir::{Location, Machine, Move, Point, RegKind, RegSet};
use std::ops::Range;

/// Adds to the result, and notes the registers and emergency slots that it takes.
pub(super) struct Writer<'a> {
    machine: &'a Machine,
    intervals: &'a Intervals,
    written: RegSet,
    /// Where emergency slots start.
    slots_end: u32,
    pub result: &'a mut Allocated,
}

impl<'a> Writer<'a> {
    /// `result` has the size of the frame without emergency slots.
    pub fn new(machine: &'a Machine, intervals: &'a Intervals, result: &'a mut Allocated) -> Self {
        let (written, slots_end) = (intervals.code.named, result.allocation.frame_size());
        Self { machine, intervals, written, slots_end, result }
    }

    pub fn locations(&mut self, num_insts: usize, plan: &Plan, slots: &Slots) {
        // Whatever is read from a register has been written to it.
        let mut is_used = [false; 256];
        let locations = plan.places.iter().map(|&place| match place {
            Place::Reg(reg) => {
                is_used[reg.index()] = true;
                Location::Reg(reg)
            }
            _ => slots.locate(place),
        });
        let steps = self.intervals.code.steps.iter();
        let insts = steps.map(|step| (step.inst, step.operands.start..step.operands.end));
        self.result.allocation.set_many_locations(num_insts, locations, insts);
        let saved = self.machine.overlaps_of(self.machine.regs_of_kind(RegKind::Saved));
        self.written |= saved.iter().filter(|reg| is_used[reg.index()]).collect();
    }

    /// An edge's moves come before all others at the start of its target, and after them at the end
    /// of its source.
    pub fn moves(mut self, schedule: &Schedule, groups: &[Group], resolver: &mut Resolver) {
        let Intervals { flow, code, .. } = self.intervals;
        let edges = |writer: &mut Self, resolver: &mut Resolver, is_at_start: bool| {
            for group in groups {
                if let Site::Edge(edge) = group.site
                    && let site = code.edge_site(flow, edge as usize)
                    && (site == EdgeSite::StartOfTarget) == is_at_start
                {
                    let (point, range) = (writer.point(edge, site), schedule.edges[edge as usize]);
                    writer.group(point, schedule, range.range(), group.live, resolver);
                }
            }
        };
        edges(&mut self, resolver, true);
        let mut at = 0;
        for notes in
            schedule.notes[..schedule.inner].chunk_by(|a, b| (a.step, a.group) == (b.step, b.group))
        {
            let point = Point::Before(code.steps[notes[0].step as usize].inst);
            let range = at..at + notes.len();
            at = range.end;
            if notes[0].group == NONE {
                for single in schedule.transfers[range].iter().filter(|it| it.from != it.to) {
                    self.push(point, single.direct(self.machine));
                }
            } else {
                self.group(point, schedule, range, groups[notes[0].group as usize].live, resolver);
            }
        }
        edges(&mut self, resolver, false);
        let saved = self.machine.regs_of_kind(RegKind::Saved);
        self.result.saved = self.machine.overlaps_of(self.written) & saved;
    }

    #[inline]
    fn group(
        &mut self,
        point: Point,
        schedule: &Schedule,
        range: Range<usize>,
        live: RegSet,
        resolver: &mut Resolver,
    ) {
        if range.is_empty() {
            return;
        }
        let costly = self.machine.regs_of_kind(RegKind::Saved) - self.written;
        let room = Room { live, costly, frame_size: self.slots_end };
        let resolved = resolver.resolve(self.machine, &schedule.transfers[range], room);
        resolved.moves.iter().for_each(|&single| self.push(point, single));
        let allocation = &mut self.result.allocation;
        allocation.set_frame_size(allocation.frame_size().max(resolved.frame_size));
    }

    fn point(&self, number: u32, site: EdgeSite) -> Point {
        let Intervals { flow, code, .. } = self.intervals;
        let edge = flow.edges[number as usize];
        let step = match site {
            EdgeSite::StartOfTarget => code.nodes[edge.to as usize].steps.start,
            EdgeSite::EndOfSource => code.nodes[edge.from as usize].steps.end - 1,
            EdgeSite::NewBlock => {
                let source = flow.nodes[edge.from as usize];
                return Point::Edge(source.block, number - source.edges.start);
            }
        };
        Point::Before(code.steps[step as usize].inst)
    }

    #[inline(always)]
    fn push(&mut self, point: Point, single: Move) {
        match single.to {
            Location::Reg(reg) => self.written.insert(reg),
            Location::Slot(offset) if offset >= self.slots_end => self.align_for(single),
            _ => {}
        }
        self.result.allocation.push_move(point, single);
    }

    #[cold]
    fn align_for(&mut self, store: Move) {
        let whole =
            store.from.reg().map(|reg| self.machine.class_size(self.machine.reg_class(reg)));
        let size = store.size.or(whole).unwrap_or(1);
        self.result.frame_align = self.result.frame_align.max(size.into());
    }
}
