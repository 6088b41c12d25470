//! `regproof check --proved`: the verdict of the checker that is proved sound in Lean.

use crate::diagnostic::{Diagnostic, Status};
use crate::explain;
use crate::job::{Job, timed};
use crate::source::Source;
use regproof_checker::{ErrorKind, check};
use regproof_lir::Allocation;
use regproof_lir::text::Unit;
use regproof_proved::{Error, ProvedChecker, Rejection};
use std::path::Path;

/// Has `program` judge the job's allocation. Each thread keeps one copy of it running.
pub fn judge(job: &mut Job<'_>, program: &Path) -> Option<()> {
    job.require_allocation()?;
    let Job { source, unit, tools, record, .. } = job;
    let allocation = unit.allocation.as_ref()?;
    let ask = || -> Result<_, Error> {
        let mut checker = tools.proved.take().map_or_else(|| ProvedChecker::start(program), Ok)?;
        let verdict = checker.judge(&unit.machine, &unit.body, allocation)?;
        tools.proved = Some(checker);
        Ok(verdict)
    };
    record.details.checker = Some("proved");
    match timed(&mut record.timings.check, ask) {
        Ok(None) => Some(()),
        Ok(Some(rejection)) => record.fail(rejected(source, unit, allocation, &rejection)),
        Err(error) => record.fail(explain::bad_function(source, unit, error)),
    }
}

/// The Rust checker has no say in the verdict, but it lends its fuller explanation.
fn rejected<'s>(
    source: &'s Source,
    unit: &Unit,
    allocation: &Allocation,
    rejection: &Rejection,
) -> Diagnostic<'s> {
    let Rejection { malformed, place, rule, message, .. } = rejection;
    let mut diagnostic = match check(&unit.machine, &unit.body, allocation) {
        Err(error) => explain::rejected(source, unit, &error)
            .note(format!("the proved checker applied `{rule}`: {message}")),
        // The proved checker refuses what it cannot judge as it does a malformed function.
        Ok(()) if rule == "slot_size" => Diagnostic::bad_input(explain::titled(unit, message))
            .places(source, unit, [(*place, String::new())]),
        Ok(()) => {
            let name = ErrorKind::ALL.iter().map(|kind| kind.rule()).find(|name| name == rule);
            Diagnostic::wrong(explain::titled(unit, message))
                .rule(name.unwrap_or("proved"))
                .places(source, unit, [(*place, String::new())])
                .note("the Rust checker accepts this, so one of the two checkers has a bug")
        }
    };
    diagnostic.status = if *malformed { Status::BadInput } else { Status::Wrong };
    diagnostic
}
