//! `regproof llvm --allocate`.

use super::{FEATURES, SMALL_C, script, words};
use crate::{Outcome, command, root, run};
use serde_json::Value;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

const RUNNING: &str = "interop/llvm-allocator/tests/running.cpp";
const VERIFY: &str = "-mllvm -verify-machineinstrs";
const X86: &str = "--target=x86_64-linux-gnu";

fn left_to_llvm(outcome: &Outcome) -> Vec<Value> {
    let objects = outcome.objects();
    assert!(objects.iter().all(|it| it["instructions"].as_u64() > Some(0)) && !objects.is_empty());
    objects.into_iter().filter(|it| !it["left_to_llvm"].is_null()).collect()
}

fn output_of(program: &Path) -> String {
    let output = Command::new(program).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

/// The assembly for some C.
fn assembly(options: &str, source: &str) -> String {
    let line = format!("llvm --allocate -- clang-22 -O2 {options} {VERIFY} -x c - -S -o -");
    words(&line, source).exits(0).stdout
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn every_algorithm_computes_what_unoptimized_code_does() {
    let folder = TempDir::new().unwrap();
    let program = folder.path().join("program");
    let mut plain = Command::new("clang++-22");
    assert!(
        plain.args([RUNNING, "-o"]).arg(&program).current_dir(root()).status().unwrap().success()
    );
    let expected = output_of(&program);
    assert_eq!(expected.lines().count(), 9);
    for (algorithm, options) in [
        ("linear", "-O2 -g"),
        ("linear", "-O2 -mllvm -global-isel -mllvm -global-isel-abort=0"),
        ("backtracking", "-O2"),
        ("greedy", "-Os"),
        ("simple", "-O1"),
    ] {
        let compiler = format!("clang++-22 {options} {VERIFY} {RUNNING} -o {}", program.display());
        let line = format!("llvm --json --allocate --algorithm {algorithm} -- {compiler}");
        assert_eq!(left_to_llvm(&words(&line, "").exits(0)), [] as [Value; 0]);
        assert_eq!(output_of(&program), expected, "{algorithm}");
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn most_functions_are_taken_on_every_kind_of_triple() {
    for target in [
        "x86_64-linux-gnu -fno-pic",
        "x86_64-linux-gnu -march=sapphirerapids",
        "x86_64-linux-gnux32",
        "x86_64-pc-windows-msvc -mavx2",
        "aarch64-linux-gnu",
        "aarch64_be-linux-gnu",
        "arm64-apple-macos14",
    ] {
        let compiler = format!("clang++-22 --target={target} -O2 -g {VERIFY} -c {FEATURES}");
        let outcome = words(&format!("llvm --json --allocate -- {compiler} -o /dev/null"), "");
        let left = left_to_llvm(&outcome.exits(0));
        assert!(left.len() <= 2, "{target}: {left:?}");
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn a_narrow_argument_is_read_whole_in_a_function_with_a_landing_pad() {
    // The pad has `x1` live in, and the entry only `w1`.
    let source = "struct Guard { ~Guard(); }; void g();
        void f(long *to, unsigned char byte) { *to = byte; Guard guard; g(); }";
    let compiler = format!("clang++-22 --target=aarch64-linux-gnu -O2 {VERIFY} -x c++ - -S -o -");
    assert!(
        words(&format!("llvm --allocate -- {compiler}"), source).exits(0).stdout.contains("x1")
    );
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn a_small_interpreter_keeps_its_variables_in_registers() {
    // LLVM copies the jump through the table into each case.
    let source = "long run(const int *pc, long *sp, long top) {
        for (;;) switch (*pc++) {
            case 0: *sp++ = top; top = *pc++; break;
            case 1: top += *--sp; break;
            case 2: top *= *--sp; break;
            case 3: top = *--sp; break;
            case 4: return top;
            default: __builtin_unreachable();
        }}";
    let text = assembly(X86, source);
    assert!(text.matches("jmpq\t*").count() > 1 && !text.contains("Spill"), "{text}");
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn a_landing_pad_counts_only_on_the_registers_that_an_unwinder_restores() {
    // The callee preserves whole vector registers, but the unwinder only their low halves.
    let source = "typedef float Four __attribute__((vector_size(16)));
        __attribute__((aarch64_vector_pcs)) void g();
        Four f(Four four) { try { g(); } catch (...) { return four; } return four + four; }";
    let compiler = format!("clang++-22 --target=aarch64-linux-gnu -O2 {VERIFY} -x c++ - -S");
    let outcome = words(&format!("llvm --json --allocate -- {compiler} -o /dev/null"), source);
    assert_eq!(left_to_llvm(&outcome.exits(0)), [] as [Value; 0]);
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn generated_functions_are_accepted() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("case.ll");
    for triple in ["x86_64-linux-gnu", "aarch64-linux-gnu"] {
        let mut taken = 0;
        for seed in 0..12 {
            let module = regproof_llvm::generate(triple, seed).unwrap();
            // LLVM's verifier objects to some of LLVM's own code, for APX and from the outliner.
            std::fs::write(&file, &module).unwrap();
            let mut alone = Command::new("llc-22");
            alone.args(["-O2", "-verify-machineinstrs", "-o", "/dev/null"]).arg(&file);
            let is_clean =
                alone.env("LLVM_DISABLE_SYMBOLIZATION", "1").output().unwrap().status.success();
            let verify = if is_clean { "-verify-machineinstrs" } else { "" };
            let line = format!("llvm --json --allocate -- llc-22 -O2 {verify} -o /dev/null");
            let outcome = words(&line, &module);
            // What is left to greedy may meet one of its known faults.
            for function in outcome.objects().iter().filter(|it| it["left_to_llvm"].is_null()) {
                assert_eq!(function["ok"], true, "{triple}, seed {seed}: {}", outcome.stderr);
                taken += 1;
            }
            assert!(outcome.status <= 1, "{triple}, seed {seed}: {}", outcome.stderr);
        }
        assert!(taken >= 8, "{triple}: {taken}");
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn what_is_left_to_llvm_is_named_and_compiled_as_ever() {
    let wide = "long double wide(long double a, long double b) { return a * b; }";
    let compiler = format!("clang-22 {X86} -O2 -x c - -S -o -");
    let both =
        words(&format!("llvm --allocate --summary -- {compiler}"), &format!("{wide} {SMALL_C}"));
    let summary = both.exits(0).stderr;
    assert!(summary.contains("regproof: allocated 1 of them, with "), "{summary}");
    assert!(summary.ends_with("`wide` was left to LLVM: it has a value of the class RFP80\n"));
    let [ours, greedy] =
        ["--allocate", ""].map(|it| words(&format!("llvm {it} -- {compiler}"), wide));
    assert_eq!(ours.exits(0).stdout, greedy.exits(0).stdout);
    for options in ["-O0", "-O2 --target=riscv64-linux-gnu"] {
        let line = format!("llvm --json --allocate -- clang-22 {options} -x c - -c -o /dev/null");
        let left = left_to_llvm(&words(&line, SMALL_C).exits(0));
        assert_eq!(left[0]["left_to_llvm"], "it is not optimized code for x86-64 or AArch64");
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn the_bypass_of_greedy_loses_no_function_and_changes_no_linkage() {
    let source = "__attribute__((noinline)) static long own(long a) { return a * a; }
        __attribute__((weak)) long weak(long a) { return own(a); }
        __attribute__((visibility(\"hidden\"))) long hidden(long a) { return weak(a) + own(a); }";
    let symbols = |text: String| {
        let is_symbol = |it: &&str| {
            [".globl", ".weak", ".hidden", ".type"].iter().any(|kind| it.trim().starts_with(kind))
        };
        Vec::from_iter(text.lines().filter(is_symbol).map(String::from))
    };
    let compiler = format!("clang-22 {X86} -O2 -x c - -S -o -");
    let greedy = words(&format!("llvm -- {compiler}"), source).exits(0).stdout;
    assert_eq!(symbols(assembly(X86, source)), symbols(greedy));
    assert_eq!(symbols(assembly(X86, source)).len(), 6);

    // Nothing would end the bypass here, or check the function.
    let [ours, greedy] = ["--allocate", ""].map(|it| {
        let line = format!("llvm {it} --allow-unchecked -- {compiler} -mllvm -disable-ssc");
        words(&line, source).exits(0).stdout
    });
    assert_eq!(ours, greedy);
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn spills_are_folded_and_constants_remade() {
    let source = "double g(void); double f(double a) { double b = g() * 1.25; b += g() * 1.25; return g() * b + a; }
        void h(long); void k(void) { h(0x123456789a); asm(\"\" ::: \"rbx\", \"rbp\", \"r12\", \"r13\", \"r14\", \"r15\"); h(0x123456789a); }";
    let text = assembly(X86, source);
    let (floats, constants) = text.split_once("\nk:").unwrap();
    assert!(
        floats.lines().any(|it| it.contains("addsd") && it.contains("Folded Reload")),
        "{text}"
    );
    assert!(constants.matches("movabsq").count() == 2 && !constants.contains("Spill"), "{text}");
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn block_frequencies_decide_what_is_saved() {
    let source = |likely: u8| {
        format!(
            "void g(void); void f(volatile long *p, long n) {{
               for (long i = 0; i < n; i++) {{ if (__builtin_expect_with_probability(*p, {likely}, 1.0)) g(); *p = i; }}
             }}"
        )
    };
    let [rare, common] =
        [0, 1].map(|it| assembly(&format!("{X86} -fno-unroll-loops"), &source(it)));
    assert!(rare.contains("Spill") && !common.contains("Spill"), "{rare}{common}");
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn hints_are_followed() {
    // A copy to a physical register is the commonest hint.
    let text = assembly(X86, "void g(long *, long); void f(long *p) { g(p, p[1] ^ 77); }");
    assert!(text.contains("xorq\t$77, %rsi") && !text.contains("movq\t%r"), "{text}");
    for register in ["r9", "r11"] {
        let function = format!(
            "---
name: f
tracksRegLiveness: true
registers: [{{ id: 0, class: gr64, preferred-register: '${register}' }}]
body: |
  bb.0:
    liveins: $rdi
    %0:gr64 = MOV64rm $rdi, 1, $noreg, 0, $noreg
    MOV64mr $rdi, 1, $noreg, 8, $noreg, %0
    RET64
...
"
        );
        let compiler = "llc-22 -mtriple=x86_64 -O2 -start-before=machine-scheduler -x mir -o -";
        let text = words(&format!("llvm --allocate -- {compiler}"), &function).exits(0).stdout;
        assert!(text.contains(&format!("(%rdi), %{register}")), "{text}");
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn debug_values_name_the_right_registers_and_change_no_code() {
    let source = "long g(long); long f(long n) { long kept = n;
        for (long i = 0; i < n; i++) { asm volatile(\"/* has %0 */\" :: \"r\"(kept)); kept = g(i) + (kept << 3); }
        return 0; }";
    for target in [X86, "--target=aarch64-linux-gnu"] {
        let text = assembly(&format!("{target} -g -fverbose-asm"), source);
        let (before, after) = text.split_once(" has ").unwrap();
        let register = after.split_whitespace().next().unwrap().trim_start_matches('%');
        let claim = before.lines().rfind(|it| it.contains("DEBUG_VALUE: f:kept <- ")).unwrap();
        assert!(claim.ends_with(&format!("${register}")), "{text}");
        let code = |text: &str| {
            let is_code =
                |it: &&str| it.starts_with('\t') && it[1..].starts_with(char::is_alphabetic);
            Vec::from_iter(text.lines().filter(is_code).map(String::from))
        };
        assert_eq!(code(&text), code(&assembly(target, source)));
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn faults_in_applying_the_answer_stop_the_compiler() {
    let folder = TempDir::new().unwrap();
    // regproof builds the plugin with the clang++ that is beside llvm-config.
    let config = script(&folder.path().join("llvm-config"), "exec llvm-config-22 \"$@\"");
    let faults = root().join("interop/llvm-allocator/tests/faults.sed");
    let plant = format!("sed -i -f {} \"$(dirname \"$last\")\"/*.h", faults.display());
    let builder = format!("for last; do :; done\n{plant} && exec clang++-22 \"$@\" -w -O0");
    script(&folder.path().join("clang++"), &builder);
    let (bitcode, output) = (folder.path().join("running.bc"), folder.path().join("output"));
    let mut front = Command::new("clang++-22");
    front.args(["-O2", "-c", "-emit-llvm", RUNNING, "-o"]).arg(&bitcode).current_dir(root());
    assert!(front.status().unwrap().success());
    let running = &*bitcode.display().to_string();
    let edges = "interop/llvm-allocator/tests/edges.ll";
    let compile = |fault: &str, algorithm: &str, compiler: &str, input: &str| {
        let line = format!("llvm --allocate --algorithm {algorithm} -- {compiler} -O2 {input} -o");
        let mut command = command(&Vec::from_iter(line.split_whitespace()));
        command.env("REGPROOF_LLVM_CONFIG", &config).env("XDG_CACHE_HOME", folder.path());
        _ = std::fs::remove_file(&output);
        let outcome = run(command.arg(&output).env("FAULT", fault), "");
        assert_eq!(output.exists(), outcome.status == 0, "{fault}: {}", outcome.stderr);
        outcome
    };
    compile("none", "linear", "llc-22", running).exits(0);
    for (fault, compiler, input, message) in [
        ("lost store", "clang++-22", running, "error["),
        ("shared slot", "clang++-22 -c", running, "error["),
        ("narrow copy", "llc-22", running, "error["),
        ("wrong fold", "llc-22", running, "error["),
        ("stale jump table", "llc-22", edges, "does not lead where its branch must go"),
        ("stale branch", "llc-22", edges, "the allocator changed operand 0"),
        ("bypassed block", "llc-22", edges, "changed which block falls through"),
        ("lost jump", "llc-22", edges, "does not go on to"),
    ] {
        // Whether the faulty line is reached depends on the allocation.
        let algorithms = ["linear", "backtracking", "greedy", "simple"].into_iter();
        let stopped =
            algorithms.map(|it| compile(fault, it, compiler, input)).find(|it| it.status != 0);
        let stderr = stopped.expect(fault).exits(1).stderr;
        assert!(stderr.contains(message), "{fault}: {stderr}");
    }
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn a_three_address_instruction_does_not_update_its_input_in_memory() {
    let source =
        "void g(void); void f(volatile long *p, long x) { for (;;) { g(); *p = x = ~x; } }";
    let compiler = format!("clang-22 {X86} -O2 -mapx-features=ndd -x c - -S -o -");
    let text =
        words(&format!("llvm --allocate --algorithm simple -- {compiler}"), source).exits(0).stdout;
    assert!(text.contains("notq") && text.contains("Reload"), "{text}");
}

#[test]
#[ignore = "needs LLVM 22: ci/llvm"]
fn a_missing_or_foreign_library_is_an_error() {
    let line =
        ["llvm", "--allocate", "--", "clang-22", "-O2", "-x", "c", "-", "-S", "-o", "/dev/null"];
    let with = |library: &str| run(command(&line).env("REGPROOF_LLVM_ALLOCATOR", library), SMALL_C);
    assert!(with("absent.so").exits(2).stderr.contains("cargo build --release"));
    assert!(with("README.md").exits(1).stderr.contains("cannot load its allocator"));
    assert!(
        words("llvm --algorithm simple -- clang-22", "").exits(2).stderr.contains("--allocate")
    );
}
