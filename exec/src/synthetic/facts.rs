//! What lowering needs to know about the whole of a function before it starts.

use regproof_lir::{Allocation, Attributes, Block, Function, Inst, Machine, Operand, Policy};
use regproof_lir::{RegKind, RegSet, Role, Safepoint, Type, Value};

/// A valid function, any allocation, and facts about them.
pub struct Facts<'a, F> {
    pub machine: &'a Machine,
    pub function: &'a F,
    pub allocation: &'a Allocation,
    pub reachable: Vec<bool>,
    /// For each value, the one that its chain of copies starts from.
    sources: Vec<Value>,
    /// For each value, the instruction that it is an output of.
    definitions: Vec<Option<Inst>>,
    pub arg_bytes: u32,
    pub out_bytes: u32,
    /// The size of the largest register.
    pub widest: u16,
    /// The most temps that one instruction has.
    pub temps: usize,
    /// How many instructions return twice.
    pub returning_twice: usize,
    /// The registers that the code puts a value in, other than reserved ones.
    pub used: RegSet,
    /// Those, and the ones that it clobbers.
    pub written: RegSet,
}

impl<'a, F: Function> Facts<'a, F> {
    pub fn new(machine: &'a Machine, function: &'a F, allocation: &'a Allocation) -> Self {
        let moves = allocation.points().flat_map(|point| allocation.moves(point));
        let mut facts = Self {
            machine,
            function,
            allocation,
            reachable: vec![false; function.num_blocks()],
            sources: (0..function.num_values() as u32).map(Value::new).collect(),
            definitions: vec![None; function.num_values()],
            arg_bytes: 0,
            out_bytes: 0,
            widest: machine.classes().map(|it| machine.class_size(it)).max().unwrap_or(0),
            temps: 0,
            returning_twice: 0,
            used: moves.filter_map(|step| step.to.reg()).collect(),
            written: RegSet::EMPTY,
        };
        facts.find_reachable();
        let mut inputs = Vec::new();
        for inst in (0..function.num_insts() as u32).map(Inst::new) {
            facts.scan_operands(inst, &mut inputs);
            facts.scan_writes(inst);
            facts.returning_twice += usize::from(facts.has(inst, Attributes::RETURNS_TWICE));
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

    /// The instruction that defines `value`, which may be any number.
    pub fn definition(&self, value: Value) -> Option<Inst> {
        *self.definitions.get(value.index())?
    }

    pub fn has(&self, inst: Inst, attribute: Attributes) -> bool {
        self.function.attributes(inst).contains(attribute)
    }

    pub fn is_call(&self, inst: Inst) -> bool {
        let function = self.function;
        let calls_nothing = self.has(inst, Attributes::NO_CALL)
            || self.has(inst, Attributes::PURE)
            || function.is_constant(inst);
        !calls_nothing
            && (!function.clobbers(inst).is_empty()
                || self.has(inst, Attributes::RETURNS_TWICE)
                || function.safepoint(inst) != Safepoint::No
                || function.operands(inst).any(|it| matches!(it.policy(), Policy::Out(_))))
    }

    pub fn operand_type(&self, operand: Operand) -> Type {
        let of_value = operand.value().map(|value| self.function.value_type(value));
        of_value.or(operand.temp_type()).unwrap_or_default()
    }

    /// The size of the slot that an `arg` or `out` policy of `operand` names.
    pub fn passed_size(&self, operand: Operand) -> u16 {
        self.machine.move_size(self.operand_type(operand))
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
        let mut temps = 0;
        for operand in function.operands(inst) {
            let Some(value) = operand.value() else {
                temps += 1;
                continue;
            };
            let end = |at| u32::from(at) + u32::from(self.passed_size(operand));
            match operand.policy() {
                Policy::Same(input) => self.sources[value.index()] = inputs[usize::from(input)],
                Policy::Arg(at) => self.arg_bytes = self.arg_bytes.max(end(at)),
                Policy::Out(at) => self.out_bytes = self.out_bytes.max(end(at)),
                _ => {}
            }
            if operand.role().is_output() {
                self.definitions[value.index()] = Some(inst);
            }
        }
        self.temps = self.temps.max(temps);
    }

    fn scan_writes(&mut self, inst: Inst) {
        self.written |= self.function.clobbers(inst);
        for (operand, location) in self.function.operands(inst).zip(self.allocation.locations(inst))
        {
            let writes = operand.role().is_output() || operand.role() == Role::Temp;
            if let Some(reg) = location.reg().filter(|_| writes) {
                self.used.insert(reg);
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
