//! The moves that take each edge from the state at its source to the state at its target.

use crate::intervals::Intervals;
use crate::plan::{Place, Plan, Resident, Shift, Site};
use crate::util::{Span, refill};
use regproof_lir::{RegSet, Value};

/// The registers' contents at the two ends of each block.
#[derive(Default)]
pub(crate) struct Borders {
    /// By node, in `residents`. A block that goes on from its one predecessor has no entry, and
    /// that edge needs no moves.
    entries: Vec<Option<Span>>,
    exits: Vec<Span>,
    residents: Vec<Resident>,
}

impl Borders {
    pub fn reset(&mut self, nodes: usize) {
        refill(&mut self.entries, nodes, None);
        refill(&mut self.exits, nodes, Span::default());
        self.residents.clear();
    }

    #[inline]
    pub fn entry(&self, node: usize) -> Option<&[Resident]> {
        Some(&self.residents[self.entries[node]?.range()])
    }

    #[inline]
    pub fn exit(&self, node: usize) -> &[Resident] {
        &self.residents[self.exits[node].range()]
    }

    #[inline]
    pub fn set_entry(&mut self, node: usize, residents: impl Iterator<Item = Resident>) {
        self.entries[node] = Some(self.record(residents));
    }

    #[inline]
    pub fn set_exit(&mut self, node: usize, residents: impl Iterator<Item = Resident>) {
        self.exits[node] = self.record(residents);
    }

    #[inline]
    fn record(&mut self, residents: impl Iterator<Item = Resident>) -> Span {
        let start = self.residents.len();
        residents.for_each(|resident| self.residents.push(resident));
        Span::new(start, self.residents.len())
    }
}

/// Plans the moves of edge `number`.
#[inline]
pub(crate) fn resolve(intervals: &Intervals, borders: &Borders, number: usize, plan: &mut Plan) {
    let Intervals { flow, code, .. } = intervals;
    let (source, target) = (flow.edges[number].from as usize, flow.edges[number].to as usize);
    let Some(entry) = borders.entry(target) else { return };
    let exit = borders.exit(source);
    let (phis, first) = (code.phis(target), plan.shifts.len());
    let shift = |value: Value, to: Place| {
        let held = exit.iter().find(|resident| resident.value == value);
        Shift::new(value, held.map(|held| (held.reg, held.is_dirty)), code.is_constant(value), to)
    };
    // The registers at the source whose values need no store.
    let mut carried = RegSet::EMPTY;
    // Most values stay where they are, and both lists tend to be in the order of the registers.
    let mut rest = exit;
    for resident in entry {
        let value = if phis.is_empty() {
            resident.value
        } else {
            code.before_phis(number, target, resident.value)
        };
        while let [passed, later @ ..] = rest
            && passed.reg < resident.reg
        {
            rest = later;
        }
        let mut from = resident.reg;
        if rest.first().is_none_or(|same| (same.reg, same.value) != (resident.reg, value)) {
            let shift = shift(value, Place::Reg(resident.reg));
            plan.shifts.extend((shift.from != shift.to).then_some(shift));
            let Place::Reg(source) = shift.from else { continue };
            from = source;
        }
        if resident.is_dirty && code.values[resident.value.index()].node as usize != target {
            carried.insert(from);
        }
    }
    for resident in exit {
        if resident.is_dirty
            && !carried.contains(resident.reg)
            && intervals.may_be_live_in(target, resident.value)
        {
            plan.shifts.push(shift(resident.value, Place::Home(resident.value)));
        }
    }
    for (&phi, &input) in phis.iter().zip(code.phi_inputs(number)) {
        if plan.first_place[phi.index()] == Place::Home(phi) {
            plan.shifts.push(shift(input, Place::Home(phi)));
        }
    }
    if plan.shifts.len() > first {
        plan.end_group(
            Site::Edge(number as u32),
            entry.iter().map(|resident| resident.reg).collect(),
        );
    }
}
