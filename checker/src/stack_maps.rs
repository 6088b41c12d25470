//! Works out stack maps: the demands that cross each safepoint.

use crate::explain::{Explainer, location, phi_of};
use crate::import::share;
use crate::kernel::fault::item;
use crate::kernel::input::{
    self as input, Area, Input, LISTS_LIVE, NONE, NOWHERE, Place, SAFEPOINT, Span, TEMP,
};
use crate::kernel::program::{Cause, Kind, Op};
use crate::search::versions::{Origin, block_of};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use regproof_lir::{Allocation, Inst, Location, Machine, RegKind, RegSet, Root, Rooted, Value};

/// Makes it as if no instruction were a safepoint.
pub fn remove_safepoints(input: &mut Input) {
    input.roots.truncate(0);
    for inst in &mut input.insts.0 {
        inst.marks &= !(SAFEPOINT | LISTS_LIVE);
        (inst.roots, inst.live) = (Span::default(), 0);
    }
}

/// Has each safepoint list just its traced temps, and keep every register.
pub fn list_temps(machine: &Machine, input: &mut Input) {
    let allocatable =
        machine.regs_of_kind(RegKind::Volatile) | machine.regs_of_kind(RegKind::Saved);
    let every_register = share(&mut input.masks, allocatable);
    input.roots.truncate(0);
    for number in 0..input.insts.len() {
        let (inst, start) = (input.insts[number], input.roots.len());
        let temps = (inst.operands.start..inst.operands.end)
            .map(|at| input.operands[at])
            .filter(|it| it.role == TEMP);
        for (temp, subject) in temps.zip(0..).filter(|_| inst.has(SAFEPOINT)) {
            if input.machine.types[temp.subject].traced {
                input.roots.push(input::Root {
                    is_temp: true,
                    subject,
                    place: temp.place,
                    base: NOWHERE,
                });
            }
        }
        input.insts[number].roots = Span { start, end: input.roots.len() };
        input.insts[number].live = if inst.has(LISTS_LIVE) { every_register } else { 0 };
    }
}

/// A demand just before an op of a block, on cells and in the terms of the function.
#[derive(Clone, Copy)]
struct Demand {
    point: (u32, u32),
    cells: [u32; 2],
    traced: bool,
    place: Place,
}

/// What each safepoint must list.
#[derive(Default)]
pub struct StackMaps {
    roots: BTreeSet<(u32, Root)>,
    live: BTreeMap<u32, RegSet>,
}

impl StackMaps {
    /// Follows every read back to its definition, in a program that [`list_temps`] has prepared.
    pub fn find(explainer: &Explainer<'_>) -> Self {
        let (input, program) = (explainer.input, explainer.kernel.program());
        let (mut maps, mut seen, mut open) = (Self::default(), BTreeSet::new(), Vec::new());
        for (inst, number) in input.insts.0.iter().zip(0..) {
            for temp in (inst.roots.start..inst.roots.end).map(|at| input.roots[at]) {
                maps.roots.insert((number, Root::temp(temp.subject, location(temp.place))));
                maps.keep(number, temp.place);
            }
        }
        let slow_paths: Vec<u32> =
            (0..input.insts.len()).filter(|&inst| input.insts[inst].has(LISTS_LIVE)).collect();
        // A range is read again only after a write, and these safepoints keep every register.
        for range in input.ranges.0.iter().filter(|range| range.place.area == Area::Reg) {
            let from =
                slow_paths[slow_paths.partition_point(|&inst| inst < range.insts.start)..].iter();
            from.take_while(|&&inst| inst + 1 < range.insts.end)
                .for_each(|&inst| maps.keep(inst, range.place));
        }
        for (op, index) in program.ops.0.iter().zip(0..) {
            if op.kind == Kind::Read
                && op.cause == Cause::Own
                && (op.traced || !slow_paths.is_empty())
            {
                let place = explainer.subject(item(op.part, op.index)).1.unwrap_or_default();
                let point = (block_of(program, index), index);
                open.push(Demand { point, cells: [op.cell, op.from], traced: op.traced, place });
            }
            while let Some(demand) = open.pop() {
                if demand.cells[0] != demand.cells[1] && seen.insert((demand.point, demand.cells)) {
                    maps.step(explainer, demand, &mut open);
                }
            }
        }
        maps
    }

