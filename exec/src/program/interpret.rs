//! The interpreter. It keeps its own stack, so deep recursion costs none of the host's.

use super::link::{Program, Step};
use super::runtime::{Frame, Runtime};
use super::{Datum, Error, Limits, Outcome, Stop, Trap};
use regproof_lir::Value;
use regproof_lir::isa::evaluate::{self, Failure, Form, visible};
use regproof_lir::isa::{Input, Instruction, Kind, Op, Term};
use std::cell::Cell;

/// How many values all the interpreter's frames may have between them: a gibibyte's worth.
const MAX_VALUES: usize = 1 << 26;

/// What an instruction leaves for the frame to do.
enum Action {
    /// Go on, with these bits for the output or the flags.
    Next(u128),
    /// Start this function, with the arguments that have been gathered.
    Call(usize),
    Follow(usize),
    Return(u128),
}

impl Program {
    /// Calls the function called `function` in the interpreter.
    pub fn interpret(
        &self,
        function: &str,
        arguments: &[Datum],
        limits: &Limits,
    ) -> Result<Outcome, Error> {
        Runtime::run(self, function, arguments, limits, interpret)
    }
}

/// Runs a function to its end. After a `Stop` the runtime is good only for its outcome.
pub(super) fn interpret(
    runtime: &mut Runtime,
    function: usize,
    arguments: &[u128],
) -> Result<u128, Stop> {
    let floor = runtime.frames.len();
    let frame = push_frame(runtime, function, arguments)?;
    Interpreter { runtime, frame, floor, flags: 0, passed: Vec::new() }.run()
}

fn push_frame<'p>(
    runtime: &mut Runtime<'p>,
    function: usize,
    arguments: &[u128],
) -> Result<Frame<'p>, Stop> {
    runtime.depth = runtime.depth.checked_sub(1).ok_or(Trap::StackOverflow)?;
    let (routine, base) = (&runtime.program.routines[function], runtime.values.len());
    if base + routine.kinds.len() > MAX_VALUES {
        return Err(Stop::OutOfSpace("the interpreter's stack"));
    }
    // Clearing a large frame is work too: about an instruction's for this many values.
    const VALUES_PER_FUEL: usize = 16;
    runtime.spend((routine.kinds.len() / VALUES_PER_FUEL) as u64)?;
    runtime.values.resize(base + routine.kinds.len(), 0);
    for (term, &bits) in routine.parameters(0).iter().zip(arguments) {
        runtime.values[base + term.value.index()] = bits;
    }
    let block = &routine.blocks[0];
    let frame = Frame { routine, base, function, block, at: block.steps.start, heat: 0 };
    runtime.frames.push(frame);
    Ok(frame)
}

struct Interpreter<'r, 'p> {
    runtime: &'r mut Runtime<'p>,
    /// The innermost frame. The runtime's copy is brought up to date at calls.
    frame: Frame<'p>,
    /// How many frames belong to interpreters further out.
    floor: usize,
    flags: u128,
    /// The arguments of a call, or the inputs of some phis.
    passed: Vec<u128>,
}

impl<'p> Interpreter<'_, 'p> {
    fn run(mut self) -> Result<u128, Stop> {
        loop {
            self.runtime.spend(1)?;
            let step = self.step();
            let returned = match self.execute(step) {
                Ok(Action::Next(bits)) => {
                    self.finish(&step.inst, bits);
                    None
                }
                Ok(Action::Call(callee)) => self.call(callee)?,
                Ok(Action::Follow(edge)) => self.follow(edge)?,
                Ok(Action::Return(bits)) => Some(bits),
                Err(stop) => {
                    let failed = stop == Trap::Guard.into();
                    let resume = step.callee.filter(|_| failed).ok_or(stop)?;
                    self.runtime.counts.bailouts += 1;
                    self.gather(step.inst.snapshot.iter().map(|term| term.value));
                    self.call(resume)?
                }
            };
            if let Some(result) = returned.and_then(|bits| self.leave(bits)) {
                return Ok(result);
            }
        }
    }

    fn step(&self) -> &'p Step {
        &self.frame.routine.steps[self.frame.at]
    }

    fn value(&mut self, value: Value) -> &mut u128 {
        &mut self.runtime.values[self.frame.base + value.index()]
    }

    fn gather(&mut self, values: impl Iterator<Item = Value>) {
        let frame = &self.runtime.values[self.frame.base..];
        self.passed.clear();
        self.passed.extend(values.map(|value| frame[value.index()]));
    }

    fn finish(&mut self, inst: &Instruction, bits: u128) {
        match inst.outputs.first() {
            Some(&Term { value, .. }) if inst.op != Op::Entry => *self.value(value) = bits,
            _ => self.flags = bits,
        }
        self.frame.at += 1;
    }

    fn call(&mut self, callee: usize) -> Result<Option<u128>, Stop> {
        if let Some(caller) = self.runtime.frames.last_mut() {
            *caller = self.frame;
        }
        self.frame = push_frame(self.runtime, callee, &self.passed)?;
        Ok(None)
    }

    /// Returns `bits` to the caller. A frame that bailed out returns them in its turn.
    fn leave(&mut self, bits: u128) -> Option<u128> {
        loop {
            self.runtime.values.truncate(self.frame.base);
            self.runtime.frames.pop();
            self.runtime.depth += 1;
            let Some(&caller) = self.runtime.frames[self.floor..].last() else { return Some(bits) };
            self.frame = caller;
            let inst = &self.step().inst;
            if inst.op == Op::Call {
                self.finish(inst, bits);
                return None;
            }
        }
    }

    /// Takes an edge. If native code takes over there, gives what the function returns.
    fn follow(&mut self, edge: usize) -> Result<Option<u128>, Stop> {
        let edge = &self.frame.block.edges[edge];
        let block = &self.frame.routine.blocks[edge.target];
        self.runtime.spend(block.phis.len() as u64)?;
        self.gather(edge.inputs.iter().copied());
        for (at, &phi) in block.phis.iter().enumerate() {
            *self.value(phi) = self.passed[at];
        }
        (self.frame.block, self.frame.at) = (block, block.steps.start);
        let (Some(osr), Some(tier)) = (&block.osr, self.runtime.tier) else { return Ok(None) };
        self.frame.heat += 1;
        if self.frame.heat < self.runtime.limits.osr_after {
            return Ok(None);
        }
        self.passed = osr.phis.iter().map(|phi| phi.map_or(0, |phi| *self.value(phi))).collect();
        self.runtime.counts.osr_entries += 1;
        // The native frame replaces this one, so it is no deeper, and only its roots count.
        self.runtime.values[self.frame.base..].fill(0);
        self.runtime.depth += 1;
        let result = tier.enter(self.runtime, self.frame.function, osr.entry, &self.passed)?;
        self.runtime.depth -= 1;
        Ok(Some(result))
    }

    fn execute(&mut self, step: &Step) -> Result<Action, Stop> {
        let inst = &step.inst;
        let mut inputs = [0; 3];
        for (bits, input) in inputs.iter_mut().zip(&inst.inputs) {
            *bits = match *input {
                Input::Value(term) => *self.value(term.value),
                Input::Literal(kind, number) => number as u128 & kind.mask(),
            };
        }
        let first = inputs[0];
        Ok(match (inst.op, step.callee) {
            (Op::Call, Some(callee)) => {
                self.gather(inst.values().map(|term| term.value));
                Action::Call(callee)
            }
            (Op::Jump, _) => Action::Follow(0),
            (Op::Branch, _) if inst.inputs.is_empty() => Action::Follow((self.flags == 0).into()),
            (Op::Branch, _) => Action::Follow((first == 0).into()),
            (Op::Switch, _) => {
                Action::Follow(first.min(self.frame.block.edges.len() as u128 - 1) as usize)
            }
            (Op::Return, _) => Action::Return(first),
            _ => Action::Next(compute(self.runtime, inst, inputs)?),
        })
    }
}

