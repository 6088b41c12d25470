//! What a campaign is to do.

use super::cases::Generator;
use crate::{Case, Features, Shapes};
use regproof_lir::Machine;
use std::path::PathBuf;
use std::sync::{Arc, atomic::AtomicBool};
use std::thread;
use std::time::Duration;

const SAMPLE: u64 = 2000;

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
    pub(super) name: Option<String>,
    pub(super) seed: u64,
    pub(super) given: Option<Vec<Case>>,
    pub(super) generator: Generator,
    pub(super) cases: u64,
    pub(super) duration: Duration,
    pub(super) jobs: usize,
    features: Option<Features>,
    pub(super) timeout: Duration,
    pub(super) max_findings: usize,
    pub(super) reduces: bool,
    pub(super) out: Option<PathBuf>,
    pub(super) interrupt: Arc<AtomicBool>,
}

impl Default for Campaign {
    fn default() -> Self {
        Self {
            name: None,
            seed: 0,
            given: None,
            generator: Generator::Custom(Arc::new(Case::from_seed)),
            cases: u64::MAX,
            duration: Duration::MAX,
            jobs: thread::available_parallelism().map_or(1, usize::from),
            features: None,
            timeout: Duration::from_secs(10),
            max_findings: 10,
            reduces: true,
            out: None,
            interrupt: Arc::default(),
        }
    }
}

impl Campaign {
    /// The defaults: seed 0, the features of [version 1](Features::VERSION_1), a thread for each
    /// core, and no end but at ten findings.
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
        Self { generator: Generator::Custom(Arc::new(generator)), ..self }
    }

    /// Generates [functions for `machine`](Case::for_machine) only, and never reduces the machine.
    /// This takes the place of [`like`](Self::like) and [`generator`](Self::generator).
    pub fn machine(self, machine: Machine) -> Self {
        Self { generator: Generator::OneMachine(Arc::new(machine)), ..self }
    }

    /// Builds every case from `shapes` alone, the reduced ones too, on the machines that those were
    /// learnt on. The features are then by default [theirs](Shapes::features).
    /// This takes the place of [`machine`](Self::machine) and [`generator`](Self::generator).
    pub fn like(self, shapes: Shapes) -> Self {
        Self { generator: Generator::Like(Arc::new(shapes)), ..self }
    }

    /// The features that its cases may have.
    pub fn allowed_features(&self) -> Features {
        self.features.unwrap_or_else(|| self.generator.default_features())
    }

    /// The case that its generator makes of `seed`, if it finds one.
    pub fn generate(&self, seed: u64) -> Option<Case> {
        self.generator.case(seed, self.allowed_features())
    }

    /// Those of `features` that none of 2,000 generated cases has. Whoever names a feature expects it
    /// to be tested, but some need others, or something that the machine or the shapes lack.
    pub fn never_generated(&self, features: Features) -> Features {
        let (mut absent, mut seeds) = (features, 0..SAMPLE);
        while let Some(seed) = seeds.next().filter(|_| absent != Features::NONE) {
            let case = self.generate(self.seed.wrapping_add(seed));
            absent = absent.without(case.map_or(Features::NONE, |case| case.features()).iter());
        }
        absent
    }

    /// Ends after this many cases, declined ones included.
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
    /// only with others, as loops do with branches: [`Summary::census`](crate::Summary::census)
    /// says which ones did.
    pub fn features(self, features: Features) -> Self {
        Self { features: Some(features), ..self }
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

    /// Ends soon after `flag` is set, with a summary that has not
    /// [passed](crate::Summary::passed). What
    /// is being reduced is reported as it then is.
    pub fn interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: flag, ..self }
    }
}
