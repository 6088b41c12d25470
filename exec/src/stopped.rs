//! How native code can end without finishing.

use std::{fmt, time::Duration};

/// Why a child process did not finish its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stopped {
    /// It was ended by the signal of this number.
    Crashed(i32),
    /// It ran past this time limit.
    TimedOut(Duration),
    /// It exited with this status, as it does after a panic.
    Exited(i32),
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Crashed(signal) => {
                let meaning = match signal {
                    4 => " (illegal instruction)",
                    5 => " (breakpoint)",
                    6 => " (abort)",
                    7 | 11 => " (bad memory access)",
                    8 => " (arithmetic fault)",
                    9 => " (killed)",
                    _ => "",
                };
                write!(f, "the native code crashed with signal {signal}{meaning}")
            }
            Self::TimedOut(limit) => write!(f, "the native code ran past its limit of {limit:?}"),
            Self::Exited(status) => write!(f, "the native code exited with status {status}"),
        }
    }
}

impl std::error::Error for Stopped {}
