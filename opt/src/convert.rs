//! From a [`Body`] to [`Code`], and back.

use crate::code::{Block, Code, Edge};
use crate::inst::{Inst, Spelled};
use regproof_lir::isa::{self, Op, Target};
use regproof_lir::{Body, BuildError, Function, FunctionBuilder, InstBuilder, Machine};
use regproof_lir::{Input, Opcode, Role};
use std::collections::HashSet;

type Written = regproof_lir::Block;

impl<'a> Code<'a> {
    pub fn read(machine: &'a Machine, body: &'a Body) -> Self {
        let (mut code, is_executable) =
            (Self::new(Target::new(machine), body), isa::is_executable(body));
        for block in body.blocks() {
            let mut insts = Vec::with_capacity(body.insts(block).len());
            for inst in body.insts(block).iter() {
                let (op, cond) = match body.opcode(inst) {
                    Opcode::Executable(op, cond) => (Some(op), cond),
                    // The only opaque instruction of an executable function is an allocator's jump.
                    _ => (is_executable.then_some(Op::Jump), None),
                };
                let (operands, literals) =
                    (body.operand_slice(inst).to_vec(), literals(body, inst).collect());
                insts.push(code.add_inst(Inst {
                    origin: Some(inst),
                    op,
                    cond,
                    operands,
                    literals,
                }));
                if op == Some(Op::Cmp) {
                    break;
                }
            }
            let edges = body.successors(block).enumerate().map(|(edge, to)| Edge {
                to: to.index(),
                passed: body.phi_inputs(block, edge).collect(),
            });
            code.add_block(Block {
                origin: Some(block),
                osr: body.is_osr(block),
                cold: body.is_cold(block),
                frequency: body.frequency(block),
                phis: body.phis(block).collect(),
                insts,
                edges: edges.collect(),
            });
        }
        code
    }

    pub fn write(&self) -> Result<Body, BuildError> {
        let mut builder = FunctionBuilder::rewriting(self.target.machine(), self.body);
        self.declare_values(&mut builder);
        let names = self.declare_blocks(&mut builder);
        for (block, incoming) in self.blocks().zip(self.incoming(self.blocks())) {
            let Block { phis, insts, edges, .. } = &self[block];
            for (at, &phi) in phis.iter().enumerate() {
                let input = |&(from, edge): &(usize, usize)| {
                    (names[from], self[from].edges[edge].passed[at])
                };
                builder.phi(names[block], phi, incoming.iter().map(input));
            }
            for &id in insts {
                let inst = self.add_to(&mut builder, names[block], &self[id]);
                if Some(&id) == insts.last() {
                    edges.iter().fold(inst, |inst, edge| inst.to(names[edge.to]));
                }
            }
        }
        builder.finish()
    }

    /// Declares the new values, and the labels whose values are still defined.
    fn declare_values(&self, builder: &mut FunctionBuilder<'_>) {
        let mut is_defined = self.per_value(false);
        let phis = self.blocks().flat_map(|block| self[block].phis.iter().copied());
        let outputs = self.insts().flat_map(|id| self[id].values(Role::is_output));
        phis.chain(outputs).for_each(|value| is_defined[value] = true);
        let old = self.body.num_values();
        let mut numbers = unused(self.values().take(old).map(|it| self.body.value_number(it)));
        for value in self.values().skip(old) {
            builder.value(self.ty(value));
            builder.set_value_number(value, numbers());
        }
        for (label, value) in (0..).zip(&self.labels) {
            if let Some(value) = value.filter(|&value| is_defined[value]) {
                builder.label(self.body.label_name(label), value);
            }
        }
    }

    fn declare_blocks(&self, builder: &mut FunctionBuilder<'_>) -> Vec<Written> {
        let mut numbers = unused(self.body.blocks().map(|it| self.body.block_number(it)));
        let declare = |block: usize| {
            let Block { origin, osr, cold, frequency, .. } = self[block];
            let name = match origin {
                Some(origin) => builder.block_like(self.body, origin),
                None => builder.numbered_block(numbers()),
            };
            osr.then(|| builder.set_osr(name));
            cold.then(|| builder.set_cold(name));
            frequency.into_iter().for_each(|frequency| builder.set_frequency(name, frequency));
            name
        };
        self.blocks().map(declare).collect()
    }

    /// Adds `inst`, and the `branch` of a `cmp`. The successors are left to add.
    pub fn add_to<'b, 'm>(
        &self,
        builder: &'b mut FunctionBuilder<'m>,
        block: Written,
        inst: &Inst<'_>,
    ) -> InstBuilder<'b, 'm> {
        if inst.op == Some(Op::Cmp) {
            self.add_one(builder, block, inst);
            return builder.inst(block, Op::Branch);
        }
        self.add_one(builder, block, inst)
    }

    fn add_one<'b, 'm>(
        &self,
        builder: &'b mut FunctionBuilder<'m>,
        block: Written,
        inst: &Inst<'_>,
    ) -> InstBuilder<'b, 'm> {
        let opcode = inst.origin.map(|origin| self.body.opcode(origin));
        let opcode = opcode.or(inst.op.map(|op| Opcode::Executable(op, inst.cond)));
        let mut added = builder.inst(block, opcode.expect("no opaque instruction is new"));
        let (mut literals, mut position) = (inst.literals.iter().copied().peekable(), 0);
        for &operand in &inst.operands {
            while let Some(literal) = literals.next_if(|literal| literal.0 == position) {
                (added, position) = (add_literal(added, literal), position + 1);
            }
            position += usize::from(operand.role().is_input());
            added = added.operand(operand);
        }
        added = literals.fold(added, add_literal);
        let Some(origin) = inst.origin else { return added };
        added = self.body.clobber_list(origin).iter().fold(added, |added, &it| added.clobber(it));
        added = added.safepoint(self.body.safepoint(origin));
        if self.body.is_constant(origin) { added.constant() } else { added }
    }
}

fn literals(body: &Body, inst: regproof_lir::Inst) -> impl Iterator<Item = Spelled<'_>> {
    body.spelled_inputs(inst).enumerate().filter_map(|(at, (input, spelling))| match input {
        Input::Literal(literal) => Some((at, literal, spelling)),
        _ => None,
    })
}

fn add_literal<'b, 'm>(
    inst: InstBuilder<'b, 'm>,
    (_, literal, spelling): Spelled<'_>,
) -> InstBuilder<'b, 'm> {
    inst.spelled_literal(literal, spelling)
}

/// Gives the numbers after the highest of `used`, and then the gaps.
fn unused(used: impl Iterator<Item = u32>) -> impl FnMut() -> u32 {
    let used: HashSet<u32> = used.collect();
    let mut last = used.iter().copied().max().unwrap_or(u32::MAX);
    move || {
        last = last.wrapping_add(1);
        while used.contains(&last) {
            last = last.wrapping_add(1);
        }
        last
    }
}
