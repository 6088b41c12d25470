//! The executors that are compared with the interpreter, and the result of one.

use super::Counts;

/// A way to run a program that is compared with the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Executor {
    /// Our code, from the function's entry.
    Native,
    /// The interpreter, and our code from the OSR entries on.
    Osr,
    /// Cranelift's code.
    Cranelift,
}

impl Executor {
    /// Every executor.
    pub const ALL: &[Self] = &[Self::Native, Self::Osr, Self::Cranelift];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        ["native", "osr", "cranelift"][self as usize]
    }

    /// Whether this host and this build have it.
    pub fn is_available(self) -> bool {
        self.obstacle().is_none()
    }

    /// Why it is not [available](Self::is_available), if it is not.
    pub fn obstacle(self) -> Option<&'static str> {
        let is_left_out = self == Self::Cranelift && !cfg!(feature = "cranelift");
        crate::native::obstacle().or(is_left_out.then_some("this build has no Cranelift"))
    }
}

/// How one executor fared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// Which one.
    pub executor: Executor,
    /// What the runtime did for it.
    pub counts: Counts,
    /// The first thing in which it differed from the interpreter, or how it crashed.
    pub difference: Option<String>,
}
