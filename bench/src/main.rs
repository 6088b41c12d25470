//! Measures regproof beside regalloc2, and prints the figures as Markdown.

mod parts;
mod report;
mod tools;

use clap::{Parser, ValueEnum};
use regproof_bench::Fallible;
use regproof_core::Algorithm;
use regproof_lir::text::{self, Unit};
use regproof_samples as samples;
use report::Report;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Prints regproof's time, overhead and memory beside regalloc2's, and beside the project's targets
#[derive(Parser)]
struct Arguments {
    /// LIR files, which may be xz-compressed, or folders of them
    /// [default: ../shared/corpus if it exists, else examples]
    paths: Vec<PathBuf>,
    /// What to measure
    #[arg(long, value_name = "PART,...", value_delimiter = ',')]
    #[arg(default_value = "algorithms,files,limits,growth,memory,text")]
    parts: Vec<Part>,
    /// The algorithms to measure. The first is held to the targets [default: all]
    #[arg(long, alias = "algorithm", value_name = "NAME,...", value_delimiter = ',')]
    #[arg(value_parser = algorithm)]
    algorithms: Vec<Algorithm>,
    /// Time everything this many times, and keep the best
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Draw the part `algorithms` in this SVG file [default: target/performance.svg]
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Take the part `wasmtime` from this saved output of `ci/wasmtime bench`
    #[arg(long, value_name = "FILE")]
    wasmtime_output: Option<PathBuf>,
    /// Take the programs of the part `unseen` from this folder, which `ci/wasmtime unseen` made
    #[arg(long, value_name = "FOLDER")]
    unseen: Option<PathBuf>,
    /// Put what is measured in docs/performance.md and its plot, and leave their other figures
    #[arg(long, conflicts_with_all = ["paths", "algorithms", "plot"])]
    record: bool,
    /// How the part `memory` runs this program
    #[arg(long, hide = true, value_parser = algorithm)]
    resident: Option<Algorithm>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Time and overhead of each algorithm, beside ion and fastalloc
    Algorithms,
    /// The first algorithm and the checker, file by file
    Files,
    /// Overhead against a solver's lower bounds, and against the best allocations known
    Limits,
    /// Time and memory on each shape, from N = 2,000 to 20,000
    Growth,
    /// Peak memory, functions of a million instructions, and heap allocations
    Memory,
    /// The speed of reading and printing
    Text,
    /// The command line on one core and on all. It builds the command
    Cli,
    /// Time and overhead on programs that nothing was tuned on. It builds Wasmtime, and needs npm
    Unseen,
    /// Run time, compile time and code size under Wasmtime. It builds Wasmtime
    Wasmtime,
    /// Every part but the next
    All,
    /// What each pass before allocation does to the examples, for docs/opt.md
    Passes,
}

/// What every part is told.
struct Plan {
    runs: u32,
    /// There is at least one.
    algorithms: Vec<Algorithm>,
}

/// A file to measure.
struct Input {
    name: String,
    source: String,
    units: Vec<Unit>,
}

