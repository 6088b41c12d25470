//! Each part of regalloc2's contract: an output that keeps it, and the same with a planted fault.

#[path = "../src/fuzz/plain.rs"]
mod plain;

use plain::{Plain, PlainBlock, PlainInst};
use regalloc2::OperandConstraint::{Any, FixedReg, Limit, Reg, Reuse, Stack};
use regalloc2::{
    Allocation, Block, Edit, Inst, MachineEnv, Operand, OperandConstraint, OperandKind, OperandPos,
    Output, PReg, PRegSet, ProgPoint, RegAllocError, RegClass, RegallocOptions, SpillSlot, VReg,
};
use regproof_lir::text;
use regproof_regalloc2::{Checker, Error, check, dump};

const SCRATCH: usize = 4;
const SP: usize = 5;
const FIXED_SLOTS: [usize; 2] = [6, 7];
/// Vregs and registers from this number on are floats, of two slots each.
const FLOAT: usize = 8;

fn class(number: usize) -> RegClass {
    if number < FLOAT { RegClass::Int } else { RegClass::Float }
}

fn v(number: usize) -> VReg {
    VReg::new(number, class(number))
}

fn p(number: usize) -> PReg {
    PReg::new(number, class(number))
}

fn r(number: usize) -> Allocation {
    Allocation::reg(p(number))
}

fn s(slot: usize) -> Allocation {
    Allocation::stack(SpillSlot::new(slot))
}

fn def(number: usize, constraint: OperandConstraint) -> Operand {
    Operand::new(v(number), constraint, OperandKind::Def, OperandPos::Late)
}

fn read(number: usize, constraint: OperandConstraint) -> Operand {
    Operand::new(v(number), constraint, OperandKind::Use, OperandPos::Early)
}

fn before(inst: usize) -> ProgPoint {
    ProgPoint::before(Inst::new(inst))
}

fn after(inst: usize) -> ProgPoint {
    ProgPoint::after(Inst::new(inst))
}

#[derive(Clone)]
struct Case {
    function: Plain,
    env: MachineEnv,
    output: Output,
}

impl Case {
    /// One block of these instructions, in a frame of four slots.
    fn new(insts: &[&[(Operand, Allocation)]]) -> Self {
        let set = |numbers: &[usize]| numbers.iter().copied().map(p).collect::<PRegSet>();
        let env = MachineEnv {
            preferred_regs_by_class: [set(&[0, 1, 2]), set(&[FLOAT]), set(&[])],
            non_preferred_regs_by_class: [set(&[3]), set(&[]), set(&[])],
            scratch_by_class: [Some(p(SCRATCH)), None, None],
            fixed_stack_slots: FIXED_SLOTS.map(p).into(),
        };
        let mut function = Plain { vregs: 10, slots_by_class: [1, 2, 0], ..Plain::default() };
        let mut output = Output { num_spillslots: 4, ..Output::default() };
        for pairs in insts {
            let operands = pairs.iter().map(|pair| pair.0).collect();
            function.insts.push(PlainInst { operands, ..PlainInst::default() });
            output.inst_alloc_offsets.push(output.allocs.len() as u32);
            output.allocs.extend(pairs.iter().map(|pair| pair.1));
        }
        function.blocks.push(PlainBlock { insts: 0..insts.len(), ..PlainBlock::default() });
        function.link();
        Self { function, env, output }
    }

    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut case = self.clone();
        change(&mut case);
        case
    }

    /// The same with other edits.
    fn edits(&self, edits: &[(ProgPoint, Allocation, Allocation)]) -> Self {
        let edits = edits.iter().map(|&(at, from, to)| (at, Edit::Move { from, to })).collect();
        self.with(|case| case.output.edits = edits)
    }

    /// The same with every operand and edit that is at `old` at `new`.
    fn moved(&self, old: Allocation, new: Allocation) -> Self {
        self.with(|Self { output, .. }| {
            let ends = output.edits.iter_mut().flat_map(|(_, Edit::Move { from, to })| [from, to]);
            output.allocs.iter_mut().chain(ends).filter(|at| **at == old).for_each(|at| *at = new);
        })
    }

    /// The verdict, which the dump must get too unless it says that it may not.
    fn verdict(&self) -> Result<(), Error> {
        let (Self { function, env, output }, mut checker) =
            (self, Checker::new().debug_locations(true));
        let verdict = checker.check(function, env, output);
        let is_valid = !verdict.as_ref().is_err_and(|error| error.is_invalid_input);
        match checker.dump("f", function, env, Some(output)) {
            Ok(file) if is_valid => {
                let unit = text::parse(&file).expect(&file).functions.remove(0);
                let again =
                    regproof_checker::check(&unit.machine, &unit.body, &unit.allocation.unwrap());
                match &verdict {
                    Err(error) if file.starts_with(';') => {
                        assert!(file.contains(&error.to_string()))
                    }
                    _ => assert_eq!(
                        again.map_err(|e| e.kind().rule()),
                        verdict.clone().map_err(|e| e.rule)
                    ),
                }
            }
            dumped => assert!(verdict.is_err(), "{dumped:?}"),
        }
        verdict
    }

    #[track_caller]
    fn is_right(&self) -> Self {
        assert_eq!(self.verdict(), Ok(()));
        self.clone()
    }

    #[track_caller]
    fn breaks(&self, rule: &str, words: &str) -> Error {
        let error = self.verdict().unwrap_err();
        assert!(error.rule == rule && error.to_string().contains(words), "{}: {error}", error.rule);
        error
    }

    #[track_caller]
    fn is_invalid(&self, words: &str) {
        let error = self.verdict().unwrap_err();
        assert!(error.is_invalid_input && error.to_string().contains(words), "{error}");
    }
}

