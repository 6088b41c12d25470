//! Finding which of several places overlap.

use crate::array::Array;
use crate::kernel::cells::{Cells, Extent};
use crate::kernel::fault::Fault;
use crate::kernel::input::{Input, NONE, Place};

#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    round: u64,
    writer: u32,
}

/// Places that are written at once, each by a writer that is known by a number.
#[derive(Debug, Default)]
pub struct Writes {
    cells: Array<Mark>,
    /// Marks of earlier rounds count for nothing, which saves clearing them.
    round: u64,
}

impl Writes {
    pub fn reset(&mut self, cells: &Cells) {
        self.cells.reset(cells.count, Mark { round: 0, writer: 0 });
        self.round = 0;
    }

    #[inline]
    pub fn clear(&mut self) {
        self.round = self.round.strict_add(1);
    }

    /// Notes a write to `size` bytes of `place`.
    pub fn add(
        &mut self,
        input: &Input,
        cells: &Cells,
        place: Place,
        size: u32,
        writer: u32,
    ) -> Result<(), Fault> {
        if place.is_storage() {
            self.mark(cells, cells.extent(input, place, size)?, writer);
            self.mark(cells, cells.rest(place), writer);
        }
        Ok(())
    }

    fn mark(&mut self, cells: &Cells, extent: Extent, writer: u32) {
        for index in 0..extent.len {
            self.cells[cells.cell(extent, index)] = Mark { round: self.round, writer };
        }
    }

    /// A writer other than `exempt` that reaches `size` bytes of `place`, or `NONE`.
    pub fn writer(
        &self,
        input: &Input,
        cells: &Cells,
        place: Place,
        size: u32,
        exempt: u32,
    ) -> Result<u32, Fault> {
        let mut found = NONE;
        if place.is_storage() {
            let extent = cells.extent(input, place, size)?;
            for index in 0..extent.len {
                let mark = self.cells[cells.cell(extent, index)];
                if found == NONE && mark.round == self.round && mark.writer != exempt {
                    found = mark.writer;
                }
            }
        }
        Ok(found)
    }
}
