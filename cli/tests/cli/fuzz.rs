//! `regproof fuzz` and `regproof reduce`, on allocators that fail in each way.
#![cfg(unix)]

use crate::bench::{Bench, is_gone, wait_for};
use crate::{CLOBBERED, SUM, command, regproof, root, run};
use std::{fs, process::Command};

const GUIDE: &str = include_str!("../../../docs/fuzzing.md");

impl Bench {
    fn fuzz(&self, allocator: &str, more: &[&str]) -> Command {
        let mut fuzz = command(&["fuzz", "--json", "--allocator-cmd", allocator, "--only", "any"]);
        fuzz.args(more).current_dir(&self.folder).env("PATH", &self.path);
        fuzz
    }

    /// The file of the one finding that `allocator` gives, which must be of `kind` and replay.
    fn finding(&self, allocator: &str, kind: &str, more: &[&str]) -> String {
        let outcome = run(self.fuzz(allocator, more).args(["--cases", "4", "-j1"]), "").exits(1);
        let [finding, totals] = &outcome.objects()[..] else { panic!("{}", outcome.stdout) };
        assert_eq!((&finding["kind"], &totals["findings"]), (&kind.into(), &1.into()), "{finding}");
        let replay = finding["replay"].as_str().unwrap();
        assert!(outcome.stderr.contains(replay), "{}", outcome.stderr);
        let again = self.shell(&format!("{replay} --json")).exits(1);
        assert_eq!(again.objects()[0]["signature"], finding["signature"]);
        let file = self.read(finding["file"].as_str().unwrap());
        assert!(file.lines().count() < 17, "{file}");
        file
    }

    /// Waits until each process whose number is a line of the file `pids` has gone.
    fn expect_gone(&self) {
        for pid in self.read("pids").lines() {
            wait_for(|| is_gone(pid));
        }
    }
}

#[test]
fn our_allocator_passes_as_a_command_and_in_process() {
    let bench = Bench::new();
    for allocator in ["", "--allocator-cmd 'regproof alloc -'"] {
        let outcome = bench.shell(&format!("regproof fuzz --cases 40 --json {allocator}")).exits(0);
        let totals = &outcome.objects()[0];
        assert_eq!((&totals["ok"], &totals["cases"]), (&true.into(), &40.into()));
        assert!(totals["features"]["critical-edges"].as_u64() > Some(0));
    }
    assert!(!bench.file("findings").exists());
}

