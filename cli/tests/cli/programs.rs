//! Executable functions: `run --function --args`, and `alloc --emit asm`.

use crate::{SUM, files_in, regproof, root};
use insta::assert_snapshot;
use regproof_core::Algorithm;
use serde_json::json;

const IS_NATIVE: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));

const DIVIDE: &str = "\
function divide for x64 {
b0:
  v0:i64, v1:i64 = entry
  v2:i64 = div v0, v1
  return v2
}
";

#[test]
fn each_example_gives_the_result_that_it_states() {
    let mut programs = 0;
    for file in files_in(&root().join("examples"), ".lir") {
        let source = std::fs::read_to_string(&file).unwrap();
        let Some(result) = source.lines().find_map(|line| line.strip_prefix("; Result: ")) else {
            continue;
        };
        for algorithm in Algorithm::ALL {
            let stdout =
                regproof(&["run", &file, "--algorithm", algorithm.name()], "").exits(0).stdout;
            assert!(stdout.contains(&format!("\nmain() = {result}\n")), "{stdout}");
            assert_eq!(stdout.contains("native agrees"), IS_NATIVE, "{stdout}");
            assert_eq!(
                stdout.contains("cranelift agrees"),
                IS_NATIVE && cfg!(feature = "cranelift"),
                "{stdout}"
            );
        }
        programs += 1;
    }
    assert!(programs >= 8);
}

#[test]
fn arguments_come_from_the_command_line_or_are_samples() {
    let call = |arguments: &[&str]| {
        let outcome = regproof(&[&["run", "-"], arguments, &["--json"]].concat(), DIVIDE).exits(0);
        let [object] = &outcome.objects()[..] else { panic!("{}", outcome.stdout) };
        assert!(object["ok"] == true && (object["executor"] == "native") == IS_NATIVE);
        json!(["arguments", "result", "trap"].map(|field| &object["call"][field]))
    };
    assert_eq!(
        call(&["--function", "divide", "--args", "-91", "0x7"]),
        json!([["-91", "7"], "-13", null])
    );
    assert_eq!(call(&["--args", "1,0"]), json!([["1", "0"], null, "division by zero"]));
    assert_eq!(call(&[]), json!([["3", "4"], "0", null]));
}

#[test]
fn bad_calls_are_bad_input() {
    let endless = "function main for x64 {\nb0:\n  jump -> b1\nb1:\n  jump -> b1\n}";
    let unlinked = "function main for x64 {\nb0:\n  call absent\n  return\n}";
    for (arguments, input, cause) in [
        (&["--function", "absent"][..], DIVIDE, "has no executable function `absent`"),
        (&["--function", "sum"], SUM, "has no executable function `sum`"),
        (&["--function", "divide"], DIVIDE, "it takes (i64, i64), but `--args` gives 0 arguments"),
        (&["--args", "1", "2.5"], DIVIDE, "\"2.5\" is not a value of i64"),
        (&["--heap-words", "4000000000"], DIVIDE, "the heap has at most"),
        (&["--fuel", "1000"], endless, "main() did not finish: out of fuel"),
        (&[], unlinked, ":3:3"),
        (&[], &DIVIDE.replace("div v0", "div v0(rcx)"), ":4:16"),
    ] {
        let stderr = regproof(&[&["run", "-"], arguments].concat(), input).exits(2).stderr;
        assert!(stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn a_function_whose_call_was_not_compared_is_not_ok() {
    let interior = "function f for x64 {\nb0:\n  v0:interior = entry\n  return\n}";
    for (source, fuel, cause) in [(DIVIDE, "1", "out of fuel"), (interior, "99", "was not called")]
    {
        let outcome = regproof(&["run", "-", "--fuel", fuel], source).exits(2);
        assert!(outcome.stdout.contains(": INCOMPLETE: "), "{}", outcome.stdout);
        assert!(outcome.stderr.contains(cause), "{}", outcome.stderr);
        assert!(!regproof(&["run", "-", "--fuel", fuel, "--json"], source).verdicts()[0].1);
        regproof(&["run", "-", "--fuel", fuel, "--no-call"], source).exits(0);
    }
}

#[test]
fn a_bad_function_takes_only_its_callers_with_it() {
    let calling =
        |name, callee| format!("function {name} for x64 {{\nb0:\n  call {callee}\n  return\n}}\n");
    for (bad, status) in [
        (" {\nb0:\n  nonsense\n", 2),
        (" {\nb0:\n  print v9\n", 2),
        (" {\nb0:\n  call absent\n", 2),
        (" frame 0 {\nb0:\n  v0:i64 = const 1\n  print v0\n", 1),
    ] {
        let bad = format!("function bad for x64{bad}  return\n}}\n");
        let source = calling("far", "near") + &calling("near", "bad") + &bad + DIVIDE;
        let objects = regproof(&["run", "-", "--json"], &source).exits(status).objects();
        let verdicts = Vec::from_iter(objects.iter().map(|object| &object["ok"]));
        assert_eq!(verdicts, [false, false, false, true], "{bad}");
        assert_eq!(objects[3]["call"]["result"], "0");
        if status == 2 {
            let objects = regproof(&["alloc", "-", "--json", "--emit", "asm"], source).objects();
            assert!(objects[0]["ok"] == false && objects[3]["asm"].is_string(), "{objects:?}");
        }
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_call_exposes_a_wrong_allocation() {
    let allocated = regproof(&["alloc", "-"], DIVIDE).exits(0).stdout;
    regproof(&["run", "-", "--args", "6", "3"], &allocated).exits(0);
    let wrong = allocated.replace("v1(any)@rsi", "v1(any)@rax");
    let outcome = regproof(&["run", "-", "--no-check", "--args", "6", "3"], wrong).exits(1);
    assert!(outcome.stdout.contains("native DIFFERS"), "{}", outcome.stdout);
    assert!(outcome.stderr.contains("the result is 1, not 2"), "{}", outcome.stderr);
}

#[test]
fn joined_files_are_separate_programs() {
    let files = ["examples/overflow.lir", "examples/sum.lir", "examples/sieve.lir"];
    let joined = regproof(&[&["alloc"], &files[..]].concat(), "").exits(0).stdout;
    let stdout = regproof(&["run", "-"], joined).exits(0).stdout;
    assert!(
        stdout.contains("main() = 41679167500") && stdout.contains("main() = 1229"),
        "{stdout}"
    );
}

#[test]
fn the_disassembly_names_what_it_is_for() {
    let source = "\
function keep for x64 {
b0:
  v0:ref, v1:i64 = entry
  guard.ult v1, 8, keep snapshot(v0, v1)
  poll
  v2:boxed = get v0, v1
  return v2
}";
    assert_snapshot!(
        "assembly",
        regproof(&["alloc", "-", "--emit", "asm"], source).exits(0).stdout
    );
    let objects = regproof(&["alloc", "-", "--emit", "asm", "--json"], DIVIDE).exits(0).objects();
    assert!(objects[0]["asm"].as_str().unwrap().contains("idiv"));
    let opaque = regproof(&["alloc", "-", "--emit", "asm"], SUM).exits(2);
    assert!(opaque.stdout.is_empty() && opaque.stderr.contains("opaque instructions"));
}
