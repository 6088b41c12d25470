//! An allocated function as the page lays it out: one row for each line of its text.
//!
//! A row has two *positions*. The even one is for reads and early writes, and the odd one for the
//! other writes and for late reads.

use regproof_core::intervals::Intervals;
use regproof_lir::text::{self, Unit, Version};
use regproof_lir::{
    Allocation, Attributes, Block, Class, Function, Inst, Location, Move, Operand, Place, Point,
    Policy, Role, Rooted, Unconstrained, Value,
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
    let is_tied =
        matches!(operand.policy(), Policy::Tied(_) | Policy::TiedEither(..) | Policy::TiedAny(_));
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
    /// The line that gives this value's base.
    Derived(Value),
    Hint(Value),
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
    /// How many bytes the location has, if it is a slot.
    pub size: u32,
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
    /// By value: the `constant` or `pure` instruction that defines it.
    makers: Vec<Option<Inst>>,
}

impl Sheet {
    /// Lays out a well-formed function in SSA form, whatever its allocation is like.
    pub fn new(given: &Unit) -> Result<Self, Box<dyn Error>> {
        // Version 1 would leave out what a built-in machine can do.
        let mut text = String::from(Version::Two.line());
        text::print_machine(&mut text, &given.machine);
        text::print_function(&mut text, &given.machine, &given.body, given.allocation.as_ref());
        let mut unit = text::parse(&text)?.functions.pop().ok_or("it prints as no function")?;
        let allocation = unit.allocation.take().ok_or("it has no allocation")?;
        let body = &unit.body;
        let unconstrained = Unconstrained::new(body);
        let intervals = Intervals::new(&unconstrained.machine(), &unconstrained)?;
        let mut rows = vec![Row::Header];
        rows.extend(body.labels().map(Row::Label));
        rows.extend(annotations(&unit, &text));
        let (mut block_rows, mut inst_rows) = (Vec::new(), Vec::new());
        let mut makers = vec![None; body.num_values()];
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
                if body.is_constant(inst) || body.attributes(inst).contains(Attributes::PURE) {
                    let outputs = body.operands(inst).filter(|it| it.role().is_output());
                    outputs
                        .filter_map(Operand::value)
                        .for_each(|it| makers[it.index()] = Some(inst));
                }
            }
        }
        block_rows.push(rows.len() as u32);
        Ok(Self { text, unit, allocation, intervals, rows, block_rows, inst_rows, makers })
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
        self.maker(value).is_some_and(|inst| self.unit.body.is_constant(inst))
    }

    /// The `constant` or `pure` instruction that defines `value`.
    pub fn maker(&self, value: Value) -> Option<Inst> {
        self.makers[value.index()]
    }

    pub fn is_entry(&self, block: Block) -> bool {
        block.index() == 0 || self.unit.body.is_osr(block)
    }

    pub fn size(&self, value: Value) -> u32 {
        self.unit.machine.type_size(self.unit.body.value_type(value)).into()
    }

    pub fn class(&self, value: Value) -> Class {
        self.unit.machine.type_class(self.unit.body.value_type(value))
    }

    /// How many bytes `operand` accesses if it is in a slot.
    pub fn slot_size(&self, operand: Operand) -> u32 {
        let Unit { machine, body, .. } = &self.unit;
        let ty = operand.value().map(|value| body.value_type(value));
        let ty = ty.or(operand.temp_type()).unwrap_or_default();
        let is_argument = matches!(operand.policy(), Policy::Arg(_) | Policy::Out(_));
        if is_argument { machine.move_size(ty) } else { machine.type_size(ty) }.into()
    }

    pub fn inputs(&self, inst: Inst) -> impl Iterator<Item = Value> {
        self.unit.body.operands(inst).filter(|it| it.role().is_input()).filter_map(Operand::value)
    }

    pub fn outputs(&self, inst: Inst) -> impl Iterator<Item = Value> {
        self.unit.body.operands(inst).filter(|it| it.role().is_output()).filter_map(Operand::value)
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

    /// The definitions in row `number`, and the reads that the machine makes there.
    pub fn touches_of(&self, number: u32) -> Vec<Touch> {
        let (body, row) = (&self.unit.body, self.rows[number as usize]);
        let mut touches = Vec::new();
        match row {
            Row::Phi { block, value, .. } => {
                let positions = (self.positions_of(block).start, late(number));
                touches.push(Touch {
                    positions,
                    is_definition: true,
                    ..self.read(value, Location::None, 0)
                });
            }
            Row::Inst(inst) => {
                let is_dropped = self.is_dropped(inst);
                for (operand, location) in self.operands(inst) {
                    let (size, is_definition) =
                        (self.slot_size(operand), operand.role().is_output());
                    let is_idle = matches!(operand.policy(), Policy::Same(_) | Policy::Unread)
                        || is_dropped && !is_definition;
                    if let Some(value) = operand.value().filter(|_| !is_idle) {
                        let read = self.read(value, location, position(number, operand));
                        touches.push(Touch { size, is_definition, ..read });
                    }
                }
                for root in self.allocation.roots(inst) {
                    let Rooted::Value(value) = root.holds else { continue };
                    touches.push(self.read(value, root.location, late(number)));
                    let base = body.base(value).filter(|_| root.base != Location::None);
                    touches.extend(base.map(|base| self.read(base, root.base, late(number))));
                }
            }
            _ => {
                for (input, location) in
                    self.moves(row).iter().flat_map(|it| self.remake_inputs(it))
                {
                    touches.extend(input.map(|input| self.read(input, location, early(number))));
                }
            }
        }
        touches
    }

    /// Those of every row, and the reads of the label ranges.
    pub fn touches(&self) -> Vec<Touch> {
        let mut touches: Vec<_> =
            (0..self.rows.len() as u32).flat_map(|it| self.touches_of(it)).collect();
        let labels: Vec<Value> = self.unit.body.labels().collect();
        for range in self.allocation.label_ranges() {
            // It reads at each of its instructions, and so the value lives until the last.
            if let Some(last) = range.insts.last().filter(|&inst| self.has(inst)) {
                let (value, at) = (labels[range.label as usize], early(self.row_of(last)));
                touches.push(self.read(value, range.location, at));
            }
        }
        touches
    }

    fn read(&self, value: Value, location: Location, at: Position) -> Touch {
        let (value, size) = (self.source(value), self.size(value));
        Touch { value, location, size, positions: (at, at), is_definition: false }
    }
}

/// The rows for the `derived` and `hint` lines of `unit`, in the order that `text` has them.
fn annotations(unit: &Unit, text: &str) -> Vec<Row> {
    let (mut rows, mut places) = (Vec::new(), Vec::new());
    for value in (0..unit.body.num_values() as u32).map(Value::new) {
        if unit.body.base(value).is_some() {
            rows.push(Row::Derived(value));
            places.push(Place::Base(value));
        }
        if unit.body.hint(value).is_some() {
            rows.push(Row::Hint(value));
            places.push(Place::Hint(value));
        }
    }
    if rows.is_empty() {
        return rows;
    }
    let mut located = Vec::from_iter(unit.locate(text, &places).into_iter().zip(rows));
    located.sort_by_key(|(bytes, _)| bytes.as_ref().map(|it| it.start));
    located.into_iter().map(|(_, row)| row).collect()
}
