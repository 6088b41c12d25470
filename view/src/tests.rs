//! The places, against the allocation and against the checker.

use crate::places::{Interval, Places};
use crate::sheet::{Position, Row, Sheet, early};
use crate::{Side, align, compare, data, fault};
use regproof_checker::{CheckError, ErrorKind, Site, check};
use regproof_core::{Algorithm, Options, allocate};
use regproof_fuzz::{Case, Features, Mutant};
use regproof_lir::text::{self, Unit};
use regproof_lir::{Allocation, Function, InstRange, LabelRange, Location, Names, Value};
use regproof_samples as samples;
use std::collections::BTreeSet;

const SEEDS: u64 = 80;
/// The label oracle runs the checker for each claim, so it takes this many of a function's.
const CLAIMS: usize = 100;
/// Of the large files, one function in this many is taken.
const STRIDE: usize = 10;

fn unit(case: &Case, allocation: &Allocation) -> Unit {
    let text = text::print(&case.machine, &case.body, Some(allocation));
    text::parse(&text).unwrap().functions.remove(0)
}

fn allocated(seed: u64, algorithm: usize) -> (Case, Allocation) {
    let features = if seed.is_multiple_of(3) { Features::VERSION_1 } else { Features::ALL };
    let case = Case::from_seed(seed, features);
    let options = Options::new().algorithm(Algorithm::ALL[algorithm % Algorithm::ALL.len()]);
    let allocation = allocate(&case.machine, &case.body, &options.check(false)).unwrap().allocation;
    (case, allocation)
}

/// Our allocations of generated functions, each with a harmless and a risky mutant.
fn generated() -> Vec<Unit> {
    let mut units = Vec::new();
    for seed in 0..SEEDS {
        let (case, allocation) = allocated(seed, seed as usize);
        let mutants = [Mutant::harmless, Mutant::risky].map(|of| of(&case, &allocation, seed));
        units.extend(mutants.iter().flatten().map(|it| unit(&it.case, &it.allocation)));
        units.push(unit(&case, &allocation));
    }
    units
}

/// The checker's pairs of right and wrong allocations, and the wrong examples.
fn written() -> Vec<Unit> {
    let folders = [
        "checker/tests/cases",
        "checker/tests/hardware",
        "checker/tests/version_2",
        "examples/wrong",
    ];
    let folders = folders.map(|it| samples::checkout().join(it));
    let files = folders.iter().flat_map(|folder| samples::files(folder).unwrap());
    let units =
        files.flat_map(|file| text::parse(&samples::read(&file).unwrap()).unwrap().functions);
    units.filter(|unit| unit.allocation.is_some()).collect()
}

fn intervals_at(
    places: &Places,
    value: Value,
    location: Location,
    position: Position,
) -> impl Iterator<Item = &Interval> {
    let rest = &places.intervals[places.intervals.partition_point(|it| it.value < value)..];
    let own = rest.iter().take_while(move |it| it.value == value);
    own.filter(move |it| it.location == location && (it.start..it.end).contains(&position))
}

/// Whether `location` is shown to have all of `value`.
fn holds(places: &Places, value: Value, location: Location, position: Position) -> bool {
    intervals_at(places, value, location, position).any(|it| it.share.is_none())
}

/// A value that is undefined is found anywhere, and shown nowhere.
fn has_undefined(sheet: &Sheet) -> bool {
    sheet.text.contains("(undefined)")
}

fn verdict(sheet: &Sheet) -> Result<(), CheckError> {
    check(&sheet.unit.machine, &sheet.unit.body, &sheet.allocation)
}

/// Every operand of a right allocation is covered, and the read that the checker blames is not.
/// Returns how many allocations are right, and how many have a blamed read.
fn judge(units: &[Unit]) -> (usize, usize) {
    let (mut right, mut blamed) = (0, 0);
    for unit in units {
        let sheet = Sheet::new(unit).unwrap();
        let verdict = verdict(&sheet);
        if verdict.as_ref().is_err_and(CheckError::is_malformed_function) {
            assert!(Side::new(unit, None).is_err(), "{}", sheet.text);
            continue;
        }
        let places = Places::new(&sheet).unwrap();
        data::encode(&sheet, &places, verdict.as_ref().err());
        let Err(error) = verdict else {
            right += 1;
            assert_eq!(places.missed, BTreeSet::new(), "{}", sheet.text);
            for it in sheet.touches().iter().filter(|it| it.location != Location::None) {
                let name = sheet.unit.body.value_name(it.value);
                let is_covered = holds(&places, it.value, it.location, it.positions.0)
                    || it.size > sheet.size(it.value)
                        && intervals_at(&places, it.value, it.location, it.positions.0)
                            .next()
                            .is_some()
                    || has_undefined(&sheet);
                assert!(is_covered, "{name} at {}:\n{}", it.positions.0, sheet.text);
            }
            continue;
        };
        if let Some(read) = error.read() {
            blamed += 1;
            let (value, at) = (sheet.source(read.value), fault::locate_read(&sheet, read.site));
            let is_shown = match read.site {
                // A label reads before its instruction's early writes, which share its position.
                Site::Label(..) => !holds(&places, value, read.location, at - 1),
                _ => places.missed.contains(&(at, value, read.location)),
            };
            assert!(is_shown, "{error:?}\n{}", sheet.text);
        }
    }
    (right, blamed)
}

