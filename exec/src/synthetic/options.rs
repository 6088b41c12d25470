//! How a comparison is run.

use regproof_lir::RegSet;

/// What runs the allocated function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Executor {
    /// The processor, in a child process.
    Native,
    /// An interpreter of registers and slots.
    Interpreted,
}

impl Executor {
    /// `native` or `interpreted`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Interpreted => "interpreted",
        }
    }
}

/// The settings of a comparison. The same settings give the same report.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(super) seed: u64,
    pub(super) executor: Option<Executor>,
    pub(super) rounds: Option<u32>,
    pub(super) saved: Option<RegSet>,
    pub(super) validate: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// The defaults: seed 0, and native code where the machine and the host allow it.
    pub fn new() -> Self {
        Self { seed: 0, executor: None, rounds: None, saved: None, validate: true }
    }

    /// Chooses the paths and the values' bits.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Insists on one executor. Native code that cannot run is then an error.
    pub fn executor(self, executor: Executor) -> Self {
        Self { executor: Some(executor), ..self }
    }

    /// Takes every edge in this many rounds, and at least one. The default is 12, and up to 64 for
    /// a small function.
    pub fn rounds(self, rounds: u32) -> Self {
        Self { rounds: Some(rounds.max(1)), ..self }
    }

    /// Has the epilogue restore these registers, as an allocator reported them, so that one it left
    /// out shows. By default it restores those of the allocation's prologue, or else all.
    pub fn saved(self, saved: RegSet) -> Self {
        Self { saved: Some(saved), ..self }
    }

    /// Whether to validate the function first, as is the default. If not, it must be valid, or the
    /// comparison may panic. The allocation may be anything either way.
    pub fn validate(self, validate: bool) -> Self {
        Self { validate, ..self }
    }
}
