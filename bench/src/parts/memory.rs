//! Memory: on the largest function, on huge ones, and on small ones.

use crate::report::{Report, Table, largest, targets};
use crate::tools::{self, Heap, MEGABYTE};
use crate::{Input, Plan};
use regproof_bench::Subject::{Checked, Fastalloc, Ion, Ours};
use regproof_bench::{Case, Contexts, Fallible};
use regproof_core::Algorithm;
use regproof_lir::Function;
use regproof_lir::text::{self, Unit};
use regproof_regalloc2::{Lowered, Target};
use regproof_samples::Shape;
use std::process::Command;
use std::{env, fs, io};

const HUGE_INSTRUCTIONS: usize = 1_000_000;
/// A function is small if it has at most this many instructions.
const SMALL_INSTRUCTIONS: usize = 100;

pub fn measure(inputs: &[Input], plan: &Plan, report: &mut Report) -> Fallible<()> {
    let heap = Heap::build()?;
    real_functions(&heap, inputs, plan, report)?;
    let (algorithm, mut heaps, mut residents) = (plan.algorithms[0], Vec::new(), Vec::new());
    for shape in Shape::BASIC {
        eprintln!("measuring a million instructions of {}", shape.name());
        let source = shape.text(shape.size_for(HUGE_INSTRUCTIONS));
        heaps.push(heap.peak(Checked(algorithm), &source)?);
        let mut this = Command::new(env::current_exe()?);
        let bytes = tools::output(this.args(["--resident", algorithm.name()]), &source)?;
        residents.push(bytes.trim().parse().unwrap_or(f64::NAN) / MEGABYTE);
    }
    report.reach(targets::HUGE, largest(residents.iter().copied()));
    let table = Table::new("shape", Shape::BASIC.map(Shape::name))
        .figures("resident MB", 0, residents)
        .figures("heap MB, used or not", 0, heaps);
    report.table("A million instructions", table);
    Ok(())
}

/// Reads, allocates and checks standard input. Then prints the most bytes that the process has had
/// in memory, if the system tells.
pub fn print_resident(algorithm: Algorithm) -> Fallible<()> {
    let source = io::read_to_string(io::stdin())?;
    let units = text::parse(&source)?.functions;
    Contexts::default().run(Checked(algorithm), &Vec::from_iter(units.iter().map(Case::ours)))?;
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(line) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("{}", line.trim_end_matches("kB").trim().parse::<u64>()? * 1024);
    }
    Ok(())
}

fn real_functions(heap: &Heap, inputs: &[Input], plan: &Plan, report: &mut Report) -> Fallible<()> {
    eprintln!("measuring memory");
    let units = inputs.iter().flat_map(|input| &input.units);
    let units: Vec<&Unit> = units.filter(|unit| suits_regalloc2(unit)).collect();
    let large = units.iter().max_by_key(|unit| unit.body.num_insts());
    let large = large.ok_or("regalloc2 can take none of these functions")?;
    let small = units.iter().filter(|unit| unit.body.num_insts() <= SMALL_INSTRUCTIONS);
    let (large, small) = (file_of([*large]), file_of(small.copied()));

    let mut rows = Vec::new();
    for &it in &plan.algorithms {
        rows.push((format!("{} with check", it.name()), Checked(it)));
        rows.push((it.name().into(), Ours(it)));
    }
    rows.extend([("fastalloc".into(), Fastalloc), ("ion".into(), Ion)]);
    let (mut peaks, mut calls) = (Vec::new(), Vec::new());
    for &(_, subject) in &rows {
        peaks.push(heap.peak(subject, &large)?);
        calls.push(heap.calls(subject, &small)?);
    }
    let ion = peaks[peaks.len() - 1];
    report.reach(targets::CHECKED_PEAK_MEMORY, peaks[0] / ion);
    report.reach(targets::PEAK_MEMORY, peaks[1] / ion);
    report.reach(targets::HEAP_CALLS, calls[0]);
    let table = Table::new("allocator", rows.iter().map(|(name, _)| name.as_str()))
        .figures("MB on the largest function", 1, peaks.iter().copied())
        .figures("against ion", 2, peaks.iter().map(|peak| peak / ion))
        .figures("heap allocations for a small one", 2, calls);
    report.table("Memory", table);
    Ok(())
}

fn suits_regalloc2(unit: &Unit) -> bool {
    Target::new(&unit.machine).is_ok_and(|target| Lowered::new(&target, &unit.body).is_ok())
}

/// A file of functions, each after its machine if the one before had another.
fn file_of<'u>(units: impl IntoIterator<Item = &'u Unit>) -> String {
    let (mut file, mut machine) = (String::from(text::Version::Two.line()), None);
    for unit in units {
        if machine.replace(&unit.machine) != Some(&unit.machine) {
            text::print_machine(&mut file, &unit.machine);
        }
        text::print_function(&mut file, &unit.machine, &unit.body, None);
    }
    file
}
