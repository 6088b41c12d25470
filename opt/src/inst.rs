//! An instruction as it is stored, and as the rules see it.

use regproof_lir::isa::evaluate::{self, Form};
use regproof_lir::isa::{Cond, Flow, Guard, Kind, Op, Spec};
use regproof_lir::{Literal, Operand, Role, Safepoint, Value};

/// A literal, with its position among the inputs and the way it was written.
pub type Spelled<'a> = (usize, Literal, Option<&'a str>);

/// An instruction. A `cmp` stands for its `branch` too, so nothing can come between them.
#[derive(Clone)]
pub struct Inst<'a> {
    /// Where its opcode, clobbers and marks come from. A new one gets them from the opcode table.
    pub origin: Option<regproof_lir::Inst>,
    /// `None` if it is opaque.
    pub op: Option<Op>,
    pub cond: Option<Cond>,
    pub operands: Vec<Operand>,
    pub literals: Vec<Spelled<'a>>,
}

impl<'a> Inst<'a> {
    pub fn new(op: Op, output: Option<Value>, inputs: impl IntoIterator<Item = Value>) -> Self {
        let operands = output.map(Operand::output).into_iter();
        let operands = operands.chain(inputs.into_iter().map(Operand::input)).collect();
        Self { origin: None, op: Some(op), cond: None, operands, literals: Vec::new() }
    }

    /// `kind` is not traced.
    pub fn constant(output: Value, kind: Kind, bits: u128) -> Self {
        let literals = vec![(0, literal(kind, bits), None)];
        Self { literals, ..Self::new(Op::Const, Some(output), []) }
    }

    /// Each input of `node` is a value, or a constant that [can be a literal](Node::takes_literal).
    pub fn of(node: &Node, output: Option<Value>) -> Self {
        let mut inst = Self { cond: node.cond, ..Self::new(node.op, output, []) };
        for (at, input) in node.inputs().enumerate() {
            match (input.value, input.bits) {
                (_, Some(bits)) if node.takes_literal(at) => {
                    inst.literals.push((at, literal(input.kind, bits), None));
                }
                (value, _) => inst.operands.extend(value.map(Operand::input)),
            }
        }
        inst
    }

    /// Has this guard bail out as `old` did. Its inputs may be others, so nothing is `recovered`.
    pub fn resume_like(&mut self, old: &Self) {
        let position = self.values(Role::is_input).count() + self.literals.len();
        let name = old.function().map(|name| (position, Literal::Function, Some(name)));
        self.literals.extend(name);
        for &entry in old.operands.iter().filter(|entry| entry.role().is_snapshot()) {
            let recovered = entry.value().filter(|_| entry.role() == Role::Recovered);
            self.operands.push(recovered.map_or(entry, Operand::snapshot));
        }
    }

    pub fn spec(&self) -> Option<&'static Spec> {
        self.op.map(Op::spec)
    }

    pub fn is_pure(&self) -> bool {
        self.spec().is_some_and(Spec::is_pure)
    }

    /// Whether it is executable, and neither ends a block nor is tied to its place nor collects.
    pub fn is_free(&self) -> bool {
        self.spec().is_some_and(|spec| {
            !spec.pinned && spec.flow == Flow::Next && spec.safepoint == Safepoint::No
        })
    }

    /// Whether it does nothing but give its output.
    pub fn is_removable(&self) -> bool {
        self.is_free() && self.spec().is_some_and(|spec| !spec.writes && !spec.may_trap)
    }

    /// Whether its inputs alone decide its output, and whether it traps or fails.
    pub fn is_repeatable(&self) -> bool {
        let is_closed = |spec: &Spec| spec.guard != Guard::No || !(spec.reads || spec.writes);
        self.is_free() && self.spec().is_some_and(is_closed)
    }

    /// The function that it calls, or bails out to.
    pub fn function(&self) -> Option<&'a str> {
        self.literals.iter().find(|(_, literal, _)| *literal == Literal::Function)?.2
    }

    pub fn values(&self, has: fn(Role) -> bool) -> impl Iterator<Item = Value> {
        self.operands.iter().filter(move |it| has(it.role())).filter_map(|it| it.value())
    }

    pub fn output(&self) -> Option<Value> {
        self.values(Role::is_output).next()
    }

    /// Its inputs and snapshot entries.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.values(|role| !role.is_output())
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        for operand in self.operands.iter_mut().filter(|it| !it.role().is_output()) {
            *operand = operand.value().map_or(*operand, |value| operand.with_value(map(value)));
        }
    }
}

/// How a constant is written.
pub fn literal(kind: Kind, bits: u128) -> Literal {
    match kind {
        _ if kind.is_int() => Literal::Int(evaluate::signed(kind, bits)),
        _ if kind.is_float() => {
            Literal::Float(evaluate::float(kind, evaluate::visible(kind, bits)))
        }
        _ => Literal::Int(bits as i128),
    }
}

/// A value, a literal, or a value that is known to be a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arg {
    pub kind: Kind,
    pub value: Option<Value>,
    pub bits: Option<u128>,
}

impl Arg {
    pub fn constant(kind: Kind, bits: u128) -> Self {
        Self { kind, value: None, bits: Some(bits & kind.mask()) }
    }

    /// The same for all that are known to be equal.
    pub fn canonical(self) -> Self {
        Self { value: self.value.filter(|_| self.bits.is_none()), ..self }
    }
}

/// An executable operation, without its constraints and snapshot. A `const` has its literal as input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub cond: Option<Cond>,
    /// The kind of its output, if it has one.
    pub kind: Option<Kind>,
    pub args: [Option<Arg>; 3],
}

impl Node {
    pub fn inputs(&self) -> impl Iterator<Item = Arg> + use<> {
        self.args.into_iter().flatten()
    }

    pub fn map(self, map: impl Fn(Arg) -> Arg) -> Self {
        Self { args: self.args.map(|arg| arg.map(&map)), ..self }
    }

    /// Whether input `at` is a constant that the instruction can have as a literal.
    pub fn takes_literal(&self, at: usize) -> bool {
        let Some(Arg { kind, bits: Some(bits), .. }) = self.args[at] else { return false };
        let fits = kind.is_int() && i32::try_from(evaluate::signed(kind, bits)).is_ok();
        fits && self.op.spec().inputs.get(at).is_some_and(|port| port.literal)
    }

    /// The test that a `cmp`, a `guard` or a `branch` makes, as the `set` that gives its truth.
    pub fn as_test(self) -> Option<Self> {
        let set = Self { op: Op::Set, kind: Some(Kind::I32), ..self };
        match (self.op, self.args[0]) {
            (Op::Cmp | Op::Guard, _) => Some(set),
            (Op::Branch, Some(input)) => {
                let args = [Some(input), Some(Arg::constant(input.kind, 0)), None];
                Some(Self { cond: Some(Cond::Ne), args, ..set })
            }
            _ => None,
        }
    }

    /// Its output, if its inputs are constants for which it neither traps nor fails.
    pub fn fold(&self) -> Option<u128> {
        let mut inputs = [0; 3];
        for (bits, input) in inputs.iter_mut().zip(self.inputs()) {
            *bits = input.bits?;
        }
        let (from, to) = (self.args[0]?.kind, self.kind?);
        let form = Form { op: self.op, cond: self.cond.unwrap_or_default(), from, to };
        evaluate::evaluate(form, inputs, f64::sqrt).ok()
    }
}
