//! Printing machines.

use super::Version;
use super::machine::{BYTE_ORDERS, KINDS, RESTS, TRACES, UPPER_BITS};
use super::quoting::spell;
use crate::spelling::is_bare;
use crate::{Class, Machine, Reg, Type};
use alloc::{borrow::Cow, format, string::String, vec::Vec};
use core::fmt::Display;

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
    let kind = |reg| {
        let is_zero = version > Version::One && machine.zero_regs().contains(reg);
        if is_zero { "zero" } else { keyword(&KINDS, machine.reg_kind(reg)) }
    };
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
        for run in regs.chunk_by(|&a, &b| kind(a) == kind(b)) {
            print_line(out, &format!("    {}", kind(run[0])), &names(run));
        }
        if !machine.widths(class).is_empty() {
            print_line(out, "    widths", machine.widths(class));
        }
        if version > Version::One {
            print_class_abilities(out, machine, class);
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
        print_abilities(out, machine);
        print_memory(out, machine);
    }
    *out += "}\n";
}

fn print_class_abilities(out: &mut String, machine: &Machine, class: Class) {
    for (word, rest) in RESTS {
        let declared = machine.rests().filter(|it| (it.0, it.2) == (class, rest));
        let sizes: Vec<u16> = declared.map(|it| it.1).collect();
        if !sizes.is_empty() {
            print_line(out, &format!("    {word}"), &sizes);
        }
    }
    if machine.can_exchange(class) {
        *out += "    exchanges\n";
    }
    if !machine.is_movable(class) {
        *out += "    immovable\n";
    }
}

fn print_abilities(out: &mut String, machine: &Machine) {
    if machine.has_ordered_parts() {
        *out += "  overlap_order low_to_high\n";
    }
    let cross_moves: Vec<_> = machine.cross_moves().collect();
    for run in cross_moves.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        let [a, b] = [run[0].0, run[0].1].map(|class| spelled(machine.class_name(class)));
        let sizes: Vec<u16> = run.iter().map(|it| it.2).collect();
        print_line(out, &format!("  cross_moves {a} {b}"), &sizes);
    }
    if !machine.constant_stores().is_empty() {
        print_line(out, "  constant_stores", machine.constant_stores());
    }
    if machine.has_constant_operands() {
        *out += "  constant_operands\n";
    }
    if let Some(bytes) = machine.slot_align() {
        print_line(out, "  slot_align", &[bytes]);
    }
    if machine.has_aligned_operands() {
        *out += "  aligned_operands\n";
    }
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
