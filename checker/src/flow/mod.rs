//! Backward data flow, to a fixpoint.
//!
//! Each node keeps the demands that are open at its start. A visit gathers those of the node's
//! successors and takes them back through its ops. Every rule treats each demand on its own, so
//! more demands in never give fewer out: a node's demands only grow, and they have changed exactly
//! if their number has.

mod demands;
mod explain;
mod order;
mod rules;
mod sets;

use crate::program::{Demand, Node, Program, Span};
use alloc::vec::Vec;
use demands::Demands;
use order::Order;
use regproof_lir::{Location, Machine, Reg};
use rules::{Broken, StackMaps, Walk};
use sets::Set;

/// How much superseded state may pile up, in items, before any is freed.
const GARBAGE_ALLOWANCE: usize = 1 << 16;

/// The demands that are open at the start of a node.
#[derive(Clone, Copy, Debug, Default)]
struct Start {
    /// Items of `Flow::registers`.
    registers: Span,
    memory: Set,
    /// Items of `Flow::phis`. The demands for the node's phis are here and nowhere else.
    phis: Span,
    count: usize,
}

/// A demand that cannot get past an op of a node, or past the start of an entry.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    broken: Broken,
    node: usize,
    op: Option<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Flow {
    order: Order,
    starts: Vec<Start>,
    registers: Vec<(Reg, Set)>,
    phis: Vec<(u32, Location)>,
    demands: Demands,
    found: Vec<Demand>,
    changed: Vec<Demand>,
    loaded: Vec<(Location, u16)>,
}

impl Flow {
    pub fn run(&mut self, machine: &Machine, program: &Program) -> Result<(), Fault> {
        self.order.start(program);
        self.starts.clear();
        self.starts.resize(program.nodes.len(), Start::default());
        self.registers.clear();
        self.phis.clear();
        self.demands.reset();
        self.found.clear();
        self.changed.clear();
        self.loaded.clear();
        let allowance = GARBAGE_ALLOWANCE + program.ops.len() + program.nodes.len();
        let mut limit = allowance;
        while let Some(node) = self.order.next() {
            if self.visit(machine, program, node, None)? {
                self.order.changed(node);
                if self.size() > limit {
                    self.free_garbage();
                    limit = 2 * self.size() + allowance;
                }
            }
        }
        Ok(())
    }

    /// The nodes that an entry of the program that was run last reaches.
    pub fn reachable(&self) -> &[u32] {
        self.order.reachable()
    }

    /// What the safepoints of a program that `run` has accepted need to list.
    pub fn stack_maps(&mut self, machine: &Machine, program: &Program) -> StackMaps {
        let mut maps = StackMaps::default();
        for rank in 0..self.order.reachable().len() {
            let node = self.order.reachable()[rank] as usize;
            let changed = self.visit(machine, program, node, Some(&mut maps));
            debug_assert!(matches!(changed, Ok(false)), "the flow is at its fixpoint");
        }
        maps
    }

    /// Returns whether the node has gained a demand.
    #[inline(always)]
    fn visit(
        &mut self,
        machine: &Machine,
        program: &Program,
        number: usize,
        maps: Option<&mut StackMaps>,
    ) -> Result<bool, Fault> {
        let node = &program.nodes[number];
        if let Some(start) = self.passed_through(program, node) {
            return Ok(core::mem::replace(&mut self.starts[number], start).count != start.count);
        }
        self.gather(program, node);
        let Self { demands, found, changed, loaded, .. } = self;
        let mut walk = Walk { machine, program, demands, found, changed, loaded, maps };
        let fault = |broken, op| Fault { broken, node: number, op };
        walk.through(&program.ops[node.ops.range()])
            .map_err(|(broken, op)| fault(broken, Some(node.ops.start as usize + op)))?;
        if node.is_entry {
            walk.entry().map_err(|broken| fault(broken, None))?;
        }
        let first_phi = self.phis.len();
        if !node.phis.is_empty() {
            walk.phi(&program.phis[node.phis.range()], &mut self.phis);
        }
        Ok(self.keep(number, first_phi))
    }

    /// The start of the only successor of `node`, if nothing on the way there touches a demand.
    #[inline]
    fn passed_through(&self, program: &Program, node: &Node) -> Option<Start> {
        let is_empty = node.ops.is_empty() && node.phis.is_empty() && !node.is_entry;
        let edge = (is_empty && node.edges.len() == 1)
            .then(|| program.edges[node.edges.start as usize])?;
        Some(self.starts[edge.to as usize]).filter(|start| start.phis.is_empty())
    }

    /// Opens the demands of the successors of `node`.
    #[inline(always)]
    fn gather(&mut self, program: &Program, node: &Node) {
        let demands = &mut self.demands;
        for edge in &program.edges[node.edges.range()] {
            let start = &self.starts[edge.to as usize];
            for &(reg, values) in &self.registers[start.registers.range()] {
                demands.add_values(reg, values);
            }
            demands.memory = demands.sets.union(demands.memory, start.memory);
            for &(phi, at) in &self.phis[start.phis.range()] {
                let value = program.phi_inputs[(edge.inputs + phi) as usize];
                demands.add(program, Demand { at, value });
            }
        }
    }

    /// Makes the open demands the start of `node` if they are more than it had, and says whether.
    #[inline(always)]
    fn keep(&mut self, node: usize, first_phi: usize) -> bool {
        let (first_register, phis) = (self.registers.len(), Span::new(first_phi, self.phis.len()));
        let memory = core::mem::take(&mut self.demands.memory);
        let mut count = phis.len() + self.demands.sets.len(memory) as usize;
        self.demands.drain_registers(|sets, reg, values| {
            count += sets.len(values) as usize;
            self.registers.push((reg, values));
        });
        if count == self.starts[node].count {
            self.registers.truncate(first_register);
            self.phis.truncate(first_phi);
            self.demands.sets.discard();
            return false;
        }
        let registers = Span::new(first_register, self.registers.len());
        self.starts[node] = Start { registers, memory, phis, count };
        self.demands.sets.freeze();
        true
    }

    #[inline]
    fn size(&self) -> usize {
        self.registers.len() + self.phis.len() + self.demands.sets.size()
    }

    /// Frees what only earlier visits needed, so that memory does not grow with their number.
    #[cold]
    fn free_garbage(&mut self) {
        retain_spans(&mut self.registers, self.starts.iter_mut().map(|start| &mut start.registers));
        retain_spans(&mut self.phis, self.starts.iter_mut().map(|start| &mut start.phis));
        let memories = self.starts.iter_mut().map(|start| &mut start.memory);
        self.demands
            .sets
            .retain(memories.chain(self.registers.iter_mut().map(|(_, values)| values)));
    }
}

/// Keeps only the items that `spans` cover, and updates those.
fn retain_spans<'a, T: Copy>(items: &mut Vec<T>, spans: impl Iterator<Item = &'a mut Span>) {
    let old = core::mem::take(items);
    for span in spans {
        let start = items.len();
        items.extend_from_slice(&old[span.range()]);
        *span = Span::new(start, items.len());
    }
}
