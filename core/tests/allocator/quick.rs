//! The choices of `simple` and `greedy`.

use crate::{CROWDED, run_with};
use regproof_core::Algorithm::{Greedy, Simple};

/// Three values for two registers. `v0` has been unused longest, and `v1` is read last.
const DIAMOND: &str = r#"b0:
  v0:int = "op"
  v1:int = "op"
  "branch" v1 -> b1, b2
b1:
  "op" v0
  "jump" -> b3
b2:
  "jump" -> b3
b3:
  "exit" v0"#;

#[test]
fn simple_evicts_the_least_recently_used() {
    let outcome = run_with(Simple, CROWDED);
    assert_eq!(outcome.moves_in("b0"), ["f0 -> [0]", "[0] -> f0"], "{}", outcome.text);
    assert!(outcome.text.contains("v0:float@f0"), "{}", outcome.text);
}

#[test]
fn simple_writes_back_only_what_other_blocks_read() {
    let outcome = run_with(Simple, DIAMOND);
    let moves = ["b0", "b1", "b2", "b3"].map(|block| outcome.moves_in(block));
    assert_eq!(moves, [&["r0 -> [0]"][..], &["[0] -> r0"], &[], &["[0] -> r0"]]);
}

#[test]
fn greedy_evicts_what_is_read_last() {
    let outcome = run_with(Greedy, CROWDED);
    assert_eq!((outcome.cost.stores, outcome.cost.loads), (1, 1), "{}", outcome.text);
    let reload = outcome.text.find("move [0]").unwrap();
    assert!(
        outcome.text.contains("\"exit\" v1@f0") && outcome.text[..reload].contains("v2@f0"),
        "{}",
        outcome.text
    );
}

#[test]
fn greedy_carries_a_register_through_branches() {
    let outcome = run_with(Greedy, DIAMOND);
    assert_eq!(outcome.cost.overhead, 0.0, "{}", outcome.text);
}

#[test]
fn greedy_carries_a_value_across_a_call_in_a_saved_register() {
    let outcome =
        run_with(Greedy, "b0:\nv0:int = \"op\"\n\"call\" clobbers(volatile)\n\"exit\" v0");
    assert_eq!(outcome.moves_in("b0"), ["r3 -> r0"], "{}", outcome.text);
}

/// The last read of `v0` comes before `v1` is defined, but the loop comes back to it.
#[test]
fn a_slot_stays_taken_to_the_end_of_the_loop_that_reads_it() {
    for algorithm in [Simple, Greedy] {
        let outcome = run_with(
            algorithm,
            r#"b0:
          v0:int(stack) = "entry"
          "jump" -> b1
        b1:
          "op" v0(stack)
          "op"
          v1:int(stack) = "op"
          "branch" v1(stack) -> b1, b2
        b2:
          v2:int(stack) = "op"
          "exit" v2(stack)"#,
        );
        assert_eq!(outcome.cost.frame_bytes, 16, "{}", outcome.text);
    }
}
