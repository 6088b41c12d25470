//! Running a campaign, for both `fuzz` and `reduce`.

use super::builtin::Builtin;
use super::command::{External, Protocol};
use super::options::Testing;
use super::report::Reporter;
use crate::session::Session;
use crate::signals;
use regproof_core::Algorithm;
use regproof_fuzz::{Campaign, Case, Features, Finding, Summary};
use regproof_lir::Allocation;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The name for whatever made the allocations in a file.
const UNKNOWN: &str = "unknown, from an allocated file";

/// What a command has to test.
pub struct Work {
    pub campaign: Option<Campaign>,
    /// The campaign's seed, if it generates its cases.
    pub seed: Option<u64>,
    /// Functions to judge and reduce with the allocations that they have.
    pub allocated: Vec<(Case, Allocation)>,
}

impl Testing {
    /// `campaign` on `cases`, if there are any.
    pub fn on(&self, campaign: Campaign, cases: Vec<Case>) -> Option<Campaign> {
        // A finding may need two functions to reach one process, in their order.
        let campaign =
            if self.protocol == Protocol::JsonLines { campaign.jobs(1) } else { campaign };
        (!cases.is_empty()).then(|| campaign.on(cases))
    }

    /// Does and reports the work that `gather` reads from `inputs`, or makes up.
    pub fn run(
        &self,
        session: &mut Session,
        inputs: &[PathBuf],
        reduces: bool,
        gather: impl FnOnce(&mut Session) -> Work,
    ) {
        let inputs = Vec::from_iter(inputs.iter().cloned().chain(self.own_inputs()));
        let Some(mut reporter) = Reporter::new(session, self, &inputs) else { return };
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
        self.prepare(campaign.as_ref(), &interrupt, reduces)?;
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
    fn prepare(
        &self,
        campaign: Option<&Campaign>,
        interrupt: &Arc<AtomicBool>,
        saves: bool,
    ) -> Result<(), String> {
        if saves {
            self.can_save()?;
        }
        let (Some(line), Some(campaign)) = (&self.allocator_cmd, campaign) else { return Ok(()) };
        // The plainest case is the least likely to keep the allocator for the whole timeout.
        let plainest = campaign.clone().features(Features::NONE).generate(0);
        plainest.or_else(|| campaign.generate(0)).map_or(
            Ok(()),
            |Case { machine, body, .. }| {
                External::new(line, self.protocol, interrupt, self.timeout)
                    .can_start(&machine, &body)
            },
        )
    }

    pub fn can_save(&self) -> Result<(), String> {
        let nearest = self.out.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        tempfile::tempfile_in(nearest).map(drop).map_err(|error| self.cannot_save(&error))
    }

    pub fn cannot_save(&self, error: &std::io::Error) -> String {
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
            .timeout(self.timeout)
            .max_findings(self.max_findings.into());
        let algorithm = self.algorithm.as_deref().and_then(Algorithm::from_name);
        let observe = |event: regproof_fuzz::Event<'_>| reporter.observe(event);
        let (protocol, interrupt, limit) = (self.protocol, interrupt.clone(), self.timeout);
        let summary = match self.allocator_cmd.clone() {
            Some(line) => {
                campaign.run(move || External::new(&line, protocol, &interrupt, limit), observe)
            }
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
