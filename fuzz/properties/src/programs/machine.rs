//! x86-64 machines with every kind, and as few registers as the instruction set can do with.

use regproof_fuzz::dice::Dice;
use regproof_lir::{Machine, text};

const TYPES: &str = "type i32 of int size 4
type i64 of int
type ref of int gc
type interior of int interior
type boxed of int boxed
type f32 of float size 4
type f64 of float size 8
type v128 of float";

pub(super) fn machine(dice: &mut Dice<'_>) -> Machine {
    let odds = dice.of(&[1, 2, 4, 16]);
    let mut line = |keyword: &str, needed: &str, optional: &str| {
        let optional = optional.split_whitespace().filter(|_| dice.one_in(odds));
        let mut words: Vec<&str> = needed.split_whitespace().chain(optional).collect();
        dice.shuffle(&mut words);
        if words.is_empty() { String::new() } else { format!("{keyword} {}", words.join(" ")) }
    };
    let xmm: Vec<String> = (2..15).map(|number| format!("xmm{number}")).collect();
    let lines = [
        "lir 1\nmachine x86 {\nclass int size 8".into(),
        line("regs", "rax rcx rdx", "rsi rdi r8 r9 r10"),
        line("saved", "", "rbx r12 r13 r14 r15"),
        line("scratch", "", "r11"),
        line("widths", "", "4"),
        "class float size 16".into(),
        line("regs", "xmm0 xmm1", &xmm.join(" ")),
        line("scratch", "", "xmm15"),
        line("widths", "", "4 8"),
        TYPES.into(),
        line("stack_moves", "", "4 8 16"),
        "}".into(),
    ];
    text::parse(&lines.join("\n")).expect("the machine is well formed").machines.remove(0)
}
