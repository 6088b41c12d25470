use crate::{keeps, turns};
use regproof_opt::Pass::Sink;

#[test]
fn work_sinks_into_each_cold_block_that_needs_it() {
    turns(
        &[Sink],
        "v0:i64 = entry | v1:i64 = mul v0, v0 | v2:i64 = add v1, 1 | branch v0 -> b1, b2 |
         b1: cold | print v2 | jump -> b2 | b2: | branch v0 -> b3, b4 | b3: freq 0.001 | jump -> b4 |
         b4: | v3:i64 = phi b2 v0, b3 v1 | return v3",
        "v0:i64 = entry | branch v0 -> b1, b2 |
         b1: cold | v1:i64 = mul v0, v0 | v2:i64 = add v1, 1 | print v2 | jump -> b2 |
         b2: | branch v0 -> b3, b4 | b3: freq 0.001 | v4:i64 = mul v0, v0 | jump -> b4 |
         b4: | v3:i64 = phi b2 v0, b3 v4 | return v3",
    );
}

#[test]
fn a_side_exit_takes_work_from_the_block_that_branches_to_it() {
    turns(
        &[Sink],
        "v0:i64 = entry | v1:i64 = not v0 | jump -> b1 |
         b1: | v2:i64 = load v0 | v3:i64 = mul v2, v1 | cmp.eq v2, 0 | branch -> b1, b2 | b2: | return v3",
        "v0:i64 = entry | v1:i64 = not v0 | jump -> b1 |
         b1: | v2:i64 = load v0 | cmp.eq v2, 0 | branch -> b1, b2 | b2: | v3:i64 = mul v2, v1 | return v3",
    );
}

#[test]
fn a_guard_gets_a_block_for_what_only_its_snapshot_needs() {
    turns(
        &[Sink],
        "v0:i64 = entry | v1:boxed = box v0 | guard.lt v0, 9, g snapshot(v1, v0) | print v0 | jump -> b1 |
         b1: | v2:i64 = phi b0 v0 | return v2",
        "v0:i64 = entry | cmp.lt v0, 9 | branch -> b2, b3 | b2: | print v0 | jump -> b1 |
         b1: | v2:i64 = phi b2 v0 | return v2 |
         b3: cold | v1:boxed = box v0 | guard.lt v0, 9, g snapshot(v1, v0) | trap",
    );
    keeps(&[Sink], "v0:i64 = entry | v1:i64 = const 4 | guard.lt v0, 9, g snapshot(v1) | return");
}

#[test]
fn effects_and_what_the_hot_path_needs_stay() {
    for (inst, hot) in
        [("udiv v0, v0", "v0"), ("load v0", "v0"), ("\"op\" v0", "v0"), ("not v0", "v1")]
    {
        keeps(
            &[Sink],
            &format!(
                "v0:i64 = entry | v1:i64 = {inst} | branch v0 -> b1, b2 |
                 b1: cold | print v1 | jump -> b2 | b2: | return {hot}"
            ),
        );
    }
}

#[test]
fn a_tree_stays_if_its_leaves_would_outlive_it() {
    keeps(
        &[Sink],
        "v0:i64, v1:i64, v2:i64, v3:i64 = entry | v4:i64 = add v1, v2 | v5:i64 = add v4, v3 |
         branch v0 -> b1, b2 | b1: cold | print v5 | jump -> b2 | b2: | return",
    );
}
