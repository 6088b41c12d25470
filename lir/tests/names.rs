//! Names in quotes, and the version that a file is printed in.

use regproof_lir::isa::Op;
use regproof_lir::text::{self, Item, Version};
use regproof_lir::*;

const NAMES: [&str; 20] = [
    "_ZN3foo3barE$LT$",
    "?f@@YAXXZ",
    "Vec<T>::push",
    "<impl Display for T>::fmt",
    "wasm-function[12]",
    "$t0",
    "a b",
    "",
    "\"",
    "\\",
    "a\\\"b;{}",
    "\n}\r\t\0\u{7f}",
    "größe\u{2192}",
    "\u{feff}",
    "any",
    "early",
    "v1",
    "temps",
    "12",
    "inf",
];

/// A machine and an allocated function that have `name` in each place where a name can stand.
fn named(name: &str, reserved_instead: bool) -> (Machine, Body, Allocation) {
    let mut m = MachineBuilder::new(name);
    let class = m.class(name, 8).unwrap();
    let ty = m.ty(&format!("{name}{name}."), class, Some(4), None).unwrap();
    let other = format!("{name}.");
    let [first, second] = if reserved_instead { [&*other, name] } else { [name, &*other] };
    let reg = m.reg(class, first, RegKind::Saved).unwrap();
    let reserved = m.reg(class, second, RegKind::Reserved).unwrap();
    let part = m.reg(class, "part", RegKind::Saved).unwrap();
    let set = m.set(&format!(".{name}."), &[reg]).unwrap();
    m.overlap(reg, &[part]).unwrap();
    let machine = m.finish();

    let mut f = FunctionBuilder::new(&machine, name);
    let (block, value) = (f.block(), f.value(machine.class_type(class)));
    f.label(name, value);
    f.inst(block, "op")
        .output(value)
        .with(Policy::Fixed(reg))
        .at(reg)
        .literal(Literal::Reg(reserved));
    f.push_move(block, Move::new(reg, reg));
    let inst = f.inst(block, "op").input(value).with(Policy::Subset(set)).at(reg).temp(ty).at(part);
    inst.clobber(reg).clobber(set).safepoint(Safepoint::RootsAndLive).live(RegSet::of(reg));
    let (body, mut allocation) = f.finish_allocated(0).unwrap();
    allocation.prologue_mut().saved = Some(RegSet::of(reg));
    (machine, body, allocation)
}

#[test]
fn any_text_may_stand_wherever_a_name_does() {
    for (name, reserved) in NAMES.into_iter().flat_map(|name| [(name, false), (name, true)]) {
        let (machine, body, allocation) = named(name, reserved);
        let printed = text::print(&machine, &body, Some(&allocation));
        let module = text::parse(&printed).unwrap_or_else(|error| panic!("{error}\n{printed}"));
        let unit = &module.functions[0];
        assert_eq!(*unit.machine, machine, "{printed}");
        assert_eq!(check_unchanged((&machine, &body), (&unit.machine, &unit.body)), Ok(()));
        assert_eq!(unit.allocation, Some(allocation), "{printed}");
    }
}

#[test]
fn a_callee_may_have_any_name() {
    let machine = Machine::builtin("x64").unwrap();
    for name in NAMES {
        let mut f = FunctionBuilder::new(&machine, "f");
        let block = f.block();
        f.inst(block, Op::Call).function(name);
        f.inst(block, Op::Return);
        let printed = text::print(&machine, &f.finish().unwrap(), None);
        let body = &text::parse(&printed).unwrap().functions[0].body;
        assert_eq!(body.named_function(Inst::new(0)), Some(name));
        assert_eq!(printed.starts_with("lir 2"), printed.contains("call \""), "{printed}");
    }
}

