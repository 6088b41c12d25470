//! Reading a function: its labels, blocks and phis, and the names that they refer to.

use super::cursor::{Cursor, Parsed, quote};
use super::dictionary::{Dictionary, Numbering};
use super::header::Header;
use super::quoting::unquote;
use crate::body::Unlinked;
use crate::{
    Allocation, Block, Body, FunctionBuilder, Inst, LabelRange, Location, Machine, Move, Operand,
    Place, Root, Type, Value,
};
use alloc::{collections::BTreeMap, format, vec::Vec};
use core::ops::Range;

/// Growing its vectors is much of the work of reading a small function, so they start with room
/// for an instruction in so many bytes, up to a limit.
const BYTES_PER_INST: usize = 24;
const MOST_INSTS_RESERVED: usize = 1024;

/// The places that someone asks for, and their bytes once they are found.
type Wanted = BTreeMap<Place, Option<Range<usize>>>;

pub(super) fn read(
    source: &str,
    span: Range<usize>,
    machine: &Machine,
    dictionary: &Dictionary,
) -> Parsed<(Body, Option<Allocation>)> {
    let mut wanted = Wanted::new();
    match Reader::new(source, span.clone(), machine, dictionary, &mut wanted)?.read()? {
        Ok(read) => Ok(read),
        Err((Unlinked { place, message, .. }, at)) => {
            let at = at.or_else(|| locate(source, span.clone(), machine, &[place]).pop()?);
            Err(Cursor::new(source, 0).error(at.unwrap_or(span), message))
        }
    }
}

pub(super) fn locate(
    source: &str,
    span: Range<usize>,
    machine: &Machine,
    places: &[Place],
) -> Vec<Option<Range<usize>>> {
    let mut wanted: Wanted = places.iter().map(|&place| (place, None)).collect();
    if source.get(span.clone()).is_some() {
        // What was found before an error is still in the right place.
        let dictionary = Dictionary::new(machine);
        let _ = Reader::new(source, span, machine, &dictionary, &mut wanted).and_then(Reader::read);
    }
    places.iter().map(|place| wanted[place].clone()).collect()
}

/// A function, or why its pieces do not fit, with the bytes at fault if they are known.
type Linked = Result<(Body, Option<Allocation>), (Unlinked, Option<Range<usize>>)>;

/// What the current block has had so far.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Phis,
    /// Moves that start at this byte wait for their instruction.
    Moves(usize),
    Insts,
    /// An instruction with successors, whose arrow is at this byte.
    Terminated(usize),
}

/// A label range, before its block is known.
struct WrittenRange {
    label: u32,
    block: u32,
    block_at: usize,
    insts: Range<u32>,
    location: Location,
}

pub(super) struct Reader<'a> {
    pub cursor: Cursor<'a>,
    pub dictionary: &'a Dictionary,
    pub builder: FunctionBuilder<'a>,
    pub allocation: Option<Allocation>,
    pub stage: Stage,
    /// The current instruction's operands and their locations.
    pub operands: Vec<(Operand, Location)>,
    pub roots: Vec<Root>,
    pub group: Vec<Move>,
    phi_inputs: Vec<(Block, Value)>,
    /// Where each edge's target is written. Until the end, edges hold numbers, not indices.
    pub edges_at: Vec<usize>,
    /// The same for each phi input.
    phi_inputs_at: Vec<Range<usize>>,
    phis_in_block: u32,
    ranges: Vec<WrittenRange>,
    values: Numbering,
    /// For each value with no definition yet, where it is first named.
    undefined_at: Vec<Option<u32>>,
    blocks: Numbering,
    start: usize,
    wanted: &'a mut Wanted,
}

impl<'a> Reader<'a> {
    fn new(
        source: &'a str,
        span: Range<usize>,
        machine: &'a Machine,
        dictionary: &'a Dictionary,
        wanted: &'a mut Wanted,
    ) -> Parsed<Self> {
        let mut cursor = Cursor::new(&source[..span.end], span.start);
        let header = Header::read(&mut cursor)?;
        let insts = (span.len() / BYTES_PER_INST).min(MOST_INSTS_RESERVED);
        let mut builder = FunctionBuilder::new(machine, &header.name);
        builder.reserve(insts);
        Ok(Self {
            cursor,
            dictionary,
            builder,
            allocation: None,
            stage: Stage::Phis,
            operands: Vec::new(),
            roots: Vec::new(),
            group: Vec::new(),
            phi_inputs: Vec::new(),
            edges_at: Vec::with_capacity(insts / 2),
            phi_inputs_at: Vec::new(),
            phis_in_block: 0,
            ranges: Vec::new(),
            values: Numbering::new(span.len()),
            undefined_at: Vec::with_capacity(insts),
            blocks: Numbering::new(span.len()),
            start: span.start,
            wanted,
        })
    }

