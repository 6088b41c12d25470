//! The libraries' errors as diagnostics.

use crate::diagnostic::Diagnostic;
use crate::source::Source;
use crate::words::count;
use regproof_checker::{CheckError, ErrorKind, Site, Step};
use regproof_exec::{Failure, Report};
use regproof_lir::text::Unit;
use regproof_lir::{Changed, InvalidFunction, Place, Problem};
use regproof_view::explain::{arrival, cause, headline, is_verdict, other, passage};
use std::fmt::Display;
use std::ops::Range;

/// A longer path is shown as its two ends.
const WHOLE_PATH: usize = 24;
const STEPS_AT_END: usize = 4;

pub fn titled(unit: &Unit, message: impl Display) -> String {
    format!("in `{}`: {message}", unit.body.name())
}

/// An error about a function as a whole.
pub fn bad_function<'s>(source: &'s Source, unit: &Unit, cause: impl Display) -> Diagnostic<'s> {
    Diagnostic::bad_input(titled(unit, cause)).places(source, unit, [])
}

pub fn invalid<'s>(source: &'s Source, unit: &Unit, error: &InvalidFunction) -> Diagnostic<'s> {
    let related = error.related().map(|(place, how)| (place, how.into()));
    let labels = [(error.place(), String::new())].into_iter().chain(related);
    let diagnostic = Diagnostic::bad_input(titled(unit, error.message(&unit.body)));
    let diagnostic = diagnostic.places(source, unit, labels);
    if matches!(error.problem(), Problem::Redefined | Problem::NotDominated)
        && unit.allocation.is_some()
    {
        return diagnostic
            .help("`regproof check --non-ssa` judges a function that is not in SSA form");
    }
    diagnostic
}

pub fn changed<'s>(
    (source, unit): (&'s Source, &Unit),
    (original_source, original): (&'s Source, &Unit),
    change: &Changed,
) -> Diagnostic<'s> {
    let diagnostic = Diagnostic::wrong(titled(unit, change)).rule("unchanged");
    let diagnostic = diagnostic.places(source, unit, [(change.place, String::new())]);
    match change.original {
        Some(place) => {
            diagnostic.places(original_source, original, [(place, "the original".into())])
        }
        None => diagnostic,
    }
}

pub fn rejected<'s>(source: &'s Source, unit: &Unit, error: &CheckError) -> Diagnostic<'s> {
    if let Some(diagnostic) = no_verdict(unit, error.kind()) {
        return diagnostic.places(source, unit, []);
    }
    let diagnostic = match error.read() {
        Some(read) => broken_read(source, unit, error, read),
        None => broken_rule(source, unit, error),
    };
    diagnostic.rule(error.kind().rule())
}

/// The check was left undone, so the allocation is neither accepted nor wrong.
fn no_verdict(unit: &Unit, kind: ErrorKind) -> Option<Diagnostic<'static>> {
    let title = titled(unit, format!("the checker reached no verdict: {}", kind.description()));
    let help = "the allocation may be right or wrong; `regproof run --no-check` executes it";
    (!is_verdict(kind)).then(|| Diagnostic::bad_input(title).help(help))
}

fn broken_rule<'s>(source: &'s Source, unit: &Unit, error: &CheckError) -> Diagnostic<'s> {
    let other = error.other().map(|site| (site.into(), other(error).into()));
    let title = titled(unit, headline(unit, error));
    let diagnostic = match error.is_malformed_function() {
        true => Diagnostic::bad_input(title),
        false => Diagnostic::wrong(title),
    };
    let place = match (error.kind(), error.site(), error.value()) {
        // The checker has no site for a `derived` line.
        (ErrorKind::BaseShape, Site::Function, Some(value)) => Place::Base(value),
        (_, site, _) => site.into(),
    };
    diagnostic.places(source, unit, [(place, cause(unit, error))].into_iter().chain(other))
}

/// The use, what broke it, and the path between them, numbered in the order in which they run.
fn broken_read<'s>(
    source: &'s Source,
    unit: &Unit,
    error: &CheckError,
    read: Step,
) -> Diagnostic<'s> {
    let body = &unit.body;
    let is_entry = |step: &&Step| matches!(step.site, Site::Block(_) | Site::Edge(..));
    let (entered, events): (Vec<&Step>, Vec<&Step>) = error.path().iter().partition(is_entry);
    let title = titled(unit, headline(unit, error));
    let mut labels = vec![
        (read.site.into(), format!("({}) {}", events.len() + 2, arrival(unit, read))),
        (error.site().into(), format!("(1) {}", cause(unit, error))),
    ];
    let hidden = middle(events.len());
    for (number, step) in events.iter().enumerate().filter(|(number, _)| !hidden.contains(number)) {
        labels.push((step.site.into(), format!("({}) {}", number + 2, passage(unit, step))));
    }
    let mut diagnostic = Diagnostic::wrong(title).places(source, unit, labels);
    if !hidden.is_empty() {
        diagnostic =
            diagnostic.note(format!("not shown: {} in between", count(hidden.len(), "step")));
    }
    let mut blocks: Vec<String> = entered.iter().map(|step| step.site.describe(body)).collect();
    if !middle(blocks.len()).is_empty() {
        blocks.splice(middle(blocks.len()), ["...".into()]);
    }
    match blocks.is_empty() {
        true => diagnostic,
        false => diagnostic.note(format!("from (1), the path enters {}", blocks.join(", "))),
    }
}

/// Those of `length` steps that are left out.
fn middle(length: usize) -> Range<usize> {
    if length <= WHOLE_PATH { 0..0 } else { STEPS_AT_END..length - STEPS_AT_END }
}

pub fn differed<'s>(
    source: &'s Source,
    unit: &Unit,
    report: &Report,
    failure: &Failure,
) -> Diagnostic<'s> {
    let Unit { machine, body, .. } = unit;
    let executor = report.executor.name();
    let summary = match failure {
        Failure::Difference(_) => {
            format!("{executor} execution differs from the unallocated function")
        }
        Failure::Malformed(_) => "the allocation cannot be executed".into(),
        _ => format!("{executor} execution did not finish"),
    };
    let label: (Place, String) = (failure.place(), String::new());
    Diagnostic::wrong(titled(unit, summary))
        .rule("execution")
        .places(source, unit, [label])
        .note(failure.display(machine, body).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::Status;

    #[test]
    fn no_verdict_is_neither_success_nor_a_wrong_allocation() {
        let module = regproof_lir::text::parse("function f for x64 {\nb0:\n\"exit\"\n}").unwrap();
        for &kind in ErrorKind::ALL {
            let status = no_verdict(&module.functions[0], kind).map(|it| it.status);
            assert_eq!(status, (kind.rule() == "none").then_some(Status::BadInput), "{kind:?}");
        }
    }
}
