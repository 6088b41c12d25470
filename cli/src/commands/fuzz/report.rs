//! Showing a campaign: its progress, its findings and its totals.

use super::command::Protocol;
use super::junit;
use super::options::{DEFAULT_TIMEOUT, Testing};
use crate::diagnostic::{Diagnostic, Status};
use crate::output::{Output, Sink};
use crate::session::Session;
use crate::source::{Source, is_standard};
use crate::words::{count, printable, quoted};
use crate::{explain, json};
use clap::ValueEnum;
use indicatif::ProgressBar;
use regproof_fuzz::{Census, Event, Fault, FaultKind, Feature, Finding, Reason, Summary};
use regproof_lir::text;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

/// Where standard error is no terminal, as in a CI log, progress is a line this often.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub struct Reporter<'r> {
    pub session: &'r mut Session,
    testing: &'r Testing,
    pub seed: Option<u64>,
    junit: Option<Output>,
    progress: ProgressBar,
    next_log: Duration,
    /// For each finding, the command that replays it.
    replays: Vec<Option<String>>,
}

impl<'r> Reporter<'r> {
    /// `None` if the JUnit report cannot be written, or would replace one of `inputs`.
    pub fn new(session: &'r mut Session, testing: &'r Testing, inputs: &[PathBuf]) -> Option<Self> {
        let junit = match testing.junit.as_deref() {
            Some(path) if is_standard(path) && session.settings.json => {
                let diagnostic = Diagnostic::bad_input("--json leaves no room for the report");
                return session.fail(diagnostic.help("name a file for it: --junit report.xml"));
            }
            Some(path) => Some(session.output(Some(path), inputs)?),
            None => None,
        };
        let (progress, next_log, replays) = (ProgressBar::new_spinner(), LOG_INTERVAL, Vec::new());
        Some(Self { session, testing, seed: None, junit, progress, next_log, replays })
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
            Event::Found(finding) => self.found(finding, None),
            _ => {}
        }
    }

    /// `allocated_by` is for a finding whose allocation was given. It needs no allocator to replay.
    pub fn found(&mut self, finding: &Finding, allocated_by: Option<&str>) {
        let allocator = allocated_by.map_or_else(|| self.testing.allocator(), String::from);
        let Finding { case, fault, path, answer_path, .. } = finding;
        let [path, answer_path] =
            [path, answer_path].map(|path| path.as_ref().map(|path| path.display().to_string()));
        let replay = match allocated_by.is_some() {
            true => answer_path.as_ref().map(|path| format!("regproof run {}", quoted(path))),
            false => path.as_ref().map(|path| self.replay(path)),
        };
        let name = answer_path.clone().unwrap_or("<answer>".into());
        let answer = Source::new(name, fault.answer.clone().unwrap_or_default());
        let mut diagnostic = diagnose(&answer, case.body.name(), fault);
        if let (Some(path), Some(replay)) = (&path, &replay) {
            let lines = count(finding.cases().lines().count(), "line");
            diagnostic = diagnostic.note(format!("the case, of {lines}, is in {path}"));
            diagnostic = diagnostic.help(format!("replay it with: {replay}"));
        }
        let object = json::Finding {
            function: case.body.name(),
            ok: false,
            kind: fault.kind.name(),
            signature: &fault.signature,
            diagnosis: &fault.diagnosis,
            file: path,
            answer: answer_path,
            replay: replay.as_deref(),
            allocator,
            seed: self.seed,
        };
        self.progress.suspend(|| {
            self.session.show(&diagnostic);
            self.session.print_json(&object);
        });
        self.replays.push(replay);
    }

    fn replay(&self, path: &str) -> String {
        let Testing { allocator_cmd, protocol, algorithm, timeout, .. } = self.testing;
        let mut line = String::from("regproof fuzz");
        if let Some(command) = allocator_cmd {
            line += &format!(" --allocator-cmd {}", quoted(command));
            let named = protocol.to_possible_value().filter(|_| *protocol != Protocol::default());
            line.extend(named.map(|name| format!(" --protocol {}", name.get_name())));
        } else if let Some(algorithm) = algorithm {
            line += &format!(" --algorithm {algorithm}");
        }
        if timeout.as_secs_f64().to_string() != DEFAULT_TIMEOUT {
            line += &format!(" --timeout {}", timeout.as_secs_f64());
        }
        format!("{line} --replay {}", quoted(path))
    }

    pub fn finish(mut self, summary: &Summary) {
        self.progress.finish_and_clear();
        let Summary { census, failures, declined, findings, elapsed, interrupted, .. } = summary;
        let line = if *interrupted { "interrupted after " } else { "" }.to_owned();
        let line = format!("{}{line}{}\n", declined.display(census), totals(summary));
        // A report on standard output must be all that is there, or it is no XML.
        if self.junit.as_ref().is_some_and(|junit| junit.sink == Sink::Stdout) {
            self.session.eprint(&line);
        } else {
            self.session.say(&line);
        }
        let mut errors = self.session.errors().to_vec();
        if *interrupted {
            let title = match census.cases() {
                0 => "the run was interrupted before any case was judged",
                _ => "the run was interrupted before its work was done",
            };
            errors.push(title.into());
            // A finding is a verdict, however early the run ends, so its status stands.
            if findings.is_empty() {
                self.session.fail::<()>(Diagnostic::bad_input(title));
            }
        }
        let help = "keep to what it supports with --machine, --like, --only or --without";
        if census.cases() == 0 && !interrupted {
            let title = "the allocator declined every case, so nothing was judged";
            errors.push(title.into());
            self.session.fail::<()>(Diagnostic::bad_input(title).help(help));
        } else if declined.census.cases() > census.cases() {
            self.session.show(&Diagnostic::warning("the allocator declined most cases").help(help));
        }
        self.write_junit(summary, &errors);
        let ok = self.session.status() == Status::Fine && summary.passed();
        let tested = json::Tested {
            failures: *failures,
            declined: declined.census.cases(),
            reasons: declined.reasons.iter().map(reason).collect(),
            findings: findings.len(),
            seconds: elapsed.as_secs_f64(),
            interrupted: *interrupted,
            allocator: &summary.allocator,
            seed: summary.seed,
        };
        self.session.print_json(&last_object(ok, census, Some(tested)));
    }

    /// Ends a run that has no totals. It still gets a report, lest an earlier run's be read for it.
    pub fn give_up(mut self, error: Option<String>) {
        self.progress.finish_and_clear();
        if let Some(error) = error {
            self.session.fail::<()>(Diagnostic::bad_input(printable(&error)));
        }
        let mut summary = Summary::default();
        (summary.allocator, summary.seed) = (self.testing.allocator(), self.seed);
        let errors = self.session.errors().to_vec();
        self.write_junit(&summary, &errors);
    }

    fn write_junit(&mut self, summary: &Summary, errors: &[String]) {
        if let Some(output) = &self.junit {
            self.session.write(output, &[junit::report(summary, &self.replays, errors)]);
        }
    }
}

