//! A target's registers and types.

mod abilities;
mod builder;
mod layout;
mod memory;

pub use abilities::Rest;
pub use builder::{MachineBuilder, MachineError};
pub use memory::ByteOrder;

use crate::{Class, Reg, RegSet, Set, Type};
use alloc::{string::String, vec::Vec};

/// What an allocator may do with a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RegKind {
    /// Allocatable, and free to write.
    Volatile,
    /// Allocatable, but the first write costs a save and a restore.
    Saved,
    /// Only moves may name it, and every instruction destroys it.
    Scratch,
    /// Never holds a value.
    Reserved,
}

/// How a moving collector treats the values of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Trace {
    /// A pointer to the start of an object.
    Gc,
    /// A pointer into an object, which keeps it alive and moves with it.
    Interior,
    /// A tagged value that may or may not be a pointer.
    Boxed,
}

#[derive(Clone, Debug, PartialEq)]
struct ClassInfo {
    ty: Type,
    allocatable: RegSet,
    widths: Vec<u16>,
    movable: bool,
}

/// A note on where a machine came from, which makes no two machines differ.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin(pub bool);

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq)]
struct RegInfo {
    name: String,
    class: Class,
    kind: RegKind,
    parts: Vec<Reg>,
    overlaps: RegSet,
}

#[derive(Clone, Debug, PartialEq)]
struct TypeInfo {
    name: String,
    class: Class,
    size: u16,
    move_size: u16,
    trace: Option<Trace>,
}

/// A target's register classes, types and register sets. [`MachineBuilder`] makes one.
///
/// Methods panic on an index that belongs to no item of this machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    name: String,
    classes: Vec<ClassInfo>,
    regs: Vec<RegInfo>,
    types: Vec<TypeInfo>,
    sets: Vec<(String, Vec<Reg>, RegSet)>,
    stack_moves: Vec<u16>,
    by_kind: [RegSet; 4],
    overlapping: RegSet,
    memory: memory::Memory,
    pub(crate) abilities: abilities::Abilities,
    /// Whether the abilities are those of a built-in machine. Its user has not asked for them, so a
    /// file leaves them out unless it needs them, and stays in version 1.
    pub(crate) has_builtin_abilities: Origin,
    /// Whether a name of the machine may need quotes in text. Most machines spare the printer that test.
    #[cfg(feature = "text")]
    pub(crate) has_unusual_names: bool,
}

impl Machine {
    /// The machine's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The classes, in order of declaration.
    pub fn classes(&self) -> impl ExactSizeIterator<Item = Class> + use<> {
        (0..self.classes.len()).map(|i| Class::new(i as u8))
    }

    /// The type that has the name and the size of `class`.
    #[inline]
    pub fn class_type(&self, class: Class) -> Type {
        self.classes[class.index()].ty
    }

    /// The name of `class`.
    pub fn class_name(&self, class: Class) -> &str {
        self.type_name(self.class_type(class))
    }

    /// How many bytes a register of `class` holds.
    #[inline]
    pub fn class_size(&self, class: Class) -> u16 {
        self.type_size(self.class_type(class))
    }

    /// The volatile and saved registers of `class`.
    #[inline]
    pub fn allocatable(&self, class: Class) -> RegSet {
        self.classes[class.index()].allocatable
    }

    /// The sizes, besides its own, that moves of `class` may have.
    pub fn widths(&self, class: Class) -> &[u16] {
        &self.classes[class.index()].widths
    }

    /// The sizes that a move from memory to memory may have.
    pub fn stack_moves(&self) -> &[u16] {
        &self.stack_moves
    }

    /// The registers of every class, in order of declaration, which is the order of preference.
    pub fn regs(&self) -> impl ExactSizeIterator<Item = Reg> + use<> {
        (0..self.regs.len()).map(|i| Reg::new(i as u8))
    }

    /// The registers of one kind.
    #[inline]
    pub fn regs_of_kind(&self, kind: RegKind) -> RegSet {
        self.by_kind[kind as usize]
    }

    /// The register called `name`.
    pub fn reg_named(&self, name: &str) -> Option<Reg> {
        self.regs().find(|&reg| self.reg_name(reg) == name)
    }

    /// The name of `reg`.
    pub fn reg_name(&self, reg: Reg) -> &str {
        &self.regs[reg.index()].name
    }

    /// The class of `reg`.
    #[inline]
    pub fn reg_class(&self, reg: Reg) -> Class {
        self.regs[reg.index()].class
    }

