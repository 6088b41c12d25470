//! Fuzzes one of regalloc2's allocators, or runs it on saved cases.

use clap::Parser;
use regalloc2::Algorithm;
use regproof_fuzz::{Case, Event, Feature, Features};
use regproof_lir::{text, validate};
use regproof_regalloc2::fuzz::{Reach, Regalloc2, campaign};
use std::{error::Error, fs, path::PathBuf, process::ExitCode, time::Duration};

const MOST_FINDINGS: usize = 100;

/// Fuzz one of regalloc2's allocators
#[derive(Parser)]
struct Arguments {
    #[arg(value_parser = ["ion", "fastalloc"])]
    algorithm: String,
    /// Test the functions of these LIR files, in place of generated ones
    files: Vec<PathBuf>,
    /// How many cases to test
    #[arg(long, default_value_t = 10_000)]
    cases: u64,
    /// Which cases to generate
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Features to leave out, as `regproof fuzz` names them
    #[arg(long, value_delimiter = ',', value_parser = feature)]
    without: Vec<Feature>,
    /// How many threads to use
    #[arg(long, default_value_t = 1)]
    jobs: usize,
    /// Count an answer that takes this many seconds as a hang
    #[arg(long, default_value_t = 10)]
    timeout: u64,
    /// Where to save the reduced findings
    #[arg(long, default_value = "findings")]
    out: PathBuf,
}

fn feature(name: &str) -> Result<Feature, &'static str> {
    Feature::from_name(name).ok_or("there is no such feature")
}

fn read(path: &PathBuf) -> Result<Vec<Case>, Box<dyn Error>> {
    let units = text::parse(&fs::read_to_string(path)?)?.functions.into_iter();
    let case = |unit: text::Unit| {
        validate(&unit.machine, &unit.body)?;
        Ok(unit.into())
    };
    units.map(case).collect()
}

fn run(arguments: Arguments) -> Result<bool, Box<dyn Error>> {
    let algorithm =
        if arguments.algorithm == "ion" { Algorithm::Ion } else { Algorithm::Fastalloc };
    let mut campaign = campaign(Features::ALL.without(arguments.without))
        .cases(arguments.cases)
        .seed(arguments.seed)
        .jobs(arguments.jobs)
        .timeout(Duration::from_secs(arguments.timeout))
        .max_findings(MOST_FINDINGS)
        .out(arguments.out);
    if !arguments.files.is_empty() {
        let mut cases = Vec::new();
        for path in &arguments.files {
            cases.extend(read(path).map_err(|error| format!("{}: {error}", path.display()))?);
        }
        campaign = campaign.on(cases);
    }
    let reach = Reach::default();
    let shared = reach.clone();
    let report = |event: Event<'_>| {
        if let Event::Found(finding) = event {
            println!("{}: {}", finding.path.clone().unwrap_or_default().display(), finding.fault);
        }
    };
    let summary =
        campaign.run(move || Regalloc2::new(algorithm).counting(shared.clone()), report)?;
    print!("{}", summary.declined.display(&summary.census));
    println!("{} of {} cases failed", summary.failures, summary.census.cases());
    println!("The accepted outputs, with those of reduction, had:");
    reach.counts().iter().for_each(|(part, count)| println!("{count:>9} {part}"));
    Ok(summary.passed())
}

fn main() -> ExitCode {
    let outcome = run(Arguments::parse()).inspect_err(|error| eprintln!("error: {error}"));
    outcome.map_or(2, |is_clean| u8::from(!is_clean)).into()
}
