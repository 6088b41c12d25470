//! What a campaign reports.

use crate::{Census, Declined, Finding};
use std::{fmt, time::Duration};

/// What a campaign tells its caller while it runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// How far it has come. This is sent about ten times a second.
    Progress(&'a Summary),
    /// A new fault, reduced and saved.
    Found(&'a Finding),
}

/// What a campaign has done. It displays as its findings and a count, for a test's message.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The cases that were judged, and their features. Those that reduction tried do not count.
    pub census: Census,
    /// How many of them failed.
    pub failures: u64,
    /// The cases that the allocator does not support. They are not among those judged.
    pub declined: Declined,
    /// One for each distinct fault.
    pub findings: Vec<Finding>,
    /// How many more are being reduced.
    pub reducing: usize,
    /// The time so far.
    pub elapsed: Duration,
    /// The [name](crate::Campaign::name) of the allocator that was tested.
    pub allocator: String,
    /// The seed of the cases, or `None` if they were [given](crate::Campaign::on).
    pub seed: Option<u64>,
    /// Whether it was [interrupted](crate::Campaign::interrupt), and so has left work undone.
    pub interrupted: bool,
}

impl Summary {
    /// Whether the campaign did all its work, judged a case, and had none fail.
    pub fn passed(&self) -> bool {
        self.census.cases() > 0 && self.failures == 0 && !self.interrupted
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        self.declined.display(&self.census).fmt(f)?;
        match (self.census.cases(), self.declined.census.cases()) {
            (0, declined @ 1..) => {
                write!(f, "all {declined} cases were declined, so none was judged")?
            }
            (judged, _) => write!(f, "{} of {judged} cases failed", self.failures)?,
        }
        if self.interrupted {
            f.write_str(" before the campaign was interrupted")?;
        }
        let seed = self.seed.map_or(String::new(), |seed| format!("; seed {seed}"));
        write!(f, " (allocator: {}{seed})", self.allocator)
    }
}
