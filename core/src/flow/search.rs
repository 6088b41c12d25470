//! The depth-first search of a function's blocks, and the loops that it finds.
//!
//! Each target of a back edge heads one loop: its descendants that reach such an edge without
//! leaving its subtree (Havlak's forest). A loop may be entered elsewhere than at its header.

use crate::util::{NONE, Span, find, refill};
use regproof_lir::{Block, Function};

/// What the search learns of a block.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    /// The block's successors, in `Search::targets`.
    pub successors: Span,
    /// How many edges come in, from unreachable blocks too.
    pub incoming: u32,
    /// The preorder numbers of the block and its descendants; empty if it is unreachable.
    subtree: Span,
    /// The header of the innermost loop around the block, not counting one that it heads.
    pub enclosing: u32,
    pub is_header: bool,
    /// The first of its sources, in `Search::sources`.
    first_source: u32,
}

#[derive(Default)]
pub(super) struct Search {
    /// By block number.
    pub visits: Vec<Visit>,
    pub targets: Vec<u32>,
    pub postorder: Vec<u32>,
    preorder: Vec<u32>,
    /// Linked lists of (block, next): the blocks with an edge into a block, or into its loop.
    sources: Vec<(u32, u32)>,
    /// Union-find: the header of the outermost loop so far around each block.
    outermost: Vec<u32>,
    stack: Vec<(u32, u32)>,
    body: Vec<u32>,
}

impl Search {
    pub fn run(&mut self, function: &impl Function) {
        let blocks = (0..function.num_blocks() as u32).map(Block::new);
        let unseen = Visit {
            successors: Span::default(),
            incoming: 0,
            subtree: Span::default(),
            enclosing: NONE,
            is_header: false,
            first_source: NONE,
        };
        refill(&mut self.visits, blocks.len(), unseen);
        self.targets.clear();
        for block in blocks.clone() {
            let start = self.targets.len();
            for target in function.successors(block) {
                self.targets.push(target.index() as u32);
                self.visits[target.index()].incoming += 1;
            }
            self.visits[block.index()].successors = Span::new(start, self.targets.len());
        }
        self.preorder.clear();
        self.postorder.clear();
        self.sources.clear();
        for entry in blocks.filter(|&block| block.index() == 0 || function.is_osr(block)) {
            self.descend(entry.index() as u32);
        }
        self.find_loops();
    }

    fn descend(&mut self, entry: u32) {
        self.enter(entry);
        while let Some((block, edge)) = self.stack.last_mut() {
            let (block, visit) = (*block, &mut self.visits[*block as usize]);
            if *edge == visit.successors.end {
                visit.subtree.end = self.preorder.len() as u32;
                self.postorder.push(block);
                self.stack.pop();
                continue;
            }
            let target = self.targets[*edge as usize];
            *edge += 1;
            self.add_source(target, block);
            match self.visits[target as usize].subtree.end {
                0 => self.enter(target),
                NONE => self.visits[target as usize].is_header = true,
                _ => {}
            }
        }
    }

    /// While a block is on the stack, its subtree has no end.
    fn enter(&mut self, block: u32) {
        let visit = &mut self.visits[block as usize];
        visit.subtree = Span { start: self.preorder.len() as u32, end: NONE };
        self.preorder.push(block);
        self.stack.push((block, visit.successors.start));
    }

    fn add_source(&mut self, block: u32, source: u32) {
        let first = &mut self.visits[block as usize].first_source;
        self.sources.push((source, *first));
        *first = self.sources.len() as u32 - 1;
    }

    fn find_loops(&mut self) {
        self.outermost.clear();
        self.outermost.extend(0..self.visits.len() as u32);
        for at in (0..self.preorder.len()).rev() {
            let header = self.preorder[at];
            if self.visits[header as usize].is_header {
                self.gather(header);
            }
        }
    }

    /// Walks back from the header's back edges, stepping over each inner loop as one block.
    fn gather(&mut self, header: u32) {
        let subtree = self.visits[header as usize].subtree;
        let mut entrances = NONE;
        self.body.push(header);
        while let Some(block) = self.body.pop() {
            let mut link = self.visits[block as usize].first_source;
            while link != NONE {
                let (source, next) = self.sources[link as usize];
                let source = find(&mut self.outermost, source);
                if !subtree.contains(self.visits[source as usize].subtree.start as usize) {
                    self.sources[link as usize].1 = std::mem::replace(&mut entrances, link);
                } else if source != header {
                    self.visits[source as usize].enclosing = header;
                    self.outermost[source as usize] = header;
                    self.body.push(source);
                }
                link = next;
            }
        }
        // To the loops around it, every edge into this loop is an edge into its header.
        self.visits[header as usize].first_source = entrances;
    }
}
