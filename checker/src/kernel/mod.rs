//! The only code that can accept an allocation.
//!
//! It is a translation validator that checks a certificate, after Necula's proof-carrying code
//! (POPL 1997), so it has no search, no sets and no fixpoint. An allocation is accepted if three calls
//! succeed, in this order and on one [`Input`], whose machine is
//! [well formed](input::Machine::well_formed):
//!
//! 1. [`Kernel::well_formed`] applies the rules for the function.
//! 2. [`Kernel::lower`] applies the rules for locations. Then it cuts registers, memory and values
//!    into equal *cells*, and says what the machine and the source do to those, as a [`Program`].
//! 3. [`Kernel::verify`] runs that program once on *tokens*, where equal tokens mean equal bits, and
//!    requires each read to find the token of its value.
//!
//! The [`Plan`] and the [`Certificate`] come from the untrusted search. With wrong ones a correct
//! allocation is refused, but no wrong one is accepted.
//!
//! The kernel keeps to a subset of Rust that `ci/proofs` translates to Lean: plain structs and enums,
//! [`Array`], integers, `if`, `match`, `while`, `for` over a range or [`Array::each`], and `?`. It has no
//! closure, iterator, trait, generic or macro, and no struct holds a reference. Its arithmetic is `strict_`
//! wherever the result matters, so an overflow panics in release builds too, and accepts nothing.

pub mod cells;
pub mod certificate;
pub mod fault;
mod flow;
pub mod input;
pub mod mask;
mod model;
pub mod program;
mod rules;

use crate::array::Array;
use cells::{Cells, Extent};
use certificate::{Certificate, Plan};
use fault::Verdict;
pub use flow::Flow;
use input::Input;
use model::Model;
use program::Program;
pub use rules::Definitions;
use rules::Legality;

#[derive(Debug, Default)]
pub struct Kernel {
    definitions: Definitions,
    legality: Legality,
    model: Model,
    flow: Flow,
}

impl Kernel {
    pub fn well_formed(&mut self, input: &Input) -> Verdict {
        self.definitions.well_formed(input)
    }

    pub fn lower(&mut self, input: &Input, plan: &Plan) -> Verdict {
        self.model.cells.lay_out(input, plan)?;
        self.legality.legal(input, &mut self.definitions, &self.model.cells)?;
        self.model.lower(input, &self.definitions, plan)
    }

    pub fn verify(&mut self, certificate: &Certificate) -> Verdict {
        self.flow.verify(&self.model.program, certificate)
    }

    pub fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    pub fn cells(&self) -> &Cells {
        &self.model.cells
    }

    /// The cells of each value.
    pub fn values(&self) -> &Array<Extent> {
        &self.model.values
    }

    pub fn program(&self) -> &Program {
        &self.model.program
    }
}
