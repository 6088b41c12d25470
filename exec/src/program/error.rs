//! Why a program cannot be linked, emitted or called.

use regproof_lir::Place;
use std::{fmt, io};

/// Why a program could not be run.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A function is not valid, not executable, or does not fit one that it names. Or its allocation,
    /// which may be correct, does something that the runtime cannot follow.
    #[non_exhaustive]
    Invalid {
        /// The function's position in the program.
        function: usize,
        /// Where in it.
        place: Place,
        /// The cause.
        message: String,
    },
    /// An allocation is so wrong that no code can be made from it.
    #[non_exhaustive]
    Malformed {
        /// The function's position in the program.
        function: usize,
        /// Where in it.
        place: Place,
        /// The cause.
        message: String,
    },
    /// The call or the machine is not one that can be run, for this reason.
    Usage(String),
    /// The operating system refused memory or a process.
    Os(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid { message, .. }
            | Self::Malformed { message, .. }
            | Self::Usage(message) => f.write_str(message),
            Self::Os(error) => write!(f, "native code cannot be run: {error}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Os(error)
    }
}
