//! The theorem is not vacuous. In Lean, the right twin of each of the checker's pairs is accepted and
//! runs, and the wrong twin contradicts the theorem's conclusion.

use crate::lean::{self, words};
use crate::submission::Submission;
use regproof_lir::text;
use std::{collections::BTreeMap, fs};

/// Faults that real allocators have made, and what each contradicts: the first event that differs from
/// the source's, or else `Legal`, where no run is needed to see it.
const HARDWARE_FAULTS: &[(&str, &str)] = &[
    ("bad_big_endian_narrow_read", "operand"),
    ("bad_narrow_operand", "operand"),
    ("bad_narrow_store_wide_load", "operand"),
    ("bad_remat_kills_flags", "operand"),
    ("bad_returns_twice", "operand"),
    ("bad_indirect_edge", "operand"),
    ("bad_derived_without_base", "root"),
    ("bad_osr_widens_arg_area", "slot"),
    ("bad_undeclared_arg_slot", "slot"),
    ("bad_saved_restored_crosswise", "return"),
    ("bad_group_not_consecutive", "illegal"),
    ("bad_move_before_entry", "illegal"),
    ("bad_move_before_result", "illegal"),
    ("bad_entry_safepoint", "illegal"),
    ("bad_traced_temp_clobbered", "illegal"),
    ("bad_traced_temp_not_live", "illegal"),
];

/// The checker has no pair for this fault, since it lies in the function and no allocation mends it.
const ENTRY_SAFEPOINT: &str = r#"function bad_entry_safepoint for x64 frame 0 {
b0:
  v0:ref(arg[0])@arg[0] = "entry" safepoint()
  "return" v0(any)@arg[0]
}"#;

/// The checker is stricter than the specification, in which no run of these goes wrong.
const REFUSED_ONLY: &[&str] = &[
    // These ranges are malformed, but true.
    "bad_label_empty",
    "bad_label_in_block",
    // The output comes after the collector, and nothing reads the root again.
    "bad_root_under_output",
];

#[test]
fn right_twins_run_and_wrong_ones_are_refuted() {
    let tests = lean::repository().join("checker/tests");
    let folders =
        ["cases", "hardware", "version_2"].map(|it| fs::read_dir(tests.join(it)).unwrap());
    let files = folders.into_iter().flatten().map(|it| it.unwrap().path());
    let (mut twins, mut lines) = (Vec::new(), Vec::new());
    let texts =
        files.chain([tests.join("assignments.lir")]).map(|it| fs::read_to_string(it).unwrap());
    for (file, source) in texts.chain([ENTRY_SAFEPOINT.to_owned()]).enumerate() {
        for unit in text::parse(&source).unwrap().functions {
            let Some(allocation) = &unit.allocation else { continue };
            for submission in Submission::all(&unit.machine, &unit.body, allocation) {
                twins.push((unit.body.name().to_owned(), file));
                lines.push(words(&submission));
            }
        }
    }
    // A twin has a verdict for each byte order.
    let mut verdicts = BTreeMap::<_, Vec<_>>::new();
    for (twin, verdict) in twins.into_iter().zip(lean::run("Test/Judge.lean", &lines)) {
        verdicts.entry(twin).or_default().push(verdict);
    }
    let mut surprises = Vec::new();
    for ((name, _), found) in &verdicts {
        let has = |verdict: &str| found.iter().any(|it| it == verdict);
        let is_expected = match HARDWARE_FAULTS.iter().find(|it| it.0 == name) {
            Some((_, refutation)) => has(&format!("refused {refutation}")),
            None if name.starts_with("ok_") => found.iter().all(|it| it == "accepted runs"),
            None if REFUSED_ONLY.contains(&&**name) => has("refused runs"),
            None => found.iter().any(|it| it.starts_with("refused") && !it.ends_with("runs")),
        };
        surprises.extend((!is_expected).then(|| format!("{name}: {found:?}")));
    }
    assert!(surprises.is_empty(), "{surprises:#?}");
    assert!(HARDWARE_FAULTS.iter().all(|fault| verdicts.keys().any(|it| it.0 == fault.0)));
}
