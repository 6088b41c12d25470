//! Sets of integers that share structure: big-endian Patricia trees in one arena.
//!
//! A set of one key takes no node. Nodes made since the last [`Sets::freeze`] belong to one set
//! alone and are changed in place, so an operation consumes its arguments unless they are frozen.
//! Recursion follows the bits of a key, and so is at most 64 deep.

use alloc::vec::Vec;

/// A set of keys below 2^63: 0 if empty, twice its only key plus 1, or twice its node's number.
/// It is packed because each block keeps one beside the number of each busy register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(Rust, packed)]
pub(super) struct Set(u64);

impl Set {
    pub const EMPTY: Self = Self(0);

    #[inline]
    pub fn of(key: u64) -> Self {
        Self(Label::new(key, 0).0)
    }

    /// The key, if there is exactly one.
    #[inline]
    pub fn only(self) -> Option<u64> {
        self.is_single().then_some(self.0 >> 1)
    }

    #[inline]
    fn is_single(self) -> bool {
        self.0 & 1 == 1
    }

    /// The number of a set's node, counting from 1.
    #[inline]
    fn number(self) -> usize {
        (self.0 >> 1) as usize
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

    /// The node of a set of several keys. One comparison tells: the rotation takes the low bit of
    /// a single key's set to the top, and the empty set's 0 wraps round.
    #[inline]
    fn try_node(&self, set: Set) -> Option<&Node> {
        self.nodes.get(usize::try_from(set.0.rotate_right(1).wrapping_sub(1)).ok()?)
    }

    #[inline]
    fn label(&self, set: Set) -> Label {
        if set.is_single() { Label(set.0) } else { self.node(set).label }
    }

    #[inline]
    pub fn len(&self, set: Set) -> u32 {
        self.try_node(set).map_or(u32::from(set.is_single()), |node| node.len)
    }

    /// The keys that differ from `key` in their low `bits` bits only. The result is part of `set`,
    /// to be read before that changes.
    #[inline]
    pub fn near(&self, mut set: Set, key: u64, bits: u32) -> Set {
        let run = Label::new(key, bits);
        while let Some(node) = self.try_node(set) {
            if node.label.bits() <= bits {
                break;
            }
            set = node.halves[node.label.side(run)];
        }
        if set != Set::EMPTY && run.contains(self.label(set)) { set } else { Set::EMPTY }
    }

    #[inline]
    pub fn contains(&self, mut set: Set, key: u64) -> bool {
        while let Some(node) = self.try_node(set) {
            set = node.halves[node.label.side(Label::new(key, 0))];
        }
        set == Set::of(key)
    }

    /// Passes on each key, in ascending order.
    #[inline]
    pub fn for_each(&self, set: Set, mut action: impl FnMut(u64)) {
        match set.only() {
            Some(key) => action(key),
            None if set == Set::EMPTY => {}
            None => self.for_each_below(set, &mut action),
        }
    }

    fn for_each_below(&self, set: Set, action: &mut dyn FnMut(u64)) {
        for half in self.node(set).halves {
            match half.only() {
                Some(key) => action(key),
                None => self.for_each_below(half, action),
            }
        }
    }

    #[inline]
    pub fn union(&mut self, a: Set, b: Set) -> Set {
        let is_trivial = (a == b) | (a == Set::EMPTY) | (b == Set::EMPTY);
        if is_trivial { Set(a.0 | b.0) } else { self.merge(a, b) }
    }

    /// The union of two sets that are different and not empty.
    fn merge(&mut self, a: Set, b: Set) -> Set {
        match (a.only(), b.only()) {
            (_, Some(key)) => return self.insert(a, key).unwrap_or(a),
            (Some(key), _) => return self.insert(b, key).unwrap_or(b),
            _ => {}
        }
        let (a, b) =
            if self.node(a).label.bits() < self.node(b).label.bits() { (b, a) } else { (a, b) };
        let (outer, inner) = (*self.node(a), *self.node(b));
        if outer.includes as usize == b.number() {
            return a;
        }
        if inner.includes as usize == a.number() {
            return b;
        }
        if !outer.label.contains(inner.label) {
            return self.join(a, b);
        }
        let mut halves = outer.halves;
        if outer.label == inner.label {
            halves =
                [self.union(halves[0], inner.halves[0]), self.union(halves[1], inner.halves[1])];
        } else {
            let side = outer.label.side(inner.label);
            halves[side] = self.union(halves[side], b);
        }
        let (union, subset) = match self.len(halves[0]) + self.len(halves[1]) {
            len if len == outer.len => (a, b),
            len if len == inner.len => (b, a),
            len => (self.replace(a, Node { halves, len, ..outer }), b),
        };
        if subset.number() <= self.frozen {
            self.nodes[union.number() - 1].includes = subset.number() as u32;
        }
        union
    }

    /// The union of two sets, neither empty, whose runs are disjoint.
    #[inline(always)]
    fn join(&mut self, a: Set, b: Set) -> Set {
        let (first, second) = (self.label(a), self.label(b));
        let halves = if first < second { [a, b] } else { [b, a] };
        let len = self.len(a) + self.len(b);
        self.push(Node { label: first.around(second), halves, len, includes: 0 })
    }

    /// `set` and `key`, unless it has that already.
    #[inline]
    pub fn insert(&mut self, set: Set, key: u64) -> Option<Set> {
        match set {
            Set::EMPTY => Some(Set::of(key)),
            _ if self.contains(set, key) => None,
            _ => Some(self.insert_new(set, key)),
        }
    }

    /// `set`, which is not empty, and `key`, which it lacks.
    pub fn insert_new(&mut self, set: Set, key: u64) -> Set {
        let run = Label::new(key, 0);
        let has_room =
            |sets: &Self, set: Set| !set.is_single() && sets.node(set).label.contains(run);
        if !has_room(self, set) {
            return self.join(set, Set::of(key));
        }
        let top = self.thaw(set);
        let mut parent = top;
        loop {
            let node = &mut self.nodes[parent.number() - 1];
            let side = node.label.side(run);
            let half = node.halves[side];
            node.len += 1;
            let descends = has_room(self, half);
            let half = if descends { self.thaw(half) } else { self.join(half, Set::of(key)) };
            self.nodes[parent.number() - 1].halves[side] = half;
            if !descends {
                return top;
            }
            parent = half;
        }
    }

    /// `set` without `key`, which it has.
    pub fn remove(&mut self, set: Set, key: u64) -> Set {
        if set.is_single() {
            return Set::EMPTY;
        }
        let node = self.node(set);
        let side = node.label.side(Label::new(key, 0));
        let half = node.halves[side];
        if half.is_single() {
            return node.halves[1 - side];
        }
        let (set, half) = (self.thaw(set), self.remove(half, key));
        let node = &mut self.nodes[set.number() - 1];
        (node.halves[side], node.len, node.includes) = (half, node.len - 1, 0);
        set
    }

    /// The same set, with a top node that may be changed.
    #[inline]
    fn thaw(&mut self, set: Set) -> Set {
        if set.number() <= self.frozen { self.push(*self.node(set)) } else { set }
    }

    #[inline]
    fn replace(&mut self, set: Set, node: Node) -> Set {
        let set = self.thaw(set);
        self.nodes[set.number() - 1] = node;
        set
    }

    #[inline]
    fn push(&mut self, node: Node) -> Set {
        self.nodes.push(node);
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
        let Some(node) = old.try_node(set) else { return set };
        if moved[set.number()] == Set::EMPTY {
            let halves = node.halves.map(|half| self.import(old, half, moved));
            moved[set.number()] = self.push(Node { halves, includes: 0, ..*node });
        }
        moved[set.number()]
    }
}
