//! Executable instructions, drawn from the table of opcodes. Inputs that could make one trap or
//! bail out are tamed first, but not always.

use super::Writer;
use super::term::Term::{self, Number, Of};
use super::term::build;
use regproof_fuzz::Feature;
use regproof_fuzz::draft::{Code, DraftInst};
use regproof_lir::isa::{Cond, Count, Flow, Guard, Kind, Op, Place, Port};
use regproof_lir::{Literal, Location, Operand, Policy, Value};

/// Every object has this many fields.
const FIELDS: i128 = 4;
pub(super) const ADDRESS_MASK: i128 = 0x7f;
/// One in so many instructions that could trap, or bail out, is left free to.
const TRAP_ODDS: usize = 200;
const BAILOUT_ODDS: usize = 6;
const INTEGERS: [i128; 9] = [0, 1, -1, 2, 31, 64, 255, i32::MIN as i128, i32::MAX as i128];
const FLOATS: [f64; 7] = [0.0, -0.0, 1.0, -2.5, 1e10, 3e38, 0.1];

impl Writer<'_, '_, '_> {
    pub(super) fn compute(&mut self, op: Op, kind: Kind, inputs: &[Term]) -> Value {
        let output = self.define(kind);
        self.insts.push(build(op, &[output], inputs));
        output
    }

    pub(super) fn constant(&mut self, kind: Kind, number: i128) -> Value {
        self.compute(Op::Const, kind, &[Number(number)])
    }

    pub(super) fn float(&mut self, kind: Kind, number: f64) -> Value {
        let output = self.define(kind);
        let literals = vec![(0, Literal::Float(number))];
        self.insts.push(DraftInst { literals, ..build(Op::Const, &[output], &[]) });
        output
    }

    /// An available value of `kind`, or a new one.
    pub(super) fn value(&mut self, kind: Kind) -> Value {
        let recent = self.style.dice.of(&[3, usize::MAX]);
        let known = self.values.iter().rev().copied().filter(|&value| self.kind_of(value) == kind);
        let known: Vec<Value> = known.take(recent).collect();
        self.style.dice.pick(known).unwrap_or_else(|| self.new_value(kind))
    }

    pub(super) fn new_value(&mut self, kind: Kind) -> Value {
        let dice = &mut *self.style.dice;
        match kind {
            Kind::F32 | Kind::F64 => {
                let number = dice.of(&FLOATS);
                self.float(kind, number)
            }
            Kind::Ref => self.compute(Op::New, kind, &[Number(FIELDS)]),
            Kind::Interior | Kind::Boxed => {
                let index = Number(dice.below(FIELDS as usize) as i128);
                let object = Of(self.value(Kind::Ref));
                self.compute(
                    if kind == Kind::Boxed { Op::Get } else { Op::Field },
                    kind,
                    &[object, index],
                )
            }
            _ => {
                let bits = (u128::from(dice.seed()) << 64 | u128::from(dice.seed())) & kind.mask();
                let number = if dice.one_in(3) { dice.of(&INTEGERS) } else { bits as i128 };
                self.constant(kind, number)
            }
        }
    }

    pub(super) fn instruction(&mut self) {
        if self.context.is_naive && self.style.dice.one_in(2) {
            return self.idiom();
        }
        let kinds = self.context.kinds;
        let op = match self.style.dice.below(8) {
            0 => self.style.dice.of(&[Op::Call, Op::Call, Op::Poll, Op::Collect]),
            1 => Op::Const,
            _ => self.style.dice.of(Op::ALL),
        };
        let spec = op.spec();
        match op {
            _ if spec.pinned || spec.flow != Flow::Next => {}
            _ if spec.guard != Guard::No && !self.style.has(Feature::Snapshots) => {}
            Op::Const => {
                let kind = self.style.dice.of(kinds);
                self.new_value(kind);
            }
            Op::Call => self.call(),
            _ => self.operation(op),
        }
    }

    fn call(&mut self) {
        let Some(callee) = self.style.dice.pick(self.context.callees) else { return };
        let arguments: Vec<Term> =
            callee.parameters.iter().map(|&kind| Of(self.value(kind))).collect();
        let result = callee.result.map(|kind| self.define(kind));
        let call = build(Op::Call, result.as_slice(), &arguments);
        self.insts.push(naming(call, callee.name.clone()));
    }

    /// One of `kinds`, and one that the program mostly uses if there is such a one.
    fn kind_among(&mut self, kinds: &[Kind]) -> Option<Kind> {
        let usual = kinds.iter().copied().filter(|kind| self.context.kinds.contains(kind));
        self.style.dice.pick(usual).or_else(|| self.style.dice.pick(kinds.iter().copied()))
    }

    pub(super) fn operation(&mut self, op: Op) {
        let spec = op.spec();
        let t = self.kind_among(spec.over);
        let kind_at =
            |this: &mut Self, port: &Port| port.kinds.map_or(t, |kinds| this.kind_among(kinds));
        let mut result = kind_at(self, &spec.output).filter(|_| spec.output.count != Count::Zero);
        let mut inputs = Vec::new();
        for port in spec.inputs {
            let kind = kind_at(self, port).expect("an input has a kind");
            inputs.push(self.input(port, kind));
        }
        let conds = Cond::ALL.into_iter().filter(|cond| t.is_some_and(|t| cond.applies_to(t)));
        let mut cond = spec.conditional.then(|| self.style.dice.pick(conds)).flatten();
        if !self.style.dice.one_in(if spec.guard == Guard::No { TRAP_ODDS } else { BAILOUT_ODDS }) {
            self.tame(op, &mut inputs, &mut result, &mut cond);
        }
        let snapshot =
            if spec.guard == Guard::No { None } else { self.snapshot(spec.guard, inputs[0]) };
        let output = result.map(|kind| self.define(kind));
        let mut inst =
            DraftInst { code: Code::Executable(op, cond), ..build(op, output.as_slice(), &inputs) };
        self.narrow(&mut inst, spec.inputs, &inputs);
        self.push_with(inst, snapshot);
    }

    pub(super) fn push_with(
        &mut self,
        mut inst: DraftInst,
        snapshot: Option<(Vec<Operand>, String)>,
    ) {
        if let Some((entries, name)) = snapshot {
            inst.operands.extend(entries.into_iter().map(|entry| (entry, Location::None)));
            inst = naming(inst, name);
        }
        self.insts.push(inst);
    }

    fn input(&mut self, port: &Port, kind: Kind) -> Term {
        match port.place {
            Place::Immediate(most) => Number(self.style.dice.between(0, most.into()) as i128),
            _ if port.literal && kind.is_int() && self.style.dice.one_in(3) => {
                Number(self.style.dice.of(&INTEGERS))
            }
            _ => Of(self.value(kind)),
        }
    }

    /// Has some inputs that may be anywhere come from the stack, which tests their memory forms.
    fn narrow(&mut self, inst: &mut DraftInst, ports: &[Port], inputs: &[Term]) {
        let ports = ports.iter().zip(inputs).filter(|(_, input)| matches!(input, Of(_)));
        let operands = inst.operands.iter_mut().filter(|(operand, _)| operand.role().is_input());
        for ((port, _), (operand, _)) in ports.zip(operands) {
            if port.place == Place::Any && self.style.wants(Feature::Stack) {
                *operand = operand.with(Policy::Stack);
            }
        }
    }

    pub(super) fn apply(&mut self, op: Op, input: &mut Term, number: i128) {
        *input = match *input {
            Of(value) => Of(self.compute(op, self.kind_of(value), &[*input, Number(number)])),
            Number(old) => Number(if op == Op::And { old & number } else { old | number }),
        };
    }

    fn tame(
        &mut self,
        op: Op,
        inputs: &mut [Term],
        result: &mut Option<Kind>,
        cond: &mut Option<Cond>,
    ) {
        match op {
            Op::Div | Op::Udiv | Op::Rem | Op::Urem => self.apply(Op::Or, &mut inputs[1], 1),
            Op::Load | Op::Load8 | Op::Store | Op::Store8 => {
                self.apply(Op::And, &mut inputs[0], ADDRESS_MASK)
            }
            Op::Get | Op::Put | Op::Field => self.apply(Op::And, &mut inputs[1], FIELDS - 1),
            Op::Pow => self.apply(Op::And, &mut inputs[1], 15),
            Op::AddChecked | Op::SubChecked | Op::MulChecked => {
                inputs.iter_mut().for_each(|input| self.apply(Op::And, input, 0x7fff));
            }
            Op::New => inputs[0] = Number(FIELDS),
            Op::Null => *result = Some(Kind::Boxed),
            Op::Guard => *cond = Some(Cond::Ne),
            Op::Unbox => {
                let contents = Of(self.value(result.unwrap_or(Kind::I64)));
                inputs[0] = Of(self.compute(Op::Box, Kind::Boxed, &[contents]));
            }
            _ => {}
        }
    }

    /// The entries of a guard's snapshot, and the function that takes them. Without, it traps.
    pub(super) fn snapshot(&mut self, guard: Guard, first: Term) -> Option<(Vec<Operand>, String)> {
        if self.style.dice.one_in(16) {
            return None;
        }
        let mut entries = Vec::new();
        if let (Guard::Undoable, Of(first)) = (guard, first) {
            entries.extend(self.style.often(Feature::Recovered).then(|| Operand::recovered(first)));
        }
        for _ in 0..self.style.dice.few(16) {
            let is_early =
                guard == Guard::BeforeWriting && self.style.wants(Feature::EarlySnapshots);
            let value = self.style.dice.pick(self.values.iter().copied());
            entries.extend(value.map(if is_early {
                Operand::early_snapshot
            } else {
                Operand::snapshot
            }));
        }
        let kinds =
            entries.iter().filter_map(|entry| entry.value()).map(|value| self.kind_of(value));
        let name = self.bailout(kinds.collect());
        Some((entries, name))
    }
}

/// A call names its function first, and a guard last.
fn naming(mut inst: DraftInst, function: String) -> DraftInst {
    let inputs = inst.operands().filter(|operand| operand.role().is_input()).count();
    let after = if inst.code == Code::Executable(Op::Call, None) { 0 } else { inputs };
    inst.literals.push((after, Literal::Function));
    DraftInst { callee: Some(function), ..inst }
}
