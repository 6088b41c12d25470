//! A function that a test can edit into any shape, and a seeded source of choices.

use regproof_checker::{CheckError, check};
use regproof_lir::*;

#[derive(Clone, Debug)]
pub struct Toy {
    pub machine: std::sync::Arc<Machine>,
    /// It panics on an index beyond its counts, which the checker must never pass.
    pub function: FlatFunction,
    pub allocation: Allocation,
}

impl std::ops::Deref for Toy {
    type Target = FlatFunction;

    fn deref(&self) -> &FlatFunction {
        &self.function
    }
}

impl std::ops::DerefMut for Toy {
    fn deref_mut(&mut self) -> &mut FlatFunction {
        &mut self.function
    }
}

impl Toy {
    /// The first function of `source`.
    pub fn parse(source: &str) -> Self {
        Self::of(&text::parse(source).unwrap().functions[0])
    }

    pub fn of(unit: &text::Unit) -> Self {
        let (machine, allocation) = (unit.machine.clone(), unit.allocation.clone().unwrap());
        Self { machine, function: FlatFunction::copy_of(&unit.body), allocation }
    }

    pub fn check(&self) -> Result<(), CheckError> {
        check(&self.machine, &self.function, &self.allocation)
    }

    pub fn text(&self) -> String {
        text::dump(&self.machine, "f", &self.function, &(), Some(&self.allocation)).unwrap()
    }

    pub fn reg(&self, name: &str) -> Reg {
        self.machine.reg_named(name).unwrap()
    }

    pub fn add_operand(&mut self, at: usize, operand: Operand, location: impl Into<Location>) {
        self.insts[at].operands.push(operand);
        let locations = [self.allocation.locations(inst(at)), &[location.into()]].concat();
        self.allocation.set_locations(inst(at), locations);
    }
}

pub fn value(index: usize) -> Value {
    Value::new(index as u32)
}

pub fn inst(index: usize) -> Inst {
    Inst::new(index as u32)
}

pub fn block(index: usize) -> Block {
    Block::new(index as u32)
}

pub struct Dice(pub fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.u32(..limit as u32) as usize
    }

    pub fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }
}
