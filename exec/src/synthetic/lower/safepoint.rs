//! The synthetic collector. It moves every traced value, and rewrites only the listed locations.

use super::inst::Placed;
use super::{Lowered, Lowering, at};
use crate::synthetic::encodable::{Encodable, Spot, require};
use crate::synthetic::plan::{Area, Bits, Event, Read, Write};
use regproof_lir::{Function, Inst, Place, RegSet, Role, Root, Rooted, Safepoint};

/// A safepoint entry.
#[derive(Clone, Copy, Debug)]
pub struct Listed {
    pub spot: Spot,
    pub bits: Bits,
    pub read: Read,
}

impl<F: Function> Lowering<'_, F> {
    /// Runs the collector, and returns the entries, which step 4 reads again.
    pub(super) fn safepoint(
        &mut self,
        inst: Inst,
        safepoint: Safepoint,
        operands: &[Placed],
    ) -> Lowered<Vec<Listed>> {
        let temps: Vec<Placed> =
            operands.iter().filter(|it| it.role() == Role::Temp).copied().collect();
        let roots = self.facts.allocation.roots(inst).iter().enumerate().map(|(number, root)| {
            let place = Place::Root(inst, number as u32);
            at(place, self.listed(inst, root, place, &temps))
        });
        let roots = roots.collect::<Lowered<Vec<_>>>()?;
        if safepoint == Safepoint::RootsAndLive {
            self.slow_path(inst, operands);
        }
        // All are read before any is written, so a location that is listed twice moves once.
        roots.iter().for_each(|root| self.read(root.spot, root.bits, root.read));
        self.plan.events.push(Event::Collect);
        roots.iter().for_each(|root| self.write(root.spot, root.bits));
        self.read_each(&temps, |it| it.bits.traced);
        Ok(roots)
    }

    fn listed(&self, inst: Inst, root: &Root, place: Place, temps: &[Placed]) -> Encodable<Listed> {
        let facts = self.facts;
        let (value, bits, ty) = match root.holds {
            Rooted::Value(value) if value.index() < facts.function.num_values() => {
                (Some(value), self.value_bits(value), facts.function.value_type(value))
            }
            Rooted::Temp(number) => {
                let temp = temps.get(number as usize).ok_or("there is no such temp")?;
                (None, temp.bits, facts.operand_type(temp.operand))
            }
            _ => return Err("there is no such value"),
        };
        require(bits.traced, "the collector would move something that is not traced")?;
        let spot = facts.listed_spot(root.location, ty)?;
        require(matches!(spot, Spot::Cell(_)), "the collector cannot rewrite a constant")?;
        Ok(Listed { spot, bits, read: Read { inst, place, value, location: root.location } })
    }

    /// Destroys the registers that the slow path does not keep. One that the function puts no
    /// value in is left alone, for it may still be the caller's.
    fn slow_path(&mut self, inst: Inst, operands: &[Placed]) {
        let facts = self.facts;
        let early = operands.iter().filter(|it| it.role() == Role::EarlyOutput);
        let early: RegSet = early.filter_map(|it| it.read.location.reg()).collect();
        let kept = (facts.allocation.live_registers(inst) | early) & facts.used;
        let lost = facts.used - kept;
        let endangered = self.narrowest_first(kept & facts.machine.overlaps_of(lost));
        self.spill(Area::Stash, &endangered);
        self.destroy(lost, Write::Exact);
        self.reload(Area::Stash, &endangered);
    }
}
