//! Counting what became of the mutants of each change.

use regproof_fuzz::Mutant;
use std::{collections::BTreeMap, fmt};

/// What became of a risky mutant that is no finding.
#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    /// The checker rejects it by a static rule.
    Illegal,
    /// The checker rejects it for its data flow.
    WrongDataFlow,
    /// The checker accepts it, and execution agrees.
    Confirmed,
}

/// The verdicts on mutants, in all and for each change. It displays as a table, in which a mutant
/// counts once under each change that it has.
#[derive(Clone, Debug, Default)]
pub struct Verdicts {
    risky: [u64; 3],
    harmless: u64,
    by_risky: BTreeMap<&'static str, [u64; 3]>,
    by_harmless: BTreeMap<&'static str, u64>,
}

fn distinct<'c>(changes: &'c [&'static str]) -> impl Iterator<Item = &'static str> + 'c {
    changes.iter().enumerate().filter(|(at, it)| !changes[..*at].contains(it)).map(|(_, &it)| it)
}

impl Verdicts {
    pub(crate) fn add_risky(&mut self, changes: &[&'static str], verdict: Verdict) {
        self.risky[verdict as usize] += 1;
        distinct(changes)
            .for_each(|it| self.by_risky.entry(it).or_default()[verdict as usize] += 1);
    }

    pub(crate) fn add_harmless(&mut self, changes: &[&'static str]) {
        self.harmless += 1;
        distinct(changes).for_each(|it| *self.by_harmless.entry(it).or_default() += 1);
    }

    /// How many risky mutants broke a static rule, had a wrong data flow, and were correct.
    pub fn risky(&self) -> [u64; 3] {
        self.risky
    }

    /// How many harmless mutants both the checker and execution accepted.
    pub fn harmless(&self) -> u64 {
        self.harmless
    }

    /// The risky changes that no mutant had, and the harmless ones.
    pub fn untested(&self) -> [Vec<&'static str>; 2] {
        let [mut risky, mut harmless] = Mutant::change_names();
        risky.retain(|name| !self.by_risky.contains_key(name));
        harmless.retain(|name| !self.by_harmless.contains_key(name));
        [risky, harmless]
    }
}

impl fmt::Display for Verdicts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [risky, harmless] = Mutant::change_names();
        writeln!(f, "{:<42}{:>10}{:>10}{:>10}", "risky change", "illegal", "data flow", "correct")?;
        let rows = risky.iter().map(|name| (*name, self.by_risky.get(name).copied()));
        for (name, counts) in rows.chain([("all risky mutants", Some(self.risky))]) {
            let [illegal, flow, correct] = counts.unwrap_or_default();
            writeln!(f, "{name:<42}{illegal:>10}{flow:>10}{correct:>10}")?;
        }
        writeln!(f, "\n{:<42}{:>10}", "harmless change", "accepted")?;
        let rows = harmless.iter().map(|name| (*name, self.by_harmless.get(name).copied()));
        rows.chain([("all harmless mutants", Some(self.harmless))])
            .try_for_each(|(name, count)| writeln!(f, "{name:<42}{:>10}", count.unwrap_or(0)))
    }
}
