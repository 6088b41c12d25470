//! From the kernel's arrays back to the caller's terms. It runs after the verdict, and has no part in it.
//!
//! For a read that fails, [`path`] finds a way to it on which it does, and [`trace`] replays that from the
//! caller on. [`history`] notes where the value has been and where the read's bits come from, and
//! [`suspects`] lists the lines that could be at fault. [`inquiry`] checks the function again with each one's
//! [`repair`], and [`blame`] makes the error for the best. Then the inquiry goes on to the next fault.

mod blame;
mod contents;
mod gaps;
mod history;
mod inquiry;
mod path;
mod reads;
mod repair;
mod rules;
mod suspects;
mod trace;

use crate::Site;
use crate::kernel::Kernel;
use crate::kernel::fault::{Item, Part, item};
use crate::kernel::input::{Area, Input, Move, NONE, Operand, Place, Span, TEMP};
use crate::kernel::program::Op;
use crate::search::Search;
use crate::search::versions::Versions;
pub use inquiry::{Failure, investigate};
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

fn item_of(op: Op) -> Item {
    item(op.part, op.index)
}

/// Which of `owners` has `index` in its span, and how far in. The spans are in order.
fn owner<T>(owners: &[T], span: impl Fn(&T) -> Span, index: u32) -> Option<(u32, u32)> {
    let found = owners.partition_point(|owner| span(owner).end <= index);
    Some((found as u32, index - span(owners.get(found)?).start))
}

impl Explainer<'_> {
    /// The value that `cell` belongs to, unless it is of something else.
    pub fn value_of(&self, cell: u32) -> Option<Value> {
        let values = &self.kernel.values().0;
        let value = values.partition_point(|value| value.first + value.len <= cell);
        values.get(value).filter(|value| value.first <= cell).map(|_| Value::new(value as u32))
    }

    /// The block or the split edge at this position of the program.
    fn block(&self, position: u32) -> Site {
        let origin = self.search.plan.nodes[position].origin;
        match origin.checked_sub(self.input.blocks.len()) {
            Some(edge) => self.site(item(Part::Edge, edge)),
            None => Site::Block(Block::new(origin)),
        }
    }

    /// The place that the site of `op` writes, and how many bytes.
    fn written(&self, op: Op) -> Option<(Place, u32)> {
        let site = item_of(op);
        Some((self.step(site).map(|step| step.to).or(self.subject(site).1)?, self.size(site)?))
    }

    /// How many bytes `item` reads or writes.
    fn size(&self, item: Item) -> Option<u32> {
        let input = self.input;
        let of_value = |value: u32| input.values.0.get(value as usize).map(|it| it.ty.size);
        match (self.operand(item), self.step(item)) {
            (Some(operand), _) => Some(input.slot_size(operand)),
            (_, Some(step)) => match step.from.area {
                Area::Remake => of_value(input.remakes[step.from.index].value),
                Area::Constant if step.size == NONE => of_value(step.from.index),
                _ => Some(input.move_size(step)),
            },
            _ => of_value(self.subject(item).0?.index() as u32),
        }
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
