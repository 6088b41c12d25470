//! regalloc2's allocators as subjects of [`regproof_fuzz`].
//!
//! ```
//! use regalloc2::Algorithm;
//! use regproof_fuzz::{Feature, Features};
//! use regproof_regalloc2::fuzz::{Regalloc2, campaign};
//!
//! let features = Features::NONE.with([Feature::Branches, Feature::Loops, Feature::Phis]);
//! let summary = campaign(features).cases(20).run(|| Regalloc2::new(Algorithm::Ion), |_| {})?;
//! assert!(summary.findings.is_empty());
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! A case says in LIR what LIR has no syntax for, so that a saved finding needs no settings and the
//! reducer drops what it does not need:
//!
//! | in the case | for regalloc2 |
//! |---|---|
//! | a subset of a class's first 2^n registers | `Limit` |
//! | a reserved register as an input | a non-allocatable operand |
//! | a label | a request for debug locations |
//! | a set called `fixed_stack_slots` | `stack` operands are fixed to such slots |
//! | a set called `last_slot_names` | `multi_spillslot_named_by_last_slot` |
//! | a set called `repeated_defs` | each instruction repeats its first definition; generated only with `repeated-values` |

mod cases;
mod plain;
mod pose;
mod reach;

pub use cases::case;
pub use reach::Reach;

use crate::raise::Checker;
use pose::Posed;
use regalloc2::{Algorithm, RegallocOptions};
use regproof_fuzz::{Answer, Campaign, Fault, FaultKind, Features, Subject};
use regproof_lir::{Body, Machine};

/// A campaign whose cases keep to regalloc2's contract, with those of `features` that it has.
pub fn campaign(features: Features) -> Campaign {
    Campaign::new().generator(case).features(cases::supported(features))
}

/// One of regalloc2's allocators. Its output must pass [`Checker`] before the fuzzer, by another
/// conversion, checks and executes it. A case outside the contract is declined.
#[derive(Debug)]
pub struct Regalloc2 {
    algorithm: Algorithm,
    checker: Checker,
    reach: Reach,
}

impl Regalloc2 {
    /// The allocator that uses `algorithm`.
    pub fn new(algorithm: Algorithm) -> Self {
        Self { algorithm, checker: Checker::new().debug_locations(true), reach: Reach::default() }
    }

    /// Counts in `reach` what the accepted outputs have.
    #[must_use]
    pub fn counting(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }
}

impl Subject for Regalloc2 {
    fn allocate(&mut self, machine: &Machine, body: &Body) -> Result<Answer, Fault> {
        let posed = Posed::new(machine, body).map_err(Fault::declined)?;
        let (function, env) = (&posed.function, &posed.env);
        // regalloc2's validator refuses repeated definitions even where they are allowed.
        let validate_ssa = !function.repeats_defs;
        let options =
            RegallocOptions { algorithm: self.algorithm, validate_ssa, verbose_log: false };
        let output = regalloc2::run(function, env, &options).map_err(Fault::refusal)?;
        if let Err(error) = self.checker.check(function, env, &output) {
            let is_debug =
                Checker::new().debug_locations(false).check(function, env, &output).is_ok();
            let mut theirs = regalloc2::checker::Checker::new(function, env);
            theirs.prepare(&output);
            let opinion = match theirs.run() {
                _ if is_debug => "only debug locations are wrong",
                Ok(()) => "regalloc2's checker accepts it",
                Err(_) => "regalloc2's checker rejects it too",
            };
            let signature = format!("{}: {opinion}", error.rule);
            let mut fault = Fault::new(FaultKind::Wrong, signature, format!("{error}\n{opinion}"));
            fault.answer = self.checker.dump(body.name(), function, env, Some(&output)).ok();
            return Err(fault);
        }
        self.reach.add(&posed, &output);
        posed.allocation(&output).map(Answer::new).map_err(Fault::refusal)
    }
}
