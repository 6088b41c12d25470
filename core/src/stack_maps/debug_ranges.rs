//! Where the value of each debug label is, as ranges of instructions.

use super::sweep::{LiveSweep, RegisterLookup, Whereabouts};
use crate::collections::entity;
use crate::plan::Place;
use cranelift_entity::PrimaryMap;
use regproof_lir::{Allocation, InstRange, LabelRange, Location, Role, Value};

entity! {
    /// A debug label, by the client's number.
    LabelId;
}

struct Label {
    value: Value,
    /// The index of its latest range in the allocation.
    last_range: Option<usize>,
}

#[derive(Default)]
pub(crate) struct DebugRanges {
    labels: PrimaryMap<LabelId, Label>,
    live: LiveSweep<LabelId>,
    registers: RegisterLookup,
}

impl DebugRanges {
    /// `labels` gives the value of each label.
    pub fn write(
        &mut self,
        sources: Whereabouts<'_>,
        labels: &mut dyn Iterator<Item = Value>,
        allocation: &mut Allocation,
    ) {
        let Whereabouts { code, plan, .. } = sources;
        self.labels.clear();
        let label = |value| Label { value: code.representative(value), last_range: None };
        self.labels.extend(labels.map(label));
        self.live.start(sources, self.labels.iter().map(|(id, label)| (id, label.value)));
        self.registers.reset(code);
        let ranges = allocation.label_ranges_mut();
        for state in &plan.register_states {
            let inst = &code.insts[state.inst];
            let block = &code.blocks[inst.block];
            // An edge's moves come before such a jump, and the register state knows nothing of
            // them.
            if state.inst == block.insts.last() && block.ends_in_bare_jump {
                continue;
            }
            self.registers.load(plan, state);
            let index = inst.client.index();
            for id in self.live.advance_to(state.inst) {
                let label = &mut self.labels[id];
                let Some(location) = locate(sources, &self.registers, label.value) else {
                    continue;
                };
                let in_same_block = label.last_range.filter(|_| state.inst > block.insts.start);
                match in_same_block.map(|last| &mut ranges[last]) {
                    Some(last)
                        if last.location == location && last.insts.indices().end == index =>
                    {
                        last.insts = inst_range(last.insts.indices().start, index);
                    }
                    _ => {
                        label.last_range = Some(ranges.len());
                        ranges.push(LabelRange::new(
                            id.as_u32(),
                            inst_range(index, index),
                            location,
                        ));
                    }
                }
            }
        }
        ranges.sort_unstable_by_key(|range| (range.label, range.insts.first()));
    }
}

fn inst_range(first: usize, last: usize) -> InstRange {
    InstRange::new(first as u32, last as u32 + 1)
}

/// Where a debugger can read the live `value`, if anywhere.
fn locate(sources: Whereabouts<'_>, registers: &RegisterLookup, value: Value) -> Option<Location> {
    let Whereabouts { machine, code, slots, .. } = sources;
    match registers.get(value) {
        Some(binding) => Some(Location::Reg(binding.reg)),
        None if code.is_constant(value) => Some(Location::Constant(value)),
        None => Some(slots.locate(Place::Slot(value))).filter(|&slot| {
            slot != Location::None && machine.slot_suits(Role::Snapshot, code.values[value].ty)
        }),
    }
}
