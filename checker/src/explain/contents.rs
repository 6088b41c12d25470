//! Names what a location holds at some time of a trace.

use super::item_of;
use super::trace::{State, Trace};
use crate::Contents;
use crate::kernel::fault::Part;
use crate::kernel::input::{Area, Place};
use crate::kernel::program::{Cause, Kind};
use regproof_lir::Value;

impl Trace<'_> {
    /// How much of `value` the `size` bytes of `place` hold, if any.
    pub fn share(&self, state: &State, value: Value, place: Place, size: u32) -> Option<Contents> {
        let (input, kernel) = (self.explainer.input, self.explainer.kernel);
        if place.area == Area::Constant {
            return (place.index as usize == value.index()).then_some(Contents::Value(value));
        }
        let (cells, own) = (kernel.cells(), kernel.values()[value.index() as u32]);
        let there = cells.extent(input, place, size).ok()?;
        let traced = input.values[value.index() as u32].ty.traced;
        // The other lanes are extensions, which a place may hold without any of the value.
        let count = |traced| {
            let granules = (0..own.len.min(there.len)).step_by(cells.lanes as usize);
            let has =
                |&at: &u32| state.has(cells.cell(there, at), state.at(own.at(at)).token, traced);
            granules.filter(has).count() as u32 * cells.lanes
        };
        match (count(traced), count(false)) {
            (_, 0) => None,
            (fresh, _) if fresh == own.len => Some(Contents::Value(value)),
            (_, all) if all == own.len => Some(Contents::Stale(value)),
            _ => Some(Contents::Part(value)),
        }
    }

    /// What the `size` bytes of `place` hold, going by its `cell`.
    pub fn contents(&self, state: &State, cell: u32, place: Place, size: u32) -> Contents {
        let (explainer, bits) = (self.explainer, state.at(cell));
        let (kernel, maker) = (explainer.kernel, self.program.ops[bits.maker]);
        if place.area == Area::Constant {
            return Contents::Value(Value::new(place.index));
        } else if bits.token == 0 {
            return Contents::Nothing;
        } else if bits.token == state.at(kernel.cells().zero.first).token {
            return Contents::Zero;
        } else if maker.kind != Kind::Fresh {
            let is_clobber = maker.cause == Cause::Clobber;
            return if is_clobber { Contents::Clobbered } else { Contents::Garbage };
        }
        // Of a value and its copies, the one that was assigned last is the one that the code has in mind.
        let owners = kernel.values().0.iter().zip(0..).filter_map(|(extent, value)| {
            let mut own = (0..extent.len).map(|at| state.at(extent.at(at)));
            Some((own.find(|it| it.token == bits.token)?.written, Value::new(value)))
        });
        match (owners.max(), explainer.subject(item_of(maker)).0) {
            (Some((_, value)), _) => {
                self.share(state, value, place, size).unwrap_or(Contents::Part(value))
            }
            (None, Some(value)) => Contents::Earlier(value),
            (None, None) if maker.part == Part::Function => Contents::Callers,
            (None, None) => Contents::Garbage,
        }
    }
}
