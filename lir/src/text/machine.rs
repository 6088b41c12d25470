//! Reading machines.

use super::Version;
use super::cursor::{Cursor, Parsed, quote};
use super::quoting::unquote;
use crate::{ByteOrder, Class, Machine, MachineBuilder, MachineError, Reg, RegKind, Rest, Trace};
use alloc::{borrow::Cow, format, vec::Vec};
use core::ops::Range;

pub(super) const KINDS: [(&str, RegKind); 4] = [
    ("regs", RegKind::Volatile),
    ("saved", RegKind::Saved),
    ("scratch", RegKind::Scratch),
    ("reserved", RegKind::Reserved),
];

pub(super) const TRACES: [(&str, Trace); 3] =
    [("gc", Trace::Gc), ("interior", Trace::Interior), ("boxed", Trace::Boxed)];

pub(super) const BYTE_ORDERS: [(&str, ByteOrder); 2] =
    [("little", ByteOrder::Little), ("big", ByteOrder::Big)];

pub(super) const RESTS: [(&str, Rest); 2] = [("zeroes", Rest::Zeroed), ("keeps", Rest::Kept)];

pub(super) const UPPER_BITS: [(&str, bool); 2] = [("ignored", true), ("matter", false)];

/// Reads a machine from its name to its closing brace. `version` is that of the latest version line.
pub(super) fn read(cursor: &mut Cursor<'_>, version: Option<Version>) -> Parsed<Machine> {
    let start = cursor.at();
    let mut builder = MachineBuilder::new(&unquote(cursor.name("the machine's name")?));
    if version == Some(Version::One) {
        builder.byte_order(ByteOrder::Little);
        builder.ignore_upper_bits(true);
    }
    cursor.expect(b'{')?;
    let mut reader = Reader { cursor, builder, class: None, ordered_at: None };
    loop {
        reader.cursor.end_line()?;
        if !reader.cursor.next_line() {
            return Err(reader.cursor.error_at(start, "this machine has no closing `}`"));
        }
        if reader.cursor.eat(b'}') {
            reader.cursor.end_line()?;
            if let Some(span) = reader.ordered_at {
                let refuse = |error| reader.cursor.error(span, format!("{error}"));
                reader.builder.order_parts().map_err(refuse)?;
            }
            return Ok(reader.builder.finish());
        }
        reader.line()?;
    }
}

struct Reader<'c, 's> {
    cursor: &'c mut Cursor<'s>,
    builder: MachineBuilder,
    /// The latest class.
    class: Option<Class>,
    /// The line `overlap_order`, which also holds for the overlaps below it.
    ordered_at: Option<Range<usize>>,
}

