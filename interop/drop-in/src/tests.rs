//! Functions made for the purpose, bad input, and planted faults. The hosts test with Cranelift.

use crate::OperandConstraint::{FixedReg, Reg, Reuse};
use crate::checker::Checker;
use crate::dump::Printer;
use crate::*;

fn r(number: usize) -> PReg {
    PReg::new(number, RegClass::Int)
}

fn v(number: usize) -> VReg {
    VReg::new(number, RegClass::Int)
}

fn def(number: usize, constraint: OperandConstraint) -> Operand {
    Operand::new(v(number), constraint, OperandKind::Def, OperandPos::Late)
}

fn read(number: usize, constraint: OperandConstraint) -> Operand {
    Operand::new(v(number), constraint, OperandKind::Use, OperandPos::Early)
}

/// Three integer registers, which a call destroys.
fn env() -> MachineEnv {
    let none = PRegSet::empty();
    MachineEnv {
        preferred_regs_by_class: [(0..3).map(r).collect(), none, none],
        non_preferred_regs_by_class: [none; 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

#[derive(Default)]
struct ToyBlock {
    insts: usize,
    params: Vec<VReg>,
    successors: Vec<Block>,
    arguments: Vec<Vec<VReg>>,
}

#[derive(Default)]
struct Toy {
    insts: Vec<Vec<Operand>>,
    blocks: Vec<ToyBlock>,
    call: Option<Inst>,
    labels: Vec<(VReg, Inst, Inst, u32)>,
}

impl Function for Toy {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }
    fn num_vregs(&self) -> usize {
        300
    }
    fn entry_block(&self) -> Block {
        Block(0)
    }
    fn block_insns(&self, block: Block) -> InstRange {
        let start = |at| Inst::new(self.blocks[..at].iter().map(|block| block.insts).sum());
        InstRange::new(start(block.index()), start(block.index() + 1))
    }
    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }
    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }
    fn branch_blockparams(&self, block: Block, _: Inst, edge: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments[edge]
    }
    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.insts[inst.index()]
    }
    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        if self.call == Some(inst) { PRegSet::from(&env()) } else { PRegSet::empty() }
    }
    fn spillslot_size(&self, class: RegClass) -> usize {
        assert_eq!(class, RegClass::Int, "the other classes have no registers");
        1
    }
    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &self.labels
    }
    fn is_block_cold(&self, block: Block) -> bool {
        block == Block(1)
    }
    fn block_preds(&self, _: Block) -> &[Block] {
        unreachable!()
    }
    fn is_ret(&self, _: Inst) -> bool {
        unreachable!()
    }
    fn is_branch(&self, _: Inst) -> bool {
        unreachable!()
    }
}

/// Two arguments outlive a call, and their sum goes to a second block. Label 7 is the first
/// argument until the call has ended, and label 8 has lost its value.
fn sum() -> Toy {
    let (successors, arguments) = (vec![Block(1)], vec![vec![v(202)]]);
    Toy {
        insts: vec![
            vec![def(200, FixedReg(r(0))), def(201, FixedReg(r(1)))],
            vec![],
            vec![],
            vec![def(202, Reuse(2)), read(200, Reg), read(201, Reg)],
            vec![],
            vec![read(203, FixedReg(r(2)))],
        ],
        blocks: vec![
            ToyBlock { insts: 5, successors, arguments, ..ToyBlock::default() },
            ToyBlock { insts: 1, params: vec![v(203)], ..ToyBlock::default() },
        ],
        call: Some(Inst(1)),
        labels: vec![(v(200), Inst(0), Inst(2), 7), (v(299), Inst(0), Inst(5), 8)],
    }
}

fn run(function: &Toy, fault: Option<fn(&mut Output)>) -> Result<Output> {
    let mut ctx = Ctx::default();
    ctx.stages.fault = fault;
    let options = RegallocOptions::default();
    let outcome = run_with_ctx(function, &env(), &options, &mut ctx).cloned();
    assert_eq!(outcome.is_err(), ctx.output == Output::default(), "an error leaves no output");
    outcome
}

