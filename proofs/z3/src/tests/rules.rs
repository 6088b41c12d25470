//! The rules of the passes, from the table that they run, against the opcodes' formulas.

use super::forms::TRAPS;
use super::{Prover, Random, units};
use crate::bits::{Bits, number};
use crate::meaning::{self, size_of, visible};
use regproof_exec::program::Trap;
use regproof_lir::Inst;
use regproof_lir::isa::{self, Cond, Input, Instruction, Kind, Op, Target, Term};
use regproof_opt::rules::{DEMAND, Expr, NAMES, Rule, SUBJECT, Section, Shape, Table, table};
use z3::ast::{BV, Bool};

type Proved = Result<(), String>;
/// The term for each of a rule's names.
type Names = [Option<BV>; NAMES.len()];

/// What an operation gives, or for a store what it writes, and when it stops instead.
struct Effect {
    output: BV,
    stops: Vec<(Trap, Bool)>,
}

impl Effect {
    fn stops_by(&self, trap: Trap) -> Bool {
        Bool::or(&Vec::from_iter(
            self.stops.iter().filter(|it| it.0 == trap).map(|it| it.1.clone()),
        ))
    }

    fn goes_on(&self) -> Bool {
        !Bool::or(&TRAPS.map(|trap| self.stops_by(trap)))
    }
}

struct Rules {
    prover: Prover,
    /// Any instruction, to make others from.
    template: Instruction,
}

impl Rules {
    fn new() -> Self {
        let unit = &units("function f for x64 {\nb0:\nv0:i64 = const 0\nreturn\n}")[0];
        let template = isa::decode(&Target::new(&unit.machine), &unit.body, Inst::new(0)).unwrap();
        Self { prover: Prover::new(), template }
    }

    fn apply(&self, op: Op, cond: Option<Cond>, kind: Kind, inputs: &[(Kind, BV)]) -> Effect {
        let term = |kind| -> Term {
            let mut term = self.template.outputs[0];
            term.kind = kind;
            term
        };
        let mut inst = self.template.clone();
        (inst.op, inst.cond, inst.outputs) = (op, cond.unwrap_or_default(), vec![term(kind)]);
        inst.inputs = inputs.iter().map(|input| Input::Value(term(input.0))).collect();
        let terms: Vec<BV> = inputs.iter().map(|input| input.1.clone()).collect();
        let output = match op {
            Op::Store | Op::Store8 => terms[1].part(0, meaning::access_size(&inst)),
            _ => meaning::output(&inst, &terms).expect("its inputs decide its output"),
        };
        Effect { output, stops: meaning::traps(&inst, &terms) }
    }

    /// The effect of the outermost part of `expr`. `inner` gets when each other part goes on.
    fn effect(&self, expr: &Expr, names: &Names, inner: &mut Vec<Bool>) -> Effect {
        let mut input = |expr: &Expr| {
            let effect = self.effect(expr, names, inner);
            inner.push(effect.goes_on());
            (expr.kind, effect.output)
        };
        let output = match &expr.shape {
            Shape::Variable(slot) | Shape::Constant(slot) => names[*slot].clone().expect("bound"),
            Shape::Number(bits) => number(*bits, size_of(expr.kind)),
            Shape::Upto(bits) => {
                (0..6).fold(input(bits).1, |all, step| all.bvlshr(1 << step) | all)
            }
            Shape::Op(op, cond, inputs) => {
                return self.apply(
                    *op,
                    *cond,
                    expr.kind,
                    &Vec::from_iter(inputs.iter().map(input)),
                );
            }
        };
        Effect { output, stops: Vec::new() }
    }

    fn value(&self, expr: &Expr, names: &Names) -> BV {
        self.effect(expr, names, &mut Vec::new()).output
    }

    /// That the rule's condition holds, and that its pointers are aligned.
    fn premise(&self, rule: &Rule, names: &Names) -> Bool {
        let condition = rule.condition.iter().map(|it| !self.value(it, names).is_zero());
        let pointers = rule.pattern.leaves().into_iter().filter(|leaf| leaf.kind == Kind::Ref);
        Bool::and(&Vec::from_iter(
            condition.chain(pointers.map(|it| !self.value(it, names).bit(0))),
        ))
    }

