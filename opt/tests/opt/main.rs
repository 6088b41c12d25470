//! Each pass, before and after. The fuzz target `opt` and the proofs of the rules test the rest.

mod bits;
mod flags;
mod growth;
mod gvn;
mod local;
mod sink;
mod whole;

use regproof_lir::text::{self, Unit};
use regproof_opt::{Options, Pass, optimize};

/// The function for `x64` whose lines are between the bars of `lines`. It may start with labels
/// and `b0:`. A source with a `function` line is taken as it is.
fn parse(lines: &str) -> Unit {
    let body = lines.replace('|', "\n");
    let entry = if body.contains("b0:") { "" } else { "b0:\n" };
    let source = match body.contains("function ") {
        true => body,
        false => format!("function f for x64 {{\n{entry}{body}\n}}"),
    };
    text::parse(&source).unwrap_or_else(|error| panic!("{error} in\n{source}")).functions.remove(0)
}

fn print(unit: &Unit) -> String {
    text::print(&unit.machine, &unit.body, None)
}

/// Functions whose names start with `exact` are promised to resume exactly.
fn optimized(passes: &[Pass], unit: &Unit) -> String {
    let options = Options::new().passes(passes).exact(&|name| name.starts_with("exact"));
    text::print(&unit.machine, &optimize(&unit.machine, &unit.body, &options).unwrap(), None)
}

fn without_labels(text: &str) -> String {
    text.split_inclusive('\n').filter(|line| !line.trim().starts_with("label ")).collect()
}

/// The passes turn `before` into `after`, and do so too with a label on every value.
#[track_caller]
fn turns(passes: &[Pass], before: &str, after: &str) {
    let (before, after) = (parse(before), print(&parse(after)));
    let found = optimized(passes, &before);
    assert!(found == after, "found\n{found}\nand not\n{after}");

    let source = print(&before);
    let outputs = source.split_whitespace().filter_map(|word| word.split_once(':'));
    let outputs = outputs.map(|(name, _)| name).filter(|name| name.starts_with('v'));
    let labels: String = outputs.map(|value| format!("label of.{value} = {value}\n")).collect();
    let labelled = parse(&source.replacen("b0:", &format!("{labels}b0:"), 1));
    assert_eq!(without_labels(&optimized(passes, &labelled)), without_labels(&after));
}

#[track_caller]
fn keeps(passes: &[Pass], function: &str) {
    turns(passes, function, function);
}
