//! `fuzz` on the user's own cases, declining, and the protocols in JSON.
#![cfg(unix)]

use crate::bench::{Bench, is_gone, wait_for};
use crate::{Outcome, root};
use std::fs;

/// Runs the example allocator on each line, with the test's own statements around the answer.
const RESIDENT: &str = "
import json, os, sys, time
from allocator import answer
print(os.getpid(), file=open('pids', 'a'))
for count, line in enumerate(sys.stdin):
    document = json.loads(line)
    blocks = len(document['functions'][0]['blocks'])
    BEFORE
    print(json.dumps(answer(document)), flush=True)
    AFTER
";
const FUZZ: &str = "regproof fuzz --json -j1 --protocol json-lines --allocator-cmd 'python3 -S own.py' \
                    --machine x64 --only branches --cases 20 --max-findings 1";

fn resident(before: &str, after: &str, more: &str) -> (Bench, Outcome) {
    let bench = Bench::new();
    fs::copy(root().join("examples/allocator.py"), bench.file("allocator.py")).unwrap();
    let script = RESIDENT.replace("BEFORE", before).replace("AFTER", after);
    fs::write(bench.file("own.py"), script).unwrap();
    let outcome = bench.shell(&format!("{FUZZ} {more}"));
    bench.read("pids").lines().for_each(|pid| wait_for(|| is_gone(pid)));
    (bench, outcome)
}

/// The number of blocks in each function of the one finding, which must be of `kind` and replay.
fn blocks_of_finding((bench, outcome): (Bench, Outcome), kind: &str) -> Vec<usize> {
    let finding = outcome.exits(1).objects().remove(0);
    assert_eq!(finding["kind"], kind, "{finding}");
    let replay = format!("{} --json --machine x64", finding["replay"].as_str().unwrap());
    assert_eq!(bench.shell(&replay).exits(1).objects()[0]["signature"], finding["signature"]);
    let module = regproof_lir::text::parse(&bench.read(finding["file"].as_str().unwrap())).unwrap();
    module.functions.iter().map(|unit| unit.body.blocks().len()).collect()
}

#[test]
fn one_process_answers_every_case_unless_it_retires() {
    // One more is started to try the command.
    for (after, processes) in [("", 2), ("if count == 4: break", 5)] {
        let (bench, outcome) = resident("print('chatter', file=sys.stderr)", after, "");
        assert_eq!(outcome.exits(0).objects()[0]["cases"], 20);
        assert_eq!(bench.read("pids").lines().count(), processes);
    }
}

#[test]
fn a_crash_or_a_hang_is_pinned_on_its_own_case() {
    assert_eq!(blocks_of_finding(resident("assert blocks < 3", "", ""), "crash"), [3]);
    let hang = resident("if blocks > 1: time.sleep(600)", "", "--timeout 3");
    assert_eq!(blocks_of_finding(hang, "hang"), [2]);
}

#[test]
fn a_fault_after_the_answer_is_saved_with_the_case_that_caused_it() {
    assert_eq!(blocks_of_finding(resident("", "assert blocks < 3", ""), "crash"), [3, 1]);
    let noise = resident("", "if blocks > 1: print('debug', flush=True)", "");
    assert!(noise.1.stderr.contains("must go to standard error"), "{}", noise.1.stderr);
    assert_eq!(blocks_of_finding(noise, "unreadable"), [2, 1]);
}

#[test]
fn a_command_that_waits_for_the_end_of_its_input_is_told_why_it_hangs() {
    let fuzz = "regproof fuzz --protocol json-lines --allocator-cmd 'regproof alloc -' --timeout 2";
    let outcome = Bench::new().shell(&format!("{fuzz} --cases 1 --only any")).exits(2);
    assert!(outcome.stderr.contains("its input stays open"), "{}", outcome.stderr);
}

