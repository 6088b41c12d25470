//! Cases for one machine, cases like a compiler's, and allocators that decline or keep state.

use regproof_core::{Options, allocate};
use regproof_fuzz::{Answer, Campaign, Case, Census, Fault, Feature, Features, Shapes};
use regproof_lir::{Body, Function, Inst, Location, Machine, Opcode, Policy, text, validate};
use std::sync::{Arc, Mutex};

const LUA: &str = include_str!("../../../examples/lua.lir");

/// Outputs that nothing reads, flags, a landing pad and a branch that never goes to a join.
const UNUSUAL: &str = r#"
lir 2
machine m {
  class int size 8
    regs r0 r1 r2 r3
  class flags size 1
    regs cc
    immovable
}
function f for m {
b0:
  v0:int(r0) = "entry"
  v1:int, v2:int(early) = "mul" v0, v0
  v3:flags = "cmp" v0, v1
  "branch" v3 -> b1, b2
b1:
  "invoke" v1(r1) clobbers(r0, r1, cc) -> b3, b4(unsplittable)
b2:
  "jump" -> b5
b3:
  "jump" -> b5
b4:
  v4:int(given r0) = "pad"
  "jump" -> b5
b5:
  v5:int = phi b2 v0, b3 v1, b4 v4
  "return" v5(r0)
}"#;

fn shapes_of(source: &str) -> Shapes {
    let mut shapes = Shapes::new();
    for unit in text::parse(source).unwrap().functions {
        shapes.learn(&unit.machine, &unit.body).unwrap();
    }
    shapes
}

fn ours(machine: &Machine, body: &Body) -> Result<Answer, Fault> {
    let result = allocate(machine, body, &Options::new()).map_err(Fault::refusal)?;
    Ok(Answer::new(result.allocation))
}

/// Our allocator, as it would be if it took no notice of clobbers.
fn forgets_clobbers(machine: &Machine, body: &Body) -> Result<Answer, Fault> {
    let mut flat = regproof_lir::FlatFunction::copy_of(body);
    flat.insts.iter_mut().for_each(|inst| inst.clobbers = Default::default());
    Ok(Answer::new(allocate(machine, &flat, &Options::new()).map_err(Fault::refusal)?.allocation))
}

/// Each instruction's line without its numbers, by other code than that which tells shapes apart.
fn lines(case: &Case) -> Vec<String> {
    let line = |inst| {
        let operand = |it: regproof_lir::Operand| {
            (it.role(), it.policy(), it.value().map(|value| case.body.value_type(value)))
        };
        let operands = Vec::from_iter(case.body.operands(inst).map(operand));
        format!("{operands:?} {:?}", case.body.clobbers(inst))
    };
    (0..case.body.num_insts() as u32).map(Inst::new).map(line).collect()
}

#[test]
fn every_case_is_for_the_machine_and_has_only_the_types_that_are_allowed() {
    for name in Machine::builtin_names() {
        let (machine, mut census) = (Machine::builtin(name).unwrap(), Census::default());
        for seed in 0..60 {
            let case = Case::for_machine(&machine, seed, Features::ALL).unwrap();
            assert_eq!(validate(&machine, &case.body), Ok(()));
            assert_eq!(*text::parse(&case.to_string()).unwrap().functions[0].machine, machine);
            census.add(case.features());
            let plain = Case::for_machine(&machine, seed, Features::NONE).unwrap().body;
            let types = (0..plain.num_values() as u32).map(regproof_lir::Value::new);
            let is_plain = |ty| machine.type_class(ty).index() == 0 && machine.trace(ty).is_none();
            assert!(types.map(|value| plain.value_type(value)).all(is_plain));
        }
        assert!(
            [Feature::Loops, Feature::Fixed, Feature::Pure].iter().all(|&it| census.count(it) > 5)
        );
    }
    let empty: Machine = "machine m {\nclass int size 8\nreserved sp\n}".parse().unwrap();
    assert!(Campaign::new().machine(empty).run(|| ours, |_| {}).is_err());
}

#[test]
fn a_finding_keeps_its_machine() {
    let machine = Machine::builtin("arm32").unwrap();
    let campaign = Campaign::new().machine(machine.clone()).cases(200).jobs(1).max_findings(1);
    let summary = campaign.run(|| forgets_clobbers, |_| {}).unwrap();
    let case = &summary.findings[0].case;
    assert!(case.machine == machine && case.body.num_insts() <= 4, "{case}");
}

#[test]
fn cases_like_a_dump_have_its_instructions_in_new_flow_and_under_pressure() {
    let shapes = shapes_of(LUA);
    let dumped = text::parse(LUA).unwrap().functions.into_iter().map(Case::from);
    let known: Vec<String> = dumped.flat_map(|case| lines(&case)).collect();
    let (mut census, mut crowded) = (Census::default(), 0);
    for seed in 0..200 {
        let case = shapes.case(seed, Features::ALL).unwrap();
        assert!(lines(&case).iter().all(|line| known.contains(line)), "{case}");
        census.add(case.features());
        let mut flat = regproof_lir::FlatFunction::copy_of(&case.body);
        flat.insts.iter_mut().for_each(|inst| inst.clobbers = Default::default());
        let allocation = allocate(&case.machine, &flat, &Options::new()).unwrap().allocation;
        let mut moves = allocation.points().flat_map(|point| allocation.moves(point));
        crowded += usize::from(moves.any(|step| matches!(step.to, Location::Slot(_))));
    }
    for &feature in Feature::ALL {
        assert_eq!(census.count(feature) > 0, shapes.features().contains(feature), "{feature:?}");
    }
    assert!(crowded > 20, "{crowded}");
}

