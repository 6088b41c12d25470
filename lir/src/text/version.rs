//! The versions of the text form, and which one a file needs.

use super::print::needs_version_2;
use crate::spelling::is_bare;
use crate::{Allocation, Body, Extension, Machine};
use alloc::string::String;

/// A version of the text form. A file is printed in the lowest that can say what it holds, so that
/// programs which parse version 1 go on working.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Version {
    /// Every machine is little-endian and ignores upper bits, and every name is bare.
    #[default]
    One,
    /// Adds all the rest: quoted names, the prologue, a machine's bytes and abilities, and the
    /// policies, attributes and moves that go with them.
    Two,
}

impl Version {
    /// The lowest version that can define `machine`. In version 1 a built-in machine goes without
    /// its abilities, so [a function](Self::of_function) that may rely on them needs version 2.
    pub fn of_machine(machine: &Machine) -> Self {
        let types = machine.types().map(|ty| machine.type_name(ty));
        let regs = machine.regs().map(|reg| machine.reg_name(reg));
        let sets = machine.sets().map(|set| machine.set_name(set));
        let fits_one = (machine.reads_back_any_size() || is_indifferent_to_byte_order(machine))
            && machine.argument_align().is_none()
            && machine.home_space() == 0
            && machine.classes().all(|class| machine.is_movable(class))
            && (machine.has_builtin_abilities.0 || machine.abilities == Default::default())
            && types.chain(regs).chain(sets).chain([machine.name()]).all(is_bare);
        if fits_one { Self::One } else { Self::Two }
    }

    /// The lowest version that can write `body` and its `allocation`, apart from their machine's
    /// definition.
    pub fn of_function(machine: &Machine, body: &Body, allocation: Option<&Allocation>) -> Self {
        let needs_abilities = machine.has_builtin_abilities.0
            && allocation.is_some_and(|it| Extension::needs_abilities(machine, body, it));
        if needs_abilities || needs_version_2(machine, body, allocation) {
            Self::Two
        } else {
            Self::One
        }
    }

    /// The first line of a file in this version.
    pub fn line(self) -> &'static str {
        match self {
            Self::One => "lir 1\n",
            Self::Two => "lir 2\n",
        }
    }

    /// Appends the definition of `machine` to `out`, a file in this version. The version must be
    /// at least that [of the machine](Self::of_machine).
    pub fn print_machine(self, out: &mut String, machine: &Machine) {
        super::print_machine::print(out, machine, self);
    }
}

/// Whether the machine declares nothing about reading slots, and has no need to.
fn is_indifferent_to_byte_order(machine: &Machine) -> bool {
    (machine.byte_order(), machine.ignores_upper_bits()) == (None, false)
        && machine.has_only_whole_registers()
}
