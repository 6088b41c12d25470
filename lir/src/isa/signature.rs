//! Matching an instruction with its opcode's signature: kinds, literals, and its place in its block.

use super::instruction::opcode;
use super::{Cond, Count, DecodeError, Flow, Guard, Input, Instruction, Kind, Op, Port, Spec};
use super::{Target, Term};
use crate::{Body, Function, Inst, Literal, Names, Operand, Place, Role};
use alloc::{format, string::String, vec::Vec};

pub(super) type Decoded<T> = Result<T, DecodeError>;

/// One instruction, as it was written.
pub(super) struct Written<'a> {
    pub target: &'a Target<'a>,
    pub body: &'a Body,
    pub inst: Inst,
    pub op: Op,
    pub spec: &'static Spec,
    cond: Option<Cond>,
    /// The opcode's `T`, once an operand has shown it.
    t: Option<Kind>,
}

impl<'a> Written<'a> {
    pub fn new(target: &'a Target<'a>, body: &'a Body, inst: Inst) -> Decoded<Self> {
        let (op, cond) = opcode(body, inst).ok_or_else(|| DecodeError {
            place: Place::Inst(inst),
            message: "an opaque instruction cannot be executed".into(),
        })?;
        Ok(Self { target, body, inst, op, spec: op.spec(), cond, t: None })
    }

    /// An error whose message is the opcode and then `rest`.
    pub fn error(&self, place: Place, rest: impl Into<String>) -> DecodeError {
        DecodeError { place, message: format!("`{}` {}", self.spec.name, rest.into()) }
    }

    pub fn refuse<T>(&self, rest: impl Into<String>) -> Decoded<T> {
        Err(self.error(Place::Inst(self.inst), rest))
    }

    pub fn refuse_operand<T>(&self, position: usize, rest: impl Into<String>) -> Decoded<T> {
        Err(self.error(Place::Operand(self.inst, position as u32), rest))
    }

    /// The port of input number `at`.
    pub fn input_port(&self, at: usize) -> Port {
        self.spec.inputs[at.min(self.spec.inputs.len() - 1)]
    }

    pub fn signature(&mut self) -> Decoded<Instruction> {
        let (outputs, snapshot) = (self.terms(Role::is_output)?, self.terms(Role::is_snapshot)?);
        self.count("output", outputs.len(), self.spec.output.count, 1)?;
        let (inputs, constant) = match self.op {
            Op::Const => (Vec::new(), self.constant(outputs[0])?),
            _ => (self.inputs()?, 0),
        };
        outputs.iter().try_for_each(|&term| self.fit(term, self.spec.output))?;
        let operands = self.body.operand_slice(self.inst);
        let mut inst = Instruction {
            op: self.op,
            cond: self.condition()?,
            flags: None,
            temp: operands.iter().position(|operand| operand.role() == Role::Temp),
            function: self.function(&snapshot)?,
            outputs,
            inputs,
            snapshot,
            constant,
        };
        self.check_position()?;
        if self.op == Op::Branch && inst.inputs.is_empty() {
            let cmp = self.comparison()?;
            (inst.cond, inst.flags) = (cmp.cond, Some(cmp.inputs[0].kind()));
        }
        Ok(inst)
    }

    fn terms(&self, wanted: fn(Role) -> bool) -> Decoded<Vec<Term>> {
        let operands = self.body.operands(self.inst).enumerate();
        let operands = operands.filter(|(_, operand)| wanted(operand.role()));
        operands.map(|(position, operand)| self.term(position, operand)).collect()
    }

    fn term(&self, position: usize, operand: Operand) -> Decoded<Term> {
        let declared = operand.value().filter(|value| value.index() < self.body.num_values());
        let Some(value) = declared else {
            return self.refuse_operand(position, "names a value that is not declared");
        };
        let Some(kind) = self.target.kind(self.body.value_type(value)) else {
            let rest = format!(
                "cannot work on the type of {}: it needs 4 or 8 bytes of x86-64's general \
                 registers, 8 if traced, or 4, 8 or 16 bytes of its `xmm` registers",
                self.body.value_name(value)
            );
            return self.refuse_operand(position, rest);
        };
        Ok(Term { value, kind, operand, position })
    }

    /// `exact` is how many there must be if `count` is `One`.
    fn count(&self, what: &str, found: usize, count: Count, exact: usize) -> Decoded<()> {
        let (bound, most) = match count {
            Count::Zero if found != 0 => ("", 0),
            Count::One if found != exact => ("", exact),
            Count::Optional if found > 1 => ("at most ", 1),
            _ => return Ok(()),
        };
        let plural = if most == 1 { "" } else { "s" };
        self.refuse(format!("has {bound}{most} {what}{plural}, not {found}"))
    }

