//! Instruction counts. This program runs itself under callgrind, which reports at each return of
//! [`counted`] what has run since its call.

use crate::baseline::{COUNT, Figures};
use crate::{Fallible, Input};
use regproof_checker::Checker;
use regproof_core::{Algorithm, Allocator, Options};
use regproof_lir::text::{self, Item, Unit};
use std::hint::black_box;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::{env, fs};

pub const CHILD: &str = "--under-valgrind";

pub fn measure(input: &Input, stride: usize) -> Fallible<Figures> {
    let program = env::current_exe()?;
    let profile = program.with_file_name(format!("callgrind.{}", input.name));
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--quiet", "--tool=callgrind", "--combine-dumps=yes"]);
    valgrind.args(["zero-before", "dump-after"].map(|it| format!("--{it}={}", name_of_counted())));
    valgrind.arg(format!("--callgrind-out-file={}", profile.display()).replace('%', "%%"));
    valgrind.arg(program).args([CHILD, &stride.to_string()]);
    let child = valgrind.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| format!("cannot run valgrind: {error}"))?;
    let written = child.stdin.take().map(|mut stdin| stdin.write_all(input.source.as_bytes()));
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(format!("valgrind ended with {}", output.status).into());
    }
    written.transpose()?;

    let (names, profile) = (String::from_utf8(output.stdout)?, fs::read_to_string(profile)?);
    let totals = profile.lines().filter_map(|line| line.strip_prefix("totals: "));
    let totals = totals.map(|total| total.trim().parse()).collect::<Result<Vec<f64>, _>>()?;
    // The last total is that of the program's end.
    if totals.len() != names.lines().count() + 1 {
        return Err(format!("callgrind did not see each call of {}", name_of_counted()).into());
    }
    Ok(names.lines().map(|name| format!("{name} {COUNT}")).zip(totals).collect())
}

fn name_of_counted() -> &'static str {
    std::any::type_name_of_val(&counted)
}

#[inline(never)]
fn counted(name: &str, work: &mut dyn FnMut() -> Fallible<()>) -> Fallible<()> {
    println!("{name}");
    black_box(work())
}

/// Does each piece of work on one in `stride` of the functions on standard input, and names it.
pub fn child(stride: &str) -> Fallible<()> {
    let source = io::read_to_string(io::stdin())?;
    let texts = text::outline(&source)?.into_iter().filter_map(|item| match item {
        Item::Function(function) => Some(function),
        Item::Machine(_) => None,
    });
    let (texts, mut units) = (Vec::from_iter(texts.step_by(stride.parse()?)), Vec::new());
    counted("reader", &mut || {
        units = texts.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
        Ok(())
    })?;

    let mut allocator = Allocator::new();
    for &algorithm in Algorithm::ALL {
        let options = Options::new().algorithm(algorithm).check(false);
        counted(algorithm.name(), &mut || {
            for Unit { machine, body, .. } in &units {
                black_box(allocator.allocate(machine, body, &options)?);
            }
            Ok(())
        })?;
    }

    for Unit { machine, body, allocation, .. } in &mut units {
        let allocated = allocator.allocate(machine, &*body, &Options::new().check(false))?;
        *allocation = Some(allocated.allocation.clone());
    }
    let allocated = || units.iter().flat_map(|unit| Some((unit, unit.allocation.as_ref()?)));
    let (mut checker, mut printed) = (Checker::new(), String::new());
    counted("checker", &mut || {
        Ok(allocated().try_for_each(|(unit, it)| checker.check(&unit.machine, &unit.body, it))?)
    })?;
    counted("printer", &mut || {
        for (Unit { machine, body, .. }, allocation) in allocated() {
            printed.clear();
            text::print_function(black_box(&mut printed), machine, body, Some(allocation));
        }
        Ok(())
    })
}
