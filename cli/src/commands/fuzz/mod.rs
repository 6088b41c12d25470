//! `regproof fuzz` and `regproof reduce`.

mod command;
mod junit;
mod report;

use super::algorithms;
use crate::diagnostic::Diagnostic;
use crate::explain;
use crate::session::Session;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use command::External;
use regproof_core::Algorithm;
use regproof_fuzz::{Builtin, Campaign, Case, Census, Feature, Features, Finding, Summary};
use regproof_lir::{Allocation, Machine, validate};
use report::Reporter;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const FUZZ_EXAMPLES: &str = "\
Examples:
  regproof fuzz --seconds 10
  regproof fuzz --allocator-cmd './my-allocator' --without overlaps,osr --junit report.xml
  regproof fuzz --allocator-cmd './my-allocator' --replay findings/wrong-checker-clobber.lir
  regproof fuzz --list-features";
const REDUCE_EXAMPLES: &str = "\
Examples:
  regproof reduce big.lir --allocator-cmd './my-allocator'
  regproof reduce examples/wrong/clobbered.lir";

const DEFAULT_DURATION: Duration = Duration::from_secs(60);
const DEFAULT_TIMEOUT: &str = "10";
/// How many cases `--list-features` counts.
const CENSUS_CASES: u64 = 2000;

/// Test an allocator on generated functions, and reduce what it gets wrong
///
/// A wrong allocation, a changed function, a crash, a hang and unreadable output are findings. The
/// first of each sort is reduced and saved. Ctrl-C stops, and keeps what has been found.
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
    /// Test the functions of these files, and neither reduce nor save them
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["seconds", "cases", "seed"])]
    replay: Vec<PathBuf>,
    /// List the features, with how often the generator makes each, and test nothing
    #[arg(long, conflicts_with = "replay")]
    list_features: bool,
}

/// Shrink the functions of a file on which an allocator fails, or whose allocation is wrong
///
/// Without --allocator-cmd, a function that has an allocation is reduced together with it.
#[derive(clap::Args)]
#[command(after_help = REDUCE_EXAMPLES)]
pub struct Reduce {
    /// LIR files, or `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    testing: Testing,
}

/// The options that the two commands share.
#[derive(clap::Args)]
struct Testing {
    /// A shell command that reads a LIR file on standard input and prints it allocated
    /// [default: regproof's own allocator]
    #[arg(long, value_name = "CMD")]
    allocator_cmd: Option<String>,
    /// Which of regproof's own algorithms to test [default: all]
    #[arg(long, value_name = "NAME", value_parser = algorithms(), conflicts_with = "allocator_cmd")]
    algorithm: Option<Algorithm>,
    /// The folder for findings
    #[arg(long, value_name = "DIR", default_value = "findings")]
    out: PathBuf,
    /// Use no other features than these
    #[arg(long, value_name = "FEATURE,...", value_delimiter = ',', value_parser = features(), hide_possible_values = true)]
    only: Option<Vec<Feature>>,
    /// Leave out these features
    #[arg(long, value_name = "FEATURE,...", value_delimiter = ',', value_parser = features(), hide_possible_values = true)]
    without: Vec<Feature>,
    /// Count an answer that takes longer than this as a hang
    #[arg(long, value_name = "SECONDS", default_value = DEFAULT_TIMEOUT, value_parser = seconds)]
    timeout: Duration,
    /// Stop at this many distinct findings
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    max_findings: u16,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

fn features() -> impl TypedValueParser<Value = Feature> {
    let names = PossibleValuesParser::new(Feature::ALL.iter().map(|feature| feature.name()));
    names.try_map(|name| Feature::from_name(&name).ok_or("there is no such feature"))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number of seconds above 0")
}

impl Fuzz {
    pub fn run(self, session: &mut Session) {
        if self.list_features {
            let mut census = Census::default();
            let case = |n| Case::from_seed(self.seed.wrapping_add(n), self.testing.features());
            (0..self.cases.unwrap_or(CENSUS_CASES)).for_each(|n| census.add(case(n).features()));
            return report::census(session, &census);
        }
        if self.replay.is_empty() {
            let duration = self.seconds.or(self.cases.is_none().then_some(DEFAULT_DURATION));
            let campaign = Campaign::new().seed(self.seed).cases(self.cases.unwrap_or(u64::MAX));
            let campaign = campaign.duration(duration.unwrap_or(Duration::MAX));
            self.testing.run(session, campaign, true, Vec::new());
        } else if let Some(functions) = read(session, &self.replay) {
            let cases = functions.into_iter().map(|(case, _)| case).collect();
            self.testing.run(session, Campaign::new().on(cases), false, Vec::new());
        }
    }
}

impl Reduce {
    pub fn run(self, session: &mut Session) {
        let Some(functions) = read(session, &self.files) else { return };
        let (mut cases, mut allocated) = (Vec::new(), Vec::new());
        for (case, allocation) in functions {
            match allocation.filter(|_| self.testing.allocator_cmd.is_none()) {
                Some(allocation) => allocated.push((case, allocation)),
                None => cases.push(case),
            }
        }
        self.testing.run(session, Campaign::new().on(cases), true, allocated);
    }
}

/// The valid functions of `paths`, if there are any. The others are reported.
fn read(session: &mut Session, paths: &[PathBuf]) -> Option<Vec<(Case, Option<Allocation>)>> {
    let mut functions = Vec::new();
    session.each_file(paths, |session, file| {
        for function in file.functions() {
            let unit = function.parse().map_err(|error| Diagnostic::syntax(file.source, &error));
            let unit = unit.and_then(|unit| match validate(&unit.machine, &unit.body) {
                Ok(()) => {
                    Ok((Case::new(Machine::clone(&unit.machine), unit.body), unit.allocation))
                }
                Err(error) => Err(explain::invalid(file.source, &unit, &error)),
            });
            functions.extend(unit.map_or_else(|diagnostic| session.fail(diagnostic), Some));
        }
    });
    Some(functions).filter(|functions| !functions.is_empty())
}

impl Testing {
    fn features(&self) -> Features {
        let only = self.only.as_ref().map(|only| Features::NONE.with(only.iter().copied()));
        only.unwrap_or(Features::ALL).without(self.without.iter().copied())
    }

