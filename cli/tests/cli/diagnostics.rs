//! How errors look.

use crate::{CLOBBERED, SUM, command, regproof, run};
use insta::assert_snapshot;

fn check(source: &str, status: i32) -> String {
    regproof(&["check", "-"], source).exits(status).stderr
}

fn alloc(source: &str) -> String {
    let outcome = regproof(&["alloc", "-"], source).exits(2);
    assert_eq!(outcome.stdout, "");
    outcome.stderr
}

#[test]
fn a_broken_read_shows_the_cause_the_path_and_the_use() {
    assert_snapshot!("clobbered", check(CLOBBERED, 1));
    assert_snapshot!("swap", regproof(&["check", "examples/wrong/swap.lir"], "").exits(1).stderr);
}

#[test]
fn a_path_is_shown_whole_unless_it_is_long() {
    let trip = |n| format!("  move rcx -> r8\n  \"jump\" -> b{n}\nb{n}:\n  move r8 -> rcx\n");
    let after = |trips| {
        let path: String = (1..=trips).map(trip).collect();
        check(&CLOBBERED.replace("  move rcx -> rdx\n", &(path + "  move rcx -> rdx\n")), 1)
    };
    assert_eq!(after(11).matches("as if it held").count(), 23);
    assert_snapshot!("long_path", after(30));
}

#[test]
fn a_broken_rule_shows_both_operands() {
    assert_snapshot!("tie", check(&CLOBBERED.replace("(tied 0)@rax", "(tied 0)@rbx"), 1));
    assert_snapshot!("no_location", check(&CLOBBERED.replace("v1@rdx", "v1"), 1));
}

#[test]
fn bad_input_shows_its_place_and_cause() {
    assert_snapshot!("syntax", alloc(&SUM.replace("v6(any)", "v6(any")));
    assert_snapshot!("unsatisfiable", alloc(&SUM.replace("v5(rdi)", "v5(rcx)")));
    assert_snapshot!("dominance", alloc(&SUM.replace("v4(rax)", "v7(rax)")));
    assert_snapshot!(
        "truncated",
        alloc(&SUM[..SUM.find("snapshot(").unwrap() + "snapshot(".len()])
    );
}

#[test]
fn a_change_shows_the_original_too() {
    let changed = CLOBBERED.replace(" clobbers(volatile)", "");
    let outcome = regproof(&["check", "-", "--original", "examples/wrong/clobbered.lir"], changed);
    assert_snapshot!("changed", outcome.exits(1).stderr);
}

#[test]
fn json_has_the_same_places() {
    let object = &regproof(&["check", "-", "--json"], CLOBBERED).exits(1).objects()[0];
    assert_snapshot!("json", format!("{object:#}"));
}

#[test]
fn line_ends_do_not_move_an_error() {
    let words = |text: String| text.split_whitespace().map(String::from).collect::<Vec<_>>();
    for end in ["\r\n", "\r"] {
        let source = format!("\u{feff}{}", CLOBBERED.replace('\n', end));
        assert_eq!(words(check(&source, 1)), words(check(CLOBBERED, 1)));
    }
}

#[test]
fn colour_follows_the_environment_and_never_the_input() {
    let source = CLOBBERED.replace("v1@rdx", "v1@rdx ; \u{1b}[2J");
    let stderr = |variables: &[(&str, &str)]| {
        run(command(&["check", "-"]).envs(variables.iter().copied()), &source).exits(1).stderr
    };
    let coloured = stderr(&[("CLICOLOR_FORCE", "1")]);
    assert!(coloured.contains('\u{1b}') && !coloured.contains("\u{1b}[2J"));
    assert!(!stderr(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).contains('\u{1b}'));
    assert!(!stderr(&[]).contains('\u{1b}'));
}

#[test]
fn a_file_of_bad_functions_is_given_up() {
    let stderr = check(&CLOBBERED.replace(":int", ":word").repeat(500), 2);
    assert_eq!(stderr.matches("has no type").count(), 50);
    assert!(stderr.contains("giving up on <stdin>"));
}
