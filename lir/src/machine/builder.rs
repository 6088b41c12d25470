//! Describing a machine, one checked declaration at a time.

use super::{ByteOrder, ClassInfo, Machine, RegInfo, RegKind, Trace, TypeInfo};
use crate::{Class, Reg, RegSet, Set, Type};
use alloc::{string::String, vec::Vec};
use core::fmt;

const MAX_REGS: usize = 256;
const MAX_CLASSES: usize = 64;
const MAX_TYPES: usize = 4096;
const MAX_SETS: usize = 16384;
const MAX_SIZE: u32 = 4096;

/// Why a declaration was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineError(pub(crate) String);

impl fmt::Display for MachineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl core::error::Error for MachineError {}

macro_rules! require {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::MachineError(alloc::format!($($message)+)));
        }
    };
}
pub(super) use require;

/// Builds a [`Machine`]. A refused declaration changes nothing.
///
/// ```
/// use regproof_lir::{MachineBuilder, RegKind};
/// let mut builder = MachineBuilder::new("toy");
/// let int = builder.class("int", 8)?;
/// builder.reg(int, "r0", RegKind::Volatile)?;
/// builder.reg(int, "r1", RegKind::Saved)?;
/// assert_eq!(builder.finish().allocatable(int).len(), 2);
/// # Ok::<(), regproof_lir::MachineError>(())
/// ```
#[derive(Clone, Debug)]
pub struct MachineBuilder {
    pub(super) machine: Machine,
    /// For each register, itself and all that it contains, directly or not.
    pub(super) contents: Vec<RegSet>,
}

/// Goes on from a finished machine, such as a built-in one. What it has keeps its indices.
impl From<Machine> for MachineBuilder {
    fn from(machine: Machine) -> Self {
        Self { contents: machine.regs().map(|reg| machine.contents(reg)).collect(), machine }
    }
}

impl MachineBuilder {
    /// Starts a machine with no classes. A name, here as in every declaration, may be any text.
    pub fn new(name: &str) -> Self {
        let machine = Machine {
            name: name.into(),
            classes: Vec::new(),
            regs: Vec::new(),
            types: Vec::new(),
            sets: Vec::new(),
            stack_moves: Vec::new(),
            by_kind: Default::default(),
            overlapping: RegSet::EMPTY,
            memory: Default::default(),
            abilities: Default::default(),
            has_builtin_abilities: Default::default(),
            #[cfg(feature = "text")]
            has_unusual_names: false,
        };
        let mut builder = Self { machine, contents: Vec::new() };
        builder.note_name(name, false);
        builder
    }

    /// The machine so far.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// The finished machine.
    pub fn finish(self) -> Machine {
        self.machine
    }

    /// Adds a class of registers of `size` bytes, and the type of the same name.
    /// A class that no value uses may have size 0.
    pub fn class(&mut self, name: &str, size: u32) -> Result<Class, MachineError> {
        let count = self.machine.classes.len();
        require!(count < MAX_CLASSES, "a machine has at most {MAX_CLASSES} classes");
        let size = if size == 0 { 0 } else { checked_size(size)? };
        let class = Class::new(count as u8);
        let ty = self.push_type(name, class, size, None)?;
        let (allocatable, widths) = (RegSet::EMPTY, Vec::new());
        self.machine.classes.push(ClassInfo { ty, allocatable, widths, movable: true });
        self.update_move_sizes(class);
        Ok(class)
    }

    /// Adds a register. Earlier ones are preferred.
    pub fn reg(&mut self, class: Class, name: &str, kind: RegKind) -> Result<Reg, MachineError> {
        self.known_class(class)?;
        self.fresh_reg_or_set_name(name)?;
        let machine = &mut self.machine;
        require!(machine.regs.len() < MAX_REGS, "a machine has at most {MAX_REGS} registers");
        let reg = Reg::new(machine.regs.len() as u8);
        let overlaps = RegSet::of(reg);
        machine.regs.push(RegInfo { name: name.into(), class, kind, parts: Vec::new(), overlaps });
        machine.by_kind[kind as usize].insert(reg);
        if is_allocatable(kind) {
            machine.classes[class.index()].allocatable.insert(reg);
        }
        self.contents.push(overlaps);
        self.note_name(name, true);
        Ok(reg)
    }

