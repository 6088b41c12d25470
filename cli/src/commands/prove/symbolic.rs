//! What `regproof prove` does when it has Z3.

use super::Prove;
use crate::diagnostic::{Diagnostic, Status};
use crate::explain::{self, titled};
use crate::job::Job;
use crate::json::{self, Proof, Refutation};
use crate::programs::{Findings, Group, groups};
use crate::session::Session;
use crate::source::STDIN_NAME;
use crate::words::{count, quoted};
use regproof_exec::program::Datum;
use regproof_lir::text::{Unit, spelled};
use regproof_lir::{Names, isa};
use regproof_z3::{Options, Report, Verdict, Witness, WrongRead, find_witness, prove};
use std::sync::OnceLock;

/// Of a longer path, only this many blocks at the end are shown.
const BLOCKS_SHOWN: usize = 24;

/// Gives the programs of the file, which only a wrong allocation needs.
type Programs<'a> = &'a (dyn Fn() -> &'a [Group] + Sync);

impl Prove {
    pub fn run(self, session: &mut Session) {
        session.each_file(&self.files, |session, file| {
            let once = OnceLock::new();
            let gather = || groups(file, self.allocating.options(), true, &mut Findings::default());
            let programs = || once.get_or_init(gather).as_slice();
            let results = session.each_function(file, |job| self.function(job, &programs));
            if results.len() != 1 {
                session.summarize(file, &results, "proved within the bound");
            }
        });
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        (options.unroll, options.time_limit) = (self.unroll, self.timeout);
        options
    }

    fn function(&self, job: &mut Job<'_>, programs: Programs<'_>) -> Option<()> {
        job.allocate_if_needed(self.allocating.options())?;
        if !self.allocating.no_check {
            check_form(job);
        }
        let Unit { machine, body, allocation, .. } = &job.unit;
        let report = match prove(machine, body, allocation.as_ref()?, &self.options()) {
            Ok(report) => report,
            Err(error) => return job.record.fail(explain::invalid(job.source, &job.unit, &error)),
        };
        let mut refutation = None;
        let (verdict, words) = match &report.verdict {
            Verdict::Agrees => ("agrees", self.describe(&report)),
            Verdict::Differs(wrong) => {
                let (found, words) = self.refute(job, wrong, programs());
                refutation = Some(found);
                ("differs", words)
            }
            Verdict::Unknown(why) => {
                let cause = format!("the verdict is unknown: {why}");
                let help = match why {
                    regproof_z3::Unknown::Unmodelled(_) => "`regproof check` has the whole model",
                    _ => "lower `--unroll` or raise `--timeout`; `regproof check` has no bound",
                };
                job.record
                    .fail::<()>(explain::bad_function(job.source, &job.unit, cause).help(help));
                ("unknown", why.to_string())
            }
        };
        let (unroll, complete) = (self.unroll, report.complete);
        job.record.details.proof = Some(Proof { refutation, verdict, unroll, complete });
        let status = match (job.record.status, report.verdict) {
            (Status::Fine, _) => "ok",
            (_, Verdict::Agrees) => "FAILED: rejected by the checker, though",
            (_, Verdict::Unknown(_)) => "unknown",
            _ => "FAILED",
        };
        job.record.text = format!("{}: {status}: {words}\n", spelled(job.unit.body.name()));
        (job.record.status == Status::Fine).then_some(())
    }

    fn describe(&self, report: &Report) -> String {
        let paths = match report.complete {
            true => "every path".into(),
            false => {
                format!("paths that loop back at most {}", count(self.unroll as usize, "time"))
            }
        };
        let (reads, solved) = (count(report.reads as usize, "read"), report.solved);
        format!("every read finds its value on {paths} ({reads}, {solved} put to the solver)")
    }

    /// Reports a wrong read, with arguments if the function has any. Returns its JSON and a summary.
    fn refute(
        &self,
        job: &mut Job<'_>,
        wrong: &WrongRead,
        programs: &[Group],
    ) -> (Refutation, String) {
        let is_executable = isa::is_executable(&job.unit.body);
        let witness = is_executable.then(|| self.witness(job.index, programs));
        let found = witness.as_ref().and_then(|witness| witness.as_ref().ok());
        let wrong = found.map_or(wrong, |witness| &witness.read);
        let path: Vec<_> =
            wrong.path.iter().map(|&block| job.unit.body.block_name(block)).collect();
        let mut diagnostic = misread(job, wrong, &path);
        let mut refutation = Refutation { path, witness: None };
        let mut summary = "a read misses its value".to_owned();
        match &witness {
            Some(Ok(Witness { arguments, difference, .. })) => {
                let arguments: Vec<_> = arguments.iter().map(argument).collect();
                let name = job.unit.body.name();
                let call = format!("{}({})", spelled(name), arguments.join(", "));
                summary += &format!(" in {call}");
                diagnostic = match difference {
                    Some(difference) => diagnostic
                        .note(format!("natively, in {call}, {difference}"))
                        .help(rerun(&job.source.name, name, &arguments)),
                    None => diagnostic.note(format!(
                        "{call} can reach this read, but no native run that was tried differed"
                    )),
                };
                refutation.witness =
                    Some(json::Witness { arguments, difference: difference.clone() });
            }
            Some(Err(why)) => {
                diagnostic = diagnostic.note(format!("there are no arguments to show: {why}"))
            }
            None => {}
        }
        job.record.fail::<()>(job.blame(diagnostic));
        (refutation, summary)
    }

    fn witness(&self, index: usize, programs: &[Group]) -> Result<Witness, String> {
        let position = |group: &Group| group.members.iter().position(|&(at, _)| at == index);
        let found = programs.iter().find_map(|group| Some((group, position(group)?)));
        let (group, member) = found.ok_or("a function that it needs is not valid")?;
        let bodies = group.members.iter().map(|(_, unit)| &unit.body);
        let functions: Vec<_> = bodies.zip(group.allocations()).collect();
        let witness =
            find_witness(&group.members[member].1.machine, &functions, member, &self.options());
        witness.map_err(|error| error.to_string())?.ok_or_else(|| {
            "within the limits, none were found that lead here from the main entry, with an empty \
             memory and no objects"
                .into()
        })
    }
}

/// Reports what the checker finds, unless that is a fault of data flow, which is Z3's to judge.
fn check_form(job: &mut Job<'_>) -> Option<()> {
    let error = job.verdict()?.err();
    let error = error.filter(|error| !error.kind().is_data_flow())?;
    job.record.fail(job.blame(explain::rejected(job.source, &job.unit, &error)))
}

fn misread<'s>(job: &Job<'s>, wrong: &WrongRead, path: &[String]) -> Diagnostic<'s> {
    let (Unit { machine, body, .. }, read) = (&job.unit, wrong.read);
    let (value, location) =
        (body.value_name(read.value), body.location_name(machine, read.location));
    let hidden = path.len().saturating_sub(BLOCKS_SHOWN);
    let label =
        format!("{value} can be {:#x} while {location} holds {:#x}", wrong.expected, wrong.found);
    Diagnostic::wrong(titled(&job.unit, format!("{location} does not always hold {value}")))
        .rule("symbolic")
        .places(job.source, &job.unit, [(read.place, label)])
        .note(format!(
            "on the path {}{}",
            if hidden > 0 { "... " } else { "" },
            path[hidden..].join(" ")
        ))
}

/// As `--args` takes it.
fn argument(datum: &Datum) -> String {
    match datum {
        Datum::Boxed(number) => number.to_string(),
        _ => datum.to_string(),
    }
}

fn rerun(file: &str, function: &str, arguments: &[String]) -> String {
    let file = if file == STDIN_NAME { "FILE".into() } else { quoted(file) };
    let arguments = if arguments.is_empty() {
        String::new()
    } else {
        format!(" --args={}", arguments.join(","))
    };
    // With `=`, a name that starts with `-` is not taken for an option.
    let function = quoted(function);
    format!("to see it: regproof run {file} --no-check --function={function}{arguments}")
}