    fn prove(&mut self, rule: &Rule) -> Proved {
        let mut names = names(rule, |slot, kind| BV::new_const(NAMES[slot], 8 * size_of(kind)));
        let is_partial = matches!(rule.section, Section::Drop | Section::Demand);
        if !is_partial || !rule.pattern.kind.is_int() {
            names[DEMAND] = Some(number(rule.pattern.kind.mask(), size_of(rule.pattern.kind)));
        }
        match rule.section {
            Section::Commute | Section::Simplify | Section::Drop => self.replaces(rule, &names),
            Section::Demand => self.demands(rule, &names),
            Section::Modular => self.keeps_low_half(rule, &rule.pattern, &names),
            Section::Truncate => self.truncates(rule, &names),
            Section::Unguard => self.keeps_low_half(rule, rule.result.as_ref().unwrap(), &names),
        }
    }

    /// Shows that `new` stops as `old` does, and otherwise has its output in the bits of `mask`.
    fn agree(&mut self, given: &Bool, kind: Kind, [old, new]: [&Effect; 2], mask: &BV) -> Proved {
        for trap in TRAPS {
            self.prover.prove(given, &old.stops_by(trap).eq(new.stops_by(trap)))?;
        }
        let mask = mask.unsigned(old.output.size());
        let [found, expected] = [new, old].map(|effect| visible(kind, &effect.output) & &mask);
        self.prover.equal(&(given & old.goes_on()), &found, &expected, "the output")
    }

    fn replaces(&mut self, rule: &Rule, names: &Names) -> Proved {
        let (mut have_run, mut will_run) = (vec![self.premise(rule, names)], Vec::new());
        let old = self.effect(&rule.pattern, names, &mut have_run);
        let new = self.effect(rule.result.as_ref().unwrap(), names, &mut will_run);
        let given = Bool::and(&have_run);
        self.prover.prove(&given, &Bool::and(&will_run))?;
        self.agree(&given, rule.pattern.kind, [&old, &new], names[DEMAND].as_ref().unwrap())
    }

    fn demands(&mut self, rule: &Rule, names: &Names) -> Proved {
        let [x, d] = [SUBJECT, DEMAND].map(|slot| names[slot].clone().unwrap());
        let mask = self.value(rule.result.as_ref().unwrap(), names);
        let (given, junk) = (self.premise(rule, names), BV::new_const("junk", x.get_size()));
        let with = |this: &Self, x: BV| {
            let mut names = names.clone();
            names[SUBJECT] = Some(x);
            this.effect(&rule.pattern, &names, &mut Vec::new())
        };
        let old = with(self, x.clone());
        let Shape::Op(op, ..) = rule.pattern.shape else { unreachable!() };
        if op != Op::Mul {
            // What a store writes matters in every bit.
            let d = if op.spec().writes { !number(0, d.size()) } else { d };
            let new = with(self, &x & &mask | junk & !mask);
            return self.agree(&given, rule.pattern.kind, [&old, &new], &d);
        }
        // A multiplier is too hard as gates. By cases on the highest bit of `d`, the mask has
        // every bit up to that one, and those bits of the product depend on no others.
        (0..x.get_size()).try_for_each(|top| {
            let is_top = &given & d.bvlshr(u64::from(top)).eq(1);
            self.prover.prove(&is_top, &(!mask.extract(top, 0)).is_zero())?;
            let new = with(self, junk.concat(x.extract(top, 0)).extract(x.get_size() - 1, 0));
            let [old, new] = [&old, &new].map(|effect| effect.output.extract(top, 0));
            self.prover.equal(&given, &new, &old, "the low part")
        })
    }

    /// The pattern with each input that is of its `T`, and `x`, as `widen` gives it.
    fn doubled(&self, pattern: &Expr, names: &Names, widen: impl Fn(usize, BV) -> BV) -> Effect {
        let Shape::Op(op, cond, inputs) = &pattern.shape else { unreachable!() };
        let double = |kind| if kind == Kind::I32 { Kind::I64 } else { Kind::V128 };
        let inputs = inputs.iter().zip(op.spec().inputs).map(|(input, port)| match input.shape {
            Shape::Variable(slot) | Shape::Constant(slot)
                if port.kinds.is_none() || slot == SUBJECT =>
            {
                (double(input.kind), widen(slot, self.value(input, names)))
            }
            _ => (input.kind, self.value(input, names)),
        });
        let is_of_t = op.spec().output.kinds.is_none();
        let kind = if is_of_t { double(pattern.kind) } else { pattern.kind };
        self.apply(*op, *cond, kind, &Vec::from_iter(inputs))
    }

