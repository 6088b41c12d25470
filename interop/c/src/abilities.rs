//! What a machine lets an allocation do beyond loads, stores and copies within a class.

use crate::arguments::unknown;
use crate::machine::{Machine, change, class_of};
use regproof_lir::Rest;

/// A write zeroes the rest of its register, as one to `eax` does.
pub const REGPROOF_REST_ZEROED: i32 = 800;
/// A write keeps it, as one to `al` does.
pub const REGPROOF_REST_KEPT: i32 = 801;

/// Declares, with a `REGPROOF_REST_` kind, what a write of `size` bytes to a register of a class
/// does to the bytes above them. By default it destroys them.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_set_rest(
    machine: Option<&mut Machine>,
    reg_class: i32,
    size: u32,
    rest: i32,
) -> i32 {
    change(machine, "regproof_machine_set_rest", |builder| {
        let rest = match rest {
            REGPROOF_REST_ZEROED => Rest::Zeroed,
            REGPROOF_REST_KEPT => Rest::Kept,
            _ => return unknown("kind of rest", rest),
        };
        Ok(builder.rest(class_of(builder, reg_class)?, size, rest).map(|()| 0)?)
    })
}

/// Declares that the parts of each register lie in it in the order that they were added, from its
/// least significant byte on and with no gaps. A later `regproof_machine_add_overlap` withdraws this.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_order_parts(machine: Option<&mut Machine>) -> i32 {
    change(machine, "regproof_machine_order_parts", |builder| {
        Ok(builder.order_parts().map(|()| 0)?)
    })
}

/// Declares that the values of a class can be neither copied nor spilled, as with flags.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_set_immovable(
    machine: Option<&mut Machine>,
    reg_class: i32,
) -> i32 {
    change(machine, "regproof_machine_set_immovable", |builder| {
        Ok(builder.immovable(class_of(builder, reg_class)?).map(|()| 0)?)
    })
}

/// Allows two registers of a class to be exchanged.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_allow_exchange(
    machine: Option<&mut Machine>,
    reg_class: i32,
) -> i32 {
    change(machine, "regproof_machine_allow_exchange", |builder| {
        Ok(builder.exchanges(class_of(builder, reg_class)?).map(|()| 0)?)
    })
}

/// Allows moves of `size` bytes between the registers of two classes, in both directions.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_allow_cross_move(
    machine: Option<&mut Machine>,
    one_class: i32,
    other_class: i32,
    size: u32,
) -> i32 {
    change(machine, "regproof_machine_allow_cross_move", |builder| {
        let [one, other] = [one_class, other_class].map(|number| class_of(builder, number));
        Ok(builder.cross_move(one?, other?, size).map(|()| 0)?)
    })
}

/// Allows any constant to be stored straight into a slot of `size` bytes.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_allow_constant_store(
    machine: Option<&mut Machine>,
    size: u32,
) -> i32 {
    change(machine, "regproof_machine_allow_constant_store", |builder| {
        Ok(builder.constant_store(size).map(|()| 0)?)
    })
}

/// Allows an input under `REGPROOF_POLICY_ANY` to be at `REGPROOF_AT_CONSTANT`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_allow_constant_operands(machine: Option<&mut Machine>) -> i32 {
    change(machine, "regproof_machine_allow_constant_operands", |builder| {
        builder.constant_operands();
        Ok(0)
    })
}

/// Declares that no spill slot needs to be aligned to more than `bytes`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_set_slot_align(
    machine: Option<&mut Machine>,
    bytes: u32,
) -> i32 {
    change(machine, "regproof_machine_set_slot_align", |builder| {
        Ok(builder.slot_align(bytes).map(|()| 0)?)
    })
}

/// Declares that `regproof_machine_set_slot_align` holds for moves alone: an operand, root or label in a
/// spill slot is still aligned to its size.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_align_operands(machine: Option<&mut Machine>) -> i32 {
    change(machine, "regproof_machine_align_operands", |builder| {
        builder.aligned_operands();
        Ok(0)
    })
}
