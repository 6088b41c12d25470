//! Executable programs that end, seldom trap, and show what they computed.
//!
//! A function calls only those made before it. Every branch that could go backward counts its turns
//! in memory, and goes forward once they are spent.

mod instruction;
mod machine;
mod naive;
mod speculation;
mod term;

pub(crate) use speculation::{EXACT, speculation};

use crate::program::Program;
use Term::{Number, Of};
use regproof_fuzz::dice::Dice;
use regproof_fuzz::draft::{Code, Draft, DraftBlock, DraftInst};
use regproof_fuzz::generate::{Style, blocks};
use regproof_fuzz::{Feature, Features, graph};
use regproof_lir::isa::{Cond, Kind, Op, Target};
use regproof_lir::{Type, Value};
use term::{Term, build};

/// The address of the count of turns, beyond those that other instructions use.
const TURNS_ADDRESS: i128 = 4096;
const MOST_TURNS: i128 = 40;
const MOST_PARAMETERS: usize = 20;

#[derive(Clone)]
struct Signature {
    name: String,
    parameters: Vec<Kind>,
    result: Option<Kind>,
}

impl Program {
    /// The program that `seed` stands for. It ends within a few thousand instructions.
    pub fn from_seed(seed: u64) -> Self {
        program(&mut Dice::from_seed(seed))
    }
}

pub(crate) fn program(dice: &mut Dice<'_>) -> Program {
    write_program(dice, false)
}

/// A program with much for the passes to do.
pub(crate) fn naive_program(dice: &mut Dice<'_>) -> Program {
    write_program(dice, true)
}

fn write_program(dice: &mut Dice<'_>, is_naive: bool) -> Program {
    let machine = machine::machine(dice);
    let mut style = Style::new(dice, Features::VERSION_1.without([Feature::EndlessLoops]));
    // A block that splits an edge would hide which way is forward.
    style.always(Feature::CriticalEdges);
    let mut kinds = Kind::ALL.to_vec();
    style.dice.shuffle(&mut kinds);
    kinds.truncate(style.dice.between(1, kinds.len()));
    let types =
        Kind::ALL.map(|kind| Target::new(&machine).type_of(kind).expect("it has every kind"));
    let (mut callees, mut drafts) = (Vec::new(), Vec::new());
    for number in (0..=style.dice.few(3)).rev() {
        let count = if number == 0 { 0 } else { style.dice.few(MOST_PARAMETERS) };
        let signature = Signature {
            name: if number == 0 { "main".into() } else { format!("f{number}") },
            parameters: (0..count).map(|_| style.dice.of(&kinds)).collect(),
            result: (!style.dice.one_in(6)).then(|| style.dice.of(&kinds)),
        };
        let context = Context { types, kinds: &kinds, callees: &callees, is_naive };
        let made = Writer::new(&mut style, context, signature.clone()).function();
        drafts.splice(..0, made);
        callees.push(signature);
    }
    let functions = drafts
        .iter()
        .map(|draft| draft.body(&machine).expect("the instructions fit their opcodes"));
    let functions = functions.collect();
    Program::new(machine, functions)
}

#[derive(Clone, Copy)]
struct Context<'c> {
    /// The type of each kind.
    types: [Type; Kind::ALL.len()],
    /// The kinds that this program mostly uses.
    kinds: &'c [Kind],
    callees: &'c [Signature],
    is_naive: bool,
}

/// Writes one function.
struct Writer<'w, 'd, 'a> {
    style: &'w mut Style<'d, 'a>,
    context: Context<'w>,
    signature: Signature,
    draft: Draft,
    /// The functions that its guards bail out to.
    bailouts: Vec<Draft>,
    /// The current block's instructions, and the values that the next may use.
    insts: Vec<DraftInst>,
    values: Vec<Value>,
}

impl<'w, 'd, 'a> Writer<'w, 'd, 'a> {
    fn new(style: &'w mut Style<'d, 'a>, context: Context<'w>, signature: Signature) -> Self {
        let (draft, bailouts) = (Draft::default(), Vec::new());
        Self { style, context, signature, draft, bailouts, insts: Vec::new(), values: Vec::new() }
    }

    /// Returns the function, and then those that it bails out to.
    fn function(mut self) -> Vec<Draft> {
        let count = 1 + self.style.dice.few(12);
        self.draft = blocks(self.style, count);
        self.draft
            .blocks
            .iter_mut()
            .filter(|block| block.osr)
            .for_each(|entry| entry.edges.truncate(1));
        let (graph, predecessors) =
            (self.draft.graph(), graph::predecessors(&self.draft.successors()));
        let mut ends = vec![Vec::new(); predecessors.len()];
        let most = self.style.dice.of(&[3, 8, 20]);
        for block in graph.order.iter().copied().chain(graph.unreachable()) {
            self.values = graph.parent(block).map_or(Vec::new(), |parent| ends[parent].clone());
            if block == 0 {
                self.entry(&self.signature.parameters.clone());
            } else if !predecessors[block].is_empty() {
                let most = if predecessors[block].len() > 1 { 12 } else { 1 };
                let phis: Vec<_> = (0..self.style.dice.few(most)).map(|_| self.fresh()).collect();
                self.context.is_naive.then(|| self.truncate_phis(&phis));
                self.draft.blocks[block].phis = phis;
            }
            if !self.draft.blocks[block].osr {
                (0..self.style.dice.between(1, most)).for_each(|_| self.instruction());
            }
            self.draft.blocks[block].insts = std::mem::take(&mut self.insts);
            ends[block] = std::mem::take(&mut self.values);
        }
        for (block, values) in ends.into_iter().enumerate() {
            self.values = values;
            self.end_block(block);
        }
        self.draft.name = self.signature.name;
        [vec![self.draft], self.bailouts].concat()
    }

