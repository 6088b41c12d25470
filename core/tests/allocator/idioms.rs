//! Remakes, ties in memory and parts. The checker judges every result.

use crate::{MACHINE, Outcome};
use regproof_core::{Algorithm, Options, allocate, cost};
use regproof_lir::text;

fn run(lines: &str) -> Outcome {
    run_for("toy", Algorithm::default(), lines)
}

/// A function of these lines in version 2, for the toy machine or a built-in one.
fn run_for(machine: &str, algorithm: Algorithm, lines: &str) -> Outcome {
    let source = format!("lir 2\n{MACHINE}function test for {machine} {{\n{lines}\n}}\n");
    let unit = text::parse(&source).unwrap().functions.remove(0);
    let result = allocate(&unit.machine, &unit.body, &Options::new().algorithm(algorithm)).unwrap();
    let cost = cost::measure(&unit.machine, &unit.body, &result.allocation);
    let text = text::print(&unit.machine, &unit.body, Some(&result.allocation));
    Outcome { result, cost, text }
}

fn remakes_loads_and_stores(outcome: &Outcome) -> (u64, u64, u64) {
    (outcome.cost.rematerializations, outcome.cost.loads, outcome.cost.stores)
}

#[test]
fn a_pure_instruction_runs_again_in_place_of_a_spill() {
    // The uses need a sequential move, a parallel one, and one on an edge.
    let uses = [
        r#""op" v1"#,
        r#""op" v1(r2)"#,
        "\"jump\" -> b1\nb1:\n\"op\" v1\n\"branch\" -> b1, b2\nb2:",
    ];
    // The commuting tie has the function lowered.
    for (used, tie) in uses.iter().flat_map(|it| [(it, "tied 0"), (it, "tied 0 or 1")]) {
        let outcome = run(&format!(
            r#"b0:
              v0:int(r3) = "entry"
              v1:int = "lea" v0, 16 attrs(pure)
              "call" v1 clobbers(volatile)
              {used}
              v2:int({tie}) = "add" v0, v0
              "exit" v2"#
        ));
        assert_eq!(remakes_loads_and_stores(&outcome), (1, 0, 0), "{}", outcome.text);
        assert_eq!(outcome.cost.frame_bytes, 0);
    }
}

#[test]
fn a_pure_value_is_loaded_where_its_input_is_in_no_register() {
    let outcome = run(r#"b0:
      v0:int(r3) = "entry"
      v1:int = "lea" v0, 16 attrs(pure)
      "call" clobbers(volatile)
      "op" v1
      "call" clobbers(all)
      "op" v1
      "exit" v0"#);
    assert_eq!(remakes_loads_and_stores(&outcome), (1, 2, 2), "{}", outcome.text);
}

#[test]
fn an_instruction_that_reads_or_destroys_flags_is_not_remade() {
    for pure in
        [r#"v1:int = "set" v0, v2 attrs(pure)"#, r#"v1:int = "add" v0 clobbers(cc) attrs(pure)"#]
    {
        let outcome = run(&format!(
            r#"b0:
              v0:int(r3) = "entry"
              v2:flags = "compare" v0
              {pure}
              "call" clobbers(volatile)
              v3:flags = "compare" v0
              "op" v1, v3
              "exit" v0"#
        ));
        assert_eq!(remakes_loads_and_stores(&outcome), (0, 1, 1), "{}", outcome.text);
    }
}

/// A loop that counts `v1` up, and then has these lines.
fn counting_loop(rest: &str) -> Outcome {
    run(&format!(
        r#"b0:
          v0:int = "zero"
          "jump" -> b1
        b1:
          v1:int = phi b0 v0, b1 v2
          "call" clobbers(all)
          v2:int(tied 0 any) = "add" v1(any), 1
          {rest}
          "branch" -> b1, b2
        b2:
          "exit""#
    ))
}

#[test]
fn a_counter_that_lives_in_memory_is_changed_there() {
    let outcome = counting_loop("");
    assert!(outcome.text.contains(r#"@[0] = "add" v1(any)@[0], 1"#), "{}", outcome.text);
    assert_eq!((outcome.moves_in("b1").len(), outcome.cost.frame_bytes), (0, 8));
}

#[test]
fn a_tie_is_in_a_register_if_its_output_is_wanted_there_or_its_input_lives_on() {
    for rest in [r#""op" v2"#, r#""op" v1(any)"#] {
        let outcome = counting_loop(rest);
        assert!(outcome.text.contains("v2:int(tied 0 any)@r"), "{}", outcome.text);
    }
}

#[test]
fn a_tie_in_memory_spares_an_eviction() {
    let outcome = run(r#"b0:
      v0:float(stack) = "op"
      v1:float = "op"
      v2:float = "op"
      v3:float(tied 0 any) = "negate" v0(any)
      "op" v1, v2
      "exit" v3(any)"#);
    assert_eq!(outcome.moves_in("b0"), [""; 0], "{}", outcome.text);
}

#[test]
fn a_low_part_shares_the_register_of_a_whole_that_lives_on() {
    for &algorithm in Algorithm::ALL {
        let lines = r#"label low = v1
        b0:
          v0:i64(rdi) = "entry"
          "op" v0(rdi)
          v1:i32(part 0) = "trunc" v0(unread)
          "op" v0(rdi), v1
          "return" v0(rdi), v1"#;
        let outcome = run_for("x64", algorithm, lines);
        assert_eq!(outcome.cost.overhead, 0.0, "{}", outcome.text);
        assert!(outcome.text.contains("label low = v1 at b0 3..4@rdi\n"), "{}", outcome.text);
    }
}

#[test]
fn a_sub_register_is_read_and_written_where_it_is() {
    let moves = |lines: &str| {
        let outcome = run_for("arm32", Algorithm::default(), &format!("b0:\n{lines}"));
        outcome.moves_in("b0").join(", ")
    };
    let high = |whole: &str, rest: &str| {
        moves(&format!(
            "v0:double({whole}) = \"entry\"\nv1:single(part 4) = \"high\" v0(unread)\n\"return\" {rest}"
        ))
    };
    assert_eq!(high("d1", "v1"), "");
    assert_eq!(high("d1", "v0, v1"), "s3 -> s0");
    // `d16` has no halves.
    assert_eq!(high("d16", "v1"), "d16 -> [0], [4] -> s0");
    let inserted = moves(
        r#"v0:quad(q1), v1:double(d0) = "entry"
        v2:quad(insert 8) = "lane" v0(unread), v1(unread)
        "return" v2"#,
    );
    assert_eq!(inserted, "d0 -> d3");
}
