//! What the resolver is given.

use regproof_lir::{Location, Machine, Move, RegSet, Type};

/// One part of a parallel move. Unlike a [`Move`], it need not be one that the machine can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfer {
    /// A register of the type's class, memory or a constant.
    pub from: Location,
    /// A register of the type's class, or memory.
    pub to: Location,
    /// The type of the value. In memory it takes the type's move size.
    pub ty: Type,
}

impl Transfer {
    /// The transfer of a value of type `ty`.
    pub fn new(from: impl Into<Location>, to: impl Into<Location>, ty: Type) -> Self {
        Self { from: from.into(), to: to.into(), ty }
    }

    /// The single move that makes this transfer, one of whose ends is a register.
    #[inline(always)]
    pub(crate) fn direct(self, machine: &Machine) -> Move {
        let whole = Move::new(self.from, self.to);
        if !self.from.is_memory() && !self.to.is_memory() {
            return whole;
        }
        let size = machine.move_size(self.ty);
        if size < machine.class_size(machine.type_class(self.ty)) {
            whole.sized(size)
        } else {
            whole
        }
    }
}

/// What the resolver may use besides the transfers' own locations.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Room {
    /// The registers that hold something needed afterwards. It may list destinations too.
    pub live: RegSet,
    /// Registers to take only if no other is free, such as saved ones that are not written yet.
    pub costly: RegSet,
    /// Where emergency slots may start.
    pub frame_size: u32,
    /// Registers that may not be written even for a moment.
    pub(crate) barred: RegSet,
}

impl Room {
    /// Every register but the `live` ones, and the frame from `frame_size` on.
    pub fn new(live: RegSet, frame_size: u32) -> Self {
        Self { live, costly: RegSet::EMPTY, frame_size, barred: RegSet::EMPTY }
    }
}

/// Where `location` starts, if it is memory, with the three areas far apart on one line.
#[inline]
pub(super) fn address(location: Location) -> Option<u64> {
    match location {
        Location::Slot(offset) => Some(offset.into()),
        Location::Arg(offset) => Some(1 << 40 | u64::from(offset)),
        Location::Out(offset) => Some(1 << 41 | u64::from(offset)),
        _ => None,
    }
}
