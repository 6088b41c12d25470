//! Small helpers for Z3's bit-vectors and formulas. Sizes are in bytes.

use z3::ast::{Array, Ast, BV, Bool};
use z3::{FuncDecl, Model, Sort};

/// The low `size` bytes of `bits`.
pub fn number(bits: u128, size: u32) -> BV {
    match size {
        ..=8 => BV::from_u64(bits as u64, 8 * size),
        _ => BV::from_str(8 * size, &bits.to_string()).expect("it is a decimal number"),
    }
}

/// An unknown that nothing else is related to.
pub fn unknown(size: u32) -> BV {
    BV::fresh_const("x", 8 * size)
}

/// An uninterpreted function. One name and signature always give the same one.
pub fn uninterpreted(name: &str, inputs: &[&BV], size: u32) -> BV {
    let sorts: Vec<_> = inputs.iter().map(|input| input.get_sort()).collect();
    let function = FuncDecl::new(name, &Vec::from_iter(&sorts), &Sort::bitvector(8 * size));
    let inputs: Vec<_> = inputs.iter().map(|&input| input as &dyn Ast).collect();
    function.apply(&inputs).as_bv().expect("its range is a bit-vector")
}

/// An element of an array of bit-vectors.
pub fn element(array: &Array, index: &BV) -> BV {
    array.select(index).as_bv().expect("the elements are bit-vectors")
}

/// The `size` bytes at `address` in an array of bytes, little-endian.
pub fn load(memory: &Array, address: &BV, size: u32) -> BV {
    join((0..u64::from(size)).map(|at| element(memory, &address.bvadd(at))))
}

/// `memory` with `bits` at `address`.
pub fn store(memory: &Array, address: &BV, bits: &BV) -> Array {
    (0..bits.size()).fold(memory.clone(), |memory, at| {
        memory.store(&address.bvadd(u64::from(at)), &bits.part(at, 1))
    })
}

/// Some bit-vectors side by side, the lowest first. There is at least one.
pub fn join(parts: impl IntoIterator<Item = BV>) -> BV {
    parts.into_iter().reduce(|low, high| high.concat(low)).expect("there is a part")
}

/// `if when { a } else { b }`, with no new term if the two are the same.
pub fn choose<T: Ast + Clone>(when: &Bool, a: &T, b: &T) -> T {
    if a.get_z3_ast() == b.get_z3_ast() { a.clone() } else { when.ite(a, b) }
}

/// `a && b`, worked out if either is a constant.
pub fn both(a: &Bool, b: &Bool) -> Bool {
    match (a.as_bool(), b.as_bool()) {
        (Some(true), _) | (_, Some(false)) => b.clone(),
        (Some(false), _) | (_, Some(true)) => a.clone(),
        _ => a & b,
    }
}

/// Whether `formula` is true in `model`.
pub fn holds(model: &Model, formula: &Bool) -> bool {
    model.eval(formula, true).and_then(|truth| truth.as_bool()) == Some(true)
}

/// More methods for [`BV`].
pub trait Bits {
    fn size(&self) -> u32;
    /// `size` bytes, from byte `start` on.
    fn part(&self, start: u32, size: u32) -> BV;
    /// Cut, or extended with zeros, to `size` bytes.
    fn unsigned(&self, size: u32) -> BV;
    /// Cut, or extended with its sign, to `size` bytes.
    fn signed(&self, size: u32) -> BV;
    fn bit(&self, position: u32) -> Bool;
    fn is_zero(&self) -> Bool;
    /// Its low 16 bytes, if it is a constant once simplified.
    fn constant(&self) -> Option<u128>;
}

impl Bits for BV {
    fn size(&self) -> u32 {
        self.get_size() / 8
    }

    fn part(&self, start: u32, size: u32) -> BV {
        if size == self.size() {
            return self.clone();
        }
        self.extract(8 * (start + size) - 1, 8 * start)
    }

    fn unsigned(&self, size: u32) -> BV {
        if size > self.size() {
            self.zero_ext(8 * (size - self.size()))
        } else {
            self.part(0, size)
        }
    }

    fn signed(&self, size: u32) -> BV {
        if size > self.size() {
            self.sign_ext(8 * (size - self.size()))
        } else {
            self.part(0, size)
        }
    }

    fn bit(&self, position: u32) -> Bool {
        self.extract(position, position).eq(1)
    }

    fn is_zero(&self) -> Bool {
        self.eq(0)
    }

    fn constant(&self) -> Option<u128> {
        let word = |bits: BV| bits.simplify().as_u64().map(u128::from);
        if self.size() <= 8 {
            return word(self.clone());
        }
        Some(word(self.part(8, 8))? << 64 | word(self.part(0, 8))?)
    }
}
