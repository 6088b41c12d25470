//! Filling an outline with phis and with instructions of known shapes.

use super::Repertoire;
use super::generate::{Outline, choose};
use super::shape::{Shape, Start};
use crate::draft::Draft;
use crate::generate::{INST_LIMITS, Style, add_labels, arrange};
use crate::reduce::retain_phis;
use crate::{Feature, graph};
use regproof_lir::{Machine, Type, Value};

/// A case takes its instructions from about so many shapes, so that rare ones meet each other.
const PALETTE_SIZES: [usize; 4] = [4, 8, 16, 64];
/// An input is one of so many of the latest values.
const REACHES: [usize; 3] = [3, 12, usize::MAX];
const PHI_LIMITS: [usize; 4] = [2, 4, 4, 20];
/// How long a chain of instructions may be that is added to give another its input.
const LONGEST_CHAIN: usize = 4;
/// A crowded block defines up to this many more values than their class has registers.
const EXCESS: usize = 6;

pub(super) struct Filler<'f, 'd, 'a> {
    style: &'f mut Style<'d, 'a>,
    repertoire: &'f Repertoire,
    machine: &'f Machine,
    /// The shapes that are not terminators.
    shapes: &'f [&'f Shape],
    /// Those that can stand anywhere, with the fewest inputs first.
    inner: Vec<&'f Shape>,
    draft: Draft,
    block: usize,
    /// The values that the next instruction may read, oldest first.
    available: Vec<Value>,
    is_read: Vec<bool>,
    /// Whether inputs are the values that nothing has read yet, which keeps those live until here.
    is_draining: bool,
}

