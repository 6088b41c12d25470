//! Every opcode that computes, in every signature that the table gives it, at edge values.
#![allow(unsafe_code, reason = "checked code is called in this process, which is much faster")]

use crate::File;
use regproof_exec::program::{Datum, Limits, MEMORY_BYTES, Native, Outcome};
use regproof_lir::isa::{Cond, Count, Flow, Kind, Op, Place, Port};

/// These take or give objects, or shape control, and are tested by whole programs.
const ELSEWHERE: &[Op] = &[
    Op::Entry,
    Op::Const,
    Op::Null,
    Op::New,
    Op::Clone,
    Op::Length,
    Op::Get,
    Op::Put,
    Op::Field,
    Op::Read,
    Op::Write,
    Op::Poll,
    Op::Collect,
    Op::Call,
    Op::Jump,
    Op::Return,
    Op::Trap,
];

fn edges(kind: Kind) -> Vec<Datum> {
    let end = MEMORY_BYTES as i64;
    let floats = [0.0, -0.0, 1.5, -2.5, 1e-45, 2147483647.0, -2147483648.5, 2f64.powi(63), 1e300];
    let floats = floats.into_iter().chain([f64::INFINITY, f64::NEG_INFINITY, -f64::NAN]);
    match kind {
        Kind::I32 => {
            [0, 1, -1, 2, 31, 32, 0x8080, 0x7fa0_0001, i32::MIN, i32::MAX].map(Datum::I32).into()
        }
        Kind::I64 => [
            0,
            1,
            -1,
            63,
            64,
            end - 16,
            end - 8,
            end - 4,
            end - 1,
            end,
            1 << 32,
            i64::MIN,
            i64::MAX,
        ]
        .into_iter()
        // Rounding this to a double and then to a single would be wrong.
        .chain([(1 << 60) + (1 << 36) + 1])
        .map(Datum::I64)
        .collect(),
        Kind::F32 => floats.map(|x| Datum::F32(x as f32)).collect(),
        Kind::F64 => floats.map(Datum::F64).collect(),
        Kind::V128 => {
            [0, u128::MAX, 0x8000_0000_7fff_ffff_ffff_ffff_0001_8003, 0x1234_5678_9abc_def1 << 61]
                .map(Datum::V128)
                .into()
        }
        Kind::Boxed => {
            vec![Datum::Null, Datum::Boxed(0), Datum::Boxed(-1), Datum::Boxed(i64::MIN >> 1)]
        }
        Kind::Ref => vec![Datum::Null],
        Kind::Interior => Vec::new(),
        kind => unreachable!("{kind:?} has no samples"),
    }
}

/// Every list that takes one item from each of `choices`.
fn product<T: Clone>(choices: impl IntoIterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    choices.into_iter().fold(vec![Vec::new()], |lists, items| {
        lists
            .iter()
            .flat_map(|list| {
                items.iter().map(|item| [&list[..], std::slice::from_ref(item)].concat())
            })
            .collect()
    })
}

/// The ways to write input number `at`: in a register, in memory, or as a literal.
fn forms(at: usize, port: Port, kind: Kind) -> Vec<String> {
    let mut forms = match port.place {
        Place::Immediate(most) => {
            return [0, most / 3, most - 1, most].map(|n| n.to_string()).into();
        }
        Place::Any => vec![
            format!("v{at}({})", if kind.in_xmm() { "xmm9" } else { "r9" }),
            format!("v{at}(stack)"),
        ],
        _ => vec![format!("v{at}")],
    };
    if port.literal && kind.is_int() {
        forms.extend(["-1", "33"].map(String::from));
    }
    forms
}

/// A function around one instruction, whose inputs have all but the last of `kinds`.
fn function(name: &str, op: Op, text: &str, kinds: &[Kind]) -> String {
    let (output, inputs) = kinds.split_last().unwrap();
    let parameters: Vec<_> =
        inputs.iter().enumerate().map(|(at, kind)| format!("v{at}:{kind}")).collect();
    let arms = |count: usize| {
        let arms = (1..=count).map(|n| format!("b{n}:\nv1{n}:i32 = const {n}\nreturn v1{n}\n"));
        let targets: Vec<_> = (1..=count).map(|n| format!("b{n}")).collect();
        format!("-> {}\n{}", targets.join(", "), arms.collect::<String>())
    };
    let rest = match (op, op.spec().flow) {
        (Op::Cmp, _) => format!("{text}\nbranch {}", arms(2)),
        (_, Flow::Table) => format!("{text} {}", arms(4)),
        (_, Flow::To(count)) => format!("{text} {}", arms(count.into())),
        _ if op.spec().output.count == Count::Zero => format!("{text}\nreturn\n"),
        _ => format!("v9:{output} = {text}\nreturn v9\n"),
    };
    // Loads need something to find.
    let fill = "v20:i64 = const 65520\nv21:v128 = const 0xf1e2d3c4b5a697887f6e5d4c3b2a1908\nstore v20, v21\n";
    let fill = if matches!(op, Op::Load | Op::Load8) { fill } else { "" };
    format!("function {name} for x64 {{\nb0:\n{} = entry\n{fill}{rest}}}\n", parameters.join(", "))
}

