//! Functions and allocations that only the API can express, most of them malformed.

use crate::toy::{Dice, Toy, block, inst, value};
use regproof_checker::ErrorKind::{self, *};
use regproof_checker::{Checker, Site};
use regproof_lir::limits::{MAX_INSTS, MAX_VALUES};
use regproof_lir::{
    Attributes, Block, Function, Inst, InstRange, Location, Move, Operand, Point, Policy, Reg,
    RegSet, Root, Safepoint, Set, Type, Value, validate,
};

const SOURCE: &str = r#"
machine m {
  class int size 8
    regs r0 r1 r2
    reserved sp
  class float size 16
    regs f0
  class flags size 0
    regs c0 c1
  class bare size 8
  type object of int gc
  set low = r0 r1
}
function f for m frame 32 {
  label x = v0 at b0 1..2@r0
b0:
  v0:int@r0, v1:float@f0, v2:object@r1 = "entry"
  v3:int@r2 = "seven" constant
  "branch" -> b1, b2
b1:
  "op"
  "op"
  "jump" -> b2
b2:
  v4:int = phi b0 v0, b1 v0
  "exit" v4@r0
}
"#;

/// Empty instructions in a reachable block.
const OP: usize = 3;
const NEXT: usize = 4;
const FOREIGN: Reg = Reg::new(200);

fn fresh(toy: &mut Toy, ty: &str) -> Value {
    toy.function.types.push(toy.machine.type_named(ty).unwrap());
    value(toy.types.len() - 1)
}

/// Adds `operand` to the instruction `OP`, in the register `reg`.
fn add(toy: &mut Toy, operand: Operand, reg: &str) {
    toy.add_operand(OP, operand, toy.reg(reg));
}

fn add_output(toy: &mut Toy, ty: &str, policy: Policy, reg: &str) {
    let output = fresh(toy, ty);
    add(toy, Operand::output(output).with(policy), reg);
}

#[track_caller]
fn refused(kind: ErrorKind, site: Site, edit: impl FnOnce(&mut Toy)) {
    let mut toy = Toy::parse(SOURCE);
    assert_eq!(toy.check(), Ok(()));
    edit(&mut toy);
    let error = toy.check().expect_err("it is refused");
    assert_eq!((error.kind(), error.site()), (kind, site), "{error}");
    let is_invalid = validate(&toy.machine, &toy.function).is_err();
    assert_eq!(error.is_malformed_function(), is_invalid, "{error}");
}

fn operand(number: u32) -> Site {
    Site::Operand(inst(OP), number)
}

/// A function that has these many values, instructions and blocks, and panics at any other question.
struct Vast([usize; 3]);

impl Function for Vast {
    fn num_values(&self) -> usize {
        self.0[0]
    }
    fn num_insts(&self) -> usize {
        self.0[1]
    }
    fn num_blocks(&self) -> usize {
        self.0[2]
    }
    fn value_type(&self, _: Value) -> Type {
        panic!()
    }
    fn insts(&self, _: Block) -> InstRange {
        panic!()
    }
    fn successors(&self, _: Block) -> impl Iterator<Item = Block> {
        std::iter::repeat_with(|| panic!())
    }
    fn operands(&self, _: Inst) -> impl Iterator<Item = Operand> {
        std::iter::repeat_with(|| panic!())
    }
}

#[test]
fn a_function_beyond_the_limits_is_refused_unread() {
    let toy = Toy::parse(SOURCE);
    for vast in [[MAX_VALUES + 1, 1, 1], [0, MAX_INSTS + 1, 1], [0, 1, MAX_INSTS + 1]].map(Vast) {
        let error = Checker::new().check(&toy.machine, &vast, &toy.allocation).unwrap_err();
        assert_eq!((error.kind(), error.site()), (TooLarge, Site::Function));
        assert!(error.is_malformed_function() && validate(&toy.machine, &vast).is_err());
    }
}

