//! Lowers the blocks, their phis and their edges.

use super::{Arrival, Lowering, Meaning, base_entries_for_phis};
use crate::entities::BlockId;
use crate::error::Error;
use regproof_lir::{
    Block, FlatBlock, FlatInst, Function, Inst, InstRange, Operand, Policy, RegSet, Safepoint,
    Value,
};
use std::collections::{BTreeMap, BTreeSet};

impl<F: Function> Lowering<'_, F> {
    pub(super) fn run(&mut self, opens_bundles: bool) -> Result<(), Error> {
        let (cfg, function) = (self.input.cfg, self.function);
        self.house_undefined_values();
        let sealed = self.seal_blocks();
        if opens_bundles {
            self.open_bundles(&sealed);
        }
        self.lowered.function.blocks.resize(function.num_blocks(), FlatBlock::default());
        for (id, block) in &cfg.blocks {
            self.lowered.function.blocks[block.client.index()] = self.block(id)?;
        }
        // Unreachable code is allocated as the client wrote it, so only a stub stands in for it.
        let lowered = &mut self.lowered.function;
        for block in cfg.unreachable_blocks() {
            let stub = lowered.insts.len() as u32;
            lowered.insts.push(FlatInst::default());
            lowered.blocks[block.index()].insts = InstRange::new(stub, stub + 1);
        }
        self.lowered.function.labels = function.labels().map(|it| self.source(it)).collect();
        Ok(())
    }

    /// Gives all undefined values one slot, which nothing ever writes.
    fn house_undefined_values(&mut self) {
        let operands = self.input.code.constraints.values();
        let undefined = operands.filter(|it| it.policy() == Policy::Undefined);
        let values: Vec<Value> =
            undefined.filter_map(|it| it.value()).filter(|&it| self.is_movable(it)).collect();
        if let Some(size) = values.iter().map(|&value| self.move_size(value)).max() {
            let offset = self.lowered.homes.frame.reserve(size.into());
            self.lowered.homes.offsets.extend(values.into_iter().map(|value| (value, offset)));
            self.lowered.undefined = Some(offset);
        }
    }

    fn is_undefined(&self, value: Value) -> bool {
        let home = self.lowered.homes.offsets.get(&value).copied();
        home.is_some() && home == self.lowered.undefined
    }

    /// The registers that have their values from the start of `block`, unless that is an entry.
    pub(super) fn given(&self, block: BlockId) -> RegSet {
        let code = self.input.code;
        let operands = code.operands_of(&code.insts[code.blocks[block].insts.start]).constraints;
        let given = |policy| if let Policy::Given(reg) = policy { Some(reg) } else { None };
        let is_entry = self.input.cfg.blocks[block].is_entry();
        operands.iter().filter(|_| !is_entry).filter_map(|it| given(it.policy())).collect()
    }

    fn block(&mut self, id: BlockId) -> Result<FlatBlock, Error> {
        let (machine, function) = (self.input.machine, self.function);
        let client = self.input.cfg.blocks[id].client;
        let (insts, start) = (function.insts(client), self.lowered.function.insts.len() as u32);
        let mut block = FlatBlock::default();
        (block.osr, block.cold, block.frequency) =
            (function.is_osr(client), function.is_cold(client), function.frequency(client));
        self.inst = insts.first().unwrap_or_default();
        let given = self.given(id).iter();
        self.guard = given.filter(|&reg| machine.is_movable(machine.reg_class(reg))).collect();
        for phi in function.phis(client) {
            if let Some(&arriving) = self.phi_slots.get(&phi) {
                block.phis.push(arriving);
                let copy = [Operand::input(arriving), Operand::output(phi).with(Policy::Tied(0))];
                self.push_helper(FlatInst::new(copy), Meaning::Nothing);
            } else if self.is_movable(phi) {
                block.phis.push(phi);
            }
        }
        for (inst, position) in insts.iter().zip(self.input.code.blocks[id].insts.iter()) {
            (self.inst, self.position) = (inst, position);
            let (mut own, meaning) = self.instruction()?;
            let is_flushed = insts.last() == Some(inst) && self.edges(id, &mut own, &mut block);
            let pushed = self.push(own, meaning);
            if is_flushed {
                let pins = &mut self.lowered.pins;
                pins.flushed.insert(pushed);
                pins.dispatches.extend(self.dispatches.remove(&id).map(|it| (pushed, it)));
                self.find_arrivals(client, pushed);
            }
            self.guard = RegSet::EMPTY;
        }
        block.insts = InstRange::new(start, self.lowered.function.insts.len() as u32);
        Ok(block)
    }

    /// Gives `block` the edges of the client's `id`, and adds what they need to its `terminator` and
    /// before that. Returns whether one of them is closed.
    fn edges(&mut self, id: BlockId, terminator: &mut FlatInst, block: &mut FlatBlock) -> bool {
        let (function, client) = (self.function, self.input.cfg.blocks[id].client);
        if self.input.code.has_safepoints {
            let bases = base_entries_for_phis(function, self.input, client);
            if terminator.safepoint != Safepoint::No {
                terminator.operands.extend(bases);
            } else if !bases.is_empty() {
                // A bare jump must stay bare, so that its edge's moves can go before it.
                self.push_helper(FlatInst::new(bases), Meaning::Nothing);
            }
        }
        // The phis of a team are passed the same value, so they share its copy.
        let (mut copies, mut has_closed) = (BTreeMap::new(), false);
        for (edge, target) in (0..).zip(function.successors(client)) {
            let is_closed = self.lowered.pins.closed.contains(&(client, edge));
            let mut inputs = Vec::new();
            for (phi, input) in
                function.phis(target).zip(function.phi_inputs(client, edge as usize))
            {
                let input = self.source(input);
                match self.is_movable(phi) {
                    false => {}
                    true if is_closed && !self.dispatches.contains_key(&id) => {
                        let leader = self.lowered.pins.leaders[&self.phi_slots[&phi]];
                        let fill = || self.fill_phi_slot(phi, input, terminator);
                        inputs.push(*copies.entry(leader).or_insert_with(fill));
                    }
                    true => inputs.push(input),
                }
            }
            block.edges.push((target, inputs));
            has_closed |= is_closed;
        }
        has_closed
    }

    /// Whether the current instruction, a terminator, gives `value` a register or a slot.
    fn is_written_by_terminator(&self, value: Value) -> bool {
        let (code, info) = (self.input.code, &self.input.code.values[value]);
        !info.is_phi()
            && code.insts[info.def.inst()].client == self.inst
            && !self.is_undefined(value)
            && !self.lowered.made_early.contains_key(&value)
    }

    /// Notes where the targets of the closed edges of `block` expect the outputs of its lowered
    /// `terminator`. One that feeds no phi may be dead there, but a store to its home does no harm.
    fn find_arrivals(&mut self, block: Block, terminator: Inst) {
        let function = self.function;
        let operands = self.lowered.function.insts[terminator.index()].operands.iter().enumerate();
        let outputs =
            operands.filter(|(_, it)| it.role().is_output() && it.policy() != Policy::Stack);
        let outputs: Vec<_> = outputs.filter_map(|(at, it)| Some((at, it.value()?))).collect();
        let mut seen = BTreeSet::new();
        for (edge, target) in (0..).zip(function.successors(block)).filter(|_| !outputs.is_empty())
        {
            let is_closed = self.lowered.pins.closed.contains(&(block, edge));
            if !is_closed || self.contested.contains(&target) || !seen.insert(target) {
                continue;
            }
            let inputs = function.phi_inputs(block, edge as usize).map(|it| self.source(it));
            let phis: BTreeMap<Value, Value> = inputs.zip(function.phis(target)).collect();
            for &(operand, output) in &outputs {
                let owner = phis.get(&output).map_or(output, |phi| self.phi_slots[phi]);
                let (size, homes) = (self.move_size(output), &mut self.lowered.homes);
                let slot =
                    homes.offsets.get(&owner).copied().unwrap_or_else(|| homes.add(owner, size));
                let arrivals = self.lowered.arrivals.entry(target).or_default();
                arrivals.push(Arrival { terminator, operand, slot });
            }
        }
    }

    /// Returns what the edge passes to `phi`: a copy of `input` that is in the slot of `phi` once
    /// `terminator` has run, unless that writes `input`.
    fn fill_phi_slot(&mut self, phi: Value, input: Value, terminator: &mut FlatInst) -> Value {
        let offset = self.lowered.homes.offsets[&self.phi_slots[&phi]];
        if self.is_written_by_terminator(input) {
            return input;
        }
        if !self.is_undefined(input) {
            return self.deposit(input, offset);
        }
        // The terminator itself may define the input. Whatever is in the slot will do for it.
        let copy = self.copy_of(input);
        self.lowered.homes.offsets.insert(copy, offset);
        terminator.operands.push(Operand::output(copy).with(Policy::Stack));
        copy
    }
}
