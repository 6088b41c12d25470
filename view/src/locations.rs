//! The locations that the page has lanes for.

use crate::sheet::{Row, Sheet};
use regproof_lir::Location;
use std::collections::BTreeSet;

/// The locations that an allocation names, in order: registers, slots, constants.
pub struct Locations(pub Vec<Location>);

impl Locations {
    pub fn new(sheet: &Sheet) -> Self {
        let allocation = &sheet.allocation;
        let mut all: BTreeSet<_> = allocation.label_ranges().iter().map(|it| it.location).collect();
        for &row in &sheet.rows {
            all.extend(sheet.moves(row).iter().flat_map(|step| [step.from, step.to]));
            if let Row::Inst(inst) = row {
                all.extend(allocation.locations(inst));
                all.extend(allocation.roots(inst).iter().map(|root| root.location));
            }
        }
        all.remove(&Location::None);
        Self(all.into_iter().collect())
    }

    pub fn find(&self, location: Location) -> Option<usize> {
        self.0.binary_search(&location).ok()
    }
}
