//! The demands that are open at one point of a block.

use super::sets::{Set, Sets};
use crate::address;
use crate::program::{Demand, Program};
use alloc::vec::Vec;
use core::hint::select_unpredictable;
use regproof_lir::limits::MAX_VALUES;
use regproof_lir::{Location, Machine, Reg, RegSet, Value};

const VALUE_BITS: u32 = MAX_VALUES.ilog2();
const KEY_BITS: u32 = VALUE_BITS + address::BITS;

// A key of `Demands::memory` starts with one of these. Traced values are apart so that a safepoint
// need not look at the others. Both kinds of key continue with an address and a value.
const UNTRACED: u64 = 0;
const TRACED: u64 = 1 << KEY_BITS;
/// A second key, a value and then an address, for each demand that may be looked up by its value.
const BY_VALUE: u64 = 2 << KEY_BITS;
/// An address, and a size at which the slot there is read for the sake of a demand.
const READ_SIZE: u64 = 3 << KEY_BITS;

#[derive(Debug)]
pub(super) struct Demands {
    pub sets: Sets,
    /// The values that each register owes. The set is empty unless the register is `busy`.
    regs: [Set; 1 << u8::BITS],
    busy: RegSet,
    /// The demands on slots and constants.
    pub memory: Set,
}

impl Default for Demands {
    fn default() -> Self {
        Self {
            sets: Sets::default(),
            regs: [Set::EMPTY; _],
            busy: RegSet::EMPTY,
            memory: Set::EMPTY,
        }
    }
}

#[inline]
fn value_key(value: Value) -> u64 {
    value.index() as u64
}

#[inline]
fn value_of(key: u64) -> Value {
    Value::new((key % MAX_VALUES as u64) as u32)
}

#[inline]
fn memory_key(program: &Program, value: Value, address: u64) -> u64 {
    let kind = if program.facts(value).ty.traced { TRACED } else { UNTRACED };
    kind + (address << VALUE_BITS) + value_key(value)
}

#[inline]
fn memory_demand(key: u64) -> Demand {
    Demand { at: address::location(key >> VALUE_BITS), value: value_of(key) }
}

#[inline]
fn second_key(program: &Program, value: Value, address: u64) -> Option<u64> {
    (program.redefines || program.facts(value).renamed)
        .then(|| BY_VALUE + (value_key(value) << address::BITS) + address)
}

fn read_size_key(at: Location) -> u64 {
    READ_SIZE + (address::of(at) << VALUE_BITS)
}

impl Demands {
    pub fn reset(&mut self) {
        self.drain_registers(|_, _, _| {});
        self.memory = Set::EMPTY;
        self.sets.clear();
    }

    /// The registers that owe a value.
    #[inline]
    pub fn busy(&self) -> RegSet {
        self.busy
    }

    /// Takes away the values of each register, and passes them on.
    #[inline]
    pub fn drain_registers(&mut self, mut take: impl FnMut(&Sets, Reg, Set)) {
        core::mem::take(&mut self.busy).iter().for_each(|reg| {
            take(&self.sets, reg, core::mem::take(&mut self.regs[reg.index()]));
        });
    }

    /// Adds a set of values, which is not empty, to those that `reg` owes.
    #[inline]
    pub fn add_values(&mut self, reg: Reg, values: Set) {
        self.regs[reg.index()] = self.sets.union(self.regs[reg.index()], values);
        self.busy.insert(reg);
    }

    #[inline]
    pub fn add(&mut self, program: &Program, demand: Demand) {
        match demand.at {
            Location::Reg(reg) => self.add_to_register(reg, demand.value),
            _ if constant(demand) => {}
            at => self.add_to_memory(program, demand.value, address::of(at)),
        }
    }

    #[inline]
    pub fn add_to_register(&mut self, reg: Reg, value: Value) {
        self.add_values(reg, Set::of(value_key(value)));
    }

    pub fn add_to_memory(&mut self, program: &Program, value: Value, address: u64) {
        if let Some(memory) = self.sets.insert(self.memory, memory_key(program, value, address)) {
            let key = second_key(program, value, address);
            self.memory = key.map_or(memory, |key| self.sets.insert_new(memory, key));
        }
    }

    /// If `reg` owes nothing but perhaps `value`, makes it owe that value or nothing, as `owes`
    /// says, and returns true.
    #[inline]
    pub fn settle(&mut self, reg: Reg, value: Value, owes: bool) -> bool {
        let (values, only) = (&mut self.regs[reg.index()], Set::of(value_key(value)));
        let settles = (*values == Set::EMPTY) | (*values == only);
        if settles {
            *values = select_unpredictable(owes, only, Set::EMPTY);
            self.busy.assign(reg, owes);
        }
        settles
    }

    /// Removes the demand on `reg`, if it has exactly one.
    #[inline]
    pub fn take_only(&mut self, reg: Reg) -> Option<Value> {
        let value = value_of(self.regs[reg.index()].only()?);
        self.regs[reg.index()] = Set::EMPTY;
        self.busy.remove(reg);
        Some(value)
    }

    #[inline]
    pub fn contains(&self, program: &Program, demand: Demand) -> bool {
        match demand.at {
            Location::Reg(reg) => self.register_owes(self.regs[reg.index()], demand.value),
            _ => self.memory_owes(program, self.memory, demand),
        }
    }

    #[inline]
    pub fn register_owes(&self, values: Set, value: Value) -> bool {
        self.sets.contains(values, value_key(value))
    }

    pub fn memory_owes(&self, program: &Program, memory: Set, demand: Demand) -> bool {
        self.sets.contains(memory, memory_key(program, demand.value, address::of(demand.at)))
    }

