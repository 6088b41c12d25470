//! How time and memory grow with the size of a function.

use crate::Plan;
use crate::report::{Report, Table, largest, targets};
use crate::tools::{Best, Heap};
use regproof_bench::{Case, Contexts, Fallible, Subject};
use regproof_checker::Checker;
use regproof_core::Algorithm;
use regproof_lir::text::{self, Unit};
use regproof_samples::{Shape, Stress};

const SIZES: [usize; 2] = [2_000, 20_000];
/// The stack maps of `roots` are quadratic by nature, and are refused at the usual larger size.
const SIZES_OF_ROOTS: [usize; 2] = [200, 2_000];

/// Each figure is for the small function and the large one.
#[derive(Default)]
struct Growth {
    /// Seconds and megabytes to validate and allocate.
    time: [f64; 2],
    memory: [f64; 2],
    /// Seconds to check.
    checking: [f64; 2],
    /// Megabytes to do all three.
    checked_memory: [f64; 2],
}

fn factor([small, large]: [f64; 2]) -> f64 {
    large / small
}

pub fn measure(plan: &Plan, report: &mut Report) -> Fallible<()> {
    let (heap, mut rows) = (Heap::build()?, Vec::new());
    for &algorithm in &plan.algorithms {
        eprintln!("measuring the growth of {}", algorithm.name());
        for shape in Shape::ALL {
            rows.push(growth(&heap, algorithm, shape, plan.runs)?);
        }
    }
    let grows = |figure: fn(&Growth) -> [f64; 2]| rows.iter().map(figure).map(factor);
    let shapes = Shape::ALL.len();
    let worst = |figure| (0..shapes).map(move |at| largest(grows(figure).skip(at).step_by(shapes)));
    let mut table = Table::new("shape", Shape::ALL.map(Shape::name))
        .figures("ms", 1, rows.iter().map(|row| row.time[1] * 1e3))
        .figures("MB", 1, rows.iter().map(|row| row.memory[1]));
    for (algorithm, rows) in plan.algorithms.iter().zip(rows.chunks(shapes)) {
        table = table.figures(algorithm.name(), 1, rows.iter().map(|row| factor(row.time)));
    }
    let table = table
        .figures("memory", 1, worst(|row| row.memory))
        .figures("checking", 1, worst(|row| row.checking))
        .figures("memory with check", 1, worst(|row| row.checked_memory));
    report.table("Growth", table);
    report.reach(targets::TIME_GROWTH, largest(grows(|row| row.time)));
    report.reach(targets::MEMORY_GROWTH, largest(grows(|row| row.memory)));
    // The checker must read every root, so on `roots` its input grows a hundredfold.
    let of_first = rows.iter().zip(Shape::ALL).filter(|&(_, shape)| shape != Shape::Roots);
    let checking = of_first.flat_map(|(row, _)| [row.checking, row.checked_memory]).map(factor);
    let worst = largest(checking.chain([checker(&heap, plan.runs, report)?]));
    report.reach(targets::CHECKER_GROWTH, worst);
    Ok(())
}

/// The checker alone, on allocations that the shapes come with. Returns its largest growth.
fn checker(heap: &Heap, runs: u32, report: &mut Report) -> Fallible<f64> {
    let (mut times, mut memories) = (Vec::new(), Vec::new());
    for shape in Stress::ALL {
        let (mut time, mut memory) = ([0.0; 2], [0.0; 2]);
        for (at, size) in SIZES.into_iter().enumerate() {
            let source = shape.text(size);
            let cases = &text::parse(&source)?.functions;
            let (cases, mut contexts, mut best) =
                ([Case::ours(&cases[0])], Contexts::default(), Best::UNTIMED);
            for _ in 0..runs {
                best.time(|| contexts.run(Subject::Given, &cases))?;
            }
            (time[at], memory[at]) = (best.0, heap.peak(Subject::Given, &source)?);
        }
        times.push(time);
        memories.push(memory);
    }
    let table = Table::new("allocation", Stress::ALL.map(Stress::name))
        .figures("ms at 20,000", 1, times.iter().map(|time| time[1] * 1e3))
        .figures("time grows", 1, times.iter().copied().map(factor))
        .figures("MB at 20,000", 1, memories.iter().map(|memory| memory[1]))
        .figures("memory grows", 1, memories.iter().copied().map(factor));
    report.table("Growth of checking", table);
    Ok(largest(times.into_iter().chain(memories).map(factor)))
}

fn growth(heap: &Heap, algorithm: Algorithm, shape: Shape, runs: u32) -> Fallible<Growth> {
    let subject = Subject::Ours(algorithm);
    let (mut contexts, mut checker) = (Contexts::default(), Checker::new());
    let mut growth = Growth::default();
    let sizes = if shape == Shape::Roots { SIZES_OF_ROOTS } else { SIZES };
    for (at, size) in sizes.into_iter().enumerate() {
        let source = shape.text(size);
        let unit @ Unit { machine, body, .. } = &text::parse(&source)?.functions[0];
        let cases = [Case::ours(unit)];
        let allocation = contexts.allocation(subject, &cases[0])?;
        let [mut time, mut checking] = [Best::UNTIMED; 2];
        for _ in 0..runs {
            time.time(|| contexts.run(subject, &cases))?;
            checking.time(|| checker.check(machine, body, &allocation))?;
        }
        (growth.time[at], growth.checking[at]) = (time.0, checking.0);
        growth.memory[at] = heap.peak(subject, &source)?;
        growth.checked_memory[at] = heap.peak(Subject::Checked(algorithm), &source)?;
    }
    Ok(growth)
}
