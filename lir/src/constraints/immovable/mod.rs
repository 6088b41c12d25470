//! Registers for the values of immovable classes, such as flags, throughout a function.
//!
//! No move can help these values, so their registers are chosen apart from all others. A *piece* is
//! one stay of a value in a register. At first each value is one piece, from its definition to its
//! last use. If those do not fit, each value that can be made again is cut up: it is remade before
//! a use, unless nothing else has used an immovable register since that block last made it.
//!
//! `pieces` cuts the values up, and `colour` gives the pieces registers.

mod colour;
mod pieces;

use crate::{Function, Inst, InvalidFunction, Machine, Reg, RegSet, Value};
use alloc::{collections::BTreeMap, collections::BTreeSet, vec::Vec};
use pieces::Pieces;

/// A value that is made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remake {
    /// The value.
    pub value: Value,
    /// Its `pure` or `constant` instruction, none of whose inputs is immovable.
    pub inst: Inst,
    /// Where it goes.
    pub reg: Reg,
}

/// Where the immovable values of a function's reachable code are.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Immovables {
    /// The register of each immovable operand that has a location, by its instruction and position.
    /// `recovered` entries are left out.
    pub operands: BTreeMap<(Inst, u32), Reg>,
    /// The remakes before each instruction, in order.
    pub remakes: BTreeMap<Inst, Vec<Remake>>,
    /// The `pure` and `constant` instructions that do not run where they stand.
    pub dropped: BTreeSet<Inst>,
    /// The immovable registers that each `live` safepoint must keep.
    pub kept: BTreeMap<Inst, RegSet>,
}

impl Immovables {
    /// Whether `machine` has an immovable class.
    #[inline]
    pub fn may_occur(machine: &Machine) -> bool {
        machine.classes().any(|class| !machine.is_movable(class))
    }

    /// Chooses the registers for `function`, which must keep every other rule of validation.
    pub fn assign(machine: &Machine, function: &impl Function) -> Result<Self, InvalidFunction> {
        let attempt = |remakes| colour::run(machine, Pieces::new(machine, function, remakes)?);
        attempt(false).or_else(|_| attempt(true))
    }
}

/// The allocatable registers of the immovable classes.
fn immovable_regs(machine: &Machine) -> RegSet {
    let classes = machine.classes().filter(|&class| !machine.is_movable(class));
    classes.fold(RegSet::EMPTY, |all, class| all | machine.allocatable(class))
}
