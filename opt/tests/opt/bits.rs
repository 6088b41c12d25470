use crate::{keeps, optimized, parse, print, turns};
use regproof_opt::Pass::{self, Bits, Dce};
use regproof_opt::{Options, optimize};

#[test]
fn masks_and_extensions_go_through_a_phi_web() {
    turns(
        &[Bits],
        "v0:i32, v1:i64 = entry | jump -> b1 |
         b1: | v2:i32 = phi b0 v0, b1 v5 | v3:i32 = mul v2, 3 | v4:i32 = and v3, 0xffff | v5:i32 = sext8 v4 |
         store8 v1, v5 | branch v1 -> b1, b2 | b2: | return",
        "v0:i32, v1:i64 = entry | jump -> b1 |
         b1: | v2:i32 = phi b0 v0, b1 v3 | v3:i32 = mul v2, 3 | store8 v1, v3 | branch v1 -> b1, b2 | b2: | return",
    );
}

#[test]
fn a_shift_round_a_loop_comes_to_need_every_bit() {
    keeps(
        &[Bits],
        "v0:i64 = entry | v1:i64 = and v0, 0x7fffffff | jump -> b1 |
         b1: | v2:i64 = phi b0 v1, b1 v3 | v3:i64 = shr v2, 1 | store8 v0, v3 | jump -> b1",
    );
}

#[test]
fn a_count_needs_no_mask_as_wide_as_the_shift_takes() {
    let shift = |mask| {
        format!("v0:i64 = entry | v1:i64 = and v0, {mask} | v2:i64 = shl v0, v1 | return v2")
    };
    turns(&[Bits], &shift(63), "v0:i64 = entry | v2:i64 = shl v0, v0 | return v2");
    keeps(&[Bits], &shift(31));
}

#[test]
fn a_snapshot_and_an_opaque_instruction_demand_every_bit() {
    for user in ["guard.ne v0, 0, g snapshot(v1)", "\"op\" v1"] {
        keeps(
            &[Bits],
            &format!("v0:i64 = entry | v1:i64 = zext8 v0 | {user} | store8 v0, v1 | return"),
        );
    }
}

#[test]
fn a_web_is_narrowed_if_that_saves_conversions() {
    turns(
        &[Bits, Dce],
        "v0:i32 = entry | v1:i64 = sext32 v0 | jump -> b1 |
         b1: | v2:i64 = phi b0 v1, b1 v3 | v3:i64 = mul v2, 5 | v4:i32 = trunc v3 | branch v4 -> b1, b2 |
         b2: | return v4",
        "v0:i32 = entry | jump -> b1 |
         b1: | v6:i32 = phi b0 v0, b1 v7 | v7:i32 = mul v6, 5 | branch v7 -> b1, b2 | b2: | return v7",
    );
    keeps(&[Bits], "v0:i64, v1:i64 = entry | v2:i64 = add v0, v1 | v3:i32 = trunc v2 | return v3");
    keeps(
        &[Bits],
        "v0:i32 = entry | v1:i64 = sext32 v0 | v2:i64 = shl v1, 32 | v3:i32 = trunc v2 | return v3",
    );
}

#[test]
fn narrowing_adds_nothing_to_an_osr_entry_or_after_a_terminator() {
    let rest = "b1: | v2:i64 = phi b0 v1, b2 v5 | v3:i32 = trunc v2 | v4:i32 = trunc v2 | print v3 | return v4";
    for other in ["b2: osr | v5:i64 = entry | jump -> b1", "b2: | v5:i64 = \"invoke\" -> b1"] {
        let start = if other.contains("osr") { "jump -> b1" } else { "branch v0 -> b1, b2" };
        keeps(
            &[Bits],
            &format!("v0:i32 = entry | v1:i64 = sext32 v0 | {start} | {rest} | {other}"),
        );
    }
}

#[test]
fn a_label_goes_if_its_value_may_differ() {
    turns(
        &[Bits],
        "label masked = v1 | label sum = v2 | label apart = v3 | label byte = v4 | b0: | v0:i64 = entry |
         v1:i64 = and v0, 0xfff | v2:i64 = add v1, 1 | v3:i64 = not v0 | store8 v0, v3 | v4:i64 = zext8 v2 | return v4",
        "label apart = v3 | label byte = v4 | b0: | v0:i64 = entry |
         v2:i64 = add v0, 1 | v3:i64 = not v0 | store8 v0, v3 | v4:i64 = zext8 v2 | return v4",
    );
}

/// A sum of three, whose guards resume in `resume`.
fn sum(resume: &str, end: &str) -> String {
    let guard = |entries| {
        if resume.is_empty() { String::new() } else { format!(", {resume} snapshot({entries})") }
    };
    let (first, second) = (guard("v0(recovered), v1"), guard("v2, v1"));
    format!(
        "v0:i32, v1:i32 = entry | v2:i32 = add.checked v0, v1{first} | v3:i32 = mul.checked v2, v1{second} | {end}"
    )
}

const TRUNCATED: &str = "v4:i64 = zext32 v3 | return v4";

#[test]
fn promised_guards_go_when_their_results_are_only_truncated() {
    for end in [TRUNCATED, "v4:i32 = xor v3, v0 | v5:i32 = and v4, 1023 | return v5"] {
        let after =
            format!("v0:i32, v1:i32 = entry | v2:i32 = add v0, v1 | v3:i32 = mul v2, v1 | {end}");
        turns(&[Bits], &sum("exact", end), &after);
    }
}

#[test]
fn a_guard_stays_without_a_promise() {
    keeps(Pass::PIPELINE, &sum("", TRUNCATED));
    keeps(Pass::PIPELINE, &sum("other", TRUNCATED));
    let unit = parse(&sum("exact", TRUNCATED));
    let body = optimize(&unit.machine, &unit.body, &Options::new()).unwrap();
    assert_eq!(regproof_lir::text::print(&unit.machine, &body, None), print(&unit));
}

#[test]
fn a_guard_stays_for_a_use_that_could_see_the_overflow() {
    for end in [
        "return v3",
        "v4:i64 = sext32 v3 | return v4",
        "v4:i32 = and v3, -2 | return v4",
        "v4:i32 = sar v3, 1 | v5:i32 = zext8 v4 | return v5",
        "guard.ne v0, 0, exact snapshot(v3) | return",
        "v4:i32 = add.checked v3, 1 | return",
    ] {
        keeps(&[Bits], &sum("exact", end));
    }
}

#[test]
fn a_use_that_another_pass_removes_still_keeps_the_guard() {
    // No `i32` is below 0 unsigned, but the exact result is no `i32`.
    let unit = parse(&sum("exact", "v4:i32 = set.ult v3, 0 | return v4"));
    let text = optimized(&[Pass::Simplify, Dce, Bits], &unit);
    assert!(!text.contains("set.") && text.matches(".checked").count() == 2, "{text}");
}
