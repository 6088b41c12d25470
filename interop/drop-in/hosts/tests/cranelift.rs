//! The drop-in under stock Cranelift.

use cranelift_codegen::ir::{
    RelSourceLoc, SourceLoc, ValueLabel, ValueLabelAssignments, ValueLabelStart,
};
use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_codegen::{Context, LabelValueLoc, isa};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
const TARGETS: [&str; 4] = ["x86_64", "aarch64", "riscv64", "s390x"];

fn clif(path: impl AsRef<Path>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clif"));
    command.arg(path.as_ref());
    command
}

/// How many tests passed, and how many were unsupported. None may fail.
#[track_caller]
fn counts(command: &mut Command) -> (usize, usize) {
    let output = command.output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let (passed, others): (Vec<_>, Vec<_>) =
        text.lines().partition(|line| line.starts_with("passed"));
    assert!(output.status.success(), "{others:#?}\n{}", String::from_utf8_lossy(&output.stderr));
    (passed.len(), others.len())
}

fn scratch(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if path.exists() {
        fs::remove_dir_all(&path).unwrap();
    }
    fs::create_dir_all(&path).unwrap();
    path
}

#[test]
fn the_cases_run_under_both_allocators() {
    assert_eq!(counts(&mut clif(CASES)), (8, 0));
    assert_eq!(counts(clif(CASES).arg("--single-pass")), (8, 0));
}

#[test]
fn the_cases_compile_for_every_target_and_are_dumped() {
    for (target, machine) in TARGETS.into_iter().zip(["x64", "aarch64", "riscv64", "s390x"]) {
        let dumps = scratch(target);
        let mut command = clif(CASES);
        assert_eq!(counts(command.args(["--target", target]).env("REGPROOF_DUMP", &dumps)), (8, 0));
        let files = fs::read_dir(dumps).unwrap();
        let text: String =
            files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
        assert_eq!(text.matches(&format!(" for {machine} {{")).count(), 8);
        assert_eq!(counts(clif(CASES).args(["--target", target, "--single-pass"])), (8, 0));
    }
}

#[test]
fn a_bad_variable_stops_compilation() {
    for (name, value, words) in [
        ("REGPROOF_ALGORITHM", "best", "REGPROOF_ALGORITHM is \"best\"; use one of"),
        ("REGPROOF_DUMP", concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"), "cannot dump to"),
    ] {
        let output = clif(CASES).env(name, value).output().unwrap();
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains(words), "{output:?}");
    }
}

#[test]
fn a_wrong_result_fails_its_test() {
    let path = scratch("wrong").join("wrong.clif");
    let text = fs::read_to_string(format!("{CASES}/calls.clif")).unwrap();
    fs::write(&path, text.replace("== 13", "== 14")).unwrap();
    let output = clif(path).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(String::from_utf8_lossy(&output.stdout).matches("failed wrong.clif").count(), 1);
}

#[test]
fn a_debug_label_follows_its_value_to_the_stack() {
    let text = "function %f(f64, i64) -> f64 system_v {
            sig0 = () system_v
        block0(v0: f64, v1: i64):
            v2 = fadd v0, v0
            v3 = fmul v0, v0
            call_indirect sig0, v1()
            v4 = fsub v2, v3
            return v4
        }";
    let mut function = cranelift_reader::parse_functions(text).unwrap().remove(0);
    let first = function.layout.first_inst(function.layout.entry_block().unwrap()).unwrap();
    let (value, label) = (function.dfg.first_result(first), ValueLabel::from_u32(5));
    let start = ValueLabelStart { from: RelSourceLoc::new(0), label };
    function.set_srcloc(first, SourceLoc::new(0));
    function.dfg.values_labels = Some([(value, ValueLabelAssignments::Starts(vec![start]))].into());

    let mut flags = settings::builder();
    flags.enable("regalloc_checker").unwrap();
    let isa = isa::lookup_by_name("x86_64").unwrap().finish(Flags::new(flags)).unwrap();
    let mut context = Context::for_function(function);
    let code = context.compile(&*isa, &mut Default::default()).unwrap();
    let ranges = &code.value_labels_ranges[&label];
    let call = code.buffer.call_sites().next().unwrap().ret_addr - 1;
    let at_call = ranges.iter().find(|range| (range.start..range.end).contains(&call));
    assert!(matches!(at_call.unwrap().loc, LabelValueLoc::CFAOffset(..0)), "{ranges:?}");
}

/// Cranelift's own tests, from `shared` beside the checkout. `ci/wasmtime` runs every variant.
#[test]
#[ignore = "needs ../shared"]
fn cranelifts_tests_pass() {
    let archive =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../../../shared/suites/clif-runtests.tar.xz");
    let directory = scratch("runtests");
    let tar = Command::new("tar").arg("-xf").arg(archive).current_dir(&directory).status();
    assert!(tar.unwrap().success(), "cannot unpack {archive}");
    let (passed, _) = counts(clif(directory.join("clif-runtests")).arg("--one-variant"));
    assert!(passed > 10_000, "{passed}");
}
