//! `regproof check --proved`: the verdict of the checker that is proved sound in Lean, where it has one.

use crate::diagnostic::Diagnostic;
use crate::explain;
use crate::job::{Job, timed};
use regproof_lir::Place;
use regproof_proved::{Error, ProvedChecker, Rejection};
use std::path::Path;

/// Succeeds only if both checkers accept. The proved one knows less of the machine, so its refusal
/// alone is no verdict. Each thread keeps one copy of `program` running.
pub fn judge(job: &mut Job<'_>, program: &Path) -> Option<()> {
    job.require_allocation()?;
    let Job { unit, tools, record, .. } = job;
    let allocation = unit.allocation.as_ref()?;
    let ask = || -> Result<_, Error> {
        let mut checker = tools.proved.take().map_or_else(|| ProvedChecker::start(program), Ok)?;
        let verdict = checker.judge(&unit.machine, &unit.body, allocation);
        tools.proved = (!matches!(verdict, Err(Error::Failed(_)))).then_some(checker);
        verdict
    };
    record.details.checker = Some("proved");
    let diagnostic = match timed(&mut record.timings.check, ask) {
        Err(Error::NotCovered { place, what }) => not_covered(job, place, &format!("it has {what}"))
            .help("`regproof check` without `--proved` judges it"),
        Err(error) => explain::bad_function(job.source, &job.unit, error),
        Ok(rejection) => match (job.verdict()?, rejection) {
            (Ok(()), None) => return Some(()),
            (Ok(()), Some(Rejection { place, rule, message, .. })) => {
                not_covered(job, place, "the proved checker cannot show that it is correct")
                    .note(format!("it stopped at its rule `{rule}`: {message}"))
                    .note("the Rust checker, which has the whole model of the machine, accepts it")
            }
            (Err(error), rejection) => explain::rejected(job.source, &job.unit, &error).note(match rejection {
                Some(Rejection { rule, message, .. }) => format!("the proved checker applied `{rule}`: {message}"),
                None => "the proved checker accepts it, but its theorem speaks of no bytes and no caller".into(),
            }),
        },
    };
    job.record.fail(diagnostic)
}

fn not_covered<'s>(job: &Job<'s>, place: Place, why: &str) -> Diagnostic<'s> {
    let title = explain::titled(&job.unit, format!("not covered by the proof: {why}"));
    Diagnostic::bad_input(title).places(job.source, &job.unit, [(place, String::new())])
}
