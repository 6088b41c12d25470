//! The decisions of `backtracking`. The toy machine has three volatile registers and one saved.

use crate::{Outcome, run_with};
use regproof_core::{Algorithm, Options, allocate};
use regproof_lir::text;

fn run(lines: &str) -> Outcome {
    run_with(Algorithm::Backtracking, lines)
}

impl Outcome {
    /// How many moves of block `name` read memory.
    fn loads_in(&self, name: &str) -> usize {
        self.moves_in(name).iter().filter(|line| line.starts_with('[')).count()
    }
}

#[test]
fn a_phi_its_inputs_and_a_tie_share_the_register_that_the_exit_wants() {
    let outcome = run(r#"b0:
      v0:int = "entry"
      "jump" -> b1
    b1:
      v1:int = phi b0 v0, b2 v2
      v2:int(tied 0) = "inc" v1
      "branch" -> b2, b3
    b2:
      "jump" -> b1
    b3:
      "exit" v2(r2)"#);
    assert_eq!(outcome.cost.overhead, 0.0, "{}", outcome.text);
}

#[test]
fn phis_that_swap_stay_apart() {
    let outcome = run(r#"b0:
      v0:int, v1:int = "entry"
      "jump" -> b1
    b1:
      v2:int = phi b0 v0, b2 v3
      v3:int = phi b0 v1, b2 v2
      "branch" v2, v3 -> b2, b3
    b2:
      "jump" -> b1
    b3:
      "exit""#);
    assert_eq!((outcome.cost.copies, outcome.moves_in("b2").len()), (3, 3), "{}", outcome.text);
}

#[test]
fn the_lighter_of_two_values_is_spilled() {
    let outcome = run(r#"b0:
      v0:int, v1:int = "entry"
      "call" clobbers(volatile)
      "op" v0, v1
      "call" clobbers(volatile)
      "op" v1
      "call" clobbers(volatile)
      "op" v1
      "exit""#);
    assert_eq!((outcome.cost.loads, outcome.cost.saved), (1, 1), "{}", outcome.text);
}

/// `v0` is the heaviest, but is idle while `v1` and `v2` are read in turn.
#[test]
fn a_heavier_value_is_evicted_where_it_is_idle() {
    let (busy, turns) = ("\"op\" v0\n".repeat(40), "\"op\" v1\n\"op\" v2\n".repeat(4));
    let outcome = run(&format!(
        "b0:\nv0:float = \"entry\"\n{busy}v1:float = \"op\"\nv2:float = \"op\"\n{turns}\"exit\" v0"
    ));
    assert_eq!(outcome.moves_in("b0"), ["f0 -> [0]", "[0] -> f0"], "{}", outcome.text);
}

#[test]
fn a_split_around_a_cold_call_reloads_on_the_cold_path() {
    let outcome = run(r#"b0:
      v0:float = "entry"
      "branch" -> b1, b2
    b1: cold
      "call" clobbers(all)
      "jump" -> b3
    b2:
      "jump" -> b3
    b3:
      "op"
      "exit" v0"#);
    assert_eq!(
        (outcome.moves_in("b1").len(), outcome.cost.loads, outcome.cost.stores),
        (2, 1, 1),
        "{}",
        outcome.text
    );
}

#[test]
fn a_split_around_a_hot_call_reloads_at_the_read() {
    let outcome = run(r#"b0:
      v0:float = "entry"
      "branch" -> b1, b2
    b1:
      "call" clobbers(all)
      "jump" -> b3
    b2: cold
      "jump" -> b3
    b3:
      "branch" -> b4, b5
    b4:
      "exit" v0
    b5:
      "exit""#);
    assert_eq!((outcome.loads_in("b4"), outcome.cost.loads), (1, 1), "{}", outcome.text);
}

#[test]
fn a_value_that_a_loop_reads_is_loaded_before_it() {
    let outcome = run(r#"b0:
      v0:float = "entry"
      "call" clobbers(all)
      "jump" -> b1
    b1:
      "op"
      "branch" v0 -> b2, b3
    b2:
      "jump" -> b1
    b3:
      "exit""#);
    assert_eq!((outcome.loads_in("b0"), outcome.cost.loads), (1, 1), "{}", outcome.text);
}

#[test]
fn a_value_waits_in_memory_through_a_crowded_loop() {
    let outcome = run(r#"b0:
      v0:float = "entry"
      "jump" -> b1
    b1:
      v1:float, v2:float = "op"
      "branch" v1, v2 -> b2, b3
    b2:
      "jump" -> b1
    b3:
      "exit" v0"#);
    let moves = ["b0", "b1", "b2", "b3"].map(|name| outcome.moves_in(name).len());
    assert_eq!(moves, [1, 0, 0, 1], "{}", outcome.text);
}

#[test]
fn a_split_at_uses_loads_once_for_each_run_of_them() {
    let outcome = run(r#"b0:
      v0:float = "entry"
      "call" clobbers(all)
      "op" v0
      "op" v0
      "call" clobbers(all)
      "op" v0
      "exit" v0"#);
    assert_eq!((outcome.cost.loads, outcome.cost.stores), (2, 1), "{}", outcome.text);
}

#[test]
fn a_value_changes_registers_when_none_lasts() {
    let outcome = run(r#"b0:
      v0:float = "entry"
      "op" clobbers(f0)
      "op"
      "op" clobbers(f1)
      "exit" v0"#);
    assert_eq!(outcome.moves_in("b0"), ["f1 -> f0"], "{}", outcome.text);
}

/// A path that runs half the time, on which `values` are read after a call, and half the time
/// after another. For each that costs 3.5 in memory, against 5 for a save.
fn path(block: usize, values: &[&str]) -> String {
    let defined: String = values.iter().map(|value| format!("{value}:int = \"op\"\n")).collect();
    let call = format!("\"call\" clobbers(volatile)\n\"op\" {}", values.join(", "));
    let (more, end) = (block + 1, block + 2);
    format!(
        "b{block}:\n{defined}{call}\n\"branch\" -> b{more}, b{end}\n\
         b{more}:\n{call}\n\"exit\"\nb{end}:\n\"exit\"\n"
    )
}

#[test]
fn a_trial_opens_a_saved_register_that_values_repay_together() {
    let outcome =
        run(&format!("b0:\n\"branch\" -> b1, b4\n{}{}", path(1, &["v0"]), path(4, &["v1"])));
    assert_eq!((outcome.cost.saved, outcome.cost.loads), (1, 0), "{}", outcome.text);
}

/// Both values hope for the register, but once one has it the other cannot.
#[test]
fn a_trial_that_does_not_repay_its_save_is_dropped() {
    let outcome =
        run(&format!("b0:\n\"branch\" -> b1, b4\n{}b4:\n\"exit\"", path(1, &["v0", "v1"])));
    assert_eq!((outcome.cost.saved, outcome.cost.loads), (0, 4), "{}", outcome.text);
}

#[test]
fn registers_beyond_the_palette_still_serve_operands() {
    let list = |item: fn(usize) -> String| Vec::from_iter((0..100).map(item));
    let regs = list(|at| format!("r{at}")).join(" ");
    let (outputs, inputs) =
        (list(|at| format!("v{at}:int")).join(", "), list(|at| format!("v{at}")).join(", "));
    let source = format!(
        "machine wide {{\nclass int size 8\nregs {regs}\n}}\n\
         function test for wide {{\nb0:\n{outputs} = \"entry\"\n\"op\" {inputs}\n\"exit\" v0(r99)\n}}"
    );
    let unit = text::parse(&source).unwrap().functions.remove(0);
    let options = Options::new().algorithm(Algorithm::Backtracking);
    assert_eq!(allocate(&unit.machine, &unit.body, &options).unwrap().allocation.frame_size(), 0);
}
