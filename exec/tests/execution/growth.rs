//! Large functions: every edge is taken, a fault on any one shows, and the work stays near linear.

use crate::{both_executors, message, run, units};
use regproof_exec::{Options, Runner};
use regproof_lir::text::Unit;

/// Gives the text of a function's part number `i` of `n`, with `fault` on one of its edges.
type Shape = fn(i: usize, n: usize, fault: &str) -> String;

const SHAPES: [(&str, Shape); 4] =
    [("guards", guards), ("diamonds", diamonds), ("switch", switch), ("nest", nest)];

/// Each part may leave the function.
fn guards(i: usize, _: usize, fault: &str) -> String {
    let [exit, next] = [2 * i + 1, 2 * i + 2];
    format!("\"if\" -> b{exit}, b{next}\nb{exit}:\n{fault}\"exit\" v0@rax\nb{next}:\n")
}

/// Only the end of the function reads the value.
fn diamonds(i: usize, _: usize, fault: &str) -> String {
    let [left, right, join] = [3 * i + 1, 3 * i + 2, 3 * i + 3];
    format!(
        "\"if\" -> b{left}, b{right}\nb{left}:\n{fault}\"jump\" -> b{join}\n\
         b{right}:\n\"jump\" -> b{join}\nb{join}:\n"
    )
}

/// All cases lead to one long block.
fn switch(i: usize, n: usize, fault: &str) -> String {
    let mut text = String::new();
    if i == 0 {
        let cases: Vec<String> = (1..=n).map(|case| format!("b{case}")).collect();
        text = format!("\"switch\" -> {}\n", cases.join(", "));
    }
    text += &format!("b{}:\n{fault}\"jump\" -> b{}\n", i + 1, n + 1);
    if i == n - 1 {
        text += &format!("b{}:\n{}", n + 1, "\"op\" v0@rax\n".repeat(n));
    }
    text
}

/// Loops inside each other.
fn nest(i: usize, n: usize, fault: &str) -> String {
    let headers = (1..=n).filter(|_| i == 0);
    let headers: String =
        headers.map(|it| format!("\"jump\" -> b{it}\nb{it}:\n\"op\" v0@rax\n")).collect();
    let [latch, next, header] = [n + 2 * i + 1, n + 2 * i + 2, n - i];
    format!(
        "{headers}\"if\" -> b{latch}, b{next}\nb{latch}:\n{fault}\"jump\" -> b{header}\nb{next}:\n"
    )
}

fn build(shape: Shape, n: usize, faulty: Option<usize>) -> Unit {
    let fault = |i| if faulty == Some(i) { "move rcx -> rax\n" } else { "" };
    let parts: String = (0..n).map(|i| shape(i, n, fault(i))).collect();
    let source = format!(
        "machine m {{\nclass int size 8\nregs rax rcx\n}}\n\
         function f for m frame 0 {{\nb0:\nv0:int@rax = \"op\"\n{parts}\"exit\" v0@rax\n}}"
    );
    units(&source).remove(0)
}

#[test]
fn ten_times_the_size_takes_under_twenty_times_the_steps() {
    let mut runner = Runner::new();
    for (name, shape) in SHAPES {
        let [small, large] = [500, 5000].map(|n| {
            let report = run(&mut runner, &build(shape, n, None), &Options::new().rounds(4));
            assert!(report.ok() && report.edges >= 2 * n, "{name}: {report:?}");
            assert_eq!(report.edges_covered, report.edges, "{name}");
            report.steps
        });
        assert!(large < 20 * small, "{name}: {small} and {large} steps");
    }
}

#[test]
fn a_fault_on_one_edge_of_thousands_shows() {
    let mut runner = Runner::new();
    for (name, shape) in SHAPES {
        for faulty in [0, 1234, 1999] {
            let unit = build(shape, 2000, Some(faulty));
            for options in both_executors() {
                let message = message(&unit, &run(&mut runner, &unit, &options));
                assert!(message.contains("reads v0 from rax"), "{name} {faulty}: {message}");
            }
        }
    }
}