#[test]
fn blocks() {
    refused(BlockLayout, Site::Function, |toy| toy.blocks.clear());
    refused(BlockLayout, Site::Function, |toy| (toy.blocks, toy.insts) = Default::default());
    refused(BlockLayout, Site::Function, |toy| toy.insts.push(Default::default()));
    let last = Site::Block(block(2));
    for (start, end) in [(6, 6), (5, 7), (6, 8), (7, 8), (6, u32::MAX)] {
        refused(BlockLayout, last, |toy| toy.blocks[2].insts = InstRange::new(start, end));
    }
    let edge = Site::Edge(block(1), 0);
    refused(EdgeTarget, edge, |toy| toy.blocks[1].edges[0].0 = block(3));
    refused(EdgeTarget, edge, |toy| toy.blocks[1].edges[0] = (block(0), vec![]));
    refused(EdgeTarget, Site::Edge(block(0), 0), |toy| toy.blocks[1].osr = true);
}

#[test]
fn phis() {
    let edge = Site::Edge(block(1), 0);
    refused(PhiInEntry, Site::Phi(block(2), 0), |toy| toy.blocks[2].osr = true);
    refused(PhiArity, edge, |toy| toy.blocks[1].edges[0].1.clear());
    refused(PhiArity, edge, |toy| toy.blocks[1].edges[0].1.push(value(0)));
    refused(PhiType, edge, |toy| toy.blocks[1].edges[0].1[0] = value(2));
    refused(UnknownValue, edge, |toy| toy.blocks[1].edges[0].1[0] = value(9));
    refused(UnknownValue, Site::Phi(block(2), 0), |toy| toy.blocks[2].phis[0] = value(9));
    refused(DefinedTwice, Site::Phi(block(2), 1), |toy| toy.blocks[2].phis.push(value(4)));
}

#[test]
fn types_and_policies() {
    refused(UnknownValue, operand(0), |toy| add(toy, Operand::input(value(9)), "r0"));
    refused(UnusableType, Site::Operand(inst(0), 1), |toy| toy.types[1] = Type::new(99));
    refused(UnusableType, operand(0), |toy| {
        add_output(toy, "int", Policy::Reg, "r1");
        toy.types[5] = Type::new(99);
    });
    refused(UnusableType, operand(0), |toy| add(toy, Operand::temp(Type::new(99)), "r0"));
    refused(UnusableType, operand(0), |toy| add_output(toy, "flags", Policy::Reg, "c0"));
    refused(UnusableType, operand(0), |toy| add_output(toy, "bare", Policy::Stack, "r2"));
    refused(DefinedTwice, operand(1), |toy| {
        add_output(toy, "int", Policy::Reg, "r1");
        add(toy, Operand::output(value(5)), "r2");
    });
    refused(ClobberShape, Site::Inst(inst(OP)), |toy| toy.insts[OP].clobbers.insert(FOREIGN));

    let (input, snapshot) = (Operand::input(value(0)), Operand::snapshot(value(0)));
    let [r0, sp, f0] = [0, 3, 4].map(|reg| Policy::Fixed(Reg::new(reg)));
    let (low, no_set) = (Policy::Subset(Set::new(0)), Policy::Subset(Set::new(1)));
    let for_input = [sp, f0, Policy::Fixed(FOREIGN), no_set, Policy::Tied(0), Policy::Same(0)];
    let unfit =
        (for_input.into_iter().chain([Policy::Arg(0), Policy::Out(4)]).map(|p| input.with(p)))
            .chain([Policy::Reg, Policy::Stack, r0, low].map(|policy| snapshot.with(policy)))
            .chain([Operand::late_input(value(0)).with(Policy::Out(0))]);
    for unfit in unfit {
        refused(PolicyShape, operand(0), |toy| add(toy, unfit, "r0"));
    }
    for policy in [Policy::Arg(0), Policy::Out(0)] {
        refused(PolicyShape, operand(0), |toy| add_output(toy, "int", policy, "r1"));
    }
    for (at, role, offset) in [
        (0, Operand::output as fn(_) -> _, 4),
        (0, Operand::early_output, 0),
        (2, Operand::output, 0),
    ] {
        refused(PolicyShape, Site::Operand(inst(at), if at == 0 { 3 } else { 0 }), |toy| {
            let argument = role(fresh(toy, "int")).with(Policy::Arg(offset));
            toy.add_operand(at, argument, Location::Arg(offset));
        });
    }
}

