//! `regproof llvm` and `regproof fuzz --llvm`, on Debian's LLVM 22. `ci/llvm` installs that and runs these.
#![cfg(unix)]

mod allocate;

use crate::{Outcome, command, files_in, regproof, root, run};
use insta::assert_snapshot;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

const FEATURES: &str = "interop/llvm/tests/accepted/features.cpp";
const LOST_EXTENSION: &str = "clang-22 -g -O2 --target=mips64el-linux-gnuabi64 -c interop/llvm/tests/miscompiles/lost_extension.c";
const SMALL_C: &str = "long g(long); long f(long a, long b) { return g(a) + b; }";

/// Runs `regproof` on the words of `line`.
fn words(line: &str, input: &str) -> Outcome {
    regproof(&Vec::from_iter(line.split_whitespace()), input)
}

fn script(path: &Path, text: &str) -> String {
    fs::write(path, format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    path.to_str().unwrap().into()
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn right_allocations_are_accepted_on_every_kind_of_triple() {
    for target in [
        "x86_64-linux-gnu -fPIC",
        "x86_64-linux-gnu -march=sapphirerapids",
        "x86_64-linux-gnux32",
        "x86_64-pc-windows-msvc -mavx2",
        "aarch64-linux-gnu -march=armv9-a",
        "aarch64_be-linux-gnu",
        "arm64-apple-macos14",
        "arm64ec-windows-msvc",
        "aarch64-pc-windows-msvc",
        "riscv64-linux-gnu -march=rv64gcv",
        "mips64-linux-gnuabi64",
        "mipsisa64r6el-linux-gnuabi64 -mmsa",
    ] {
        for allocator in ["-O0", "-O2 -g", "-O2 -mllvm -regalloc=basic"] {
            let line = format!(
                "llvm --json -- clang++-22 --target={target} {allocator} -c {FEATURES} -o /dev/null"
            );
            assert!(words(&line, "").exits(0).verdicts().len() >= 9, "{line}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn known_miscompiles_are_rejected_in_llvms_terms() {
    let folder = "interop/llvm/tests/miscompiles";
    for (name, line) in [
        (
            "extension_as_reload",
            format!("{} -mllvm", LOST_EXTENSION.replace("lost_extension", "extension_as_reload")),
        ),
        ("lost_extension", format!("{LOST_EXTENSION} -mllvm")),
        (
            "asm_goto_output",
            format!(
                "clang-22 -g -O2 --target=x86_64-linux-gnu -c {folder}/asm_goto_output.c -mllvm"
            ),
        ),
        (
            "lost_zero_extension",
            format!("llc-22 -O2 -mtriple=x86_64-linux-gnu {folder}/lost_zero_extension.ll"),
        ),
        ("landing_pad", format!("llc-22 -O0 -mtriple=aarch64-linux-gnu {folder}/landing_pad.ll")),
    ] {
        assert_snapshot!(
            name,
            words(&format!("llvm -- {line} -verify-machineinstrs -o /dev/null"), "")
                .exits(1)
                .stderr
        );
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn a_signature_names_what_computed_the_lost_value() {
    let folder = "interop/llvm/tests/miscompiles";
    let known = fs::read_to_string(root().join(folder).join("signatures.txt")).unwrap();
    for (name, options, signature) in [
        ("asm_goto_in_loop", "-O2 -regalloc=basic", "x86_64-redefine-INLINEASM_BR"),
        ("landing_pad_argument", "-O0", "aarch64-redefine-block"),
        ("extension_in_loop", "-O2", "mips64el-redefine-SLL64_64"),
        ("truncated_extension", "-O2 -regalloc=basic", "mips64el-redefine-COPY"),
    ] {
        let line =
            format!("llvm --json -- llc-22 {options} {folder}/variants/{name}.ll -o /dev/null");
        assert_eq!(words(&line, "").exits(1).objects()[0]["signature"], signature, "{name}");
        assert!(known.lines().any(|it| it == signature), "{signature}");
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn the_output_is_byte_identical() {
    let folder = TempDir::new().unwrap();
    let (output, rust) = (folder.path().join("output"), folder.path().join("main.rs"));
    fs::write(&rust, "pub fn main() { println!(\"{}\", std::env::args().count()) }").unwrap();
    for line in [
        format!("clang++-22 -O2 -g -c {FEATURES}"),
        format!("clang++-22 -O2 --target=riscv64-linux-gnu -march=rv64gcv -c {FEATURES}"),
        "llc-22 -O2 -mtriple=aarch64-linux-gnu interop/llvm/tests/miscompiles/landing_pad.ll"
            .into(),
        format!("rustc -O --crate-type lib {}", rust.display()),
        format!("rustc -g {}", rust.display()),
    ] {
        let line = format!("{line} -o {}", output.display());
        assert!(
            Command::new("sh").args(["-c", &line]).current_dir(root()).status().unwrap().success()
        );
        let alone = fs::read(&output).unwrap();
        fs::remove_file(&output).unwrap();
        assert!(
            !words(&format!("llvm --json -- {line}"), "").exits(0).verdicts().is_empty(),
            "{line}"
        );
        assert!(fs::read(&output).unwrap() == alone, "{line}");
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn messages_and_failures_pass_through() {
    let line = "llvm -- clang-22 -x c - -S -o -";
    let fine = words(line, "int f(void) { 1; return 0; }").exits(0);
    assert!(
        fine.stdout.contains("f:") && fine.stderr.ends_with("1 warning generated.\n"),
        "{}",
        fine.stderr
    );
    assert!(words(line, "int f(").exits(1).stderr.ends_with("generated.\n"));
    words("llvm -- clang-22 -flto -E -x c -", SMALL_C).exits(0);
    let folder = TempDir::new().unwrap();
    let object = folder.path().join("main.o").display().to_string();
    assert_eq!(
        words(&format!("llvm -- clang-22 -x c - -c -o {object}"), "int main(void) {}")
            .exits(0)
            .stderr,
        ""
    );
    assert_eq!(
        words(&format!("llvm -- clang-22 -Werror {object} -o {object}.out"), "").exits(0).stderr,
        ""
    );
    let failing =
        script(&folder.path().join("cc"), "[ $1 = --version ] && exec clang-22 --version; exit 42");
    words(&format!("llvm -- {failing}"), "").exits(42);
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn what_is_not_checked_is_no_pass() {
    let ir = "define void @f() { ret void }";
    for (line, input, reason) in [
        (
            "clang-22 --target=s390x-linux-gnu -x c - -c",
            SMALL_C,
            "`f` in - was not checked: its target is s390x",
        ),
        ("clang-22 --target=wasm32 -x c - -c", SMALL_C, "its target is wasm32"),
        ("clang-22 -flto=thin -x c - -c", SMALL_C, "link-time optimization"),
        (
            &format!("clang++-22 -O2 -mllvm -regalloc=pbqp -c {FEATURES}"),
            "",
            "not greedy, basic or fast",
        ),
        ("clang-22 -fembed-bitcode -x c - -c", SMALL_C, "without the plugin"),
        (
            "clang-22 -flto -Xlinker -E -Qunused-arguments -x c - -c",
            SMALL_C,
            "link-time optimization",
        ),
        ("llc-22 -stop-after=greedy", ir, "`f` in <stdin> was not checked"),
        (
            "llc-22 -x mir -run-pass=greedy -split-dwarf-file=helper",
            "---\nname: f\nbody: |\n  bb.0:\n",
            "usual pipeline",
        ),
    ] {
        let refused = words(&format!("llvm --json -- {line} -o /dev/null"), input).exits(2);
        assert!(refused.stderr.contains(reason), "{}", refused.stderr);
        let allowed =
            words(&format!("llvm --json --allow-unchecked -- {line} -o /dev/null"), input).exits(0);
        assert!(
            allowed.stderr.contains("warning: ")
                && !allowed.stderr.contains("error")
                && allowed.stdout.contains(r#""ok":false"#)
        );
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn a_parallel_build_makes_one_plugin_and_one_report() {
    let folder = TempDir::new().unwrap();
    let report = folder.path().join("report.jsonl");
    let line = format!("llvm --report {} -- {LOST_EXTENSION} -o /dev/null", report.display());
    let start = |_| {
        command(&Vec::from_iter(line.split(' ')))
            .env("XDG_CACHE_HOME", folder.path())
            .spawn()
            .unwrap()
    };
    for job in Vec::from_iter((0..6).map(start)) {
        assert_eq!(job.wait_with_output().unwrap().status.code(), Some(1));
    }
    assert_eq!(files_in(&folder.path().join("regproof/llvm"), ".so").len(), 1);
    let objects =
        Outcome { status: 0, stdout: fs::read_to_string(report).unwrap(), stderr: String::new() }
            .objects();
    assert_eq!(
        Vec::from_iter(objects.iter().map(|it| it["errors"][0]["rule"].as_str())),
        [Some("redefine"); 6]
    );
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn a_dump_can_be_checked_and_viewed() {
    for (line, status) in [(format!("clang++-22 -O2 -c {FEATURES}"), 0), (LOST_EXTENSION.into(), 1)]
    {
        let folder = TempDir::new().unwrap();
        let first = words(
            &format!("llvm --json --dump {} -- {line} -o /dev/null", folder.path().display()),
            "",
        )
        .exits(status);
        let lir = &files_in(folder.path(), ".lir")[0];
        assert_eq!(
            regproof(&["check", "--json", lir], "").exits(status).verdicts(),
            first.verdicts()
        );
        assert!(regproof(&["view", lir], "").exits(status).stdout.contains("</html>"));
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn a_missing_package_or_another_program_is_named() {
    let folder = TempDir::new().unwrap();
    for (banner, message) in [
        ("clang version 99.0.0", "llvm-99-dev"),
        ("LLVM version 14.0.6", "21 or later"),
        ("gcc 12", "not clang, llc or rustc"),
    ] {
        let program = script(&folder.path().join("cc"), &format!("echo {banner}"));
        assert!(regproof(&["llvm", "--", &program], "").exits(2).stderr.contains(message));
    }
    let wrapper = script(&folder.path().join("rustc-wrapper"), r#"exec rustc -O "$@""#);
    assert!(regproof(&["llvm", "--", &wrapper], "").exits(2).stderr.contains("is a wrapper"));
    let wrong = run(command(&["llvm", "--", "llc-22"]).env("REGPROOF_LLVM_CONFIG", "true"), "");
    assert!(wrong.exits(2).stderr.contains("no llvm-config of LLVM 22"));
}

/// The real `llvm-reduce` takes minutes, and is left to `ci/llvm fuzz`. This one makes sure that the test which
/// it is given tells the case from an empty file.
const REDUCER: &str =
    r#"$2 "$4" "$5" && ! $2 "$4" /dev/null && { cat "$5"; echo '; reduced'; } >"$7""#;

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn the_fuzzer_saves_a_finding_with_its_command() {
    let folder = TempDir::new().unwrap();
    let llc = script(&folder.path().join("llc"), r#"exec llc-22 "$@""#);
    script(&folder.path().join("llvm-reduce"), REDUCER);
    let fuzz = format!("fuzz --json --llvm {llc} --out {}", folder.path().display());
    let found = words(
        &format!(
            "{fuzz} --triple mips64el-linux-gnuabi64 --regalloc greedy --cases 200 --max-findings 1"
        ),
        "",
    );
    let finding = &found.exits(1).objects()[0];
    assert!(
        fs::read_to_string(finding["file"].as_str().unwrap()).unwrap().ends_with("; reduced\n")
    );
    words(finding["replay"].as_str().unwrap().strip_prefix("regproof ").unwrap(), "").exits(1);
    assert!(words(&format!("{fuzz} --triple sparc"), "").exits(2).stderr.contains("sparc"));
    // An llc that compiles nothing has not passed.
    script(Path::new(&llc), "[ $1 = --version ] && exec llc-22 --version; exit 1");
    assert!(
        words(&format!("{fuzz} --cases 2"), "").exits(2).stderr.contains("did not compile 2 of 2")
    );
}

/// The first line of each file is its command.
#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn unusual_right_allocations_are_accepted() {
    for file in
        [".ll", ".mir"].map(|it| files_in(&root().join("interop/llvm/tests/accepted"), it)).concat()
    {
        let text = fs::read_to_string(&file).unwrap();
        let llc = &text.lines().next().unwrap()[1..];
        assert!(
            !words(&format!("llvm --json -- {llc} -o /dev/null"), &text)
                .exits(0)
                .verdicts()
                .is_empty(),
            "{file}"
        );
    }
}
