//! The synthetic collector. It moves every traced value, and rewrites only the listed locations.

use super::operands::Placed;
use super::{Lowered, Lowering, at};
use crate::synthetic::encodable::{Encodable, Spot, require};
use crate::synthetic::plan::{Bits, Cell, Event, Op, Read, Wanted};
use crate::synthetic::registers::without;
use regproof_lir::{Function, Inst, Location, Place, RegKind, RegSet, Role, Root, Rooted};
use regproof_lir::{Safepoint, Type, Value};

/// A pointer that the collector reads: a root, or the base of one.
#[derive(Clone, Copy, Debug)]
pub struct Listed {
    cell: Cell,
    bits: Bits,
    ty: Type,
    pub read: Read,
}

impl<F: Function> Lowering<'_, F> {
    /// Runs the collector, and returns the roots, which step 4 reads again.
    pub(super) fn safepoint(
        &mut self,
        inst: Inst,
        safepoint: Safepoint,
        operands: &[Placed],
    ) -> Lowered<Vec<Listed>> {
        let entries = self.facts.allocation.roots(inst);
        let temps: Vec<Placed> =
            operands.iter().filter(|it| it.role() == Role::Temp).copied().collect();
        let mut locations: Vec<Location> = entries.iter().map(|root| root.location).collect();
        locations.sort_unstable();
        let (mut roots, mut bases) = (Vec::with_capacity(entries.len()), Vec::new());
        for (root, number) in entries.iter().zip(0..) {
            let place = Place::Root(inst, number);
            let read = Read { inst, place, wanted: Wanted::Temp, location: root.location };
            roots.push(at(place, self.root(root, read, &temps))?);
            bases.extend(at(place, self.base(root, read, &locations))?);
        }
        if safepoint == Safepoint::RootsAndLive {
            at(Place::Inst(inst), self.slow_path(inst, operands))?;
        }
        // All are read before any is written, so a location that is listed twice moves once.
        roots.iter().chain(&bases).for_each(|root| self.read_root(root));
        self.plan.events.push(Event::Collect);
        for root in &roots {
            let rest = self.rest(root.cell, root.bits.size);
            self.write(root.cell, root.bits.into(), rest, root.read);
        }
        self.read_each(&temps, |it| it.bits.traced);
        Ok(roots)
    }

    pub(super) fn read_root(&mut self, root: &Listed) {
        self.read(Spot::Cell(root.cell), root.bits, root.ty, root.read);
    }

    fn root(&self, root: &Root, read: Read, temps: &[Placed]) -> Encodable<Listed> {
        match root.holds {
            Rooted::Value(value) if value.index() < self.facts.function.num_values() => {
                self.listed_value(value, read)
            }
            Rooted::Temp(number) => {
                let temp = temps.get(number as usize).ok_or("there is no such temp")?;
                require(temp.read.location == root.location, "the temp is elsewhere")?;
                self.listed(temp.bits, temp.ty, read)
            }
            _ => Err("there is no such value"),
        }
    }

    /// The base of `root`, if it is a derived pointer. `roots` are the sorted locations of all.
    fn base(&self, root: &Root, read: Read, roots: &[Location]) -> Encodable<Option<Listed>> {
        let base = match root.holds {
            Rooted::Value(value) => self.facts.function.base(value),
            _ => None,
        };
        let Some(base) = base else {
            require(root.base == Location::None, "it has a base, but is no derived pointer")?;
            return Ok(None);
        };
        require(root.base != Location::None, "the collector needs the derived pointer's base")?;
        require(roots.binary_search(&root.base).is_ok(), "the place of its base is no root")?;
        self.listed_value(base, Read { location: root.base, ..read }).map(Some)
    }

    fn listed_value(&self, value: Value, read: Read) -> Encodable<Listed> {
        let read = Read { wanted: Wanted::Value(value), ..read };
        self.listed(self.bits(value), self.facts.function.value_type(value), read)
    }

    fn listed(&self, bits: Bits, ty: Type, read: Read) -> Encodable<Listed> {
        require(bits.traced, "the collector would move something that is not traced")?;
        match self.facts.listed_spot(read.location, ty)? {
            Spot::Cell(cell) => Ok(Listed { cell, bits, ty, read }),
            _ => Err("the collector cannot rewrite a constant"),
        }
    }

    /// Destroys the bytes that the slow path does not keep.
    fn slow_path(&mut self, inst: Inst, operands: &[Placed]) -> Encodable<()> {
        let (facts, file) = (self.facts, &self.plan.file);
        let (live, saved) = (facts.allocation.live_registers(inst), facts.regs(RegKind::Saved));
        let strays = live - saved - facts.regs(RegKind::Volatile);
        require(strays.is_empty(), "it lists a live register that is not allocatable")?;
        let early = operands.iter().filter(|it| it.role() == Role::EarlyOutput);
        let early: RegSet = early.filter_map(|it| it.read.location.reg()).collect();
        let lost = without(&file.bytes(self.observed), &file.bytes(live | early));
        let destroyed = without(&lost, &file.bytes(saved));
        self.plan.ops.extend(without(&lost, &destroyed).into_iter().map(Op::Mark));
        self.plan.ops.extend(destroyed.into_iter().map(Op::Destroy));
        Ok(())
    }
}
