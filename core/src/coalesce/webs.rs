//! A *segment* is the life of one register's contents within one block, or on one edge. Segments
//! that control flow or a tie joins form a *web*.

use crate::collections::{Table, UnionFind, entity, keys};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Reg, RegSet};
use std::ops::Range;

entity! {
    /// A segment. The root of a web stands for the web.
    pub(super) SegmentId;
    /// The registers that the subset operands of a web allow.
    LimitId;
}

#[derive(Clone, Copy)]
struct Segment {
    start: u32,
    end: u32,
    /// The segments of a web are a ring.
    next: SegmentId,
    /// These count at a root. A web that `is_fixed` can have no register but its own.
    limit: PackedOption<LimitId>,
    is_fixed: bool,
    reg: Reg,
}

#[derive(Default)]
pub(super) struct Webs {
    segments: PrimaryMap<SegmentId, Segment>,
    sets: UnionFind<SegmentId>,
    limits: PrimaryMap<LimitId, RegSet>,
}

impl Webs {
    pub fn clear(&mut self) {
        self.segments.clear();
        self.sets.reset(0);
        self.limits.clear();
    }

    pub fn segments(&self) -> impl ExactSizeIterator<Item = SegmentId> + Clone + use<> {
        keys(self.segments.len())
    }

    #[inline]
    pub fn add(&mut self, reg: Reg, Range { start, end }: Range<u32>) -> SegmentId {
        let id = self.segments.next_key();
        self.sets.push();
        self.segments.push(Segment {
            start,
            end,
            next: id,
            limit: None.into(),
            is_fixed: false,
            reg,
        })
    }

    #[inline]
    pub fn range(&self, id: SegmentId) -> Range<u32> {
        self.segments[id].start..self.segments[id].end
    }

    /// Makes the segment last up to `end` at least.
    #[inline]
    pub fn extend(&mut self, id: SegmentId, end: u32) {
        let segment = &mut self.segments[id];
        segment.end = segment.end.max(end);
    }

    #[inline]
    pub fn root(&mut self, id: SegmentId) -> SegmentId {
        self.sets.find(id)
    }

    /// Makes one web of two that have the same register.
    #[inline]
    pub fn join(&mut self, a: SegmentId, b: SegmentId) {
        let (a, b) = (self.root(a), self.root(b));
        let Ok([kept, gone]) = self.segments.get_disjoint_mut([a.min(b), a.max(b)]) else { return };
        self.sets.attach(a.min(b), a.max(b));
        kept.is_fixed |= gone.is_fixed;
        std::mem::swap(&mut kept.next, &mut gone.next);
        if let Some(limit) = gone.limit.expand() {
            self.restrict(a, self.limits[limit]);
        }
    }

    #[inline]
    pub fn fix(&mut self, id: SegmentId) {
        let root = self.root(id);
        self.segments[root].is_fixed = true;
    }

    pub fn restrict(&mut self, id: SegmentId, regs: RegSet) {
        let root = self.root(id);
        match self.segments[root].limit.expand() {
            Some(limit) => self.limits[limit] &= regs,
            None => self.segments[root].limit = self.limits.push(regs).into(),
        }
    }

    /// Those of `regs` that the operands of `web` allow.
    #[inline]
    pub fn allowed(&self, web: SegmentId, regs: RegSet) -> RegSet {
        let Segment { limit, is_fixed, reg, .. } = self.segments[web];
        let regs = if is_fixed { regs & RegSet::of(reg) } else { regs };
        self.limits.lookup(limit).map_or(regs, |&limit| limit & regs)
    }

    #[inline]
    pub fn is_fixed(&self, web: SegmentId) -> bool {
        self.segments[web].is_fixed
    }

    /// The segment after `id` in the ring of `web`, unless that is the last.
    #[inline]
    pub fn next_in(&self, web: SegmentId, id: SegmentId) -> Option<SegmentId> {
        Some(self.segments[id].next).filter(|&next| next != web)
    }

    #[inline]
    pub fn ranges_of(&self, web: SegmentId) -> impl Iterator<Item = Range<u32>> {
        std::iter::successors(Some(web), move |&id| self.next_in(web, id)).map(|id| self.range(id))
    }

    #[inline]
    pub fn set_reg(&mut self, web: SegmentId, reg: Reg) {
        self.segments[web].reg = reg;
    }

    /// Gives each segment the register of its web.
    pub fn settle(&mut self) {
        for id in self.segments.keys() {
            self.segments[id].reg = self.segments[self.sets.find(id)].reg;
        }
    }

    /// The register of a web, or of any segment once they have [settled](Self::settle).
    #[inline]
    pub fn reg(&self, id: SegmentId) -> Reg {
        self.segments[id].reg
    }
}
