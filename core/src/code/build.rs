//! Reads the client's function into [`Code`].

use super::Pins;
use super::tables::{Access, BlockCode, Code, EdgeSite, InstInfo, OperandInfo, Origin, ValueInfo};
use crate::cfg::Cfg;
use crate::collections::{IdRange, Key, Span, Table, keys};
use crate::entities::{BlockId, OperandId, Position};
use regproof_lir::constraints::Immovables;
use regproof_lir::{
    Attributes, Function, Inst, Machine, Operand, Policy, RegSet, Role, Safepoint, Type, Value,
};

impl Code {
    pub fn build(&mut self, machine: &Machine, function: &impl Function, cfg: &Cfg) {
        self.num_client_values = function.num_values();
        let values = keys(function.num_values());
        self.values
            .set_all(values.map(|value| undefined(machine, value, function.value_type(value))));
        (self.named_regs, self.outgoing_size, self.has_safepoints) = (RegSet::EMPTY, 0, false);
        (self.needs_lowering, self.has_calls, self.pins) = (false, false, Pins::default());
        self.returns_twice.clear();
        self.pure.clear();
        self.globals.clear();
        self.blocks.clear();
        self.insts.clear();
        self.operands.clear();
        self.constraints.clear();
        self.clobbers.clear();
        self.phi_values.clear();
        self.phi_inputs.clear();
        self.blocks.reserve(cfg.blocks.len());
        self.insts.reserve(function.num_insts());
        self.phi_inputs.reserve(cfg.edges.len());

        for block in cfg.blocks.keys() {
            self.add_block(machine, function, cfg, block);
        }
        self.add_unreachable_copies(function, cfg);
        self.hints.clear();
        let hint = |value| function.hint(value).map(|reg| (self.values[value].source, reg));
        self.hints.extend(keys(function.num_values()).filter_map(hint));
        if !machine.slots_suit_all() {
            for (constraint, operand) in self.constraints.values_mut().zip(self.operands.values()) {
                *constraint = machine.narrow_policy(*constraint, self.values[operand.value].ty);
            }
        }
        self.second_returns_spoil_pointers = !self.returns_twice.is_empty()
            && (0..function.num_insts() as u32)
                .any(|inst| function.safepoint(Inst::new(inst)) != Safepoint::No);
        self.needs_all_states =
            function.labels().next().is_some() || !self.returns_twice.is_empty();
        self.needs_lowering |= self.has_safepoints
            && keys(function.num_values()).any(|value| function.base(value).is_some())
            || Immovables::may_occur(machine)
                && self.values.values().any(|info| !machine.is_movable(info.class));
        // A callee may use its home space.
        if self.has_calls || self.outgoing_size != 0 {
            self.outgoing_size = self.outgoing_size.max(machine.home_space().into());
        }
    }

    #[inline]
    fn add_block(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        cfg: &Cfg,
        block: BlockId,
    ) {
        let (client, edges) = (cfg.blocks[block].client, cfg.blocks[block].out_edges);
        let (first_phi, first_inst, first_operand) =
            (self.phi_values.len(), self.insts.next_key(), self.operands.next_key());
        for (index, phi) in (0..).zip(function.phis(client)) {
            self.add_def(phi, block, first_inst.early(), Origin::Phi(index));
            self.phi_values.push(phi);
        }
        for inst in function.insts(client).iter() {
            self.add_inst(machine, function, block, inst);
        }
        let insts = self.insts.since(first_inst);
        self.blocks.push(BlockCode {
            insts,
            operands: self.operands.since(first_operand),
            phis: Span::new(first_phi, self.phi_values.len()),
            passed: Span::default(),
            ends_in_bare_jump: edges.len() == 1 && self.insts[insts.last()].is_bare(),
        });
        let first_passed = self.phi_values.len();
        for (successor, edge) in edges.iter().enumerate() {
            self.needs_lowering |= !function.can_split(client, successor);
            let (start, (source, number)) = (self.phi_values.len(), cfg.client_edge(edge));
            for input in function.phi_inputs(source, number as usize) {
                let input = self.add_use(input, block, insts.last().late());
                self.phi_values.push(input);
                // These moves come after the phis, where rematerializing the constant would give a
                // location that holds the constant but is no longer known to hold the phi.
                if self.is_constant(input) && self.edge_site(cfg, edge) == EdgeSite::StartOfTarget {
                    self.values[input].origin = Origin::Operand;
                }
            }
            self.phi_inputs.push(Span::new(start, self.phi_values.len()));
        }
        self.blocks[block].passed = Span::new(first_passed, self.phi_values.len());
    }

