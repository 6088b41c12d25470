//! The text of the rows, as templates with holes for values, locations and blocks.
//!
//! Few lines differ in anything else, so this is small, and the page needs no parser for LIR. In a
//! template, a hole is a line feed, which no line can contain, and then the letter of a [`Hole`].

use crate::locations::Locations;
use crate::numbers::Numbers;
use crate::places::destroyed;
use crate::sheet::{Row, Sheet, late, position};
use regproof_lir::{
    Block, Function, Inst, Location, Names, Operand, Place, Policy, RegKind, Rooted, Safepoint,
    Value,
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
    Phi = b'p',
    Read = b'u',
    LateRead = b'r',
    Root = b'g',
    PhiInput = b'i',
    Labelled = b'l',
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
    /// The locations that its instruction destroys.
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
        match row {
            Row::Header => _ = self.is("header").text(line.trim_end_matches(" {")),
            Row::Label(value) => {
                let (name, rest) = line.split_at(past(line, b'=') + " ".len());
                self.is("label").text(name).named(Hole::Labelled, value, rest);
            }
            Row::Block(block) => {
                self.is("block").block(block).text(&line[body.block_name(block).len()..]);
            }
            Row::Phi { block, phi, value } => {
                let (definition, _) = line.rsplit_once(" = ").unwrap_or_default();
                self.is("phi").named(Hole::Phi, value, definition).text(" = phi");
                for (number, (from, input)) in body.phi_sources(block, phi as usize).enumerate() {
                    self.text(if number == 0 { " " } else { ", " }).block(from).text(" ");
                    self.value(Hole::PhiInput, input);
                }
            }
            Row::Moves { .. } => {
                self.is("moves");
                for (number, step) in sheet.moves(row).iter().enumerate() {
                    self.text(if number == 0 { "move " } else { ", " });
                    self.location(Hole::MoveFrom, step.from).text(" -> ");
                    self.location(Hole::MoveTo, step.to);
                    self.text(&step.size.map(|size| format!(" size {size}")).unwrap_or_default());
                }
            }
            Row::Inst(inst) => self.inst(inst, bytes),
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
        let regs = destroyed(sheet, inst).iter();
        self.template.destroyed = regs.filter_map(|reg| self.locations.find(reg.into())).collect();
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
                    let root = sheet.allocation.roots(inst)[number as usize];
                    match root.holds {
                        Rooted::Value(it) => {
                            self.operand(Hole::Root, Some(it), root.location, text)
                        }
                        _ => self.operand(Hole::LateTemp, None, root.location, text),
                    }
                }
                _ => _ = self.block(successors.next().expect("each has a part")),
            }
        }
        self.text(&sheet.text[done..bytes.end]);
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
        Some(_) if operand.role().is_output() => (Hole::EarlyDefinition, Hole::Definition),
        Some(_) => (Hole::Read, Hole::LateRead),
        None => (Hole::Temp, Hole::LateTemp),
    };
    if is_late { if_late } else { if_early }
}

/// Whether `inst` destroys most of the volatile registers, by its clobbers and its fixed outputs.
fn is_call(sheet: &Sheet, inst: Inst) -> bool {
    let (machine, mut destroyed) = (&sheet.unit.machine, sheet.unit.body.clobbers(inst));
    if destroyed.is_empty() {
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