impl<'f, 'd, 'a> Filler<'f, 'd, 'a> {
    pub fn new(
        style: &'f mut Style<'d, 'a>,
        repertoire: &'f Repertoire,
        shapes: &'f [&'f Shape],
    ) -> Self {
        let mut inner =
            Vec::from_iter(shapes.iter().copied().filter(|it| it.key.start == Start::Inner));
        inner.sort_by_key(|shape| shape.reads.len());
        let (draft, block, available, is_read, is_draining) = Default::default();
        let machine = &repertoire.machine;
        Self {
            style,
            repertoire,
            machine,
            shapes,
            inner,
            draft,
            block,
            available,
            is_read,
            is_draining,
        }
    }

    /// `None` if some terminator or phi needs a value that no shape gives.
    pub fn fill(mut self, outline: Outline<'_>) -> Option<Draft> {
        let Outline { draft, starts, terminators, first_on_edge } = outline;
        self.draft = draft;
        self.add_phis(&terminators);
        let size = self.style.dice.of(&PALETTE_SIZES);
        let palette =
            Vec::from_iter((0..size).filter_map(|_| choose(self.style.dice, &self.inner)));
        let (most, crowds) = (self.style.dice.of(&INST_LIMITS), self.style.dice.one_in(3));
        let (graph, mut ends) = (self.draft.graph(), vec![Vec::new(); starts.len()]);
        for block in graph.order.iter().copied().chain(graph.unreachable()) {
            self.block = block;
            self.available = graph.parent(block).map_or(Vec::new(), |it| Vec::clone(&ends[it]));
            self.available.extend(&self.draft.blocks[block].phis);
            let terminator = terminators[block];
            let is_alone = terminator.key.start != Start::Inner;
            if !is_alone {
                self.begin(starts[block])?;
            }
            if !is_alone && (block < first_on_edge || self.style.dice.one_in(4)) {
                self.add_insts(&palette, most, crowds);
            }
            let depth = if is_alone { LONGEST_CHAIN } else { 0 };
            self.pass_phi_inputs(depth)?;
            self.add(terminator, depth)?;
            // An immovable value lasts only until the next of its class, which another path may have.
            self.forget(|filler, value| !filler.is_movable(filler.type_of(value)));
            ends[block] = std::mem::take(&mut self.available);
        }
        Some(self.finish())
    }

    fn finish(mut self) -> Draft {
        while !self.style.has(Feature::DeadPhis) {
            let is_read = self.draft.read_values();
            if self.draft.blocks.iter().flat_map(|it| &it.phis).all(|phi| is_read[phi.index()]) {
                break;
            }
            retain_phis(&mut self.draft, |phi| is_read[phi.index()]);
        }
        let defined = self.draft.definitions().collect();
        add_labels(self.style, &mut self.draft, defined);
        arrange(self.style, &mut self.draft);
        self.draft
    }

    fn type_of(&self, value: Value) -> Type {
        self.draft.types[value.index()]
    }

    fn is_movable(&self, ty: Type) -> bool {
        self.machine.is_movable(self.machine.type_class(ty))
    }

    fn define(&mut self, ty: Type) -> Value {
        self.is_read.push(false);
        self.draft.value(ty)
    }

    fn forget(&mut self, is_lost: impl Fn(&Self, Value) -> bool) {
        let mut available = std::mem::take(&mut self.available);
        available.retain(|&value| !is_lost(self, value));
        self.available = available;
    }

    fn add_phis(&mut self, terminators: &[&Shape]) {
        let types = self.repertoire.phi_types.iter().copied();
        let mut types: Vec<Type> = types.filter(|&ty| self.is_movable(ty)).collect();
        self.style.dice.shuffle(&mut types);
        types.truncate(self.style.dice.between(1, types.len()));
        let most = self.style.dice.of(&PHI_LIMITS);
        for (block, from) in graph::predecessors(&self.draft.successors()).iter().enumerate() {
            let can_have = self.style.has(Feature::Phis)
                && !types.is_empty()
                && from.iter().all(|&from| terminators[from].usage.passes);
            if can_have && (from.len() > 1 || from.len() == 1 && self.style.dice.one_in(8)) {
                for _ in 0..self.style.dice.between(0, most) {
                    let ty = self.style.dice.of(&types);
                    let phi = self.define(ty);
                    self.draft.blocks[block].phis.push(phi);
                }
            }
        }
    }

    /// Adds the instruction that an entry or a landing pad starts with.
    fn begin(&mut self, start: Start) -> Option<()> {
        if start == Start::Inner {
            return Some(());
        }
        let firsts = Vec::from_iter(self.shapes.iter().copied().filter(|it| it.key.start == start));
        let first = choose(self.style.dice, &firsts)?;
        self.add(first, LONGEST_CHAIN)
    }

    /// A shape whose inputs cannot be had is passed over.
    fn add_insts(&mut self, palette: &[&Shape], most: usize, crowds: bool) {
        let ty = palette.iter().find_map(|shape| Some(shape.key.types[shape.results().next()?]));
        if let Some(ty) = ty.filter(|_| crowds && (self.block == 0 || self.style.dice.one_in(8))) {
            let regs = self.machine.allocatable(self.machine.type_class(ty)).len();
            (0..self.style.dice.between(regs / 2, regs + EXCESS))
                .for_each(|_| _ = self.make(ty, 0));
        }
        for _ in 0..self.style.dice.between(0, most) {
            self.style.dice.pick(palette).and_then(|shape| self.add(shape, 0));
        }
        if crowds && (self.draft.blocks[self.block].edges.is_empty() || self.style.dice.one_in(8)) {
            let unread = self.available.iter().filter(|value| !self.is_read[value.index()]).count();
            let readers = Vec::from_iter(palette.iter().filter(|shape| !shape.reads.is_empty()));
            self.is_draining = true;
            for _ in 0..unread.min(INST_LIMITS[INST_LIMITS.len() - 1]) {
                self.style.dice.pick(&readers).and_then(|shape| self.add(shape, 0));
            }
            self.is_draining = false;
        }
    }

    fn pass_phi_inputs(&mut self, depth: usize) -> Option<()> {
        for edge in 0..self.draft.blocks[self.block].edges.len() {
            let phis = self.draft.blocks[self.draft.blocks[self.block].edges[edge].to].phis.clone();
            let (may_cycle, swaps) =
                (self.style.has(Feature::CyclicPhis), self.style.often(Feature::CyclicPhis));
            for &phi in &phis {
                let is_sibling = |value: Value| value != phi && phis.contains(&value);
                let ty = self.type_of(phi);
                let sibling = swaps.then(|| self.pick(ty, is_sibling)).flatten();
                let bases = std::mem::take(&mut self.draft.bases);
                let fits = |it| !bases.contains_key(&it) && (may_cycle || !is_sibling(it));
                let input = sibling.or_else(|| self.pick(ty, fits));
                self.draft.bases = bases;
                let input = input.or_else(|| self.make(ty, depth))?;
                self.draft.blocks[self.block].edges[edge].passed.push(input);
            }
        }
        Some(())
    }

    /// An available value of type `ty` that `fits`.
    fn pick(&mut self, ty: Type, fits: impl Fn(Value) -> bool) -> Option<Value> {
        let latest = self.available.iter().rev().copied();
        let latest = latest.filter(|&value| self.draft.types[value.index()] == ty && fits(value));
        let unread = latest.clone().filter(|value| !self.is_read[value.index()]);
        let dice = &mut *self.style.dice;
        let unread = (self.is_draining || dice.one_in(4)).then(|| dice.pick(unread)).flatten();
        let reach = dice.of(&REACHES);
        let value = unread.or_else(|| dice.pick(latest.take(reach)))?;
        self.is_read[value.index()] = true;
        Some(value)
    }

    /// A new value of type `ty`, from an instruction that is `depth` links into a chain.
    fn make(&mut self, ty: Type, depth: usize) -> Option<Value> {
        let gives = |it: &&Shape| it.results().any(|result| it.key.types[result] == ty);
        let mut makers = self.inner.iter().copied().filter(gives);
        let is_any = depth == 0 && self.style.dice.one_in(4);
        let maker = if is_any { self.style.dice.pick(makers) } else { makers.next() };
        self.add(maker.filter(|_| depth < LONGEST_CHAIN)?, depth + 1)?;
        self.available.iter().rev().copied().find(|&value| self.type_of(value) == ty)
    }

    /// Adds an instruction of `shape`, after any that it needs for its inputs.
    fn add(&mut self, shape: &Shape, depth: usize) -> Option<()> {
        let (types, mut values) = (&shape.key.types, vec![None; shape.key.types.len()]);
        // An immovable input comes last, lest an instruction that makes another should destroy it.
        for is_movable in [true, false] {
            for &read in &shape.reads {
                if self.is_movable(types[read]) == is_movable {
                    let known = self.pick(types[read], |value| !values.contains(&Some(value)));
                    values[read] = Some(known.or_else(|| self.make(types[read], depth))?);
                }
            }
        }
        let own = values.into_iter().zip(types);
        let values = Vec::from_iter(own.map(|(read, &ty)| read.unwrap_or_else(|| self.define(ty))));
        self.draft.blocks[self.block].insts.push(shape.instance(&values));
        for &(output, input) in &shape.bases {
            let base = self.draft.bases.get(&values[input]).copied().unwrap_or(values[input]);
            self.draft.bases.insert(values[output], base);
        }
        if self.style.has(Feature::Hints) {
            let hints = shape.outputs.iter().filter_map(|&it| Some((values[it], shape.hints[it]?)));
            self.draft.hints.extend(hints);
        }
        self.forget(|filler, value| filler.is_destroyed(value, shape));
        self.available.extend(shape.results().map(|result| values[result]));
        Some(())
    }

    /// Whether `value` is immovable, and an instruction of `shape` may write its register.
    fn is_destroyed(&self, value: Value, shape: &Shape) -> bool {
        let (machine, ty) = (self.machine, self.type_of(value));
        let class = machine.type_class(ty);
        !machine.is_movable(class)
            && (machine.allocatable(class).intersects(shape.key.clobbers)
                || shape.outputs.iter().any(|&it| machine.type_class(shape.key.types[it]) == class))
    }
}
