//! What the plugin and this library tell each other. `interop/llvm/plugin/library.h` has the same types.
//!
//! A *register* is a position in [`Request::registers`], and stands for all its widths: `$al` to `$rax`. A set of
//! them is a `u64`. A *width* is the base-2 logarithm of a number of bytes.
#![allow(unsafe_code, reason = "a list is a pointer into the memory of the other language")]

use std::ops::{Deref, Range};

pub const MAX_REGISTERS: usize = 64;
pub const NO_REGISTER: u8 = u8::MAX;

#[repr(C)]
pub struct List<T> {
    data: *const T,
    length: usize,
}

impl<T> List<T> {
    /// The result must not be read once `items` has changed.
    pub fn of(items: &[T]) -> Self {
        Self { data: items.as_ptr(), length: items.len() }
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: This side reads only the plugin's lists, during the call that they are passed to. They
        // are `SmallVector`s and strings, whose data is aligned and not null even if they are empty.
        unsafe { std::slice::from_raw_parts(self.data, self.length) }
    }
}

/// Some neighbours in a list.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A function in SSA form, but with its copies and with phis that choose nothing.
#[repr(C)]
pub struct Request {
    /// In order of preference.
    pub registers: List<Register>,
    pub banks: List<Bank>,
    pub subsets: List<u64>,
    pub clobbers: List<u64>,
    pub values: List<Value>,
    pub blocks: List<Block>,
    pub phis: List<u32>,
    pub edges: List<Edge>,
    pub phi_inputs: List<u32>,
    pub insts: List<Inst>,
    pub operands: List<Operand>,
    pub queries: List<Query>,
    /// Whether it has something that the allocator may refuse, such as inline assembly.
    pub needs_validation: bool,
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Register {
    pub bank: u8,
    pub is_saved: bool,
}

/// A kind of register, with the narrowest width that it has and the widest that the function reads.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bank {
    pub narrowest: u8,
    pub widest: u8,
}

#[repr(C)]
pub struct Value {
    /// The value that this is a copy of, or else itself.
    pub source: u32,
    pub bank: u8,
    pub hint: u8,
}

#[repr(C)]
pub struct Block {
    pub insts: Span,
    pub phis: Span,
    pub edges: Span,
    pub frequency: f32,
}

#[repr(C)]
pub struct Edge {
    pub target: u32,
    /// Where its inputs start, one for each phi of the target.
    pub inputs: u32,
    pub can_split: bool,
}

#[repr(C)]
pub struct Inst {
    pub operands: Span,
    /// A position in [`Request::clobbers`].
    pub clobbers: u32,
    pub is_constant: bool,
    pub returns_twice: bool,
}

/// An instruction's inputs come before its outputs.
#[repr(C)]
pub struct Operand {
    pub value: u32,
    pub role: Role,
    pub policy: Policy,
    /// The subset, register or input that the policy names.
    pub number: u8,
    /// How much of the value an input reads.
    pub width: u8,
}

#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
#[expect(dead_code, reason = "the plugin makes these")]
pub enum Role {
    Input,
    Output,
    EarlyOutput,
}

#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
#[expect(dead_code, reason = "the plugin makes these")]
pub enum Policy {
    Reg,
    Subset,
    Fixed,
    Given,
    Tied,
    /// Tied, and the instruction keeps some bytes of the input.
    Merged,
}

/// Asks where a value is before an instruction and its steps, for debug information.
#[repr(C)]
pub struct Query {
    pub value: u32,
    pub block: u32,
    pub inst: u32,
}

#[repr(C)]
pub struct Answer {
    /// For each operand.
    pub placed: List<Placed>,
    pub steps: List<Step>,
    /// For each instruction, the steps before it.
    pub before: List<Span>,
    pub splits: List<Split>,
    /// What is live into each block, and then into each split.
    pub live: List<Live>,
    /// For each query, a copy or a load from the value's place. Any other step means that it has none.
    pub found: List<Step>,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Placed {
    /// A constant that is only made where it is needed has [`NO_REGISTER`].
    pub register: u8,
    /// That of the value, which may be more or less than the instruction names.
    pub width: u8,
    /// Whether nothing reads it from this register later.
    pub is_last: bool,
}

/// An instruction to add.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Step {
    pub kind: StepKind,
    /// The registers that it has, and else [`NO_REGISTER`].
    pub from: u8,
    pub to: u8,
    pub width: u8,
    /// Whether nothing reads `from` later.
    pub is_last: bool,
    /// The offset of the slot, or the instruction that is made again.
    pub number: u32,
}

#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
pub enum StepKind {
    Nothing,
    Copy,
    Load,
    Store,
    Remake,
}

/// An edge that needs a block of its own.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Split {
    pub block: u32,
    pub edge: u32,
    pub steps: Span,
}

/// Some registers, and the width of what each holds.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Live {
    pub registers: u64,
    pub widths: [u8; MAX_REGISTERS],
}

impl Live {
    pub const NOTHING: Self = Self { registers: 0, widths: [0; MAX_REGISTERS] };
}
