//! The operands that need no register: `any` and `stack` ones, arguments and snapshot entries.

use super::{Operands, Usage};
use crate::intervals::code::{Access, Mention};
use crate::plan::{Place, Shift};
use crate::scan::{Scan, Strategy};
use regproof_lir::{Operand, Policy, Reg, Role, Value};

impl<S> Scan<'_, S>
where
    Self: Strategy,
{
    /// Lets early reads use the register that their value is in. A read that cannot is served
    /// after the displaced values have moved, so its value joins the `late` ones.
    pub(super) fn read_in_place(
        &mut self,
        own: Operands<'_>,
        usage: &mut Usage,
        late: &mut Vec<Value>,
    ) {
        for (at, operand, mention) in own.iter() {
            if mention.access != Access::Read || self.plan.places[at] != Place::Nowhere {
                continue;
            }
            match self.registers.reg(mention.value) {
                Some(reg)
                    if operand.policy() == Policy::Any && !usage.overwritten.contains(reg) =>
                {
                    self.plan.places[at] = Place::Reg(reg);
                    usage.read.insert(reg);
                    usage.busy |= self.machine.overlaps(reg);
                }
                _ => late.push(mention.value),
            }
        }
        late.sort_unstable();
    }

    /// Places the remaining operands: in a register if one is at hand, and else at home.
    pub(super) fn place_flexible(&mut self, own: Operands<'_>, usage: &mut Usage) {
        for (at, operand, mention) in own.iter() {
            if self.plan.places[at] == Place::Nowhere && mention.reads() {
                self.plan.places[at] = self.place_read(mention.value, operand, usage);
            }
        }
        for (at, operand, mention @ Mention { value, .. }) in own.iter() {
            if self.plan.places[at] == Place::Nowhere && mention.writes() {
                let reg = self.spare_register(value, operand, usage);
                usage.lost |= self.machine.overlaps_of(reg.into_iter().collect());
                self.plan.places[at] = reg.map_or(Place::Home(value), Place::Reg);
            } else if operand.role() == Role::Recovered {
                self.plan.places[at] = self.plan.places[mention.tie as usize];
            }
        }
    }

    fn place_read(&mut self, value: Value, operand: Operand, usage: &Usage) -> Place {
        let track = self.registers.tracks[value.index()];
        match track.reg {
            Some(reg) if operand.policy() == Policy::Any => return Place::Reg(reg),
            None if operand.role().is_snapshot() && track.is_constant => {
                return Place::Constant(value);
            }
            None if operand.role().is_snapshot() => return Place::Home(value),
            _ => {}
        }
        let planned = |to: Place| {
            self.plan
                .open_group()
                .iter()
                .find(|shift| shift.value == value && shift.to == to)
                .copied()
        };
        if planned(Place::Home(value)).is_some() {
            return Place::Home(value);
        }
        // A register that the value only gets now is no source for another move of the group.
        let arriving = track.reg.and_then(|reg| planned(Place::Reg(reg)));
        if (track.is_constant || self.is_worth_a_register(value))
            && let Some(reg) = self.spare_register(value, operand, usage)
        {
            self.plan.shifts.push(self.registers.shift(value, Place::Reg(reg)));
            self.registers.bind(value, reg, false);
            return Place::Reg(reg);
        }
        let source = arriving.unwrap_or(self.registers.shift(value, Place::Nowhere));
        if !source.is_stored {
            self.plan.shifts.push(Shift { to: Place::Home(value), ..source });
            self.registers.tracks[value.index()].is_dirty = false;
        }
        Place::Home(value)
    }

    /// For an `any` operand, a register that neither the instruction nor a value has any use for.
    fn spare_register(&mut self, value: Value, operand: Operand, usage: &Usage) -> Option<Reg> {
        if operand.policy() != Policy::Any {
            return None;
        }
        let reg = self.pick_free(value, self.free_for(value) - usage.busy - usage.lost)?;
        self.unopened -= self.machine.overlaps(reg);
        Some(reg)
    }
}