    fn keeps_low_half(&mut self, rule: &Rule, narrow: &Expr, names: &Names) -> Proved {
        let (given, narrow) =
            (self.premise(rule, names), self.effect(narrow, names, &mut Vec::new()));
        let wide = self.doubled(&rule.pattern, names, under_junk);
        self.prover.prove(&given, &narrow.goes_on())?;
        let low = wide.output.part(0, narrow.output.size());
        self.prover.equal(&given, &narrow.output, &low, "the low half")
    }

    fn truncates(&mut self, rule: &Rule, names: &Names) -> Proved {
        let widen = |slot, half: BV| match slot {
            SUBJECT => under_junk(slot, half),
            _ => half.signed(2 * half.size()),
        };
        let (wide, narrow) =
            (self.doubled(&rule.pattern, names, widen), self.value(&rule.pattern, names));
        let given = self.premise(rule, names);
        self.prover.equal(&given, &narrow.signed(wide.output.size()), &wide.output, "the output")
    }
}

/// `half`, under a high half that may be anything.
fn under_junk(slot: usize, half: BV) -> BV {
    BV::new_const(format!("high {}", NAMES[slot]), half.get_size()).concat(half)
}

/// Binds `d` and the names of the pattern.
fn names(rule: &Rule, mut term: impl FnMut(usize, Kind) -> BV) -> Names {
    let mut names = Names::default();
    names[DEMAND] = Some(term(DEMAND, rule.pattern.kind));
    for leaf in rule.pattern.leaves() {
        if let Shape::Variable(slot) | Shape::Constant(slot) = leaf.shape {
            names[slot].get_or_insert_with(|| term(slot, leaf.kind));
        }
    }
    names
}

#[test]
fn every_rule_of_the_passes_holds() {
    let mut rules = Rules::new();
    for rule in &table().rules {
        rules.prove(rule).unwrap_or_else(|why| panic!("{}: {why}\n{rule:?}", rule.family));
    }
    println!("{} rules in {} families", table().rules.len(), table().families().count());
}

#[test]
fn a_wrong_rule_of_each_sort_is_refuted() {
    let mut rules = Rules::new();
    for (section, line) in [
        ("commute", "int sub(x, y) => sub(y, x)"),
        ("simplify", "f64 set.eq(set.lt(x, y), 0) => set.ge(x, y)"),
        ("simplify", "f32 fadd(x, 0.0) => x"),
        ("simplify", "i64 bits64(float64(x)) => x"),
        ("simplify", "i32 div(x, -1) => neg(x)"),
        ("simplify", "i32 udiv(x, x) => 1"),
        ("simplify", "i32 add.checked(x, #a) => add(x, #a)"),
        ("simplify", "i32 shl(shl(x, #a), #b) => shl(x, add(#a, #b))"),
        ("simplify", "i64 unbox(box(x)) => x"),
        ("demand", "i32 add(x, y) => d"),
        ("demand", "i64 mul(x, y) => d"),
        ("demand", "i32 sar(x, #a) => shl(d, #a)"),
        ("demand", "i64 shl(y, x) => 31"),
        ("demand", "i32 udiv(y, x) => 0"),
        ("demand", "i32 store(y, x) => 0xff"),
        ("drop", "i32 add(x, #a) => x if set.eq(and(d, #a), 0)"),
        ("drop", "i64 sext8(x) => x if set.ule(d, 0x1ff)"),
        ("modular", "i32 shr(x, #a) if set.ult(#a, W)"),
        ("modular", "i32 shl(x, y)"),
        ("truncate", "i32 and(x, #a)"),
        ("unguard", "i32 sub.checked(x, y) => sub(y, x)"),
    ] {
        let planted = Table::parse(&format!("[{section}]\n{line}"));
        let verdict = rules.prove(&planted.rules[0]);
        assert!(
            verdict.as_ref().is_err_and(|why| why.contains("refuted by")),
            "{line}: {verdict:?}"
        );
    }
}

/// The passes work out conditions and masks from constants, and the proofs from formulas.
#[test]
fn conditions_and_masks_are_computed_as_they_are_proved() {
    let (rules, mut random) = (Rules::new(), Random::new(3));
    for rule in &table().rules {
        let mask = rule.result.as_ref().filter(|_| rule.section == Section::Demand);
        for expr in rule.condition.iter().chain(mask).flat_map(|expr| [expr; 12]) {
            let mut constants = [None; NAMES.len()];
            let names = names(rule, |slot, kind| {
                number(constants[slot].insert((kind, random.edge(kind))).1, size_of(kind))
            });
            let expected = rules.value(expr, &names).constant();
            assert_eq!(expr.evaluate(constants), expected, "{} at {constants:x?}", rule.family);
        }
    }
}
