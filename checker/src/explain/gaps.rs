//! The places on a trace where a move is, or could be added.

use super::item_of;
use super::repair::{Gap, group_at, moves_at};
use super::trace::{Time, Trace};
use crate::Site;
use crate::kernel::input::Move;
use regproof_lir::{Inst, Point};

impl Trace<'_> {
    /// The move that the op at `time` is of, and where that is.
    pub fn move_at(&self, time: Time) -> Option<(Gap, Move)> {
        let (explainer, item) = (self.explainer, item_of(self.op(time)));
        let step = explainer.step(item)?;
        let Site::Move(point, number) = explainer.site(item) else { return None };
        Some(((point, number), step))
    }

    /// Where a move would go on the edge that `visit` is entered by.
    pub fn gap_into(&self, visit: usize) -> Option<(Gap, Site)> {
        let input = self.explainer.input;
        let (from, to) = (self.visits[visit - 1].block, self.visits[visit]);
        let (block, edge) = match self.explainer.block(from) {
            Site::Edge(block, edge) => (block, edge),
            Site::Block(block) if from != 0 => {
                let edges = self.program.blocks[from].edges;
                let mut edges = self.program.edges.each(edges.start, edges.end);
                let taken =
                    edges.position(|(_, it)| (it.target, it.passed) == (to.block, to.passed));
                (block, taken? as u32)
            }
            _ => return None,
        };
        let source = input.blocks[block.index() as u32];
        let point = match input.edges[source.edges.at(edge)].can_split {
            true => Point::Edge(block, edge),
            false => Point::Before(Inst::new(source.insts.end - 1)),
        };
        Some(((point, moves_at(input, point).len()), Site::Edge(block, edge)))
    }

    /// Where a move would go just before the step of `time`.
    pub fn gap_before(&self, time: Time) -> Option<(Gap, Site)> {
        let explainer = self.explainer;
        let (point, site) = match explainer.site_of(time.op) {
            site @ Site::Move(point, number) => {
                return Some(((point, group_at(explainer.input, (point, number)).start), site));
            }
            site @ Site::Edge(block, edge) => (Point::Edge(block, edge), site),
            Site::Inst(inst)
            | Site::Operand(inst, _)
            | Site::Root(inst, _)
            | Site::Label(_, inst) => (Point::Before(inst), Site::Inst(inst)),
            _ => return None,
        };
        Some(((point, moves_at(explainer.input, point).len()), site))
    }

    /// Where a move would go just after the step of `time`.
    pub fn gap_after(&self, time: Time) -> Option<(Gap, Site)> {
        let (explainer, input) = (self.explainer, self.explainer.input);
        let (point, number) = match explainer.site_of(time.op) {
            _ if time.visit == 0 => return None,
            Site::Move(point, number) => (point, group_at(input, (point, number)).end),
            Site::Inst(inst) | Site::Operand(inst, _) | Site::Root(inst, _) => {
                let inst = inst.index() as u32;
                let block = explainer.kernel.definitions().insts[inst].block;
                if inst + 1 == input.blocks[block].insts.end {
                    return self
                        .visits
                        .get(time.visit + 1)
                        .and_then(|_| self.gap_into(time.visit + 1));
                }
                (Point::Before(Inst::new(inst + 1)), 0)
            }
            _ => return None,
        };
        let site = match point {
            _ if number < moves_at(input, point).len() => Site::Move(point, number),
            Point::Before(inst) => Site::Inst(inst),
            Point::Edge(block, edge) => Site::Edge(block, edge),
            _ => return None,
        };
        Some(((point, number), site))
    }
}
