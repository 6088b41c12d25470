//! Each safepoint's stack map, and its live registers.
//!
//! A collector that moves an object updates only the locations in the map. So a pointer that is in
//! a register and in its slot is listed in both, or a later load would fetch the stale one.

use super::sweep::{LiveSweep, RegisterLookup, Whereabouts};
use crate::code::Access;
use crate::plan::Place;
use crate::spill_stores::SpillStores;
use regproof_lir::{Allocation, Location, Machine, Operand, RegSet, Root, Safepoint, Value};

#[derive(Default)]
pub(crate) struct StackMaps {
    pointers: LiveSweep<Value>,
    registers: RegisterLookup,
    roots: Vec<Root>,
}

impl StackMaps {
    /// `allocation` must have the operands' locations already.
    pub fn write(
        &mut self,
        sources: Whereabouts<'_>,
        stores: &SpillStores,
        allocation: &mut Allocation,
    ) {
        let Whereabouts { machine, code, plan, slots, .. } = sources;
        let is_traced = |value: Value| machine.trace(code.values[value].ty).is_some();
        let pointers = code.values.keys().filter(|&value| is_traced(value));
        self.pointers.start(sources, pointers.map(|value| (value, value)));
        self.registers.reset(code);
        for state in &plan.register_states {
            let inst = &code.insts[state.inst];
            if inst.safepoint == Safepoint::No {
                continue;
            }
            self.registers.load(plan, state);
            self.roots.clear();
            for value in self.pointers.advance_to(state.inst) {
                let binding = self.registers.get(value);
                self.roots.extend(binding.map(|binding| Root::value(value, binding.reg)));
                let is_stored = binding.is_none_or(|binding| !binding.is_dirty)
                    || stores.is_at_definition(value);
                // A value that only feeds a dead phi may be nowhere.
                let slot = slots.locate(Place::Slot(value));
                if is_stored && slot != Location::None {
                    self.roots.push(Root::value(value, slot));
                }
            }

            // Traced temps and late inputs are in use while the collector runs, too.
            let mut live: RegSet = plan.bindings[state.bindings].iter().map(|it| it.reg).collect();
            let (operands, locations) = (code.operands_of(inst), allocation.locations(inst.client));
            for root in temp_roots(machine, operands.constraints, locations) {
                live |= root.location.reg().into_iter().collect();
                self.roots.push(root);
            }
            for (operand, &location) in operands.infos.iter().zip(locations) {
                if operand.access == Access::LateUse {
                    live |= location.reg().into_iter().collect();
                    if is_traced(operand.value) {
                        self.roots.push(Root::value(operand.value, location));
                    }
                }
            }
            self.roots.sort_unstable();
            self.roots.dedup();
            allocation.set_roots(inst.client, self.roots.iter().copied());
            if inst.safepoint == Safepoint::RootsAndLive {
                allocation.set_live_registers(inst.client, live);
            }
        }
    }
}

/// The roots for an instruction's traced temps, in order.
pub(crate) fn temp_roots<'a>(
    machine: &'a Machine,
    operands: &'a [Operand],
    locations: &'a [Location],
) -> impl Iterator<Item = Root> + 'a {
    let all = operands.iter().zip(locations);
    let temps = all.filter_map(|(operand, &location)| Some((operand.temp_type()?, location)));
    let traced = (0..).zip(temps).filter(|&(_, (ty, _))| machine.trace(ty).is_some());
    traced.map(|(number, (_, location))| Root::temp(number, location))
}