    /// `allocated` are functions to judge and reduce with the allocations that they have.
    fn run(
        &self,
        session: &mut Session,
        campaign: Campaign,
        reduces: bool,
        allocated: Vec<(Case, Allocation)>,
    ) {
        let interrupt = Arc::new(AtomicBool::new(false));
        let mut reporter = Reporter::new(session, self);
        let summary = self.prepare(&interrupt, reduces).and_then(|()| {
            let campaign = campaign.interrupt(interrupt.clone()).reduce(reduces);
            let campaign = reporter.jobs().into_iter().fold(campaign, Campaign::jobs);
            let campaign = if reduces { campaign.out(&self.out) } else { campaign };
            let mut summary = self.test(campaign, &interrupt, &mut reporter)?;
            self.judge_allocated(allocated, &interrupt, &mut reporter, &mut summary)?;
            Ok(summary)
        });
        reporter.finish(summary, interrupt.load(Ordering::Relaxed));
    }

    /// Finds now what would otherwise fail after a long run.
    fn prepare(&self, interrupt: &Arc<AtomicBool>, saves: bool) -> Result<(), String> {
        let nearest = self.out.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        if saves {
            tempfile::tempfile_in(nearest).map_err(|error| self.cannot_save(&error))?;
        }
        if let Some(report) = &self.junit {
            let folder = report.parent().filter(|folder| !folder.as_os_str().is_empty());
            if folder.is_some_and(|folder| !folder.is_dir()) || report.is_dir() {
                return Err(format!(
                    "cannot write {}: it must be a file in a folder that exists",
                    report.display()
                ));
            }
        }
        let flag = interrupt.clone();
        ctrlc::set_handler(move || flag.store(true, Ordering::Relaxed))
            .map_err(|error| error.to_string())?;
        self.allocator_cmd
            .iter()
            .try_for_each(|line| External::new(line, interrupt, self.timeout).can_start())
    }

    fn cannot_save(&self, error: &std::io::Error) -> String {
        format!("cannot save findings in {}: {error}", self.out.display())
    }

    fn test(
        &self,
        campaign: Campaign,
        interrupt: &Arc<AtomicBool>,
        reporter: &mut Reporter<'_>,
    ) -> Result<Summary, String> {
        let campaign = campaign
            .features(self.features())
            .timeout(self.timeout)
            .max_findings(self.max_findings.into());
        let (algorithm, observe) =
            (self.algorithm, |event: regproof_fuzz::Event<'_>| reporter.observe(event));
        let summary = match self
            .allocator_cmd
            .as_ref()
            .map(|line| External::new(line, interrupt, self.timeout))
        {
            Some(external) => campaign.run(move || external.clone(), observe),
            None => {
                campaign.run(move || algorithm.map_or_else(Builtin::all, Builtin::new), observe)
            }
        };
        summary.map_err(|error| self.cannot_save(&error))
    }

    fn judge_allocated(
        &self,
        allocated: Vec<(Case, Allocation)>,
        interrupt: &AtomicBool,
        reporter: &mut Reporter<'_>,
        summary: &mut Summary,
    ) -> Result<(), String> {
        let stop = || interrupt.load(Ordering::Relaxed);
        for (case, allocation) in allocated.iter().take_while(|_| !stop()) {
            summary.census.add(case.features());
            let Some(unreduced) = Finding::of_allocation(case, allocation, || true) else {
                continue;
            };
            summary.failures += 1;
            let is_known =
                summary.findings.iter().any(|known| known.fault.is_like(&unreduced.fault));
            if !is_known && summary.findings.len() < self.max_findings.into() {
                let mut finding =
                    Finding::of_allocation(case, allocation, stop).unwrap_or(unreduced);
                finding.save(&self.out).map_err(|error| self.cannot_save(&error))?;
                reporter.found(&finding, true);
                summary.findings.push(finding);
            }
        }
        Ok(())
    }
}
