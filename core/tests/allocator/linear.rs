//! The choices of `linear`.

use crate::run;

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