/// The functions that cover `op`.
fn source(op: Op) -> (String, Vec<String>) {
    let (spec, mut source, mut names) = (op.spec(), String::new(), Vec::new());
    for &t in if spec.over.is_empty() { &[Kind::I64] } else { spec.over } {
        let kinds = |port: &Port| port.kinds.filter(|it| !it.is_empty()).unwrap_or(&[t]).to_vec();
        for kinds in product(spec.inputs.iter().chain([&spec.output]).map(kinds)) {
            let conds = Cond::ALL.into_iter().filter(|cond| cond.applies_to(t));
            let suffixes = if spec.conditional {
                conds.map(|c| format!(".{}", c.name())).collect()
            } else {
                vec![String::new()]
            };
            let inputs =
                spec.inputs.iter().enumerate().map(|(at, &port)| forms(at, port, kinds[at]));
            for parts in product([suffixes].into_iter().chain(inputs)) {
                // Two inputs cannot both be in the one register that `forms` names.
                let text = format!("{}{} {}", spec.name, parts[0], parts[1..].join(", "))
                    .replace("v2(r9)", "v2(r10)");
                names.push(format!("f{}", names.len()));
                source += &function(&names[names.len() - 1], op, &text, &kinds);
            }
        }
    }
    (source, names)
}

fn limits() -> Limits {
    let mut limits = Limits::default();
    (limits.depth, limits.heap_words) = (1, 0);
    limits
}

/// Gives `with` a way to call the functions of `source` on all the executors, which must agree.
fn on_all_executors(
    source: &str,
    with: impl FnOnce(&File, &mut dyn FnMut(&str, &[Datum]) -> Outcome),
) {
    let file = File::new(source);
    let mut native = Native::new(file.code()).unwrap();
    #[cfg(feature = "cranelift")]
    let cranelift = regproof_exec::program::Cranelift::compile(&file.program).unwrap();
    with(&file, &mut |name, arguments| {
        let expected = file.program.interpret(name, arguments, &limits()).unwrap();
        let expect = |executor: &str, outcome: Outcome| {
            if let Some(difference) = outcome.difference(&expected) {
                let function =
                    source.split("function ").find(|it| it.starts_with(&format!("{name} ")));
                panic!("{executor}, for {arguments:?}: {difference}\n{}", function.unwrap());
            }
        };
        // SAFETY: the allocator has checked its allocations.
        expect("native", unsafe { native.call(name, arguments, &limits()) }.unwrap());
        #[cfg(feature = "cranelift")]
        expect("cranelift", cranelift.call(name, arguments, &limits()).unwrap());
        expected
    });
}

#[test]
fn the_executors_agree_at_edge_values() {
    for &op in Op::ALL.iter().filter(|op| !ELSEWHERE.contains(op)) {
        let ((source, names), mut calls) = (source(op), 0);
        on_all_executors(&source, |file, call| {
            for name in &names {
                let all = product(file.program.parameters(name).unwrap().into_iter().map(edges));
                // A stride that no list's length divides keeps the widest signatures quick.
                for arguments in all.iter().step_by(if all.len() > 200 { 11 } else { 1 }) {
                    call(name, arguments);
                    calls += 1;
                }
            }
        });
        assert!(calls >= 4, "{op:?} was hardly tested");
    }
}

/// Agreement alone would not show that the shared meaning is the documented one.
#[test]
fn the_corners_are_as_documented() {
    for (instruction, inputs, expected) in [
        ("i32 = div", "i32 -7, i32 2", "-3"),
        ("i32 = div", "i32 -2147483648, i32 -1", "trap: division overflow"),
        ("i64 = udiv", "i64 1, i64 0", "trap: division by zero"),
        ("i32 = rem", "i32 -7, i32 2", "-1"),
        ("i64 = rem", "i64 0x8000000000000000, i64 -1", "0"),
        ("i64 = umulh", "i64 -1, i64 -1", "-2"),
        ("i32 = shl", "i32 1, i32 33", "2"),
        ("i64 = sar", "i64 -8, i64 65", "-4"),
        ("i32 = rotr", "i32 1, i32 1", "-2147483648"),
        ("i64 = sext8", "i32 0x180", "-128"),
        ("i32 = ftoi", "f64 -2.9", "-2"),
        ("i32 = ftoi", "f64 2147483648.0", "-2147483648"),
        ("i64 = ftoi", "f32 nan", "-9223372036854775808"),
        ("f64 = frem", "f64 -7.5, f64 2", "-1.5"),
        ("f32 = fneg", "f32 0", "-0.0"),
        ("f64 = fsqrt", "f64 -1", "nan"),
        ("i32 = bits32", "f32 -nan", "2143289344"),
        ("i32 = set.ne", "f64 nan, f64 nan", "1"),
        ("i32 = set.ge", "f64 nan, f64 nan", "0"),
        ("i32 = set.eq", "f64 0, f64 -0.0", "1"),
        ("i32 = set.ult", "i32 -1, i32 0", "0"),
        ("i32 = pow", "i32 3, i32 21", "1870418611"),
        ("i64 = pow", "i64 0, i64 0", "1"),
        ("i64 = pow", "i64 2, i64 -1", "trap: failed guard"),
        ("i32 = add.checked", "i32 2147483647, i32 1", "trap: failed guard"),
        ("boxed = box", "i64 0x4000000000000000", "boxed -4611686018427387904"),
        ("v128 = vadd32", "v128 0x1ffffffff, v128 1", "0x00000000000000000000000100000000"),
        ("i32 = load", "i64 65532", "0"),
        ("i32 = load", "i64 65533", "trap: out of bounds"),
    ] {
        let inputs: Vec<_> = inputs.split(", ").enumerate().collect();
        let constants =
            inputs.iter().map(|(at, it)| format!("v{at}:{}\n", it.replace(' ', " = const ")));
        let names: Vec<_> = inputs.iter().map(|(at, _)| format!("v{at}")).collect();
        let (constants, names) = (constants.collect::<String>(), names.join(", "));
        let source = format!(
            "function f for x64 {{\nb0:\n{constants}v9:{instruction} {names}\nreturn v9\n}}"
        );
        on_all_executors(&source, |_, call| {
            assert_eq!(call("f", &[]).summary(), expected, "{source}")
        });
    }
}