#[test]
fn how_an_instruction_is_used_is_learnt_too() {
    let (shapes, mut pads) = (shapes_of(UNUSUAL), 0);
    for seed in 0..200 {
        let Case { body, machine, .. } = shapes.case(seed, shapes.features()).unwrap();
        let cfg = regproof_lir::graph::Cfg::new(&body);
        let operands = || (0..body.num_insts() as u32).flat_map(|it| body.operands(Inst::new(it)));
        let is_read = |value| operands().any(|it| it.role().is_input() && it.value() == value);
        let early = operands().filter(|it| it.role() == regproof_lir::Role::EarlyOutput);
        assert!(!early.map(|it| it.value()).any(is_read));
        for block in body.blocks() {
            let is_jump = body.opcode(body.insts(block).last().unwrap()) == Opcode::Opaque("jump");
            assert!(is_jump || body.successors(block).all(|to| cfg.predecessors(to).len() == 1));
        }
        pads += usize::from(operands().any(|it| matches!(it.policy(), Policy::Given(_))));
        assert!(ours(&machine, &body).is_ok());
    }
    assert!(pads > 20, "{pads}");
    let foreign = UNUSUAL.replace("\"return\" v5(r0)", "\"return\" v5(r1)");
    for (source, is_admitted) in [(UNUSUAL, true), (&foreign, false)] {
        let case = text::parse(source).unwrap().functions.remove(0).into();
        assert_eq!(shapes.admits(&case), is_admitted);
    }
}

#[test]
fn the_reducer_stays_within_the_shapes() {
    for (source, seed) in
        [LUA, UNUSUAL].into_iter().flat_map(|it| (0..4).map(move |seed| (it, seed)))
    {
        let dumped = text::parse(source).unwrap().functions.into_iter().map(Case::from);
        let known: Arc<Vec<String>> = Arc::new(dumped.flat_map(|case| lines(&case)).collect());
        let strays = Arc::new(Mutex::new(Vec::new()));
        let seen = strays.clone();
        let subject = move |machine: &Machine, body: &Body| {
            let case = Case::new(machine.clone(), body.clone());
            seen.lock().unwrap().extend(lines(&case).into_iter().filter(|it| !known.contains(it)));
            forgets_clobbers(machine, body)
        };
        let campaign = Campaign::new().like(shapes_of(source)).seed(seed).cases(300).jobs(1);
        let summary = campaign.max_findings(1).run(move || subject.clone(), |_| {}).unwrap();
        let case = &summary.findings[0].case;
        assert!(strays.lock().unwrap().is_empty() && case.body.num_insts() <= 12, "{case}");
    }
}

#[test]
fn declined_cases_are_counted_apart_with_what_they_share() {
    let subject = |machine: &Machine, body: &Body| match body.blocks().any(|it| body.is_osr(it)) {
        true => Err(Fault::declined(format!("{} blocks, and a second entry", body.num_blocks()))),
        false => ours(machine, body),
    };
    let summary = Campaign::new().cases(150).run(move || subject, |_| {}).unwrap();
    let [reason] = &summary.declined.reasons[..] else { panic!("{summary}") };
    assert!(summary.passed() && reason.cases + summary.census.cases() == 150);
    assert!(reason.shared.contains(Feature::Osr) && !reason.shared.contains(Feature::Fixed));
    assert_eq!(summary.declined.never_judged(&summary.census), [Feature::Osr]);

    let never = |_: &Machine, _: &Body| Err(Fault::declined("no"));
    let summary = Campaign::new().cases(5).run(move || never, |_| {}).unwrap();
    assert!(!summary.passed() && summary.to_string().contains("none was judged"), "{summary}");
}

#[test]
fn a_fault_that_needs_the_case_before_is_saved_with_that_case() {
    let stale = || {
        let mut had_phis = false;
        move |machine: &Machine, body: &Body| {
            let has_phis = body.blocks().any(|block| body.phis(block).count() > 0);
            assert!(!std::mem::replace(&mut had_phis, has_phis) || body.num_blocks() < 3);
            ours(machine, body)
        }
    };
    let summary = Campaign::new().cases(100).jobs(1).max_findings(1).run(stale, |_| {}).unwrap();
    let finding = summary.findings.into_iter().next().unwrap();
    let earlier = finding.earlier.expect("the earlier case is kept");
    assert!(
        earlier.features().contains(Feature::Phis) && earlier.body.num_insts() <= 3,
        "{earlier}"
    );
    assert_eq!(finding.case.body.num_blocks(), 3);
    let replay = Campaign::new().on(vec![earlier, finding.case]).jobs(1).reduce(false);
    assert!(!replay.run(stale, |_| {}).unwrap().passed());
}

#[test]
fn json_loses_nothing_of_a_case_or_of_its_allocation() {
    for seed in 0..300 {
        let Case { machine, body, .. } = Case::from_seed(seed, Features::ALL);
        let mut allocated = allocate(&machine, &body, &Options::new()).unwrap();
        *allocated.allocation.prologue_mut() = allocated.prologue();
        let line = regproof_json::print_line(&machine, &body, Some(&allocated.allocation));
        let unit = regproof_json::parse(&line).unwrap().functions.remove(0);
        assert_eq!(*unit.machine, machine);
        assert_eq!(unit.allocation.as_ref(), Some(&allocated.allocation), "seed {seed}");
        assert_eq!(text::print(&machine, &unit.body, None), text::print(&machine, &body, None));
    }
}
