//! The constraints that executable opcodes are given, and the ones that they refuse.

use regproof_lir::isa::{self, Clobbers, Cond, Count, Flow, Guard, Kind, Op, Place, Port, Target};
use regproof_lir::{FunctionBuilder, Input, Inst, Machine, Safepoint, Value, text};

const ENTRY: &str = "v0:i64, v1:i64, v2:i32, v3:f64, v4:ref, v5:boxed, v6:v128 = entry";

/// A function whose fourth line is `line`.
fn around(line: &str) -> String {
    format!("function f for x64 {{\nb0:\n  {ENTRY}\n  {line}\n  return\n}}\n")
}

fn reprint(source: &str) -> String {
    let unit = text::parse(source).unwrap_or_else(|e| panic!("{e}\n{source}")).functions.remove(0);
    text::print(&unit.machine, &unit.body, None)
}

#[test]
fn constraints_are_supplied_and_read_back() {
    for (short, full) in [
        ("v9:i64 = add v0, v1", "v9:i64(tied 0) = add v0, v1(any)"),
        ("v9:i64 = add v0(rsi), v1(stack)", "v9:i64(tied 0) = add v0(rsi), v1(stack)"),
        ("v9:i32 = and v2, 0xffffff00", "v9:i32(tied 0) = and v2, 0xffffff00"),
        ("v9:i64 = shl v0, v1", "v9:i64(tied 0) = shl v0, v1(rcx)"),
        ("v9:i64 = rem v0, v1", "v9:i64(rdx, early) = rem v0(rax), v1(any) clobbers(rax)"),
        ("v9:f32 = const 2.5", "v9:f32 = const 2.5 constant"),
        ("v9:ref = copy v4", "v9:ref(same 0) = copy v4(any)"),
        ("v9:ref = clone v4", "v9:ref = clone v4(any) temps(ref) safepoint live"),
        ("poll safepoint", "poll safepoint live"),
        (
            "v9:i64 = add.checked v0, v1, g snapshot(v0(recovered), v4)",
            "v9:i64(tied 0) = add.checked v0, v1(any, late), g snapshot(v0(recovered), v4)",
        ),
        (
            "v9:i64 = pow v0, v1, g snapshot(v4)",
            "v9:i64(rax) = pow v0(rdi), v1(rsi), g clobbers(volatile) snapshot(v4(early))",
        ),
        (
            "v9:f64 = call g, v0, v3, v0, v0, v0, v0, v0, v2, v4",
            "v9:f64(xmm0) = call g, v0(rdi), v3(xmm0), v0(rsi), v0(rdx), v0(rcx), v0(r8), v0(r9), \
             v2(out[0]), v4(out[8]) clobbers(volatile) safepoint",
        ),
    ] {
        let printed = reprint(&around(short));
        assert!(printed.contains(&format!("\n  {full}\n")), "{printed}");
        assert_eq!(reprint(&printed), printed);
    }
}

