//! What is known of each value, operand, instruction and block.

use super::Pins;
use crate::cfg::Cfg;
use crate::collections::{IdRange, Span, Table, ValueMap, entity};
use crate::entities::{BlockId, EdgeId, GlobalId, InstId, OperandId, Position};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::constraints::{Effects, Solver, Unsolved};
use regproof_lir::{
    Class, Inst, Machine, Operand, Point, Reg, RegKind, RegSet, Safepoint, Type, Value,
};

entity! {
    /// An instruction that clobbers registers.
    pub(crate) ClobberId;
}

/// What every stage after this one reads.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub machine: &'a Machine,
    pub cfg: &'a Cfg,
    pub code: &'a Code,
}

/// What defines a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// An output or a temp.
    Operand,
    /// The phi with this index among its block's.
    Phi(u32),
    /// An instruction that can be rematerialized: a move can stand in for it.
    Constant,
    /// A copy. Its uses name its source instead.
    Copy,
    /// Nothing in reachable code.
    Unreachable,
}

#[derive(Clone, Copy)]
pub(crate) struct ValueInfo {
    pub origin: Origin,
    /// The start of the chain of copies that leads to it, or else the value itself.
    pub source: Value,
    /// Where it is defined. A copy and an unreachable value have no block.
    pub def_block: PackedOption<BlockId>,
    pub def: Position,
    /// The early position of the last instruction that uses it, in linear order, or the late one if
    /// an edge from there passes it to a phi.
    pub last_use: PackedOption<Position>,
    pub global: PackedOption<GlobalId>,
    pub ty: Type,
    pub class: Class,
}

impl ValueInfo {
    /// Whether a block other than its own uses it.
    #[inline]
    pub fn is_global(&self) -> bool {
        self.global.is_some()
    }

    #[inline]
    pub fn is_used(&self) -> bool {
        self.last_use.is_some()
    }

    #[inline]
    pub fn is_phi(&self) -> bool {
        matches!(self.origin, Origin::Phi(_))
    }

    #[inline]
    pub fn is_defined_in(&self, block: BlockId) -> bool {
        self.def_block == block.into()
    }
}

/// What an operand does to its value, and at which of its instruction's two positions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    EarlyDef,
    Def,
    Use,
    LateUse,
    /// A `same` output, or a recovered snapshot entry.
    Neither,
}

/// A use or a definition.
#[derive(Clone, Copy)]
pub(crate) struct OperandInfo {
    pub value: Value,
    pub inst: InstId,
    /// The other operand of a tied pair. For a recovered snapshot entry, the output that it is
    /// recovered from.
    pub tie: PackedOption<OperandId>,
    pub access: Access,
}

impl OperandInfo {
    #[inline]
    pub fn is_use(self) -> bool {
        matches!(self.access, Access::Use | Access::LateUse)
    }

    #[inline]
    pub fn is_def(self) -> bool {
        matches!(self.access, Access::EarlyDef | Access::Def)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct InstInfo {
    /// The client's number for it.
    pub client: Inst,
    pub block: BlockId,
    pub operands: IdRange<OperandId>,
    pub(super) clobbers: PackedOption<ClobberId>,
    pub safepoint: Safepoint,
    /// Whether it has only early `reg` inputs and at most one `reg` or tied output, with no clobber
    /// and no safepoint. Most instructions are so, and need no constraint solver.
    pub is_unconstrained: bool,
}

impl InstInfo {
    /// Whether it has no operand, clobber or safepoint.
    #[inline]
    pub fn is_bare(&self) -> bool {
        self.is_unconstrained && self.operands.is_empty()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct BlockCode {
    pub insts: IdRange<InstId>,
    pub operands: IdRange<OperandId>,
    pub(super) phis: Span,
    /// The phi inputs of all its edges.
    pub(super) passed: Span,
    /// Whether it ends in a bare instruction with one successor, before which the edge's moves can
    /// go.
    pub ends_in_bare_jump: bool,
}

/// The operands of one instruction.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    pub ids: IdRange<OperandId>,
    pub constraints: &'a [Operand],
    pub infos: &'a [OperandInfo],
}

impl<'a> Operands<'a> {
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (OperandId, Operand, OperandInfo)> + Clone + 'a {
        let pairs = self.constraints.iter().zip(self.infos);
        self.ids.iter().zip(pairs).map(|(id, (&constraint, &info))| (id, constraint, info))
    }

    /// The operands that read a value, each with that value.
    #[inline]
    pub fn uses(self) -> impl Iterator<Item = (OperandId, Value)> + Clone + 'a {
        let all = self.ids.iter().zip(self.infos);
        all.filter(|(_, info)| info.is_use()).map(|(id, info)| (id, info.value))
    }

    /// The operands that write a value, each with that value.
    #[inline]
    pub fn defs(self) -> impl Iterator<Item = (OperandId, Value)> + Clone + 'a {
        let all = self.ids.iter().zip(self.infos);
        all.filter(|(_, info)| info.is_def()).map(|(id, info)| (id, info.value))
    }
}