#[test]
fn ties_and_copies() {
    let input = Operand::input(value(0));
    let inputs =
        [Operand::late_input(value(0)), Operand::input(value(1)), Operand::snapshot(value(0))];
    for input in inputs.into_iter().chain([input.with(Policy::Stack), input.with(Policy::Out(0))]) {
        refused(TieShape, operand(0), |toy| {
            add_output(toy, "int", Policy::Tied(0), "r0");
            add(toy, input, if input.value() == Some(value(1)) { "f0" } else { "r0" });
        });
    }
    for (ty, k) in [("object", 0), ("int", 1)] {
        refused(CopyShape, operand(0), |toy| {
            add_output(toy, ty, Policy::Same(k), "r0");
            add(toy, input, "r0");
        });
    }
    for sources in [[5, 0], [6, 5]] {
        refused(CopyCycle, operand(0), |toy| {
            for (at, source) in [OP, NEXT].into_iter().zip(sources) {
                let copy = Operand::output(fresh(toy, "int")).with(Policy::Same(0));
                toy.add_operand(at, copy, Location::None);
                toy.add_operand(at, Operand::input(value(source)), toy.reg("r0"));
            }
        });
    }
    refused(RecoveredShape, operand(1), |toy| {
        add(toy, input, "r0");
        add(toy, Operand::recovered(value(0)), "r0");
    });
}

#[test]
fn safepoints_and_constants() {
    refused(SafepointShape, operand(0), |toy| {
        toy.insts[OP].safepoint = Safepoint::Roots;
        let output = fresh(toy, "object");
        add(toy, Operand::early_output(output), "r2");
    });
    refused(SafepointShape, operand(2), |toy| {
        toy.insts[OP].safepoint = Safepoint::Roots;
        add_output(toy, "object", Policy::Tied(0), "r1");
        add(toy, Operand::input(value(2)), "r1");
        add(toy, Operand::recovered(value(2)), "r1");
    });
    let edits: [fn(&mut Toy); 5] = [
        |toy| toy.insts[1].safepoint = Safepoint::Roots,
        |toy| toy.insts[1].operands[0] = Operand::early_output(value(3)),
        |toy| toy.insts[1].operands[0] = Operand::output(value(3)).with(Policy::Any),
        |toy| toy.add_operand(1, Operand::input(value(0)), toy.reg("r0")),
        |toy| toy.types[3] = toy.types[2],
    ];
    edits.into_iter().for_each(|edit| refused(ConstantShape, Site::Inst(inst(1)), edit));
    refused(ConstantShape, Site::Inst(inst(5)), |toy| {
        toy.insts[5].constant = true;
        let output = fresh(toy, "int");
        toy.add_operand(5, Operand::output(output), toy.reg("r1"));
    });
    refused(ConstantRedefined, operand(0), |toy| add(toy, Operand::output(value(3)), "r2"));
    refused(ConstantRedefined, Site::Operand(inst(1), 0), |toy| {
        toy.add_operand(0, Operand::output(value(3)), toy.reg("r2"));
    });
}

#[test]
fn the_function_is_blamed_before_its_allocation() {
    refused(UnknownValue, operand(0), |toy| {
        toy.allocation.set_locations(inst(0), []);
        add(toy, Operand::input(value(9)), "r0");
    });
}