    /// The operands of an unconstrained instruction are handled inline, as most are of those kinds.
    #[inline]
    fn add_inst(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        block: BlockId,
        client: Inst,
    ) {
        let (inst, first_operand) = (self.insts.next_key(), self.operands.next_key());
        let (mut is_unconstrained, mut has_output, mut has_others) = (true, false, false);
        let mut tied_output = None;
        for constraint in function.operands(client) {
            let mut value = constraint.value().unwrap_or_default();
            let access = match (constraint.role(), constraint.policy()) {
                (Role::Input, Policy::Reg) => {
                    value = self.add_use(value, block, inst.early());
                    Access::Use
                }
                (Role::Output, policy @ (Policy::Reg | Policy::Tied(0))) if !has_output => {
                    let is_constant = function.is_constant(client);
                    let origin = if is_constant { Origin::Constant } else { Origin::Operand };
                    self.add_def(value, block, inst.late(), origin);
                    has_output = true;
                    tied_output = (policy != Policy::Reg).then(|| self.operands.next_key());
                    Access::Def
                }
                (role, policy) => {
                    let is_tied_output = role == Role::Output && matches!(policy, Policy::Tied(_));
                    is_unconstrained &= is_tied_output && !has_output;
                    (has_output, has_others) = (true, true);
                    value = self.add_other_operand(machine, constraint, block);
                    access(constraint)
                }
            };
            self.constraints.push(constraint.with_value(value));
            self.operands.push(OperandInfo { value, inst, tie: None.into(), access });
        }
        let operands = self.operands.since(first_operand);
        if has_others {
            self.link_operands(function, client, operands);
        } else if let Some(output) = tied_output {
            // All the other operands are inputs, and the output is tied to the first of them.
            self.tie(output, first_operand + u32::from(output == first_operand));
        }
        let (clobbered, safepoint) = (function.clobbers(client), function.safepoint(client));
        let mut clobbers = None.into();
        if !clobbered.is_empty() {
            (clobbers, is_unconstrained) = (self.clobbers.push((inst, clobbered)).into(), false);
            self.named_regs |= clobbered;
            self.needs_lowering |= function.is_constant(client);
            self.has_calls |= may_call(function, client);
        }
        if safepoint != Safepoint::No {
            (self.has_safepoints, is_unconstrained) = (true, false);
            self.has_calls |= may_call(function, client);
        }
        let attributes = function.attributes(client);
        if attributes.contains(Attributes::RETURNS_TWICE) {
            self.returns_twice.push(inst);
            (self.has_calls, is_unconstrained) = (true, false);
        } else if attributes.contains(Attributes::PURE) {
            self.pure.push(inst);
        }
        self.insts.push(InstInfo {
            client,
            block,
            operands,
            clobbers,
            safepoint,
            is_unconstrained,
        });
    }

    /// Records any operand of the instruction that is being added, and returns its value.
    #[inline(never)]
    fn add_other_operand(&mut self, machine: &Machine, operand: Operand, block: BlockId) -> Value {
        let inst = self.insts.next_key();
        let mut value = operand.value().unwrap_or(Value::from_usize(self.values.len()));
        if let Some(ty) = operand.temp_type() {
            self.values.push(undefined(machine, value, ty));
        }
        match access(operand) {
            Access::EarlyDef => self.add_def(value, block, inst.early(), Origin::Operand),
            Access::Def => self.add_def(value, block, inst.late(), Origin::Operand),
            _ if operand.role().is_output() => {}
            _ => value = self.add_use(value, block, inst.early()),
        }
        match operand.policy() {
            Policy::Fixed(reg) => self.named_regs.insert(reg),
            Policy::Out(offset) => {
                let size = machine.move_size(self.values[value].ty);
                self.outgoing_size = self.outgoing_size.max(u32::from(offset) + u32::from(size));
            }
            Policy::Reg | Policy::Any | Policy::Stack | Policy::Subset(_) => {}
            Policy::Tied(_) | Policy::Same(_) | Policy::Arg(_) => {}
            _ => self.needs_lowering = true,
        }
        value
    }

