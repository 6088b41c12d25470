//! The definitions and uses of a function, in the order of its nodes.
//!
//! An instruction at its place in that order is a *step*. Copies are gone: every use names its
//! value's source. Each temp has a value number of its own, above the function's.

use crate::flow::Flow;
use crate::util::{NONE, Span};
use regproof_lir::constraints::{Effects, Solver, Unsolved};
use regproof_lir::{Class, Inst, Machine, Operand, Reg, RegKind, RegSet, Safepoint, Type, Value};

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
    pub(super) clobbers: u32,
    pub safepoint: Safepoint,
    /// Whether it has only `reg` inputs, read at step 2, and at most one `reg` or tied output.
    pub is_plain: bool,
}

impl Step {
    /// Whether it has no operand, clobber or safepoint.
    #[inline]
    pub fn is_bare(&self) -> bool {
        self.is_plain && self.operands.is_empty()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct NodeCode {
    pub steps: Span,
    pub operands: Span,
    /// In `Code::phi_values`.
    pub(super) phis: Span,
    /// Whether it ends in a jump that moves can pass: one with nothing but its target.
    pub ends_in_bare_jump: bool,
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
    pub(super) phi_values: Vec<Value>,
    /// By edge: its phi inputs, in `phi_values`.
    pub(super) phi_inputs: Vec<Span>,
    /// The operand numbers of the current step's inputs.
    pub(super) inputs: Vec<u32>,
}

impl Code {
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
        let operands = &self.operands[step.operands.range()];
        let is_safepoint = step.safepoint != Safepoint::No;
        let effects = Effects { clobbers: self.clobbers_of(step), is_safepoint };
        solver.solve(machine, operands, |value| self.values[value.index()].class, effects, choose)
    }

    #[inline]
    pub fn clobbers_of(&self, step: &Step) -> RegSet {
        self.clobbers.get(step.clobbers as usize).map_or(RegSet::EMPTY, |entry| entry.1)
    }

    /// The saved registers that the function's own constraints leave alone.
    pub fn untouched_saved(&self, machine: &Machine) -> RegSet {
        machine.regs_of_kind(RegKind::Saved) - machine.overlaps_of(self.named)
    }

    /// The registers that `value` can take.
    #[inline]
    pub fn allocatable(&self, machine: &Machine, value: Value) -> RegSet {
        machine.allocatable(self.values[value.index()].class)
    }

    #[inline]
    pub fn is_constant(&self, value: Value) -> bool {
        self.values[value.index()].origin == Origin::Constant
    }

    #[inline]
    pub fn edge_site(&self, flow: &Flow, edge: usize) -> EdgeSite {
        let edge = flow.edges[edge];
        if self.nodes[edge.from as usize].ends_in_bare_jump {
            EdgeSite::EndOfSource
        } else if flow.nodes[edge.to as usize].is_join {
            EdgeSite::NewBlock
        } else {
            EdgeSite::StartOfTarget
        }
    }
}
