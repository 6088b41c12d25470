//! What each command prints, and its exit status.

use crate::{CLOBBERED, SUM, files_in, regproof, root};

fn allocated(source: &str) -> String {
    regproof(&["alloc", "-"], source).exits(0).stdout
}

#[test]
fn every_example_runs_and_its_allocation_is_accepted() {
    for file in files_in(&root().join("examples"), ".lir") {
        regproof(&["run", &file], "").exits(0);
        let output = regproof(&["alloc", &file], "").exits(0).stdout;
        regproof(&["check", "-", "--original", &file], output).exits(0);
    }
}

#[test]
fn the_checker_and_execution_each_expose_every_wrong_example() {
    for file in files_in(&root().join("examples/wrong"), ".lir") {
        regproof(&["check", &file], "").exits(1);
        regproof(&["stats", &file], "").exits(1);
        let alone = regproof(&["run", &file, "--no-check"], "").exits(1);
        assert!(alone.stderr.starts_with("error[execution]"), "{}", alone.stderr);
    }
}

#[test]
fn alloc_discards_an_allocation_and_repeats_itself() {
    regproof(&["check", "-"], allocated(CLOBBERED)).exits(0);
    let once = allocated(SUM);
    assert_eq!(allocated(&once), once);
}

#[test]
fn files_that_give_one_name_to_different_machines_allocate_together() {
    let (own, built_in) = ("examples/lua.lir", "examples/wrong/clobbered.lir");
    for files in [[own, built_in, own], [built_in, own, built_in], [own; 3]] {
        let output = regproof(&[&["alloc"], &files[..]].concat(), "").exits(0).stdout;
        assert_eq!(regproof(&["check", "-", "--json"], output).exits(0).objects().len(), 3);
    }
}

#[test]
fn every_function_is_judged_in_order_on_any_number_of_threads() {
    let right = CLOBBERED.replace("rcx", "rbx");
    let functions = (0..200).map(|n| match n % 3 {
        0 => CLOBBERED.replace("function clobbered", &format!("function f{n}")),
        _ => right.replace("function clobbered", &format!("function f{n}")),
    });
    let source: String = functions.collect();
    let one = regproof(&["check", "-", "--json", "--jobs", "1"], &source).exits(1);
    let many = regproof(&["--jobs", "7", "check", "-", "--json"], &source).exits(1);
    assert_eq!(one.verdicts(), Vec::from_iter((0..200).map(|n| (format!("f{n}"), n % 3 != 0))));
    assert_eq!((one.stdout, one.stderr), (many.stdout, many.stderr));
}

#[test]
fn a_fault_of_the_allocation_is_1_and_malformed_text_is_2() {
    let right = CLOBBERED.replace("rcx", "rbx");
    regproof(&["check", "-"], &right).exits(0);
    for (from, to, status) in [
        ("v1@rdx", "v1", 1),
        ("v1@rdx", "v1@rsp", 1),
        ("v1@rdx", "v1(any)@[4294967288]", 1),
        ("rsi -> rbx", "rsi -> rbx size 64", 1),
        ("rsi -> rbx", "rsi -> xmm0", 1),
        ("v1@rdx", "v1@r99", 2),
        ("v1@rdx", "v9@rdx", 2),
        ("v1@rdx", "v1(rsp)@rsp", 2),
        (" frame 0", "", 2),
    ] {
        let both = right.replace(from, to) + &right;
        for command in ["check", "run", "stats"] {
            let verdicts = regproof(&[command, "-", "--json"], &both).exits(status).verdicts();
            assert_eq!(verdicts, [("clobbered".into(), false), ("clobbered".into(), true)]);
        }
    }
}

#[test]
fn the_original_must_have_the_same_functions_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("original.lir");
    let function = |name: char| format!("function {name} for x64 {{\nb0:\n\"exit\"\n}}\n");
    std::fs::write(&path, "abc".chars().map(function).collect::<String>()).unwrap();
    // Capitals are the functions that are refused.
    for (names, expected) in
        [("abc", "abc"), ("ac", "acB"), ("bac", "bAc"), ("abcc", "abcC"), ("b", "bAC")]
    {
        let source: String = names.chars().map(function).collect();
        let arguments = ["check", "-", "--json", "--original", path.to_str().unwrap()];
        let outcome = regproof(&arguments, allocated(&source)).exits(i32::from(names != "abc"));
        let verdicts = outcome.verdicts().into_iter();
        let found: String = verdicts.map(|(f, ok)| if ok { f } else { f.to_uppercase() }).collect();
        assert_eq!(found, expected);
    }
}

