//! Copies that go when registers are renamed at the end.

use crate::{Outcome, function, run, run_as};
use regproof_core::{Algorithm, Options, allocate, cost};
use regproof_lir::text::{self, Unit};

fn coalesced(lines: &str) -> Outcome {
    run_as(Algorithm::default(), Options::new().coalesce(true), lines)
}

/// `v0` is wanted in `r1` by a later block, which its definition does not look at. `between`
/// stands in its way.
fn wanted_later(between: &str) -> String {
    format!(
        r#"b0:
          v0:int = "op"
          {between}
          "branch" -> b1, b2
        b1:
          "exit" v0(r1)
        b2:
          "exit""#
    )
}

#[test]
fn a_value_is_made_where_a_later_block_wants_it() {
    let lines = wanted_later("");
    assert_eq!((run(&lines).cost.copies, coalesced(&lines).cost.copies), (1, 0));
}

#[test]
fn other_values_are_moved_out_of_the_way() {
    let lines = wanted_later("v1:int, v2:int = \"op\"\n\"op\" v1, v2");
    assert_eq!((run(&lines).cost.copies, coalesced(&lines).cost.copies), (1, 0));
}

#[test]
fn a_clobber_or_a_fixed_operand_keeps_the_copy() {
    for between in [r#""op" clobbers(r1)"#, r#"v1:int(r1) = "op""#] {
        assert_eq!(coalesced(&wanted_later(between)).cost.copies, 1, "{between}");
    }
}

#[test]
fn a_stack_map_follows_the_new_register() {
    let outcome = coalesced(&wanted_later(r#""poll" safepoint"#).replace(":int", ":object"));
    assert!(outcome.text.contains("safepoint(v0@r1)"), "{}", outcome.text);
}

/// In `b1` only a dead phi needs `v1`, so its register is free for renaming. Only `b2` fills its slot.
#[test]
fn a_label_that_loses_its_register_is_not_sent_to_an_empty_slot() {
    let outcome = coalesced(
        r#"label name = v1
        b0: freq 1
          v0:int, v1:int = "op"
          "branch" -> b1, b2
        b1: freq 1
          "op" v0(r2)
          "jump" -> b3
        b2: freq 0.01
          "call" clobbers(all)
          "exit" v1
        b3: freq 1
          v2:int = phi b1 v1
          "exit""#,
    );
    assert!(outcome.text.contains("label name = v1 at b0 1..2@r1\n"), "{}", outcome.text);
}

#[test]
fn no_spill_changes_and_no_further_register_is_saved() {
    let mut units = text::parse(regproof_samples::QUALITY).unwrap().functions;
    units.push(function(&wanted_later("")));
    let mut removed = 0;
    for &algorithm in Algorithm::ALL {
        for Unit { machine, body, .. } in &units {
            let [plain, renamed] = [false, true].map(|coalesce| {
                let options = Options::new().algorithm(algorithm).coalesce(coalesce);
                cost::measure(machine, body, &allocate(machine, body, &options).unwrap().allocation)
            });
            assert!(renamed.saved <= plain.saved && renamed.copies <= plain.copies);
            assert_eq!((renamed.loads, renamed.stores), (plain.loads, plain.stores));
            removed += plain.copies - renamed.copies;
        }
    }
    assert!(removed > 0);
}