    /// Takes `demand` back to the latest thing that concerns it.
    fn step(&mut self, explainer: &Explainer<'_>, demand: Demand, open: &mut Vec<Demand>) {
        let (program, versions) = (explainer.kernel.program(), &explainer.search.versions);
        let is_listed = demand.traced || demand.place.area == Area::Reg;
        let origins = demand.cells.map(|cell| {
            versions.origin(program, cell, demand.point, is_listed && cell < program.storage_end)
        });
        let latest = origins.into_iter().max_by_key(|origin| match *origin {
            Origin::Nothing => None,
            Origin::Join(block) => Some((block, None)),
            Origin::Write(write) => Some((write.block, Some(write.op))),
        });
        let block = match latest {
            Some(Origin::Write(write)) if program.ops[write.op].kind != Kind::Phi => {
                let demand = Demand { point: (write.block, write.op), ..demand };
                return open.extend(self.pass(explainer, demand, program.ops[write.op]));
            }
            Some(Origin::Write(write)) => write.block,
            Some(Origin::Join(block)) => block,
            _ => return,
        };
        for edge in versions.regions.edges_into(block).map(|edge| versions.regions.edge(edge)) {
            let passed = |cell| {
                phi_of(program, versions, block, cell)
                    .map_or(cell, |phi| program.passed[edge.passed + phi])
            };
            let point = (edge.from, program.blocks[edge.from].ops.end);
            open.push(Demand { point, cells: demand.cells.map(passed), ..demand });
        }
    }

    /// The demand before `op`, if there still is one.
    fn pass(&mut self, explainer: &Explainer<'_>, demand: Demand, op: Op) -> Option<Demand> {
        let storage_end = explainer.kernel.program().storage_end;
        match op.kind {
            Kind::Collect if op.cause == Cause::Own => {
                self.keep(op.index, demand.place);
                let value = explainer.value_of(demand.cells[0]).filter(|_| demand.traced);
                self.roots.extend(
                    value.map(|value| (op.index, Root::value(value, location(demand.place)))),
                );
                Some(demand)
            }
            Kind::Collect => Some(demand),
            Kind::Copy | Kind::Restore => {
                let cells = demand.cells.map(|cell| if cell == op.cell { op.from } else { cell });
                let moved = (op.cell < storage_end && op.cause == Cause::Own)
                    .then(|| explainer.source(op, demand.place));
                Some(Demand { cells, place: moved.unwrap_or(demand.place), ..demand })
            }
            _ => None,
        }
    }

    fn keep(&mut self, inst: u32, place: Place) {
        if let Location::Reg(reg) = location(place) {
            self.live.entry(inst).or_default().insert(reg);
        }
    }

    pub fn write(&self, input: &Input, allocation: &mut Allocation) {
        let first = Root::value(Value::new(0), Location::None);
        for (inst, number) in input.insts.0.iter().zip(0..).filter(|(inst, _)| inst.has(SAFEPOINT))
        {
            let roots =
                self.roots.range((number, first)..(number + 1, first)).map(|&(_, root)| root);
            let with_base = |root: Root| {
                let Rooted::Value(value) = root.holds else { return root };
                let value = input.values[value.index() as u32];
                let base = Root::value(Value::new(value.base), Location::None);
                let found = self
                    .roots
                    .range((number, base)..)
                    .next()
                    .filter(|it| (it.0, it.1.holds) == (number, base.holds));
                found
                    .filter(|_| value.base != NONE)
                    .map_or(root, |(_, base)| root.with_base(base.location))
            };
            allocation.set_roots(Inst::new(number), roots.map(with_base));
            let live = self.live.get(&number).copied().filter(|_| inst.has(LISTS_LIVE));
            // Only a read of an undefined value can lead back past a safepoint in any other register.
            let live = live
                .unwrap_or_default()
                .iter()
                .filter(|reg| input.machine.allocatable.has(reg.index() as u32));
            allocation.set_live_registers(Inst::new(number), live.collect());
        }
    }
}
