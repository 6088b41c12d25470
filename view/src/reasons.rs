//! Why our own allocator has a value in memory, for each row that loads or stores it.

use crate::sheet::{Row, Sheet};
use regproof_core::trace::{Decision, Event, Site, Trace};
use regproof_lir::text::Unit;
use regproof_lir::{Block, Body, Function, Inst, Location, Point, Value};
use serde_json::json;
use std::collections::HashMap;

/// The sheet's blocks and values for those of the function that was traced. Only their numbers are the same.
struct Twins<'s> {
    sheet: &'s Sheet,
    traced: &'s Body,
    blocks: HashMap<u32, Block>,
    values: HashMap<u32, Value>,
}

impl<'s> Twins<'s> {
    fn new(sheet: &'s Sheet, traced: &'s Body) -> Self {
        let body = &sheet.unit.body;
        let blocks = body.blocks().map(|block| (body.block_number(block), block)).collect();
        let values = sheet.values().map(|value| (body.value_number(value), value)).collect();
        Self { sheet, traced, blocks, values }
    }

    fn block(&self, block: Block) -> Option<Block> {
        self.blocks.get(&self.traced.block_number(block)).copied()
    }

    fn inst(&self, inst: Inst) -> Option<Inst> {
        let block = self.traced.block_of(inst);
        let offset = inst.index() - self.traced.insts(block).iter().next()?.index();
        let first = self.sheet.unit.body.insts(self.block(block)?).iter().next()?;
        Some(Inst::new((first.index() + offset) as u32))
    }

    fn value(&self, event: &Event) -> Option<Value> {
        self.values.get(&self.traced.value_number(event.value?)).map(|&it| self.sheet.source(it))
    }

    fn row(&self, site: Site) -> Option<u32> {
        match site {
            Site::Entry(block) => Some(self.sheet.rows_of(self.block(block)?).start),
            Site::Edge { from, .. } => Some(self.sheet.rows_of(self.block(from)?).end - 1),
            Site::Inst(inst) => Some(self.sheet.row_of(self.inst(inst)?)),
            _ => None,
        }
    }

    /// The instruction that the moves of `point` come before. An edge's are in a block of their own.
    fn after(&self, point: Point) -> Option<Inst> {
        let body = &self.sheet.unit.body;
        match point {
            Point::Before(inst) => self.inst(inst),
            Point::Edge(block, edge) => {
                body.insts(body.successors(self.block(block)?).nth(edge as usize)?).last()
            }
            _ => None,
        }
    }
}

/// The sentences of `trace`, which is that of `unit`, each with the row of its decision. Then pairs of a row
/// that loads or stores, and the position of a sentence that says why.
pub fn encode(sheet: &Sheet, unit: &Unit, trace: &Trace) -> serde_json::Value {
    let twins = Twins::new(sheet, &unit.body);
    let mut denials: HashMap<Value, Vec<(u32, usize)>> = HashMap::new();
    // The moves to and from memory, by the instruction that they come before and that slot.
    let mut moves: HashMap<(Inst, Location), (Value, usize)> = HashMap::new();
    for (number, event) in trace.events().iter().enumerate() {
        let Some(value) = twins.value(event) else { continue };
        if let Decision::Move { point, from, to, .. } = event.decision {
            for slot in [from, to].into_iter().filter(|it| it.is_memory()) {
                moves.extend(twins.after(point).map(|inst| ((inst, slot), (value, number))));
            }
        } else if event.decision.denies_register() {
            denials
                .entry(value)
                .or_default()
                .extend(twins.row(event.site).map(|row| (row, number)));
        }
    }
    denials.values_mut().for_each(|rows| rows.sort_unstable());
    // A store looks ahead to the loss of a register, and a load back to it.
    let denial = |value: Value, row: u32, is_store: bool| {
        let all = denials.get(&value)?;
        let next = all.partition_point(|it| it.0 < row + u32::from(!is_store));
        let (earlier, later) = (all[..next].last(), all.get(next));
        if is_store { later.or(earlier) } else { earlier.or(later) }.copied()
    };

    let (mut sentences, mut known, mut uses) = (Vec::new(), HashMap::new(), Vec::new());
    for (number, &row) in (0..).zip(&sheet.rows) {
        let mut reasons = Vec::new();
        if let Row::Inst(inst) = row {
            reasons.extend(sheet.slot_accesses(inst).filter_map(|operand| {
                denial(sheet.source(operand.value()?), number, operand.role().is_output())
            }));
        } else if let Row::Moves { inst, .. } = row {
            for step in sheet.moves(row) {
                let moved = [step.to, step.from].into_iter().find_map(|it| moves.get(&(inst, it)));
                reasons.extend(moved.map(|&(value, event)| {
                    // An argument in a slot has lost no register, so the move's own reason must do.
                    let is_spill =
                        [step.to, step.from].iter().any(|it| matches!(it, Location::Slot(_)));
                    let denied = denial(value, number, step.to.is_memory()).filter(|_| is_spill);
                    denied.unwrap_or((number, event))
                }));
            }
        }
        reasons.dedup();
        for (decided, event) in reasons {
            let sentence = *known.entry(event).or_insert_with(|| {
                let text = trace.events()[event].display(&unit.machine, &unit.body).to_string();
                sentences.push(json!([decided, text]));
                sentences.len() - 1
            });
            uses.push(json!([number, sentence]));
        }
    }
    json!({ "sentences": sentences, "rows": uses })
}
