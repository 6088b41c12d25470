//! The moves that take each edge from the state at its source to the state at its target.

use super::Ends;
use super::registers::Registers;
use crate::intervals::Intervals;
use crate::plan::{Place, Plan, Resident, Site};
use regproof_lir::RegSet;

pub(super) fn resolve(
    intervals: &Intervals,
    ends: &[Ends],
    residents: &[Resident],
    registers: &mut Registers,
    plan: &mut Plan,
) {
    let Intervals { flow, code, liveness, .. } = intervals;
    for (number, edge) in flow.edges.iter().enumerate() {
        let target = edge.to as usize;
        let Some(entry) = ends[target].entry else { continue };
        let exit = &residents[ends[edge.from as usize].exit.range()];
        registers.restore(exit);
        // The registers at the target, and those at the source whose values need no store.
        let (mut live, mut carried) = (RegSet::EMPTY, RegSet::EMPTY);
        for resident in &residents[entry.range()] {
            let is_phi = code.values[resident.value.index()].node as usize == target;
            let shift = registers
                .shift(code.before_phis(number, target, resident.value), Place::Reg(resident.reg));
            live.insert(resident.reg);
            if shift.from != shift.to {
                plan.shifts.push(shift);
            }
            if let (Place::Reg(reg), true) = (shift.from, resident.is_dirty && !is_phi) {
                carried.insert(reg);
            }
        }
        for resident in exit {
            if resident.is_dirty
                && !carried.contains(resident.reg)
                && liveness.is_live_in(code, target, resident.value)
            {
                plan.shifts.extend(registers.store(resident.value));
            }
        }
        for (&phi, &input) in code.phis(target).iter().zip(code.phi_inputs(number)) {
            if plan.first_place[phi.index()] == Place::Home(phi) {
                plan.shifts.push(registers.shift(input, Place::Home(phi)));
            }
        }
        plan.end_group(Site::Edge(number as u32), live);
    }
}
