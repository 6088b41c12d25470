//! Describing a function from outside: the builder, and the dump of any `Function`.

use regproof_lir::{
    Allocation, Block, Body, FlatBlock, FlatFunction, FlatInst, FunctionBuilder, Inst, InstRange,
    LabelRange, Location, Machine, MachineBuilder, Move, Names, Operand, Point, Policy, Problem,
    RegSet, Root, Safepoint, Set, Type, Value, text, validate,
};

const MACHINE: &str = "machine m {\n  class int size 8\n    regs r0 r1\n  type ref of int gc\n}\n";

fn printed(machine: &Machine, body: &Body, allocation: &Allocation) -> String {
    let mut out = String::new();
    text::print_function(&mut out, machine, body, Some(allocation));
    out
}

#[test]
fn an_allocation_follows_its_instructions_into_block_order() {
    let machine: Machine = MACHINE.parse().unwrap();
    let [r0, r1] = ["r0", "r1"].map(|name| machine.reg_named(name).unwrap());
    let mut f = FunctionBuilder::new(&machine, "f");
    let [entry, join] = ["entry", "join"].map(|name| f.named_block(name));
    let [one, a, b] = ["%one", "%a", "%b"].map(|name| f.named_value(name, Type::new(0)));
    let object = f.value(Type::new(1));
    f.inst(entry, "one").output(one).at(Location::Constant(one)).constant();
    f.push_move(entry, Move::new(Location::Constant(one), r0));
    f.push_group(join, &[Move::new(r0, r1), Move::new(r1, r0)]);
    let poll = f.inst(join, "poll").safepoint(Safepoint::RootsAndLive);
    poll.root(Root::value(object, r0)).live(RegSet::of(r0));
    f.inst(entry, "new").output(object).at(r1).to_with(join, [one, one]);
    f.param(join, a);
    f.param(join, b);
    f.copy(join, a, b).at(r1);
    f.inst(join, "loop").input(a).to_with(join, [b, a]).to_with(join, [a, a]);
    let (body, allocation) = f.finish_allocated(16).unwrap();
    let expected = r#"function f for m frame 16 {
b0:
  v0:int@#v0 = "one" constant
  move #v0 -> r0
  v3:ref@r1 = "new" -> b1
b1:
  v1:int = phi b0 v0, b1 v2, b1 v1
  v2:int = phi b0 v0, b1 v1, b1 v1
  move r0 -> r1, r1 -> r0
  "poll" safepoint(v3@r0) live(r0)
  v1:int(same 0) = "copy" v2(any)@r1
  "loop" v1 -> b1, b1
}
"#;
    assert_eq!(printed(&machine, &body, &allocation), expected);
    assert_eq!([body.value_name(a), body.value_name(object)], ["%a", "v3"]);
    assert_eq!(body.inst_name(Inst::new(3)), "join:1");

    let again = text::parse(&format!("{MACHINE}{expected}")).unwrap().functions.remove(0);
    assert_eq!(validate(&machine, &again.body).unwrap_err().problem(), Problem::Redefined);
}

