//! The cases that an allocator does not support, and what they have in common.

use crate::{Census, Fault, Feature, Features};
use std::fmt;

/// Reasons past this many are counted, but not kept.
const MOST_REASONS: usize = 10;
/// A feature that had no part in declining would be in about this many judged cases, and so in none
/// only once in 150 runs.
const EXPECTED_CASES: f64 = 5.0;

/// The cases that an allocator [declined](Fault::declined).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Declined {
    /// How many there were, and their features.
    pub census: Census,
    /// The first ten distinct reasons, in the order that they came.
    pub reasons: Vec<Reason>,
}

/// The cases that were declined in the same words, leaving aside numbers and quotations.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reason {
    /// What the allocator said of the first.
    pub text: String,
    /// How many there were.
    pub cases: u64,
    /// The features that all of them have.
    pub shared: Features,
    signature: String,
}

impl Declined {
    pub(crate) fn add(&mut self, fault: Fault, features: Features) {
        self.census.add(features);
        let has_room = self.reasons.len() < MOST_REASONS;
        if let Some(known) = self.reasons.iter_mut().find(|it| it.signature == fault.signature) {
            (known.cases, known.shared) = (known.cases + 1, known.shared.within(features));
        } else if has_room {
            let Fault { diagnosis: text, signature, .. } = fault;
            self.reasons.push(Reason { text, cases: 1, shared: features, signature });
        }
    }

    /// The likely causes, the commonest first: the features that none of the `judged` cases has,
    /// though so many declined ones do that this can hardly be chance.
    pub fn never_judged(&self, judged: &Census) -> Vec<Feature> {
        let all = Feature::ALL.iter().copied();
        let share = judged.cases() as f64 / (judged.cases() + self.census.cases()).max(1) as f64;
        let is_telling = |feature| self.census.count(feature) as f64 * share >= EXPECTED_CASES;
        let mut never = Vec::from_iter(all.filter(|&it| judged.count(it) == 0 && is_telling(it)));
        never.sort_by_key(|&feature| std::cmp::Reverse(self.census.count(feature)));
        never
    }

    /// A line for each reason, with the features that set its cases apart from the `judged` ones.
    pub fn display<'a>(&'a self, judged: &'a Census) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            let names =
                |features: Vec<Feature>| Vec::from_iter(features.into_iter().map(Feature::name));
            let is_usual = |it: &Feature| judged.cases() > 0 && judged.count(*it) == judged.cases();
            for Reason { text, cases, shared, .. } in &self.reasons {
                let text = text.lines().next().unwrap_or_default().replace(char::is_control, " ");
                let shared = names(shared.iter().filter(|it| !is_usual(it)).collect());
                let shared = if shared.is_empty() { "no feature".into() } else { shared.join(",") };
                writeln!(f, "{cases} declined ({text}), which share {shared}")?;
            }
            let others = self.census.cases() - self.reasons.iter().map(|it| it.cases).sum::<u64>();
            if others > 0 {
                writeln!(f, "{others} declined for other reasons")?;
            }
            let never = names(self.never_judged(judged));
            if !never.is_empty() {
                writeln!(f, "only declined cases have {}", never.join(","))?;
            }
            Ok(())
        })
    }
}
