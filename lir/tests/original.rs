//! An allocator may add an allocation, and nothing else.

use regproof_lir::{check_unchanged, text};

const ORIGINAL: &str = r#"
machine m {
  class int size 8
    regs r0 r1
  type half of int size 4
}
function f for m {
  label x = v0
b0:
  v0:int, v1:int(r1), v9:int = "entry" 1, 0.0 temps(int) clobbers(r0)
  "branch" v0 -> b1, b2
b1:
  "jump" -> b2
b2:
  v2:int = phi b0 v0, b1 v1
  "exit" v2
}"#;

/// Edits that split the critical edge from b0 to b2.
const SPLIT: [(&str, &str); 3] = [
    ("b1, b2\n", "b1, b7\nb7:\n  move r0 -> r1\n  \"jump\" -> b2\n"),
    ("phi b0", "phi b7"),
    ("for m {", "for m frame 0 {"),
];

fn compare(edits: &[(&str, &str)]) -> Result<(), String> {
    let edited = edits.iter().fold(String::from(ORIGINAL), |source, (from, to)| {
        assert!(source.contains(from), "{from}");
        source.replacen(from, to, 1)
    });
    let [old, new] = [ORIGINAL, &edited].map(|s| text::parse(s).unwrap().functions.remove(0));
    check_unchanged((&old.machine, &old.body), (&new.machine, &new.body)).map_err(|e| e.message)
}

#[test]
fn an_allocation_and_a_block_on_any_edge_may_be_added() {
    assert_eq!(compare(&[]), Ok(()));
    assert_eq!(compare(&SPLIT), Ok(()));
    assert_eq!(compare(&[("b1, b2", "b5, b2\nb5:\n\"jump\" -> b1")]), Ok(()));
    assert_eq!(compare(&[("b0 v0, b1 v1", "b1 v1, b0 v0"), (" 1,", " 0x1,")]), Ok(()));
}

#[test]
fn no_block_may_be_added_on_an_unsplittable_edge() {
    let old = ORIGINAL.replacen("b1, b2", "b1(unsplittable), b2", 1);
    let new = ORIGINAL.replacen("b1, b2", "b5(unsplittable), b2\nb5:\n\"jump\" -> b1", 1);
    let [old, new] = [old, new].map(|source| text::parse(&source).unwrap().functions.remove(0));
    let verdict = check_unchanged((&old.machine, &old.body), (&new.machine, &new.body));
    assert!(verdict.unwrap_err().message.contains("cannot be split"));
}

#[test]
fn every_other_change_is_found() {
    let cases: &[(&[(&str, &str)], &str)] = &[
        (&[("r0 r1", "r0 r1 r2")], "the machine"),
        (&[("function f", "function g")], "name"),
        (&[("x = v0", "x = v1")], "labels"),
        (&[("b1:", "b1: cold")], "`cold`"),
        (&[("\"entry\"", "\"enter\"")], "opcode"),
        (&[("(r1)", "")], "this operand"),
        (&[("v9:int", "v8:int")], "this operand"),
        (&[("v9:int", "v9:half")], "this operand"),
        (&[("temps(int)", "temps(half)")], "this operand"),
        (&[("\"exit\" v2", "\"exit\" v2(late)")], "this operand"),
        (&[(" temps(int)", "")], "number of operands"),
        (&[(" 1,", " 2,")], "literal"),
        (&[("0.0", "-0.0")], "literal"),
        (&[(" clobbers(r0)", "")], "clobbers"),
        (&[("clobbers(r0)", "clobbers(r0) safepoint")], "safepoint"),
        (&[("clobbers(r0)", "clobbers(r0) constant")], "constant"),
        (&[("\"exit\" v2", "\"exit\" v2\n\"exit\"")], "number of instructions"),
        (&[("b1, b2", "b2, b1")], "this successor"),
        (&[("b1, b2", "b1, b2, b1")], "number of successors"),
        (&[("b1 v1", "b1 v0")], "phi input"),
        (&[("b1 v1", "b1 v1\nv3:int = phi b0 v0, b1 v1")], "number of phis"),
        (&[("v2:int", "v3:int"), ("\" v2", "\" v3")], "this phi differs"),
        (&[("b0:", "b5:\n\"jump\" -> b0\nb0:")], "entry's place"),
        (
            &[("b1:\n  \"jump\" -> b2\n", ""), ("\" v2", "\" v2\nb1:\n\"jump\" -> b2")],
            "out of order",
        ),
        (&[("b1:", "b5:\n\"exit\"\nb1:")], "on no edge"),
    ];
    for (edits, expected) in cases {
        let message = compare(edits).expect_err(expected);
        assert!(message.contains(expected), "{edits:?} gave {message}");
    }
}

#[test]
fn an_added_block_only_jumps() {
    let cases = [
        (("r1\n  \"jump\"", "r1\n  \"trap\""), "only moves"),
        (("r1\n  \"jump\"", "r1\n  \"jump\" v0"), "only moves"),
        (("r1\n  \"jump\"", "r1\n  \"jump\" clobbers(r0)"), "only moves"),
        (("r1\n  \"jump\"", "r1\n  \"jump\"\n  \"jump\""), "only moves"),
        (("b7:", "b7: osr"), "only moves"),
        (("b7:", "b7:\nv5:int = phi b0 v0"), "only moves"),
        (("b7 v0", "b7 v1"), "phi input"),
    ];
    for (edit, expected) in cases {
        let message = compare(&[&SPLIT[..], &[edit]].concat()).expect_err(expected);
        assert!(message.contains(expected), "{edit:?} gave {message}");
    }
}
