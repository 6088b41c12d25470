//! The libraries' errors as diagnostics.

use crate::diagnostic::Diagnostic;
use crate::output::count;
use crate::source::Source;
use regproof_checker::{CheckError, Site, Step};
use regproof_exec::{Failure, Report};
use regproof_lir::text::Unit;
use regproof_lir::{Changed, InvalidFunction, Location, Names, Place, Problem};
use std::fmt::Display;
use std::ops::Range;

/// A longer path is shown as its two ends.
const STEPS_SHOWN: usize = 8;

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
    let diagnostic = match error.read() {
        Some(read) => broken_read(source, unit, error, read),
        None => broken_rule(source, unit, error),
    };
    diagnostic.rule(error.kind().rule())
}

fn broken_rule<'s>(source: &'s Source, unit: &Unit, error: &CheckError) -> Diagnostic<'s> {
    let Unit { machine, body, .. } = unit;
    let value = error.value().map(|value| body.value_name(value));
    let label = match (value, error.location()) {
        (Some(value), Some(Location::None)) => format!("{value} has no location"),
        (Some(value), Some(at)) => format!("{value} in {}", body.location_name(machine, at)),
        (None, Some(at)) => body.location_name(machine, at),
        (value, None) => value.unwrap_or_default(),
    };
    let other = error.other().map(|site| (site.into(), "it conflicts with this".into()));
    let title = titled(unit, error.kind().description());
    let diagnostic = match error.is_malformed_function() {
        true => Diagnostic::bad_input(title),
        false => Diagnostic::wrong(title),
    };
    diagnostic.places(source, unit, [(error.site().into(), label)].into_iter().chain(other))
}

/// The use, what broke it, and the path between them, numbered in the order in which they run.
fn broken_read<'s>(
    source: &'s Source,
    unit: &Unit,
    error: &CheckError,
    read: Step,
) -> Diagnostic<'s> {
    let Unit { machine, body, .. } = unit;
    let names = |value, at| (body.value_name(value), body.location_name(machine, at));
    let is_entry = |step: &&Step| matches!(step.site, Site::Block(_) | Site::Edge(..));
    let (entered, events): (Vec<&Step>, Vec<&Step>) = error.path().iter().partition(is_entry);

    let (value, at) = names(read.value, read.location);
    let title = titled(unit, format!("{value} is not in {at} when it is read"));
    let mut labels =
        vec![(read.site.into(), format!("({}) {value} is read from {at}", events.len() + 2))];

    let (value, at) =
        names(error.value().unwrap_or(read.value), error.location().unwrap_or(read.location));
    let cause = error.kind().description();
    labels.push((error.site().into(), format!("(1) {value} is needed in {at}, but {cause}")));

    let hidden = middle(events.len());
    for (number, step) in events.iter().enumerate().filter(|(number, _)| !hidden.contains(number)) {
        let (value, at) = names(step.value, step.location);
        let event = match step.site {
            Site::Move(..) => format!("this passes it on to {at}"),
            _ => format!("{at} is now taken to hold {value}"),
        };
        labels.push((step.site.into(), format!("({}) {event}", number + 2)));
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
    STEPS_SHOWN / 2..length.saturating_sub(STEPS_SHOWN / 2)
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
