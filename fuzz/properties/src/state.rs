//! What the properties share. Each adds its methods to [`Tester`].

use crate::Verdicts;
use regproof_checker::Checker;
use regproof_core::Allocator;
use regproof_exec::program::Comparison;
use regproof_fuzz::{Case, Fault, FaultKind, Features, Judge};
use regproof_lir::{Allocation, text::print};
use std::collections::BTreeMap;

pub(crate) type Tested = Result<(), Fault>;

/// Tests properties, and keeps its memory between inputs.
pub struct Tester {
    pub(crate) features: Features,
    pub(crate) judge: Judge,
    pub(crate) checker: Checker,
    pub(crate) allocator: Allocator,
    tally: BTreeMap<&'static str, u64>,
    pub(crate) mutants: Verdicts,
    pub(crate) is_hasty: bool,
}

impl Default for Tester {
    fn default() -> Self {
        Self {
            features: Features::ALL,
            judge: Judge::new(),
            checker: Checker::default(),
            allocator: Allocator::default(),
            tally: BTreeMap::new(),
            mutants: Verdicts::default(),
            is_hasty: false,
        }
    }
}

impl Tester {
    /// A tester that has seen no input.
    pub fn new() -> Self {
        Self::default()
    }

    /// Generates cases with no other features than these.
    #[must_use]
    pub fn features(self, features: Features) -> Self {
        Self { features, ..self }
    }

    /// Whether to reduce a violation, as is the default.
    #[must_use]
    pub fn reduce(self, reduces: bool) -> Self {
        Self { is_hasty: !reduces, ..self }
    }

    /// How often each outcome has occurred, such as a program that bails out. It shows
    /// that a property does not hold merely for want of cases.
    pub fn tally(&self) -> &BTreeMap<&'static str, u64> {
        &self.tally
    }

    /// What became of the mutants of `soundness` and `completeness`.
    pub fn verdicts(&self) -> &Verdicts {
        &self.mutants
    }

    pub(crate) fn count(&mut self, outcome: &'static str) {
        *self.tally.entry(outcome).or_default() += 1;
    }

    /// Counts the outcomes for a bailout, a moved object and an OSR entry, if a run had those.
    pub(crate) fn count_events(&mut self, comparison: &Comparison, outcomes: [&'static str; 3]) {
        let counts = comparison.runs.iter().map(|run| &run.counts);
        let events = counts.map(|it| [it.bailouts > 0, it.moved > 0, it.osr_entries > 0]);
        for (at, outcome) in outcomes.into_iter().enumerate() {
            events.clone().any(|has| has[at]).then(|| self.count(outcome));
        }
    }
}

/// Fails as `signature` unless `holds`.
pub(crate) fn require(holds: bool, signature: &'static str) -> Tested {
    if holds { Ok(()) } else { Err(Fault::new(FaultKind::Wrong, signature, signature)) }
}

pub(crate) fn showing(case: &Case, allocation: &Allocation) -> impl FnOnce(Fault) -> Fault {
    move |fault| fault.with_answer(print(&case.machine, &case.body, Some(allocation)))
}

/// Names the function of `source` so that [`Tester::replay`] requires its allocation to be accepted.
pub(crate) fn called_correct(source: &str) -> String {
    source.replacen("function ", "function ok_", 1)
}
