//! Which value has which register where: a persistent map, in pages of positions.
//!
//! A clone takes constant time, and a change then copies only the pages that it touches. The map
//! is the whole assignment, so going back to a clone drops every choice that was made since.

use super::palette::{Colour, Colours, Palette};
use super::reservations::Reservations;
use crate::util::Span;
use im::GenericVector;
use im::shared_ptr::RcK;
use regproof_lir::Value;
use std::rc::Rc;

const PAGE: u32 = 64;

/// A value in a register, over some positions.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub span: Span,
    pub value: Value,
    pub colour: Colour,
}

impl Piece {
    #[inline]
    fn meets(&self, span: Span) -> bool {
        (self.span.start < span.end) & (span.start < self.span.end)
    }
}

#[derive(Clone)]
struct Page {
    /// By position: the colours of the pieces and the reservations, without what overlaps them.
    taken: [Colours; PAGE as usize],
    /// The union of `taken`.
    anywhere: Colours,
    /// Each lies within the page.
    pieces: Vec<Piece>,
}

/// The indices of `span` in its page.
#[inline]
fn indices(span: Span) -> std::ops::Range<usize> {
    let start = (span.start % PAGE) as usize;
    start..start + span.len()
}

/// The number of each page that `span` meets, and the part of `span` in it.
#[inline]
fn by_page(span: Span) -> impl Iterator<Item = (usize, Span)> {
    let mut start = span.start;
    std::iter::from_fn(move || {
        let part = Span { start, end: span.end.min((start / PAGE + 1) * PAGE) };
        start = part.end;
        (part.start < part.end).then_some(((part.start / PAGE) as usize, part))
    })
}

#[derive(Clone)]
pub(super) struct Occupancy {
    pages: GenericVector<Rc<Page>, RcK>,
}

impl Occupancy {
    pub fn new(positions: u32, reservations: &Reservations) -> Self {
        let mut reserved = reservations.iter().peekable();
        let pages = (0..positions.div_ceil(PAGE)).map(|number| {
            let pieces = Vec::with_capacity(PAGE as usize);
            let mut page = Page { taken: [0; PAGE as usize], anywhere: 0, pieces };
            while let Some((position, colours)) = reserved.next_if(|next| next.0 / PAGE == number) {
                page.taken[(position % PAGE) as usize] = colours;
                page.anywhere |= colours;
            }
            Rc::new(page)
        });
        Self { pages: pages.collect() }
    }

    #[inline]
    pub fn reader<'a>(&'a self, palette: &'a Palette) -> Reader<'a> {
        Reader { occupancy: self, palette, last: None }
    }

    /// Adds `pieces`. It is fastest if they are in order.
    #[inline]
    pub fn insert(&mut self, pieces: impl Iterator<Item = Piece>) {
        let mut last: Option<(usize, &mut Page)> = None;
        for piece in pieces {
            for (number, span) in by_page(piece.span) {
                let page = match last {
                    Some((same, page)) if same == number => page,
                    _ => Rc::make_mut(&mut self.pages[number]),
                };
                for taken in &mut page.taken[indices(span)] {
                    debug_assert!(*taken & 1 << piece.colour == 0, "two pieces share a register");
                    *taken |= 1 << piece.colour;
                }
                page.anywhere |= 1 << piece.colour;
                page.pieces.push(Piece { span, ..piece });
                last = Some((number, page));
            }
        }
    }

    /// Takes out the pieces that `is_leaving` picks, all of which lie within the sorted `spans`.
    #[inline]
    pub fn lift(&mut self, spans: impl Iterator<Item = Span>, is_leaving: impl Fn(&Piece) -> bool) {
        let mut done = 0;
        for span in spans.filter(|span| !span.is_empty()) {
            let start = done.max(span.start / PAGE * PAGE);
            done = done.max(span.end.next_multiple_of(PAGE));
            self.remove(Span { start, end: done }, &is_leaving);
        }
    }

