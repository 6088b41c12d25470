//! The part of `regproof run` that calls executable functions.

use crate::diagnostic::Diagnostic;
use crate::explain::{bad_function, titled};
use crate::job::Record;
use crate::json;
use crate::programs::{Findings, Group, groups};
use crate::session::{File, Session};
use crate::words::count;
use regproof_core::Options;
use regproof_exec::program::{
    Comparer, Comparison, Datum, Error, Executor, Limits, Program, Run, Stop,
};
use regproof_lir::isa::Kind;
use regproof_lir::text::{Unit, spelled};

const MAIN: &str = "main";
/// A parameter that is given no argument gets this number plus its position.
const FIRST_SAMPLE: usize = 3;

#[derive(clap::Args)]
#[command(next_help_heading = "Executable functions")]
pub struct Calling {
    /// The function to call [default: `main`, or else each one]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Its arguments: numbers, or `null`
    #[arg(long, value_name = "ARG", num_args = 0.., value_delimiter = ',', allow_negative_numbers = true)]
    args: Option<Vec<String>>,
    /// Call nothing: only check, and execute under the synthetic meaning
    #[arg(long, conflicts_with_all = ["function", "args"])]
    no_call: bool,
    /// Give up after about this many interpreted instructions
    #[arg(long, value_name = "N", default_value_t = Limits::default().fuel)]
    fuel: u64,
    /// Trap when calls go deeper than this
    #[arg(long, value_name = "N", default_value_t = Limits::default().depth)]
    depth: u32,
    /// How many 8-byte words of objects may be alive
    #[arg(long, value_name = "N", default_value_t = Limits::default().heap_words)]
    heap_words: u32,
    /// Enter native code once a call has reached OSR loop headers this often
    #[arg(long, value_name = "N", default_value_t = Limits::default().osr_after)]
    osr_after: u32,
}

/// What calling the programs of a file showed.
#[derive(Default)]
pub struct Calls {
    pub findings: Findings,
    /// For people, after the lines about the functions.
    pub text: String,
}

impl Calling {
    pub fn run(&self, session: &mut Session, file: &File<'_>, options: Options<'_>) -> Calls {
        let mut calls = Calls::default();
        if self.no_call {
            return calls;
        }
        let Calls { findings, text } = &mut calls;
        let groups = groups(file, options, true, findings);
        if self.is_explicit() && !groups.iter().any(|group| self.concerns(group)) {
            let name = self.function.as_deref().unwrap_or(MAIN);
            let title = format!("{} has no executable function `{name}`", file.source.name);
            let help = "`--function` names a function whose opcodes are all unquoted";
            session.fail::<()>(Diagnostic::bad_input(title).help(help));
        }
        let mut limits = Limits::default();
        (limits.fuel, limits.depth) = (self.fuel, self.depth);
        (limits.heap_words, limits.osr_after) = (self.heap_words, self.osr_after);
        for mut group in groups {
            group.with_program(file, findings, |group, program, findings| {
                if !self.concerns(group) {
                    return Ok(());
                }
                let comparer =
                    &mut Comparer::new(program, &group.allocations(), &limits, Executor::ALL)?;
                for member in group.members.iter().filter(|it| self.is_chosen(group, &it.1)) {
                    match self.call(file, program, comparer, &member.1, findings.of(member.0)) {
                        Ok(lines) => *text += &lines,
                        Err(error) => findings.blame(file, member, &error),
                    }
                }
                Ok(())
            });
        }
        calls
    }

    fn is_explicit(&self) -> bool {
        self.function.is_some() || self.args.is_some()
    }

    /// Whether some function of `group` is to be called.
    fn concerns(&self, group: &Group) -> bool {
        match &self.function {
            Some(name) => group.has(name),
            None => group.has(MAIN) || self.args.is_none() || group.size() == 1,
        }
    }

    fn is_chosen(&self, group: &Group, unit: &Unit) -> bool {
        let name = self.function.as_deref().or(group.has(MAIN).then_some(MAIN));
        name.is_none_or(|name| name == unit.body.name())
    }

    /// The arguments that were given, or else samples, unless some parameter can have none.
    fn arguments(&self, kinds: &[Kind]) -> Result<Option<Vec<Datum>>, Error> {
        if !self.is_explicit() {
            let sample = |(n, &kind): (usize, &Kind)| {
                Datum::parse(kind, &n.to_string()).or(Datum::parse(kind, "null"))
            };
            return Ok((FIRST_SAMPLE..).zip(kinds).map(sample).collect());
        }
        let given = self.args.as_deref().unwrap_or_default();
        if given.len() != kinds.len() {
            let list = kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(", ");
            let given = count(given.len(), "argument");
            return Err(Error::Usage(format!("it takes ({list}), but `--args` gives {given}")));
        }
        let parsed = given.iter().zip(kinds).map(|(text, &kind)| {
            let bad = || Error::Usage(format!("the argument {text:?} is not a value of {kind}"));
            Datum::parse(kind, text).map(Some).ok_or_else(bad)
        });
        parsed.collect()
    }

