//! The pages of the occupancy map, in a persistent tree that knows the colours below each branch.
//!
//! A question about a long range of points then takes logarithmic time. Page by page, N long
//! bundles that each look for a register would take quadratic time.

use super::occupancy::Page;
use super::palette::{Colours, Palette};
use std::ops::Range;
use std::rc::Rc;

const FANOUT: usize = 16;

#[derive(Clone)]
enum Node {
    Page(Rc<Page>),
    Branch(Rc<Branch>),
}

#[derive(Clone)]
struct Branch {
    /// Each child has room for 2 to the power of this many pages.
    shift: u32,
    /// By child: the colours that are taken anywhere in it.
    anywhere: [Colours; FANOUT],
    children: Vec<Node>,
}

impl Branch {
    #[inline]
    fn child_with(&self, page: usize) -> usize {
        (page >> self.shift) % FANOUT
    }
}

/// A clone takes constant time, and a change then copies one page and the path to it.
#[derive(Clone)]
pub(super) struct PageTree(Node);

impl PageTree {
    /// A tree of the next `count` of `pages`, and at least one.
    pub fn new(count: usize, pages: &mut impl FnMut() -> Page) -> Self {
        if count <= 1 {
            return Self(Node::Page(Rc::new(pages())));
        }
        let width = FANOUT.pow((count - 1).ilog(FANOUT));
        let sizes = (0..count).step_by(width).map(|first| width.min(count - first));
        let children: Vec<Node> = sizes.map(|size| Self::new(size, pages).0).collect();
        let anywhere =
            std::array::from_fn(|at| children.get(at).map_or(Colours::EMPTY, Node::anywhere));
        Self(Node::Branch(Rc::new(Branch { shift: width.ilog2(), anywhere, children })))
    }

    #[inline]
    pub fn get(&self, number: usize) -> &Page {
        let mut node = &self.0;
        loop {
            match node {
                Node::Page(page) => return page,
                Node::Branch(branch) => node = &branch.children[branch.child_with(number)],
            }
        }
    }

    #[inline]
    pub fn update(&mut self, number: usize, change: impl FnOnce(&mut Page)) {
        self.0.update(number, change);
    }

    /// Goes through `pages` for as long as one of `colours` stays vacant, and leaves just those in
    /// `colours`. Returns the page that it could not pass, if there is one.
    pub fn pass(
        &self,
        pages: Range<usize>,
        palette: &Palette,
        colours: &mut Colours,
    ) -> Option<usize> {
        self.0.pass(0, &pages, &mut |taken| {
            let rest = *colours - palette.with_aliases(taken);
            if !rest.is_empty() {
                *colours = rest;
            }
            !rest.is_empty()
        })
    }
}

impl Node {
    #[inline]
    fn anywhere(&self) -> Colours {
        match self {
            Self::Page(page) => page.anywhere,
            Self::Branch(branch) => Colours::union(branch.anywhere.iter().copied()),
        }
    }

    /// Returns whether the node's colours may have changed.
    fn update(&mut self, number: usize, change: impl FnOnce(&mut Page)) -> bool {
        match self {
            Self::Page(page) => {
                let before = page.anywhere;
                change(Rc::make_mut(page));
                page.anywhere != before
            }
            Self::Branch(branch) => {
                let branch = Rc::make_mut(branch);
                let index = branch.child_with(number);
                branch.children[index].update(number, change) && {
                    let now = branch.children[index].anywhere();
                    std::mem::replace(&mut branch.anywhere[index], now) != now
                }
            }
        }
    }

    /// Offers the colours of `pages` in order, each run as a whole first. The node starts at the
    /// page `first`, and must overlap `pages`.
    fn pass(
        &self,
        first: usize,
        pages: &Range<usize>,
        accepts: &mut impl FnMut(Colours) -> bool,
    ) -> Option<usize> {
        let branch = match self {
            Self::Page(page) => return (!accepts(page.anywhere)).then_some(first),
            Self::Branch(branch) => branch,
        };
        let skipped = pages.start.saturating_sub(first) >> branch.shift;
        for index in skipped..branch.children.len() {
            let [start, end] = [index, index + 1].map(|child| first + (child << branch.shift));
            if start >= pages.end {
                break;
            }
            let is_whole = pages.start <= start && end <= pages.end;
            if !(is_whole && accepts(branch.anywhere[index]))
                && let Some(page) = branch.children[index].pass(start, pages, accepts)
            {
                return Some(page);
            }
        }
        None
    }
}
