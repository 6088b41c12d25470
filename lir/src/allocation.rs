//! What an allocator adds to a function.

use crate::lists::Lists;
use crate::{Block, Inst, InstRange, Reg, RegSet, Value};
use alloc::{collections::BTreeMap, vec::Vec};
use core::hash::{Hash, Hasher};

/// Where a value is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Location {
    /// Nowhere: right under a [policy that says so](crate::Policy::is_nowhere) and for all the
    /// operands of a `pure` instruction that is dropped, and a fault anywhere else.
    #[default]
    None,
    /// A register.
    Reg(Reg),
    /// The spill slot that starts at this byte of the frame.
    Slot(u32),
    /// The incoming argument slot at this offset.
    Arg(u16),
    /// The outgoing argument slot at this offset.
    Out(u16),
    /// Not stored: this constant is computed again where it is needed.
    Constant(Value),
    /// Only as the source of a move: a value that its `pure` instruction makes again.
    /// [`Allocation::add_remake`] gives the number.
    Remade(u32),
}

impl Location {
    /// The register, if it is one.
    #[inline]
    pub fn reg(self) -> Option<Reg> {
        match self {
            Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    /// Whether it is a spill slot or an argument slot.
    #[inline]
    pub fn is_memory(self) -> bool {
        matches!(self, Self::Slot(_) | Self::Arg(_) | Self::Out(_))
    }
}

impl From<Reg> for Location {
    #[inline]
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

/// A copy, a load, a store or a rematerialization.
#[derive(Clone, Copy, Debug, Eq)]
#[non_exhaustive]
pub struct Move {
    /// What is read.
    pub from: Location,
    /// What is written.
    pub to: Location,
    /// How many bytes move; `None` for the size of the register's class.
    pub size: Option<u16>,
    /// Whether the move is in one group with the move before it. That is a matter of the
    /// allocation, and makes no two moves differ.
    grouped: bool,
    exchange: bool,
}

impl PartialEq for Move {
    fn eq(&self, other: &Self) -> bool {
        (self.from, self.to, self.size, self.exchange)
            == (other.from, other.to, other.size, other.exchange)
    }
}

impl Hash for Move {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.from, self.to, self.size, self.exchange).hash(state);
    }
}

impl Move {
    /// A move of a whole register.
    #[inline]
    pub fn new(from: impl Into<Location>, to: impl Into<Location>) -> Self {
        Self { from: from.into(), to: to.into(), size: None, grouped: false, exchange: false }
    }

    /// The group that exchanges two whole registers in one instruction: a move each way.
    pub fn exchange(a: Reg, b: Reg) -> [Self; 2] {
        [Self::new(a, b), Self::new(b, a)].map(|step| Self { exchange: true, ..step })
    }

    /// Whether the move, as one of an allocation's, happens at once with the one before it.
    ///
    /// For regproof's own crates: it may change in any release.
    #[inline]
    pub fn is_grouped(&self) -> bool {
        self.grouped
    }

    /// Whether the move is half of an [`exchange`](Self::exchange).
    #[inline]
    pub fn is_exchange(&self) -> bool {
        self.exchange
    }

    /// This move, of `size` bytes.
    #[inline]
    #[must_use]
    pub fn sized(self, size: u16) -> Self {
        Self { size: Some(size), ..self }
    }
}

/// A place where moves run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Point {
    /// Just before this instruction.
    Before(Inst),
    /// In a new block on an edge, given by its source and its number among the successors.
    /// The moves run after the terminator and before the phis.
    Edge(Block, u32),
}

/// What a safepoint entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Rooted {
    /// A traced value.
    Value(Value),
    /// This traced temp of the instruction, counting temps from 0.
    Temp(u32),
}

/// A safepoint entry: a location that the collector reads and rewrites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Root {
    /// What is there. Its type gives the kind of pointer.
    pub holds: Rooted,
    /// Where it is.
    pub location: Location,
    /// For a [derived pointer](crate::Function::base), where its base is. Otherwise `None`.
    pub base: Location,
}

impl Root {
    /// The entry for `value` in `location`.
    pub fn value(value: Value, location: impl Into<Location>) -> Self {
        Self { holds: Rooted::Value(value), location: location.into(), base: Location::None }
    }

    /// The entry for temp number `temp` in `location`.
    pub fn temp(temp: u32, location: impl Into<Location>) -> Self {
        Self { holds: Rooted::Temp(temp), location: location.into(), base: Location::None }
    }

    /// This entry, for a derived pointer whose base is in `base`.
    #[must_use]
    pub fn with_base(self, base: impl Into<Location>) -> Self {
        Self { base: base.into(), ..self }
    }
}

/// Where a debug label's value is as each of some instructions begins, after the moves before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct LabelRange {
    /// The label's position in [`Function::labels`](crate::Function::labels).
    pub label: u32,
    /// The instructions, all of one block.
    pub insts: InstRange,
    /// Where the value is.
    pub location: Location,
}

