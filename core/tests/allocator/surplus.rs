//! Counts the moves that put a value where it is already, by a naive forward analysis that shares
//! nothing with the allocator's search. It knows no safepoints, and no overlaps.

use regproof_core::intervals::Intervals;
use regproof_lir::{Allocation, Body, Function, Inst, Location, Machine, Point, Role, Value};
use std::collections::{BTreeMap, BTreeSet};

/// What each location holds on every path so far.
type Facts = BTreeMap<Location, BTreeSet<Value>>;

pub fn count(machine: &Machine, body: &Body, allocation: &Allocation) -> usize {
    let intervals = Intervals::new(machine, body).unwrap();
    let mut starts: Vec<Option<Facts>> = vec![None; body.num_blocks()];
    loop {
        let (before, mut count) = (starts.clone(), 0);
        for block in intervals.blocks() {
            let mut facts = starts[block.index()].clone().unwrap_or_default();
            for inst in body.insts(block).iter() {
                count += moves(&mut facts, allocation, Point::Before(inst));
                instruction(&mut facts, body, allocation, inst);
            }
            for (edge, target) in body.successors(block).enumerate() {
                let mut facts = facts.clone();
                count += moves(&mut facts, allocation, Point::Edge(block, edge as u32));
                let live: BTreeSet<Value> = intervals.live_in(target).collect();
                let start = &mut starts[target.index()];
                facts.retain(|location, held| {
                    let phis = body.phis(target).zip(body.phi_inputs(block, edge));
                    let named = phis.filter(|phi| held.contains(&intervals.source(phi.1)));
                    *held = named.map(|phi| phi.0).chain(&live & held).collect();
                    if let Some(other) = start {
                        held.retain(|value| {
                            other.get(location).is_some_and(|it| it.contains(value))
                        });
                    }
                    !held.is_empty()
                });
                *start = Some(facts);
            }
        }
        if starts == before {
            return count;
        }
    }
}

fn moves(facts: &mut Facts, allocation: &Allocation, point: Point) -> usize {
    let mut count = 0;
    for step in allocation.moves(point) {
        let carried = match step.from {
            Location::Constant(value) => BTreeSet::from([value]),
            from => facts.get(&from).cloned().unwrap_or_default(),
        };
        count += usize::from(facts.get(&step.to).is_some_and(|held| !held.is_disjoint(&carried)));
        facts.insert(step.to, carried);
    }
    count
}

fn instruction(facts: &mut Facts, body: &Body, allocation: &Allocation, inst: Inst) {
    facts.retain(|location, _| match *location {
        Location::Reg(reg) => !body.clobbers(inst).contains(reg),
        other => !matches!(other, Location::Out(_)),
    });
    for (operand, &location) in body.operands(inst).zip(allocation.locations(inst)) {
        if operand.role().is_output() || operand.role() == Role::Temp {
            facts.insert(location, operand.value().into_iter().collect());
        }
    }
}
