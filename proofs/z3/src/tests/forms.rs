//! Every form of every opcode, taken from the table, and the code that the emitter gives it.

use super::units;
use super::x86::EXIT;
use regproof_exec::program::{Exits, Trap, lower};
use regproof_exec::x64::{Asm, Place, RegMap, X64Reg};
use regproof_lir::isa::{self, Cond, Count, Flow, Guard, Instruction, Kind, Op, Port, Target};
use regproof_lir::text::Unit;
use regproof_lir::{Function, Inst, Policy, Role};
use std::collections::HashSet;

/// The opcodes whose work is done by the calling convention or the runtime.
pub const NOT_INLINE: [Op; 9] = [
    Op::Entry,
    Op::Call,
    Op::Return,
    Op::Frem,
    Op::Print,
    Op::New,
    Op::Clone,
    Op::Poll,
    Op::Collect,
];
pub const TRAPS: [Trap; 6] = [
    Trap::Explicit,
    Trap::DivideByZero,
    Trap::Overflow,
    Trap::OutOfBounds,
    Trap::Null,
    Trap::Guard,
];

const LITERALS: [i32; 9] = [0, 1, -1, 31, 33, 127, 128, i32::MAX, i32::MIN];
const CONSTANTS: [&str; 5] = ["0", "1", "-1", "2147483648", "-2147483647"];
const MOST_CASES: usize = 5;
/// With a short and a long displacement.
const SLOTS: [Place; 2] = [Place::Stack(32), Place::Stack(4096)];
/// A prime, and at least the number of places that an operand can have.
const CHOICES: usize = 17;

/// One opcode with its condition, kinds and literals, in a function that returns what it gives.
pub struct Form {
    pub source: String,
    pub unit: Unit,
    pub inst: Instruction,
    /// The `branch` of a `cmp`.
    branch: Option<Instruction>,
    pub successors: usize,
    pub clobbers: Vec<X64Reg>,
    map: RegMap,
}

/// The parts of a form that are chosen so far.
#[derive(Clone, Default)]
struct Draft {
    opcode: String,
    parameters: Vec<Kind>,
    inputs: Vec<String>,
    output: Option<Kind>,
    snapshot: &'static str,
    successors: usize,
}

impl Draft {
    fn with_input(&self, port: &Port, kind: Kind) -> Vec<Self> {
        let literals: Vec<i32> = match port.place {
            isa::Place::Immediate(most) => (0..=most.into()).collect(),
            _ if port.literal && kind.is_int() => LITERALS.into(),
            _ => Vec::new(),
        };
        let with = |input: String, parameter: Option<Kind>| {
            let mut draft = self.clone();
            draft.inputs.push(input);
            draft.parameters.extend(parameter);
            draft
        };
        let takes_value = !matches!(port.place, isa::Place::Immediate(_));
        let value = takes_value.then(|| with(format!("v{}", self.parameters.len()), Some(kind)));
        value.into_iter().chain(literals.iter().map(|it| with(it.to_string(), None))).collect()
    }

    fn source(&self, op: Op) -> String {
        let parameters = (0..).zip(&self.parameters).map(|(at, kind)| format!("v{at}:{kind}"));
        let mut text = String::from("function f for x64 {\nb0:\n");
        if !self.parameters.is_empty() {
            text += &format!("  {} = entry\n", parameters.collect::<Vec<_>>().join(", "));
        }
        let output = self.output.map(|kind| format!("v9:{kind} = ")).unwrap_or_default();
        text += &format!("  {output}{} {} {}", self.opcode, self.inputs.join(", "), self.snapshot);
        let blocks: Vec<_> = (1..=self.successors).map(|at| format!("b{at}")).collect();
        text += &match (op, op.spec().flow) {
            (Op::Cmp, _) => "\n  branch -> b1, b2\n".into(),
            (_, Flow::Next) => format!("\n  return {}\n", self.output.map_or("", |_| "v9")),
            (_, Flow::To(0)) => "\n".into(),
            _ => format!("-> {}\n", blocks.join(", ")),
        };
        for at in 1..=self.successors {
            text += &format!("b{at}:\n  v1{at}:i32 = const {at}\n  return v1{at}\n");
        }
        if let (Some(kind), false) = (self.output, self.snapshot.is_empty()) {
            text +=
                &format!("}}\nfunction resume for x64 {{\nb0:\n v0:{kind} = entry\n return v0\n");
        }
        text + "}\n"
    }
}

