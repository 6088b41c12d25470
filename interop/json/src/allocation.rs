//! Allocations.
//!
//! Reading refuses what the text form could not say, such as roots where there is no safepoint. The
//! commands judge a document by its text form, where such a fault would otherwise go unseen.

use crate::error::{Error, Read, each, require};
use crate::is_default;
use crate::moves::{Location, Step};
use crate::names::{self, Name, Scope};
use regproof_lir::{self as lir, Function, Point, Rooted, Safepoint};
use serde::{Deserialize, Serialize};

/// What an allocator adds to a function.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Allocation<'a> {
    /// How many bytes the spill slots take.
    frame: u32,
    /// The alignment that the prologue gives the frame. If it is given, it is checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    align: Option<u32>,
    /// The size of the outgoing argument area. If it is given, it is checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    outgoing: Option<u32>,
    /// The registers that the prologue saves. If they are given, they are checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    saved: Option<Vec<Name<'a>>>,
    /// One for each block of the function.
    blocks: Vec<AllocatedBlock<'a>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    label_ranges: Vec<LabelRange<'a>>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct AllocatedBlock<'a> {
    /// One for each instruction of the block.
    insts: Vec<AllocatedInst<'a>>,
    /// Empty, or for each successor the moves of a new block on that edge. They run after the
    /// terminator and before the phis.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    edges: Vec<Vec<Step<'a>>>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct AllocatedInst<'a> {
    /// These run in order, just before the instruction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    moves: Vec<Step<'a>>,
    /// One for each operand.
    #[serde(default)]
    locations: Vec<Location<'a>>,
    /// The stack map of a safepoint.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    roots: Vec<Root<'a>>,
    /// The registers that the slow path of a `roots_and_live` safepoint keeps.
    #[serde(default, skip_serializing_if = "is_default")]
    live: Vec<Name<'a>>,
}

/// A location that the collector reads and rewrites. It has a `value` or a `temp`.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Root<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<u32>,
    /// A traced temp of the instruction, counting only temps.
    #[serde(skip_serializing_if = "Option::is_none")]
    temp: Option<u32>,
    location: Location<'a>,
    /// For a derived pointer, where its base is.
    #[serde(default, skip_serializing_if = "is_default")]
    base: Location<'a>,
}

/// Where a label's value is as each instruction of `block` begins, from `start` up to `end`.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct LabelRange<'a> {
    label: u32,
    block: u32,
    start: u32,
    end: u32,
    location: Location<'a>,
}

fn one_for_each(field: &str, given: usize, wanted: usize, what: &str) -> Read {
    require!(given == wanted, "`{field}` must have an item for each {what}: {wanted}, not {given}");
    Ok(())
}

impl<'a> Allocation<'a> {
    pub fn of(scope: &Scope<'a>, allocation: &lir::Allocation) -> Self {
        let (prologue, ranges) = (allocation.prologue(), allocation.label_ranges());
        let block = |block| AllocatedBlock::of(scope, allocation, block);
        Self {
            frame: allocation.frame_size(),
            align: prologue.frame_align,
            outgoing: prologue.outgoing_size,
            saved: prologue.saved.map(|saved| names::reg_names(scope.machine, saved)),
            blocks: scope.body.blocks().map(block).collect(),
            label_ranges: ranges.iter().map(|range| LabelRange::of(scope, range)).collect(),
        }
    }

    pub fn read(&self, scope: &Scope<'_>) -> Read<lir::Allocation> {
        let mut allocation = lir::Allocation::new();
        allocation.set_frame_size(self.frame);
        let saved = self.saved.as_ref().map(|saved| names::regs(scope.machine, saved)).transpose();
        let prologue = allocation.prologue_mut();
        (prologue.frame_align, prologue.outgoing_size) = (self.align, self.outgoing);
        prologue.saved = saved.map_err(|error| error.within("saved"))?;
        one_for_each("blocks", self.blocks.len(), scope.body.num_blocks(), "block")?;
        each("blocks", &self.blocks, |at, block| {
            block.add_to(&mut allocation, lir::Block::new(at as u32), scope)
        })?;
        *allocation.label_ranges_mut() =
            each("label_ranges", &self.label_ranges, |_, range| range.read(scope))?;
        Ok(allocation)
    }
}

impl<'a> AllocatedBlock<'a> {
    fn of(scope: &Scope<'a>, allocation: &lir::Allocation, block: lir::Block) -> Self {
        let inst = |inst| AllocatedInst::of(scope, allocation, inst);
        let edges = (0..).zip(scope.body.successors(block)).map(|it| Point::Edge(block, it.0));
        let mut edges: Vec<_> = edges.map(|edge| Step::all_at(scope, allocation, edge)).collect();
        if edges.iter().all(Vec::is_empty) {
            edges.clear();
        }
        Self { insts: scope.body.insts(block).iter().map(inst).collect(), edges }
    }