#[test]
fn each_kind_of_fault_is_reduced_and_replays() {
    let bench = Bench::new();
    bench.finding("regproof alloc - | sed 's/@[a-z0-9]*//'", "wrong", &["--max-findings", "1"]);
    assert!(
        bench
            .finding(r#"regproof alloc - | sed 's/"entry"/"other"/'"#, "changed", &[])
            .contains("\"entry\"")
    );
    bench.finding("echo \"it's case $$\" >&2; exit 3", "crash", &[]);
    bench.finding("kill -SEGV $$", "crash", &[]);
    bench.finding("echo hello", "unreadable", &[]);
    bench.finding("cat", "unreadable", &[]);
    bench.finding("true", "unreadable", &[]);
}

#[test]
fn a_folder_of_findings_replays_without_its_answers() {
    let bench = Bench::new();
    bench.finding("echo hello", "unreadable", &[]);
    let replay = "regproof fuzz --replay findings --algorithm all --json";
    let totals = &bench.shell(replay).exits(0).objects()[0];
    assert_eq!(totals["cases"], 1);
    let outcome = bench.shell("mkdir none; regproof fuzz --replay none").exits(2);
    assert!(outcome.stderr.contains("none: the folder has no case"), "{}", outcome.stderr);
}

#[test]
fn a_named_feature_that_cannot_occur_is_an_error() {
    let fuzz = |only| regproof(&["fuzz", "--cases", "1", "--only", only], "");
    assert!(fuzz("loops,phis").exits(2).stderr.contains("no generated case has loops\n"));
    assert_eq!(fuzz("loops,phis,branches").exits(0).stderr, "");
}

#[test]
fn a_hang_is_ended_with_all_that_it_started() {
    let bench = Bench::new();
    bench.finding("sleep 600 & echo $! >> pids; wait", "hang", &["--timeout", "0.2"]);
    bench.expect_gone();
}

#[test]
fn an_interrupt_ends_the_allocator_and_keeps_the_report() {
    let bench = Bench::new();
    let allocator = "sleep 600 & echo $! >> pids; wait";
    let child =
        bench.fuzz(allocator, &["--timeout", "600", "--junit", "report.xml"]).spawn().unwrap();
    wait_for(|| bench.file("pids").exists());
    bench.shell(&format!("kill -INT {}", child.id())).exits(0);
    let output = child.wait_with_output().unwrap();
    // No answer ever came, so nothing has been shown to be well.
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("before any case"));
    assert!(String::from_utf8_lossy(&output.stdout).contains(r#""findings":0"#));
    assert_eq!(bench.read("report.xml").matches("<skipped").count(), 5);
    bench.expect_gone();
}

/// How many tests of `report.xml` passed, failed, are in error and were skipped, and its properties.
fn junit(bench: &Bench) -> String {
    let script = "import xml.etree.ElementTree as t; s = t.parse('report.xml').find('testsuite'); \
        ends = [c[0].tag if len(c) else 'pass' for c in s.iter('testcase')]; \
        print(*map(ends.count, ['pass', 'failure', 'error', 'skipped']), \
        *[p.get('name') + '=' + p.get('value') for p in s.iter('property')])";
    bench.shell(&format!("python3 -c \"{script}\"")).exits(0).stdout.trim().into()
}

#[test]
fn a_run_that_a_signal_cuts_short_does_not_pass() {
    let bench = Bench::new();
    fs::write(bench.file("many.lir"), SUM.repeat(100)).unwrap();
    for (signal, work) in [
        ("INT", "fuzz --cases 100"),
        ("TERM", "fuzz --replay many.lir"),
        ("HUP", "reduce many.lir"),
        ("QUIT", "fuzz --seconds 600"),
    ] {
        // One trial start and three cases pass. The next sends the signal.
        let allocator = format!(
            "echo >>calls; [ $(wc -l <calls) -lt 5 ] || {{ kill -{signal} $PPID; sleep 600; }}; \
             regproof alloc -"
        );
        let options = format!("-j1 --json --junit report.xml --allocator-cmd '{allocator}'");
        let outcome = bench.shell(&format!("rm -f calls; regproof {work} {options}")).exits(2);
        let totals = outcome.objects().pop().unwrap();
        assert!(totals["ok"] == false && totals["interrupted"] == true, "{totals}");
        assert!(junit(&bench).starts_with("0 0 1 5 cases=3 "), "{}", junit(&bench));
    }
}

#[test]
fn a_report_is_green_only_if_all_the_work_was_done() {
    let bench = Bench::new();
    fs::write(bench.file("sum.lir"), SUM).unwrap();
    for work in ["--replay sum.lir absent.lir", "--replay absent.lir", "--allocator-cmd ./absent"] {
        bench.shell("regproof fuzz --cases 1 --junit report.xml").exits(0);
        assert!(junit(&bench).starts_with("5 0 0 0 "));
        bench.shell(&format!("regproof fuzz {work} --junit report.xml")).exits(2);
        assert!(junit(&bench).starts_with("0 0 1 5 "), "{work}: {}", junit(&bench));
    }
}

#[test]
fn every_form_of_output_names_the_allocator_and_the_seed() {
    let bench = Bench::new();
    let fuzz = "regproof fuzz --cases 2 --seed 77 --only any --junit report.xml";
    for (option, name, status) in [
        ("", "regproof --algorithm all", 0),
        ("--algorithm greedy", "regproof --algorithm greedy", 0),
        ("--allocator-cmd 'exit 3'", "exit 3", 1),
    ] {
        let text = bench.shell(&format!("{fuzz} {option}")).exits(status).stdout;
        assert!(text.ends_with(&format!("(allocator: {name}; seed 77)\n")), "{text}");
        assert!(junit(&bench).ends_with(&format!("allocator={name} seed=77")), "{}", junit(&bench));
        for object in bench.shell(&format!("{fuzz} {option} --json")).objects() {
            assert!(object["allocator"] == name && object["seed"] == 77, "{object}");
        }
    }
    assert!(bench.shell("cat findings/*").stdout.contains("\n; allocator: exit 3\n; seed: 77\n"));
}

#[test]
fn our_allocator_is_not_tested_in_place_of_another() {
    let bench = Bench::new();
    let finding = bench.finding("touch ran; echo hello", "unreadable", &[]);
    let lines = || finding.lines().map(|line| line.to_owned() + "\n");
    let unnamed: String = lines().take(1).chain(lines().skip(3)).collect();
    fs::write(bench.file("unnamed.lir"), unnamed).unwrap();
    fs::write(bench.file("joined.lir"), format!("{SUM}{finding}")).unwrap();
    fs::write(bench.file("allocated.lir"), CLOBBERED).unwrap();
    bench.shell("rm ran; regproof reduce allocated.lir --out reduced").exits(1);
    for (work, cause) in [
        ("fuzz --replay findings", "another allocator: touch ran; echo hello"),
        ("reduce findings", "another allocator"),
        ("fuzz --replay joined.lir", "another allocator"),
        ("fuzz --replay reduced", "another allocator: unknown"),
        ("fuzz --replay unnamed.lir", "does not name its allocator"),
        ("fuzz --replay allocated.lir", "a replay would discard"),
    ] {
        let outcome = bench.shell(&format!("regproof {work}")).exits(2);
        assert!(outcome.stderr.contains(cause) && outcome.stdout.is_empty(), "{}", outcome.stderr);
        bench.shell(&format!("regproof {work} --algorithm all")).exits(0);
    }
    assert!(!bench.file("ran").exists());
    let ours = finding.replace("touch ran; echo hello", "regproof --algorithm greedy");
    regproof(&["fuzz", "--replay", "-"], ours).exits(0);
}

#[test]
fn the_junit_report_keeps_an_allocators_text_as_text() {
    let bench = Bench::new();
    bench.finding(
        r#"printf 'a </failure> & "b" \033[1m' >&2; exit 1"#,
        "crash",
        &["--junit", "report.xml"],
    );
    let script = "import xml.etree.ElementTree as t; s = t.parse('report.xml').find('testsuite'); \
                  print(s.get('tests'), s.get('failures'), s.find('testcase/failure').text)";
    let parsed = bench.shell(&format!("python3 -c \"{script}\"")).exits(0).stdout;
    assert!(parsed.starts_with("5 1 ") && parsed.contains(r#"a </failure> & "b""#), "{parsed}");
}

#[test]
fn bad_usage_is_no_finding() {
    for (arguments, cause) in [
        (&["--allocator-cmd", "./no-such-allocator"][..], "cannot run the allocator"),
        (&["--without", "overlap"], "overlaps"),
        (&["--seconds", "0"], "above 0"),
        (&["--out", "Cargo.toml/findings"], "cannot save findings"),
        (&["--junit", "no-such-folder/report.xml"], "cannot write"),
        (&["--replay", "no-such-file.lir"], "cannot read"),
    ] {
        let outcome = regproof(&[&["fuzz"], arguments].concat(), "").exits(2);
        assert!(outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}

#[test]
fn another_allocator_gets_version_2_only_if_it_asks() {
    let has = |switches: &[&str]| {
        let listed = regproof(
            &[&["fuzz", "--list-features", "--cases", "50", "--json"], switches].concat(),
            "",
        );
        let features = &listed.exits(0).objects()[0]["features"];
        ["phis", "pure", "hints"].map(|name| features[name].as_u64() > Some(0))
    };
    assert_eq!(has(&[]), [true; 3]);
    assert_eq!(has(&["--allocator-cmd", "mine"]), [true, false, false]);
    assert_eq!(has(&["--allocator-cmd", "mine", "--with", "pure"]), [true, true, false]);
    assert_eq!(has(&["--allocator-cmd", "mine", "--only", "pure"]), [false, true, false]);
    assert_eq!(
        has(&["--allocator-cmd", "mine", "--all-features", "--without", "pure"]),
        [true, false, true]
    );
}

#[test]
fn the_list_of_features_obeys_the_switches() {
    let listed =
        regproof(&["fuzz", "--list-features", "--cases", "50", "--without", "phis", "--json"], "");
    let features = &listed.exits(0).objects()[0]["features"];
    assert!(features["phis"] == 0 && features["loops"].as_u64() > Some(0), "{features}");
}

#[test]
fn reduce_shrinks_a_users_function_and_a_wrong_allocation() {
    let bench = Bench::new();
    fs::copy(root().join("examples/lua.lir"), bench.file("lua.lir")).unwrap();
    fs::write(bench.file("wrong.lir"), CLOBBERED).unwrap();
    fs::write(bench.file("sum.lir"), SUM).unwrap();
    bench.shell("regproof reduce sum.lir").exits(0);

    let refuses_ties = "cat > in.$$; ! grep -q tied in.$$ && regproof alloc in.$$";
    let outcome =
        bench.shell(&format!("regproof reduce lua.lir --json --allocator-cmd '{refuses_ties}'"));
    let reduced = bench.read(outcome.exits(1).objects()[0]["file"].as_str().unwrap());
    assert!(reduced.contains("tied") && reduced.lines().count() < 16, "{reduced}");

    let finding = bench.shell("regproof reduce wrong.lir --json").exits(1).objects().remove(0);
    let replayed = bench.shell(finding["replay"].as_str().unwrap()).exits(1);
    assert!(replayed.stderr.contains("error[clobber]"), "{}", replayed.stderr);
    assert!(!bench.read(finding["answer"].as_str().unwrap()).contains("\"add\" v2"));
}

/// Runs the commands of the guide's walk-through, as they are written.
#[test]
fn the_walk_through_finds_the_planted_bug() {
    let bench = Bench::new();
    fs::create_dir(bench.file("examples")).unwrap();
    fs::copy(root().join("examples/allocator.py"), bench.file("examples/allocator.py")).unwrap();
    let section =
        GUIDE.split("\n## ").find(|section| section.starts_with("A walk-through")).unwrap();
    let mut commands =
        section.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let mut next = |status| bench.shell(commands.next().unwrap()).exits(status);
    assert!(next(0).stdout.contains("no findings"));
    assert!(next(1).stderr.contains("error[overwrite]"));
    let found = bench.read("findings/wrong-checker-overwrite.lir");
    let shown = section.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(found.ends_with(shown), "{found}");
    assert!(next(0).stdout.contains("no findings"));
}
