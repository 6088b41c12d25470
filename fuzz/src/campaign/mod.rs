//! Testing an allocator on many cases, on every core.
//!
//! Workers take cases, judge the answers, and reduce the first case of each distinct fault. The
//! caller's thread saves and reports what they send, and watches for one that is stuck.

mod finding;
mod worker;

pub use finding::Finding;

use crate::dice::Dice;
use crate::{Case, Census, Fault, Features, Subject};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{fmt, io, panic, thread};
use worker::{Message, Watch};

const TICK: Duration = Duration::from_millis(100);
/// The stack that a program's main thread usually has, since an allocator may count on it.
const STACK_BYTES: usize = 8 << 20;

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
    seed: u64,
    given: Option<Vec<Case>>,
    generator: fn(u64, Features) -> Case,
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

impl Default for Campaign {
    fn default() -> Self {
        Self {
            seed: 0,
            given: None,
            generator: Case::from_seed,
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
    /// One for each distinct fault.
    pub findings: Vec<Finding>,
    /// How many more are being reduced.
    pub reducing: usize,
    /// The time so far.
    pub elapsed: Duration,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        write!(f, "{} of {} cases failed", self.failures, self.census.cases())
    }
}

impl Campaign {
    /// The defaults: seed 0, every feature, a thread for each core, and no end but at ten findings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the cases. Each seed gives a sequence of its own.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Tests these cases, which must be valid, in place of generated ones.
    pub fn on(self, cases: Vec<Case>) -> Self {
        Self { given: Some(cases), ..self }
    }

    /// Makes each valid case from a seed and the features with this, in place of
    /// [`Case::from_seed`]: for an allocator whose limits the features cannot express.
    pub fn generator(self, generator: fn(u64, Features) -> Case) -> Self {
        Self { generator, ..self }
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

    /// Gives the allocator no other features than these, and those of a given case.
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

    /// [Saves](Finding::save) each finding in this folder.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }

    /// Ends soon after `flag` is set. What is being reduced is reported as it then is.
    pub fn interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: flag, ..self }
    }

    /// Runs the campaign. `make` gives each thread an allocator, and another after a crash.
    ///
    /// A thread cannot be ended from outside. So if an allocator hangs and does not
    /// [limit its own time](Subject::limit_time), the campaign ends with that finding, and leaves
    /// the thread running. The error is from starting a thread or saving a finding.
    pub fn run<S: Subject + 'static>(
        self,
        make: impl Fn() -> S + Send + Sync + 'static,
        mut observe: impl FnMut(Event<'_>),
    ) -> io::Result<Summary> {
        let shared = Arc::new(Shared {
            first_seed: Dice::from_seed(self.seed).seed(),
            settings: self,
            make: Box::new(make),
            started: Instant::now(),
            next: AtomicU64::new(0),
            is_over: AtomicBool::new(false),
            seen: Mutex::default(),
        });
        let summary = shared.supervise(&mut observe);
        shared.is_over.store(true, Ordering::Relaxed);
        summary
    }
}

struct Shared<S> {
    settings: Campaign,
    make: Box<dyn Fn() -> S + Send + Sync>,
    first_seed: u64,
    started: Instant,
    /// The number of the next case.
    next: AtomicU64,
    /// Whether to start no more cases.
    is_over: AtomicBool,
    /// The distinct faults, from when their reduction begins.
    seen: Mutex<Vec<Fault>>,
}

impl<S: Subject + 'static> Shared<S> {
    fn supervise(self: &Arc<Self>, observe: &mut dyn FnMut(Event<'_>)) -> io::Result<Summary> {
        let (sender, receiver) = mpsc::channel();
        let spawn = |_| {
            let (shared, sender, watch) =
                (self.clone(), sender.clone(), Arc::new(Watch::default()));
            let (theirs, builder) = (watch.clone(), thread::Builder::new().stack_size(STACK_BYTES));
            Ok((builder.spawn(move || worker::work(&shared, &theirs, &sender))?, watch))
        };
        let mut workers = (0..self.settings.jobs).map(spawn).collect::<io::Result<Vec<_>>>()?;
        let (mut summary, mut next_tick) = (Summary::default(), Instant::now());
        while !workers.is_empty() {
            // A worker's last message comes before its end, so the messages are read after this.
            for (finished, _) in workers.extract_if(.., |(thread, _)| thread.is_finished()) {
                finished.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
            }
            let mut hung = Vec::new();
            workers.retain(|(_, watch)| {
                watch.overdue(self.settings.timeout).map(|case| hung.push(case)).is_none()
            });
            let hung: Vec<Message> =
                hung.into_iter().flat_map(|case| worker::abandon(self, case)).collect();
            let waited =
                (!workers.is_empty()).then(|| receiver.recv_timeout(TICK / 10).ok()).flatten();
            for message in waited.into_iter().chain(receiver.try_iter()).chain(hung) {
                self.receive(message, &mut summary, observe)?;
            }
            summary.elapsed = self.started.elapsed();
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                observe(Event::Progress(&summary));
            }
        }
        Ok(Summary { reducing: 0, ..summary })
    }

    fn receive(
        &self,
        message: Message,
        summary: &mut Summary,
        observe: &mut dyn FnMut(Event<'_>),
    ) -> io::Result<()> {
        match message {
            Message::Judged { features, failed } => {
                summary.census.add(features);
                summary.failures += u64::from(failed);
            }
            Message::Reducing => summary.reducing += 1,
            Message::Found(mut finding) => {
                self.settings.out.iter().try_for_each(|folder| finding.save(folder))?;
                observe(Event::Found(&finding));
                summary.reducing -= 1;
                summary.findings.push(*finding);
            }
        }
        Ok(())
    }
}

impl<S> Shared<S> {
    fn is_interrupted(&self) -> bool {
        self.settings.interrupt.load(Ordering::Relaxed)
    }

    fn next_case(&self) -> Option<Case> {
        let (settings, number) = (&self.settings, self.next.fetch_add(1, Ordering::Relaxed));
        let is_late = number >= settings.cases || self.started.elapsed() >= settings.duration;
        if is_late || self.is_over.load(Ordering::Relaxed) || self.is_interrupted() {
            return None;
        }
        match &settings.given {
            Some(cases) => cases.get(number as usize).cloned(),
            None => {
                Some((settings.generator)(self.first_seed.wrapping_add(number), settings.features))
            }
        }
    }

    /// Whether `fault` is the first of its like, and there is room for it.
    fn claim(&self, fault: &Fault) -> bool {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new =
            seen.len() < self.settings.max_findings && !seen.iter().any(|old| old.is_like(fault));
        seen.extend(is_new.then(|| fault.clone()));
        self.is_over.fetch_or(seen.len() == self.settings.max_findings, Ordering::Relaxed);
        is_new
    }
}
