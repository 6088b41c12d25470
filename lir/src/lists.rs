//! Many short lists in one flat array.

use crate::span::Span;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

const AHEAD: usize = 32;

/// A list for each index. Lists can be filled in any order, and fastest one at a time.
#[derive(Clone, Debug)]
pub(crate) struct Lists<T> {
    spans: Vec<Span>,
    items: Vec<T>,
    /// By the start of a list that had to move: how far it can grow where it is.
    limits: BTreeMap<u32, u32>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { spans: Vec::new(), items: Vec::new(), limits: BTreeMap::new() }
    }
}

impl<T: Copy> Lists<T> {
    pub fn clear(&mut self) {
        self.spans.clear();
        self.items.clear();
        self.limits.clear();
    }

    #[inline]
    fn span(&self, index: usize) -> core::ops::Range<usize> {
        self.spans.get(index).map_or(0..0, |span| span.range())
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[T] {
        &self.items[self.span(index)]
    }

    #[inline]
    pub fn get_mut(&mut self, index: usize) -> &mut [T] {
        let span = self.span(index);
        &mut self.items[span]
    }

    #[inline]
    pub fn set(&mut self, index: usize, items: impl IntoIterator<Item = T>) {
        let start = self.items.len();
        self.finish(index, start, items);
    }

    #[inline]
    pub fn extend(&mut self, index: usize, items: impl IntoIterator<Item = T>) {
        let span = self.span(index);
        if span.end == self.items.len() || span.is_empty() {
            self.finish(index, self.items.len() - span.len(), items);
        } else {
            items.into_iter().for_each(|item| self.push_out_of_turn(index, item));
        }
    }

    /// Sets the list of `index` to the range `kept` of that of `other`, followed by `added`. The two
    /// may then overlap, so from here on lists can be set but not changed in place.
    pub fn set_sharing(
        &mut self,
        index: usize,
        other: usize,
        kept: core::ops::Range<usize>,
        added: &[T],
    ) {
        let start = self.span(other).start + kept.start;
        let shared = start..start + self.get(other)[kept].len();
        if added.is_empty() && !shared.is_empty() {
            self.spans.resize(self.spans.len().max(index + 1), Span::default());
            self.spans[index] = Span::new(shared.start, shared.end);
            return;
        }
        if shared.end != self.items.len() {
            self.items.extend_from_within(shared.clone());
        }
        self.finish(index, self.items.len() - shared.len(), added.iter().copied());
    }

    /// Adds to a list that is not the last. One that has to move doubles its room, so that lists
    /// that grow by turns are not copied for each item.
    #[cold]
    fn push_out_of_turn(&mut self, index: usize, item: T) {
        let span = &mut self.spans[index];
        if self.limits.get(&span.start).is_none_or(|&limit| span.end >= limit) {
            let start = self.items.len();
            self.items.extend_from_within(span.range());
            *span = Span::new(start, self.items.len());
            self.items.resize(start + 2 * span.len(), item);
            self.limits.insert(span.start, self.items.len() as u32);
        }
        self.items[span.end as usize] = item;
        span.end += 1;
    }

    /// Sets lists of indices below `extent`, each to a range of `items`.
    #[inline]
    pub fn set_many(
        &mut self,
        extent: usize,
        items: impl Iterator<Item = T>,
        lists: impl Iterator<Item = (usize, core::ops::Range<u32>)>,
    ) {
        let base = self.items.len() as u32;
        self.items.extend(items);
        self.spans.resize(extent.max(self.spans.len()), Span::default());
        lists.for_each(|(index, range)| {
            self.spans[index] = Span { start: base + range.start, end: base + range.end };
        });
    }

    /// Appends `items`, and makes everything from `start` on the list of `index`.
    #[inline]
    fn finish(&mut self, index: usize, start: usize, items: impl IntoIterator<Item = T>) {
        self.items.extend(items);
        if index >= self.spans.len() {
            if start == self.items.len() {
                return;
            }
            // Lists mostly come in order, so this makes room for the next few too.
            self.spans.resize(index + AHEAD, Span::default());
        }
        self.spans[index] = Span::new(start, self.items.len());
    }

    /// One more than the highest index whose list has an item.
    pub fn extent(&self) -> usize {
        self.spans.iter().rposition(|span| !span.is_empty()).map_or(0, |last| last + 1)
    }
}

impl<T: Copy + PartialEq> PartialEq for Lists<T> {
    fn eq(&self, other: &Self) -> bool {
        (0..self.spans.len().max(other.spans.len())).all(|i| self.get(i) == other.get(i))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_that_grow_by_turns_take_room_in_proportion() {
        let mut lists = Lists::default();
        for item in 0..3000 {
            lists.extend(item % 3, [item]);
        }
        for index in 0..3 {
            assert!(lists.get(index).iter().copied().eq((index..3000).step_by(3)));
        }
        assert!(lists.items.len() <= 4 * 3000, "{} places", lists.items.len());
    }

    #[test]
    fn lists_that_differ_at_their_ends_share_their_items() {
        let mut lists = Lists::default();
        lists.set(0, [1, 2, 3]);
        lists.set_sharing(1, 0, 0..3, &[4]);
        lists.set_sharing(2, 1, 2..4, &[5, 6]);
        lists.set_sharing(90, 2, 1..3, &[]);
        assert_eq!(lists.items.len(), 6);
        // Here the kept items are followed by one of another list, so they are copied.
        lists.set_sharing(3, 90, 0..2, &[7]);
        lists.set_sharing(4, 3, 1..1, &[]);
        let expected: [&[u8]; 6] =
            [&[1, 2, 3], &[1, 2, 3, 4], &[3, 4, 5, 6], &[4, 5, 7], &[], &[4, 5]];
        assert_eq!([0, 1, 2, 3, 4, 90].map(|index| lists.get(index)), expected);
    }

    #[test]
    fn any_five_changes_leave_what_vectors_would_hold() {
        const CHANGES: usize = 10;
        for script in 0..CHANGES.pow(5) {
            let (mut lists, mut model) = (Lists::default(), [const { Vec::new() }; 2]);
            // The first list starts with room left after it.
            for (index, item) in [(0, 1), (0, 2), (1, 3), (0, 4)] {
                lists.extend(index, [item]);
                model[index].push(item);
            }
            for turn in 0..5 {
                let change = script / CHANGES.pow(turn) % CHANGES;
                let (index, items) = (change % 2, |count| (0..count).map(|n| 10 * turn + 10 + n));
                match change / 2 {
                    0 => {
                        lists.clear();
                        model.iter_mut().for_each(Vec::clear);
                    }
                    1 => {
                        lists.set(index, items(2));
                        model[index] = items(2).collect();
                    }
                    more => {
                        lists.extend(index, items(more as u32 - 2));
                        model[index].extend(items(more as u32 - 2));
                    }
                }
                assert_eq!([lists.get(0), lists.get(1)], model, "script {script}, turn {turn}");
            }
        }
    }
}
