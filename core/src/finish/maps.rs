//! Stack maps and debug ranges, from the plan's censuses and the intervals.

use super::{slots::Slots, stores::Stores};
use crate::intervals::Intervals;
use crate::intervals::code::{Access, Origin};
use crate::plan::{Census, Place, Plan, Resident};
use crate::util::{Span, refill};
use regproof_lir::{
    Allocation, Function, InstRange, LabelRange, Location, Machine, Operand, RegSet, Role, Root,
    Safepoint, Value,
};

/// The things, among some with intervals, that are live throughout each of a rising run of steps.
#[derive(Default)]
struct Sweep {
    /// The steps that each range spans, and its owner; latest first.
    coming: Vec<(Span, u32)>,
    active: Vec<(Span, u32)>,
}

impl Sweep {
    fn start(&mut self, intervals: &Intervals, owners: impl Iterator<Item = (u32, Value)>) {
        self.coming.clear();
        self.active.clear();
        for (owner, value) in owners {
            // An early output is live at both positions of its step, but is not there before it.
            let mut is_written =
                !matches!(intervals.code.values[value.index()].origin, Origin::Phi(_));
            for range in intervals.ranges.of(value) {
                let start = range.start / 2 + u32::from(std::mem::take(&mut is_written));
                self.coming.push((Span { start, end: range.end / 2 }, owner));
            }
        }
        self.coming.sort_unstable_by_key(|(steps, owner)| std::cmp::Reverse((steps.start, *owner)));
    }

    fn at(&mut self, step: u32) -> impl Iterator<Item = u32> {
        while let Some(next) = self.coming.pop_if(|(steps, _)| steps.start <= step) {
            self.active.push(next);
        }
        self.active.retain(|(steps, _)| step < steps.end);
        self.active.iter().map(|entry| entry.1)
    }
}

/// What the maps are made from.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub machine: &'a Machine,
    pub intervals: &'a Intervals,
    pub plan: &'a Plan,
    pub slots: &'a Slots,
    pub stores: &'a Stores,
}

#[derive(Default)]
pub(super) struct Maps {
    sweep: Sweep,
    /// By value: the last step whose census has it, and its entry there.
    seen: Vec<Option<(u32, Resident)>>,
    roots: Vec<Root>,
    /// By label: its value's source, and its last range.
    labels: Vec<(Value, Option<usize>)>,
}

impl Maps {
    pub fn write(
        &mut self,
        sources: Sources<'_>,
        function: &impl Function,
        allocation: &mut Allocation,
    ) {
        if !sources.plan.censuses.is_empty() {
            refill(&mut self.seen, sources.intervals.code.values.len(), None);
            self.labels.clear();
            self.labels
                .extend(function.labels().map(|value| (sources.intervals.source(value), None)));
            self.write_safepoints(sources, allocation);
            self.write_labels(sources, allocation);
        }
    }

    fn write_safepoints(&mut self, sources: Sources<'_>, allocation: &mut Allocation) {
        let Sources { machine, intervals, plan, slots, stores } = sources;
        let code = &intervals.code;
        let values = (0..code.values.len() as u32).map(|number| (number, Value::new(number)));
        let type_of = |value: Value| code.values[value.index()].ty;
        self.sweep
            .start(intervals, values.filter(|&(_, value)| machine.trace(type_of(value)).is_some()));
        for census in &plan.censuses {
            let step = code.steps[census.step as usize];
            if step.safepoint == Safepoint::No {
                continue;
            }
            let mut live = self.read_census(plan, census);
            self.roots.clear();
            for value in self.sweep.at(census.step).map(Value::new) {
                let resident = resident_at(&self.seen, value, census.step);
                self.roots.extend(resident.map(|resident| Root::value(value, resident.reg)));
                let is_home = resident.is_none_or(|resident| !resident.is_dirty)
                    || stores.is_stored_early(value);
                // A value that only feeds a dead phi may be nowhere.
                let home = slots.locate(Place::Home(value));
                if is_home && home != Location::None {
                    self.roots.push(Root::value(value, home));
                }
            }
            let operands = &code.operands[step.operands.range()];
            let locations = allocation.locations(step.inst);
            for root in temp_roots(machine, operands, locations) {
                live |= root.location.reg().into_iter().collect();
                self.roots.push(root);
            }
            for (mention, &location) in code.mentions[step.operands.range()].iter().zip(locations) {
                if mention.access == Access::LateRead {
                    live |= location.reg().into_iter().collect();
                    let trace = machine.trace(type_of(mention.value));
                    self.roots.extend(trace.map(|_| Root::value(mention.value, location)));
                }
            }
            self.roots.sort_unstable();
            self.roots.dedup();
            allocation.set_roots(step.inst, self.roots.iter().copied());
            if step.safepoint == Safepoint::RootsAndLive {
                allocation.set_live_registers(step.inst, live);
            }
        }
    }

