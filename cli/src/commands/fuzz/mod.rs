//! `regproof fuzz` and `regproof reduce`.

mod command;
mod junit;
mod report;
mod testing;

use super::seconds;
use crate::diagnostic::Diagnostic;
use crate::explain;
use crate::session::Session;
use crate::words::printable;
use regproof_fuzz::{Campaign, Case, Census, Feature, Features};
use regproof_lir::{Allocation, validate};
use std::path::{Path, PathBuf};
use std::{fs, io, time::Duration};
use testing::Testing;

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
/// How many cases show which features the generator makes.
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
    /// Test the functions of these files or folders of findings, and neither reduce nor save them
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
        if self.replay.is_empty() {
            self.warn_of_absent_features(session);
            let duration = self.seconds.or(self.cases.is_none().then_some(DEFAULT_DURATION));
            let campaign = Campaign::new().seed(self.seed).cases(self.cases.unwrap_or(u64::MAX));
            let campaign = campaign.duration(duration.unwrap_or(Duration::MAX));
            self.testing.run(session, Some(campaign), true, Vec::new());
        } else if let Some(functions) = read(session, &self.replay) {
            let cases = functions.into_iter().map(|(case, _)| case).collect();
            self.testing.run(session, Some(Campaign::new().on(cases)), false, Vec::new());
        }
    }

    /// The features of each of `count` generated cases.
    fn sample(&self, count: u64) -> impl Iterator<Item = Features> {
        let (first, allowed) = (self.seed, self.testing.features());
        (0..count).map(move |n| Case::from_seed(first.wrapping_add(n), allowed).features())
    }

    /// Whoever names a feature expects it to be tested, but some occur only with others.
    fn warn_of_absent_features(&self, session: &mut Session) {
        let mut absent = self.testing.named_features();
        let mut sample = self.sample(CENSUS_CASES);
        while absent != Features::NONE {
            let Some(found) = sample.next() else {
                let names = Vec::from_iter(absent.iter().map(Feature::name)).join(", ");
                let title = format!("--only: none of {CENSUS_CASES} cases has {names}");
                let help = "some features occur only with others, as `loops` do with `branches`";
                return session.show(&Diagnostic::warning(title).help(help));
            };
            absent = absent.without(found.iter());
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
        let campaign = (!cases.is_empty()).then(|| Campaign::new().on(cases));
        self.testing.run(session, campaign, true, allocated);
    }
}

/// The valid functions of `paths`, if there are any. The others are reported.
fn read(session: &mut Session, paths: &[PathBuf]) -> Option<Vec<(Case, Option<Allocation>)>> {
    let mut files = Vec::new();
    for path in paths {
        let listed = if path.is_dir() { cases_in(path) } else { Ok(vec![path.clone()]) };
        let listed = listed.map_err(|error| {
            Diagnostic::bad_input(printable(&format!("cannot read {}: {error}", path.display())))
        });
        files.extend(listed.map_or_else(|error| session.fail(error), Some).into_iter().flatten());
    }
    let mut functions = Vec::new();
    session.each_file(&files, |session, file| {
        for function in file.functions() {
            let unit = function.parse().map_err(|error| Diagnostic::syntax(file.source, &error));
            let unit = unit.and_then(|mut unit| match validate(&unit.machine, &unit.body) {
                Ok(()) => {
                    let allocation = unit.allocation.take();
                    Ok((unit.into(), allocation))
                }
                Err(error) => Err(explain::invalid(file.source, &unit, &error)),
            });
            functions.extend(unit.map_or_else(|diagnostic| session.fail(diagnostic), Some));
        }
    });
    Some(functions).filter(|functions| !functions.is_empty())
}

/// The files of a folder of findings, but for the allocator's answers.
fn cases_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        let name = path.to_string_lossy();
        name.ends_with(".lir") && !name.ends_with(".answer.lir")
    });
    paths.sort();
    if paths.is_empty() { Err(io::Error::other("the folder has no case")) } else { Ok(paths) }
}
