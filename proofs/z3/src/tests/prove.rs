//! Comparing a function with its allocation.

use super::units;
use crate::{Options, Report, Unknown, Verdict, find_witness, prove};
use regproof_exec::program::Datum;
use regproof_lir::text::Unit;
use std::{fs, path::Path, time::Duration};

const PATIENT: Options = Options { unroll: 4, time_limit: Duration::MAX };

fn judge(unit: &Unit, options: &Options) -> Report {
    prove(&unit.machine, &unit.body, unit.allocation.as_ref().unwrap(), options).unwrap()
}

fn sources(folder: &str) -> Vec<String> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    let files = paths.filter(|path| path.extension().is_some_and(|extension| extension == "lir"));
    files.map(|path| fs::read_to_string(path).unwrap()).collect()
}

/// The checker's cases mark a fault of data flow with the read that it spoils.
#[test]
fn the_checkers_cases_get_its_verdict_wherever_data_flow_is_concerned() {
    let (mut refuted, mut misjudged) = (0, Vec::new());
    for source in sources("../../checker/tests/cases") {
        for unit in units(&source) {
            let (name, verdict) = (unit.body.name(), judge(&unit, &PATIENT).verdict);
            let is_right = name.starts_with("ok_");
            match verdict {
                Verdict::Agrees if is_right => {}
                _ if !is_right && !source[unit.span.clone()].contains(" read") => {}
                Verdict::Differs(_) if !is_right => refuted += 1,
                verdict => misjudged.push(format!("{name}: {verdict:?}")),
            }
        }
    }
    assert_eq!(misjudged, [""; 0]);
    assert!(refuted > 50, "only {refuted} cases mark a read");
}

/// Each case gets its label or no verdict, and those that need only what `x64` can do get their label.
#[test]
fn the_cases_of_the_whole_model_get_no_false_verdict() {
    const JUDGED: [&str; 9] = [
        "constant_to_slot",
        "copy_of_constant",
        "derived_with_wrong_base",
        "exchange",
        "indirect_edge",
        "root_listed_once",
        "spill_to_xmm",
        "threaded_gotos",
        "wide_move_of_two",
    ];
    let mut misjudged = Vec::new();
    for source in
        ["hardware", "version_2"].map(|it| sources(&format!("../../checker/tests/{it}"))).concat()
    {
        // Validation refuses a faulty twin that no allocation could mend.
        let is_valid = |unit: &&Unit| regproof_lir::validate(&unit.machine, &unit.body).is_ok();
        for unit in units(&source).iter().filter(|unit| unit.allocation.is_some()).filter(is_valid)
        {
            let (name, verdict) = (unit.body.name(), judge(unit, &PATIENT).verdict);
            let (label, case) = name.split_once('_').unwrap();
            let text = &source[unit.span.clone()];
            let is_read =
                text.contains(" read") || text.contains("NotSaved") && text.contains("saved()");
            match verdict {
                Verdict::Agrees if label == "ok" || !is_read => {}
                Verdict::Differs(_) if label == "bad" => {}
                Verdict::Unknown(Unknown::Unmodelled(_)) if !JUDGED.contains(&case) => {}
                verdict => misjudged.push(format!("{name}: {verdict:?}")),
            }
        }
    }
    assert_eq!(misjudged, [""; 0]);
}

#[test]
fn our_allocations_of_the_examples_need_no_solver() {
    for mut unit in sources("../../examples").iter().flat_map(|source| units(source)) {
        let allocated = regproof_core::allocate(&unit.machine, &unit.body, &Default::default());
        unit.allocation = Some(allocated.unwrap().allocation);
        let Report { verdict, solved, .. } = judge(&unit, &PATIENT);
        assert_eq!((verdict, solved), (Verdict::Agrees, 0), "{}", unit.body.name());
    }
}

fn case(name: &str) -> Vec<Unit> {
    let mut units = units(include_str!("cases.lir"));
    units.retain(|unit| [name, "helper"].contains(&unit.body.name()));
    units
}

/// The arguments for which the case `name` goes wrong natively.
fn witness(name: &str) -> Vec<Datum> {
    let units = case(name);
    assert!(matches!(judge(&units[0], &PATIENT).verdict, Verdict::Differs(_)), "{name}");
    let functions: Vec<_> =
        units.iter().map(|it| (&it.body, it.allocation.as_ref().unwrap())).collect();
    let witness = find_witness(&units[0].machine, &functions, 0, &PATIENT).unwrap().unwrap();
    assert!(witness.difference.is_some(), "{name}: {witness:?}");
    witness.arguments
}

#[test]
fn a_wrong_read_that_one_argument_in_billions_shows_is_reproduced() {
    assert_eq!(witness("masked")[0], Datum::I32(123_456_789));
    assert_eq!(witness("through_a_call_and_memory")[0], Datum::I64(424_241));
    assert_eq!(witness("float")[0], Datum::F64(1234.25));
    assert_eq!(witness("stale")[0], Datum::I64(987_654_321));
    assert!(matches!(witness("snapshot")[0], Datum::I32(i32::MAX)));
}

#[test]
fn a_read_is_judged_by_what_the_opcodes_mean() {
    let Report { verdict, complete, solved, .. } = judge(&case("equal_anyway")[0], &PATIENT);
    assert_eq!((verdict, complete, solved), (Verdict::Agrees, true, 1));
}

#[test]
fn a_fault_beyond_the_bound_needs_a_higher_one() {
    let unit = &case("sixth_turn")[0];
    let Report { verdict, complete, .. } = judge(unit, &Options { unroll: 4, ..PATIENT });
    assert_eq!((verdict, complete), (Verdict::Agrees, false));
    let Verdict::Differs(wrong) = judge(unit, &Options { unroll: 5, ..PATIENT }).verdict else {
        panic!()
    };
    assert_eq!(Vec::from_iter(wrong.path.iter().map(|it| it.index())), [0, 1, 1, 1, 1, 1, 1, 2, 3]);
}

#[test]
fn without_time_the_verdict_is_unknown() {
    let report = judge(&case("masked")[0], &Options { time_limit: Duration::ZERO, ..PATIENT });
    assert_eq!(report.verdict, Verdict::Unknown(Unknown::OutOfTime));
}
