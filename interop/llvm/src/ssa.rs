//! SSA form for a dump, since the viewer takes no other. The verdict never depends on this.
//!
//! The method is that of Cytron et al. (1991). The first real definition of a value keeps its number.

use regproof_lir::graph::immediate_dominators;
use regproof_lir::{
    Allocation, Block, Body, Function, FunctionBuilder, Inst, Machine, Operand, Policy, Value,
};
use std::collections::{BTreeMap, BTreeSet};

struct Phi {
    value: Value,
    inputs: Vec<(Block, Value)>,
}

struct Renaming<'b> {
    body: &'b Body,
    builder: FunctionBuilder<'b>,
    /// For each block, by the value that each merges.
    phis: Vec<BTreeMap<Value, Phi>>,
    operands: Vec<Vec<Operand>>,
    /// For each value of `body`: how many definitions it has, whether one has its number, and its name now.
    definitions: Vec<usize>,
    is_taken: Vec<bool>,
    current: Vec<Value>,
}

/// `body` must have no phis, and define in its entry all that it may read before it assigns it.
pub fn to_ssa(machine: &Machine, body: &Body, allocation: &Allocation) -> (Body, Allocation) {
    let successors = |block: usize| body.successors(Block::new(block as u32)).map(Block::index);
    let parents = immediate_dominators(body.num_blocks(), [0].into_iter(), successors);
    let mut renaming = Renaming {
        body,
        builder: FunctionBuilder::rewriting(machine, body),
        phis: body.blocks().map(|_| BTreeMap::new()).collect(),
        operands: vec![Vec::new(); body.num_insts()],
        definitions: vec![0; body.num_values()],
        is_taken: vec![false; body.num_values()],
        current: (0..body.num_values() as u32).map(Value::new).collect(),
    };
    renaming.place_phis(&frontiers(body, &parents));
    renaming.rename(&parents);
    renaming.finish(allocation.clone())
}

fn frontiers(body: &Body, parents: &[Option<usize>]) -> Vec<BTreeSet<usize>> {
    let mut frontiers = vec![BTreeSet::new(); parents.len()];
    for block in body.blocks() {
        for target in body.successors(block).map(Block::index) {
            let mut runner = Some(block.index());
            while let Some(at) = runner.filter(|_| runner != parents[target]) {
                runner = parents[at].filter(|_| frontiers[at].insert(target));
            }
        }
    }
    frontiers
}

