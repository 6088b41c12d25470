//! The pairs of right and wrong allocations in `tests/cases`, those that need version 2 of the
//! format, in `tests/version_2` and `tests/hardware`, and those that are not in SSA form, in `tests/assignments.lir`.
//!
//! A wrong one may mark lines with `; <- KIND` for its fault and `; <- read` for the use.

use regproof_checker::{CheckError, Checker, ErrorKind, check, fill_safepoints};
use regproof_lir::text::{self, Unit};
use regproof_lir::{Function, Inst, Place, Problem, RegSet, validate};
use std::{fmt::Write, fs, path::PathBuf};

const MARK: &str = "; <- ";

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", name].iter().collect()
}

/// Each file's name, text and functions, in order of name.
pub fn files() -> Vec<(String, String, Vec<Unit>)> {
    let folders = ["cases", "version_2", "hardware"].into_iter();
    let entries = folders
        .flat_map(|folder| fs::read_dir(path(folder)).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|file| !file.ends_with("inputs.lir"));
    let mut files: Vec<_> = entries
        .chain([path("assignments.lir")])
        .map(|file| {
            let name = file.file_name().unwrap().to_str().unwrap().to_owned();
            let source = fs::read_to_string(file).unwrap();
            let module = text::parse(&source).unwrap_or_else(|error| panic!("{name}: {error}"));
            (name, source, module.functions)
        })
        .collect();
    files.sort_by(|a, b| a.0.cmp(&b.0));
    files
}

pub fn verdict(unit: &Unit) -> Result<(), CheckError> {
    check(&unit.machine, &unit.body, unit.allocation.as_ref().unwrap())
}

/// The marks on the line that wrote `place`.
fn marks<'a>(source: &'a str, unit: &Unit, place: Place) -> Vec<&'a str> {
    let Some(span) = unit.locate(source, &[place]).remove(0) else { return Vec::new() };
    let line = source[span.start..].lines().next().unwrap();
    line.split_once(MARK).map_or(Vec::new(), |(_, marks)| marks.split(", ").collect())
}

