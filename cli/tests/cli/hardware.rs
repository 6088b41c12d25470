//! Every command on what version 2 can say: the checker's pairs of right and wrong allocations.

use crate::{SUM, regproof, root};
use insta::assert_snapshot;
use regproof_lir::text;
use serde_json::Value;
use std::fs;

pub const PAIRS: [&str; 2] =
    ["checker/tests/hardware/idioms.lir", "checker/tests/hardware/miscompiles.lir"];
const INPUTS: &str = "checker/tests/hardware/inputs.lir";

/// Our allocator may need a move on this edge. This allocation does not.
const BEYOND_US: &str = r#"machine m {
  class int size 8
    regs r0 r1
}
function f for m frame 0 {
b0:
  v0:int@r0 = "asm goto" -> b1(unsplittable)
b1:
  v1:int(given r1)@r1 = "pad"
  "return" v0@r0
}
"#;

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

/// The function of this name in `PAIRS`, as a file of its own. Its machine comes last, and so moves no line.
fn case(name: &str) -> String {
    let module = text::parse(&PAIRS.map(read).concat()).unwrap();
    let unit = module.functions.iter().find(|unit| unit.body.name() == name).unwrap();
    let mut file = String::from("lir 2\n");
    text::print_function(&mut file, &unit.machine, &unit.body, unit.allocation.as_ref());
    text::print_machine(&mut file, &unit.machine);
    file
}

fn has_its_names_verdict(object: &Value) -> bool {
    let is_right = object["function"].as_str().unwrap().starts_with("ok_");
    object["ok"] == is_right && (is_right || object["errors"][0]["kind"] == "wrong")
}

#[test]
fn each_command_judges_each_pair_by_its_names() {
    let page = tempfile::NamedTempFile::new().unwrap();
    for file in PAIRS {
        let count = read(file).matches("\nfunction ").count();
        for options in [
            &["check"][..],
            &["check", "--non-ssa"],
            &["check", "--original", file],
            &["stats"],
            &["run"],
            &["view", "--against", file, "-o", page.path().to_str().unwrap()],
        ] {
            let objects = regproof(&[options, &[file, "--json"]].concat(), "").exits(1).objects();
            assert_eq!(objects.len(), count, "{options:?}");
            objects.iter().for_each(|it| assert!(has_its_names_verdict(it), "{options:?}: {it}"));
        }
    }
}

#[test]
fn a_fault_is_underlined_on_the_lines_that_are_marked() {
    for file in PAIRS {
        let (source, mut underlined) = (read(file), Vec::new());
        for object in regproof(&["check", file, "--json"], "").exits(1).objects() {
            let places = object["errors"][0]["places"].as_array().cloned().unwrap_or_default();
            underlined.extend(places.iter().map(|place| place["line"].as_u64().unwrap()));
        }
        for (line, number) in source.lines().zip(1..).filter(|(line, _)| line.contains("; <- ")) {
            assert!(underlined.contains(&number), "{file}:{number}: {line}");
        }
    }
}

#[test]
fn faults_of_the_new_kinds_show_their_places() {
    let names = [
        "remat_address",
        "exchange",
        "derived_with_wrong_base",
        "returns_twice",
        "shrink_wrapped",
        "group_not_consecutive",
    ];
    let errors =
        names.map(|name| regproof(&["check", "-"], case(&format!("bad_{name}"))).exits(1).stderr);
    assert_snapshot!("faults", errors.concat());
    let untraced = case("ok_derived_without_base").replace("v0:ref", "v0:int");
    let object = &regproof(&["check", "-", "--non-ssa", "--json"], &untraced).exits(2).objects()[0];
    let line = object["errors"][0]["places"][0]["line"].as_u64().unwrap();
    assert_eq!(untraced.lines().nth(line as usize - 1), Some("  derived v1 from v0"));
}

