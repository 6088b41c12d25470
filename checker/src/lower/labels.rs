//! The ranges of debug labels.
//!
//! A range is a read at each of its instructions, but few of those need to be made. The demand of
//! the last one flows back through all the others unchanged, unless a move into its location or a
//! definition of its value takes it away. So a range reads at its last instruction, and at each one
//! that such a move or definition follows.

use super::{Checked, Pass, require};
use crate::Site;
use crate::program::{Demand, LabelRead, Op, Span};
use alloc::vec::Vec;
use regproof_lir::limits::MAX_VALUES;
use regproof_lir::{Function, Inst, LabelRange, Location, Value};

#[derive(Debug, Default)]
pub(super) struct Labels {
    values: Vec<Value>,
    /// Each range's demand, first and one-past-last instruction, and number.
    claims: Vec<(Demand, u32, u32, u32)>,
    /// What changes between the start of an instruction and the start of the next.
    changes: Vec<(Change, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    MoveInto(Location),
    DefinitionOf(Value),
}

impl<F: Function> Pass<'_, F> {
    pub(super) fn labels(&mut self) -> Checked {
        let ranges = self.allocation.label_ranges();
        if ranges.is_empty() {
            return Ok(());
        }
        let Labels { values, claims, .. } = &mut self.scratch.labels;
        values.clear();
        values.extend(self.function.labels().take(MAX_VALUES));
        claims.clear();
        for (range, number) in ranges.iter().zip(0..) {
            let (demand, insts) = (self.label_fits(range, number)?, range.insts.indices());
            self.scratch.labels.claims.push((demand, insts.start as u32, insts.end as u32, number));
        }
        self.find_changes();
        self.choose_reads();
        self.attach_reads();
        Ok(())
    }

    fn label_fits(&mut self, range: &LabelRange, number: u32) -> Checked<Demand> {
        let (insts, at, layout) = (range.insts.indices(), range.location, &self.scratch.layout);
        let site = Site::Label(number, Inst::new(insts.start as u32));
        let block =
            layout.get(layout.partition_point(|(block, _)| block.indices().end <= insts.start));
        let in_one_block = block.is_some_and(|(block, _)| insts.end <= block.indices().end);
        let values = &self.scratch.labels.values;
        let exists = (range.label as usize) < values.len();
        require!(exists && in_one_block && !insts.is_empty(), LabelRange, site);
        let value = values[range.label as usize];
        let ty = self.usable_type(value, site)?;
        require!(self.snapshot_allows(at, ty, site)?, LabelLocation, site, of(value), at(at));
        // A source that is assigned again no longer stands for its earlier copies.
        let source = self.program.source(value);
        let is_stable = !self.program.values[source.index()].reassigned;
        Ok(Demand { at, value: if is_stable { source } else { value } })
    }

    fn find_changes(&mut self) {
        let (program, changes) = (&*self.program, &mut self.scratch.labels.changes);
        changes.clear();
        for node in &program.nodes {
            let mut begun = None;
            for op in &program.ops[node.ops.range()] {
                let change = match op.in_full() {
                    Op::Move { to, .. } => Change::MoveInto(to),
                    Op::Define { value, .. } | Op::Copy { output: value, .. } => {
                        Change::DefinitionOf(value)
                    }
                    Op::Expire { inst, .. } => {
                        begun = Some(inst.index() as u32);
                        continue;
                    }
                    _ => continue,
                };
                changes.extend(begun.map(|inst| (change, inst)));
            }
        }
        changes.sort_unstable();
    }

    fn choose_reads(&mut self) {
        let Labels { claims, changes, .. } = &mut self.scratch.labels;
        claims.sort_unstable();
        for same in claims.chunk_by(|a, b| a.0 == b.0) {
            // Instructions before this one are covered by an earlier range with the same demand.
            let mut covered = 0;
            for &(demand, start, end, range) in same {
                let start = start.max(covered);
                if start >= end {
                    continue;
                }
                covered = end;
                let within = |change| {
                    let position = |inst| changes.partition_point(|&other| other < (change, inst));
                    changes[position(start)..position(end)].iter().map(|&(_, inst)| inst)
                };
                let moves = within(Change::MoveInto(demand.at));
                let insts =
                    moves.chain(within(Change::DefinitionOf(demand.value))).chain([end - 1]);
                let reads = insts.map(|inst| LabelRead { inst: Inst::new(inst), range, demand });
                self.program.label_reads.extend(reads);
            }
        }
        self.program.label_reads.sort_unstable();
    }

    fn attach_reads(&mut self) {
        let program = &mut *self.program;
        let reads = &program.label_reads;
        for node in &program.nodes[..self.scratch.layout.len()] {
            let mut next = None;
            for op in &mut program.ops[node.ops.range()] {
                if let Op::Expire { inst, labels } = op {
                    let start = next.unwrap_or_else(|| reads.partition_point(|r| r.inst < *inst));
                    let count = reads[start..].iter().take_while(|r| r.inst == *inst).count();
                    *labels = Span::new(start, start + count);
                    next = Some(start + count);
                }
            }
        }
    }
}
