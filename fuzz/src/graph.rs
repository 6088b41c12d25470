//! Order and dominance in a small control-flow graph. Generated cases test validation, so this
//! shares nothing with the dominators of `lir`, which validation uses.
//!
//! For regproof's own crates: it may change in any release.

use regproof_lir::graph::postorder;

/// The blocks that the entries reach, under a root above all the entries.
pub struct Graph {
    /// The reachable blocks, in reverse postorder.
    pub order: Vec<usize>,
    /// Each block's position in `order`, plus one. The root and unreachable blocks have 0.
    rank: Vec<usize>,
    /// By rank: the rank of the immediate dominator.
    parents: Vec<usize>,
}

impl Graph {
    /// The first of `entries` comes first in the order.
    pub fn new(successors: &[Vec<usize>], entries: &[usize]) -> Self {
        let roots = entries.iter().rev().copied();
        let mut order =
            postorder(successors.len(), roots, |block| successors[block].iter().copied());
        order.reverse();
        let mut rank = vec![0; successors.len()];
        (1..).zip(&order).for_each(|(position, &block)| rank[block] = position);
        let mut parents = vec![None; order.len() + 1];
        entries.iter().for_each(|&entry| parents[rank[entry]] = Some(0));
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (from, &block) in (1..).zip(&order) {
                for to in successors[block].iter().map(|&to| rank[to]) {
                    let parent = parents[to].map_or(from, |known| meet(&parents, known, from));
                    changed |= parents[to].replace(parent) != Some(parent);
                }
            }
        }
        Self { order, rank, parents: parents.into_iter().map(|p| p.unwrap_or(0)).collect() }
    }

    /// Whether some entry leads to `block`.
    pub fn is_reachable(&self, block: usize) -> bool {
        self.rank[block] > 0
    }

    /// The blocks that no entry leads to.
    pub fn unreachable(&self) -> impl Iterator<Item = usize> {
        (0..self.rank.len()).filter(|&block| !self.is_reachable(block))
    }

    /// Whether an edge between reachable blocks closes a cycle.
    pub fn retreats(&self, from: usize, to: usize) -> bool {
        self.rank[to] <= self.rank[from]
    }

    /// The immediate dominator, unless it is the root.
    pub fn parent(&self, block: usize) -> Option<usize> {
        self.parents[self.rank[block]].checked_sub(1).map(|position| self.order[position])
    }

    /// `block` and its dominators, nearest first.
    pub fn dominators(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(block), |&block| self.parent(block))
    }
}

fn meet(parents: &[Option<usize>], mut a: usize, mut b: usize) -> usize {
    while a != b {
        let later = if a > b { &mut a } else { &mut b };
        *later = parents[*later].unwrap_or(0);
    }
    a
}

/// For each block, the source of each incoming edge.
pub fn predecessors(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (from, targets) in successors.iter().enumerate() {
        targets.iter().for_each(|&to| predecessors[to].push(from));
    }
    predecessors
}