#[test]
fn filling_safepoints_mends_a_map_but_no_other_fault() {
    let filled = regproof(&["check", "examples/wrong/stale_root.lir", "--fill-safepoints"], "");
    let filled = filled.exits(0).stdout;
    assert!(filled.contains("safepoint(v0@rbx, v0@[0])"), "{filled}");
    regproof(&["run", "-"], filled).exits(0);
    assert_eq!(regproof(&["check", "-", "--fill-safepoints"], CLOBBERED).exits(1).stdout, "");
}

#[test]
fn run_says_what_executed_the_function() {
    let executor = |flags: &[&str], source: &str| {
        let outcome = regproof(&[&["run", "-", "--json"], flags].concat(), source).exits(0);
        outcome.objects()[0]["executor"].clone()
    };
    let on_host = if regproof_exec::native::available() { "native" } else { "interpreted" };
    assert_eq!(executor(&[], SUM), on_host);
    assert_eq!(executor(&["--interpret"], SUM), "interpreted");
    assert_eq!(executor(&[], &SUM.replace("rbx", "x19")), "interpreted");
}

#[test]
fn stats_counts_the_allocation_that_is_given() {
    let source = CLOBBERED.replace("frame 0", "frame 8").replace("rcx", "[0]");
    let object = &regproof(&["stats", "-", "--json"], &source).exits(0).objects()[0];
    let counts = ["instructions", "loads", "stores", "copies", "frame"].map(|name| &object[name]);
    assert_eq!(counts, [4, 1, 1, 0, 8]);
    assert_eq!(object["overhead"], (4.0 + 1.0) / 4.0);
    insta::assert_snapshot!(regproof(&["stats", "-"], source.repeat(2)).exits(0).stdout);
}

#[test]
fn prune_drops_the_loads_that_a_quick_algorithm_repeats() {
    let loads = |flags: &[&str]| {
        let outcome = regproof(&[&["stats", "examples/lua.lir", "--json"], flags].concat(), "");
        outcome.exits(0).objects()[0]["loads"].as_u64().unwrap()
    };
    assert!(loads(&["--algorithm=simple", "--prune"]) < loads(&["--algorithm=simple"]));
}

#[test]
fn trace_adds_only_comments_and_puts_each_under_its_line() {
    // The back edge is split, so the printed function has a block that the input lacks.
    let source = r#"function f for x64 {
b7:
  v0:int(rax), v1:int(rcx) = "entry"
  "jump" -> b1
b1:
  v2:int = phi b7 v0, b1 v3
  v3:int = phi b7 v1, b1 v2
  "branch" v2, v3 -> b1, b2
b2:
  "call" clobbers(rax)
  "exit" v2
}"#;
    let traced = regproof(&["alloc", "--trace", "-"], source).exits(0).stdout;
    for (line, comment) in [
        ("b1:", "v2 gets rax: it arrives there"),
        (
            "  \"branch\"",
            "on b1 -> b1, v3 is copied from rcx to rax: the next block expects it there",
        ),
        ("  \"call\"", "v2 loses rax: the instruction clobbers it"),
    ] {
        let under = traced.lines().skip_while(|it| !it.starts_with(line)).skip(1);
        let mut comments = under.map_while(|it| it.trim().strip_prefix("; "));
        assert!(comments.any(|it| it == comment), "`{comment}` is not under `{line}`:\n{traced}");
    }
    for algorithm in regproof_core::Algorithm::ALL {
        let flags = ["alloc", "examples/lua.lir", "--algorithm", algorithm.name()];
        let traced = regproof(&[&flags[..], &["--trace"]].concat(), "").exits(0).stdout;
        let (comments, code): (Vec<_>, Vec<_>) =
            traced.lines().partition(|it| it.trim().starts_with(';'));
        assert!(comments.len() > 100);
        assert!(code.into_iter().eq(regproof(&flags, "").exits(0).stdout.lines()));
    }
    regproof(&["alloc", "--trace", "--emit=asm", "examples/tree.lir"], "").exits(2);
}

#[test]
fn alloc_in_json_carries_the_text() {
    let object = &regproof(&["alloc", "-", "--json"], SUM).exits(0).objects()[0];
    let text = object["lir"].as_str().unwrap();
    assert!(text.starts_with("function sum") && allocated(SUM).ends_with(text));
}

