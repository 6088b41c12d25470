//! Each safepoint's stack map, and its live registers.
//!
//! A collector that moves an object updates only the locations in the map. So a pointer that is in
//! a register and in its slot is listed in both, or a later load would fetch the stale one.
//!
//! Each map is made from the one before, by changing the entries of the pointers that may have come,
//! gone or moved. Where those are at the ends of the list, the two maps share their memory.

use super::sweep::{LiveSweep, RegisterLookup, Whereabouts};
use crate::code::{Access, InstInfo};
use crate::error::{Error, MAX_ENTRIES};
use crate::plan::Place;
use crate::spill_stores::SpillStores;
use regproof_lir::{
    Allocation, Location, Machine, Operand, RegSet, Root, Rooted, Safepoint, Value,
};
use std::ops::Range;

#[derive(Default)]
pub(crate) struct StackMaps {
    pointers: LiveSweep,
    registers: RegisterLookup,
    /// What the current safepoint has in registers or in operands. The next may have it elsewhere.
    in_use: Vec<Rooted>,
    /// What may have other entries than in the last map, and its entries now. Both get sorted.
    touched: Vec<Rooted>,
    roots: Vec<Root>,
    /// The end of the current map, from where it departs from the last.
    tail: Vec<Root>,
}

impl StackMaps {
    /// `allocation` must have the operands' locations already.
    pub fn write(
        &mut self,
        sources: Whereabouts<'_>,
        stores: &SpillStores,
        allocation: &mut Allocation,
    ) -> Result<(), Error> {
        let Whereabouts { machine, code, plan, .. } = sources;
        let is_traced = |value: Value| machine.trace(code.values[value].ty).is_some();
        self.pointers.start(sources, code.values.keys().filter(|&value| is_traced(value)));
        self.registers.reset(code);
        self.in_use.clear();
        let (mut last, mut entries) = (None, 0);
        for state in &plan.register_states {
            let inst = &code.insts[state.inst];
            if inst.safepoint == Safepoint::No {
                continue;
            }
            self.registers.load(plan, state);
            self.touched.clear();
            self.touched.append(&mut self.in_use);
            let changed = self.pointers.advance_to(sources, state.inst);
            self.touched.extend(changed.iter().copied().map(Rooted::Value));

            let mut live = self.list_operands(sources, inst, allocation.locations(inst.client));
            for binding in &plan.bindings[state.bindings] {
                live.insert(binding.reg);
                if self.pointers.is_live(binding.value) {
                    self.in_use.push(Rooted::Value(binding.value));
                }
            }
            self.list_touched(sources, stores);
            let last = last.replace(inst.client).unwrap_or(inst.client);
            let kept = self.splice(allocation.roots(last));
            entries += kept.len() + self.tail.len();
            if entries > MAX_ENTRIES {
                return Err(Error::TooManyRoots);
            }
            allocation.continue_roots(inst.client, last, kept, &self.tail);
            if inst.safepoint == Safepoint::RootsAndLive {
                allocation.set_live_registers(inst.client, live);
            }
        }
        Ok(())
    }

    /// Temps and late inputs are in use while the collector runs. This starts `roots` with the
    /// traced ones, and returns the registers that the slow path must keep for them.
    fn list_operands(
        &mut self,
        Whereabouts { machine, code, .. }: Whereabouts<'_>,
        inst: &InstInfo,
        locations: &[Location],
    ) -> RegSet {
        let operands = code.operands_of(inst);
        self.roots.clear();
        self.roots.extend(temp_roots(machine, operands.constraints, locations));
        let mut live: RegSet = self.roots.iter().filter_map(|root| root.location.reg()).collect();
        for (operand, &location) in operands.infos.iter().zip(locations) {
            if operand.access == Access::LateUse {
                live |= location.reg().into_iter().collect();
                if machine.trace(code.values[operand.value].ty).is_some() {
                    self.roots.push(Root::value(operand.value, location));
                }
            }
        }
        self.in_use.extend(self.roots.iter().map(|root| root.holds));
        live
    }

    /// Completes `touched` and `roots`.
    fn list_touched(&mut self, Whereabouts { slots, .. }: Whereabouts<'_>, stores: &SpillStores) {
        self.touched.extend(&self.in_use);
        self.touched.sort_unstable();
        self.touched.dedup();
        for &holds in &self.touched {
            if let Rooted::Value(value) = holds
                && self.pointers.is_live(value)
            {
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
        }
        self.roots.sort_unstable();
        self.roots.dedup();
    }

    /// Puts `roots` in place of what the `last` map has for `touched`. The new map is the range of
    /// `last` that this returns, followed by `tail`.
    fn splice(&mut self, last: &[Root]) -> Range<usize> {
        self.tail.clear();
        // The entries of `last` before `done` are in `kept` or in `tail`, or are dropped.
        let (mut kept, mut done, mut roots) = (0..0, 0, &self.roots[..]);
        let mut pass = |unchanged: Range<usize>, new: &[Root]| {
            if kept.is_empty() && self.tail.is_empty() {
                kept = unchanged;
            } else {
                self.tail.extend(&last[unchanged]);
            }
            self.tail.extend(new);
        };
        for &holds in &self.touched {
            let count = |list: &[Root]| list.iter().take_while(|root| root.holds == holds).count();
            let new;
            (new, roots) = roots.split_at(count(roots));
            let start = done + last[done..].partition_point(|root| root.holds < holds);
            let end = start + count(&last[start..]);
            if last[start..end] != *new {
                pass(done..start, new);
                done = end;
            }
        }
        pass(done..last.len(), &[]);
        kept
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
