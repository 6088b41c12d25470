//! Each rule of validation, and its two algorithms against naive models.

use regproof_lir::constraints::{Effects, Solver};
use regproof_lir::*;

const MACHINE: &str = "machine m {
  class int size 8
    regs r0 r1 r2
    saved r3
    scratch t
    reserved sp
  class single size 4
    regs s0 s1 s2 s3
  class double size 8
    regs d0 d1
  class unsized size 0
    regs u0
  class bare size 8
  type object of int gc
  set low = r0 r1 s1 d0
  overlap d0 = s0 s1
  overlap d1 = s2 s3
}";

/// Validates a function that defines v0, v1 and v2 and goes on with `rest`, whose lines end in `|`.
fn problem(rest: &str) -> Option<Problem> {
    let rest = rest.replace('|', "\n").replace('\'', "\"");
    let start = "b0:\nv0:int(arg[0]), v1:int, v2:object = \"entry\"";
    let source = format!("{MACHINE}\nfunction f for m {{\n{start}\n{rest}\n}}");
    let unit = text::parse(&source).unwrap_or_else(|e| panic!("{rest}: {e}")).functions.remove(0);
    let error = validate(&unit.machine, &unit.body).err()?;
    let places = [error.place(), error.related().map_or(Place::Function, |(place, _)| place)];
    assert!(unit.locate(&source, &places).iter().all(Option::is_some), "{error}");
    Some(error.problem())
}

