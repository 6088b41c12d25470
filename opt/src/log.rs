//! A record of what the passes did.

use crate::rules;
use std::collections::BTreeMap;

/// What the passes did to one function. Tests use it to see that each sort of change occurs, and
/// that work grows in proportion to the function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Log {
    /// How often each of [`Log::changes`] was made.
    pub made: BTreeMap<&'static str, u64>,
    /// How often an instruction, a block or a value was looked at.
    pub work: u64,
}

impl Log {
    /// Every sort of change: those of the passes, and the families of rules.
    pub fn changes() -> impl Iterator<Item = &'static str> {
        Change::NAMES.iter().copied().chain(rules::table().families())
    }
}

macro_rules! changes {
    ($($change:ident $name:literal,)*) => {
        /// What a pass can do, beside applying a rule.
        #[derive(Clone, Copy)]
        pub(crate) enum Change { $($change),* }

        impl Change {
            pub const NAMES: &[&str] = &[$($name),*];
        }
    };
}

changes! {
    Redundant "gvn: an instruction is redundant",
    RedundantGuard "gvn: a guard is redundant",
    Copy "gvn: a copy is its source",
    SimplePhi "gvn: a phi has one input",
    PhiWeb "gvn: a web of phis has one input",
    EqualPhis "gvn: two phis are equal",
    Branch "gvn: a branch has one way",
    Unreachable "gvn: a block is unreachable",
    Rerun "gvn: it runs again",
    Folded "a constant is folded",
    Literal "simplify: a constant becomes a literal",
    DeadInst "dce: an instruction is dead",
    DeadPhi "dce: a phi is dead",
    Narrowed "bits: an operation is narrowed",
    NarrowedPhi "bits: a phi is narrowed",
    Sunk "sink: an instruction sinks",
    Duplicated "sink: an instruction sinks to a further exit",
    SplitGuard "sink: a guard gets a block for its exit",
    Raised "shrink: a pure instruction rises",
    RaisedEffect "shrink: an effect rises",
}
