//! Changes to a correct allocation, for testing a checker.

mod harmless;
mod mutator;
mod risky;

use crate::Case;
use crate::dice::Dice;
use crate::draft::Draft;
use mutator::{Change, Mutator};
use regproof_lir::{Allocation, Machine, validate};

/// How many changes are tried before the allocation is taken to offer none.
const ATTEMPTS: usize = 32;

/// An allocated function with a few changes. The function is valid.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mutant {
    /// The function, which a risky change may have altered too.
    pub case: Case,
    /// Its allocation.
    pub allocation: Allocation,
    /// The names of the changes.
    pub changes: Vec<&'static str>,
}

impl Mutant {
    /// Makes a change or two of the kinds that allocators' bugs make. Most leave the allocation
    /// wrong, and some do not.
    pub fn risky(case: &Case, allocation: &Allocation, seed: u64) -> Option<Self> {
        Original::new(case, allocation).risky(seed)
    }

    /// Makes a few changes that keep a correct allocation correct.
    pub fn harmless(case: &Case, allocation: &Allocation, seed: u64) -> Option<Self> {
        Original::new(case, allocation).harmless(seed)
    }

    /// The names of the risky changes, and those of the harmless ones.
    pub fn change_names() -> [Vec<&'static str>; 2] {
        [risky::CHANGES, harmless::CHANGES]
            .map(|changes| changes.iter().map(|&(name, _)| name).collect())
    }
}

/// An allocated function, read once for all its mutants.
pub struct Original<'c> {
    machine: &'c Machine,
    draft: Draft,
}

impl<'c> Original<'c> {
    /// Reads `case` and its correct `allocation`.
    pub fn new(case: &'c Case, allocation: &Allocation) -> Self {
        Self { machine: &case.machine, draft: Draft::read(&case.body, Some(allocation)) }
    }

    /// Does what [`Mutant::risky`] does.
    pub fn risky(&self, seed: u64) -> Option<Mutant> {
        let mut dice = Dice::from_seed(seed);
        let count = dice.of(&[1, 1, 1, 2]);
        self.mutant(&mut dice, risky::CHANGES, count)
    }

    /// Does what [`Mutant::harmless`] does.
    pub fn harmless(&self, seed: u64) -> Option<Mutant> {
        let mut dice = Dice::from_seed(seed);
        let count = 1 + dice.few(12);
        self.mutant(&mut dice, harmless::CHANGES, count)
    }

    fn mutant(&self, dice: &mut Dice<'_>, from: &[Change], count: usize) -> Option<Mutant> {
        let machine = self.machine;
        let mut mutator = Mutator { dice, machine, draft: self.draft.clone() };
        let attempt = |_| {
            let (name, change) = mutator.dice.of(from);
            change(&mut mutator).map(|()| name)
        };
        let changes: Vec<_> = (0..ATTEMPTS).filter_map(attempt).take(count).collect();
        let draft = Some(mutator.draft).filter(|draft| *draft != self.draft)?;
        let body = draft.body(machine).ok().filter(|body| validate(machine, body).is_ok())?;
        Some(Mutant {
            case: Case::new(machine.clone(), body),
            allocation: draft.allocation()?,
            changes,
        })
    }
}
