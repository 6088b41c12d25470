//! No move puts a value where it is already. `simple` loads afresh in each block, so it shows most.

use crate::{Outcome, run_as, surplus};
use regproof_core::{Algorithm, Allocator, Options};
use regproof_lir::{Function, text};

fn simple(prunes: bool, lines: &str) -> Outcome {
    run_as(Algorithm::Simple, Options::new().prune(prunes), lines)
}

/// Asserts the moves of `block` without pruning, and with it.
#[track_caller]
fn assert_moves(block: &str, unpruned: &[&str], pruned: &[&str], lines: &str) {
    for (prunes, moves) in [(false, unpruned), (true, pruned)] {
        let outcome = simple(prunes, lines);
        assert_eq!(outcome.moves_in(block), moves, "{}", outcome.text);
    }
}

/// `v0` is in r0 at the end of b0, and b3 reads it after `arm` on one of two paths.
fn diamond(ty: &str, arm: &str) -> String {
    format!(
        r#"b0:
      v0:{ty}(r0) = "entry"
      "branch" -> b1, b2
    b1:
      {arm}
      "jump" -> b3
    b2:
      "jump" -> b3
    b3:
      "exit" v0"#
    )
}

const RELOAD: &[&str] = &["[0] -> r0"];

#[test]
fn a_reload_goes_if_every_path_leaves_the_value_there() {
    for arm in ["", r#""op" v0"#, r#""call" clobbers(r1)"#, "\"call\" clobbers(r0)\n\"op\" v0"] {
        assert_moves("b3", RELOAD, &[], &diamond("int", arm));
    }
}

#[test]
fn a_reload_stays_if_one_path_destroys_the_register() {
    for arm in [r#""call" clobbers(r0)"#, r#"v1:int = "op""#, r#""op" temps(int)"#] {
        assert_moves("b3", RELOAD, RELOAD, &diamond("int", arm));
    }
}

#[test]
fn a_pointer_outlasts_a_safepoint_only_where_it_is_listed() {
    assert_moves("b3", RELOAD, RELOAD, &diamond("object", r#""op" safepoint"#));
    assert_moves("b3", RELOAD, &[], &diamond("object", "\"op\" v0\n\"op\" safepoint"));
    assert_moves("b3", RELOAD, &[], &diamond("int", r#""op" safepoint"#));
}

#[test]
fn a_slow_path_keeps_only_the_live_registers() {
    assert_moves("b3", RELOAD, RELOAD, &diamond("int", r#""op" safepoint live"#));
}

#[test]
fn a_loop_keeps_what_it_does_not_write() {
    let function = |body: &str| {
        format!(
            r#"b0:
          v0:int(r0) = "entry"
          "jump" -> b1
        b1:
          "op" v0
          {body}
          "branch" -> b1, b2
        b2:
          "exit""#
        )
    };
    assert_moves("b1", RELOAD, &[], &function(""));
    assert_moves("b1", RELOAD, RELOAD, &function(r#""call" clobbers(r0)"#));
}

#[test]
fn a_phi_is_where_all_its_inputs_are() {
    let function = |reg: &str| {
        format!(
            r#"b0:
          "branch" -> b1, b2
        b1:
          v0:int(r0) = "op"
          "jump" -> b3
        b2:
          v1:int({reg}) = "op"
          "jump" -> b3
        b3:
          v2:int = phi b1 v0, b2 v1
          "exit" v2"#
        )
    };
    assert_moves("b3", RELOAD, &[], &function("r0"));
    assert_moves("b3", RELOAD, RELOAD, &function("r1"));
}

#[test]
fn a_slot_is_not_given_what_it_holds() {
    let lines = r#"b0:
      v0:int = "seven" constant
      "op" v0(stack)
      "jump" -> b1
    b1:
      "exit" v0(stack)"#;
    assert_moves("b1", &["#v0 -> r0", "r0 -> [0]"], &[], lines);
}

#[test]
fn a_move_within_memory_is_a_store_if_a_register_has_the_value() {
    let lines = r#"b0:
      v0:int(r1) = "entry"
      "jump" -> b1
    b1:
      "exit" v0(out[0])"#;
    assert_moves("b1", &["[0] -> r0", "r0 -> out[0]"], &["r1 -> out[0]"], lines);
}

#[test]
fn the_resolver_leaves_alone_a_register_whose_reload_has_gone() {
    let lines = r#"b0:
      v0:int(r0), v1:int(stack) = "entry"
      "jump" -> b1
    b1:
      "op" v1(out[0])
      "exit" v0"#;
    let outcome = simple(true, lines);
    assert_eq!(outcome.moves_in("b1"), ["[0] -> r1", "r1 -> out[0]"], "{}", outcome.text);
}

/// Each exit's search fails beyond a long block, and together they would take far more than the budget.
#[test]
fn long_searches_that_fail_leave_the_short_ones_their_work() {
    let writes: String = (1..1000).map(|value| format!("v{value}:int(r1) = \"op\"\n")).collect();
    let targets: String = (8..400).map(|block| format!("b{block}, ")).collect();
    let exits: String = (8..400).map(|block| format!("b{block}:\n\"exit\" v0\n")).collect();
    let lines = format!(
        r#"b0:
      v0:int(r0) = "entry"
      "branch" -> b1, b2
    b1:
      "call" clobbers(r0)
      "jump" -> b3
    b2:
      "jump" -> b3
    b3:
      {writes}
      "switch" -> b4, {targets} b6
    b4:
      "op" v0
      "jump" -> b5
    b5:
      "exit" v0
    b6:
      "op" v0
      "jump" -> b7
    b7:
      "exit" v0
    {exits}"#
    );
    let outcome = simple(true, &lines);
    assert_eq!(outcome.moves_in("b8"), RELOAD);
    assert!(outcome.moves_in("b5").is_empty() && outcome.moves_in("b7").is_empty());
}

fn lua() -> String {
    regproof_samples::read(&regproof_samples::checkout().join("examples/lua.lir")).unwrap()
}

#[test]
fn an_independent_analysis_finds_next_to_none_left_in_real_code() {
    next_to_none_are_left(&lua());
}

#[test]
#[ignore = "needs ../shared"]
fn an_independent_analysis_finds_next_to_none_left_in_all_of_lua() {
    next_to_none_are_left(&regproof_samples::shared("corpus/lua-x64.lir.xz"));
}

/// What is left is in the registers that the resolver takes, whose contents are not followed.
fn next_to_none_are_left(source: &str) {
    let [unpruned, pruned] = surplus_moves(source);
    assert!(pruned * 100 < unpruned, "{pruned} are left of {unpruned}");
}

/// Without pruning and with it, by all algorithms. The analysis is slow, so it takes a sample.
fn surplus_moves(source: &str) -> [usize; 2] {
    let (mut allocator, units) = (Allocator::new(), text::parse(source).unwrap().functions);
    [false, true].map(|prunes| {
        let mut count = 0;
        for unit in units.iter().step_by(5).filter(|unit| unit.body.num_insts() <= 200) {
            for &algorithm in Algorithm::ALL {
                let options = Options::new().algorithm(algorithm).prune(prunes);
                let result = allocator.allocate(&unit.machine, &unit.body, &options).unwrap();
                count += surplus::count(&unit.machine, &unit.body, &result.allocation);
            }
        }
        count
    })
}
