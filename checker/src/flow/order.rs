//! The order in which blocks are visited.
//!
//! Reachable nodes are swept in postorder, so a node comes after its successors except along back
//! edges. Each further sweep visits only the nodes with a successor that has changed.
//!
//! The depth-first search is the checker's own, so that a mistake in the allocator's cannot hide.

use crate::program::Program;
use alloc::vec::Vec;

const NONE: u32 = u32::MAX;
const WORD: usize = u64::BITS as usize;

#[derive(Clone, Copy, Debug)]
struct Vertex {
    /// The position in postorder. `NONE` until the search has left the node.
    rank: u32,
    /// The first item of the node's list in `Order::incoming`.
    incoming: u32,
    /// Whether it is the target of a back edge: one from a node that comes before it in postorder.
    heads_loop: bool,
}

#[derive(Debug, Default)]
pub(super) struct Order {
    vertices: Vec<Vertex>,
    /// The source of each reachable edge, and the next edge with the same target.
    incoming: Vec<(u32, u32)>,
    /// The search's path: each node and its next edge.
    stack: Vec<(u32, u32)>,
    postorder: Vec<u32>,
    /// A bit for each rank that is due for a visit.
    due: Vec<u64>,
    /// This sweep is at `cursor` and ends before `end`. The next one covers `again`.
    cursor: usize,
    end: usize,
    again: Option<(usize, usize)>,
    is_first_sweep: bool,
}

impl Order {
    /// Makes every reachable node due.
    pub fn start(&mut self, program: &Program) {
        self.vertices.clear();
        self.vertices
            .resize(program.nodes.len(), Vertex { rank: NONE, incoming: NONE, heads_loop: false });
        self.incoming.clear();
        self.postorder.clear();
        for (node, number) in program.nodes.iter().zip(0..) {
            if node.is_entry {
                self.search(program, number);
            }
        }
        self.due.clear();
        self.due.resize(self.postorder.len().div_ceil(WORD), u64::MAX);
        (self.cursor, self.end, self.again) = (0, self.postorder.len(), None);
        self.is_first_sweep = true;
    }

    fn search(&mut self, program: &Program, entry: u32) {
        let first_edge = |node: u32| (node, program.nodes[node as usize].edges.start);
        let (mut node, mut edge) = first_edge(entry);
        loop {
            if edge < program.nodes[node as usize].edges.end {
                let target = program.edges[edge as usize].to;
                let vertex = &mut self.vertices[target as usize];
                let is_new = vertex.incoming == NONE;
                vertex.heads_loop |= !is_new && vertex.rank == NONE;
                self.incoming.push((node, vertex.incoming));
                vertex.incoming = self.incoming.len() as u32 - 1;
                edge += 1;
                if is_new {
                    self.stack.push((node, edge));
                    (node, edge) = first_edge(target);
                }
            } else {
                self.vertices[node as usize].rank = self.postorder.len() as u32;
                self.postorder.push(node);
                let Some(parent) = self.stack.pop() else { return };
                (node, edge) = parent;
            }
        }
    }

    pub fn reachable(&self) -> &[u32] {
        &self.postorder
    }

    /// The next node that is due, which then no longer is.
    #[inline]
    pub fn next(&mut self) -> Option<usize> {
        loop {
            if self.cursor >= self.end {
                (self.cursor, self.end) = self.again.take()?;
                self.is_first_sweep = false;
            }
            let (rank, word, bit) = (self.cursor, self.cursor / WORD, self.cursor % WORD);
            let ahead = self.due[word] >> bit;
            if ahead & 1 == 1 {
                self.due[word] &= !(1 << bit);
                self.cursor += 1;
                return Some(self.postorder[rank] as usize);
            }
            self.cursor += (ahead.trailing_zeros() as usize).min(WORD - bit);
        }
    }

    /// Makes the predecessors of `node`, which `next` has just returned, due.
    #[inline]
    pub fn changed(&mut self, node: usize) {
        let Vertex { incoming: mut link, heads_loop, .. } = self.vertices[node];
        if self.is_first_sweep && !heads_loop {
            return; // They all are still.
        }
        while let Some(&(source, next)) = self.incoming.get(link as usize) {
            let rank = self.vertices[source as usize].rank as usize;
            self.due[rank / WORD] |= 1 << (rank % WORD);
            if rank >= self.cursor {
                self.end = self.end.max(rank + 1);
            } else {
                let (start, end) = self.again.unwrap_or((rank, rank));
                self.again = Some((start.min(rank), end.max(rank + 1)));
            }
            link = next;
        }
    }
}