#[test]
fn pairs_are_judged_as_marked() {
    let mut wrong = String::new();
    let mut reused = Checker::new();
    for (file, source, units) in files() {
        for unit in &units {
            let (name, verdict) = (unit.body.name(), verdict(unit));
            let problem = validate(&unit.machine, &unit.body).err().map(|error| error.problem());
            let is_not_ssa =
                problem.map(|p| [Problem::Redefined, Problem::NotDominated].contains(&p));
            // The fault of a twin may be one that no allocation avoids.
            if name.starts_with("ok_") {
                assert_eq!(is_not_ssa, (file == "assignments.lir").then_some(true), "{name}");
            }
            let again = reused.check(&unit.machine, &unit.body, unit.allocation.as_ref().unwrap());
            assert_eq!(again, verdict, "{name}");
            let marked = |site: regproof_checker::Site, mark: &str| {
                file == "faults.lir" || marks(&source, unit, site.into()).contains(&mark)
            };
            let as_marked = verdict.as_ref().map_or_else(
                |error| {
                    name.starts_with("bad_")
                        && marked(error.site(), &format!("{:?}", error.kind()))
                        && error.read().is_some() == error.kind().is_data_flow()
                        && error.read().is_none_or(|read| marked(read.site, "read"))
                },
                |()| name.starts_with("ok_"),
            );
            if !as_marked {
                let shown = verdict.map_err(|it| {
                    format!("{:?}: {}", it.kind(), it.display(&unit.machine, &unit.body))
                });
                writeln!(wrong, "{file}: {name}: {shown:?}").unwrap();
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

/// With no scratch register, instructions that do nothing leave no trace in the data flow.
#[test]
fn an_unused_scratch_register_makes_no_difference() {
    for (_, source, units) in files() {
        let plain = text::parse(&source.replace("scratch r11", "reserved r11")).unwrap();
        for (unit, plain) in units.iter().zip(&plain.functions) {
            if !source[unit.span.clone()].contains("r11") {
                assert_eq!(verdict(plain), verdict(unit), "{}", unit.body.name());
            }
        }
    }
}

/// Run with `UPDATE_MESSAGES=1` to accept new wording.
#[test]
fn messages_name_the_fault_the_read_and_the_path() {
    let mut messages = String::new();
    for unit in files().iter().flat_map(|(_, _, units)| units) {
        if let Err(error) = verdict(unit) {
            let message = error.display(&unit.machine, &unit.body);
            writeln!(messages, "{}: {message}", unit.body.name()).unwrap();
        }
    }
    if std::env::var_os("UPDATE_MESSAGES").is_some() {
        fs::write(path("messages.txt"), &messages).unwrap();
    }
    let expected = fs::read_to_string(path("messages.txt")).unwrap();
    messages.lines().zip(expected.lines()).for_each(|(line, expected)| assert_eq!(line, expected));
    assert_eq!(messages.lines().count(), expected.lines().count());
}

#[test]
fn filling_mends_stack_maps_and_nothing_else() {
    use regproof_checker::ErrorKind::*;
    for unit in files().iter().flat_map(|(_, _, units)| units) {
        let (name, given) = (unit.body.name(), unit.allocation.as_ref().unwrap());
        let mut bare = given.clone();
        for inst in (0..unit.body.num_insts() as u32).map(Inst::new) {
            bare.set_roots(inst, []);
            bare.set_live_registers(inst, RegSet::EMPTY);
        }
        let mut filled = given.clone();
        let result = fill_safepoints(&unit.machine, &unit.body, &mut filled);
        match verdict(unit).map_err(|error| error.kind()) {
            // Nothing reads the base, so nothing says where it is.
            _ if name.contains("_derived_with") => assert_eq!(result.unwrap_err().kind(), RootBase),
            // Nor does any read lead to a root that only a second return needs.
            _ if name.ends_with("_jump_buffer") || name.ends_with("_for_second_return") => {
                assert!(result.is_err())
            }
            Ok(())
            | Err(
                MissingRoot | NotLive | TempNotListed | TempNotLive | RootLocation | LiveRegister,
            ) => {
                assert_eq!(result, Ok(()), "{name}");
                assert_eq!(check(&unit.machine, &unit.body, &filled), Ok(()), "{name}");
                fill_safepoints(&unit.machine, &unit.body, &mut bare).unwrap();
                assert_eq!(bare, filled, "{name}: what was listed before makes no difference");
            }
            Err(kind) if bare == *given => {
                assert_eq!(result.map_err(|error| error.kind()), Err(kind), "{name}");
                assert_eq!(filled, *given, "{name}");
            }
            Err(_) => {}
        }
    }
}

/// The caller has put the arguments in place before the collector or a slow path runs.
#[test]
fn a_safepoint_that_names_arguments_is_malformed() {
    let cases = [
        ("v0:ref(arg[0])@arg[0] = \"entry\" safepoint()", false),
        ("v0:ref(rdi)@rdi = \"entry\" safepoint()", false),
        ("v0:int(rdi)@rdi = \"entry\" safepoint() live(rdi)", false),
        ("v0:int(rdi)@rdi, v1:int(arg[0])@arg[0] = \"entry\" safepoint()", true),
        ("v0:int(arg[0])@arg[0] = \"entry\" safepoint() live()", true),
        ("v0:ref(rax)@rax = \"call\" clobbers(volatile) safepoint()", true),
        ("v0:ref@rax = \"new\" safepoint() live()", true),
        ("\"entry\"\nv0:ref(rdi)@rdi = \"op\" safepoint()", true),
    ];
    for (lines, is_sound) in cases {
        for head in ["b0:", "b0:\n\"return\"\nb1: osr"] {
            let source = format!("function f for x64 frame 0 {{\n{head}\n{lines}\n\"return\"\n}}");
            let unit = &text::parse(&source).unwrap().functions[0];
            let refusal = verdict(unit).err().map(|error| error.kind());
            assert_eq!(refusal, (!is_sound).then_some(ErrorKind::ArgumentAtSafepoint), "{source}");
            let problem = validate(&unit.machine, &unit.body).err().map(|error| error.problem());
            assert_eq!(problem, (!is_sound).then_some(Problem::Safepoint), "{source}");
        }
    }
}

#[test]
fn version_1_keeps_its_meaning() {
    let narrow_read = "machine m {\nclass int size 8\nregs r0\ntype i32 of int size 4\n}
        function f for m frame 8 {\nb0:\nv0:i32@r0 = \"op\"\nmove r0 -> [0]\n\"use\" v0(any)@[0]\n}";
    let in_q8 = "function f for aarch64 frame 0 {\nb0:\nv0:float(volatile)@q8 = \"op\"
        \"poll\" safepoint() live(volatile)\n\"use\" v0@q8\n}";
    for (source, accepted) in [(narrow_read, [true, false, false]), (in_q8, [true, true, false])] {
        let verdicts = ["lir 1", "", "lir 2"].map(|version| {
            verdict(&text::parse(&format!("{version}\n{source}")).unwrap().functions[0]).is_ok()
        });
        assert_eq!(verdicts, accepted, "{source}");
    }
}
