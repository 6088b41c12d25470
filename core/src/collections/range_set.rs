//! Sets of positions, for finding the values that can share a slot or a register.

use super::id_range::IdRange;
use cranelift_entity::EntityRef;
use std::collections::BTreeMap;

/// How many ranges a merge may move aside for each that it adds.
const MAX_MOVES: usize = 256;

/// Ranges that do not overlap.
#[derive(Default)]
pub(crate) struct RangeSet<K> {
    /// Most ranges are added near the end, where a vector is fastest.
    sorted: Vec<IdRange<K>>,
    /// The start and the end of each of the others. Making room for them in a long vector would
    /// take quadratic time.
    stragglers: BTreeMap<K, K>,
}

impl<K: EntityRef + Ord + Default> RangeSet<K> {
    /// Replaces the contents by `ranges`, which are in order and do not overlap.
    #[inline]
    pub fn set(&mut self, ranges: impl Iterator<Item = IdRange<K>>) {
        self.sorted.clear();
        if !self.stragglers.is_empty() {
            self.stragglers.clear();
        }
        ranges.filter(|range| !range.is_empty()).for_each(|range| self.sorted.push(range));
    }

    /// The same, for ranges in any order.
    pub fn set_unordered(&mut self, ranges: impl Iterator<Item = IdRange<K>>) {
        self.set(ranges);
        self.sorted.sort_unstable_by_key(|range| range.start);
    }

    /// How many ranges it has.
    pub fn len(&self) -> usize {
        self.sorted.len() + self.stragglers.len()
    }

    /// From the start of the first range to the end of the last.
    pub fn extent(&self) -> IdRange<K> {
        let ends = self.sorted.first().zip(self.sorted.last());
        let most =
            ends.map_or(IdRange::default(), |(first, last)| IdRange::new(first.start, last.end));
        match self.stragglers.first_key_value().zip(self.stragglers.last_key_value()) {
            Some(((&start, _), (_, &end))) => {
                IdRange::new(start.min(most.start), end.max(most.end))
            }
            None => most,
        }
    }

    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        let (few, many) = if self.len() < other.len() { (self, other) } else { (other, self) };
        let mut rest = &many.sorted[..];
        few.sorted.iter().any(|&range| skip_to(&mut rest, range))
            || few.stragglers.len() + many.stragglers.len() > 0 && few.stragglers_overlap(many)
    }

    /// Whether two ranges overlap of which one at least is a straggler.
    #[cold]
    fn stragglers_overlap(&self, many: &Self) -> bool {
        let mut rest = &many.sorted[..];
        let hits_straggler = |range: IdRange<K>| {
            many.stragglers
                .range(..range.end)
                .next_back()
                .is_some_and(|(_, &end)| end > range.start)
        };
        let mut stragglers = self.stragglers.iter().map(|(&start, &end)| IdRange::new(start, end));
        stragglers.any(|range| skip_to(&mut rest, range) || hits_straggler(range))
            || self.sorted.iter().copied().any(hits_straggler)
    }

    /// Adds `other`, which must not overlap this. It merges from the back, so that the ranges
    /// before the first new one are not touched.
    pub fn merge(&mut self, other: &Self) {
        if !other.stragglers.is_empty() {
            self.stragglers.extend(&other.stragglers);
        }
        let mut unmoved = self.sorted.len();
        if let Some(too_far) = unmoved.checked_sub(MAX_MOVES * other.sorted.len() + 1)
            && other.sorted.first().is_some_and(|new| new.start < self.sorted[too_far].start)
        {
            self.stragglers.extend(other.sorted.iter().map(|range| (range.start, range.end)));
            return;
        }
        self.sorted.extend(&other.sorted);
        for (new_before, &range) in other.sorted.iter().enumerate().rev() {
            let old_before = self.sorted[..unmoved].partition_point(|old| old.start < range.start);
            self.sorted.copy_within(old_before..unmoved, old_before + new_before + 1);
            self.sorted[old_before + new_before] = range;
            unmoved = old_before;
        }
    }
}

/// Drops those of the `sorted` ranges that are over before `range`, and tells whether the next
/// overlaps it.
#[inline]
fn skip_to<K: Ord + Copy>(sorted: &mut &[IdRange<K>], range: IdRange<K>) -> bool {
    *sorted = &sorted[sorted.partition_point(|theirs| theirs.end <= range.start)..];
    sorted.first().is_some_and(|theirs| theirs.start < range.end)
}

#[cfg(test)]
mod tests {
    use super::{IdRange, RangeSet};
    use crate::entities::Position;
    use regproof_samples::Dice;

    #[test]
    fn ranges_that_come_in_any_order_overlap_as_their_positions_do() {
        const POSITIONS: usize = 20_000;
        let mut dice = Dice::new(1);
        let (mut sets, mut owners) = ([(); 2].map(|()| RangeSet::default()), [None; POSITIONS]);
        let range = |start: usize, len: usize| {
            let [start, end] = [start, start + len].map(|at| Position::from_u32(at as u32));
            let mut set = RangeSet::default();
            set.set(std::iter::once(IdRange::new(start, end)));
            set
        };
        for turn in 0..4000 {
            let (start, len, side) = (dice.below(POSITIONS - 3), 1 + dice.below(3), turn % 2);
            let (new, owners) = (range(start, len), &mut owners[start..start + len]);
            assert_eq!(sets[side].overlaps(&new), owners.contains(&Some(side)));
            if owners.iter().all(Option::is_none) {
                sets[side].merge(&new);
                owners.fill(Some(side));
            }
        }
        let [mut one, mut other] = sets;
        assert!(one.stragglers.len() > 500 && !one.overlaps(&other));
        let taken = |at: &usize| owners[*at].is_some();
        let mut both = RangeSet::default();
        [&one, &other].into_iter().for_each(|set| both.merge(set));
        assert!((0..POSITIONS).all(|at| both.overlaps(&range(at, 1)) == taken(&at)));
        let ends = [both.extent().start, both.extent().last()].map(|at| Some(at.as_u32() as usize));
        assert_eq!(ends, [(0..POSITIONS).find(taken), (0..POSITIONS).rfind(taken)]);
        // These two meet only in a straggler of each.
        let free = range((POSITIONS / 4..).find(|at| !taken(at)).unwrap(), 1);
        one.merge(&free);
        other.merge(&free);
        assert!(one.overlaps(&other));
    }
}
