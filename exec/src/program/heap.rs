//! Objects, and the copying collector that moves them.
//!
//! An object is a header word, which holds its number of fields, and then the fields. Each field
//! is boxed: null, the address of a header, or an integer with the low bit set.
//!
//! The space in use slides along an arena three times its size: a collection copies what is alive
//! to just past the old objects, and then overwrites those. So an address stays poisoned until the
//! space wraps around, where two fixed halves would revive it at every second collection.

use super::{Datum, Stop, Trap};
use regproof_lir::isa::Kind;
use std::collections::HashMap;

/// What a dead word or register holds. As a field it is an integer, and as an address it faults.
pub(super) const POISON: u64 = 0xdead_dead_dead_dead;
pub(super) const WORD: u64 = 8;
/// The arena holds this many spaces. With fewer, a space that wraps could meet the old one.
const SPACES: usize = 3;
/// Set in the header of an object that has been copied. The rest is the copy's index.
const FORWARDED: u64 = 1 << 63;
const STRAY: Stop = Stop::Corrupt("a pointer leads to no live object");

pub(super) struct Heap {
    /// It grows within its first capacity, so it never moves, and a small run clears little.
    arena: Vec<u64>,
    /// The address of the arena, through which native code reaches it.
    base: u64,
    capacity: usize,
    /// The objects lie in `start..top`.
    start: usize,
    top: usize,
    /// Where each of them begins, in order.
    headers: Vec<usize>,
}

/// A collection under way: the heap already describes the new space.
pub(super) struct Collection<'a> {
    heap: &'a mut Heap,
    old_top: usize,
    old_headers: Vec<usize>,
}

impl Heap {
    pub fn new(capacity: usize) -> Self {
        let mut arena = Vec::<u64>::with_capacity(SPACES * capacity);
        let base = arena.as_mut_ptr().expose_provenance() as u64;
        Self { arena, base, capacity, start: 0, top: 0, headers: Vec::new() }
    }

    pub fn used(&self) -> usize {
        self.top - self.start
    }

    pub fn objects(&self) -> usize {
        self.headers.len()
    }

    pub fn has_room(&self, words: usize) -> bool {
        self.used() + words <= self.capacity
    }

    /// Makes an object of null fields. There must be room for it.
    pub fn allocate(&mut self, fields: usize) -> u64 {
        let header = self.claim(fields);
        self.arena[header] = fields as u64;
        self.arena[header + 1..self.top].fill(0);
        self.address(header)
    }

    /// Makes a copy of `object`. There must be room for it.
    pub fn duplicate(&mut self, object: u64) -> Result<u64, Stop> {
        let (header, fields) = (self.index(object)?, self.length(object)?);
        let copy = self.copy(header, fields as usize);
        Ok(self.address(copy))
    }

    pub fn length(&self, object: u64) -> Result<u64, Stop> {
        if object == 0 {
            return Err(Trap::Null.into());
        }
        let header = self.index(object)?;
        Some(self.arena[header]).filter(|&fields| fields < (self.top - header) as u64).ok_or(STRAY)
    }

    /// The address of a field.
    pub fn field(&self, object: u64, index: u64) -> Result<u64, Stop> {
        if index >= self.length(object)? {
            return Err(Trap::OutOfBounds.into());
        }
        Ok(object + (index + 1) * WORD)
    }

    pub fn read(&self, field: u64) -> Result<u64, Stop> {
        Ok(self.arena[self.index(field)?])
    }

    pub fn write(&mut self, field: u64, boxed: u64) -> Result<(), Stop> {
        let index = self.index(field)?;
        self.arena[index] = boxed;
        Ok(())
    }

    /// Moves everything that the roots reach, and poisons the rest. `roots` must pass each root
    /// to [`Collection::forward`], and keep what comes back.
    pub fn collect(
        &mut self,
        roots: impl FnOnce(&mut Collection) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let (old_start, old_top) = (self.start, self.top);
        self.start = if old_top + self.capacity <= SPACES * self.capacity { old_top } else { 0 };
        self.top = self.start;
        let old_headers = std::mem::take(&mut self.headers);
        let mut collection = Collection { heap: self, old_top, old_headers };
        roots(&mut collection)?;
        collection.forward_fields()?;
        self.arena[old_start..old_top].fill(POISON);
        Ok(())
    }

    /// A traced value and the objects that it reaches, free of addresses.
    pub fn describe(&self, kind: Kind, bits: u64) -> Result<(Datum, Vec<Vec<Datum>>), Stop> {
        let mut order = Vec::new();
        let mut numbers = HashMap::new();
        let mut datum = |kind, bits, order: &mut Vec<usize>| {
            if !is_pointer(kind, bits) {
                return Ok(Datum::from_bits(kind, bits.into()));
            }
            let (object, offset) = locate(&self.headers, self.index(bits)?, kind)?;
            let header = self.headers[object];
            let number = *numbers.entry(header).or_insert_with(|| {
                order.push(header);
                order.len() - 1
            });
            Ok(if offset == 0 { Datum::Object(number) } else { Datum::Field(number, offset - 1) })
        };
        let root = datum(kind, bits, &mut order)?;
        let mut objects = Vec::new();
        while let Some(&header) = order.get(objects.len()) {
            let fields = &self.arena[header + 1..][..self.length(self.address(header))? as usize];
            let fields = fields.iter().map(|&field| datum(Kind::Boxed, field, &mut order));
            objects.push(fields.collect::<Result<_, Stop>>()?);
        }
        Ok((root, objects))
    }

