//! The definitions and uses of a function, in the order of its nodes.
//!
//! An instruction at its place in that order is a *step*. Copies are gone: every use names its
//! value's source. Each temp has a value number of its own, above the function's.

use crate::flow::Flow;
use crate::util::{NONE, Span};
use regproof_lir::constraints::{Solver, Unsolved};
use regproof_lir::{
    Class, Function, Inst, Machine, Operand, Policy, Reg, RegKind, RegSet, Role, Safepoint, Type,
    Value,
};

/// How a value comes to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// An output or a temp.
    Operand,
    /// The phi at this position among its block's.
    Phi(u32),
    /// The output of a constant instruction, which a move can stand in for.
    Constant,
    /// A copy, or a value that no reachable block defines.
    Absent,
}

#[derive(Clone, Copy)]
pub(crate) struct ValueInfo {
    pub origin: Origin,
    pub source: Value,
    /// The node that defines it.
    pub node: u32,
    /// Its number among the values that cross blocks, or `NONE`.
    pub crossing: u32,
    /// The position of its definition.
    pub defined: u32,
    /// 0 if nothing reads it. Else twice the last step that does, plus 1 if an edge from there does.
    pub last_read: u32,
    pub ty: Type,
    pub class: Class,
}

impl ValueInfo {
    /// Whether a block other than its own reads it.
    #[inline]
    pub fn crosses(&self) -> bool {
        self.crossing != NONE
    }

    #[inline]
    pub fn is_read(&self) -> bool {
        self.last_read != 0
    }

    /// Whether it is read after `step`, in the order of the steps.
    #[inline]
    pub fn is_read_after(&self, step: u32) -> bool {
        self.last_read > 2 * step
    }

    /// For a value that `node` reads: whether it is there from the start, phis included.
    #[inline]
    pub fn is_live_at_start_of(&self, node: usize) -> bool {
        self.node as usize != node || matches!(self.origin, Origin::Phi(_))
    }
}

/// What an operand does to its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    EarlyWrite,
    Write,
    Read,
    LateRead,
    /// A `same` output or a recovered entry.
    Neither,
}

#[derive(Clone, Copy)]
pub(crate) struct Mention {
    pub value: Value,
    pub step: u32,
    /// An operand number, or `NONE`: for a tied pair the other's, and for a recovered entry that
    /// of the output that undoes it.
    pub tie: u32,
    pub access: Access,
}

impl Mention {
    #[inline]
    pub fn reads(self) -> bool {
        matches!(self.access, Access::Read | Access::LateRead)
    }

    #[inline]
    pub fn writes(self) -> bool {
        matches!(self.access, Access::EarlyWrite | Access::Write)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub inst: Inst,
    pub node: u32,
    pub operands: Span,
    /// Its entry in `Code::clobbers`, or `NONE`.
    clobbers: u32,
    pub safepoint: Safepoint,
    /// Whether it has only `reg` inputs, read at step 2, and at most one `reg` or tied output.
    pub is_plain: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct NodeCode {
    pub steps: Span,
    pub operands: Span,
    /// In `Code::phi_values`.
    phis: Span,
}

/// The operands of one step.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    /// The number of the first.
    pub first: usize,
    pub operands: &'a [Operand],
    pub mentions: &'a [Mention],
}

impl<'a> Operands<'a> {
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (usize, Operand, Mention)> + Clone + 'a {
        let pairs = self.operands.iter().zip(self.mentions);
        (self.first..).zip(pairs).map(|(at, (&operand, &mention))| (at, operand, mention))
    }
}

/// Where the moves of an edge go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EdgeSite {
    StartOfTarget,
    EndOfSource,
    NewBlock,
}

#[derive(Default)]
pub(crate) struct Code {
    pub values: Vec<ValueInfo>,
    /// The values that cross blocks, by that number.
    pub crossing: Vec<Value>,
    pub nodes: Vec<NodeCode>,
    pub steps: Vec<Step>,
    /// Parallel arrays, by operand number.
    pub operands: Vec<Operand>,
    pub mentions: Vec<Mention>,
    /// The steps that clobber, and the registers that they name.
    pub clobbers: Vec<(u32, RegSet)>,
    /// The registers that some clobber or fixed operand names.
    pub named: RegSet,
    /// How many bytes of outgoing argument slots the steps use.
    pub outgoing_size: u32,
    pub has_safepoints: bool,
    phi_values: Vec<Value>,
    /// By edge: its phi inputs, in `phi_values`.
    phi_inputs: Vec<Span>,
    /// The operand numbers of the current step's inputs.
    inputs: Vec<u32>,
}

