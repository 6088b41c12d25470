//! `regproof fuzz` and `regproof reduce`, on allocators that fail in each way.
#![cfg(unix)]

use crate::{CLOBBERED, Outcome, SUM, command, regproof, root, run};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread, time::Duration};
use tempfile::TempDir;

const GUIDE: &str = include_str!("../../../docs/fuzzing.md");

/// A folder to work in, with `regproof` and `python3` themselves, not wrappers, first on the path.
struct Bench {
    folder: TempDir,
    path: String,
}

impl Bench {
    fn new() -> Self {
        let python =
            Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
        let python = String::from_utf8(python.expect("python3 is installed").stdout).unwrap();
        let [ours, python] = [env!("CARGO_BIN_EXE_regproof"), python.trim()]
            .map(|file| Path::new(file).parent().unwrap().display());
        let path = format!("{ours}:{python}:{}", std::env::var("PATH").unwrap());
        Self { folder: TempDir::new().unwrap(), path }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap()
    }

    fn shell(&self, line: &str) -> Outcome {
        let mut shell = Command::new("sh");
        shell.args(["-ec", line]).current_dir(&self.folder).env("PATH", &self.path);
        run(shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()), "")
    }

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
        assert!(file.lines().count() < 15, "{file}");
        file
    }

    /// Waits until each process whose number is a line of the file `pids` has gone.
    fn expect_gone(&self) {
        for pid in self.read("pids").lines() {
            let state = || {
                Command::new("sh")
                    .args(["-c", &format!("cat /proc/{pid}/stat || ps -o stat= -p {pid}")])
                    .output()
                    .unwrap()
                    .stdout
            };
            let is_gone = |state: Vec<u8>| state.is_empty() || state.contains(&b'Z');
            wait_for(|| is_gone(state()));
        }
    }
}

fn wait_for(condition: impl Fn() -> bool) {
    for _ in 0..3000 {
        if condition() {
            return;
        }
        thread::sleep(Duration::from_millis(20));
    }
    panic!("it never happened");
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
    let totals = &bench.shell("regproof fuzz --replay findings --json").exits(0).objects()[0];
    assert_eq!(totals["cases"], 1);
    let outcome = bench.shell("mkdir none; regproof fuzz --replay none").exits(2);
    assert!(outcome.stderr.contains("none: the folder has no case"), "{}", outcome.stderr);
}

#[test]
fn a_named_feature_that_cannot_occur_is_a_warning() {
    let warning = |only| regproof(&["fuzz", "--cases", "1", "--only", only], "").exits(0).stderr;
    assert!(warning("loops,phis").contains("none of 2000 cases has loops\n"));
    assert_eq!(warning("loops,phis,branches"), "");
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
    assert_eq!(bench.read("report.xml").matches("<skipped/>").count(), 5);
    bench.expect_gone();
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
    assert!(reduced.contains("tied") && reduced.lines().count() < 15, "{reduced}");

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
