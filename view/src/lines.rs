//! The text of the rows, as templates with holes for values, locations and blocks.
//!
//! Few lines differ in anything else, so this is small, and the page needs no parser for LIR. In a
//! template, a hole is a line feed, which no line can contain, and then the letter of a [`Hole`].

use crate::locations::{Locations, source};
use crate::numbers::Numbers;
use crate::sheet::{Row, Sheet, late, position};
use regproof_lir::{
    Attributes, Block, Function, Inst, Location, Move, Names, Operand, Place, Policy, RegKind,
    RegSet, Root, Rooted, Safepoint, Value, text,
};
use serde_json::json;
use std::collections::HashMap;
use std::ops::Range;

#[derive(Clone, Copy)]
#[repr(u8)]
enum Hole {
    EarlyDefinition = b'e',
    Definition = b'd',
    Copy = b'c',
    /// A phi, a `part` or an `insert`: it is defined wherever its bytes are.
    Renaming = b'p',
    Read = b'u',
    LateRead = b'r',
    Root = b'g',
    PhiInput = b'i',
    /// A value that is only named: by a label, a hint or a `derived` line.
    Named = b'l',
    /// What a remake reads, and the base that a root reads. The text gives only their locations.
    RemakeInput = b'h',
    Base = b'H',
    /// The location of the value before it.
    Location = b'@',
    Temp = b't',
    /// A temp that takes over its register, or a safepoint's entry for a temp.
    LateTemp = b'T',
    MoveFrom = b'f',
    MoveTo = b'o',
    Block = b'b',
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Template {
    /// What the row is, in words with spaces between them.
    traits: String,
    text: String,
    /// The locations that the row destroys.
    destroyed: Vec<usize>,
}

/// The templates, and for each row its template's position and the numbers for its holes.
pub fn encode(sheet: &Sheet, locations: &Locations) -> (serde_json::Value, String) {
    let mut writer = Writer::new(sheet, locations);
    let (mut templates, mut known, mut numbers) = (Vec::new(), HashMap::new(), Numbers::default());
    let mut start = sheet.unit.span.start;
    for (row, line) in sheet.rows.iter().zip(sheet.text[start..].split('\n')) {
        let indent = line.len() - line.trim_start_matches(' ').len();
        writer.row(*row, start + indent..start + line.len());
        start += line.len() + 1;
        let template = std::mem::take(&mut writer.template);
        numbers.push(*known.entry(template).or_insert_with_key(|template| {
            templates.push(json!([template.traits, template.text, template.destroyed]));
            templates.len() - 1
        }));
        numbers.0.extend(writer.numbers.0.drain(..));
    }
    (templates.into(), numbers.0)
}

/// The parts of `inst` that have holes, in the order of its text.
fn parts(sheet: &Sheet, inst: Inst) -> impl Iterator<Item = Place> {
    let body = &sheet.unit.body;
    let block = body.block_of(inst);
    let is_last = body.insts(block).last() == Some(inst);
    let edges = if is_last { body.successors(block).count() } else { 0 };
    let operands = (0..body.operand_slice(inst).len() as u32).map(move |n| Place::Operand(inst, n));
    let roots = (0..sheet.allocation.roots(inst).len() as u32).map(move |n| Place::Root(inst, n));
    operands.chain(roots).chain((0..edges as u32).map(move |n| Place::Edge(block, n)))
}

struct Writer<'s> {
    sheet: &'s Sheet,
    locations: &'s Locations,
    /// The bytes of the [`parts`] that are yet to be written.
    spans: std::vec::IntoIter<Option<Range<usize>>>,
    template: Template,
    numbers: Numbers,
    last_value: usize,
    last_block: usize,
}

impl<'s> Writer<'s> {
    fn new(sheet: &'s Sheet, locations: &'s Locations) -> Self {
        let insts = (0..sheet.unit.body.num_insts() as u32).map(Inst::new);
        let places: Vec<Place> = insts.flat_map(|inst| parts(sheet, inst)).collect();
        let spans = sheet.unit.locate(&sheet.text, &places).into_iter();
        let (template, numbers) = Default::default();
        Self { sheet, locations, spans, template, numbers, last_value: 0, last_block: 0 }
    }

