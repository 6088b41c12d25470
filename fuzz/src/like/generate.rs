//! A control-flow graph whose every block can end in a known terminator.
//!
//! The graph comes from the ordinary generator. Each block then gets a terminator, and gains or
//! loses edges to suit it. An edge that the terminator was never seen to have, such as one into a
//! join, gets a block of its own. What is still outside the repertoire is drawn again.

use super::Repertoire;
use super::fill::Filler;
use super::shape::{Shape, Start};
use crate::dice::Dice;
use crate::draft::{Draft, DraftBlock, Edge};
use crate::generate::{self, ATTEMPTS, BLOCK_LIMITS, Style};
use crate::{Case, Feature, Features, detect, graph};
use regproof_lir::validate;

/// Where a block has one successor, the odds that it gets any terminator that has some.
const ANY_TERMINATOR_ODDS: usize = 8;

pub(super) fn case(
    repertoire: &Repertoire,
    dice: &mut Dice<'_>,
    allowed: Features,
) -> Option<Case> {
    let machine = &repertoire.machine;
    let allowed =
        allowed.with(detect::machine_features(machine).iter()).within(repertoire.features);
    let usable = repertoire.shapes.iter().filter(|shape| shape.features.is_within(allowed));
    let (terminators, others): (Vec<_>, Vec<_>) = usable.partition(|it| it.key.edges.is_some());
    (0..ATTEMPTS).find_map(|_| {
        let style = &mut Style::new(dice, allowed);
        let outline = Outline::new(style, &terminators, &others)?;
        let draft = Filler::new(style, repertoire, &others).fill(outline)?;
        let is_fit =
            detect::features(machine, &draft).is_within(allowed) && repertoire.admits(&draft);
        let body = draft.body(machine).ok().filter(|it| is_fit && validate(machine, it).is_ok())?;
        Some(Case::new(machine.clone(), body))
    })
}

/// One of `shapes`: as often as the compiler makes each, or else evenly, so that rare ones occur.
pub(super) fn choose<'r>(dice: &mut Dice<'_>, shapes: &[&'r Shape]) -> Option<&'r Shape> {
    if dice.one_in(2) {
        return shapes.get(dice.below(shapes.len())).copied();
    }
    let mut left = dice.below(shapes.iter().map(|shape| shape.count).sum());
    shapes.iter().copied().find(|it| left.checked_sub(it.count).map(|rest| left = rest).is_none())
}

/// Empty blocks and their edges, with how each block starts and ends.
pub(super) struct Outline<'r> {
    pub draft: Draft,
    pub starts: Vec<Start>,
    pub terminators: Vec<&'r Shape>,
    /// The blocks from this one on were added on edges.
    pub first_on_edge: usize,
}

fn width(terminator: &Shape) -> usize {
    terminator.key.edges.as_ref().map_or(0, Vec::len)
}

impl<'r> Outline<'r> {
    fn new(
        style: &mut Style<'_, '_>,
        terminators: &[&'r Shape],
        others: &[&Shape],
    ) -> Option<Self> {
        let has_critical_edges = style.has(Feature::CriticalEdges);
        style.always(Feature::CriticalEdges);
        let most = style.dice.of(&BLOCK_LIMITS);
        let count = style.dice.between(most.div_ceil(2), most);
        let draft = Draft { name: "f".into(), ..generate::blocks(style, count) };
        // A terminator that is not the first of its block needs an instruction that can be.
        let ending = |start: Start| -> Vec<&'r Shape> {
            let can_follow = start == Start::Inner || others.iter().any(|it| it.key.start == start);
            let fits =
                |it: &&Shape| it.key.start == start || can_follow && it.key.start == Start::Inner;
            terminators.iter().copied().filter(fits).collect()
        };
        let starts = (0..draft.blocks.len()).map(|block| Start::of(&draft, block)).collect();
        let mut outline = Self { draft, starts, terminators: Vec::new(), first_on_edge: 0 };
        let (before, inner) = (outline.draft.graph(), ending(Start::Inner));
        for block in 0..outline.draft.blocks.len() {
            let special = Some(outline.starts[block]).filter(|&it| it != Start::Inner).map(ending);
            outline.terminate(style.dice, block, special.as_ref().unwrap_or(&inner))?;
        }
        let after = outline.draft.graph();
        outline.keep(|block| after.is_reachable(block) || !before.is_reachable(block));
        outline.split_edges(style, has_critical_edges, [&inner, &ending(Start::Pad)])?;
        Some(outline)
    }

