//! Compares the two checkers on more than the tests have time for.

use regproof_agreement::{Judges, Outcome};
use regproof_lir::text;
use std::{env, fs, process::ExitCode};

fn run() -> Outcome {
    let mut judges = Judges::start()?;
    for path in env::args().skip(1) {
        judges.module(&text::parse(&fs::read_to_string(path)?)?)?;
    }
    println!("both accept {}, and both reject {}", judges.accepted, judges.total_rejected());
    judges.rejected.iter().for_each(|(rule, count)| println!("{count:>9} {rule}"));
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
