//! Finds the closed edges and their bundles, and decides what the phis of sealed blocks share.

use super::{Lowering, base_entry};
use crate::code::{Bundle, Dispatch};
use crate::collections::UnionFind;
use crate::entities::{BlockId, EdgeId};
use regproof_lir::{Function, Policy, Reg, RegKind, RegSet, Safepoint, Value};
use std::collections::{BTreeMap, BTreeSet};

/// How many teams a phi tries to join. This keeps the time linear.
const MAX_TEAMS_TRIED: usize = 8;

/// Phis of different blocks that can arrive in one place, since no source passes them different values.
struct Team {
    leader: Value,
    latest_block: BlockId,
    inputs: BTreeMap<BlockId, Value>,
}

#[derive(Default)]
struct Teams {
    all: Vec<Team>,
    /// The teams to which a source passes a value.
    by_input: BTreeMap<(BlockId, Value), Vec<usize>>,
}

impl Teams {
    /// Puts `phi` of `block`, which gets these `inputs` from its sources, in a team. Returns the leader.
    fn join(&mut self, phi: Value, block: BlockId, inputs: &[(BlockId, Value)]) -> Value {
        let fits = |team: &Team| {
            let agrees =
                |(from, input): &(_, _)| team.inputs.get(from).is_none_or(|it| it == input);
            team.latest_block != block && inputs.iter().all(agrees)
        };
        let fewest = inputs.iter().filter_map(|it| self.by_input.get(it)).min_by_key(|it| it.len());
        let mut tried = fewest.into_iter().flatten().copied().take(MAX_TEAMS_TRIED);
        let number = tried.find(|&it| fits(&self.all[it])).unwrap_or_else(|| {
            self.all.push(Team { leader: phi, latest_block: block, inputs: BTreeMap::new() });
            self.all.len() - 1
        });
        let team = &mut self.all[number];
        team.latest_block = block;
        for &(from, input) in inputs {
            if team.inputs.insert(from, input).is_none() {
                self.by_input.entry((from, input)).or_default().push(number);
            }
        }
        team.leader
    }
}

