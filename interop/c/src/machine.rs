//! Describing a machine.

use crate::arguments::{Refusal, array, index, string, unknown};
use crate::boundary::{attempt, content, edit};
use crate::error::Error;
use crate::{REGPROOF_BAD_ARGUMENT, REGPROOF_NOT_FOUND};
use regproof_lir::{self as lir, ByteOrder, Class, MachineBuilder, Reg, RegKind, Trace};
use std::{ffi::c_char, sync::Arc};

/// A target's registers and types.
pub struct Machine(pub(crate) Result<Arc<MachineBuilder>, Error>);

/// An allocatable register that is free to write.
pub const REGPROOF_REG_VOLATILE: i32 = 100;
/// An allocatable register that the callee saves.
pub const REGPROOF_REG_SAVED: i32 = 101;
/// A register that only moves name, and that every instruction destroys.
pub const REGPROOF_REG_SCRATCH: i32 = 102;
/// A register that never holds a value.
pub const REGPROOF_REG_RESERVED: i32 = 103;
/// A reserved register that reads as zero.
pub const REGPROOF_REG_ZERO: i32 = 104;

/// The collector ignores values of the type.
pub const REGPROOF_TRACE_NONE: i32 = 200;
/// They point to the start of an object, which may move.
pub const REGPROOF_TRACE_GC: i32 = 201;
/// They point into such an object.
pub const REGPROOF_TRACE_INTERIOR: i32 = 202;
/// They may or may not be pointers.
pub const REGPROOF_TRACE_BOXED: i32 = 203;

/// For `regproof_machine_find`: a class.
pub const REGPROOF_FIND_CLASS: i32 = 300;
/// A register.
pub const REGPROOF_FIND_REG: i32 = 301;
/// A type. Each class has one of its own name and size.
pub const REGPROOF_FIND_TYPE: i32 = 302;
/// A set of registers.
pub const REGPROOF_FIND_SET: i32 = 303;

/// A number's least significant byte comes first in memory.
pub const REGPROOF_BYTE_ORDER_LITTLE: i32 = 700;
/// Its most significant byte does.
pub const REGPROOF_BYTE_ORDER_BIG: i32 = 701;

pub(crate) const REG_KINDS: [(i32, RegKind); 4] = [
    (REGPROOF_REG_VOLATILE, RegKind::Volatile),
    (REGPROOF_REG_SAVED, RegKind::Saved),
    (REGPROOF_REG_SCRATCH, RegKind::Scratch),
    (REGPROOF_REG_RESERVED, RegKind::Reserved),
];
pub(crate) const TRACES: [(i32, Trace); 3] = [
    (REGPROOF_TRACE_GC, Trace::Gc),
    (REGPROOF_TRACE_INTERIOR, Trace::Interior),
    (REGPROOF_TRACE_BOXED, Trace::Boxed),
];

fn start(call: &str, make: impl FnOnce() -> Result<MachineBuilder, Refusal>) -> Box<Machine> {
    Box::new(Machine(attempt(call, make).map(Arc::new)))
}

/// Functions share the machine as it was when they began, so a change may copy it.
pub(crate) fn change(
    machine: Option<&mut Machine>,
    call: &str,
    work: impl FnOnce(&mut MachineBuilder) -> Result<usize, Refusal>,
) -> i32 {
    edit(machine.map(|machine| &mut machine.0), call, |shared| work(Arc::make_mut(shared)))
}

pub(crate) fn class_of(builder: &MachineBuilder, number: i32) -> Result<Class, Refusal> {
    Ok(Class::new(index(number, builder.machine().classes().len(), "class")? as u8))
}

pub(crate) fn reg_of(machine: &lir::Machine, number: i32) -> Result<Reg, Refusal> {
    Ok(Reg::new(index(number, machine.regs().len(), "register")? as u8))
}

fn regs_of(builder: &MachineBuilder, numbers: &[i32]) -> Result<Vec<Reg>, Refusal> {
    numbers.iter().map(|&number| reg_of(builder.machine(), number)).collect()
}

/// A machine with no classes. It is never null. A name in it may be any text.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_new() -> Box<Machine> {
    start("regproof_machine_new", || Ok(MachineBuilder::new("target")))
}

/// A built-in machine, such as `x64` or `aarch64`, which may be added to. It is never null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_machine_builtin(name: *const c_char) -> Box<Machine> {
    start("regproof_machine_builtin", || {
        // SAFETY: the header asks this of strings.
        let name = unsafe { string(name) }?;
        lir::Machine::builtin(&name).map_or_else(|| unknown("machine", name), |m| Ok(m.into()))
    })
}

/// The one machine that LIR text defines, which may be added to. It is never null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_machine_parse(text: *const c_char) -> Box<Machine> {
    // SAFETY: the header asks this of strings.
    start("regproof_machine_parse", || Ok(unsafe { string(text) }?.parse::<lir::Machine>()?.into()))
}

/// Frees a machine, unless it is null. Its functions stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_free(machine: Option<Box<Machine>>) {
    drop(machine);
}

/// Adds a class of registers of `size` bytes, and a type of the same name. The result is the
/// number of the class; `regproof_machine_find` gives that of the type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_machine_add_class(
    machine: Option<&mut Machine>,
    name: *const c_char,
    size: u32,
) -> i32 {
    change(machine, "regproof_machine_add_class", |builder| {
        // SAFETY: the header asks this of strings.
        Ok(builder.class(&unsafe { string(name) }?, size)?.index())
    })
}

