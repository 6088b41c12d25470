//! The ways to choose registers. Each turns a function into a [`Plan`](crate::plan::Plan).
//!
//! `linear`, `simple` and `backtracking` are strategies for one shared forward `scan`. `greedy`
//! goes backward, and has a pass of its own. Only `linear` is built without the default features.
//!
//! To add an algorithm, start from a copy of `simple.rs`, and give it a line in each list below.

#[cfg(feature = "backtracking")]
mod backtracking;
#[cfg(feature = "greedy")]
mod greedy;
mod linear;
mod registers;
mod scan;
#[cfg(feature = "simple")]
mod simple;
mod tier;

pub(crate) use tier::Tier;

/// A way to choose registers. Each but `Linear` needs the default feature of its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// One forward pass that evicts by next use.
    #[default]
    Linear,
    /// One block at a time, with the registers as a cache: the least code, and the most spills.
    #[cfg(feature = "simple")]
    Simple,
    /// One backward pass with no intervals, for a baseline tier.
    #[cfg(feature = "greedy")]
    Greedy,
    /// Coalesced intervals take registers by priority, with eviction and splitting.
    #[cfg(feature = "backtracking")]
    Backtracking,
}

impl Algorithm {
    /// Every algorithm that is built.
    pub const ALL: &[Self] = &[
        Self::Linear,
        #[cfg(feature = "simple")]
        Self::Simple,
        #[cfg(feature = "greedy")]
        Self::Greedy,
        #[cfg(feature = "backtracking")]
        Self::Backtracking,
    ];

    /// The name that the command line takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Linear => "linear",
            #[cfg(feature = "simple")]
            Self::Simple => "simple",
            #[cfg(feature = "greedy")]
            Self::Greedy => "greedy",
            #[cfg(feature = "backtracking")]
            Self::Backtracking => "backtracking",
        }
    }

    /// The algorithm called `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|algorithm| algorithm.name() == name)
    }
}

/// The memory of each algorithm.
#[derive(Default)]
pub(crate) struct Algorithms {
    linear: linear::Linear,
    #[cfg(feature = "simple")]
    simple: simple::Simple,
    #[cfg(feature = "greedy")]
    greedy: greedy::Greedy,
    #[cfg(feature = "backtracking")]
    backtracking: backtracking::Backtracking,
}

impl Algorithms {
    pub fn get(&mut self, algorithm: Algorithm) -> Tier<'_> {
        match algorithm {
            Algorithm::Linear => Tier::Optimizing(&mut self.linear),
            #[cfg(feature = "simple")]
            Algorithm::Simple => Tier::Baseline(&mut self.simple),
            #[cfg(feature = "greedy")]
            Algorithm::Greedy => Tier::Baseline(&mut self.greedy),
            #[cfg(feature = "backtracking")]
            Algorithm::Backtracking => Tier::Optimizing(&mut self.backtracking),
        }
    }
}