    /// Adds a type of `size` bytes, or else of its class's size.
    pub fn ty(
        &mut self,
        name: &str,
        class: Class,
        size: Option<u32>,
        trace: Option<Trace>,
    ) -> Result<Type, MachineError> {
        self.known_class(class)?;
        let size = size.map_or(Ok(self.machine.class_size(class)), |s| self.fitting(class, s))?;
        let ty = self.push_type(name, class, size, trace)?;
        self.update_move_sizes(class);
        Ok(ty)
    }

    /// Names a set of registers, for clobbers and policies.
    pub fn set(&mut self, name: &str, regs: &[Reg]) -> Result<Set, MachineError> {
        self.fresh_reg_or_set_name(name)?;
        self.known_regs(regs)?;
        let count = self.machine.sets.len();
        require!(count < MAX_SETS, "a machine has at most {MAX_SETS} sets");
        self.machine.sets.push((name.into(), regs.into(), regs.iter().copied().collect()));
        self.note_name(name, true);
        Ok(Set::new(count as u16))
    }

    /// Allows moves of `class` that are only `size` bytes wide.
    pub fn width(&mut self, class: Class, size: u32) -> Result<(), MachineError> {
        self.known_class(class)?;
        let size = self.fitting(class, size)?;
        add_once(&mut self.machine.classes[class.index()].widths, size);
        self.update_move_sizes(class);
        Ok(())
    }

    /// Allows moves of `size` bytes from memory to memory.
    pub fn stack_move(&mut self, size: u32) -> Result<(), MachineError> {
        add_once(&mut self.machine.stack_moves, checked_size(size)?);
        Ok(())
    }

    /// Declares the byte order, or with `None` withdraws it. Unless it is little-endian, a slot
    /// must be read at the size that it was written.
    pub fn byte_order(&mut self, order: impl Into<Option<ByteOrder>>) {
        self.machine.memory.byte_order = order.into();
    }

    /// Declares whether instructions [ignore the bits](Machine::ignores_upper_bits) above a narrow
    /// value in its register. Unless they do, a slot must not be read wider than it was written.
    pub fn ignore_upper_bits(&mut self, ignored: bool) {
        self.machine.memory.ignores_upper_bits = ignored;
    }

    /// Declares that no argument slot needs to be aligned to more than `bytes`. With `None`, as by
    /// default, each is aligned to its size.
    pub fn argument_align(&mut self, bytes: impl Into<Option<u32>>) -> Result<(), MachineError> {
        self.machine.memory.argument_align = bytes.into().map(checked_size).transpose()?;
        Ok(())
    }

    /// Declares that [every callee may use](Machine::home_space) the first `bytes` of the outgoing
    /// argument area.
    pub fn home_space(&mut self, bytes: u16) {
        self.machine.memory.home_space = bytes;
    }

