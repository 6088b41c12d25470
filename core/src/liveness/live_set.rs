//! A persistent bit set, so that neighbouring blocks share most of their live sets.

use crate::entities::GlobalId;
use im::ordmap::{DiffItem, OrdMap};

/// How many 64-bit chunks are held in place. Most functions need no more, and never allocate.
const INLINE: usize = 4;

/// A set of global values. A clone is cheap, and shares all that later edits leave alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct LiveSet {
    low: [u64; INLINE],
    /// The further chunks that are not zero. A write that changes nothing would end their
    /// sharing, so there is none.
    high: OrdMap<u32, u64>,
}

impl LiveSet {
    #[inline]
    pub fn contains(&self, value: GlobalId) -> bool {
        let number = value.as_u32();
        self.chunk(number / 64) >> (number % 64) & 1 != 0
    }

    #[inline]
    pub fn insert(&mut self, value: GlobalId) {
        let number = value.as_u32();
        self.edit(number / 64, |bits| bits | 1 << (number % 64));
    }

    #[inline]
    pub fn remove(&mut self, value: GlobalId) {
        let number = value.as_u32();
        self.edit(number / 64, |bits| bits & !(1 << (number % 64)));
    }

    /// Adds all of `other`, skipping what the two share.
    pub fn union_with(&mut self, other: &Self) {
        self.low.iter_mut().zip(other.low).for_each(|(ours, theirs)| *ours |= theirs);
        if other.high.is_empty() || self.high.ptr_eq(&other.high) {
            return;
        }
        // Starting from the larger map leaves more of the result shared.
        let ours = std::mem::take(&mut self.high);
        let (large, small) = if ours.len() >= other.high.len() {
            (&ours, &other.high)
        } else {
            (&other.high, &ours)
        };
        self.high = large.clone();
        if small.is_empty() {
            return;
        }
        for (key, old, new) in changed_chunks(large, small) {
            if new & !old != 0 {
                self.high.insert(key, old | new);
            }
        }
    }

    /// Calls `report` for each value that is in only one of the sets, in increasing order, with
    /// whether it is in `other`. It skips what the two share.
    #[inline]
    pub fn differences(&self, other: &Self, mut report: impl FnMut(GlobalId, bool)) {
        let mut compare = |key: u32, old: u64, new: u64| {
            members(key, old ^ new)
                .for_each(|value| report(value, new >> (value.as_u32() % 64) & 1 != 0));
        };
        (0..INLINE).for_each(|key| compare(key as u32, self.low[key], other.low[key]));
        if !self.high.ptr_eq(&other.high) {
            changed_chunks(&self.high, &other.high)
                .for_each(|(key, old, new)| compare(key, old, new));
        }
    }

    /// The values, in increasing order.
    pub fn iter(&self) -> impl Iterator<Item = GlobalId> {
        let high = self.high.iter().map(|(&key, &bits)| (key, bits));
        (0..).zip(self.low).chain(high).flat_map(|(key, bits)| members(key, bits))
    }

    #[inline]
    fn chunk(&self, key: u32) -> u64 {
        self.low.get(key as usize).or_else(|| self.high.get(&key)).copied().unwrap_or(0)
    }

    #[inline]
    fn edit(&mut self, key: u32, change: impl Fn(u64) -> u64) {
        if let Some(bits) = self.low.get_mut(key as usize) {
            *bits = change(*bits);
        } else {
            self.edit_high(key, change);
        }
    }

    #[inline(never)]
    fn edit_high(&mut self, key: u32, change: impl Fn(u64) -> u64) {
        let old = self.chunk(key);
        match change(old) {
            new if new == old => {}
            0 => drop(self.high.remove(&key)),
            new => drop(self.high.insert(key, new)),
        }
    }
}

/// The key, the old bits and the new bits of each chunk that differs.
fn changed_chunks<'a>(
    old: &'a OrdMap<u32, u64>,
    new: &'a OrdMap<u32, u64>,
) -> impl Iterator<Item = (u32, u64, u64)> {
    old.diff(new).map(|item| match item {
        DiffItem::Add(&key, &new) => (key, 0, new),
        DiffItem::Update { old, new } => (*old.0, *old.1, *new.1),
        DiffItem::Remove(&key, &old) => (key, old, 0),
    })
}

#[inline]
fn members(key: u32, mut bits: u64) -> impl Iterator<Item = GlobalId> {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(GlobalId::from_u32(key * 64 + bit))
    })
}
