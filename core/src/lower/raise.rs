//! Turns the allocation of a lowered function into one of the client's.

use super::{Arrival, Lowered, Meaning, Whereabouts};
use crate::allocated::Allocated;
use crate::code::{Pins, recoveries};
use crate::stack_maps::temp_roots;
use crate::trace::{Decision, Event, MoveReason, Site, Trace};
use regproof_lir::constraints::{Remake, Step};
use regproof_lir::{
    Allocation, Block, Function, Inst, InstRange, LabelRange, Location, Machine, Move, Operand,
    Point, RegKind, Role, Root, Rooted, Safepoint, Value,
};
use std::collections::BTreeMap;

impl Lowered {
    /// Replaces `result` by that for `function`. `allocation` has its unreachable code already, and
    /// `source` gives the start of a value's chain of copies.
    pub fn raise(
        &self,
        machine: &Machine,
        function: &impl Function,
        source: &dyn Fn(Value) -> Value,
        allocation: Allocation,
        is_traced: bool,
        result: &mut Allocated,
    ) {
        let below = std::mem::replace(&mut result.allocation, allocation);
        let allocation = &mut result.allocation;
        allocation.set_frame_size(allocation.frame_size().max(below.frame_size()));
        let mut raise = Raise {
            machine,
            function,
            lowered: self,
            below: &below,
            allocation,
            events: Vec::new(),
        };
        raise.store_arrivals();
        for ((inst, meaning), id) in self.meanings.iter().zip((0..).map(Inst::new)) {
            raise.copy_moves(Point::Before(id), Point::Before(*inst));
            match meaning {
                Meaning::Own(whereabouts) => {
                    raise.locations(id, *inst, whereabouts);
                    raise.stack_map(id, *inst, source);
                }
                helper => raise.helper(id, *inst, helper),
            }
        }
        // A closed edge is left with at most the stores of its terminator's outputs.
        for (block, edge) in below.split_edges().filter(|edge| !self.pins.closed.contains(edge)) {
            raise.copy_moves(Point::Edge(block, edge), Point::Edge(block, edge));
        }
        raise.load_arrivals();
        let ranges = below.label_ranges().iter().filter_map(|range| self.label_range(range));
        raise.allocation.label_ranges_mut().extend(ranges);
        self.low_parts.clip_labels(function, source, raise.allocation.label_ranges_mut());
        let events = raise.events;
        if is_traced {
            self.trace(function, events, &mut result.trace);
        }

        let remade = self.meanings.iter().filter_map(|(_, meaning)| match meaning {
            Meaning::Remake(remake) => Some(remake.reg),
            _ => None,
        });
        let written = self.immovables.operands.values().copied().chain(remade).collect();
        result.saved |= machine.overlaps_of(written) & machine.regs_of_kind(RegKind::Saved);
    }

    fn is_undefined(&self, location: Location) -> bool {
        self.undefined.map(Location::Slot) == Some(location)
    }

    /// What `range` says of the client's own instructions, if anything.
    fn label_range(&self, range: &LabelRange) -> Option<LabelRange> {
        let value = self.function.labels[range.label as usize];
        if self.undefined.is_some() && self.homes.offsets.get(&value) == self.undefined.as_ref() {
            return None;
        }
        let (first, _) = self.meanings[range.insts.first()?.index()];
        let (last, meaning) = &self.meanings[range.insts.last()?.index()];
        let start = first.index() + usize::from(self.made_early.get(&value) == Some(&first));
        let end = last.index() + usize::from(matches!(meaning, Meaning::Own(_)));
        let insts = (start < end).then(|| InstRange::new(start as u32, end as u32))?;
        Some(LabelRange::new(range.label, insts, range.location))
    }

    /// Puts the lowered function's `trace` in the client's terms, with the moves of the `helpers`.
    fn trace(&self, function: &impl Function, helpers: Vec<Event>, trace: &mut Trace) {
        let events = trace.events_mut();
        events.retain_mut(|event| {
            if let Site::Inst(inst) = &mut event.site {
                let (client, meaning) = &self.meanings[inst.index()];
                *inst = *client;
                if event.value.is_none() && !matches!(meaning, Meaning::Own(_)) {
                    return false;
                }
            }
            let Decision::Move { point, from, .. } = &mut event.decision else { return true };
            match point {
                Point::Before(inst) => *inst = self.meanings[inst.index()].0,
                Point::Edge(block, edge) if self.pins.closed.contains(&(*block, *edge)) => {
                    return false;
                }
                _ => {}
            }
            !self.is_undefined(*from)
        });
        events.extend(helpers);
        let mut ranks = vec![0; function.num_insts()];
        self.meanings.iter().enumerate().for_each(|(rank, (inst, _))| ranks[inst.index()] = rank);
        let rank = |inst: Option<Inst>| ranks[inst.unwrap_or_default().index()];
        events.sort_by_key(|event| {
            let is_move = matches!(event.decision, Decision::Move { .. });
            match event.site {
                Site::Entry(block) => (rank(function.insts(block).first()), 0, is_move),
                Site::Inst(inst) => (rank(Some(inst)), 1, is_move),
                Site::Edge { from, .. } => (rank(function.insts(from).last()), 2, false),
            }
        });
    }
}

