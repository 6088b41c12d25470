//! The rule `argument_declared`: an incoming slot is the function's to write only if every entry
//! that leads to the write declares it. For a caller that came in by another entry, those bytes are
//! part of its own frame.

use crate::program::{Op, Program};
use crate::{CheckError, ErrorKind, Site};
use alloc::vec::Vec;
use core::ops::Range;
use regproof_lir::{Block, Function, Location, Machine, Policy};

/// A write to an incoming slot, by the op at this position.
#[derive(Clone, Copy, Debug)]
struct Write {
    node: usize,
    op: usize,
    offset: u16,
    size: u16,
}

/// The memory that the rule reuses.
#[derive(Debug, Default)]
pub(crate) struct Incoming {
    /// The writes outside the entry blocks.
    writes: Vec<Write>,
    /// The bytes that the current entry declares, sorted, with neighbours joined.
    declared: Vec<Range<u32>>,
    /// For each node, the latest entry that was found to reach it.
    reached_from: Vec<Option<Block>>,
    pending: Vec<usize>,
}

impl Incoming {
    pub fn argument_declared(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        program: &Program,
    ) -> Result<(), CheckError> {
        let nodes = |is_entry| {
            (0..program.nodes.len()).filter(move |&node| program.nodes[node].is_entry == is_entry)
        };
        self.writes.clear();
        self.writes.extend(nodes(false).flat_map(|node| writes_in(program, node)));
        self.reached_from.clear();
        self.reached_from.resize(program.nodes.len(), None);
        for node in nodes(true) {
            let entry = Block::new(node as u32);
            self.find_declared(machine, function, entry);
            // Most functions have one entry, or no such write, and so need no search.
            if !self.writes.iter().all(|write| self.declares(write)) {
                self.mark_reached(program, entry);
            }
            let reached = self.writes.iter().filter(|it| self.reached_from[it.node] == Some(entry));
            let mut writes = writes_in(program, node).chain(reached.copied());
            if let Some(write) = writes.find(|write| !self.declares(write)) {
                let error = CheckError::new(ErrorKind::UndeclaredArgument, program.site(write.op));
                return Err(error.at(Location::Arg(write.offset)).against(Site::Block(entry)));
            }
        }
        Ok(())
    }

    fn find_declared(&mut self, machine: &Machine, function: &impl Function, entry: Block) {
        let first = function.insts(entry).first().unwrap_or_default();
        self.declared.clear();
        self.declared.extend(function.operands(first).filter_map(|operand| {
            let Policy::Arg(offset) = operand.policy() else { return None };
            let value = operand.value().filter(|value| value.index() < function.num_values())?;
            let ty =
                Some(function.value_type(value)).filter(|ty| ty.index() < machine.types().len())?;
            Some(u32::from(offset)..u32::from(offset) + u32::from(machine.move_size(ty)))
        }));
        self.declared.sort_unstable_by_key(|bytes| bytes.start);
        self.declared.dedup_by(|next, joined| {
            let adjoins = next.start <= joined.end;
            if adjoins {
                joined.end = joined.end.max(next.end);
            }
            adjoins
        });
    }

    fn declares(&self, write: &Write) -> bool {
        let start = u32::from(write.offset);
        let before = &self.declared[..self.declared.partition_point(|bytes| bytes.start <= start)];
        before.last().is_some_and(|bytes| start + u32::from(write.size) <= bytes.end)
    }

    fn mark_reached(&mut self, program: &Program, entry: Block) {
        self.pending.push(entry.index());
        while let Some(node) = self.pending.pop() {
            if self.reached_from[node].replace(entry) != Some(entry) {
                let edges = &program.edges[program.nodes[node].edges.range()];
                self.pending.extend(edges.iter().map(|edge| edge.to as usize));
            }
        }
    }
}

fn writes_in(program: &Program, node: usize) -> impl Iterator<Item = Write> {
    program.nodes[node].ops.range().filter_map(move |op| match program.ops[op] {
        Op::Move { to: Location::Arg(offset), size, .. }
        | Op::Define { at: Location::Arg(offset), size, .. }
        | Op::Overwrite { at: Location::Arg(offset), size } => {
            Some(Write { node, op, offset, size })
        }
        _ => None,
    })
}
