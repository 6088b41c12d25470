//! A tree that can be climbed in logarithmic time, by Myers's jump pointers (1983).

use alloc::vec::Vec;

#[derive(Clone, Copy, Debug, Default)]
struct Rung {
    parent: u32,
    jump: u32,
    depth: u32,
}

/// Its nodes are numbered in the order in which they are added, and 0 is the root.
#[derive(Debug, Default)]
pub struct Ladder(Vec<Rung>);

impl Ladder {
    /// Leaves just the root.
    pub fn reset(&mut self) {
        self.0.clear();
        self.0.push(Rung::default());
    }

    #[inline]
    pub fn push(&mut self, parent: u32) {
        let above = self.0[parent as usize];
        let far = self.0[above.jump as usize];
        let are_even = above.depth - far.depth == far.depth - self.0[far.jump as usize].depth;
        self.0.push(Rung {
            parent,
            jump: if are_even { far.jump } else { parent },
            depth: above.depth + 1,
        });
    }

    #[inline]
    pub fn parent(&self, node: u32) -> u32 {
        self.0[node as usize].parent
    }

    /// The highest of `node` and its ancestors that is `low`. Those up to some point are, and the root is not.
    #[inline]
    pub fn highest(&self, mut node: u32, is_low: impl Fn(u32) -> bool) -> u32 {
        loop {
            let rung = self.0[node as usize];
            if !is_low(rung.parent) {
                return node;
            }
            node = if is_low(rung.jump) { rung.jump } else { rung.parent };
        }
    }

    /// The lowest of `node` and its ancestors that is not.
    #[inline]
    pub fn lowest_not(&self, node: u32, is_low: impl Fn(u32) -> bool) -> u32 {
        if is_low(node) { self.parent(self.highest(node, is_low)) } else { node }
    }
}
