//! How the form refers to registers, types, sets and values.

use crate::error::{Error, Read};
use regproof_lir::{Body, Class, Function, Machine, Reg, RegSet, Set, Type, Value};
use std::borrow::Cow;

/// A name, which is borrowed while it is written.
pub(crate) type Name<'a> = Cow<'a, str>;

pub(crate) fn lacks(machine: &Machine, what: &str, name: &str) -> Error {
    Error::new(format_args!("machine {:?} has no {what} {name:?}", machine.name()))
}

pub(crate) fn reg(machine: &Machine, name: &str) -> Read<Reg> {
    machine.reg_named(name).ok_or_else(|| lacks(machine, "register", name))
}

pub(crate) fn regs<C: FromIterator<Reg>>(machine: &Machine, names: &[Name<'_>]) -> Read<C> {
    names.iter().map(|name| reg(machine, name)).collect()
}

pub(crate) fn set(machine: &Machine, name: &str) -> Read<Set> {
    machine.set_named(name).ok_or_else(|| lacks(machine, "set", name))
}

pub(crate) fn ty(machine: &Machine, name: &str) -> Read<Type> {
    machine.type_named(name).ok_or_else(|| lacks(machine, "type", name))
}

pub(crate) fn class(machine: &Machine, name: &str) -> Read<Class> {
    let found = machine.classes().find(|&class| machine.class_name(class) == name);
    found.ok_or_else(|| lacks(machine, "class", name))
}

/// A wrong allocation may name a register that the machine lacks. Reading then refuses the name.
pub(crate) fn reg_name(machine: &Machine, reg: Reg) -> Name<'_> {
    let is_known = reg.index() < machine.regs().len();
    if is_known { machine.reg_name(reg).into() } else { format!("<{reg:?}>").into() }
}

pub(crate) fn reg_names(machine: &Machine, regs: RegSet) -> Vec<Name<'_>> {
    regs.iter().map(|reg| reg_name(machine, reg)).collect()
}

/// `position`, if it is that of one of `count` things.
pub(crate) fn position(position: u32, count: usize, what: &str) -> Read<u32> {
    let missing = || Error::new(format_args!("there is no {what} {position}: there are {count}"));
    Some(position).filter(|&it| (it as usize) < count).ok_or_else(missing)
}

/// A function, and the positions of its values in the form. Those go in the order of their numbers
/// in the text, so that where the numbers have no gaps, `v7` is value 7.
pub(crate) struct Scope<'a> {
    pub machine: &'a Machine,
    pub body: &'a Body,
    /// The value at each position.
    pub values: Vec<Value>,
    positions: Vec<u32>,
}

impl<'a> Scope<'a> {
    pub fn new(machine: &'a Machine, body: &'a Body) -> Self {
        let mut values: Vec<Value> = (0..body.num_values() as u32).map(Value::new).collect();
        values.sort_by_key(|&value| body.value_number(value));
        Self::in_order(machine, body, values)
    }

    pub fn in_order(machine: &'a Machine, body: &'a Body, values: Vec<Value>) -> Self {
        let mut positions = vec![0; values.len()];
        (0..).zip(&values).for_each(|(position, value)| positions[value.index()] = position);
        Self { machine, body, values, positions }
    }

    pub fn position(&self, value: Value) -> u32 {
        self.positions.get(value.index()).copied().unwrap_or(value.index() as u32)
    }

    pub fn value(&self, at: u32) -> Read<Value> {
        position(at, self.values.len(), "value").map(|at| self.values[at as usize])
    }
}
