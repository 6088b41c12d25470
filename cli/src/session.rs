//! What every command shares: reading files, working in parallel, and reporting in order.

use crate::diagnostic::{Diagnostic, Status};
use crate::job::{Job, Record, Timings, Tools, timed};
use crate::json;
use crate::output::{self, Output, Sink};
use crate::source::{Source, Unreadable, is_standard};
use crate::words::{count, printable};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use regproof_lir::text::{self, FunctionText, Item};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

const MAX_JOBS: i64 = 1024;
/// A file with this many bad functions is given up: they usually have one cause.
const MAX_BAD_FUNCTIONS: usize = 50;
/// Shorter work shows no progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Settings {
    /// Print one JSON object a line for each function
    #[arg(long, global = true)]
    pub json: bool,
    /// How many threads to use [default: one for each core]
    #[arg(short, long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_JOBS))]
    pub jobs: Option<u16>,
    /// End standard error with the seconds spent in each stage, as JSON
    #[arg(long, global = true)]
    timings: bool,
}

/// A file whose machines have been read and whose functions have been found.
pub struct File<'s> {
    pub source: &'s Source,
    pub items: Vec<Item<'s>>,
}

impl<'s> File<'s> {
    pub fn functions(&self) -> impl Iterator<Item = &FunctionText<'s>> {
        self.items.iter().filter_map(|item| match item {
            Item::Function(function) => Some(function),
            Item::Machine(_) => None,
        })
    }
}

pub struct Session {
    pub settings: Settings,
    status: Status,
    /// The titles of the errors that belong to no one function.
    errors: Vec<String>,
    pub timings: Timings,
    /// If it is set, it gets what `--json` would print.
    pub gathered: Option<String>,
    started: Instant,
    progress: ProgressBar,
    stdin_taken: bool,
    stdout_failed: bool,
}