#[track_caller]
fn assert_refused(outcome: Result<Output>, words: &str) {
    let message = outcome.expect_err(words).to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

#[test]
fn an_allocation_meets_the_constraints() {
    let output = run(&sum(), None).unwrap();
    assert_eq!(output.num_spillslots, 2);
    assert_eq!(output.inst_allocs(Inst(0)), [r(0), r(1)].map(Allocation::reg));
    assert_eq!(output.inst_allocs(Inst(3))[0], output.inst_allocs(Inst(3))[2]);
    assert_eq!(output.inst_allocs(Inst(5)), [Allocation::reg(r(2))]);
    let [(7, start, end, place)] = output.debug_locations[..] else { panic!("{output:?}") };
    assert_eq!((start.inst(), end.inst()), (Inst(1), Inst(2)));
    assert!(place.as_stack().is_some());
}

/// Cranelift extends a location over the moves that follow its last instruction.
#[test]
fn a_debug_location_ends_before_the_moves_that_overwrite_it() {
    let swapped = || vec![read(200, FixedReg(r(1))), read(201, FixedReg(r(0)))];
    let arguments = vec![def(200, FixedReg(r(0))), def(201, FixedReg(r(1)))];
    let function = Toy {
        insts: vec![arguments, vec![], vec![], swapped(), swapped()],
        blocks: vec![ToyBlock { insts: 5, ..ToyBlock::default() }],
        labels: vec![(v(200), Inst(0), Inst(5), 7)],
        ..Toy::default()
    };
    let locations = run(&function, None).unwrap().debug_locations.into_iter();
    let locations = locations.map(|(_, start, end, at)| (start.inst().0..end.inst().0, at));
    let [first, second] = [r(0), r(1)].map(Allocation::reg);
    assert_eq!(locations.collect::<Vec<_>>(), [(1..2, first), (3..4, second)]);
}

#[test]
fn the_call_without_a_context_gives_the_same_each_time() {
    let mut invalid = sum();
    invalid.insts[2].push(read(300, Reg));
    for function in [sum(), invalid, sum()] {
        let outcome = crate::run(&function, &env(), &RegallocOptions::default());
        assert_eq!(outcome, run(&function, None));
    }
}

#[test]
fn each_move_is_emitted_once_before_its_instruction() {
    let (function, mut edits) = (sum(), Vec::new());
    let output = run(&function, None).unwrap();
    let mut next = Inst(0);
    for item in [0, 1].into_iter().flat_map(|at| output.block_insts_and_edits(&function, Block(at)))
    {
        match item {
            InstOrEdit::Edit(&edit) => edits.push((ProgPoint::before(next), edit)),
            InstOrEdit::Inst(inst) => {
                assert_eq!(inst, next);
                next = inst.next();
            }
        }
    }
    assert_eq!((edits, next), (output.edits, Inst(6)));
}

fn copy(before: u32, from: usize, to: usize) -> (ProgPoint, Edit) {
    let [from, to] = [r(from), r(to)].map(Allocation::reg);
    (ProgPoint::before(Inst(before)), Edit::Move { from, to })
}

#[test]
fn a_planted_fault_is_an_error() {
    let planted = |fault, words| assert_refused(run(&sum(), Some(fault)), words);
    planted(|out| _ = out.edits.remove(0), "does not find v20");
    planted(|out| out.edits.insert(0, copy(1, 0, 1)), "does not find v201");
    planted(|out| out.edits.insert(0, copy(0, 0, 1)), "overwrites an argument");
    planted(|out| out.edits.push(copy(6, 0, 1)), "after the last instruction");
    planted(|out| out.edits.push(copy(5, 0, 9)), "move");
    planted(|out| out.edits.reverse(), "out of order");
    planted(|out| out.allocs.swap(3, 4), "rejected");
    planted(|out| out.allocs.truncate(5), "i5");
    planted(|out| out.allocs.clear(), "do not line up");
    planted(|out| out.inst_alloc_offsets[1] = 1, "do not line up");
    planted(|out| out.num_spillslots = 1, "frame");
    planted(|out| out.debug_locations[0].3 = Allocation::reg(r(2)), "does not find v200");
    planted(|out| out.debug_locations[0].2 = ProgPoint::before(Inst(3)), "outside its label's");
}

#[test]
fn the_checker_that_cranelift_calls_judges_too() {
    let (function, env) = (sum(), env());
    let judge = |output: &Output| {
        let mut checker = Checker::new(&function, &env);
        checker.prepare(output);
        checker.run()
    };
    let mut output = run(&function, None).unwrap();
    assert_eq!(judge(&output), Ok(()));
    output.edits.remove(0);
    assert!(judge(&output).is_err());
}

#[test]
fn a_bad_operand_is_named() {
    let with = |operand| {
        let mut function = sum();
        function.insts[2].push(operand);
        run(&function, None)
    };
    assert_refused(with(read(200, FixedReg(r(5)))), "i2 has an operand in a register that is not");
    assert_refused(with(def(210, Reuse(0))), "i2 reuses an operand that is not a use");
    assert_refused(with(read(300, Reg)), "v300 is not below `num_vregs`");
    let float = VReg::new(200, RegClass::Float);
    assert_refused(
        with(Operand::new(float, Reg, OperandKind::Use, OperandPos::Late)),
        "two classes",
    );
}

#[test]
fn an_invalid_function_is_named() {
    let mut crowded = sum();
    crowded.insts[2] = (210..214).map(|number| def(number, Reg)).collect();
    assert_refused(run(&crowded, None), "invalid function");

    let mut undefined = sum();
    undefined.insts[2].push(read(250, Reg));
    let (options, mut ctx) =
        (RegallocOptions { validate_ssa: true, ..Default::default() }, Ctx::default());
    assert_refused(run_with_ctx(&undefined, &env(), &options, &mut ctx).cloned(), "v250");
}

#[test]
fn a_critical_edge_that_needs_moves_is_refused() {
    let mut function = sum();
    function.blocks[0].successors = vec![Block(1); 2];
    function.blocks[0].arguments = vec![vec![v(202)], vec![v(200)]];
    assert_refused(run(&function, None), "of b0 is critical");
}

#[test]
fn a_dump_has_the_machine_once_and_each_function() {
    let (mut targets, mut imported) = (Targets::default(), Imported::default());
    let target = targets.select(&env(), &sum()).unwrap();
    imported.fill(&sum(), target).unwrap();
    let mut printer = Printer::default();
    let mut print = || printer.print(target, &imported).unwrap();
    let (first, second) = (print(), print());
    let function = r#"
function f1 for cranelift {
  label label0 = v0
b0:
  v0:int(x0), v1:int(x1) = "i0"
  "i1" clobbers(x0, x1, x2)
  "i2"
  v2:int(tied 1) = "i3" v0, v1
  "i4" -> b1
b1: cold
  v3:int = phi b0 v2
  "i5" v3(x2)
}
"#;
    assert_eq!(second, function);
    let module = regproof_lir::text::parse(&(first + &second)).unwrap();
    assert_eq!((module.machines.len(), module.functions.len()), (1, 2));
}
