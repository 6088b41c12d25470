//! An allocated function as the page lays it out: one row for each line of its text.
//!
//! A row has two *positions*. The even one is for reads and early writes, and the odd one for the
//! other writes and for late reads.

use regproof_core::intervals::Intervals;
use regproof_lir::text::{self, Unit};
use regproof_lir::{
    Allocation, Block, Function, Inst, Location, Move, Operand, Point, Policy, Role, Rooted, Value,
};
use std::error::Error;
use std::ops::Range;

pub type Position = u32;

pub fn early(row: u32) -> Position {
    2 * row
}

pub fn late(row: u32) -> Position {
    2 * row + 1
}

/// When the instruction in `row` reads or writes `operand`.
pub fn position(row: u32, operand: Operand) -> Position {
    let is_tied = matches!(operand.policy(), Policy::Tied(_));
    match operand.role() {
        // What is tied takes the place of its input once that has been read.
        Role::EarlyOutput | Role::Temp if !is_tied => early(row),
        Role::Input | Role::EarlySnapshot | Role::Recovered => early(row),
        _ => late(row),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Row {
    Header,
    Label(Value),
    Block(Block),
    Phi {
        block: Block,
        phi: u32,
        value: Value,
    },
    /// A group of the moves before `inst`.
    Moves {
        inst: Inst,
        first: u32,
        count: u32,
    },
    Inst(Inst),
}

/// A read or a definition of a value, with copies replaced by their sources.
#[derive(Clone, Copy)]
pub struct Touch {
    pub value: Value,
    pub location: Location,
    pub positions: (Position, Position),
    pub is_definition: bool,
}

pub struct Sheet {
    /// The text that `unit` was read from.
    pub text: String,
    /// The function, in which each edge with moves has become a block.
    pub unit: Unit,
    pub allocation: Allocation,
    pub intervals: Intervals,
    pub rows: Vec<Row>,
    /// The first row of each block, and then the number of rows.
    block_rows: Vec<u32>,
    inst_rows: Vec<u32>,
    /// By value: whether a `constant` instruction defines it.
    constants: Vec<bool>,
}

impl Sheet {
    /// Lays out a valid function, whatever its allocation is like.
    pub fn new(given: &Unit) -> Result<Self, Box<dyn Error>> {
        let text = text::print(&given.machine, &given.body, given.allocation.as_ref());
        let mut unit = text::parse(&text)?.functions.pop().ok_or("it prints as no function")?;
        let allocation = unit.allocation.take().ok_or("it has no allocation")?;
        let intervals = Intervals::new(&unit.machine, &unit.body)?;
        let body = &unit.body;
        let mut rows = vec![Row::Header];
        rows.extend(body.labels().map(Row::Label));
        let (mut block_rows, mut inst_rows) = (Vec::new(), Vec::new());
        let mut constants = vec![false; body.num_values()];
        for block in body.blocks() {
            block_rows.push(rows.len() as u32);
            rows.push(Row::Block(block));
            let phis = (0..).zip(body.phis(block));
            rows.extend(phis.map(|(phi, value)| Row::Phi { block, phi, value }));
            for inst in body.insts(block).iter() {
                let mut first = 0;
                for count in allocation.groups(Point::Before(inst)).map(|it| it.len() as u32) {
                    rows.push(Row::Moves { inst, first, count });
                    first += count;
                }
                inst_rows.push(rows.len() as u32);
                rows.push(Row::Inst(inst));
                if body.is_constant(inst) {
                    let outputs = body.operands(inst).filter_map(Operand::value);
                    outputs.for_each(|value| constants[value.index()] = true);
                }
            }
        }
        block_rows.push(rows.len() as u32);
        Ok(Self { text, unit, allocation, intervals, rows, block_rows, inst_rows, constants })
    }

    pub fn rows_of(&self, block: Block) -> Range<u32> {
        self.block_rows[block.index()]..self.block_rows[block.index() + 1]
    }

    pub fn positions_of(&self, block: Block) -> Range<Position> {
        let rows = self.rows_of(block);
        early(rows.start)..early(rows.end)
    }

    /// A label range that overruns its block ends at an instruction that does not exist.
    pub fn has(&self, inst: Inst) -> bool {
        inst.index() < self.inst_rows.len()
    }

    pub fn row_of(&self, inst: Inst) -> u32 {
        self.inst_rows[inst.index()]
    }

    /// The block that has `position`, which is not among the rows above the first block.
    pub fn block_at(&self, position: Position) -> Block {
        Block::new(self.block_rows.partition_point(|&row| early(row) <= position) as u32 - 1)
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.intervals.positions(block).is_some()
    }

    pub fn is_constant(&self, value: Value) -> bool {
        self.constants[value.index()]
    }

    pub fn source(&self, value: Value) -> Value {
        self.intervals.source(value)
    }

    pub fn values(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.unit.body.num_values() as u32).map(Value::new)
    }

    /// The moves of `row`, if it has any.
    pub fn moves(&self, row: Row) -> &[Move] {
        let Row::Moves { inst, first, count } = row else { return &[] };
        &self.allocation.moves(Point::Before(inst))[first as usize..][..count as usize]
    }

    pub fn operands(&self, inst: Inst) -> impl Iterator<Item = (Operand, Location)> {
        let locations = self.allocation.locations(inst).iter().copied();
        self.unit.body.operands(inst).zip(locations.chain(std::iter::repeat(Location::None)))
    }

    /// The values that the safepoint of `inst` lists.
    pub fn roots(&self, inst: Inst) -> impl Iterator<Item = (Value, Location)> {
        self.allocation.roots(inst).iter().filter_map(|root| match root.holds {
            Rooted::Value(value) => Some((self.source(value), root.location)),
            _ => None,
        })
    }

    /// Every definition, and every read but those of phis.
    pub fn touches(&self) -> Vec<Touch> {
        let mut touches = Vec::new();
        let mut add = |value, location, positions, is_definition| {
            touches.push(Touch { value: self.source(value), location, positions, is_definition });
        };
        for (number, &row) in (0..).zip(&self.rows) {
            match row {
                Row::Phi { block, value, .. } => {
                    let positions = (self.positions_of(block).start, late(number));
                    add(value, Location::None, positions, true);
                }
                Row::Inst(inst) => {
                    for (operand, location) in self.operands(inst) {
                        let at = position(number, operand);
                        let is_copy = matches!(operand.policy(), Policy::Same(_));
                        if let Some(value) = operand.value().filter(|_| !is_copy) {
                            add(value, location, (at, at), operand.role().is_output());
                        }
                    }
                    for (value, location) in self.roots(inst) {
                        add(value, location, (late(number), late(number)), false);
                    }
                }
                _ => {}
            }
        }
        let labels: Vec<Value> = self.unit.body.labels().collect();
        for range in self.allocation.label_ranges() {
            // It reads at each of its instructions, and so the value lives until the last.
            if let Some(last) = range.insts.last().filter(|&inst| self.has(inst)) {
                let last = early(self.row_of(last));
                add(labels[range.label as usize], range.location, (last, last), false);
            }
        }
        touches
    }
}
