//! What both hosts share: running a suite, and reporting it in lines that can be compared.
//!
//! Each test prints `passed NAME`, `unsupported NAME: CAUSE` or `failed NAME: CAUSE`.

use anyhow::{Context, Result, bail};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fmt, fs};

/// Tells a child process which file of the suite is its own.
const CHILD: &str = "REGPROOF_HOSTS_FILE";

/// The options of a suite.
#[derive(clap::Args)]
pub struct Suite {
    /// Test files, or directories of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Compile for this architecture, and do not run the code on this processor
    #[arg(long, value_parser = ["x86_64", "aarch64", "riscv64", "s390x"])]
    pub target: Option<String>,
    /// Ask for Cranelift's single-pass allocator
    #[arg(long)]
    pub single_pass: bool,
}

/// A test that Cranelift, Wasmtime or the processor cannot do, whatever the allocator.
#[derive(Debug)]
pub struct Unsupported(pub String);

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unsupported {}

/// Prints the outcome of a test. Returns whether it did not fail.
pub fn report(name: &str, outcome: Result<()>) -> bool {
    let Err(error) = outcome else {
        println!("passed {name}");
        return true;
    };
    let is_unsupported = error.is::<Unsupported>();
    let word = if is_unsupported { "unsupported" } else { "failed" };
    println!("{word} {name}: {}", format!("{error:#}").replace('\n', " "));
    is_unsupported
}

impl Suite {
    /// Calls `test` with the name and the text of each file that ends in `extension`. Wrong code
    /// can crash, so each file has a process of its own. `test` returns whether nothing failed.
    pub fn run(&self, extension: &str, test: impl Fn(&str, &str) -> bool) -> Result<ExitCode> {
        let mut all_well = true;
        if let Some(path) = env::var_os(CHILD).map(PathBuf::from) {
            let text = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
            all_well = test(&name(&path), &text);
        } else {
            for path in self.files(extension)? {
                let mut child = Command::new(env::current_exe()?);
                let status = child.args(env::args_os().skip(1)).env(CHILD, &path).status()?;
                if !matches!(status.code(), Some(0 | 1)) {
                    println!("failed {}: {status}", name(&path));
                }
                all_well &= status.success();
            }
        }
        Ok(ExitCode::from(u8::from(!all_well)))
    }

    fn files(&self, extension: &str) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in &self.paths {
            if path.is_file() {
                files.push(path.clone());
                continue;
            }
            let before = files.len();
            for entry in fs::read_dir(path).with_context(|| path.display().to_string())? {
                files.extend(
                    Some(entry?.path()).filter(|p| p.extension() == Some(extension.as_ref())),
                );
            }
            if files.len() == before {
                bail!("{} has no .{extension} file", path.display());
            }
        }
        files.sort();
        Ok(files)
    }
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
