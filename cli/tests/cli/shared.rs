//! Real programs and labelled allocations, from `shared` beside the checkout.

use crate::regproof;
use regproof_core::Algorithm;
use regproof_samples::{self as samples, Shape};

const SHAPE_SIZE: usize = 2000;

/// The names and texts of the files in `folder` that have `part` in their names.
fn load(folder: &str, part: &str) -> Vec<(String, String)> {
    let folder = samples::shared_path(folder);
    let named = |file: std::path::PathBuf| {
        let name = file.file_name()?.to_str().filter(|name| name.contains(part))?;
        Some((name.into(), samples::read(&file).unwrap()))
    };
    let loaded: Vec<_> = samples::files(&folder).unwrap().into_iter().filter_map(named).collect();
    assert!(!loaded.is_empty(), "{} has no {part}", folder.display());
    loaded
}

fn count_functions(source: &str) -> usize {
    source.lines().filter(|line| line.starts_with("function ")).count()
}

/// The other algorithms take every function too, but only one in this many of a corpus file runs.
const RUN_STRIDE: usize = 4;

/// `source`, with only one in `stride` of its functions.
fn thinned(source: &str, stride: usize, first: usize) -> String {
    let mut parts = source.split("\nfunction ");
    let machine = parts.next().into_iter();
    machine.chain(parts.skip(first).step_by(stride)).collect::<Vec<_>>().join("\nfunction ")
}

fn all_run(file: &str, source: &str, algorithm: Algorithm) {
    let is_native = file.contains("-x64.") && regproof_exec::native::available();
    let arguments = ["run", "-", "--json", "--no-check", "--algorithm", algorithm.name()];
    let runs = regproof(&arguments, source).exits(0).objects();
    assert_eq!(runs.len(), count_functions(source), "{file}");
    for run in runs {
        assert_eq!(run["executor"], if is_native { "native" } else { "interpreted" }, "{run}");
        assert_eq!(run["edges_covered"], run["edges"], "{run}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn real_programs_are_allocated_accepted_and_run() {
    let original = tempfile::NamedTempFile::new().unwrap();
    for (file, source) in [load("corpus", ".lir"), load("cases", "constraints-")].concat() {
        std::fs::write(&original, &source).unwrap();
        let allocated = regproof(&["alloc", "-", "--no-check"], &source).exits(0).stdout;
        let arguments = ["check", "-", "--json", "--original", original.path().to_str().unwrap()];
        let verdicts = regproof(&arguments, &allocated).exits(0).verdicts();
        assert_eq!(verdicts.len(), count_functions(&source), "{file}");
        all_run(&file, &source, Algorithm::default());

        let stride = if file.starts_with("constraints-") { 1 } else { RUN_STRIDE };
        let others = Algorithm::ALL.iter().filter(|&&it| it != Algorithm::default());
        for (first, &algorithm) in others.enumerate() {
            regproof(&["stats", "-", "--algorithm", algorithm.name()], &source).exits(0);
            all_run(&file, &thinned(&source, stride, first % stride), algorithm);
        }
    }
}

#[test]
fn each_algorithm_runs_each_shape() {
    // A run of `roots` handles each entry of its stack maps, and those are quadratic.
    let size = |shape| if shape == Shape::Roots { SHAPE_SIZE / 10 } else { SHAPE_SIZE };
    let shapes: String = Shape::ALL.map(|shape| shape.text(size(shape))).concat();
    for &algorithm in Algorithm::ALL {
        let arguments = ["run", "-", "--json", "--algorithm", algorithm.name()];
        assert_eq!(regproof(&arguments, &shapes).exits(0).verdicts().len(), Shape::ALL.len());
    }
}

#[test]
#[ignore = "needs ../shared"]
fn regalloc2s_allocations_are_accepted() {
    for (file, source) in [load("cases", ".ion."), load("cases", ".fastalloc.")].concat() {
        let verdicts = regproof(&["check", "-", "--json"], &source).exits(0).verdicts();
        assert_eq!(verdicts.len(), count_functions(&source), "{file}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn stats_give_the_reference_figures() {
    for (_, source) in load("cases", "lua-x64.ion.") {
        let table = regproof(&["stats", "-"], source).exits(0).stdout;
        let [names, cells] = [0, 1].map(|n| table.lines().nth(n).unwrap().split_whitespace());
        let row: std::collections::BTreeMap<_, _> = names.zip(cells).collect();
        let found =
            ["instructions", "loads", "stores", "copies", "frame", "overhead"].map(|n| row[n]);
        assert_eq!(found, ["81879", "14287", "3779", "15086", "13048", "0.9595"]);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_checker_agrees_with_every_label() {
    for (file, source) in [load("cases", "faults."), load("cases", "mutants.")].concat() {
        let verdicts = regproof(&["check", "-", "--json"], &source).exits(1).verdicts();
        assert_eq!(verdicts.len(), count_functions(&source), "{file}");
        for (function, ok) in verdicts {
            assert_eq!(ok, function.starts_with("ok_"), "{function}");
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn execution_alone_exposes_faults_of_data_flow_and_no_correct_allocation() {
    for (_, source) in load("cases", "mutants.") {
        let lines: Vec<&str> = source.lines().collect();
        let headers = lines.windows(2).filter(|pair| pair[1].starts_with("function "));
        let verdicts = regproof(&["run", "-", "--json", "--no-check"], &source).exits(1).verdicts();
        assert_eq!(verdicts.len(), count_functions(&source));
        let (mut marked, mut exposed) = (0, 0);
        for (header, (function, ok)) in headers.zip(verdicts) {
            assert!(ok || function.starts_with("bad_"), "{function} is correct");
            if header[0].starts_with("; data flow") {
                marked += 1;
                exposed += u32::from(!ok);
            }
        }
        assert!(marked > 0 && exposed * 100 >= marked * 95, "{exposed} of {marked}");
    }
}