fn vary<T>(drafts: Vec<Draft>, choices: &[T], set: impl Fn(&mut Draft, &T)) -> Vec<Draft> {
    let each =
        drafts.iter().flat_map(|draft| choices.iter().map(move |choice| (draft.clone(), choice)));
    let varied = each.map(|(mut draft, choice)| {
        set(&mut draft, choice);
        draft
    });
    varied.collect()
}

/// The drafts of `op` in which `T` is `over`.
fn drafts(op: Op, over: Kind) -> Vec<Draft> {
    let (spec, own) = (op.spec(), [over]);
    let conds = Cond::ALL.into_iter().filter(|cond| cond.applies_to(over));
    let opcodes = match spec.conditional {
        true => conds.map(|cond| format!("{}.{}", spec.name, cond.name())).collect(),
        false => vec![spec.name.to_owned()],
    };
    let mut all = vary(vec![Draft::default()], &opcodes, |it, name| it.opcode.clone_from(name));
    for port in spec.inputs {
        let kinds = port.kinds.unwrap_or(&own);
        all = all
            .iter()
            .flat_map(|it| kinds.iter().flat_map(|&kind| it.with_input(port, kind)))
            .collect();
    }
    if spec.output.count != Count::Zero {
        all = vary(all, spec.output.kinds.unwrap_or(&own), |it, &kind| it.output = Some(kind));
    }
    if op == Op::Const {
        let wide = (over.size() > 4).then_some("0x8796a5b4c3d2e1f0");
        let constants: Vec<_> = CONSTANTS.into_iter().chain(wide).collect();
        all = vary(all, &constants, |it, &literal| it.inputs.push(literal.into()));
    }
    if spec.guard == Guard::Undoable {
        all = vary(all, &["", ", resume snapshot(v0(recovered))"], |it, text| it.snapshot = text);
    }
    let successors = match (op, spec.flow) {
        (Op::Cmp, _) => vec![2],
        (_, Flow::To(count)) => vec![count.into()],
        (_, Flow::Table) => (1..=MOST_CASES).collect(),
        _ => vec![0],
    };
    vary(all, &successors, |it, &count| it.successors = count)
}

pub fn forms(op: Op) -> Vec<Form> {
    let over = if op.spec().over.is_empty() { &[Kind::I64] } else { op.spec().over };
    let form = |draft: Draft| {
        let (source, at) = (draft.source(op), u32::from(!draft.parameters.is_empty()));
        let unit = units(&source).remove(0);
        let decode =
            |at| isa::decode(&Target::new(&unit.machine), &unit.body, Inst::new(at)).unwrap();
        let (inst, branch) = (decode(at), (op == Op::Cmp).then(|| decode(at + 1)));
        let map = RegMap::new(&unit.machine).unwrap();
        let clobbers =
            unit.body.clobbers(Inst::new(at)).iter().filter_map(|reg| map.get(reg)).collect();
        Form { source, unit, inst, branch, successors: draft.successors, clobbers, map }
    };
    over.iter().flat_map(|&kind| drafts(op, kind)).map(form).collect()
}

/// Where a form's operands are, and which successor comes next in the code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    pub places: Vec<Option<Place>>,
    pub next: Option<usize>,
}

/// A way for the code of an instruction to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Next,
    Successor(usize),
    Trap(Trap),
}

impl Form {
    fn at(&self) -> Inst {
        Inst::new(self.inst.values().next().is_some().into())
    }

    pub fn has_literal(&self) -> bool {
        self.inst.values().count() < self.inst.inputs.len()
    }

