//! Execution under the synthetic meaning, and the parts that native code is made and run with.

mod cases;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod child;
mod garbage;
mod growth;
mod machines;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod moves;

use regproof_exec::{Executor, Options, Report, Runner};
use regproof_lir::text::{self, Unit};

const PLANTED: &str = include_str!("../cases/x64.lir");
const MODEL: &str = include_str!("../cases/model.lir");

fn units(source: &str) -> Vec<Unit> {
    text::parse(source).expect("the test's text is well formed").functions
}

fn run(runner: &mut Runner, unit: &Unit, options: &Options) -> Report {
    let allocation = unit.allocation.as_ref().expect("the function is allocated");
    let report = runner.compare(&unit.machine, &unit.body, allocation, options);
    report.unwrap_or_else(|error| panic!("{}: {error}", unit.body.name()))
}

/// The interpreter, and the default, which is native where it can be.
fn both_executors() -> [Options; 2] {
    [Options::new().executor(Executor::Interpreted), Options::new()]
}

fn message(unit: &Unit, report: &Report) -> String {
    let failure = report.failure.as_ref();
    failure.map_or("ok".into(), |it| it.display(&unit.machine, &unit.body).to_string())
}
