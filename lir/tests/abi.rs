//! The built-in machines against the code that clang emits for their conventions.

use regproof_lir::{Machine, Reg, RegKind, RegSet};
use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};

/// Each built-in machine, and clang's options for it.
const TARGETS: [(&str, &str); 5] = [
    ("x64", "--target=x86_64-linux-gnu -masm=intel"),
    ("x64_windows", "--target=x86_64-windows-msvc -masm=intel"),
    ("aarch64", "--target=aarch64-linux-gnu"),
    ("riscv64", "--target=riscv64-linux-gnu -march=rv64gc -mabi=lp64d"),
    ("arm32", "--target=armv7a-linux-gnueabihf -mfpu=neon -marm"),
];

/// The names that clang prints for RISC-V's x0 to x31, and then f0 to f31.
const RISCV_NAMES: &str = "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 \
    s8 s9 s10 s11 t3 t4 t5 t6 ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7 \
    fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 fs10 fs11 ft8 ft9 ft10 ft11";

/// The instructions that clang emits for `source`, a line each.
fn compile(name: &str, source: &str) -> Vec<String> {
    let (_, options) = TARGETS.iter().find(|target| target.0 == name).unwrap();
    let mut clang = Command::new("clang")
        .args(options.split(' ').chain("-O1 -fomit-frame-pointer -S -o - -x c -".split(' ')))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("this test needs clang");
    clang.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = clang.wait_with_output().unwrap();
    assert!(output.status.success(), "clang refused this for {name}:\n{source}");
    let lines = String::from_utf8(output.stdout).unwrap();
    let is_instruction =
        |line: &&str| line.strip_prefix('\t').is_some_and(|it| it.starts_with(char::is_alphabetic));
    lines.lines().filter(is_instruction).map(|line| line.trim().replace('\t', " ")).collect()
}

/// The registers that hold values.
fn usable(machine: &Machine) -> RegSet {
    let classes = machine.classes().filter(|&class| machine.class_size(class) != 0);
    classes.fold(RegSet::EMPTY, |all, class| all | machine.allocatable(class))
}

/// The registers that clang saves in a function that destroys `regs`.
fn saved_by_clang(machine: &Machine, regs: RegSet) -> RegSet {
    // For AArch64, clang names a clobber by its vector register.
    let name = |reg: Reg| match machine.name() {
        "aarch64" => format!("\"{}\"", machine.reg_name(reg).replace(['q', 'd'], "v")),
        _ => format!("\"{}\"", machine.reg_name(reg)),
    };
    let clobbers: Vec<String> = regs.iter().map(name).collect();
    let source = format!("void f(void) {{ __asm__ volatile(\"\" ::: {}); }}", clobbers.join(", "));
    let code = compile(machine.name(), &source).join(" ");
    let numbered = |word: &str| match RISCV_NAMES.split(' ').position(|name| name == word) {
        Some(at) if machine.name() == "riscv64" => format!("{}{}", ["x", "f"][at / 32], at % 32),
        _ => word.into(),
    };
    let words: BTreeSet<String> =
        code.split(|c: char| !c.is_alphanumeric()).map(numbered).collect();
    usable(machine).iter().filter(|&reg| words.contains(machine.reg_name(reg))).collect()
}

/// Whether the machine's `saved` registers and its set `volatile` are those of clang.
fn agrees_with_clang(machine: &Machine) -> bool {
    let kept = saved_by_clang(machine, usable(machine));
    let saved = machine.regs_of_kind(RegKind::Saved);
    // ARM pushes d8, which is s16 and s17, and with d9 makes q4.
    let is_kept = |&reg: &Reg| {
        let mut parts = machine.parts(reg).iter();
        kept.contains(reg)
            || kept.iter().any(|whole| machine.parts(whole).contains(&reg))
            || parts.len() != 0 && parts.all(|&part| kept.contains(part))
    };
    let kept: RegSet = usable(machine).iter().filter(is_kept).collect();
    let destroyed = machine.overlaps_of(machine.set_regs(machine.set_named("volatile").unwrap()));
    kept == saved && usable(machine) - destroyed == kept
}

#[test]
fn a_callee_keeps_the_registers_that_clang_saves() {
    assert!(Machine::builtin_names().eq(TARGETS.map(|target| target.0)));
    for name in Machine::builtin_names() {
        assert!(agrees_with_clang(&Machine::builtin(name).unwrap()), "{name}");
    }
}

#[test]
fn a_wrong_convention_is_noticed() {
    let source = include_str!("../src/machine/builtin/x64.lir");
    for (right, wrong) in [("r11\n    saved", "\n    saved r11"), ("volatile = rax", "volatile =")]
    {
        assert!(!agrees_with_clang(&source.replace(right, wrong).parse().unwrap()), "{wrong}");
    }
}

/// Whether a function of `name` may take a value of type `ty` at `arg[offset]`.
fn takes_argument(name: &str, ty: &str, offset: u32) -> bool {
    let source = format!("function f for {name} {{\nb0:\nv0:{ty}(arg[{offset}]) = \"entry\"\n}}");
    let unit = &regproof_lir::text::parse(&source).unwrap().functions[0];
    regproof_lir::validate(&unit.machine, &unit.body).is_ok()
}

#[test]
fn a_stacked_argument_may_be_where_clang_reads_it() {
    // The registers are used up, one `double` goes on the stack, and then the argument that is read.
    // The text finds its address: on x86-64 past the return address, and on Windows the home space.
    let cases = [
        ("x64", 8, "double", "f64", 8, "[rsp + 16]"),
        ("x64", 8, "vector", "v128", 16, "[rsp + 24]"),
        ("x64_windows", 4, "double", "f64", 40, "[rsp + 48]"),
        ("aarch64", 8, "double", "f64", 8, "d0, [sp, #8]"),
        ("aarch64", 8, "float", "f32", 8, "s0, [sp, #8]"),
        ("aarch64", 8, "vector", "v128", 16, "q0, [sp, #16]"),
        ("riscv64", 16, "float", "f32", 8, "flw fa0, 8(sp)"),
        ("riscv64", 16, "double", "f64", 8, "fld fa0, 8(sp)"),
        ("arm32", 8, "double", "double", 8, "d0, [sp, #8]"),
        ("arm32", 8, "vector", "quad", 8, "sp, #8"),
    ];
    for (name, in_registers, c_type, ty, offset, address) in cases {
        let before: String = (0..=in_registers).map(|n| format!("double a{n}, ")).collect();
        let source = format!(
            "typedef float vector __attribute__((vector_size(16)));
             {c_type} f({before}{c_type} x) {{ return x; }}"
        );
        let code = compile(name, &source).join("\n");
        assert!(code.contains(address), "{name}, {c_type}:\n{code}");
        assert!(takes_argument(name, ty, offset), "{name}, {ty}");
        assert!(!takes_argument(name, ty, offset + 2), "{name}, {ty}");
    }
}

#[test]
fn a_call_has_the_home_space_that_clang_gives_it() {
    for name in ["x64", "x64_windows"] {
        let code = compile(name, "void g(void); int f(void) { g(); return 1; }");
        // The 8 bytes besides align the stack, and under System V a push makes them.
        let reserved = code.iter().find_map(|line| line.strip_prefix("sub rsp, "));
        let home_space = reserved.map_or(0, |bytes| bytes.parse::<u16>().unwrap() - 8);
        assert_eq!(Machine::builtin(name).unwrap().home_space(), home_space, "{code:?}");
    }
}
