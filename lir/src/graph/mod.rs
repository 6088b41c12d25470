//! Depth-first order and dominators: for a function in [`Cfg`], and for any graph whose nodes are
//! numbered from 0.
//!
//! Validation, the passes and the test tools share these. The checker has an order of its own, so
//! that a mistake here cannot hide a wrong allocation.

mod cfg;
pub(crate) mod dominance;

pub use cfg::Cfg;

use crate::Block;
use alloc::{vec, vec::Vec};
use dominance::Dominance;

/// The nodes, of `count` in all, that `roots` lead to. Each comes after its successors, but for the
/// edges that close cycles. Roots and successors are searched in the order given.
///
/// ```
/// let successors = [vec![1, 2], vec![0, 2], vec![], vec![0]];
/// let order = regproof_lir::graph::postorder(4, [0], |node| successors[node].iter().copied());
/// assert_eq!(order, [2, 1, 0]);
/// ```
pub fn postorder<I: Iterator<Item = usize>>(
    count: usize,
    roots: impl IntoIterator<Item = usize>,
    successors: impl Fn(usize) -> I,
) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; count]);
    let mut discover = |&node: &usize| !core::mem::replace(&mut seen[node], true);
    let mut roots = roots.into_iter();
    while let Some(root) = roots.find(&mut discover) {
        let mut path = vec![(root, successors(root))];
        while let Some((node, unsearched)) = path.last_mut() {
            match unsearched.find(&mut discover) {
                Some(next) => path.push((next, successors(next))),
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order
}

/// The immediate dominator of each of `count` nodes, counting from a root above all `entries`.
/// It is `None` for a node that only the root dominates, or that no entry reaches.
pub fn immediate_dominators<I: Iterator<Item = usize>>(
    count: usize,
    entries: impl Iterator<Item = usize>,
    successors: impl Fn(usize) -> I,
) -> Vec<Option<usize>> {
    let (mut dominance, block) = (Dominance::default(), |node: usize| Block::new(node as u32));
    dominance.compute(count, entries.map(block), |from| successors(from.index()).map(block));
    let mut parents = vec![None; count];
    for (node, _) in dominance.reachable() {
        parents[node.index()] = dominance.parent(node).map(Block::index);
    }
    parents
}
