//! Wasmtime as a test program: the specification's tests, and real programs measured.

mod compare;
mod program;
mod spec;

use anyhow::{Context, Result};
use clap::Parser;
use cpu_time::ProcessTime;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use wasmtime::{Config, Engine};

#[derive(Parser)]
enum Arguments {
    /// Run the specification's `.wast` files
    Spec(spec::Arguments),
    /// Compile a module on one thread, and print the CPU seconds that it took
    Compile {
        module: PathBuf,
        output: PathBuf,
        /// Compile for this architecture
        #[arg(long)]
        target: Option<String>,
    },
    /// Measure programs under this build and another
    Compare(compare::Arguments),
}

fn main() -> Result<ExitCode> {
    match Arguments::parse() {
        Arguments::Spec(arguments) => return spec::run(&arguments),
        Arguments::Compile { module, output, target } => {
            compile(&module, &output, target.as_deref())?;
        }
        Arguments::Compare(arguments) => compare::run(&arguments)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn config(target: Option<&str>) -> Result<Config> {
    let mut config = Config::new();
    if let Some(architecture) = target {
        let extensions = if architecture == "riscv64" { "gc" } else { "" };
        config.target(&format!("{architecture}{extensions}-unknown-linux-gnu"))?;
    }
    if target == Some("x86_64") {
        // A fixed, recent processor, so that the code does not depend on the host's.
        enable(&mut config, &["skylake"]);
    }
    Ok(config)
}

/// Turns on extensions of a target that was named, and so is only compiled for.
#[expect(unsafe_code, reason = "Wasmtime has no safe way to choose an extension")]
fn enable(config: &mut Config, extensions: &[&str]) {
    for extension in extensions {
        // SAFETY: the code is never run.
        unsafe { config.cranelift_flag_enable(extension) };
    }
}

fn compile(module: &Path, output: &Path, target: Option<&str>) -> Result<()> {
    let bytes = fs::read(module).with_context(|| module.display().to_string())?;
    let engine = Engine::new(&config(target)?)?;
    let start = ProcessTime::now();
    let compiled = engine.precompile_module(&bytes)?;
    println!("{}", start.elapsed().as_secs_f64());
    fs::write(output, compiled).with_context(|| output.display().to_string())
}