impl Session {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            status: Status::Fine,
            errors: Vec::new(),
            timings: Timings::default(),
            gathered: None,
            started: Instant::now(),
            progress: ProgressBar::hidden(),
            stdin_taken: false,
            stdout_failed: false,
        }
    }

    /// The worst that has been reported so far.
    pub fn status(&self) -> Status {
        self.status
    }

    /// What has been reported through [`fail`](Self::fail).
    pub fn errors(&self) -> &[String] {
        &self.errors
    }

    pub fn finish(self) -> Status {
        if self.settings.timings {
            let Timings { parse, allocate, check } = self.timings;
            let [parse, allocate, check] = [parse, allocate, check].map(|time| time.as_secs_f64());
            self.eprint(&json::line(&json::Seconds { parse, allocate, check }));
        }
        self.status
    }

    /// Reports an error that belongs to no one function.
    pub fn fail<T>(&mut self, diagnostic: Diagnostic<'_>) -> Option<T> {
        self.show(&diagnostic);
        let (details, errors) = (json::Details::default(), vec![diagnostic.json()]);
        self.print_json(&json::Object { function: None, ok: false, file: None, details, errors });
        self.errors.push(diagnostic.title);
        None
    }

    /// Reports a warning, or an error whose JSON is up to the caller.
    pub fn show(&mut self, diagnostic: &Diagnostic<'_>) {
        self.status = self.status.max(diagnostic.status);
        self.eprint(&diagnostic.render());
    }

    pub fn eprint(&self, text: &str) {
        // If standard error fails, there is nowhere left to say so.
        self.progress.suspend(|| _ = anstream::stderr().write_all(text.as_bytes()));
    }

    /// Writes to standard output. After a reader has gone, work goes on for the exit status.
    pub fn print(&mut self, parts: &[impl AsRef<str>]) {
        if self.stdout_failed {
            return;
        }
        let written = self.progress.suspend(|| Sink::Stdout.write(parts));
        self.stdout_failed = written.is_err();
        if let Err(error) = output::ignore_closed_pipe(written) {
            self.fail::<()>(Diagnostic::bad_input(format!("cannot write the output: {error}")));
        }
    }

    /// Prints text for people, which `--json` replaces.
    pub fn say(&mut self, text: &str) {
        if !self.settings.json && !text.is_empty() {
            self.print(&[text]);
        }
    }

    /// Says how many of a file's functions have `passed`, which is said as `verdict`.
    pub fn summarize<T>(&mut self, file: &File<'_>, results: &[Option<T>], verdict: &str) {
        let (passed, all) = (results.iter().flatten().count(), count(results.len(), "function"));
        let tally = if passed == results.len() { all } else { format!("{passed} of {all}") };
        self.say(&format!("{}: {tally} {verdict}\n", printable(&file.source.name)));
    }

    pub fn print_json(&mut self, object: &impl Serialize) {
        if let Some(gathered) = &mut self.gathered {
            *gathered += &json::line(object);
        }
        if self.settings.json {
            self.print(&[json::line(object)]);
        }
    }

    /// The output that `path` names, or standard output. It is refused if it cannot be written, or
    /// would replace one of `inputs`.
    pub fn output<'p>(
        &mut self,
        path: Option<&Path>,
        inputs: impl IntoIterator<Item = &'p PathBuf>,
    ) -> Option<Output> {
        let path = path.unwrap_or("-".as_ref());
        let name = path.display().to_string();
        let sink = Sink::new(path).map_or_else(|error| self.cannot_write(&name, error), Some)?;
        match inputs.into_iter().find(|input| sink.replaces(input)) {
            Some(input) if is_standard(input) => self.cannot_write(&name, "it is standard input"),
            Some(input) => self.cannot_write(&name, format!("it is the input {}", input.display())),
            None => Some(Output { name, sink }),
        }
    }

    pub fn write(&mut self, output: &Output, parts: &[String]) {
        if output.sink == Sink::Stdout {
            self.print(parts);
        } else if let Err(error) = output::ignore_closed_pipe(output.sink.write(parts)) {
            self.cannot_write::<()>(&output.name, error);
        }
    }

    pub fn cannot_write<T>(&mut self, name: &str, cause: impl Display) -> Option<T> {
        self.fail(Diagnostic::bad_input(format!("cannot write {name}: {cause}")))
    }

    pub fn read(&mut self, path: &Path) -> Option<Source> {
        if is_standard(path) && std::mem::replace(&mut self.stdin_taken, true) {
            return self.fail(Diagnostic::bad_input("standard input can be read only once"));
        }
        let refuse = |Unreadable { title, help }| {
            self.fail(help.into_iter().fold(Diagnostic::bad_input(title), Diagnostic::help))
        };
        Source::read(path).map_or_else(refuse, Some)
    }

    /// A file with no function is refused: it is what a tool leaves when it dies early.
    pub fn outline<'s>(&mut self, source: &'s Source) -> Option<File<'s>> {
        let file = match timed(&mut self.timings.parse, || text::outline(&source.text)) {
            Ok(items) => File { source, items },
            Err(error) => return self.fail(Diagnostic::syntax(source, &error)),
        };
        if file.functions().next().is_none() {
            return self.fail(Diagnostic::bad_input(format!("{} has no function", source.name)));
        }
        Some(file)
    }

    /// Calls `visit` for each of `paths` that can be read, and reports the others.
    pub fn each_file(&mut self, paths: &[PathBuf], mut visit: impl FnMut(&mut Self, &File<'_>)) {
        for path in paths {
            let Some(source) = self.read(path) else { continue };
            if let Some(file) = self.outline(&source) {
                visit(self, &file);
            }
        }
    }

    /// Reads the functions of `file` and runs `work` on each, in parallel. Reports them in order,
    /// and returns a result for each.
    pub fn each_function<T: Send>(
        &mut self,
        file: &File<'_>,
        work: impl Fn(&mut Job<'_>) -> Option<T> + Sync,
    ) -> Vec<Option<T>> {
        let (source, functions) = (file.source, file.functions().collect::<Vec<_>>());
        let (next, (sender, receiver)) = (AtomicUsize::new(0), mpsc::channel());
        let (mut results, queue, functions, work) = (Vec::new(), &next, &functions, &work);
        let worker = move || {
            let tools = &mut Tools::default();
            loop {
                let index = queue.fetch_add(1, Ordering::Relaxed);
                let Some(function) = functions.get(index) else { break };
                let mut record = Record::default();
                let result = record.parse(source, function).and_then(|unit| {
                    work(&mut Job {
                        source,
                        index,
                        unit,
                        prologue: None,
                        trace: Default::default(),
                        tools,
                        record: &mut record,
                    })
                });
                if sender.send((index, (record, result))).is_err() {
                    break;
                }
            }
        };
        if let Some(pool) = self.pool(functions.len()) {
            pool.in_place_scope(|scope| {
                scope.spawn_broadcast(move |_, _| worker());
                results = self.collect(source, functions, receiver);
            });
        }
        results.resize_with(functions.len(), || None);
        results
    }

    pub fn pool(&mut self, functions: usize) -> Option<rayon::ThreadPool> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = self.settings.jobs.map_or_else(cores, usize::from).min(functions).max(1);
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_or_else(
            |error| self.fail(Diagnostic::bad_input(format!("cannot start threads: {error}"))),
            Some,
        )
    }

    /// Reports the records as soon as their order allows. Dropping `receiver` stops the threads.
    fn collect<T>(
        &mut self,
        source: &Source,
        functions: &[&FunctionText<'_>],
        receiver: Receiver<(usize, (Record, Option<T>))>,
    ) -> Vec<Option<T>> {
        let (mut results, mut early, mut bad) = (Vec::new(), BTreeMap::new(), 0);
        let mut showing = false;
        while let Some(function) = functions.get(results.len()) {
            if !showing && self.started.elapsed() >= PROGRESS_DELAY {
                (showing, self.progress) = (true, progress_bar(source, functions.len()));
            }
            self.progress.set_position((results.len() + early.len()) as u64);
            if bad == MAX_BAD_FUNCTIONS {
                let title = format!("giving up on {} after {bad} bad functions", source.name);
                self.fail::<()>(Diagnostic::bad_input(title));
                break;
            }
            if let Some((record, result)) = early.remove(&results.len()) {
                bad +=
                    usize::from(self.report(source, function.name(), record) == Status::BadInput);
                results.push(result);
                continue;
            }
            match receiver.recv_timeout(PROGRESS_DELAY) {
                Ok((index, outcome)) => drop(early.insert(index, outcome)),
                Err(RecvTimeoutError::Timeout) => self.progress.tick(),
                // A thread panicked, and its scope passes that on.
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        std::mem::replace(&mut self.progress, ProgressBar::hidden()).finish_and_clear();
        results
    }

    /// Prints what there is to say about one function, and returns its status.
    pub fn report(&mut self, source: &Source, function: &str, record: Record) -> Status {
        let Record { status, diagnostics, text, details, errors, timings } = record;
        self.status = self.status.max(status);
        self.timings += timings;
        if !diagnostics.is_empty() {
            self.eprint(&diagnostics);
        }
        self.say(&text);
        let (function, file, ok) = (Some(function), Some(&*source.name), status == Status::Fine);
        self.print_json(&json::Object { function, ok, file, details, errors });
        status
    }
}

/// A bar that shows only if standard error is a terminal.
fn progress_bar(source: &Source, functions: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} functions, {elapsed}");
    ProgressBar::with_draw_target(Some(functions as u64), ProgressDrawTarget::stderr())
        .with_style(style.expect("the template is well formed"))
        .with_message(printable(&source.name))
}