    fn terminate(&mut self, dice: &mut Dice<'_>, block: usize, shapes: &[&'r Shape]) -> Option<()> {
        let edges = &mut self.draft.blocks[block].edges;
        let is_free = edges.len() > 1 || edges.len() == 1 && dice.one_in(ANY_TERMINATOR_ODDS);
        let with = |fits: &dyn Fn(usize) -> bool| -> Vec<&'r Shape> {
            shapes.iter().copied().filter(|it| fits(width(it))).collect()
        };
        let mut fitting = with(&|width| width == edges.len());
        if fitting.is_empty() || is_free && dice.one_in(2) {
            fitting = with(&|width| (width == 0) == edges.is_empty());
        }
        let terminator = choose(dice, &fitting)?;
        while edges.len() < width(terminator) {
            edges.push(edges[dice.below(edges.len())].clone());
        }
        edges.truncate(width(terminator));
        self.terminators.push(terminator);
        Some(())
    }

    fn keep(&mut self, stays: impl Fn(usize) -> bool) {
        let kept: Vec<usize> = (0..self.draft.blocks.len()).filter(|&block| stays(block)).collect();
        self.draft.arrange(&kept);
        self.starts = kept.iter().map(|&block| self.starts[block]).collect();
        self.terminators = kept.iter().map(|&block| self.terminators[block]).collect();
    }

    /// `endings` are the terminators for an ordinary block and for a landing pad.
    fn split_edges(
        &mut self,
        style: &mut Style<'_, '_>,
        has_critical_edges: bool,
        endings: [&[&'r Shape]; 2],
    ) -> Option<()> {
        let is_jump = |it: &&Shape| matches!(it.key.edges.as_deref(), Some([edge]) if !edge.is_to_pad && !edge.is_unsplittable);
        let jumps = endings.map(|shapes| Vec::from_iter(shapes.iter().copied().filter(is_jump)));
        let joining = jumps.clone().map(|mut jumps| {
            jumps.retain(|jump| jump.usage.joins);
            jumps
        });
        let predecessors = graph::predecessors(&self.draft.successors());
        self.first_on_edge = predecessors.len();
        for from in 0..self.first_on_edge {
            let terminator = self.terminators[from];
            let is_bare = width(terminator) == 1 && terminator.key.operands.is_empty();
            let may_join = terminator.usage.joins && (is_bare || has_critical_edges);
            for (at, kind) in terminator.key.edges.iter().flatten().enumerate() {
                let edges = &mut self.draft.blocks[from].edges;
                edges.get_mut(at)?.unsplittable = kind.is_unsplittable;
                let to = edges[at].to;
                let is_join = predecessors[to].len() > 1;
                let repeats = edges[..at].iter().any(|edge| edge.to == to);
                if kind.is_to_pad
                    || is_join && !may_join
                    || repeats && !style.has(Feature::RepeatedEdges)
                {
                    edges[at].to = self.starts.len();
                    let edges = vec![Edge { to, ..Edge::default() }];
                    self.draft.blocks.push(DraftBlock { edges, ..DraftBlock::default() });
                    self.starts.push(if kind.is_to_pad { Start::Pad } else { Start::Inner });
                    let jumps = if is_join { &joining } else { &jumps };
                    self.terminators.push(choose(style.dice, &jumps[usize::from(kind.is_to_pad)])?);
                }
            }
        }
        Some(())
    }
}
