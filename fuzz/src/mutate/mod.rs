//! Changes to a correct allocation, for testing a checker.

mod harmless;
mod risky;

use crate::Case;
use crate::dice::Dice;
use crate::draft::{Draft, DraftInst, Groups};
use regproof_lir::{Allocation, Machine, validate};

/// How many changes are tried before the allocation is taken to offer none.
const ATTEMPTS: usize = 32;

/// A change, if the allocation has a place for it. One that returns `None` has changed nothing.
type Change = (&'static str, fn(&mut Mutator<'_, '_>) -> Option<()>);

struct Mutator<'m, 'a> {
    dice: &'m mut Dice<'a>,
    machine: &'m Machine,
    draft: Draft,
}

impl Mutator<'_, '_> {
    /// A point with at least `least` groups, and the position of the first of that many in a row.
    fn groups(&mut self, least: usize) -> Option<(&mut Groups, usize)> {
        let groups =
            self.dice.pick(self.draft.points_mut().filter(|groups| groups.len() >= least))?;
        let at = self.dice.below(groups.len() + 1 - least);
        Some((groups, at))
    }

    fn remove<T>(&mut self, list: fn(&mut DraftInst) -> &mut Vec<T>) -> Option<()> {
        let items =
            self.dice.pick(self.draft.insts_mut().map(list).filter(|items| !items.is_empty()))?;
        items.remove(self.dice.below(items.len()));
        Some(())
    }
}

/// Makes the group at `at` and the next one happen at once.
fn join_groups((groups, at): (&mut Groups, usize)) {
    let second = groups.remove(at + 1);
    groups[at].extend(second);
}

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
pub(crate) struct Original<'c> {
    machine: &'c Machine,
    draft: Draft,
}

impl<'c> Original<'c> {
    pub fn new(case: &'c Case, allocation: &Allocation) -> Self {
        Self { machine: &case.machine, draft: Draft::read(&case.body, Some(allocation)) }
    }

    pub fn risky(&self, seed: u64) -> Option<Mutant> {
        let mut dice = Dice::from_seed(seed);
        let count = dice.of(&[1, 1, 1, 2]);
        self.mutant(&mut dice, risky::CHANGES, count)
    }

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
