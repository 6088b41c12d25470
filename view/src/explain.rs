//! The words for each step of a checker's error, which the page and the command line share.

use regproof_checker::{CheckError, ErrorKind, Site, Step};
use regproof_lir::{Location, Names, Value, text::Unit};

/// Whether an error of this kind says anything about the function or its allocation.
pub fn is_verdict(kind: ErrorKind) -> bool {
    !matches!(kind, ErrorKind::Uncertified | ErrorKind::Cancelled)
}

/// What to say at the other site of an error that has two.
pub fn other(error: &CheckError) -> &'static str {
    match error.kind() {
        ErrorKind::NotSaved => "the caller gets it back here",
        ErrorKind::SecondReturn => "the second return may come from here",
        ErrorKind::UndeclaredArgument => "this entry does not declare it",
        ErrorKind::NotConsecutive => "it must follow this",
        _ => "it conflicts with this",
    }
}

/// What is wrong, in one sentence.
pub fn headline(unit: &Unit, error: &CheckError) -> String {
    let Some(read) = error.read() else { return error.kind().description().into() };
    let (value, at) = names(unit, read.value, read.location);
    format!("{value} is not in {at} when it is read")
}

/// What to say at the site of `error`.
pub fn cause(unit: &Unit, error: &CheckError) -> String {
    let Unit { machine, body, .. } = unit;
    if let Some(read) = error.read() {
        let at = error.location().unwrap_or(read.location);
        let (value, at) = names(unit, error.value().unwrap_or(read.value), at);
        return format!("{value} is needed in {at}, but {}", error.kind().description());
    }
    match (error.value().map(|value| body.value_name(value)), error.location()) {
        (Some(value), Some(Location::None)) => format!("{value} has no location"),
        (Some(value), Some(at)) => format!("{value} in {}", body.location_name(machine, at)),
        (None, Some(at)) => body.location_name(machine, at),
        (value, None) => value.unwrap_or_default(),
    }
}

/// What to say at a move, a phi or a copy on the path of an error.
pub fn passage(unit: &Unit, step: &Step) -> String {
    let (value, at) = names(unit, step.value, step.location);
    match step.site {
        Site::Move(..) => format!("this passes it on to {at}"),
        _ => format!("{at} is now taken to hold {value}"),
    }
}

/// What to say at the read that does not find its value.
pub fn arrival(unit: &Unit, read: Step) -> String {
    let (value, at) = names(unit, read.value, read.location);
    format!("{value} is read from {at}")
}

fn names(unit: &Unit, value: Value, at: Location) -> (String, String) {
    (unit.body.value_name(value), unit.body.location_name(&unit.machine, at))
}