    /// The kind of `reg`.
    #[inline]
    pub fn reg_kind(&self, reg: Reg) -> RegKind {
        self.regs[reg.index()].kind
    }

    /// The registers that `reg` was declared to contain.
    pub fn parts(&self, reg: Reg) -> &[Reg] {
        &self.regs[reg.index()].parts
    }

    /// The registers that `reg` contains, directly or not, itself included.
    pub fn contents(&self, reg: Reg) -> RegSet {
        let (mut contents, mut pending) = (RegSet::EMPTY, RegSet::of(reg));
        while let Some(next) = pending.first() {
            contents.insert(next);
            pending = (pending | self.parts(next).iter().copied().collect::<RegSet>()) - contents;
        }
        contents
    }

    /// The registers that contain `reg`, directly or not, itself included.
    pub fn containers(&self, reg: Reg) -> RegSet {
        self.overlaps(reg).iter().filter(|&whole| self.contents(whole).contains(reg)).collect()
    }

    /// The allocatable register of `class` that is inside `whole`, from byte `offset` on.
    pub fn subregister(&self, whole: Reg, offset: u16, class: Class) -> Option<Reg> {
        let (mut units, mut passed) = (self.units(whole), 0);
        while passed < offset {
            passed += self.unit_size(units.next()?);
        }
        let first = units.next().filter(|_| passed == offset && self.has_ordered_parts())?;
        let is_inside = offset + self.class_size(class) <= self.class_size(self.reg_class(whole));
        let candidates = self.overlaps(whole) & self.allocatable(class);
        candidates
            .iter()
            .find(|&reg| is_inside && reg != whole && self.units(reg).next() == Some(first))
    }

    /// The registers that share bytes with `reg`, itself included.
    #[inline]
    pub fn overlaps(&self, reg: Reg) -> RegSet {
        self.regs[reg.index()].overlaps
    }

    /// The registers that writing all of `regs` destroys, those included.
    #[inline]
    pub fn overlaps_of(&self, regs: RegSet) -> RegSet {
        if regs.intersects(self.overlapping) { self.widen(regs) } else { regs }
    }

    #[inline(never)]
    fn widen(&self, regs: RegSet) -> RegSet {
        (regs & self.overlapping).iter().fold(regs, |all, reg| all | self.overlaps(reg))
    }

    /// The registers that overlap another.
    #[inline]
    pub fn overlapping(&self) -> RegSet {
        self.overlapping
    }

    /// The types, classes included, in order of declaration.
    pub fn types(&self) -> impl ExactSizeIterator<Item = Type> + use<> {
        (0..self.types.len()).map(|i| Type::new(i as u16))
    }

    /// The type called `name`.
    pub fn type_named(&self, name: &str) -> Option<Type> {
        self.types().find(|&ty| self.type_name(ty) == name)
    }

    /// The name of `ty`.
    pub fn type_name(&self, ty: Type) -> &str {
        &self.types[ty.index()].name
    }

    /// The class whose registers hold values of `ty`.
    #[inline]
    pub fn type_class(&self, ty: Type) -> Class {
        self.types[ty.index()].class
    }

    /// How many bytes a value of `ty` takes.
    #[inline]
    pub fn type_size(&self, ty: Type) -> u16 {
        self.types[ty.index()].size
    }

    /// The size of the narrowest move that carries a value of `ty` to or from a register.
    #[inline]
    pub fn move_size(&self, ty: Type) -> u16 {
        self.types[ty.index()].move_size
    }

    /// How the collector treats values of `ty`, if it traces them.
    #[inline]
    pub fn trace(&self, ty: Type) -> Option<Trace> {
        self.types[ty.index()].trace
    }

    /// The named sets, in order of declaration.
    pub fn sets(&self) -> impl ExactSizeIterator<Item = Set> + use<> {
        (0..self.sets.len()).map(|i| Set::new(i as u16))
    }

    /// The set called `name`.
    pub fn set_named(&self, name: &str) -> Option<Set> {
        self.sets().find(|&set| self.set_name(set) == name)
    }

    /// The name of `set`.
    pub fn set_name(&self, set: Set) -> &str {
        &self.sets[set.index()].0
    }

    /// The registers of `set`, as they were listed.
    pub fn set_members(&self, set: Set) -> &[Reg] {
        &self.sets[set.index()].1
    }

    /// The registers of `set`.
    #[inline]
    pub fn set_regs(&self, set: Set) -> RegSet {
        self.sets[set.index()].2
    }
}