#[test]
fn allocations() {
    let (this, point, r0) = (inst(OP), Point::Before(inst(OP)), Reg::new(0));
    let (whole, step) = (Site::Inst(this), Move::new(r0, r0));
    refused(LocationCount, whole, |toy| toy.allocation.set_locations(this, [r0.into()]));
    refused(LocationCount, Site::Inst(inst(6)), |toy| toy.allocation.set_locations(inst(6), []));
    refused(Policy, operand(0), |toy| toy.add_operand(OP, Operand::input(value(0)), FOREIGN));
    refused(Extra, Site::Function, |toy| toy.allocation.push_move(Point::Before(inst(7)), step));
    refused(Extra, whole, |toy| toy.allocation.set_roots(this, [Root::value(value(2), r0)]));
    for safepoint in [Safepoint::No, Safepoint::Roots] {
        refused(Extra, whole, |toy| {
            toy.insts[OP].safepoint = safepoint;
            toy.allocation.set_live_registers(this, RegSet::of(r0));
        });
    }
    for (from, edge) in [(0, 2), (3, 0), (u32::MAX as usize, u32::MAX)] {
        refused(Extra, Site::Edge(block(from), edge), |toy| {
            toy.allocation.push_move(Point::Edge(block(0), 1), step);
            toy.allocation.push_move(Point::Edge(block(from), edge), step);
        });
    }
    let (c0, c1, unknown) =
        (Reg::new(5), Reg::new(6), Location::Constant(value(u32::MAX as usize)));
    for (kind, step) in [
        (MoveEnds, Move::new(FOREIGN, r0)),
        (MoveEnds, Move::new(Location::Slot(0), FOREIGN)),
        (MoveEnds, Move::new(Location::None, r0)),
        (MoveSize, Move::new(c0, c1)),
        (MoveSize, Move::new(c0, Location::Slot(0))),
        (MoveSize, step.sized(0)),
        (SlotOutside, Move::new(r0, Location::Slot(u32::MAX))),
        (SlotOutside, Move::new(Location::Arg(0), r0)),
        (SlotOutside, Move::new(r0, Location::Out(0))),
        (NotAConstant, Move::new(unknown, r0)),
    ] {
        refused(kind, Site::Move(point, 0), |toy| toy.allocation.push_move(point, step));
    }
    for offset in 1..8 {
        let spill = Move::new(r0, Location::Slot(offset));
        refused(SlotMisaligned, Site::Move(point, 0), |toy| toy.allocation.push_move(point, spill));
    }
    refused(RootNotTraced, Site::Root(this, 0), |toy| {
        toy.insts[OP].safepoint = Safepoint::Roots;
        toy.allocation.set_roots(this, [Root::value(value(5), r0)]);
    });
    let range = Site::Label(0, inst(1));
    refused(LabelRange, range, |toy| toy.allocation.label_ranges_mut()[0].label = 1);
    refused(UnknownValue, range, |toy| toy.labels[0] = value(9));
    for (start, end) in [(2, 4), (7, 8), (6, u32::MAX)] {
        refused(LabelRange, Site::Label(0, inst(start as usize)), |toy| {
            toy.allocation.label_ranges_mut()[0].insts = InstRange::new(start, end);
        });
    }
}

#[test]
fn any_edge_has_moves_unless_it_is_unsplittable() {
    let step = Move::new(Reg::new(0), Reg::new(1));
    for (from, edge) in [(0, 0), (0, 1), (1, 0)] {
        let mut toy = Toy::parse(SOURCE);
        toy.allocation.push_move(Point::Edge(block(from), edge), step);
        assert_eq!(toy.check(), Ok(()));
        refused(EdgeUnsplittable, Site::Edge(block(from), edge), |toy| {
            toy.blocks[from].unsplittable.push(edge as usize);
            toy.allocation.push_move(Point::Edge(block(from), edge), step);
        });
    }
}

