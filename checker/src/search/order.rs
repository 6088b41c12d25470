//! The order of the blocks: a walk down the dominator tree, with children in reverse postorder.
//!
//! Dominators are found by Semi-NCA, from Georgiadis's thesis (2005).

use super::ladder::Ladder;
use crate::array::Array;
use crate::kernel::certificate::Node;
use crate::kernel::input::{Input, NONE, Span};
use alloc::vec::Vec;

/// A child that dominates this many times the blocks of its later siblings, and this many more, is *heavy*.
const HEAVY_RATIO: u32 = 4;
const HEAVY_MARGIN: u32 = 16;

/// A reachable block or edge block. They are numbered in depth-first preorder, from the caller.
#[derive(Clone, Copy, Debug, Default)]
struct Vertex {
    origin: u32,
    parent: u32,
    /// The latest of its incoming edges.
    edge: u32,
    semi: u32,
    /// For path compression: the least semidominator on the way up to `ancestor`.
    least: u32,
    ancestor: u32,
    is_open: bool,
    /// How many vertices it dominates.
    size: u32,
    /// The first vertex that an edge leads back to from those.
    returns_to: u32,
    /// A child that goes last, or 0.
    heavy: u32,
    position: u32,
    /// The position of its next child.
    cursor: u32,
}

#[derive(Clone, Copy, Debug)]
struct Edge {
    from: u32,
    to: u32,
    /// The edge before it with the same target.
    earlier: u32,
}

#[derive(Debug, Default)]
pub struct Order {
    numbers: Array<u32>,
    vertices: Array<Vertex>,
    edges: Array<Edge>,
    postorder: Vec<u32>,
    /// Open vertices, each with the edges that it has yet to follow.
    stack: Vec<(u32, Span)>,
    path: Vec<u32>,
    dominators: Ladder,
}

impl Order {
    pub fn run(&mut self, input: &Input, nodes: &mut Array<Node>) {
        self.search(input);
        self.find_dominators();
        self.place(nodes);
        self.find_loops(nodes);
    }

    fn search(&mut self, input: &Input) {
        let blocks = input.blocks.len();
        self.numbers.reset(blocks + input.edges.len(), NONE);
        self.vertices.reset(1, Vertex { size: 1, ..Vertex::default() });
        self.edges.truncate(0);
        self.postorder.clear();
        for entry in (0..blocks).rev().filter(|&block| input.blocks[block].is_entry) {
            self.follow(input, 0, entry);
            while let Some((vertex, edges)) = self.stack.last_mut() {
                let vertex = *vertex;
                if edges.len() == 0 {
                    self.stack.pop();
                    self.vertices[vertex].is_open = false;
                    self.postorder.push(vertex);
                    continue;
                }
                edges.end -= 1;
                let (number, edge) = (edges.end, input.edges[edges.end]);
                let has_block = edge.moves.len() != 0 && self.vertices[vertex].origin < blocks;
                self.follow(input, vertex, if has_block { blocks + number } else { edge.target });
            }
        }
    }

    #[inline]
    fn follow(&mut self, input: &Input, from: u32, origin: u32) {
        let mut to = self.numbers[origin];
        if to == NONE {
            to = self.vertices.len();
            self.numbers[origin] = to;
            self.vertices.push(Vertex {
                origin,
                parent: from,
                edge: NONE,
                semi: from,
                ancestor: from,
                is_open: true,
                size: 1,
                returns_to: NONE,
                ..Vertex::default()
            });
            let edges = match origin.checked_sub(input.blocks.len()) {
                Some(edge) => Span { start: edge, end: edge + 1 },
                None => input.blocks[origin].edges,
            };
            // An edge of the search tree needs no record: it leads forward, from the parent.
            return self.stack.push((to, edges));
        }
        if self.vertices[to].is_open {
            self.vertices[from].returns_to = self.vertices[from].returns_to.min(to);
        }
        self.edges.push(Edge { from, to, earlier: self.vertices[to].edge });
        self.vertices[to].edge = self.edges.len() - 1;
    }

    fn find_dominators(&mut self) {
        for vertex in (1..self.vertices.len()).rev() {
            let (mut semi, mut edge) = (self.vertices[vertex].semi, self.vertices[vertex].edge);
            while edge != NONE {
                let Edge { from, earlier, .. } = self.edges[edge];
                semi = semi.min(if from <= vertex { from } else { self.least_semi(from, vertex) });
                edge = earlier;
            }
            (self.vertices[vertex].semi, self.vertices[vertex].least) = (semi, semi);
        }
        self.dominators.reset();
        for &Vertex { parent, semi, .. } in &self.vertices.0[1..] {
            self.dominators.push(self.dominators.lowest_not(parent, |above| above > semi));
        }
    }

    /// The least semidominator of `from` and those of its ancestors that come after `done`.
    fn least_semi(&mut self, from: u32, done: u32) -> u32 {
        let mut above = from;
        while self.vertices[above].ancestor > done {
            self.path.push(above);
            above = self.vertices[above].ancestor;
        }
        while let Some(below) = self.path.pop() {
            let Vertex { least, ancestor, .. } = self.vertices[above];
            let vertex = &mut self.vertices[below];
            (vertex.least, vertex.ancestor, above) = (vertex.least.min(least), ancestor, below);
        }
        self.vertices[from].least
    }

    /// A heavy child goes last if a later one closes a loop. It is likely to be the code after the loop,
    /// which would otherwise count as part of it.
    fn place(&mut self, nodes: &mut Array<Node>) {
        for &child in &self.postorder {
            let (Vertex { size, returns_to, .. }, number) =
                (self.vertices[child], self.dominators.parent(child));
            let parent = &mut self.vertices[number];
            if parent.returns_to <= number && size > HEAVY_RATIO * parent.size + HEAVY_MARGIN {
                parent.heavy = child;
            }
            (parent.size, parent.returns_to) =
                (parent.size + size, parent.returns_to.min(returns_to));
        }
        nodes.reset(self.vertices.len(), Node { origin: NONE, end: self.vertices.len(), last: 0 });
        self.vertices[0].cursor = 1;
        for &child in self.postorder.iter().rev() {
            let Vertex { origin, size, .. } = self.vertices[child];
            let parent = &mut self.vertices[self.dominators.parent(child)];
            let mut position = parent.position + parent.size - size;
            if parent.heavy != child {
                (position, parent.cursor) = (parent.cursor, parent.cursor + size);
            }
            (self.vertices[child].position, self.vertices[child].cursor) = (position, position + 1);
            nodes[position] = Node { origin, end: position + size, last: 0 };
        }
    }

    /// A loop runs from the target of an edge that leads back, to its source, and on to the end of any
    /// loop that begins in between.
    fn find_loops(&mut self, nodes: &mut Array<Node>) {
        let tree = self.vertices.0.iter().zip(0..).skip(1).map(|(vertex, to)| (vertex.parent, to));
        for (from, to) in self.edges.0.iter().map(|edge| (edge.from, edge.to)).chain(tree) {
            let (from, to) = (self.vertices[from].position, self.vertices[to].position);
            if from >= to {
                nodes[to].last = nodes[to].last.max(from);
            }
        }
        for first in (1..nodes.len()).rev() {
            if nodes[first].last != 0 {
                while let Some(inner) = self.path.pop_if(|&mut inner| inner <= nodes[first].last) {
                    nodes[first].last = nodes[first].last.max(nodes[inner].last);
                }
                self.path.push(first);
            }
        }
        self.path.clear();
    }
}
