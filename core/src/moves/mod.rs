//! The parallel-move resolver: turns moves that happen at once into moves that a machine can make
//! one by one.
//!
//! A move is ready once no other that is still pending reads what it writes. When none is ready the
//! rest form cycles, and one source is set aside: in a free register, or else in an emergency slot.
//! A move between two memory locations goes through a free register, or else through one that is
//! borrowed, and whose contents wait in emergency slots.

mod acyclic;
mod general;
mod transfer;

pub use transfer::{Room, Transfer};

use regproof_lir::{Machine, Move};

/// Moves that, run in order, do what a parallel move does at once.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Resolved<'a> {
    /// The moves.
    pub moves: &'a [Move],
    /// The size of the frame with the emergency slots.
    pub frame_size: u32,
}

/// The parallel-move resolver. It keeps its memory between calls.
#[derive(Default)]
pub struct Resolver {
    scratch: general::Scratch,
    moves: Vec<Move>,
}

impl Resolver {
    /// A resolver with no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Orders `transfers`, in time near-linear in their number.
    ///
    /// No two destinations may overlap, and no destination may overlap a live register other than
    /// itself. The frame, emergency slots included, must stay below 4 GiB.
    pub fn resolve(
        &mut self,
        machine: &Machine,
        transfers: &[Transfer],
        room: Room,
    ) -> Resolved<'_> {
        self.moves.clear();
        let mut frame_size = room.frame_size;
        match transfers {
            [only] if only.from != only.to && only.from.reg().or(only.to.reg()).is_some() => {
                self.moves.push(only.direct(machine));
            }
            _ if acyclic::order(machine, transfers, &mut self.moves) => {}
            _ => {
                self.moves.clear();
                frame_size = self.scratch.order(machine, transfers, room, &mut self.moves);
            }
        }
        Resolved { moves: &self.moves, frame_size }
    }
}
