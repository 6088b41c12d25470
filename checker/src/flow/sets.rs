//! Sets of integers that share structure: big-endian Patricia trees in one arena.
//!
//! A set of one key takes no node. Nodes made since the last [`Sets::freeze`] belong to one set
//! alone and are changed in place, so an operation consumes its arguments unless they are frozen.
//! Recursion follows the bits of a key, and so is at most 64 deep.

use alloc::vec::Vec;

/// A set of keys below 2^63: 0 if empty, twice its only key plus 1, or twice its node's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Set(u64);

impl Set {
    pub const EMPTY: Self = Self(0);

    #[inline]
    pub fn of(key: u64) -> Self {
        Self(Label::new(key, 0).0)
    }

    #[inline]
    fn is_single(self) -> bool {
        self.0 & 1 == 1
    }

    /// The set's node, counting from 1, or else 0.
    #[inline]
    fn number(self) -> usize {
        if self.is_single() { 0 } else { (self.0 >> 1) as usize }
    }
}

/// An aligned run of 2^n keys, as the sum of its first key and the one after its last. Its lowest
/// set bit is its length, and a run of one key is that key's [`Set`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Label(u64);

impl Label {
    /// The run of 2^`bits` keys that has `key`.
    #[inline]
    fn new(key: u64, bits: u32) -> Self {
        Self((key >> bits << 1 | 1) << bits)
    }

    #[inline]
    fn bits(self) -> u32 {
        self.0.trailing_zeros()
    }

    /// Whether `other`, which is no longer than this run, is in it.
    #[inline]
    fn contains(self, other: Self) -> bool {
        (self.0 ^ other.0) >> self.bits() <= 1
    }

    /// The half of this run in which a shorter one lies.
    #[inline]
    fn side(self, inner: Self) -> usize {
        usize::from(inner > self)
    }

    /// The shortest run that contains two disjoint ones.
    #[inline]
    fn around(self, other: Self) -> Self {
        Self::new(self.0 >> 1, (self.0 ^ other.0).ilog2())
    }
}

#[derive(Clone, Copy, Debug)]
struct Node {
    label: Label,
    /// The keys in each half of the run. Neither is empty.
    halves: [Set; 2],
    len: u32,
    /// A frozen node that is known to be a subset of this one, or 0. With it, a union that has
    /// been done before costs only as much as its arguments have changed since.
    includes: u32,
}

#[derive(Debug, Default)]
pub(super) struct Sets {
    nodes: Vec<Node>,
    frozen: usize,
}

