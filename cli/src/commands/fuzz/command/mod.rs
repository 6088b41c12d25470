//! An allocator that is a shell command. It gets a process group of its own, which ends with it.

mod crash;
mod once;
mod process;
mod resident;
#[cfg_attr(unix, path = "shell/unix.rs")]
#[cfg_attr(windows, path = "shell/windows.rs")]
mod shell;

use crash::crash;
use process::{Deadline, End, Outcome};
use regproof_fuzz::{Answer, Fault, FaultKind, Subject};
use regproof_lir::{Body, Machine, text};
use resident::Resident;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// The exit status that declines a case. Automake and Meson skip a test with it.
const DECLINED: i32 = 77;
const WAITS_FOR_END: &str = "it answers only when its input ends. With `json-lines` its input \
                             stays open: it must read one line, print one line, and flush that";
const ONE_LINE: &str = "An answer is one line of JSON. All else must go to standard error.";

/// How a function reaches the command.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Protocol {
    /// A run for each case, with a LIR file as its input
    #[default]
    Lir,
    /// A run for each case, with a JSON document as its input
    Json,
    /// One run for many cases: a line of JSON in, and a line of JSON out
    JsonLines,
}

pub struct External {
    line: String,
    protocol: Protocol,
    interrupt: Arc<AtomicBool>,
    limit: Duration,
    /// With `json-lines`, the process that waits for the next case.
    resident: Option<Resident>,
}

impl External {
    pub fn new(
        line: &str,
        protocol: Protocol,
        interrupt: &Arc<AtomicBool>,
        limit: Duration,
    ) -> Self {
        Self { line: line.into(), protocol, interrupt: interrupt.clone(), limit, resident: None }
    }

    /// Tells a command that is mistyped from an allocator that crashes, by trying it on a function.
    pub fn can_start(mut self, machine: &Machine, body: &Body) -> Result<(), String> {
        let cause = match self.ask(machine, body) {
            Ok(Outcome { end: End::Exited(status), errors, .. })
                if shell::was_not_started(&self.line, status) =>
            {
                errors
            }
            Ok(Outcome { end: End::TimedOut, .. })
                if self.protocol == Protocol::JsonLines
                    && self.ends_with_its_input(machine, body) =>
            {
                WAITS_FOR_END.into()
            }
            Ok(_) => return Ok(()),
            Err(error) => error.to_string(),
        };
        Err(format!("cannot run the allocator: {}", cause.replace('\n', " ")))
    }

    /// Tells a command that waits for the end of its input from an allocator that hangs.
    fn ends_with_its_input(&self, machine: &Machine, body: &Body) -> bool {
        let mut closing = Self::new(&self.line, Protocol::Json, &self.interrupt, self.limit);
        closing.ask(machine, body).is_ok_and(|outcome| matches!(outcome.end, End::Exited(_)))
    }

    fn ask(&mut self, machine: &Machine, body: &Body) -> io::Result<Outcome> {
        let question = match self.protocol {
            Protocol::Lir => text::print(machine, body, None),
            Protocol::Json | Protocol::JsonLines => regproof_json::print_line(machine, body, None),
        };
        let deadline = || Deadline::new(self.limit, &self.interrupt, &question);
        if self.protocol != Protocol::JsonLines {
            return once::ask(&self.line, &question, &deadline());
        }
        loop {
            let is_new = self.resident.is_none();
            let mut resident =
                self.resident.take().map_or_else(|| Resident::start(&self.line), Ok)?;
            let outcome = resident.ask(&question, &deadline())?;
            // A command may retire between two cases, and then another takes its place.
            let has_retired =
                matches!(outcome.end, End::Exited(it) if it.success() && outcome.output.is_empty());
            if is_new || !has_retired {
                self.resident = matches!(outcome.end, End::Answered).then_some(resident);
                return Ok(outcome);
            }
        }
    }
}

impl Subject for External {
    fn allocate(&mut self, machine: &Machine, body: &Body) -> Result<Answer, Fault> {
        let cannot_run = |error| {
            Fault::new(FaultKind::Crash, "not run", format!("it could not be run: {error}"))
        };
        let Outcome { end, output, errors } = self.ask(machine, body).map_err(cannot_run)?;
        match end {
            End::Exited(status) if status.code() == Some(DECLINED) => {
                Err(Fault::declined(errors.lines().last().unwrap_or("exit status 77")))
            }
            End::Exited(status) if !status.success() => Err(crash(status, &errors)),
            End::Exited(_) => Answer::read(&output, machine, body),
            End::Answered => Answer::read(&output, machine, body).map_err(|mut fault| {
                let is_stray = || serde_json::from_str::<serde::de::IgnoredAny>(&output).is_err();
                fault.diagnosis.extend(is_stray().then(|| format!("\n{ONE_LINE}")));
                fault
            }),
            End::TimedOut => Err(Fault::hang(self.limit)),
            End::Flooded => {
                Err(Fault::new(FaultKind::Unreadable, "too long", "it printed without end"))
            }
        }
    }

    fn limit_time(&mut self, limit: Duration) -> bool {
        self.limit = limit;
        true
    }
}
