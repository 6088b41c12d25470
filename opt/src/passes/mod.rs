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

use crate::code::{Code, PerValue};
use crate::log::Change;
use crate::{Options, Pass};

/// The bits that matter of each integer. Any other value has all or none.
type Demands = PerValue<u64>;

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
