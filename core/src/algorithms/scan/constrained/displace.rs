//! The values that are in an instruction's way.
//!
//! A spill around a call, or for a fixed register, happens in [`Scan::relocate`].

use super::usage::{Displaced, Scratch, Usage};
use crate::algorithms::scan::strategy::Strategy;
use crate::algorithms::scan::walk::Scan;
use crate::code::InstInfo;
use crate::plan::{Place, PlannedMove};
use crate::trace::MemoryReason;
use regproof_lir::Value;

impl<'a, S: Strategy<'a>> Scan<'a, S> {
    /// Leaves in the registers only the values that survive there, and lists the others that are
    /// still needed.
    pub(super) fn displace(&mut self, inst: &InstInfo, usage: &Usage, scratch: &mut Scratch) {
        let Scratch { displaced, read_late, picks } = scratch;
        let uses = self.state.code.operands_of(inst).uses();
        displaced.clear();
        for (id, value) in uses.clone() {
            if !self.must_last(id, value, read_late) {
                self.state.registers.release(value);
            }
        }
        for reg in (self.state.registers.occupied & (usage.overwritten | usage.destroyed)).iter() {
            let value = self.state.registers.occupant(reg);
            displaced.push(self.displaced(value));
            self.state.registers.release(value);
        }
        if self.trace.is_on() {
            self.explain_displaced(inst, displaced, picks);
        }
        // A value that is an input can stay where it is read, if the instruction leaves that
        // intact.
        for (id, value) in uses {
            let Place::Reg(reg) = self.plan.operands[id] else { continue };
            if self.state.registers.reg(value).is_some() || !self.must_last(id, value, read_late) {
                continue;
            }
            let listed = displaced.iter().position(|other| other.pending.value == value);
            if !usage.destroyed.contains(reg) {
                let unlisted = listed.map(|index| displaced.swap_remove(index));
                self.state.registers.bind(
                    value,
                    reg,
                    unlisted.is_some_and(|it| !it.pending.is_stored),
                );
            } else if listed.is_none() {
                // It comes from its slot, and may as well be loaded into a surviving register too.
                self.state.registers.values[value].is_dirty = false;
                displaced.push(self.displaced(value));
            }
        }
    }

    #[inline]
    fn displaced(&self, value: Value) -> Displaced {
        Displaced {
            spill_weight: 0.0,
            pending: self.state.registers.move_to(value, Place::Nowhere),
        }
    }

    /// Moves each displaced value to a register that survives, if the strategy finds one worth it,
    /// and else spills it. The heaviest value chooses first.
    pub(super) fn relocate(&mut self, usage: &Usage, displaced: &mut [Displaced]) {
        for entry in displaced.iter_mut() {
            entry.spill_weight = self.strategy.spill_weight(&self.state, entry.pending.value);
        }
        displaced.sort_unstable_by(|a, b| b.spill_weight.total_cmp(&a.spill_weight));
        // A register that has been moved into is not taken away again.
        let mut barred = usage.busy | usage.destroyed;
        for &Displaced { spill_weight, pending } in &*displaced {
            let value = pending.value;
            if self.state.registers.values[value].is_constant {
                self.trace.no_register(self.here(), value, MemoryReason::Rematerialized);
                continue;
            }
            let surviving = self.state.allocatable(value) - barred;
            let target = if surviving.is_empty() {
                Err(MemoryReason::NoneSurvives)
            } else {
                self.strategy.relocation_target(&self.state, value, spill_weight, surviving)
            };
            match target {
                Ok(choice) => {
                    debug_assert!(surviving.contains(choice.reg), "the register does not survive");
                    if self.trace.is_on() {
                        self.explain_choice(value, choice, surviving - self.state.free_for(value));
                    }
                    for reg in self.state.in_the_way_of(choice.reg).iter() {
                        let victim = self.state.registers.occupant(reg);
                        self.plan.parallel_parts.extend(self.state.registers.evict(victim));
                    }
                    let to = Place::Reg(choice.reg);
                    self.plan.parallel_parts.push(PlannedMove { to, ..pending });
                    self.state.registers.bind(value, choice.reg, !pending.is_stored);
                    barred |= self.state.machine.overlaps(choice.reg);
                    self.state.unused_saved -= barred;
                }
                Err(reason) => {
                    self.trace.no_register(self.here(), value, reason);
                    if !pending.is_stored {
                        let to = Place::Slot(value);
                        self.plan.parallel_parts.push(PlannedMove { to, ..pending });
                    }
                }
            }
        }
    }
}
