//! Reading, printing and locating.

use regproof_lir::text::{self, Unit};
use regproof_lir::*;

/// Every piece of syntax, as the printer writes it.
const EVERYTHING: &str = r#"lir 1

machine m {
  class int size 8
    regs r0 r1
    saved r2
    regs r3
    scratch t
    reserved sp
    widths 4
  type object of int gc
  type inner of int interior
  class single size 4
    regs s0 s1
  class double size 8
    regs d0
  type tagged of int boxed
  type i32 of int size 4
  set low = r1 r0
  set none =
  overlap d0 = s0 s1
  stack_moves 8
}

function all.of_it for m frame 4294967295 {
  label x = v7 at b9 0..2@r0, b4294967295 0..1@#v3
  label x = v3
b9: freq 1
  v7:object(arg[8])@arg[8], v4294967295:int(r1, early)@r1 = "en;try }"
  v3:int@#v3 = "" -5 constant
  move r1 -> [4294967288], #v3 -> t
  move [0] -> out[8] size 8
  v1:int(tied 1)@r0, v2:object(same 0) = "op" 0x1F, v7(any)@[8], 2.5e-3, sp, v3(low)@r0, v3(late), -inf temps(object(stack)@[16], double) clobbers(r3, low) snapshot(v7@[8], v3(recovered)@r0, v3(early)@#v3) safepoint(v7@[8], temp 0@[16]) live(r0, r2)
  "switch" v3(out[0])@out[0] safepoint live -> b4294967295, b2, b4294967295
b2: cold osr freq 0.25
  "jump" safepoint -> b4294967295
b4294967295:
  v5:int = phi b9 v1, b2 v3, b9 v4294967295
  v6:int = phi b2 v1, b9 v3, b9 v3
  "exit"
}
"#;

fn unit(source: &str) -> Unit {
    text::parse(source).unwrap_or_else(|error| panic!("{error}")).functions.remove(0)
}

fn print(unit: &Unit) -> String {
    text::print(&unit.machine, &unit.body, unit.allocation.as_ref())
}

#[test]
fn printing_repeats_the_input() {
    assert_eq!(print(&unit(EVERYTHING)), EVERYTHING);
}

#[test]
fn untidy_files_read_as_the_clean_one() {
    let untidy = [
        EVERYTHING.replace('\n', "\r\n"),
        EVERYTHING.replace('\n', "\r"),
        EVERYTHING.replace('\n', " ; } größer \u{2192} 0\n\n\t\n"),
        EVERYTHING.replace("  ", "\t").replace(", ", ","),
        EVERYTHING.replace('(', " ( ").replace('@', " @ ").replace(':', " : "),
        format!("\u{feff}{}", EVERYTHING.trim_end()),
        EVERYTHING
            .replace("lir 1", "")
            .replace("_moves 8", "_moves 8\nbyte_order little\nupper_bits ignored"),
    ];
    for source in untidy {
        assert_eq!(print(&unit(&source)), EVERYTHING, "{source}");
    }
}

#[test]
fn edges_from_one_block_take_phi_inputs_in_order() {
    let body = unit(EVERYTHING).body;
    let passed = |block, edge| -> Vec<String> {
        body.phi_inputs(Block::new(block), edge).map(|value| body.value_name(value)).collect()
    };
    assert_eq!(passed(0, 0), ["v1", "v3"]);
    assert_eq!(passed(0, 2), ["v4294967295", "v3"]);
    assert_eq!(passed(1, 0), ["v3", "v1"]);
}

#[test]
fn moves_on_edges_print_as_blocks_with_fresh_numbers() {
    let mut unit = unit(EVERYTHING);
    let original = unit.body.clone();
    for edge in [0, 2] {
        let point = Point::Edge(Block::new(0), edge);
        unit.allocation.as_mut().unwrap().push_move(point, Move::new(Reg::new(0), Reg::new(1)));
    }
    let printed = print(&unit);
    let added = "-> b0, b2, b1\nb0:\n  move r0 -> r1\n  \"jump\" -> b4294967295\nb1:\n";
    assert!(printed.contains(added), "{printed}");
    assert!(printed.contains("phi b0 v1, b2 v3, b1 v4294967295"), "{printed}");
    let again = self::unit(&printed);
    assert_eq!(check_unchanged((&unit.machine, &original), (&again.machine, &again.body)), Ok(()));
}

#[test]
fn places_are_found_in_the_source() {
    let (b0, i2) = (Block::new(0), Inst::new(2));
    let expected = [
        (Place::Function, "function all.of_it for m frame 4294967295 {"),
        (Place::Label(1), "label x = v3"),
        (Place::LabelRange(1), "b4294967295 0..1@#v3"),
        (Place::Block(Block::new(1)), "b2: cold osr freq 0.25"),
        (Place::Phi(Block::new(2), 1), "v6:int = phi b2 v1, b9 v3, b9 v3"),
        (Place::PhiInput { from: b0, edge: 2, phi: 0 }, "b9 v4294967295"),
        (Place::Edge(b0, 1), "b2"),
        (Place::Inst(Inst::new(5)), "\"exit\""),
        (Place::Operand(i2, 3), "v3(low)@r0"),
        (Place::Clobbers(i2), "clobbers(r3, low)"),
        (Place::Safepoint(Inst::new(3)), "safepoint live"),
        (Place::Root(i2, 1), "temp 0@[16]"),
        (Place::Move(i2, 1), "#v3 -> t"),
        (Place::Move(i2, 2), "[0] -> out[8] size 8"),
    ];
    let unit = unit(EVERYTHING);
    let spans = unit.locate(EVERYTHING, &expected.map(|(place, _)| place));
    for ((place, text), span) in expected.into_iter().zip(spans) {
        assert_eq!(&EVERYTHING[span.unwrap()], text, "{place:?}");
    }
    assert_eq!(unit.locate(EVERYTHING, &[Place::Inst(Inst::new(6))]), [None]);
}

#[test]
fn a_label_range_never_lands_in_another_block() {
    let unit = unit(&EVERYTHING.replace("b9 0..2", "b9 4..5"));
    let range = unit.allocation.unwrap().label_ranges()[0];
    assert!(range.insts.indices().end > unit.body.num_insts());
}

#[test]
fn malformed_text_is_refused_with_its_place_and_cause() {
    let cases = [
        ("lir 1", "lir 3", "1:5: this is LIR version 3"),
        ("saved r2", "saved r0", "6:11: `r0` already names"),
        ("class int size 8\n", "\n", "5:5: this line needs a `class`"),
        ("size 4\n    regs", "size 3\n    regs", "13:3: size 3 is not a power of two"),
        ("= r1 r0", "= r1 r9", "19:16: unknown register `r9`"),
        ("for m", "for vax", "25:24: unknown machine `vax`"),
        ("lir 1", "machine m {\n}", "4:9: machine `m` is defined twice"),
        (" frame 4294967295", "", "26:16: only an allocated function has label ranges"),
        ("frame 4294967295", "frame 4294967296", "25:32: `4294967296` is too large"),
        ("b9 0..2", "b9 2..0", "26:19: this range ends before it starts"),
        ("x = v3", "x = v33", "27:13: v33 is never defined"),
        ("freq 1", "freq often", "28:10: expected a frequency, found `often`"),
        ("b2: cold", "b9: cold", "35:1: b9 is defined twice"),
        ("v3:int", "v7:int", "30:3: v7 is defined twice, with different types"),
        ("v3:int", "v3:nt", "30:6: machine `m` has no type `nt`"),
        ("v3:int", "v3", "30:5: expected `:` and the output's type, found `@`"),
        ("\"\" -5", "frob -5", "30:16: unknown opcode `frob`"),
        ("\"\" -5", "\" -5", "30:16: this opcode has no closing quote"),
        ("-5", "-5x", "30:19: `-5x` is not a value, a number"),
        ("-5", "r0", "30:19: `r0` is not a reserved register"),
        ("-5 constant", "-5 constant safepoint", "30:31: after the inputs come"),
        ("-5 constant", "-5 -> b2", "30:22: only a block's last line has successors"),
        ("(r1, early)", "(r1, late)", "29:49: an output may be `early`"),
        ("(r1, early)", "(r1, any)", "29:49: an operand has only one policy"),
        ("(arg[8])", "(arg[65536])", "29:17: `65536` is too large: the limit is 65535"),
        ("#v3 -> t", "#v3 -> low", "31:35: machine `m` has no register `low`"),
        ("b4294967295, b2,", "b4294967295, b3,", "34:61: b3 is never defined"),
        ("b2 v1, b9 v3, ", "b2 v1, ", "39:3: phi v6 has no input for an edge from b9"),
        ("b2 v1, ", "b2 v1, b2 v1, ", "39:23: phi v6 has more inputs from b2"),
        ("b2 v1, ", "b4294967295 v1, ", "39:16: phi v6 has an input from b4294967295, which"),
        ("v6:int =", "v6:int@r0 =", "39:3: a phi has one output, with no policy or location"),
        ("  v6:int", "  \"op\"\n  v6:int", "40:3: phis go before"),
        ("\"exit\"\n", "\"exit\"\n  move r0 -> r1\n", "41:3: no instruction follows this move"),
        ("  \"exit\"\n", "", "37:1: b4294967295 has no instruction"),
        ("\"exit\"\n}", "\"exit\"", "25:1: this function has no closing `}`"),
        ("\"exit\"", "\"exit\" \u{1b}[2J", "40:10: expected an input, found `\\u{1b}`"),
    ];
    for (from, to, expected) in cases {
        let error = text::parse(&EVERYTHING.replacen(from, to, 1)).expect_err(to).to_string();
        assert!(error.starts_with(expected), "{to:?} gave {error}");
    }
}

#[test]
fn damaged_text_is_refused_or_prints_back() {
    let damage = ["", "0", " ", "\n", "(", ",", "\"", "é", "-", "}"];
    let (mut read, mut refused) = (0, 0);
    for (at, with) in (0..EVERYTHING.len()).flat_map(|at| damage.map(|with| (at, with))) {
        let source = format!("{}{with}{}", &EVERYTHING[..at], &EVERYTHING[at + 1..]);
        match text::parse(&source) {
            Err(error) => {
                assert!(source.get(error.span()).is_some(), "{error}");
                refused += 1;
            }
            Ok(module) => {
                let printed = print(&module.functions[0]);
                assert_eq!(print(&unit(&printed)), printed);
                read += 1;
            }
        }
    }
    assert!(read > 500 && refused > 500, "{read} read, {refused} refused");
}

#[test]
fn a_function_takes_the_nearest_machine_above_or_else_below() {
    let function = "function f for x64 {\nb0:\n\"exit\"\n}\n";
    let machine = |size| format!("machine x64 {{\nclass int size {size}\n}}\n");
    let source = format!("{function}{}{function}{}{function}", machine(2), machine(4));
    let functions = text::parse(&source).unwrap().functions;
    let sizes: Vec<u16> = functions.iter().map(|u| u.machine.class_size(Class::new(0))).collect();
    assert_eq!(sizes, [2, 2, 4]);
    assert_eq!(*unit(function).machine, Machine::builtin("x64").unwrap());
}

#[test]
fn built_in_machines_print_and_read_back() {
    for name in Machine::builtin_names() {
        let (machine, mut printed) = (Machine::builtin(name).unwrap(), String::new());
        text::print_machine(&mut printed, &machine);
        assert_eq!(machine.name(), name);
        let calls_destroy =
            machine.overlaps_of(machine.set_regs(machine.set_named("volatile").unwrap()));
        assert!((machine.regs_of_kind(RegKind::Volatile) - calls_destroy).is_empty());
        assert_eq!(text::parse(&printed).unwrap().machines, [machine]);
    }
}

#[test]
fn the_builder_takes_blocks_in_any_order() {
    let machine = Machine::builtin("x64").unwrap();
    let mut f = FunctionBuilder::new(&machine, "f");
    let [entry, exit] = [f.block(), f.block()];
    let [x, y] = [0; 2].map(|_| f.value(Type::new(0)));
    f.inst(exit, "use").input(y).literal(2.0).clobber(machine.set_named("volatile").unwrap());
    f.inst(entry, "make").literal(-1).output(x);
    f.inst(exit, "return");
    f.inst(entry, "jump").to(exit);
    f.phi(exit, y, [(entry, x)]);
    let mut printed = String::new();
    text::print_function(&mut printed, &machine, &f.clone().finish().unwrap(), None);
    let expected = r#"function f for x64 {
b0:
  v0:int = "make" -1
  "jump" -> b1
b1:
  v1:int = phi b0 v0
  "use" v1, 2.0 clobbers(volatile)
  "return"
}
"#;
    assert_eq!(printed, expected);

    let refusal = |block, opcode: &str, target| {
        let mut f = f.clone();
        f.inst(block, opcode).to(target);
        f.finish().unwrap_err().to_string()
    };
    assert_eq!(refusal(entry, "op", exit), "b0 goes on after its terminator");
    assert_eq!(refusal(exit, "op", Block::new(2)), "b2 is not declared");
    assert!(refusal(exit, "a\"b", exit).contains("has a quote"));
}
