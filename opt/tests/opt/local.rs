//! Simplification, dead code and live-range shrinking.

use crate::{keeps, turns};
use regproof_opt::Pass::{Dce, Shrink, Simplify};

#[test]
fn constants_fold_and_become_literals() {
    turns(
        &[Simplify, Dce],
        "v0:i32 = entry | v1:i32 = const 1 | v2:i32 = shl v1, 35 | v3:i32 = mul v2, v0 |
         v4:i32 = const -7 | v5:i32 = sub v3, v4 | return v5",
        "v0:i32 = entry | v3:i32 = shl v0, 3 | v5:i32 = sub v3, -7 | return v5",
    );
    keeps(
        &[Simplify],
        "v0:i64 = entry | v1:i64 = const 0xffffffff | v2:i64 = and v0, v1 | return v2",
    );
}

#[test]
fn what_would_trap_or_fail_is_not_folded() {
    for inst in ["div v0, v1", "udiv v1, v2", "add.checked v0, -1", "pow v0, v1"] {
        let constants = "v0:i32 = const -2147483648 | v1:i32 = const -1 | v2:i32 = const 0";
        keeps(&[Simplify], &format!("{constants} | v3:i32 = {inst} | return v3"));
    }
}

#[test]
fn a_negated_comparison_becomes_its_opposite_unless_nan_forbids() {
    let before = |kind| {
        format!(
            "v0:{kind}, v1:{kind} = entry | v2:i32 = set.lt v0, v1 | v3:i32 = set.eq v2, 0 |
             branch v3 -> b1, b2 | b1: | trap | b2: | return"
        )
    };
    let end = "branch -> b1, b2 | b1: | trap | b2: | return";
    turns(
        &[Simplify, Dce],
        &before("i64"),
        &format!("v0:i64, v1:i64 = entry | cmp.ge v0, v1 | {end}"),
    );
    turns(
        &[Simplify, Dce],
        &before("f64"),
        &format!("v0:f64, v1:f64 = entry | v2:i32 = set.lt v0, v1 | cmp.eq v2, 0 | {end}"),
    );
}

#[test]
fn double_negations_go_and_adding_zero_keeps_its_sign() {
    turns(
        &[Simplify, Dce],
        "v0:f64 = entry | v1:f64 = fneg v0 | v2:f64 = fneg v1 | v3:f64 = const -0.0 |
         v4:f64 = fadd v2, v3 | v5:f64 = const 0.0 | v6:f64 = fadd v4, v5 | return v6",
        "v0:f64 = entry | v5:f64 = const 0.0 | v6:f64 = fadd v0, v5 | return v6",
    );
}

#[test]
fn a_rule_does_not_look_through_a_value_that_lives_on() {
    keeps(
        &[Simplify],
        "v0:i64 = entry | v1:i64 = add v0, 1 | v2:i64 = add v1, 2 | print v1 | return v2",
    );
}

#[test]
fn a_swapped_guard_keeps_its_snapshot_and_recovers_nothing() {
    turns(
        &[Simplify],
        "v0:i32 = entry | v1:i32 = const 4 | v2:i32 = add.checked v1, v0, g snapshot(v1(recovered), v0) | return v2",
        "v0:i32 = entry | v1:i32 = const 4 | v2:i32 = add.checked v0, 4, g snapshot(v1, v0) | return v2",
    );
}

#[test]
fn written_constraints_stay_on_an_instruction_that_stays() {
    turns(
        &[Simplify, Dce],
        "v0:i64 = entry | v1:i64 = const 9 | v2:i64 = xor v0(rbx), v1(stack) | return v2",
        "v0:i64 = entry | v2:i64 = xor v0(rbx), 9 | return v2",
    );
}

#[test]
fn a_rule_gives_way_to_the_machine() {
    let function = |second: &str, inst: &str| {
        format!(
            "machine m {{ | class a size 8 | regs rax rdi | {second} | }} | function f for m {{ | b0: |
             v0:a = entry | v1:b = sext8 v0 | v2:a = zext32 v1 | {inst} | return v3 | }}"
        )
    };
    // One type of a kind cannot stand for another.
    let both = function("type b of a", "v3:a = add v1, 0");
    keeps(&[Simplify], &both);
    // An output cannot be tied to an input of another class.
    let apart =
        function("class b size 8 | regs rbx", "v4:b = neg v1 | v5:a = neg v2 | v3:a = add v5, v1");
    keeps(&[Simplify], &apart);
}

#[test]
fn dead_code_goes_with_its_cycles_and_labels() {
    turns(
        &[Dce],
        "label i = v1 | label n = v0 | b0: | v0:i64, v5:interior = entry | v6:boxed = read v5 | jump -> b1 |
         b1: | v1:i64 = phi b0 v0, b1 v2 | v2:i64 = add v1, 1 | branch v0 -> b1, b2 | b2: | return",
        "label n = v0 | b0: | v0:i64, v5:interior = entry | jump -> b1 | b1: | branch v0 -> b1, b2 | b2: | return",
    );
}

#[test]
fn traps_snapshots_and_opaque_instructions_are_not_dead() {
    keeps(
        &[Dce],
        "v0:i64 = entry | v1:i64 = load v0 | v2:i64 = udiv v0, v0 | v3:i64 = not v0 |
         guard.ne v0, 0, g snapshot(v3) | v4:i64 = neg v0 | v5:i64 = \"op\" v4 |
         v6:i64 = \"five\" constant | return",
    );
}

const LOADS: &str = "v0:i64 = entry | v1:i64 = load v0 | v2:i64 = load v0";

#[test]
fn a_sum_rises_to_its_terms() {
    turns(
        &[Shrink],
        &format!(
            "{LOADS} | v3:i64 = load v0 | collect | v4:i64 = add v1, v2 | v5:i64 = add v4, v3 |
             v6:i64 = add v5, v0 | print v0 | v7:i64 = neg v6 | return v7"
        ),
        &format!(
            "{LOADS} | v4:i64 = add v1, v2 | v3:i64 = load v0 | v5:i64 = add v4, v3 | collect |
             v6:i64 = add v5, v0 | print v0 | v7:i64 = neg v6 | return v7"
        ),
    );
}

#[test]
fn an_effect_rises_only_over_what_it_does_not_depend_on() {
    let quotient = "v3:i64 = udiv v1, v2";
    turns(
        &[Shrink],
        &format!("{LOADS} | print v0 | v4:i64 = not v0 | {quotient} | print v4 | return v3"),
        &format!("{LOADS} | print v0 | {quotient} | v4:i64 = not v0 | print v4 | return v3"),
    );
    keeps(&[Shrink], &format!("{LOADS} | v4:i64 = load v0 | {quotient} | return v3"));
    keeps(
        &[Shrink],
        &format!("{LOADS} | v3:interior = \"p\" | v4:boxed = read v3 | store v1, v2 | return v4"),
    );
}

#[test]
fn nothing_rises_over_an_opaque_instruction_or_another_use() {
    keeps(&[Shrink], &format!("{LOADS} | \"op\" | v3:i64 = add v1, v2 | return v3"));
    keeps(&[Shrink], &format!("{LOADS} | print v1 | v3:i64 = add v1, v2 | return v3"));
}