#[test]
fn pieces_that_do_not_fit_are_refused_by_name() {
    type Add = fn(&mut FunctionBuilder<'_>, [Block; 2], Value);
    let cases: [(Add, &str); 4] = [
        (|_, _, _| {}, "top passes 1 values to the 0 parameters of end"),
        (|f, [_, end], v| (0..2).for_each(|_| f.param(end, v)), "to the 2 parameters of end"),
        (
            |f, [top, end], v| {
                f.param(end, v);
                f.phi(end, v, [(top, v)]);
            },
            "end has both phis and parameters",
        ),
        (
            |f, [top, end], v| {
                f.param(end, v);
                f.push_move(top, Move::new(Location::Slot(0), Location::Slot(8)));
            },
            "top has a move after its terminator",
        ),
    ];
    let machine: Machine = MACHINE.parse().unwrap();
    for (add, cause) in cases {
        let mut f = FunctionBuilder::new(&machine, "f");
        let (blocks, value) = (["top", "end"].map(|n| f.named_block(n)), f.value(Type::new(0)));
        f.inst(blocks[0], "op").output(value).to_with(blocks[1], [value]);
        f.inst(blocks[1], "exit");
        add(&mut f, blocks, value);
        let error = f.finish_allocated(0).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_finished_machine_can_be_extended() {
    assert!("".parse::<Machine>().unwrap_err().message().contains("one machine, found 0"));
    let arm = Machine::builtin("arm32").unwrap();
    let [s0, s4, q0, q1] = ["s0", "s4", "q0", "q1"].map(|name| arm.reg_named(name).unwrap());
    let mut builder = MachineBuilder::from(arm);
    assert!(builder.overlap(s0, &[q0]).is_err(), "q0 contains s0 through d0");
    builder.overlap(q0, &[q1]).unwrap();
    assert!(builder.finish().overlaps(s4).contains(q0));
}

/// Two blocks, of which the entry has the later instruction.
fn backward(last: Operand) -> FlatFunction {
    let mut function = FlatFunction::default();
    (function.types, function.labels) = (vec![Type::new(0)], vec![Value::new(0)]);
    for (number, operand) in [(1, last), (0, Operand::output(Value::new(0)))] {
        function.blocks.push(FlatBlock::new(InstRange::new(number, number + 1)));
        function.insts.push(FlatInst::new([operand]));
    }
    function.blocks[0].edges.push((Block::new(1), Vec::new()));
    function
}

#[test]
fn a_dump_renumbers_the_allocation_and_refuses_stray_indices() {
    let machine: Machine = MACHINE.parse().unwrap();
    let [r0, r1] = ["r0", "r1"].map(|name| Location::Reg(machine.reg_named(name).unwrap()));
    let mut allocation = Allocation::new();
    allocation.set_locations(Inst::new(1), [r0]);
    allocation.push_move(Point::Before(Inst::new(0)), Move::new(r0, r1));
    allocation.set_locations(Inst::new(0), [r1]);
    allocation.label_ranges_mut().push(LabelRange::new(0, InstRange::new(0, 1), r1));
    let dump = |operand, allocation: &Allocation| {
        text::dump(&machine, "f", &backward(operand), &(), Some(allocation))
    };
    let input = Operand::input(Value::new(0));
    let expected = r#"function f for m frame 0 {
  label label0 = v0 at b1 0..1@r1
b0:
  v0:int@r0 = "i1" -> b1
b1:
  move r0 -> r1
  "i0" v0@r1
}
"#;
    assert_eq!(dump(input, &allocation).unwrap(), format!("lir 1\n\n{MACHINE}\n{expected}"));
    let (temp, subset) = (Operand::temp(Type::new(9)), input.with(Policy::Subset(Set::new(0))));
    for stray in [Operand::output(Value::new(1)), temp, subset] {
        assert!(dump(stray, &allocation).unwrap_err().to_string().starts_with("operand 0 of i0"));
    }
    allocation.label_ranges_mut()[0].insts = InstRange::new(2, 3);
    assert!(dump(input, &allocation).unwrap_err().to_string().starts_with("label range 0"));
}

#[test]
fn a_dump_refuses_what_its_text_would_hide() {
    let machine: Machine = MACHINE.parse().unwrap();
    let (r0, first) = (machine.reg_named("r0").unwrap(), Inst::new(0));
    let input = Operand::input(Value::new(0));
    let refusal = |operand, add: &dyn Fn(&mut Allocation)| {
        let mut allocation = Allocation::new();
        add(&mut allocation);
        let dump = text::dump(&machine, "f", &backward(operand), &(), Some(&allocation));
        dump.unwrap_err().to_string()
    };
    let (root, step) = (Root::value(Value::new(0), r0), Move::new(r0, r0));
    assert!(refusal(input, &|a| a.set_roots(first, [root])).starts_with("i0: "));
    assert!(refusal(input, &|a| a.set_live_registers(first, RegSet::of(r0))).starts_with("i0: "));
    for (block, edge) in [(0, 1), (2, 0)] {
        let error = refusal(input, &|a| a.push_move(Point::Edge(Block::new(block), edge), step));
        assert!(error.starts_with(&format!("edge {edge} of b{block}: ")), "{error}");
    }
}

#[test]
fn a_dump_keeps_all_but_opcodes_and_literals() {
    let source = r#"function f for m frame 8 {
b0: freq 2
  v0:int@#v0 = "b0:0" constant
  v1:ref(r0)@r0 = "b0:1" temps(int@r1) clobbers(r0) -> b2, b2
b1: cold osr
  "b1:0" v1@r0 safepoint(v1@r0) live(r0)
b2:
  v2:ref = phi b0 v1, b0 v1
  move r0 -> r1, r1 -> [0]
  "b2:0" snapshot(v2@r1)
}
"#;
    let source = format!("lir 1\n\n{MACHINE}\n{source}");
    let text::Unit { machine, body, allocation, .. } = &text::parse(&source).unwrap().functions[0];
    assert_eq!(text::dump(machine, "f", body, body, allocation.as_ref()).unwrap(), source);
}

#[test]
fn a_policy_or_location_after_a_literal_is_not_given_to_the_operand_before() {
    let machine: Machine = MACHINE.parse().unwrap();
    let r1 = machine.reg_named("r1").unwrap();
    for (has_input, is_policy) in [(true, true), (true, false), (false, true), (false, false)] {
        let mut f = FunctionBuilder::new(&machine, "f");
        let (entry, a) = (f.named_block("entry"), f.value(Type::new(0)));
        f.inst(entry, "entry").output(a);
        let call = f.inst(entry, "call");
        let call = if has_input { call.input(a).literal(5) } else { call };
        _ = if is_policy { call.with(Policy::Fixed(r1)) } else { call.at(r1) };
        let error = f.finish_allocated(0).unwrap_err().to_string();
        assert!(error.starts_with("in entry, `with` or `at` follows no operand"), "{error}");
    }
}

#[test]
fn grouping_makes_allocations_differ_but_not_moves() {
    let [a, b] = [Location::Slot(0), Location::Slot(8)];
    let swap = [Move::new(a, b), Move::new(b, a)];
    for point in [Point::Before(Inst::new(3)), Point::Edge(Block::new(1), 0)] {
        let (mut at_once, mut in_turn) = (Allocation::new(), Allocation::new());
        at_once.push_group(point, &swap);
        swap.iter().for_each(|&step| in_turn.push_move(point, step));
        assert_eq!(at_once.moves(point), swap);
        assert_eq!(at_once, at_once.clone());
        assert_ne!(at_once, in_turn);
    }
}
