//! The rules of validation on what version 2 of the format can say, and their algorithms against
//! naive models.

use regproof_lir::constraints::{Effects, Solver};
use regproof_lir::*;

const MACHINES: &str = "lir 2
machine m {
  class int size 8
    regs r0 r1 r2 r3
    widths 4
  class lone size 8
    regs l0
  class flags size 4
    regs cc
    immovable
  class cond size 4
    regs c0 c1
    immovable
  class stuck size 4
    regs k0
    immovable
  class wide size 8
    regs w0
  type object of int gc
  type traced of flags gc
  type i32 of int size 4
  type i16 of int size 2
  set order = r0 r1 r2 r3
  set even = r0 r2
  set conds = c0 c1
  overlap w0 = k0
  byte_order little
  upper_bits ignored
}
machine unordered {
  class int size 8
    regs r0 r1 r2 r3
    widths 4
  type object of int gc
  type i32 of int size 4
  type i16 of int size 2
}";

/// The problem of a function for `machine` that has the lines of `rest`, which end in `|`. Those
/// before `||` come first, and the others after the definitions of v0, v1 and v2.
fn problem(machine: &str, rest: &str) -> Option<Problem> {
    let (head, rest) = rest.split_once("||").unwrap_or(("", rest));
    let body = format!("{head} | b0: | v0:int, v1:int, v2:object = 'entry' | {rest}");
    let body = body.replace('|', "\n").replace('\'', "\"");
    let source = format!("{MACHINES}\nfunction f for {machine} {{\n{body}\n}}");
    let unit = text::parse(&source).unwrap_or_else(|e| panic!("{body}: {e}")).functions.remove(0);
    let error = validate(&unit.machine, &unit.body).err()?;
    assert_ne!(error.place(), Place::Function, "{error}");
    let places = [error.place(), error.related().map_or(Place::Function, |(place, _)| place)];
    assert!(unit.locate(&source, &places).iter().all(Option::is_some), "{error}");
    Some(error.problem())
}

/// In each case the text before the slash is refused, and that after it accepted.
fn assert_twins(machine: &str, cases: &[(Problem, &str)]) {
    for &(expected, case) in cases {
        let (before, rest) = case.split_once('<').unwrap();
        let (bad, rest) = rest.split_once('/').unwrap();
        let (good, after) = rest.split_once('>').unwrap();
        assert_eq!(problem(machine, &format!("{before}{bad}{after}")), Some(expected), "{case}");
        assert_eq!(problem(machine, &format!("{before}{good}{after}")), None, "{case}");
    }
}