#[test]
fn each_rule_refuses_a_function_and_accepts_its_twin() {
    use Problem::*;
    // The text before the slash is refused, and that after it accepted.
    let cases = [
        (Entry, "'j' -> b1 | b1: <osr/> | 'x'"),
        (Entry, "'x' | b1: <osr/> | v3:int = phi | 'x'"),
        (Frequency, "'x' | b1: freq <-1/0> | 'x'"),
        (Frequency, "'x' | b1: freq <1e99/1e9> | 'x'"),
        (Frequency, "'x' | b1: freq <nan/2> | 'x'"),
        (NotDominated, "v3:int = 'x' <v3/v0>"),
        (NotDominated, "'x' snapshot(<v3/v0>) | v3:int = 'x'"),
        (NotDominated, "'j' -> b2 | b1: <osr/> | 'j' -> b2 | b2: | 'x' v0"),
        (NotDominated, "'x' <v3/v0> | b1: | v3:int = 'x' v3"),
        (
            NotDominated,
            "'j' -> b1, b2 | b1: | v3:int = 'j' -> b2 | b2: | v4:int = phi b0 <v3/v0>, b1 v3 | 'x'",
        ),
        (TypeMismatch, "'j' -> b1 | b1: | v3:int = phi b0 <v2/v1> | 'x'"),
        (TypeMismatch, "v3:int(same <1/0>) = 'x' v0, v2"),
        (UnusableClass, "v3:<unsized/int>(stack) = 'x'"),
        (UnusableClass, "v3:<unsized/int> = 'x'"),
        (Tie, "v3:int(tied 0) = 'x' <5/v0>"),
        (UnusableClass, "'x' temps(<bare/int>(any))"),
        (UnusableClass, "'x' | b1: | v3:<bare/int> = phi | 'x'"),
        (Policy, "'x' v0(<sp/r3>)"),
        (Policy, "'x' v0(<t/r3>)"),
        (Policy, "'x' v0(<s0/r0>)"),
        (Policy, "'x' v0, v1(<tied 0/any>)"),
        (Policy, "v3:int(same 0<, early/>) = 'x' v0"),
        (Policy, "'x' | b1: </osr> | v3:int(arg[0]) = 'x'"),
        (Policy, "'x' | b1: osr | <'x' |/> v3:int(arg[0]) = 'x'"),
        (Policy, "'x' v0(out[0]<, late/>)"),
        (Tie, "v3:int(tied <1/0>) = 'x' 5, v0"),
        (Tie, "v3:int(tied 0) = 'x' v0(<late/any>)"),
        (Tie, "v3:int(tied 0) = 'x' v0(<stack/r0>)"),
        (Tie, "v3:int(tied 0) = 'x' v0(<out[0]/low>)"),
        (Tie, "v3:<single/object>(tied 0) = 'x' v0"),
        (Tie, "v3:int(tied 0) = 'x' v0, v0 temps(int(tied <0/1>))"),
        (CopyCycle, "'x' | b1: | v3:int(same 0) = 'x' <v3/v0>"),
        (CopyCycle, "'x' | b1: | v3:int(same 0) = 'x' v4 | v4:int(same 0) = 'x' <v3/v0>"),
        (ArgumentSlot, "'x' v0(out[<4/8>])"),
        (ArgumentSlot, "v3:int(same 0) = 'x' v0 | 'x' v0(out[0]), <v1/v3>(out[0])"),
        (ArgumentSlot, "'x' | b1: osr | v3:int(arg[0]), v4:single(arg[<4/8>]) = 'x'"),
        (Recovered, "v3:int(tied 0) = 'x' v0, v1 snapshot(<v1/v0>(recovered))"),
        (Recovered, "v3:int(tied 0) = 'x' v0, v1 temps(int(tied 1)) snapshot(<v1/v0>(recovered))"),
        (Safepoint, "v3:<object/int>(early) = 'x' safepoint"),
        (Safepoint, "v3:int(tied 0) = 'x' v2 snapshot(v2(recovered)) <safepoint/>"),
        (Constant, "v3:int = 'x' <v0/1> constant | 'x'"),
        (Constant, "v3:int<(r0)/> = 'x' constant | 'x'"),
        (Constant, "v3:<object/int> = 'x' constant | 'x'"),
        (Constant, "v3:int = 'x' <safepoint/> constant | 'x'"),
        (Constant, "v3:int = 'x' constant </| 'x'>"),
        (Unsatisfiable, "v3:single(s1<, early/>) = 'x' clobbers(d0)"),
        (Unsatisfiable, "v3:int(same 0) = 'x' v0 | 'x' v0(r0), <v1/v3>(r0)"),
        (Unsatisfiable, "'x' | b1: | 'x' v0(r0), v3(r0) | v3:int(same 0) = 'x' <v1/v0>"),
        (Unsatisfiable, "'x' v0(r0<, late/>) clobbers(r0)"),
        (Unsatisfiable, "'x' v0, v1, v2 temps(int<, int/>)"),
        (Unsatisfiable, "v3:double, v4:double<, v5:single/> = 'x'"),
        (Unsatisfiable, "'x' v0(low), v1(low), v2<(low)/>"),
    ];
    for (expected, case) in cases {
        let (before, rest) = case.split_once('<').unwrap();
        let (bad, rest) = rest.split_once('/').unwrap();
        let (good, after) = rest.split_once('>').unwrap();
        assert_eq!(problem(&format!("{before}{bad}{after}")), Some(expected), "{case}");
        assert_eq!(problem(&format!("{before}{good}{after}")), None, "{case}");
    }
}

fn machine() -> Machine {
    text::parse(MACHINE).unwrap().machines.remove(0)
}

