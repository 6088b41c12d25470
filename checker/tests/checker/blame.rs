//! Which line an error starts at, what it says there, and which further faults it offers.

use regproof_checker::{CheckError, Checker, Contents, Site};
use regproof_lir::text::{self, Unit};
use regproof_lir::{Location, Place, Value};

const MACHINE: &str = "machine m {
  class int size 8
    regs r0 r1 r2 r3
  class vector size 16
    regs x0
}
function f for m frame 32 {
b0:
";

fn checked(body: &str, mut checker: Checker) -> (String, Unit, CheckError) {
    let source = format!("{MACHINE}{body}\n}}");
    let unit = text::parse(&source).unwrap().functions.remove(0);
    let verdict = checker.check(&unit.machine, &unit.body, unit.allocation.as_ref().unwrap());
    (source, unit, verdict.unwrap_err())
}

/// For each fault, the line of `body` that it starts at, counting from 1, and what it says there.
fn causes(body: &str) -> Vec<String> {
    let (source, unit, error) = checked(body, Checker::new());
    assert!(!error.may_have_more());
    let cause = |fault: &CheckError| {
        let first = fault.remarks(&unit.machine, &unit.body).remove(0);
        let span = unit.locate(&source, &[Place::from(first.site)]).remove(0).unwrap();
        let line = source[MACHINE.len()..span.start].matches('\n').count() + 1;
        format!("{line}: {}", first.text)
    };
    error.faults().map(cause).collect()
}

#[test]
fn the_move_that_overwrites_is_the_first_step() {
    let body = r#"v0:int@r0, v1:int@r1 = "op"
        move r1 -> r0
        "use" v0@r0"#;
    let (_, unit, error) = checked(body, Checker::new());
    assert_eq!(
        error.display(&unit.machine, &unit.body).to_string(),
        "operand 0 of b0:1 does not find v0 in r0: at move 0 before b0:1, this overwrites v0 in r0 with v1\n  \
         at operand 0 of b0:1, v0 is read, but r0 holds v1"
    );
    assert_eq!(error.found(), Some(Contents::Value(Value::new(1))));
    assert!(matches!(error.definition(), Some(Site::Operand(_, 0))));
    assert!(matches!(error.found_at(), Some(Site::Operand(_, 1))));
}

#[test]
fn a_write_that_hits_by_overlap_gives_both_extents() {
    let body = r#"v0:int@r0, v1:vector@x0 = "op"
        move r0 -> [8]
        move x0 -> [0]
        move [8] -> r1
        "use" v0@r1, v1(any)@[0]"#;
    let cause = "3: this writes v1 to the 16 bytes at [0], which destroys v0 in the 8 bytes at [8]";
    assert_eq!(causes(body), [cause]);
}

#[test]
fn a_slot_that_does_not_fit_has_its_sizes() {
    for (slot, cause) in [
        (32, "2: this takes the 16 bytes at [32], but the frame has 32 bytes"),
        (8, "2: this takes the 16 bytes at [8], which must start at a multiple of 16"),
    ] {
        assert_eq!(
            causes(&format!("v0:vector@x0 = \"op\"\nmove x0 -> [{slot}]\n\"exit\"")),
            [cause]
        );
    }
}

#[test]
fn a_missing_move_is_placed_where_it_would_mend_every_read() {
    let reload = r#"v0:int@r0 = "op"
        move r0 -> [0]
        "call" clobbers(r0)
        "use" v0@r0
        "use" v0@r0"#;
    let cause = "4: r0 holds what a clobber left; v0 is in [0], and no move brings it to r0";
    assert_eq!(causes(reload), [cause]);
    assert_eq!(checked(reload, Checker::new()).2.available(), Some(Location::Slot(0)));

    let edge = r#"v0:int@r0 = "op"
        "branch" -> b1, b2
        b1:
        move r0 -> r1
        "call" clobbers(r0) -> b2
        b2:
        "use" v0@r1"#;
    assert_eq!(causes(edge), ["2: v0 is in r0, and this edge lacks a move to r1"]);

    let spill = r#"v0:int(r0)@r0 = "op"
        v1:int@r0 = "op"
        move [0] -> r1
        "use" v0@r1, v1@r0"#;
    assert_eq!(
        causes(spill),
        ["2: this overwrites v0 in r0 with v1, and no move has taken it to [0]"]
    );
}

#[test]
fn a_reload_of_a_slot_that_was_never_stored_is_followed() {
    let body = r#"v0:int(r0)@r0 = "op"
        "call" clobbers(r0)
        move [0] -> r0
        "use" v0@r0"#;
    assert_eq!(causes(body), ["2: this clobbers v0 in r0, and no move has taken it to [0]"]);
}

#[test]
fn the_other_reads_decide_between_a_wrong_write_and_a_wrong_read() {
    let write = "v0:int@r2 = \"op\"\n\"use\" v0@r0\n\"use\" v0@r0";
    assert_eq!(causes(write), ["1: this puts v0 in r2, and no move brings it to r0"]);
    let read = "v0:int@r0 = \"op\"\n\"use\" v0@r2\n\"use\" v0@r0";
    assert_eq!(causes(read), ["2: r2 holds nothing yet; v0 is in r0, and no move brings it to r2"]);
}

const SEVERAL: &str = r#"v0:int@r0, v1:int@r1, v2:int@r2 = "op"
    move r1 -> r0
    "use" v0@r0
    "use" v0@r0, v1@r1
    v3:int(r1)@r3 = "op"
    move r3 -> [4]
    move r3 -> [12]
    "call" v3@r3 clobbers(r2)
    "use" v2@r2, v0@r0"#;

#[test]
fn each_independent_fault_is_offered_once() {
    let expected = [
        "5: v3 is in r3",
        "6: this takes the 8 bytes at [4], which must start at a multiple of 8",
        "7: this takes the 8 bytes at [12], which must start at a multiple of 8",
        "2: this overwrites v0 in r0 with v1",
        "8: this clobbers v2 in r2",
    ];
    assert_eq!(causes(SEVERAL), expected);
}

#[test]
fn an_error_says_when_the_checker_has_stopped_early() {
    let (_, _, error) = checked(SEVERAL, Checker::new().most_faults(2));
    assert_eq!((error.further().len(), error.may_have_more()), (1, true));
    assert!(error.to_string().ends_with("\nthere may be more faults"));
}

/// Each run of the checker asks whether to cancel, so that counts the runs.
#[test]
fn a_large_function_with_thousands_of_faults_takes_few_runs() {
    let fault = |n| format!("v{n}:int@r0 = \"op\"\n\"call\" clobbers(r0)\n\"use\" v{n}@r0\n");
    let source = format!("{MACHINE}{}}}", String::from_iter((0..10_000).map(fault)));
    let unit = text::parse(&source).unwrap().functions.remove(0);
    let polls = std::cell::Cell::new(0);
    let count = || {
        polls.set(polls.get() + 1);
        false
    };
    let allocation = unit.allocation.as_ref().unwrap();
    let error = Checker::new().check_cancellable(&unit.machine, &unit.body, allocation, &count);
    let error = error.unwrap_err();
    assert!(error.may_have_more() && error.further().len() >= 20);
    assert!(polls.get() < 1000, "{}", polls.get());
}
