//! The libraries' errors as diagnostics.

use crate::diagnostic::Diagnostic;
use crate::source::Source;
use crate::words::count;
use regproof_checker::{CheckError, ErrorKind, Remark, RemarkKind, Site};
use regproof_exec::{Failure, Report};
use regproof_lir::text::Unit;
use regproof_lir::{Changed, InvalidFunction, Place, Problem};
use std::fmt::Display;
use std::ops::Range;

/// A longer path is shown as its two ends.
const WHOLE_PATH: usize = 26;
const STEPS_AT_END: usize = 5;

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

/// The first fault of `error`.
pub fn rejected<'s>(source: &'s Source, unit: &Unit, error: &CheckError) -> Diagnostic<'s> {
    if let Some(diagnostic) = no_verdict(unit, error.kind()) {
        return diagnostic.places(source, unit, []);
    }
    let diagnostic = match error.read() {
        Some(_) => broken_read(source, unit, error),
        None => broken_rule(source, unit, error),
    };
    diagnostic.rule(error.kind().rule())
}

/// The check was left undone, so the allocation is neither accepted nor wrong.
fn no_verdict(unit: &Unit, kind: ErrorKind) -> Option<Diagnostic<'static>> {
    let title = titled(unit, format!("the checker reached no verdict: {}", kind.description()));
    let help = "the allocation may be right or wrong; `regproof run --no-check` executes it";
    (!kind.is_verdict()).then(|| Diagnostic::bad_input(title).help(help))
}

fn broken_rule<'s>(source: &'s Source, unit: &Unit, error: &CheckError) -> Diagnostic<'s> {
    let title = titled(unit, error.headline(&unit.machine, &unit.body));
    let diagnostic = match error.is_malformed_function() {
        true => Diagnostic::bad_input(title),
        false => Diagnostic::wrong(title),
    };
    let label = |Remark { site, value, text, .. }| match (error.kind(), site, value) {
        // The checker has no site for a `derived` line.
        (ErrorKind::BaseShape, Site::Function, Some(value)) => (Place::Base(value), text),
        _ => (site.into(), text),
    };
    diagnostic.places(source, unit, error.remarks(&unit.machine, &unit.body).into_iter().map(label))
}

/// The use, what broke it, and the path between them, numbered in the order in which they run.
fn broken_read<'s>(source: &'s Source, unit: &Unit, error: &CheckError) -> Diagnostic<'s> {
    let Unit { machine, body, .. } = unit;
    let mut steps = error.remarks(machine, body);
    let other = steps.pop_if(|it| it.kind == RemarkKind::Other);
    let entered = Vec::from_iter(steps.extract_if(.., |it| it.kind == RemarkKind::Enter));
    let hidden = middle(steps.len());
    let shown = steps.iter().enumerate().filter(|(number, _)| !hidden.contains(number));
    let mut labels =
        Vec::from_iter(shown.map(|(at, it)| (it.site.into(), format!("({}) {}", at + 1, it.text))));
    // The read is the main label.
    labels.rotate_right(1);
    labels.extend(other.map(|it| (it.site.into(), it.text)));
    let title = titled(unit, error.headline(machine, body));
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
