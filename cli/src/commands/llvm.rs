//! `regproof llvm`.

use super::options::algorithms;
use crate::diagnostic::{Diagnostic, Status};
use crate::job::timed;
use crate::session::Session;
use crate::source::Source;
use crate::words::{count, printable};
use crate::{json, signals};
use rayon::prelude::*;
use regproof_checker::Checker;
use regproof_core::Algorithm;
use regproof_llvm::{Compiler, Dump, Fault, Recorded, Verdict};
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

const EXAMPLES: &str = "\
Examples:
  regproof llvm -- clang-22 -O2 -c x.c
  make CC='regproof llvm -- clang-22'
  regproof llvm --allocate -- clang-22 -O2 -c x.c";

/// Run clang, llc or rustc, and check the register allocation of every function that it compiles
///
/// The command's messages are as they would be alone, and so is its status if it fails. Without
/// --allocate, so is its output. The first use of each LLVM, which must be 21 or later, builds a plugin.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Llvm {
    /// Allocate with regproof in place of LLVM's greedy. A failed check then stops the compiler
    #[arg(long)]
    allocate: bool,
    /// How --allocate chooses registers
    #[arg(long, value_name = "NAME", requires = "allocate", default_value = Algorithm::default().name(), value_parser = algorithms())]
    algorithm: Algorithm,
    /// Only warn of a function that could not be checked
    #[arg(long)]
    allow_unchecked: bool,
    /// Append what --json would print to this file, which the commands of a parallel build may share
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Save the functions in this folder, as LIR and as a listing of their MIR
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// End standard error with how many functions were accepted [default: if it is a terminal]
    #[arg(long)]
    summary: bool,
    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Llvm {
    pub fn run(self, session: &mut Session) {
        // What cannot be written is better known before a long compilation.
        if let Some(Err(error)) = self.dump.as_ref().map(fs::create_dir_all) {
            session.cannot_write::<()>(&self.dump.unwrap_or_default().display().to_string(), error);
            return;
        }
        let Some(path) = &self.report else { return self.compile(session) };
        let written = File::options().create(true).append(true).open(path).and_then(|mut file| {
            session.gathered = Some(String::new());
            self.compile(session);
            file.lock()?;
            file.write_all(session.gathered.take().unwrap_or_default().as_bytes())
        });
        if let Err(error) = written {
            session.cannot_write::<()>(&path.display().to_string(), error);
        }
    }

    fn compile(&self, session: &mut Session) {
        if let Err(error) = self.observe(session) {
            let (title, rest) = error.split_once('\n').unwrap_or((&error, ""));
            let diagnostic = Diagnostic::bad_input(title);
            session.fail::<()>(if rest.is_empty() { diagnostic } else { diagnostic.note(rest) });
        }
    }

    fn observe(&self, session: &mut Session) -> Result<(), String> {
        let (program, arguments) = (&self.command[0], &self.command[1..]);
        let compiler = Compiler::with_algorithm(
            program,
            arguments,
            self.allocate.then(|| self.algorithm.name()),
        )?;
        let mut observed = compiler.observe(arguments)?;
        let cannot_run = |error| format!("cannot run {}: {error}", program.display());
        // Until the records are cleared away, a signal is for the compiler.
        let interrupt = signals::catch().map_err(cannot_run)?;
        let is_interrupted = || interrupt.load(Ordering::Relaxed);
        let status = observed
            .command
            .spawn()
            .and_then(|child| wait(child, is_interrupted))
            .map_err(cannot_run)?;
        if !status.success() {
            if self.allocate && !is_interrupted() {
                if self.explain_stop(session, observed.finish().unwrap_or_default().functions) {
                    return Ok(());
                }
            } else {
                drop(observed);
            }
            exit_as(status);
        }
        let recording = timed(&mut session.timings.parse, || observed.finish())?;
        let nanoseconds = recording.functions.iter().map(|it| it.outcome.nanoseconds).sum();
        session.timings.allocate += Duration::from_nanos(nanoseconds);
        let Some(pool) = session.pool(recording.functions.len()) else { return Ok(()) };
        let judge = |checker: &mut Checker, function: &Recorded| {
            let mut dump = Dump::default();
            (!is_interrupted())
                .then(|| (function.judge(checker, self.dump.as_ref().map(|_| &mut dump)), dump))
        };
        let judge_all = || recording.functions.par_iter().map_init(Checker::new, judge).collect();
        let judged: Option<Vec<(Verdict, Dump)>> =
            timed(&mut session.timings.check, || pool.install(judge_all));
        let judged = judged.ok_or("the check was interrupted")?;
        for (function, (verdict, _)) in recording.functions.iter().zip(&judged) {
            self.say(session, Some(function), verdict);
        }
        if let Some(cause) = compiler.blind_spot(arguments, &recording) {
            self.say(session, None, &Verdict::Unchecked(cause.into()));
        }
        if self.summary || io::stderr().is_terminal() && !judged.is_empty() {
            let accepted = judged.iter().filter(|it| matches!(it.0, Verdict::Accepted)).count();
            session.eprint(&format!(
                "regproof: {accepted} of {} accepted\n",
                count(judged.len(), "function")
            ));
            if self.allocate {
                session.eprint(&coverage(&recording.functions));
            }
        }
        if let Some(folder) = self.dump.as_ref().filter(|_| !judged.is_empty()) {
            self.save(session, folder, &recording.functions, judged.into_iter().map(|it| it.1));
        }
        Ok(())
    }

    /// Explains the verdicts for which the plugin stopped the compiler, and returns whether there are any.
    fn explain_stop(&self, session: &mut Session, mut functions: Vec<Recorded>) -> bool {
        functions.retain(|it| it.is_allocated() && !it.outcome.is_accepted);
        let (mut dumps, mut has_stopped) = (Vec::new(), false);
        for function in &functions {
            let mut dump = Dump::default();
            let verdict = function.judge(&mut Checker::new(), Some(&mut dump));
            if function.outcome.is_ours || matches!(verdict, Verdict::Wrong(_)) {
                self.say(session, Some(function), &verdict);
                has_stopped |= !matches!(verdict, Verdict::Accepted);
            }
            dumps.push(dump);
        }
        if let Some(folder) = self.dump.as_ref().filter(|_| has_stopped) {
            self.save(session, folder, &functions, dumps.into_iter());
        }
        has_stopped
    }

    fn say(&self, session: &mut Session, function: Option<&Recorded>, verdict: &Verdict) {
        let mut report = |diagnostic: Diagnostic<'_>| {
            session.show(&diagnostic);
            vec![diagnostic.json()]
        };
        let errors = match (verdict, function) {
            (Verdict::Wrong(fault), Some(function)) => {
                report(explain(&listing(function, fault), function, fault))
            }
            (Verdict::Unchecked(cause), _) => {
                let subject = function
                    .map_or("the code".into(), |it| format!("`{}` in {}", it.name, it.module));
                let mut diagnostic =
                    Diagnostic::bad_input(format!("{subject} was not checked: {cause}"));
                // Nothing but the check stands behind the code that applies regproof's own allocation.
                match self.allow_unchecked {
                    _ if function.is_some_and(|it| it.outcome.is_ours) => {}
                    true => diagnostic.status = Status::Fine,
                    false => diagnostic = diagnostic.help("--allow-unchecked makes this a warning"),
                }
                report(diagnostic)
            }
            _ => Vec::new(),
        };
        let signature =
            if let Verdict::Wrong(fault) = verdict { Some(fault.signature.clone()) } else { None };
        let mut counts = json::Counts::new();
        if let Some(function) = function.filter(|_| self.allocate) {
            counts.insert("instructions".into(), function.outcome.instructions.into());
            counts.insert("left_to_llvm".into(), refusal(function).into());
        }
        let (file, function) = (function.map(|it| &*it.module), function.map(|it| &*it.name));
        session.print_json(&json::Object {
            function,
            ok: errors.is_empty(),
            file,
            details: json::Details { signature, counts, ..Default::default() },
            errors,
        });
    }

    /// The files are named after the module and the command, so a build's do not collide, and a rebuild
    /// replaces its own.
    fn save(
        &self,
        session: &mut Session,
        folder: &Path,
        functions: &[Recorded],
        dumps: impl Iterator<Item = Dump>,
    ) {
        let mut hasher = DefaultHasher::new();
        (std::env::current_dir().ok(), &self.command).hash(&mut hasher);
        let module =
            Path::new(&functions[0].module).file_stem().unwrap_or_default().to_string_lossy();
        let module: String =
            module.chars().map(|it| if it.is_alphanumeric() { it } else { '_' }).take(64).collect();
        let texts = functions
            .iter()
            .zip(dumps)
            .map(|(it, dump)| (dump.lir, format!("{}:\n{}\n", printable(&it.name), dump.listing)));
        let (lir, listings): (Vec<String>, Vec<String>) = texts.unzip();
        for (extension, parts) in [("lir", lir), ("txt", listings)] {
            let path = folder.join(format!("{module}-{:08x}.{extension}", hasher.finish() as u32));
            if let Some(output) = session.output(Some(&path), []) {
                session.write(&output, &parts);
            }
        }
    }
}

