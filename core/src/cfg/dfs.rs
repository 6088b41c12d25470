//! The allocator's one depth-first search, and the loop nesting forest that it finds.
//!
//! Each target of a back edge heads one loop: those of its descendants that reach such an edge
//! without leaving its subtree (Havlak's definition). This covers irreducible control flow too,
//! where a loop is also entered elsewhere than at its header.

use super::Forwarding;
use crate::collections::{BlockMap, IdRange, Span, UnionFind, entity, keys};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Block, Function, Safepoint};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

entity! {
    /// A block's place in preorder.
    Preorder;
    /// An entry of a linked list of predecessors.
    PredecessorId;
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    #[default]
    Unseen,
    OnStack,
    Done,
}

/// What the search learns of a block.
#[derive(Clone, Copy, Default)]
pub(super) struct Visit {
    /// How many edges come in, from unreachable blocks too.
    pub in_degree: u32,
    /// The header of the innermost loop around the block, not counting one that it heads.
    pub enclosing_header: Option<Block>,
    pub is_header: bool,
    /// Whether it is a forwarding block that the search steps over.
    pub is_skipped: bool,
    progress: Progress,
    successors: Span,
    /// The block and its descendants.
    subtree: IdRange<Preorder>,
    /// The blocks with an edge into it. Once its loop is found, those with an edge into the loop.
    first_predecessor: PackedOption<PredecessorId>,
}

/// An edge of the client's function, and where it leads.
#[derive(Clone, Copy)]
pub(super) struct Successor {
    /// The block that the edge names.
    pub named: Block,
    /// The first block from there on that is not skipped, and the last that is.
    pub target: Block,
    pub via: Option<Block>,
}

#[derive(Default)]
pub(super) struct Dfs {
    pub visits: BlockMap<Visit>,
    pub postorder: Vec<Block>,
    preorder: PrimaryMap<Preorder, Block>,
    /// How many blocks are skipped, unreachable ones included.
    pub num_skipped: usize,
    successors: Vec<Successor>,
    predecessors: PrimaryMap<PredecessorId, (Block, PackedOption<PredecessorId>)>,
    has_loops: bool,
    /// The root of a block's set is the header of the outermost loop found so far around it.
    collapsed: UnionFind<Block>,
    /// Each block on the path, with the part of `successors` that it has yet to follow.
    stack: Vec<(Block, Range<usize>)>,
    worklist: Vec<Block>,
    /// The edges into the middle of a loop, each with its source and its target. One waits here
    /// until the search comes to a header above both, or every loop between would have to pass it
    /// on. The first heap has the sources that precede their targets in preorder.
    entries_from_before: BinaryHeap<(Preorder, PredecessorId, Block)>,
    entries_from_after: BinaryHeap<(Reverse<Preorder>, PredecessorId, Block)>,
}

impl Dfs {
    pub fn run(&mut self, function: &impl Function, forwarding: Forwarding) {
        let blocks = keys::<Block>(function.num_blocks());
        self.visits.refill(blocks.len(), Visit::default());
        self.successors.clear();
        for block in blocks.clone() {
            let start = self.successors.len();
            for target in function.successors(block) {
                self.successors.push(Successor { named: target, target, via: None });
                self.visits[target].in_degree += 1;
            }
            self.visits[block].successors = Span::new(start, self.successors.len());
        }
        self.num_skipped = 0;
        if forwarding == Forwarding::Skip {
            for (block, visit) in blocks.clone().zip(self.visits.values_mut()) {
                visit.is_skipped = visit.in_degree == 1
                    && visit.successors.len() == 1
                    && is_lone_jump(function, block);
                self.num_skipped += usize::from(visit.is_skipped);
            }
        }
        self.preorder.clear();
        self.postorder.clear();
        self.predecessors.clear();
        self.has_loops = false;
        for entry in blocks.filter(|&block| block.index() == 0 || function.is_osr(block)) {
            self.search_from(entry);
        }
        if self.has_loops {
            self.find_loops();
        }
    }

    #[inline]
    pub fn successors(&self, block: Block) -> &[Successor] {
        &self.successors[self.visits[block].successors]
    }

    pub fn num_edges(&self) -> usize {
        self.successors.len()
    }

