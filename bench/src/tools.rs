//! The clock, and the other programs that the benchmark builds and runs.

use cpu_time::ThreadTime;
use regproof_bench::{Fallible, Subject};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

pub const MEGABYTE: f64 = 1e6;

/// The least CPU time, in seconds, that some work has taken.
#[derive(Clone, Copy)]
pub struct Best(pub f64);

impl Best {
    pub const UNTIMED: Self = Self(f64::INFINITY);

    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = ThreadTime::now();
        let result = work();
        self.0 = self.0.min(start.elapsed().as_secs_f64());
        result
    }
}

pub fn write(path: &Path, text: &str) -> Fallible<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and(fs::write(path, text));
    Ok(written.map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}

/// What `command` prints when it is given `input`, which it must read before it prints much.
pub fn output(command: &mut Command, input: &str) -> Fallible<String> {
    let name = command.get_program().display().to_string();
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| format!("cannot run {name}: {error}"))?;
    let written = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(format!("{name} ended with {}", output.status).into());
    }
    written.transpose()?;
    Ok(String::from_utf8(output.stdout)?)
}

/// Builds one program of the workspace as this one was built, and returns its path.
pub fn build(arguments: &[&str]) -> Fallible<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--quiet", "--message-format=json-render-diagnostics"]).args(arguments);
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    let messages = output(cargo.current_dir(regproof_samples::checkout()), "")?;
    let messages = messages.lines().flat_map(serde_json::from_str::<serde_json::Value>);
    let mut programs = messages.filter_map(|it| it["executable"].as_str().map(PathBuf::from));
    Ok(programs.next_back().ok_or("cargo built no program")?)
}

/// The program that counts heap memory.
pub struct Heap(PathBuf);

impl Heap {
    pub fn build() -> Fallible<Self> {
        build(&["-p", "regproof-bench", "--bin", "regproof-heap"]).map(Self)
    }

    /// The most megabytes that a new context holds.
    pub fn peak(&self, subject: Subject, source: &str) -> Fallible<f64> {
        Ok(self.ask("peak", subject, source)? / MEGABYTE)
    }

    /// The mean number of heap allocations for a function, in a context that has seen them all.
    pub fn calls(&self, subject: Subject, source: &str) -> Fallible<f64> {
        self.ask("calls", subject, source)
    }

    fn ask(&self, what: &str, subject: Subject, source: &str) -> Fallible<f64> {
        let answer = output(Command::new(&self.0).args([what, &format!("{subject:?}")]), source)?;
        Ok(answer.trim().parse()?)
    }
}
