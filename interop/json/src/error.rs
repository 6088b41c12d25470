//! Why a document cannot be read.

use regproof_lir::text::ParseError;
use regproof_lir::{BuildError, MachineError};
use std::fmt;

/// Why a source cannot be read. It displays as the place, then the cause.
///
/// The place is a line and a column if the source is malformed, and a path such as
/// `functions[0].blocks[2]` if its parts do not fit together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    place: String,
    cause: String,
}

pub(crate) type Read<T = ()> = Result<T, Error>;

impl Error {
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self { place: String::new(), cause: cause.to_string() }
    }

    /// The cause, without the place.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// The same error, as seen from the object that has `field`.
    pub(crate) fn within(self, field: impl fmt::Display) -> Self {
        let dot = if self.place.is_empty() { "" } else { "." };
        Self { place: format!("{field}{dot}{}", self.place), ..self }
    }
}

/// Reads each item of the list `field` with its position, and names the one that fails.
pub(crate) fn each<'i, I, T>(
    field: &str,
    items: &'i [I],
    mut read: impl FnMut(usize, &'i I) -> Read<T>,
) -> Read<Vec<T>> {
    let read = |(at, item)| read(at, item).map_err(|it| it.within(format_args!("{field}[{at}]")));
    items.iter().enumerate().map(read).collect()
}

macro_rules! require {
    ($holds:expr, $($cause:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::Error::new(format_args!($($cause)+)));
        }
    };
}
pub(crate) use require;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.place.is_empty() { "" } else { ": " };
        write!(f, "{}{colon}{}", self.place, self.cause)
    }
}

impl std::error::Error for Error {}

/// A conversion from serde_json's error would make that crate's version part of this interface.
pub(crate) fn malformed(error: serde_json::Error) -> Error {
    let (place, message) =
        (format!("line {} column {}", error.line(), error.column()), error.to_string());
    let cause = message.strip_suffix(&format!(" at {place}")).unwrap_or(&message).into();
    Error { place, cause }
}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        let at = error.position();
        let place = format!("line {} column {}", at.line, at.column);
        Self { place, cause: error.message().into() }
    }
}

impl From<MachineError> for Error {
    fn from(error: MachineError) -> Self {
        Self::new(error)
    }
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        Self::new(error)
    }
}
