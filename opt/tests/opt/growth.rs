//! Ten times the size takes about ten times the work, and no more stack. Work is counted wherever a
//! pass looks at an instruction, a block or a value.

use crate::parse;
use regproof_opt::{Options, Pass, optimize_logged};

/// Gives the lines of a function of size `n`, after its `entry` of `v0` and `v1`.
type Shape = fn(n: usize) -> String;

const SHAPES: [(&str, Shape, Pass); 9] = [
    ("decisions", decisions, Pass::Gvn),
    ("nest", nest, Pass::Gvn),
    ("loops", loops, Pass::Gvn),
    ("phi chain", phi_chain, Pass::Bits),
    ("guards", guards, Pass::Sink),
    ("overflows", overflows, Pass::Bits),
    ("switch", switch, Pass::Dce),
    ("sums", sums, Pass::Shrink),
    ("offsets", offsets, Pass::Simplify),
];

fn each(n: usize, part: impl Fn(usize) -> String) -> String {
    (1..=n).map(part).collect()
}

/// A deep dominator tree, in which each branch is decided only once the one before it is.
fn decisions(n: usize) -> String {
    let part = |i| {
        let (next, old) = (i + 1, 10 * i);
        format!(
            "branch v{old} -> b{i}1, b{i}2 | b{i}1: | jump -> b{i}3 | b{i}2: | jump -> b{i}3 |
             b{i}3: | v{i}1:i64 = phi b{i}1 v{old}, b{i}2 v0 | v{next}0:i64 = add v{i}1, 1 |"
        )
    };
    format!("v10:i64 = const 1 | {} return v{}0", each(n, part), n + 1)
}

/// Loops inside each other, that all pass one value round.
fn nest(n: usize) -> String {
    let head = |i| {
        let (outer, back) =
            if i == 1 { ("b0 v0".into(), n) } else { (format!("b{0}0 v{0}0", i - 1), n) };
        format!("jump -> b{i}0 | b{i}0: | v{i}0:i64 = phi {outer}, b{i}1 v{back}0 |")
    };
    let latch = |at| format!("b{0}1: | branch v1 -> b{0}0, b{1}1 |", n + 1 - at, n - at);
    format!(
        "{} jump -> b{n}1 | {} b1: | return v{n}0",
        each(n, head),
        each(n, latch).replace("b01", "b1")
    )
}

/// Loops in a row, each of which is seen not to loop only once the one before it has gone.
fn loops(n: usize) -> String {
    let part = |i| {
        let from = if i == 1 { "b0".into() } else { format!("b{}1", i - 1) };
        format!(
            "b{i}0: | v{next}0:i64 = phi {from} v{i}0, b{i}2 v0 | branch v{i}0 -> b{i}2, b{i}1 |
             b{i}2: | jump -> b{i}0 | b{i}1: | jump -> b{next}0 |",
            next = i + 1
        )
    };
    format!("v10:i64 = const 0 | jump -> b10 | {} b{1}0: | return v{1}0", each(n, part), n + 1)
}

/// One loop whose phis feed each other, with a mask that changes on each turn.
fn phi_chain(n: usize) -> String {
    let phis = each(n, |i| format!("v{i}0:i64 = phi b0 v2, b1 v{}0 |", i + 1));
    format!(
        "v2:i64 = and v0, -2 | v3:i64 = zext16 v1 | store8 v0, v3 | jump -> b1 | b1: | {phis}
         v{}0:i64 = rotl v10, 1 | v4:i64 = and v10, 1 | branch v4 -> b1, b2 | b2: | return",
        n + 1
    )
}

/// One block of guards, with a chain of work for the snapshots alone.
fn guards(n: usize) -> String {
    let part = |i| {
        format!(
            "v{}0:i64 = rotl v{i}0, v1 | v{i}1:i64 = add v0, {i} | guard.ne v1, {i}, g snapshot(v{i}0, v{i}1) |",
            i + 1
        )
    };
    format!("v10:i64 = not v0 | {} return", each(n, part))
}

/// Each guard can go only once the next one has.
fn overflows(n: usize) -> String {
    let part = |i| format!("v{}0:i64 = mul.checked v{i}0, v1, exact snapshot(v{i}0) |", i + 1);
    format!("v10:i64 = not v0 | {} v2:i32 = trunc v{}0 | return v2", each(n, part), n + 1)
}

/// Cold cases that all want one value, and a dead phi with an input for each.
fn switch(n: usize) -> String {
    let (cases, inputs) = (each(n, |i| format!("b{i}0, ")), each(n, |i| format!(", b{i}0 v{i}0")));
    let blocks =
        each(n, |i| format!("b{i}0: cold | v{i}0:i64 = xor v2, {i} | print v2 | jump -> b1 |"));
    format!(
        "v2:i64 = not v0 | switch v1 -> {cases} b1 | {blocks} b1: | v3:i64 = phi b0 v0{inputs} | return"
    )
}

/// All the loads, and then all the additions.
fn sums(n: usize) -> String {
    let loads = each(n, |i| format!("v{i}1:i64 = load v0 |"));
    let sums = each(n, |i| format!("v{}0:i64 = add v{i}0, v{i}1 |", i + 1));
    format!("v10:i64 = not v1 | {loads} {sums} return v{}0", n + 1)
}

/// Each addition merges with all those before it.
fn offsets(n: usize) -> String {
    let part = |i| format!("v{i}1:i64 = const {i} | v{}0:i64 = add v{i}1, v{i}0 |", i + 1);
    format!("v10:i64 = not v1 | {} return v{}0", each(n, part), n + 1)
}

#[test]
fn ten_times_the_size_takes_under_twelve_times_the_work() {
    /// Recursion over the larger functions would not fit.
    const STACK_BYTES: usize = 64 << 10;
    let test = || {
        for (name, shape, aim) in SHAPES {
            let units =
                [150, 1500].map(|n| parse(&format!("v0:i64, v1:i64 = entry | {}", shape(n))));
            for passes in Pass::ALL.chunks(1).chain([Pass::PIPELINE]) {
                let options = Options::new().passes(passes).exact(&|name| name == "exact");
                let [small, large] = units
                    .each_ref()
                    .map(|unit| optimize_logged(&unit.machine, &unit.body, &options).unwrap().1);
                assert!(
                    large.work < 12 * small.work,
                    "{name}, {passes:?}: {small:?} and {large:?}"
                );
                assert!(passes != [aim] || !large.made.is_empty(), "{aim:?} leaves {name} alone");
            }
        }
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(test).unwrap().join().unwrap();
}
