//! Each value's live ranges and its chain of uses, from one backward pass.
//!
//! Between two blocks, ranges begin and end where their live sets differ. The sets are persistent
//! and share what they have in common, so a value that merely passes a block costs nothing there.
//! Once its ranges bridge its [holes](super::holes), it costs nothing in those either.

use super::holes::HoleBudget;
use crate::cfg::Cfg;
use crate::code::{Access, BlockCode, Code, Input};
use crate::collections::{ClassMap, IdRange, Table, ValueMap};
use crate::entities::{BlockId, GlobalId, InstId, LiveRange, LoopId, OperandId, Position, RangeId};
use crate::frequency::Frequencies;
use crate::liveness::{LiveSet, Liveness, Watch};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap};
use regproof_lir::{Class, Machine, Value};
use std::mem::take;

/// A function with all its analyses: what the optimizing algorithms read.
#[derive(Clone, Copy)]
pub(crate) struct Analyses<'a> {
    pub machine: &'a Machine,
    pub cfg: &'a Cfg,
    pub code: &'a Code,
    pub frequencies: &'a Frequencies,
    pub liveness: &'a Liveness,
    pub intervals: &'a LiveIntervals,
}

impl<'a> Analyses<'a> {
    #[inline]
    pub fn input(&self) -> Input<'a> {
        Input { machine: self.machine, cfg: self.cfg, code: self.code }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct LinkedRange {
    pub range: LiveRange,
    /// The value's next range. It has a lower number, as the pass goes backward.
    pub next: PackedOption<RangeId>,
}

/// The starts of a value's two linked lists.
#[derive(Clone, Copy, Default)]
pub(crate) struct Interval {
    pub first_range: PackedOption<RangeId>,
    pub first_use: PackedOption<OperandId>,
}

/// What becomes of an operand's value.
#[derive(Clone, Copy)]
pub(crate) struct UseLink {
    /// The next operand in linear order that reads it.
    pub next_use: PackedOption<OperandId>,
    /// Whether it is dead once the operand's instruction has ended.
    pub is_dead: bool,
}

/// How many values of a class are live in a loop.
#[derive(Clone, Copy, Default)]
struct LoopPressure {
    /// At the fullest point.
    peak: u32,
    /// Throughout: those that are defined before the loop.
    live_through: u32,
}

/// How many values of a class are live at the pass's position, and the most so far in its block.
#[derive(Clone, Copy, Default)]
struct Pressure {
    now: u32,
    peak: u32,
}

/// A range whose start the pass has yet to find.
#[derive(Clone, Copy)]
struct OpenRange {
    /// None if the value is not live at the pass's position.
    end: PackedOption<Position>,
    /// The instruction that ends the range, unless the value is live out of its block.
    ended_by: PackedOption<InstId>,
    class: Class,
    /// For the [`HoleBudget`].
    own_holes: u8,
}

#[derive(Default)]
pub(crate) struct LiveIntervals {
    pub liveness: Liveness,
    pub values: ValueMap<Interval>,
    pub ranges: PrimaryMap<RangeId, LinkedRange>,
    pub links: PrimaryMap<OperandId, UseLink>,
    /// The global values that are not bridged, and whether any is.
    unbridged: Watch,
    has_bridges: bool,
    budget: HoleBudget,
    /// By loop, and then by class.
    loop_pressure: Vec<LoopPressure>,
    open: ValueMap<OpenRange>,
    pressure: ClassMap<Pressure>,
}

impl LiveIntervals {
    pub fn build(&mut self, input: Input<'_>) {
        let Input { machine, cfg, code } = input;
        let classes = machine.classes().len();
        let (mut liveness, mut unbridged) = (take(&mut self.liveness), take(&mut self.unbridged));
        liveness.build(cfg, code);
        unbridged.all(code.globals.len());
        (self.has_bridges, self.budget) = (false, HoleBudget::new(code));
        self.ranges.clear();
        self.values.refill(code.values.len(), Interval::default());
        let closed =
            |class| OpenRange { end: None.into(), ended_by: None.into(), class, own_holes: 0 };
        self.open.set_all(code.values.values().map(|info| closed(info.class)));
        self.links.refill(code.operands.len(), UseLink { next_use: None.into(), is_dead: true });
        self.loop_pressure.clear();
        self.loop_pressure.resize(cfg.loops.len() * classes, LoopPressure::default());
        self.pressure.refill(classes, Pressure::default());

        let nothing = LiveSet::default();
        for block in cfg.blocks.keys().rev() {
            let insts = code.blocks[block].insts;
            let (start, end) = (insts.start.early(), insts.end.early());
            let falls_through = matches!(cfg.out_edges(block), [only] if only.to == block + 1);
            if !falls_through || self.has_bridges {
                // The pass has just left the next block, with the values open that are live into
                // that, and the bridged ones.
                let live_out = liveness.live_out(cfg, block);
                let sets = [liveness.live_in.get(block + 1).unwrap_or(&nothing), &live_out];
                liveness.differences(sets, &mut unbridged, |global, is_live_out| {
                    self.cross_boundary(code.globals[global], end, is_live_out)
                });
                if self.has_bridges {
                    self.end_bridges(code, block, |global| {
                        unbridged.ignores(global) && !liveness.contains(&live_out, global)
                    });
                }
            }
            self.pressure.values_mut().for_each(|pressure| pressure.peak = pressure.now);
            for edge in cfg.blocks[block].out_edges.iter() {
                for &input in code.phi_inputs(edge) {
                    self.open_range(input, end, None.into());
                }
            }
            for (inst, info) in code.insts.entries(insts).rev() {
                self.add_inst(code, inst, info.operands);
            }
            for &phi in code.phis(block) {
                if self.open[phi].end.is_some() {
                    self.close_range(phi, start);
                }
            }
            self.note_loop_pressure(cfg, block);
        }
        (self.liveness, self.unbridged) = (liveness, unbridged);
    }

