//! Which value has which register where: a persistent map, in pages of points.
//!
//! A clone takes constant time, and a change then copies only the pages that it touches. The map
//! is the whole assignment, so going back to a clone drops every choice that was made since.

use super::page_tree::PageTree;
use super::palette::{Colour, Colours, Palette};
use super::reservations::Reservations;
use super::timeline::{Points, ProgPoint};
use cranelift_entity::EntityRef;
use regproof_lir::Value;

/// How many points a page has.
const PAGE: usize = 64;

/// A value in a register, over some points.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub points: Points,
    pub value: Value,
    pub colour: Colour,
}

impl Piece {
    #[inline]
    fn overlaps(&self, points: Points) -> bool {
        (self.points.start < points.end) & (points.start < self.points.end)
    }
}

#[derive(Clone)]
pub(super) struct Page {
    /// By point: the colours of the pieces and the reservations, without their aliases.
    taken: [Colours; PAGE],
    /// The union of `taken`.
    pub anywhere: Colours,
    /// Each lies within the page.
    pieces: Vec<Piece>,
}

impl Page {
    #[inline]
    fn add(&mut self, piece: Piece) {
        for taken in &mut self.taken[indices(piece.points)] {
            debug_assert!(!taken.contains(piece.colour), "two pieces share a register");
            taken.insert(piece.colour);
        }
        self.anywhere.insert(piece.colour);
        self.pieces.push(piece);
    }

    /// Takes `part` out of each piece from the index `first` on that `is_hit`.
    #[inline]
    fn remove(&mut self, part: Points, first: usize, is_hit: impl Fn(&Piece) -> bool) {
        for index in (first..self.pieces.len()).rev() {
            if !is_hit(&self.pieces[index]) {
                continue;
            }
            let piece = self.pieces.swap_remove(index);
            let Points { start, end } = piece.points;
            let lost = Points::new(start.max(part.start), end.min(part.end));
            self.taken[indices(lost)].iter_mut().for_each(|taken| taken.remove(piece.colour));
            for points in [Points::new(start, lost.start), Points::new(lost.end, end)] {
                if !points.is_empty() {
                    self.pieces.push(Piece { points, ..piece });
                }
            }
        }
        self.anywhere = Colours::union(self.taken.iter().copied());
    }
}

#[inline]
fn page_of(point: ProgPoint) -> usize {
    point.index() / PAGE
}

#[inline]
fn page_start(page: usize) -> ProgPoint {
    ProgPoint::new(page * PAGE)
}

/// The indices of `points` in their page.
#[inline]
fn indices(points: Points) -> std::ops::Range<usize> {
    let start = points.start.index() % PAGE;
    start..start + points.len()
}

/// The number of each page that `points` overlaps, and the part of `points` in it.
#[inline]
fn by_page(points: Points) -> impl Iterator<Item = (usize, Points)> {
    let mut start = points.start;
    std::iter::from_fn(move || {
        let part = Points::new(start, points.end.min(page_start(page_of(start) + 1)));
        start = part.end;
        (part.start < part.end).then_some((page_of(part.start), part))
    })
}

#[derive(Clone)]
pub(super) struct Occupancy {
    pages: PageTree,
    num_pages: usize,
}

impl Occupancy {
    /// A map of the points before `end`, with only the `reservations` in it.
    pub fn new(end: ProgPoint, reservations: &Reservations) -> Self {
        let (mut reserved, mut number) = (reservations.iter().peekable(), 0);
        let num_pages = end.index().div_ceil(PAGE);
        let pages = PageTree::new(num_pages, &mut || {
            let pieces = Vec::with_capacity(PAGE);
            let mut page = Page { taken: [Colours::EMPTY; PAGE], anywhere: Colours::EMPTY, pieces };
            while let Some((point, colours)) = reserved.next_if(|next| page_of(next.0) == number) {
                page.taken[point.index() % PAGE] = colours;
                page.anywhere = page.anywhere | colours;
            }
            number += 1;
            page
        });
        Self { pages, num_pages }
    }

    #[inline]
    pub fn reader<'a>(&'a self, palette: &'a Palette) -> Reader<'a> {
        Reader { occupancy: self, palette, last: None }
    }

    /// Adds `pieces`. It is fastest if they are in order.
    #[inline]
    pub fn insert(&mut self, pieces: impl Iterator<Item = Piece>) {
        let mut pieces = pieces.filter(|piece| !piece.points.is_empty());
        let mut next = pieces.next();
        while let Some(number) = next.map(|piece| page_of(piece.points.start)) {
            self.pages.update(number, |page| {
                while let Some(piece) = next.filter(|it| page_of(it.points.start) == number) {
                    let Points { start, end } = piece.points;
                    let cut = end.min(page_start(number + 1));
                    page.add(Piece { points: Points::new(start, cut), ..piece });
                    let rest = Piece { points: Points::new(cut, end), ..piece };
                    next = if cut < end { Some(rest) } else { pieces.next() };
                }
            });
        }
    }

