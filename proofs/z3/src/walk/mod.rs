//! Runs a function and its allocation side by side, on all paths at once.
//!
//! Blocks are visited in reverse postorder, and states are merged where paths meet. An edge that
//! goes back in that order leads into the next *turn*, and the walk ends after a bound on turns.
//! So its work grows with the function's size times that bound, however many paths there are.

mod effects;
mod steps;

use crate::bits::{Bits, both, choose, number, unknown};
use crate::meaning::successors;
use crate::storage::Storage;
use crate::subject::Subject;
use crate::world::World;
use crate::{Read, Unknown};
use regproof_lir::isa::Op;
use regproof_lir::{Block, Function, Point, Value};
use std::collections::{BTreeMap, HashMap};
use std::time::Instant;
use z3::ast::{BV, Bool};

#[cfg(test)]
pub use effects::status;

/// How many instructions and merged terms one walk may take. It bounds Z3's memory.
const MOST_WORK: usize = 5_000_000;

/// What the instructions compute on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The function's values, from any entry in any world. A call may do anything.
    General,
    /// The function's values, in a program that starts here. Calls are followed.
    Source,
    /// Likewise, but on whatever the allocation's locations hold.
    Allocated,
}

/// All that is known at one point, over the paths for which `when` holds.
#[derive(Clone)]
struct State {
    when: Bool,
    /// Neither constants nor copies are listed.
    values: BTreeMap<Value, BV>,
    storage: Storage,
    world: World,
    /// What the block's terminator will choose by, if it has a meaning.
    selector: Option<BV>,
}

/// One way for a function to end.
#[derive(Clone)]
pub struct End {
    pub when: Bool,
    /// The result, or the number of the trap.
    pub bits: BV,
    pub world: World,
}

/// A read that may not find its value.
pub struct Doubt {
    pub read: Read,
    /// When it is reached and is wrong.
    pub wrong: Bool,
    pub expected: BV,
    pub found: BV,
    /// How many visits come before it.
    pub visits: usize,
}

/// What a walk has seen.
#[derive(Default)]
pub struct Trace {
    pub reads: u64,
    /// Those on any one path are in the order in which they run.
    pub doubts: Vec<Doubt>,
    /// Each block of each turn, and when it is entered.
    pub visits: Vec<(Block, Bool)>,
    pub returned: Option<End>,
    pub trapped: Option<End>,
    /// Whether some path goes beyond the bound.
    pub cut: bool,
}

/// What a walk shares with those through the functions that it calls.
pub struct Budget {
    pub turns: u32,
    pub deadline: Instant,
    work: usize,
}

impl Budget {
    pub fn new(turns: u32, deadline: Instant) -> Self {
        Self { turns, deadline, work: 0 }
    }

    fn spend(&mut self, work: usize) -> Result<(), Unknown> {
        self.work += work;
        match (self.work > MOST_WORK, Instant::now() >= self.deadline) {
            (true, _) => Err(Unknown::TooLarge),
            (_, true) => Err(Unknown::OutOfTime),
            _ => Ok(()),
        }
    }
}

pub struct Walk<'a> {
    subject: &'a Subject<'a>,
    /// The functions that calls and bailouts can name.
    program: &'a HashMap<&'a str, Subject<'a>>,
    mode: Mode,
    arguments: &'a [BV],
    /// How many calls are under way.
    depth: u32,
    budget: &'a mut Budget,
    /// The states that wait, by turn and rank.
    waiting: BTreeMap<(u32, usize), State>,
    trace: Trace,
}

impl<'a> Walk<'a> {
    /// `arguments` are for the parameters of the main entry, if that is an executable `entry`.
    pub fn new(
        subject: &'a Subject<'a>,
        program: &'a HashMap<&'a str, Subject<'a>>,
        mode: Mode,
        arguments: &'a [BV],
        budget: &'a mut Budget,
    ) -> Self {
        let (waiting, trace) = Default::default();
        Self { subject, program, mode, arguments, depth: 0, budget, waiting, trace }
    }

    pub fn run(self) -> Result<Trace, Unknown> {
        let world = if self.mode == Mode::General { World::arbitrary() } else { World::initial() };
        self.run_from(Bool::from_bool(true), world)
    }

    fn run_from(mut self, when: Bool, world: World) -> Result<Trace, Unknown> {
        let mut entries: Vec<_> = self.subject.entries().collect();
        entries.retain(|entry| self.mode == Mode::General || entry.index() == 0);
        let (values, storage) = Default::default();
        let start = State { when, values, storage, world, selector: None };
        for (entry, taken) in entries.iter().zip(any_of(entries.len())) {
            let state = State { when: both(&start.when, &taken), ..start.clone() };
            self.waiting.insert((0, self.subject.ranks[entry.index()]), state);
        }
        while let Some(((turn, rank), state)) = self.waiting.pop_first() {
            self.block(turn, self.subject.order[rank], state)?;
        }
        Ok(self.trace)
    }

