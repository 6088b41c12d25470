//! An allocator that is a shell command.
//!
//! Its input and output are files, so it cannot block on a pipe, and nothing that it leaves running
//! can keep this process waiting. It gets a process group of its own, which ends with each answer.

use super::shell::{end_group, has_ended, shell, was_not_started};
use regproof_fuzz::{Answer, Case, Fault, FaultKind, Features, Subject};
use regproof_lir::{Body, Machine, text};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// An answer may be this much longer than its question, times the factor.
const OUTPUT_ALLOWANCE: u64 = 1 << 26;
const OUTPUT_FACTOR: u64 = 64;
/// How much of the end of standard error a diagnosis shows.
const ERROR_LINES: usize = 20;
const ERROR_BYTES: u64 = 1 << 14;
/// The wait between looks at the command is a tenth of its time so far, within these bounds.
const PAUSES: [Duration; 2] = [Duration::from_micros(100), Duration::from_millis(20)];

#[derive(Clone)]
pub struct External {
    line: String,
    interrupt: Arc<AtomicBool>,
    limit: Duration,
}

enum End {
    Exited(ExitStatus),
    TimedOut,
    Flooded,
}

/// How the command ended, its output, and the end of its standard error.
struct Outcome(End, String, String);

impl External {
    pub fn new(line: &str, interrupt: &Arc<AtomicBool>, limit: Duration) -> Self {
        Self { line: line.into(), interrupt: interrupt.clone(), limit }
    }

    /// Tells a command that is mistyped from an allocator that crashes.
    pub fn can_start(&self) -> Result<(), String> {
        let cause = match self.run(&Case::from_seed(0, Features::NONE).to_string()) {
            Ok(Outcome(End::Exited(status), _, errors)) if was_not_started(&self.line, status) => {
                errors
            }
            Ok(_) => return Ok(()),
            Err(error) => error.to_string(),
        };
        Err(format!("cannot run the allocator: {}", cause.replace('\n', " ")))
    }

    fn run(&self, question: &str) -> io::Result<Outcome> {
        let (mut input, output, errors) =
            (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        input.write_all(question.as_bytes())?;
        input.rewind()?;
        let mut child = shell(&self.line)
            .stdin(input)
            .stdout(output.try_clone()?)
            .stderr(errors.try_clone()?)
            .spawn()?;
        let most = OUTPUT_ALLOWANCE + OUTPUT_FACTOR * question.len() as u64;
        let is_flooded = || {
            [&output, &errors]
                .iter()
                .any(|file| file.metadata().is_ok_and(|data| data.len() > most))
        };
        let cut_short = self.watch(&mut child, is_flooded);
        end_group(&mut child);
        let status = child.wait()?;
        let end =
            cut_short?.or(is_flooded().then_some(End::Flooded)).unwrap_or(End::Exited(status));
        let answer =
            if matches!(end, End::Exited(_)) { tail(output, most)? } else { String::new() };
        let errors = tail(errors, ERROR_BYTES)?;
        let lines: Vec<&str> = errors.trim().lines().collect();
        Ok(Outcome(end, answer, lines[lines.len().saturating_sub(ERROR_LINES)..].join("\n")))
    }

    /// Returns when the command has ended, or else with the reason to end it.
    fn watch(&self, child: &mut Child, is_flooded: impl Fn() -> bool) -> io::Result<Option<End>> {
        let start = Instant::now();
        while !has_ended(child)? {
            if start.elapsed() > self.limit || self.interrupt.load(Ordering::Relaxed) {
                return Ok(Some(End::TimedOut));
            } else if is_flooded() {
                return Ok(Some(End::Flooded));
            }
            std::thread::sleep((start.elapsed() / 10).clamp(PAUSES[0], PAUSES[1]));
        }
        Ok(None)
    }
}

impl Subject for External {
    fn allocate(&mut self, machine: &Machine, body: &Body) -> Result<Answer, Fault> {
        let cannot_run = |error| {
            Fault::new(FaultKind::Crash, "not run", format!("it could not be run: {error}"))
        };
        match self.run(&text::print(machine, body, None)).map_err(cannot_run)? {
            Outcome(End::Exited(status), answer, _) if status.success() => {
                Answer::from_text(&answer)
            }
            Outcome(End::Exited(status), _, errors) => Err(crash(status, &errors)),
            Outcome(End::TimedOut, ..) => Err(Fault::hang(self.limit)),
            Outcome(End::Flooded, ..) => {
                Err(Fault::new(FaultKind::Unreadable, "too long", "it printed without end"))
            }
        }
    }

    fn limit_time(&mut self, limit: Duration) -> bool {
        self.limit = limit;
        true
    }
}

/// The signature has the place of a Rust panic, or else the last line that gives a cause.
fn crash(status: ExitStatus, errors: &str) -> Fault {
    let place = errors
        .lines()
        .find_map(|line| line.split_once("panicked at "))
        .map(|(_, place)| place.into());
    let is_cause =
        |line: &&str| line.starts_with(char::is_alphabetic) && !line.starts_with("note:");
    let cause = place.or_else(|| errors.lines().rev().find(is_cause).map(Fault::generalize));
    let signature = cause.filter(|cause| !cause.is_empty()).unwrap_or_else(|| status.to_string());
    let diagnosis = format!("it ended with {status}\n{errors}");
    Fault::new(FaultKind::Crash, signature, diagnosis.trim_end())
}

/// The last `most` bytes of `file`.
fn tail(mut file: File, most: u64) -> io::Result<String> {
    file.seek(io::SeekFrom::Start(file.metadata()?.len().saturating_sub(most)))?;
    let mut bytes = Vec::new();
    file.take(most).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
