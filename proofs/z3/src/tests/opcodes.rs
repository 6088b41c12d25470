//! The emitter's code for each opcode computes what it means, stops just when it should, and
//! changes nothing else.

use super::Prover;
use super::forms::{Form, NOT_INLINE, Outcome, Placement, forms};
use super::x86::{self, Cpu, Exit, whole};
use crate::bits::{Bits, both, element, load, number, store};
use crate::meaning::{self, access_size, size_of, visible};
use regproof_exec::program::{Cell, MAX_FIELDS, Trap};
use regproof_exec::x64::{Place, SCRATCH_BYTES};
use regproof_lir::Role;
use regproof_lir::isa::{Guard, Input, Instruction, Op};
use z3::ast::{Array, BV, Bool};

const WORD: u64 = 8;

/// What an instruction must do from one state.
struct Contract {
    /// What is known of that state.
    given: Bool,
    inputs: Vec<BV>,
    /// When it must end in each way. Just one holds.
    outcomes: Vec<(Outcome, Bool)>,
    /// These two are for when it does not stop.
    output: Option<BV>,
    memory: Array,
}

impl Contract {
    fn new(form: &Form, places: &[Option<Place>], cpu: &Cpu) -> Self {
        let inst = &form.inst;
        let input = |input: &Input| match *input {
            Input::Value(term) => cpu.get(places[term.position].unwrap(), size_of(term.kind)),
            Input::Literal(kind, literal) => number(literal as u128, size_of(kind)),
        };
        let inputs: Vec<_> = inst.inputs.iter().map(input).collect();
        let traps = meaning::traps(inst, &inputs).into_iter();
        let mut contract = Self {
            given: cpu.when.clone(),
            outcomes: traps.map(|(trap, when)| (Outcome::Trap(trap), when)).collect(),
            // The runtime computes a power. The code is its guard.
            output: (inst.op != Op::Pow).then(|| meaning::output(inst, &inputs)).flatten(),
            memory: cpu.memory.clone(),
            inputs,
        };
        contract.add_memory(inst, &cpu.cell(Cell::Memory.offset()));
        contract.add_objects(inst.op);
        let stops: Vec<_> = contract.outcomes.iter().map(|(_, when)| when.clone()).collect();
        if form.successors == 0 {
            contract.outcomes.push((Outcome::Next, !Bool::or(&stops)));
        } else {
            let selector = contract.output.take().or(contract.inputs.first().cloned());
            let op = if inst.op == Op::Cmp { Op::Branch } else { inst.op };
            let taken = meaning::successors(op, &selector.unwrap_or(number(0, 1)), form.successors);
            contract.outcomes.extend((0..).map(Outcome::Successor).zip(taken));
        }
        contract
    }

    fn add_memory(&mut self, inst: &Instruction, base: &BV) {
        let (address, size) = (|| base + &self.inputs[0], access_size(inst));
        match inst.op {
            Op::Load | Op::Load8 => {
                let loaded = load(&self.memory, &address(), size);
                self.output = Some(loaded.unsigned(size_of(inst.outputs[0].kind)));
            }
            Op::Store | Op::Store8 => {
                let bits = visible(inst.inputs[1].kind(), &self.inputs[1]).part(0, size);
                self.memory = store(&self.memory, &address(), &bits);
            }
            _ => {}
        }
    }

    /// An object is a word that gives its length, and then its fields.
    fn add_objects(&mut self, op: Op) {
        let word = |address: &BV| load(&self.memory, address, WORD as u32);
        let (pointer, mut field) = match op {
            Op::Length | Op::Get | Op::Put | Op::Field | Op::Read | Op::Write => {
                (&self.inputs[0], self.inputs[0].clone())
            }
            _ => return,
        };
        if !matches!(op, Op::Read | Op::Write) {
            self.outcomes.push((Outcome::Trap(Trap::Null), pointer.is_zero()));
        }
        if matches!(op, Op::Get | Op::Put | Op::Field) {
            let outside = !pointer.is_zero() & self.inputs[1].bvuge(word(pointer));
            self.outcomes.push((Outcome::Trap(Trap::OutOfBounds), outside));
            self.given = word(pointer).bvule(MAX_FIELDS);
            field = pointer + (&self.inputs[1] + 1) * WORD;
        }
        match (op, self.inputs.last()) {
            (Op::Put | Op::Write, Some(bits)) => self.memory = store(&self.memory, &field, bits),
            (Op::Field, _) => self.output = Some(field),
            _ => self.output = Some(word(&field)),
        }
    }
}