#[test]
fn malformed_policies_are_refused() {
    use Problem::*;
    let cases = [
        (Policy, "v3:int(undefined<, early/>) = 'x'"),
        (Policy, "'x' v0(<undefined/unread>)"),
        (Policy, "'x' v0(unread<, late/>)"),
        (Policy, "v3:int(<unread/undefined>) = 'x'"),
        (Policy, "'x' v0(<tied 0 any/any>)"),
        (Policy, "'x' <v0(next order)/v0>, v1(next order)"),
        (Policy, "'x' v0(<stack/any>), v1(next order)"),
        (Policy, "'x' v0(<unread/even>), v1(next order)"),
        (Policy, "'x' v0<(late)/>, v1(next order)"),
        (Policy, "v3:int(<given /> r0) = 'x'"),
        (Tie, "v3:int(tied 0 or <0/1>) = 'x' v0, v1"),
        (Tie, "v3:int(tied 0 or <2/1>) = 'x' v0, v1"),
        (Tie, "v3:int(tied 0 or 1) = 'x' v0, v1(<stack/any>)"),
        (Tie, "v3:int(tied 0 or 1), v4:int(tied <1/2>) = 'x' v0, v1, v1"),
        (Tie, "v3:int(tied 0 any) = 'x' v0(<out[0]/stack>)"),
        (Tie, "v3:int(tied 0) = 'x' v0(<unread/any>)"),
        (Recovered, "v3:int(tied 0< or 1/>) = 'x' v0, v1 snapshot(v0(recovered))"),
        (Recovered, "v3:int(tied 0< any/>) = 'x' v0 snapshot(v0(recovered))"),
        (Unsatisfiable, "'x' v0(<r3/r2>), v1(next order)"),
        (Unsatisfiable, "'x' v0(even), v1(next order), v2(r1) temps(int(<r2/r0>))"),
        (Unsatisfiable, "v3:int(even), v4:int(next order) = 'x' clobbers(r1<, r2/>)"),
        (Unsatisfiable, "v3:int(tied 0 or 1) = 'x' v0(r0), v1(r1) clobbers(r0<, r1/>)"),
        (Unsatisfiable, "v3:int(tied 0< /  any>) = 'x' v0(any) clobbers(order)"),
        (Unsatisfiable, "v3:flags = 'x' | 'x' clobbers(cc) snapshot(v3</(early)>)"),
        (Part, "v3:<object/int>(undefined) = 'x'"),
        (Part, "v3:i32(part 0) = 'x' <v2/v0>"),
        (Part, "v3:i32(part 0) = 'x' <5/v0>"),
        (Part, "v3:i32(part <8/4>) = 'x' v0"),
        (Part, "v3:i32(part <2/4>) = 'x' v0"),
        (Part, "v3:int(insert 0) = 'x' v0</, v1>"),
        (Part, "v3:<i16/i32> = 'x' | v4:int(insert 0) = 'x' v0, v3"),
        (TypeMismatch, "v3:i32 = 'x' | v4:<i32/int>(insert 0) = 'x' v0, v3"),
    ];
    assert_twins("m", &cases);
    let cases = [
        (Part, "v3:i32(part <4/0>) = 'x' v0"),
        (Part, "v3:<i16/i32>(part 0) = 'x' v0"),
        (SlotSize, "v3:<i16/i32>(tied 0 any) = 'x' v0(stack)"),
    ];
    assert_twins("unordered", &cases);
}

#[test]
fn malformed_attributes_bases_and_hints_are_refused() {
    use Problem::*;
    let cases = [
        (Attribute, "v3:int = 'x' </constant> attrs(zero) | 'x'"),
        (Attribute, "'x' attrs(no_return) <| 'x'/>"),
        (Attribute, "'x' attrs(returns_twice<, no_call/>)"),
        (Attribute, "v3:int = 'x' <constant/> attrs(returns_twice) | 'x'"),
        (Attribute, "v3:int = 'x' attrs(pure<, returns_twice/>) | 'x'"),
        (Attribute, "v3:int = 'x' <constant/> attrs(pure) | 'x'"),
        (Attribute, "v3:int = 'x' <safepoint/> attrs(pure) | 'x'"),
        (Attribute, "v3:int = 'x' attrs(pure) </| 'x'>"),
        (Attribute, "</v3:int => 'x' attrs(pure) | 'x'"),
        (Attribute, "v3:int = 'x' <v2/v0> attrs(pure) | 'x'"),
        (Attribute, "v3:int = 'x' v0(<late/stack>) attrs(pure) | 'x'"),
        (Attribute, "v3:int = 'x' v0(<out[0]/r0>) attrs(pure) | 'x'"),
        (Hint, "hint v0 = <l0/r1> || 'x'"),
        (Base, "derived v3 from <v0/v2> || v3:object = 'x'"),
        (Base, "derived v3 from v2 || v3:<int/object> = 'x'"),
        (Base, "derived v3 from v2 | derived v4 from <v3/v2> || v3:object, v4:object = 'x'"),
        (Base, "derived v3 from <v4/v2> || v3:object = 'x' | v4:object = 'x'"),
        (
            Base,
            "derived v3 from v2 </| derived v4 from v2> || v3:object = 'x' | v4:object(same 0) = 'x' v3",
        ),
        (
            Base,
            "derived v3 from v2 </| derived v4 from v2> || v3:object = 'x' -> b1 | b1: | v4:object = phi b0 v3 | 'x'",
        ),
    ];
    assert_twins("m", &cases);
}

