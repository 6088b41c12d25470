//! Changes to a correct allocation, for testing a checker.

mod detours;
mod harmless;
mod hazards;
mod idioms;
mod mutator;
mod places;
mod risky;

use crate::Case;
use crate::dice::Dice;
use crate::draft::Draft;
use mutator::{Change, Mutator};
use regproof_lir::{Allocation, Machine, validate};

/// How many changes are tried before the allocation is taken to offer none.
const ATTEMPTS: usize = 32;

/// The changes that keep to version 1 and its rules, and then the others.
const RISKY: [&[Change]; 2] = [risky::CHANGES, hazards::CHANGES];
const HARMLESS: [&[Change]; 2] = [harmless::CHANGES, idioms::CHANGES];

/// An allocated function with a few changes. The function is valid.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mutant {
    /// The machine and the function, which a change may have altered too.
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
        [RISKY, HARMLESS].map(|changes| changes.concat().iter().map(|&(name, _)| name).collect())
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
        self.mutant(&mut dice, &RISKY.concat(), count)
    }

    /// Does what [`Mutant::harmless`] does.
    pub fn harmless(&self, seed: u64) -> Option<Mutant> {
        let mut dice = Dice::from_seed(seed);
        let count = 1 + dice.few(12);
        self.mutant(&mut dice, &HARMLESS.concat(), count)
    }

    fn mutant(&self, dice: &mut Dice<'_>, from: &[Change], count: usize) -> Option<Mutant> {
        let (machine, draft) = (self.machine, self.draft.clone());
        let mut mutator = Mutator { dice, machine, draft, other_machine: None };
        let attempt = |_| {
            let (name, change) = mutator.dice.of(from);
            change(&mut mutator).map(|()| name)
        };
        let changes: Vec<_> = (0..ATTEMPTS).filter_map(attempt).take(count).collect();
        let Mutator { draft, other_machine, .. } = mutator;
        if changes.is_empty() || other_machine.is_none() && draft == self.draft {
            return None;
        }
        let machine = other_machine.unwrap_or_else(|| machine.clone());
        let body = draft.body(&machine).ok().filter(|body| validate(&machine, body).is_ok())?;
        Some(Mutant { case: Case::new(machine, body), allocation: draft.allocation()?, changes })
    }
}