    /// The ranges of `value`, in order. If it is bridged, they cover some of its holes too.
    #[inline]
    pub fn ranges_of(&self, value: Value) -> impl Iterator<Item = LiveRange> + Clone {
        let mut next = self.values[value].first_range;
        std::iter::from_fn(move || {
            let linked = self.ranges.lookup(next)?;
            next = linked.next;
            Some(linked.range)
        })
    }

    /// Whether the ranges of `value` may cover blocks that it is dead in.
    #[inline]
    pub fn is_bridged(&self, code: &Code, value: Value) -> bool {
        self.has_bridges
            && code.values[value].global.expand().is_some_and(|id| self.unbridged.ignores(id))
    }

    /// Whether `value` is dead throughout `block`, given that one of its ranges overlaps that.
    #[inline]
    pub fn is_bridged_hole(&self, code: &Code, value: Value, block: BlockId) -> bool {
        self.has_bridges && self.is_absent(code, value, block)
    }

    #[cold]
    fn is_absent(&self, code: &Code, value: Value, block: BlockId) -> bool {
        !code.values[value].is_defined_in(block) && !self.liveness.is_live_in(code, block, value)
    }

    /// How many registers of `class` the values that a loop defines need at once.
    pub fn pressure_within(&self, id: LoopId, class: Class) -> usize {
        let pressure = self.loop_pressure[self.pressure_index(id, class)];
        (pressure.peak - pressure.live_through) as usize
    }

    /// Takes `value` back across the boundary `end` between two blocks, on just one side of which it
    /// is live. Returns false if it is bridged from now on.
    #[inline]
    fn cross_boundary(&mut self, value: Value, end: Position, is_live_out: bool) -> bool {
        if is_live_out {
            self.open_range(value, end, None.into());
        } else if self.budget.spend(&mut self.open[value].own_holes) {
            self.close_range(value, end);
        } else {
            self.has_bridges = true;
            return false;
        }
        true
    }

