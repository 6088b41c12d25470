//! A function as a compiler's own IR might present it, with none of the order that a `Body` has.

use crate::dice::Dice;
use regproof_lir::{
    Block, Body, Function, Inst, InstRange, Operand, RegSet, Safepoint, Type, Value,
};

/// It holds whatever it is given, and panics if it is asked about an index beyond its counts.
#[derive(Clone, Debug)]
pub(super) struct Flat {
    pub types: Vec<Type>,
    pub blocks: Vec<FlatBlock>,
    pub insts: Vec<FlatInst>,
    pub labels: Vec<Value>,
}

#[derive(Clone, Debug)]
pub(super) struct FlatBlock {
    pub insts: InstRange,
    pub phis: Vec<Value>,
    pub edges: Vec<(Block, Vec<Value>)>,
    pub osr: bool,
    pub cold: bool,
    pub frequency: Option<f32>,
}

#[derive(Clone, Debug)]
pub(super) struct FlatInst {
    pub operands: Vec<Operand>,
    pub clobbers: RegSet,
    pub safepoint: Safepoint,
    pub constant: bool,
}

impl Flat {
    pub fn new(body: &Body) -> Self {
        let block = |block| FlatBlock {
            insts: body.insts(block),
            phis: body.phis(block).collect(),
            edges: body
                .successors(block)
                .enumerate()
                .map(|(at, to)| (to, body.phi_inputs(block, at).collect()))
                .collect(),
            osr: body.is_osr(block),
            cold: body.is_cold(block),
            frequency: body.frequency(block),
        };
        let inst = |inst| FlatInst {
            operands: body.operand_slice(inst).to_vec(),
            clobbers: body.clobbers(inst),
            safepoint: body.safepoint(inst),
            constant: body.is_constant(inst),
        };
        Self {
            types: (0..body.num_values() as u32)
                .map(|value| body.value_type(Value::new(value)))
                .collect(),
            blocks: body.blocks().map(block).collect(),
            insts: (0..body.num_insts() as u32).map(Inst::new).map(inst).collect(),
            labels: body.labels().collect(),
        }
    }

    /// The same function, with its instructions not numbered in the order of their blocks, its
    /// operands' roles in any order, and a value number that is not used.
    pub fn scrambled(body: &Body, dice: &mut Dice<'_>) -> Self {
        let mut flat = Self::new(body);
        flat.types.push(Type::default());
        let (old, mut order) =
            (std::mem::take(&mut flat.insts), Vec::from_iter(0..flat.blocks.len()));
        dice.shuffle(&mut order);
        for block in order {
            let start = flat.insts.len() as u32;
            flat.insts.extend_from_slice(&old[flat.blocks[block].insts.indices()]);
            flat.blocks[block].insts = InstRange::new(start, flat.insts.len() as u32);
        }
        for FlatInst { operands, .. } in &mut flat.insts {
            // Ties count the inputs, so those keep their order.
            let inputs: Vec<Operand> =
                operands.iter().copied().filter(|op| op.role().is_input()).collect();
            dice.shuffle(operands);
            let places = operands.iter_mut().filter(|op| op.role().is_input());
            places.zip(inputs).for_each(|(place, input)| *place = input);
        }
        flat
    }
}

impl Function for Flat {
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_values(&self) -> usize {
        self.types.len()
    }

    fn value_type(&self, value: Value) -> Type {
        self.types[value.index()]
    }

    fn insts(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.blocks[block.index()].edges.iter().map(|&(to, _)| to)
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

    fn is_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].cold
    }

    fn frequency(&self, block: Block) -> Option<f32> {
        self.blocks[block.index()].frequency
    }

    fn labels(&self) -> impl Iterator<Item = Value> {
        self.labels.iter().copied()
    }
}