impl LabelRange {
    /// The claim that `label` is in `location` throughout `insts`.
    pub fn new(label: u32, insts: InstRange, location: impl Into<Location>) -> Self {
        Self { label, insts, location: location.into() }
    }
}

/// What an allocator tells its client to build the prologue from. The checker judges each part
/// that is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Prologue {
    /// The `saved` registers that the prologue saves and the epilogue restores.
    pub saved: Option<RegSet>,
    /// The alignment of the start of the frame, in bytes.
    pub frame_align: Option<u32>,
    /// The size of the outgoing argument area, in bytes.
    pub outgoing_size: Option<u32>,
}

impl Prologue {
    /// Whether no part is given.
    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A frame size, a location for each operand, moves, stack maps and debug ranges.
///
/// It can be filled in any order, and holds whatever it is given: the checker judges it.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    frame_size: u32,
    prologue: Prologue,
    locations: Lists<Location>,
    moves: Lists<Move>,
    edge_moves: BTreeMap<(Block, u32), Vec<Move>>,
    roots: Lists<Root>,
    live: BTreeMap<Inst, RegSet>,
    label_ranges: Vec<LabelRange>,
    /// The value of each remake, and the locations of its inputs.
    remade: Vec<Value>,
    remake_inputs: Lists<Location>,
}

impl PartialEq for Allocation {
    fn eq(&self, other: &Self) -> bool {
        let Self { frame_size, prologue, locations, roots, live, label_ranges, .. } = self;
        // A remake's number depends on the order in which the allocation was filled.
        let same_move = |a: &Move, b: &Move| match (self.remake(a.from), other.remake(b.from)) {
            (None, None) => a == b,
            (ours, theirs) => ours == theirs && *a == Move { from: a.from, ..*b },
        };
        let same_moves = |point| {
            let (ours, theirs) = (self.moves(point), other.moves(point));
            ours.len() == theirs.len()
                && ours.iter().zip(theirs).all(|(a, b)| same_move(a, b) && a.grouped == b.grouped)
        };
        (frame_size, prologue, locations) == (&other.frame_size, &other.prologue, &other.locations)
            && (roots, live, label_ranges) == (&other.roots, &other.live, &other.label_ranges)
            && self.points().chain(other.points()).all(same_moves)
    }
}

impl Allocation {
    /// An allocation with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Empties the allocation and keeps its memory.
    pub fn clear(&mut self) {
        self.frame_size = 0;
        self.prologue = Prologue::default();
        self.locations.clear();
        self.moves.clear();
        self.edge_moves.clear();
        self.roots.clear();
        self.live.clear();
        self.label_ranges.clear();
        self.remade.clear();
        self.remake_inputs.clear();
    }

    /// How many bytes the spill slots take.
    #[inline]
    pub fn frame_size(&self) -> u32 {
        self.frame_size
    }

    /// Sets how many bytes the spill slots take.
    pub fn set_frame_size(&mut self, bytes: u32) {
        self.frame_size = bytes;
    }

    /// What the allocator says of the prologue.
    #[inline]
    pub fn prologue(&self) -> &Prologue {
        &self.prologue
    }

    /// The same, to fill in.
    pub fn prologue_mut(&mut self) -> &mut Prologue {
        &mut self.prologue
    }

    /// The locations of the operands of `inst`, in the operands' order.
    #[inline]
    pub fn locations(&self, inst: Inst) -> &[Location] {
        self.locations.get(inst.index())
    }

    /// The same, to change in place.
    pub fn locations_mut(&mut self, inst: Inst) -> &mut [Location] {
        self.locations.get_mut(inst.index())
    }

    /// Sets the locations of the operands of `inst`.
    #[inline]
    pub fn set_locations(&mut self, inst: Inst, locations: impl IntoIterator<Item = Location>) {
        self.locations.set(inst.index(), locations);
    }

    /// Sets the locations of many of `num_insts` instructions, each to its own range of `locations`.
    #[inline]
    pub fn set_many_locations(
        &mut self,
        num_insts: usize,
        locations: impl Iterator<Item = Location>,
        insts: impl Iterator<Item = (Inst, core::ops::Range<u32>)>,
    ) {
        self.locations.set_many(num_insts, locations, insts.map(|(inst, own)| (inst.index(), own)));
    }

    /// The moves at `point`. Those of regproof's allocator run one after another. Another
    /// allocation may have some that happen at once, which only [`groups`](Self::groups) shows.
    #[inline]
    pub fn moves(&self, point: Point) -> &[Move] {
        match point {
            Point::Before(inst) => self.moves.get(inst.index()),
            Point::Edge(block, edge) => self.edge_moves.get(&(block, edge)).map_or(&[], |m| m),
        }
    }

