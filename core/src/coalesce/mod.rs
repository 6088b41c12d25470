//! Coalescing after allocation, which runs only on request: removes copies by renaming registers.
//! No spill changes.
//!
//! An algorithm that decides in one pass cannot know which register a later join or call will want.
//! So `survey` cuts the finished code into `webs`, each of which must keep to one register, and the
//! copies are then taken from the hottest down. If `merge` can bring the webs at both ends of one
//! into the same register, they become one web, and the copy goes.

mod merge;
mod occupancy;
mod survey;
mod webs;

use crate::code::Input;
use crate::frequency::Frequencies;
use crate::plan::{Place, Plan};
use crate::resolve::Schedule;
use crate::spill_stores::SpillStores;
use merge::Merger;
use regproof_lir::RegSet;
use survey::Survey;

#[derive(Default)]
pub(crate) struct Coalescer {
    survey: Survey,
    scratch: merge::Scratch,
}

impl Coalescer {
    /// Renames the registers in `plan` and `schedule`. A copy that goes becomes one from a register
    /// to itself.
    pub fn run(
        &mut self,
        input: Input<'_>,
        frequencies: &Frequencies,
        stores: &SpillStores,
        plan: &mut Plan,
        schedule: &mut Schedule,
    ) {
        let Input { machine, code, .. } = input;
        let copies =
            schedule.transfers.values().filter(|it| it.from.reg().and(it.to.reg()).is_some());
        let classes = copies.map(|it| machine.allocatable(machine.type_class(it.ty)));
        self.survey.copied = classes.fold(RegSet::EMPTY, |all, regs| all | regs);
        // After a second return, a register has what it had at the first, which no web shows.
        if self.survey.copied.is_empty()
            || !machine.overlapping().is_empty()
            || !code.returns_twice.is_empty()
        {
            return;
        }
        self.survey.run(input, frequencies, plan, schedule);
        let Survey { webs, occupancy, copies, transfers, .. } = &mut self.survey;
        let mut merger = Merger::new(machine, webs, occupancy, &mut self.scratch);
        // To use another callee-saved register would cost more than the copy.
        let unused_saved = code.unused_saved(machine) - merger.used;
        copies.sort_by(|a, b| b.frequency.total_cmp(&a.frequency));
        for copy in &*copies {
            let regs = code.allocatable(machine, schedule.infos[copy.id].value) - unused_saved;
            merger.try_merge(transfers[copy.id].map(|segment| segment.unwrap()), regs);
        }
        let used = merger.used;
        self.rename(used, plan, schedule);
        self.rename_bindings(stores, plan);
    }

    /// `used` has the registers of all the webs.
    fn rename(&mut self, used: RegSet, plan: &mut Plan, schedule: &mut Schedule) {
        let Survey { webs, occupancy, operands, transfers, remakes, parallel, .. } =
            &mut self.survey;
        webs.settle();
        for (place, segment) in plan.operands.values_mut().zip(operands.values()) {
            *place = segment.map(|it| Place::Reg(webs.reg(it))).unwrap_or(*place);
        }
        for (transfer, ends) in schedule.transfers.values_mut().zip(transfers.values()) {
            for (end, segment) in [&mut transfer.from, &mut transfer.to].into_iter().zip(ends) {
                *end = segment.map(|it| webs.reg(it).into()).unwrap_or(*end);
            }
        }
        for &(remake, input, segment) in &*remakes {
            plan.remakes[remake].1[input] = webs.reg(segment);
        }
        for &(id, written_at) in &*parallel {
            schedule.parallel[id].live = occupancy.taken(used, written_at..written_at + 1);
        }
    }

    /// A register that no code reads again may have gone to another web. Its value is then known
    /// only by its slot.
    fn rename_bindings(&mut self, stores: &SpillStores, plan: &mut Plan) {
        let Survey { webs, bindings, .. } = &self.survey;
        for state in &mut plan.register_states {
            let (all, mut kept) = (state.bindings.range(), 0);
            for at in all.clone() {
                let (mut binding, held) = (plan.bindings[at], bindings[at]);
                if let Some(segment) =
                    held.segment.expand().filter(|&it| webs.range(it).end > held.position)
                {
                    binding.reg = webs.reg(segment);
                    plan.bindings[all.start + kept] = binding;
                    kept += 1;
                } else if binding.is_dirty && !stores.is_at_definition(binding.value) {
                    plan.unstored.insert(binding.value);
                }
            }
            state.bindings = state.bindings.with_len(kept);
        }
    }
}