    fn write_labels(&mut self, sources: Sources<'_>, allocation: &mut Allocation) {
        let Sources { machine, intervals, plan, slots, .. } = sources;
        let code = &intervals.code;
        if self.labels.is_empty() {
            return;
        }
        self.sweep.start(intervals, (0..).zip(self.labels.iter().map(|label| label.0)));
        let ranges = allocation.label_ranges_mut();
        for census in &plan.censuses {
            let step = code.steps[census.step as usize];
            let steps = code.nodes[step.node as usize].steps;
            // An edge's moves come before such a jump, and the census knows nothing of them.
            if census.step + 1 == steps.end && code.nodes[step.node as usize].ends_in_bare_jump {
                continue;
            }
            self.read_census(plan, census);
            let inst = step.inst.index() as u32;
            for label in self.sweep.at(census.step) {
                let (value, last) = &mut self.labels[label as usize];
                let location = match resident_at(&self.seen, *value, census.step) {
                    Some(resident) => Location::Reg(resident.reg),
                    None if code.is_constant(*value) => Location::Constant(*value),
                    None => slots.locate(Place::Home(*value)),
                };
                let is_unreadable = location.is_memory()
                    && !machine.slot_suits(Role::Snapshot, code.values[value.index()].ty);
                if location == Location::None || is_unreadable {
                    continue;
                }
                let continued =
                    last.filter(|_| census.step > steps.start).map(|last| &mut ranges[last]);
                match continued {
                    Some(range)
                        if range.location == location
                            && range.insts.indices().end == inst as usize =>
                    {
                        range.insts = InstRange::new(range.insts.indices().start as u32, inst + 1);
                    }
                    _ => {
                        *last = Some(ranges.len());
                        ranges.push(LabelRange::new(
                            label,
                            InstRange::new(inst, inst + 1),
                            location,
                        ));
                    }
                }
            }
        }
        ranges.sort_unstable_by_key(|range| (range.label, range.insts.first()));
    }

    /// Indexes `census` by value, and returns its registers.
    fn read_census(&mut self, plan: &Plan, census: &Census) -> RegSet {
        let residents = &plan.residents[census.residents.range()];
        residents.iter().for_each(|&resident| {
            self.seen[resident.value.index()] = Some((census.step, resident))
        });
        residents.iter().map(|resident| resident.reg).collect()
    }
}

fn resident_at(seen: &[Option<(u32, Resident)>], value: Value, step: u32) -> Option<Resident> {
    seen[value.index()].filter(|entry| entry.0 == step).map(|entry| entry.1)
}

/// The roots for an instruction's traced temps, in order.
pub(super) fn temp_roots<'a>(
    machine: &'a Machine,
    operands: &'a [Operand],
    locations: &'a [Location],
) -> impl Iterator<Item = Root> + 'a {
    let temps = operands
        .iter()
        .zip(locations)
        .filter_map(|(operand, &at)| Some((operand.temp_type()?, at)));
    let traced = (0..).zip(temps).filter(|&(_, (ty, _))| machine.trace(ty).is_some());
    traced.map(|(number, (_, location))| Root::temp(number, location))
}
