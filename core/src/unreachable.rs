//! Locations for unreachable blocks, where no value flows and only the constraints count.

use crate::code::{Input, recoveries};
use crate::spill_slots::Frame;
use crate::stack_maps::temp_roots;
use regproof_lir::constraints::{Effects, Solver, Unsolved};
use regproof_lir::{Allocation, Function, Location, Operand, Policy, RegSet, Role, Safepoint};

/// Fills in every unreachable instruction, and returns the frame that they need. They never run, so
/// their slots may overlap any others.
pub(crate) fn allocate(
    Input { machine, cfg, code }: Input<'_>,
    function: &impl Function,
    solver: &mut Solver,
    allocation: &mut Allocation,
) -> Result<Frame, Unsolved> {
    let mut frame = Frame::default();
    let mut operands: Vec<Operand> = Vec::new();
    for inst in cfg.unreachable_blocks().flat_map(|block| function.insts(block).iter()) {
        operands.clear();
        operands.extend(function.operands(inst).map(|operand| match operand.value() {
            Some(value) => operand.with_value(code.values[value].source),
            None => operand,
        }));
        let class_of = |value| code.values[value].class;
        let first = |_, regs: RegSet| regs.first().unwrap_or_default();
        let regs =
            solver.solve(machine, &operands, class_of, Effects::of(function, inst), first)?;
        // Each operand in memory gets a slot of its own. One that may be shared suits its whole class.
        let has_memory_tie = operands.iter().any(|it| matches!(it.policy(), Policy::TiedAny(_)));
        let mut own = Frame::default();
        let locations =
            operands.iter().zip(regs).map(|(operand, reg)| match (reg, operand.policy()) {
                (Some(reg), _) => Location::Reg(*reg),
                (_, Policy::Out(offset)) => Location::Out(offset),
                (_, policy) if policy.is_nowhere() => Location::None,
                _ if operand.role() == Role::Recovered => Location::None,
                _ => {
                    let value_type = operand.value().map(|value| code.values[value].ty);
                    let mut ty = operand.temp_type().or(value_type).unwrap_or_default();
                    if has_memory_tie {
                        ty = machine.class_type(machine.type_class(ty));
                    }
                    Location::Slot(own.reserve(machine.type_size(ty).into()))
                }
            });
        allocation.set_locations(inst, locations);
        frame = Frame { size: frame.size.max(own.size), align: frame.align.max(own.align) };
        let locations = allocation.locations_mut(inst);
        let inputs =
            (0..operands.len()).filter(|&at| has_memory_tie && operands[at].role().is_input());
        let inputs: Vec<usize> = inputs.collect();
        for (at, operand) in operands.iter().enumerate() {
            if let Policy::TiedAny(input) = operand.policy() {
                locations[at] = locations[inputs[usize::from(input)]];
            }
        }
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
    Ok(frame)
}