    /// The groups of moves at `point`, in order. The moves of one group happen at once.
    #[inline]
    pub fn groups(&self, point: Point) -> impl DoubleEndedIterator<Item = &[Move]> {
        self.moves(point).chunk_by(|_, next| next.grouped)
    }

    /// Adds a move after those at `point`.
    #[inline]
    pub fn push_move(&mut self, point: Point, step: Move) {
        match point {
            Point::Before(inst) => {
                self.moves.extend(inst.index(), [Move { grouped: false, ..step }])
            }
            Point::Edge(..) => self.push_group(point, &[step]),
        }
    }

    /// Adds moves that happen at once, after those at `point`.
    #[inline]
    pub fn push_group(&mut self, point: Point, group: &[Move]) {
        let moves = group.iter().enumerate().map(|(i, &step)| Move { grouped: i > 0, ..step });
        match point {
            _ if group.is_empty() => {}
            Point::Before(inst) => self.moves.extend(inst.index(), moves),
            Point::Edge(b, edge) => self.edge_moves.entry((b, edge)).or_default().extend(moves),
        }
    }

    /// Removes the moves at `point`.
    pub fn clear_moves(&mut self, point: Point) {
        match point {
            Point::Before(inst) => self.moves.set(inst.index(), []),
            Point::Edge(block, edge) => drop(self.edge_moves.remove(&(block, edge))),
        }
    }

    /// The source for a move that makes `value` again by running its `pure` instruction, with its
    /// inputs in these locations. The move's destination is the output's location.
    pub fn add_remake(
        &mut self,
        value: Value,
        inputs: impl IntoIterator<Item = Location>,
    ) -> Location {
        self.remake_inputs.set(self.remade.len(), inputs);
        self.remade.push(value);
        Location::Remade(self.remade.len() as u32 - 1)
    }

    /// The value and the inputs' locations of `source`, if it is a remake of this allocation.
    #[inline]
    pub fn remake(&self, source: Location) -> Option<(Value, &[Location])> {
        let Location::Remade(number) = source else { return None };
        Some((*self.remade.get(number as usize)?, self.remake_inputs.get(number as usize)))
    }

    /// The points that have moves: those before instructions and then those on edges, in order.
    pub fn points(&self) -> impl Iterator<Item = Point> {
        let before = (0..self.moves.extent() as u32).map(|inst| Point::Before(Inst::new(inst)));
        let edges = self.split_edges().map(|(from, edge)| Point::Edge(from, edge));
        before.filter(|&point| !self.moves(point).is_empty()).chain(edges)
    }

    /// The edges that have moves, and so need a block of their own, in order.
    pub fn split_edges(&self) -> impl ExactSizeIterator<Item = (Block, u32)> {
        self.edge_moves.keys().copied()
    }

    /// The safepoint entries of `inst`.
    #[inline]
    pub fn roots(&self, inst: Inst) -> &[Root] {
        self.roots.get(inst.index())
    }

    /// Sets the safepoint entries of `inst`.
    pub fn set_roots(&mut self, inst: Inst, roots: impl IntoIterator<Item = Root>) {
        self.roots.set(inst.index(), roots);
    }

    /// Sets the safepoint entries of `inst` to the range `kept` of those of `earlier`, followed by
    /// `added`. The two share the kept ones if nothing is added, or if those were the last to be set.
    ///
    /// For regproof's own crates: it may change in any release.
    pub fn continue_roots(
        &mut self,
        inst: Inst,
        earlier: Inst,
        kept: core::ops::Range<usize>,
        added: &[Root],
    ) {
        self.roots.set_sharing(inst.index(), earlier.index(), kept, added);
    }

    /// The registers that the slow path of `inst` keeps, if it is a safepoint that lists them.
    #[inline]
    pub fn live_registers(&self, inst: Inst) -> RegSet {
        self.live.get(&inst).copied().unwrap_or_default()
    }

    /// Sets the registers that the slow path of `inst` keeps.
    pub fn set_live_registers(&mut self, inst: Inst, live: RegSet) {
        if live.is_empty() {
            self.live.remove(&inst);
        } else {
            self.live.insert(inst, live);
        }
    }

    /// Where the debug labels' values are.
    pub fn label_ranges(&self) -> &[LabelRange] {
        &self.label_ranges
    }

    /// The same, to add to or change.
    pub fn label_ranges_mut(&mut self) -> &mut Vec<LabelRange> {
        &mut self.label_ranges
    }

    /// One more than the highest instruction with locations, moves, roots or live registers.
    pub fn num_insts(&self) -> usize {
        let live = self.live.last_key_value().map_or(0, |(inst, _)| inst.index() + 1);
        self.locations.extent().max(self.moves.extent()).max(self.roots.extent()).max(live)
    }
}
