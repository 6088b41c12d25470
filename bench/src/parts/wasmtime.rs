//! The figures from inside Wasmtime, which a script of their own measures.

use crate::report::{Report, Target, targets};
use crate::tools;
use regproof_bench::Fallible;
use std::path::Path;
use std::process::Command;

/// The script prints a line `figure NAME NUMBER` for each of these.
const FIGURES: [(&str, Target); 5] = [
    ("run-time", targets::RUN_TIME),
    ("run-time-worst", targets::WORST_RUN_TIME),
    ("programs", targets::PROGRAMS),
    ("compile-time", targets::COMPILE_TIME),
    ("code-size", targets::CODE_SIZE),
];

/// Runs the script, unless its output is `saved`.
pub fn measure(saved: Option<&Path>, report: &mut Report) -> Fallible<()> {
    let output = match saved {
        Some(path) => {
            regproof_samples::read(path).map_err(|e| format!("{}: {e}", path.display()))?
        }
        None => {
            let script = regproof_samples::checkout().join("ci/wasmtime");
            tools::output(Command::new(script).arg("bench"), "")?
        }
    };
    eprint!("{output}");
    for (name, target) in FIGURES {
        let start = format!("figure {name} ");
        let figure = output.lines().find_map(|line| line.strip_prefix(&start)?.trim().parse().ok());
        report.reach(target, figure.ok_or(format!("`ci/wasmtime bench` gave no `{start}N`"))?);
    }
    Ok(())
}