    fn row(&mut self, row: Row, bytes: Range<usize>) {
        let (sheet, body) = (self.sheet, &self.sheet.unit.body);
        let line = &sheet.text[bytes.clone()];
        self.destroys(sheet.destroyed(row));
        match row {
            Row::Header => _ = self.is("header").text(line.trim_end_matches(" {")),
            Row::Label(value) => {
                let (name, rest) = line.split_at(past(line, b'=') + " ".len());
                self.is("label").text(name).named(Hole::Named, value, rest);
            }
            Row::Derived(value) => {
                self.is("label").text("derived ").value(Hole::Named, value).text(" from ");
                self.value(Hole::Named, body.base(value).unwrap_or_default());
            }
            Row::Hint(value) => {
                self.is("label").text("hint ").named(Hole::Named, value, &line["hint ".len()..]);
            }
            Row::Block(block) => {
                self.is("block").block(block).text(&line[body.block_name(block).len()..]);
            }
            Row::Phi { block, phi, value } => {
                let (definition, _) = line.rsplit_once(" = ").unwrap_or_default();
                self.is("phi").named(Hole::Renaming, value, definition).text(" = phi");
                for (number, (from, input)) in body.phi_sources(block, phi as usize).enumerate() {
                    self.text(if number == 0 { " " } else { ", " }).block(from).text(" ");
                    self.value(Hole::PhiInput, input);
                }
            }
            Row::Moves { .. } => self.moves(sheet.moves(row)),
            Row::Inst(inst) => self.inst(inst, bytes),
        }
    }

    fn destroys(&mut self, units: RegSet) {
        if !units.is_empty() {
            let regs = self.locations.0.iter().map_while(|location| location.reg()).enumerate();
            let hit =
                regs.filter(|&(_, reg)| self.sheet.units_of(RegSet::of(reg)).intersects(units));
            self.template.destroyed = hit.map(|(lane, _)| lane).collect();
        }
    }

    fn moves(&mut self, moves: &[Move]) {
        self.is("moves");
        if let Some(step) = moves.first().filter(|step| step.is_exchange()) {
            self.is(" exchange").text("exchange ").location(Hole::MoveFrom, step.from);
            self.text(", ").location(Hole::MoveFrom, step.to);
            return;
        }
        for (number, step) in moves.iter().enumerate() {
            self.text(if number == 0 { "move " } else { ", " });
            self.location(Hole::MoveFrom, source(self.sheet, step));
            if matches!(step.from, Location::Remade(_)) {
                self.text("(");
                for (number, (input, at)) in self.sheet.remake_inputs(step).into_iter().enumerate()
                {
                    self.text(if number == 0 { "" } else { ", " }).unnamed(
                        Hole::RemakeInput,
                        input,
                        at,
                    );
                }
                self.text(")");
            }
            self.text(" -> ").location(Hole::MoveTo, step.to);
            self.text(&step.size.map(|size| format!(" size {size}")).unwrap_or_default());
        }
    }

    fn inst(&mut self, inst: Inst, bytes: Range<usize>) {
        let (sheet, body) = (self.sheet, &self.sheet.unit.body);
        self.is("inst");
        if is_call(sheet, inst) {
            self.is(" call");
        }
        if body.safepoint(inst) != Safepoint::No {
            self.is(" safepoint");
        }
        if sheet.is_dropped(inst) {
            self.is(" dropped");
        }
        for (is_load, word) in [(true, " load"), (false, " store")] {
            if sheet.slot_accesses(inst).any(|operand| operand.role().is_input() == is_load) {
                self.is(word);
            }
        }
        let mut operands = sheet.operands(inst);
        let mut successors = body.successors(body.block_of(inst));
        let mut done = bytes.start;
        for place in parts(sheet, inst) {
            let span = self.spans.next().flatten().expect("printed text has each of its parts");
            self.text(&sheet.text[done..span.start]);
            done = span.end;
            let text = &sheet.text[span];
            match place {
                Place::Operand(..) => {
                    let (operand, location) = operands.next().expect("each has a part");
                    self.operand(hole(operand), operand.value(), location, text);
                }
                Place::Root(_, number) => {
                    self.root(sheet.allocation.roots(inst)[number as usize], text);
                }
                _ => _ = self.block(successors.next().expect("each has a part")),
            }
        }
        self.text(&sheet.text[done..bytes.end]);
    }