#[test]
fn reads_are_covered_unless_the_checker_blames_them() {
    for units in [generated(), written()] {
        let (right, blamed) = judge(&units);
        assert!(right > 100 && blamed > 20, "{right} right, {blamed} blamed");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn so_it_is_with_regalloc2s_allocations_and_their_mutants() {
    for name in ["lua-x64.ion", "lua-aarch64.fastalloc", "mutants"] {
        let source = samples::shared(&format!("cases/{name}.lir.xz"));
        let units = text::parse(&source).unwrap().functions;
        let units = Vec::from_iter(units.into_iter().step_by(STRIDE));
        let (right, blamed) = judge(&units);
        assert!(right == units.len() || name == "mutants" && blamed > right, "{name}");
    }
}

/// `sheet`, with one more label for each value.
fn labelled(sheet: &Sheet) -> Sheet {
    let body = &sheet.unit.body;
    let labels = sheet.values().map(|it| format!("\n  label x = {}", body.value_name(it)));
    let mut source = sheet.text.clone();
    let header = sheet.unit.span.start;
    source.insert_str(header + source[header..].find('\n').unwrap(), &String::from_iter(labels));
    Sheet::new(&text::parse(&source).unwrap().functions[0]).unwrap()
}

/// A label range claims that a value is in a location, so the checker can judge any interval, and
/// any place where a live value has none.
#[test]
fn the_checker_accepts_a_label_exactly_where_there_is_an_interval() {
    let mut judged = [0, 0];
    for unit in generated().iter().chain(&written()) {
        let sheet = Sheet::new(unit).unwrap();
        if verdict(&sheet).is_err() {
            continue;
        }
        let mut sheet = labelled(&sheet);
        let places = Places::new(&sheet).unwrap();
        let reached =
            places.intervals.iter().filter(|it| sheet.is_reachable(sheet.block_at(it.start)));
        let stays = BTreeSet::from_iter(reached.map(|it| (it.value, it.location)));
        let mut claims = Vec::new();
        for (at, &row) in (1..).map(|row| early(row) - 1).zip(&sheet.rows[1..]) {
            if let Row::Inst(inst) = row
                && sheet.is_reachable(sheet.block_at(at))
            {
                let live = stays.iter().filter(|(value, _)| places.liveness.is_live(*value, at));
                claims.extend(live.map(|&(value, location)| (inst, at, value, location)));
            }
        }
        for &(inst, at, value, location) in claims.iter().step_by(claims.len() / CLAIMS + 1) {
            let insts = InstRange::new(inst.index() as u32, inst.index() as u32 + 1);
            let label = sheet.unit.body.labels().position(|it| it == value).unwrap();
            let range = LabelRange::new(label as u32, insts, location);
            sheet.allocation.label_ranges_mut().push(range);
            let verdict = verdict(&sheet);
            sheet.allocation.label_ranges_mut().pop();
            // A label cannot be in every location, and may need a slot that a second return lacks.
            if verdict.as_ref().err().is_none_or(|error| error.kind().is_data_flow()) {
                // A second return comes after the last position of its instruction.
                let is_stale =
                    verdict.as_ref().is_err_and(|it| it.kind() == ErrorKind::StaleAfterReturn);
                let is_shown = holds(&places, value, location, at + u32::from(is_stale));
                assert_eq!(verdict.is_ok(), is_shown, "{range:?}: {verdict:?}\n{}", sheet.text);
                judged[usize::from(is_shown)] += 1;
            }
        }
    }
    assert!(judged.iter().all(|&count| count > 2000), "{judged:?}");
}

/// Each interval as `value location first..last`, by the lines of the function, from 0.
fn stays(source: &str) -> Vec<String> {
    stays_of(&text::parse(source).unwrap().functions[0])
}

fn stays_of(unit: &Unit) -> Vec<String> {
    let sheet = Sheet::new(unit).unwrap();
    let Unit { machine, body, .. } = &sheet.unit;
    let intervals = Places::new(&sheet).unwrap().intervals.into_iter();
    let stays = intervals.map(|it| {
        let (value, location) =
            (body.value_name(it.value), body.location_name(machine, it.location));
        let share = it
            .share
            .map(|share| format!(" ({})", data::describe_share(share, sheet.size(it.value))));
        format!(
            "{value} {location} {}..{}{}",
            it.start / 2,
            (it.end - 1) / 2,
            share.unwrap_or_default()
        )
    });
    stays.collect()
}

#[test]
fn an_interval_ends_with_its_value_and_leaves_holes() {
    let source = r#"function f for x64 frame 8 {
        b0:
          v0:int@rax, v1:int@rcx = "entry"
          move rax -> [0]
          "branch" v1@rcx -> b1, b2
        b1:
          "return"
        b2:
          "call" clobbers(volatile)
          move [0] -> rdx
          "use" v0@rdx
          "return"
        }"#;
    let v0 = ["v0 rax 2..4", "v0 [0] 3..4", "v0 rax 7..8", "v0 [0] 7..10", "v0 rdx 9..10"];
    assert_eq!(stays(source), [&v0[..], &["v1 rcx 2..4"]].concat());
}

#[test]
fn a_constant_may_be_made_before_its_instruction() {
    let source = r#"function f for x64 frame 0 {
        b0:
          "entry"
          move #v0 -> rax
          v0:int@#v0 = "zero" constant
          "return" v0@rax
        }"#;
    assert_eq!(stays(source), ["v0 #v0 1..5", "v0 rax 3..5"]);
}

