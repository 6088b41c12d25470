//! Why a conversion from LIR to regalloc2, or of its output, failed.

use std::fmt;

/// Something that one side has and the other cannot express.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported(pub(crate) &'static str);

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot convert {} between LIR and regalloc2", self.0)
    }
}

impl std::error::Error for Unsupported {}