/// Carries out an instruction that stays in its block.
fn compute(runtime: &mut Runtime, inst: &Instruction, inputs: [u128; 3]) -> Result<u128, Stop> {
    let [a, b, c] = inputs.map(|bits| bits as u64);
    let heap = &mut runtime.heap;
    let no_roots = &|| Ok(Vec::new());
    let word = match inst.op {
        Op::Entry => 0,
        Op::Const => return Ok(inst.constant),
        Op::Trap => return Err(Trap::Explicit.into()),
        Op::Load | Op::Load8 => {
            let (bytes, mut bits) = (memory(runtime, inst, inst.outputs[0].kind, a)?, [0; 16]);
            bits[..bytes.len()].copy_from_slice(bytes);
            return Ok(u128::from_le_bytes(bits));
        }
        Op::Store | Op::Store8 => {
            let kind = inst.inputs[1].kind();
            let bytes = memory(runtime, inst, kind, a)?;
            bytes.copy_from_slice(&visible(kind, inputs[1]).to_le_bytes()[..bytes.len()]);
            0
        }
        Op::New => runtime.new_object(a, no_roots)?,
        Op::Clone => {
            let temp = Cell::new(a);
            runtime.clone_object(&temp, &|| Ok(vec![(Kind::Ref, &temp)]))?
        }
        Op::Length => heap.length(a)?,
        Op::Get => heap.read(heap.field(a, b)?)?,
        Op::Put => heap.write(heap.field(a, b)?, c).map(|()| 0)?,
        Op::Field => heap.field(a, b)?,
        Op::Read => heap.read(a)?,
        Op::Write => heap.write(a, b).map(|()| 0)?,
        Op::Poll | Op::Collect => runtime.safepoint(0, no_roots).map(|()| 0)?,
        Op::Print => runtime.print(inst.inputs[0].kind(), inputs[0]).map(|()| 0)?,
        _ => return Ok(evaluate(inst, inputs)?),
    };
    Ok(word.into())
}

/// The output of an opcode that only computes. A guard that fails gives [`Trap::Guard`].
fn evaluate(inst: &Instruction, inputs: [u128; 3]) -> Result<u128, Trap> {
    let from = inst.inputs.first().map_or(Kind::I64, |input| input.kind());
    let to = inst.outputs.first().map_or(Kind::I64, |output| output.kind);
    let form = Form { op: inst.op, cond: inst.cond, from, to };
    evaluate::evaluate(form, inputs, f64::sqrt).map_err(|failure| match failure {
        Failure::DivideByZero => Trap::DivideByZero,
        Failure::Overflow => Trap::Overflow,
        Failure::Guard => Trap::Guard,
        Failure::NotComputed => unreachable!("{:?} has effects", inst.op),
    })
}

/// The bytes that a load or a store of `kind` reaches.
fn memory<'r>(
    runtime: &'r mut Runtime,
    inst: &Instruction,
    kind: Kind,
    address: u64,
) -> Result<&'r mut [u8], Trap> {
    let size = if matches!(inst.op, Op::Load8 | Op::Store8) { 1 } else { kind.size().into() };
    let rest = usize::try_from(address).ok().and_then(|start| runtime.memory.get_mut(start..));
    rest.and_then(|rest| rest.get_mut(..size)).ok_or(Trap::OutOfBounds)
}
