//! Dominators from a root above all entries, by Lengauer and Tarjan's simple algorithm.
//!
//! Its O(m log n) holds for every graph; the iterative algorithms are quadratic on some.

use crate::Block;
use alloc::vec::Vec;

const NONE: u32 = u32::MAX;

/// The blocks that one block dominates, as a run of the dominator tree's preorder that starts
/// with that block. An unreachable block's is empty.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Region {
    start: u32,
    length: u32,
}

impl Region {
    /// Whether this region's block dominates that of `other`, which is reachable.
    #[inline]
    pub fn dominates(self, other: Region) -> bool {
        other.start.wrapping_sub(self.start) < self.length
    }

    #[inline]
    pub fn is_reachable(self) -> bool {
        self.length > 0
    }

    /// The places of its blocks in the preorder.
    pub fn span(self) -> core::ops::Range<u32> {
        self.start..self.start + self.length
    }
}

/// A reachable block, known by its place in the depth-first preorder. The root is 0.
#[derive(Clone, Copy)]
struct Node {
    block: Block,
    parent: u32,
    /// `parent`, until path compression moves it up.
    ancestor: u32,
    /// The node with the least semidominator on the path up to `ancestor`.
    least: u32,
    semi: u32,
    dominator: u32,
    /// The head of its list of predecessors in `Dominance::links`, without `parent`.
    predecessors: u32,
    /// The first of the nodes that it semidominates, and the next after this one in such a list.
    bucket: u32,
    next_in_bucket: u32,
    region: Region,
}

#[derive(Default)]
pub(crate) struct Dominance {
    nodes: Vec<Node>,
    /// The node of each block.
    numbers: Vec<u32>,
    /// A predecessor, and the next link.
    links: Vec<(u32, u32)>,
    /// Edges that the search has yet to follow.
    pending: Vec<(u32, Block)>,
    path: Vec<u32>,
}

impl Dominance {
    /// `successors` must give only blocks below `count`.
    pub fn compute<I: Iterator<Item = Block>>(
        &mut self,
        count: usize,
        entries: impl Iterator<Item = Block>,
        successors: impl Fn(Block) -> I,
    ) {
        self.search(count, entries, successors);
        self.find_dominators();
        self.number_tree();
    }

    /// The reachable blocks, each after its dominators.
    pub fn reachable(&self) -> impl ExactSizeIterator<Item = (Block, Region)> {
        self.nodes[1..].iter().map(|node| (node.block, node.region))
    }

    /// The immediate dominator of a reachable block, unless that is the root.
    pub fn parent(&self, block: Block) -> Option<Block> {
        let parent = self.nodes[self.numbers[block.index()] as usize].dominator;
        (parent != 0).then(|| self.nodes[parent as usize].block)
    }

    /// The region of a reachable block.
    pub fn region(&self, block: Block) -> Region {
        self.nodes[self.numbers[block.index()] as usize].region
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.numbers[block.index()] != NONE
    }

    fn search<I: Iterator<Item = Block>>(
        &mut self,
        count: usize,
        entries: impl Iterator<Item = Block>,
        successors: impl Fn(Block) -> I,
    ) {
        self.nodes.clear();
        self.links.clear();
        self.numbers.clear();
        self.numbers.resize(count, NONE);
        self.add_node(Block::default(), 0);
        self.pending.extend(entries.map(|entry| (0, entry)));
        while let Some((from, block)) = self.pending.pop() {
            let known = self.numbers[block.index()];
            if known == NONE {
                let number = self.add_node(block, from);
                self.numbers[block.index()] = number;
                self.pending.extend(successors(block).map(|next| (number, next)));
            } else {
                let head = &mut self.nodes[known as usize].predecessors;
                self.links.push((from, *head));
                *head = self.links.len() as u32 - 1;
            }
        }
    }

    #[inline]
    fn add_node(&mut self, block: Block, parent: u32) -> u32 {
        let number = self.nodes.len() as u32;
        self.nodes.push(Node {
            block,
            parent,
            ancestor: parent,
            least: number,
            semi: number,
            dominator: parent,
            predecessors: NONE,
            bucket: NONE,
            next_in_bucket: NONE,
            region: Region { start: 0, length: 1 },
        });
        number
    }

    #[inline]
    fn node(&mut self, number: u32) -> &mut Node {
        &mut self.nodes[number as usize]
    }

    fn find_dominators(&mut self) {
        for current in (0..self.nodes.len() as u32).rev() {
            let mut waiting = self.node(current).bucket;
            while waiting != NONE {
                let least = self.least_below(waiting, current);
                let dominator = if self.node(least).semi < current { least } else { current };
                self.node(waiting).dominator = dominator;
                waiting = self.node(waiting).next_in_bucket;
            }
            let Node { parent, predecessors: mut link, .. } = *self.node(current);
            let mut semi = parent;
            while let Some(&(predecessor, next)) = self.links.get(link as usize) {
                let least = self.least_below(predecessor, current);
                (semi, link) = (semi.min(self.node(least).semi), next);
            }
            self.node(current).semi = semi;
            // A node that its parent semidominates already has its dominator.
            if semi != parent {
                let next = core::mem::replace(&mut self.node(semi).bucket, current);
                self.node(current).next_in_bucket = next;
            }
        }
        for current in 1..self.nodes.len() as u32 {
            let Node { dominator, semi, .. } = *self.node(current);
            if dominator != semi {
                self.node(current).dominator = self.node(dominator).dominator;
            }
        }
    }

    /// The node with the least semidominator among `start` and its ancestors that are numbered
    /// above `limit`, or `start` if there are none.
    fn least_below(&mut self, start: u32, limit: u32) -> u32 {
        let mut top = start;
        while self.node(top).ancestor > limit {
            self.path.push(top);
            top = self.node(top).ancestor;
        }
        while let Some(lower) = self.path.pop() {
            let (Node { least: above, ancestor, .. }, own) =
                (*self.node(top), self.node(lower).least);
            if self.node(above).semi < self.node(own).semi {
                self.node(lower).least = above;
            }
            self.node(lower).ancestor = ancestor;
            top = lower;
        }
        self.node(start).least
    }

    /// Places each subtree relative to its parent, and then relative to the root.
    fn number_tree(&mut self) {
        for current in (1..self.nodes.len() as u32).rev() {
            let Node { dominator, region, .. } = *self.node(current);
            self.node(current).region.start = self.node(dominator).region.length;
            self.node(dominator).region.length += region.length;
        }
        for current in 1..self.nodes.len() as u32 {
            let dominator = self.node(current).dominator;
            self.node(current).region.start += self.node(dominator).region.start;
        }
    }
}