    fn search_from(&mut self, entry: Block) {
        self.enter(entry);
        while let Some((block, unfollowed)) = self.stack.last_mut() {
            let block = *block;
            let Some(edge) = unfollowed.next() else {
                let visit = &mut self.visits[block];
                (visit.subtree.end, visit.progress) = (self.preorder.next_key(), Progress::Done);
                self.postorder.push(block);
                self.stack.pop();
                continue;
            };
            // A cycle of skipped blocks has no edge into it, so this ends.
            let Successor { mut target, mut via, .. } = self.successors[edge];
            while self.visits[target].is_skipped {
                via = Some(target);
                target = self.successors[self.visits[target].successors.range().start].named;
            }
            (self.successors[edge].target, self.successors[edge].via) = (target, via);
            let visit = &mut self.visits[target];
            visit.first_predecessor =
                self.predecessors.push((block, visit.first_predecessor)).into();
            match visit.progress {
                Progress::Unseen => self.enter(target),
                Progress::OnStack => (visit.is_header, self.has_loops) = (true, true),
                Progress::Done => {}
            }
        }
    }

    #[inline]
    fn enter(&mut self, block: Block) {
        let visit = &mut self.visits[block];
        (visit.subtree.start, visit.progress) = (self.preorder.push(block), Progress::OnStack);
        self.stack.push((block, visit.successors.range()));
    }

    /// Reverse preorder finds inner loops first.
    fn find_loops(&mut self) {
        self.collapsed.reset(self.visits.len());
        self.entries_from_before.clear();
        self.entries_from_after.clear();
        for number in self.preorder.keys().rev() {
            let block = self.preorder[number];
            if self.visits[block].is_header {
                self.release_entries(self.visits[block].subtree);
                self.find_loop_body(block);
            }
        }
    }

    /// Takes up the waiting edges whose sources the search has come to with `subtree`.
    fn release_entries(&mut self, subtree: IdRange<Preorder>) {
        while let Some(&(source, link, target)) = self.entries_from_before.peek()
            && source >= subtree.start
        {
            self.entries_from_before.pop();
            self.add_entry(link, target);
        }
        while let Some(&(Reverse(source), link, target)) = self.entries_from_after.peek()
            && source < subtree.end
        {
            self.entries_from_after.pop();
            self.add_entry(link, target);
        }
    }

    /// Counts the edge `link` as one into the outermost loop found so far around `target`.
    fn add_entry(&mut self, link: PredecessorId, target: Block) {
        let first = &mut self.visits[self.collapsed.find(target)].first_predecessor;
        self.predecessors[link].1 = std::mem::replace(first, link.into());
    }

    /// Walks backward from the back edges of `header`, stepping over each inner loop as one block.
    fn find_loop_body(&mut self, header: Block) {
        let subtree = self.visits[header].subtree;
        let mut from_outside = PackedOption::default();
        self.worklist.push(header);
        while let Some(block) = self.worklist.pop() {
            let mut next = self.visits[block].first_predecessor;
            while let Some(link) = next.expand() {
                let predecessor = self.collapsed.find(self.predecessors[link].0);
                next = self.predecessors[link].1;
                let source = self.visits[predecessor].subtree.start;
                if !subtree.contains(source) {
                    if block == header {
                        self.predecessors[link].1 = from_outside;
                        from_outside = link.into();
                    } else if source < subtree.start {
                        self.entries_from_before.push((source, link, header));
                    } else {
                        self.entries_from_after.push((Reverse(source), link, header));
                    }
                } else if predecessor != header {
                    self.visits[predecessor].enclosing_header = Some(header);
                    self.collapsed.attach(header, predecessor);
                    self.worklist.push(predecessor);
                }
            }
        }
        // To the loops around it, an edge into this loop is an edge into its header.
        self.visits[header].first_predecessor = from_outside;
    }
}

/// Whether `block` has no phi, and one instruction that reads, writes and destroys nothing.
#[inline]
fn is_lone_jump(function: &impl Function, block: Block) -> bool {
    let insts = function.insts(block);
    insts.first().filter(|_| insts.len() == 1).is_some_and(|jump| {
        function.operands(jump).next().is_none()
            && function.phis(block).next().is_none()
            && function.clobbers(jump).is_empty()
            && function.safepoint(jump) == Safepoint::No
            && function.attributes(jump).is_empty()
    })
}