/// Where the moves of an edge go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EdgeSite {
    StartOfTarget,
    EndOfSource,
    /// The edge is critical, and the client splits it.
    NewBlock,
    /// Before this jump, of a forwarding block.
    Forwarding(Inst),
}

#[derive(Default)]
pub(crate) struct Code {
    pub values: ValueMap<ValueInfo>,
    /// How many of the values are the client's. The rest are temps.
    pub num_client_values: usize,
    pub globals: PrimaryMap<GlobalId, Value>,
    pub blocks: PrimaryMap<BlockId, BlockCode>,
    pub insts: PrimaryMap<InstId, InstInfo>,
    pub operands: PrimaryMap<OperandId, OperandInfo>,
    /// Each operand's role and policy, as the solver takes them.
    pub constraints: PrimaryMap<OperandId, Operand>,
    /// The instructions that clobber, in order, and the registers that they name.
    pub clobbers: PrimaryMap<ClobberId, (InstId, RegSet)>,
    /// The registers that some clobber or fixed operand names.
    pub named_regs: RegSet,
    /// How many bytes of outgoing argument slots the instructions use.
    pub outgoing_size: u32,
    pub has_safepoints: bool,
    /// Whether a second return leaves the pointers in registers stale. By the model it does if the
    /// function has any safepoint, even an unreachable one.
    pub second_returns_spoil_pointers: bool,
    /// Whether the plan needs the register state at every instruction, and not just at safepoints.
    pub needs_all_states: bool,
    /// Whether the function has something that only [`crate::lower`] knows how to allocate.
    pub needs_lowering: bool,
    /// The instructions that return twice, in order.
    pub returns_twice: Vec<InstId>,
    /// The `pure` instructions, in order.
    pub pure: Vec<InstId>,
    /// The client's register hints, with sources in place of copies.
    pub hints: Vec<(Value, Reg)>,
    pub pins: Pins,
    /// Whether an instruction is a call, by its clobbers, its safepoint or its returning twice.
    pub(super) has_calls: bool,
    /// The lists of phis and of phi inputs.
    pub(super) phi_values: Vec<Value>,
    pub(super) phi_inputs: PrimaryMap<EdgeId, Span>,
    /// Scratch space: the inputs of the instruction that is being read.
    pub(super) inputs: Vec<OperandId>,
}

impl Code {
    /// Adds what the lowering asks for, to the tables of the function that it made.
    pub fn pin(&mut self, pins: Pins) {
        // Only a constrained instruction is asked whether it is flushed.
        for inst in self.insts.values_mut() {
            inst.is_unconstrained &= !pins.flushed.contains(&inst.client);
        }
        self.pins = pins;
    }

    /// How many instructions, operands, phis and phi inputs the function has.
    pub fn size(&self) -> usize {
        self.insts.len() + self.operands.len() + self.phi_values.len()
    }

    #[inline]
    pub fn phis(&self, block: BlockId) -> &[Value] {
        &self.phi_values[self.blocks[block].phis]
    }

    /// What `edge` passes to each phi of its target.
    #[inline]
    pub fn phi_inputs(&self, edge: EdgeId) -> &[Value] {
        &self.phi_values[self.phi_inputs[edge]]
    }

    /// What all the edges out of `block` pass to phis.
    #[inline]
    pub fn phi_inputs_from(&self, block: BlockId) -> &[Value] {
        &self.phi_values[self.blocks[block].passed]
    }