struct Raise<'a, F> {
    machine: &'a Machine,
    function: &'a F,
    lowered: &'a Lowered,
    /// The allocation of the lowered function.
    below: &'a Allocation,
    allocation: &'a mut Allocation,
    /// For the trace: the moves that helpers become.
    events: Vec<Event>,
}

impl<F: Function> Raise<'_, F> {
    fn copy_moves(&mut self, from: Point, to: Point) {
        for mut single in self.below.moves(from).iter().copied() {
            if let Some((value, inputs)) = self.below.remake(single.from) {
                single.from = self.allocation.add_remake(value, inputs.iter().copied());
            }
            if !self.lowered.is_undefined(single.from) {
                self.allocation.push_move(to, single);
            }
        }
    }

    /// The value of `arrival` and its store, if it is in a register.
    fn store_of(&self, arrival: &Arrival) -> Option<(Value, Move)> {
        let Arrival { terminator, operand, slot } = *arrival;
        let value = self.lowered.function.insts[terminator.index()].operands[operand].value()?;
        let reg = self.below.locations(terminator)[operand].reg()?;
        let size = self.machine.move_size(self.function.value_type(value));
        Some((value, self.sized(reg.into(), Location::Slot(slot), size)))
    }

    /// Starts each sealed block with the stores that its closed edges have no room for.
    fn store_arrivals(&mut self) {
        for (&block, arrivals) in &self.lowered.arrivals {
            let first = self.function.insts(block).first().unwrap_or_default();
            for arrival in arrivals {
                if let Some((value, store)) = self.store_of(arrival) {
                    self.push(first, value, store, MoveReason::InPlace);
                }
            }
        }
    }

    /// Ends each other edge into such a block with the loads that those stores undo.
    fn load_arrivals(&mut self) {
        let Lowered { function, arrivals, pins: Pins { closed, .. }, meanings, .. } = self.lowered;
        for (block, from) in function.blocks.iter().zip((0..).map(Block::new)) {
            for (edge, (to, _)) in (0..).zip(&block.edges) {
                let Some(arrivals) = arrivals.get(to).filter(|_| !closed.contains(&(from, edge)))
                else {
                    continue;
                };
                // Only the edge of a bare jump may be unsplittable and yet not closed.
                let point = if self.function.can_split(from, edge as usize) {
                    Point::Edge(from, edge)
                } else {
                    Point::Before(meanings[block.insts.indices().end - 1].0)
                };
                for arrival in arrivals {
                    let Some((value, store)) = self.store_of(arrival) else { continue };
                    let mut load = store;
                    (load.from, load.to) = (store.to, store.from);
                    self.push_at(
                        Site::Edge { from, to: *to },
                        point,
                        value,
                        load,
                        MoveReason::Edge,
                    );
                }
            }
        }
    }

    /// `id` is the lowered instruction, and `inst` the client's, here and below.
    fn locations(&mut self, id: Inst, inst: Inst, whereabouts: &[Whereabouts]) {
        let locations = whereabouts.iter().map(|&it| match it {
            Whereabouts::Operand(at) => self.below.locations(id)[at],
            Whereabouts::Known(location) => location,
        });
        self.allocation.set_locations(inst, locations);
        if self.function.operands(inst).any(|operand| operand.role() == Role::Recovered) {
            let locations = self.allocation.locations_mut(inst);
            for (entry, output) in recoveries(self.function, inst) {
                locations[entry] = locations[output];
            }
        }
    }

    fn stack_map(&mut self, id: Inst, inst: Inst, source: &dyn Fn(Value) -> Value) {
        let Self { machine, function, lowered, below, .. } = *self;
        if function.safepoint(inst) == Safepoint::No {
            return;
        }
        let values = below.roots(id).iter().filter_map(|root| match root.holds {
            Rooted::Value(value) => Some((lowered.pins.original(value), root.location)),
            _ => None,
        });
        let places: BTreeMap<Value, Location> = values.clone().collect();
        let root = |(value, location)| {
            let base = function.base(value).and_then(|base| places.get(&source(base)));
            Root::value(value, location).with_base(base.copied().unwrap_or_default())
        };
        let operands: Vec<Operand> = function.operands(inst).collect();
        let temps = temp_roots(machine, &operands, self.allocation.locations(inst));
        let mut roots: Vec<Root> = values.map(root).chain(temps).collect();
        roots.sort_unstable();
        self.allocation.set_roots(inst, roots);
        let kept = lowered.immovables.kept.get(&inst).copied().unwrap_or_default();
        self.allocation.set_live_registers(inst, below.live_registers(id) | kept);
    }

    fn helper(&mut self, id: Inst, inst: Inst, meaning: &Meaning) {
        let operands = &self.lowered.function.insts[id.index()].operands;
        // The temps that guard `given` registers come last.
        let at = &self.below.locations(id)[..operands.len() - self.lowered.pins.guard(id).len()];
        match *meaning {
            Meaning::Own(_) | Meaning::Nothing => {}
            Meaning::Deposit => {
                let value = operands[0].value().unwrap_or_default();
                let size = self.machine.move_size(self.function.value_type(value));
                self.push(inst, value, self.sized(at[0], at[1], size), MoveReason::InPlace);
            }
            Meaning::Step { step, scratch, output } => self.step(inst, step, scratch, at, output),
            Meaning::Extract { place, ref otherwise, scratch, output } => {
                match at[0].reg().and_then(|whole| place.of(self.machine, whole)) {
                    Some(part) => self.copy_part(inst, output, part.into(), at[1]),
                    None => {
                        otherwise.iter().for_each(|&it| self.step(inst, it, scratch, at, output))
                    }
                }
            }
            Meaning::Insert { place, output } => {
                let part = at[0].reg().and_then(|whole| place.of(self.machine, whole));
                self.copy_part(
                    inst,
                    output,
                    at[1],
                    part.expect("each register has the part").into(),
                );
            }
            Meaning::Remake(Remake { value, inst: maker, reg, .. }) => {
                let from = if self.function.is_constant(maker) {
                    Location::Constant(value)
                } else {
                    self.allocation.add_remake(value, at.iter().copied())
                };
                self.push(inst, value, Move::new(from, reg), MoveReason::Immovable);
            }
        }
    }

    /// Adds the moves of `step`, for a helper whose operands are `at` these locations.
    fn step(&mut self, inst: Inst, step: Step, scratch: u32, at: &[Location], output: Value) {
        let slot = |offset| Location::Slot(scratch + offset);
        let moves = match step {
            Step::Rename { .. } => vec![],
            Step::Move { size, .. } => vec![(at[0], at[1], size)],
            Step::Store { to, size, .. } => vec![(at[0], slot(to), size)],
            Step::Copy { from, to, size, .. } => {
                vec![(slot(from), at[0], size), (at[0], slot(to), size)]
            }
            Step::Load { from, size } => vec![(slot(from), at[at.len() - 1], size)],
        };
        for (from, to, size) in moves {
            self.push(inst, output, self.sized(from, to, size), MoveReason::Part);
        }
    }

    fn copy_part(&mut self, inst: Inst, output: Value, from: Location, to: Location) {
        if from != to {
            self.push(inst, output, Move::new(from, to), MoveReason::Part);
        }
    }

    /// The move of `size` bytes. It gives its size unless that is a whole register of one class.
    fn sized(&self, from: Location, to: Location, size: u16) -> Move {
        let class = |at: Location| at.reg().map(|reg| self.machine.reg_class(reg));
        let is_whole = match (class(from), class(to)) {
            (Some(a), Some(b)) if a != b => false,
            (a, b) => a.or(b).map(|class| self.machine.class_size(class)) == Some(size),
        };
        if is_whole { Move::new(from, to) } else { Move::new(from, to).sized(size) }
    }

    fn push(&mut self, inst: Inst, value: Value, single: Move, reason: MoveReason) {
        self.push_at(Site::Inst(inst), Point::Before(inst), value, single, reason);
    }

    fn push_at(
        &mut self,
        site: Site,
        point: Point,
        value: Value,
        single: Move,
        reason: MoveReason,
    ) {
        let Move { from, to, .. } = single;
        self.allocation.push_move(point, single);
        let decision = Decision::Move { point, from, to, reason };
        self.events.push(Event { site, value: Some(value), decision });
    }
}