impl Code {
    pub fn build(&mut self, machine: &Machine, function: &impl Function, flow: &Flow) {
        self.values.clear();
        self.values.extend((0..function.num_values() as u32).map(|number| ValueInfo {
            origin: Origin::Absent,
            source: Value::new(number),
            node: NONE,
            crossing: NONE,
            defined: 0,
            last_read: 0,
            ty: Type::default(),
            class: Class::default(),
        }));
        (self.named, self.outgoing_size, self.has_safepoints) = (RegSet::EMPTY, 0, false);
        self.crossing.clear();
        self.nodes.clear();
        self.steps.clear();
        self.operands.clear();
        self.mentions.clear();
        self.clobbers.clear();
        self.phi_values.clear();
        self.phi_inputs.clear();
        for node in 0..flow.nodes.len() {
            self.add_node(machine, function, flow, node);
        }
    }

    #[inline]
    pub fn phis(&self, node: usize) -> &[Value] {
        &self.phi_values[self.nodes[node].phis.range()]
    }

    #[inline]
    pub fn phi_inputs(&self, edge: usize) -> &[Value] {
        &self.phi_values[self.phi_inputs[edge].range()]
    }

    /// What `edge`, which leads to `node`, carries to make `value` live there.
    #[inline]
    pub fn before_phis(&self, edge: usize, node: usize, value: Value) -> Value {
        match self.values[value.index()] {
            ValueInfo { origin: Origin::Phi(at), node: own, .. } if own as usize == node => {
                self.phi_inputs(edge)[at as usize]
            }
            _ => value,
        }
    }

