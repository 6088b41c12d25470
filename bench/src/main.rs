//! Measures regproof's allocator and checker beside regalloc2's, in one process and one thread.

mod measure;
mod tables;

use clap::Parser;
use measure::Plan;
use regproof_core::Algorithm;
use regproof_lir::text;
use std::path::{Path, PathBuf};
use std::{error::Error, fs, io, process::ExitCode};

type Fallible<T> = Result<T, Box<dyn Error>>;

/// Where to look when no path is given, in order.
const DEFAULT_FOLDERS: [&str; 2] = ["../shared/corpus", "examples"];

/// Prints regproof's time, overhead and frame size beside regalloc2's
#[derive(Parser)]
struct Arguments {
    /// LIR files, which may be xz-compressed, or folders of them
    /// [default: ../shared/corpus if it exists, else examples]
    paths: Vec<PathBuf>,
    /// Time everything this many times, and keep the best
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Leave out fastalloc and the two checkers on ion's output
    #[arg(long)]
    quick: bool,
    /// The algorithm to measure
    #[arg(long, default_value = Algorithm::default().name(), value_parser = algorithm)]
    algorithm: Algorithm,
}

fn algorithm(name: &str) -> Result<Algorithm, String> {
    let known: Vec<&str> = Algorithm::ALL.iter().map(|algorithm| algorithm.name()).collect();
    Algorithm::from_name(name).ok_or(format!("choose one of: {}", known.join(", ")))
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { mut paths, runs, quick, algorithm }: Arguments) -> Fallible<()> {
    if cfg!(debug_assertions) {
        eprintln!("warning: these times mean nothing without --release");
    }
    if paths.is_empty() {
        paths.extend(DEFAULT_FOLDERS.map(PathBuf::from).into_iter().find(|path| path.is_dir()));
    }
    let plan = Plan { runs, quick, algorithm };
    let mut rows = Vec::new();
    for path in &paths {
        for file in files(path).map_err(|error| format!("{}: {error}", path.display()))? {
            eprintln!("measuring {}", file.display());
            let figures = read(&file).and_then(|module| measure::file(&module, plan));
            let figures = figures.map_err(|error| format!("{}: {error}", file.display()))?;
            let name = file.file_prefix().unwrap_or_default().to_string_lossy().into_owned();
            rows.extend(figures.map(|figures| (name, figures)));
        }
    }
    if rows.is_empty() {
        return Err("there is no function to measure: name some LIR files".into());
    }
    println!("`{}` beside regalloc2; CPU time, best of {runs}", algorithm.name());
    print!("{}", tables::all(&rows));
    Ok(())
}

fn files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<io::Result<Vec<_>>>()?;
    files
        .retain(|file| [".lir", ".lir.xz"].iter().any(|end| file.to_string_lossy().ends_with(end)));
    files.sort();
    Ok(files)
}

fn read(file: &Path) -> Fallible<text::Module> {
    let mut bytes = fs::read(file)?;
    if file.extension().is_some_and(|extension| extension == "xz") {
        lzma_rs::xz_decompress(&mut std::mem::take(&mut bytes).as_slice(), &mut bytes)?;
    }
    Ok(text::parse(&String::from_utf8(bytes)?)?)
}
