//! Waiting for a command, and collecting what it leaves.

use super::shell::{end_group, has_ended};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Child, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// An answer may be this much longer than its question, times the factor.
const OUTPUT_ALLOWANCE: u64 = 1 << 26;
const OUTPUT_FACTOR: u64 = 64;
/// How much of the end of standard error a diagnosis shows.
const ERROR_LINES: usize = 20;
const ERROR_BYTES: u64 = 1 << 14;
/// The wait between looks at the command is a tenth of its time so far, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_micros(100);
pub const LONGEST_PAUSE: Duration = Duration::from_millis(20);

pub enum End {
    /// It has printed a line, and is still running.
    Answered,
    Exited(ExitStatus),
    TimedOut,
    Flooded,
}

pub struct Outcome {
    pub end: End,
    pub output: String,
    /// The end of its standard error.
    pub errors: String,
}

/// What a command is allowed for one answer.
pub struct Deadline<'a> {
    start: Instant,
    limit: Duration,
    interrupt: &'a AtomicBool,
    pub most_bytes: u64,
}

impl<'a> Deadline<'a> {
    pub fn new(limit: Duration, interrupt: &'a AtomicBool, question: &str) -> Self {
        let most_bytes = OUTPUT_ALLOWANCE + OUTPUT_FACTOR * question.len() as u64;
        Self { start: Instant::now(), limit, interrupt, most_bytes }
    }

    /// The reason to end a command that writes to `files`, if there is one.
    pub fn overrun(&self, files: &[&File]) -> Option<End> {
        let is_late = self.start.elapsed() > self.limit || self.interrupt.load(Ordering::Relaxed);
        is_late.then_some(End::TimedOut).or_else(|| self.flood(files))
    }

    fn flood(&self, files: &[&File]) -> Option<End> {
        let is_flooded = |file: &&File| file.metadata().is_ok_and(|it| it.len() > self.most_bytes);
        files.iter().any(is_flooded).then_some(End::Flooded)
    }

    /// Waits until the command exits or overruns, and then ends all that it started.
    pub fn await_exit(&self, child: &mut Child, files: &[&File]) -> io::Result<End> {
        let mut watch = || -> io::Result<Option<End>> {
            while !has_ended(child)? {
                if let Some(end) = self.overrun(files) {
                    return Ok(Some(end));
                }
                std::thread::sleep(
                    (self.start.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
                );
            }
            Ok(self.flood(files))
        };
        let cut_short = watch();
        end_group(child);
        let status = child.wait()?;
        Ok(cut_short?.unwrap_or(End::Exited(status)))
    }
}

/// The last `most` bytes of `file`.
pub fn tail(mut file: &File, most: u64) -> io::Result<String> {
    file.seek(io::SeekFrom::Start(file.metadata()?.len().saturating_sub(most)))?;
    let mut bytes = Vec::new();
    file.take(most).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The end of the standard error that is in `file`.
pub fn last_errors(file: &File) -> io::Result<String> {
    let errors = tail(file, ERROR_BYTES)?;
    let lines: Vec<&str> = errors.trim().lines().collect();
    Ok(lines[lines.len().saturating_sub(ERROR_LINES)..].join("\n"))
}
