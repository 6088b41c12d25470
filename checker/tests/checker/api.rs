//! What a host sees: stack maps, messages, and input that is not in SSA form.

use crate::toy::{Toy, block, inst, value};
use regproof_checker::{ErrorKind, Site, fill_safepoints};
use regproof_lir::{Location, Move, Names, Operand, Point, Root, Value};

const MACHINE: &str = "
machine m {
  class int size 8
    regs r0 r1 r2 r3
    scratch r9
  class float size 8
    regs f0
  type object of int gc
}
";

fn toy(body: &str) -> Toy {
    Toy::parse(&format!("{MACHINE}function f for m frame 16 {{\nb0:\n{body}\n}}"))
}

/// Makes every mention of `old` one of `new`, which then has the definitions of both.
fn coalesce(toy: &mut Toy, old: usize, new: usize) {
    let rename = |mention: Value| if mention == value(old) { value(new) } else { mention };
    for operand in toy.insts.iter_mut().flat_map(|inst| &mut inst.operands) {
        *operand = operand.with_value(rename(operand.value().unwrap()));
    }
    for block in &mut toy.blocks {
        let inputs = block.edges.iter_mut().flat_map(|edge| &mut edge.1);
        block.phis.iter_mut().chain(inputs).for_each(|mention| *mention = rename(*mention));
    }
}

fn fault(toy: &Toy) -> Option<(ErrorKind, Site)> {
    toy.check().err().map(|error| (error.kind(), error.site()))
}

