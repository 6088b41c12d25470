//! Reading and printing machines.

use super::Version;
use super::cursor::{Cursor, Parsed, quote};
use super::quoting::{spell, unquote};
use crate::spelling::is_bare;
use crate::{ByteOrder, Class, Machine, MachineBuilder, MachineError, Reg, RegKind, Trace, Type};
use alloc::{borrow::Cow, format, string::String, vec::Vec};
use core::fmt::Display;

const KINDS: [(&str, RegKind); 4] = [
    ("regs", RegKind::Volatile),
    ("saved", RegKind::Saved),
    ("scratch", RegKind::Scratch),
    ("reserved", RegKind::Reserved),
];

const TRACES: [(&str, Trace); 3] =
    [("gc", Trace::Gc), ("interior", Trace::Interior), ("boxed", Trace::Boxed)];

const BYTE_ORDERS: [(&str, ByteOrder); 2] =
    [("little", ByteOrder::Little), ("big", ByteOrder::Big)];

const UPPER_BITS: [(&str, bool); 2] = [("ignored", true), ("matter", false)];

/// Reads a machine from its name to its closing brace. `version` is that of the latest version line.
pub(super) fn read(cursor: &mut Cursor<'_>, version: Option<Version>) -> Parsed<Machine> {
    let start = cursor.at();
    let mut builder = MachineBuilder::new(&unquote(cursor.name("the machine's name")?));
    if version == Some(Version::One) {
        builder.byte_order(ByteOrder::Little);
        builder.ignore_upper_bits(true);
    }
    cursor.expect(b'{')?;
    let mut reader = Reader { cursor, builder, class: None };
    loop {
        reader.cursor.end_line()?;
        if !reader.cursor.next_line() {
            return Err(reader.cursor.error_at(start, "this machine has no closing `}`"));
        }
        if reader.cursor.eat(b'}') {
            reader.cursor.end_line()?;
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
        } else if self.cursor.eat_word("stack_moves") {
            self.each(|this| this.size().map(|size| this.builder.stack_move(size)))
        } else {
            let declared = self.declaration()?;
            self.accept(start, declared)
        }
    }

    fn declaration(&mut self) -> Parsed<Result<(), MachineError>> {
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
        } else {
            Err(self.cursor.expected(
                "`class`, `regs`, `saved`, `scratch`, `reserved`, `widths`, `type`, `set`, \
                 `overlap`, `stack_moves`, `byte_order`, `upper_bits`, `argument_align`, \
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

/// Appends the definition of `machine` to `out`, with all of its declarations.
///
/// It lists the registers class by class. If they were declared in another order, they have other
/// indices once it is read again.
pub fn print_machine(out: &mut String, machine: &Machine) {
    print(out, machine, Version::Two);
}

fn spelled(name: &str) -> Cow<'_, str> {
    spell(name, is_bare)
}

pub(super) fn print(out: &mut String, machine: &Machine, version: Version) {
    let name = |reg| spelled(machine.reg_name(reg));
    let names = |regs: &[Reg]| regs.iter().copied().map(name).collect::<Vec<_>>();
    *out += &format!("machine {} {{\n", spelled(machine.name()));
    for ty in machine.types() {
        let class = machine.type_class(ty);
        if machine.class_type(class) != ty {
            print_type(out, machine, ty);
            continue;
        }
        *out +=
            &format!("  class {} size {}\n", spelled(machine.type_name(ty)), machine.type_size(ty));
        let regs: Vec<Reg> = machine.regs().filter(|&r| machine.reg_class(r) == class).collect();
        for run in regs.chunk_by(|&a, &b| machine.reg_kind(a) == machine.reg_kind(b)) {
            let head = format!("    {}", keyword(&KINDS, machine.reg_kind(run[0])));
            print_line(out, &head, &names(run));
        }
        if !machine.widths(class).is_empty() {
            print_line(out, "    widths", machine.widths(class));
        }
    }
    for set in machine.sets() {
        let head = format!("  set {} =", spelled(machine.set_name(set)));
        print_line(out, &head, &names(machine.set_members(set)));
    }
    for reg in machine.regs().filter(|&reg| !machine.parts(reg).is_empty()) {
        let head = format!("  overlap {} =", name(reg));
        print_line(out, &head, &names(machine.parts(reg)));
    }
    if !machine.stack_moves().is_empty() {
        print_line(out, "  stack_moves", machine.stack_moves());
    }
    if version > Version::One {
        print_memory(out, machine);
    }
    *out += "}\n";
}

fn print_memory(out: &mut String, machine: &Machine) {
    if let Some(order) = machine.byte_order() {
        print_line(out, "  byte_order", &[keyword(&BYTE_ORDERS, order)]);
    }
    if machine.ignores_upper_bits() {
        print_line(out, "  upper_bits", &[keyword(&UPPER_BITS, true)]);
    }
    if let Some(bytes) = machine.argument_align() {
        print_line(out, "  argument_align", &[bytes]);
    }
    if machine.home_space() != 0 {
        print_line(out, "  home_space", &[machine.home_space()]);
    }
}

fn print_type(out: &mut String, machine: &Machine, ty: Type) {
    let class = machine.type_class(ty);
    *out += &format!(
        "  type {} of {}",
        spelled(machine.type_name(ty)),
        spelled(machine.class_name(class))
    );
    if machine.type_size(ty) != machine.class_size(class) {
        *out += &format!(" size {}", machine.type_size(ty));
    }
    print_line(out, "", machine.trace(ty).map(|trace| keyword(&TRACES, trace)).as_slice());
}

fn keyword<T: PartialEq>(table: &[(&'static str, T)], item: T) -> &'static str {
    table.iter().find(|entry| entry.1 == item).expect("the table has every variant").0
}

fn print_line(out: &mut String, head: &str, items: &[impl Display]) {
    *out += head;
    items.iter().for_each(|item| *out += &format!(" {item}"));
    out.push('\n');
}