#[test]
fn a_malformed_client_function_is_refused_without_a_panic() {
    const V: [Value; 4] = [Value::new(0), Value::new(1), Value::new(2), Value::new(3)];
    const INPUT: fn(Policy) -> Operand = |policy| Operand::input(V[0]).with(policy);
    // The blocks are not in the order of their instructions, and v2 is unused.
    let mut valid = FlatFunction::default();
    (valid.types, valid.labels) = (vec![Type::new(0); 3], vec![V[0]]);
    valid.blocks.resize_with(2, FlatBlock::default);
    valid.blocks[0].insts = InstRange::new(1, 2);
    valid.blocks[0].edges.push((Block::new(1), vec![V[0]]));
    valid.blocks[1].insts = InstRange::new(0, 1);
    valid.blocks[1].phis.push(V[1]);
    for operand in [Operand::input(V[1]), Operand::output(V[0])] {
        valid.insts.push(FlatInst::new([operand]));
    }
    type Damage = fn(&mut FlatFunction);
    let cases: [(Problem, Damage); 22] = [
        (Problem::BlockStructure, |f| f.blocks.clear()),
        (Problem::BlockStructure, |f| f.blocks.push(FlatBlock::new(InstRange::new(2, 2)))),
        (Problem::BlockStructure, |f| f.blocks[0].insts = InstRange::new(1, 3)),
        (Problem::BlockStructure, |f| f.blocks[0].insts = InstRange::new(0, 2)),
        (Problem::BlockStructure, |f| f.insts.push(FlatInst::default())),
        (Problem::OutOfRange, |f| f.blocks[0].edges[0].0 = Block::new(2)),
        (Problem::OutOfRange, |f| f.types[2] = Type::new(99)),
        (Problem::OutOfRange, |f| f.blocks[1].phis[0] = V[3]),
        (Problem::OutOfRange, |f| f.blocks[0].edges[0].1[0] = V[3]),
        (Problem::OutOfRange, |f| f.insts[0].clobbers.insert(Reg::new(200))),
        (Problem::OutOfRange, |f| f.insts[0].operands.push(Operand::output(V[3]))),
        (Problem::OutOfRange, |f| f.insts[0].operands.push(Operand::temp(Type::new(99)))),
        (Problem::OutOfRange, |f| f.insts[0].operands.push(INPUT(Policy::Fixed(Reg::new(200))))),
        (Problem::OutOfRange, |f| f.insts[0].operands.push(INPUT(Policy::Subset(Set::new(1))))),
        (Problem::Entry, |f| f.blocks[0].edges[0].0 = Block::new(0)),
        (Problem::PhiArity, |f| f.blocks[0].edges[0].1.clear()),
        (Problem::PhiArity, |f| f.blocks[0].edges[0].1.push(V[0])),
        (Problem::Undefined, |f| f.labels[0] = V[2]),
        (Problem::Undefined, |f| f.blocks[0].edges[0].1[0] = V[2]),
        (Problem::Redefined, |f| f.blocks[1].phis[0] = V[0]),
        (Problem::Redefined, |f| f.insts[1].operands.push(Operand::output(V[0]))),
        (Problem::Policy, |f| f.insts[0].operands.push(Operand::snapshot(V[0]).with(Policy::Reg))),
    ];
    let (machine, mut validator) = (machine(), Validator::new());
    for (number, (expected, damage)) in cases.into_iter().enumerate() {
        let mut function = valid.clone();
        assert_eq!(validator.validate(&machine, &function), Ok(()));
        damage(&mut function);
        let found = validator.validate(&machine, &function).map_err(|error| error.problem());
        assert_eq!(found, Err(expected), "case {number}");
    }
}

/// A seeded source of numbers below a bound.
fn dice() -> impl FnMut(usize) -> usize {
    let mut random = fastrand::Rng::with_seed(1);
    move |bound| random.u32(..bound as u32) as usize
}

/// Builds blocks with these successors, of which the first `entries` are entries. One defines a
/// value and one uses it.
fn graph(machine: &Machine, edges: &[Vec<usize>], entries: usize, def: usize, user: usize) -> Body {
    let mut f = FunctionBuilder::new(machine, "graph");
    let blocks: Vec<Block> = edges.iter().map(|_| f.block()).collect();
    let value = f.value(Type::new(0));
    blocks[1..entries].iter().for_each(|&block| f.set_osr(block));
    f.inst(blocks[def], "define").output(value);
    f.inst(blocks[user], "use").input(value);
    for (&block, targets) in blocks.iter().zip(edges) {
        targets.iter().fold(f.inst(block, "branch"), |inst, &to| inst.to(blocks[to]));
    }
    f.finish().unwrap()
}

#[test]
fn dominance_agrees_with_a_search_for_a_path_around_the_definition() {
    let (machine, mut validator, mut roll) = (machine(), Validator::new(), dice());
    let mut verdicts = [0; 2];
    for _ in 0..600 {
        let (count, entries) = (3 + roll(12), 1 + roll(2));
        let edges: Vec<Vec<usize>> = (0..count)
            .map(|_| (0..1 + roll(2)).map(|_| entries + roll(count - entries)).collect())
            .collect();
        for def in 0..count {
            let (mut reached, mut open) = (vec![false; count], Vec::from_iter(0..entries));
            while let Some(block) = open.pop() {
                if block != def && !std::mem::replace(&mut reached[block], true) {
                    open.extend(&edges[block]);
                }
            }
            for (user, reached) in reached.into_iter().enumerate() {
                let body = graph(&machine, &edges, entries, def, user);
                let refused = validator.validate(&machine, &body).is_err();
                assert_eq!(refused, reached, "{edges:?}, {entries} entries, {def} to {user}");
                verdicts[usize::from(refused)] += 1;
            }
        }
    }
    assert!(verdicts.iter().all(|&count| count > 10_000), "{verdicts:?}");
}

