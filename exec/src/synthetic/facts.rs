//! What lowering needs to know about the whole of a function before it starts.

use regproof_lir::{Allocation, Block, Function, Inst, Machine, Operand, Point, Policy};
use regproof_lir::{RegKind, RegSet, Role, Type, Value};

/// A valid function, any allocation, and facts about them.
pub struct Facts<'a, F> {
    pub machine: &'a Machine,
    pub function: &'a F,
    pub allocation: &'a Allocation,
    pub reachable: Vec<bool>,
    /// For each value, the one that its chain of copies starts from.
    sources: Vec<Value>,
    pub constant: Vec<bool>,
    pub arg_bytes: u32,
    pub out_bytes: u32,
    /// The registers that reachable code writes or clobbers, other than reserved ones.
    pub written: RegSet,
    /// The registers that reachable code puts a value in.
    pub used: RegSet,
}

impl<'a, F: Function> Facts<'a, F> {
    pub fn new(machine: &'a Machine, function: &'a F, allocation: &'a Allocation) -> Self {
        let mut facts = Self {
            machine,
            function,
            allocation,
            reachable: vec![false; function.num_blocks()],
            sources: (0..function.num_values() as u32).map(Value::new).collect(),
            constant: vec![false; function.num_values()],
            arg_bytes: 0,
            out_bytes: 0,
            written: RegSet::EMPTY,
            used: RegSet::EMPTY,
        };
        facts.find_reachable();
        let mut inputs = Vec::new();
        for block in facts.blocks() {
            for inst in function.insts(block).iter() {
                facts.scan_operands(inst, &mut inputs);
            }
            if facts.reachable[block.index()] {
                facts.scan_writes(block);
            }
        }
        let unreserved = machine.regs().collect::<RegSet>() - facts.regs(RegKind::Reserved);
        facts.used &= unreserved;
        facts.written = (facts.written & unreserved) | facts.used;
        facts.shorten_copy_chains();
        facts
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> + use<F> {
        (0..self.function.num_blocks() as u32).map(Block::new)
    }

    pub fn is_entry(&self, block: Block) -> bool {
        block.index() == 0 || self.function.is_osr(block)
    }

    pub fn regs(&self, kind: RegKind) -> RegSet {
        self.machine.regs_of_kind(kind)
    }

    pub fn source(&self, value: Value) -> Value {
        self.sources[value.index()]
    }

    pub fn operand_type(&self, operand: Operand) -> Type {
        let of_value = operand.value().map(|value| self.function.value_type(value));
        of_value.or(operand.temp_type()).unwrap_or_default()
    }

    fn find_reachable(&mut self) {
        let mut open: Vec<Block> = self.blocks().filter(|&block| self.is_entry(block)).collect();
        while let Some(block) = open.pop() {
            if !std::mem::replace(&mut self.reachable[block.index()], true) {
                open.extend(self.function.successors(block));
            }
        }
    }

    fn scan_operands(&mut self, inst: Inst, inputs: &mut Vec<Value>) {
        let function = self.function;
        inputs.clear();
        let operands = function.operands(inst);
        inputs.extend(operands.filter(|it| it.role().is_input()).filter_map(Operand::value));
        for operand in function.operands(inst) {
            let Some(value) = operand.value() else { continue };
            let machine = self.machine;
            let end = |at| u32::from(at) + u32::from(machine.move_size(function.value_type(value)));
            match operand.policy() {
                Policy::Same(input) => self.sources[value.index()] = inputs[usize::from(input)],
                Policy::Arg(at) => self.arg_bytes = self.arg_bytes.max(end(at)),
                Policy::Out(at) => self.out_bytes = self.out_bytes.max(end(at)),
                _ => {}
            }
            self.constant[value.index()] |= function.is_constant(inst);
        }
    }

    fn scan_writes(&mut self, block: Block) {
        let (function, allocation) = (self.function, self.allocation);
        let insts = function.insts(block).iter();
        let edges = (0..function.successors(block).count() as u32).map(|e| Point::Edge(block, e));
        let moves = insts.clone().map(Point::Before).chain(edges).flat_map(|p| allocation.moves(p));
        self.used |= moves.filter_map(|step| step.to.reg()).collect();
        for inst in insts {
            self.written |= function.clobbers(inst);
            for (operand, location) in function.operands(inst).zip(allocation.locations(inst)) {
                let writes = operand.role().is_output() || operand.role() == Role::Temp;
                if let Some(reg) = location.reg().filter(|_| writes) {
                    self.used.insert(reg);
                }
            }
        }
    }

    /// Points each value at the start of its chain. Each link is cut as it is followed, so a cycle
    /// of copies, which unreachable code could hold, ends too.
    fn shorten_copy_chains(&mut self) {
        let mut chain = Vec::new();
        for first in 0..self.sources.len() {
            let mut value = Value::new(first as u32);
            while self.source(value) != value {
                chain.push(value);
                value = std::mem::replace(&mut self.sources[value.index()], value);
            }
            chain.drain(..).for_each(|copy| self.sources[copy.index()] = value);
        }
    }
}
