//! Each value's live ranges and its chain of uses, from one backward pass.
//!
//! Between two blocks, ranges begin and end where their live sets differ. The sets are persistent
//! and share what they have in common, so a value that merely passes a block costs nothing there.
//! Once its ranges bridge its [holes](super::holes), it costs nothing in those either.

use super::holes::HoleBudget;
use super::pressure::Pressure;
use crate::cfg::Cfg;
use crate::code::{Access, BlockCode, Code, Input, OperandInfo};
use crate::collections::{IdRange, Table, ValueMap};
use crate::entities::{BlockId, GlobalId, InstId, LiveRange, LoopId, OperandId, Position, RangeId};
use crate::frequency::Frequencies;
use crate::liveness::{LiveSet, Liveness, Watch};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Class, Machine, Value};
use std::mem::{replace, take};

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
    open: ValueMap<OpenRange>,
    pressure: Pressure,
}

impl LiveIntervals {
    pub fn build(&mut self, input: Input<'_>) {
        let Input { machine, cfg, code } = input;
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
        self.pressure.reset(machine.classes().len(), cfg.loops.len());

        let nothing = LiveSet::default();
        for (block, info) in cfg.blocks.iter().rev() {
            let BlockCode { insts, operands, .. } = code.blocks[block];
            let (start, end) = (insts.start.early(), insts.end.early());
            let edges = &cfg.edges[info.out_edges];
            if self.has_bridges || !matches!(edges, [only] if only.to == block + 1) {
                let union;
                let live_out = if let [only] = edges {
                    &liveness.live_in[only.to]
                } else {
                    union = liveness.live_out(edges);
                    &union
                };
                // The pass has just left the next block, with the values open that are live into
                // that, and the bridged ones.
                let sets = [liveness.live_in.get(block + 1).unwrap_or(&nothing), live_out];
                liveness.differences(sets, &mut unbridged, |global, is_live_out| {
                    self.cross_boundary(code.globals[global], end, is_live_out)
                });
                if self.has_bridges {
                    self.end_bridges(code, operands, end, |global| {
                        unbridged.ignores(global) && !liveness.contains(live_out, global)
                    });
                }
            }
            if info.innermost_loop.is_some() {
                self.pressure.start_block();
            }
            for &input in code.phi_inputs_from(block) {
                if self.open[input].end.is_none() {
                    self.open_at_block_end(input, end);
                }
            }
            // An instruction never reads what it defines, so the order of its operands is no matter.
            for (id, operand) in code.operands.entries(operands).rev() {
                if operand.is_use() {
                    self.links[id] = self.add_use(id, operand);
                } else if operand.is_def() {
                    self.links[id] = self.add_def(operand);
                }
            }
            for &phi in code.phis(block) {
                if self.open[phi].end.is_some() {
                    self.pressure.counts[self.open[phi].class].sample();
                    self.close_range(phi, start);
                }
            }
            if let Some(around) = info.innermost_loop.expand() {
                self.pressure.end_block(cfg, block, around);
            }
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
        self.pressure.within(id, class)
    }

    /// Takes `value` back across the boundary `end` between two blocks, on just one side of which it
    /// is live. Returns false if it is bridged from now on.
    #[inline(always)]
    fn cross_boundary(&mut self, value: Value, end: Position, is_live_out: bool) -> bool {
        if is_live_out {
            self.open_at_block_end(value, end);
        } else if self.budget.spend(&mut self.open[value].own_holes) {
            self.close_range(value, end);
        } else {
            self.has_bridges = true;
            return false;
        }
        true
    }

    /// Closes the ranges that bridge the `end` of a block although their values die in it, so that
    /// its `operands` see them die.
    #[cold]
    fn end_bridges(
        &mut self,
        code: &Code,
        operands: IdRange<OperandId>,
        end: Position,
        is_dead: impl Fn(GlobalId) -> bool,
    ) {
        for used in code.operands[operands].iter().filter(|operand| operand.is_use()) {
            if self.open[used.value].end.is_some()
                && code.values[used.value].global.expand().is_some_and(&is_dead)
            {
                self.close_range(used.value, end);
            }
        }
    }

    #[inline]
    fn add_use(&mut self, id: OperandId, used: &OperandInfo) -> UseLink {
        let (open, inst) = (&mut self.open[used.value], used.inst);
        let end = inst.late() + u32::from(used.access == Access::LateUse);
        match open.end.expand() {
            Some(known) => open.end = known.max(end).into(),
            None => {
                (open.end, open.ended_by) = (end.into(), inst.into());
                let count = &mut self.pressure.counts[open.class];
                count.enter(inst);
                count.now += 1;
            }
        }
        let next_use = replace(&mut self.values[used.value].first_use, id.into());
        UseLink { next_use, is_dead: open.ended_by == inst.into() }
    }

    #[inline]
    fn add_def(&mut self, def: &OperandInfo) -> UseLink {
        let (open, inst) = (&mut self.open[def.value], def.inst);
        let (count, end) = (&mut self.pressure.counts[open.class], open.end.take());
        count.enter(inst);
        match end {
            Some(_) => count.now -= 1,
            None => count.add_dead_output(),
        }
        let start = inst.early() + u32::from(def.access == Access::Def);
        self.add_range(def.value, LiveRange { start, end: end.unwrap_or(inst.end()) });
        UseLink { next_use: self.values[def.value].first_use, is_dead: end.is_none() }
    }

    /// Makes `value`, which is dead at the pass's position, live up to the `end` of a block.
    #[inline]
    fn open_at_block_end(&mut self, value: Value, end: Position) {
        let open = &mut self.open[value];
        (open.end, open.ended_by) = (end.into(), None.into());
        self.pressure.counts[open.class].now += 1;
    }

    /// Ends the search for the start of the open range of `value`.
    #[inline(always)]
    fn close_range(&mut self, value: Value, start: Position) {
        let open = &mut self.open[value];
        let end = open.end.take().expect("a range is opened before it is closed");
        self.pressure.counts[open.class].now -= 1;
        self.add_range(value, LiveRange { start, end });
    }

    /// Puts `range` before the other ranges of `value`.
    #[inline]
    fn add_range(&mut self, value: Value, range: LiveRange) {
        let first = &mut self.values[value].first_range;
        match self.ranges.lookup_mut(*first) {
            Some(next) if next.range.start == range.end => next.range.start = range.start,
            _ => *first = self.ranges.push(LinkedRange { range, next: *first }).into(),
        }
    }
}
