//! One input for an allocator.

use crate::draft::Draft;
use crate::{Features, detect};
use regproof_lir::{Body, Machine, text};
use std::fmt;

/// A machine and a valid function for it. It displays as a whole LIR file.
///
/// ```
/// use regproof_fuzz::{Case, Feature, Features};
/// let case = Case::from_seed(7, Features::ALL.without([Feature::Overlaps]));
/// assert!(case.machine.overlapping().is_empty());
/// assert!(regproof_lir::validate(&case.machine, &case.body).is_ok());
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Case {
    /// The machine.
    pub machine: Machine,
    /// The function.
    pub body: Body,
}

impl Case {
    /// The case of a function that you have already.
    pub fn new(machine: Machine, body: Body) -> Self {
        Self { machine, body }
    }

    /// The features that the case has.
    pub fn features(&self) -> Features {
        detect::features(&self.machine, &Draft::read(&self.body, None))
    }
}

/// The case of a function that was read, as from a finding's file. Its allocation is dropped.
impl From<text::Unit> for Case {
    fn from(unit: text::Unit) -> Self {
        Self::new(Machine::clone(&unit.machine), unit.body)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::print(&self.machine, &self.body, None))
    }
}
