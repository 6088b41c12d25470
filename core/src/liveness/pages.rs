//! The pages of the live sets: bit tries that share their nodes, all in one arena.
//!
//! Sharing alone makes an operation cheap only on two sets that descend from one another. Two large
//! sets with little in common can meet at every block too, as where many guards leave to one exit.
//! So each operation remembers its answer for a pair of nodes, as a BDD package does, and costs
//! only as much as its operands have changed since they last met.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hasher};

const FANOUT: usize = 8;
/// How many levels of inner nodes are above the leaves.
const HEIGHT: u32 = 2;
/// How many values a page has room for.
pub(super) const PAGE_SIZE: u32 = width(HEIGHT + 1);

/// A leaf holds bits, and an inner node the numbers of its children.
type Node = [u32; FANOUT];

/// A node, with all that is below it. A node only ever stands for one range of values.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeId(pub u32);

impl NodeId {
    /// The node of zeros, which is the empty set at every height.
    pub const EMPTY: Self = Self(0);

    /// A key for the two nodes, in either order.
    fn pair(self, other: Self) -> u64 {
        u64::from(self.min(other).0) << u32::BITS | u64::from(self.max(other).0)
    }
}

/// How many values each entry of a node at `height` stands for.
const fn width(height: u32) -> u32 {
    u32::BITS << (FANOUT.ilog2() * height)
}

fn entry_of(number: u32, height: u32) -> usize {
    (number / width(height)) as usize % FANOUT
}

/// The pairs of nodes in which a comparison found nothing to report.
pub(super) type QuietPairs = HashSet<u64, BuildHasherDefault<PairHasher>>;

#[derive(Default)]
pub(super) struct Pages {
    nodes: Vec<Node>,
    unions: HashMap<u64, NodeId, BuildHasherDefault<PairHasher>>,
}

impl Pages {
    /// Frees every page.
    pub fn reset(&mut self) {
        self.nodes.clear();
        self.nodes.push(Node::default());
        self.unions.clear();
    }

    /// The number that the next new node will have.
    pub fn next_node(&self) -> NodeId {
        NodeId(self.nodes.len() as u32)
    }

    #[inline]
    pub fn contains(&self, page: NodeId, number: u32) -> bool {
        let entry = |node: u32, height| self.nodes[node as usize][entry_of(number, height)];
        (0..=HEIGHT).rev().fold(page.0, entry) >> (number % u32::BITS) & 1 != 0
    }

    /// `page` with the bit of `number` flipped. The nodes from `first_unshared` on are changed in
    /// place, and earlier ones are copied.
    #[inline]
    pub fn flip(&mut self, page: NodeId, number: u32, first_unshared: NodeId) -> NodeId {
        let mut path = [page; HEIGHT as usize + 1];
        for height in (1..=HEIGHT).rev() {
            let below = self.nodes[path[height as usize].0 as usize][entry_of(number, height)];
            path[height as usize - 1] = NodeId(below);
        }
        let mut new = self.node(path[0])[entry_of(number, 0)] ^ 1 << (number % u32::BITS);
        for (height, old) in (0..).zip(path) {
            let id = if old < first_unshared { self.add(self.node(old)) } else { old };
            let node = &mut self.nodes[id.0 as usize];
            node[entry_of(number, height)] = new;
            if new != 0 || *node != Node::default() {
                new = id.0;
            }
        }
        NodeId(new)
    }

    pub fn union(&mut self, one: NodeId, other: NodeId) -> NodeId {
        self.union_below(one, other, HEIGHT)
    }

    #[inline]
    fn union_below(&mut self, one: NodeId, other: NodeId, height: u32) -> NodeId {
        match (one.min(other), one.max(other)) {
            (older, newer) if older == NodeId::EMPTY || older == newer => newer,
            (older, newer) => self.merge(older, newer, height),
        }
    }

    /// Where both nodes would do it returns the older, so that equal sets come to share.
    fn merge(&mut self, older: NodeId, newer: NodeId, height: u32) -> NodeId {
        if height > 0
            && let Some(&known) = self.unions.get(&older.pair(newer))
        {
            return known;
        }
        let (old, new) = (self.node(older), self.node(newer));
        let both: Node = match height {
            0 => std::array::from_fn(|entry| old[entry] | new[entry]),
            _ => std::array::from_fn(|entry| {
                self.union_below(NodeId(old[entry]), NodeId(new[entry]), height - 1).0
            }),
        };
        let union = match both {
            _ if both == old => older,
            _ if both == new => newer,
            _ => self.add(both),
        };
        if height > 0 {
            self.unions.insert(older.pair(newer), union);
        }
        union
    }

    /// Calls `compare` on each word that differs between two pages that start at the value `first`,
    /// with the word's first value and its old and new bits. `compare` returns whether the word
    /// mattered, and one that did not must never come to.
    pub fn compare(
        &self,
        pages: [NodeId; 2],
        first: u32,
        quiet: &mut QuietPairs,
        compare: &mut impl FnMut(u32, u32, u32) -> bool,
    ) {
        self.compare_below(pages, HEIGHT, first, quiet, compare);
    }

    fn compare_below(
        &self,
        [old, new]: [NodeId; 2],
        height: u32,
        first: u32,
        quiet: &mut QuietPairs,
        compare: &mut impl FnMut(u32, u32, u32) -> bool,
    ) -> bool {
        if old == new || height > 0 && quiet.contains(&old.pair(new)) {
            return false;
        }
        let mut mattered = false;
        let (olds, news) = (self.node(old), self.node(new));
        for entry in (0..FANOUT).filter(|&entry| olds[entry] != news[entry]) {
            let (first, old, new) =
                (first + entry as u32 * width(height), olds[entry], news[entry]);
            mattered |= match height {
                0 => compare(first, old, new),
                _ => self.compare_below([old, new].map(NodeId), height - 1, first, quiet, compare),
            };
        }
        if height > 0 && !mattered {
            quiet.insert(old.pair(new));
        }
        mattered
    }

    #[inline]
    fn node(&self, id: NodeId) -> Node {
        self.nodes[id.0 as usize]
    }

    #[inline]
    fn add(&mut self, node: Node) -> NodeId {
        let id = self.next_node();
        self.nodes.push(node);
        id
    }
}

/// Hashes a pair of nodes with one multiplication. The default hasher would cost more than most of
/// the operations that the tables save.
#[derive(Default)]
pub(super) struct PairHasher(u64);

impl Hasher for PairHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, pair: u64) {
        // The multiplier is 2^64 over the golden ratio.
        let product = u128::from(self.0 ^ pair) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> u64::BITS) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