#[test]
fn a_deep_graph_needs_no_stack() {
    const DEPTH: usize = 200_000;
    let edges: Vec<Vec<usize>> = (1..=DEPTH).map(|next| vec![1, next.min(DEPTH - 1)]).collect();
    let machine = machine();
    assert_eq!(validate(&machine, &graph(&machine, &edges, 1, 2, DEPTH - 1)), Ok(()));
}

#[test]
fn ties_are_checked_where_registers_abound() {
    let problem = |line: &str| {
        let start = "function f for x64 {\nb0:\nv0:int, v1:float = \"entry\"";
        let unit = text::parse(&format!("{start}\n{line}\n}}")).unwrap().functions.remove(0);
        validate(&unit.machine, &unit.body).err().map(|error| error.problem())
    };
    assert_eq!(problem(r#"v2:int(tied 0) = "op" v0, v1"#), None);
    assert_eq!(problem(r#"v2:int(tied 0) = "op" v1, v0"#), Some(Problem::Tie));
    assert_eq!(problem(r#"v2:int(tied 0), v3:int(tied 0) = "op" v0"#), Some(Problem::Tie));
}

#[test]
fn skipping_the_solver_never_changes_its_verdict() {
    let (machine, mut validator, mut solver, mut roll) =
        (machine(), Validator::new(), Solver::new(), dice());
    let mut verdicts = [0; 2];
    for _ in 0..100_000 {
        let mut f = FunctionBuilder::new(&machine, "one");
        let block = f.block();
        let class = |roll: usize| Class::new([0, 0, 0, 0, 1, 2][roll]);
        let inputs = [0; 4].map(|_| f.value(machine.class_type(class(roll(6)))));
        f.inst(block, "entry").operands(inputs.map(|v| Operand::output(v).with(Policy::Stack)));
        let mut operands = Vec::new();
        for _ in 0..1 + roll(6) {
            let input = inputs[roll(4)];
            let ty = f.value_type(input);
            let regs: Vec<Reg> = machine.allocatable(machine.type_class(ty)).iter().collect();
            let fixed = Policy::Fixed(regs[roll(regs.len())]);
            let operand = match roll(10) {
                0..4 => Operand::input(input),
                4..7 => Operand::output(f.value(ty)),
                7 => Operand::late_input(input),
                8 => Operand::early_output(f.value(ty)),
                _ => Operand::temp(ty),
            };
            let rare = [Policy::Any, Policy::Subset(Set::new(0)), Policy::Tied(0)][roll(3)];
            operands.push(operand.with([Policy::Reg, Policy::Reg, fixed, fixed, rare][roll(5)]));
        }
        let density = roll(3);
        let clobbers: RegSet = machine.regs().filter(|_| roll(3) < density).collect();
        let inst = f.inst(block, "op").operands(operands.iter().copied());
        clobbers.iter().fold(inst, InstBuilder::clobber);
        let body = f.finish().unwrap();
        let verdict = validator.validate(&machine, &body).map_err(|error| error.problem());
        if matches!(verdict, Ok(()) | Err(Problem::Unsatisfiable)) {
            let class_of = |value| machine.type_class(body.value_type(value));
            let first = |_, regs: RegSet| regs.first().unwrap();
            let solved = solver
                .solve(&machine, &operands, class_of, Effects::new(clobbers, false), first)
                .is_ok();
            assert_eq!(verdict.is_ok(), solved, "{}", text::print(&machine, &body, None));
            verdicts[usize::from(solved)] += 1;
        }
    }
    assert!(verdicts.iter().all(|&count| count > 10_000), "{verdicts:?}");
}