#[test]
fn contradictions_are_refused_where_they_stand() {
    for (line, column, cause) in [
        ("v9:i64(rax) = add v0, v1", 3, "needs the policy `tied 0` for v9"),
        ("v9:i64 = shl v0, v1(rdx)", 20, "needs the policy `rcx` for v1"),
        ("v9:i64 = add v0(any), v1", 16, "needs the policy `reg` for v0"),
        ("v9:i64 = add v0, v1(late)", 20, "does not read v1 late"),
        ("v9:i64(early) = add v0, v1", 3, "does not write v9 early"),
        ("v9:i64 = add v0, v2", 20, "needs i64 here, but v2 is i32"),
        ("v9:f64 = add v3, v3", 16, "needs i32 or i64 here"),
        ("v9:i32 = add v0, v1", 3, "needs i64 here, but v9 is i32"),
        ("v9:i64 = add v0", 3, "has 2 inputs, not 1"),
        ("add v0, v1", 3, "has 1 output, not 0"),
        ("v9:i64 = add 1, v0", 3, "needs a value as input 0"),
        ("v9:i64 = add v0, 0x80000000", 3, "an integer from -2147483648 to 2147483647"),
        ("v9:i64 = add v0, v1, g", 3, "takes no name"),
        ("v9:i32 = lane v6, 4", 3, "from 0 to 3"),
        ("v9:i32 = lane v6, v2", 21, "takes a literal up to 3"),
        ("v9:i32 = const 0x100000000", 3, "one literal that fits i32"),
        ("v9:ref = const 0", 3, "one literal that fits ref"),
        ("v9:i32 = set.lt v4, v4", 3, "cannot compare ref by `lt`"),
        ("v9:i32 = set v0, v1", 12, "needs a condition"),
        ("v9:i64 = add v0, v1 temps(i64)", 29, "has no temp"),
        ("v9:i64 = div v0, v1 temps(i64(rcx))", 29, "needs the policy `rdx` for its temp"),
        ("v9:i64 = div v0, v1 temps(f64)", 29, "needs a temp of type `i64`"),
        ("v9:i64 = div v0, v1 temps(i64, i64)", 34, "only one temp"),
        ("call g clobbers(rax)", 10, "clobbers exactly"),
        ("call g safepoint live", 10, "lists no `live` registers"),
        ("call v0", 3, "needs the name of a function"),
        ("v9:i64 = neg v0 safepoint", 19, "is not a safepoint"),
        ("v9:ref = null constant", 3, "is not `constant`"),
        ("v9:i64 = neg v0 snapshot(v1)", 28, "is no guard"),
        ("guard.eq v0, v1 snapshot(v1)", 3, "needs the name of a function"),
        ("v9:i64 = mul.checked v0, 3, g snapshot(v0(recovered))", 42, "cannot be undone"),
        ("v9:i64 = add.checked v0, v1, g snapshot(v1(recovered))", 43, "only its input 0"),
        ("v9:i64 = add.checked v0, v1, g snapshot(v1(early))", 43, "no entry is `early`"),
        ("cmp.lt v0, v1", 3, "just before a `branch`"),
        ("v9:i64 = entry", 3, "must be the first instruction"),
        ("return", 3, "must be the last"),
    ] {
        let error = text::parse(&around(line)).expect_err(line).to_string();
        assert!(error.starts_with(&format!("4:{column}: ")) && error.contains(cause), "{error}");
    }
}

