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

/// Builds `source` against the static and the shared library, and returns what each prints.
fn outputs(source: &str) -> [String; 2] {
    let folder: PathBuf = env::current_exe().unwrap().parent().unwrap().into();
    let shared = format!("{DLL_PREFIX}regproof_c{DLL_SUFFIX}");
    ["libregproof_c.a", &shared].map(|library| {
        let name = format!("{}-{library}.out", source.replace('/', "-"));
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let mut cc = Command::new("cc");
        cc.args(STRICT).args(["-std=c99", source]).arg(folder.join(library));
        run(cc.args(["-lpthread", "-ldl", "-lm", "-o"]).arg(&program));
        run(&mut Command::new(program))
    })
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