impl<'s> Reader<'_, 's> {
    fn line(&mut self) -> Parsed<()> {
        let start = self.cursor.at();
        if let Some(&(_, kind)) = KINDS.iter().find(|(word, _)| self.cursor.eat_word(word)) {
            let class = self.class(start)?;
            self.each(|this| {
                let name = this.name("a register's name")?;
                Ok(this.builder.reg(class, &name, kind).map(drop))
            })
        } else if self.cursor.eat_word("widths") {
            let class = self.class(start)?;
            self.each(|this| this.size().map(|size| this.builder.width(class, size)))
        } else if self.cursor.eat_word("zero") {
            let class = self.class(start)?;
            self.each(|this| {
                let name = this.name("a register's name")?;
                Ok(this.builder.zero_reg(class, &name).map(drop))
            })
        } else if let Some(&(_, rest)) = RESTS.iter().find(|(word, _)| self.cursor.eat_word(word)) {
            let class = self.class(start)?;
            self.each(|this| this.size().map(|size| this.builder.rest(class, size, rest)))
        } else if self.cursor.eat_word("cross_moves") {
            let (a, b) = (self.named_class()?, self.named_class()?);
            self.each(|this| this.size().map(|size| this.builder.cross_move(a, b, size)))
        } else if self.cursor.eat_word("constant_stores") {
            self.each(|this| this.size().map(|size| this.builder.constant_store(size)))
        } else if self.cursor.eat_word("stack_moves") {
            self.each(|this| this.size().map(|size| this.builder.stack_move(size)))
        } else {
            let declared = self.declaration(start)?;
            self.accept(start, declared)
        }
    }

    fn declaration(&mut self, start: usize) -> Parsed<Result<(), MachineError>> {
        if self.cursor.eat_word("class") {
            let name = self.name("the class's name")?;
            self.cursor.expect_word("size")?;
            let size = self.size()?;
            Ok(self.builder.class(&name, size).map(|class| self.class = Some(class)))
        } else if self.cursor.eat_word("type") {
            let name = self.name("the type's name")?;
            self.cursor.expect_word("of")?;
            let class = self.named_class()?;
            let size = self.cursor.eat_word("size").then(|| self.size()).transpose()?;
            let trace = TRACES.iter().find(|(word, _)| self.cursor.eat_word(word));
            Ok(self.builder.ty(&name, class, size, trace.map(|&(_, trace)| trace)).map(drop))
        } else if self.cursor.eat_word("set") {
            let name = self.name("the set's name")?;
            let regs = self.members()?;
            Ok(self.builder.set(&name, &regs).map(drop))
        } else if self.cursor.eat_word("overlap") {
            let (whole, parts) = (self.reg()?, self.members()?);
            Ok(self.builder.overlap(whole, &parts))
        } else if self.cursor.eat_word("byte_order") {
            let order = self.choice(&BYTE_ORDERS, "`little` or `big`")?;
            self.builder.byte_order(order);
            Ok(Ok(()))
        } else if self.cursor.eat_word("upper_bits") {
            let ignored = self.choice(&UPPER_BITS, "`ignored` or `matter`")?;
            self.builder.ignore_upper_bits(ignored);
            Ok(Ok(()))
        } else if self.cursor.eat_word("argument_align") {
            self.size().map(|bytes| self.builder.argument_align(bytes))
        } else if self.cursor.eat_word("home_space") {
            self.builder.home_space(self.cursor.number("a size in bytes")?);
            Ok(Ok(()))
        } else if self.cursor.eat_word("slot_align") {
            self.size().map(|bytes| self.builder.slot_align(bytes))
        } else if self.cursor.eat_word("immovable") {
            self.class(start).map(|class| self.builder.immovable(class))
        } else if self.cursor.eat_word("exchanges") {
            self.class(start).map(|class| self.builder.exchanges(class))
        } else if self.cursor.eat_word("constant_operands") {
            self.builder.constant_operands();
            Ok(Ok(()))
        } else if self.cursor.eat_word("aligned_operands") {
            self.builder.aligned_operands();
            Ok(Ok(()))
        } else if self.cursor.eat_word("overlap_order") {
            self.cursor.expect_word("low_to_high")?;
            self.ordered_at = Some(self.cursor.since(start));
            Ok(Ok(()))
        } else {
            Err(self.cursor.expected(
                "`class`, `regs`, `saved`, `scratch`, `reserved`, `zero`, `widths`, `zeroes`, \
                 `keeps`, `exchanges`, `immovable`, `type`, `set`, `overlap`, `overlap_order`, \
                 `stack_moves`, `cross_moves`, `constant_stores`, `constant_operands`, \
                 `byte_order`, `upper_bits`, `slot_align`, `aligned_operands`, `argument_align`, \
                 `home_space` or `}`",
            ))
        }
    }

    /// Reads and declares one item after another, to the end of the line.
    fn each(
        &mut self,
        declare: impl Fn(&mut Self) -> Parsed<Result<(), MachineError>>,
    ) -> Parsed<()> {
        while !self.cursor.at_line_end() {
            let start = self.cursor.at();
            let declared = declare(self)?;
            self.accept(start, declared)?;
        }
        Ok(())
    }

    fn accept(&self, start: usize, declared: Result<(), MachineError>) -> Parsed<()> {
        declared.map_err(|error| self.cursor.error(self.cursor.since(start), format!("{error}")))
    }

    fn class(&self, start: usize) -> Parsed<Class> {
        self.class.ok_or_else(|| self.cursor.error_at(start, "this line needs a `class` above it"))
    }

    fn name(&mut self, what: &str) -> Parsed<Cow<'s, str>> {
        self.cursor.name(what).map(unquote)
    }

    fn choice<T: Copy>(&mut self, words: &[(&str, T)], what: &str) -> Parsed<T> {
        let chosen = words.iter().find(|(word, _)| self.cursor.eat_word(word));
        chosen.map(|&(_, meaning)| meaning).ok_or_else(|| self.cursor.expected(what))
    }

    fn size(&mut self) -> Parsed<u32> {
        self.cursor.number("a size in bytes")
    }

    fn named_class(&mut self) -> Parsed<Class> {
        let (start, name) = (self.cursor.at(), self.name("a class")?);
        let machine = self.builder.machine();
        let class = machine.classes().find(|&class| machine.class_name(class) == name);
        class.ok_or_else(|| self.cursor.error_at(start, format!("unknown class {}", quote(&name))))
    }

    fn reg(&mut self) -> Parsed<Reg> {
        let (start, name) = (self.cursor.at(), self.name("a register")?);
        let reg = self.builder.machine().reg_named(&name);
        reg.ok_or_else(|| self.cursor.error_at(start, format!("unknown register {}", quote(&name))))
    }

    fn members(&mut self) -> Parsed<Vec<Reg>> {
        self.cursor.expect(b'=')?;
        core::iter::from_fn(|| (!self.cursor.at_line_end()).then(|| self.reg())).collect()
    }
}
