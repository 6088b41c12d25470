//! Sets of positions, for finding the values that can share a slot or a register.

use super::id_range::IdRange;
use cranelift_entity::EntityRef;

/// Sorted ranges that do not overlap.
#[derive(Default)]
pub(crate) struct RangeSet<K>(Vec<IdRange<K>>);

impl<K: EntityRef + Ord + Default> RangeSet<K> {
    /// Replaces the contents by `ranges`, which are in order and do not overlap.
    #[inline]
    pub fn set(&mut self, ranges: impl Iterator<Item = IdRange<K>>) {
        self.0.clear();
        ranges.filter(|range| !range.is_empty()).for_each(|range| self.0.push(range));
    }

    /// The same, for ranges in any order.
    pub fn set_unordered(&mut self, ranges: impl Iterator<Item = IdRange<K>>) {
        self.set(ranges);
        self.0.sort_unstable_by_key(|range| range.start);
    }

    /// How many ranges it has.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// From the start of the first range to the end of the last.
    pub fn extent(&self) -> IdRange<K> {
        let ends = self.0.first().zip(self.0.last());
        ends.map_or(IdRange::default(), |(first, last)| IdRange::new(first.start, last.end))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (few, many) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        let mut rest = &many.0[..];
        few.0.iter().any(|range| {
            rest = &rest[rest.partition_point(|theirs| theirs.end <= range.start)..];
            rest.first().is_some_and(|theirs| theirs.start < range.end)
        })
    }

    /// Adds `other`, which must not overlap this. It merges from the back, so that the ranges
    /// before the first new one are not touched.
    pub fn merge(&mut self, other: &Self) {
        let mut unmoved = self.0.len();
        self.0.extend(&other.0);
        for (new_before, &range) in other.0.iter().enumerate().rev() {
            let old_before = self.0[..unmoved].partition_point(|old| old.start < range.start);
            self.0.copy_within(old_before..unmoved, old_before + new_before + 1);
            self.0[old_before + new_before] = range;
            unmoved = old_before;
        }
    }
}