#[test]
fn a_bare_name_that_needs_quotes_is_told_so() {
    let function = |line: &str| format!("function f for x64 {{\n{line}\n}}");
    let cases = [
        ("function Vec<T>::push for x64 {\n}".into(), "`Vec<T>::push` has `<`"),
        ("function wasm-function[12] for x64 frame 0 {\n}".into(), "`wasm-function[12]` has `-`"),
        ("function <impl A for B>::f for x64 {\n}".into(), "`<impl A for B>::f` has `<`"),
        ("function f(int, char) for x64 {\n}".into(), "`f(int, char)` has `(`"),
        ("function f for x86-64 {\n}".into(), "`x86-64` has `-`"),
        ("machine mips {\nclass int size 4\nregs $t0 $t1\n}".into(), "`$t0` has `$`"),
        (function("b0:\nv0:int@$t0 = \"op\"").replace("x64", "x64 frame 0"), "`$t0` has `$`"),
        (function("b0:\nv0:Vec<u8> = \"op\""), "`Vec<u8>` has `<`"),
        (function("b0:\ncall a::b, 1"), "`a::b` has `:`"),
        (function("b0:\ncall ?f@@YAXXZ"), "`?f@@YAXXZ` has `?`"),
        (function("label x' = v0"), "`x'` has `'`"),
    ];
    for (source, cause) in cases {
        let message = text::parse(&source).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("double quotes"), "{message}");
    }
}

#[test]
fn a_bad_quoted_name_is_explained() {
    let cases = [
        ("\"a", "no closing quote"),
        (r#""a\q""#, "starts one of"),
        (r#""\u{d800}""#, "starts one of"),
    ];
    for (name, cause) in cases {
        let error = text::parse(&format!("function {name} for x64 {{\n}}")).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn a_function_with_a_bad_name_spares_the_others() {
    let source = ["a", "b::c", "d"]
        .map(|name| format!("function {name} for x64 {{\nb0:\n\"ret\"\n}}\n"))
        .concat();
    let items = text::outline(&source).unwrap();
    let read = items.iter().map(|item| match item {
        Item::Function(function) => (function.name(), function.parse().is_ok()),
        Item::Machine(_) => unreachable!(),
    });
    assert!(read.eq([("a", true), ("b::c", false), ("d", true)]));
}

#[test]
fn a_file_is_printed_in_the_lowest_version_that_can_say_it() {
    let plain = "machine m {\nclass int size 8\nregs r0 any\n}\nfunction f for m frame 0 {\nb0:\nv0:int@r0 = \"op\"\n}";
    let cases = [
        ("", "", "", Version::One),
        ("lir 2\n", "function f", "function \"f\"", Version::One),
        ("lir 1\n", "any\n", "any\ntype i32 of int size 4\n", Version::One),
        (
            "",
            "any\n",
            "any\ntype i32 of int size 4\nbyte_order little\nupper_bits ignored\n",
            Version::One,
        ),
        ("", "any\n", "any\ntype i32 of int size 4\n", Version::Two),
        ("", "any\n", "any\nwidths 4\nbyte_order little\n", Version::Two),
        ("", "any\n", "any\nbyte_order big\n", Version::Two),
        ("lir 1\n", "any\n", "any\nhome_space 32\n", Version::Two),
        ("lir 1\n", "any\n", "any\nargument_align 8\n", Version::Two),
        ("lir 1\n", "function f", "function \"f g\"", Version::Two),
        ("lir 1\n", "int@", "int(\"any\")@", Version::Two),
        ("lir 1\n", "frame 0", "frame 0 saved() outgoing 8 align 4", Version::Two),
    ];
    for (head, old, new, version) in cases {
        let source = format!("{head}{}", plain.replacen(old, new, 1));
        let unit = &text::parse(&source).unwrap().functions[0];
        let printed = text::print(&unit.machine, &unit.body, unit.allocation.as_ref());
        assert!(printed.starts_with(version.line()), "{printed}");
        assert!(version == Version::Two || !printed.contains("byte_order"), "{printed}");
        let again = &text::parse(&printed).unwrap().functions[0];
        assert_eq!(again.allocation, unit.allocation);
        assert!(version == Version::One || again.machine == unit.machine, "{printed}");
    }
}