#[test]
fn a_move_may_carry_a_half_or_two_values() {
    let units = written();
    for (name, expected) in [
        (
            "ok_moved_by_halves",
            &[
                "v0 q0 2..5",
                "v0 d0 2..5 (bytes 0..8)",
                "v0 d1 2..5 (bytes 8..16)",
                "v0 d2 3..5 (bytes 0..8)",
                "v0 q1 4..5",
                "v0 d3 4..5 (bytes 8..16)",
            ][..],
        ),
        (
            "ok_wide_move_of_two",
            &[
                "v0 rdi 2..7",
                "v0 [0] 3..7",
                "v0 xmm0 5..7",
                "v0 [16] 6..7",
                "v1 rsi 2..7",
                "v1 [8] 4..7",
                "v1 [0] 4..7 (at byte 8 of 16)",
                "v1 xmm0 5..7 (at byte 8)",
                "v1 [16] 6..7 (at byte 8 of 16)",
                "v1 [24] 6..7",
            ],
        ),
        ("ok_big_endian_low_half", &["v0 r2 2..5", "v0 [0] 3..5 (at byte 0 of 8)", "v0 [4] 3..5"]),
        (
            "bad_narrow_store_wide_load",
            &["v0 x10 2..4", "v0 [0] 3..5", "v0 x10 4..5 (without its extension)"],
        ),
        ("ok_subregister_write", &["v0 eax 2..2", "v1 al 3..3", "v2 eax 4..5"]),
    ] {
        let unit = units.iter().find(|unit| unit.body.name() == name).unwrap();
        let [shown, expected] = [stays_of(unit), expected.iter().map(|&it| it.into()).collect()]
            .map(BTreeSet::from_iter);
        assert_eq!(shown, expected, "{name}");
    }
}

#[test]
fn two_allocations_are_level_at_every_instruction() {
    let mut uneven = 0;
    for seed in 0..SEEDS {
        let units = [0, 1].map(|side| allocated(seed, (seed + side) as usize));
        let instructions = units[0].0.body.num_insts();
        let units = units.map(|(case, allocation)| unit(&case, &allocation));
        assert_eq!(compare::difference(&units[0], &units[1]).unwrap(), None, "{seed}");
        let sheets = units.each_ref().map(|unit| Sheet::new(unit).unwrap());
        uneven += usize::from(units[0].body.num_blocks() != units[1].body.num_blocks());
        let gaps = align::align(sheets.each_ref());
        let [left, right] = [0, 1].map(|side| {
            let mut lines = Vec::from_iter(sheets[side].rows.iter().map(|&row| match row {
                Row::Inst(inst) => Some(sheets[side].unit.body.opcode(inst)),
                _ => None,
            }));
            for &(row, count) in gaps[side].iter().rev() {
                lines.splice(row as usize..row as usize, vec![None; count as usize]);
            }
            lines
        });
        assert_eq!(left.len(), right.len(), "{seed}");
        let level = left.iter().zip(&right).filter(|(left, right)| left.and(**right).is_some());
        assert!(level.clone().all(|(left, right)| left == right), "{seed}");
        assert!(level.count() >= instructions, "{seed}");
    }
    assert!(uneven > 10, "{uneven}");
}