pub fn census(session: &mut Session, census: &Census) {
    session.say(&census.to_string());
    session.print_json(&last_object(true, census, None));
}

fn reason(Reason { text, cases, shared, .. }: &Reason) -> json::Reason<'_> {
    json::Reason { reason: text, cases: *cases, shared: shared.iter().map(Feature::name).collect() }
}

fn last_object<'a>(
    ok: bool,
    census: &Census,
    tested: Option<json::Tested<'a>>,
) -> json::Totals<'a> {
    let count = |&feature: &Feature| (feature.name().into(), census.count(feature).into());
    let features = Feature::ALL.iter().map(count).collect();
    json::Totals { function: (), ok, cases: census.cases(), tested, features }
}

fn totals(summary: &Summary) -> String {
    let Summary { census, failures, findings, reducing, elapsed, .. } = summary;
    let mut cases =
        format!("{} in {:.1} s", count(census.cases() as usize, "case"), elapsed.as_secs_f64());
    let declined = summary.declined.census.cases();
    cases.extend((declined > 0).then(|| format!(", and {declined} declined")));
    let outcome = match (failures, reducing) {
        (0, _) => format!("{cases}: no findings"),
        (_, 0) => {
            format!("{cases}: {failures} failed, {}", count(findings.len(), "distinct finding"))
        }
        _ => format!(
            "{cases}: {failures} failed, {} reduced, {reducing} being reduced",
            findings.len()
        ),
    };
    let seed = summary.seed.map_or(String::new(), |seed| format!("; seed {seed}"));
    format!("{outcome} (allocator: {}{seed})", printable(&summary.allocator))
}

/// Points into the allocator's answer where that shows the fault.
fn diagnose<'s>(answer: &'s Source, function: &str, fault: &Fault) -> Diagnostic<'s> {
    let shown = match (fault.kind, text::parse(&answer.text)) {
        (FaultKind::Wrong, Ok(module)) => module.functions.first().and_then(|unit| {
            let verdict =
                regproof_checker::check(&unit.machine, &unit.body, unit.allocation.as_ref()?);
            Some(explain::rejected(answer, unit, &verdict.err()?))
        }),
        (FaultKind::Unreadable, Err(error)) if !regproof_json::is_json(&answer.text) => {
            let title = format!("in `{function}`: the allocator's answer cannot be read");
            let label = (error.span(), error.message().into());
            Some(Diagnostic::wrong(title).rule(fault.kind.name()).spans(answer, [label]))
        }
        _ => None,
    };
    let (first, rest) = fault.diagnosis.split_once('\n').unwrap_or((&fault.diagnosis, ""));
    let diagnostic = shown.unwrap_or_else(|| {
        let title = printable(&format!("the allocator fails on `{function}`: {first}"));
        Diagnostic::wrong(title).rule(fault.kind.name())
    });
    if rest.is_empty() { diagnostic } else { diagnostic.note(rest) }
}
