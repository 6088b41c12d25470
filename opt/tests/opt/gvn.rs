use crate::{keeps, turns};
use regproof_opt::Pass::Gvn;

#[test]
fn a_dominating_instruction_stands_for_its_equals() {
    turns(
        &[Gvn],
        "v0:i64, v1:i64 = entry | v2:i64 = add v0, v1 | v9:i32 = set.lt v0, v1 | branch v0 -> b1, b2 |
         b1: | v3:i64 = copy v1 | v4:i64 = add v3, v0 | v5:i64 = sub v4, v0 | return v5 |
         b2: | v6:i64 = sub v2, v0 | v7:i64 = sub v0, v2 | v8:i32 = set.gt v1, v0 | print v8 | return v6",
        "v0:i64, v1:i64 = entry | v2:i64 = add v0, v1 | v9:i32 = set.lt v0, v1 | branch v0 -> b1, b2 |
         b1: | v5:i64 = sub v2, v0 | return v5 |
         b2: | v6:i64 = sub v2, v0 | v7:i64 = sub v0, v2 | print v9 | return v6",
    );
}

#[test]
fn a_check_that_has_passed_is_not_made_again() {
    turns(
        &[Gvn],
        "v0:i64, v1:i64 = entry | guard.ult v0, v1, a snapshot(v0) | v2:i64 = div v0, v1 | print v2 |
         guard.ugt v1, v0, b snapshot(v2) | v3:i64 = div v0, v1 | guard.ult v1, v0 | return v3",
        "v0:i64, v1:i64 = entry | guard.ult v0, v1, a snapshot(v0) | v2:i64 = div v0, v1 | print v2 |
         guard.ult v1, v0 | return v2",
    );
}

#[test]
fn effects_zeros_and_types_are_told_apart() {
    keeps(
        &[Gvn],
        "v0:i64 = entry | v1:i64 = load v0 | store v0, v0 | v2:i64 = load v0 | return v2",
    );
    keeps(&[Gvn], "v0:ref = new 1 | v1:ref = new 1 | v2:i32 = set.eq v0, v1 | return v2");
    keeps(&[Gvn], "v0:f64 = const 0.0 | v1:f64 = const -0.0 | print v0 | return v1");
    keeps(&[Gvn], "v0:i64 = const 1 | v1:int = const 1 | v2:i32 = const 1 | return v1");
}

#[test]
fn constants_decide_branches_through_phis() {
    turns(
        &[Gvn],
        "v0:i64 = entry | v1:i64 = const 7 | cmp.lt v1, 9 | branch -> b1, b2 |
         b1: | jump -> b3 | b2: | print v0 | jump -> b3 |
         b3: | v2:i64 = phi b1 v1, b2 v0 | v3:i64 = add v2, 1 | switch v3 -> b4, b4, b5 |
         b4: | trap | b5: | return v3",
        "v0:i64 = entry | v1:i64 = const 7 | jump -> b1 | b1: | jump -> b3 |
         b3: | v3:i64 = const 8 | jump -> b5 | b5: | return v3",
    );
}

#[test]
fn a_loop_phi_that_becomes_simple_starts_another_walk() {
    turns(
        &[Gvn],
        "v0:i64 = entry | v1:i64 = const 3 | jump -> b1 |
         b1: | v2:i64 = phi b0 v1, b1 v3 | v3:i64 = copy v2 | v4:i64 = mul v2, v2 | print v4 |
         branch v0 -> b1, b2 | b2: | return",
        "v0:i64 = entry | v1:i64 = const 3 | jump -> b1 |
         b1: | v4:i64 = const 9 | print v4 | branch v0 -> b1, b2 | b2: | return",
    );
}

#[test]
fn a_web_of_phis_collapses_in_an_irreducible_loop() {
    turns(
        &[Gvn],
        "v0:i64 = entry | branch v0 -> b1, b2 |
         b1: | v1:i64 = phi b0 v0, b2 v2 | print v1 | jump -> b2 |
         b2: | v2:i64 = phi b0 v0, b1 v1 | branch v2 -> b1, b3 | b3: | return v2",
        "v0:i64 = entry | branch v0 -> b1, b2 | b1: | print v0 | jump -> b2 |
         b2: | branch v0 -> b1, b3 | b3: | return v0",
    );
}

#[test]
fn equal_phis_are_merged() {
    turns(
        &[Gvn],
        "v0:i64, v1:i64 = entry | branch v0 -> b1, b1 |
         b1: | v2:i64 = phi b0 v0, b0 v1 | v3:i64 = phi b0 v0, b0 v1 | v4:i64 = phi b0 v1, b0 v0 |
         print v3 | return v4",
        "v0:i64, v1:i64 = entry | branch v0 -> b1, b1 |
         b1: | v2:i64 = phi b0 v0, b0 v1 | v4:i64 = phi b0 v1, b0 v0 | print v2 | return v4",
    );
}

#[test]
fn a_loop_that_only_its_osr_entry_reaches_stays() {
    turns(
        &[Gvn],
        "v0:i64 = const 0 | branch v0 -> b1, b3 | b1: | jump -> b2 |
         b2: | v1:i64 = phi b1 v0, b2 v3, b4 v5 | v2:i64 = phi b1 v0, b2 v2, b4 v6 |
         v3:i64 = sub v1, v2 | branch v3 -> b2, b3 |
         b3: | v4:i64 = phi b0 v0, b2 v1 | return v4 | b4: osr | v5:i64, v6:i64 = entry | jump -> b2",
        "v0:i64 = const 0 | jump -> b3 |
         b2: | v1:i64 = phi b2 v3, b4 v5 | v3:i64 = sub v1, v6 | branch v3 -> b2, b3 |
         b3: | v4:i64 = phi b0 v0, b2 v1 | return v4 | b4: osr | v5:i64, v6:i64 = entry | jump -> b2",
    );
}

#[test]
fn no_value_crosses_from_one_entry_to_what_another_reaches() {
    keeps(
        &[Gvn],
        "v0:i64 = const 5 | jump -> b1 | b1: | v1:i64 = const 5 | return v1 | b2: osr | jump -> b1",
    );
}

#[test]
fn unreachable_blocks_stay_for_an_opaque_instruction_or_the_last_return() {
    for end in ["\"unknown\" v0 | trap", "return v0"] {
        turns(
            &[Gvn],
            &format!("v0:i64 = const 1 | branch v0 -> b1, b2 | b1: | trap | b2: | {end}"),
            &format!("v0:i64 = const 1 | jump -> b1 | b1: | trap | b2: | {end}"),
        );
    }
}