    /// Closes the ranges that bridge the end of `block` although their values die in it, so that
    /// its instructions see them die.
    #[cold]
    fn end_bridges(&mut self, code: &Code, block: BlockId, is_dead: impl Fn(GlobalId) -> bool) {
        let BlockCode { insts, operands, .. } = code.blocks[block];
        for used in code.operands[operands].iter().filter(|operand| operand.is_use()) {
            if self.open[used.value].end.is_some()
                && code.values[used.value].global.expand().is_some_and(&is_dead)
            {
                self.close_range(used.value, insts.end.early());
            }
        }
    }

    #[inline]
    fn add_inst(&mut self, code: &Code, inst: InstId, operands: IdRange<OperandId>) {
        let operands = code.operands.entries(operands);
        for (id, def) in operands.clone().filter(|(_, operand)| operand.is_def()) {
            let is_dead = self.open[def.value].end.is_none();
            self.links[id] = UseLink { next_use: self.values[def.value].first_use, is_dead };
            // An output that nothing uses still takes its register to the end of the instruction.
            if is_dead {
                self.open_range(def.value, inst.end(), inst.into());
            }
            self.close_range(def.value, inst.early() + u32::from(def.access == Access::Def));
        }
        for (id, used) in operands.rev().filter(|(_, operand)| operand.is_use()) {
            let end = inst.late() + u32::from(used.access == Access::LateUse);
            self.open_range(used.value, end, inst.into());
            let next_use = std::mem::replace(&mut self.values[used.value].first_use, id.into());
            let is_dead = self.open[used.value].ended_by == inst.into();
            self.links[id] = UseLink { next_use, is_dead };
        }
    }

    /// Makes `value` live from the pass's position up to `end`, at least.
    #[inline]
    fn open_range(&mut self, value: Value, end: Position, ended_by: PackedOption<InstId>) {
        let open = &mut self.open[value];
        if let Some(known) = open.end.expand() {
            open.end = known.max(end).into();
            return;
        }
        (open.end, open.ended_by) = (end.into(), ended_by);
        let pressure = &mut self.pressure[open.class];
        pressure.now += 1;
        pressure.peak = pressure.peak.max(pressure.now);
    }

    /// Ends the search for the start of the open range of `value`.
    #[inline]
    fn close_range(&mut self, value: Value, start: Position) {
        let (open, first) = (&mut self.open[value], &mut self.values[value].first_range);
        let end = open.end.take().expect("a range is opened before it is closed");
        self.pressure[open.class].now -= 1;
        match self.ranges.lookup_mut(*first) {
            Some(next) if next.range.start == end => next.range.start = start,
            _ => {
                let range = LiveRange { start, end };
                *first = self.ranges.push(LinkedRange { range, next: *first }).into();
            }
        }
    }

    /// The header is a loop's last block in this pass, and what is live into it is live throughout.
    fn note_loop_pressure(&mut self, cfg: &Cfg, block: BlockId) {
        let Some(id) = cfg.blocks[block].innermost_loop.expand() else { return };
        let finished_in = cfg.loops[id].parent.expand().filter(|_| cfg.loops[id].header() == block);
        for (class, pressure) in self.pressure.iter() {
            let index = self.pressure_index(id, class);
            let peak = self.loop_pressure[index].peak.max(pressure.peak);
            self.loop_pressure[index] = LoopPressure { peak, live_through: pressure.now };
            if let Some(outer) = finished_in.map(|outer| self.pressure_index(outer, class)) {
                self.loop_pressure[outer].peak = self.loop_pressure[outer].peak.max(peak);
            }
        }
    }

    #[inline]
    fn pressure_index(&self, id: LoopId, class: Class) -> usize {
        id.index() * self.pressure.len() + class.index()
    }
}
