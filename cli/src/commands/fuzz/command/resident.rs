//! A command that stays alive from case to case.
//!
//! A thread of its own writes each question and reads the answer. So a command that neither reads
//! nor writes blocks only that thread, and the caller can still end it in time.

use super::process::{Deadline, End, LONGEST_PAUSE, Outcome, last_errors};
use super::shell::{end_group, has_ended, shell};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

/// How long a command has to exit once its input is closed, as it may to write a profile.
const FAREWELL: Duration = Duration::from_secs(1);

pub struct Resident {
    /// `None` once it has been ended.
    child: Option<Child>,
    /// Each question, with the most bytes that its answer may have.
    questions: Sender<(String, u64)>,
    /// A line without its line feed is the last.
    answers: Receiver<Vec<u8>>,
    errors: File,
}

impl Resident {
    pub fn start(line: &str) -> io::Result<Self> {
        let ((questions, asked), (answered, answers)) = (mpsc::channel(), mpsc::channel());
        let errors = tempfile::tempfile()?;
        let mut command = shell(line);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?);
        let mut child = command.spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take().map(BufReader::new));
        let (mut input, mut output) = pipes.expect("both were asked for");
        let resident = Self { child: Some(child), questions, answers, errors };
        std::thread::Builder::new().spawn(move || {
            for (question, most) in asked {
                // If a pipe breaks, the command's exit status says why.
                let mut answer = Vec::new();
                _ = input.write_all(String::as_bytes(&question));
                _ = output.by_ref().take(most).read_until(b'\n', &mut answer);
                _ = answered.send(answer);
            }
        })?;
        Ok(resident)
    }

    /// Unless the command has `Answered`, it has been ended.
    pub fn ask(&mut self, question: &str, deadline: &Deadline<'_>) -> io::Result<Outcome> {
        let child = self.child.as_mut().ok_or_else(|| io::Error::other("it has been ended"))?;
        // What it said of earlier cases is no cause of this one's fault.
        if self.errors.stream_position()? > 0 {
            self.errors.set_len(0)?;
            self.errors.rewind()?;
        }
        _ = self.questions.send((question.into(), deadline.most_bytes));
        let answer = loop {
            match self.answers.recv_timeout(LONGEST_PAUSE) {
                Ok(answer) => break answer,
                Err(_) if deadline.overrun(&[&self.errors]).is_some() => break Vec::new(),
                // Something that it started may hold the pipe open.
                Err(_) if has_ended(child)? => end_group(child),
                Err(_) => {}
            }
        };
        let output = String::from_utf8_lossy(&answer).into_owned();
        if output.ends_with('\n') {
            return Ok(Outcome { end: End::Answered, output, errors: String::new() });
        }
        let is_flooded = answer.len() as u64 == deadline.most_bytes;
        is_flooded.then(|| end_group(child));
        let end = deadline.await_exit(child, &[&self.errors]);
        self.child = None;
        let end = if is_flooded { End::Flooded } else { end? };
        Ok(Outcome { end, output, errors: last_errors(&self.errors)? })
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        // With no sender left, the thread ends and closes the command's input.
        self.questions = mpsc::channel().0;
        if let Some(child) = &mut self.child {
            _ = Deadline::new(FAREWELL, &AtomicBool::new(false), "").await_exit(child, &[]);
        }
    }
}
