//! Edges that can have no moves: those of threaded interpreters, and those to landing pads.

use crate::{Outcome, run, run_as};
use quickcheck::Gen;
use regproof_core::{Algorithm, Options};

/// Two handlers, each of which changes one of two variables. Both read `v2`, which never changes.
const THREADED: &str = r#"b0:
  v0:int, v1:int, v2:int = "entry"
  "dispatch" v0 -> b1(unsplittable), b2(unsplittable), b3(unsplittable)
b1:
  v10:int = phi b0 v0, b1 v12, b2 v20
  v11:int = phi b0 v1, b1 v11, b2 v22
  v12:int(tied 0) = "step" v10, v2
  "dispatch" v12 -> b1(unsplittable), b2(unsplittable), b3(unsplittable)
b2:
  v20:int = phi b0 v0, b1 v12, b2 v20
  v21:int = phi b0 v1, b1 v11, b2 v22
  v22:int(tied 0) = "step" v21, v2
  "dispatch" v20 -> b1(unsplittable), b2(unsplittable), b3(unsplittable)
b3:
  v31:int = phi b0 v1, b1 v11, b2 v22
  "exit" v31"#;

#[test]
fn the_variables_of_an_interpreter_stay_in_their_registers() {
    let outcome = run(THREADED);
    let moves = ["b1", "b2", "b3"].map(|block| outcome.moves_in(block).len());
    assert_eq!(moves, [0; 3], "{}", outcome.text);
}

#[test]
fn a_variable_that_must_cross_in_memory_is_stored_once_for_all_targets() {
    let outcome = run(&THREADED.replace(" -> b1", " clobbers(all) -> b1"));
    let stores = outcome.moves_in("b1").into_iter().filter(|it| it.ends_with(']'));
    assert_eq!(stores.count(), 2, "{}", outcome.text);
}

#[test]
fn a_case_that_another_falls_into_costs_the_other_cases_nothing() {
    let outcome = run(r#"b0:
      v0:int, v1:int = "entry"
      "switch" v0 -> b1(unsplittable), b2(unsplittable)
    b1:
      v2:int(tied 0) = "step" v1
      "jump" -> b2
    b2:
      v3:int = phi b0 v1, b1 v2
      "exit" v0, v3"#);
    assert_eq!(outcome.cost.overhead, 0.0, "{}", outcome.text);
}

/// Two calls that may throw, with `between` them. The landing pad needs `v0`, and not `v1`.
fn two_invokes(between: &str) -> Outcome {
    run(&format!(
        r#"b0:
          v0:int(r3), v1:int(r1) = "entry"
          "invoke" clobbers(r0) -> b1, b3(unsplittable)
        b1:
          {between}
          "invoke" clobbers(r0) -> b2, b3(unsplittable)
        b2:
          "exit" v1
        b3:
          v2:int(given r0) = "landing"
          "exit" v0, v2"#
    ))
}

#[test]
fn a_landing_pad_takes_a_value_in_the_register_that_every_call_has_it_in() {
    let outcome = two_invokes("");
    assert_eq!((outcome.cost.loads, outcome.cost.stores), (0, 0), "{}", outcome.text);
}

#[test]
fn only_what_a_landing_pad_needs_is_stored_for_it() {
    let outcome = two_invokes(r#""op" clobbers(r3)"#);
    assert_eq!(outcome.moves_in("b0"), ["r3 -> [0]"], "{}", outcome.text);
}

/// An interpreter whose handlers shuffle, change and lose their variables. Some of its edges are
/// missing or can be split, some jumps constrain their inputs, and a few clobber.
fn random_interpreter(dice: &mut Gen) -> String {
    let mut below = |end: usize| *dice.choose(&Vec::from_iter(0..end)).unwrap();
    let (blocks, types) = (3 + below(4), ["int", "int", "object", "float"]);
    let types = Vec::from_iter((0..1 + below(6)).map(|_| types[below(4)]));
    let (mut bodies, mut inputs) = (Vec::new(), vec![vec![Vec::new(); types.len()]; blocks]);
    for block in 0..blocks {
        let (mut body, first) = (String::new(), 100 * block);
        let mut held = Vec::from_iter(first..first + types.len());
        if block == 0 {
            for (at, ty) in types.iter().enumerate() {
                body += &format!("v{at}:{ty} = \"op\"\nv1{at}:{ty} = \"op\"\n");
            }
            body += "v20:int = \"op\"\nv21:int = \"one\" constant\n";
        }
        for new in first + 50..first + 50 + below(5) {
            let (at, other) = (below(types.len()), below(types.len()));
            let (ty, old) = (types[at], held[at]);
            match below(7) {
                0 => body += "\"call\" clobbers(volatile) safepoint\n",
                1 if ty == types[other] => held.swap(at, other),
                2 if ty == types[other] => held[at] = held[other],
                3 => held[at] = 10 + at,
                kind => {
                    let policy = if kind == 4 { "" } else { "(tied 0)" };
                    body += &format!("v{new}:{ty}{policy} = \"op\" v{old}, v1{other}\n");
                    held[at] = new;
                }
            }
        }
        let mut edges = Vec::new();
        for (target, inputs) in inputs.iter_mut().enumerate().skip(1) {
            if target == block + 1 || below(5) != 0 {
                edges.push(format!("b{target}{}", ["", "(unsplittable)"][below(5).min(1)]));
                for (at, inputs) in inputs.iter_mut().enumerate() {
                    inputs.push(format!("b{block} v{}", [10 + at, held[at]][below(12).min(1)]));
                }
            }
        }
        let read = ["", "v20", "v20(r0)", "v20(any), v21", "v21(r2), v20(r1)", "v0"][below(6)];
        let effects = ["clobbers(r0, f0)", ""][below(8).min(1)];
        let arrow = if edges.is_empty() { "" } else { "->" };
        bodies.push(format!("{body}\"dispatch\" {read} {effects} {arrow} {}\n", edges.join(", ")));
    }
    let mut lines = String::from("label first = v0\nlabel late = v100\n");
    for (block, body) in bodies.iter().enumerate() {
        lines += &format!("b{block}:\n");
        for (at, ty) in types.iter().enumerate().filter(|_| block != 0) {
            lines +=
                &format!("v{}:{ty} = phi {}\n", 100 * block + at, inputs[block][at].join(", "));
        }
        lines += body;
    }
    lines
}

#[test]
fn random_interpreters_pass_the_checker() {
    let mut dice = Gen::from_size_and_seed(0, crate::SEED);
    for number in 0..400 {
        let lines = random_interpreter(&mut dice);
        for &algorithm in Algorithm::ALL {
            let options = Options::new().prune(number & 1 != 0).coalesce(number & 2 != 0);
            run_as(algorithm, options.trace(number & 4 != 0), &lines);
        }
    }
}