#[test]
fn blocks_end_as_their_terminators_say() {
    for (end, cause) in [
        ("poll", "cannot end a block"),
        ("jump", "has 1 successor, not 0"),
        ("branch -> b1, b1", "or a `cmp` just before it"),
        ("switch v0", "at least one successor"),
        ("return v0, v1", "at most 1 input"),
    ] {
        let source = format!("function f for x64 {{\nb0:\n{ENTRY}\n{end}\nb1:\nreturn\n}}");
        let error = text::parse(&source).expect_err(end).to_string();
        assert!(error.starts_with("4:1: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_machine_without_a_register_passes_on_the_stack_or_is_refused() {
    let machine = "machine x64 {\nclass int size 8\nregs rcx rsi\n}\n";
    let source =
        |line| format!("{machine}function f for x64 {{\nb0:\nv0:int, v1:int = entry\n{line}\n}}\n");
    let printed = reprint(&source("return v0"));
    assert!(printed.contains("v0:int(arg[0]), v1:int(rsi) = entry\n  return v0(rcx)"), "{printed}");
    let error = text::parse(&source("v2:int = div v0, v1\nreturn v2")).unwrap_err();
    assert_eq!(error.to_string(), "8:1: `div` needs `rax` to be allocatable in class `int`");
    let error =
        text::parse("function f for riscv64 {\nb0:\nv0:int = entry\nreturn\n}").unwrap_err();
    assert!(error.message().contains("x86-64's general registers"), "{error}");
}

#[test]
fn a_body_decodes_only_for_its_own_machine() {
    let unit = text::parse(&around("call g, v0")).unwrap().functions.remove(0);
    let call = isa::decode(&Target::new(&unit.machine), &unit.body, Inst::new(1)).unwrap();
    assert_eq!((call.op, call.function.as_deref()), (Op::Call, Some("g")));
    let windows = Machine::builtin("x64_windows").unwrap();
    assert!(isa::decode(&Target::new(&windows), &unit.body, Inst::new(1)).is_err());
}

#[test]
fn a_constant_that_is_written_as_an_integer_keeps_its_sign() {
    let most = u128::MAX.to_string();
    for (kind, number, bits) in [
        (Kind::F64, "-0", Some((-0f64).to_bits().into())),
        (Kind::F32, &f32::MAX.to_string(), Some(f32::MAX.to_bits().into())),
        (Kind::F32, &f32::MIN.to_string(), Some(f32::MIN.to_bits().into())),
        (Kind::I32, "-0", Some(0)),
        (Kind::V128, &most, Some(u128::MAX)),
        (Kind::I64, &most, None),
    ] {
        let read = text::parse(&around(&format!("v9:{kind} = const {number}")));
        let found =
            read.ok().map(|module| match module.functions[0].body.inputs(Inst::new(1)).next() {
                Some(Input::Literal(literal)) => kind.bits_of(literal).unwrap(),
                other => panic!("{other:?}"),
            });
        assert_eq!(found, bits, "{kind} {number}");
    }
}

#[test]
fn the_builder_refuses_what_text_could_not_say() {
    let machine = Machine::builtin("x64").unwrap();
    let error = |add: &dyn Fn(&mut FunctionBuilder, _)| {
        let mut f = FunctionBuilder::new(&machine, "f");
        let block = f.block();
        add(&mut f, block);
        f.inst(block, Op::Return);
        f.finish().unwrap_err().to_string()
    };
    assert!(error(&|f, b| _ = f.inst(b, Op::Print).input(Value::new(7))).contains("not declared"));
    assert!(error(&|f, b| _ = f.inst(b, (Op::Poll, Cond::Eq))).contains("takes no condition"));
}

#[test]
fn every_opcode_reads_as_itself() {
    for &op in Op::ALL {
        let (suffix, cond) =
            if op.spec().conditional { (".ule", Some(Cond::Ule)) } else { ("", None) };
        assert_eq!(Op::parse(&format!("{}{suffix}", op.spec().name)), Some((op, cond)));
    }
}

fn port(port: Port) -> String {
    let kinds = port.kinds.map_or("T".into(), |kinds| names(kinds, "/"));
    let register = |gpr| format!("r{gpr:?}").to_lowercase();
    let place = match port.place {
        Place::Immediate(most) => return format!("0..{most}"),
        Place::Reg => String::new(),
        Place::Fixed(gpr) => format!("({})", register(gpr)),
        Place::EarlyFixed(gpr) => format!("({}, early)", register(gpr)),
        Place::Tied(input) => format!("(tied {input})"),
        Place::Same => "(same 0)".into(),
        other => format!("({other:?})").to_lowercase(),
    };
    let count = match port.count {
        Count::Optional => "?",
        Count::Many => "...",
        _ => "",
    };
    format!("{kinds}{place}{}{count}", if port.literal { "#" } else { "" })
}

fn names(kinds: &[Kind], separator: &str) -> String {
    let names = kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(separator);
    if kinds == Kind::ALL { "all".into() } else { names }
}

fn row(op: Op) -> String {
    let spec = op.spec();
    let inputs: Vec<_> = spec.inputs.iter().map(|&input| port(input)).collect();
    let register = |gpr| format!("r{gpr:?}").to_lowercase();
    let parts = [
        (spec.output.count != Count::Zero).then(|| port(spec.output) + " ="),
        Some(format!("{}{}", spec.name, if spec.conditional { ".CC" } else { "" })),
        (!inputs.is_empty()).then(|| inputs.join(", ")),
        spec.temp.map(|place| match place {
            Place::Fixed(gpr) => format!("temps({})", register(gpr)),
            _ => "temps(reg)".into(),
        }),
        match spec.clobbers {
            Clobbers::None => None,
            Clobbers::One(gpr) => Some(format!("clobbers({})", register(gpr))),
            _ => Some("clobbers(volatile)".into()),
        },
        (spec.safepoint != Safepoint::No).then(|| "safepoint".into()),
        (spec.safepoint == Safepoint::RootsAndLive).then(|| "live".into()),
    ];
    let is_guard = spec.guard != Guard::No;
    let effects = [
        (is_guard, "guard"),
        (spec.reads && !is_guard, "reads"),
        (spec.writes && !is_guard, "writes"),
        (spec.may_trap && !is_guard, "traps"),
        (spec.safepoint != Safepoint::No, "collects"),
        (spec.pinned, "stays in place"),
        (spec.flow != Flow::Next, "ends a block"),
    ];
    let effects: Vec<_> = effects.iter().filter(|(has, _)| *has).map(|&(_, name)| name).collect();
    assert_eq!(effects.is_empty(), spec.is_pure());
    let form = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    format!(
        "| `{form}` | {} | {} | {} |\n",
        names(spec.over, ", "),
        effects.join(", "),
        op.summary()
    )
}

#[test]
fn the_reference_has_the_table_and_a_valid_example() {
    let page = include_str!("../../docs/instructions.md");
    let table: String = Op::ALL.iter().map(|&op| row(op)).collect();
    assert!(page.contains(&format!("|---|\n{table}\n")), "the rows should be:\n{table}");
    let mut examples =
        page.split("```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap().1);
    let (function, printed) = (examples.next().unwrap(), examples.next().unwrap());
    assert!(reprint(function).contains(printed.trim()));
}