    fn read(mut self) -> Parsed<Linked> {
        if self.cursor.eat_word("frame") {
            self.allocation = Some(self.frame()?);
        }
        self.cursor.expect(b'{')?;
        self.mark(Place::Function, self.start);
        loop {
            self.cursor.end_line()?;
            if !self.cursor.next_line() {
                return Err(self.cursor.error_at(self.start, "this function has no closing `}`"));
            }
            if self.cursor.eat(b'}') {
                self.end_block()?;
                return self.finish();
            }
            self.line()?;
        }
    }

    /// Reads what follows the word `frame`: the frame's size, and the parts of the prologue.
    fn frame(&mut self) -> Parsed<Allocation> {
        let mut allocation = Allocation::new();
        allocation.set_frame_size(self.cursor.number("the frame's size in bytes")?);
        let prologue = allocation.prologue_mut();
        while self.cursor.byte(0) != b'{' {
            if prologue.frame_align.is_none() && self.cursor.eat_word("align") {
                prologue.frame_align = Some(self.cursor.number("an alignment in bytes")?);
            } else if prologue.outgoing_size.is_none() && self.cursor.eat_word("outgoing") {
                prologue.outgoing_size = Some(self.cursor.number("a size in bytes")?);
            } else if prologue.saved.is_none() && self.cursor.eat_opening("saved", b'(') {
                prologue.saved = Some(self.rest_of_registers()?);
            } else {
                return Err(self.cursor.expected("`{`"));
            }
        }
        Ok(allocation)
    }

    #[inline]
    fn line(&mut self) -> Parsed<()> {
        let start = self.cursor.at();
        if self.cursor.at_numbered(b'b') {
            return self.block(start);
        }
        let Some(block) = self.builder.body.blocks().next_back() else {
            if self.cursor.eat_word("label") {
                return self.label(start);
            }
            if self.cursor.eat_word("derived") {
                return self.derived(start);
            }
            if self.cursor.eat_word("hint") {
                return self.hint(start);
            }
            return Err(self.cursor.expected("a block such as `b0:`"));
        };
        if self.cursor.eat_word("move") {
            self.move_group(start)
        } else if self.cursor.eat_word("exchange") {
            self.exchange(start)
        } else {
            self.instruction(block, start)
        }
    }

    /// Notes that the tokens from `start` to the latest wrote `place`.
    #[inline]
    pub fn mark(&mut self, place: Place, start: usize) {
        if !self.wanted.is_empty() {
            self.mark_span(place, self.cursor.since(start));
        }
    }

    #[cold]
    fn mark_span(&mut self, place: Place, span: Range<usize>) {
        self.wanted.entry(place).and_modify(|found| *found = Some(span));
    }

    /// The index that the next instruction will have.
    #[inline]
    pub fn next_inst(&self) -> Inst {
        Inst::new(self.builder.body.insts.len() as u32)
    }

    /// Refuses `what`, which starts at `start`, unless the function has a frame.
    #[inline]
    pub fn require_frame(&self, start: usize, what: &str) -> Parsed<()> {
        if self.allocation.is_some() {
            return Ok(());
        }
        let message =
            format!("only an allocated function has {what}: add `frame BYTES` before `{{`");
        Err(self.cursor.error_at(start, message))
    }

    fn derived(&mut self, start: usize) -> Parsed<()> {
        let value = self.value()?;
        self.cursor.expect_word("from")?;
        let base = self.value()?;
        if self.builder.body.bases.insert(value, base).is_some() {
            return Err(self.cursor.error_at(start, "this value has a base already"));
        }
        self.mark(Place::Base(value), start);
        Ok(())
    }

    fn hint(&mut self, start: usize) -> Parsed<()> {
        let value = self.value()?;
        self.cursor.expect(b'=')?;
        let reg = self.reg()?;
        if self.builder.body.hints.insert(value, reg).is_some() {
            return Err(self.cursor.error_at(start, "this value has a hint already"));
        }
        self.mark(Place::Hint(value), start);
        Ok(())
    }