/// v0 is defined and then read, under one constraint and in one place.
fn pair(constraint: OperandConstraint, place: Allocation) -> Case {
    Case::new(&[&[(def(0, constraint), place)], &[], &[(read(0, constraint), place)]])
}

#[test]
fn limit() {
    let case = pair(Limit(2), r(1)).is_right();
    case.moved(r(1), r(2)).breaks("fits_policy", "operand 0 of inst0 (v0 in p2i)");
    case.moved(r(1), s(0)).breaks("fits_policy", "v0 in stack0");
    pair(Limit(8), r(3)).is_right().moved(r(3), r(FIXED_SLOTS[0])).breaks("fits_policy", "p6i");
}

#[test]
fn stack() {
    let case = pair(Stack, s(3)).is_right();
    case.moved(s(3), r(FIXED_SLOTS[0])).is_right();
    case.moved(s(3), r(0)).breaks("fits_policy", "v0 in p0i");
    case.moved(s(3), s(4)).breaks("slot_fits", "stack4");
}

#[test]
fn fixed_stack_slots() {
    let [a, b] = FIXED_SLOTS;
    let case = Case::new(&[&[(def(0, FixedReg(p(a))), r(a))], &[(read(0, FixedReg(p(b))), r(b))]]);
    case.edits(&[(before(1), r(a), r(0)), (before(1), r(0), r(b))]).is_right();
    case.breaks("redefine", "does not find v0 in p7i");
    case.edits(&[(before(1), r(a), r(b))])
        .breaks("stack_to_stack", "edit 0 (p6i -> p7i before inst1)");
    case.edits(&[(before(1), r(a), s(0))]).breaks("stack_to_stack", "p6i -> stack0");
    case.edits(&[(before(1), s(1), s(0))]).breaks("stack_to_stack", "stack1 -> stack0");
    pair(Any, r(a)).is_right();
    pair(Reg, r(a)).breaks("fits_policy", "v0 in p6i");
    case.with(|case| case.env.fixed_stack_slots.push(p(0))).is_invalid("p0i is more than one of");
}

#[test]
fn scratch_registers() {
    let case = Case::new(&[&[(def(0, Reg), r(0))], &[], &[(read(0, Reg), r(1))]]);
    let detour =
        case.edits(&[(after(1), r(0), r(SCRATCH)), (before(2), r(SCRATCH), r(1))]).is_right();
    detour
        .with(|case| case.output.edits[0].0 = before(1))
        .breaks("expire", "at inst1, this destroys v0 in p4i");
    detour.moved(r(SCRATCH), r(SP)).breaks("move_ends", "edit 0 (p0i -> p5i after inst1)");
    pair(Any, r(SCRATCH)).breaks("fits_policy", "p4i");
}

#[test]
fn non_allocatable_operands() {
    let fixed = |number| (Operand::fixed_nonallocatable(p(number)), r(number));
    let add = [fixed(SP), (read(0, Reg), r(0)), (def(1, Reuse(1)), r(0))];
    let case = Case::new(&[&[(def(0, Reg), r(0))], &add, &[fixed(SCRATCH)]]).is_right();
    case.moved(r(SP), r(1)).breaks("fits_policy", "operand 0 of inst1 (Fixed: p5i) is in p1i");
    let untied = case.with(|case| case.output.allocs[3] = r(1));
    untied.breaks("tie_holds", "operand 2 of inst1 (v1 in p1i)");
    case.moved(r(0), r(SP)).breaks("fits_policy", "v0 in p5i");
    Case::new(&[&[fixed(3)]]).is_invalid("is non-allocatable, but p3i is not");
    Case::new(&[&[fixed(SP), (def(0, Reuse(0)), r(SP))]]).is_invalid("operand 1 of inst0 reuses");
    pair(FixedReg(p(SP)), r(SP)).is_right();
}

