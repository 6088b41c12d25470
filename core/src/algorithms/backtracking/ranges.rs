//! What each value asks of a register: where it is live on the timeline, and its uses and
//! definition.
//!
//! A fixed operand's register is reserved for it, and a tied input is read from its output's
//! register. So neither needs a register of its own during its instruction: a range that ends in
//! such a use stops short of it, a fixed output's starts after its instruction, and a tied output's
//! starts at the read.

use super::timeline::{Points, ProgPoint, Timeline};
use crate::code::Access;
use crate::collections::{IdRange, Span, ValueMap};
use crate::cost::{STORE, reload_cost};
use crate::entities::{BlockId, OperandId};
use crate::intervals::Analyses;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Policy, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Def,
    /// A definition in the register of an input.
    TiedDef,
    /// A definition that must be in memory.
    MemoryDef,
    Use,
}

/// A value's definition, or its uses by one instruction that would gain from a register.
#[derive(Clone, Copy)]
pub(super) struct UseDef {
    pub point: ProgPoint,
    pub block: BlockId,
    /// What it costs if the value is in memory before and after.
    pub spill_cost: f32,
    pub policy: Policy,
    pub kind: Kind,
    /// For how many points the instruction itself needs a register of the value's own.
    pub duration: u8,
    /// Whether the instruction can as well do without.
    pub is_optional: bool,
}

impl UseDef {
    /// Where its instruction stops needing a register.
    #[inline]
    pub fn end(&self) -> ProgPoint {
        self.point + u32::from(self.duration)
    }
}

/// One live range of one value.
#[derive(Clone, Copy)]
pub(super) struct ValueRange {
    pub points: Points,
    pub blocks: IdRange<BlockId>,
    pub value: Value,
    pub use_defs: Span,
}

#[derive(Default)]
pub(super) struct ValueRanges {
    by_value: ValueMap<Span>,
    ranges: Vec<ValueRange>,
    pub use_defs: Vec<UseDef>,
    /// The operand that defines each value. A phi has none.
    defs: ValueMap<PackedOption<OperandId>>,
}

impl ValueRanges {
    pub fn build(&mut self, analyses: &Analyses<'_>, timeline: &Timeline) {
        let code = analyses.code;
        self.defs.refill(code.values.len(), None.into());
        for (id, def) in code.operands.iter().filter(|(_, operand)| operand.is_def()) {
            self.defs[def.value] = id.into();
        }
        self.by_value.refill(0, Span::default());
        self.ranges.clear();
        self.use_defs.clear();
        for value in code.values.keys() {
            let first = self.ranges.len();
            self.add_value(analyses, timeline, value);
            self.by_value.push(Span::new(first, self.ranges.len()));
        }
    }

    #[inline]
    pub fn of(&self, value: Value) -> &[ValueRange] {
        &self.ranges[self.by_value[value]]
    }

    #[inline]
    fn add_value(&mut self, analyses: &Analyses<'_>, timeline: &Timeline, value: Value) {
        let Analyses { code, intervals, .. } = *analyses;
        let (mut def, mut next_use) = (self.defs[value], intervals.values[value].first_use);
        for range in intervals.ranges_of(value) {
            let (mut points, blocks) = timeline.locate(code, range);
            let first = self.use_defs.len();
            if let Some(def) = def.take().map(|id| definition(analyses, timeline, id)) {
                points.start = def.point;
                self.use_defs.push(def);
            }
            while let Some(id) = next_use.expand()
                && code.operands[id].inst.early() < range.end
            {
                self.add_use(analyses, timeline, id, first);
                next_use = intervals.links[id].next_use;
            }
            if let [.., last] = self.use_defs[first..]
                && (last.kind, last.duration, last.point + 1) == (Kind::Use, 0, points.end)
            {
                points.end = last.point;
            }
            let use_defs = Span::new(first, self.use_defs.len());
            self.ranges.push(ValueRange { points, blocks, value, use_defs });
        }
    }

    /// Adds the use `id`, or merges it with one by the same instruction. Those of its range start
    /// at index `first`.
    #[inline]
    fn add_use(
        &mut self,
        analyses: &Analyses<'_>,
        timeline: &Timeline,
        id: OperandId,
        first: usize,
    ) {
        let Analyses { code, frequencies, .. } = *analyses;
        let (constraint, operand) = (code.constraints[id], code.operands[id]);
        let (policy, block) = (constraint.policy(), code.insts[operand.inst].block);
        if constraint.role().is_snapshot() || policy == Policy::Stack {
            return;
        }
        let duration = match policy {
            Policy::Fixed(_) | Policy::Out(_) => 0,
            _ if operand.access == Access::LateUse => 2,
            _ => u8::from(operand.tie.is_none()),
        };
        let (point, is_constant) =
            (timeline.early(operand.inst, block), code.is_constant(operand.value));
        let spill_cost = reload_cost(is_constant) * frequencies.block(block);
        // A constant has no slot to be read from.
        let is_optional = policy == Policy::Any && !is_constant;
        let new =
            UseDef { point, block, spill_cost, policy, kind: Kind::Use, duration, is_optional };
        match &mut self.use_defs[first..] {
            [.., last] if last.point == point && last.kind == Kind::Use => {
                // An early use can share the register of any other use.
                let is_optional = is_optional && last.is_optional;
                if last.duration == 1 || duration == 2 {
                    *last = new;
                }
                last.is_optional = is_optional;
            }
            _ => self.use_defs.push(new),
        }
    }
}

#[inline]
fn definition(analyses: &Analyses<'_>, timeline: &Timeline, id: OperandId) -> UseDef {
    let Analyses { code, frequencies, .. } = *analyses;
    let def = code.operands[id];
    let block = code.insts[def.inst].block;
    let early = timeline.early(def.inst, block);
    let (is_tied, is_constant, end) = (def.tie.is_some(), code.is_constant(def.value), early + 2);
    let policy = code.constraints[def.tie.expand().unwrap_or(id)].policy();
    let (kind, point) = match policy {
        Policy::Fixed(_) => (Kind::Def, end),
        Policy::Stack | Policy::Arg(_) => (Kind::MemoryDef, end),
        _ if is_tied => (Kind::TiedDef, early),
        _ => (Kind::Def, early + u32::from(def.access == Access::Def)),
    };
    let needs_no_store = is_constant || kind == Kind::MemoryDef;
    let spill_cost = if needs_no_store { 0.0 } else { STORE * frequencies.block(block) };
    let is_optional = !is_tied && (policy == Policy::Any || is_constant);
    UseDef { point, block, spill_cost, policy, kind, duration: (end - point) as u8, is_optional }
}