    fn kind_of(&self, value: Value) -> Kind {
        let position =
            self.context.types.iter().position(|&ty| ty == self.draft.types[value.index()]);
        Kind::ALL[position.expect("every value has the type of a kind")]
    }

    fn define(&mut self, kind: Kind) -> Value {
        let value = self.draft.value(self.context.types[kind as usize]);
        self.values.push(value);
        value
    }

    fn fresh(&mut self) -> Value {
        let kind = self.style.dice.of(self.context.kinds);
        self.define(kind)
    }

    fn entry(&mut self, kinds: &[Kind]) -> Vec<Value> {
        let parameters: Vec<Value> = kinds.iter().map(|&kind| self.define(kind)).collect();
        self.insts.push(build(Op::Entry, &parameters, &[]));
        parameters
    }

    fn end_block(&mut self, block: usize) {
        let DraftBlock { osr, mut edges, .. } = self.draft.blocks[block].clone();
        for edge in &mut edges {
            let kinds: Vec<Kind> =
                self.draft.blocks[edge.to].phis.iter().map(|&phi| self.kind_of(phi)).collect();
            edge.passed = if osr {
                self.entry(&kinds)
            } else if self.context.is_naive {
                let mut passed = Vec::new();
                for phi in self.draft.blocks[edge.to].phis.clone() {
                    passed.push(self.naive_input(phi, &passed));
                }
                passed
            } else {
                kinds.iter().map(|&kind| self.value(kind)).collect()
            };
        }
        let targets: Vec<usize> = edges.iter().map(|edge| edge.to).collect();
        let forward = targets
            .iter()
            .position(|&to| to > block)
            .filter(|_| targets.iter().any(|&to| to <= block));
        match targets.len() {
            0 => self.leave(),
            1 => self.insts.push(build(Op::Jump, &[], &[])),
            2 if forward.is_none() && self.style.dice.one_in(2) => {
                self.operation(Op::Cmp);
                self.insts.push(build(Op::Branch, &[], &[]));
            }
            count if forward.is_none() && self.context.is_naive && self.style.dice.one_in(2) => {
                self.naive_branch(count);
            }
            count => self.choose_successor(count, forward),
        }
        self.draft.blocks[block].edges = edges;
        self.draft.blocks[block].insts.append(&mut self.insts);
    }

    /// `forward` is the successor to take once the turns are spent, if another goes backward.
    fn choose_successor(&mut self, count: usize, forward: Option<usize>) {
        let (kind, is_branch) =
            (self.style.dice.of(&[Kind::I32, Kind::I64]), count == 2 && !self.style.dice.one_in(4));
        let (address, bits) = (self.constant(Kind::I64, TURNS_ADDRESS), self.value(kind));
        let turns = self.compute(Op::Load, kind, &[Of(address)]);
        let mixed = self.compute(Op::Xor, kind, &[Of(bits), Of(turns)]);
        let mut choice = self.compute(
            Op::And,
            kind,
            &[Of(mixed), Number(count.next_power_of_two() as i128 - 1)],
        );
        if let Some(forward) = forward {
            let next = self.compute(Op::Add, kind, &[Of(turns), Number(1)]);
            self.insts.push(build(Op::Store, &[], &[Of(address), Of(next)]));
            let goes_on = self.define(Kind::I32);
            let test = build(Op::Set, &[goes_on], &[Of(turns), Number(MOST_TURNS)]);
            self.insts.push(DraftInst { code: Code::Executable(Op::Set, Some(Cond::Ult)), ..test });
            let exit = self.constant(kind, (if is_branch { 1 - forward } else { forward }) as i128);
            choice = self.compute(Op::Select, kind, &[Of(goes_on), Of(choice), Of(exit)]);
        }
        self.insts.push(build(if is_branch { Op::Branch } else { Op::Switch }, &[], &[Of(choice)]));
    }

    fn leave(&mut self) {
        for _ in 0..self.style.dice.between(0, 12) {
            let value = self.style.dice.pick(self.values.clone());
            value.into_iter().for_each(|value| self.show(value));
        }
        if self.style.dice.one_in(32) && self.bailouts.is_empty() && self.signature.result.is_none()
        {
            return self.insts.push(build(Op::Trap, &[], &[]));
        }
        let result = self.signature.result.map(|kind| Of(self.value(kind)));
        self.insts.push(build(Op::Return, &[], result.as_slice()));
    }

    /// Prints something that depends on `value`.
    fn show(&mut self, mut value: Value) {
        while self.kind_of(value).is_traced() {
            value = match self.kind_of(value) {
                Kind::Ref => self.compute(Op::Get, Kind::Boxed, &[Of(value), Number(0)]),
                Kind::Interior => self.compute(Op::Read, Kind::Boxed, &[Of(value)]),
                _ => self.compute(Op::IsInt, Kind::I32, &[Of(value)]),
            };
        }
        self.insts.push(build(Op::Print, &[], &[Of(value)]));
    }

    /// Makes a function that shows the entries of a snapshot, and returns its name.
    fn bailout(&mut self, parameters: Vec<Kind>) -> String {
        let name = format!("{}_bail{}", self.signature.name, self.bailouts.len());
        let signature =
            Signature { name: name.clone(), parameters: parameters.clone(), ..self.signature };
        let mut writer = Writer::new(self.style, self.context, signature);
        writer.entry(&parameters).into_iter().for_each(|value| writer.show(value));
        let result = writer.signature.result.map(|kind| Of(writer.value(kind)));
        writer.insts.push(build(Op::Return, &[], result.as_slice()));
        let blocks = vec![DraftBlock { insts: writer.insts, ..DraftBlock::default() }];
        self.bailouts.push(Draft { name: name.clone(), blocks, ..writer.draft });
        name
    }
}