    fn block(&mut self, turn: u32, block: Block, mut state: State) -> Result<(), Unknown> {
        let body = self.subject.body;
        self.trace.visits.push((block, state.when.clone()));
        let mut op = Op::Switch;
        for inst in body.insts(block).iter() {
            self.budget.spend(1)?;
            self.moves(&mut state, Point::Before(inst));
            self.instruction(&mut state, block, inst)?;
            op = self.subject.decoded[inst.index()].as_ref().map_or(Op::Switch, |it| it.op);
        }
        let count = body.successors(block).count();
        let conditions = match state.selector.take() {
            Some(selector) => {
                let conditions = successors(op, &selector, count).into_iter();
                conditions.map(|taken| self.fold(taken, std::slice::from_ref(&selector))).collect()
            }
            None => any_of(count),
        };
        for ((edge, target), taken) in body.successors(block).enumerate().zip(conditions) {
            let next = turn + u32::from(self.rank(target) <= self.rank(block));
            let when = both(&state.when, &taken);
            if when.as_bool() == Some(false) {
                continue;
            } else if next > self.budget.turns {
                self.trace.cut = true;
                continue;
            }
            let mut state = State { when, ..state.clone() };
            self.moves(&mut state, Point::Edge(block, edge as u32));
            let inputs = body.phi_inputs(block, edge).map(|input| self.value(&state, input));
            let phis: Vec<_> = body.phis(target).zip(inputs).collect();
            state.values.extend(phis);
            self.arrive((next, self.rank(target)), state)?;
        }
        Ok(())
    }

    fn rank(&self, block: Block) -> usize {
        self.subject.ranks[block.index()]
    }

    fn arrive(&mut self, at: (u32, usize), mut state: State) -> Result<(), Unknown> {
        if let Some(other) = self.waiting.remove(&at) {
            let (when, mut terms) = (state.when, 0);
            state.values.retain(|value, bits| {
                let Some(theirs) = other.values.get(value) else { return false };
                terms += usize::from(*bits != *theirs);
                *bits = choose(&when, bits, theirs);
                true
            });
            state.storage = state.storage.merge(&when, &other.storage);
            state.world = state.world.merge(&when, &other.world);
            state.when = when | other.when;
            self.budget.spend(terms + state.storage.len())?;
        }
        self.waiting.insert(at, state);
        Ok(())
    }

    fn moves(&self, state: &mut State, point: Point) {
        let Subject { machine, allocation, .. } = self.subject;
        for group in allocation.groups(point) {
            state.storage.run(machine, group, |value| self.subject.constant(value));
        }
        if matches!(point, Point::Edge(..)) && !allocation.moves(point).is_empty() {
            self.end_instruction(state);
        }
    }

    /// A value that is not defined here, which only an allocation can name, matches nothing.
    fn value(&self, state: &State, value: Value) -> BV {
        let source = self.subject.source(value);
        let known = self.subject.constant(source).or_else(|| state.values.get(&source).cloned());
        known.unwrap_or_else(|| unknown(self.subject.size(value)))
    }

    /// Works `term` out if it is made of constants, so that calls and loops can end. A general
    /// walk keeps every path, so that it judges the reads after a long loop too.
    fn fold<T: z3::ast::Ast>(&self, term: T, inputs: &[BV]) -> T {
        let is_number = |input: &BV| z3::ast::Ast::kind(input) == z3::AstKind::Numeral;
        if self.mode != Mode::General && inputs.iter().all(is_number) {
            return term.simplify();
        }
        term
    }
}

/// Conditions of which exactly one holds, and which may be any.
fn any_of(count: usize) -> Vec<Bool> {
    successors(Op::Switch, &unknown(4), count)
}

impl End {
    /// Adds this end to those in `ends`.
    fn join(self, ends: &mut Option<Self>) {
        if self.when.as_bool() == Some(false) {
            return;
        }
        *ends = Some(match ends.take() {
            None => self,
            Some(other) => Self {
                bits: choose(&self.when, &self.bits, &other.bits),
                world: self.world.merge(&self.when, &other.world),
                when: self.when | other.when,
            },
        });
    }
}

impl Trace {
    /// When the function ends within the bound, and what is then seen of it.
    pub fn outcome(&self, gives_object: bool) -> (Bool, BV) {
        let seen = |end: &End, returned: bool| {
            let object = (returned && gives_object).then(|| end.bits.part(0, 8));
            number(returned.into(), 1).concat(&end.bits).concat(end.world.observe(object.as_ref()))
        };
        match (&self.returned, &self.trapped) {
            (Some(a), Some(b)) => (&a.when | &b.when, a.when.ite(&seen(a, true), &seen(b, false))),
            (Some(end), None) => (end.when.clone(), seen(end, true)),
            (None, Some(end)) => (end.when.clone(), seen(end, false)),
            (None, None) => (Bool::from_bool(false), number(0, 1)),
        }
    }
}