#[test]
fn multi_slot_naming() {
    let defs = [(def(FLOAT, Reg), r(FLOAT)), (def(0, Reg), r(0))];
    let case = Case::new(&[&defs, &[(read(FLOAT, Stack), s(2)), (read(0, Stack), s(1))]]);
    let first = case.edits(&[(after(0), r(FLOAT), s(2)), (after(0), r(0), s(1))]).is_right();
    first.moved(s(1), s(3)).breaks(
        "overwrite",
        "this writes v0 to the 8 bytes at stack3, which destroys v8 in the 16 bytes at stack2",
    );
    first
        .with(|case| case.output.num_spillslots = 5)
        .moved(s(2), s(3))
        .breaks("slot_fits", "(stack3): the slot is not aligned");
    first.with(|case| case.output.num_spillslots = 3).breaks("slot_fits", "inside the frame");

    let misnamed = first.with(|case| case.function.named_by_last_slot = true);
    misnamed.breaks("slot_fits", "(stack2): the slot is not aligned");
    misnamed.moved(s(2), s(0)).breaks("slot_fits", "(stack0)");
    let last = misnamed.moved(s(2), s(3)).is_right();
    let error = last
        .moved(s(1), s(2))
        .breaks("overwrite", "v8 in the 16 bytes at stack3 with 8 bytes of v0");
    assert_eq!(
        (error.inst, error.vreg, error.allocation),
        (Some(Inst::new(1)), Some(v(8)), Some(s(3)))
    );
    first
        .with(|case| case.function.slots_by_class[1] = 3)
        .is_invalid("`spillslot_size` of Float is 3");
}

#[test]
fn repeated_definitions() {
    let defs = [(def(0, Limit(2)), r(1)), (def(0, FixedReg(p(1))), r(1)), (read(1, Reg), r(0))];
    let strict = Case::new(&[&[(def(1, Reg), r(0))], &defs, &[(read(0, Reg), r(1))]]);
    strict.is_invalid("defined twice");
    let case = strict.with(|case| case.function.repeats_defs = true).is_right();
    case.with(|case| case.output.allocs[1] = r(0)).breaks("defs_agree", "of it is in p1i");
    let with_first = |operand| case.with(|case| case.function.insts[1].operands[0] = operand);
    for constraint in [Limit(1), Stack] {
        with_first(def(0, constraint)).breaks("fits_policy", "operand 0 of inst1");
    }
    with_first(def(0, Reuse(2))).breaks("tie_holds", "operand 0 of inst1");
    let shared = case.moved(r(0), r(1)).is_right();
    let early = shared.with(|case| case.function.insts[1].operands[0] = Operand::reg_temp(v(0)));
    early.breaks("early_writes_apart", "see operand 2 of inst1");

    // regalloc2's own validator disregards the permission.
    let options = RegallocOptions { validate_ssa: true, ..RegallocOptions::default() };
    let refusal = regalloc2::run(&case.function, &case.env, &options);
    assert!(matches!(refusal, Err(RegAllocError::SSA(..))));
}

#[test]
fn each_fault_is_reported() {
    let defs = [(def(0, Reg), r(0)), (def(1, Reg), r(1))];
    let case = Case::new(&[&defs, &[(read(0, Reg), r(2))], &[(read(1, Reg), r(3))]]);
    let error = case.breaks("redefine", "\nalso: operand 0 of inst2 does not find v1 in p3i");
    assert_eq!(Vec::from_iter(error.further.iter().map(|it| it.vreg)), [Some(v(1))]);
}

#[test]
fn edits_after_an_instruction() {
    let case = Case::new(&[&[(def(0, Reg), r(0))], &[(read(0, Reg), r(2))]]);
    let case = case.edits(&[(after(0), r(0), r(1)), (before(1), r(1), r(2))]).is_right();
    let at = |edit: usize, point| case.with(|case| case.output.edits[edit].0 = point);
    at(0, before(0)).breaks("redefine", "at edit 1 (p1i -> p2i before inst1)");
    // An edit after a terminator never runs, so it neither helps nor harms.
    at(1, after(1)).breaks("redefine", "does not find v0 in p2i");
    case.with(|case| case.output.edits.push((after(1), Edit::Move { from: s(0), to: s(1) })))
        .is_right();
    at(1, before(0)).breaks("output_shape", "not sorted");
    at(1, before(2)).breaks("output_shape", "does not exist");
}