    /// Translates `value` back along `edge`, which leads to `target`: a phi of that block becomes
    /// its input, and any other value stays itself.
    #[inline]
    pub fn phi_translate(&self, edge: EdgeId, target: BlockId, value: Value) -> Value {
        let info = &self.values[value];
        match info.origin {
            Origin::Phi(index) if info.is_defined_in(target) => {
                self.phi_inputs(edge)[index as usize]
            }
            _ => value,
        }
    }

    #[inline]
    pub fn operands_of(&self, inst: &InstInfo) -> Operands<'_> {
        let ids = inst.operands;
        Operands { ids, constraints: &self.constraints[ids], infos: &self.operands[ids] }
    }

    #[inline]
    pub fn clobbers_of(&self, inst: &InstInfo) -> RegSet {
        self.clobbers.lookup(inst.clobbers).map_or(RegSet::EMPTY, |&(_, regs)| regs)
    }

    /// The instructions of some consecutive blocks.
    #[inline]
    pub fn insts_of(&self, blocks: IdRange<BlockId>) -> IdRange<InstId> {
        IdRange::new(self.blocks[blocks.start].insts.start, self.blocks[blocks.last()].insts.end)
    }

    /// Finds a register for each operand of `inst` that must have one, so that all `constraints`
    /// hold. Where several would do, `choose` picks one.
    #[inline]
    pub fn solve<'a>(
        &self,
        machine: &Machine,
        inst: &InstInfo,
        constraints: &[Operand],
        solver: &'a mut Solver,
        mut choose: impl FnMut(OperandId, RegSet) -> Reg,
    ) -> Result<&'a [Option<Reg>], Unsolved> {
        let is_safepoint = inst.safepoint != Safepoint::No;
        let effects = Effects::new(self.clobbers_of(inst), is_safepoint);
        let class_of = |value| self.values[value].class;
        let choose = |index: usize, regs| choose(inst.operands.start + index as u32, regs);
        solver.solve(machine, constraints, class_of, effects, choose)
    }

    /// The callee-saved registers that the function's own constraints leave alone. The first use of
    /// one costs a save and a restore.
    pub fn unused_saved(&self, machine: &Machine) -> RegSet {
        machine.regs_of_kind(RegKind::Saved) - machine.overlaps_of(self.named_regs)
    }

    /// The registers that `value` can take.
    #[inline]
    pub fn allocatable(&self, machine: &Machine, value: Value) -> RegSet {
        machine.allocatable(self.values[value].class)
    }

    #[inline]
    pub fn is_constant(&self, value: Value) -> bool {
        self.values[value].origin == Origin::Constant
    }

    /// The value whose interval `value` shares: its source if it is a reachable copy.
    pub fn representative(&self, value: Value) -> Value {
        let info = &self.values[value];
        if info.origin == Origin::Copy { info.source } else { value }
    }

    #[inline]
    pub fn edge_site(&self, cfg: &Cfg, edge: EdgeId) -> EdgeSite {
        let (edge, via) = (cfg.edges[edge], cfg.via[edge]);
        if let Some((_, jump)) = via {
            EdgeSite::Forwarding(jump)
        } else if self.blocks[edge.from].ends_in_bare_jump {
            EdgeSite::EndOfSource
        } else if cfg.blocks[edge.to].is_join {
            EdgeSite::NewBlock
        } else {
            EdgeSite::StartOfTarget
        }
    }

    /// Where the moves of `edge` go, in the client's terms.
    pub fn edge_point(&self, cfg: &Cfg, edge: EdgeId) -> Point {
        let (from, to) = (cfg.edges[edge].from, cfg.edges[edge].to);
        let next_inst = match self.edge_site(cfg, edge) {
            EdgeSite::StartOfTarget => self.blocks[to].insts.start,
            EdgeSite::EndOfSource => self.blocks[from].insts.last(),
            EdgeSite::NewBlock => {
                let (block, number) = cfg.client_edge(edge);
                return Point::Edge(block, number);
            }
            EdgeSite::Forwarding(jump) => return Point::Before(jump),
        };
        Point::Before(self.insts[next_inst].client)
    }
}
