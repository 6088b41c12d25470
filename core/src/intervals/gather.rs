//! Reads a function's instructions into [`Code`].

use super::code::{Access, Code, EdgeSite, Mention, NodeCode, Origin, Step, ValueInfo};
use crate::flow::Flow;
use crate::util::{NONE, Span};
use regproof_lir::{
    Function, Inst, Machine, Operand, Policy, RegSet, Role, Safepoint, Type, Value,
};

impl ValueInfo {
    #[inline]
    fn absent(machine: &Machine, source: Value, ty: Type) -> Self {
        let (origin, class) = (Origin::Absent, machine.type_class(ty));
        Self { origin, source, node: NONE, crossing: NONE, defined: 0, last_read: 0, ty, class }
    }
}

impl Code {
    pub fn build(&mut self, machine: &Machine, function: &impl Function, flow: &Flow) {
        let values = (0..function.num_values() as u32).map(Value::new);
        self.values.clear();
        self.values.extend(values.map(|v| ValueInfo::absent(machine, v, function.value_type(v))));
        (self.named, self.outgoing_size, self.has_safepoints) = (RegSet::EMPTY, 0, false);
        self.crossing.clear();
        self.nodes.clear();
        self.steps.clear();
        self.operands.clear();
        self.mentions.clear();
        self.clobbers.clear();
        self.phi_values.clear();
        self.phi_inputs.clear();
        self.nodes.reserve(flow.nodes.len());
        self.steps.reserve(function.num_insts());
        self.phi_inputs.reserve(flow.edges.len());
        for node in 0..flow.nodes.len() {
            self.add_node(machine, function, flow, node as u32);
        }
        if !machine.slots_suit_all() {
            for (operand, mention) in self.operands.iter_mut().zip(&self.mentions) {
                *operand = machine.narrow_policy(*operand, self.values[mention.value.index()].ty);
            }
        }
        // Any of these may be a call, and the callee then uses its home space.
        if !self.clobbers.is_empty() || self.has_safepoints || self.outgoing_size != 0 {
            self.outgoing_size = self.outgoing_size.max(machine.home_space().into());
        }
    }

    #[inline]
    fn add_node(&mut self, machine: &Machine, function: &impl Function, flow: &Flow, node: u32) {
        let (block, edges) = (flow.nodes[node as usize].block, flow.nodes[node as usize].edges);
        let first = (self.phi_values.len(), self.steps.len(), self.operands.len());
        for (at, phi) in (0..).zip(function.phis(block)) {
            self.define(phi, node, 2 * first.1 as u32, Origin::Phi(at));
            self.phi_values.push(phi);
        }
        for inst in function.insts(block).iter() {
            self.add_step(machine, function, node, inst);
        }
        self.nodes.push(NodeCode {
            ends_in_bare_jump: edges.len() == 1 && self.steps.last().is_some_and(Step::is_bare),
            phis: Span::new(first.0, self.phi_values.len()),
            steps: Span::new(first.1, self.steps.len()),
            operands: Span::new(first.2, self.operands.len()),
        });
        for (number, edge) in edges.range().enumerate() {
            let start = self.phi_values.len();
            for input in function.phi_inputs(block, number) {
                let input = self.read(input, node, 2 * self.steps.len() as u32 - 1);
                self.phi_values.push(input);
                // After the phis, a move from the constant would no longer be known as the phi.
                if self.is_constant(input) && self.edge_site(flow, edge) == EdgeSite::StartOfTarget
                {
                    self.values[input.index()].origin = Origin::Operand;
                }
            }
            self.phi_inputs.push(Span::new(start, self.phi_values.len()));
        }
    }

    #[inline]
    fn add_step(&mut self, machine: &Machine, function: &impl Function, node: u32, inst: Inst) {
        let (step, start) = (self.steps.len() as u32, self.operands.len() as u32);
        let (mut is_plain, mut output, mut first_input, mut is_tied) = (true, NONE, NONE, false);
        let mut is_unusual = false;
        for operand in function.operands(inst) {
            let (at, mut value) = (self.operands.len() as u32, operand.value().unwrap_or_default());
            let access = match (operand.role(), operand.policy()) {
                (Role::Input, Policy::Reg) => {
                    value = self.read(value, node, 2 * step);
                    first_input = first_input.min(at);
                    Access::Read
                }
                (Role::Output, policy @ (Policy::Reg | Policy::Tied(0))) if output == NONE => {
                    let origin =
                        if function.is_constant(inst) { Origin::Constant } else { Origin::Operand };
                    self.define(value, node, 2 * step + 1, origin);
                    (output, is_tied) = (at, policy != Policy::Reg);
                    Access::Write
                }
                (role, policy) => {
                    let is_tie = role == Role::Output && matches!(policy, Policy::Tied(_));
                    is_plain &= is_tie && output == NONE;
                    (output, is_unusual) = (at, true);
                    value = self.add_unusual(machine, operand, node);
                    access(operand)
                }
            };
            self.operands.push(operand.with_value(value));
            self.mentions.push(Mention { value, step, tie: NONE, access });
        }
        let operands = Span { start, end: self.operands.len() as u32 };
        if is_unusual {
            self.link(function, inst, operands);
        } else if is_tied {
            self.tie(output, first_input);
        }
        let (destroyed, safepoint, mut clobbers) =
            (function.clobbers(inst), function.safepoint(inst), NONE);
        if !destroyed.is_empty() {
            (clobbers, is_plain) = (self.clobbers.len() as u32, false);
            self.clobbers.push((step, destroyed));
            self.named |= destroyed;
        }
        if safepoint != Safepoint::No {
            (self.has_safepoints, is_plain) = (true, false);
        }
        self.steps.push(Step { inst, node, operands, clobbers, safepoint, is_plain });
    }

