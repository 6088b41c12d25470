//! `regproof fuzz` and `regproof reduce`.

mod builtin;
mod command;
mod inputs;
mod junit;
mod llvm;
mod options;
mod report;
#[cfg_attr(unix, path = "shell/unix.rs")]
#[cfg_attr(windows, path = "shell/windows.rs")]
mod shell;
mod testing;

use crate::commands::options::seconds;
use crate::diagnostic::Diagnostic;
use crate::session::Session;
use options::Testing;
use regproof_fuzz::{Campaign, Case, Census, Feature, Features};
use std::{path::PathBuf, time::Duration};
use testing::Work;

const FUZZ_EXAMPLES: &str = "\
Examples:
  regproof fuzz --seconds 10
  regproof fuzz --allocator-cmd './my-allocator' --without overlaps,osr --junit report.xml
  regproof fuzz --allocator-cmd './my-allocator' --with pure,unsplittable
  regproof fuzz --allocator-cmd './my-allocator' --replay findings/wrong-checker-clobber.lir
  regproof fuzz --llvm llc-22 --triple aarch64-linux-gnu --regalloc greedy
  regproof fuzz --list-features";
const REDUCE_EXAMPLES: &str = "\
Examples:
  regproof reduce big.lir --allocator-cmd './my-allocator'
  regproof reduce examples/wrong/clobbered.lir";

const DEFAULT_DURATION: Duration = Duration::from_secs(60);
/// How many cases show which features the generator makes.
const CENSUS_CASES: u64 = 2000;

/// Test an allocator on generated functions, and reduce what it gets wrong
///
/// A wrong allocation, a changed function, a crash, a hang and unreadable output are findings. The
/// first of each sort is reduced and saved. Ctrl-C stops, and keeps what has been found; a run that
/// is stopped does not pass.
#[derive(clap::Args)]
#[command(after_help = FUZZ_EXAMPLES)]
pub struct Fuzz {
    #[command(flatten)]
    testing: Testing,
    /// Start no case after this long [default: 60, or no limit with --cases]
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Stop after this many cases
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cases: Option<u64>,
    /// Choose other cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Test the functions of these files or folders of findings, and neither reduce nor save them
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["seconds", "cases", "seed"])]
    replay: Vec<PathBuf>,
    /// List the features, with how often the generator makes each, and test nothing
    #[arg(long, conflicts_with = "replay")]
    list_features: bool,
    #[command(flatten)]
    llvm: llvm::Options,
}

/// Shrink the functions of a file on which an allocator fails, or whose allocation is wrong
///
/// Without --allocator-cmd, a function that has an allocation is reduced together with it.
#[derive(clap::Args)]
#[command(after_help = REDUCE_EXAMPLES)]
pub struct Reduce {
    /// LIR files, folders of findings, or `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    testing: Testing,
}

impl Fuzz {
    pub fn run(self, session: &mut Session) {
        if self.list_features {
            let mut census = Census::default();
            self.sample(self.cases.unwrap_or(CENSUS_CASES)).for_each(|case| census.add(case));
            return report::census(session, &census);
        }
        if let Some(llc) = &self.llvm.llvm {
            let limits = llvm::Limits {
                seed: self.seed,
                cases: self.cases.unwrap_or(u64::MAX),
                duration: self.duration(),
            };
            if let Err(error) = self.llvm.run(session, llc, &self.testing, limits) {
                session.fail::<()>(Diagnostic::bad_input(error));
            }
            return;
        }
        let files = inputs::files(session, &self.replay);
        self.testing.run(session, &files, self.replay.is_empty(), |session| {
            let campaign = if self.replay.is_empty() {
                self.generating(session)
            } else {
                let functions = inputs::read(session, &files, &self.testing, false);
                Work::campaign(functions.into_iter().map(|(case, _)| case).collect())
            };
            let seed = self.replay.is_empty().then_some(self.seed);
            Work { campaign, seed, allocated: Vec::new() }
        });
    }

    fn generating(&self, session: &mut Session) -> Option<Campaign> {
        self.require_named_features(session)?;
        let campaign = Campaign::new().seed(self.seed).cases(self.cases.unwrap_or(u64::MAX));
        Some(campaign.duration(self.duration()))
    }

    fn duration(&self) -> Duration {
        self.seconds.unwrap_or(if self.cases.is_none() { DEFAULT_DURATION } else { Duration::MAX })
    }

    /// The features of each of `count` generated cases.
    fn sample(&self, count: u64) -> impl Iterator<Item = Features> {
        let (first, allowed) = (self.seed, self.testing.features());
        (0..count).map(move |n| Case::from_seed(first.wrapping_add(n), allowed).features())
    }

    /// Whoever names a feature expects it to be tested, but some occur only with others.
    fn require_named_features(&self, session: &mut Session) -> Option<()> {
        let mut absent = self.testing.named_features();
        let mut sample = self.sample(CENSUS_CASES);
        while absent != Features::NONE {
            let Some(found) = sample.next() else {
                let names = Vec::from_iter(absent.iter().map(Feature::name)).join(", ");
                let option = self.testing.option_for(absent.iter().next()?);
                let title = format!("{option}: none of {CENSUS_CASES} cases has {names}");
                let help = "some features occur only with others, as `loops` do with `branches`";
                return session.fail(Diagnostic::bad_input(title).help(help));
            };
            absent = absent.without(found.iter());
        }
        Some(())
    }
}

impl Reduce {
    pub fn run(self, session: &mut Session) {
        let files = inputs::files(session, &self.files);
        self.testing.run(session, &files, true, |session| {
            let (mut cases, mut allocated) = (Vec::new(), Vec::new());
            for (case, allocation) in inputs::read(session, &files, &self.testing, true) {
                match allocation.filter(|_| self.testing.allocator_cmd.is_none()) {
                    Some(allocation) => allocated.push((case, allocation)),
                    None => cases.push(case),
                }
            }
            Work { campaign: Work::campaign(cases), seed: None, allocated }
        });
    }
}