#[test]
fn filling_lists_exactly_what_is_read_later() {
    let mut toy = toy(r#"
  v0:object@r0, v1:int@r1, v2:object@r2 = "entry"
  move r0 -> [0]
  move r0 -> [8]
  v3:object@r2 = "new" v2@r2 temps(int(stack)@[8], object@r3) safepoint(v2@r2) live(f0)
  "poll" temps(object@r3) safepoint
  "exit" v0(any)@[0], v1@r1, v3@r2"#);
    let (mut filled, [r1, r2, r3]) =
        (toy.allocation.clone(), ["r1", "r2", "r3"].map(|r| toy.reg(r)));
    fill_safepoints(&toy.machine, &toy.function, &mut filled).unwrap();
    let spilled = Root::value(value(0), Location::Slot(0));
    assert_eq!(filled.roots(inst(1)), [spilled, Root::temp(1, r3)]);
    assert_eq!(filled.live_registers(inst(1)), [r1, r3].into_iter().collect());
    assert_eq!(filled.roots(inst(2)), [spilled, Root::value(value(3), r2), Root::temp(0, r3)]);
    assert!(filled.live_registers(inst(2)).is_empty());
    toy.allocation = filled;
    assert_eq!(toy.check(), Ok(()));
}

#[test]
fn filling_refuses_a_pointer_where_no_root_can_be() {
    let toy = toy(r#"
  v0:object(stack)@[0] = "entry"
  move [0] -> f0
  "poll" safepoint
  move f0 -> [0]
  "exit" v0(any)@[0]"#);
    let error =
        fill_safepoints(&toy.machine, &toy.function, &mut toy.allocation.clone()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::RootLocation);
}

#[test]
fn the_jump_of_a_split_edge_destroys_scratch_registers() {
    let mut toy = toy(r#"
  v0:int@r0 = "entry"
  "branch" -> b1, b1
b1:
  move r9 -> r1
  "exit" v0@r1"#);
    let step = Move::new(toy.reg("r0"), toy.reg("r9"));
    (0..2).for_each(|edge| toy.allocation.push_move(Point::Edge(block(0), edge), step));
    assert_eq!(fault(&toy), Some((ErrorKind::Expired, Site::Edge(block(0), 0))));
}

#[test]
fn outgoing_slots_expire_on_a_machine_with_no_scratch_register() {
    let toy = Toy::parse(
        "function f for x64 frame 0 {\nb0:\nv0:int@rax = \"entry\"\nmove rax -> out[0]\n\"op\"\n\
         \"call\" v0(out[0])@out[0]\n}",
    );
    assert_eq!(fault(&toy), Some((ErrorKind::Expired, Site::Move(Point::Before(inst(1)), 0))));
}

#[test]
fn a_second_assignment_makes_older_locations_stale() {
    let second = [
        r#"v1:int@r1 = "op""#,
        "\"jump\" -> b1\nb1:\nv1:int = phi b0 v9",
        r#"v1:int(same 0) = "pass" v9@r1"#,
    ];
    for assignment in second {
        let read_from = |location| {
            let mut toy = toy(&format!(
                "v0:int@r0, v9:int@r1 = \"entry\"\nmove r0 -> [0]\n{assignment}\n\"exit\" v1(any)@{location}"
            ));
            coalesce(&mut toy, 2, 0);
            fault(&toy)
        };
        assert_eq!(read_from("r1"), None);
        assert!(read_from("r0").is_some() && read_from("[0]").is_some(), "{assignment}");
    }
}

#[test]
fn so_does_one_that_is_written_first_and_runs_second() {
    let mut toy = toy(r#"
  "jump" -> b2
b1:
  v0:int@r1 = "op"
  "exit" v0@r0
b2:
  v1:int@r0 = "op"
  "jump" -> b1"#);
    coalesce(&mut toy, 1, 0);
    assert_eq!(fault(&toy), Some((ErrorKind::DefinedElsewhere, Site::Operand(inst(1), 0))));
}

#[test]
fn a_safepoint_may_list_the_old_value_of_what_it_assigns() {
    let mut toy = toy(r#"
  v0:object@r0 = "entry"
  v1:object@r1 = "new" v0(late)@r0 safepoint(v0@r0)
  "exit" v1@r1"#);
    coalesce(&mut toy, 1, 0);
    assert_eq!(fault(&toy), None);
    toy.insts[1].operands[1] = Operand::temp(toy.machine.type_named("int").unwrap());
    assert_eq!(fault(&toy), Some((ErrorKind::RootIsOutput, Site::Root(inst(1), 0))));
}

#[test]
fn a_root_stands_for_its_copy_until_that_is_assigned_again() {
    let mut toy = toy(r#"
  v0:object@r0 = "entry"
  v1:object(same 0) = "pass" v0@r0
  "poll" safepoint(v0@r0)
  "exit" v1@r0"#);
    assert_eq!(fault(&toy), None);
    toy.add_operand(3, Operand::output(value(1)), toy.reg("r1"));
    assert_eq!(fault(&toy), None);
    toy.add_operand(2, Operand::output(value(1)), toy.reg("r1"));
    assert_eq!(fault(&toy), Some((ErrorKind::DefinedElsewhere, Site::Operand(inst(3), 0))));
}

#[test]
fn messages_use_the_hosts_names() {
    struct Host;
    impl Names for Host {
        fn value_name(&self, value: Value) -> String {
            format!("%{}", value.index())
        }
    }
    let mut toy = toy("v0:int@r0 = \"entry\"\n\"branch\" -> b1, b1\nb1:\n\"exit\" v0@r0");
    let (r0, r1) = (toy.reg("r0"), toy.reg("r1"));
    toy.allocation.push_move(Point::Edge(block(0), 1), Move::new(r1, r0));
    let error = toy.check().unwrap_err();
    assert_eq!(
        error.display(&toy.machine, &Host).to_string(),
        "operand 0 of i2 does not find %0 in r0: at move 0 on edge 1 of b0, this overwrites %0 in r0 with \
         garbage\n  through b1\n  at operand 0 of i2, %0 is read, but r0 holds garbage"
    );
    assert!(error.to_string().starts_with("operand 0 of i2 does not find v0 in reg0: "));
}

#[test]
fn a_long_path_is_complete_but_printed_by_its_ends() {
    let toy =
        toy(&format!("v0:int@r1 = \"entry\"\n{}\"exit\" v0@r0", "move r0 -> r0\n".repeat(30)));
    let error = toy.check().unwrap_err();
    assert_eq!(error.path().len(), 30);
    let message = error.to_string();
    let lines: Vec<_> = message.lines().skip(1).collect();
    assert_eq!((lines.len(), lines[8]), (18, "  through 14 more"));
    assert!(lines[7].contains("move 7 ") && lines[9].contains("move 22 "), "{message}");
}

#[test]
fn a_check_can_be_cancelled_in_its_search_too() {
    let diamonds: String = (0..3000)
        .map(|n| {
            format!(
                "\"branch\" -> b{0}, b{1}\nb{0}:\nmove r0 -> r0\n\"jump\" -> b{1}\nb{1}:\n",
                2 * n + 1,
                2 * n + 2
            )
        })
        .collect();
    let toy = toy(&format!("v0:int@r0 = \"entry\"\n{diamonds}\"exit\" v0@r0"));
    let verdict = |allowed: usize| {
        let calls = std::cell::Cell::new(0);
        let cancel = || calls.replace(calls.get() + 1) >= allowed;
        let mut checker = regproof_checker::Checker::new();
        let verdict =
            checker.check_cancellable(&toy.machine, &toy.function, &toy.allocation, &cancel);
        (verdict.map_err(|error| error.kind()), calls.get())
    };
    let (accepted, calls) = verdict(usize::MAX);
    // Three of the calls come between the passes.
    assert!(accepted.is_ok() && calls > 3, "{calls}");
    (0..calls)
        .for_each(|allowed| assert_eq!(verdict(allowed), (Err(ErrorKind::Cancelled), allowed + 1)));
}

#[test]
fn the_manual_lists_every_rule() {
    let manual = include_str!("../../../docs/checker.md");
    for kind in ErrorKind::ALL.iter().filter(|kind| kind.rule() != "none") {
        assert!(manual.contains(&format!("| `{}` |", kind.rule())), "{kind:?}");
    }
}
