//! The ways in which allocation fails.

use regproof_checker::CheckError;
use regproof_lir::{InvalidFunction, Machine, Names};
use std::fmt;

/// The most roots that a function's stack maps may list, and the most ranges that its labels may
/// have. Both can grow with the square of its size, and the client and the checker read them all.
/// At this limit the checker takes about 2 GB.
pub(crate) const MAX_ENTRIES: usize = 1 << 24;

const INVALID: &str = "invalid function";
const REJECTED: &str = "the checker rejected the allocator's result";

/// Why there is no allocation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The function is not valid input.
    Invalid(InvalidFunction),
    /// Validation was off, and an instruction's constraints were not met.
    Unsolved,
    /// The spill slots would take more than 2 GiB.
    FrameTooLarge,
    /// The stack maps would have more than 2^24 entries between them.
    TooManyRoots,
    /// The debug labels would have more than 2^24 ranges between them.
    TooManyLabelRanges,
    /// The callback asked to stop.
    Cancelled,
    /// The checker refused the allocator's result: a bug in regproof, caught in time.
    Rejected(CheckError),
}

impl Error {
    /// The message, with the names that `machine` and `names` give. A [`Body`](regproof_lir::Body)
    /// is its own `names`.
    pub fn display<'a>(
        &'a self,
        machine: &'a Machine,
        names: &'a (impl Names + ?Sized),
    ) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| match self {
            Self::Invalid(error) => write!(f, "{INVALID}: {}", error.display(names)),
            Self::Rejected(error) => write!(f, "{REJECTED}: {}", error.display(machine, names)),
            other => write!(f, "{other}"),
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(error) => write!(f, "{INVALID}: {error}"),
            Self::Unsolved => {
                f.write_str("an instruction's constraints were not met; validation will name it")
            }
            Self::FrameTooLarge => f.write_str("the spill slots would take more than 2 GiB"),
            Self::TooManyRoots => write!(
                f,
                "the stack maps would have more than {MAX_ENTRIES} entries, one for each live \
                 pointer at each safepoint; split the function, or keep the pointers in an array"
            ),
            Self::TooManyLabelRanges => write!(
                f,
                "the debug labels would have more than {MAX_ENTRIES} ranges, one for each live \
                 label in each block; split the function, or give it fewer labels"
            ),
            Self::Cancelled => f.write_str("allocation was cancelled"),
            Self::Rejected(error) => write!(f, "{REJECTED}: {error}"),
        }
    }
}

impl std::error::Error for Error {}
