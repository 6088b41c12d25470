//! The rules for a type that is narrower than every move of its class, on a machine that does not
//! let a slot be read at another size than it was written. Such a value can be spilled and
//! reloaded, but an instruction or the runtime cannot always access it in its slot.

use super::{Checked, InvalidFunction, Problem};
use crate::{Function, Inst, Machine, Operand, Place, Policy, Role, Safepoint, Value};
use alloc::format;

/// Turns `any` into `reg` where no slot suits the operand.
pub(super) fn narrow_policies(
    machine: &Machine,
    function: &impl Function,
    operands: &mut [Operand],
) {
    for operand in operands {
        if let Some(value) = operand.value() {
            *operand = machine.narrow_policy(*operand, function.value_type(value));
        }
    }
}

/// Refuses the operands and roots that have no register to fall back on.
pub(super) fn check(machine: &Machine, function: &impl Function) -> Checked {
    let suits = |role, value| machine.slot_suits(role, function.value_type(value));
    let (mut safepoint, mut root) = (None, None);
    for inst in (0..function.num_insts() as u32).map(Inst::new) {
        safepoint = safepoint.or((function.safepoint(inst) != Safepoint::No).then_some(inst));
        for (at, operand) in (0..).zip(function.operands(inst)) {
            let Some(value) = operand.value() else { continue };
            let (role, place) = (operand.role(), Place::Operand(inst, at));
            let class = machine.type_class(function.value_type(value));
            let may_need_slot = role.is_snapshot() || operand.policy() == Policy::Stack;
            if may_need_slot && machine.is_movable(class) && !suits(role, value) {
                return Err(refusal(
                    machine,
                    function,
                    value,
                    place,
                    "may have to be in a slot here",
                ));
            }
            // The collector both reads and writes a root.
            let is_traced = machine.trace(function.value_type(value)).is_some();
            if is_traced && !(suits(Role::Input, value) && suits(Role::Output, value)) {
                root = root.or(Some((value, place)));
            }
        }
    }
    let Some((inst, (value, place))) = safepoint.zip(root) else { return Ok(()) };
    let error = refusal(machine, function, value, place, "is traced, and may be a root in a slot");
    Err(error.see(Place::Safepoint(inst), "the collector runs here"))
}

/// The error for `value`, which `needs` a slot that does not suit it.
#[cold]
pub(super) fn refusal(
    machine: &Machine,
    function: &impl Function,
    value: Value,
    place: Place,
    needs: &str,
) -> InvalidFunction {
    let ty = function.value_type(value);
    let (own, moved) = (machine.type_size(ty), machine.move_size(ty));
    let cause = format!(
        "{needs}, but it has {own} bytes and is spilled as {moved}: give class `{}` `widths {own}`, \
         or the machine `byte_order little` and `upper_bits ignored` if they are true of it",
        machine.class_name(machine.type_class(ty))
    );
    InvalidFunction::new(Problem::SlotSize, place, cause).about(value)
}
