//! The bytes of a machine's registers, laid out as one row: the *register file*.

use crate::x64::{RegMap, X64Reg};
use regproof_lir::{Machine, Reg, RegSet};
use std::ops::Range;

/// Adjoining bytes of the register file.
pub type Span = Range<u32>;

/// Where each register's bytes are.
#[derive(Debug, Default)]
pub struct RegisterFile {
    /// For each register, its bytes from the least significant on.
    own: Vec<Vec<Span>>,
    /// For each register, the bytes outside it that a write to it reaches.
    around: Vec<Vec<Span>>,
    pub len: u32,
}

pub fn size_of(machine: &Machine, reg: Reg) -> u16 {
    machine.class_size(machine.reg_class(reg))
}

impl RegisterFile {
    /// With `hardware`, the file is a dump of the processor's registers, where those that overlap
    /// share bytes even if the machine does not order their parts.
    pub fn new(machine: &Machine, hardware: Option<&RegMap>) -> Self {
        let (units, len) = match hardware {
            Some(map) => (hardware_units(machine, map), X64Reg::FILE_BYTES),
            None => packed_units(machine),
        };
        let span = |unit: Reg| units[unit.index()].clone();
        let own = machine.regs().map(|reg| joined(machine.units(reg).map(span))).collect();
        let mut file = Self { own, around: Vec::new(), len };
        for reg in machine.regs() {
            let mut around = union(machine.rest_units(reg).iter().map(span));
            if hardware.is_some() && !around.is_empty() {
                let beside = machine.overlapping() - machine.overlaps(reg);
                around = without(&around, &file.bytes(beside | RegSet::of(reg)));
            }
            file.around.push(around);
        }
        file
    }

    /// Where the bytes of `reg` with these numbers are, in order.
    pub fn slice(&self, reg: Reg, bytes: Range<u16>) -> impl Iterator<Item = Span> + Clone {
        let (first, last) = (u32::from(bytes.start), u32::from(bytes.end));
        let clipped = self.own[reg.index()].iter().scan(0, move |passed: &mut u32, span| {
            let clip = |byte: u32| span.end.min(span.start + byte.saturating_sub(*passed));
            let clipped = clip(first)..clip(last);
            *passed += span.end - span.start;
            Some(clipped)
        });
        clipped.filter(|span| !span.is_empty())
    }

    /// The bytes of `reg` above its first `size`.
    pub fn above(&self, reg: Reg, size: u16) -> impl Iterator<Item = Span> + Clone {
        self.slice(reg, size..u16::MAX)
    }

    /// The bytes outside `reg` that a write to it reaches.
    pub fn around(&self, reg: Reg) -> impl Iterator<Item = Span> + Clone {
        self.around[reg.index()].iter().cloned()
    }

    /// The bytes of all of `regs`, sorted.
    pub fn bytes(&self, regs: RegSet) -> Vec<Span> {
        union(regs.iter().flat_map(|reg| self.above(reg, 0)))
    }
}

/// The unit of each register, and their total size. The widest registers come first, so that most
/// are in one piece.
fn packed_units(machine: &Machine) -> (Vec<Span>, u32) {
    let mut widest_first: Vec<Reg> = machine.regs().collect();
    widest_first.sort_by_key(|&reg| std::cmp::Reverse(size_of(machine, reg)));
    let (mut units, mut next) = (vec![0..0; widest_first.len()], 0);
    for unit in widest_first.into_iter().flat_map(|reg| machine.units(reg)) {
        if units[unit.index()].is_empty() {
            units[unit.index()] = next..next + u32::from(machine.unit_size(unit));
            next = units[unit.index()].end;
        }
    }
    (units, next)
}

/// The unit of each register on the processor: the bytes above its parts.
fn hardware_units(machine: &Machine, map: &RegMap) -> Vec<Span> {
    let unit = |reg| {
        let end = map.get(reg)?.bytes().start + u32::from(size_of(machine, reg));
        Some(end - u32::from(machine.unit_size(reg))..end)
    };
    machine.regs().map(|reg| unit(reg).unwrap_or_default()).collect()
}

/// `spans` in their order, with each that continues the one before it merged into that.
fn joined(spans: impl IntoIterator<Item = Span>) -> Vec<Span> {
    let mut joined: Vec<Span> = Vec::new();
    for span in spans.into_iter().filter(|span| !span.is_empty()) {
        match joined.last_mut() {
            Some(last) if (last.start..=last.end).contains(&span.start) => {
                last.end = last.end.max(span.end);
            }
            _ => joined.push(span),
        }
    }
    joined
}

/// The bytes of all of `spans`, sorted.
pub fn union(spans: impl IntoIterator<Item = Span>) -> Vec<Span> {
    let mut spans: Vec<Span> = spans.into_iter().collect();
    spans.sort_unstable_by_key(|span| span.start);
    joined(spans)
}

/// The bytes of `spans` that are not in `holes`, which are sorted.
pub fn without(spans: &[Span], holes: &[Span]) -> Vec<Span> {
    let mut left = Vec::new();
    for span in spans {
        let mut start = span.start;
        let first = holes.partition_point(|hole| hole.end <= span.start);
        for hole in holes[first..].iter().take_while(|hole| hole.start < span.end) {
            left.push(start..hole.start);
            start = hole.end;
        }
        left.push(start..span.end);
    }
    left.retain(|span| !span.is_empty());
    left
}
