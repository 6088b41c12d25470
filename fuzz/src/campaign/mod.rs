//! Testing an allocator on many cases, on every core.
//!
//! Workers take cases, judge the answers, and reduce the first case of each distinct fault. The
//! caller's thread saves and reports what they send, and watches for one that is stuck.

mod child;
mod finding;
mod summary;
mod supervisor;
mod worker;

pub use finding::Finding;
pub use summary::{Event, Summary};

use crate::{Case, Features, Subject};
use regproof_lir::validate;
use std::path::PathBuf;
use std::sync::{Arc, atomic::AtomicBool};
use std::time::Duration;
use std::{fmt, io, thread};

/// The settings of a test of an allocator.
///
/// ```
/// use regproof_fuzz::{Answer, Campaign, Fault, FaultKind};
/// use regproof_lir::{Allocation, Body, Machine};
///
/// // An allocator that gives no operand a location.
/// fn idle(_: &Machine, _: &Body) -> Result<Answer, Fault> {
///     Ok(Answer::new(Allocation::new()))
/// }
/// let summary = Campaign::new().cases(20).run(|| idle, |_| {})?;
/// assert_eq!(summary.findings[0].fault.kind, FaultKind::Wrong);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Campaign {
    name: Option<String>,
    seed: u64,
    given: Option<Vec<Case>>,
    generator: Generator,
    cases: u64,
    duration: Duration,
    jobs: usize,
    features: Features,
    timeout: Duration,
    max_findings: usize,
    reduces: bool,
    out: Option<PathBuf>,
    interrupt: Arc<AtomicBool>,
}

#[derive(Clone)]
struct Generator(Arc<dyn Fn(u64, Features) -> Case + Send + Sync>);

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Generator").finish_non_exhaustive()
    }
}

impl Default for Campaign {
    fn default() -> Self {
        Self {
            name: None,
            seed: 0,
            given: None,
            generator: Generator(Arc::new(Case::from_seed)),
            cases: u64::MAX,
            duration: Duration::MAX,
            jobs: thread::available_parallelism().map_or(1, usize::from),
            features: Features::ALL,
            timeout: Duration::from_secs(10),
            max_findings: 10,
            reduces: true,
            out: None,
            interrupt: Arc::default(),
        }
    }
}

impl Campaign {
    /// The defaults: seed 0, every feature, a thread for each core, and no end but at ten findings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the allocator in the summary and in saved findings. The default is its Rust type.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Chooses the cases. Each seed gives a sequence of its own.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Tests these cases in place of generated ones.
    pub fn on(self, cases: Vec<Case>) -> Self {
        Self { given: Some(cases), ..self }
    }

    /// Makes each valid case from a seed and the features with this, in place of
    /// [`Case::from_seed`]: for an allocator whose limits the features cannot express.
    pub fn generator(
        self,
        generator: impl Fn(u64, Features) -> Case + Send + Sync + 'static,
    ) -> Self {
        Self { generator: Generator(Arc::new(generator)), ..self }
    }

    /// Ends after this many cases.
    pub fn cases(self, cases: u64) -> Self {
        Self { cases, ..self }
    }

    /// Starts no case after this long. Reductions that have begun are finished.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// Uses this many threads, and at least one.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: jobs.max(1), ..self }
    }

    /// Gives the allocator no other features than these, and those of a given case. Some occur
    /// only with others, as loops do with branches: [`Summary::census`] says which ones did.
    pub fn features(self, features: Features) -> Self {
        Self { features, ..self }
    }

    /// Counts an answer that takes longer as a hang. The default is 10 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Ends at this many distinct faults, and at least one.
    pub fn max_findings(self, count: usize) -> Self {
        Self { max_findings: count.max(1), ..self }
    }

    /// Whether to reduce the cases that fail, as is the default.
    pub fn reduce(self, reduces: bool) -> Self {
        Self { reduces, ..self }
    }

    /// Saves each finding in this folder, which is made if need be: the case as `NAME.lir`, and the
    /// allocator's answer as `NAME.answer.lir`. Other files are never replaced.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }

    /// Ends soon after `flag` is set, with a summary that has not [passed](Summary::passed). What
    /// is being reduced is reported as it then is.
    pub fn interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: flag, ..self }
    }

    /// Runs the campaign. `make` gives each thread an allocator, and another after a crash.
    ///
    /// A thread cannot be ended from outside. So if an allocator hangs and does not
    /// [limit its own time](Subject::limit_time), the campaign ends with that finding, and leaves
    /// the thread running.
    ///
    /// The error is from [given](Self::on) cases that are not valid, from limits that let no case
    /// be judged, from starting a thread, or from saving a finding.
    pub fn run<S: Subject + 'static>(
        self,
        make: impl Fn() -> S + Send + Sync + 'static,
        mut observe: impl FnMut(Event<'_>),
    ) -> io::Result<Summary> {
        let refuse = |message: String| io::Error::new(io::ErrorKind::InvalidInput, message);
        if self.given.as_ref().is_some_and(Vec::is_empty) {
            return Err(refuse("no case is given, so nothing would be tested".into()));
        }
        for (at, Case { machine, body }) in self.given.iter().flatten().enumerate() {
            validate(machine, body).map_err(|error| {
                refuse(format!("case {at}, `{}`, is not valid: {error}", body.name()))
            })?;
        }
        supervisor::run(self, Box::new(make), &mut observe)
    }
}
