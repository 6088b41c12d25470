//! Finding the instruction that a rematerialization or a folded load repeats. The answer is a guess that
//! the checker tests: with the wrong one, a later read does not find its value.

use super::effect::{Effect, Recipe, Term};
use super::script::{Script, Step};
use crate::record::{Inst, Operand, Reg};
use crate::target::Meaning;
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet, VecDeque};

pub struct Originals<'s> {
    script: &'s Script<'s>,
    /// For each virtual register, the sources that define it and may be repeated. Few functions need these two.
    definers: OnceCell<HashMap<usize, Vec<usize>>>,
    predecessors: OnceCell<Vec<Vec<usize>>>,
}

impl<'s> Originals<'s> {
    pub fn new(script: &'s Script<'s>) -> Self {
        Self { script, definers: OnceCell::new(), predecessors: OnceCell::new() }
    }

    /// The opaque source that `inst`, which is added at `step`, runs again.
    pub fn of_remake(&self, step: usize, inst: &Inst) -> Option<usize> {
        let Script { target, effects, sources, .. } = self.script;
        let copied = match inst.original.map(|source| &effects[source]) {
            // A load that is folded into a move defines the move's result.
            Some(Effect::Copy { from, .. }) => from.virtual_number(),
            _ => None,
        };
        let recipe = Recipe::of(target, inst);
        self.nearest(step, copied.or(inst.result()?.stands_for())?, |source| {
            // A constant may have a twin that writes a part of the same register, and is not rematerializable.
            (copied.is_some() || sources[source].is(Inst::REMATERIALIZABLE))
                && matches!(effects[source], Effect::Opaque)
                && Recipe::of(target, sources[source]) == recipe
        })
    }

    /// The source that defines `register` with what `inst` reads at `address`.
    pub fn of_load(
        &self,
        step: usize,
        register: usize,
        inst: &Inst,
        address: &[Operand],
    ) -> Option<usize> {
        let Script { target, round, sources, .. } = self.script;
        let displacement = target.isa.displacement;
        let pooled = match address[displacement] {
            Operand::Symbol(symbol) => Some(&round.symbols[symbol]),
            _ => None,
        };
        let is_moved = |at| at == displacement && target.meaning(inst) == Meaning::ReadsPart;
        self.nearest(step, register, |source| match target.meaning(sources[source]) {
            Meaning::AllZeros => pooled.is_some_and(|it| it.is_all_zeros),
            Meaning::AllOnes => pooled.is_some_and(|it| it.is_all_ones),
            _ => {
                let loaded: Vec<Term> = sources[source].explicit_inputs().map(Term::from).collect();
                let agrees =
                    |(at, operand): (usize, &Operand)| loaded[at] == operand.into() || is_moved(at);
                loaded.len() == address.len() && address.iter().enumerate().all(agrees)
            }
        })
    }

    /// The source that loads `register` from the start of the stack object `frame`.
    pub fn of_argument(&self, step: usize, register: usize, frame: i32) -> Option<usize> {
        let displacement = self.script.target.isa.displacement;
        self.nearest(step, register, |source| {
            let address: Vec<&Operand> = self.script.sources[source].explicit_inputs().collect();
            address.first() == Some(&&Operand::Frame(frame))
                && address.get(displacement) == Some(&&Operand::Imm(0))
        })
    }

    /// Of the definitions of `register` that suit, the first on the way back from `step`.
    fn nearest(
        &self,
        step: usize,
        register: usize,
        suits: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let Script { steps, blocks, .. } = self.script;
        let definers = self.definers.get_or_init(|| self.find_definers()).get(&register)?;
        let candidates: Vec<usize> =
            definers.iter().copied().filter(|&source| suits(source)).collect();
        if candidates.len() <= 1 {
            return candidates.first().copied();
        }
        let last_in = |sources: std::ops::Range<usize>| {
            let earlier = &candidates[..candidates.partition_point(|&it| it < sources.end)];
            earlier.last().copied().filter(|&it| it >= sources.start)
        };
        let start = self.script.block_of(step);
        let (own, own_steps) = &blocks[start];
        let is_source = |step: &&Step<'_>| matches!(step, Step::Source(_) | Step::Paired(..));
        let passed = steps[own_steps.start..step].iter().filter(is_source).count();
        let predecessors = self.predecessors.get_or_init(|| self.find_predecessors());
        let (mut found, mut seen) = (last_in(own.start..own.start + passed), HashSet::new());
        let mut queue = VecDeque::from(predecessors[start].clone());
        while found.is_none()
            && let Some(block) = queue.pop_front()
        {
            if seen.insert(block) {
                found = last_in(blocks[block].0.clone());
                queue.extend(&predecessors[block]);
            }
        }
        found.or(candidates.first().copied())
    }

    fn find_definers(&self) -> HashMap<usize, Vec<usize>> {
        let mut definers: HashMap<usize, Vec<usize>> = HashMap::new();
        for (source, inst) in self.script.sources.iter().enumerate() {
            if inst.is(Inst::REPEATABLE | Inst::REMATERIALIZABLE)
                && let Some(register) = inst.result().and_then(Reg::virtual_number)
            {
                definers.entry(register).or_default().push(source);
            }
        }
        definers
    }

    fn find_predecessors(&self) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.script.blocks.len()];
        for (block, successors) in self.script.successors().into_iter().enumerate() {
            successors.into_iter().for_each(|successor| predecessors[successor].push(block));
        }
        predecessors
    }
}