    fn written_inputs(&self) -> impl Iterator<Item = crate::Input> + use<'a> {
        self.body.inputs(self.inst).filter(|&it| it != crate::Input::Literal(Literal::Function))
    }

    /// The input of a `const` of `kind`, read again if it came from text.
    pub fn sole_literal(&self, kind: Kind) -> Option<Literal> {
        let mut inputs = self.body.spelled_inputs(self.inst);
        match (inputs.next()?, inputs.next()) {
            ((crate::Input::Literal(_), Some(text)), None) => kind.literal(text),
            ((crate::Input::Literal(literal), None), None) => Some(literal),
            _ => None,
        }
    }

    fn constant(&self, output: Term) -> Decoded<u128> {
        let bits = self.sole_literal(output.kind).and_then(|literal| output.kind.bits_of(literal));
        bits.map_or_else(|| self.refuse(format!("takes one literal that fits {}", output.kind)), Ok)
    }

    fn inputs(&mut self) -> Decoded<Vec<Input>> {
        let count = self.spec.inputs.first().map_or(Count::Zero, |port| port.count);
        self.count("input", self.written_inputs().count(), count, self.spec.inputs.len())?;
        let inputs = self.written_inputs().enumerate().map(|(at, input)| match input {
            crate::Input::Literal(literal) => self.literal(at, literal),
            crate::Input::Operand(position, operand) => {
                let term = self.term(position, operand)?;
                self.fit(term, self.input_port(at)).map(|()| Input::Value(term))
            }
        });
        inputs.collect()
    }

    fn fit(&mut self, term: Term, port: Port) -> Decoded<()> {
        if let super::Place::Immediate(most) = port.place {
            return self
                .refuse_operand(term.position, format!("takes a literal up to {most} here"));
        }
        let known = self.t.as_slice();
        let kinds = port.kinds.unwrap_or(if known.is_empty() { self.spec.over } else { known });
        if !kinds.contains(&term.kind) {
            let kinds: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
            let (name, kinds) = (self.body.value_name(term.value), kinds.join(" or "));
            let rest = format!("needs {kinds} here, but {name} is {}", term.kind);
            return self.refuse_operand(term.position, rest);
        }
        if port.kinds.is_none() {
            self.t = Some(term.kind);
        }
        Ok(())
    }

    fn literal(&self, at: usize, literal: Literal) -> Decoded<Input> {
        let port = self.input_port(at);
        let kind = port.kinds.map_or(self.t, |kinds| kinds.first().copied());
        let (kind, range) = match (port.place, kind) {
            (super::Place::Immediate(most), _) => (Kind::I32, 0..=most.into()),
            (_, Some(Kind::I32)) if port.literal => (Kind::I32, i32::MIN.into()..=u32::MAX.into()),
            (_, Some(Kind::I64)) if port.literal => (Kind::I64, i32::MIN.into()..=i32::MAX.into()),
            _ => {
                return self.refuse(format!("needs a value as input {at}: define it with `const`"));
            }
        };
        match literal {
            Literal::Int(number) if range.contains(&number) => {
                Ok(Input::Literal(kind, number as _))
            }
            _ => self.refuse(format!(
                "takes as input {at} no literal but an integer from {} to {}",
                range.start(),
                range.end()
            )),
        }
    }

    fn condition(&self) -> Decoded<Cond> {
        match (self.cond, self.t) {
            (None, _) if self.spec.conditional => self.refuse("needs a condition"),
            (Some(_), _) if !self.spec.conditional => self.refuse("takes no condition"),
            (Some(cond), Some(kind)) if !cond.applies_to(kind) => {
                self.refuse(format!("cannot compare {kind} by `{}`", cond.name()))
            }
            (cond, _) => Ok(cond.unwrap_or_default()),
        }
    }

    fn function(&self, snapshot: &[Term]) -> Decoded<Option<String>> {
        let names = self.body.inputs(self.inst).count() - self.written_inputs().count();
        let (is_call, is_guard) = (self.op == Op::Call, self.spec.guard != Guard::No);
        match (self.body.named_function(self.inst), snapshot.first()) {
            (_, Some(entry)) if !is_guard => {
                self.refuse_operand(entry.position, "is no guard, so it has no snapshot")
            }
            (Some(name), _) if !is_call && !is_guard => {
                self.refuse(format!("takes no name, and `{name}` is not a value or a number"))
            }
            _ if names > 1 => self.refuse("names only one function"),
            (None, _) if is_call || names > 0 => self.refuse("needs the name of a function"),
            (None, Some(_)) => self.refuse("needs the name of a function to give its snapshot to"),
            (name, _) => Ok(name.map(String::from)),
        }
    }

    fn check_position(&self) -> Decoded<()> {
        let (body, block) = (self.body, self.body.block_of(self.inst));
        let (insts, successors) = (body.insts(block), body.successors(block).count());
        let is_last = insts.last() == Some(self.inst);
        let starts_entry =
            insts.first() == Some(self.inst) && (block.index() == 0 || body.is_osr(block));
        let before_branch = || {
            let next = Inst::new(self.inst.index() as u32 + 1);
            opcode(body, next) == Some((Op::Branch, None)) && body.inputs(next).next().is_none()
        };
        match self.spec.flow {
            Flow::Next if is_last => self
                .refuse("cannot end a block: add `jump`, `branch`, `switch`, `return` or `trap`"),
            Flow::To(_) | Flow::Table if !is_last => self.refuse("must be the last of its block"),
            Flow::To(exact) => self.count("successor", successors, Count::One, exact.into()),
            Flow::Table if successors == 0 => self.refuse("needs at least one successor"),
            _ if self.op == Op::Entry && !starts_entry => {
                self.refuse("must be the first instruction of the entry or of an `osr` block")
            }
            _ if self.op == Op::Cmp && !before_branch() => {
                self.refuse("must come just before a `branch` with no input; `set` gives a value")
            }
            _ => Ok(()),
        }
    }

    /// The `cmp` whose flags this `branch` reads. One that ends the block before is refused there.
    fn comparison(&self) -> Decoded<Instruction> {
        let before = (self.inst.index() as u32).checked_sub(1).map(Inst::new);
        match before.filter(|&inst| matches!(opcode(self.body, inst), Some((Op::Cmp, _)))) {
            Some(cmp) => Self::new(self.target, self.body, cmp)?.signature(),
            None => self.refuse("needs an input, or a `cmp` just before it"),
        }
    }
}
