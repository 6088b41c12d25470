//! Many short lists in one flat array.

use crate::span::Span;
use alloc::vec::Vec;

const AHEAD: usize = 32;

/// A list for each index. Lists can be filled in any order, and cheaply if one at a time.
#[derive(Clone, Debug)]
pub(crate) struct Lists<T> {
    spans: Vec<Span>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { spans: Vec::new(), items: Vec::new() }
    }
}

impl<T: Copy> Lists<T> {
    pub fn clear(&mut self) {
        self.spans.clear();
        self.items.clear();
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
        if span.end != self.items.len() && !span.is_empty() {
            self.items.extend_from_within(span.clone());
        }
        self.finish(index, self.items.len() - span.len(), items);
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
