//! Heap memory: on the largest function, on huge ones, and on small ones.

use crate::report::{Report, Table, largest, targets};
use crate::tools::Heap;
use crate::{Input, Plan};
use regproof_bench::Fallible;
use regproof_bench::Subject::{Checked, Fastalloc, Ion, Ours};
use regproof_lir::Function;
use regproof_lir::text::{self, Unit};
use regproof_regalloc2::{Lowered, Target};
use regproof_samples::Shape;

const HUGE_INSTRUCTIONS: usize = 1_000_000;
/// A function is small if it has at most this many instructions.
const SMALL_INSTRUCTIONS: usize = 100;

pub fn measure(inputs: &[Input], plan: &Plan, report: &mut Report) -> Fallible<()> {
    let heap = Heap::build()?;
    real_functions(&heap, inputs, plan, report)?;
    let mut peaks = Vec::new();
    for shape in Shape::ALL {
        eprintln!("measuring a million instructions of {}", shape.name());
        let source = shape.text(shape.size_for(HUGE_INSTRUCTIONS));
        peaks.push(heap.peak(Checked(plan.algorithms[0]), &source)?);
    }
    let table = Table::new("shape", Shape::ALL.map(Shape::name))
        .figures("function MB", 0, peaks.iter().map(|peak| peak.function))
        .figures("allocation and check MB", 0, peaks.iter().map(|peak| peak.working));
    report.table("A million instructions", table);
    report.reach(targets::HUGE, largest(peaks.iter().map(|peak| peak.function + peak.working)));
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
        peaks.push(heap.peak(subject, &large)?.working);
        calls.push(heap.calls(subject, &small)?);
    }
    let ion = peaks[peaks.len() - 1];
    report.reach(targets::PEAK_MEMORY, peaks[0] / ion);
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
    let (mut file, mut machine) = (String::from(text::VERSION_LINE), None);
    for unit in units {
        if machine.replace(&unit.machine) != Some(&unit.machine) {
            text::print_machine(&mut file, &unit.machine);
        }
        text::print_function(&mut file, &unit.machine, &unit.body, None);
    }
    file
}