#[test]
fn an_allocation_is_judged_though_we_could_not_make_one() {
    assert!(regproof(&["alloc", "-"], BEYOND_US).exits(2).stderr.contains("unsplittable"));
    for command in ["check", "run", "stats", "view"] {
        regproof(&[command, "-"], BEYOND_US).exits(0);
        regproof(&[command, "-"], BEYOND_US.replace("v0@r0", "v0@r1")).exits(1);
    }
    // The rules that validation did not get to still hold.
    let limited =
        case("ok_subregister_read").replace("  widths 4\n", "").replace("part 0", "part 1");
    for (from, to, message) in [
        ("v0@rdi, v1@rdi", "v0@rdi, v1@rdi\n v0:i64@rdi = \"again\"", "defined"),
        ("part 1", "part 5", "do not lie inside"),
    ] {
        let stderr = regproof(&["check", "-"], limited.replace(from, to)).exits(2).stderr;
        assert!(stderr.contains(message), "{stderr}");
    }
}

#[test]
fn what_is_new_may_not_be_dropped_from_the_original() {
    let original = tempfile::NamedTempFile::new().unwrap();
    for (name, from, to) in [
        ("ok_returns_twice", " attrs(returns_twice)", ""),
        ("ok_indirect_edge", "b2(unsplittable)", "b2"),
        ("ok_derived_without_base", "  derived v1 from v0\n", ""),
        ("ok_group_not_consecutive", "(next q_order)", ""),
        ("ok_flags", "    immovable\n", ""),
    ] {
        fs::write(&original, case(name)).unwrap();
        let arguments = ["check", "-", "--original", original.path().to_str().unwrap()];
        let stderr = regproof(&arguments, case(name).replace(from, to)).exits(1).stderr;
        assert!(stderr.starts_with("error[unchanged]"), "{stderr}");
    }
}

#[test]
fn version_2_is_printed_only_when_it_is_needed() {
    let first_line = |input: &str| {
        let output = regproof(&["alloc", "-"], input).exits(0).stdout;
        output.lines().next().unwrap().to_owned()
    };
    for name in ["1-builtin", "1-executable", "1-opaque"] {
        assert_eq!(first_line(&read(&format!("cli/tests/stored/{name}.lir"))), "lir 1", "{name}");
    }
    // On the last two, the second and third value are in registers of classes that overlap.
    for (machine, narrow, wide) in [
        ("x64", "f64", "v128"),
        ("riscv64", "f32", "f64"),
        ("aarch64", "double", "float"),
        ("arm32", "double", "quad"),
    ] {
        let plain = format!(
            "lir 2\nfunction f for {machine} {{\nb0:\n v0:int, v1:{narrow}, v2:{wide} = \"entry\"\n \"call\" clobbers(volatile)\n \"return\" v0, v1, v2\n}}\n"
        );
        assert_eq!(first_line(&plain), "lir 1", "{machine}");
        let new = plain.replace("v1, v2\n", "v1, v2 attrs(no_return)\n");
        assert_eq!(first_line(&[SUM, &new].concat()), "lir 2", "{machine}");
    }
    for (name, line) in [("ok_moved_by_halves", "lir 2\n"), ("ok_root_listed_once", "lir 1\n")] {
        let input = case(name);
        let function = &input[..input.find("machine ").unwrap()];
        let output = regproof(&["check", "-", "--fill-safepoints"], function).exits(0).stdout;
        assert!(output.starts_with(line), "{output}");
    }
}

#[test]
fn our_allocations_of_the_hard_inputs_pass_every_command() {
    let allocated = regproof(&["alloc", INPUTS], "").exits(0).stdout;
    assert!(allocated.starts_with("lir 2\n"));
    for options in
        [&["check", "--original", INPUTS][..], &["run"], &["stats"], &["view", "--against", INPUTS]]
    {
        regproof(&[options, &["-"]].concat(), &allocated).exits(0);
    }
    regproof(&["check", "-"], regproof(&["alloc", INPUTS, "--trace"], "").exits(0).stdout).exits(0);
}
