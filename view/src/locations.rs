//! The locations that the page has lanes for.

use crate::sheet::{Row, Sheet};
use regproof_lir::{Location, Move};
use std::collections::BTreeSet;

/// The locations that an allocation names, in order: registers, slots, constants.
pub struct Locations(pub Vec<Location>);

impl Locations {
    pub fn new(sheet: &Sheet) -> Self {
        let allocation = &sheet.allocation;
        let mut all: BTreeSet<_> = allocation.label_ranges().iter().map(|it| it.location).collect();
        for &row in &sheet.rows {
            for step in sheet.moves(row) {
                all.extend([source(sheet, step), step.to]);
                all.extend(sheet.remake_inputs(step).into_iter().map(|(_, location)| location));
            }
            if let Row::Inst(inst) = row {
                all.extend(allocation.locations(inst));
                all.extend(
                    allocation.roots(inst).iter().flat_map(|root| [root.location, root.base]),
                );
            }
        }
        all.remove(&Location::None);
        Self(all.into_iter().collect())
    }

    pub fn find(&self, location: Location) -> Option<usize> {
        self.0.binary_search(&location).ok()
    }
}

/// The lane that `step` starts from. For a remake it is that of the constants.
pub fn source(sheet: &Sheet, step: &Move) -> Location {
    sheet.made_by(step).map_or(step.from, Location::Constant)
}