impl Renaming<'_> {
    fn fresh(&mut self, like: Value) -> Value {
        self.builder.value(self.body.value_type(like))
    }

    fn place_phis(&mut self, frontiers: &[BTreeSet<usize>]) {
        let mut assigning: BTreeMap<Value, Vec<usize>> = BTreeMap::new();
        for block in self.body.blocks() {
            let operands =
                self.body.insts(block).iter().flat_map(|inst| self.body.operand_slice(inst));
            for value in operands.filter(|it| it.role().is_output()).filter_map(|it| it.value()) {
                self.definitions[value.index()] += 1;
                assigning.entry(value).or_default().push(block.index());
            }
        }
        // A value that the entry does not define is read only in the block that assigns it.
        for (value, mut pending) in assigning.into_iter().filter(|(_, blocks)| blocks[0] == 0) {
            while let Some(block) = pending.pop() {
                for &join in &frontiers[block] {
                    if !self.phis[join].contains_key(&value) {
                        let phi = Phi { value: self.fresh(value), inputs: Vec::new() };
                        self.phis[join].insert(value, phi);
                        pending.push(join);
                    }
                }
            }
        }
    }

    fn rename(&mut self, parents: &[Option<usize>]) {
        let mut children = vec![Vec::new(); parents.len()];
        // Each block that is still to come, with how many of the `shadowed` names its dominators have made.
        let (mut pending, mut shadowed) = (Vec::new(), Vec::new());
        for (block, &parent) in parents.iter().enumerate().rev() {
            match parent {
                Some(parent) => children[parent].push(block),
                None => pending.push((block, 0)),
            }
        }
        while let Some((block, inherited)) = pending.pop() {
            shadowed
                .drain(inherited..)
                .rev()
                .for_each(|(value, name): (Value, Value)| self.current[value.index()] = name);
            self.rename_block(Block::new(block as u32), &mut shadowed);
            pending.extend(children[block].iter().map(|&child| (child, shadowed.len())));
        }
    }

    fn rename_block(&mut self, block: Block, shadowed: &mut Vec<(Value, Value)>) {
        let mut bind = |current: &mut [Value], value: Value, name| {
            shadowed.push((value, std::mem::replace(&mut current[value.index()], name)))
        };
        self.phis[block.index()]
            .iter()
            .for_each(|(&value, phi)| bind(&mut self.current, value, phi.value));
        for inst in self.body.insts(block).iter() {
            let read = |&operand: &Operand| match operand.value() {
                Some(value) if operand.role().is_input() => {
                    operand.with_value(self.current[value.index()])
                }
                _ => operand,
            };
            let mut operands: Vec<Operand> =
                self.body.operand_slice(inst).iter().map(read).collect();
            for operand in operands.iter_mut().filter(|it| it.role().is_output()) {
                let value = operand.value().unwrap_or_default();
                let is_real = operand.policy() != Policy::Undefined
                    || block.index() != 0
                    || self.definitions[value.index()] == 1;
                let keeps_number =
                    is_real && !std::mem::replace(&mut self.is_taken[value.index()], true);
                let name = if keeps_number { value } else { self.fresh(value) };
                *operand = operand.with_value(name);
                bind(&mut self.current, value, name);
            }
            self.operands[inst.index()] = operands;
        }
        for target in self.body.successors(block) {
            for (value, phi) in &mut self.phis[target.index()] {
                phi.inputs.push((block, self.current[value.index()]));
            }
        }
    }

    /// The values that an instruction reads, itself or through phis.
    fn used(&self) -> BTreeSet<Value> {
        let phis: BTreeMap<Value, &Phi> =
            self.phis.iter().flat_map(BTreeMap::values).map(|it| (it.value, it)).collect();
        let inputs = self.operands.iter().flatten().filter(|it| it.role().is_input());
        let (mut pending, mut used) =
            (Vec::from_iter(inputs.filter_map(|it| it.value())), BTreeSet::new());
        while let Some(value) = pending.pop() {
            if used.insert(value)
                && let Some(phi) = phis.get(&value)
            {
                pending.extend(phi.inputs.iter().map(|it| it.1));
            }
        }
        used
    }

    fn finish(mut self, mut allocation: Allocation) -> (Body, Allocation) {
        let (body, used) = (self.body, self.used());
        // The entry ends by making every variable undefined, which few of them need.
        let last = Inst::new(body.insts(Block::new(0)).len() as u32 - 1);
        self.operands[last.index()]
            .retain(|it| it.value().is_some_and(|value| used.contains(&value)));
        allocation
            .set_locations(last, self.operands[last.index()].iter().map(|_| Default::default()));
        body.blocks().for_each(|block| _ = self.builder.block_like(body, block));
        for block in body.blocks() {
            for phi in self.phis[block.index()].values().filter(|it| used.contains(&it.value)) {
                self.builder.phi(block, phi.value, phi.inputs.iter().copied());
            }
            for inst in body.insts(block).iter() {
                let new =
                    self.builder.inst(block, body.opcode(inst)).attributes(body.attributes(inst));
                let new = new.operands(self.operands[inst.index()].iter().copied());
                let new =
                    body.clobber_list(inst).iter().fold(new, |new, &clobber| new.clobber(clobber));
                let new = if body.is_constant(inst) { new.constant() } else { new };
                let successors =
                    body.successors(block).filter(|_| body.insts(block).last() == Some(inst));
                successors.fold(new, |new, target| new.to(target));
            }
        }
        (self.builder.finish().expect("it has the shape of a function that was built"), allocation)
    }
}
