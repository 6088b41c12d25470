//! Showing a campaign: its progress, its findings and its totals.

use super::junit;
use super::testing::{DEFAULT_TIMEOUT, Testing};
use crate::diagnostic::{Diagnostic, Status};
use crate::explain;
use crate::session::Session;
use crate::source::Source;
use crate::words::{count, printable, quoted};
use indicatif::ProgressBar;
use regproof_fuzz::{Census, Event, Fault, FaultKind, Feature, Finding, Summary};
use regproof_lir::text;
use serde_json::{Map, Value, json};
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

/// Where standard error is no terminal, as in a CI log, progress is a line this often.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub struct Reporter<'r> {
    session: &'r mut Session,
    testing: &'r Testing,
    progress: ProgressBar,
    next_log: Duration,
    /// For each finding, the command that replays it.
    replays: Vec<Option<String>>,
}

impl<'r> Reporter<'r> {
    pub fn new(session: &'r mut Session, testing: &'r Testing) -> Self {
        let progress = ProgressBar::new_spinner();
        Self { session, testing, progress, next_log: LOG_INTERVAL, replays: Vec::new() }
    }

    pub fn jobs(&self) -> Option<usize> {
        self.session.settings.jobs.map(usize::from)
    }

    pub fn observe(&mut self, event: Event<'_>) {
        match event {
            Event::Progress(summary) if io::stderr().is_terminal() => {
                self.progress.set_message(totals(summary));
                self.progress.tick();
            }
            Event::Progress(summary) if summary.elapsed >= self.next_log => {
                self.next_log = summary.elapsed + LOG_INTERVAL;
                _ = writeln!(io::stderr(), "{}", totals(summary));
            }
            Event::Found(finding) => self.found(finding, false),
            _ => {}
        }
    }

    /// A finding that `is_allocated` needs no allocator to replay.
    pub fn found(&mut self, finding: &Finding, is_allocated: bool) {
        let Finding { case, fault, path, answer_path, .. } = finding;
        let [path, answer_path] =
            [path, answer_path].map(|path| path.as_ref().map(|path| path.display().to_string()));
        let replay = match is_allocated {
            true => answer_path.as_ref().map(|path| format!("regproof run {}", quoted(path))),
            false => path.as_ref().map(|path| self.replay(path)),
        };
        let name = answer_path.clone().unwrap_or("<answer>".into());
        let answer = Source::new(name, fault.answer.clone().unwrap_or_default());
        let mut diagnostic = diagnose(&answer, case.body.name(), fault);
        if let (Some(path), Some(replay)) = (&path, &replay) {
            let lines = count(case.to_string().lines().count(), "line");
            diagnostic = diagnostic.note(format!("the case, of {lines}, is in {path}"));
            diagnostic = diagnostic.help(format!("replay it with: {replay}"));
        }
        let object = json!({
            "function": case.body.name(), "ok": false, "kind": fault.kind.name(),
            "signature": fault.signature, "diagnosis": fault.diagnosis,
            "file": path, "answer": answer_path, "replay": replay,
        });
        self.progress.suspend(|| {
            self.session.show(&diagnostic);
            self.session.print_json(&object);
        });
        self.replays.push(replay);
    }

    fn replay(&self, path: &str) -> String {
        let Testing { allocator_cmd, algorithm, timeout, .. } = self.testing;
        let mut line = String::from("regproof fuzz");
        if let Some(command) = allocator_cmd {
            line += &format!(" --allocator-cmd {}", quoted(command));
        } else if let Some(algorithm) = algorithm {
            line += &format!(" --algorithm {}", algorithm.name());
        }
        if timeout.as_secs_f64().to_string() != DEFAULT_TIMEOUT {
            line += &format!(" --timeout {}", timeout.as_secs_f64());
        }
        format!("{line} --replay {}", quoted(path))
    }

    pub fn finish(self, summary: Result<Summary, String>, is_interrupted: bool) {
        self.progress.finish_and_clear();
        let Self { session, testing, replays, .. } = self;
        let summary = summary.map_err(|error| Diagnostic::bad_input(printable(&error)));
        let Some(summary) = summary.map_or_else(|error| session.fail(error), Some) else { return };
        session.say(&format!(
            "{}{}\n",
            if is_interrupted { "interrupted after " } else { "" },
            totals(&summary)
        ));
        if let Some(path) = &testing.junit {
            session.write(Some(path), &[junit::report(&summary, &replays)]);
        }
        if summary.census.cases() == 0 {
            session.fail::<()>(Diagnostic::bad_input("the run ended before any case was judged"));
        }
        let ok = session.status() == Status::Fine && summary.failures == 0;
        session.print_json(&json!({
            "function": null, "ok": ok, "cases": summary.census.cases(),
            "failures": summary.failures, "findings": summary.findings.len(),
            "seconds": summary.elapsed.as_secs_f64(), "interrupted": is_interrupted,
            "features": counts(&summary.census),
        }));
    }
}

pub fn census(session: &mut Session, census: &Census) {
    session.say(&census.to_string());
    session.print_json(
        &json!({ "function": null, "ok": true, "cases": census.cases(), "features": counts(census) }),
    );
}

fn counts(census: &Census) -> Map<String, Value> {
    Feature::ALL
        .iter()
        .map(|&feature| (feature.name().into(), census.count(feature).into()))
        .collect()
}

fn totals(summary: &Summary) -> String {
    let Summary { census, failures, findings, reducing, elapsed, .. } = summary;
    let cases =
        format!("{} in {:.1} s", count(census.cases() as usize, "case"), elapsed.as_secs_f64());
    match (failures, reducing) {
        (0, _) => format!("{cases}: no findings"),
        (_, 0) => {
            format!("{cases}: {failures} failed, {}", count(findings.len(), "distinct finding"))
        }
        _ => format!(
            "{cases}: {failures} failed, {} reduced, {reducing} being reduced",
            findings.len()
        ),
    }
}

/// Points into the allocator's answer where that shows the fault.
fn diagnose<'s>(answer: &'s Source, function: &str, fault: &Fault) -> Diagnostic<'s> {
    let shown = match (fault.kind, text::parse(&answer.text)) {
        (FaultKind::Wrong, Ok(module)) => module.functions.first().and_then(|unit| {
            let verdict =
                regproof_checker::check(&unit.machine, &unit.body, unit.allocation.as_ref()?);
            Some(explain::rejected(answer, unit, &verdict.err()?))
        }),
        (FaultKind::Unreadable, Err(error)) => {
            let title = format!("in `{function}`: the allocator's answer cannot be read");
            let label = (error.span(), error.message().into());
            Some(Diagnostic::wrong(title).rule(fault.kind.name()).spans(answer, [label]))
        }
        _ => None,
    };
    shown.unwrap_or_else(|| {
        let (first, rest) = fault.diagnosis.split_once('\n').unwrap_or((&fault.diagnosis, ""));
        let title = printable(&format!("the allocator fails on `{function}`: {first}"));
        let diagnostic = Diagnostic::wrong(title).rule(fault.kind.name());
        if rest.is_empty() { diagnostic } else { diagnostic.note(rest) }
    })
}
