//! The allocation's moves, and which of them become pushes. None of this code changes the flags.

use super::Line;
use super::frame::{PUSHED, outgoing};
use super::function::{Emitted, Emitter};
use super::operand::Arg;
use crate::x64::{self, Asm, Source, Transfer, X64Reg};
use iced_x86::Code;
use regproof_lir::{Inst, Location, Move, Place, Point, Policy};

/// Finding pushes takes time in proportion to this times the number of moves.
const MOST_PUSHES: u16 = 64;

impl Emitter<'_, '_> {
    pub fn moves_before(&mut self, at: usize) -> Emitted {
        let point = Point::Before(Inst::new(at as u32));
        let moves = self.allocation.moves(point);
        self.area = outgoing(self.routine, Some(at), moves);
        let pushes = if self.area > 0 { self.plan_pushes(at, point) } else { Vec::new() };
        self.moves_and_pushes(point, &pushes)?;
        if outgoing(self.routine, Some(at), &[]) == 0 {
            self.release();
        }
        Ok(())
    }

    pub fn moves_on_edge(&mut self, point: Point) -> Emitted {
        self.area = outgoing(self.routine, None, self.allocation.moves(point));
        self.moves_and_pushes(point, &[])?;
        self.release();
        Ok(())
    }

    /// `pushes` is as [`plan_pushes`](Self::plan_pushes) gives it.
    fn moves_and_pushes(&mut self, point: Point, pushes: &[Push]) -> Emitted {
        let (allocation, mut position) = (self.allocation, 0);
        let moves = allocation.moves(point);
        if !moves.is_empty() {
            self.note(Line::Moves);
        }
        self.below = self.area - PUSHED * pushes.len() as i32;
        self.out.asm.reserve(self.below);
        let fault = |position: usize, why| match point {
            Point::Before(inst) => (Place::Move(inst, position as u32), why),
            Point::Edge(block, edge) => (Place::Edge(block, edge), why),
            _ => (Place::Function, why),
        };
        for group in allocation.groups(point).chain([&[][..]]) {
            for push in pushes.iter().rev().filter(|push| push.before == position) {
                self.push(moves[push.store]).map_err(|why| fault(push.store, why))?;
            }
            if pushes.iter().all(|push| push.store != position) {
                let steps = group.iter().map(|&step| self.transfer(step));
                let steps =
                    steps.collect::<Result<Vec<_>, _>>().map_err(|why| fault(position, why))?;
                match exchanged(group, &steps) {
                    Some((a, b)) => self.out.asm.exchange(a, b, self.below),
                    None => self.out.asm.transfer_group(&steps, self.below),
                }
            }
            self.encoded(fault(position, String::new()).0)?;
            position += group.len();
        }
        Ok(())
    }

    fn size(&self, step: Move) -> Option<u16> {
        let machine = self.out.machine;
        if let Location::Constant(value) = step.from {
            return self.constants.get(&value).map(|(kind, _)| kind.size());
        }
        let reg =
            step.from.reg().or(step.to.reg()).filter(|reg| reg.index() < machine.regs().len());
        let size = step.size.or(reg.map(|reg| machine.class_size(machine.reg_class(reg))));
        size.filter(|&size| size.is_power_of_two() && size <= 16)
    }

    fn transfer(&self, step: Move) -> Result<Transfer, String> {
        let size = self.size(step).ok_or("this move has no size that x86-64 can move")?;
        Ok(Transfer::new(self.source(step.from, size)?, self.place(step.to, size)?, size))
    }

    fn push(&mut self, step: Move) -> Result<(), String> {
        let Transfer { from, size, .. } = self.transfer(step)?;
        let asm = &mut self.out.asm;
        match from {
            Source::Place(x64::Place::Reg(reg @ X64Reg::Gpr { .. })) => {
                asm.op1(Code::Push_r64, Arg::Reg(reg.low(8)));
            }
            Source::Place(x64::Place::Stack(offset)) => {
                asm.op1(Code::Push_rm64, Arg::Mem(Asm::stack(offset)))
            }
            _ => {
                asm.reserve(PUSHED);
                asm.transfer(Transfer::new(from, x64::Place::Stack(0), size), self.below + PUSHED);
            }
        }
        self.below += PUSHED;
        Ok(())
    }

    /// The pushes for `out[0]`, `out[8]` and so on, for as long as they can run from the highest
    /// down, each at a time when its source still has what its store would have read.
    fn plan_pushes(&self, at: usize, point: Point) -> Vec<Push> {
        let (moves, mut pushes) = (self.allocation.moves(point), Vec::new());
        let plain = self
            .allocation
            .groups(point)
            .all(|group| matches!(group, [step] if !matches!(step.from, Location::Out(_))));
        let mut before = moves.len();
        for offset in (0..MOST_PUSHES).map(|slot| slot * PUSHED as u16).filter(|_| plain) {
            let Some(store) = self.sole_store(at, moves, offset) else { break };
            let source = (moves[store].from, self.size(moves[store]));
            let overwrites =
                |at: &usize| self.overlap((moves[*at].to, self.size(moves[*at])), source);
            before = (store..before).find(overwrites).unwrap_or(before);
            if (before..store).any(|at| overwrites(&at)) {
                break;
            }
            pushes.push(Push { store, before });
        }
        pushes
    }

    /// The only move that writes the 8 bytes at `out[offset]`, if it carries the argument there.
    fn sole_store(&self, at: usize, moves: &[Move], offset: u16) -> Option<usize> {
        let mut arguments = self.routine.steps[at].inst.values();
        let argument = arguments.find(|term| term.operand.policy() == Policy::Out(offset))?;
        let slot = (Location::Out(offset), Some(PUSHED as u16));
        let mut stores =
            (0..moves.len()).filter(|&at| self.overlap((moves[at].to, self.size(moves[at])), slot));
        let store = stores.next().filter(|_| stores.next().is_none())?;
        let carries = (argument.kind.size()..=PUSHED as u16).contains(&self.size(moves[store])?);
        (carries && moves[store].to == slot.0).then_some(store)
    }

    fn overlap(
        &self,
        (a, a_size): (Location, Option<u16>),
        (b, b_size): (Location, Option<u16>),
    ) -> bool {
        let (a_start, b_start) = match (a, b) {
            (Location::Reg(a), Location::Reg(b)) => {
                return self.out.map.get(a).is_some() && self.out.machine.overlaps(a).contains(b);
            }
            (Location::Slot(a), Location::Slot(b)) => (u64::from(a), u64::from(b)),
            (Location::Arg(a), Location::Arg(b)) | (Location::Out(a), Location::Out(b)) => {
                (a.into(), b.into())
            }
            _ => return false,
        };
        let end = |start, size: Option<u16>| start + u64::from(size.unwrap_or(1));
        a_start < end(b_start, b_size) && b_start < end(a_start, a_size)
    }
}

/// The two registers, if `group`, whose moves are `steps`, is an exchange that `xchg` can do.
fn exchanged(group: &[Move], steps: &[Transfer]) -> Option<(X64Reg, X64Reg)> {
    let (from, to) = group.first()?.from.reg().zip(group[0].to.reg())?;
    match (steps[0].from, steps[0].to) {
        (Source::Place(x64::Place::Reg(a)), x64::Place::Reg(b)) => {
            let is_general = a.size() == b.size() && !matches!(a, X64Reg::Xmm(_));
            (is_general && group == Move::exchange(from, to)).then_some((a, b))
        }
        _ => None,
    }
}

/// A store of an outgoing argument that is done by a push. Both are positions among the moves.
struct Push {
    store: usize,
    /// The move that it runs just before.
    before: usize,
}
