//! Decoding functions once for all the executors, and checking that they fit each other.

use super::{Datum, Error};
use regproof_lir::isa::{self, Instruction, Kind, Op, Target, Term};
use regproof_lir::{
    Block, Body, Function, Inst, Machine, Place, Policy, Reg, RegSet, Value, validate,
};
use std::{collections::HashMap, ops::Range};

pub(super) struct Step {
    pub inst: Instruction,
    /// The position of the function that it names.
    pub callee: Option<usize>,
    pub clobbers: RegSet,
    pub operands: usize,
}

pub(super) struct Edge {
    pub target: usize,
    pub inputs: Vec<Value>,
}

/// How the interpreter leaves a loop header for native code.
pub(super) struct Osr {
    pub entry: usize,
    /// The header's phi that each of the entry's parameters is for. One with none is unused.
    pub phis: Vec<Option<Value>>,
}

pub(super) struct Node {
    pub number: u32,
    pub steps: Range<usize>,
    pub phis: Vec<Value>,
    pub edges: Vec<Edge>,
    pub is_entry: bool,
    /// Whether an edge comes from this block or a later one. Every cycle has such a block.
    pub spends_fuel: bool,
    pub osr: Option<Osr>,
}

pub(super) struct Routine {
    pub name: String,
    pub steps: Vec<Step>,
    pub blocks: Vec<Node>,
    pub kinds: Vec<Option<Kind>>,
    pub traced: Vec<(Value, Kind)>,
    pub result: Option<(Kind, Reg)>,
}

impl Routine {
    pub fn parameters(&self, entry: usize) -> &[Term] {
        let first = &self.steps[self.blocks[entry].steps.start].inst;
        if first.op == Op::Entry { &first.outputs } else { &[] }
    }

    fn decode(target: &Target, body: &Body) -> Result<Self, (Place, String)> {
        validate(target.machine(), body).map_err(|e| (e.place(), e.message(body)))?;
        let steps = (0..body.num_insts() as u32).map(Inst::new).map(|at| {
            let inst = isa::decode(target, body, at).map_err(|e| (e.place(), e.to_string()))?;
            let operands = body.operand_slice(at).len();
            Ok(Step { inst, callee: None, clobbers: body.clobbers(at), operands })
        });
        let values = (0..body.num_values() as u32).map(Value::new);
        let kind = |value| target.kind(body.value_type(value));
        let traced = values.clone().filter_map(|value| Some((value, kind(value)?)));
        let mut routine = Self {
            name: body.name().into(),
            steps: steps.collect::<Result<_, (Place, String)>>()?,
            blocks: body.blocks().map(|block| Node::new(body, block)).collect(),
            kinds: values.map(kind).collect(),
            traced: traced.filter(|(_, kind)| kind.is_traced()).collect(),
            result: None,
        };
        routine.find_result()?;
        for block in body.blocks() {
            for successor in body.successors(block).filter(|&successor| successor <= block) {
                routine.blocks[successor.index()].spends_fuel = true;
            }
            if let Some((header, osr)) = routine.osr_through(block.index()) {
                routine.blocks[header].osr.get_or_insert(osr);
            }
        }
        Ok(routine)
    }

    fn find_result(&mut self) -> Result<(), (Place, String)> {
        let returns = self.steps.iter().enumerate().filter(|(_, s)| s.inst.op == Op::Return);
        let mut results = returns.map(|(at, step)| (at, result_in(step.inst.values().next())));
        let result = results.next().and_then(|(_, first)| first);
        if let Some((at, other)) = results.find(|&(_, other)| other != result) {
            let message = format!(
                "this returns {}, but the first `return` gives {}",
                name(other),
                name(result)
            );
            return Err((Place::Inst(Inst::new(at as u32)), message));
        }
        self.result = result;
        Ok(())
    }

    /// The header that `entry` leads to, if it is an OSR entry that only gives each of the
    /// header's phis a parameter of its own. By dominance, nothing else is live there.
    fn osr_through(&self, entry: usize) -> Option<(usize, Osr)> {
        let node = &self.blocks[entry];
        let (last, others) = self.steps[node.steps.clone()].split_last()?;
        let plain = last.inst.op == Op::Jump && others.iter().all(|s| s.inst.op == Op::Entry);
        let edge = node.edges.first().filter(|_| entry != 0 && node.is_entry && plain)?;
        let header = &self.blocks[edge.target];
        let phi_of: HashMap<_, _> = edge.inputs.iter().zip(&header.phis).collect();
        let phis = self.parameters(entry).iter().map(|term| phi_of.get(&term.value).map(|p| **p));
        let phis: Vec<_> = phis.collect();
        let is_whole = phis.iter().flatten().count() == header.phis.len();
        is_whole.then_some((edge.target, Osr { entry, phis }))
    }

