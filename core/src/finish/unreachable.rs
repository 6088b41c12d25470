//! Locations for unreachable blocks, where no value flows and only the constraints count.

use super::maps::temp_roots;
use crate::intervals::{Intervals, gather::recoveries};
use crate::util::{NONE, find};
use regproof_lir::constraints::{Effects, Solver, Unsolved};
use regproof_lir::{
    Allocation, Block, Function, Location, Machine, Operand, Policy, RegSet, Role, Safepoint, Value,
};

/// Fills in every unreachable instruction, and returns the frame size and alignment they need.
pub(super) fn allocate(
    machine: &Machine,
    function: &impl Function,
    intervals: &Intervals,
    solver: &mut Solver,
    allocation: &mut Allocation,
) -> Result<(u64, u32), Unsolved> {
    let (mut frame, mut align) = (0, 1);
    if intervals.flow.nodes.len() == function.num_blocks() {
        return Ok((frame, align));
    }
    let blocks = (0..).zip(&intervals.flow.node_of).filter(|(_, node)| **node == NONE);
    let insts = blocks.flat_map(|(block, _)| function.insts(Block::new(block)).iter());
    let mut sources: Vec<u32> =
        intervals.code.values.iter().map(|info| info.source.index() as u32).collect();
    let mut operands: Vec<Operand> = Vec::new();
    for inst in insts.clone() {
        operands.clear();
        operands.extend(function.operands(inst).filter(|operand| operand.role().is_input()));
        for operand in function.operands(inst) {
            if let (Policy::Same(input), Some(copy)) = (operand.policy(), operand.value()) {
                sources[copy.index()] =
                    operands[usize::from(input)].value().unwrap_or(copy).index() as u32;
            }
        }
    }
    for inst in insts {
        operands.clear();
        operands.extend(function.operands(inst).map(|operand| match operand.value() {
            Some(value) => operand.with_value(Value::new(find(&mut sources, value.index() as u32))),
            None => operand,
        }));
        let type_of = |value| function.value_type(value);
        let class_of = |value| machine.type_class(type_of(value));
        let first = |_, regs: RegSet| regs.first().unwrap_or_default();
        let regs =
            solver.solve(machine, &operands, class_of, Effects::of(function, inst), first)?;
        // Each operand in memory gets a slot of its own.
        let mut end: u64 = 0;
        let locations =
            operands.iter().zip(regs).map(|(operand, reg)| match (reg, operand.policy()) {
                (Some(reg), _) => Location::Reg(*reg),
                (_, Policy::Same(_)) => Location::None,
                (_, Policy::Out(offset)) => Location::Out(offset),
                _ if operand.role() == Role::Recovered => Location::None,
                _ => {
                    let ty =
                        operand.temp_type().or(operand.value().map(type_of)).unwrap_or_default();
                    let size = machine.type_size(ty);
                    let offset = end.next_multiple_of(size.into());
                    (end, align) = (offset + u64::from(size), align.max(size.into()));
                    Location::Slot(offset as u32)
                }
            });
        allocation.set_locations(inst, locations);
        frame = frame.max(end);
        let locations = allocation.locations_mut(inst);
        for (entry, output) in recoveries(function, inst) {
            locations[entry] = locations[output];
        }
        if function.safepoint(inst) != Safepoint::No {
            // Nothing is read here, so no value is a root.
            let roots: Vec<_> =
                temp_roots(machine, &operands, allocation.locations(inst)).collect();
            if function.safepoint(inst) == Safepoint::RootsAndLive {
                let live = roots.iter().filter_map(|root| root.location.reg());
                allocation.set_live_registers(inst, live.collect());
            }
            allocation.set_roots(inst, roots);
        }
    }
    Ok((frame, align))
}
