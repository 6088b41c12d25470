//! Sets of positions, for finding values that can share a slot or a register.

use crate::util::Span;

/// Positions, as sorted spans that do not meet.
#[derive(Default)]
pub(crate) struct SpanSet(Vec<Span>);

impl SpanSet {
    /// Replaces the contents by `spans`, which are in order and do not meet.
    #[inline]
    pub fn set(&mut self, spans: impl Iterator<Item = Span>) {
        self.0.clear();
        spans.filter(|span| !span.is_empty()).for_each(|span| self.0.push(span));
    }

    /// The same, for spans in any order.
    pub fn set_unordered(&mut self, spans: impl Iterator<Item = Span>) {
        self.set(spans);
        self.0.sort_unstable_by_key(|span| span.start);
    }

    /// How many spans it has.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// From the start of the first to the end of the last.
    pub fn extent(&self) -> Span {
        self.0
            .first()
            .zip(self.0.last())
            .map_or(Span::default(), |(first, last)| Span { start: first.start, end: last.end })
    }

    pub fn meets(&self, other: &Self) -> bool {
        let (few, many) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        let mut rest = &many.0[..];
        few.0.iter().any(|range| {
            rest = &rest[rest.partition_point(|theirs| theirs.end <= range.start)..];
            rest.first().is_some_and(|theirs| theirs.start < range.end)
        })
    }

    /// Merges from the back, so that ranges before the first new one are not touched.
    pub fn absorb(&mut self, other: &Self) {
        let mut unmoved = self.0.len();
        self.0.extend(&other.0);
        for (before, &range) in other.0.iter().enumerate().rev() {
            let at = self.0[..unmoved].partition_point(|own| own.start < range.start);
            self.0.copy_within(at..unmoved, at + before + 1);
            self.0[at + before] = range;
            unmoved = at;
        }
    }
}
