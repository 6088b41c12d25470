//! A machine, a function and its allocation, in flat arrays. The fields mean what those of
//! `regproof_lir` do.

use super::mask::{EMPTY, Mask, REGS};
use crate::array::Array;
pub use regproof_lir::PolicyKind as Policy;

/// In place of an index: there is none.
pub const NONE: u32 = u32::MAX;

/// The items `start..end` of an array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn len(self) -> u32 {
        self.end.strict_sub(self.start)
    }

    /// The index of the item that is `offset` past its first.
    #[inline(always)]
    pub fn at(self, offset: u32) -> u32 {
        self.start.strict_add(offset)
    }
}

/// A set of powers of two, as their sum.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    pub sum: u32,
}

impl Sizes {
    #[inline]
    pub fn has(self, size: u32) -> bool {
        self.sum & size != 0 && size.is_power_of_two()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Class {
    pub size: u32,
    /// Its own size, and its widths.
    pub moves: Sizes,
    pub zeroes: Sizes,
    pub keeps: Sizes,
    pub has_allocatable: bool,
    pub has_zero: bool,
    pub is_movable: bool,
    pub exchanges: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Type {
    pub number: u32,
    pub class: u32,
    pub size: u32,
    pub move_size: u32,
    pub traced: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Reg {
    pub class: u32,
    /// The same if it is allocatable, and otherwise `NONE`.
    pub allocatable_in: u32,
    pub is_scratch: bool,
    pub is_zero: bool,
    /// How many bytes the unit of this name has.
    pub unit_size: u32,
    /// Its units from low to high, in `Machine::units`.
    pub row: Span,
    /// The same as a set.
    pub units: Mask,
    /// The other units that a write reaches.
    pub rest: Mask,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Set {
    pub regs: Mask,
    /// In `Machine::members`.
    pub listed: Span,
}

#[derive(Debug, Default)]
pub struct Machine {
    pub classes: Array<Class>,
    pub types: Array<Type>,
    pub regs: Array<Reg>,
    pub units: Array<u32>,
    pub sets: Array<Set>,
    pub members: Array<u8>,
    pub all: Mask,
    pub allocatable: Mask,
    pub saved: Mask,
    pub scratch: Mask,
    /// For each class, for each class: the sizes of moves between them.
    pub cross_moves: Array<Sizes>,
    pub stack_moves: Sizes,
    pub constant_stores: Sizes,
    pub constant_operands: bool,
    pub has_ordered_parts: bool,
    pub is_big_endian: bool,
    pub upper_bits_matter: bool,
    /// The most alignment that a slot needs.
    pub slot_align: u32,
    pub aligned_operands: bool,
    pub argument_align: u32,
    pub home_space: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Area {
    #[default]
    Nowhere,
    Reg,
    Slot,
    Arg,
    Out,
    Constant,
    Remake,
    Unknown,
}

/// A location. The index is of a register, a byte, a value or a remake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub area: Area,
    pub index: u32,
}

pub const NOWHERE: Place = Place { area: Area::Nowhere, index: 0 };

#[inline]
pub fn place(area: Area, index: u32) -> Place {
    Place { area, index }
}

impl Place {
    #[inline]
    pub fn is_memory(self) -> bool {
        self.area == Area::Slot || self.area == Area::Arg || self.area == Area::Out
    }

    #[inline]
    pub fn is_storage(self) -> bool {
        self.area == Area::Reg || self.is_memory()
    }
}

/// Each role is a bit, so that a sum of them is a set.
pub const OUTPUT: u8 = 1;
pub const EARLY_OUTPUT: u8 = 2;
pub const TEMP: u8 = 4;
pub const INPUT: u8 = 8;
pub const LATE_INPUT: u8 = 16;
pub const SNAPSHOT: u8 = 32;
pub const EARLY_SNAPSHOT: u8 = 64;
pub const RECOVERED: u8 = 128;

pub const OUTPUTS: u8 = OUTPUT | EARLY_OUTPUT;
pub const INPUTS: u8 = INPUT | LATE_INPUT;
pub const SNAPSHOTS: u8 = SNAPSHOT | EARLY_SNAPSHOT | RECOVERED;
pub const EARLY_WRITES: u8 = EARLY_OUTPUT | TEMP;
pub const WRITES: u8 = OUTPUTS | TEMP;
pub const EARLY_READS: u8 = INPUT | EARLY_SNAPSHOT;
pub const LATE_READS: u8 = LATE_INPUT | SNAPSHOT;

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// A temp's type, or any other operand's value.
    pub subject: u32,
    pub role: u8,
    pub policy: Policy,
    /// What the policy names. For `TiedEither` it is one input, plus 256 times the other.
    pub number: u16,
    pub place: Place,
}

impl Operand {
    #[inline]
    pub fn is(self, roles: u8) -> bool {
        self.role & roles != 0
    }

    /// How many bytes of a slot it takes, if it has the type `ty`.
    #[inline(always)]
    pub fn slot_size(self, ty: Type) -> u32 {
        if self.policy == Policy::Arg || self.policy == Policy::Out {
            ty.move_size
        } else {
            ty.size
        }
    }

    /// Whether it is an output that the source alone computes.
    #[inline]
    pub fn is_renaming(self) -> bool {
        let policy = self.policy;
        policy == Policy::Same
            || policy == Policy::Part
            || policy == Policy::Insert
            || policy == Policy::Undefined
    }
}

/// What may be said of an instruction. Each is a bit.
pub const SAFEPOINT: u8 = 1;
pub const LISTS_LIVE: u8 = 2;
pub const CONSTANT: u8 = 4;
pub const PURE: u8 = 8;
pub const ZERO: u8 = 16;
pub const NO_CALL: u8 = 32;
pub const NO_RETURN: u8 = 64;
pub const RETURNS_TWICE: u8 = 128;

#[derive(Clone, Copy, Debug, Default)]
pub struct Inst {
    pub operands: Span,
    /// In `Input::inputs`.
    pub inputs: Span,
    /// How many locations the allocation gives it. Operands beyond those are nowhere.
    pub located: u32,
    /// The moves before it.
    pub moves: Span,
    pub roots: Span,
    /// In `Input::masks`, whose first is empty.
    pub clobbers: u32,
    pub live: u32,
    pub marks: u8,
}

impl Inst {
    /// Whether it has any of `marks`.
    #[inline(always)]
    pub fn has(&self, marks: u8) -> bool {
        self.marks & marks != 0
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    pub insts: Span,
    pub phis: Span,
    pub edges: Span,
    pub is_entry: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Edge {
    pub target: u32,
    /// In `Input::passed`.
    pub passed: Span,
    /// If there are any, the edge has a block of its own.
    pub moves: Span,
    pub can_split: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Move {
    pub from: Place,
    pub to: Place,
    /// `NONE` if it gives none.
    pub size: u32,
    /// Whether it happens at once with the move before it.
    pub is_grouped: bool,
    pub is_exchange: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Remake {
    pub value: u32,
    /// In `Input::remake_inputs`.
    pub inputs: Span,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Root {
    pub is_temp: bool,
    /// A value, or a temp's position among the temps.
    pub subject: u32,
    pub place: Place,
    pub base: Place,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LabelRange {
    pub label: u32,
    pub insts: Span,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Value {
    /// Its size is 0 if the machine has no such type.
    pub ty: Type,
    /// `NONE` unless it is derived.
    pub base: u32,
}

/// Each part has a flag that says whether the allocation gives it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prologue {
    pub has_saved: bool,
    pub saved: Mask,
    pub has_align: bool,
    pub align: u32,
    pub has_outgoing: bool,
    pub outgoing: u32,
}

#[derive(Debug, Default)]
pub struct Input {
    pub machine: Machine,
    pub values: Array<Value>,
    pub blocks: Array<Block>,
    pub phis: Array<u32>,
    pub edges: Array<Edge>,
    pub passed: Array<u32>,
    pub insts: Array<Inst>,
    pub operands: Array<Operand>,
    /// The position of each input among the operands of its instruction.
    pub inputs: Array<u32>,
    pub masks: Array<Mask>,
    pub labels: Array<u32>,
    pub moves: Array<Move>,
    /// The edges that have moves, in order. Only explanations use this.
    pub split_edges: Array<u32>,
    pub remakes: Array<Remake>,
    pub remake_inputs: Array<Place>,
    pub roots: Array<Root>,
    pub ranges: Array<LabelRange>,
    pub frame_size: u32,
    pub prologue: Prologue,
}

impl Input {
    #[inline]
    pub fn operand_type(&self, operand: Operand) -> Type {
        if operand.role == TEMP {
            self.machine.types[operand.subject]
        } else {
            self.values[operand.subject].ty
        }
    }

    /// Where input `number` of `inst` is among the operands.
    #[inline]
    pub fn input(&self, inst: &Inst, number: u32) -> u32 {
        inst.operands.at(self.inputs[inst.inputs.at(number)])
    }

    /// How many bytes of a slot `operand` takes.
    #[inline]
    pub fn slot_size(&self, operand: Operand) -> u32 {
        operand.slot_size(self.operand_type(operand))
    }

    /// Where the group that starts at the move `first` ends, among moves that end at `end`.
    #[inline(always)]
    pub fn group_end(&self, first: u32, end: u32) -> u32 {
        let mut next = first.strict_add(1);
        while next < end && self.moves[next].is_grouped {
            next = next.strict_add(1);
        }
        next
    }

    /// How many bytes `step` copies, if it does not load a constant or remake a value.
    #[inline]
    pub fn move_size(&self, step: Move) -> u32 {
        let reg = if step.to.area == Area::Reg { step.to } else { step.from };
        if step.size == NONE && reg.area == Area::Reg {
            return self.machine.classes[self.machine.regs[reg.index].class].size;
        }
        step.size
    }

    /// The units of `regs`.
    pub fn units(&self, regs: Mask) -> Mask {
        let (mut units, mut reg) = (EMPTY, regs.next(0));
        while reg < REGS {
            units = units.or(self.machine.regs[reg].units);
            reg = regs.next(reg.strict_add(1));
        }
        units
    }

    /// The units that are destroyed with `regs`.
    pub fn destroyed(&self, regs: Mask) -> Mask {
        let (mut units, mut reg) = (EMPTY, regs.next(0));
        while reg < REGS {
            let class = self.machine.classes[self.machine.regs[reg].class];
            units = units.or(self.machine.regs[reg].units);
            if !(self.machine.has_ordered_parts && class.keeps.has(class.size)) {
                units = units.or(self.machine.regs[reg].rest);
            }
            reg = regs.next(reg.strict_add(1));
        }
        units
    }
}