    #[inline]
    pub fn operands_of(&self, step: &Step) -> Operands<'_> {
        let range = step.operands.range();
        Operands {
            first: range.start,
            operands: &self.operands[range.clone()],
            mentions: &self.mentions[range],
        }
    }

    /// Registers for the operands of `step`, by [`Solver::solve`].
    #[inline]
    pub fn solve<'a>(
        &self,
        machine: &Machine,
        step: &Step,
        solver: &'a mut Solver,
        choose: impl FnMut(usize, RegSet) -> Reg,
    ) -> Result<&'a [Option<Reg>], Unsolved> {
        let (operands, clobbers) = (&self.operands[step.operands.range()], self.clobbers_of(step));
        solver.solve(machine, operands, |value| self.values[value.index()].class, clobbers, choose)
    }

    #[inline]
    pub fn clobbers_of(&self, step: &Step) -> RegSet {
        self.clobbers.get(step.clobbers as usize).map_or(RegSet::EMPTY, |entry| entry.1)
    }

    /// The saved registers that the function's own constraints leave alone.
    pub fn untouched_saved(&self, machine: &Machine) -> RegSet {
        machine.regs_of_kind(RegKind::Saved) - machine.overlaps_of(self.named)
    }

    #[inline]
    pub fn is_constant(&self, value: Value) -> bool {
        self.values[value.index()].origin == Origin::Constant
    }

    /// Whether `node` ends in a jump that moves can pass: one with nothing but its target.
    pub fn ends_in_bare_jump(&self, flow: &Flow, node: usize) -> bool {
        let last = &self.steps[self.nodes[node].steps.end as usize - 1];
        flow.nodes[node].edges.len() == 1 && last.operands.len() == 0 && last.is_plain
    }

    pub fn edge_site(&self, flow: &Flow, edge: usize) -> EdgeSite {
        let edge = flow.edges[edge];
        if self.ends_in_bare_jump(flow, edge.from as usize) {
            EdgeSite::EndOfSource
        } else if flow.nodes[edge.to as usize].is_join {
            EdgeSite::NewBlock
        } else {
            EdgeSite::StartOfTarget
        }
    }

    fn add_node(&mut self, machine: &Machine, function: &impl Function, flow: &Flow, node: usize) {
        let (block, edges) = (flow.nodes[node].block, flow.nodes[node].edges);
        let first = (self.phi_values.len(), self.steps.len(), self.operands.len());
        for (at, phi) in function.phis(block).enumerate() {
            self.define(
                machine,
                phi,
                function.value_type(phi),
                (node, 2 * first.1 as u32),
                Origin::Phi(at as u32),
            );
            self.phi_values.push(phi);
        }
        for inst in function.insts(block).iter() {
            self.add_step(machine, function, node, inst);
        }
        self.nodes.push(NodeCode {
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
    fn add_step(&mut self, machine: &Machine, function: &impl Function, node: usize, inst: Inst) {
        let (step, start) = (self.steps.len() as u32, self.operands.len());
        let (mut is_plain, mut refers_to_inputs, mut recovers, mut outputs) =
            (true, false, false, 0);
        for operand in function.operands(inst) {
            let origin = Origin::Operand;
            let mut value = operand.value().unwrap_or(Value::new(self.values.len() as u32));
            let access = access(operand);
            if let Some(ty) = operand.temp_type() {
                let class = machine.type_class(ty);
                let node = node as u32;
                self.values.push(ValueInfo {
                    origin,
                    source: value,
                    node,
                    crossing: NONE,
                    defined: 2 * step,
                    last_read: 0,
                    ty,
                    class,
                });
            } else if !operand.role().is_output() {
                value = self.read(value, node, 2 * step);
            } else if access != Access::Neither {
                let origin = if function.is_constant(inst) { Origin::Constant } else { origin };
                let position = 2 * step + u32::from(access == Access::Write);
                self.define(machine, value, function.value_type(value), (node, position), origin);
                outputs += 1;
            }
            refers_to_inputs |= matches!(operand.policy(), Policy::Tied(_) | Policy::Same(_));
            recovers |= operand.role() == Role::Recovered;
            is_plain &= matches!(operand.role(), Role::Input | Role::Output)
                && matches!(operand.policy(), Policy::Reg | Policy::Tied(_));
            self.operands.push(operand.with_value(value));
            self.mentions.push(Mention { value, step, tie: NONE, access });
        }
        let operands = Span::new(start, self.operands.len());
        if refers_to_inputs {
            self.link_to_inputs(operands);
        }
        if recovers {
            for (entry, output) in recoveries(function, inst) {
                self.mentions[start + entry].tie = (start + output) as u32;
            }
        }
        let (destroyed, mut clobbers) = (function.clobbers(inst), NONE);
        if !destroyed.is_empty() {
            clobbers = self.clobbers.len() as u32;
            self.clobbers.push((step, destroyed));
        }
        let safepoint = function.safepoint(inst);
        is_plain &= outputs <= 1 && clobbers == NONE && safepoint == Safepoint::No;
        if !is_plain {
            self.named |= destroyed;
            self.has_safepoints |= safepoint != Safepoint::No;
            for (operand, mention) in self.operands[start..].iter().zip(&self.mentions[start..]) {
                match operand.policy() {
                    Policy::Fixed(reg) => self.named.insert(reg),
                    Policy::Out(offset) => {
                        let size = machine.move_size(self.values[mention.value.index()].ty);
                        self.outgoing_size =
                            self.outgoing_size.max(u32::from(offset) + u32::from(size));
                    }
                    _ => {}
                }
            }
        }
        self.steps.push(Step { inst, node: node as u32, operands, clobbers, safepoint, is_plain });
    }

    fn link_to_inputs(&mut self, operands: Span) {
        let all = operands.start..operands.end;
        self.inputs.clear();
        self.inputs.extend(all.filter(|&at| self.operands[at as usize].role().is_input()));
        for at in operands.range() {
            match self.operands[at].policy() {
                Policy::Tied(input) => {
                    let input = self.inputs[usize::from(input)];
                    self.mentions[at].tie = input;
                    self.mentions[input as usize].tie = at as u32;
                }
                Policy::Same(input) => {
                    let source = self.mentions[self.inputs[usize::from(input)] as usize].value;
                    self.values[self.mentions[at].value.index()].source = source;
                }
                _ => {}
            }
        }
    }

    #[inline]
    fn define(
        &mut self,
        machine: &Machine,
        value: Value,
        ty: Type,
        (node, defined): (usize, u32),
        origin: Origin,
    ) {
        let info = &mut self.values[value.index()];
        *info = ValueInfo {
            origin,
            node: node as u32,
            defined,
            ty,
            class: machine.type_class(ty),
            ..*info
        };
    }

    /// The source of `value`, whose definition is in an earlier step because it dominates this one.
    #[inline]
    fn read(&mut self, value: Value, node: usize, position: u32) -> Value {
        let source = self.values[value.index()].source;
        let info = &mut self.values[source.index()];
        info.last_read = position;
        if info.node as usize != node && info.crossing == NONE {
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