#[test]
fn a_whole_function_is_an_answer_in_either_form() {
    for (protocol, form) in [("json", "json"), ("json", "lir"), ("lir", "json")] {
        let allocator =
            format!("--protocol {protocol} --allocator-cmd 'regproof alloc - --emit {form}'");
        Bench::new()
            .shell(&format!("regproof fuzz --cases 15 --all-features {allocator}"))
            .exits(0);
    }
}

#[test]
fn declined_cases_are_shown_and_all_declined_is_no_pass() {
    let bench = Bench::new();
    let picky = "cat > case; if grep -q osr case; then echo one entry >&2; exit 77; fi; regproof alloc case";
    let fuzz =
        format!("regproof fuzz -j1 --cases 40 --only branches,osr --allocator-cmd '{picky}'");
    let totals = bench.shell(&format!("{fuzz} --json")).exits(0).objects().remove(0);
    let (declined, reason) = (totals["declined"].as_u64().unwrap(), &totals["reasons"][0]);
    assert_eq!(totals["cases"], 40 - declined);
    assert_eq!((&reason["reason"], &reason["cases"]), (&"one entry".into(), &declined.into()));
    let shown = bench.shell(&fuzz).exits(0).stdout;
    assert!(
        shown.contains(&format!("{declined} declined (one entry), which share osr\n")),
        "{shown}"
    );

    let fussy = bench.shell(&fuzz.replace("if grep", "if ! grep")).exits(0).stderr;
    assert!(fussy.contains("declined most cases"), "{fussy}");

    let outcome =
        bench.shell("regproof fuzz --cases 3 --allocator-cmd 'exit 77' --junit report.xml");
    assert!(outcome.exits(2).stderr.contains("declined every case"));
    assert!(bench.read("report.xml").contains("<error"));
    assert!(!bench.file("findings").exists());
}

#[test]
fn the_allocator_meets_no_other_machine_than_the_one_that_is_named() {
    let bench = Bench::new();
    fs::copy(root().join("examples/sum.lir"), bench.file("sum.lir")).unwrap();
    bench.shell("regproof convert sum.lir --to json -o sum.json").exits(0);
    for option in
        ["--machine sum.lir", "--machine sum.json", "--like sum.lir", "--like - <sum.json"]
    {
        let allocator = "'tee -a seen.lir | sed s/clobbers.volatile.// | regproof alloc -'";
        let fuzz =
            format!("rm -f seen.lir; regproof fuzz -j1 --cases 40 --max-findings 1 {option}");
        bench.shell(&format!("{fuzz} --allocator-cmd {allocator}")).exits(1);
        let seen = regproof_lir::text::parse(&bench.read("seen.lir")).unwrap().machines;
        assert!(seen.len() > 5 && seen.iter().all(|it| *it == seen[0] && it.name() == "small_x64"));
    }
}

#[test]
fn a_machine_or_a_dump_that_will_not_do_is_refused() {
    let bench = Bench::new();
    let machine = |name| format!("machine {name} {{\nclass int size 8\nreserved sp\n}}\n");
    fs::write(bench.file("none.lir"), machine("a")).unwrap();
    fs::write(bench.file("two.lir"), machine("a") + &machine("b")).unwrap();
    fs::copy(root().join("examples/sum.lir"), bench.file("sum.lir")).unwrap();
    for (options, cause) in [
        ("--machine z80", "no file and no built-in machine"),
        ("--machine two.lir", "several machines"),
        ("--machine none.lir", "a class that can hold a value"),
        ("--machine x64 --with overlaps", "no generated case has overlaps"),
        ("--machine x64 --replay sum.lir", "not for the machine `x64`"),
        ("--like none.lir", "has no function"),
        ("--like sum.lir --without fixed", "no function can be made"),
        ("--like sum.lir --junit sum.lir", "it is the input"),
    ] {
        let stderr = bench.shell(&format!("regproof fuzz {options}")).exits(2).stderr;
        assert!(stderr.contains(cause), "{options}: {stderr}");
    }
}