#[test]
fn an_immovable_value_that_would_have_to_move_is_refused() {
    let cases = [
        "v3:flags(<stack/any>) = 'x'",
        "v3:<traced/flags> = 'x'",
        "v3:<stuck/flags> = 'x'",
        "v3:cond, v4:cond(<next conds/conds>) = 'x'",
        "v3:<flags/i32>(part 0) = 'x' v0",
        "v3:flags = 'x' </attrs(pure)> | 'x' clobbers(cc) | 'x' v3",
        "v3:flags = 'x' </constant> | v4:flags = 'x' | 'x' v4 | 'x' v3",
        "v3:flags = 'x' | v4:flags = 'x' </attrs(pure)> | 'x' v3 | 'x' v4",
        "v3:flags = 'x' | v4:flags(tied 0) = 'x' v3 | 'x' <v3/v4>",
        "v3:flags = 'x' | v4:cond = 'x' <v3/v0> attrs(pure) | 'x' clobbers(conds) | 'x' v4",
        "v3:cond = 'x' | v4:cond = 'x' | v5:<cond/flags> = 'x' | 'x' v3, v4",
        "v3:cond(c0) = 'x' | 'x' v3(<c1/c0>)",
        "v3:flags = 'x' | v4:cond = 'x' <clobbers(cc)/> attrs(pure) | 'x' clobbers(conds) | 'x' v4, v3",
        "v3:flags = 'x' | 'x' clobbers(cc) -> b1 | b1: | v4:flags = phi b0 v3 | 'x' <v4/>",
        "v3:flags = 'x' -> b1 | b1: | v4:flags = phi b0 v3, b1 v5 | v5:flags = 'x' | 'x' <v4/v5> -> b1",
        "v3:flags = 'x' attrs(pure) | 'x' clobbers(cc) -> b1(unsplittable) | b1: | v4:int(<given /> r0) = 'x' v3",
    ];
    assert_twins("m", &cases.map(|case| (Problem::Immovable, case)));
}

#[test]
fn edges_and_second_returns_that_no_moves_can_serve_are_refused() {
    use Problem::*;
    let cases = [
        (Edge, "'x' -> b1</(unsplittable)> | b1: | v3:int(given r0) = 'x'"),
        (
            Edge,
            "'x' -> b1(unsplittable), b1(unsplittable) | b1: | v3:int = phi b0 v0, b0 <v1/v0> | 'x'",
        ),
        (
            Edge,
            "v3:int<(any)/> = 'x' -> b1(unsplittable), b1 | b1: | v4:int = phi b0 v3, b0 v0 | 'x'",
        ),
        (
            Edge,
            "v3:int = 'x' -> b1(unsplittable), b1 | b1: | v4:int = phi b0 v3, b0 v0 | 'x' <v3/v4>",
        ),
        (
            Edge,
            "v3:int = 'x' -> b1(unsplittable), b1 | b1: | v4:int = phi b0 v3, b0 v0 | v5:int = phi b0 <v3/v1>, b0 v1 | 'x'",
        ),
        (
            Edge,
            "v3:int = 'x' -> b1(unsplittable), b2 | b2: | 'x' <v0/> -> b1(unsplittable) | b1: | v4:int = phi b0 v3, b2 v0 | 'x'",
        ),
        (Edge, "v3:int</(stack)> = 'x' -> b1(unsplittable) | b1: | v4:int(given r0) = 'x' v3"),
        (Attribute, "'x' | b1: osr | v3:int(r0) = 'x' </clobbers(r0)> attrs(returns_twice)"),
        (
            ReturnsTwice,
            "'x' -> b1 | b1: | 'x' attrs(returns_twice) -> b2 | b2: | 'x' attrs(returns_twice) | v3:object = 'x' safepoint -> <b1/b2>",
        ),
        (Edge, "'x' attrs(returns_twice) -> b1(unsplittable)<, b1/> | b1: | 'x'"),
        (Safepoint, "'x' -> b1(unsplittable) | b1: | v3:<object/int>(given r0) = 'x' safepoint"),
        (Safepoint, "'x' -> b1(unsplittable) | b1: | v3:int(given r0) = 'x' safepoint <live/>"),
        (Unsatisfiable, "'x' -> b1(unsplittable) | b1: | v3:int(given r0) = 'x' clobbers(<r0/r1>)"),
        (Unsatisfiable, "'x' -> b1(unsplittable) | b1: | v3:int(given r0) = 'x' v0(<r0/r1>)"),
        (
            Unsatisfiable,
            "v3:lone = 'x' | 'x' -> b1(unsplittable) | b1: | v4:lone(given l0) = 'x' <v3/v0>(out[0])",
        ),
        (
            ReturnsTwice,
            "'x' -> b1, b2 | b1: | 'x' attrs(returns_twice) | 'x' <v2/v0> -> b2 | b2: | 'x' safepoint",
        ),
    ];
    assert_twins("m", &cases);
}