#[test]
fn positions_reuses_and_clobbers() {
    let with = |operands: [Operand; 2], at| {
        Case::new(&[&[(def(0, Any), at)], &[(operands[0], at), (operands[1], at)]])
    };
    with([read(0, Reg), def(1, Reg)], r(0)).is_right();
    with([Operand::reg_use_at_end(v(0)), def(1, Reg)], r(0)).breaks("overwrite", "v0 in p0i");
    with([read(0, Reg), Operand::reg_temp(v(1))], r(0)).breaks("early_writes_apart", "v1 in p0i");
    let reuse = with([read(0, Any), def(1, Reuse(0))], r(0)).is_right();
    reuse.moved(r(0), r(FIXED_SLOTS[0])).breaks("fits_policy", "v0 in p6i");
    let call = pair(Reg, r(3))
        .with(|c| c.function.insts[1].clobbers = PRegSet::empty().with(p(3)).invert());
    call.is_right().moved(r(3), r(0)).breaks("clobber", "at inst1, this clobbers v0 in p0i");
}

#[test]
fn block_parameters_and_an_entry_that_is_not_first_or_is_a_loop() {
    let mut case = Case::new(&[&[(read(1, Reg), r(1))], &[], &[(def(0, Reg), r(0))], &[]]);
    let block = |insts, params, to, arguments| {
        let (successors, arguments) = (vec![Block::new(to)], vec![arguments]);
        PlainBlock { insts, params, successors, arguments, ..PlainBlock::default() }
    };
    case.function.blocks =
        vec![block(0..2, vec![v(1)], 1, vec![]), block(2..4, vec![], 0, vec![v(0)])];
    case.function.entry = 1;
    case.function.link();
    case.edits(&[(before(3), r(0), r(1))]).is_right();
    case.breaks("redefine", "operand 0 of inst0 does not find v1 in p1i: at edge 0 of block1");
    let edits = [(after(1), r(0), r(1)), (before(2), r(0), r(SP))];
    case.edits(&edits).breaks("move_ends", "edit 1 (p0i -> p5i before inst2)");
    case.breaks("redefine", "at phi 0 of block0");
    case.with(|case| case.function.entry = 0).is_invalid("to the 1 parameters of block0");
    case.with(|case| case.function.entry = 2).is_invalid("entry block does not exist");
    case.with(|case| case.function.blocks[0].successors[0] = Block::new(2))
        .is_invalid("block0 has a");
}

#[test]
fn an_edit_before_the_arguments_destroys_one_wherever_the_entry_is() {
    let arguments = [(def(0, FixedReg(p(0))), r(0))];
    let first = Case::new(&[&arguments, &[(read(0, Reg), r(0))]]).is_right();
    let edit = |inst| [(before(inst), r(1), r(0))];
    first.edits(&edit(0)).breaks("in_place", "edit 0 (p1i -> p0i before inst0)");

    let mut second = Case::new(&[&[], &[(read(0, Reg), r(0))], &arguments, &[]]);
    let (successors, arguments) = (vec![Block::new(0)], vec![vec![]]);
    second.function.blocks = vec![
        PlainBlock { insts: 0..2, ..PlainBlock::default() },
        PlainBlock { insts: 2..4, successors, arguments, ..PlainBlock::default() },
    ];
    second.function.entry = 1;
    second.function.link();
    second.function.labels = vec![(v(0), Inst::new(0), Inst::new(4), 7)];
    second.output.debug_locations =
        vec![(7, before(0), before(2), r(0)), (7, before(3), before(4), r(0))];
    second.is_right().edits(&edit(2)).breaks("in_place", "edit 0 (p1i -> p0i before inst2)");
    second.edits(&edit(1)).breaks("overwrite", "inst1 does not find v0 in p0i: at edit 0");
}

