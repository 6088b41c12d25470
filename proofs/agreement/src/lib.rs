//! Puts the same allocations before the Rust checker and the proved one.

use regproof_checker::Checker;
use regproof_core::{Algorithm, Allocator, Options};
use regproof_lir::text::{self, Module};
use regproof_lir::{Allocation, Body, Machine};
use regproof_proved::ProvedChecker;
use std::collections::BTreeMap;

/// A disagreement, with the function that shows it, or why there was no verdict.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Both checkers, and a count of the verdicts that they have agreed on.
pub struct Judges {
    rust: Checker,
    lean: ProvedChecker,
    /// How many allocations both accepted.
    pub accepted: usize,
    /// How many both rejected, by the rule that the proved checker gave.
    pub rejected: BTreeMap<String, usize>,
}

impl Judges {
    /// Fails unless `ci/proofs` has built the proved checker.
    pub fn start() -> Outcome<Self> {
        let program = regproof_proved::find().map_err(|error| error.to_string())?;
        let lean = ProvedChecker::start(&program)?;
        Ok(Self { rust: Checker::new(), lean, accepted: 0, rejected: BTreeMap::new() })
    }

    /// Whether both accept the allocation. Fails if only one does.
    pub fn compare(
        &mut self,
        machine: &Machine,
        body: &Body,
        allocation: &Allocation,
    ) -> Outcome<bool> {
        let rust = self.rust.check(machine, body, allocation);
        match (rust, self.lean.judge(machine, body, allocation)) {
            (Ok(()), Ok(None)) => {
                self.accepted += 1;
                Ok(true)
            }
            (Err(_), Ok(Some(rejection))) => {
                *self.rejected.entry(rejection.rule).or_default() += 1;
                Ok(false)
            }
            (rust, lean) => {
                let function = text::print(machine, body, Some(allocation));
                Err(format!("; Rust: {rust:?}\n; Lean: {lean:?}\n{function}").into())
            }
        }
    }

    /// Compares the allocations in a file, and each algorithm's for the functions that have none.
    pub fn module(&mut self, module: &Module) -> Outcome {
        let mut allocator = Allocator::new();
        for unit in &module.functions {
            if let Some(allocation) = &unit.allocation {
                self.compare(&unit.machine, &unit.body, allocation)?;
                continue;
            }
            for &algorithm in Algorithm::ALL {
                let options = Options::new().algorithm(algorithm).check(false);
                let allocated = allocator.allocate(&unit.machine, &unit.body, &options)?;
                self.compare(&unit.machine, &unit.body, &allocated.allocation)?;
            }
        }
        Ok(())
    }

    /// How many allocations both rejected.
    pub fn total_rejected(&self) -> usize {
        self.rejected.values().sum()
    }
}
