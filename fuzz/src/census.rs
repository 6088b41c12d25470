//! Counting features over many cases.

use crate::{Feature, Features};
use std::fmt;

/// How many cases had each feature. It displays as a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Census {
    cases: u64,
    counts: [u64; Feature::ALL.len()],
}

impl Default for Census {
    fn default() -> Self {
        Self { cases: 0, counts: [0; Feature::ALL.len()] }
    }
}

impl Census {
    /// Counts a case that has `features`.
    pub fn add(&mut self, features: Features) {
        self.cases += 1;
        features.iter().for_each(|feature| self.counts[feature as usize] += 1);
    }

    /// How many cases were counted.
    pub fn cases(&self) -> u64 {
        self.cases
    }

    /// How many of them had `feature`.
    pub fn count(&self, feature: Feature) -> u64 {
        self.counts[feature as usize]
    }
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Feature::ALL.iter().try_for_each(|&feature| {
            let percent = 100.0 * self.count(feature) as f64 / self.cases.max(1) as f64;
            writeln!(f, "{:<19}{percent:>5.1}%  {}", feature.name(), feature.summary())
        })
    }
}
