//! From a plan to an allocation. Every algorithm ends here.

mod maps;
mod prune;
mod schedule;
mod slots;
mod stores;
mod unreachable;
mod write;

use crate::intervals::Intervals;
use crate::moves::Resolver;
use crate::plan::Plan;
use crate::{Allocated, Error};
use regproof_lir::constraints::Solver;
use regproof_lir::{Function, Machine};

/// Leaves room for emergency slots below 4 GiB.
const MAX_FRAME: u64 = 1 << 31;

#[derive(Default)]
pub(crate) struct Finisher {
    slots: slots::Slots,
    stores: stores::Stores,
    maps: maps::Maps,
    schedule: schedule::Schedule,
    pruner: prune::Pruner,
    resolver: Resolver,
}

impl Finisher {
    pub fn run(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        (intervals, plan, prunes): (&Intervals, &mut Plan, bool),
        solver: &mut Solver,
        result: &mut Allocated,
    ) -> Result<(), Error> {
        let Self { slots, stores, maps, schedule, pruner, resolver } = self;
        result.allocation.clear();
        let live = slots.assign(machine, intervals, plan);
        let dead =
            unreachable::allocate(machine, function, intervals, solver, &mut result.allocation)?;
        if live.0.max(dead.0) > MAX_FRAME {
            return Err(Error::FrameTooLarge);
        }
        result.allocation.set_frame_size(live.0.max(dead.0) as u32);
        result.frame_align = live.1.max(dead.1);
        result.outgoing_size = intervals.code.outgoing_size;
        stores.place(intervals, plan, slots);

        let mut writer = write::Writer::new(machine, intervals, result);
        writer.locations(function.num_insts(), plan, slots);
        let allocation = &mut writer.result.allocation;
        maps.write(maps::Sources { machine, intervals, plan, slots, stores }, function, allocation);
        schedule.build(intervals, plan, slots, stores);

        if prunes {
            let sources =
                prune::Sources { machine, intervals, allocation, places: &plan.places, slots };
            pruner.run(sources, schedule, &mut plan.groups);
        }
        writer.moves(schedule, &plan.groups, resolver);
        Ok(())
    }
}
