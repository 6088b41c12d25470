//! What each byte of a register or slot is known to hold, as a plain set of facts.

use crate::toy::Toy;
use regproof_lir::*;
use std::collections::BTreeSet;

/// A byte of a value, or with a class, the extension of that byte in it.
pub type Content = (Value, u16, Option<Class>);

/// Bytes of values that are assigned at once: each first one gets the second, or becomes undefined.
pub type Renaming = Vec<((Value, u16), Option<(Value, u16)>)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Byte {
    /// Stands for every byte at once: the content is undefined.
    Any,
    Unit(Reg, u16),
    Frame(u32),
    Constant(Value, u16),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bytes(pub BTreeSet<(Byte, Content)>);

/// The machine, in one byte order.
#[derive(Clone, Copy)]
pub struct Hardware<'a> {
    pub toy: &'a Toy,
    pub is_big_endian: bool,
}

impl Hardware<'_> {
    pub fn unit(self, unit: Reg) -> impl Iterator<Item = Byte> {
        (0..self.toy.machine.unit_size(unit)).map(move |at| Byte::Unit(unit, at))
    }

    /// A whole register, or `size` bytes of anything else, from the least significant on.
    pub fn row(self, at: Location, size: u16) -> Vec<Byte> {
        let order = |byte| u32::from(if self.is_big_endian { size - 1 - byte } else { byte });
        match at {
            Location::Reg(reg) => {
                self.toy.machine.units(reg).flat_map(|it| self.unit(it)).collect()
            }
            Location::Slot(offset) => (0..size).map(|it| Byte::Frame(offset + order(it))).collect(),
            Location::Constant(value) => (0..size).map(|it| Byte::Constant(value, it)).collect(),
            _ => Vec::new(),
        }
    }

    fn rest(self, at: Location) -> Vec<Byte> {
        let units = at.reg().map_or(RegSet::EMPTY, |reg| self.toy.machine.rest_units(reg));
        units.iter().flat_map(|unit| self.unit(unit)).collect()
    }
}

impl Bytes {
    pub fn contents(&self, byte: Byte) -> Vec<Content> {
        let from = self.0.range((byte, (Value::new(0), 0, None))..);
        from.take_while(|fact| fact.0 == byte).map(|fact| fact.1).collect()
    }

    pub fn set(&mut self, byte: Byte, contents: impl IntoIterator<Item = Content>) {
        self.contents(byte).into_iter().for_each(|content| _ = self.0.remove(&(byte, content)));
        self.0.extend(contents.into_iter().map(|content| (byte, content)));
    }

    fn has(&self, &(byte, content): &(Byte, Content)) -> bool {
        self.0.contains(&(byte, content))
            || self.0.contains(&(Byte::Any, (content.0, content.1, None)))
    }

    /// What holds on both of two paths.
    pub fn meet(&self, other: &Self) -> Self {
        Self(self.0.union(&other.0).filter(|it| self.has(it) && other.has(it)).copied().collect())
    }

    pub fn holds(&self, hardware: Hardware<'_>, value: Value, at: Location) -> bool {
        let (machine, ty) = (&hardware.toy.machine, hardware.toy.types[value.index()]);
        let size = machine.type_size(ty);
        hardware.row(at, size).into_iter().zip(0..).all(|(byte, number)| {
            if number < size {
                return self.has(&(byte, (value, number, None)));
            }
            machine.ignores_upper_bits()
                || self.has(&(byte, (value, size - 1, Some(machine.type_class(ty)))))
        })
    }

    /// Writes `contents`, one list for each byte. Only if `may_keep` does the class's `keeps` apply.
    pub fn write(
        &mut self,
        hardware: Hardware<'_>,
        at: Location,
        contents: &[Vec<Content>],
        may_keep: bool,
    ) {
        let (machine, size) = (&hardware.toy.machine, contents.len());
        let class = at.reg().map(|reg| machine.reg_class(reg));
        let keeps =
            may_keep && class.is_some_and(|class| machine.rest(class, size as u16) == Rest::Kept);
        let top = contents[size - 1].iter().filter(|it| it.2.is_none() || it.2 == class);
        let extension: Vec<Content> = top.map(|&(value, byte, _)| (value, byte, class)).collect();
        for (number, byte) in hardware.row(at, size as u16).into_iter().enumerate() {
            match contents.get(number) {
                Some(contents) => self.set(byte, contents.iter().copied()),
                None if !machine.ignores_upper_bits() => self.set(byte, extension.iter().copied()),
                None if keeps => {}
                None => self.set(byte, []),
            }
        }
        if !(keeps && machine.has_ordered_parts()) {
            hardware.rest(at).into_iter().for_each(|byte| self.set(byte, []));
        }
    }

    pub fn read(&self, hardware: Hardware<'_>, at: Location, size: u16) -> Vec<Vec<Content>> {
        hardware.row(at, size)[..size.into()].iter().map(|&byte| self.contents(byte)).collect()
    }

    pub fn rename(&mut self, pairs: &Renaming) {
        let old = self.0.clone();
        self.0.retain(|(_, it)| pairs.iter().all(|pair| pair.0 != (it.0, it.1)));
        for &((value, byte), from) in pairs {
            let facts = old.iter().filter(|(_, it)| Some((it.0, it.1)) == from);
            self.0.extend(facts.map(|&(at, it)| (at, (value, byte, it.2))));
            self.0.extend(from.is_none().then_some((Byte::Any, (value, byte, None))));
        }
    }
}
