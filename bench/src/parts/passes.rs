//! What each pass does to the examples: their instructions, their overhead and their native run time.

use crate::Plan;
use crate::report::{Report, Table, geometric_mean};
use regproof_bench::Fallible;
use regproof_core::{Options, allocate, cost};
use regproof_exec::program::{Limits, Outcome, Program};
use regproof_lir::text::{self, Unit};
use regproof_lir::{Allocation, Body, Function, Machine};
use regproof_opt::{Pass, optimize};
use regproof_samples as samples;

/// How the names of the examples that a naive front end would emit start.
const NAIVE: &str = "naive_";
/// How the names of their functions that resume exactly start.
const EXACT: &str = "exact_";
/// One timed call runs `main` until the unoptimized code has executed about this many instructions.
const TIMED_INSTRUCTIONS: u64 = 20_000_000;

/// One example after some passes.
#[derive(Clone, Copy)]
struct Figures {
    instructions: f64,
    executed: f64,
    overhead: f64,
    seconds: f64,
}

struct Example {
    name: String,
    /// For each of the settings. The first has no pass.
    figures: Vec<Figures>,
}

/// What to run, each with its name. The second row shows the noise.
fn settings() -> Vec<(String, Vec<Pass>)> {
    let none = ("none".to_owned(), Vec::new());
    let alone = Pass::ALL.iter().map(|&pass| match pass {
        Pass::Dce | Pass::Sink | Pass::Shrink => (format!("`{}`", pass.name()), vec![pass]),
        _ => (format!("`{},dce`", pass.name()), vec![pass, Pass::Dce]),
    });
    let without = Pass::ALL.iter().map(|&pass| {
        let others = Pass::PIPELINE.iter().copied().filter(|&other| other != pass);
        (format!("all but `{}`", pass.name()), others.collect())
    });
    let all = ("all".to_owned(), Pass::PIPELINE.to_vec());
    [none.clone(), none].into_iter().chain(alone).chain(without).chain([all]).collect()
}

pub fn measure(plan: &Plan, report: &mut Report) -> Fallible<()> {
    let (settings, mut examples) = (settings(), Vec::new());
    for file in samples::files(&samples::checkout().join("examples"))? {
        let (name, units) = (samples::name(&file), text::parse(&samples::read(&file)?)?.functions);
        if units.iter().any(|unit| unit.body.name() == "main") {
            let figures =
                example(&units, &settings, plan).map_err(|why| format!("{name}: {why}"))?;
            examples.push(Example { name, figures });
        }
    }
    let (naive, others): (Vec<_>, Vec<_>) =
        examples.iter().partition(|it| it.name.starts_with(NAIVE));
    report.table("Passes on the naive examples", by_setting(&settings, &naive));
    report.table("Passes on the other examples", by_setting(&settings, &others));
    report.table("The pipeline on each example", by_example(&[naive, others].concat()));
    Ok(())
}

/// Geometric means of the ratios. Some examples have no overhead, so that is a ratio of sums.
fn by_setting(settings: &[(String, Vec<Pass>)], examples: &[&Example]) -> Table {
    let means = |figure: fn(&Figures) -> f64| {
        (1..settings.len()).map(move |at| {
            let ratios = examples.iter().map(|it| figure(&it.figures[at]) / figure(&it.figures[0]));
            geometric_mean(&ratios.collect::<Vec<_>>())
        })
    };
    let overhead = |at: usize| examples.iter().map(|it| it.figures[at].overhead).sum::<f64>();
    Table::new("passes", settings[1..].iter().map(|(name, _)| &**name))
        .figures("instructions", 2, means(|it| it.instructions))
        .figures("executed", 2, means(|it| it.executed))
        .figures("overhead", 2, (1..settings.len()).map(|at| overhead(at) / overhead(0)))
        .figures("time", 2, means(|it| it.seconds))
}

fn by_example(examples: &[&Example]) -> Table {
    let ends = || examples.iter().map(|it| (it.figures[0], it.figures[it.figures.len() - 1]));
    Table::new("example", examples.iter().map(|it| &*it.name))
        .figures("instructions", 0, ends().map(|(before, _)| before.instructions))
        .figures("after", 0, ends().map(|(_, after)| after.instructions))
        .figures("executed", 2, ends().map(|(before, after)| after.executed / before.executed))
        .figures("overhead", 2, ends().map(|(before, _)| before.overhead))
        .figures("after", 2, ends().map(|(_, after)| after.overhead))
        .figures("time", 2, ends().map(|(before, after)| after.seconds / before.seconds))
        .figures(
            "noise",
            2,
            examples.iter().map(|it| it.figures[1].seconds / it.figures[0].seconds),
        )
}

