//! `regproof opt`.

use crate::{CLOBBERED, files_in, regproof, root};

const HASH: &str = "examples/naive_hash.lir";

#[test]
fn every_example_gives_its_result_after_the_passes() {
    for file in files_in(&root().join("examples"), ".lir") {
        let optimized = regproof(&["opt", &file, "--exact", "exact_*"], "").exits(0).stdout;
        let run = regproof(&["run", "-"], optimized).exits(0).stdout;
        let source = std::fs::read_to_string(&file).unwrap();
        if let Some(result) = source.lines().find_map(|line| line.strip_prefix("; Result: ")) {
            assert!(run.contains(&format!("main() = {result}\n")), "{file}: {run}");
        }
    }
}

#[test]
fn only_the_passes_and_promises_that_are_named_count() {
    let guards = |options: &[&str]| {
        let outcome = regproof(&[&["opt", HASH], options].concat(), "").exits(0);
        (outcome.stdout.matches(".checked").count(), outcome.stderr)
    };
    assert_eq!(guards(&[]), (5, String::new()));
    assert_eq!(guards(&["--exact", "exact_rest"]), (1, String::new()));
    assert_eq!(guards(&["--exact", "exact_rest", "--passes", "gvn,dce"]).0, 5);
    let (count, warning) = guards(&["--exact", "exact"]);
    assert!(count == 5 && warning.contains("no guard names `exact`"), "{warning}");
    let refusal = regproof(&["opt", HASH, "--passes", "gvn,licm"], "").exits(2).stderr;
    assert!(refusal.contains("licm") && refusal.contains("shrink"), "{refusal}");
}

#[test]
fn an_allocation_is_discarded_and_json_has_the_counts() {
    let optimized = regproof(&["opt", "-"], CLOBBERED).exits(0).stdout;
    assert!(!optimized.contains('@') && !optimized.contains("frame"), "{optimized}");
    regproof(&["alloc", "-"], optimized).exits(0);

    let objects = regproof(&["opt", HASH, "--json", "--jobs", "2"], "").exits(0).objects();
    let count = |field: &str| objects[1][field].as_u64().unwrap();
    assert!(count("instructions_after") < count("instructions_before"));
    assert!(objects[1]["lir"].as_str().unwrap().starts_with("function checksum "));
}

#[test]
fn an_invalid_function_is_shown_and_nothing_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.lir");
    let bad = "function f for x64 {\nb0:\n  v0:i64 = add v0, 1\n  return v0\n}\n";
    let arguments = ["opt", HASH, "-", "-o", out.to_str().unwrap()];
    assert!(regproof(&arguments, bad).exits(2).stderr.contains("v0:i64 = add v0, 1"));
    assert!(!out.exists());
    assert_eq!(regproof(&arguments, CLOBBERED).exits(0).stdout, "");
    regproof(&["run", out.to_str().unwrap()], "").exits(0);
}
