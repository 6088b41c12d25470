//! What every algorithm promises beyond correctness. The checker judges every result here too.

use crate::{run_all, run_with};
use regproof_core::Algorithm;

#[test]
fn copies_cost_no_move() {
    for outcome in run_all(
        r#"b0:
      v0:int(r0) = "entry"
      v1:int(same 0) = "copy" v0(any)
      v2:int(same 0) = "guard" v1
      "exit" v0(r0), v1(r0), v2(r0)"#,
    ) {
        assert_eq!(outcome.cost.overhead, 0.0, "{}", outcome.text);
    }
}

#[test]
fn a_constant_is_made_again_and_never_stored() {
    for outcome in run_all(
        r#"b0:
      v0:int = "seven" constant
      "op" v0
      "call" clobbers(all) snapshot(v0)
      "op" v0(any)
      "exit""#,
    ) {
        assert_eq!(
            (outcome.cost.rematerializations > 0, outcome.cost.frame_bytes),
            (true, 0),
            "{}",
            outcome.text
        );
        assert!(outcome.text.contains("snapshot(v0@#v0)"), "{}", outcome.text);
    }
}

#[test]
fn an_argument_slot_is_its_values_spill_slot() {
    for outcome in run_all(
        r#"b0:
      v0:int(arg[8]) = "entry"
      "op" v0 clobbers(all)
      "exit" v0"#,
    ) {
        assert_eq!(outcome.moves_in("b0"), ["arg[8] -> r0", "arg[8] -> r0"], "{}", outcome.text);
    }
}

#[test]
fn a_snapshot_never_loads_its_value() {
    for outcome in run_all(
        r#"b0:
      v0:int(stack) = "entry"
      "guard" snapshot(v0, v0(early))
      "exit""#,
    ) {
        assert_eq!(outcome.moves_in("b0"), [""; 0]);
    }
}

#[test]
fn a_recovered_entry_is_not_kept_alive() {
    for &algorithm in Algorithm::ALL {
        let with = |entry: &str| {
            run_with(algorithm, &format!(
            "b0:\nv0:int = \"entry\"\nv1:int(tied 0) = \"inc\" v0 snapshot({entry})\n\"exit\" v1"
        ))
        .moves_in("b0")
        .len()
        };
        assert_eq!((with("v0(recovered)"), with("v0")), (0, 1));
    }
}

#[test]
fn labels_get_ranges_and_change_nothing_else() {
    for &algorithm in Algorithm::ALL {
        let body = r#"b0:
      v0:int, v1:int = "entry"
      "op" v0
      "call" clobbers(all)
      "exit" v0"#;
        let mut labelled = run_with(algorithm, &format!("label x = v0\nlabel dead = v1\n{body}"));
        assert!(
            labelled.text.contains("label x = v0 at b0 1..2@r0, b0 2..3@[0]\n"),
            "{}",
            labelled.text
        );
        labelled.result.allocation.label_ranges_mut().clear();
        assert_eq!(labelled.result, run_with(algorithm, body).result);
    }
}

#[test]
fn a_phi_in_memory_shares_the_slot_of_its_inputs() {
    for outcome in run_all(
        r#"b0:
      v0:int(stack) = "entry"
      "branch" -> b1, b2
    b1:
      v1:int(stack) = "op"
      "jump" -> b3
    b2:
      "jump" -> b3
    b3:
      v2:int = phi b1 v1, b2 v0
      "exit" v2(stack)"#,
    ) {
        assert_eq!(
            (outcome.cost.frame_bytes, outcome.text.matches("move").count()),
            (8, 0),
            "{}",
            outcome.text
        );
    }
}

#[test]
fn values_that_never_meet_share_a_slot() {
    for outcome in run_all(
        r#"b0:
      v0:int = "op"
      "call" clobbers(all)
      "op" v0
      v1:int = "op"
      "call" clobbers(all)
      "exit" v1"#,
    ) {
        assert_eq!(outcome.cost.frame_bytes, 8, "{}", outcome.text);
    }
}

#[test]
fn a_swap_with_no_free_register_takes_an_emergency_slot() {
    for outcome in run_all(
        r#"b0:
      v0:float(f0), v1:float(f1) = "entry"
      "exit" v0(f1), v1(f0)"#,
    ) {
        assert_eq!(
            (outcome.cost.frame_bytes, outcome.result.frame_align),
            (16, 16),
            "{}",
            outcome.text
        );
    }
}

#[test]
fn unreachable_blocks_meet_their_constraints() {
    for outcome in run_all(
        r#"b0:
      v0:int = "entry"
      "jump" -> b2
    b1:
      v1:float(stack, early), v2:int(tied 1) = "op" v0(stack), v3(r2) temps(object) safepoint
      v3:int = "op" v1(late)
      "jump" -> b2
    b2:
      v4:int = phi b0 v0, b1 v3
      "exit" v4"#,
    ) {
        assert!(outcome.text.contains("v2:int(tied 1)@r2"), "{}", outcome.text);
    }
}
