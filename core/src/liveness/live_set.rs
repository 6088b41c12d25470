//! A persistent bit set, so that neighbouring blocks share most of their live sets.

use super::pages::{NodeId, PAGE_SIZE, Pages, QuietPairs};
use crate::entities::GlobalId;
use im::OrdMap;

/// How many 64-bit words are held in place. Most functions need no more, and never allocate.
const INLINE: usize = 4;

/// A set of global values. A clone is cheap, and shares all that later edits leave alone.
#[derive(Clone, Default)]
pub(crate) struct LiveSet {
    low: [u64; INLINE],
    /// The pages of the further values, by number. None is empty.
    high: OrdMap<u32, NodeId>,
}

impl LiveSet {
    #[inline]
    pub(super) fn contains(&self, pages: &Pages, value: GlobalId) -> bool {
        let number = value.as_u32();
        match self.low.get(number as usize / 64) {
            Some(bits) => bits >> (number % 64) & 1 != 0,
            None => pages.contains(self.page(number / PAGE_SIZE), number),
        }
    }

    /// Adds all of `other`.
    #[inline]
    pub(super) fn union_with(&mut self, pages: &mut Pages, other: &Self) {
        self.low.iter_mut().zip(other.low).for_each(|(ours, theirs)| *ours |= theirs);
        if !other.high.is_empty() {
            self.union_high(pages, other);
        }
    }

    fn union_high(&mut self, pages: &mut Pages, other: &Self) {
        if self.high.is_empty() || self.high.ptr_eq(&other.high) {
            self.high = other.high.clone();
            return;
        }
        for key in other.page_numbers() {
            let ours = self.page(key);
            let union = pages.union(ours, other.page(key));
            if union != ours {
                self.high.insert(key, union);
            }
        }
    }

    /// Calls `report` for each value that `watch` has and that is in only one of the sets, in
    /// increasing order, with whether it is in `other`. `report` returns whether to go on watching
    /// the value.
    #[inline]
    pub(super) fn differences(
        &self,
        pages: &Pages,
        other: &Self,
        watch: &mut Watch,
        mut report: impl FnMut(GlobalId, bool) -> bool,
    ) {
        let Watch { ignored, quiet } = watch;
        let mut compare = |first: u32, old: u64, new: u64| {
            let (ignored, shift) = (&mut ignored[first as usize / 64], first % 64);
            let mut changed = (old ^ new) & !(*ignored >> shift);
            let has_changed = changed != 0;
            while changed != 0 {
                let bit = changed.trailing_zeros();
                changed &= changed - 1;
                if !report(GlobalId::from_u32(first + bit), new >> bit & 1 != 0) {
                    *ignored |= 1 << (shift + bit);
                }
            }
            has_changed
        };
        for (first, (&old, &new)) in (0..).step_by(64).zip(self.low.iter().zip(&other.low)) {
            if old != new {
                compare(first, old, new);
            }
        }
        if self.high.ptr_eq(&other.high) {
            return;
        }
        let mut compare = |first, old: u32, new: u32| compare(first, old.into(), new.into());
        for key in 0..self.page_numbers().end.max(other.page_numbers().end) {
            pages.compare([self.page(key), other.page(key)], key * PAGE_SIZE, quiet, &mut compare);
        }
    }

    /// The values, in increasing order, of a function that has `globals` of them.
    pub(super) fn members(&self, pages: &Pages, globals: usize) -> Vec<GlobalId> {
        let (mut members, mut watch) = (Vec::new(), Watch::default());
        watch.all(globals);
        Self::default().differences(pages, self, &mut watch, |member, _| {
            members.push(member);
            true
        });
        members
    }

    #[inline]
    fn page(&self, key: u32) -> NodeId {
        self.high.get(&key).copied().unwrap_or(NodeId::EMPTY)
    }

    /// From the first page to the last.
    fn page_numbers(&self) -> std::ops::Range<u32> {
        let ends = self.high.get_min().zip(self.high.get_max());
        ends.map_or(0..0, |(first, last)| first.0..last.0 + 1)
    }
}

/// Makes a new version of a set. However many edits touch a node, it is copied once.
pub(super) struct Editor<'a> {
    set: LiveSet,
    pages: &'a mut Pages,
    /// No other set has the nodes from this one on.
    first_unshared: NodeId,
    /// The number of the page that was last edited, and its contents, which `set` has yet to get.
    current: Option<(u32, NodeId)>,
}

impl<'a> Editor<'a> {
    #[inline]
    pub fn new(set: LiveSet, pages: &'a mut Pages) -> Self {
        Self { set, first_unshared: pages.next_node(), pages, current: None }
    }

    #[inline]
    pub fn insert(&mut self, value: GlobalId) {
        let number = value.as_u32();
        match self.set.low.get_mut(number as usize / 64) {
            Some(bits) => *bits |= 1 << (number % 64),
            None => self.edit_high(number, true),
        }
    }

    #[inline]
    pub fn remove(&mut self, value: GlobalId) {
        let number = value.as_u32();
        match self.set.low.get_mut(number as usize / 64) {
            Some(bits) => *bits &= !(1 << (number % 64)),
            None => self.edit_high(number, false),
        }
    }

    #[inline]
    pub fn finish(mut self) -> LiveSet {
        if let Some((key, page)) = self.current {
            self.store(key, page);
        }
        self.set
    }

    #[inline(never)]
    fn edit_high(&mut self, number: u32, is_member: bool) {
        let key = number / PAGE_SIZE;
        let mut page = match self.current {
            Some((same, page)) if same == key => page,
            Some((other, page)) => {
                self.store(other, page);
                self.set.page(key)
            }
            None => self.set.page(key),
        };
        if self.pages.contains(page, number) != is_member {
            page = self.pages.flip(page, number, self.first_unshared);
        }
        self.current = Some((key, page));
    }

    /// A write that changed nothing would still copy the map, so there is none.
    fn store(&mut self, key: u32, page: NodeId) {
        match page {
            _ if page == self.set.page(key) => {}
            NodeId::EMPTY => drop(self.set.high.remove(&key)),
            _ => drop(self.set.high.insert(key, page)),
        }
    }
}

/// The values that a series of comparisons of live sets is about. The others cost it next to
/// nothing, however many of them differ.
#[derive(Default)]
pub(crate) struct Watch {
    /// A bit for each global value. During a series these are only ever set, so `quiet` stays true.
    ignored: Vec<u64>,
    quiet: QuietPairs,
}

impl Watch {
    /// Starts a series about all of a function's `globals`.
    pub fn all(&mut self, globals: usize) {
        self.start(globals, 0);
    }

    /// Starts a series about only some `values`.
    pub fn only(&mut self, globals: usize, values: impl Iterator<Item = GlobalId>) {
        self.start(globals, u64::MAX);
        for number in values.map(GlobalId::as_u32) {
            self.ignored[number as usize / 64] &= !(1 << (number % 64));
        }
    }

    #[inline]
    pub fn ignores(&self, value: GlobalId) -> bool {
        self.ignored[value.as_u32() as usize / 64] >> (value.as_u32() % 64) & 1 != 0
    }

    fn start(&mut self, globals: usize, bits: u64) {
        self.ignored.clear();
        self.ignored.resize(globals.div_ceil(64), bits);
        self.quiet.clear();
    }
}