impl Sets {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.frozen = 0;
    }

    /// How many nodes there are, dead ones included.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// Makes every set so far immutable, so that it can be used any number of times.
    #[inline]
    pub fn freeze(&mut self) {
        self.frozen = self.nodes.len();
    }

    /// Forgets every set that is not frozen.
    #[inline]
    pub fn discard(&mut self) {
        self.nodes.truncate(self.frozen);
    }

    #[inline]
    fn node(&self, set: Set) -> &Node {
        &self.nodes[set.number() - 1]
    }

    #[inline]
    fn label(&self, set: Set) -> Label {
        if set.is_single() { Label(set.0) } else { self.node(set).label }
    }

    #[inline]
    pub fn len(&self, set: Set) -> u32 {
        if set.number() == 0 { u32::from(set.is_single()) } else { self.node(set).len }
    }

    /// The keys that differ from `key` in their low `bits` bits only. The result is part of `set`,
    /// to be read before that changes.
    #[inline]
    pub fn near(&self, mut set: Set, key: u64, bits: u32) -> Set {
        let run = Label::new(key, bits);
        while set.number() != 0 {
            let node = self.node(set);
            if node.label.bits() <= bits {
                break;
            }
            set = node.halves[node.label.side(run)];
        }
        if set != Set::EMPTY && run.contains(self.label(set)) { set } else { Set::EMPTY }
    }

    #[inline]
    pub fn contains(&self, set: Set, key: u64) -> bool {
        self.near(set, key, 0) != Set::EMPTY
    }

    /// The first key, in ascending order, for which `test` gives something.
    #[inline]
    pub fn find<T>(&self, set: Set, test: &mut impl FnMut(u64) -> Option<T>) -> Option<T> {
        match set {
            Set::EMPTY => None,
            _ if set.is_single() => test(set.0 >> 1),
            _ => self.find_below(set, test),
        }
    }

    fn find_below<T>(&self, set: Set, test: &mut impl FnMut(u64) -> Option<T>) -> Option<T> {
        self.node(set).halves.into_iter().find_map(|half| self.find(half, test))
    }

    #[inline]
    pub fn for_each(&self, set: Set, mut action: impl FnMut(u64)) {
        self.find(set, &mut |key| {
            action(key);
            None::<()>
        });
    }

    #[inline]
    pub fn union(&mut self, a: Set, b: Set) -> Set {
        if a == Set::EMPTY || a == b {
            b
        } else if b == Set::EMPTY {
            a
        } else {
            self.merge(a, b)
        }
    }

    /// The union of two sets that are different and not empty.
    fn merge(&mut self, a: Set, b: Set) -> Set {
        let (a, b) = if self.label(a).bits() < self.label(b).bits() { (b, a) } else { (a, b) };
        let (outer, inner) = (self.label(a), self.label(b));
        if !outer.contains(inner) {
            let halves = if outer < inner { [a, b] } else { [b, a] };
            return self.push(outer.around(inner), halves);
        }
        if self.is_known_subset(b, a) {
            return a;
        }
        if self.is_known_subset(a, b) {
            return b;
        }
        let (mut halves, lens) = (self.node(a).halves, (self.len(a), self.len(b)));
        if outer == inner {
            let others = self.node(b).halves;
            halves = [0, 1].map(|side| self.union(halves[side], others[side]));
        } else {
            halves[outer.side(inner)] = self.union(halves[outer.side(inner)], b);
        }
        let (union, subset) = match self.len(halves[0]) + self.len(halves[1]) {
            len if len == lens.0 => (a, b),
            len if len == lens.1 => (b, a),
            _ => (self.with_halves(a, halves), b),
        };
        if (1..=self.frozen).contains(&subset.number()) {
            self.nodes[union.number() - 1].includes = subset.number() as u32;
        }
        union
    }

    #[inline]
    fn is_known_subset(&self, part: Set, whole: Set) -> bool {
        !part.is_single()
            && !whole.is_single()
            && self.node(whole).includes as usize == part.number()
    }

    /// `set` without `key`, which it has.
    pub fn remove(&mut self, set: Set, key: u64) -> Set {
        if set.is_single() {
            return Set::EMPTY;
        }
        let Node { label, mut halves, .. } = *self.node(set);
        let side = label.side(Label::new(key, 0));
        halves[side] = self.remove(halves[side], key);
        if halves[side] == Set::EMPTY { halves[1 - side] } else { self.with_halves(set, halves) }
    }

    #[inline]
    fn with_halves(&mut self, set: Set, halves: [Set; 2]) -> Set {
        let label = self.node(set).label;
        if set.number() <= self.frozen {
            return self.push(label, halves);
        }
        self.nodes[set.number() - 1] = self.new_node(label, halves);
        set
    }

    #[inline]
    fn new_node(&self, label: Label, halves: [Set; 2]) -> Node {
        Node { label, halves, len: self.len(halves[0]) + self.len(halves[1]), includes: 0 }
    }

    #[inline]
    fn push(&mut self, label: Label, halves: [Set; 2]) -> Set {
        self.nodes.push(self.new_node(label, halves));
        Set((self.nodes.len() as u64) << 1)
    }

    /// Frees every node that none of `kept` needs, and updates those sets, which end up frozen.
    pub fn retain<'a>(&mut self, kept: impl Iterator<Item = &'a mut Set>) {
        let old = core::mem::take(self);
        let mut moved = alloc::vec![Set::EMPTY; old.size() + 1];
        kept.for_each(|set| *set = self.import(&old, *set, &mut moved));
        self.freeze();
    }

    fn import(&mut self, old: &Self, set: Set, moved: &mut [Set]) -> Set {
        if set.number() == 0 {
            return set;
        }
        if moved[set.number()] == Set::EMPTY {
            let node = old.node(set);
            let halves = node.halves.map(|half| self.import(old, half, moved));
            moved[set.number()] = self.push(node.label, halves);
        }
        moved[set.number()]
    }
}
