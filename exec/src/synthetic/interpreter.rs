//! The interpreter of the allocated function, for any machine on any host.
//!
//! Each register has bytes of its own, and a write poisons every register that overlaps it. That
//! needs no knowledge of where a part lies in its whole, and never lets a value survive by luck.

use super::Engine;
use super::layout::Layout;
use super::plan::{Area, Cell, Op, Plan, Write};
use super::tape::{Player, Tape};
use crate::{Error, Stopped};
use regproof_lir::{Machine, Reg, RegSet};

/// Copies `size` bytes of the state, and clears `cleared` more after the destination.
#[derive(Clone, Copy, Debug)]
struct Copy {
    from: u32,
    to: u32,
    size: u16,
    cleared: u16,
    /// Whether the bytes arrive in the opposite order.
    reverses: bool,
}

pub struct Interpreter {
    copies: Vec<Copy>,
    /// Where each segment's copies start, and the last one's end.
    starts: Vec<usize>,
    player: Player,
    state: Vec<u8>,
    checkpoints: Vec<u8>,
}

impl Interpreter {
    pub fn new(machine: &Machine, plan: &Plan, layout: &Layout, initial: &[u8]) -> Self {
        let mut copies = Vec::with_capacity(plan.ops.len());
        let mut starts = vec![0];
        for segment in &plan.segments {
            plan.groups(segment)
                .for_each(|group| translate(machine, plan, layout, group, &mut copies));
            starts.push(copies.len());
        }
        let (player, state) = (Player::new(layout), initial.to_vec());
        Self { copies, starts, player, state, checkpoints: Vec::new() }
    }
}

fn translate(
    machine: &Machine,
    plan: &Plan,
    layout: &Layout,
    group: &[Op],
    copies: &mut Vec<Copy>,
) {
    let size_of = |reg: Reg| machine.class_size(machine.reg_class(reg));
    let whole = |from, to, size| Copy { from, to, size, cleared: 0, reverses: false };
    let is_big_endian = |cell| {
        matches!(cell, Cell::Memory(Area::Frame | Area::Arg | Area::Out, _)) && plan.is_big_endian
    };
    let staged = group.iter().scan(layout.scratch, |next, op| {
        *next += u32::from(op.size);
        Some((op, *next - u32::from(op.size)))
    });
    let parallel = group.len() > 1;
    if parallel {
        copies.extend(staged.clone().map(|(op, at)| whole(layout.offset(op.from), at, op.size)));
    }
    for (op, stage) in staged {
        let from = if parallel { stage } else { layout.offset(op.from) };
        let reverses = is_big_endian(op.from) != is_big_endian(op.to);
        let copy = Copy { reverses, ..whole(from, layout.offset(op.to), op.size) };
        let Cell::Reg(reg) = op.to else {
            copies.push(copy);
            continue;
        };
        copies.push(Copy { cleared: size_of(reg) - op.size, ..copy });
        if op.write != Write::Exact && machine.overlapping().contains(reg) {
            let poison = |it| whole(layout.start(Area::Poison), layout.reg(it), size_of(it));
            copies.extend((machine.overlaps(reg) - RegSet::of(reg)).iter().map(poison));
        }
    }
}

impl Copy {
    #[inline]
    fn apply(self, state: &mut [u8]) {
        let (from, to) = (self.from as usize, self.to as usize);
        // A length known at compile time makes the usual sizes a load and a store.
        match usize::from(self.size) {
            8 => state.copy_within(from..from + 8, to),
            16 => state.copy_within(from..from + 16, to),
            size => state.copy_within(from..from + size, to),
        }
        if self.reverses {
            state[to..][..self.size.into()].reverse();
        }
        if self.cleared > 0 {
            state[to + usize::from(self.size)..][..self.cleared.into()].fill(0);
        }
    }
}

impl Engine for Interpreter {
    fn entry(&self, segment: u32) -> u32 {
        segment
    }

    fn play(&mut self, tape: &Tape) -> Result<Result<u64, Stopped>, Error> {
        let run = |segment: u32, state: &mut [u8]| {
            let copies = self.starts[segment as usize]..self.starts[segment as usize + 1];
            self.copies[copies].iter().for_each(|copy| copy.apply(state));
        };
        Ok(Ok(self.player.play(&tape.bytes, &mut self.state, &mut self.checkpoints, run)))
    }

    fn state(&mut self) -> &[u8] {
        &self.state
    }
}
