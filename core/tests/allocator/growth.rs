//! Functions that are deep or wide enough to overflow a stack, or to stall anything quadratic.

use crate::{run_all, run_as};
use regproof_core::{Algorithm, Options};
use std::fmt::Write;

const SIZE: usize = 20_000;

/// `count` lines, numbered from 0.
fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).fold(String::new(), |mut text, at| {
        writeln!(text, "{}", line(at)).unwrap();
        text
    })
}

#[test]
fn loops_nested_deeply() {
    let down = lines(SIZE, |at| format!("\"jump\" -> b{0}\nb{0}:\n\"op\" v0", at + 1));
    let up = lines(SIZE, |at| format!("\"branch\" -> b{}, b{1}\nb{1}:", SIZE - at, SIZE + 1 + at));
    for outcome in run_all(&format!("b0:\nv0:int = \"entry\"\n{down}{up}\"exit\"")) {
        assert!(outcome.cost.loads as usize <= 2 * SIZE, "{:?}", outcome.cost);
    }
}

#[test]
fn phis_that_rotate_move_once_each() {
    let values = lines(SIZE, |at| format!("v{at}:int = \"op\""));
    let phis = lines(SIZE, |at| {
        format!("v{}:int = phi b0 v{at}, b1 v{}", SIZE + at, SIZE + (at + 1) % SIZE)
    });
    for outcome in run_all(&format!(
        "b0:\n{values}\"jump\" -> b1\nb1:\n{phis}\"branch\" -> b1, b2\nb2:\n\"exit\""
    )) {
        assert!(
            (SIZE / 2..SIZE + 10).contains(&(outcome.cost.loads as usize)),
            "{:?}",
            outcome.cost
        );
    }
}

#[test]
fn many_values_pass_many_exits() {
    let values = lines(SIZE / 10, |at| format!("v{at}:int = \"op\""));
    let guards = lines(SIZE, |at| {
        format!("\"branch\" -> b{1}, b{0}\nb{0}:\n\"trap\"\nb{1}:", 2 * at + 1, 2 * at + 2)
    });
    let uses = lines(SIZE / 10, |at| format!("\"op\" v{at}"));
    for outcome in run_all(&format!("b0:\n{values}{guards}{uses}\"exit\"")) {
        assert!(outcome.cost.loads as usize <= SIZE / 10, "{:?}", outcome.cost);
    }
}

#[test]
fn one_instruction_with_very_many_operands() {
    let list = |item: &dyn Fn(usize) -> String| Vec::from_iter((0..SIZE).map(item)).join(", ");
    let (outputs, inputs) =
        (list(&|at| format!("v{at}:int(any)")), list(&|at| format!("v{at}(any)")));
    for outcome in run_all(&format!("b0:\n{outputs} = \"op\"\n\"exit\" {inputs}")) {
        assert!(outcome.cost.frame_bytes as usize <= 8 * SIZE, "{:?}", outcome.cost);
    }
}

#[test]
fn many_closed_edges_into_one_landing_pad() {
    let invokes = lines(SIZE, |at| {
        let (result, next) = (at + 1, at + 2);
        format!(
            "v{result}:int(r0) = \"invoke\" v{at} clobbers(volatile) -> b{next}, b1(unsplittable)\nb{next}:"
        )
    });
    let inputs = (0..SIZE).map(|at| format!("b{} v{at}", if at == 0 { 0 } else { at + 1 }));
    let (phi, thrown) = (SIZE + 1, SIZE + 2);
    for outcome in run_all(&format!(
        "b0:\nv0:int = \"entry\"\n{invokes}\"exit\"\nb1:\nv{phi}:int = phi {}\n\
         v{thrown}:int(given r0) = \"pad\"\n\"exit\" v{phi}, v0",
        Vec::from_iter(inputs).join(", ")
    )) {
        assert!(outcome.cost.stores as usize <= 3 * SIZE, "{:?}", outcome.cost);
    }
}

#[test]
fn many_values_outlast_many_second_returns() {
    let values = lines(SIZE / 4, |at| format!("v{at}:int = \"op\""));
    let calls = lines(SIZE / 4, |_| "\"setjmp\" clobbers(all) attrs(returns_twice)".into());
    let uses = lines(SIZE / 4, |at| format!("\"op\" v{at}"));
    // The checker takes time for each pair of a slot and such a call.
    for &algorithm in Algorithm::ALL {
        let lines = format!("b0:\n{values}{calls}{uses}\"exit\"");
        let cost = run_as(algorithm, Options::new().check(false), &lines).cost;
        assert!(cost.stores as usize <= SIZE / 4, "{cost:?}");
    }
}

#[test]
fn flags_that_are_made_again_in_many_blocks() {
    let blocks =
        lines(SIZE, |at| format!("\"op\" clobbers(cc)\n\"branch\" v1 -> b{0}\nb{0}:", at + 1));
    let start = "b0:\nv0:int = \"entry\"\nv1:flags = \"cmp\" v0 attrs(pure)";
    for outcome in run_all(&format!("{start}\n{blocks}\"exit\"")) {
        assert_eq!(outcome.cost.rematerializations as usize, SIZE);
    }
}