impl<F: Function> Lowering<'_, F> {
    /// Finds the closed edges and the sealed blocks. Returns the latter, each with its sources.
    pub(super) fn seal_blocks(&mut self) -> Vec<(BlockId, BTreeSet<BlockId>)> {
        let (cfg, code) = (self.input.cfg, self.input.code);
        let (mut sealed, mut teams) = (Vec::new(), Teams::default());
        for (id, block) in &cfg.blocks {
            let has_given = !self.given(id).is_empty();
            let is_closed = |edge: &EdgeId| {
                let (client, number) = cfg.client_edge(*edge);
                // The moves of an edge can go before a bare jump.
                (has_given || block.is_join)
                    && !self.function.can_split(client, number as usize)
                    && !code.blocks[cfg.edges[*edge].from].ends_in_bare_jump
            };
            let closed = Vec::from_iter(cfg.in_edges(id).iter().copied().filter(is_closed));
            let sources = BTreeSet::from_iter(closed.iter().map(|&edge| cfg.edges[edge].from));
            if has_given || sources.len() > 1 {
                self.contested.insert(block.client);
            } else if sources.is_empty() {
                continue;
            }
            self.lowered.pins.sealed.insert(block.client);
            self.lowered.pins.closed.extend(closed.iter().map(|&edge| cfg.client_edge(edge)));
            self.house_phis(id, &closed, &mut teams);
            sealed.push((id, sources));
        }
        sealed
    }

    /// Gives each phi of the sealed `block` the slot of its team.
    fn house_phis(&mut self, block: BlockId, closed: &[EdgeId], teams: &mut Teams) {
        let (cfg, code) = (self.input.cfg, self.input.code);
        for (at, &phi) in code.phis(block).iter().enumerate() {
            if !self.is_movable(phi) {
                continue;
            }
            let input =
                |&edge: &EdgeId| (cfg.edges[edge].from, self.source(code.phi_inputs(edge)[at]));
            let inputs: Vec<(BlockId, Value)> = closed.iter().map(input).collect();
            let (arriving, size) = (self.copy_of(phi), self.move_size(phi));
            let (leader, homes) = (teams.join(arriving, block, &inputs), &mut self.lowered.homes);
            if leader == arriving {
                homes.add(arriving, size);
            } else {
                homes.offsets.insert(arriving, homes.offsets[&leader]);
            }
            self.lowered.pins.leaders.insert(arriving, leader);
            self.phi_slots.insert(phi, arriving);
        }
    }

    /// Lets registers cross the bundles whose sources only read, and whose targets are given nothing.
    pub(super) fn open_bundles(&mut self, sealed: &[(BlockId, BTreeSet<BlockId>)]) {
        let (cfg, mut sets) = (self.input.cfg, UnionFind::default());
        sets.reset(cfg.blocks.len());
        for (_, sources) in sealed {
            for (&one, &next) in sources.iter().zip(sources.iter().skip(1)) {
                let (one, next) = (sets.find(one), sets.find(next));
                sets.attach(one, next);
            }
        }
        let mut bundles: BTreeMap<BlockId, (BTreeSet<BlockId>, Vec<BlockId>)> = BTreeMap::new();
        for (target, sources) in sealed {
            let Some(&first) = sources.first() else { continue };
            let bundle = bundles.entry(sets.find(first)).or_default();
            bundle.0.extend(sources);
            bundle.1.push(*target);
        }
        for (sources, targets) in bundles.values() {
            if targets.iter().all(|&target| self.given(target).is_empty()) {
                self.open_bundle(sources, targets);
            }
        }
    }

    fn open_bundle(&mut self, sources: &BTreeSet<BlockId>, targets: &[BlockId]) {
        let (machine, cfg) = (self.input.machine, self.input.cfg);
        let inputs = sources.iter().map(|&source| self.dispatch_inputs(source));
        let Some(inputs) = inputs.collect::<Option<Vec<_>>>() else { return };
        let spares: RegSet = inputs.iter().flatten().map(|&(_, spare)| spare).collect();
        let regs = RegSet::from_iter(machine.regs()) - machine.overlapping() - spares;
        let pins = &mut self.lowered.pins;
        let bundle = pins.bundles.len();
        pins.bundles.push(Bundle { regs, has_one_source: sources.len() == 1 });
        pins.bundle_into.extend(targets.iter().map(|&it| (cfg.blocks[it].client, bundle)));
        for (&source, inputs) in sources.iter().zip(inputs) {
            self.dispatches.insert(source, Dispatch { bundle, inputs });
        }
    }

    /// The [inputs](Dispatch::inputs) of the terminator of `block`, if it only reads registers.
    fn dispatch_inputs(&self, block: BlockId) -> Option<Vec<(RegSet, Reg)>> {
        let (machine, code, function) = (self.input.machine, self.input.code, self.function);
        let inst = code.insts[code.blocks[block].insts.last()].client;
        if !function.clobbers(inst).is_empty() || function.safepoint(inst) != Safepoint::No {
            return None;
        }
        let (mut inputs, mut taken) = (Vec::new(), machine.overlapping());
        for operand in function.operands(inst) {
            let value = operand.value().filter(|_| operand.role().is_input())?;
            if !self.is_movable(value) {
                continue;
            }
            let all = code.allocatable(machine, value);
            let allowed = match operand.policy() {
                _ if base_entry(function, |it| self.source(it), operand).is_some() => return None,
                Policy::Reg | Policy::Any => all,
                Policy::Subset(set) => all & machine.set_regs(set),
                Policy::Fixed(reg) => all & RegSet::of(reg),
                _ => return None,
            };
            // The algorithms take the first registers first, and a saved one costs a save.
            let volatile = (allowed - taken) & machine.regs_of_kind(RegKind::Volatile);
            let spare = volatile.iter().last().or((allowed - taken).first())?;
            taken.insert(spare);
            inputs.push((allowed, spare));
        }
        Some(inputs)
    }
}
