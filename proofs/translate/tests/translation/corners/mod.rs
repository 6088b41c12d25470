//! Code in the translator's subset, at the corners where Rust and Lean might differ.

use crate::array::Array;

pub const CASES: u32 = 10;
const WRAPPED: u8 = 200 << 1;
const HIGH: u32 = (1 << 31) | 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Parity {
    Even,
    Odd,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Pair {
    left: u32,
    right: u32,
}

pub struct Memory {
    pub items: Array<u32>,
    pub total: u32,
}

impl Memory {
    fn note(&mut self, item: u32) -> u32 {
        self.items.push(item);
        self.total += item;
        self.items.len()
    }

    fn require(&self, holds: bool) -> Result<u32, u32> {
        if holds { Ok(self.total) } else { Err(self.total) }
    }
}

fn turn(pair: &mut Pair, memory: &mut Memory) -> u32 {
    let old = pair.left;
    pair.left = pair.right;
    pair.right = memory.note(old);
    old
}

fn wrapping(a: u64, b: u64) -> u64 {
    let (byte, half, word) = (a as u8, a as u16, a as u32);
    let small = (byte + b as u8) as u64 ^ ((half - b as u16) as u64) << 8;
    small ^ ((word * b as u32) as u64) << 24 ^ (a - b) ^ (a * b) ^ (!byte + WRAPPED) as u64
}

fn strict(a: u64, b: u64) -> u64 {
    if a % 3 == 2 {
        return (a as u8).strict_add(b as u8) as u64;
    }
    if a % 3 == 1 { (a as u32).strict_mul(b as u32) as u64 } else { a.strict_sub(b) }
}

fn shifts(a: u64, b: u64) -> u64 {
    let left = ((a as u8) << b) as u64 + ((a as u32) << (b as u16)) as u64;
    left ^ (a >> b) ^ ((a as u16) >> b) as u64 ^ (HIGH << 1) as u64
}

fn bits(a: u64, b: u64) -> u64 {
    let zeros = a.trailing_zeros() * 100 + (b as u8).trailing_zeros();
    zeros as u64 * 2 + a.is_power_of_two() as u64 + a.midpoint(b)
}

/// The width of `sum` is known only from its last use.
fn inferred(a: u64, b: u64) -> u64 {
    let mut sum = 250;
    for _ in 0..b % 4 {
        sum += 10;
    }
    let narrow: u8 = sum;
    narrow as u64 + if a & 1 == 0 { a / b } else { a % b }
}

/// Only the side that is evaluated may panic.
fn short_circuits(memory: &mut Memory, a: u64, b: u64) -> u64 {
    memory.items.reset(2, 7);
    let index = a as u32;
    let first = memory.items.has(index) && memory.items[index] == 7;
    let second = b == 0 || a / b > 1 || memory.items[b as u32] == 7;
    first as u64 + second as u64 * 2
}

fn borrows(memory: &mut Memory, a: u64, b: u64) -> u64 {
    let mut pair = Pair { left: a as u32, right: b as u32 };
    let copy = pair;
    let old = turn(&mut pair, memory);
    memory.total = memory.note(old);
    let turned = turn(&mut pair, memory);
    memory.items[0] += turned;
    let (left, right) = (pair.right, pair.left);
    (copy == pair) as u64 + copy.left as u64 * 3 + left as u64 * 5 + right as u64 * 7
}

/// The bounds of a range are evaluated once, and a variable that a block shadows comes back.
fn loops(memory: &mut Memory, a: u64, b: u64) -> u64 {
    let (mut end, sum) = (b as u32 % 5, a as u32);
    for index in a as u32 % 4..end {
        let sum = sum + index;
        end += 1;
        memory.note(sum);
    }
    let mut left = sum % 40;
    while left > 1 && memory.total != 3 {
        left -= 2;
        memory.total += end;
    }
    sum as u64 + left as u64 + end as u64
}

fn slices(memory: &mut Memory, a: u64, b: u64) -> u64 {
    memory.items.reset(3, 1);
    memory.items.push(9);
    memory.items.truncate(b as u32 % 7);
    let mut sum = 0u32;
    for (position, item) in memory.items.each(a as u32, b as u32 % 4) {
        sum = sum * 10 + position + item;
    }
    memory.items[a as u32 % 3] = sum;
    sum as u64
}

fn errors(memory: &mut Memory, a: u64, b: u64) -> Result<u64, u32> {
    let parity = if a & 1 == 0 { Parity::Even } else { Parity::Odd };
    match parity {
        Parity::Even => memory.total = 4,
        Parity::Odd => {
            if b == 1 {
                return Ok(99);
            }
            memory.note(5);
        }
    }
    for index in 0..3 {
        memory.require(b != index)?;
    }
    Ok(memory.require(a != b)? as u64)
}

pub fn run(memory: &mut Memory, case: u32, a: u64, b: u64) -> Result<u64, u32> {
    if case == 0 {
        return errors(memory, a, b);
    }
    let result = if case == 1 {
        wrapping(a, b)
    } else if case == 2 {
        strict(a, b)
    } else if case == 3 {
        shifts(a, b)
    } else if case == 4 {
        bits(a, b)
    } else if case == 5 {
        inferred(a, b)
    } else if case == 6 {
        short_circuits(memory, a, b)
    } else if case == 7 {
        borrows(memory, a, b)
    } else if case == 8 {
        loops(memory, a, b)
    } else {
        slices(memory, a, b)
    };
    Ok(result)
}
