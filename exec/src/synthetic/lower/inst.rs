//! The synthetic meaning of an instruction: its four steps.

use super::{Lowered, Lowering, at};
use crate::synthetic::encodable::{Spot, require};
use crate::synthetic::plan::{Bits, Event, Read, Write};
use regproof_lir::{Function, Inst, Location, Operand, Place, Point, Policy, Role, Safepoint};

/// An operand that has a location: any but a copy.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub operand: Operand,
    pub spot: Spot,
    pub bits: Bits,
    pub read: Read,
    /// For an input, whether a temp or an `early` output is tied to it.
    consumed_early: bool,
    /// For an input, whether an output is tied to it.
    overwritten: bool,
}

impl Placed {
    pub fn role(&self) -> Role {
        self.operand.role()
    }
}

impl<F: Function> Lowering<'_, F> {
    pub(super) fn inst(&mut self, inst: Inst, operands: &mut Vec<Placed>) -> Lowered {
        let Self { facts, observed, .. } = *self;
        self.place(inst, operands)?;
        // Reading back what was written shows two writes that overlap, even if neither is used.
        let writes = operands.iter().filter(|it| it.role().is_output() || it.role() == Role::Temp);
        let read_back = writes.count() > 1;

        self.read_each(operands, |it| it.consumed_early);
        self.define_each(inst, operands, |role| matches!(role, Role::Temp | Role::EarlyOutput));

        self.read_each(operands, |it| match it.role() {
            Role::Input | Role::EarlySnapshot => !it.consumed_early,
            role => role == Role::Temp && read_back,
        });

        // A temp has been destroyed already: it holds bits that no value has.
        self.destroy(facts.function.clobbers(inst) & observed, Write::Next);
        self.expire();
        let roots = match facts.function.safepoint(inst) {
            Safepoint::No => {
                let none = facts.allocation.roots(inst).is_empty();
                at(Place::Inst(inst), require(none, "it has roots, but is no safepoint"))?;
                Vec::new()
            }
            safepoint => self.safepoint(inst, safepoint, operands)?,
        };
        self.define_each(inst, operands, |role| role == Role::Output);

        self.read_each(operands, |it| match it.role() {
            Role::LateInput | Role::Snapshot => true,
            role => role.is_output() && read_back,
        });
        for root in roots.iter().filter(|root| root.read.value.is_some()) {
            self.read(root.spot, root.bits, root.read);
        }
        Ok(())
    }

    /// Runs the moves before `inst`, the first of an entry. The caller has filled the locations of
    /// its outputs already, and they must be the same afterwards.
    pub(super) fn moves_at_entry(&mut self, inst: Inst, operands: &mut Vec<Placed>) -> Lowered {
        let point = Point::Before(inst);
        if self.facts.allocation.moves(point).is_empty() {
            return Ok(());
        }
        self.place(inst, operands)?;
        self.define_each(inst, operands, Role::is_output);
        self.moves(point)?;
        self.read_each(operands, |it| it.role().is_output());
        Ok(())
    }

    /// Fills `placed` with the operands of `inst`: the inputs in order, then the others.
    fn place(&mut self, inst: Inst, placed: &mut Vec<Placed>) -> Lowered {
        let facts = self.facts;
        let locations = facts.allocation.locations(inst);
        let operands = || {
            let numbered = facts.function.operands(inst).enumerate();
            numbered.map(|(i, operand)| (i, operand, locations.get(i).copied().unwrap_or_default()))
        };
        let counted = locations.len() <= operands().count();
        at(Place::Inst(inst), require(counted, "it has more locations than operands"))?;
        placed.clear();
        let mut next_temp = self.plan.values;
        let inputs = operands().filter(|(_, operand, _)| operand.role().is_input());
        let others = operands().filter(|(_, operand, _)| !operand.role().is_input());
        for (number, operand, location) in inputs.chain(others) {
            let place = Place::Operand(inst, number as u32);
            if let Policy::Same(_) = operand.policy() {
                at(place, require(location == Location::None, "a copy has no location"))?;
                continue;
            }
            let tied = |input| {
                let input: &mut Placed = &mut placed[usize::from(input)];
                input.consumed_early |= operand.role() != Role::Output;
                input.overwritten |= operand.role().is_output();
                input.read.location
            };
            let spot = at(place, facts.operand_spot(operand, location, tied))?;
            let bits = operand.value().map(|value| self.value_bits(value)).unwrap_or_else(|| {
                next_temp += 1;
                self.bits(next_temp - 1, facts.operand_type(operand))
            });
            let read = Read { inst, place, value: operand.value(), location };
            let (consumed_early, overwritten) = (false, false);
            placed.push(Placed { operand, spot, bits, read, consumed_early, overwritten });
        }
        self.plan.variables = self.plan.variables.max(next_temp);
        recoverable(placed)
    }

    pub(super) fn read_each(&mut self, operands: &[Placed], chosen: impl Fn(&Placed) -> bool) {
        for it in operands.iter().filter(|it| chosen(it)) {
            self.read_sized(it.spot, self.accessed_size(it), it.bits, it.read);
        }
    }

    fn define_each(&mut self, inst: Inst, operands: &[Placed], chosen: impl Fn(Role) -> bool) {
        let facts = self.facts;
        for it in operands.iter().filter(|it| chosen(it.role())) {
            if !facts.function.is_constant(inst) {
                self.plan.events.push(Event::Define(it.bits.variable));
            }
            self.write(it.spot, Bits { size: self.accessed_size(it), ..it.bits });
        }
    }

    /// How many bytes an operand accesses in a slot. The calling convention passes whole moves.
    fn accessed_size(&self, placed: &Placed) -> u16 {
        match placed.operand.policy() {
            Policy::Arg(_) | Policy::Out(_) => {
                self.facts.machine.move_size(self.facts.operand_type(placed.operand))
            }
            _ => placed.bits.size,
        }
    }
}

/// A bailout gets a `recovered` entry by undoing an operation, so there must be one to undo.
fn recoverable(operands: &[Placed]) -> Lowered {
    for entry in operands.iter().filter(|it| it.role() == Role::Recovered) {
        let undone = operands.iter().any(|input| {
            input.overwritten
                && input.spot == entry.spot
                && input.bits.variable == entry.bits.variable
        });
        at(entry.read.place, require(undone, "no output is tied to an input of the value there"))?;
    }
    Ok(())
}