/// Why `--allocate` left `function` to LLVM, if it did.
fn refusal(function: &Recorded) -> Option<&str> {
    match &*function.outcome.refusal {
        _ if function.outcome.is_ours => None,
        "" => Some("it is not optimized code for x86-64 or AArch64"),
        cause => Some(cause),
    }
}

/// The lines of the summary that say what `--allocate` took, and what it left.
fn coverage(functions: &[Recorded]) -> String {
    let ours = || functions.iter().filter(|it| it.outcome.is_ours);
    let total: u64 = functions.iter().map(|it| it.outcome.instructions).sum();
    let mut text = format!(
        "regproof: allocated {} of them, with {} of their {}\n",
        ours().count(),
        ours().map(|it| it.outcome.instructions).sum::<u64>(),
        count(total as usize, "instruction")
    );
    for function in functions {
        if let Some(cause) = refusal(function) {
            text +=
                &format!("regproof: `{}` was left to LLVM: {cause}\n", printable(&function.name));
        }
    }
    text
}

pub fn listing(function: &Recorded, fault: &Fault) -> Source {
    Source::new(format!("<MIR of {}>", function.name), fault.listing.clone())
}

pub fn explain<'s>(listing: &'s Source, function: &Recorded, fault: &Fault) -> Diagnostic<'s> {
    let title = format!("in `{}` of {}: {}", function.name, function.module, fault.message);
    let diagnostic =
        Diagnostic::wrong(title).rule(fault.rule).spans(listing, fault.labels.iter().cloned());
    fault.notes.iter().fold(diagnostic, Diagnostic::note)
}

/// Waits for `child`, and ends it once `should_stop`.
pub fn wait(mut child: Child, should_stop: impl Fn() -> bool) -> io::Result<ExitStatus> {
    let started = Instant::now();
    while !should_stop() {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // A short command is noticed at once, and a long one costs few wakings.
        std::thread::sleep(
            (started.elapsed() / 32).clamp(Duration::from_millis(1), Duration::from_millis(50)),
        );
    }
    // A compiler deletes its half-written output on this signal.
    #[cfg(unix)]
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&child),
        rustix::process::Signal::TERM,
    )?;
    #[cfg(not(unix))]
    child.kill()?;
    child.wait()
}

/// Ends this process as another has ended.
fn exit_as(status: ExitStatus) -> ! {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(status.code().unwrap_or(Status::BadInput as i32))
}