    /// Removes `demand`, which is open.
    #[inline]
    pub fn remove(&mut self, program: &Program, demand: Demand) {
        if let Location::Reg(reg) = demand.at {
            let values = &mut self.regs[reg.index()];
            *values = self.sets.remove(*values, value_key(demand.value));
            if *values == Set::EMPTY {
                self.busy.remove(reg);
            }
        } else {
            let (value, address) = (demand.value, address::of(demand.at));
            self.memory = self.sets.remove(self.memory, memory_key(program, value, address));
            if let Some(key) = second_key(program, value, address) {
                self.memory = self.sets.remove(self.memory, key);
            }
        }
    }

    /// Lists the demands on `regs`.
    #[inline]
    pub fn list_in(&self, regs: RegSet, found: &mut Vec<Demand>) {
        if self.busy.intersects(regs) {
            (self.busy & regs).iter().for_each(|reg| self.list_register(reg, found));
        }
    }

    #[inline]
    fn list_register(&self, reg: Reg, found: &mut Vec<Demand>) {
        let push = |key| found.push(Demand { at: reg.into(), value: value_of(key) });
        self.sets.for_each(self.regs[reg.index()], push);
    }

    /// Lists the demands that a write of `size` bytes to `at` touches.
    #[inline]
    pub fn list_overlapping(
        &self,
        machine: &Machine,
        program: &Program,
        (at, size): (Location, u16),
        found: &mut Vec<Demand>,
    ) {
        match at {
            Location::Reg(reg) if !program.has_overlaps => self.list_register(reg, found),
            Location::Reg(reg) => self.list_in(machine.overlaps(reg), found),
            _ => self.list_overlapping_slots(machine, program, (at, size), found),
        }
    }

    /// Spill slots are aligned to their sizes, which are powers of two. So any slot that overlaps
    /// this one starts in the same aligned run of as many bytes as the larger of the two has. An
    /// argument slot with less alignment may start in the run before or the run after.
    fn list_overlapping_slots(
        &self,
        machine: &Machine,
        program: &Program,
        (at, size): (Location, u16),
        found: &mut Vec<Demand>,
    ) {
        let (start, run) = (address::of(at), u64::from(size.max(program.widest)));
        let mut search = |near: u64| {
            for &kind in &[UNTRACED, TRACED][..1 + usize::from(program.has_traced)] {
                let keys = self.sets.near(
                    self.memory,
                    kind + (near << VALUE_BITS),
                    VALUE_BITS + run.ilog2(),
                );
                self.sets.for_each(keys, |key| {
                    let demand = memory_demand(key);
                    let other = address::of(demand.at);
                    let end = other + u64::from(program.facts(demand.value).ty.size);
                    if other < start + u64::from(size) && start < end {
                        found.push(demand);
                    }
                });
            }
        };
        search(start);
        if machine.argument_align().is_some() && !matches!(at, Location::Slot(_)) {
            [start - run, start + run].into_iter().for_each(search);
        }
    }

    /// Notes that the slot `at`, which has a demand, is read as `size` bytes.
    pub fn add_read_size(&mut self, at: Location, size: u16) {
        let key = read_size_key(at) + u64::from(size);
        self.memory = self.sets.insert(self.memory, key).unwrap_or(self.memory);
    }

    /// The sizes at which the slot `at` is read. They are powers of two, so each is one bit.
    pub fn read_sizes(&self, at: Location) -> impl Iterator<Item = u16> + use<> {
        let mut sizes = 0;
        let keys = self.sets.near(self.memory, read_size_key(at), VALUE_BITS);
        self.sets.for_each(keys, |key| sizes |= key as u16);
        (0..u16::BITS).map(|bit| 1 << bit).filter(move |size| sizes & size != 0)
    }

    pub fn remove_read_sizes(&mut self, at: Location) {
        for size in self.read_sizes(at) {
            self.memory = self.sets.remove(self.memory, read_size_key(at) + u64::from(size));
        }
    }

    /// Lists the demands for `value`, which a phi or a copy defines unless `redefine` applies.
    #[inline]
    pub fn list_for(&self, value: Value, found: &mut Vec<Demand>) {
        let owing =
            self.busy.iter().filter(|reg| self.register_owes(self.regs[reg.index()], value));
        owing.for_each(|reg| found.push(Demand { at: reg.into(), value }));
        let first = BY_VALUE + (value_key(value) << address::BITS);
        let keys = self.sets.near(self.memory, first, address::BITS);
        self.sets.for_each(keys, |key| found.push(Demand { at: address::location(key), value }));
    }

    /// Lists the demands for traced values.
    pub fn list_traced(&self, program: &Program, found: &mut Vec<Demand>) {
        self.list_in(self.busy, found);
        found.retain(|demand| program.facts(demand.value).ty.traced);
        self.list_memory(TRACED, KEY_BITS, found);
    }

    /// Lists the demands on outgoing argument slots.
    pub fn list_outgoing(&self, found: &mut Vec<Demand>) {
        for kind in [UNTRACED, TRACED] {
            let first = kind + (address::of(Location::Out(0)) << VALUE_BITS);
            self.list_memory(first, VALUE_BITS + address::AREA_BITS, found);
        }
    }

    pub fn list_all(&self, found: &mut Vec<Demand>) {
        self.list_in(self.busy, found);
        self.list_memory(UNTRACED, KEY_BITS + 1, found);
    }

    fn list_memory(&self, first: u64, bits: u32, found: &mut Vec<Demand>) {
        let keys = self.sets.near(self.memory, first, bits);
        self.sets.for_each(keys, |key| found.push(memory_demand(key)));
    }
}

/// `#vN` holds `vN`, always. Lowering has seen to it that `vN` is a constant.
#[inline]
fn constant(demand: Demand) -> bool {
    demand.at == Location::Constant(demand.value)
}