/// Adds a register of a `REGPROOF_REG_` kind. Registers are numbered across all classes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_machine_add_reg(
    machine: Option<&mut Machine>,
    name: *const c_char,
    reg_class: i32,
    kind: i32,
) -> i32 {
    change(machine, "regproof_machine_add_reg", |builder| {
        // SAFETY: the header asks this of strings.
        let (class, name) = (class_of(builder, reg_class)?, unsafe { string(name) }?);
        if kind == REGPROOF_REG_ZERO {
            return Ok(builder.zero_reg(class, &name)?.index());
        }
        let Some(&(_, kind)) = REG_KINDS.iter().find(|it| it.0 == kind) else {
            return unknown("kind of register", kind);
        };
        Ok(builder.reg(class, &name, kind)?.index())
    })
}

/// Adds a type of `size` bytes, or of its class's size if that is 0, with a `REGPROOF_TRACE_` kind.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_machine_add_type(
    machine: Option<&mut Machine>,
    name: *const c_char,
    reg_class: i32,
    size: u32,
    trace: i32,
) -> i32 {
    change(machine, "regproof_machine_add_type", |builder| {
        let trace = match TRACES.iter().find(|it| it.0 == trace) {
            None if trace != REGPROOF_TRACE_NONE => return unknown("kind of tracing", trace),
            found => found.map(|it| it.1),
        };
        // SAFETY: the header asks this of strings.
        let (name, size) = (unsafe { string(name) }?, (size > 0).then_some(size));
        Ok(builder.ty(&name, class_of(builder, reg_class)?, size, trace)?.index())
    })
}

/// Adds a set of `count` registers, for policies and clobbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_machine_add_set(
    machine: Option<&mut Machine>,
    name: *const c_char,
    regs: *const i32,
    count: usize,
) -> i32 {
    change(machine, "regproof_machine_add_set", |builder| {
        // SAFETY: the header asks this of strings and arrays.
        let (name, regs) = unsafe { (string(name)?, array(regs, count)?) };
        Ok(builder.set(&name, &regs_of(builder, regs)?)?.index())
    })
}

/// Says that the register `whole` contains the register `part`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_add_overlap(
    machine: Option<&mut Machine>,
    whole: i32,
    part: i32,
) -> i32 {
    change(machine, "regproof_machine_add_overlap", |builder| {
        let [whole, part] = [whole, part].map(|number| reg_of(builder.machine(), number));
        Ok(builder.overlap(whole?, &[part?]).map(|()| 0)?)
    })
}

/// Allows moves of a class that are only `size` bytes wide.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_allow_width(
    machine: Option<&mut Machine>,
    reg_class: i32,
    size: u32,
) -> i32 {
    change(machine, "regproof_machine_allow_width", |builder| {
        Ok(builder.width(class_of(builder, reg_class)?, size).map(|()| 0)?)
    })
}

/// Allows moves of `size` bytes from memory to memory.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_allow_stack_move(
    machine: Option<&mut Machine>,
    size: u32,
) -> i32 {
    change(machine, "regproof_machine_allow_stack_move", |builder| {
        Ok(builder.stack_move(size).map(|()| 0)?)
    })
}

/// Declares a `REGPROOF_BYTE_ORDER_`. Without one, an allocation must be correct in both.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_set_byte_order(
    machine: Option<&mut Machine>,
    order: i32,
) -> i32 {
    change(machine, "regproof_machine_set_byte_order", |builder| {
        builder.byte_order(match order {
            REGPROOF_BYTE_ORDER_LITTLE => ByteOrder::Little,
            REGPROOF_BYTE_ORDER_BIG => ByteOrder::Big,
            _ => return unknown("byte order", order),
        });
        Ok(0)
    })
}

/// Declares that instructions ignore the bits above a narrow value in its register. Unless they
/// do, a read needs those bits as a narrow write leaves them.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_ignore_upper_bits(machine: Option<&mut Machine>) -> i32 {
    change(machine, "regproof_machine_ignore_upper_bits", |builder| {
        builder.ignore_upper_bits(true);
        Ok(0)
    })
}

/// Declares that no argument slot needs to be aligned to more than `bytes`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_set_argument_align(
    machine: Option<&mut Machine>,
    bytes: u32,
) -> i32 {
    change(machine, "regproof_machine_set_argument_align", |builder| {
        Ok(builder.argument_align(bytes).map(|()| 0)?)
    })
}

/// Declares that every callee may use the first `bytes` of the outgoing argument area.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_machine_set_home_space(
    machine: Option<&mut Machine>,
    bytes: u32,
) -> i32 {
    change(machine, "regproof_machine_set_home_space", |builder| {
        builder.home_space(bytes.try_into().or_else(|_| unknown("size of home space", bytes))?);
        Ok(0)
    })
}

/// The number of the thing of a `REGPROOF_FIND_` kind that has `name`, or `REGPROOF_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_machine_find(
    machine: Option<&Machine>,
    kind: i32,
    name: *const c_char,
) -> i32 {
    // SAFETY: the header asks this of strings.
    let Ok(name) = (unsafe { string(name) }) else { return REGPROOF_BAD_ARGUMENT };
    let machine = match content(machine.map(|machine| &machine.0), "machine") {
        Ok(builder) => builder.machine(),
        Err(error) => return error.status,
    };
    let found = match kind {
        REGPROOF_FIND_CLASS => {
            machine.classes().position(|class| machine.class_name(class) == name)
        }
        REGPROOF_FIND_REG => machine.reg_named(&name).map(Reg::index),
        REGPROOF_FIND_TYPE => machine.type_named(&name).map(lir::Type::index),
        REGPROOF_FIND_SET => machine.set_named(&name).map(lir::Set::index),
        _ => return REGPROOF_BAD_ARGUMENT,
    };
    found.map_or(REGPROOF_NOT_FOUND, |index| index as i32)
}