/// The proof of one form in one placement.
struct Proof<'a> {
    prover: &'a mut Prover,
    form: &'a Form,
    places: &'a [Option<Place>],
    before: Cpu,
    contract: Contract,
}

impl Proof<'_> {
    fn path(&mut self, outcome: Option<Outcome>, after: &Cpu) -> Result<(), String> {
        let (inst, before, contract) = (&self.form.inst, &self.before, &self.contract);
        let given = both(&contract.given, &after.when);
        let right = contract.outcomes.iter().find(|(known, _)| Some(*known) == outcome);
        let right = right.map_or_else(|| Bool::from_bool(false), |(_, when)| when.clone());
        self.prover
            .prove(&given, &right)
            .map_err(|why| format!("it may end in {outcome:?}: {why}"))?;

        // A constant is also a move: it has a move's scratch bytes, and must keep the flags.
        let scratch = if inst.op == Op::Const { 0..i64::from(SCRATCH_BYTES) } else { 0..0 };
        let is_tidy = after.rsp == 0 && after.stack.keys().all(|at| scratch.contains(at));
        if !is_tidy
            || !after.cells.is_empty()
            || inst.op == Op::Const && after.flags != before.flags
        {
            return Err("it changes rsp, the stack, a cell or the flags".into());
        }
        let stopped = matches!(outcome, Some(Outcome::Trap(_)));
        let (memory, probe) =
            (if stopped { &before.memory } else { &contract.memory }, BV::new_const("probe", 64));
        self.prover.equal(
            &given,
            &element(&after.memory, &probe),
            &element(memory, &probe),
            "memory",
        )?;
        match outcome {
            Some(Outcome::Trap(Trap::Guard)) => self.registers_at_bailout(&given, after),
            // Nothing reads a register after a trap.
            Some(Outcome::Trap(_)) | None => Ok(()),
            Some(_) => self.registers_at_end(&given, after),
        }
    }

    fn output_place(&self) -> Option<Place> {
        self.places[self.form.inst.outputs.first()?.position]
    }

    fn registers_at_bailout(&mut self, given: &Bool, after: &Cpu) -> Result<(), String> {
        let inst = &self.form.inst;
        let has_written = matches!(inst.op.spec().guard, Guard::AfterWriting | Guard::Undoable);
        let output = self.output_place().filter(|_| has_written);
        if inst.snapshot.iter().any(|term| term.operand.role() == Role::Recovered) {
            let old = &self.contract.inputs[0];
            self.prover.equal(
                given,
                &after.get(output.unwrap(), old.size()),
                old,
                "the recovered input",
            )?;
        }
        self.unchanged_but(given, after, output.into_iter().collect())
    }

    fn registers_at_end(&mut self, given: &Bool, after: &Cpu) -> Result<(), String> {
        let inst = &self.form.inst;
        // A copy writes nothing, and a power's call is still to come.
        if matches!(inst.op, Op::Copy | Op::Pow) {
            return self.unchanged_but(given, after, Vec::new());
        }
        if let Some(place) = self.output_place() {
            let expected = self.contract.output.as_ref().ok_or("its output has no meaning")?;
            self.prover.equal(given, &after.get(place, expected.size()), expected, "the output")?;
        }
        let written =
            self.output_place().into_iter().chain(inst.temp.and_then(|at| self.places[at]));
        self.unchanged_but(
            given,
            after,
            written.chain(self.form.clobbers.iter().copied().map(Place::Reg)).collect(),
        )
    }

    fn unchanged_but(
        &mut self,
        given: &Bool,
        after: &Cpu,
        written: Vec<Place>,
    ) -> Result<(), String> {
        let is_written =
            |at| written.iter().any(|it| matches!(it, Place::Reg(reg) if whole(*reg) == at));
        (0..after.regs.len()).filter(|&at| !is_written(at)).try_for_each(|at| {
            self.prover.equal(given, &after.regs[at], &self.before.regs[at], "another register")
        })
    }
}

