//! A function that a test can edit into any shape, and a seeded source of choices.

use regproof_checker::{CheckError, check};
use regproof_lir::*;

#[derive(Clone, Debug, Default)]
pub struct ToyBlock {
    pub insts: InstRange,
    pub phis: Vec<Value>,
    pub edges: Vec<(Block, Vec<Value>)>,
    pub osr: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ToyInst {
    pub operands: Vec<Operand>,
    pub clobbers: RegSet,
    pub safepoint: Safepoint,
    pub constant: bool,
}

#[derive(Clone, Debug)]
pub struct Toy {
    pub machine: std::sync::Arc<Machine>,
    pub types: Vec<Type>,
    pub blocks: Vec<ToyBlock>,
    pub insts: Vec<ToyInst>,
    pub labels: Vec<Value>,
    pub allocation: Allocation,
    /// Added to the counts of values, instructions and blocks.
    pub exaggeration: [usize; 3],
}

impl Toy {
    /// The first function of `source`.
    pub fn parse(source: &str) -> Self {
        Self::of(&text::parse(source).unwrap().functions[0])
    }

    pub fn of(unit: &text::Unit) -> Self {
        let body = &unit.body;
        let blocks = body.blocks().map(|block| {
            let edges = body.successors(block).enumerate();
            ToyBlock {
                insts: body.insts(block),
                phis: body.phis(block).collect(),
                edges: edges.map(|(n, to)| (to, body.phi_inputs(block, n).collect())).collect(),
                osr: body.is_osr(block),
            }
        });
        let insts = (0..body.num_insts()).map(inst).map(|inst| ToyInst {
            operands: body.operands(inst).collect(),
            clobbers: body.clobbers(inst),
            safepoint: body.safepoint(inst),
            constant: body.is_constant(inst),
        });
        Self {
            machine: unit.machine.clone(),
            types: (0..body.num_values()).map(|n| body.value_type(value(n))).collect(),
            blocks: blocks.collect(),
            insts: insts.collect(),
            labels: body.labels().collect(),
            allocation: unit.allocation.clone().unwrap(),
            exaggeration: [0; 3],
        }
    }

    pub fn check(&self) -> Result<(), CheckError> {
        check(&self.machine, self, &self.allocation)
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

/// Panics on an index beyond the counts, which the checker must never pass.
impl Function for Toy {
    fn num_values(&self) -> usize {
        self.types.len() + self.exaggeration[0]
    }
    fn num_insts(&self) -> usize {
        self.insts.len() + self.exaggeration[1]
    }
    fn num_blocks(&self) -> usize {
        self.blocks.len() + self.exaggeration[2]
    }
    fn value_type(&self, value: Value) -> Type {
        self.types[value.index()]
    }
    fn insts(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }
    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.blocks[block.index()].edges.iter().map(|edge| edge.0)
    }
    fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.blocks[block.index()].phis.iter().copied()
    }
    fn phi_inputs(&self, block: Block, edge: usize) -> impl Iterator<Item = Value> {
        self.blocks[block.index()].edges[edge].1.iter().copied()
    }
    fn operands(&self, inst: Inst) -> impl Iterator<Item = Operand> {
        self.insts[inst.index()].operands.iter().copied()
    }
    fn clobbers(&self, inst: Inst) -> RegSet {
        self.insts[inst.index()].clobbers
    }
    fn safepoint(&self, inst: Inst) -> Safepoint {
        self.insts[inst.index()].safepoint
    }
    fn is_constant(&self, inst: Inst) -> bool {
        self.insts[inst.index()].constant
    }
    fn is_osr(&self, block: Block) -> bool {
        self.blocks[block.index()].osr
    }
    fn labels(&self) -> impl Iterator<Item = Value> {
        self.labels.iter().copied()
    }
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
