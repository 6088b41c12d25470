//! Puts the same allocations before the Rust checker and the proved one.
//!
//! What the proved checker accepts, the Rust one must. The reverse holds only where an allocation
//! needs nothing of the model that the proved checker lacks.

mod merge;

use regproof_checker::Checker;
use regproof_core::{Algorithm, Allocator, Options};
use regproof_fuzz::{Case, Features, Original};
use regproof_lir::text::{self, Module, Unit};
use regproof_lir::{Allocation, Body, Extension, Function, Machine, Problem, validate};
use regproof_proved::{Error, ProvedChecker};
use std::{collections::BTreeMap, ops::Range};

/// How many mutants, most of them wrong, are made of each correct allocation.
const RISKY_MUTANTS: u64 = 16;

/// A large function gets fewer, so that its mutants have at most this many instructions in all.
const MUTATED_INSTS: u64 = 300;

/// How many pairs of values are merged, one after another, in each correct allocation.
const MERGES: u64 = 6;

/// The rules that no text can break. A mutant that breaks one is compared as it is printed.
const LOST_IN_PRINT: [&str; 2] = ["nothing_extra", "location_count"];

/// The proved checker follows a value, and not its bytes. So by these rules it may refuse a move of two
/// values or of a half, or a place that is listed under only one of its names.
const BLIND_TO_BYTES: [&str; 4] = ["carry", "overwrite", "collect", "slot_size"];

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
    /// How many only the Rust checker can show to be correct, by the rule that the proved one gave.
    pub beyond_the_proof: BTreeMap<String, usize>,
    /// How many of the accepted were generated functions that assign a value more than once.
    pub accepted_not_ssa: usize,
    /// How many of the rejected were.
    pub rejected_not_ssa: usize,
}

impl Judges {
    /// Fails unless `ci/proofs` has built the proved checker.
    pub fn start() -> Outcome<Self> {
        let program = regproof_proved::find().map_err(|error| error.to_string())?;
        let lean = ProvedChecker::start(&program)?;
        Ok(Self {
            rust: Checker::new(),
            lean,
            accepted: 0,
            rejected: BTreeMap::new(),
            beyond_the_proof: BTreeMap::new(),
            accepted_not_ssa: 0,
            rejected_not_ssa: 0,
        })
    }

    /// Whether both accept the allocation. Fails if only one does, unless it is beyond the proof.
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
            (Ok(()), Ok(Some(rejection)))
                if BLIND_TO_BYTES.contains(&&*rejection.rule)
                    || Extension::needs_abilities(machine, body, allocation) =>
            {
                *self.beyond_the_proof.entry(rejection.rule).or_default() += 1;
                Ok(false)
            }
            (_, Err(Error::NotCovered { .. })) => Ok(false),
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

    /// Compares each algorithm's allocation of the generated case of each seed, a harmless mutant
    /// of it, and risky mutants of both; and one of them out of SSA form. Gives the features that
    /// those cases had.
    pub fn generated(&mut self, seeds: Range<u64>) -> Outcome<Features> {
        let (mut allocator, mut features) = (Allocator::new(), Features::NONE);
        for seed in seeds {
            let case = Case::from_seed(seed, Features::VERSION_1);
            features = features.with(case.features().iter());
            for &algorithm in Algorithm::ALL {
                let options = Options::new().algorithm(algorithm).check(false);
                let allocated = allocator.allocate(&case.machine, &case.body, &options)?;
                self.with_mutants(&case, &allocated.allocation, seed)?;
                if algorithm == Algorithm::ALL[seed as usize % Algorithm::ALL.len()] {
                    self.out_of_ssa(&case, &allocated.allocation, seed)?;
                }
                if let Some(mutant) =
                    Original::new(&case, &allocated.allocation).in_version_1().harmless(seed)
                {
                    self.with_mutants(&mutant.case, &mutant.allocation, !seed)?;
                }
            }
        }
        Ok(features)
    }

    fn with_mutants(&mut self, case: &Case, allocation: &Allocation, seed: u64) -> Outcome {
        self.compare_printable(case, allocation)?;
        let count = RISKY_MUTANTS.min(MUTATED_INSTS / case.body.num_insts() as u64);
        let seeds = (0..count).map(|k| seed.wrapping_mul(RISKY_MUTANTS) + k);
        let original = Original::new(case, allocation).in_version_1();
        for mutant in seeds.filter_map(|seed| original.risky(seed)) {
            self.compare_printable(&mutant.case, &mutant.allocation)?;
        }
        Ok(())
    }

    /// Merges values of `case`, and goes on from each result that is still correct.
    fn out_of_ssa(&mut self, case: &Case, allocation: &Allocation, seed: u64) -> Outcome {
        let mut source = text::print(&case.machine, &case.body, Some(allocation));
        let mut dice = fastrand::Rng::with_seed(seed);
        for _ in 0..MERGES.min(MUTATED_INSTS / case.body.num_insts() as u64) {
            let Some(merged) = merge::two_values(&case.machine, &source, &mut dice) else {
                continue;
            };
            let Unit { machine, body, allocation, .. } = text::parse(&merged)?.functions.remove(0);
            let is_accepted = self.compare(&machine, &body, &allocation.unwrap_or_default())?;
            if validate(&machine, &body).is_err_and(|e| e.problem() == Problem::Redefined) {
                self.accepted_not_ssa += usize::from(is_accepted);
                self.rejected_not_ssa += usize::from(!is_accepted);
            }
            if is_accepted {
                source = merged;
            }
        }
        Ok(())
    }

    fn compare_printable(&mut self, case: &Case, allocation: &Allocation) -> Outcome {
        let Case { machine, body, .. } = case;
        match self.rust.check(machine, body, allocation) {
            Err(error) if LOST_IN_PRINT.contains(&error.kind().rule()) => {
                self.module(&text::parse(&text::print(machine, body, Some(allocation)))?)
            }
            _ => self.compare(machine, body, allocation).map(drop),
        }
    }

    /// How many allocations only the Rust checker accepted.
    pub fn total_beyond_the_proof(&self) -> usize {
        self.beyond_the_proof.values().sum()
    }

    /// How many allocations both rejected.
    pub fn total_rejected(&self) -> usize {
        self.rejected.values().sum()
    }
}
