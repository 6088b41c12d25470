//! The cost of the code, against the best allocations known.

use regproof_core::trace::{AssignReason, Decision};
use regproof_core::{Algorithm, Allocated, Options, allocate, cost};
use regproof_lir::text::{self, Unit};

pub fn best_known(name: &str) -> Unit {
    let units = text::parse(regproof_samples::QUALITY).unwrap().functions;
    units.into_iter().find(|unit| unit.body.name() == name).unwrap()
}

fn shown(unit: &Unit, result: &Allocated) -> String {
    text::print(&unit.machine, &unit.body, Some(&result.allocation))
}

fn assert_near_best(unit: &Unit, algorithm: Algorithm) {
    let (Unit { machine, body, .. }, best) = (unit, unit.allocation.as_ref().unwrap());
    regproof_checker::check(machine, body, best).unwrap();
    let result = allocate(machine, body, &Options::new().algorithm(algorithm)).unwrap();
    let [ours, best] =
        [&result.allocation, best].map(|it| cost::measure(machine, body, it).overhead);
    assert!(ours <= 1.25 * best + 0.01, "{ours} against {best}:\n{}", shown(unit, &result));
}

#[test]
fn linear_is_near_the_best_on_each_case() {
    let units = text::parse(regproof_samples::QUALITY).unwrap().functions;
    assert_eq!(units.len(), 7);
    units.iter().for_each(|unit| assert_near_best(unit, Algorithm::default()));
}

#[test]
#[cfg(feature = "backtracking")]
fn backtracking_keeps_a_value_in_the_register_of_its_fixed_use() {
    assert_near_best(&best_known("byte_pairs"), Algorithm::Backtracking);
}

/// A function of these lines, on a machine with eight registers of which a call preserves none.
fn function(lines: &str) -> Unit {
    let machine = "machine m {
      class int size 8
        regs x0 x1 x2 x3 x4 x5 x6 x7
      set all = x0 x1 x2 x3 x4 x5 x6 x7
      set even = x0 x2 x4 x6
    }";
    let source = format!("lir 2\n{machine}\nfunction test for m {{\n{lines}\n}}\n");
    text::parse(&source).unwrap().functions.remove(0)
}

fn assert_needs_no_move(lines: &str) {
    let unit = function(lines);
    let result = allocate(&unit.machine, &unit.body, &Options::new()).unwrap();
    assert_eq!(result.allocation.points().count(), 0, "{}", shown(&unit, &result));
}

#[test]
fn a_rare_call_in_a_loop_pays_for_its_own_reloads() {
    // The loop reads `v0` at its top, too far from the join to be worth a register by that alone.
    let filler = "\"op\"\n".repeat(60);
    let unit = function(&format!(
        r#"b0: freq 1
          v0:int = "entry"
          "jump" -> b1
        b1: freq 100
          {filler}
          "op" v0
          "branch" -> b2, b3
        b2: freq 30
          "call" clobbers(all)
          "jump" -> b4
        b3: freq 70
          "jump" -> b4
        b4: freq 100
          "branch" -> b5, b6
        b5: freq 99
          "jump" -> b1
        b6: freq 1
          "return""#
    ));
    let result = allocate(&unit.machine, &unit.body, &Options::new()).unwrap();
    let text = shown(&unit, &result);
    let (call, join) = (text.find("\"call\"").unwrap(), text.find("\nb3:").unwrap());
    let loads: Vec<usize> = text.match_indices("move [").map(|(at, _)| at).collect();
    assert!(matches!(loads[..], [only] if call < only && only < join), "{text}");
}

#[test]
fn a_loop_keeps_a_value_out_of_a_fixed_register_that_its_use_destroys() {
    let unit = function(
        r#"b0:
          v0:int(x0) = "entry"
          "jump" -> b1
        b1:
          "divide" v0(x0) clobbers(x0)
          "branch" -> b1, b2
        b2:
          "return""#,
    );
    let result = allocate(&unit.machine, &unit.body, &Options::new()).unwrap();
    // One copy on the way in and one for the use leave the back edge with none.
    assert_eq!(result.allocation.split_edges().len(), 0, "{}", shown(&unit, &result));
}

#[test]
fn a_commuting_tie_takes_the_input_that_dies() {
    assert_needs_no_move(
        r#"b0:
          v0:int, v1:int = "entry"
          v2:int(tied 0 or 1) = "add" v0, v1
          "return" v0, v2"#,
    );
}

#[test]
fn a_commuting_tie_takes_the_accumulator() {
    assert_needs_no_move(
        r#"b0:
          v0:int, v1:int = "entry"
          "jump" -> b1
        b1:
          v2:int = phi b0 v1, b1 v6
          v3:int = "load" v0
          v4:int(tied 0 or 1) = "add" v3, v2
          v5:int = "load" v0
          v6:int(tied 0 or 1) = "add" v5, v4
          "branch" -> b1, b2
        b2:
          "return" v6"#,
    );
}

#[test]
fn groups_that_are_live_at_once_lie_apart() {
    assert_needs_no_move(
        r#"b0:
          v0:int(x0), v1:int(x4), v2:int(x5) = "entry"
          v3:int(even), v4:int(next all) = "load_pair" v0
          v5:int(even), v6:int(next all) = "load_pair" v0
          "store_pair" v0, v1(even), v2(next all)
          "store_pair" v0, v3(even), v4(next all)
          "store_pair" v0, v5(even), v6(next all)
          "return""#,
    );
}

#[test]
fn hints_are_followed_where_the_register_is_free() {
    // The commuting tie has the function lowered, which must pass the hints on.
    for tie in ["tied 0", "tied 0 or 1"] {
        let unit = function(&format!(
            r#"hint v0 = x5
            hint v1 = x5
            hint v3 = x6
            hint v4 = x7
            b0:
              v0:int = "op"
              v1:int = "op"
              v2:int = "op"
              v3:int({tie}) = "add" v2, v0
              "jump" -> b1
            b1:
              v4:int = phi b0 v1, b1 v5
              v5:int(tied 0) = "op" v4, v0, v3
              "branch" -> b1, b2
            b2:
              "return""#
        ));
        let result = allocate(&unit.machine, &unit.body, &Options::new().trace(true)).unwrap();
        let text = shown(&unit, &result);
        assert!(text.contains("\"op\" v4@x7, v0@x5, v3@x6"), "{text}");
        let first = result.trace.events()[0].decision;
        assert!(matches!(first, Decision::Assign { reason: AssignReason::Hint, .. }), "{first:?}");
    }
}
