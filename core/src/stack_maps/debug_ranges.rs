//! Where the value of each debug label is, as ranges of instructions.
//!
//! A range stays open until its value dies or moves, or its block ends. So the work is in
//! proportion to the ranges, and not to their lengths.

use super::sweep::{LiveSweep, RegisterLookup, Whereabouts};
use crate::code::Code;
use crate::collections::{SparseMap, Table, ValueMap, entity};
use crate::error::{Error, MAX_ENTRIES};
use crate::plan::Place;
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Allocation, InstRange, LabelRange, Location, Role, Value};

entity! {
    /// A debug label, by the client's number.
    LabelId;
}

/// Where a value has been since the instruction that the client numbers `start`.
#[derive(Clone, Copy, Default)]
struct OpenRange {
    location: Location,
    start: u32,
}

/// A linked list of the labels of each value. The first stands for them all until the ranges are
/// known to be within the limit.
#[derive(Default)]
struct Labels {
    first: ValueMap<PackedOption<LabelId>>,
    links: PrimaryMap<LabelId, LabelLink>,
    /// How many ranges all the labels have so far.
    num_ranges: usize,
}

#[derive(Clone, Copy)]
struct LabelLink {
    next: PackedOption<LabelId>,
    /// How many labels the list has from this one on.
    len: usize,
}

#[derive(Default)]
pub(crate) struct DebugRanges {
    labels: Labels,
    live: LiveSweep,
    registers: RegisterLookup,
    open: SparseMap<OpenRange>,
    /// The values that may be elsewhere than at the last instruction.
    touched: Vec<Value>,
}

impl DebugRanges {
    /// `values` gives the value of each label.
    pub fn write(
        &mut self,
        sources: Whereabouts<'_>,
        values: &mut dyn Iterator<Item = Value>,
        allocation: &mut Allocation,
    ) -> Result<(), Error> {
        let Whereabouts { code, plan, .. } = sources;
        let Self { labels, live, registers, open, touched } = self;
        labels.reset(code, values);
        live.start(sources, code.values.keys().filter(|&value| labels.first[value].is_some()));
        registers.reset(code);
        open.grow(code.values.len());
        open.clear();
        let ranges = allocation.label_ranges_mut();
        let (mut end, mut last_bindings) = (0, &plan.bindings[..0]);
        for state in &plan.register_states {
            let inst = &code.insts[state.inst];
            let block = &code.blocks[inst.block];
            // An edge's moves come before such a jump, and the register state knows nothing of
            // them.
            if state.inst == block.insts.last() && block.ends_in_bare_jump {
                continue;
            }
            let (here, bindings) = (inst.client.index() as u32, &plan.bindings[state.bindings]);
            if state.inst == block.insts.start || here != end {
                for (value, range) in open.entries_mut() {
                    labels.close(*value, *range, end, ranges)?;
                    range.start = here;
                }
            }
            registers.load(plan, state);
            touched.clear();
            touched.extend(live.advance_to(sources, state.inst));
            let in_registers = last_bindings.iter().chain(bindings).map(|binding| binding.value);
            touched.extend(in_registers.filter(|&value| live.is_live(value)));
            for &value in &*touched {
                let location = live.is_live(value).then(|| locate(sources, registers, value));
                if open.get_mut(value).map(|range| range.location) == location.flatten() {
                    continue;
                }
                if let Some(range) = open.remove(value) {
                    labels.close(value, range, here, ranges)?;
                }
                if let Some(location) = location.flatten() {
                    *open.entry(value) = OpenRange { location, start: here };
                }
            }
            (end, last_bindings) = (here + 1, bindings);
        }
        for &(value, range) in open.entries() {
            labels.close(value, range, end, ranges)?;
        }
        labels.copy_to_the_rest(ranges);
        ranges.sort_unstable_by_key(|range| (range.label, range.insts.first()));
        Ok(())
    }
}

impl Labels {
    fn reset(&mut self, code: &Code, values: &mut dyn Iterator<Item = Value>) {
        self.first.refill(code.values.len(), None.into());
        self.links.clear();
        self.num_ranges = 0;
        for value in values.map(|value| code.representative(value)) {
            let next = self.first[value];
            let len = 1 + self.links.lookup(next).map_or(0, |link| link.len);
            self.first[value] = self.links.push(LabelLink { next, len }).into();
        }
    }

    /// Gives the first label of `value` its open range up to the instruction `end`, unless that is
    /// empty.
    fn close(
        &mut self,
        value: Value,
        OpenRange { location, start }: OpenRange,
        end: u32,
        ranges: &mut Vec<LabelRange>,
    ) -> Result<(), Error> {
        if start < end {
            let label = self.first[value].unwrap();
            self.num_ranges += self.links[label].len;
            if self.num_ranges > MAX_ENTRIES {
                return Err(Error::TooManyLabelRanges);
            }
            ranges.push(LabelRange::new(label.as_u32(), InstRange::new(start, end), location));
        }
        Ok(())
    }

    /// Gives each label the ranges of the first in its list.
    fn copy_to_the_rest(&self, ranges: &mut Vec<LabelRange>) {
        let next = |&label: &LabelId| self.links[label].next.expand();
        for index in 0..ranges.len() {
            let LabelRange { label, insts, location, .. } = ranges[index];
            let rest = std::iter::successors(next(&LabelId::from_u32(label)), next);
            ranges.extend(rest.map(|label| LabelRange::new(label.as_u32(), insts, location)));
        }
    }
}

/// Where a debugger can read the live `value`, if anywhere.
fn locate(sources: Whereabouts<'_>, registers: &RegisterLookup, value: Value) -> Option<Location> {
    let Whereabouts { machine, code, plan, slots, .. } = sources;
    match registers.get(value) {
        Some(binding) => Some(Location::Reg(binding.reg)),
        None if code.is_constant(value) => Some(Location::Constant(value)),
        None if plan.unstored.contains(&value) => None,
        None => Some(slots.locate(Place::Slot(value))).filter(|&slot| {
            slot != Location::None && machine.slot_suits(Role::Snapshot, code.values[value].ty)
        }),
    }
}
