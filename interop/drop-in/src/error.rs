//! The error that Cranelift gets.

use std::fmt;

/// Why there is no allocation.
#[derive(Clone, PartialEq, Eq)]
pub struct RegAllocError(String);

impl RegAllocError {
    #[cold]
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self(format!("regproof: {cause}"))
    }
}

impl fmt::Display for RegAllocError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Cranelift shows errors in this form, so it is the message too.
impl fmt::Debug for RegAllocError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for RegAllocError {}

pub(crate) type Result<T = ()> = std::result::Result<T, RegAllocError>;
