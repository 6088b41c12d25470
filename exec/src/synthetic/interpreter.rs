//! The interpreter of the allocated function, for any machine on any host.
//!
//! It turns each op into a few steps on one row of bytes, where the register file comes first.

use super::Engine;
use super::layout::Layout;
use super::plan::{Area, CALLERS_MARK, Cell, Move, Op, Plan};
use super::registers::Span;
use super::tape::{Player, Tape};
use crate::{Error, Stopped};
use regproof_lir::{ByteOrder, Class, Machine, Reg, Rest};

/// What a step does to its bytes.
#[derive(Clone, Copy, Debug)]
enum Action {
    /// Copies them from this offset.
    Copy(u32),
    Reverse,
    Fill(u8),
    Mark,
    /// Fills them with the class's extension of the byte at this offset.
    Extend(Class, u32),
}

pub struct Interpreter<'a> {
    plan: &'a Plan,
    steps: Vec<(Span, Action)>,
    /// Where each segment's steps start, and the last one's end.
    starts: Vec<usize>,
    player: Player,
    state: Vec<u8>,
    checkpoints: Vec<u8>,
}

impl<'a> Interpreter<'a> {
    pub fn new(
        machine: &Machine,
        plan: &'a Plan,
        layout: &Layout,
        order: ByteOrder,
        initial: &[u8],
    ) -> Self {
        let steps = Vec::with_capacity(plan.ops.len());
        let mut translator = Translator { machine, plan, layout, order, steps };
        let mut starts = vec![0];
        for segment in &plan.segments {
            plan.groups(segment).for_each(|group| translator.group(group));
            starts.push(translator.steps.len());
        }
        let (steps, player, state) = (translator.steps, Player::new(layout), initial.to_vec());
        Self { plan, steps, starts, player, state, checkpoints: Vec::new() }
    }
}

struct Translator<'a> {
    machine: &'a Machine,
    plan: &'a Plan,
    layout: &'a Layout,
    order: ByteOrder,
    steps: Vec<(Span, Action)>,
}

fn span(start: u32, size: impl Into<u32>) -> Span {
    start..start + size.into()
}

impl<'a> Translator<'a> {
    fn group(&mut self, group: &[Op]) {
        let (file, buffer) = (self.plan.file.len, self.layout.start(Area::JumpBuffer));
        let step = match &group[0] {
            Op::Move(_) => return self.moves(group),
            Op::Destroy(bytes) => (bytes.clone(), Action::Fill(self.plan.poison)),
            Op::Mark(bytes) => (bytes.clone(), Action::Mark),
            Op::SaveRegisters => (span(buffer, file), Action::Copy(0)),
            Op::RestoreRegisters => (0..file, Action::Copy(buffer)),
        };
        self.steps.push(step);
    }

    fn pieces(&self, cell: Cell, size: u16) -> impl Iterator<Item = Span> + use<'a> {
        self.layout.pieces(&self.plan.file, cell, size)
    }

    fn moves(&mut self, group: &[Op]) {
        let moves = group.iter().filter_map(Op::as_move);
        let in_one_piece =
            |cell, size| self.pieces(cell, size).next().filter(|it| it.len() == size.into());
        if let [Op::Move(step)] = group
            && let Some(from) = in_one_piece(step.from, step.size)
            && let Some(to) = in_one_piece(step.to, step.size)
        {
            self.steps.push((to.clone(), Action::Copy(from.start)));
            self.reorder(step, to);
        } else {
            let mut next = self.layout.scratch;
            for step in moves.clone() {
                for from in self.pieces(step.from, step.size) {
                    self.steps.push((span(next, from.len() as u32), Action::Copy(from.start)));
                    next += from.len() as u32;
                }
                self.reorder(step, next - u32::from(step.size)..next);
            }
            next = self.layout.scratch;
            for step in moves.clone() {
                for to in self.pieces(step.to, step.size) {
                    self.steps.push((to.clone(), Action::Copy(next)));
                    next += to.len() as u32;
                }
            }
        }
        for step in moves {
            if let Cell::Reg(reg) = step.to {
                self.fill_rest(reg, step);
            }
        }
    }

    /// Turns `bytes`, which `step` carries, from the order of its source to that of its destination.
    fn reorder(&mut self, step: &Move, bytes: Span) {
        let is_slot = |cell| matches!(cell, Cell::Memory(area, _) if area.has_slots());
        if self.order == ByteOrder::Big && is_slot(step.from) != is_slot(step.to) {
            self.steps.push((bytes, Action::Reverse));
        }
    }

    fn fill_rest(&mut self, reg: Reg, step: &Move) {
        let (machine, file) = (self.machine, &self.plan.file);
        let (above, zeroes) = (file.above(reg, step.size), step.rest == Rest::Zeroed);
        if !machine.ignores_upper_bits() {
            let top = self.pieces(step.to, step.size).last().map_or(0, |piece| piece.end - 1);
            self.steps.extend(above.map(|it| (it, Action::Extend(machine.reg_class(reg), top))));
        } else if zeroes {
            self.steps.extend(above.map(|it| (it, Action::Fill(0))));
        }
        if zeroes {
            self.steps.extend(file.around(reg).map(|it| (it, Action::Fill(0))));
        }
    }
}

#[inline]
fn apply(plan: &Plan, (bytes, action): &(Span, Action), state: &mut [u8]) {
    let bytes = bytes.start as usize..bytes.end as usize;
    match *action {
        Action::Copy(from) => {
            let from = from as usize;
            // A length known at compile time makes the usual sizes a load and a store.
            match bytes.len() {
                8 => state.copy_within(from..from + 8, bytes.start),
                16 => state.copy_within(from..from + 16, bytes.start),
                size => state.copy_within(from..from + size, bytes.start),
            }
        }
        Action::Reverse => state[bytes].reverse(),
        Action::Fill(byte) => state[bytes].fill(byte),
        Action::Mark => state[bytes].iter_mut().for_each(|byte| *byte |= CALLERS_MARK),
        Action::Extend(class, top) => {
            let byte = plan.extensions[class.index()][usize::from(state[top as usize])];
            state[bytes].fill(byte);
        }
    }
}

impl Engine for Interpreter<'_> {
    fn entry(&self, segment: u32) -> u32 {
        segment
    }

    fn play(&mut self, tape: &Tape) -> Result<Result<u64, Stopped>, Error> {
        let run = |segment: u32, state: &mut [u8]| {
            let steps = self.starts[segment as usize]..self.starts[segment as usize + 1];
            self.steps[steps].iter().for_each(|step| apply(self.plan, step, state));
        };
        Ok(Ok(self.player.play(&tape.bytes, &mut self.state, &mut self.checkpoints, run)))
    }

    fn state(&mut self) -> &[u8] {
        &self.state
    }
}
