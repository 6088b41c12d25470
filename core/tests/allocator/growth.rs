//! Functions that are deep or wide enough to overflow a stack, or to stall anything quadratic.

use crate::run_all;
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