/// A seeded source of numbers below a bound.
fn dice() -> impl FnMut(usize) -> usize {
    let mut random = fastrand::Rng::with_seed(1);
    move |bound| random.u32(..bound as u32) as usize
}

/// The blocks that a path from one of `starts` enters without leaving the block `stop`.
fn entered(edges: &[Vec<usize>], starts: &[usize], stop: Option<usize>) -> Vec<bool> {
    let (mut reached, mut open) = (vec![false; edges.len()], starts.to_vec());
    while let Some(block) = open.pop() {
        if !std::mem::replace(&mut reached[block], true) && Some(block) != stop {
            open.extend(&edges[block]);
        }
    }
    reached
}

/// Calls `judge` with random graphs, and a block of each that strictly dominates another.
fn for_each_graph(
    mut judge: impl FnMut(&[Vec<usize>], usize, usize, &mut dyn FnMut(usize) -> usize),
) {
    let mut roll = dice();
    for _ in 0..20_000 {
        let count = 3 + roll(6);
        let edges: Vec<Vec<usize>> =
            (0..count).map(|_| (0..1 + roll(2)).map(|_| 1 + roll(count - 1)).collect()).collect();
        let (def, user) = (roll(count), roll(count));
        if entered(&edges, &[0], None)[user] && !entered(&edges, &[0], Some(def))[user] {
            judge(&edges, def, user, &mut roll);
        }
    }
}

fn problem_of(lines: impl Iterator<Item = String>) -> Option<Problem> {
    problem("m", lines.collect::<String>().trim_start_matches("| b0: |"))
}

#[test]
fn a_terminators_output_is_refused_just_where_it_is_live_across_one_of_two_closed_edges() {
    let mut verdicts = [0; 2];
    for_each_graph(|edges, def, user, _| {
        let block = |it: usize| {
            let mark = |edge| if edge == 0 { "(unsplittable)" } else { "" };
            let targets: Vec<String> = edges[it]
                .iter()
                .enumerate()
                .map(|(edge, to)| format!("b{to}{}", mark(edge)))
                .collect();
            let (read, write) =
                (["", "v3"][usize::from(it == user)], ["", "v3:int ="][usize::from(it == def)]);
            format!("| b{it}: | {write} 'x' {read} clobbers(r0) -> {}", targets.join(", "))
        };
        let (target, reachable) = (edges[def][0], entered(edges, &[0], None));
        let is_rival = |it: usize| it != def && reachable[it] && edges[it][0] == target;
        let is_contested = (0..edges.len()).any(is_rival);
        let is_stranded = is_contested && entered(edges, &[target], Some(def))[user];
        let found = problem_of((0..edges.len()).map(block));
        assert_eq!(found, is_stranded.then_some(Problem::Edge), "{edges:?}, {def} to {user}");
        verdicts[usize::from(is_stranded)] += 1;
    });
    assert!(verdicts.iter().all(|&count| count > 500), "{verdicts:?}");
}

#[test]
fn a_pointer_is_refused_just_where_a_safepoint_can_be_reached_around_its_second_return() {
    let mut verdicts = [0; 2];
    for_each_graph(|edges, def, user, roll| {
        // A block that has several of them has the use, the safepoint, the definition and then the
        // instruction that returns twice.
        let (twice, safepoint) = (roll(edges.len()), roll(edges.len()));
        let block = |it: usize| {
            let lines = [
                (user, "| 'x' v3"),
                (safepoint, "| 'x' safepoint"),
                (def, "| v3:object = 'x'"),
                (twice, "| 'x' attrs(returns_twice)"),
            ];
            let lines: String =
                lines.iter().filter(|line| line.0 == it).map(|line| line.1).collect();
            let targets: Vec<String> = edges[it].iter().map(|to| format!("b{to}")).collect();
            format!("| b{it}: | 'x' {lines} | 'x' -> {}", targets.join(", "))
        };
        let is_refused = entered(edges, &[0], None)[twice]
            && entered(edges, &edges[twice], Some(def))[user]
            && entered(edges, &edges[twice], None)[safepoint]
            && entered(edges, &[0], Some(twice))[safepoint];
        let found = problem_of((0..edges.len()).map(block));
        let case = format!("{edges:?}, {def} to {user}, {twice} to {safepoint}");
        assert_eq!(found, is_refused.then_some(Problem::ReturnsTwice), "{case}");
        verdicts[usize::from(is_refused)] += 1;
    });
    assert!(verdicts.iter().all(|&count| count > 500), "{verdicts:?}");
}