    /// The places that each operand's policy allows. One that is tied has none of its own.
    fn choices(&self) -> Vec<Vec<Place>> {
        let (body, map) = (&self.unit.body, &self.map);
        let target = Target::new(&self.unit.machine);
        let choices = body.operands(self.at()).map(|operand| {
            let ty = operand.value().map(|value| body.value_type(value)).or(operand.temp_type());
            let in_xmm = target.kind(ty.unwrap()).unwrap().in_xmm();
            let regs = X64Reg::all().filter(|reg| matches!(reg, X64Reg::Xmm(_)) == in_xmm);
            match operand.policy() {
                _ if operand.role() == Role::Recovered => Vec::new(),
                Policy::Reg => regs.map(Place::Reg).collect(),
                Policy::Any => regs.map(Place::Reg).chain(SLOTS).take(CHOICES).collect(),
                Policy::Fixed(reg) => vec![Place::Reg(map.get(reg).unwrap())],
                _ => Vec::new(),
            }
        });
        choices.collect()
    }

    /// Whether the rules of an allocation allow these places. Two inputs may be one value.
    fn allows(&self, places: &[Option<Place>]) -> bool {
        let operands = self.unit.body.operand_slice(self.at());
        let may_share =
            |written: usize, other: usize| match (operands[written].role(), operands[other].role())
            {
                (Role::Temp | Role::EarlyOutput, _) => false,
                (Role::Output, other) => other == Role::Input,
                _ => true,
            };
        let mut pairs = (0..places.len()).flat_map(|a| (0..places.len()).map(move |b| (a, b)));
        pairs.all(|(a, b)| {
            a == b || places[a].is_none() || places[a] != places[b] || may_share(a, b)
        })
    }

    /// Placements among which any two operands have every two places that they can have. With a
    /// literal, each operand has every place, and the operands both share a register and do not.
    pub fn placements(&self) -> Vec<Placement> {
        let (choices, operands) = (self.choices(), self.unit.body.operand_slice(self.at()));
        let inputs: Vec<_> = self.inst.values().map(|term| term.position).collect();
        let strides = if self.has_literal() { 2 } else { CHOICES };
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        // Two lines with different slopes, modulo a prime, pass through every pair of points once.
        for (stride, start) in
            (0..strides).flat_map(|it| (0..CHOICES).map(move |start| (it, start)))
        {
            let place = |(at, places): (usize, &Vec<Place>)| {
                Some(places[((start + at * stride) % CHOICES).checked_rem(places.len())?])
            };
            let mut places: Vec<_> = choices.iter().enumerate().map(place).collect();
            for (at, operand) in operands.iter().enumerate() {
                if let Policy::Tied(input) = operand.policy() {
                    places[at] = places[inputs[usize::from(input)]];
                }
            }
            if self.allows(&places) && seen.insert(places.clone()) {
                let nexts = (0..self.successors).map(Some).chain([None]);
                all.extend(nexts.map(|next| Placement { places: places.clone(), next }));
            }
        }
        all
    }

    /// The emitter's bytes, and the offset that stands for each outcome.
    pub fn emit(&self, placement: &Placement) -> (Vec<u8>, Vec<(usize, Outcome)>) {
        let mut asm = Asm::new();
        let successors: Vec<_> = (0..self.successors).map(|_| asm.label()).collect();
        let (traps, end) = (TRAPS.map(|_| asm.label()), asm.label());
        let trap = |trap| traps[TRAPS.iter().position(|&known| known == trap).unwrap()];
        let next = placement.next.map(|at| successors[at]);
        let exits = Exits { trap: &trap, fail: trap(Trap::Guard), successors: &successors, next };
        lower(&mut asm, &self.inst, &placement.places, exits);
        self.branch.iter().for_each(|branch| lower(&mut asm, branch, &[], exits));

        let mut ends: Vec<_> =
            (0..).map(Outcome::Successor).zip(successors.iter().copied()).collect();
        ends.push((Outcome::Next, end));
        ends.swap(0, placement.next.unwrap_or(self.successors));
        ends.extend(TRAPS.map(Outcome::Trap).into_iter().zip(traps));
        let offsets = ends.into_iter().map(|(outcome, label)| {
            asm.bind(label);
            asm.bare(EXIT);
            (asm.offset() - 1, outcome)
        });
        let offsets = offsets.collect();
        (
            asm.finish().unwrap_or_else(|why| panic!("{why}: {placement:?}\n{}", self.source)),
            offsets,
        )
    }
}
