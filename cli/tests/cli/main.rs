//! The command, run as a user runs it.

mod bench;
mod commands;
mod convert;
mod diagnostics;
mod files;
mod fuzz;
mod hardware;
mod host;
mod names;
mod opt;
mod outputs;
mod programs;
mod protocol;
mod prove;
mod shared;
mod stored;
mod terminal;
mod view;
mod windows;
mod with_llvm;

use serde_json::Value;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const SUM: &str = include_str!("../../../examples/sum.lir");
const CLOBBERED: &str = include_str!("../../../examples/wrong/clobbered.lir");

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Outcome {
    /// Asserts the exit status.
    #[track_caller]
    fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}", self.stderr);
        self
    }

    fn objects(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Each function's name and verdict.
    fn verdicts(&self) -> Vec<(String, bool)> {
        let verdict = |o: &Value| (o["function"].as_str().unwrap().into(), o["ok"] == true);
        self.objects().iter().map(verdict).collect()
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_regproof"));
    command.args(arguments).current_dir(root()).env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    // Cargo leaves the library of a dependency beside the tests, and not beside the command.
    let library = format!("{DLL_PREFIX}regproof_llvm_allocator{DLL_SUFFIX}");
    command
        .env("REGPROOF_LLVM_ALLOCATOR", std::env::current_exe().unwrap().with_file_name(library));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Outcome {
    let mut child = command.spawn().unwrap();
    // A command that refuses its arguments reads nothing.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
    Outcome { status: output.status.code().expect(&stderr), stdout, stderr }
}

/// Runs the command from the project's root, with `input` on standard input.
fn regproof(arguments: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    run(&mut command(arguments), input)
}

/// The files in `folder` whose names end with `suffix`. There must be some.
fn files_in(folder: &Path, suffix: &str) -> Vec<String> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<String> = paths.map(|path| path.to_str().unwrap().into()).collect();
    files.retain(|file| file.ends_with(suffix));
    files.sort();
    assert!(!files.is_empty(), "{}", folder.display());
    files
}
