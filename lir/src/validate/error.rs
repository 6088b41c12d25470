//! What is wrong with a function.

use crate::{Names, Place, Value};
use alloc::{boxed::Box, format, string::String};
use core::fmt;

/// The kind of rule that a function breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Problem {
    /// It is beyond one of the [`limits`](crate::limits).
    TooLarge,
    /// An index belongs to nothing in the function or the machine.
    OutOfRange,
    /// The blocks do not share out the instructions, at least one each.
    BlockStructure,
    /// An entry has a predecessor or a phi.
    Entry,
    /// A frequency is negative or not finite.
    Frequency,
    /// A value has no definition.
    Undefined,
    /// A value has two definitions.
    Redefined,
    /// A use is not dominated by its definition.
    NotDominated,
    /// An edge passes the wrong number of values to the phis.
    PhiArity,
    /// A phi or a copy has another type than its input.
    TypeMismatch,
    /// A class of size 0, or with no allocatable register, is used.
    UnusableClass,
    /// A policy does not suit its operand.
    Policy,
    /// A tie names an input that it cannot have.
    Tie,
    /// Copies form a cycle.
    CopyCycle,
    /// An argument slot is misaligned or overlaps another.
    ArgumentSlot,
    /// A `recovered` entry is not a tied input.
    Recovered,
    /// A safepoint has an operand that the collector could not update, or its slow path not keep.
    Safepoint,
    /// A `constant` instruction does more than give one untraced output.
    Constant,
    /// No choice of registers meets an instruction's constraints.
    Unsatisfiable,
    /// Subsets or overlaps make it too hard to tell whether any does.
    TooHard,
    /// A value must be in a slot, where it would be read at another size than it was written.
    SlotSize,
    /// An attribute does not suit its instruction.
    Attribute,
    /// A `part`, `insert` or `undefined` output is malformed, or no declared moves can make it.
    Part,
    /// A derived pointer or its base is malformed.
    Base,
    /// A hint names a register that its value cannot have.
    Hint,
    /// A value of an immovable class would have to be copied or spilled.
    Immovable,
    /// An edge needs a move and cannot be split, or must be unsplittable and is not.
    Edge,
    /// What a second return needs cannot be kept through a later safepoint.
    ReturnsTwice,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    problem: Problem,
    place: Place,
    related: Option<(Place, &'static str)>,
    /// If there is one, it is the subject of `cause`.
    value: Option<Value>,
    cause: String,
}

/// Why a function was refused. It displays with indices; [`display`](Self::display) takes a
/// compiler's own names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidFunction(Box<Details>);

impl InvalidFunction {
    /// The kind of rule that is broken.
    pub fn problem(&self) -> Problem {
        self.0.problem
    }

    /// Where it is broken.
    pub fn place(&self) -> Place {
        self.0.place
    }

    /// Another place that is involved, and a few words on how.
    pub fn related(&self) -> Option<(Place, &'static str)> {
        self.0.related
    }

    /// The value at fault.
    pub fn value(&self) -> Option<Value> {
        self.0.value
    }

    /// The place and the cause, with the names that `names` gives.
    pub fn display<'a>(&'a self, names: &'a (impl Names + ?Sized)) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            write!(f, "{}: {}", self.place().describe(names), self.message(names))
        })
    }

    /// The cause, without the place.
    pub fn message(&self, names: &(impl Names + ?Sized)) -> String {
        match self.0.value {
            Some(value) => format!("{} {}", names.value_name(value), self.0.cause),
            None => self.0.cause.clone(),
        }
    }

    #[cold]
    pub(crate) fn new(problem: Problem, place: Place, cause: impl Into<String>) -> Self {
        Self(Box::new(Details { problem, place, related: None, value: None, cause: cause.into() }))
    }

    pub(crate) fn about(mut self, value: Value) -> Self {
        self.0.value = Some(value);
        self
    }

    pub(crate) fn see(mut self, place: Place, how: &'static str) -> Self {
        self.0.related = Some((place, how));
        self
    }
}

impl fmt::Display for InvalidFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.display(&()).fmt(f)
    }
}

impl core::error::Error for InvalidFunction {}
