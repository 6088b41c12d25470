//! No output option loses a file.
#![cfg(unix)]

use crate::bench::Bench;
use crate::{CLOBBERED, SUM};
use std::fs;

/// A command for each option that names an output, and something that the output has.
const WRITERS: [(&str, &str); 7] = [
    ("regproof alloc in.lir -o", "function f"),
    ("regproof alloc in.lir --emit asm -o", "ret"),
    ("regproof opt in.lir -o", "function f"),
    ("regproof check out.lir --fill-safepoints -o", "function f"),
    ("regproof view in.lir -o", "</html>"),
    ("regproof fuzz --replay in.lir --junit", "</testsuites>"),
    ("regproof reduce in.lir --junit", "</testsuites>"),
];

const SOURCE: &str = "; A note.\nfunction f for x64 {\nb0:\n  v0:i64 = entry\n  return v0\n}\n";

/// A folder with `in.lir`, and its allocation in `out.lir`.
fn bench() -> Bench {
    let bench = Bench::new();
    fs::write(bench.file("in.lir"), SOURCE).unwrap();
    bench.shell("regproof alloc in.lir -o out.lir").exits(0);
    bench
}

#[test]
fn a_log_that_is_open_for_appending_keeps_its_lines() {
    let bench = bench();
    bench.shell("ln -s /dev/stdout link").exits(0);
    for (command, part) in WRITERS {
        for to in [
            "- >>log",
            "/dev/stdout >>log",
            "/dev/fd/1 >>log",
            "link >>log",
            "log >>log",
            "/dev/stderr 2>>log",
            "/dev/fd/3 3>>log",
        ] {
            bench.shell(&format!("echo before >log; {command} {to}")).exits(0);
            let log = bench.read("log");
            assert!(log.starts_with("before\n") && log.contains(part), "{command} {to}: {log}");
        }
        bench.shell(&format!("(echo before; {command} /dev/stdout; echo after) >log")).exits(0);
        let log = bench.read("log");
        assert!(log.starts_with("before\n") && log.contains(part) && log.ends_with("after\n"));
        assert!(!bench.file("-").exists(), "{command}");
    }
}

#[test]
fn a_report_on_standard_output_is_all_that_is_there() {
    let bench = Bench::new();
    let parse = "python3 -c 'import sys, xml.etree.ElementTree as t; t.parse(sys.stdin)'";
    let outcome = bench.shell(&format!("regproof fuzz --cases 1 --junit - | {parse}")).exits(0);
    assert!(outcome.stderr.contains("no findings"), "{}", outcome.stderr);
    bench.shell("regproof fuzz --cases 1 --junit - --json").exits(2);
}

#[test]
fn no_output_replaces_an_input_under_any_name() {
    let bench = bench();
    bench.shell("ln -s in.lir soft; ln in.lir hard; ln -s . here; mkdir cases").exits(0);
    bench.shell("ln in.lir cases/case.lir").exits(0);
    let others = [
        "regproof alloc - <in.lir -o",
        "regproof view - <in.lir -o",
        "regproof opt /dev/stdin <in.lir -o",
        "regproof opt out.lir soft -o",
        "regproof view out.lir --against in.lir -o",
        "regproof check out.lir --original in.lir --fill-safepoints -o",
        "regproof fuzz --replay cases --junit",
    ];
    let commands = WRITERS.map(|(command, _)| command);
    for command in commands.iter().filter(|it| it.contains("in.lir")).chain(&others) {
        for name in ["in.lir", "soft", "hard", "here/in.lir"] {
            let stderr = bench.shell(&format!("{command} {name}")).exits(2).stderr;
            assert!(stderr.contains(&format!("cannot write {name}: it is ")), "{stderr}");
            assert_eq!(bench.read(name), SOURCE);
        }
    }
}

#[test]
fn a_file_is_rewritten_in_place_only_if_that_loses_nothing() {
    let bench = Bench::new();
    let bare = |text: &str| {
        let lines = text.lines().map(|line| line.split(';').next().unwrap().to_owned() + "\n");
        lines.collect::<String>().replace("\"call\"", r#""call; no comment""#)
    };
    let (alloc, fill) = ("regproof alloc f -o f", "regproof check f --fill-safepoints -o f");
    let stale = include_str!("../../../examples/wrong/stale_root.lir");
    for (text, command, refusal) in [
        (SUM.into(), alloc, Some("comments would be lost")),
        (bare(CLOBBERED), alloc, Some("allocations would be lost")),
        (bare(SUM).replace("\"jump\" -> b1", r#""jump\" -> b1 ; "a""#), alloc, Some("comments")),
        (bare(SUM), alloc, None),
        (bare(SUM), "regproof opt f -o f", Some("it is the input")),
        (stale.into(), fill, Some("comments would be lost")),
        (bare(stale), fill, None),
    ] {
        fs::write(bench.file("f"), &text).unwrap();
        let stderr = bench.shell(command).exits(if refusal.is_some() { 2 } else { 0 }).stderr;
        assert!(stderr.contains(refusal.unwrap_or_default()), "{stderr}");
        assert_eq!(bench.read("f") == text, refusal.is_some());
    }
}

#[test]
fn a_read_only_file_is_refused_and_a_dangling_link_is_followed() {
    let bench = bench();
    bench.shell("echo kept >kept; chmod a-w kept; mkdir d; ln -s target d/link; ln -s loop loop");
    for (command, part) in WRITERS {
        assert!(bench.shell(&format!("{command} kept")).exits(2).stderr.contains("read-only"));
        assert_eq!(bench.read("kept"), "kept\n");
        bench.shell(&format!("rm -f d/target; {command} d/link")).exits(0);
        assert!(bench.file("d/link").is_symlink() && bench.read("d/target").contains(part));
        bench.shell(&format!("{command} loop")).exits(2);
        bench.shell(&format!("{command} absent/")).exits(2);
        assert!(bench.file("loop").is_symlink() && !bench.file("absent").exists());
    }
}

/// The limit on a file's size brings a signal at a known moment: in the middle of the writing.
#[test]
fn a_signal_while_a_file_is_written_leaves_no_temporary_file() {
    let bench = bench();
    bench.shell("mkdir d; echo old >d/page").exits(0);
    let stderr = bench.shell("ulimit -f 1; regproof view in.lir -o d/page").exits(2).stderr;
    assert!(stderr.contains("cannot write d/page"), "{stderr}");
    assert_eq!((bench.file("d").read_dir().unwrap().count(), &*bench.read("d/page")), (1, "old\n"));
}

#[test]
fn a_finding_replaces_no_file_and_no_dangling_link() {
    let bench = Bench::new();
    let fuzz = |seed| {
        let line =
            format!("regproof fuzz --cases 1 --only any --allocator-cmd false --seed {seed}");
        let outcome = bench.shell(&format!("{line} --json")).exits(1);
        outcome.objects()[0]["file"].as_str().unwrap().to_owned()
    };
    let first = fuzz(0);
    bench.shell(&format!("ln -sf absent {first}")).exits(0);
    let second = fuzz(0);
    assert!(second != first && bench.file(&first).is_symlink());
    bench.shell(&format!("sed 's/^; seed: 0/; seed: 9/' {second} >new; mv new {second}")).exits(0);
    assert_eq!(fuzz(0), second);
}