    /// Takes what lies within `span` out of the pieces that `is_leaving` picks.
    #[inline]
    pub fn remove(&mut self, span: Span, is_leaving: impl Fn(&Piece) -> bool) {
        for (number, part) in by_page(span) {
            let is_hit = |piece: &Piece| is_leaving(piece) && piece.meets(part);
            let Some(first) = self.pages[number].pieces.iter().position(is_hit) else { continue };
            let page = Rc::make_mut(&mut self.pages[number]);
            for at in (first..page.pieces.len()).rev() {
                if !is_hit(&page.pieces[at]) {
                    continue;
                }
                let piece @ Piece { span: own, .. } = page.pieces.swap_remove(at);
                let lost = Span { start: own.start.max(part.start), end: own.end.min(part.end) };
                page.taken[indices(lost)].iter_mut().for_each(|taken| *taken ^= 1 << piece.colour);
                for span in [Span { end: lost.start, ..own }, Span { start: lost.end, ..own }] {
                    if !span.is_empty() {
                        page.pieces.push(Piece { span, ..piece });
                    }
                }
            }
            page.anywhere = page.taken.iter().fold(0, |all, taken| all | taken);
        }
    }

    /// The pieces that meet `span`.
    #[inline]
    pub fn within(&self, span: Span) -> impl Iterator<Item = &Piece> {
        let pieces = by_page(span).flat_map(|(number, _)| &self.pages[number].pieces);
        pieces.filter(move |piece| piece.meets(span))
    }

    /// The colour of `value` at `position`.
    pub fn colour_at(&self, value: Value, position: u32) -> Option<Colour> {
        let mut pieces = self.pages[(position / PAGE) as usize].pieces.iter();
        let own = pieces.find(|own| own.value == value && own.span.contains(position as usize));
        own.map(|piece| piece.colour)
    }

    /// Lists all the pieces, by their starts.
    pub fn list(&self, pieces: &mut Vec<Piece>) {
        pieces.clear();
        for page in &self.pages {
            // A counting sort.
            let (mut places, mut place) = ([0; PAGE as usize], pieces.len());
            page.pieces.iter().for_each(|piece| places[indices(piece.span).start] += 1);
            places.iter_mut().for_each(|count| place += std::mem::replace(count, place));
            pieces.extend(&page.pieces);
            for piece in &page.pieces {
                let place = &mut places[indices(piece.span).start];
                pieces[*place] = *piece;
                *place += 1;
            }
        }
    }
}

/// Asks what is vacant, and remembers the last page for the next question.
pub(super) struct Reader<'a> {
    occupancy: &'a Occupancy,
    palette: &'a Palette,
    last: Option<(usize, &'a Page)>,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn page(&mut self, number: usize) -> &'a Page {
        match self.last {
            Some((same, page)) if same == number => page,
            _ => self.last.insert((number, &self.occupancy.pages[number])).1,
        }
    }

    /// Those of `colours` that are vacant throughout `span`, with all that overlaps them.
    #[inline(always)]
    pub fn vacant(&mut self, span: Span, mut colours: Colours) -> Colours {
        for (number, part) in by_page(span) {
            let page = self.page(number);
            colours &= !self.palette.shadow(if part.len() == PAGE as usize {
                page.anywhere
            } else {
                page.taken[indices(part)].iter().fold(0, |all, taken| all | taken)
            });
            if colours == 0 {
                break;
            }
        }
        colours
    }

    /// The position in `span`, if any, that takes the last of `colours` to have been vacant since
    /// its start; and those that last until there.
    #[inline]
    pub fn first_blocked(&mut self, span: Span, mut colours: Colours) -> (Option<u32>, Colours) {
        for (number, part) in by_page(span) {
            let page = self.page(number);
            let throughout = colours & !self.palette.shadow(page.anywhere);
            if part.len() == PAGE as usize && throughout != 0 {
                colours = throughout;
                continue;
            }
            for (position, &taken) in (part.start..).zip(&page.taken[indices(part)]) {
                match colours & !self.palette.shadow(taken) {
                    0 => return (Some(position), colours),
                    rest => colours = rest,
                }
            }
        }
        (None, colours)
    }
}