    /// Takes out the pieces that `is_leaving` picks, all of which lie within the sorted `ranges`.
    /// It visits each page once.
    #[inline]
    pub fn remove_all(
        &mut self,
        ranges: impl Iterator<Item = Points>,
        is_leaving: impl Fn(&Piece) -> bool,
    ) {
        let mut done = ProgPoint::default();
        for range in ranges.filter(|range| !range.is_empty()) {
            let start = done.max(page_start(page_of(range.start)));
            done = done.max(page_start(page_of(range.last()) + 1));
            self.remove(Points::new(start, done), &is_leaving);
        }
    }

    /// Takes what lies within `points` out of the pieces that `is_leaving` picks.
    #[inline]
    pub fn remove(&mut self, points: Points, is_leaving: impl Fn(&Piece) -> bool) {
        for (number, part) in by_page(points) {
            let is_hit = |piece: &Piece| is_leaving(piece) && piece.overlaps(part);
            if let Some(first) = self.pages.get(number).pieces.iter().position(is_hit) {
                self.pages.update(number, |page| page.remove(part, first, is_hit));
            }
        }
    }

    /// The pieces that overlap `points`.
    #[inline]
    pub fn within(&self, points: Points) -> impl Iterator<Item = &Piece> {
        let pieces = by_page(points).flat_map(|(number, _)| &self.pages.get(number).pieces);
        pieces.filter(move |piece| piece.overlaps(points))
    }

    pub fn colour_at(&self, value: Value, point: ProgPoint) -> Option<Colour> {
        let mut pieces = self.pages.get(page_of(point)).pieces.iter();
        let found = pieces.find(|piece| piece.value == value && piece.points.contains(point));
        found.map(|piece| piece.colour)
    }

    /// Lists all the pieces by their starts, with a counting sort of each page.
    pub fn list(&self, pieces: &mut Vec<Piece>) {
        pieces.clear();
        for page in (0..self.num_pages).map(|number| self.pages.get(number)) {
            let (mut places, mut place) = ([0; PAGE], pieces.len());
            page.pieces.iter().for_each(|piece| places[indices(piece.points).start] += 1);
            places.iter_mut().for_each(|count| place += std::mem::replace(count, place));
            pieces.extend(&page.pieces);
            for piece in &page.pieces {
                let place = &mut places[indices(piece.points).start];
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
            _ => self.last.insert((number, self.occupancy.pages.get(number))).1,
        }
    }

    /// Those of `colours` that are vacant throughout `points`, with all their aliases.
    #[inline(always)]
    pub fn vacant(&mut self, points: Points, colours: Colours) -> Colours {
        if points.end <= points.start {
            colours
        } else if page_of(points.start) == page_of(points.last()) {
            self.vacant_in_page(points, colours)
        } else {
            self.vacant_across_pages(points, colours)
        }
    }

    #[inline(always)]
    fn vacant_in_page(&mut self, part: Points, colours: Colours) -> Colours {
        let taken = &self.page(page_of(part.start)).taken[indices(part)];
        colours - self.palette.with_aliases(Colours::union(taken.iter().copied()))
    }

    fn vacant_across_pages(&mut self, mut points: Points, mut colours: Colours) -> Colours {
        while !colours.is_empty() && !self.pass_whole_pages(&mut points, &mut colours) {
            let Some((_, part)) = by_page(points).next() else { return colours };
            (points.start, colours) = (part.end, self.vacant_in_page(part, colours));
        }
        Colours::EMPTY
    }

    /// Takes the whole pages off the front of `points` that leave one of `colours` vacant, and
    /// keeps those colours. Returns whether it came to a whole page that leaves none.
    #[inline(always)]
    fn pass_whole_pages(&self, points: &mut Points, colours: &mut Colours) -> bool {
        if points.len() < PAGE || points.start != page_start(page_of(points.start)) {
            return false;
        }
        let pages = page_of(points.start)..page_of(points.end);
        let blocked = self.occupancy.pages.pass(pages.clone(), self.palette, colours);
        points.start = page_start(blocked.unwrap_or(pages.end));
        blocked.is_some()
    }

    /// The first of `points`, if any, by which each of `colours` has been taken; and those of them
    /// that stay vacant until there.
    #[inline]
    pub fn first_blocked(
        &mut self,
        mut points: Points,
        mut colours: Colours,
    ) -> (Option<ProgPoint>, Colours) {
        while points.start < points.end {
            self.pass_whole_pages(&mut points, &mut colours);
            let Some((number, part)) = by_page(points).next() else { break };
            let page = self.page(number);
            points.start = part.end;
            for (point, &taken) in part.iter().zip(&page.taken[indices(part)]) {
                match colours - self.palette.with_aliases(taken) {
                    Colours::EMPTY => return (Some(point), colours),
                    rest => colours = rest,
                }
            }
        }
        (None, colours)
    }
}
