//! What executable instructions change besides their outputs: memory, objects and the output.
//!
//! A pointer is three numbers: from the top, how many collections it has seen, its object, and a
//! byte offset in that object. So every collection changes every pointer, and a stale one shows.

use crate::bits::{Bits, both, choose, element, load, number, store, unknown};
use crate::meaning::{access_size, size_of, visible};
use regproof_exec::program::{MAX_FIELDS, Trap};
use regproof_lir::isa::{Instruction, Op};
use z3::Sort;
use z3::ast::{Array, BV, Bool};

const WORD: u64 = 8;
/// The bits of a pointer that give the offset, and where those that count collections start.
const OFFSET_BITS: u32 = 20;
const AGE_SHIFT: u32 = 52;
/// Enough bytes for a value of any kind.
pub const WIDEST: u32 = 16;

/// The unknown that stands for any one address, field or position in the output. Two worlds that
/// can differ anywhere can differ there.
fn probe() -> BV {
    BV::new_const("probe", 64)
}

#[derive(Clone)]
pub struct World {
    memory: Array,
    /// The words of each object, by offset. The first is its length.
    heap: Array,
    next_object: BV,
    /// What collections have added to a pointer so far. Fields are stored without it.
    pub age: BV,
    printed: BV,
    printed_at_probe: BV,
}

/// What an instruction gives, and when it stops. `None` is for the use of a stale pointer.
#[derive(Default)]
pub struct Effect {
    pub output: Option<BV>,
    pub stops: Vec<(Option<Trap>, Bool)>,
}

/// A traced word after collections that add `age` to each pointer.
pub fn relocate(bits: &BV, age: &BV) -> BV {
    (bits.is_zero() | bits.bit(0)).ite(bits, &(bits + age))
}

/// What one collection adds to a pointer.
pub fn one_collection() -> BV {
    number(1 << AGE_SHIFT, 8)
}

fn object(pointer: &BV) -> BV {
    pointer.extract(AGE_SHIFT - 1, OFFSET_BITS)
}

fn offset(pointer: &BV) -> BV {
    pointer.extract(OFFSET_BITS - 1, 0)
}

fn nulls() -> Array {
    Array::const_array(&Sort::bitvector(OFFSET_BITS), &number(0, 8))
}

impl World {
    /// The world in which a program starts.
    pub fn initial() -> Self {
        Self {
            memory: Array::const_array(&Sort::bitvector(64), &number(0, 1)),
            heap: Array::const_array(&Sort::bitvector(AGE_SHIFT - OFFSET_BITS), &nulls()),
            next_object: number(1 << OFFSET_BITS, 8),
            age: number(0, 8),
            printed: number(0, 8),
            printed_at_probe: number(0, WIDEST),
        }
    }

    /// Any world.
    pub fn arbitrary() -> Self {
        let [byte, word, offset, object] =
            [8, 64, OFFSET_BITS, AGE_SHIFT - OFFSET_BITS].map(Sort::bitvector);
        Self {
            memory: Array::fresh_const("memory", &word, &byte),
            heap: Array::fresh_const("heap", &object, &Sort::array(&offset, &word)),
            next_object: unknown(8).bvshl(OFFSET_BITS),
            age: unknown(8).bvshl(AGE_SHIFT),
            ..Self::initial()
        }
    }

    /// This world if `when` holds, and else the `other`.
    pub fn merge(&self, when: &Bool, other: &Self) -> Self {
        Self {
            memory: choose(when, &self.memory, &other.memory),
            heap: choose(when, &self.heap, &other.heap),
            next_object: choose(when, &self.next_object, &other.next_object),
            age: choose(when, &self.age, &other.age),
            printed: choose(when, &self.printed, &other.printed),
            printed_at_probe: choose(when, &self.printed_at_probe, &other.printed_at_probe),
        }
    }

    /// What can be seen at the probe: of the memory, the output, and the object `result` if any.
    pub fn observe(&self, result: Option<&BV>) -> BV {
        let seen = element(&self.memory, &probe()).concat(&self.printed);
        let field = result.map_or_else(|| number(0, 8), |it| self.word(it, &offset(&probe())));
        seen.concat(&self.printed_at_probe).concat(field)
    }

    fn words(&self, pointer: &BV) -> Array {
        self.heap.select(&object(pointer)).as_array().expect("an object is an array")
    }

    fn word(&self, pointer: &BV, offset: &BV) -> BV {
        element(&self.words(pointer), offset)
    }

    fn read(&self, field: &BV) -> BV {
        relocate(&self.word(field, &offset(field)), &self.age)
    }

    fn write(&mut self, field: &BV, bits: &BV) -> Option<BV> {
        let words = self.words(field).store(&offset(field), &relocate(bits, &-&self.age));
        self.heap = self.heap.store(&object(field), &words);
        None
    }

    /// Makes an object, and gives the pointer as it is after the instruction's own collection.
    fn allocate(&mut self, words: &Array) -> BV {
        let pointer = self.next_object.clone();
        self.next_object = &pointer + (1u64 << OFFSET_BITS);
        self.heap = self.heap.store(&object(&pointer), words);
        pointer + &self.age + one_collection()
    }

    /// Carries out the effects of `inst`, other than those of a call or a collection.
    pub fn apply(&mut self, inst: &Instruction, inputs: &[BV]) -> Effect {
        let (a, b) = (|| &inputs[0], || &inputs[1]);
        let field = || a() + (b() + 1) * WORD;
        let stops = self.stops(inst.op, inputs);
        let output = match inst.op {
            Op::Load | Op::Load8 => {
                let size = size_of(inst.outputs[0].kind);
                Some(load(&self.memory, a(), access_size(inst)).unsigned(size))
            }
            Op::Store | Op::Store8 => {
                let bits = visible(inst.inputs[1].kind(), b()).part(0, access_size(inst));
                self.memory = store(&self.memory, a(), &bits);
                None
            }
            Op::Print => {
                let bits = visible(inst.inputs[0].kind(), a()).unsigned(WIDEST);
                self.printed_at_probe = self.printed.eq(probe()).ite(&bits, &self.printed_at_probe);
                self.printed += 1;
                None
            }
            Op::New => Some(self.allocate(&nulls().store(&BV::from_u64(0, OFFSET_BITS), a()))),
            Op::Clone => Some(self.allocate(&self.words(a()))),
            Op::Length => Some(self.word(a(), &offset(a()))),
            Op::Field => Some(field()),
            Op::Get => Some(self.read(&field())),
            Op::Read => Some(self.read(a())),
            Op::Put => self.write(&field(), &inputs[2]),
            Op::Write => self.write(a(), b()),
            _ => None,
        };
        Effect { output, stops }
    }

    fn stops(&self, op: Op, inputs: &[BV]) -> Vec<(Option<Trap>, Bool)> {
        let pointer = || &inputs[0];
        let null = || (Some(Trap::Null), pointer().is_zero());
        let stale = || {
            let age = |bits: &BV| bits.extract(63, AGE_SHIFT);
            (None, both(&!pointer().is_zero(), &age(pointer()).ne(age(&self.age))))
        };
        match op {
            Op::New => vec![(Some(Trap::BadLength), inputs[0].bvugt(MAX_FIELDS))],
            Op::Clone | Op::Length => vec![null(), stale()],
            Op::Get | Op::Put | Op::Field => {
                let outside = inputs[1].bvuge(self.word(pointer(), &offset(pointer())));
                vec![null(), stale(), (Some(Trap::OutOfBounds), outside)]
            }
            Op::Read | Op::Write => vec![stale()],
            _ => Vec::new(),
        }
    }
}