/// Changes one thing in `toy` to something arbitrary.
fn scramble(toy: &mut Toy, dice: &mut Dice) -> Option<()> {
    let number = |dice: &mut Dice| dice.pick([0, 1, 2, 3, 4, 8, 16, 255, 65535, u32::MAX]).unwrap();
    let [a, b, c] = [(); 3].map(|()| number(dice));
    let (reg, short, some) = (Reg::new(a as u8), a as u16, value(b as usize));
    let [from, to] = [a, c].map(|n| {
        let memory = [Location::Slot(n), Location::Arg(n as u16), Location::Out(n as u16)];
        let other =
            [Location::None, Reg::new(n as u8).into(), Location::Constant(value(n as usize))];
        dice.pick(memory.into_iter().chain(other)).unwrap()
    });
    let policy = dice.pick(
        [Policy::Reg, Policy::Any, Policy::Stack, Policy::Fixed(reg)]
            .into_iter()
            .chain(
                [Policy::Tied, Policy::Same, Policy::Arg, Policy::Out].map(|policy| policy(short)),
            )
            .chain([Policy::TiedAny, Policy::Part, Policy::Insert].map(|policy| policy(short)))
            .chain([Policy::Subset, Policy::Next].map(|policy| policy(Set::new(short))))
            .chain([Policy::TiedEither(a as u8, c as u8), Policy::Given(reg)])
            .chain([Policy::Undefined, Policy::Unread]),
    )?;
    let roles = [
        Operand::output,
        Operand::early_output,
        Operand::input,
        Operand::late_input,
        Operand::snapshot,
        Operand::recovered,
    ];
    let operand = dice.pick(
        roles.map(|role| role(some)).into_iter().chain([Operand::temp(Type::new(b as u16))]),
    )?;
    let (at, within) = (dice.below(toy.insts.len()), dice.below(toy.blocks.len()));
    let point = dice.pick([Point::Before(inst(at)), Point::Edge(block(within), b)])?;
    match dice.below(23) {
        0 => *dice.pick(&mut toy.types)? = Type::new(short),
        1 => toy.blocks[within].insts = InstRange::new(a, b),
        2 => toy.blocks[within].phis.push(some),
        3 => toy.blocks[within].edges.push((block(a as usize), vec![some; c as usize % 2])),
        4 => toy.blocks[within].osr ^= true,
        5 => toy.insts[at].constant ^= true,
        6 => toy.insts[at].clobbers.insert(reg),
        7 => toy.insts[at].safepoint = Safepoint::RootsAndLive,
        8 | 9 => toy.add_operand(at, operand.with(policy), to),
        10 => *dice.pick(&mut toy.insts[at].operands)? = operand.with(policy),
        11 => *dice.pick(toy.allocation.locations_mut(inst(at)))? = to,
        12 => toy.allocation.push_group(
            point,
            &[Move::new(from, to), Move::new(to, reg).sized(b as u16)][..1 + c as usize % 2],
        ),
        13 => toy.allocation.set_roots(inst(at), [Root::value(some, from), Root::temp(b, to)]),
        14 => toy.allocation.set_frame_size(a),
        15 | 16 => toy.insts[at].attributes = dice.pick(Attributes::NAMED)?.1,
        17 => drop(toy.bases.insert(value(a as usize % 3), some)),
        18 => toy.allocation.set_roots(inst(at), [Root::value(some, from).with_base(to)]),
        19 => {
            let remake = toy.allocation.add_remake(some, vec![from; c as usize % 3]);
            toy.allocation
                .push_move(point, Move::new(dice.pick([remake, Location::Remade(a)])?, to));
        }
        20 => toy
            .allocation
            .push_group(point, &Move::exchange(reg, Reg::new(b as u8))[c as usize % 2..]),
        21 => toy.allocation.prologue_mut().saved = Some(RegSet::EMPTY),
        _ => toy.allocation.label_ranges_mut().push(regproof_lir::LabelRange::new(
            0,
            InstRange::new(a, b),
            to,
        )),
    }
    Some(())
}

#[test]
fn slow_garbage_never_panics_and_a_valid_function_is_never_blamed() {
    let (mut dice, mut checker, mut malformed) = (Dice::new(1), Checker::new(), 0);
    for unit in crate::cases::files().iter().flat_map(|(_, _, units)| units) {
        let original = Toy::of(unit);
        for round in 0..200 {
            let mut toy = original.clone();
            (0..=round % 3).for_each(|_| _ = scramble(&mut toy, &mut dice));
            if let Err(error) = checker.check(&toy.machine, &toy.function, &toy.allocation) {
                assert!(!error.display(&toy.machine, &()).to_string().is_empty());
                assert_ne!(error.kind(), Uncertified, "{toy:?}");
                if error.is_malformed_function() {
                    assert!(validate(&toy.machine, &toy.function).is_err(), "{error}\n{toy:?}");
                    malformed += 1;
                }
            }
            let mut filled = toy.allocation.clone();
            if checker.fill_safepoints(&toy.machine, &toy.function, &mut filled).is_ok() {
                assert_eq!(checker.check(&toy.machine, &toy.function, &filled), Ok(()));
            }
        }
    }
    assert!(malformed > 1000);
}