    fn label(&mut self, start: usize) -> Parsed<()> {
        let name = self.cursor.name("the label's name")?;
        self.cursor.expect(b'=')?;
        let value = self.value()?;
        let label = self.builder.label(&unquote(name), value);
        self.mark(Place::Label(label), start);
        let at = self.cursor.at();
        let mut more = self.cursor.eat_word("at");
        while more {
            self.require_frame(at, "label ranges")?;
            self.label_range(label)?;
            more = self.cursor.eat(b',');
        }
        Ok(())
    }

    fn label_range(&mut self, label: u32) -> Parsed<()> {
        let (block_at, block) = (self.cursor.at(), self.block_number()?);
        let from = self.cursor.number("an instruction's position")?;
        if !self.cursor.eat_symbol("..") {
            return Err(self.cursor.expected("`..`"));
        }
        let to = self.cursor.number("an instruction's position")?;
        if to < from {
            let span = self.cursor.since(block_at);
            return Err(self.cursor.error(span, "this range ends before it starts"));
        }
        let location = self.optional_location()?;
        self.mark(Place::LabelRange(self.ranges.len() as u32), block_at);
        self.ranges.push(WrittenRange { label, block, block_at, insts: from..to, location });
        Ok(())
    }

    fn block(&mut self, start: usize) -> Parsed<()> {
        self.end_block()?;
        let number = self.block_number()?;
        if self.blocks.get(number).is_some() {
            return Err(self.cursor.error_at(start, format!("b{number} is defined twice")));
        }
        self.cursor.expect(b':')?;
        let block = self.builder.block();
        self.blocks.insert(number, block.index() as u32);
        self.builder.body.blocks[block.index()].number = number;
        (self.stage, self.phis_in_block) = (Stage::Phis, 0);
        while !self.cursor.at_line_end() {
            let data = self.builder.body.blocks[block.index()];
            if !data.cold && self.cursor.eat_word("cold") {
                self.builder.set_cold(block);
            } else if !data.osr && self.cursor.eat_word("osr") {
                self.builder.set_osr(block);
            } else if data.frequency.is_none() && self.cursor.eat_word("freq") {
                let text = self.cursor.peek_signed();
                let frequency = text.parse().map_err(|_| self.cursor.expected("a frequency"))?;
                self.cursor.advance(text.len());
                self.builder.set_frequency(block, frequency);
            } else {
                return Err(self.cursor.expected("`cold`, `osr`, `freq` or the end of the line"));
            }
        }
        self.mark(Place::Block(block), start);
        Ok(())
    }

    fn end_block(&self) -> Parsed<()> {
        match self.stage {
            Stage::Moves(start) => Err(self.cursor.error_at(
                start,
                "no instruction follows this move: moves go before the block's terminator",
            )),
            _ => Ok(()),
        }
    }

    /// Reads the inputs of a phi whose output is in `operands`.
    pub fn phi(&mut self, block: Block, start: usize) -> Parsed<()> {
        let head = self.cursor.since(start);
        let value = match self.operands[..] {
            [(op, Location::None)] => op.value().filter(|&value| op == Operand::output(value)),
            _ => None,
        };
        let Some(value) = value else {
            return Err(self
                .cursor
                .error(head, "a phi has one output, with no policy or location"));
        };
        if self.stage != Stage::Phis {
            return Err(self
                .cursor
                .error(head, "phis go before the block's instructions and moves"));
        }
        self.phi_inputs.clear();
        let mut more = !self.cursor.at_line_end();
        while more {
            let at = self.cursor.at();
            let input = (Block::new(self.block_number()?), self.value()?);
            self.phi_inputs.push(input);
            self.phi_inputs_at.push(self.cursor.since(at));
            more = self.cursor.eat(b',');
        }
        self.builder.phi(block, value, self.phi_inputs.iter().copied());
        self.mark(Place::Phi(block, self.phis_in_block), start);
        self.phis_in_block += 1;
        Ok(())
    }

    #[inline]
    pub fn block_number(&mut self) -> Parsed<u32> {
        self.cursor.numbered(b'b', "a block such as `b0`")
    }

    /// Reads a value, which may be defined further on.
    #[inline(always)]
    pub fn value(&mut self) -> Parsed<Value> {
        let start = self.cursor.at();
        let number = self.cursor.numbered(b'v', "a value such as `v0`")?;
        Ok(self.values.get(number).map_or_else(|| self.new_value(number, start), Value::new))
    }

