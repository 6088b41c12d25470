//! The passes. Each changes only reachable blocks, but for `dce`, and counts the uses in the others.

mod bits;
mod dce;
mod gvn;
mod labels;
mod narrow;
mod overflow;
mod phis;
mod shrink;
mod simplify;
mod sink;

use crate::code::Code;
use crate::{Options, Pass};

pub fn run(code: &mut Code<'_>, options: &Options<'_>) {
    // The promise is about the function as it was given. A pass could take away a use that needs
    // the exact result, by a rule that holds only of results that fit.
    if options.passes.contains(&Pass::Bits) {
        overflow::run(code, options.exact);
    }
    for pass in options.passes {
        match pass {
            Pass::Gvn => gvn::run(code),
            Pass::Simplify => simplify::run(code),
            Pass::Dce => dce::run(code),
            Pass::Bits => bits::run(code),
            Pass::Sink => sink::run(code),
            Pass::Shrink => shrink::run(code),
        }
    }
}

macro_rules! changes {
    ($($change:ident $name:literal,)*) => {
        /// What a pass can do, beside applying a rule.
        #[derive(Clone, Copy)]
        pub enum Change { $($change),* }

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
