//! Compares the two checkers on more than the tests have time for.

use clap::Parser;
use regproof_agreement::{Judges, Outcome};
use regproof_lir::text;
use std::io::{self, Write};
use std::{fmt::Display, path::PathBuf, process::ExitCode};

/// Compares the verdicts of the Rust checker and the proved one
#[derive(Parser)]
struct Arguments {
    /// LIR files, which may be packed with xz; each algorithm allocates the functions that have no allocation
    files: Vec<PathBuf>,
    /// How many functions to generate, allocate and mutate
    #[arg(long, default_value_t = 0)]
    generate: u64,
    /// The seed of the first one
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn run() -> Outcome {
    let Arguments { files, generate, seed } = Arguments::parse();
    let mut judges = Judges::start()?;
    for path in files {
        let named = |error: &dyn Display| format!("{}: {error}", path.display());
        let source = regproof_samples::read(&path).map_err(|error| named(&error))?;
        judges.module(&text::parse(&source).map_err(|error| named(&error))?)?;
    }
    judges.generated(seed..seed.saturating_add(generate))?;
    let mut out = io::stdout().lock();
    writeln!(out, "both accept {}, and both reject {}", judges.accepted, judges.total_rejected())?;
    let (accepted, rejected) = (judges.accepted_not_ssa, judges.rejected_not_ssa);
    writeln!(out, "of those, {accepted} and {rejected} were generated and are not in SSA form")?;
    for (rule, count) in &judges.rejected {
        writeln!(out, "{count:>9} {rule}")?;
    }
    writeln!(out, "only the Rust checker accepts {}", judges.total_beyond_the_proof())?;
    for (rule, count) in &judges.beyond_the_proof {
        writeln!(out, "{count:>9} {rule}")?;
    }
    Ok(())
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
