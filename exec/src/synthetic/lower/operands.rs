//! An instruction's operands, at their locations.

use super::{Lowered, Lowering, at};
use crate::synthetic::encodable::{Spot, require};
use crate::synthetic::plan::{Bits, Cell, Padded, Read, Wanted};
use crate::synthetic::registers::size_of;
use regproof_lir::{
    Attributes, Function, Inst, Location, Operand, Place, Policy, Rest, Role, Type,
};

/// An operand, and all that it takes to read or write it.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub operand: Operand,
    pub ty: Type,
    pub spot: Spot,
    pub bits: Bits,
    pub read: Read,
    /// For an input, whether a temp or an `early` output is tied to it.
    pub is_consumed_early: bool,
    /// For an input, whether an output is tied to it.
    is_overwritten: bool,
    /// For an output, whether it is there from the start of the block.
    pub is_in_place: bool,
    /// For an output, whether the instruction only names what another has left there.
    pub is_received: bool,
}

impl Placed {
    pub fn role(&self) -> Role {
        self.operand.role()
    }

    /// Whether it has a register or a slot.
    pub fn is_stored(&self) -> bool {
        matches!(self.spot, Spot::Cell(_))
    }

    /// Whether the calling convention passes it in a slot, which it does as a whole move.
    fn is_passed(&self) -> bool {
        matches!(self.operand.policy(), Policy::Arg(_) | Policy::Out(_))
    }
}

impl<F: Function> Lowering<'_, F> {
    /// Fills `placed` with the operands of `inst`, the inputs first, at `locations`. A remake gives
    /// the instruction that it comes before, and its own place.
    pub(super) fn place(
        &self,
        inst: Inst,
        locations: &[Location],
        remake: Option<(Inst, Place)>,
        placed: &mut Vec<Placed>,
    ) -> Lowered {
        let (facts, machine) = (self.facts, self.facts.machine);
        let operands = || facts.function.operands(inst).enumerate();
        let counted = locations.len() <= operands().count();
        at(Place::Inst(inst), require(counted, "it has more locations than operands"))?;
        let is_dropped = remake.is_none()
            && facts.has(inst, Attributes::PURE)
            && locations.iter().all(|&it| it == Location::None);
        let clobbered = machine.overlaps_of(facts.function.clobbers(inst));
        let location_of = |number: usize| locations.get(number).copied().unwrap_or_default();
        placed.clear();
        let mut temps = 0;
        let inputs = operands().filter(|(_, operand)| operand.role().is_input());
        for (number, operand) in inputs.chain(operands().filter(|it| !it.1.role().is_input())) {
            let (inst, place) = remake.unwrap_or((inst, Place::Operand(inst, number as u32)));
            let (location, ty) = (location_of(number), facts.operand_type(operand));
            let spot = if is_dropped {
                Spot::Nowhere
            } else {
                let previous = location_of(number.wrapping_sub(1));
                let is_tied = tie(operand, location, placed);
                at(place, facts.operand_spot(operand, location, previous, is_tied))?
            };
            let bits = operand.value().map(|value| self.bits(value)).unwrap_or_else(|| {
                temps += 1;
                // A temp fills its register, whatever its type.
                let size = location.reg().map_or(machine.type_size(ty), |it| size_of(machine, it));
                Bits { size, traced: machine.trace(ty).is_some(), ..self.plan.temps[temps - 1] }
            });
            let wanted = operand.value().map_or(Wanted::Temp, Wanted::Value);
            let is_given = matches!(operand.policy(), Policy::Given(_));
            placed.push(Placed {
                operand,
                ty,
                spot,
                bits,
                read: Read { inst, place, wanted, location },
                is_consumed_early: false,
                is_overwritten: false,
                is_in_place: is_given,
                is_received: is_given || location.reg().is_some_and(|it| clobbered.contains(it)),
            });
        }
        recoverable(placed)
    }

    fn passed(&self, operand: &Placed) -> Padded {
        self.extended(operand.bits, operand.ty, self.facts.passed_size(operand.operand))
    }

    pub(super) fn read_each(&mut self, operands: &[Placed], chosen: impl Fn(&Placed) -> bool) {
        for it in operands.iter().filter(|it| chosen(it)) {
            match it.spot {
                Spot::Cell(cell) if it.is_passed() => self.expect(cell, self.passed(it), it.read),
                spot => self.read(spot, it.bits, it.ty, it.read),
            }
        }
    }

    pub(super) fn write_each(&mut self, operands: &[Placed], chosen: impl Fn(&Placed) -> bool) {
        for it in operands.iter().filter(|it| chosen(it)) {
            let Spot::Cell(cell) = it.spot else { continue };
            let bytes = if it.is_passed() { self.passed(it) } else { it.bits.into() };
            let rest = match cell {
                Cell::Reg(reg) if it.role() == Role::Temp => self.rest_of_destroyed(reg),
                Cell::Reg(_) if it.is_received => Rest::Destroyed,
                _ => self.rest(cell, bytes.size),
            };
            self.write(cell, bytes, rest, it.read);
        }
    }
}

/// Whether an input that `operand` may be tied to is at `location`. If so, marks that input.
fn tie(operand: Operand, location: Location, inputs: &mut [Placed]) -> bool {
    let choices = match operand.policy() {
        Policy::Tied(input) | Policy::TiedAny(input) => [usize::from(input); 2],
        Policy::TiedEither(first, second) => [first, second].map(usize::from),
        _ => return false,
    };
    let Some(input) = choices.into_iter().find(|&it| inputs[it].read.location == location) else {
        return false;
    };
    inputs[input].is_consumed_early |= operand.role() != Role::Output;
    inputs[input].is_overwritten |= operand.role().is_output();
    true
}

/// A bailout gets a `recovered` entry by undoing an operation, so there must be one to undo.
fn recoverable(operands: &[Placed]) -> Lowered {
    for entry in operands.iter().filter(|it| it.role() == Role::Recovered) {
        let is_undone = operands.iter().any(|input| {
            input.is_overwritten && input.spot == entry.spot && input.bits == entry.bits
        });
        let otherwise = "no output is tied to an input of the value there";
        at(entry.read.place, require(is_undone, otherwise))?;
    }
    Ok(())
}
