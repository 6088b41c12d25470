//! What holds of all the passes together.

use crate::{keeps, optimized, parse, print, turns};
use regproof_lir::{Function, Inst, Opcode, text};
use regproof_opt::{Error, Options, Pass, optimize};

#[test]
fn names_spellings_and_marks_are_kept() {
    keeps(
        Pass::PIPELINE,
        "label x = v70 | b0: | v70:i64 = entry | v4294967295:i64 = xor v70, 0xff | jump -> b9 |
         b9: cold freq 0.5 | \"op\" rsp, v4294967295(rbx, late), 1e3 clobbers(volatile) safepoint | return",
    );
}

#[test]
fn a_new_number_is_free_even_after_the_highest() {
    turns(
        &[Pass::Simplify, Pass::Dce],
        "v0:i64 = entry | v4294967295:boxed = box v0 | v2:i64 = unbox v4294967295 | return v2",
        "v0:i64 = entry | v1:i64 = shl v0, 1 | v2:i64 = sar v1, 1 | return v2",
    );
}

#[test]
fn a_label_follows_a_replaced_value() {
    turns(
        Pass::PIPELINE,
        "label a = v2 | label b = v3 | b0: | v0:i64 = entry | v1:i64 = not v0 | v2:i64 = not v0 |
         v3:i64 = add v2, 0 | print v1 | return v3",
        "label a = v1 | label b = v1 | b0: | v0:i64 = entry | v1:i64 = not v0 | print v1 | return v1",
    );
}

#[test]
fn phis_of_an_opaque_function_are_simplified_on_any_machine() {
    let function = |phis: &str, used: &str| {
        format!(
            "function f for arm32 {{ | b0: | v0:double = \"invoke\" -> b1 | b1: | {phis} |
             v3:double(tied 0) = \"op\" {used} snapshot({used}(recovered)) -> b1 | }}"
        )
    };
    let phis = "v1:double = phi b0 v0, b1 v1 | v2:double = phi b0 v0, b1 v3";
    turns(Pass::PIPELINE, &function(phis, "v1"), &function("", "v0"));
}

#[test]
fn unreachable_code_may_use_itself() {
    let unit =
        parse("trap | b1: | v1:i64 = add v1, 1 | v2:i64 = neg v2 | \"op\" v1, v2 | jump -> b1");
    assert_eq!(optimized(Pass::PIPELINE, &unit), print(&unit));
}

#[test]
fn an_invalid_function_is_refused() {
    let unit = parse("v0:i64 = add v0, 1 | return v0");
    assert!(matches!(optimize(&unit.machine, &unit.body, &Options::new()), Err(Error::Invalid(_))));
}

fn every_opaque_instruction_is_kept(source: &str) {
    let opaque = |body: &regproof_lir::Body| -> Vec<String> {
        let opcodes = (0..body.num_insts() as u32).map(|inst| body.opcode(Inst::new(inst)));
        opcodes.filter(|it| matches!(it, Opcode::Opaque(_))).map(|it| format!("{it:?}")).collect()
    };
    for unit in text::parse(source).unwrap().functions.iter().take(500) {
        let body = optimize(&unit.machine, &unit.body, &Options::new()).unwrap();
        assert_eq!(opaque(&body), opaque(&unit.body));
    }
}

#[test]
fn lua_keeps_every_opaque_instruction() {
    let lua = regproof_samples::read(&regproof_samples::checkout().join("examples/lua.lir"));
    every_opaque_instruction_is_kept(&lua.unwrap());
}

#[test]
#[ignore = "needs ../shared"]
fn cranelifts_constraint_cases_keep_every_opaque_instruction() {
    every_opaque_instruction_is_kept(&regproof_samples::shared("cases/constraints-x64.lir.xz"));
}

#[test]
fn a_function_that_says_what_the_passes_do_not_know_is_left_as_it_is() {
    // Each has a redundant phi, which the passes remove from the first.
    let function = |head: &str, ty: &str, inst: &str, edge: &str| {
        format!(
            "lir 2 | machine m {{ | class int size 8 | regs r0 r1 | class flags size 4 | regs cc \
             | immovable | type ref of int gc | }} | function f for m {{ | {head} | b0: \
             | v0:{ty}, v1:ref, v2:ref(stack) = \"entry\" | {inst} | \"jump\" -> b1{edge} | b1: \
             | v3:{ty} = phi b0 v0 | \"return\" v3 | }}"
        )
    };
    assert!(
        !crate::optimized(Pass::PIPELINE, &crate::parse(&function("", "int", "", "")))
            .contains("phi")
    );
    for source in [
        function("hint v0 = r1", "int", "", ""),
        function("derived v2 from v1", "int", "", ""),
        function("", "flags", "", ""),
        function("", "int", "", "(unsplittable)"),
        function("", "int", "\"setjmp\" attrs(returns_twice)", ""),
        function("", "int", "v4:int(undefined) = \"undef\"", ""),
    ] {
        crate::keeps(Pass::PIPELINE, &source);
    }
}
