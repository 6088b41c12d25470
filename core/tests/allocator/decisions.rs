//! What the allocator promises beyond correctness. The checker judges every result here too.

use crate::run;

#[test]
fn copies_cost_no_move() {
    let outcome = run(r#"b0:
      v0:int(r0) = "entry"
      v1:int(same 0) = "copy" v0(any)
      v2:int(same 0) = "guard" v1
      "exit" v0(r0), v1(r0), v2(r0)"#);
    assert_eq!(outcome.cost.overhead, 0.0, "{}", outcome.text);
}

#[test]
fn a_constant_is_made_again_and_never_stored() {
    let outcome = run(r#"b0:
      v0:int = "seven" constant
      "op" v0
      "call" clobbers(all) snapshot(v0)
      "op" v0(any)
      "exit""#);
    assert_eq!(
        (outcome.cost.rematerializations, outcome.cost.frame_bytes),
        (1, 0),
        "{}",
        outcome.text
    );
    assert!(outcome.text.contains("snapshot(v0@#v0)"), "{}", outcome.text);
}

#[test]
fn an_argument_slot_is_its_values_spill_slot() {
    let outcome = run(r#"b0:
      v0:int(arg[8]) = "entry"
      "op" v0 clobbers(all)
      "exit" v0"#);
    assert_eq!(outcome.moves_in("b0"), ["arg[8] -> r0", "arg[8] -> r0"]);
}

#[test]
fn a_snapshot_never_loads_its_value() {
    let outcome = run(r#"b0:
      v0:int(stack) = "entry"
      "guard" snapshot(v0, v0(early))
      "exit""#);
    assert_eq!(outcome.moves_in("b0"), [""; 0]);
}

#[test]
fn a_recovered_entry_is_not_kept_alive() {
    let with = |entry: &str| {
        run(&format!(
            "b0:\nv0:int = \"entry\"\nv1:int(tied 0) = \"inc\" v0 snapshot({entry})\n\"exit\" v1"
        ))
        .moves_in("b0")
        .len()
    };
    assert_eq!((with("v0(recovered)"), with("v0")), (0, 1));
}

#[test]
fn labels_get_ranges_and_change_nothing_else() {
    let body = r#"b0:
      v0:int, v1:int = "entry"
      "op" v0
      "call" clobbers(all)
      "exit" v0"#;
    let mut labelled = run(&format!("label x = v0\nlabel dead = v1\n{body}"));
    assert!(
        labelled.text.contains("label x = v0 at b0 1..2@r0, b0 2..3@[0]\n"),
        "{}",
        labelled.text
    );
    labelled.result.allocation.label_ranges_mut().clear();
    assert_eq!(labelled.result, run(body).result);
}

#[test]
fn frequencies_decide_which_arm_pays() {
    let with = |left: f32, right: f32| {
        let outcome = run(&format!(
            r#"b0: freq 1
              v0:float, v1:float = "entry"
              v2:float = "op"
              "op" v2
              "branch" -> b1, b2
            b1: freq {left}
              "exit" v0
            b2: freq {right}
              "exit" v1"#
        ));
        (outcome.moves_in("b1").len(), outcome.moves_in("b2").len())
    };
    assert_eq!((with(0.9, 0.1), with(0.1, 0.9)), ((0, 1), (1, 0)));
}

#[test]
fn a_loop_neither_stores_nor_loads_what_it_does_not_read() {
    let outcome = run(r#"b0:
      v0:float, v1:float(stack) = "entry"
      "jump" -> b1
    b1:
      v2:float = "op" v1
      "branch" v1, v2 -> b2, b3
    b2:
      "jump" -> b1
    b3:
      "exit" v0"#);
    assert!(
        outcome.moves_in("b1").is_empty() && outcome.moves_in("b2").is_empty(),
        "{}",
        outcome.text
    );
}

#[test]
fn a_phi_in_memory_shares_the_slot_of_its_inputs() {
    let outcome = run(r#"b0:
      v0:int(stack) = "entry"
      "branch" -> b1, b2
    b1:
      v1:int(stack) = "op"
      "jump" -> b3
    b2:
      "jump" -> b3
    b3:
      v2:int = phi b1 v1, b2 v0
      "exit" v2(stack)"#);
    assert_eq!(
        (outcome.cost.frame_bytes, outcome.text.matches("move").count()),
        (8, 0),
        "{}",
        outcome.text
    );
}

#[test]
fn values_that_never_meet_share_a_slot() {
    let outcome = run(r#"b0:
      v0:int = "op"
      "call" clobbers(all)
      v1:int = "op" v0
      "call" clobbers(all)
      "exit" v1"#);
    assert_eq!(outcome.cost.frame_bytes, 8, "{}", outcome.text);
}

#[test]
fn only_a_critical_edge_with_moves_gets_a_block() {
    let outcome = run(r#"b0:
      v0:int(r0), v1:int(r1) = "entry"
      "jump" -> b1
    b1:
      v2:int = phi b0 v0, b1 v3
      v3:int = phi b0 v1, b1 v2
      "branch" v2, v3 -> b1, b2
    b2:
      "exit""#);
    assert_eq!(outcome.result.allocation.split_edges().len(), 1);
    assert_eq!(
        outcome.moves_in("b3").len(),
        3,
        "a swap through a free register:\n{}",
        outcome.text
    );
}

#[test]
fn a_swap_with_no_free_register_takes_an_emergency_slot() {
    let outcome = run(r#"b0:
      v0:float(f0), v1:float(f1) = "entry"
      "exit" v0(f1), v1(f0)"#);
    assert_eq!(
        (outcome.cost.frame_bytes, outcome.result.frame_align),
        (16, 16),
        "{}",
        outcome.text
    );
}

#[test]
fn safepoints_list_what_outlives_them_and_no_more() {
    let outcome = run(r#"b0:
      v0:object(r0), v1:object(r1), v2:int(r2) = "entry"
      "poll" v1 safepoint live
      "exit" v0, v2"#);
    assert!(outcome.text.contains("safepoint(v0@r0) live(r0, r2)"), "{}", outcome.text);
}

#[test]
fn unreachable_blocks_meet_their_constraints() {
    let outcome = run(r#"b0:
      v0:int = "entry"
      "jump" -> b2
    b1:
      v1:float(stack, early), v2:int(tied 1) = "op" v0(stack), v3(r2) temps(object) safepoint
      v3:int = "op" v1(late)
      "jump" -> b2
    b2:
      v4:int = phi b0 v0, b1 v3
      "exit" v4"#);
    assert!(outcome.text.contains("v2:int(tied 1)@r2"), "{}", outcome.text);
}
