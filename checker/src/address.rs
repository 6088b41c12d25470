//! One range of addresses for the frame, the two argument areas and the constants. Two slots
//! overlap if their addresses do.

use regproof_lir::{Location, Value};

pub const BITS: u32 = 33;
/// Each area after the frame starts at a multiple of 2^`AREA_BITS`, and is no longer.
pub const AREA_BITS: u32 = 30;
const ARGS: u64 = 4 << AREA_BITS;
const OUTS: u64 = 5 << AREA_BITS;
const CONSTANTS: u64 = 6 << AREA_BITS;

/// The address of `location`, which is not a register.
#[inline]
pub fn of(location: Location) -> u64 {
    match location {
        Location::Slot(offset) => u64::from(offset),
        Location::Arg(offset) => ARGS + u64::from(offset),
        Location::Out(offset) => OUTS + u64::from(offset),
        Location::Constant(value) => CONSTANTS + value.index() as u64,
        _ => unreachable!("only slots and constants have addresses"),
    }
}

/// The location whose address is the low bits of `key`.
#[inline]
pub fn location(key: u64) -> Location {
    match key % (1 << BITS) {
        address @ ..ARGS => Location::Slot(address as u32),
        address @ ARGS..OUTS => Location::Arg(address as u16),
        address @ OUTS..CONSTANTS => Location::Out(address as u16),
        address => Location::Constant(Value::new((address - CONSTANTS) as u32)),
    }
}
