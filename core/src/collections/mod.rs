//! Containers that know nothing of register allocation.
//!
//! Every stage keeps its tables from one function to the next, so these are all refilled in place,
//! and a small function is allocated with no call to the heap.
//!
//! A table over one of the allocator's own indices is a `cranelift_entity::PrimaryMap`, and an
//! optional index is a `PackedOption`. The indices of `regproof_lir` cannot implement that crate's
//! traits, so a table over those is a [`ValueMap`] or one of its like.

mod id_range;
mod keys;
mod range_set;
mod sparse_map;
mod union_find;

pub(crate) use id_range::{IdRange, Table};
pub(crate) use keys::{BlockMap, ClassMap, Key, RegMap, ValueMap, entity, keys};
pub(crate) use range_set::RangeSet;
pub(crate) use regproof_lir::span::Span;
pub(crate) use sparse_map::SparseMap;
pub(crate) use union_find::UnionFind;
