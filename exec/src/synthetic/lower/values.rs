//! The unallocated function: where its bytes are, and what an instruction does to them.

use super::Lowering;
use super::operands::Placed;
use crate::Error;
use crate::synthetic::layout::MAX_BYTES;
use crate::synthetic::plan::{Bits, Event, Padded, Padding};
use regproof_lir::{Attributes, Class, Function, Inst, Machine, Policy, Role, Type, Value};

/// The byte that a narrow write to a register of `class` repeats above each top byte.
///
/// Like a sign extension or a NaN box, it is its own extension, so a move that is wider than its
/// value and narrower than its register changes nothing. It differs between classes. A zero
/// register holds narrow zeros too, so in its class those extend to zeros.
fn extension(machine: &Machine, class: Class) -> [u8; 256] {
    let mut bytes = std::array::from_fn(|top| top as u8 & 0x80 | (class.index() as u8 + 1));
    if machine.zero_regs().iter().any(|reg| machine.reg_class(reg) == class) {
        bytes[0] = 0;
    }
    bytes
}

impl<F: Function> Lowering<'_, F> {
    pub(super) fn lay_out_values(&mut self) -> Result<(), Error> {
        let (facts, machine) = (self.facts, self.facts.machine);
        let values = (0..facts.function.num_values() as u32).map(Value::new);
        // A value number that goes unused may have any type.
        let ty = |value| {
            Some(facts.function.value_type(value)).filter(|it| it.index() < machine.types().len())
        };
        let size = |value| ty(value).map_or(0, |it| machine.type_size(it));
        let bytes: u64 = values.clone().map(|value| u64::from(size(value))).sum();
        if bytes + facts.temps as u64 * u64::from(facts.widest) > MAX_BYTES {
            return Err(Error::TooLarge("the values take more than 1 GiB".into()));
        }
        for value in values.clone() {
            let traced = ty(value).is_some_and(|it| machine.trace(it).is_some());
            let bits = Bits { traced, ..self.reserve(size(value)) };
            self.plan.values.push(bits);
            if let Some(inst) = facts.definition(value).filter(|&it| facts.function.is_constant(it))
            {
                self.plan.constants.push((bits, facts.has(inst, Attributes::ZERO)));
            }
        }
        for value in values {
            self.plan.values[value.index()] = self.bits(facts.source(value));
        }
        self.plan.temps = (0..facts.temps).map(|_| self.reserve(facts.widest)).collect();
        if !machine.ignores_upper_bits() {
            self.plan.extensions = machine.classes().map(|it| extension(machine, it)).collect();
        }
        Ok(())
    }

    /// Further untraced bytes.
    pub(super) fn reserve(&mut self, size: u16) -> Bits {
        let start = self.plan.source_bytes;
        self.plan.source_bytes += u32::from(size);
        Bits { start, size, traced: false }
    }

    pub(super) fn bits(&self, value: Value) -> Bits {
        self.plan.values[value.index()]
    }

    /// `bits`, of type `ty`, as the first `size` bytes of a register must hold them.
    pub(super) fn extended(&self, bits: Bits, ty: Type, size: u16) -> Padded {
        let machine = self.facts.machine;
        let padding = match machine.ignores_upper_bits() {
            true => Padding::Anything,
            false => Padding::Extension(machine.type_class(ty)),
        };
        Padded { bits, size, padding }
    }

    /// Gives new bits to the temps of `inst`, and to its outputs that are not in place already. In
    /// SSA form it reads none of them, so this can come before its first step.
    pub(super) fn evaluate(&mut self, inst: Inst, operands: &[Placed]) {
        let (facts, events) = (self.facts, &mut self.plan.events);
        if facts.function.is_constant(inst) {
            return;
        }
        let is_pure = facts.has(inst, Attributes::PURE);
        if is_pure {
            events.push(Event::Pure);
            let inputs = operands.iter().filter(|it| it.role().is_input());
            events.extend(inputs.map(|input| Event::Argument(input.bits)));
        }
        let written = |it: &&Placed| it.role().is_output() || it.role() == Role::Temp;
        for output in operands.iter().filter(written).filter(|it| !it.is_in_place) {
            // The inputs come first among the operands.
            let (to, whole) = (output.bits, operands[0].bits);
            match output.operand.policy() {
                Policy::Same(_) => {}
                Policy::Undefined => events.push(Event::Undefine(to)),
                Policy::Part(offset) => {
                    events.push(Event::Copy { from: whole.part(offset, to.size), to });
                }
                Policy::Insert(offset) => {
                    let part = operands[1].bits;
                    events.push(Event::Copy { from: whole, to });
                    events.push(Event::Copy { from: part, to: to.part(offset, part.size) });
                }
                _ if is_pure => events.push(Event::Result(to)),
                _ => events.push(Event::Define(to)),
            }
        }
    }
}
