//! Why a check failed, in regalloc2's terms.

use regalloc2::{Allocation, Inst, VReg};
use std::fmt;

/// Why an `Output` was refused. It displays with regalloc2's names, such as `v3`, `p0i` and `stack2`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// Whether the `Function` or the `MachineEnv` is at fault, whatever the output.
    pub is_invalid_input: bool,
    /// The rule that is broken: one of the checker's, or one of regalloc2's own contract. It is
    /// `none` if a bug in the checker left it with no verdict.
    pub rule: &'static str,
    /// The instruction at which it shows. For a fault of data flow, it has the read that fails.
    pub inst: Option<Inst>,
    /// The value concerned there.
    pub vreg: Option<VReg>,
    /// The register or slot concerned there.
    pub allocation: Option<Allocation>,
    /// The function's other faults, by the checker's rules. The message ends with them.
    pub further: Vec<Error>,
    pub(crate) message: String,
}

impl Error {
    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self { is_invalid_input: true, ..Self::wrong("input", format!("invalid input: {message}")) }
    }

    pub(crate) fn wrong(rule: &'static str, message: String) -> Self {
        let (inst, vreg, allocation, further) = Default::default();
        Self { is_invalid_input: false, rule, inst, vreg, allocation, further, message }
    }

    pub(crate) fn at(self, inst: Inst) -> Self {
        Self { inst: Some(inst), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.further.iter().try_for_each(|fault| write!(f, "\nalso: {fault}"))
    }
}

impl std::error::Error for Error {}