    /// Links tied outputs and copies to their inputs, and recovered entries to their outputs.
    #[inline(never)]
    fn link_operands(
        &mut self,
        function: &impl Function,
        inst: Inst,
        operands: IdRange<OperandId>,
    ) {
        let (mut inputs, mut has_recovered) = (std::mem::take(&mut self.inputs), false);
        inputs.clear();
        for id in operands.iter() {
            let constraint = self.constraints[id];
            has_recovered |= constraint.role() == Role::Recovered;
            let (Policy::Tied(index) | Policy::Same(index)) = constraint.policy() else { continue };
            if inputs.is_empty() {
                inputs.extend(operands.iter().filter(|&id| self.constraints[id].role().is_input()));
            }
            let input = inputs[usize::from(index)];
            if constraint.policy() == Policy::Tied(index) {
                self.tie(id, input);
            } else {
                self.add_copy(self.operands[id].value, self.operands[input].value);
            }
        }
        self.inputs = inputs;
        if has_recovered {
            let id = |index: usize| operands.start + index as u32;
            for (entry, output) in recoveries(function, inst) {
                self.operands[id(entry)].tie = id(output).into();
            }
        }
    }

    #[inline]
    fn tie(&mut self, output: OperandId, input: OperandId) {
        self.operands[output].tie = input.into();
        self.operands[input].tie = output.into();
    }

    #[inline]
    fn add_def(&mut self, value: Value, block: BlockId, position: Position, origin: Origin) {
        let info = &mut self.values[value];
        (info.origin, info.def_block, info.def) = (origin, block.into(), position);
    }

    /// Notes a use of `value`, and returns its source, which the use names from now on.
    #[inline]
    fn add_use(&mut self, value: Value, block: BlockId, position: Position) -> Value {
        let source = self.values[value].source;
        let info = &mut self.values[source];
        info.last_use = position.into();
        if !info.is_defined_in(block) && !info.is_global() {
            info.global = self.globals.push(source).into();
        }
        source
    }
}

/// Whether `inst` is a call, if it has clobbers or a safepoint.
#[inline]
fn may_call(function: &impl Function, inst: Inst) -> bool {
    let attributes = function.attributes(inst);
    !attributes.contains(Attributes::NO_CALL) && !attributes.contains(Attributes::PURE)
}

/// A value whose definition has not been seen.
#[inline]
fn undefined(machine: &Machine, value: Value, ty: Type) -> ValueInfo {
    ValueInfo {
        origin: Origin::Unreachable,
        source: value,
        def_block: None.into(),
        def: Position::default(),
        last_use: None.into(),
        global: None.into(),
        ty,
        class: machine.type_class(ty),
    }
}

/// Pairs the index of each recovered snapshot entry of `inst` with that of the output that is tied
/// to an input of its value. The values must be the same by name: a copy does not count.
pub(crate) fn recoveries(function: &impl Function, inst: Inst) -> Vec<(usize, usize)> {
    let inputs: Vec<Operand> =
        function.operands(inst).filter(|operand| operand.role().is_input()).collect();
    let mut overwritten = Vec::new();
    for (index, output) in function.operands(inst).enumerate() {
        if let (Policy::Tied(input), true) = (output.policy(), output.role().is_output()) {
            overwritten.push((inputs[usize::from(input)].value(), index));
        }
    }
    let entries =
        function.operands(inst).enumerate().filter(|(_, entry)| entry.role() == Role::Recovered);
    let output_of = |entry: Operand| overwritten.iter().find(|(value, _)| *value == entry.value());
    entries.filter_map(|(index, entry)| Some((index, output_of(entry)?.1))).collect()
}

#[inline]
fn access(operand: Operand) -> Access {
    match operand.role() {
        Role::Output if matches!(operand.policy(), Policy::Same(_)) => Access::Neither,
        Role::Output if matches!(operand.policy(), Policy::Given(_)) => Access::EarlyDef,
        Role::Output => Access::Def,
        Role::EarlyOutput | Role::Temp => Access::EarlyDef,
        Role::Input | Role::EarlySnapshot => Access::Use,
        Role::Recovered => Access::Neither,
        _ => Access::LateUse,
    }
}