/// Emits `form`, lets `tamper` change the bytes, and proves them.
fn prove(
    prover: &mut Prover,
    mut before: Cpu,
    (form, placement): (&Form, &Placement),
    tamper: impl FnOnce(&mut [u8]),
) -> Result<(), String> {
    let (places, (mut code, offsets)) = (&placement.places, form.emit(placement));
    tamper(&mut code);
    for (name, place) in (0..).zip(places) {
        place.iter().for_each(|&place| before.rename(place, name));
    }
    let (contract, start) = (Contract::new(form, places, &before), before.clone());
    let mut proof = Proof { prover, form, places, before, contract };
    let proved = start.run(&code, 0..code.len()).and_then(|paths| {
        paths.iter().try_for_each(|(exit, after)| {
            let outcome = offsets.iter().find(|&&(offset, _)| Exit::At(offset) == *exit);
            proof.path(outcome.map(|&(_, outcome)| outcome), after)
        })
    });
    proved.map_err(|why| format!("{}{placement:?}\n{}{why}", form.source, x86::listing(&code)))
}

#[test]
fn every_opcode_that_is_computed_inline() {
    let (mut prover, any) = (Prover::new(), Cpu::arbitrary());
    let (mut all_opcodes, mut all_forms, mut all_placements) = (0, 0, 0);
    for &op in Op::ALL.iter().filter(|op| !NOT_INLINE.contains(op)) {
        let forms = forms(op);
        assert!(!forms.is_empty(), "{op:?} has no proof");
        for form in &forms {
            let placements = form.placements();
            assert!(!placements.is_empty(), "there is no proof of\n{}", form.source);
            for placement in &placements {
                prove(&mut prover, any.clone(), (form, placement), |_| {})
                    .unwrap_or_else(|why| panic!("{why}"));
            }
            all_placements += placements.len();
        }
        all_opcodes += 1;
        all_forms += forms.len();
    }
    println!("{all_opcodes} opcodes, {all_forms} forms, {all_placements} placements");
}

#[test]
fn only_calls_and_the_convention_are_left_out() {
    for op in NOT_INLINE {
        let spec = op.spec();
        let calls = spec.clobbers == regproof_lir::isa::Clobbers::Volatile;
        let collects = spec.safepoint != regproof_lir::Safepoint::No;
        assert!(calls || collects || matches!(op, Op::Entry | Op::Return), "{op:?} needs a proof");
    }
}

#[test]
fn code_that_lacks_any_one_instruction_is_refuted() {
    const NOP: u8 = 0x90;
    let mut prover = Prover::new();
    for op in [Op::Div, Op::Urem, Op::Rotl, Op::Set, Op::AddChecked, Op::Store8, Op::Get, Op::Unbox]
    {
        let form = forms(op)
            .into_iter()
            .rfind(|form| !form.has_literal() && form.inst.inputs[0].kind().size() <= 8)
            .unwrap();
        let placement = form.placements().pop().unwrap();
        for it in x86::instructions(&form.emit(&placement).0) {
            let erase = |code: &mut [u8]| code[it.ip() as usize..it.next_ip() as usize].fill(NOP);
            let proof = prove(&mut prover, Cpu::arbitrary(), (&form, &placement), erase);
            let why = proof.expect_err(&format!("{op:?} needs `{it}`"));
            assert!(why.contains("refuted") || why.contains("undefined flag"), "{why}");
        }
    }
}