    fn new_value(&mut self, number: u32, start: usize) -> Value {
        let value = self.builder.value(Type::default());
        self.builder.body.value_numbers[value.index()] = number;
        self.values.insert(number, value.index() as u32);
        self.undefined_at.push(Some((start - self.start) as u32));
        value
    }

    /// Reads `vN:TYPE`.
    #[inline]
    pub fn definition(&mut self) -> Parsed<Value> {
        let (start, value) = (self.cursor.at(), self.value()?);
        if !self.cursor.eat(b':') {
            return Err(self.cursor.expected("`:` and the output's type"));
        }
        let ty = self.ty()?;
        let earlier = core::mem::replace(&mut self.builder.body.value_types[value.index()], ty);
        if self.undefined_at[value.index()].take().is_none() && earlier != ty {
            let number = self.builder.body.value_number(value);
            let message = format!("v{number} is defined twice, with different types");
            return Err(self.cursor.error_at(start, message));
        }
        Ok(value)
    }

    #[inline(always)]
    pub fn ty(&mut self) -> Parsed<Type> {
        let (start, name) = (self.cursor.at(), self.cursor.name("a type")?);
        self.dictionary.types.get(name).ok_or_else(|| self.unknown(start, "type", name))
    }

    #[cold]
    pub fn unknown(&self, start: usize, what: &str, name: &str) -> super::ParseError {
        let (name, machine) = (quote(&unquote(name)), quote(self.builder.machine.name()));
        self.cursor.error_at(start, format!("machine {machine} has no {what} {name}"))
    }

    fn finish(mut self) -> Parsed<Linked> {
        self.resolve_names()?;
        let Self { builder, mut allocation, ranges, phi_inputs_at, wanted, .. } = self;
        let body = match builder.link() {
            Ok(body) => body,
            Err(unlinked) => {
                let at = unlinked.phi_input.map(|input| phi_inputs_at[input].clone());
                return Ok(Err((unlinked, at)));
            }
        };
        if let Some(allocation) = &mut allocation {
            allocation.label_ranges_mut().extend(ranges.iter().map(|range| range.resolve(&body)));
        }
        for (&place, found) in wanted.iter_mut() {
            if let Place::PhiInput { from, edge, phi } = place {
                let input = phi_input_position(&body, from, edge, phi);
                *found = input.map(|input| phi_inputs_at[input].clone());
            }
        }
        Ok(Ok((body, allocation)))
    }

    /// Turns block numbers into indices, and refuses names that were never defined.
    fn resolve_names(&mut self) -> Parsed<()> {
        let (body, cursor) = (&mut self.builder.body, &self.cursor);
        let mut undefined = self.undefined_at.iter().zip(&body.value_numbers);
        if let Some((at, number)) = undefined.find_map(|(&at, number)| Some((at?, number))) {
            let message = format!("v{number} is never defined");
            return Err(cursor.error_at(self.start + at as usize, message));
        }
        let index = |number: u32, at: usize| {
            let missing = || cursor.error_at(at, format!("b{number} is never defined"));
            self.blocks.get(number).ok_or_else(missing)
        };
        for (edge, &at) in body.edges.iter_mut().zip(&self.edges_at) {
            edge.to = Block::new(index(edge.to.index() as u32, at)?);
        }
        for ((from, _), at) in self.builder.phi_inputs.iter_mut().zip(&self.phi_inputs_at) {
            *from = Block::new(index(from.index() as u32, at.start)?);
        }
        for range in &mut self.ranges {
            range.block = index(range.block, range.block_at)?;
        }
        Ok(())
    }
}

impl WrittenRange {
    fn resolve(&self, body: &Body) -> LabelRange {
        let insts = body.range_in(Block::new(self.block), self.insts.clone());
        LabelRange::new(self.label, insts, self.location)
    }
}

/// The position, among all phi inputs as written, of what `from` passes to `phi` along `edge`.
fn phi_input_position(body: &Body, from: Block, edge: u32, phi: u32) -> Option<usize> {
    let edge = body.blocks.get(from.index())?.edges.range().nth(edge as usize)?;
    let phi = body.blocks[body.edges[edge].to.index()].phis.range().nth(phi as usize)?;
    body.phis[phi].inputs.range().find(|&input| body.phi_edges[input] as usize == edge)
}
