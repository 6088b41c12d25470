//! Reading and printing LIR, in the library and through the command line.

use crate::report::{Report, Table, smallest, targets};
use crate::tools::{self, Best, MEGABYTE};
use crate::{Input, Plan};
use regproof_bench::{Case, Contexts, Fallible, Subject};
use regproof_lir::text::{self, Item, Unit};
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

/// Reads each file, prints it allocated, and reads that.
pub fn library(inputs: &[Input], plan: &Plan, report: &mut Report) -> Fallible<()> {
    eprintln!("measuring the reader and the printer");
    let speeds = inputs.iter().map(|input| speeds(input, plan)).collect::<Fallible<Vec<_>>>()?;
    let [reading, printing, rereading] = [0, 1, 2].map(|at| speeds.iter().map(move |row| row[at]));
    report.reach(targets::READING, smallest(reading.clone().chain(rereading.clone())));
    report.reach(targets::PRINTING, smallest(printing.clone()));
    let table = Table::new("file", inputs.iter().map(|input| input.name.as_str()))
        .figures("reading MB/s", 0, reading)
        .figures("printing it allocated", 0, printing)
        .figures("reading that", 0, rereading);
    report.table("Text", table);
    Ok(())
}

fn speeds(input: &Input, plan: &Plan) -> Fallible<[f64; 3]> {
    let (mut contexts, ours) = (Contexts::default(), Subject::Ours(plan.algorithms[0]));
    let allocations = input.units.iter().map(|unit| contexts.allocation(ours, &Case::ours(unit)));
    let allocations = allocations.collect::<Fallible<Vec<_>>>()?;
    let ([mut reading, mut printing, mut rereading], mut printed) =
        ([Best::UNTIMED; 3], String::new());
    let machines = text::parse(&input.source)?.machines;
    for _ in 0..plan.runs {
        reading.time(|| read(&input.source))?;
        printed.clear();
        printing.time(|| {
            machines.iter().for_each(|machine| text::print_machine(&mut printed, machine));
            for (Unit { machine, body, .. }, allocation) in input.units.iter().zip(&allocations) {
                text::print_function(&mut printed, machine, body, Some(allocation));
            }
        });
        rereading.time(|| read(&printed))?;
    }
    let texts = [(&input.source, reading), (&printed, printing), (&printed, rereading)];
    Ok(texts.map(|(text, best)| text.len() as f64 / MEGABYTE / best.0))
}

/// As the command line does, this frees each function before it reads the next.
fn read(source: &str) -> Fallible<()> {
    for item in text::outline(source)? {
        if let Item::Function(function) = item {
            black_box(function.parse()?);
        }
    }
    Ok(())
}

/// Times `regproof alloc` on all the files, by the wall clock.
pub fn command_line(inputs: &[Input], plan: &Plan, report: &mut Report) -> Fallible<()> {
    eprintln!("building and measuring the command line");
    // The build without Cranelift must not replace the user's own.
    let folder = regproof_samples::checkout().join("target/bench");
    let target = format!("--target-dir={}", folder.display());
    let program = tools::build(&["-p", "regproof", "--no-default-features", &target])?;
    let files: Vec<_> = (0..inputs.len()).map(|at| folder.join(format!("{at}.lir"))).collect();
    files.iter().zip(inputs).try_for_each(|(file, input)| tools::write(file, &input.source))?;

    let jobs = [1, std::thread::available_parallelism()?.get()];
    let mut seconds = [f64::INFINITY; 2];
    for at in (0..plan.runs).flat_map(|_| [0, 1]) {
        seconds[at] = seconds[at].min(allocate(&program, &files, plan, jobs[at])?);
    }
    let megabytes = inputs.iter().map(|input| input.source.len()).sum::<usize>() as f64 / MEGABYTE;
    let names = jobs.map(|jobs| format!("alloc --jobs {jobs}"));
    let table = Table::new("command", names.iter().map(String::as_str))
        .figures("seconds", 2, seconds)
        .figures("MB of input a second", 0, seconds.map(|seconds| megabytes / seconds));
    report.table("Command line", table);
    report.reach(targets::SCALING, seconds[0] / seconds[1] / jobs[1] as f64);
    Ok(())
}

fn allocate(program: &Path, files: &[PathBuf], plan: &Plan, jobs: usize) -> Fallible<f64> {
    let mut command = Command::new(program);
    command.args(["alloc", "--algorithm", plan.algorithms[0].name()]);
    command.args(["--jobs", &jobs.to_string()]).args(files).stdout(Stdio::null());
    let (start, status) = (Instant::now(), command.status()?);
    if !status.success() {
        return Err(format!("regproof alloc ended with {status}").into());
    }
    Ok(start.elapsed().as_secs_f64())
}
