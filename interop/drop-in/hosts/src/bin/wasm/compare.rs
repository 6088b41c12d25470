//! Compile time, run time and code size under two builds of this program.
//!
//! Times drift, so the builds take turns, and a figure is the median of the rounds' ratios. Both
//! builds' code runs in this one process, beside a second copy of the stock code as a control.

use crate::program::Program;
use anyhow::{Context, Result, ensure};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};
use wasmtime::Engine;

#[derive(clap::Args)]
pub struct Arguments {
    /// The other build; this one is taken for stock
    #[arg(long)]
    patched: PathBuf,
    /// Where to put compiled code
    #[arg(long)]
    scratch: PathBuf,
    /// How often each build compiles each program
    #[arg(long, default_value = "5")]
    compiles: NonZeroUsize,
    /// How often each build's code runs
    #[arg(long, default_value = "21")]
    runs: NonZeroUsize,
    /// WebAssembly files
    #[arg(required = true)]
    programs: Vec<PathBuf>,
}

#[derive(Clone, Copy)]
struct Figure {
    stock: f64,
    patched: f64,
    ratio: f64,
}

impl Figure {
    fn of_rounds(stock: &[f64], patched: &[f64]) -> Self {
        let ratios: Vec<_> = stock.iter().zip(patched).map(|(s, p)| p / s).collect();
        Self { stock: median(stock), patched: median(patched), ratio: median(&ratios) }
    }

    /// The amounts, times `scale`, and the ratio.
    fn cells(self, scale: f64) -> String {
        format!("{:7.0} {:7.0} {:6.3}", self.stock * scale, self.patched * scale, self.ratio)
    }
}

fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

struct Row {
    compile: Figure,
    run: Figure,
    control: f64,
    code: Figure,
}

/// Prints a table, then lines of `figure NAME NUMBER` for other programs to read.
pub fn run(arguments: &Arguments) -> Result<()> {
    fs::create_dir_all(&arguments.scratch)?;
    let sides = "  stock patched  ratio";
    println!("{:14} | {:22} | {:30} | code, KiB", "", "compile, ms", "run, ms");
    println!("{:14} | {sides} | {sides} control | {sides}", "program");
    let mut rows = Vec::new();
    for path in &arguments.programs {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let row = measure(arguments, path, &name).with_context(|| path.display().to_string())?;
        let (compile, run) = (row.compile.cells(1000.0), row.run.cells(1000.0));
        let (control, code) = (row.control, row.code.cells(1.0 / 1024.0));
        println!("{name:14} | {compile} | {run} {control:7.3} | {code}");
        rows.push(row);
    }
    let mean = |ratio: fn(&Row) -> f64| {
        (rows.iter().map(|row| ratio(row).ln()).sum::<f64>() / rows.len() as f64).exp()
    };
    let (compile, run) = (mean(|row| row.compile.ratio), mean(|row| row.run.ratio));
    let (control, code) = (mean(|row| row.control), mean(|row| row.code.ratio));
    println!("geometric mean | {compile:22.3} | {run:22.3} {control:7.3} | {code:22.3}\n");
    println!("figure programs {}", rows.len());
    let worst = rows.iter().map(|row| row.run.ratio).fold(0.0, f64::max);
    for (name, ratio) in [
        ("compile-time", compile),
        ("run-time", run),
        ("run-time-worst", worst),
        ("code-size", code),
    ] {
        println!("figure {name} {ratio:.3}");
    }
    Ok(())
}

/// Calls `measure` for each of `N` sides in each round. Another side starts each round.
fn take_turns<const N: usize>(
    rounds: NonZeroUsize,
    mut measure: impl FnMut(usize) -> Result<f64>,
) -> Result<[Vec<f64>; N]> {
    let mut seconds = [const { Vec::new() }; N];
    for round in 0..rounds.get() {
        for side in (round..round + N).map(|turn| turn % N) {
            seconds[side].push(measure(side)?);
        }
    }
    Ok(seconds)
}

fn measure(arguments: &Arguments, path: &Path, name: &str) -> Result<Row> {
    let builds = [env::current_exe()?, arguments.patched.clone()];
    let compiled = ["stock", "patched", "control"]
        .map(|side| arguments.scratch.join(format!("{name}.{side}.cwasm")));
    let [stock, patched] =
        take_turns(arguments.compiles, |side| compile(&builds[side], path, &compiled[side]))?;
    let compile = Figure::of_rounds(&stock, &patched);
    fs::copy(&compiled[0], &compiled[2])?;

    let engine = Engine::new(&crate::config(None)?)?;
    let load = |path: &PathBuf| Program::load(&engine, path);
    let mut programs = compiled.iter().map(load).collect::<Result<Vec<_>>>()?;
    let expected = programs[0].run()?.1;
    ensure!(!expected.is_empty(), "the program prints nothing");
    let mut run = |side: usize| {
        let (seconds, printed) = programs[side].run()?;
        let file = compiled[side].display();
        ensure!(printed == expected, "{file} printed {printed:?}, not {expected:?}");
        Ok(seconds)
    };
    // Like the stock code's first run above, these grow the memory and are not counted.
    run(1)?;
    run(2)?;
    let [stock, patched, control] = take_turns(arguments.runs, run)?;
    let sizes = |side: usize| [programs[side].code_size as f64];
    Ok(Row {
        compile,
        run: Figure::of_rounds(&stock, &patched),
        control: Figure::of_rounds(&stock, &control).ratio,
        code: Figure::of_rounds(&sizes(0), &sizes(1)),
    })
}

fn compile(build: &Path, module: &Path, output: &Path) -> Result<f64> {
    let mut command = Command::new(build);
    command.arg("compile").args([module, output]).stderr(Stdio::inherit());
    let ended = command.output().with_context(|| build.display().to_string())?;
    ensure!(ended.status.success(), "{} failed to compile it", build.display());
    Ok(String::from_utf8(ended.stdout)?.trim().parse()?)
}
