//! What the sweep hands to the searches.

use crate::collections::{IdRange, entity};
use crate::entities::{BlockId, EdgeId, InstId};
use crate::resolve::{MoveId, ParallelId};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Location, Reg, Value};

entity! {
    /// A write, in linear order.
    pub(super) WriteId;
    /// A move that may be redundant.
    pub(super) CandidateId;
}

/// Comparing locations suffices for slots: two of them are the same, or do not overlap.
#[derive(Clone, Copy)]
pub(super) enum Write {
    /// An output or a temp.
    Def {
        to: Location,
        value: Value,
    },
    Move {
        to: Location,
        value: Value,
        parallel: PackedOption<ParallelId>,
    },
    /// A register is destroyed by a write to one that overlaps it.
    Alias {
        reg: Reg,
        parallel: PackedOption<ParallelId>,
    },
    /// Whatever the clobbers or the safepoint of an instruction destroy.
    Effects(InstId),
}

impl Write {
    /// The parallel move that it is part of.
    #[inline]
    pub fn parallel(&self) -> Option<ParallelId> {
        match self {
            Self::Move { parallel, .. } | Self::Alias { parallel, .. } => parallel.expand(),
            Self::Def { .. } | Self::Effects(_) => None,
        }
    }
}

pub(super) struct Candidate {
    pub move_id: MoveId,
    pub value: Value,
    /// Where the value may be: the move's destination, or a register that could be its source.
    pub location: Location,
    /// The block that it is in, or whose edge it is on, and the end of that block's writes before
    /// it.
    pub block: BlockId,
    pub writes_end: WriteId,
}

#[derive(Default)]
pub(super) struct Log {
    pub writes: PrimaryMap<WriteId, Write>,
    pub blocks: PrimaryMap<BlockId, IdRange<WriteId>>,
    pub edges: PrimaryMap<EdgeId, IdRange<WriteId>>,
    pub candidates: PrimaryMap<CandidateId, Candidate>,
}
