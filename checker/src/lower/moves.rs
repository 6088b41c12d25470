//! Moves.

use super::locations::ConstantUse;
use super::{Checked, Pass, require};
use crate::program::Op;
use crate::{CheckError, ErrorKind, Site};
use regproof_lir::{Class, Function, Inst, Location, Move, Point};

impl<F: Function> Pass<'_, F> {
    /// Checks and emits the moves at `point`.
    #[inline]
    pub(super) fn moves(&mut self, point: Point) -> Checked {
        let mut number = 0;
        for group in self.allocation.groups(point) {
            let first = self.program.ops.len();
            for step in group {
                let site = Site::Move(point, number);
                let class = self.move_ends(step, site)?;
                let size = self.move_size(step, class, site)?;
                self.slot_fits(step.from, size, site)?;
                self.slot_fits(step.to, size, site)?;
                let grouped = self.program.ops.len() > first;
                self.emit(Op::Move { from: step.from, to: step.to, size, grouped }, site);
                number += 1;
            }
            if group.len() > 1 {
                self.group_disjoint(point, group, first, number - group.len() as u32)?;
            }
        }
        Ok(())
    }

    /// Part of `move_ends`, for the moves before `inst`, the first instruction of an entry. That
    /// instruction may emit nothing, and only name what the caller has put in place already.
    pub(super) fn arguments_intact(&mut self, inst: Inst) -> Checked {
        let point = Point::Before(inst);
        let moves = self.allocation.moves(point);
        if moves.is_empty() {
            return Ok(());
        }
        self.scratch.writes.clear();
        for (operand, &at) in self.function.operands(inst).zip(self.allocation.locations(inst)) {
            if let Some(value) = operand.value().filter(|_| operand.role().is_output()) {
                self.scratch.writes.push(at, self.program.facts(value).ty.size, 0);
            }
        }
        // `writes_disjoint` has passed, so this only sorts the slots.
        self.scratch.writes.collision(self.machine);
        for (step, number) in moves.iter().zip(0..) {
            let site = Site::Move(point, number);
            let reg = step.to.reg().or(step.from.reg());
            let size = self.move_size(step, reg.map(|reg| self.machine.reg_class(reg)), site)?;
            let destroys = matches!(step.to, Location::Arg(_))
                || self.scratch.writes.overlapping(self.machine, step.to, size).next().is_some();
            require!(!destroys, MoveBeforeArguments, site, at(step.to));
        }
        Ok(())
    }

    /// Returns the class of the move's registers, if it has any.
    #[inline]
    fn move_ends(&mut self, step: &Move, site: Site) -> Checked<Option<Class>> {
        let class = self.move_end(step.to, site)?;
        if let Location::Constant(value) = step.from {
            require!(class.is_some(), MoveEnds, site, at(step.to));
            self.scratch.constants.push(ConstantUse { value, class, site });
            return Ok(class);
        }
        let from = self.move_end(step.from, site)?;
        require!(from.zip(class).is_none_or(|(a, b)| a == b), MoveEnds, site, at(step.to));
        Ok(class.or(from))
    }

    #[inline]
    fn move_end(&self, at: Location, site: Site) -> Checked<Option<Class>> {
        let reg = at.reg().filter(|&reg| self.movable.contains(reg));
        require!(reg.is_some() || at.is_memory(), MoveEnds, site, at(at));
        Ok(reg.map(|reg| self.machine.reg_class(reg)))
    }

    /// Returns the size, which is a power of two.
    #[inline]
    fn move_size(&self, step: &Move, class: Option<Class>, site: Site) -> Checked<u16> {
        let machine = self.machine;
        let size = match (class, step.size) {
            (Some(class), None) => Some(machine.class_size(class)),
            (_, Some(_)) if matches!(step.from, Location::Constant(_)) => None,
            (Some(class), size) => size.filter(|size| {
                *size == machine.class_size(class) || machine.widths(class).contains(size)
            }),
            (None, size) => size.filter(|size| machine.stack_moves().contains(size)),
        };
        size.filter(|&size| size != 0).ok_or_else(|| CheckError::new(ErrorKind::MoveSize, site))
    }

    /// The ops of `group` start at `first_op`, and its first move is number `first` of `point`.
    fn group_disjoint(
        &mut self,
        point: Point,
        group: &[Move],
        first_op: usize,
        first: u32,
    ) -> Checked {
        let writes = &mut self.scratch.writes;
        writes.clear();
        for (op, number) in self.program.ops[first_op..].iter().zip(0..) {
            if let Op::Move { to, size, .. } = *op {
                writes.push(to, size, number);
            }
        }
        writes.collision(self.machine).map_or(Ok(()), |(earlier, later)| {
            let error = CheckError::new(ErrorKind::GroupOverlap, Site::Move(point, first + later));
            Err(error.at(group[later as usize].to).against(Site::Move(point, first + earlier)))
        })
    }
}