    /// Why `inst` of this function cannot call, or bail out to, `callee`.
    fn misfit(&self, inst: &Instruction, callee: &Self) -> Option<String> {
        let is_call = inst.op == Op::Call;
        let given: Vec<_> =
            if is_call { inst.values().collect() } else { inst.snapshot.iter().collect() };
        let (wanted, called) = (callee.parameters(0), &callee.name);
        if !given.iter().map(|term| term.kind).eq(wanted.iter().map(|term| term.kind)) {
            let source = if is_call { "the call gives" } else { "the snapshot has" };
            let (wanted, given) = (kind_list(wanted), kind_list(given));
            return Some(format!("`{called}` takes ({wanted}), but {source} ({given})"));
        }
        let same_place = |(a, b): (&&Term, &Term)| match (a.operand.policy(), b.operand.policy()) {
            (Policy::Out(a), Policy::Arg(b)) => a == b,
            (a, b) => a == b,
        };
        if is_call && !given.iter().zip(wanted).all(same_place) {
            return Some(format!("`{called}` takes its arguments in other classes of registers"));
        }
        let result = if is_call { result_in(inst.outputs.first()) } else { self.result };
        (result != callee.result).then(|| {
            let who = if is_call { "the call defines" } else { "this function returns" };
            match (name(callee.result), name(result)) {
                (a, b) if a == b => format!("`{called}` returns {a} in another class of registers"),
                (a, b) => format!("`{called}` returns {a}, but {who} {b}"),
            }
        })
    }
}

fn result_in(term: Option<&Term>) -> Option<(Kind, Reg)> {
    match term.map(|term| (term.kind, term.operand.policy())) {
        Some((kind, Policy::Fixed(reg))) => Some((kind, reg)),
        _ => None,
    }
}

fn name(result: Option<(Kind, Reg)>) -> &'static str {
    result.map_or("nothing", |(kind, _)| kind.name())
}

fn kind_list<'a>(terms: impl IntoIterator<Item = &'a Term>) -> String {
    terms.into_iter().map(|term| term.kind.name()).collect::<Vec<_>>().join(", ")
}

impl Node {
    fn new(body: &Body, block: Block) -> Self {
        let edges = body.successors(block).enumerate().map(|(edge, target)| Edge {
            target: target.index(),
            inputs: body.phi_inputs(block, edge).collect(),
        });
        let is_entry = block.index() == 0 || body.is_osr(block);
        Self {
            number: body.block_number(block),
            steps: body.insts(block).indices(),
            phis: body.phis(block).collect(),
            edges: edges.collect(),
            is_entry,
            spends_fuel: is_entry,
            osr: None,
        }
    }
}

/// Valid, executable functions for one machine, in which every name is that of one of them.
pub struct Program {
    pub(super) machine: Machine,
    pub(super) routines: Vec<Routine>,
    positions: HashMap<String, usize>,
}

impl Program {
    /// Validates and links `bodies`.
    pub fn new<'a>(
        machine: &Machine,
        bodies: impl IntoIterator<Item = &'a Body>,
    ) -> Result<Self, Error> {
        let target = Target::new(machine);
        let mut program =
            Self { machine: machine.clone(), routines: Vec::new(), positions: HashMap::new() };
        for (function, body) in bodies.into_iter().enumerate() {
            let invalid = |(place, message)| Error::Invalid { function, place, message };
            if program.positions.insert(body.name().into(), function).is_some() {
                let message = format!("two executable functions are named `{}`", body.name());
                return Err(invalid((Place::Function, message)));
            }
            program.routines.push(Routine::decode(&target, body).map_err(invalid)?);
        }
        for function in 0..program.routines.len() {
            for at in 0..program.routines[function].steps.len() {
                let place = Place::Inst(Inst::new(at as u32));
                let invalid = |message| Error::Invalid { function, place, message };
                program.routines[function].steps[at].callee =
                    program.resolve(&program.routines[function], at).map_err(invalid)?;
            }
        }
        Ok(program)
    }

    /// The kinds of the parameters of the function called `function`.
    pub fn parameters(&self, function: &str) -> Result<Vec<Kind>, Error> {
        let routine = &self.routines[self.position(function).map_err(Error::Usage)?];
        Ok(routine.parameters(0).iter().map(|term| term.kind).collect())
    }

    fn position(&self, name: &str) -> Result<usize, String> {
        self.positions.get(name).copied().ok_or_else(|| {
            format!(
                "there is no executable function `{name}` for machine `{}`",
                self.machine.name()
            )
        })
    }

    fn resolve(&self, routine: &Routine, at: usize) -> Result<Option<usize>, String> {
        let inst = &routine.steps[at].inst;
        let Some(name) = &inst.function else { return Ok(None) };
        let callee = self.position(name)?;
        routine.misfit(inst, &self.routines[callee]).map_or(Ok(Some(callee)), Err)
    }

    /// The position of the function called `name`, and the bits of `arguments` for it.
    pub(super) fn prepare(
        &self,
        name: &str,
        arguments: &[Datum],
    ) -> Result<(usize, Vec<u128>), Error> {
        let function = self.position(name).map_err(Error::Usage)?;
        let wanted = self.routines[function].parameters(0);
        let bits = arguments.iter().zip(wanted).map(|(datum, term)| datum.bits(term.kind));
        match bits.collect::<Option<_>>() {
            Some(bits) if arguments.len() == wanted.len() => Ok((function, bits)),
            _ => Err(Error::Usage(format!(
                "`{name}` takes ({}), not {arguments:?}",
                kind_list(wanted)
            ))),
        }
    }
}
