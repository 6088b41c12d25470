//! The first algorithm on programs that no heuristic was tuned on or chosen by.

use super::corpus::{Corpus, frame_bytes, overhead};
use crate::report::{Report, Table, geometric_mean, targets};
use crate::{Input, Plan, tools};
use regproof_bench::Fallible;
use regproof_bench::Subject::{Checked, Ion, Ours};
use std::path::PathBuf;
use std::process::Command;

/// Has `ci/wasmtime` fetch and lower the programs, and returns their folder.
pub fn build() -> Fallible<PathBuf> {
    let checkout = regproof_samples::checkout();
    let folder = checkout.join("target/wasmtime/unseen");
    tools::output(Command::new(checkout.join("ci/wasmtime")).arg("unseen").arg(&folder), "")?;
    Ok(folder)
}

pub fn measure(inputs: &[Input], plan: &Plan, report: &mut Report) -> Fallible<()> {
    let (ours, checked) = (Ours(plan.algorithms[0]), Checked(plan.algorithms[0]));
    let corpus = Corpus::measure(inputs, &[ours, checked, Ion], plan.runs)?;
    let (times, checked_times) = (corpus.times(ours, Ion), corpus.times(checked, Ion));
    let table = Table::new("file", corpus.rows())
        .figures("instructions", 0, corpus.each(|file| file.cost(Ion).instructions as f64))
        .ratios("time/ion", &times)
        .ratios("with check/ion", &checked_times)
        .ratios("overhead/ion", &corpus.costs(ours, Ion, overhead))
        .ratios("frames/ion", &corpus.costs(ours, Ion, frame_bytes));
    report.table("Unseen programs", table);
    report.reach(targets::UNSEEN_TIME, geometric_mean(&times));
    report.reach(targets::UNSEEN_CHECKED_TIME, geometric_mean(&checked_times));
    Ok(())
}
