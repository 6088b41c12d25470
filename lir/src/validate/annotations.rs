//! The rules on what a function says of a value: its base, and its register hint.

use super::values::Values;
use super::{Checked, InvalidFunction, Problem, blocks};
use crate::{Function, Inst, Machine, Place, Policy, Reg, Value};
use alloc::{format, vec::Vec};

/// `values` must have every definition.
#[inline]
pub(super) fn check(machine: &Machine, function: &impl Function, values: &Values) -> Checked {
    let mut has_bases = false;
    for value in (0..function.num_values() as u32).map(Value::new) {
        if let Some(reg) = function.hint(value) {
            hint(machine, function, value, reg)?;
        }
        if let Some(base) = function.base(value) {
            has_bases = true;
            derivation(machine, function, values, value, base)?;
        }
    }
    if has_bases { derived_inputs(function) } else { Ok(()) }
}

fn hint(machine: &Machine, function: &impl Function, value: Value, reg: Reg) -> Checked {
    let (class, place) = (machine.type_class(function.value_type(value)), Place::Hint(value));
    if reg.index() >= machine.regs().len() {
        let cause = "the machine lacks this register";
        return Err(InvalidFunction::new(Problem::OutOfRange, place, cause));
    }
    if machine.allocatable(class).contains(reg) {
        return Ok(());
    }
    let (reg, class) = (machine.reg_name(reg), machine.class_name(class));
    let cause = format!("`{reg}` is not an allocatable register of class `{class}`");
    Err(InvalidFunction::new(Problem::Hint, place, cause))
}

fn derivation(
    machine: &Machine,
    function: &impl Function,
    values: &Values,
    derived: Value,
    base: Value,
) -> Checked {
    let place = Place::Base(derived);
    let refuse = |value, cause| Err(InvalidFunction::new(Problem::Base, place, cause).about(value));
    let is_untraced = |&value: &Value| machine.trace(function.value_type(value)).is_none();
    if base.index() >= function.num_values() {
        Err(super::values::out_of_range(base, place))
    } else if let Some(value) = [derived, base].into_iter().find(is_untraced) {
        refuse(value, "is not traced, but a derived pointer and its base both are")
    } else if function.base(base).is_some() {
        refuse(base, "is derived too: name the pointer to the start of the object")
    } else if !values.is_defined_by_then(base, derived) {
        refuse(base, "is not defined on every path by the time that the derived pointer is")
    } else {
        Ok(())
    }
}

/// A phi or a copy of a derived pointer is derived, or the collector would lose its base.
fn derived_inputs(function: &impl Function) -> Checked {
    let keeps_base = |output: Value, input: Value, place| {
        if function.base(input).is_none() || function.base(output).is_some() {
            return Ok(());
        }
        let cause = "takes a derived pointer, so it needs a base too";
        let error = InvalidFunction::new(Problem::Base, place, cause).about(output);
        Err(error.see(Place::Base(input), "the input is derived"))
    };
    for from in blocks(function) {
        for (edge, target) in function.successors(from).enumerate() {
            let pairs = function.phis(target).zip(function.phi_inputs(from, edge));
            for (at, (phi, input)) in (0..).zip(pairs) {
                keeps_base(phi, input, Place::Phi(target, at))?;
            }
        }
    }
    let mut inputs = Vec::new();
    for inst in (0..function.num_insts() as u32).map(Inst::new) {
        inputs.clear();
        inputs.extend(function.operands(inst).filter(|operand| operand.role().is_input()));
        for (at, operand) in (0..).zip(function.operands(inst)) {
            if let Policy::Same(number) = operand.policy()
                && let Some((copy, input)) =
                    operand.value().zip(inputs[usize::from(number)].value())
            {
                keeps_base(copy, input, Place::Operand(inst, at))?;
            }
        }
    }
    Ok(())
}
