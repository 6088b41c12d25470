//! What a naive front end would write, and so what the passes have rules for.

use super::Writer;
use super::instruction::ADDRESS_MASK;
use super::term::Term::{self, Number, Of};
use super::term::build;
use regproof_fuzz::draft::{Code, DraftInst};
use regproof_lir::Value;
use regproof_lir::isa::{Cond, Guard, Kind, Op, evaluate};
use regproof_opt::rules::{DEMAND, Expr, NAMES, Rule, Section, Shape, table};

/// Numbers at which rules start or cease to apply.
const EDGES: [i128; 16] =
    [0, 0, 1, -1, 7, 8, 24, 31, 32, 63, 64, 0xff, 0x100, 0xff00, 0x7fff_ffff, -0x8000_0000];
const FLOATS: [f64; 6] = [0.0, -0.0, 1.0, -2.5, f64::INFINITY, f64::NAN];
/// The address through which constants are hidden, beyond those that other instructions use.
const HIDING_PLACE: i128 = 2048;

type Bindings = [Option<Term>; NAMES.len()];

impl Writer<'_, '_, '_> {
    pub(super) fn idiom(&mut self) {
        match self.style.dice.below(10) {
            0 | 1 => self.repeat(),
            2 => self.widened(),
            3 => self.work_for_exits(),
            4 if self.style.dice.one_in(3) => self.unread(),
            _ => self.pattern(),
        }
    }

    /// An earlier instruction again, from any block, if its operands are available here.
    fn repeat(&mut self) {
        let earlier = self.draft.insts().chain(&self.insts).filter(|inst| {
            inst.code != Code::Executable(Op::Entry, None)
                && inst.reads().all(|value| self.values.contains(&value))
        });
        let Some(mut inst) = self.style.dice.pick(earlier).cloned() else { return };
        let output = inst.outputs().next().map(|old| self.define(self.kind_of(old)));
        output.inspect(|&new| inst.operands[0].0 = inst.operands[0].0.with_value(new));
        self.insts.push(inst);
    }

    /// 32-bit arithmetic that is done in 64 bits.
    fn widened(&mut self) {
        let (known, a, b) = (self.values.len(), self.extension(), self.extension());
        let op = self.style.dice.of(&[Op::Add, Op::Sub, Op::Mul, Op::Xor, Op::Shl, Op::Shr]);
        let b = if self.style.dice.one_in(2) { Number(self.style.dice.of(&EDGES)) } else { Of(b) };
        let result = self.compute(op, Kind::I64, &[Of(a), b]);
        self.values.truncate(known);
        self.use_part_of(result);
    }

    fn extension(&mut self) -> Value {
        let (op, input) = (self.style.dice.of(&[Op::Sext32, Op::Zext32]), self.variable(Kind::I32));
        self.compute(op, Kind::I64, &[Of(input)])
    }

    /// The pattern of a rule, and a use of its output.
    fn pattern(&mut self) {
        let families = table().rules.chunk_by(|a, b| a.family == b.family);
        let rule = self.style.dice.pick(families).and_then(|rules| self.style.dice.pick(rules));
        let rule = rule.expect("there are rules");
        let (known, mut bindings) = (self.values.len(), self.constants(rule));
        if rule.section == Section::Commute {
            bindings[0] = Some(Of(self.edge(rule.pattern.inputs()[0].kind)));
        }
        let output = self.instance(&rule.pattern, &mut bindings);
        // Some rules look only through values that have no other use.
        if !self.style.dice.one_in(4) {
            self.values.truncate(known);
        }
        match output {
            Some(Of(it)) if rule.pattern.kind.is_int() && rule.section != Section::Simplify => {
                self.use_part_of(it);
            }
            Some(Of(it)) if rule.pattern.kind == Kind::I32 && self.style.dice.one_in(8) => {
                self.finish(Op::Guard, Some(Cond::Ne), None, &[Of(it), Number(0)]);
            }
            Some(Of(it)) => self.show(it),
            _ => {}
        }
    }

    /// Numbers for the constants of `rule`. Mostly they meet its condition, for a demand of a byte.
    fn constants(&mut self, rule: &Rule) -> Bindings {
        let (mut bindings, mut bits) = (Bindings::default(), [None; NAMES.len()]);
        bits[DEMAND] = Some((rule.pattern.kind, 0xff));
        for _ in 0..self.style.dice.of(&[1, 100, 100]) {
            for leaf in rule.pattern.leaves() {
                if let Shape::Constant(slot) = leaf.shape {
                    let number = EDGES[self.style.dice.seed() as usize % EDGES.len()];
                    bindings[slot] = Some(Number(number));
                    bits[slot] = Some((leaf.kind, number as u128));
                }
            }
            if rule.condition.as_ref().is_none_or(|condition| condition.evaluate(bits) != Some(0)) {
                break;
            }
        }
        bindings
    }

    /// Work that only the snapshots of some guards need.
    fn work_for_exits(&mut self) {
        let (count, other) = (self.values.len(), self.variable(Kind::I64));
        // If `other` is loaded, nothing else reads it, and this may write over its place.
        self.values.truncate(count);
        let tested = self.variable(Kind::I64);
        let known = std::mem::replace(&mut self.values, vec![tested]);
        let sum = self.compute(Op::Sub, Kind::I64, &[Of(tested), Of(other)]);
        self.compute(Op::Box, Kind::Boxed, &[Of(sum)]);
        for _ in 0..self.style.dice.between(1, 3) {
            let cond = self.style.dice.of(&[Cond::Ne, Cond::Ne, Cond::Ne, Cond::Ugt, Cond::Le]);
            let bound = Number(self.style.dice.of(&EDGES));
            self.finish(Op::Guard, Some(cond), None, &[Of(tested), bound]);
        }
        self.values = known;
    }

    /// A result that no instruction reads, and that still matters: to a snapshot, or for its trap.
    fn unread(&mut self) {
        let (input, known) = (self.variable(Kind::I64), std::mem::take(&mut self.values));
        if self.style.dice.one_in(3) {
            let divisor = self.compute(Op::And, Kind::I64, &[Of(input), Number(1)]);
            let dividend = self.compute(Op::Not, Kind::I64, &[Of(input)]);
            // The division ends two ranges, and must still wait for this.
            self.show(input);
            self.compute(Op::Udiv, Kind::I64, &[Of(dividend), Of(divisor)]);
        } else {
            let op = self.style.dice.of(&[Op::Zext16, Op::Sext16, Op::Zext32]);
            self.compute(op, Kind::I64, &[Of(input)]);
            self.finish(Op::Guard, Some(Cond::Ge), None, &[Of(input), Number(0)]);
        }
        self.values = known;
    }

    fn instance(&mut self, expr: &Expr, bindings: &mut Bindings) -> Option<Term> {
        let kind = expr.kind;
        Some(match expr.shape {
            Shape::Variable(slot) | Shape::Constant(slot) => {
                *bindings[slot].get_or_insert_with(|| Of(self.variable(kind)))
            }
            Shape::Number(bits) if kind.is_float() => {
                Of(self.float(kind, evaluate::float(kind, bits)))
            }
            Shape::Number(bits) if kind.is_int() => Number(evaluate::signed(kind, bits)),
            Shape::Number(bits) => Number(bits as i128),
            Shape::Upto(_) => return None,
            Shape::Op(op, cond, ref inputs) => {
                let mut terms = Vec::new();
                for (input, port) in inputs.iter().zip(op.spec().inputs) {
                    let is_literal = |it| port.literal && i32::try_from(it).is_ok();
                    terms.push(match self.instance(input, bindings)? {
                        Number(it) if !is_literal(it) || self.style.dice.one_in(2) => {
                            Of(self.constant(input.kind, it))
                        }
                        term => term,
                    });
                }
                if op == Op::Store8 {
                    self.apply(Op::And, &mut terms[0], ADDRESS_MASK);
                }
                Of(self.finish(op, cond, (op != Op::Store8).then_some(kind), &terms)?)
            }
        })
    }

    /// Adds an instruction, with a snapshot if it is a guard.
    fn finish(
        &mut self,
        op: Op,
        cond: Option<Cond>,
        kind: Option<Kind>,
        inputs: &[Term],
    ) -> Option<Value> {
        let guard = op.spec().guard;
        let snapshot = if guard == Guard::No { None } else { self.snapshot(guard, inputs[0]) };
        let output = kind.map(|kind| self.define(kind));
        let inst =
            DraftInst { code: Code::Executable(op, cond), ..build(op, output.as_slice(), inputs) };
        self.push_with(inst, snapshot);
        output
    }

    /// Shows some bits of an integer.
    fn use_part_of(&mut self, mut value: Value) {
        let kind = self.kind_of(value);
        if self.style.dice.one_in(4) {
            let (op, count) =
                (self.style.dice.of(&[Op::Shr, Op::Sar, Op::Shl]), self.style.dice.of(&EDGES));
            value = self.compute(op, kind, &[Of(value), Number(count)]);
            self.values.pop();
        }
        let part = match self.style.dice.below(4) {
            0 => {
                let mask = self.style.dice.of(&EDGES);
                self.compute(Op::And, kind, &[Of(value), Number(mask)])
            }
            1 | 2 if kind == Kind::I64 => self.compute(Op::Trunc, Kind::I32, &[Of(value)]),
            _ => {
                let op = self.style.dice.of(&[Op::Zext8, Op::Sext8, Op::Zext16, Op::Sext16]);
                self.compute(op, kind, &[Of(value)])
            }
        };
        self.show(part);
    }

    /// A constant of `kind`, as far as it has any.
    fn edge(&mut self, kind: Kind) -> Value {
        let (integer, float) = (self.style.dice.of(&EDGES), self.style.dice.of(&FLOATS));
        match kind {
            Kind::Ref | Kind::Boxed => self.compute(Op::Null, kind, &[]),
            Kind::Interior => self.value(kind),
            _ if kind.is_float() => self.float(kind, float),
            _ => self.constant(kind, integer),
        }
    }

    /// A value that the passes seldom know.
    fn variable(&mut self, kind: Kind) -> Value {
        if kind.is_traced() || self.style.dice.one_in(3) {
            return self.value(kind);
        }
        let hidden = if self.style.dice.one_in(2) { self.edge(kind) } else { self.new_value(kind) };
        let address = self.constant(Kind::I64, HIDING_PLACE);
        self.insts.push(build(Op::Store, &[], &[Of(address), Of(hidden)]));
        self.compute(Op::Load, kind, &[Of(address)])
    }

    /// Ends a block that has `count` successors with a choice that may be known.
    pub(super) fn naive_branch(&mut self, count: usize) {
        if self.style.dice.one_in(2) {
            self.operation(Op::Set);
        }
        let choice = self.value(Kind::I32);
        self.insts.push(build(
            if count == 2 { Op::Branch } else { Op::Switch },
            &[],
            &[Of(choice)],
        ));
    }

    /// Has the block use some of its 64-bit phis only through `trunc`.
    pub(super) fn truncate_phis(&mut self, phis: &[Value]) {
        for &phi in phis {
            if self.kind_of(phi) == Kind::I64 && Plan::of(phi) == Plan::Narrow {
                self.values.retain(|&value| value != phi);
                self.compute(Op::Trunc, Kind::I32, &[Of(phi)]);
            }
        }
    }

    /// The input to `phi` along an edge that passes `before` to the phis before it.
    pub(super) fn naive_input(&mut self, phi: Value, before: &[Value]) -> Value {
        let kind = self.kind_of(phi);
        let of_kind = |value: &&Value| self.kind_of(**value) == kind;
        let chosen = match Plan::of(phi) {
            Plan::Twin => before.iter().rfind(of_kind).copied(),
            Plan::Invariant if self.values.contains(&phi) => Some(phi),
            Plan::Invariant => self.values.iter().find(of_kind).copied(),
            Plan::Narrow if kind == Kind::I64 => Some(self.extension()),
            _ => None,
        };
        chosen.unwrap_or_else(|| self.value(kind))
    }
}

/// What all the edges to a phi pass.
#[derive(Clone, Copy, PartialEq)]
enum Plan {
    Any,
    /// What an earlier phi gets.
    Twin,
    /// The phi itself, or the oldest value.
    Invariant,
    /// An extension.
    Narrow,
}

impl Plan {
    fn of(phi: Value) -> Self {
        [Self::Any, Self::Twin, Self::Any, Self::Invariant, Self::Narrow][phi.index() % 5]
    }
}
