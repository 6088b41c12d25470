//! A function without its constraints.

use crate::{
    Block, Function, Inst, InstRange, Machine, MachineBuilder, Operand, Policy, RegKind, Role,
    Type, Value,
};

/// The blocks, definitions, uses and copies of a function, with every operand free to be anywhere.
///
/// It is valid on [its machine](Self::machine) if the function is in SSA form. So it serves tools
/// that are handed an allocation of a function which regproof itself cannot allocate.
///
/// For regproof's own crates: it may change in any release.
#[derive(Debug)]
pub struct Unconstrained<'f, F>(&'f F);

impl<'f, F: Function> Unconstrained<'f, F> {
    /// Everything keeps the number that it has in `function`.
    pub fn new(function: &'f F) -> Self {
        Self(function)
    }

    /// A machine with the one type that all its values have.
    pub fn machine(&self) -> Machine {
        let mut builder = MachineBuilder::new("unconstrained");
        let class = builder.class("value", 1).expect("it is the first class");
        builder.reg(class, "r0", RegKind::Volatile).expect("it is the first register");
        builder.finish()
    }
}

impl<F: Function> Function for Unconstrained<'_, F> {
    fn num_blocks(&self) -> usize {
        self.0.num_blocks()
    }

    fn num_insts(&self) -> usize {
        self.0.num_insts()
    }

    fn num_values(&self) -> usize {
        self.0.num_values()
    }

    fn value_type(&self, _: Value) -> Type {
        Type::new(0)
    }

    fn insts(&self, block: Block) -> InstRange {
        self.0.insts(block)
    }

    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.0.successors(block)
    }

    fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.0.phis(block)
    }

    fn phi_inputs(&self, block: Block, edge: usize) -> impl Iterator<Item = Value> {
        self.0.phi_inputs(block, edge)
    }

    fn operands(&self, inst: Inst) -> impl Iterator<Item = Operand> {
        self.0.operands(inst).map(|operand| match (operand.value(), operand.role()) {
            _ if matches!(operand.policy(), Policy::Same(_)) => operand,
            (None, _) => Operand::temp(Type::new(0)).with(Policy::Any),
            (Some(value), Role::Recovered) => Operand::early_snapshot(value),
            _ => operand.with(Policy::Any),
        })
    }

    fn is_osr(&self, block: Block) -> bool {
        self.0.is_osr(block)
    }

    fn is_cold(&self, block: Block) -> bool {
        self.0.is_cold(block)
    }

    fn frequency(&self, block: Block) -> Option<f32> {
        self.0.frequency(block)
    }

    fn labels(&self) -> impl Iterator<Item = Value> {
        self.0.labels()
    }
}
