//! Splits a bundle for which no one register is vacant into pieces that fit, all at once.
//!
//! 1. `cut` divides the bundle into *segments* at its blocks, uses and definitions.
//! 2. `region` chooses the segments that are worth a register and can have one. The region ends
//!    before calls and crowded stretches, and starts again at a use or before a loop.
//! 3. `colour` joins the region's segments into pieces, and gives those registers.

mod colour;
mod cut;
mod region;
mod splitter;

pub(super) use splitter::{Placement, Splitter};

use super::assignment::Assignment;
use super::bundles::BundleId;
use super::palette::Colours;
use crate::collections::Span;

impl Splitter {
    /// Finds pieces for `bundle` in what is vacant of `colours`. Unless it may go `across_blocks`,
    /// the bundle is in memory between blocks.
    pub fn split(
        &mut self,
        assignment: &Assignment<'_>,
        bundle: BundleId,
        colours: Colours,
        across_blocks: bool,
    ) -> Placement {
        let (first_piece, first_conflict) = (self.pieces.len(), self.conflicts.len());
        self.cut(assignment, bundle, colours, across_blocks);
        self.shared.reset(self.segments.len());
        if across_blocks {
            self.link(assignment);
            self.add_affinities(assignment, bundle);
        }
        self.choose_region();
        let cost = self.cost_of_spills(assignment, colours) + self.colour();
        let pieces = Some(Span::new(first_piece, self.pieces.len()));
        Placement { cost, pieces, conflicts: Span::new(first_conflict, self.conflicts.len()) }
    }
}
