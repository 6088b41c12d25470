//! What can go wrong with an allocator.

use regproof_checker::CheckError;
use std::{fmt, time::Duration};

const LONGEST_SIGNATURE: usize = 120;

/// The way in which an allocator failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// The checker rejects its allocation, or execution refutes it.
    Wrong,
    /// It changed the function or the machine.
    Changed,
    /// It panicked, died, or refused a valid function.
    Crash,
    /// It did not answer in time.
    Hang,
    /// What it printed is not one allocated function.
    Unreadable,
    /// It does not support the function. That is no failure, and never a finding.
    Declined,
}

impl FaultKind {
    /// Every kind that a finding can have.
    pub const ALL: &[Self] =
        &[Self::Wrong, Self::Changed, Self::Crash, Self::Hang, Self::Unreadable];

    /// The kind as one lowercase word.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wrong => "wrong",
            Self::Changed => "changed",
            Self::Crash => "crash",
            Self::Hang => "hang",
            Self::Unreadable => "unreadable",
            Self::Declined => "declined",
        }
    }
}

/// How an allocator failed on one case. It displays as its diagnosis.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The way in which it failed.
    pub kind: FaultKind,
    /// What stays the same while the case is reduced, such as the checker's rule or the place of a
    /// panic. Faults of one kind and signature count as one.
    pub signature: String,
    /// What is wrong, for a reader.
    pub diagnosis: String,
    /// The allocator's answer as text, if it gave one.
    pub answer: Option<String>,
}

impl Fault {
    /// The fault of an allocator that returned `error` for a valid function.
    pub fn refusal(error: impl fmt::Display) -> Self {
        let error = error.to_string();
        Self::new(
            FaultKind::Crash,
            Self::generalize(&error),
            format!("it refused the function: {error}"),
        )
    }

    /// The answer of an allocator that does not support a function, for this `reason`. A campaign
    /// counts such cases apart, and shows the features that they share.
    pub fn declined(reason: impl fmt::Display) -> Self {
        let reason = reason.to_string();
        Self::new(FaultKind::Declined, Self::generalize(&reason), reason)
    }

    /// The fault of an allocator that did not answer within `limit`.
    pub fn hang(limit: Duration) -> Self {
        Self::new(FaultKind::Hang, "no answer", format!("it did not answer within {limit:?}"))
    }

    /// A signature for `message`: its first line, without what varies from case to case. That is
    /// quotations, and words that have digits, as numbers and most names do.
    pub fn generalize(message: &str) -> String {
        let line = message.lines().next().unwrap_or_default().replace(char::is_control, " ");
        let is_plain =
            |word: &&str| !word.contains(|c: char| c.is_ascii_digit()) && !word.starts_with('\'');
        let unquoted = line.split(['`', '"']).step_by(2).flat_map(str::split_whitespace);
        unquoted
            .filter(is_plain)
            .collect::<Vec<_>>()
            .join(" ")
            .chars()
            .take(LONGEST_SIGNATURE)
            .collect()
    }

    /// A fault with no answer.
    pub fn new(
        kind: FaultKind,
        signature: impl Into<String>,
        diagnosis: impl Into<String>,
    ) -> Self {
        Self { kind, signature: signature.into(), diagnosis: diagnosis.into(), answer: None }
    }

    /// The fault of an allocation that the checker rejects with `error`.
    pub fn rejection(error: &CheckError, diagnosis: String) -> Self {
        Self::new(FaultKind::Wrong, format!("checker: {}", error.kind().rule()), diagnosis)
    }

    /// The same fault, with `context` at the start of its diagnosis.
    #[must_use]
    pub fn prefixed(self, context: &str) -> Self {
        Self { diagnosis: format!("{context} {}", self.diagnosis), ..self }
    }

    /// The same fault, with the allocator's answer as text.
    #[must_use]
    pub fn with_answer(self, answer: String) -> Self {
        Self { answer: Some(answer), ..self }
    }

    /// Whether the two count as one.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.kind, &self.signature) == (other.kind, &other.signature)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.diagnosis)
    }
}

impl std::error::Error for Fault {}