#[test]
fn timings_end_standard_error_even_after_a_failure() {
    let seconds = |arguments: &[&str], status| {
        let stderr = regproof(arguments, CLOBBERED).exits(status).stderr;
        let line: serde_json::Value = serde_json::from_str(stderr.lines().last().unwrap()).unwrap();
        ["parse", "allocate", "check"].map(|stage| line[stage].as_f64().unwrap() > 0.0)
    };
    assert_eq!(seconds(&["alloc", "-", "--timings"], 0), [true, true, true]);
    assert_eq!(seconds(&["alloc", "-", "--timings", "--no-check"], 0), [true, true, false]);
    assert_eq!(seconds(&["check", "-", "--timings"], 1), [true, false, true]);
}

#[test]
fn bad_usage_is_2() {
    let cases: [&[&str]; 8] = [
        &[],
        &["alloc"],
        &["alloc", "-", "-"],
        &["alloc", "-", "--jobs", "0"],
        &["alloc", "-", "--algorithm", "best"],
        &["check", "-", "-o", "unused.lir"],
        &["check", "examples"],
        &["check", "examples/sum.lir"],
    ];
    for arguments in cases {
        assert_ne!(regproof(arguments, SUM).exits(2).stderr, "");
    }
}

#[test]
fn only_check_takes_several_assignments_and_only_when_asked() {
    let file = "checker/tests/assignments.lir";
    let verdicts = regproof(&["check", "--non-ssa", "--json", file], "").exits(1).verdicts();
    assert!(verdicts.len() > 10);
    assert!(verdicts.iter().all(|(name, ok)| *ok == name.starts_with("ok_")), "{verdicts:?}");
    for command in ["check", "alloc", "run", "stats"] {
        assert!(regproof(&[command, file], "").exits(2).stderr.contains("is defined twice"));
    }
    let at_once = "function f for x64 frame 0 {\nb0:\nv0:int@rax, v0:int@rcx = \"op\"\n}";
    regproof(&["check", "--non-ssa", "-"], at_once).exits(2);
}

#[test]
fn run_saves_only_the_registers_that_a_files_prologue_lists() {
    let right = CLOBBERED.replace("rcx", "rbx");
    for (saved, status) in [("rbx", 0), ("r12", 1)] {
        let source = right.replace("frame 0", &format!("frame 0 saved({saved})"));
        regproof(&["run", "-", "--no-check"], &source).exits(status);
        regproof(&["view", "-"], &source).exits(status);
    }
}

#[test]
fn coalescing_and_a_weight_for_size_reach_the_allocator() {
    let source = r#"function f for x64 {
        b0: freq 1
          v0:int = "op"
          "branch" -> b1, b2
        b1: freq 0.01
          "call" clobbers(volatile)
          "op" v0
          "call" clobbers(volatile)
          "op" v0
          "return"
        b2: freq 0.99
          "return" v0(r9)
        }"#;
    let count = |figure: &str, more: &[&str]| {
        let stats = regproof(&[&["stats", "-", "--json"], more].concat(), source).exits(0);
        stats.objects()[0][figure].as_u64().unwrap()
    };
    assert_eq!([count("copies", &[]), count("copies", &["--coalesce"])], [1, 0]);
    assert_eq!([count("loads", &[]), count("loads", &["--size-weight", "1"])], [2, 0]);
    for weight in ["--size-weight=-1", "--size-weight=NaN", "--size-weight=much"] {
        assert!(regproof(&["alloc", "-", weight], source).exits(2).stderr.contains("0 or more"));
    }
}

#[test]
fn a_shrink_wrapped_function_saves_with_its_own_moves_and_still_runs() {
    let source = r#"function f for x64 {
        b0:
          v0:int(rdi) = "entry"
          "branch" v0 -> b1, b2
        b1:
          "return" v0(rax)
        b2: freq 0.1
          "jump" -> b3
        b3: freq 5
          "call" v0(rdi) clobbers(volatile)
          "branch" v0 -> b3, b4
        b4: freq 0.1
          "return" v0(rax)
        }"#;
    let overhead = |more: &[&str]| {
        let stats = regproof(&[&["stats", "-", "--json"], more].concat(), source).exits(0);
        stats.objects()[0]["overhead"].as_f64().unwrap()
    };
    assert!(overhead(&["--shrink-wrap"]) < overhead(&[]));
    let allocated = regproof(&["alloc", "-", "--shrink-wrap"], source).exits(0).stdout;
    assert!(allocated.contains("saved()") && allocated.contains("-> rbx"), "{allocated}");
    regproof(&["run", "-"], allocated).exits(0);
}