    /// Declares that `whole` contains `parts`. Two registers overlap if one contains the other,
    /// or both contain a third, directly or not.
    pub fn overlap(&mut self, whole: Reg, parts: &[Reg]) -> Result<(), MachineError> {
        self.known_regs(&[whole])?;
        self.known_regs(parts)?;
        let machine = &mut self.machine;
        let mut added = RegSet::EMPTY;
        for &part in parts {
            let (outer, inner) = (machine.reg_name(whole), machine.reg_name(part));
            let contents = self.contents[part.index()];
            require!(!contents.contains(whole), "`{outer}` would contain itself through `{inner}`");
            let (a, b) = (machine.reg_kind(whole), machine.reg_kind(part));
            require!(
                a == b || is_allocatable(a) && is_allocatable(b),
                "`{outer}` and `{inner}` overlap, so both must be allocatable, scratch or reserved"
            );
            added |= contents;
        }
        machine.abilities.layout = None;
        parts.iter().for_each(|&part| add_once(&mut machine.regs[whole.index()].parts, part));
        let containers: RegSet =
            machine.regs().filter(|reg| self.contents[reg.index()].contains(whole)).collect();
        let sharers: RegSet =
            machine.regs().filter(|reg| self.contents[reg.index()].intersects(added)).collect();
        containers.iter().for_each(|reg| self.contents[reg.index()] |= added);
        for (these, those) in [(containers, sharers), (sharers, containers)] {
            for reg in these.iter() {
                machine.regs[reg.index()].overlaps |= those;
                if machine.overlaps(reg).len() > 1 {
                    machine.overlapping.insert(reg);
                }
            }
        }
        Ok(())
    }

    fn push_type(
        &mut self,
        name: &str,
        class: Class,
        size: u16,
        trace: Option<Trace>,
    ) -> Result<Type, MachineError> {
        require!(self.machine.type_named(name).is_none(), "type `{name}` is declared twice");
        let count = self.machine.types.len();
        require!(count < MAX_TYPES, "a machine has at most {MAX_TYPES} types");
        self.machine.types.push(TypeInfo {
            name: name.into(),
            class,
            size,
            move_size: size,
            trace,
        });
        self.note_name(name, false);
        Ok(Type::new(count as u16))
    }

    /// Tells the printer if `name` may need quotes. One that `can_be_operand` must also not look like
    /// a value or a keyword, as the type `v128` may.
    #[cfg_attr(not(feature = "text"), expect(unused_variables))]
    fn note_name(&mut self, name: &str, can_be_operand: bool) {
        #[cfg(feature = "text")]
        if !crate::spelling::is_bare(name) || can_be_operand && !crate::spelling::is_ordinary(name)
        {
            self.machine.has_unusual_names = true;
        }
    }

    fn update_move_sizes(&mut self, class: Class) {
        let full = self.machine.class_size(class);
        let widths = &self.machine.classes[class.index()].widths;
        for ty in self.machine.types.iter_mut().filter(|ty| ty.class == class) {
            ty.move_size = widths.iter().copied().filter(|&w| w >= ty.size).min().unwrap_or(full);
        }
    }

    pub(super) fn fitting(&self, class: Class, size: u32) -> Result<u16, MachineError> {
        let size = checked_size(size)?;
        let (name, full) = (self.machine.class_name(class), self.machine.class_size(class));
        require!(size <= full, "size {size} is more than the {full} bytes of class `{name}`");
        Ok(size)
    }

    fn fresh_reg_or_set_name(&self, name: &str) -> Result<(), MachineError> {
        require!(
            self.machine.reg_named(name).is_none() && self.machine.set_named(name).is_none(),
            "`{name}` already names a register or a set"
        );
        Ok(())
    }

    pub(super) fn known_class(&self, class: Class) -> Result<(), MachineError> {
        require!(class.index() < self.machine.classes.len(), "{class:?} is not of this machine");
        Ok(())
    }

    fn known_regs(&self, regs: &[Reg]) -> Result<(), MachineError> {
        for reg in regs {
            require!(reg.index() < self.machine.regs.len(), "{reg:?} is not of this machine");
        }
        Ok(())
    }
}

fn is_allocatable(kind: RegKind) -> bool {
    matches!(kind, RegKind::Volatile | RegKind::Saved)
}

pub(super) fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

pub(super) fn checked_size(size: u32) -> Result<u16, MachineError> {
    require!(
        size.is_power_of_two() && size <= MAX_SIZE,
        "size {size} is not a power of two up to {MAX_SIZE}"
    );
    Ok(size as u16)
}
