//! What version 2 adds to machines, functions and allocations, in text and in memory.

use regproof_lir::text::{self, Version};
use regproof_lir::{FlatFunction, Machine, MachineBuilder, Policy, Reg, check_unchanged};

const EVERYTHING: &str = r#"lir 2

machine m {
  class int size 8
    regs r0 r1 r2
    zero rz
    widths 4
    zeroes 4
    exchanges
  class half size 4
    regs h0 h1
    keeps 4
  class flags size 1
    regs cc
    immovable
  type ref of int gc
  set order = r0 r1 r2 r0
  overlap r0 = h0 h1
  overlap_order low_to_high
  cross_moves int half 4
  constant_stores 4 8
  constant_operands
  slot_align 4
  aligned_operands
  byte_order little
}

function f for m frame 8 {
  derived v1 from v0
  hint v2 = r1
b0:
  v0:ref@r0, v1:ref@r1, v2:int(undefined) = "entry"
  v3:half(part 4), v4:int(insert 0) = "copy" v2(unread), v3(unread) attrs(no_call)
  v5:int@#v5 = "xor" clobbers(cc) constant attrs(zero)
  v6:int(tied 0 or 1)@r2 = "add" v4@r2, v5(next order)@r0 attrs(pure, no_call)
  move #v6(r2, [0]) -> r1
  exchange r0, r1
  v7:int(tied 0 any)@[0] = "setjmp" v6(any)@[0] safepoint(v1@r1 from r0) attrs(returns_twice) -> b1(unsplittable)
b1:
  v8:int(given r0)@r0 = "abort" attrs(no_return)
}
"#;

fn printed(source: &str) -> String {
    let unit = &text::parse(source).unwrap().functions[0];
    text::print(&unit.machine, &unit.body, unit.allocation.as_ref())
}

#[test]
fn everything_is_printed_as_it_was_read() {
    assert_eq!(printed(EVERYTHING), EVERYTHING);
    let unit = &text::parse(EVERYTHING).unwrap().functions[0];
    let flat = FlatFunction::copy_of(&unit.body);
    let dumped = text::dump(&unit.machine, "f", &flat, &(), unit.allocation.as_ref()).unwrap();
    let again = &text::parse(&dumped).unwrap().functions[0];
    assert_eq!(again.allocation, unit.allocation);
    let copy = FlatFunction::copy_of(&again.body);
    assert_eq!((&copy.blocks, copy.bases.len(), copy.hints.len()), (&flat.blocks, 1, 1));
    assert!(copy.insts.iter().zip(&flat.insts).all(|(a, b)| a.attributes == b.attributes));
}

#[test]
fn an_allocator_may_change_none_of_it() {
    let original = &text::parse(EVERYTHING).unwrap().functions[0];
    for (old, new) in [
        ("derived v1 from v0", ""),
        ("hint v2 = r1", "hint v2 = r2"),
        ("(unsplittable)", ""),
        ("pure, ", ""),
        ("tied 0 or 1", "tied 0"),
        ("    immovable\n", ""),
    ] {
        let changed = &text::parse(&EVERYTHING.replace(old, new)).unwrap().functions[0];
        let verdict =
            check_unchanged((&original.machine, &original.body), (&changed.machine, &changed.body));
        assert!(verdict.is_err(), "{old}");
    }
}

#[test]
fn a_built_in_machine_needs_version_2_only_where_its_abilities_are_used() {
    for (line, version) in [
        ("move rdi -> [8]", Version::One),
        ("move xmm0 -> [8]", Version::Two),
        ("move rdi -> xmm0 size 8", Version::Two),
        ("move #v0 -> [0] size 8", Version::Two),
        ("\"use\" v0(any)@#v0", Version::Two),
        ("\"use\" attrs(no_call)", Version::Two),
        ("exchange rax, rcx", Version::Two),
    ] {
        let source = format!(
            "function f for x64 frame 32 {{\nb0:\nv0:int@#v0 = \"one\" constant\n{line}\n\"return\"\n}}"
        );
        let printed = printed(&source);
        assert!(printed.starts_with(version.line()), "{printed}");
        assert_eq!(printed.contains("cross_moves"), version == Version::Two);
    }
}

#[test]
fn version_1_may_use_the_new_words_as_names() {
    let source = "machine m {\nclass int size 8\nregs undefined part next\nreserved attrs\n}
        function f for m {\nb0:\nv0:int(undefined), v1:int(part), v2:int(next) = \"op\" attrs\n}";
    for (version, is_register) in [("lir 1", true), ("", true), ("lir 2", false)] {
        let unit = &text::parse(&format!("{version}\n{source}")).unwrap().functions[0];
        let operands = &FlatFunction::copy_of(&unit.body).insts[0].operands;
        let fixed = [0, 1, 2].map(|at| operands[at].policy() == Policy::Fixed(Reg::new(at as u8)));
        assert_eq!(fixed, [is_register, true, true]);
    }
}

#[test]
fn bad_text_is_refused_with_its_cause() {
    for (old, new, cause) in [
        ("attrs(zero)", "attrs(nought)", "`pure`, `zero`"),
        ("tied 0 or 1", "tied 256 or 1", "at most 255"),
        ("next order", "next r0", "has no set"),
        ("given r0", "given order", "has no register"),
        ("part 4", "part", "an offset"),
        ("hint v2 = r1", "hint v2 = r1\nhint v2 = r0", "has a hint already"),
        ("exchange r0, r1", "exchange r0, [0]", "a register"),
        ("overlap r0 = h0 h1", "overlap h0 = r0", "more bytes than it has"),
        ("keeps 4", "keeps 4\nzeroes 4", "both zero and keep"),
        ("cross_moves int half 4", "cross_moves int half 8", "more than the 4 bytes"),
    ] {
        let error = text::parse(&EVERYTHING.replace(old, new)).unwrap_err().to_string();
        assert!(error.contains(cause), "{new}: {error}");
    }
}

#[test]
fn registers_are_laid_out_in_units() {
    let describe = |machine: &Machine, name| {
        let reg = machine.reg_named(name).unwrap();
        let unit = |unit| format!("{}:{}", machine.reg_name(unit), machine.unit_size(unit));
        let rest: Vec<_> = machine.rest_units(reg).iter().map(unit).collect();
        format!(
            "{} | {}",
            machine.units(reg).map(unit).collect::<Vec<_>>().join(" "),
            rest.join(" ")
        )
    };
    let (aarch64, arm32) =
        (Machine::builtin("aarch64").unwrap(), Machine::builtin("arm32").unwrap());
    assert_eq!(describe(&aarch64, "q8"), "d8:8 q8:8 | ");
    assert_eq!(describe(&aarch64, "d8"), "d8:8 | q8:8");
    assert_eq!(describe(&aarch64, "q8.hi"), " | q8:8");
    assert_eq!(describe(&arm32, "q1"), "s4:4 s5:4 s6:4 s7:4 | ");
    assert_eq!(describe(&arm32, "s5"), "s5:4 | ");

    let (d16, s0) = (arm32.reg_named("d16").unwrap(), arm32.reg_named("s0").unwrap());
    let mut builder = MachineBuilder::from(arm32);
    builder.overlap(d16, &[s0]).unwrap();
    assert_eq!(describe(builder.machine(), "s5"), "s5:4 | d2:8 q1:16");
}
