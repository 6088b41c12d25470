//! Finding what names and numbers stand for, in constant time.

use super::quoting::unquote;
use crate::{Clobber, Machine, Set, Type};
use alloc::{boxed::Box, collections::BTreeMap, vec, vec::Vec};

/// A machine's names.
#[derive(Debug)]
pub(super) struct Dictionary {
    pub types: Table<Type>,
    /// Registers and sets, which share their names.
    pub regs: Table<Clobber>,
    /// A set, and the one that it stands for in a policy or a list of live registers.
    migrated: Option<(Set, Set)>,
    /// Whether a register or a set called `undefined` or `unread` hides that policy, as it does
    /// unless the file is headed `lir 2`.
    pub names_hide_policies: bool,
}

impl Dictionary {
    pub fn new(machine: &Machine) -> Self {
        let regs = machine.regs().map(|reg| (machine.reg_name(reg), reg.into()));
        let sets = machine.sets().map(|set| (machine.set_name(set), set.into()));
        Self {
            types: Table::new(machine.types().map(|ty| (machine.type_name(ty), ty)).collect()),
            regs: Table::new(regs.chain(sets).collect()),
            migrated: None,
            names_hide_policies: false,
        }
    }

    /// The names of a machine that a file defines, if the file may be of version 1.
    pub fn hiding_policies(machine: &Machine) -> Self {
        Self { names_hide_policies: true, ..Self::new(machine) }
    }

    /// The names of a built-in machine in a file that may be of version 1. In that version,
    /// `volatile` on `aarch64` has all of q8 to q15, where it now has their upper halves. That is the
    /// same to a value in those registers, unless the set is its policy or lists it as live.
    pub fn of_version_1(builtin: &Machine) -> Self {
        let migrated = builtin.set_named("volatile").zip(builtin.set_named("caller_saved"));
        Self { migrated, ..Self::new(builtin) }
    }

    /// What `set` stands for where it lists the registers that values may be in.
    pub fn holders(&self, set: Set) -> Set {
        self.migrated.filter(|&(old, _)| old == set).map_or(set, |(_, new)| new)
    }
}

/// A hash table that is filled once. It is probed linearly, and never more than a quarter full.
#[derive(Debug)]
pub(super) struct Table<T>(Vec<Option<(Box<str>, T)>>);

impl<T: Copy> Table<T> {
    fn new(entries: Vec<(&str, T)>) -> Self {
        let mut table = Self(vec![None; (entries.len() * 4).next_power_of_two()]);
        for (name, item) in entries {
            let bucket = table.bucket(name);
            table.0[bucket] = Some((name.into(), item));
        }
        table
    }

    /// Looks up a name as the text spells it.
    #[inline]
    pub fn get(&self, spelled: &str) -> Option<T> {
        if spelled.starts_with('"') { self.get_quoted(spelled) } else { self.find(spelled) }
    }

    #[cold]
    fn get_quoted(&self, spelled: &str) -> Option<T> {
        self.find(&unquote(spelled))
    }

    #[inline]
    fn find(&self, name: &str) -> Option<T> {
        self.0[self.bucket(name)].as_ref().map(|&(_, item)| item)
    }

    /// The bucket that holds `name`, or else the empty one where it belongs.
    #[inline]
    fn bucket(&self, name: &str) -> usize {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = name.bytes().fold(0, |h, b| (h ^ u64::from(b)).wrapping_mul(GOLDEN_RATIO));
        let mask = self.0.len() - 1;
        let mut bucket = (hash >> 40) as usize & mask;
        while self.0[bucket].as_ref().is_some_and(|(held, _)| !held.bytes().eq(name.bytes())) {
            bucket = (bucket + 1) & mask;
        }
        bucket
    }
}

/// The index of each `vN`, or of each `bN`. Memory does not depend on how large the numbers are.
pub(super) struct Numbering {
    /// For each small number, one more than its index, or 0.
    small: Vec<u32>,
    small_limit: usize,
    large: BTreeMap<u32, u32>,
}

impl Numbering {
    /// For a function of `bytes` bytes of text.
    pub fn new(bytes: usize) -> Self {
        Self { small: Vec::new(), small_limit: bytes / 4, large: BTreeMap::new() }
    }

    #[inline]
    pub fn get(&self, number: u32) -> Option<u32> {
        match self.small.get(number as usize) {
            Some(entry) => entry.checked_sub(1),
            None => self.large.get(&number).copied(),
        }
    }

    #[inline]
    pub fn insert(&mut self, number: u32, index: u32) {
        let at = number as usize;
        if at >= self.small_limit {
            self.large.insert(number, index);
            return;
        }
        if at >= self.small.len() {
            self.small.resize((2 * at + 64).min(self.small_limit), 0);
        }
        self.small[at] = index + 1;
    }
}