/// Whether `regs` meet the constraints of `operands`, all of which are of class `int`.
fn meets(operands: &[Operand], clobbers: RegSet, regs: &[Option<Reg>]) -> bool {
    let inputs: Vec<usize> =
        (0..operands.len()).filter(|&at| operands[at].role().is_input()).collect();
    let shares = |at: usize, number: u16| regs[at] == regs[inputs[usize::from(number)]];
    let fits = |at: usize| match (operands[at].policy(), regs[at]) {
        (Policy::TiedAny(input), _) => shares(at, input),
        (Policy::Any, _) | (Policy::Reg, Some(_)) => true,
        (Policy::Fixed(fixed), Some(reg)) => fixed == reg,
        (Policy::Subset(_), Some(reg)) => reg.index() % 2 == 0,
        (Policy::Next(_), Some(reg)) => {
            regs[at - 1].is_some_and(|it| it.index() + 1 == reg.index())
        }
        (Policy::TiedEither(a, b), Some(_)) => shares(at, a.into()) || shares(at, b.into()),
        _ => false,
    };
    let survives = |at: usize| {
        operands[at].role().is_input()
            || matches!(operands[at].policy(), Policy::Fixed(_))
            || regs[at].is_none_or(|reg| !clobbers.contains(reg))
    };
    let is_apart = |at: usize, other: usize| {
        regs[at].is_none()
            || regs[at] != regs[other]
            || operands[at].role() != operands[other].role()
            || operands[at].value() == operands[other].value()
    };
    (0..regs.len()).all(|at| fits(at) && survives(at) && (0..at).all(|other| is_apart(at, other)))
}

#[test]
fn the_solver_agrees_with_trying_every_choice_for_groups_and_ties() {
    let machine = text::parse(MACHINES).unwrap().machines.remove(0);
    let [order, even] = ["order", "even"].map(|name| machine.set_named(name).unwrap());
    let (mut solver, mut roll, mut verdicts) = (Solver::new(), dice(), [0; 2]);
    for _ in 0..3_000 {
        let mut operands = Vec::new();
        for at in 0..5 {
            let fixed = Policy::Fixed(Reg::new(roll(4) as u8));
            let next = if at % 3 == 0 { Policy::Subset(even) } else { Policy::Next(order) };
            let tie = [Policy::Any, Policy::TiedEither(0, 1), Policy::TiedAny(2)][at.max(2) - 2];
            let operand = match at {
                0..3 => Operand::input(Value::new(roll(3) as u32)),
                _ => Operand::output(Value::new(at as u32)),
            };
            operands.push(operand.with([Policy::Reg, fixed, next, tie, tie][roll(5)]));
        }
        let clobbers: RegSet = (0..4).filter(|_| roll(3) == 0).map(Reg::new).collect();
        let choice = |number: usize| -> Vec<Option<Reg>> {
            let digits = (0..5).map(|at| number / 5_usize.pow(at) % 5);
            digits.map(|digit| (digit < 4).then(|| Reg::new(digit as u8))).collect()
        };
        let can = (0..5_usize.pow(5)).any(|number| meets(&operands, clobbers, &choice(number)));
        let (effects, first) =
            (Effects::new(clobbers, false), |_, regs: RegSet| regs.first().unwrap());
        let solved = solver.solve(&machine, &operands, |_| Class::new(0), effects, first);
        assert_eq!(solved.is_ok(), can, "{operands:?}, {clobbers:?}");
        assert!(solved.is_err() || meets(&operands, clobbers, solved.unwrap()), "{operands:?}");
        verdicts[usize::from(can)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 300), "{verdicts:?}");
}
