//! Reading a machine.

use super::{ask, nth, write_name};
use crate::machine::{
    Machine, REG_KINDS, REGPROOF_FIND_CLASS, REGPROOF_FIND_REG, REGPROOF_FIND_SET,
    REGPROOF_FIND_TYPE, REGPROOF_REG_ZERO, REGPROOF_TRACE_NONE, TRACES, reg_of,
};
use regproof_lir::{self as lir, Class, Reg, Set, Type};
use std::ffi::c_char;

fn query<N: TryInto<i32>>(
    machine: Option<&Machine>,
    find: impl FnOnce(&lir::Machine) -> Option<N>,
) -> i32 {
    ask(machine.map(|machine| &machine.0), |builder| find(builder.machine()))
}

fn class_at(machine: &lir::Machine, number: i32) -> Option<Class> {
    machine.classes().nth(number.try_into().ok()?)
}

fn reg_at(machine: &lir::Machine, number: i32) -> Option<Reg> {
    reg_of(machine, number).ok()
}

fn type_at(machine: &lir::Machine, number: i32) -> Option<Type> {
    machine.types().nth(number.try_into().ok()?)
}

fn set_at(machine: &lir::Machine, number: i32) -> Option<Set> {
    machine.sets().nth(number.try_into().ok()?)
}

/// How many things of a `REGPROOF_FIND_` kind the machine has.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_count(machine: Option<&Machine>, kind: i32) -> i32 {
    query(machine, |it| match kind {
        REGPROOF_FIND_CLASS => Some(it.classes().len()),
        REGPROOF_FIND_REG => Some(it.regs().len()),
        REGPROOF_FIND_TYPE => Some(it.types().len()),
        REGPROOF_FIND_SET => Some(it.sets().len()),
        _ => None,
    })
}

/// Writes the name of a thing of a `REGPROOF_FIND_` kind.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_machine_name(
    machine: Option<&Machine>,
    kind: i32,
    number: i32,
    buffer: *mut c_char,
    size: usize,
) -> i32 {
    query(machine, |it| {
        let name = match kind {
            REGPROOF_FIND_CLASS => it.class_name(class_at(it, number)?),
            REGPROOF_FIND_REG => it.reg_name(reg_at(it, number)?),
            REGPROOF_FIND_TYPE => it.type_name(type_at(it, number)?),
            REGPROOF_FIND_SET => it.set_name(set_at(it, number)?),
            _ => return None,
        };
        // SAFETY: the header asks this of buffers.
        Some(unsafe { write_name(name, buffer, size) })
    })
}

/// How many bytes a register of a class holds.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_class_size(machine: Option<&Machine>, reg_class: i32) -> i32 {
    query(machine, |it| Some(it.class_size(class_at(it, reg_class)?)))
}

/// The class of a register.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_reg_class(machine: Option<&Machine>, reg: i32) -> i32 {
    query(machine, |it| Some(it.reg_class(reg_at(it, reg)?).index()))
}

/// The `REGPROOF_REG_` kind of a register.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_reg_kind(machine: Option<&Machine>, reg: i32) -> i32 {
    query(machine, |it| {
        let reg = reg_at(it, reg)?;
        let kind = REG_KINDS.iter().find(|kind| kind.1 == it.reg_kind(reg))?.0;
        Some(if it.zero_regs().contains(reg) { REGPROOF_REG_ZERO } else { kind })
    })
}

/// 1 if two registers share bytes, as a register does with itself, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_overlaps(
    machine: Option<&Machine>,
    reg: i32,
    other: i32,
) -> i32 {
    query(machine, |it| Some(it.overlaps(reg_at(it, reg)?).contains(reg_at(it, other)?)))
}

/// 1 if `whole` is `part` or contains it, directly or not, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_contains(
    machine: Option<&Machine>,
    whole: i32,
    part: i32,
) -> i32 {
    query(machine, |it| Some(it.contents(reg_at(it, whole)?).contains(reg_at(it, part)?)))
}

/// The class whose registers hold values of a type.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_type_class(machine: Option<&Machine>, value_type: i32) -> i32 {
    query(machine, |it| Some(it.type_class(type_at(it, value_type)?).index()))
}

/// How many bytes a value of a type takes.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_type_size(machine: Option<&Machine>, value_type: i32) -> i32 {
    query(machine, |it| Some(it.type_size(type_at(it, value_type)?)))
}

/// The `REGPROOF_TRACE_` kind of a type.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_type_trace(machine: Option<&Machine>, value_type: i32) -> i32 {
    query(machine, |it| {
        let trace = it.trace(type_at(it, value_type)?);
        Some(
            TRACES
                .iter()
                .find(|kind| Some(kind.1) == trace)
                .map_or(REGPROOF_TRACE_NONE, |kind| kind.0),
        )
    })
}

/// The register at a position in the list of a set.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_set_member(
    machine: Option<&Machine>,
    set: i32,
    position: i32,
) -> i32 {
    query(machine, |it| Some(nth(it.set_members(set_at(it, set)?), position)?.index()))
}
