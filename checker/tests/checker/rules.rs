//! The rules for what version 2 adds, each broken by one edit to a right allocation.

use crate::toy::Toy;
use regproof_checker::ErrorKind::*;
use regproof_lir::{Move, Point, validate};

const SOURCE: &str = r#"lir 2
machine m {
  class int size 8
    regs r0 r1 r2 r3
    zero rz
    widths 4
    exchanges
  class float size 8
    regs f0 f1
  class flags size 8
    regs cc
    immovable
  type i32 of int size 4
  type ref of int gc
  set order = r0 r1 r2
  set zeros = r3 rz
  cross_moves int float 8
  constant_stores 4 8
  constant_operands
  byte_order little
  upper_bits ignored
}
function f for m frame 16 {
  derived v1 from v0
b0:
  v0:ref@r0, v1:ref@r1, v2:int@r2 = "entry"
  "poll" safepoint(v0@r0, v1@r1 from r0)
  v9:ref(same 0) = "copy" v0(unread)
  v3:i32(part 4), v4:int(undefined) = "high" v2(unread)
  v5:int(insert 0) = "low" v2(unread), v3(unread)
  v6:int@#v6 = "xor" clobbers(cc) constant attrs(zero)
  v7:int@r3 = "lea" v2@r2 attrs(pure)
  move #v7(r2) -> r0
  move #v6 -> r1
  move #v6 -> [0] size 8
  exchange r0, r1
  move r2 -> f0
  "pair" v6@r0, v7(next order)@r1, v6(zeros)@rz, v6(any)@#v6
  v10:flags(any)@cc = "cmp" v2@r2 -> b1(unsplittable)
b1:
  v8:int(given r0)@r0 = "pad"
  "abort" attrs(no_return)
}"#;

#[test]
fn each_edit_breaks_its_rule() {
    assert_eq!(Toy::parse(SOURCE).check(), Ok(()));
    for (old, new, kind) in [
        ("part 4", "part 6", PartShape),
        ("v5:int(insert", "v5:float(insert", PartShape),
        ("\"high\" v2", "\"high\" v0", PartShape),
        ("v2(unread), v3(unread)", "v2(unread)", PartShape),
        ("v4:int(undefined)", "v4:ref(undefined)", PolicyShape),
        ("v4:int(undefined)", "v4:int(undefined, early)", PolicyShape),
        ("\"high\" v2(unread)", "\"high\" v2(unread, late)", PolicyShape),
        ("\"pair\" v6@r0", "\"pair\" v6(late)@r0", PolicyShape),
        ("  v8:int(given", "  \"op\"\n  v8:int(given", PolicyShape),
        (
            "v7:int@r3 = \"lea\" v2@r2 attrs(pure)",
            "v7:int(tied 0)@r3 = \"lea\" v2(unread)",
            TieShape,
        ),
        ("v7:int@r3", "v7:int(tied 0 or 1)@r3", TieShape),
        ("v1 from v0", "v1 from v2", BaseShape),
        ("v1 from v0", "v1 from v1", BaseShape),
        ("\"copy\" v0", "\"copy\" v1", BaseShape),
        ("b1(unsplittable)", "b1", GivenEdge),
        ("\"pad\"", "\"pad\" safepoint live", ArgumentAtSafepoint),
        ("\"pad\"", "\"pad\" attrs(returns_twice)", AttributeShape),
        ("\"pad\"", "\"pad\" attrs(no_return)", AttributeShape),
        ("\"pad\"", "\"pad\" attrs(zero)", AttributeShape),
        ("\"pad\"", "\"pad\" attrs(pure)", AttributeShape),
        ("attrs(no_return)", "attrs(returns_twice, no_call)", AttributeShape),
        ("v2@r2 attrs(pure)", "v2@r2 safepoint attrs(pure)", AttributeShape),
        ("v2@r2 attrs(pure)", "v0@r0 attrs(pure)", AttributeShape),
        ("\"pad\"", "\"pad\" clobbers(r0)", OutputClobbered),
        (" attrs(pure)", "", NotRemakeable),
        ("v7:int@r3", "v7:int@r3, v11:int@r0", NotRemakeable),
        ("#v7(r2)", "#v7(r2, r2)", LocationCount),
        ("#v7(r2)", "#v7(f0)", Policy),
        ("#v7(r2) -> r0", "#v7(r2) -> [0]", Policy),
        ("#v7(r2) -> r0", "#v7(r2) -> r0 size 8", MoveSize),
        ("#v7(r2) -> r0", "#v7(r2) -> r0, r2 -> r3", NotAlone),
        ("#v6 -> r1", "#v6 -> r1, r2 -> r3", NotAlone),
        ("[0] size 8", "[0] size 4", MoveSize),
        ("r2 -> f0", "r2 -> f0 size 4", MoveSize),
        ("r2 -> f0", "r2 -> rz", MoveEnds),
        ("r2 -> f0", "cc -> [8]", Immovable),
        ("(any)@cc", "(any)@[8]", Immovable),
        ("exchange r0, r1", "exchange f0, f1", Exchange),
        ("exchange r0, r1", "exchange r0, f1", Exchange),
        ("(next order)@r1", "(next order)@r2", NotConsecutive),
        ("v6(zeros)@rz", "v6@rz", Policy),
        ("v7:int@r3", "v7:int(zeros)@rz", Policy),
        ("  constant_operands\n", "", Policy),
        ("\"high\" v2(unread)", "\"high\" v2(unread)@r2", Policy),
        (" from r0)", ")", RootBase),
        ("(v0@r0,", "(v0@r0 from r0,", RootBase),
        ("v0@r0, v1@r1 from r0", "v1@r1 from r0", MissingRoot),
    ] {
        assert!(SOURCE.contains(old), "{old}");
        let toy = Toy::parse(&SOURCE.replacen(old, new, 1));
        let error = toy.check().expect_err(new);
        assert_eq!(error.kind(), kind, "{new}: {error}");
        assert!(
            !error.is_malformed_function() || validate(&toy.machine, &toy.function).is_err(),
            "{new}"
        );
    }
}

#[test]
fn half_an_exchange_is_none() {
    let mut toy = Toy::parse(SOURCE);
    let [half, _] = Move::exchange(toy.reg("r2"), toy.reg("r3"));
    toy.allocation.push_move(Point::Before(crate::toy::inst(10)), half);
    assert_eq!(toy.check().unwrap_err().kind(), Exchange);
}
