//! From the kernel's arrays back to the caller's terms. It runs after the verdict, and has no part in it.

mod blame;
mod path;

use crate::kernel::Kernel;
use crate::kernel::fault::{FUNCTION, Fault, Item, Part};
use crate::kernel::input::{Area, Input, Move, NOWHERE, Operand, Place, Span, TEMP};
use crate::kernel::program::Op;
use crate::search::Search;
use crate::search::versions::{Versions, block_of};
use crate::{CheckError, ErrorKind, Site};
pub use path::phi_of;
use regproof_lir::{Block, Inst, Location, Machine, Point, Reg, Value};

pub struct Explainer<'a> {
    pub machine: &'a Machine,
    pub input: &'a Input,
    pub kernel: &'a Kernel,
    pub search: &'a Search,
}

pub fn location(at: Place) -> Location {
    match at.area {
        Area::Reg => Location::Reg(Reg::new(at.index as u8)),
        Area::Slot => Location::Slot(at.index),
        Area::Arg => Location::Arg(at.index as u16),
        Area::Out => Location::Out(at.index as u16),
        Area::Constant => Location::Constant(Value::new(at.index)),
        Area::Nowhere | Area::Remake | Area::Unknown => Location::None,
    }
}

/// Which of `owners` has `index` in its span, and how far in. The spans are in order.
fn owner<T>(owners: &[T], span: impl Fn(&T) -> Span, index: u32) -> Option<(u32, u32)> {
    let found = owners.partition_point(|owner| span(owner).end <= index);
    Some((found as u32, index - span(owners.get(found)?).start))
}

impl Explainer<'_> {
    /// The error for a rule that needs no data flow.
    pub fn rule(&self, fault: Fault) -> CheckError {
        let (value, place) = self.subject(fault.site);
        let mut error = CheckError::new(fault.kind, self.site(fault.site)).of(value);
        let written = self
            .step(fault.site)
            .filter(|_| fault.kind == ErrorKind::GroupOverlap)
            .map(|step| step.to);
        let place = if fault.place == NOWHERE { place.or(written) } else { Some(fault.place) };
        if let Some(place) = place.filter(|_| !error.is_malformed_function()) {
            error = error.at(location(place));
        }
        if fault.other == FUNCTION { error } else { error.against(self.site(fault.other)) }
    }

    /// Where the bytes that `op` writes to `place` come from, if its site is a move.
    pub fn source(&self, op: Op, place: Place) -> Place {
        self.step(Item { part: op.part, index: op.index }).map_or(place, |step| step.from)
    }

    fn versions(&self) -> &Versions {
        &self.search.versions
    }

    fn operand(&self, item: Item) -> Option<Operand> {
        match item.part {
            Part::Operand => Some(self.input.operands[item.index]),
            Part::Remade => Some(self.kernel.definitions().remade[item.index]),
            _ => None,
        }
    }

    fn step(&self, item: Item) -> Option<Move> {
        (item.part == Part::Move).then(|| self.input.moves[item.index])
    }

    /// The value and the place that `item` is about.
    pub fn subject(&self, item: Item) -> (Option<Value>, Option<Place>) {
        let input = self.input;
        let (value, place) = match item.part {
            _ if let Some(it) = self.operand(item) => {
                ((it.role != TEMP).then_some(it.subject), Some(it.place))
            }
            Part::Phi => (Some(input.phis[item.index]), None),
            Part::Value => (Some(item.index), None),
            Part::Root => {
                let root = input.roots[item.index];
                ((!root.is_temp).then_some(root.subject), Some(root.place))
            }
            Part::Label => {
                let range = input.ranges[item.index];
                (input.labels.0.get(range.label as usize).copied(), Some(range.place))
            }
            _ => (None, None),
        };
        (value.filter(|&value| value < input.values.len()).map(Value::new), place)
    }

    fn edge(&self, number: u32) -> (Block, u32) {
        let (block, edge) =
            owner(&self.input.blocks.0, |block| block.edges, number).unwrap_or_default();
        (Block::new(block), edge)
    }

    fn site(&self, Item { part, index }: Item) -> Site {
        let (input, insts) = (self.input, &self.input.insts.0);
        let in_inst = |span: fn(&_) -> Span| {
            owner(insts, span, index).map(|(inst, at)| (Inst::new(inst), at))
        };
        let site = match part {
            Part::Function | Part::Value => None,
            Part::Block => Some(Site::Block(Block::new(index))),
            Part::Phi => owner(&input.blocks.0, |it| it.phis, index)
                .map(|(block, at)| Site::Phi(Block::new(block), at)),
            Part::Edge => Some(self.edge(index)).map(|(block, edge)| Site::Edge(block, edge)),
            Part::Inst => Some(Site::Inst(Inst::new(index))),
            Part::Operand => in_inst(|it| it.operands).map(|(inst, at)| Site::Operand(inst, at)),
            Part::Root => in_inst(|it| it.roots).map(|(inst, at)| Site::Root(inst, at)),
            Part::Label => Some(Site::Label(index, Inst::new(input.ranges[index].insts.start))),
            Part::Move if let Some((inst, at)) = in_inst(|it| it.moves) => {
                Some(Site::Move(Point::Before(inst), at))
            }
            Part::Move => owner(&input.split_edges.0, |&edge| input.edges[edge].moves, index).map(
                |(split, at)| {
                    let (block, edge) = self.edge(input.split_edges[split]);
                    Site::Move(Point::Edge(block, edge), at)
                },
            ),
            Part::Remade => {
                let remakes = &self.kernel.definitions().remakes;
                let has_it = |step: &Move| {
                    step.from.area == Area::Remake
                        && (remakes[step.from.index].start..remakes[step.from.index].end)
                            .contains(&index)
                };
                input
                    .moves
                    .0
                    .iter()
                    .position(has_it)
                    .map(|step| self.site(Item { part: Part::Move, index: step as u32 }))
            }
        };
        site.unwrap_or(Site::Function)
    }
}
