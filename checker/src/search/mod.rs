//! The backward walk from each use. It is not trusted: what it finds, the kernel checks.
//!
//! Each read makes a *demand*: that the cell of a value and the cell of a place have the same bits. A
//! move passes the demand on to its source, a copy or a phi to its input, and the value's definition
//! meets it. To walk it past every instruction and block would take values times blocks. So the cells are
//! put in SSA form, and a demand jumps straight to the writes that reach it:
//!
//! - [`order`] and [`layout`] make the kernel's plan.
//! - [`regions`] knows how far back a cell can be followed with no other write in the way.
//! - [`versions`] names what each write puts in its cell, and adds a *join* where paths bring several.
//! - [`demands`] takes each demand back through the joins. It merges versions that must be equal, as in
//!   Hopcroft and Karp's test for equal automata (1971), so no join is crossed twice.
//! - [`certify`] writes the joins down as the certificate.

mod certify;
mod demands;
mod ladder;
mod layout;
mod order;
pub mod regions;
mod table;
pub mod versions;

use crate::kernel::Definitions;
use crate::kernel::certificate::{Certificate, Plan};
use crate::kernel::input::{Input, SAFEPOINT};
use crate::kernel::program::Program;
pub use demands::Stop;

/// The most ops that second returns may take. A small function can need more than memory would hold.
const MAX_SECOND_RETURN_OPS: u128 = 1 << 27;

#[derive(Debug, Default)]
pub struct Search {
    order: order::Order,
    pub plan: Plan,
    pub versions: versions::Versions,
    demands: demands::Demands,
    certifier: certify::Certifier,
    pub certificate: Certificate,
}

impl Search {
    /// Makes the plan for a well-formed function.
    pub fn plan(&mut self, input: &Input, known: &Definitions) {
        self.order.run(input, &mut self.plan.nodes);
        layout::run(input, known, &mut self.plan);
    }

    /// Whether the plan can be carried out. For each instruction that returns twice, the kernel visits all
    /// memory at its first return and at each safepoint, and each cell that is written.
    pub fn is_affordable(&self, input: &Input, known: &Definitions) -> bool {
        if known.twice.len() == 0 {
            return true;
        }
        let granules = self.plan.runs.0.iter().map(|run| (run.end - run.start) >> self.plan.shift);
        let cells = u128::from(granules.sum::<u64>()) * u128::from(self.plan.extended.len() + 1);
        let safepoints = input.insts.0.iter().filter(|inst| inst.has(SAFEPOINT)).count();
        let for_each = cells * (safepoints as u128 + 3) + u128::from(input.moves.len());
        u128::from(known.twice.len()) * for_each <= MAX_SECOND_RETURN_OPS
    }

    /// Makes the certificate, if every read finds its value.
    pub fn certify(&mut self, program: &Program, cancel: &dyn Fn() -> bool) -> Result<(), Stop> {
        self.versions.build(program);
        self.demands.run(program, &mut self.versions, cancel)?;
        self.certifier.run(program, &mut self.versions, &self.demands, &mut self.certificate);
        Ok(())
    }
}

/// Replaces each of `counts` by its sum with those before it.
fn accumulate(counts: &mut [u32]) {
    let mut sum = 0;
    for count in counts {
        sum += *count;
        *count = sum;
    }
}
