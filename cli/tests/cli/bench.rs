//! A folder and a shell, for tests that use the command as a script does.
#![cfg(unix)]

use crate::{Outcome, run};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread, time::Duration};
use tempfile::TempDir;

/// A folder to work in, with `regproof` and `python3` themselves, not wrappers, first on the path.
pub struct Bench {
    pub folder: TempDir,
    pub path: String,
}

impl Bench {
    pub fn new() -> Self {
        let python =
            Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
        let python = String::from_utf8(python.expect("python3 is installed").stdout).unwrap();
        let [ours, python] = [env!("CARGO_BIN_EXE_regproof"), python.trim()]
            .map(|file| Path::new(file).parent().unwrap().display());
        let path = format!("{ours}:{python}:{}", std::env::var("PATH").unwrap());
        Self { folder: TempDir::new().unwrap(), path }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap()
    }

    pub fn shell(&self, line: &str) -> Outcome {
        let mut shell = Command::new("sh");
        shell.args(["-ec", line]).current_dir(&self.folder).env("PATH", &self.path);
        run(shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()), "")
    }
}

pub fn wait_for(condition: impl Fn() -> bool) {
    for _ in 0..3000 {
        if condition() {
            return;
        }
        thread::sleep(Duration::from_millis(20));
    }
    panic!("it never happened");
}

/// Whether the process has ended, even if nothing has waited for it yet.
pub fn is_gone(pid: &str) -> bool {
    let ask = format!("cat /proc/{pid}/stat || ps -o stat= -p {pid}");
    let state = Command::new("sh").args(["-c", &ask]).output().unwrap().stdout;
    state.is_empty() || state.contains(&b'Z')
}