    fn add_to(
        &self,
        allocation: &mut lir::Allocation,
        block: lir::Block,
        scope: &Scope<'_>,
    ) -> Read {
        let (body, insts) = (scope.body, scope.body.insts(block).indices());
        one_for_each("insts", self.insts.len(), insts.len(), "instruction")?;
        each("insts", &self.insts, |at, inst| {
            inst.add_to(allocation, lir::Inst::new((insts.start + at) as u32), scope)
        })?;
        if !self.edges.is_empty() {
            one_for_each("edges", self.edges.len(), body.successors(block).count(), "successor")?;
        }
        each("edges", &self.edges, |edge, steps| {
            let can_have = steps.is_empty() || body.can_split(block, edge);
            require!(can_have, "the edge is unsplittable, so it can have no moves");
            let point = Point::Edge(block, edge as u32);
            steps.iter().try_for_each(|step| step.add_to(allocation, point, scope))
        })
        .map(drop)
    }
}

impl<'a> AllocatedInst<'a> {
    fn of(scope: &Scope<'a>, allocation: &lir::Allocation, inst: lir::Inst) -> Self {
        let locate = |&location: &lir::Location| Location::of(scope, location);
        let mut locations: Vec<_> = allocation.locations(inst).iter().map(locate).collect();
        let count = locations.len().max(scope.body.operand_slice(inst).len());
        locations.resize_with(count, Location::default);
        let root = |root: &lir::Root| {
            let (value, temp) = match root.holds {
                Rooted::Value(value) => (Some(scope.position(value)), None),
                Rooted::Temp(temp) => (None, Some(temp)),
                other => unreachable!("{other:?} has no JSON form"),
            };
            Root { value, temp, location: locate(&root.location), base: locate(&root.base) }
        };
        Self {
            moves: Step::all_at(scope, allocation, Point::Before(inst)),
            locations,
            roots: allocation.roots(inst).iter().map(root).collect(),
            live: names::reg_names(scope.machine, allocation.live_registers(inst)),
        }
    }

    fn add_to(&self, allocation: &mut lir::Allocation, inst: lir::Inst, scope: &Scope<'_>) -> Read {
        let (body, safepoint) = (scope.body, scope.body.safepoint(inst));
        one_for_each("locations", self.locations.len(), body.operand_slice(inst).len(), "operand")?;
        require!(
            self.roots.is_empty() || safepoint != Safepoint::No,
            "only a safepoint has `roots`"
        );
        let may_list = self.live.is_empty() || safepoint == Safepoint::RootsAndLive;
        require!(may_list, "only a safepoint of the kind `roots_and_live` has `live`");
        each("moves", &self.moves, |_, step| step.add_to(allocation, Point::Before(inst), scope))?;
        allocation.set_locations(inst, each("locations", &self.locations, |_, it| it.read(scope))?);
        allocation.set_roots(inst, each("roots", &self.roots, |_, root| root.read(scope))?);
        let live = names::regs(scope.machine, &self.live).map_err(|error| error.within("live"))?;
        allocation.set_live_registers(inst, live);
        Ok(())
    }
}

impl Root<'_> {
    fn read(&self, scope: &Scope<'_>) -> Read<lir::Root> {
        let location = self.location.read(scope)?;
        let root = match (self.value, self.temp) {
            (Some(value), None) => lir::Root::value(scope.value(value)?, location),
            (None, Some(temp)) => lir::Root::temp(temp, location),
            _ => return Err(Error::new("a root has either a `value` or a `temp`")),
        };
        Ok(root.with_base(self.base.read(scope)?))
    }
}

impl<'a> LabelRange<'a> {
    fn of(scope: &Scope<'a>, range: &lir::LabelRange) -> Self {
        let insts = range.insts.indices();
        let block = scope.body.block_of(lir::Inst::new(insts.start as u32));
        let first = scope.body.insts(block).indices().start;
        let [start, end] = [insts.start, insts.end].map(|inst| inst.saturating_sub(first) as u32);
        let location = Location::of(scope, range.location);
        Self { label: range.label, block: block.index() as u32, start, end, location }
    }

    fn read(&self, scope: &Scope<'_>) -> Read<lir::LabelRange> {
        let (body, &Self { start, end, .. }) = (scope.body, self);
        let block = lir::Block::new(names::position(self.block, body.num_blocks(), "block")?);
        let label = names::position(self.label, body.num_labels(), "label")?;
        require!(start <= end, "this range ends before it starts");
        let insts = body.range_in(block, start..end);
        Ok(lir::LabelRange::new(label, insts, self.location.read(scope)?))
    }
}
