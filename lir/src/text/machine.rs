//! Reading and printing machines.

use super::cursor::{Cursor, Parsed, quote};
use crate::{Class, Machine, MachineBuilder, MachineError, Reg, RegKind, Trace, Type};
use alloc::{format, string::String, vec::Vec};
use core::fmt::Display;

const KINDS: [(&str, RegKind); 4] = [
    ("regs", RegKind::Volatile),
    ("saved", RegKind::Saved),
    ("scratch", RegKind::Scratch),
    ("reserved", RegKind::Reserved),
];

const TRACES: [(&str, Trace); 3] =
    [("gc", Trace::Gc), ("interior", Trace::Interior), ("boxed", Trace::Boxed)];

/// Reads a machine from its name to its closing brace.
pub(super) fn read(cursor: &mut Cursor<'_>) -> Parsed<Machine> {
    let start = cursor.at();
    let builder = MachineBuilder::new(cursor.name("the machine's name")?);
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

impl Reader<'_, '_> {
    fn line(&mut self) -> Parsed<()> {
        let start = self.cursor.at();
        if let Some(&(_, kind)) = KINDS.iter().find(|(word, _)| self.cursor.eat_word(word)) {
            let class = self.class(start)?;
            self.each(|this| {
                let name = this.cursor.name("a register's name")?;
                Ok(this.builder.reg(class, name, kind).map(drop))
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
            let name = self.cursor.name("the class's name")?;
            self.cursor.expect_word("size")?;
            let size = self.size()?;
            Ok(self.builder.class(name, size).map(|class| self.class = Some(class)))
        } else if self.cursor.eat_word("type") {
            let name = self.cursor.name("the type's name")?;
            self.cursor.expect_word("of")?;
            let class = self.named_class()?;
            let size = self.cursor.eat_word("size").then(|| self.size()).transpose()?;
            let trace = TRACES.iter().find(|(word, _)| self.cursor.eat_word(word));
            Ok(self.builder.ty(name, class, size, trace.map(|&(_, trace)| trace)).map(drop))
        } else if self.cursor.eat_word("set") {
            let name = self.cursor.name("the set's name")?;
            let regs = self.members()?;
            Ok(self.builder.set(name, &regs).map(drop))
        } else if self.cursor.eat_word("overlap") {
            let (whole, parts) = (self.reg()?, self.members()?);
            Ok(self.builder.overlap(whole, &parts))
        } else {
            Err(self.cursor.expected(
                "`class`, `regs`, `saved`, `scratch`, `reserved`, `widths`, `type`, `set`, \
                 `overlap`, `stack_moves` or `}`",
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

    fn size(&mut self) -> Parsed<u32> {
        self.cursor.number("a size in bytes")
    }

    fn named_class(&mut self) -> Parsed<Class> {
        let (start, name) = (self.cursor.at(), self.cursor.name("a class")?);
        let machine = self.builder.machine();
        let class = machine.classes().find(|&class| machine.class_name(class) == name);
        class.ok_or_else(|| self.cursor.error_at(start, format!("unknown class {}", quote(name))))
    }

    fn reg(&mut self) -> Parsed<Reg> {
        let (start, name) = (self.cursor.at(), self.cursor.name("a register")?);
        let reg = self.builder.machine().reg_named(name);
        reg.ok_or_else(|| self.cursor.error_at(start, format!("unknown register {}", quote(name))))
    }

    fn members(&mut self) -> Parsed<Vec<Reg>> {
        self.cursor.expect(b'=')?;
        core::iter::from_fn(|| (!self.cursor.at_line_end()).then(|| self.reg())).collect()
    }
}

/// Appends the definition of `machine` to `out`.
///
/// It lists the registers class by class. If they were declared in another order, they have other
/// indices once it is read again.
pub fn print_machine(out: &mut String, machine: &Machine) {
    let names = |regs: &[Reg]| regs.iter().map(|&reg| machine.reg_name(reg)).collect::<Vec<_>>();
    *out += &format!("machine {} {{\n", machine.name());
    for ty in machine.types() {
        let class = machine.type_class(ty);
        if machine.class_type(class) != ty {
            print_type(out, machine, ty);
            continue;
        }
        *out += &format!("  class {} size {}\n", machine.type_name(ty), machine.type_size(ty));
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
        let head = format!("  set {} =", machine.set_name(set));
        print_line(out, &head, &names(machine.set_members(set)));
    }
    for reg in machine.regs().filter(|&reg| !machine.parts(reg).is_empty()) {
        let head = format!("  overlap {} =", machine.reg_name(reg));
        print_line(out, &head, &names(machine.parts(reg)));
    }
    if !machine.stack_moves().is_empty() {
        print_line(out, "  stack_moves", machine.stack_moves());
    }
    *out += "}\n";
}

fn print_type(out: &mut String, machine: &Machine, ty: Type) {
    let class = machine.type_class(ty);
    *out += &format!("  type {} of {}", machine.type_name(ty), machine.class_name(class));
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