fn algorithm(name: &str) -> Result<Algorithm, String> {
    let known: Vec<&str> = Algorithm::ALL.iter().map(|algorithm| algorithm.name()).collect();
    Algorithm::from_name(name).ok_or(format!("choose one of: {}", known.join(", ")))
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Fallible<()> {
    if let Some(algorithm) = arguments.resident {
        return parts::memory::print_resident(algorithm);
    }
    if cfg!(debug_assertions) {
        eprintln!("warning: these times mean nothing without --release");
    }
    if arguments.record && (cfg!(debug_assertions) || !samples::has_shared()) {
        return Err("--record needs a release build, and the corpus in ../shared/corpus".into());
    }
    let mut report = Report::default();
    // What was measured before a failure is still worth seeing.
    let measured = measure(arguments, &mut report);
    print!("{report}");
    measured?;
    if let Some(plot) = &report.plot {
        let folder = samples::checkout().join(if arguments.record { "docs" } else { "target" });
        let path = arguments.plot.clone().unwrap_or(folder.join("performance.svg"));
        tools::write(&path, plot)?;
        eprintln!("the plot is in {}", path.display());
    }
    if arguments.record {
        let path = samples::checkout().join("docs/performance.md");
        tools::write(&path, &report.record_in(&samples::read(&path)?)?)?;
    }
    Ok(())
}

fn measure(arguments: &Arguments, report: &mut Report) -> Fallible<()> {
    let wants = |part| arguments.parts.iter().any(|&it| it == part || it == Part::All);
    let mut algorithms = arguments.algorithms.clone();
    if algorithms.is_empty() {
        algorithms.extend(Algorithm::ALL);
        algorithms.sort_by_key(|&algorithm| algorithm != Algorithm::default());
    }
    let plan = &Plan { runs: arguments.runs, algorithms };
    let need_files =
        [Part::Algorithms, Part::Files, Part::Limits, Part::Memory, Part::Text, Part::Cli];
    let inputs = &if need_files.into_iter().any(wants) { load(&arguments.paths)? } else { vec![] };

    let (algorithms, files) = (wants(Part::Algorithms), wants(Part::Files));
    if algorithms || files {
        let mut subjects = if algorithms { parts::algorithms::subjects(plan) } else { vec![] };
        subjects.extend(files.then(|| parts::files::subjects(plan)).into_iter().flatten());
        let corpus = parts::corpus::Corpus::measure(inputs, &subjects, plan.runs)?;
        algorithms.then(|| parts::algorithms::report(&corpus, plan, report));
        files.then(|| parts::files::report(&corpus, plan, report));
    }
    let unseen = match &arguments.unseen {
        Some(folder) => load(std::slice::from_ref(folder))?,
        None if wants(Part::Unseen) => load(&[parts::unseen::build()?])?,
        None => Vec::new(),
    };
    if !unseen.is_empty() {
        parts::unseen::measure(&unseen, plan, report)?;
    }
    if wants(Part::Limits) {
        parts::limits::cases(plan, report)?;
        parts::limits::corpus_bounds(inputs, plan, report)?;
        parts::limits::unseen_bounds(&unseen, plan, report)?;
    }
    if wants(Part::Growth) {
        parts::growth::measure(plan, report)?;
    }
    if wants(Part::Memory) {
        parts::memory::measure(inputs, plan, report)?;
    }
    if wants(Part::Text) {
        parts::text::library(inputs, plan, report)?;
    }
    if wants(Part::Cli) {
        parts::text::command_line(inputs, plan, report)?;
    }
    if wants(Part::Wasmtime) || arguments.wasmtime_output.is_some() {
        parts::wasmtime::measure(arguments.wasmtime_output.as_deref(), report)?;
    }
    if arguments.parts.contains(&Part::Passes) {
        parts::passes::measure(plan, report)?;
    }
    Ok(())
}

fn load(paths: &[PathBuf]) -> Fallible<Vec<Input>> {
    let corpus = samples::has_shared().then(|| samples::shared_path("corpus"));
    let default = [corpus.unwrap_or(samples::checkout().join("examples"))];
    let mut inputs = Vec::new();
    for path in if paths.is_empty() { &default } else { paths } {
        for file in samples::files(path).map_err(|error| format!("{}: {error}", path.display()))? {
            inputs.push(read(&file).map_err(|error| format!("{}: {error}", file.display()))?);
        }
    }
    inputs.retain(|input| !input.units.is_empty());
    if inputs.is_empty() {
        return Err("there is no function to measure: name some LIR files".into());
    }
    Ok(inputs)
}

fn read(file: &Path) -> Fallible<Input> {
    let source = samples::read(file)?;
    Ok(Input { name: samples::name(file), units: text::parse(&source)?.functions, source })
}
