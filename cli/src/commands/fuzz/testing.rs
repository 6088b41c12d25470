//! Running a campaign, for both `fuzz` and `reduce`.

use super::builtin::Builtin;
use super::command::External;
use super::report::Reporter;
use crate::commands::seconds;
use crate::session::Session;
use crate::signals;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use regproof_core::Algorithm;
use regproof_fuzz::{Campaign, Case, Feature, Features, Finding, Summary};
use regproof_lir::Allocation;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub const DEFAULT_TIMEOUT: &str = "10";
/// How the name of our own allocator starts, in reports and in saved findings.
pub const OURS: &str = "regproof --algorithm ";
const ALL_ALGORITHMS: &str = "all";
/// The name for whatever made the allocations in a file.
const UNKNOWN: &str = "unknown, from an allocated file";

/// The options that the two commands share.
#[derive(clap::Args)]
pub struct Testing {
    /// A shell command that reads a LIR file on standard input and prints it allocated
    /// [default: regproof's own allocator]
    #[arg(long, value_name = "CMD")]
    pub allocator_cmd: Option<String>,
    /// Which of regproof's own algorithms to test [default: all]
    #[arg(long, value_name = "NAME", value_parser = algorithms(), conflicts_with = "allocator_cmd")]
    pub algorithm: Option<String>,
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
    pub timeout: Duration,
    /// Stop at this many distinct findings
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    max_findings: u16,
    /// Write a JUnit report to this file, or to standard output for `-`
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

/// What a command has to test.
pub struct Work {
    pub campaign: Option<Campaign>,
    /// The campaign's seed, if it generates its cases.
    pub seed: Option<u64>,
    /// Functions to judge and reduce with the allocations that they have.
    pub allocated: Vec<(Case, Allocation)>,
}

impl Work {
    /// The campaign on `cases`, if there are any.
    pub fn campaign(cases: Vec<Case>) -> Option<Campaign> {
        (!cases.is_empty()).then(|| Campaign::new().on(cases))
    }
}

fn algorithms() -> PossibleValuesParser {
    PossibleValuesParser::new(Algorithm::ALL.iter().map(|it| it.name()).chain([ALL_ALGORITHMS]))
}

fn features() -> impl TypedValueParser<Value = Feature> {
    let names = PossibleValuesParser::new(Feature::ALL.iter().map(|feature| feature.name()));
    names.try_map(|name| Feature::from_name(&name).ok_or("there is no such feature"))
}

impl Testing {
    pub fn features(&self) -> Features {
        let only = self.only.as_ref().map(|only| Features::NONE.with(only.iter().copied()));
        only.unwrap_or(Features::ALL).without(self.without.iter().copied())
    }

    /// Those of the features that were asked for by name.
    pub fn named_features(&self) -> Features {
        if self.only.is_some() { self.features() } else { Features::NONE }
    }

    pub fn names_an_allocator(&self) -> bool {
        self.allocator_cmd.is_some() || self.algorithm.is_some()
    }

    /// The allocator under test, as reports and saved findings name it.
    pub fn allocator(&self) -> String {
        let algorithm = self.algorithm.as_deref().unwrap_or(ALL_ALGORITHMS);
        self.allocator_cmd.clone().unwrap_or_else(|| format!("{OURS}{algorithm}"))
    }

    /// Does and reports the work that `gather` reads from `inputs`, or makes up.
    pub fn run(
        &self,
        session: &mut Session,
        inputs: &[PathBuf],
        reduces: bool,
        gather: impl FnOnce(&mut Session) -> Work,
    ) {
        let Some(mut reporter) = Reporter::new(session, self, inputs) else { return };
        let work = gather(reporter.session);
        reporter.seed = work.seed;
        // With nothing to do, the reason has been reported.
        let has_work = work.campaign.is_some() || !work.allocated.is_empty();
        match has_work.then(|| self.work(work, reduces, &mut reporter)).transpose() {
            Ok(Some(summary)) => reporter.finish(&summary),
            failure => reporter.give_up(failure.err()),
        }
    }

    fn work(
        &self,
        Work { campaign, allocated, .. }: Work,
        reduces: bool,
        reporter: &mut Reporter<'_>,
    ) -> Result<Summary, String> {
        let interrupt = signals::catch().map_err(|error| error.to_string())?;
        self.prepare(&interrupt, reduces)?;
        let tested = campaign.map(|it| self.test(it, reduces, &interrupt, reporter));
        let mut summary = tested.transpose()?.unwrap_or_default();
        if !allocated.is_empty() {
            summary.allocator += if summary.allocator.is_empty() { "" } else { ", and " };
            summary.allocator += UNKNOWN;
            self.judge_allocated(allocated, &interrupt, reporter, &mut summary)?;
            summary.interrupted = interrupt.load(Ordering::Relaxed);
        }
        Ok(summary)
    }

    /// Finds now what would otherwise fail after a long run.
    fn prepare(&self, interrupt: &Arc<AtomicBool>, saves: bool) -> Result<(), String> {
        let nearest = self.out.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        if saves {
            tempfile::tempfile_in(nearest).map_err(|error| self.cannot_save(&error))?;
        }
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
        reduces: bool,
        interrupt: &Arc<AtomicBool>,
        reporter: &mut Reporter<'_>,
    ) -> Result<Summary, String> {
        let campaign = reporter.jobs().into_iter().fold(campaign, Campaign::jobs);
        let campaign = if reduces { campaign.out(&self.out) } else { campaign };
        let campaign = campaign
            .name(self.allocator())
            .interrupt(interrupt.clone())
            .reduce(reduces)
            .features(self.features())
            .timeout(self.timeout)
            .max_findings(self.max_findings.into());
        let algorithm = self.algorithm.as_deref().and_then(Algorithm::from_name);
        let observe = |event: regproof_fuzz::Event<'_>| reporter.observe(event);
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
        summary.map_err(|error| match error.kind() {
            std::io::ErrorKind::InvalidInput => error.to_string(),
            _ => self.cannot_save(&error),
        })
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
                finding.save(&self.out, UNKNOWN, None).map_err(|error| self.cannot_save(&error))?;
                reporter.found(&finding, Some(UNKNOWN));
                summary.findings.push(finding);
            }
        }
        Ok(())
    }
}
