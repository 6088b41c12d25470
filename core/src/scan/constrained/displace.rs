//! The values that are in an instruction's way.

use super::{Operands, Scratch, Usage};
use crate::intervals::code::Mention;
use crate::plan::{Place, Shift};
use crate::scan::{Scan, Strategy};

impl<S> Scan<'_, S>
where
    Self: Strategy,
{
    /// Leaves in the registers only values that are safe there, and lists the others that are
    /// still needed.
    pub(super) fn displace(&mut self, own: Operands<'_>, usage: &Usage, scratch: &mut Scratch) {
        let Scratch { displaced, late } = scratch;
        displaced.clear();
        for (at, _, mention) in own.iter().filter(|(_, _, mention)| mention.reads()) {
            if !self.lasts(at, mention.value, late) {
                self.registers.release(mention.value);
            }
        }
        for reg in (self.registers.occupied & (usage.overwritten | usage.lost)).iter() {
            let value = self.registers.holder(reg);
            displaced.push((0.0, self.registers.shift(value, Place::Nowhere)));
            self.registers.release(value);
        }
        // An input's own register will do, if the instruction leaves it alone.
        for (at, _, Mention { value, .. }) in own.iter().filter(|(_, _, mention)| mention.reads()) {
            let Place::Reg(reg) = self.plan.places[at] else { continue };
            if self.registers.reg(value).is_some() || !self.lasts(at, value, late) {
                continue;
            }
            let listed = displaced.iter().position(|(_, shift)| shift.value == value);
            if !usage.lost.contains(reg) {
                let is_dirty =
                    listed.is_some_and(|listed| !displaced.swap_remove(listed).1.is_stored);
                self.registers.bind(value, reg, is_dirty);
            } else if listed.is_none() {
                // It comes from home, and may as well be loaded into a safe register too.
                self.registers.tracks[value.index()].is_dirty = false;
                displaced.push((0.0, self.registers.shift(value, Place::Nowhere)));
            }
        }
    }

    /// Moves each displaced value to a register that is safe, if that pays, and else home.
    pub(super) fn relocate(&mut self, usage: &Usage, displaced: &mut [(f32, Shift)]) {
        for (cost, shift) in displaced.iter_mut() {
            *cost = self.eviction_cost(shift.value);
        }
        displaced.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        // A register that has been moved into is not taken away again.
        let mut barred = usage.busy | usage.lost;
        for &(cost, shift) in &*displaced {
            if self.registers.tracks[shift.value.index()].is_constant {
                continue;
            }
            let safe = self.allocatable(shift.value) - barred;
            if let Some(reg) =
                (!safe.is_empty()).then(|| self.refuge(shift.value, cost, safe)).flatten()
            {
                for held in (self.machine.overlaps(reg) & self.registers.occupied).iter() {
                    let victim = self.registers.holder(held);
                    self.plan.shifts.extend(self.registers.store(victim));
                    self.registers.release(victim);
                }
                self.plan.shifts.push(Shift { to: Place::Reg(reg), ..shift });
                self.registers.bind(shift.value, reg, !shift.is_stored);
                barred |= self.machine.overlaps(reg);
                self.unopened -= barred;
            } else if !shift.is_stored {
                self.plan.shifts.push(Shift { to: Place::Home(shift.value), ..shift });
            }
        }
    }
}
