//! `regproof run`.

mod call;

use crate::commands::options::Allocating;
use crate::diagnostic::Status;
use crate::explain;
use crate::job::Job;
use crate::json::Execution;
use crate::programs::Findings;
use crate::session::Session;
use crate::words::one_line;
use call::Calling;
use regproof_exec::{Executor, Options, Report};
use regproof_lir::isa;
use regproof_lir::text::{Unit, spelled};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  regproof run examples/sum.lir
  regproof run examples/sieve.lir --function primes --args 1000
  regproof run examples/wrong/clobbered.lir --no-check
  regproof run out.lir --seed 7 --json";

/// Allocate what has no allocation, check, execute, and compare with the unallocated function
///
/// Functions for an x86-64 machine run as native code, in a child process. Others are interpreted.
/// Executable functions are also called, in the interpreter, in our code and in Cranelift's.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// LIR files, or `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    allocating: Allocating,
    /// Choose other paths and other bits for opaque functions
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Interpret the allocated code of opaque functions, even where it could run natively
    #[arg(long)]
    interpret: bool,
    #[command(flatten)]
    calling: Calling,
}

impl Run {
    pub fn run(self, session: &mut Session) {
        session.each_file(&self.files, |session, file| {
            let calls = self.calling.run(session, file, self.allocating.options());
            let results = session.each_function(file, |job| self.function(job, &calls.findings));
            if results.len() != 1 {
                session.summarize(file, &results, "passed");
            }
            session.say(&calls.text);
        });
    }

    fn function(&self, job: &mut Job<'_>, calls: &Findings) -> Option<()> {
        calls.resume(job).or_else(|| job.allocate_if_needed(self.allocating.options()))?;
        // What the checker rejects still runs: execution is a second opinion.
        let accepted = self.allocating.check(job).is_some();
        let is_rejected = !accepted && job.record.status == Status::Wrong;
        let report = self.execute(job);
        calls.add_to(job);
        let (report, ok) = (report?, job.record.status == Status::Fine);
        // Its call is reported below, and is not to be taken for this.
        let meaning = if isa::is_executable(&job.unit.body) { "synthetic " } else { "" };
        let steps = [
            job.prologue.map(|_| "allocated"),
            (!self.allocating.no_check).then_some(match (accepted, is_rejected) {
                (true, _) => "checked",
                (_, true) => "rejected by the checker",
                _ => "no verdict from the checker",
            }),
            Some(&format!("{meaning}{}", describe(&report))),
        ]
        .map(|step| step.map(String::from));
        let steps = steps.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let verdict = match job.record.status {
            Status::Fine => "ok",
            Status::BadInput if !is_rejected && report.ok() => "INCOMPLETE",
            _ => "FAILED",
        };
        job.record.text = format!("{}: {verdict}: {steps}\n", spelled(job.unit.body.name()));
        ok.then_some(())
    }

    fn execute(&self, job: &mut Job<'_>) -> Option<Report> {
        let options = Options::new().seed(self.seed).validate(false);
        let prologue = job.prologue.unwrap_or(*job.unit.allocation.as_ref()?.prologue());
        let options = prologue.saved.into_iter().fold(options, Options::saved);
        let options =
            if self.interpret { options.executor(Executor::Interpreted) } else { options };
        let Unit { machine, body, allocation, .. } = &job.unit;
        let report = match job.tools.runner.compare(machine, body, allocation.as_ref()?, &options) {
            Ok(report) => report,
            Err(error) => {
                return job.record.fail(explain::bad_function(job.source, &job.unit, error));
            }
        };
        job.record.details.execution = Some(Execution {
            executor: report.executor.name(),
            interpreted_because: report.interpreted_because.clone(),
            agrees: report.ok(),
            steps: report.steps,
            edges: report.edges,
            edges_covered: report.edges_covered,
        });
        if let Some(failure) = &report.failure {
            let diagnostic = job.blame(explain::differed(job.source, &job.unit, &report, failure));
            job.record.fail::<()>(diagnostic);
        }
        Some(report)
    }
}

fn describe(report: &Report) -> String {
    let Report { executor, steps, edges, edges_covered, .. } = report;
    let why =
        report.interpreted_because.as_ref().map(|why| format!("; not native: {}", one_line(why)));
    format!(
        "{} execution {} ({steps} instructions, {edges_covered} of {edges} edges{})",
        executor.name(),
        if report.ok() { "agrees" } else { "fails" },
        why.unwrap_or_default(),
    )
}