    /// Records an operand of the step that is being added, and returns the value that it names.
    #[inline(never)]
    fn add_unusual(&mut self, machine: &Machine, operand: Operand, node: u32) -> Value {
        let (position, access) = (2 * self.steps.len() as u32, access(operand));
        let mut value = operand.value().unwrap_or(Value::new(self.values.len() as u32));
        self.values.extend(operand.temp_type().map(|ty| ValueInfo::absent(machine, value, ty)));
        match access {
            Access::EarlyWrite => self.define(value, node, position, Origin::Operand),
            Access::Write => self.define(value, node, position + 1, Origin::Operand),
            _ if operand.role().is_output() => {}
            _ => value = self.read(value, node, position),
        }
        match operand.policy() {
            Policy::Fixed(reg) => self.named.insert(reg),
            Policy::Out(offset) => {
                let size = machine.move_size(self.values[value.index()].ty);
                self.outgoing_size = self.outgoing_size.max(u32::from(offset) + u32::from(size));
            }
            _ => {}
        }
        value
    }

    /// Links ties and copies to their inputs, and recovered entries to their outputs.
    #[inline(never)]
    fn link(&mut self, function: &impl Function, inst: Inst, operands: Span) {
        let (mut inputs, mut recovers) = (std::mem::take(&mut self.inputs), false);
        inputs.clear();
        for at in operands.range() {
            let operand = self.operands[at];
            recovers |= operand.role() == Role::Recovered;
            let (Policy::Tied(number) | Policy::Same(number)) = operand.policy() else { continue };
            if inputs.is_empty() {
                let all = operands.start..operands.end;
                inputs.extend(all.filter(|&at| self.operands[at as usize].role().is_input()));
            }
            let input = inputs[usize::from(number)];
            if operand.policy() == Policy::Tied(number) {
                self.tie(at as u32, input);
            } else {
                self.values[self.mentions[at].value.index()].source =
                    self.mentions[input as usize].value;
            }
        }
        self.inputs = inputs;
        if recovers {
            for (entry, output) in recoveries(function, inst) {
                self.mentions[operands.start as usize + entry].tie = operands.start + output as u32;
            }
        }
    }

    #[inline]
    fn tie(&mut self, output: u32, input: u32) {
        self.mentions[output as usize].tie = input;
        self.mentions[input as usize].tie = output;
    }

    #[inline]
    fn define(&mut self, value: Value, node: u32, position: u32, origin: Origin) {
        let info = &mut self.values[value.index()];
        (info.origin, info.node, info.defined) = (origin, node, position);
    }

    /// The source of `value`, whose definition is in an earlier step because it dominates this one.
    #[inline]
    fn read(&mut self, value: Value, node: u32, position: u32) -> Value {
        let source = self.values[value.index()].source;
        let info = &mut self.values[source.index()];
        info.last_read = position;
        if info.node != node && info.crossing == NONE {
            info.crossing = self.crossing.len() as u32;
            self.crossing.push(source);
        }
        source
    }
}

/// The position of each recovered entry of `inst`, and of the output that is tied to an input of
/// its value. Here a copy does not stand for its source.
pub(crate) fn recoveries(function: &impl Function, inst: Inst) -> Vec<(usize, usize)> {
    let inputs: Vec<Operand> =
        function.operands(inst).filter(|operand| operand.role().is_input()).collect();
    let mut undoing = Vec::new();
    for (at, output) in function.operands(inst).enumerate() {
        if let (Policy::Tied(input), true) = (output.policy(), output.role().is_output()) {
            undoing.push((inputs[usize::from(input)].value(), at));
        }
    }
    let entries =
        function.operands(inst).enumerate().filter(|(_, entry)| entry.role() == Role::Recovered);
    let output_of = |entry: Operand| undoing.iter().find(|(value, _)| *value == entry.value());
    entries.filter_map(|(at, entry)| Some((at, output_of(entry)?.1))).collect()
}

#[inline]
fn access(operand: Operand) -> Access {
    match operand.role() {
        Role::Output if matches!(operand.policy(), Policy::Same(_)) => Access::Neither,
        Role::Output => Access::Write,
        Role::EarlyOutput | Role::Temp => Access::EarlyWrite,
        Role::Input | Role::EarlySnapshot => Access::Read,
        Role::Recovered => Access::Neither,
        _ => Access::LateRead,
    }
}