    /// Calls `unit`, and returns the lines that tell people of it.
    fn call(
        &self,
        file: &File<'_>,
        program: &Program,
        comparer: &mut Comparer<'_>,
        unit: &Unit,
        record: &mut Record,
    ) -> Result<String, Error> {
        let name = unit.body.name();
        let Some(arguments) = self.arguments(&program.parameters(name)?)? else {
            let cause = "it was not called: an `interior` parameter has no sample value";
            let help =
                "call it from a `main`; `--no-call` runs it under the synthetic meaning alone";
            record.fail::<()>(bad_function(file.source, unit, cause).help(help));
            return Ok(String::new());
        };
        let comparison = comparer.compare(name, &arguments)?;
        let call = format!("{}({})", spelled(name), texts(&arguments).join(", "));
        record.details.call = Some(json(&arguments, &comparison));
        if let (false, Err(stop)) = (comparison.finished(), comparison.reference.result) {
            let cause = format!("{call} did not finish: {stop}");
            let help = "nothing was compared; `--fuel` and `--heap-words` raise the limits, \
                        `--function` and `--args` choose another call, and `--no-call` makes none";
            record.fail::<()>(bad_function(file.source, unit, cause).help(help));
        }
        for run in &comparison.runs {
            let Some(difference) = &run.difference else { continue };
            let executor = run.executor.name();
            let title = titled(
                unit,
                format!("{executor} execution of {call} differs from the interpreter"),
            );
            let diagnostic = Diagnostic::wrong(title).rule("execution").note(difference);
            record.fail::<()>(diagnostic.places(file.source, unit, []));
        }
        Ok(describe(&call, &comparison))
    }
}

fn texts(data: &[Datum]) -> Vec<String> {
    data.iter().map(Datum::to_string).collect()
}

fn describe(call: &str, comparison: &Comparison) -> String {
    let reference = &comparison.reference;
    let mut lines = vec![match reference.result {
        Ok(Some(datum)) => format!("{call} = {datum}"),
        Ok(None) => format!("{call} returns"),
        Err(stop) => format!("{call} stops: {stop}"),
    }];
    lines.extend(reference.printed.iter().map(|datum| format!("  printed {datum}")));
    lines.extend(comparison.runs.iter().map(describe_run));
    if comparison.finished() {
        match Executor::Native.obstacle() {
            Some(why) => lines.push(format!("  only interpreted, and not compared: {why}")),
            None if Executor::Cranelift.is_available() => {}
            None => lines.push("  cranelift is not available here".into()),
        }
    }
    lines.join("\n") + "\n"
}

fn describe_run(run: &Run) -> String {
    let counts = [
        (run.counts.osr_entries, "OSR transfer"),
        (run.counts.bailouts, "bailout"),
        (run.counts.collections, "collection"),
        (run.counts.moved, "object move"),
    ];
    let counts = counts.iter().filter(|(number, _)| *number > 0);
    let counts: Vec<_> = counts.map(|&(number, noun)| count(number as usize, noun)).collect();
    let counts =
        if counts.is_empty() { String::new() } else { format!(" ({})", counts.join(", ")) };
    let verdict = if run.difference.is_none() { "agrees with" } else { "DIFFERS from" };
    format!("  {} {verdict} the interpreter{counts}", run.executor.name())
}

fn json(arguments: &[Datum], comparison: &Comparison) -> json::Call {
    let result = comparison.reference.result;
    let runs = comparison.runs.iter().map(|run| json::Run {
        executor: run.executor.name(),
        difference: run.difference.clone(),
        collections: run.counts.collections,
        moved: run.counts.moved,
        bailouts: run.counts.bailouts,
        osr_entries: run.counts.osr_entries,
    });
    json::Call {
        arguments: texts(arguments),
        finished: comparison.finished(),
        result: result.ok().flatten().map(|datum| datum.to_string()),
        trap: if let Err(Stop::Trap(trap)) = result { Some(trap.to_string()) } else { None },
        printed: texts(&comparison.reference.printed),
        runs: runs.collect(),
        interpreted_because: Executor::Native.obstacle(),
    }
}