    fn claim(&mut self, fields: usize) -> usize {
        let header = self.top;
        self.headers.push(header);
        self.top += fields + 1;
        self.arena.resize(self.arena.len().max(self.top), 0);
        header
    }

    fn copy(&mut self, header: usize, fields: usize) -> usize {
        let copy = self.claim(fields);
        self.arena.copy_within(header..=header + fields, copy);
        copy
    }

    fn address(&self, index: usize) -> u64 {
        self.base + index as u64 * WORD
    }

    fn index_below(&self, address: u64, top: usize) -> Result<usize, Stop> {
        let offset = address.wrapping_sub(self.base);
        let inside = offset.is_multiple_of(WORD) && offset / WORD < top as u64;
        if inside { Ok((offset / WORD) as usize) } else { Err(STRAY) }
    }

    fn index(&self, address: u64) -> Result<usize, Stop> {
        self.index_below(address, self.top).ok().filter(|&index| index >= self.start).ok_or(STRAY)
    }
}

impl Collection<'_> {
    /// Copies the object that a value of `kind` points to, once, and gives the value's new bits.
    pub fn forward(&mut self, kind: Kind, bits: u64) -> Result<u64, Stop> {
        if !is_pointer(kind, bits) {
            return Ok(bits);
        }
        let heap = &mut *self.heap;
        let index = heap.index_below(bits, self.old_top)?;
        let (object, offset) = locate(&self.old_headers, index, kind)?;
        let header = self.old_headers[object];
        if heap.arena[header] & FORWARDED == 0 {
            let end = self.old_headers.get(object + 1).map_or(self.old_top, |&next| next);
            heap.arena[header] = FORWARDED | heap.copy(header, end - header - 1) as u64;
        }
        Ok(heap.address((heap.arena[header] & !FORWARDED) as usize + offset))
    }

    /// Cheney's scan: the new space is its own queue.
    fn forward_fields(&mut self) -> Result<(), Stop> {
        let mut scanned = 0;
        while let Some(&header) = self.heap.headers.get(scanned) {
            scanned += 1;
            let end = self.heap.headers.get(scanned).map_or(self.heap.top, |&next| next);
            for field in header + 1..end {
                self.heap.arena[field] = self.forward(Kind::Boxed, self.heap.arena[field])?;
            }
        }
        Ok(())
    }
}

fn is_pointer(kind: Kind, bits: u64) -> bool {
    bits != 0 && !(kind == Kind::Boxed && bits & 1 == 1)
}

/// Which of the objects holds the word at `index`, and how far in. Only an interior pointer points
/// past the header, and it always does.
fn locate(headers: &[usize], index: usize, kind: Kind) -> Result<(usize, usize), Stop> {
    let object = headers.partition_point(|&header| header <= index).checked_sub(1).ok_or(STRAY)?;
    let offset = index - headers[object];
    if (offset != 0) == (kind == Kind::Interior) { Ok((object, offset)) } else { Err(STRAY) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collect(heap: &mut Heap, kind: Kind, root: u64) -> Result<u64, Stop> {
        let mut moved = 0;
        heap.collect(|collection| collection.forward(kind, root).map(|bits| moved = bits))?;
        Ok(moved)
    }

    #[test]
    fn an_interior_pointer_keeps_a_cycle_alive_as_the_space_wraps() {
        let mut heap = Heap::new(8);
        let (a, b) = (heap.allocate(2), heap.allocate(1));
        heap.write(heap.field(a, 0).unwrap(), b).unwrap();
        heap.write(heap.field(a, 1).unwrap(), 15).unwrap();
        heap.write(heap.field(b, 0).unwrap(), a).unwrap();
        let mut field = heap.field(a, 1).unwrap();
        for _ in 0..20 {
            heap.allocate(2);
            let old = field;
            field = collect(&mut heap, Kind::Interior, old).unwrap();
            assert_eq!(heap.arena[((old - heap.base) / WORD) as usize], POISON);
            assert_eq!(heap.used(), 5);
            let objects = vec![vec![Datum::Object(1), Datum::Boxed(7)], vec![Datum::Object(0)]];
            assert_eq!(heap.describe(Kind::Interior, field), Ok((Datum::Field(0, 1), objects)));
        }
    }

    #[test]
    fn roots_of_the_wrong_kind_or_age_are_reported() {
        for (kind, offset) in [(Kind::Ref, 8), (Kind::Ref, 1), (Kind::Interior, 0), (Kind::Ref, 16)]
        {
            let mut heap = Heap::new(8);
            let object = heap.allocate(1);
            assert_eq!(collect(&mut heap, kind, object + offset), Err(STRAY));
        }
        let mut heap = Heap::new(8);
        let stale = heap.allocate(1);
        collect(&mut heap, Kind::Ref, stale).unwrap();
        assert_eq!(heap.length(stale), Err(STRAY));
        assert_eq!(collect(&mut heap, Kind::Ref, stale), Err(STRAY));
    }
}
