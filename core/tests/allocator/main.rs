//! The allocator and its parts, through the public API.

#[cfg(feature = "backtracking")]
mod backtracking;
mod closed_edges;
mod coalescing;
mod constraints;
mod growth;
mod hardware;
mod huge;
mod idioms;
mod interface;
mod intervals;
mod linear;
mod promises;
#[cfg(feature = "simple")]
mod pruning;
mod quality;
#[cfg(all(feature = "simple", feature = "greedy"))]
mod quick;
mod shrink_wrap;
#[cfg(feature = "simple")]
mod surplus;
mod trace;

use quickcheck::{Gen, QuickCheck, Testable};
use regproof_core::cost::{self, Cost};
use regproof_core::{Algorithm, Allocated, Options, allocate};
use regproof_lir::text::{self, Unit};

const SEED: u64 = 2026;

/// Tests `property` on `count` seeded inputs of about `size` items.
fn holds(count: u64, size: usize, property: impl Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(size, SEED)).tests(count).quickcheck(property);
}

const MACHINE: &str = "
machine toy {
  class int size 8
    regs r0 r1 r2
    saved r3
  class float size 16
    regs f0 f1
  class flags size 4
    regs cc
    immovable
  type object of int gc
  set volatile = r0 r1 r2 f0 f1
  set all = r0 r1 r2 r3 f0 f1
}
";

/// Three values at once in a class of two registers.
const CROWDED: &str = r#"b0:
  v0:float = "op"
  v1:float = "op"
  v2:float = "op"
  "op" v2
  "op" v0
  "exit" v1"#;

/// A function of the toy machine with these lines.
fn function(lines: &str) -> Unit {
    let source = format!("{MACHINE}function test for toy {{\n{lines}\n}}\n");
    text::parse(&source).unwrap().functions.remove(0)
}

/// A checked allocation, its cost and its text.
struct Outcome {
    result: Allocated,
    cost: Cost,
    text: String,
}

/// By the default algorithm.
fn run(lines: &str) -> Outcome {
    run_with(Algorithm::default(), lines)
}

fn run_all(lines: &str) -> impl Iterator<Item = Outcome> {
    Algorithm::ALL.iter().map(move |&algorithm| run_with(algorithm, lines))
}

fn run_with(algorithm: Algorithm, lines: &str) -> Outcome {
    run_as(algorithm, Options::new(), lines)
}

fn run_as(algorithm: Algorithm, options: Options<'_>, lines: &str) -> Outcome {
    let Unit { machine, body, .. } = function(lines);
    let result = allocate(&machine, &body, &options.algorithm(algorithm)).unwrap();
    let cost = cost::measure(&machine, &body, &result.allocation);
    let text = format!("; {}\n", algorithm.name())
        + &text::print(&machine, &body, Some(&result.allocation));
    Outcome { result, cost, text }
}

impl Outcome {
    /// The moves of block `name`.
    fn moves_in(&self, name: &str) -> Vec<&str> {
        let label = format!("{name}:");
        let lines = self.text.lines().skip_while(|line| !line.starts_with(&label)).skip(1);
        let block = lines.take_while(|line| line.starts_with(' '));
        block.filter_map(|line| line.trim().strip_prefix("move ")).collect()
    }
}
