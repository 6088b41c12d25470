//! Locations, packed into a number.

use crate::arguments::{Refusal, index, unknown};
use regproof_lir::limits::MAX_VALUES;
use regproof_lir::{self as lir, Reg, Value};

/// Where a value is. `regproof_at` makes one, and two are the same place if they are equal.
pub type Location = u64;

/// Nowhere, with index 0: right under a policy that says so, and for all the operands of a
/// `REGPROOF_INST_PURE` instruction that is dropped.
pub const REGPROOF_AT_NOWHERE: i32 = 0;
/// The register of this number.
pub const REGPROOF_AT_REG: i32 = 1;
/// The spill slot that starts at this byte of the frame.
pub const REGPROOF_AT_SLOT: i32 = 2;
/// The incoming argument slot at this offset.
pub const REGPROOF_AT_ARG: i32 = 3;
/// The outgoing argument slot at this offset.
pub const REGPROOF_AT_OUT: i32 = 4;
/// Not stored: the constant that is this value is computed again.
pub const REGPROOF_AT_CONSTANT: i32 = 5;
/// Only as the source of a move: the remake of this number, from `regproof_allocation_add_remake`.
pub const REGPROOF_AT_REMAKE: i32 = 6;

/// The location of a `REGPROOF_AT_` kind. If there is none such, the call that takes it fails.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_at(kind: i32, index: i32) -> Location {
    u64::from(kind.cast_unsigned()) << u32::BITS | u64::from(index.cast_unsigned())
}

/// The kind that `regproof_at` was given.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_location_kind(location: Location) -> i32 {
    (location >> u32::BITS) as i32
}

/// The index that `regproof_at` was given.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_location_index(location: Location) -> i32 {
    location as i32
}

/// A register that some machine could have.
pub(crate) fn any_reg(number: i32) -> Result<Reg, Refusal> {
    Ok(Reg::new(index(number, 1 << u8::BITS, "register")? as u8))
}

/// A value that some function could have.
pub(crate) fn any_value(number: i32) -> Result<Value, Refusal> {
    Ok(Value::new(index(number, MAX_VALUES, "value")? as u32))
}

pub(crate) fn offset(number: i32) -> Result<u16, Refusal> {
    Ok(index(number, 1 << u16::BITS, "argument slot at")? as u16)
}

pub(crate) fn unpack(location: Location) -> Result<lir::Location, Refusal> {
    let number = regproof_location_index(location);
    Ok(match regproof_location_kind(location) {
        REGPROOF_AT_NOWHERE if number == 0 => lir::Location::None,
        REGPROOF_AT_REG => lir::Location::Reg(any_reg(number)?),
        REGPROOF_AT_SLOT => lir::Location::Slot(index(number, usize::MAX, "slot at")? as u32),
        REGPROOF_AT_ARG => lir::Location::Arg(offset(number)?),
        REGPROOF_AT_OUT => lir::Location::Out(offset(number)?),
        REGPROOF_AT_CONSTANT => lir::Location::Constant(any_value(number)?),
        REGPROOF_AT_REMAKE => return Err("a remake can only be the source of a move".into()),
        _ => return unknown("location from `regproof_at`", location),
    })
}

pub(crate) fn pack(location: lir::Location) -> Location {
    match location {
        lir::Location::Reg(reg) => regproof_at(REGPROOF_AT_REG, reg.index() as i32),
        lir::Location::Slot(offset) => regproof_at(REGPROOF_AT_SLOT, offset as i32),
        lir::Location::Arg(offset) => regproof_at(REGPROOF_AT_ARG, offset.into()),
        lir::Location::Out(offset) => regproof_at(REGPROOF_AT_OUT, offset.into()),
        lir::Location::Constant(value) => regproof_at(REGPROOF_AT_CONSTANT, value.index() as i32),
        lir::Location::Remade(number) => regproof_at(REGPROOF_AT_REMAKE, number as i32),
        _ => regproof_at(REGPROOF_AT_NOWHERE, 0),
    }
}
