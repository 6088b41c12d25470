//! Reading moves, remakes and exchanges.

use super::cursor::Parsed;
use super::function::{Reader, Stage};
use crate::{Inst, Location, Move, Place, Point};
use alloc::vec::Vec;

impl Reader<'_> {
    /// Reads what follows the word `move`.
    pub fn move_group(&mut self, start: usize) -> Parsed<()> {
        let (inst, earlier) = self.begin_group(start)?;
        self.list(|this| {
            let (start, from) = (this.cursor.at(), this.source()?);
            if !this.cursor.eat_symbol("->") {
                return Err(this.cursor.expected("`->`"));
            }
            let mut step = Move::new(from, this.location()?);
            if this.cursor.eat_word("size") {
                step = step.sized(this.cursor.number("a size in bytes")?);
            }
            this.mark(Place::Move(inst, earlier + this.group.len() as u32), start);
            this.group.push(step);
            Ok(())
        })?;
        self.end_group(inst);
        Ok(())
    }

    /// Reads what follows the word `exchange`.
    pub fn exchange(&mut self, start: usize) -> Parsed<()> {
        let (inst, earlier) = self.begin_group(start)?;
        let (start, first) = (self.cursor.at(), self.reg()?);
        self.cursor.expect(b',')?;
        let second = self.reg()?;
        self.group.extend(Move::exchange(first, second));
        (earlier..earlier + 2).for_each(|half| self.mark(Place::Move(inst, half), start));
        self.end_group(inst);
        Ok(())
    }

    /// Returns the instruction that the group goes before, and how many moves that has so far.
    fn begin_group(&mut self, start: usize) -> Parsed<(Inst, u32)> {
        self.require_frame(start, "moves")?;
        self.enter(Stage::Moves(start))?;
        self.group.clear();
        let inst = self.next_inst();
        let earlier = self.allocation.as_ref().map_or(0, |a| a.moves(Point::Before(inst)).len());
        Ok((inst, earlier as u32))
    }

    fn end_group(&mut self, inst: Inst) {
        if let Some(allocation) = &mut self.allocation {
            allocation.push_group(Point::Before(inst), &self.group);
        }
    }

    /// Reads a location, or a remake: `#vN(LOCATION, ...)`.
    #[inline]
    fn source(&mut self) -> Parsed<Location> {
        match self.location()? {
            Location::Constant(value) if self.cursor.eat(b'(') => {
                let mut inputs = Vec::new();
                self.rest_of_list(|this| this.location().map(|at| inputs.push(at)))?;
                Ok(self.allocation.get_or_insert_default().add_remake(value, inputs))
            }
            location => Ok(location),
        }
    }
}
