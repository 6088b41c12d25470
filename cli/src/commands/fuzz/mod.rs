//! `regproof fuzz` and `regproof reduce`.

mod builtin;
mod cases;
mod command;
mod inputs;
mod junit;
mod llvm;
mod options;
mod report;
mod testing;

use crate::commands::options::seconds;
use crate::diagnostic::Diagnostic;
use crate::session::Session;
use options::Testing;
use regproof_fuzz::{Campaign, Census, Feature};
use std::{path::PathBuf, time::Duration};
use testing::Work;

const FUZZ_EXAMPLES: &str = "\
Examples:
  regproof fuzz --seconds 10
  regproof fuzz --allocator-cmd './my-allocator' --without overlaps,osr --junit report.xml
  regproof fuzz --allocator-cmd './my-allocator' --machine aarch64
  regproof fuzz --allocator-cmd './my-allocator' --like examples/lua.lir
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
/// is stopped does not pass. An allocator declines what it does not support with exit status 77.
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
            let Some(campaign) = self.testing.campaign(session) else { return };
            let mut census = Census::default();
            let seeds = (0..self.cases.unwrap_or(CENSUS_CASES)).map(|n| self.seed.wrapping_add(n));
            seeds
                .filter_map(|seed| campaign.generate(seed))
                .for_each(|it| census.add(it.features()));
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
            let seed = self.replay.is_empty().then_some(self.seed);
            let campaign = self.testing.campaign(session).and_then(|campaign| {
                if self.replay.is_empty() {
                    return self.generating(session, campaign);
                }
                let functions = inputs::read(session, &files, &self.testing, false);
                self.testing.on(campaign, functions.into_iter().map(|(case, _)| case).collect())
            });
            Work { campaign, seed, allocated: Vec::new() }
        });
    }

    fn generating(&self, session: &mut Session, campaign: Campaign) -> Option<Campaign> {
        self.require_named_features(session, &campaign)?;
        let campaign = campaign.seed(self.seed).cases(self.cases.unwrap_or(u64::MAX));
        Some(campaign.duration(self.duration()))
    }

    fn duration(&self) -> Duration {
        self.seconds.unwrap_or(if self.cases.is_none() { DEFAULT_DURATION } else { Duration::MAX })
    }

    fn require_named_features(&self, session: &mut Session, campaign: &Campaign) -> Option<()> {
        let absent = campaign.never_generated(self.testing.named_features());
        let Some(first) = absent.iter().next() else { return Some(()) };
        let names = Vec::from_iter(absent.iter().map(Feature::name)).join(", ");
        let title = format!("{}: no generated case has {names}", self.testing.option_for(first));
        let help = match (&self.testing.machine, &self.testing.like[..]) {
            (None, []) => "some features occur only with others, as `loops` do with `branches`",
            (None, _) => "with --like, a case has only what the files have",
            _ => "a feature may need another, or something that the machine lacks",
        };
        session.fail(Diagnostic::bad_input(title).help(help))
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
            if !allocated.is_empty() && self.testing.own_inputs().next().is_some() {
                let title =
                    "--machine and --like cannot hold for a function that has an allocation";
                session.fail::<()>(Diagnostic::bad_input(title).help("name an --allocator-cmd"));
                return Work { campaign: None, seed: None, allocated: Vec::new() };
            }
            let campaign = self.testing.campaign(session).and_then(|it| self.testing.on(it, cases));
            Work { campaign, seed: None, allocated }
        });
    }
}