/// The collector runs only when the heap is full, as it would outside a test.
fn limits() -> Limits {
    let mut limits = Limits::default();
    (limits.fuel, limits.stress_words, limits.heap_words, limits.depth) =
        (u64::MAX / 2, 0, 1 << 16, 200);
    limits
}

fn run_main(machine: &Machine, bodies: &[Body]) -> Fallible<Outcome> {
    Ok(Program::new(machine, bodies)?.interpret("main", &[], &limits())?)
}

fn example(
    units: &[Unit],
    settings: &[(String, Vec<Pass>)],
    plan: &Plan,
) -> Fallible<Vec<Figures>> {
    let machine = &*units[0].machine;
    let given: Vec<Body> = units.iter().map(|unit| unit.body.clone()).collect();
    let reference = run_main(machine, &given)?;
    let repeat = repeater(machine, &given, TIMED_INSTRUCTIONS.div_ceil(reference.counts.fuel))?;
    let allocating = Options::new().algorithm(plan.algorithms[0]);
    let (mut figures, mut programs) = (Vec::new(), Vec::new());
    for (name, passes) in settings {
        let options =
            regproof_opt::Options::new().passes(passes).exact(&|it| it.starts_with(EXACT));
        let optimized = given.iter().map(|body| optimize(machine, body, &options));
        let mut bodies = optimized.collect::<Result<Vec<_>, _>>()?;
        let outcome = run_main(machine, &bodies)?;
        if let Some(difference) = outcome.difference(&reference) {
            return Err(format!("after {name}, {difference}").into());
        }
        bodies.push(repeat.clone());
        let allocated =
            bodies.iter().map(|body| Ok(allocate(machine, body, &allocating)?.allocation));
        let allocations = allocated.collect::<Fallible<Vec<_>>>()?;
        let mut total = cost::Total::default();
        for (body, allocation) in bodies.iter().zip(&allocations).take(given.len()) {
            total.add(&cost::measure(machine, body, allocation));
        }
        figures.push(Figures {
            instructions: total.cost().instructions as f64,
            executed: outcome.counts.fuel as f64,
            overhead: total.cost().overhead,
            seconds: f64::NAN,
        });
        programs.push((Program::new(machine, &bodies)?, allocations));
    }
    let times = time(&programs, plan.runs)?;
    figures.iter_mut().zip(times).for_each(|(figures, seconds)| figures.seconds = seconds);
    Ok(figures)
}

/// The function `repeat`, which calls `main` this many times.
fn repeater(machine: &Machine, bodies: &[Body], count: u64) -> Fallible<Body> {
    let main = bodies.iter().find(|body| body.name() == "main").ok_or("there is no `main`")?;
    let exit = main.blocks().find(|&block| main.successors(block).next().is_none());
    let last = exit.and_then(|block| main.insts(block).last());
    let result = last.and_then(|inst| main.operands(inst).next()?.value());
    let ty = machine.type_name(main.value_type(result.ok_or("`main` returns nothing")?));
    let mut source = String::new();
    text::print_machine(&mut source, machine);
    source += &format!(
        "function repeat for {} {{\nb0:\nv0:i64 = const {count}\njump -> b1\n\
         b1:\nv1:i64 = phi b0 v0, b1 v3\nv2:{ty} = call main\nv3:i64 = sub v1, 1\n\
         branch v3 -> b1, b2\nb2:\nreturn\n}}",
        machine.name()
    );
    Ok(text::parse(&source)?.functions.remove(0).body)
}

/// The best time of each program's `repeat`. They take turns, so that a busy spell hits them alike.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[allow(unsafe_code, reason = "native code is timed in this process")]
fn time(programs: &[(Program, Vec<Allocation>)], runs: u32) -> Fallible<Vec<f64>> {
    use crate::tools::Best;
    use regproof_exec::program::{Code, Native};
    let mut best = vec![Best::UNTIMED; programs.len()];
    for _ in 0..runs {
        for ((program, allocations), best) in programs.iter().zip(&mut best) {
            let mut native = Native::new(Code::emit(program, &Vec::from_iter(allocations))?)?;
            // SAFETY: `allocate` has checked the allocations.
            let outcome = best.time(|| unsafe { native.call("repeat", &[], &limits()) })?;
            outcome.result.map_err(|stop| stop.to_string())?;
        }
    }
    Ok(best.into_iter().map(|best| best.0).collect())
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn time(programs: &[(Program, Vec<Allocation>)], _: u32) -> Fallible<Vec<f64>> {
    Ok(vec![f64::NAN; programs.len()])
}
