//! The header, and C programs built against both libraries.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::{env, fs, process::Command};

const HERE: &str = env!("CARGO_MANIFEST_DIR");
const STRICT: [&str; 5] = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Iinclude"];

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(HERE).join(path)).unwrap()
}

fn run(command: &mut Command) -> String {
    let output = command.current_dir(HERE).output().unwrap_or_else(|e| panic!("{command:?}: {e}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|s| String::from_utf8_lossy(s));
    assert!(output.status.success() && stderr.is_empty(), "{command:?}\n{stdout}{stderr}");
    stdout.into()
}

/// Builds `source` against the static library, or else the shared one.
fn build(source: &str, is_static: bool) -> Command {
    let folder: PathBuf = env::current_exe().unwrap().parent().unwrap().into();
    let shared = format!("{DLL_PREFIX}regproof_c{DLL_SUFFIX}");
    let library = if is_static { "libregproof_c.a" } else { &shared };
    let name = format!("{}-{library}.out", source.replace('/', "-"));
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut cc = Command::new("cc");
    cc.args(STRICT).args(["-std=c99", source]).arg(folder.join(library));
    run(cc.args(["-lpthread", "-ldl", "-lm", "-o"]).arg(&program));
    Command::new(program)
}

/// What `source` prints with each library.
fn outputs(source: &str) -> [String; 2] {
    [true, false].map(|is_static| run(&mut build(source, is_static)))
}

/// Run with `UPDATE_HEADER=1` to write it anew.
#[test]
fn the_header_is_current_and_is_valid_cpp() {
    let config = cbindgen::Config::from_root_or_default(HERE);
    let builder = cbindgen::Builder::new().with_config(config);
    let mut header = Vec::new();
    builder.with_src(Path::new(HERE).join("src/lib.rs")).generate().unwrap().write(&mut header);
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(Path::new(HERE).join("include/regproof.h"), &header).unwrap();
    }
    assert!(read("include/regproof.h").as_bytes() == header, "run with UPDATE_HEADER=1");
    run(Command::new("c++").args(STRICT).args(["-fsyntax-only", "-xc++", "examples/check.c"]));
}

#[test]
fn no_two_constants_share_a_number_but_flags_and_ok() {
    let header = read("include/regproof.h");
    let constants =
        header.lines().filter_map(|line| line.strip_prefix("#define REGPROOF_")?.split_once(' '));
    let is_flag = |name: &str| ["BLOCK_", "INST_", "MOVE_"].iter().any(|it| name.starts_with(it));
    let mut numbers = BTreeMap::new();
    for (name, number) in constants.filter(|&(name, _)| name != "OK" && !is_flag(name)) {
        assert_eq!(numbers.insert(number, name), None, "{name}");
    }
    assert!(numbers.len() > 40, "{numbers:?}");
}

#[test]
fn the_example_prints_what_the_guide_shows() {
    for output in outputs("examples/check.c") {
        assert!(read("../../docs/c.md").contains(&format!("```\n{output}```")), "{output}");
    }
}

#[test]
fn every_call_takes_right_arguments_and_refuses_wrong_ones() {
    let expected = format!("{}; {}\n", read("tests/all.lir"), env!("CARGO_PKG_VERSION"));
    for output in outputs("tests/api.c") {
        assert!(output == expected, "{output}");
    }
    let unit = regproof_lir::text::parse(&expected).unwrap().functions.remove(0);
    regproof_checker::check(&unit.machine, &unit.body, &unit.allocation.unwrap()).unwrap();
}

#[test]
fn each_idiom_of_real_machines_is_accepted_and_its_faulty_twin_refused() {
    let expected = read("tests/hardware.lir");
    for output in outputs("tests/hardware.c") {
        assert!(output == expected, "{output}");
    }
    for unit in regproof_lir::text::parse(&expected).unwrap().functions {
        regproof_checker::check(&unit.machine, &unit.body, &unit.allocation.unwrap()).unwrap();
    }
}

#[test]
fn the_last_releases_example_still_works() {
    for output in outputs("../../ci/api/released/check.c") {
        assert!(output.contains("rule clobber") && output.ends_with("correct\n"), "{output}");
    }
}

#[test]
fn all_that_can_be_described_can_be_read_and_allocated() {
    let mut walk = build("tests/walk.c", false);
    let mut output = |file| run(walk.stdin(fs::File::open(Path::new(HERE).join(file)).unwrap()));
    let all = output("tests/hardware.lir") + &output("tests/all.lir");
    assert_eq!(all.lines().count(), 18, "{all}");
    assert!(all.matches("allocated").count() >= 16, "{all}");
}

#[test]
fn the_example_allocator_passes_and_a_planted_bug_is_found_and_reduced() {
    assert!(run(&mut build("examples/fuzz.c", true)).starts_with("0 of 300 cases failed"));
    let planted = Path::new(env!("CARGO_TARGET_TMPDIR")).join("planted.c");
    fs::write(
        &planted,
        read("examples/fuzz.c").replace("taken[reg] = 1;", "taken[reg] = !is_fixed;"),
    )
    .unwrap();
    let output = build(planted.to_str().unwrap(), false).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(!output.status.success() && report.starts_with("wrong: "), "{report}");
    assert!(report.lines().filter(|line| line.contains('"')).count() <= 3, "{report}");
}

#[test]
fn a_served_allocator_answers_and_declines() {
    let source = "function f for x64 {\nb0:\nv0:int(rdi) = \"entry\"\n\"return\" v0(POLICY)\n}";
    let unit = |policy| {
        regproof_lir::text::parse(&source.replace("POLICY", policy)).unwrap().functions.remove(0)
    };
    let units = ["rax", "stack"].map(unit);
    let questions = Path::new(env!("CARGO_TARGET_TMPDIR")).join("questions.json");
    let lines = units.each_ref().map(|it| regproof_json::print_line(&it.machine, &it.body, None));
    fs::write(&questions, lines.concat()).unwrap();
    let mut serve = build("examples/fuzz.c", false);
    let output = run(serve.arg("serve").stdin(fs::File::open(questions).unwrap()));
    let (answer, declined) = output.split_once('\n').unwrap();
    let case = regproof_fuzz::Case::from(units[0].clone());
    let answer = regproof_fuzz::Answer::read(answer, &case.machine, &case.body).unwrap();
    assert_eq!(regproof_fuzz::Judge::new().judge(&case, &answer), Ok(()));
    assert_eq!(declined, "{\"declined\":\"that policy\"}\n");
}
