//! The trace as data.

use regproof_lir::{Block, Inst, Location, Point, Reg, Value};

/// The decisions behind one allocation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    pub(super) events: Vec<Event>,
}

impl Trace {
    /// The events of the reachable code, block by block in the allocator's order. At each site the
    /// decisions come first, and then the moves.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    pub(crate) fn events_mut(&mut self) -> &mut Vec<Event> {
        &mut self.events
    }

    /// The events of `value`. A copy has none: they are its source's.
    pub fn of(&self, value: Value) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(move |event| event.value == Some(value))
    }
}

/// One decision about one value.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// Where it was made.
    pub site: Site,
    /// The value, or `None` for one of the instruction's temps.
    pub value: Option<Value>,
    /// What was decided, and why.
    pub decision: Decision,
}

/// Where a decision was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Site {
    /// At the start of a block.
    Entry(Block),
    /// At an instruction.
    Inst(Inst),
    /// On an edge.
    Edge {
        /// Its source.
        from: Block,
        /// Its target.
        to: Block,
    },
}

/// What was decided, and why.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Decision {
    /// The value gets a register.
    Assign {
        /// The register.
        reg: Reg,
        /// Why that one.
        reason: AssignReason,
    },
    /// The value loses its register while it is live. It is in memory from here, unless an
    /// assignment at the same site gives it another.
    Evict {
        /// The register.
        reg: Reg,
        /// What takes it.
        reason: EvictReason,
    },
    /// The value could have had a register, and goes without.
    NoRegister {
        /// Why.
        reason: MemoryReason,
    },
    /// `backtracking` splits the value's interval, as no register is vacant from here to its next
    /// use or the end of the block.
    Split {
        /// What takes the registers.
        reason: SplitReason,
        /// The spill weight of the value's bundle. Heavier bundles choose first.
        weight: f32,
    },
    /// A move that the decisions need. The resolver may route it through a further location.
    Move {
        /// Where it is in the allocation.
        point: Point,
        /// Its source.
        from: Location,
        /// Its destination.
        to: Location,
        /// What needs it.
        reason: MoveReason,
    },
}

impl Decision {
    /// Whether this keeps the value out of a register. These are the causes of its spill code.
    pub fn denies_register(&self) -> bool {
        matches!(self, Self::Evict { .. } | Self::NoRegister { .. } | Self::Split { .. })
    }
}

/// Why a value gets the register that it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AssignReason {
    /// The instruction's constraints decide.
    Constraint,
    /// The output is tied to an input there.
    Tie,
    /// A later operand is fixed to it.
    FixedUse,
    /// The phi that the value feeds has it, or another input of that phi does.
    Phi,
    /// The value is live across a call, which preserves the register.
    SurvivesCalls,
    /// It is free.
    Free,
    /// It is a callee-saved register that was unused so far, and no other is free.
    UnusedSaved,
    /// The value is there on edges into the block.
    Arrives,
    /// The loop that starts here uses the value enough.
    UsedInLoop,
    /// No other is worth taking, and its occupant has the lowest spill weight.
    EvictsLightest,
    /// None is free, and its occupant was used least recently (`simple`).
    EvictsLeastRecent,
    /// None is free, and its occupant's next use is furthest off (`greedy`).
    EvictsFurthest,
    /// Later code expects the value there: in `greedy`, or across an edge that cannot be split.
    Expected,
    /// That is what the priority queue gave this part of the interval (`backtracking`).
    Assigned,
    /// The fixed and subset operands of the loop that starts here need no copy with the value there.
    SuitsLoop,
    /// The function gives it as a hint.
    Hint,
}

/// What takes a value's register. Where another value does, `None` stands for a temp.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum EvictReason {
    /// The instruction clobbers it.
    Clobbered,
    /// An operand of the instruction is placed there.
    Operand {
        /// That operand's value.
        by: Option<Value>,
    },
    /// Another value needs a register, and this one has the lowest spill weight.
    Lightest {
        /// The other value.
        by: Option<Value>,
        /// This value's spill weight: in `linear`, the cost of a reload times how likely and how
        /// near its next use is.
        weight: f32,
        /// The candidate with the next lowest weight, and that weight.
        runner_up: Option<(Value, f32)>,
    },
    /// Another value needs a register, and this one was used least recently (`simple`).
    LeastRecent {
        /// The other value.
        by: Option<Value>,
    },
    /// Another value needs a register, and this one's next use is furthest off (`greedy`).
    Furthest {
        /// The other value.
        by: Option<Value>,
    },
    /// The register is assigned to another value from here on.
    Reassigned {
        /// The other value.
        by: Option<Value>,
    },
    /// The caller's contents of a shrink-wrapped register are brought back.
    Restored,
}

impl EvictReason {
    /// The value that takes the register, if one does.
    pub(crate) fn taker(self) -> Option<Value> {
        match self {
            Self::Clobbered | Self::Restored => None,
            Self::Operand { by }
            | Self::Lightest { by, .. }
            | Self::LeastRecent { by }
            | Self::Furthest { by }
            | Self::Reassigned { by } => by,
        }
    }
}

/// Why a value goes without a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryReason {
    /// The operand must be in memory.
    Constraint,
    /// It is a constant, and is rematerialized where it is used.
    Rematerialized,
    /// The operand may be in memory, and a register would not pay.
    MemoryOperand,
    /// No register that would do is free.
    NoneFree,
    /// The instruction uses or clobbers every register of the class.
    NoneSurvives,
    /// Only unused callee-saved registers are free, and the value would not repay a save and a
    /// restore.
    NotWorthSaving,
    /// The registers that survive the instruction hold values that are not light enough to evict.
    Outweighed,
    /// Loading it on the edges that lack it would cost more than a register here saves.
    JoinCostsMore,
    /// The loads on the way into and round the loop would outnumber those that a register saves.
    LoopCostsMore,
    /// The loop that starts here does not use it, and keeping it in a register there would cost
    /// loads.
    UnusedInLoop,
    /// It is a phi, and no forward edge has its input in a register.
    InputsInMemory,
    /// `simple` keeps nothing in a register between blocks, and relocates nothing.
    NeverKept,
    /// No later code expects it in a register (`greedy`).
    NotExpected,
    /// The edge is a back edge or an unlikely one, so its source was not asked to keep the value in
    /// a register (`greedy`).
    NotCarried,
    /// The priority queue gave this part of the interval no register (`backtracking`).
    Unassigned,
    /// An edge into the block cannot be split, and brings the value in memory.
    Unsplittable,
}

/// What leaves no register vacant for a part of an interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SplitReason {
    /// Clobbers or fixed operands take some registers, and other values any that remain in use.
    Clobbers,
    /// Other values hold all the registers in use.
    Pressure,
}

/// What a move is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MoveReason {
    /// The instruction reads the value there.
    Operand,
    /// Later code expects the value there.
    LaterUse,
    /// The slot must hold the value while no register does.
    Spill,
    /// One store at the definition costs about the same as a store at each spill, or less.
    SpillAtDefinition,
    /// The edge's target expects the value there, as itself or as a phi.
    Edge,
    /// It goes in the slot where the far side of an unsplittable edge expects it, or in that of an
    /// output that is tied to it.
    InPlace,
    /// It is a step toward a `part` or `insert` output, which is the event's value.
    Part,
    /// Its class is immovable, so it is made again where it has not stayed in its register.
    Immovable,
    /// It must be there even if the instruction returns a second time.
    SecondReturn,
}