    fn root(&mut self, root: Root, text: &str) {
        let value = if let Rooted::Value(value) = root.holds { Some(value) } else { None };
        let hole = if value.is_some() { Hole::Root } else { Hole::LateTemp };
        // Without an `@`, only these words set the base off from what is listed.
        let listed = text.split_once(" from ").filter(|_| root.location == Location::None);
        self.operand(hole, value, root.location, listed.map_or(text, |it| it.0));
        if root.base != Location::None {
            let base = value.and_then(|value| self.sheet.unit.body.base(value));
            self.text(" from ").unnamed(Hole::Base, base, root.base);
        }
    }

    /// Writes `location` alone, as the place where `value` is read.
    fn unnamed(&mut self, hole: Hole, value: Option<Value>, location: Location) {
        let (machine, body) = (&self.sheet.unit.machine, &self.sheet.unit.body);
        let name = body.location_name(machine, location);
        match value {
            Some(value) => self.value(hole, value).location(Hole::Location, location),
            None if location.reg().is_some() => self.text(&text::spelled(&name)),
            None => self.text(&name),
        };
    }

    /// Writes `text`, which starts with `value`, if any, and ends with `@` and `location`, if any.
    fn operand(&mut self, hole: Hole, value: Option<Value>, location: Location, text: &str) {
        let text = &text[..past(text, b'@')];
        match value {
            Some(value) => self.named(hole, value, text),
            None => self.text(text),
        };
        if location != Location::None {
            self.location(if value.is_some() { Hole::Location } else { hole }, location);
        }
    }

    /// Writes `text`, which starts with the name of `value`.
    fn named(&mut self, hole: Hole, value: Value, text: &str) -> &mut Self {
        self.value(hole, value).text(text[1..].trim_start_matches(|c: char| c.is_ascii_digit()))
    }

    fn value(&mut self, hole: Hole, value: Value) -> &mut Self {
        self.numbers.push_after(&mut self.last_value, value.index());
        self.hole(hole)
    }

    fn block(&mut self, block: Block) -> &mut Self {
        self.numbers.push_after(&mut self.last_block, block.index());
        self.hole(Hole::Block)
    }

    fn location(&mut self, hole: Hole, location: Location) -> &mut Self {
        self.numbers.push(self.locations.find(location).expect("all that are named are listed"));
        self.hole(hole)
    }

    fn hole(&mut self, hole: Hole) -> &mut Self {
        self.template.text.extend(['\n', char::from(hole as u8)]);
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.template.text.push_str(text);
        self
    }

    fn is(&mut self, word: &str) -> &mut Self {
        self.template.traits.push_str(word);
        self
    }
}

/// The offset after the first `mark` that is not in a quoted name, or else the end of `text`.
fn past(text: &str, mark: u8) -> usize {
    let (mut bytes, mut is_quoted) = (text.bytes(), false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            _ if byte == mark && !is_quoted => break,
            _ => {}
        }
    }
    text.len() - bytes.len()
}

fn hole(operand: Operand) -> Hole {
    let is_late = position(0, operand) == late(0);
    let (if_early, if_late) = match operand.value() {
        _ if matches!(operand.policy(), Policy::Same(_)) => return Hole::Copy,
        _ if matches!(operand.policy(), Policy::Part(_) | Policy::Insert(_)) => {
            return Hole::Renaming;
        }
        Some(_) if operand.role().is_output() => (Hole::EarlyDefinition, Hole::Definition),
        Some(_) => (Hole::Read, Hole::LateRead),
        None => (Hole::Temp, Hole::LateTemp),
    };
    if is_late { if_late } else { if_early }
}

/// Whether `inst` destroys most of the volatile registers, by its clobbers and its fixed outputs.
fn is_call(sheet: &Sheet, inst: Inst) -> bool {
    let (machine, mut destroyed) = (&sheet.unit.machine, sheet.unit.body.clobbers(inst));
    let has = |attribute| sheet.unit.body.attributes(inst).contains(attribute);
    let cannot_call =
        has(Attributes::NO_CALL) || has(Attributes::PURE) || sheet.unit.body.is_constant(inst);
    if destroyed.is_empty() || cannot_call {
        return false;
    }
    for operand in sheet.unit.body.operands(inst).filter(|it| it.role().is_output()) {
        if let Policy::Fixed(reg) = operand.policy() {
            destroyed.insert(reg);
        }
    }
    let volatile = machine.regs_of_kind(RegKind::Volatile);
    2 * (machine.overlaps_of(destroyed) & volatile).len() > volatile.len()
}
