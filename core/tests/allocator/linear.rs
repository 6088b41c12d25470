//! The choices of `linear`.

use crate::{run, run_as};
use regproof_core::{Algorithm, Options};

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
fn safepoints_list_what_outlives_them_and_no_more() {
    let outcome = run(r#"b0:
      v0:object(r0), v1:object(r1), v2:int(r2) = "entry"
      "poll" v1 safepoint live
      "exit" v0, v2"#);
    assert!(outcome.text.contains("safepoint(v0@r0) live(r0, r2)"), "{}", outcome.text);
}

#[test]
fn a_value_keeps_its_register_through_nested_loops() {
    let outcome = run(r#"b0:
      v0:int = "entry"
      "jump" -> b1
    b1:
      "jump" -> b2
    b2:
      "branch" v0 -> b2, b3
    b3:
      "branch" -> b1, b4
    b4:
      "exit""#);
    assert_eq!(outcome.cost.overhead, 0.0, "{}", outcome.text);
}

#[test]
fn a_tied_input_that_lives_on_leaves_its_register_to_the_next_trip() {
    let outcome = run(r#"b0:
      v0:int(r0) = "entry"
      "jump" -> b1
    b1:
      v1:int = phi b0 v0, b1 v2
      v2:int(tied 0) = "add4" v1
      "load" v1
      "branch" -> b1, b2
    b2:
      "exit""#);
    assert_eq!((outcome.cost.copies, outcome.moves_in("b1")), (1, vec!["r0 -> r1"]));
}

/// The dispatch of an interpreter gets the old program counter and the new one.
#[test]
fn a_value_goes_early_to_its_own_phi_to_make_way_for_another() {
    let outcome = run(r#"b0:
      v0:int(r0), v1:int(r1) = "entry"
      "jump" -> b1
    b1:
      v2:int = phi b0 v0, b2 v3
      v3:int = phi b0 v1, b2 v4
      "load" v2
      "branch" -> b2, b3
    b2:
      v4:int = "lea4" v3
      "jump" -> b1
    b3:
      "exit""#);
    assert_eq!(outcome.moves_in("b2"), ["r1 -> r0"], "{}", outcome.text);
}

#[test]
fn a_constant_argument_waits_for_its_register() {
    let outcome = run(r#"b0:
      v0:int(r0) = "entry"
      v1:int = "seven" constant
      "call" v1(r0), v0(r1) clobbers(volatile)
      "exit""#);
    assert_eq!((outcome.cost.copies, outcome.cost.rematerializations), (1, 1), "{}", outcome.text);
}

#[test]
fn a_join_takes_the_register_of_most_edges() {
    let outcome = run(r#"b0: freq 1
      "switch" -> b1, b2, b3
    b1: freq 0.4
      v0:int(r0) = "op"
      "jump" -> b4
    b2: freq 0.3
      v1:int(r1) = "op"
      "jump" -> b4
    b3: freq 0.3
      v2:int(r1) = "op"
      "jump" -> b4
    b4: freq 1
      v3:int = phi b1 v0, b2 v1, b3 v2
      "exit" v3"#);
    assert_eq!((outcome.cost.copies, outcome.moves_in("b1")), (1, vec!["r0 -> r1"]));
}

#[test]
fn a_value_stays_out_of_the_way_between_two_calls() {
    let outcome = run(r#"b0: freq 1
      v0:int(r0) = "entry"
      "branch" -> b1, b3
    b3: freq 0.52
      "jump" -> b2
    b1: freq 0.48
      "call" clobbers(volatile)
      "op" v0
      "call" clobbers(volatile)
      "op" v0
      "jump" -> b2
    b2: freq 1
      "call" clobbers(volatile)
      "exit" v0"#);
    assert!(!outcome.text.contains("r3 -> r0") && outcome.cost.copies == 2, "{}", outcome.text);
}

#[test]
fn a_weight_for_size_saves_a_register_rather_than_spill_on_each_rare_path() {
    let rare_call = |at: usize| {
        let (call, next) = (at + 1, at + 2);
        format!(
            r#"b{at}: freq 1
              "branch" v0 -> b{call}, b{next}
            b{call}: freq 0.01
              "call" clobbers(volatile)
              "jump" -> b{next}
            "#
        )
    };
    let calls: String = [1, 3, 5, 7].map(rare_call).concat();
    let lines =
        format!("b0: freq 1\nv0:int = \"op\"\n\"jump\" -> b1\n{calls}b9: freq 1\n\"exit\" v0");
    let with = |weight: f32| {
        let cost = run_as(Algorithm::default(), Options::new().size_weight(weight), &lines).cost;
        (cost.saved, cost.loads)
    };
    assert_eq!([0.0, -1.0, f32::NAN].map(with), [(0, 4); 3]);
    assert_eq!([0.5, f32::INFINITY].map(with), [(1, 0); 2]);
}