#[test]
fn debug_locations() {
    let defs = [[(def(0, Reg), r(0))], [(Operand::reg_temp(v(1)), r(1))]];
    let case =
        Case::new(&[&defs[0], &[], &defs[1], &[]]).edits(&[(before(2), r(0), s(0))]).with(|case| {
            let request = |vreg, start, end| (v(vreg), Inst::new(start), Inst::new(end), 7);
            case.function.labels =
                vec![request(0, 0, 3), request(1, 3, 4), (v(1), Inst::new(0), Inst::new(4), 9)];
            case.output.debug_locations = vec![
                (7, after(0), before(2), r(0)),
                (7, before(2), after(2), s(0)),
                (7, after(2), before(4), r(1)),
                (9, before(2), before(4), r(1)),
            ];
        });
    let with =
        |number: usize, location| case.with(|case| case.output.debug_locations[number] = location);
    case.is_right();
    let wrong = with(0, (7, after(0), before(2), s(0)));
    wrong.breaks("redefine", "debug location 0 at inst1 does not find v0 in stack0");
    let by_default =
        |case: &Case| check(&case.function, &case.env, &case.output).map_err(|error| error.rule);
    assert_eq!((by_default(&case), by_default(&wrong)), (Ok(()), Err("redefine")));
    let mut ignoring = Checker::new().debug_locations(false);
    assert_eq!(ignoring.check(&wrong.function, &wrong.env, &wrong.output), Ok(()));
    with(0, (7, before(0), before(2), r(0))).breaks("entry", "debug location 0 at inst0");
    with(2, (7, after(2), before(4), s(0)))
        .breaks("redefine", "debug location 2 at inst3 does not find v1");
    with(1, (7, after(1), after(2), s(0))).breaks("debug_order", "debug location 1 (label 7, ");
    with(3, (8, before(3), before(4), r(1))).breaks("debug_requested", "covers inst3");
    with(3, (9, before(3), before(5), r(1))).breaks("debug_requested", "covers inst4");

    // By default a location may overlap another or outlast its request, if it holds the value.
    assert_eq!(by_default(&with(0, (7, after(0), after(2), r(0)))), Ok(()));
    assert_eq!(by_default(&with(1, (7, after(0), after(2), s(0)))), Err("redefine"));
    let longer = with(1, (7, before(2), before(4), s(0)));
    assert_eq!(by_default(&longer), Err("redefine"), "at inst3 the label is another vreg");
    let outlasting = longer.with(|case| {
        case.function.labels.remove(1);
        case.output.debug_locations.remove(2);
    });
    outlasting.breaks("debug_requested", "covers inst3");
    assert_eq!(by_default(&outlasting), Ok(()));
    let overwritten = outlasting.edits(&[(before(2), r(0), s(0)), (before(3), r(1), s(0))]);
    assert!(by_default(&overwritten).is_err());
    assert_eq!(by_default(&with(3, (8, before(3), before(4), r(1)))), Err("debug_requested"));

    case.with(|case| case.function.labels[2].3 = 7).is_invalid("label 7 is requested twice");
}

#[test]
fn what_does_not_fit_together_gets_an_error() {
    let case = pair(Reg, r(0));
    case.with(|case| case.output = Output::default())
        .breaks("output_shape", "`inst_alloc_offsets`");
    case.with(|case| case.output.allocs.clear()).breaks("output_shape", "each operand of inst2");
    case.moved(r(0), Allocation::reg(PReg::from_index(255)))
        .breaks("output_shape", "not an allocation");
    case.moved(r(0), Allocation::none()).breaks("fits_policy", "v0 in none");
    case.moved(r(0), r(FLOAT)).breaks("fits_policy", "v0 in p8f");
    case.with(|case| case.function.vregs = 0).is_invalid("v0, at inst0, is not below");
    case.with(|case| case.function.blocks[0].insts.start = 1)
        .is_invalid("block0 must start at inst0");
    case.with(|case| case.function.insts[1].is_ret = true)
        .is_invalid("block0 must end in its only");
    let float = Operand::reg_use(VReg::new(0, RegClass::Float));
    case.with(|case| case.function.insts[2].operands[0] = float).is_invalid("another class");
}

#[test]
fn the_dump_has_regalloc2s_names() {
    let add = [
        (Operand::fixed_nonallocatable(p(SP)), r(SP)),
        (read(0, Limit(2)), r(1)),
        (def(1, Reuse(1)), r(1)),
    ];
    let case = Case::new(&[&[(def(0, Stack), s(1))], &add]).edits(&[(after(0), s(1), r(1))]);
    let expected = r#"lir 1

machine regalloc2 {
  class int size 8
    regs p0i p1i p2i p6i p7i
    saved p3i
    scratch p4i
    reserved p5i
  class float size 16
    regs p8f
  class vector size 0
  set registers = p0i p1i p2i p3i p8f
  set limit2 = p0i p1i
}

function add for regalloc2 frame 32 {
b0:
  v0:int(stack)@[8] = "inst0"
  move [8] -> p1i
  v1:int(tied 0)@p1i = "inst1" v0(limit2)@p1i, p5i
}
"#;
    assert_eq!(dump("add", &case.function, &case.env, Some(&case.output)).unwrap(), expected);
    let bare = text::parse(&dump("add", &case.function, &case.env, None).unwrap()).unwrap();
    assert!(bare.functions[0].allocation.is_none());
}
