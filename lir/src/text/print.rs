//! Printing functions and their allocations.

use super::instruction::names_function;
use super::quoting::spell;
use crate::spelling::{is_bare, is_bare_input, is_bare_policy};
use crate::{
    Allocation, Attributes, Block, Body, Clobber, Extension, Function, Input, Inst, LabelRange,
    Literal, Location, Machine, Move, Names, Opcode, Operand, Point, Policy, Reg, Role, Rooted,
    Safepoint, Value,
};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{borrow::Cow, format, string::String, vec::Vec};

/// Appends `body` to `out`, with `allocation` if there is one.
///
/// The moves on an edge are printed as a block of their own, after the edge's source. It panics
/// if `body` names a type or a set that `machine` lacks.
pub fn print_function(
    out: &mut String,
    machine: &Machine,
    body: &Body,
    allocation: Option<&Allocation>,
) {
    print(out, machine, body, allocation);
}

/// Returns whether it wrote a name in quotes.
fn print(
    out: &mut String,
    machine: &Machine,
    body: &Body,
    allocation: Option<&Allocation>,
) -> bool {
    if machine.has_unusual_names {
        print_with::<true>(out, machine, body, allocation)
    } else {
        print_with::<false>(out, machine, body, allocation)
    }
}

fn print_with<const UNUSUAL_NAMES: bool>(
    out: &mut String,
    machine: &Machine,
    body: &Body,
    allocation: Option<&Allocation>,
) -> bool {
    let none = Allocation::new();
    let (is_allocated, allocation) = (allocation.is_some(), allocation.unwrap_or(&none));
    let added = added_blocks(body, allocation);
    let mut printer: Printer<'_, UNUSUAL_NAMES> =
        Printer { out, machine, body, allocation, added, has_quoted: false };
    printer.text("function ").name(body.name(), is_bare);
    printer.text(" for ").machine_name(machine.name(), is_bare);
    if is_allocated {
        printer.frame();
    }
    printer.text(" {\n").labels();
    printer.bases_and_hints();
    body.blocks().for_each(|block| printer.block(block));
    printer.text("}\n").has_quoted
}

/// Whether the function's text has a prologue, a quoted name or an [`Extension`].
pub(super) fn needs_version_2(
    machine: &Machine,
    body: &Body,
    allocation: Option<&Allocation>,
) -> bool {
    let mut labels = (0..body.labels.len() as u32).map(|label| body.label_name(label));
    allocation.is_some_and(|allocation| !allocation.prologue().is_empty())
        || allocation.and_then(Extension::of_allocation).is_some()
        || Extension::of_function(body).is_some()
        || !is_bare(body.name())
        || !labels.all(is_bare)
        || !body.named_functions().all(names_function)
        || machine.has_unusual_names && print(&mut String::new(), machine, body, allocation)
}

/// A fresh number for each edge with moves: past the highest in use, wrapping around if need be.
fn added_blocks(body: &Body, allocation: &Allocation) -> BTreeMap<(Block, u32), u32> {
    let edges = allocation.split_edges().filter(|&(block, edge)| {
        body.blocks.get(block.index()).is_some_and(|b| (edge as usize) < b.edges.len())
    });
    let numbers = || body.blocks.iter().map(|block| block.number);
    let highest = numbers().max().unwrap_or(0);
    let wraps = allocation.split_edges().len() > (u32::MAX - highest) as usize;
    let used: BTreeSet<u32> = if wraps { numbers().collect() } else { BTreeSet::new() };
    let fresh = (1..).map(|step| highest.wrapping_add(step)).filter(|n| !used.contains(n));
    edges.zip(fresh).collect()
}

/// Most of the names printed are the machine's. Unless it has `UNUSUAL_NAMES`, none needs quotes, and
/// to test for that at each would cost a twentieth of the time.
struct Printer<'a, const UNUSUAL_NAMES: bool> {
    out: &'a mut String,
    machine: &'a Machine,
    body: &'a Body,
    allocation: &'a Allocation,
    added: BTreeMap<(Block, u32), u32>,
    has_quoted: bool,
}

impl<const UNUSUAL_NAMES: bool> Printer<'_, UNUSUAL_NAMES> {
    #[inline]
    fn text(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    /// Prints `name`, in quotes unless it `is_bare` at this place.
    fn name(&mut self, name: &str, is_bare: fn(&str) -> bool) -> &mut Self {
        let spelled = spell(name, is_bare);
        self.has_quoted |= matches!(spelled, Cow::Owned(_));
        self.text(&spelled)
    }

    /// The same for one of the machine's names.
    #[inline]
    fn machine_name(&mut self, name: &str, is_bare: fn(&str) -> bool) -> &mut Self {
        if UNUSUAL_NAMES { self.name(name, is_bare) } else { self.text(name) }
    }

    /// Several times faster than `core::fmt`, and most of what is printed is numbers.
    fn number(&mut self, number: impl Into<u32>) -> &mut Self {
        let (mut rest, mut digits, mut count) = (number.into(), [0; 10], 0);
        while count == 0 || rest > 0 {
            digits[count] = (rest % 10) as u8;
            (rest, count) = (rest / 10, count + 1);
        }
        digits[..count].iter().rev().for_each(|&d| self.out.push(char::from(b'0' + (d & 0xf))));
        self
    }

    #[inline]
    fn value(&mut self, value: Value) -> &mut Self {
        let number = self.body.value_number(value);
        self.text("v").number(number)
    }

    #[inline]
    fn reg(&mut self, reg: Reg) -> &mut Self {
        self.reg_where(reg, is_bare)
    }

    #[inline]
    fn reg_where(&mut self, reg: Reg, is_bare: fn(&str) -> bool) -> &mut Self {
        let machine = self.machine;
        if reg.index() < machine.regs().len() {
            self.machine_name(machine.reg_name(reg), is_bare)
        } else {
            self.text(&().location_name(machine, reg.into()))
        }
    }

    /// Prints `items` with commas between them, and `open` and `close` around them if there are any.
    #[inline]
    fn list<T>(
        &mut self,
        open: &str,
        items: impl IntoIterator<Item = T>,
        close: &str,
        mut print: impl FnMut(&mut Self, T),
    ) {
        let mut any = false;
        for item in items {
            if any {
                self.text(", ")
            } else {
                self.text(open)
            };
            print(self, item);
            any = true;
        }
        if any {
            self.text(close);
        }
    }

    fn frame(&mut self) {
        let (size, prologue) = (self.allocation.frame_size(), self.allocation.prologue());
        self.text(" frame ").number(size);
        if let Some(bytes) = prologue.frame_align {
            self.text(" align ").number(bytes);
        }
        if let Some(bytes) = prologue.outgoing_size {
            self.text(" outgoing ").number(bytes);
        }
        if let Some(saved) = prologue.saved {
            self.text(" saved(").list("", saved.iter(), "", |this, reg| _ = this.reg(reg));
            self.text(")");
        }
    }

    fn labels(&mut self) {
        let body = self.body;
        let mut ranges: Vec<&LabelRange> = self.allocation.label_ranges().iter().collect();
        ranges.sort_by_key(|range| range.label);
        let mut rest = &ranges[..];
        for (label, value) in (0..).zip(body.labels()) {
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|r| r.label == label));
            self.text("  label ").name(body.label_name(label), is_bare).text(" = ").value(value);
            self.list(" at ", own, "", |this, range| {
                let insts = range.insts.indices();
                let block = body.block_of(Inst::new(insts.start as u32));
                let first = body.insts(block).indices().start;
                this.text("b").number(body.block_number(block)).text(" ");
                this.number((insts.start - first) as u32).text("..");
                this.number((insts.end - first) as u32).suffix(range.location);
            });
            self.text("\n");
        }
    }

    /// These go by the values' numbers, since their indices change when the text is read again.
    fn bases_and_hints(&mut self) {
        let body = self.body;
        let (mut bases, mut hints) = (Vec::from_iter(&body.bases), Vec::from_iter(&body.hints));
        bases.sort_by_key(|&(&value, _)| body.value_number(value));
        hints.sort_by_key(|&(&value, _)| body.value_number(value));
        for (&value, &base) in bases {
            self.text("  derived ").value(value).text(" from ").value(base).text("\n");
        }
        for (&value, &reg) in hints {
            self.text("  hint ").value(value).text(" = ").reg(reg).text("\n");
        }
    }

    fn block(&mut self, block: Block) {
        let body = self.body;
        self.text("b").number(body.block_number(block)).text(":");
        if body.is_cold(block) {
            self.text(" cold");
        }
        if body.is_osr(block) {
            self.text(" osr");
        }
        if let Some(frequency) = body.frequency(block) {
            self.text(&format!(" freq {frequency}"));
        }
        body.phis(block).enumerate().for_each(|(phi, value)| self.phi(block, phi, value));
        for inst in body.insts(block).iter() {
            self.moves(Point::Before(inst));
            self.inst(inst);
        }
        self.list(" -> ", (0..).zip(body.successors(block)), "", |this, (edge, to)| {
            let number = this.number_across((block, edge), to);
            this.text("b").number(number);
            if !body.can_split(block, edge as usize) {
                this.text("(unsplittable)");
            }
        });
        for (edge, to) in (0..).zip(body.successors(block)) {
            if let Some(&number) = self.added.get(&(block, edge)) {
                self.text("\nb").number(number).text(":").moves(Point::Edge(block, edge));
                self.text("\n  \"jump\" -> b").number(body.block_number(to));
            }
        }
        self.text("\n");
    }

    /// The number of the block added on `edge`, or else of `end`, which is one of its ends.
    fn number_across(&self, edge: (Block, u32), end: Block) -> u32 {
        self.added.get(&edge).copied().unwrap_or(self.body.block_number(end))
    }

    fn phi(&mut self, block: Block, phi: usize, value: Value) {
        let body = self.body;
        self.text("\n  ").definition(value).text(" = phi");
        let inputs = body.edges_of_phi(block, phi).iter().zip(body.phi_sources(block, phi));
        self.list(" ", inputs, "", |this, (&edge, (from, input))| {
            let number = this.number_across(body.edge_source(edge), from);
            this.text("b").number(number).text(" ").value(input);
        });
    }

    #[inline]
    fn definition(&mut self, value: Value) -> &mut Self {
        let ty = self.machine.type_name(self.body.value_type(value));
        self.value(value).text(":").machine_name(ty, is_bare)
    }

    #[inline]
    fn moves(&mut self, point: Point) {
        for group in self.allocation.groups(point) {
            if let [Move { from: Location::Reg(a), to: Location::Reg(b), .. }, _] = *group
                && *group == Move::exchange(a, b)
            {
                self.text("\n  exchange ").reg(a).text(", ").reg(b);
                continue;
            }
            self.list("\n  move ", group, "", |this, step| {
                this.location(step.from).text(" -> ").location(step.to);
                if let Some(size) = step.size {
                    this.text(" size ").number(size);
                }
            });
        }
    }

    fn inst(&mut self, inst: Inst) {
        let (body, machine) = (self.body, self.machine);
        let locations = self.allocation.locations(inst);
        let with_role = |wanted: fn(Role) -> bool| {
            body.operands(inst).enumerate().filter(move |(_, operand)| wanted(operand.role()))
        };
        let operand = |this: &mut Self, (at, operand): (usize, Operand)| {
            this.operand(operand).suffix(locations.get(at).copied().unwrap_or_default());
        };
        self.text("\n  ").list("", with_role(Role::is_output), " = ", operand);
        match body.opcode(inst) {
            Opcode::Opaque(name) => self.text("\"").text(name).text("\""),
            Opcode::Executable(op, None) => self.text(op.spec().name),
            Opcode::Executable(op, Some(cond)) => {
                self.text(op.spec().name).text(".").text(cond.name())
            }
        };
        self.list(" ", body.spelled_inputs(inst), "", |this, input| match input {
            (Input::Operand(at, input), _) => operand(this, (at, input)),
            (Input::Literal(literal), spelling) => this.literal(literal, spelling),
        });
        self.list(" temps(", with_role(|role| role == Role::Temp), ")", operand);
        self.list(" clobbers(", body.clobber_list(inst), ")", |this, &clobber| {
            match clobber {
                Clobber::Reg(reg) => this.reg(reg),
                Clobber::Set(set) => this.machine_name(machine.set_name(set), is_bare),
            };
        });
        self.list(" snapshot(", with_role(Role::is_snapshot), ")", operand);
        if body.safepoint(inst) != Safepoint::No {
            self.safepoint(inst);
        }
        if body.is_constant(inst) {
            self.text(" constant");
        }
        let attributes = body.attributes(inst);
        if !attributes.is_empty() {
            let named = Attributes::NAMED.iter().filter(|&&(_, it)| attributes.contains(it));
            self.list(" attrs(", named, ")", |this, (word, _)| _ = this.text(word));
        }
    }

    fn literal(&mut self, literal: Literal, spelling: Option<&str>) {
        match (literal, spelling) {
            (Literal::Function, Some(name)) => self.name(name, names_function),
            (_, Some(text)) => self.text(text),
            (Literal::Reg(reg), _) => self.reg_where(reg, is_bare_input),
            (_, None) => self.text(&literal.spell().unwrap_or_default()),
        };
    }

    fn safepoint(&mut self, inst: Inst) {
        let allocation = self.allocation;
        self.text(" safepoint").list("(", allocation.roots(inst), ")", |this, root| {
            match root.holds {
                Rooted::Value(value) => this.value(value),
                Rooted::Temp(temp) => this.text("temp ").number(temp),
            };
            this.suffix(root.location);
            if root.base != Location::None {
                this.text(" from ").location(root.base);
            }
        });
        if self.body.safepoint(inst) == Safepoint::RootsAndLive {
            let live = allocation.live_registers(inst);
            self.text(" live").list("(", live.iter(), ")", |this, reg| _ = this.reg(reg));
        }
    }

    fn operand(&mut self, operand: Operand) -> &mut Self {
        let (role, machine) = (operand.role(), self.machine);
        match (operand.value(), operand.temp_type()) {
            (Some(value), _) if role.is_output() => self.definition(value),
            (Some(value), _) => self.value(value),
            (None, ty) => self.machine_name(machine.type_name(ty.unwrap_or_default()), is_bare),
        };
        let timing = match role {
            Role::EarlyOutput | Role::EarlySnapshot => Some("early"),
            Role::LateInput => Some("late"),
            Role::Recovered => Some("recovered"),
            _ => None,
        };
        let default = if role.is_snapshot() { Policy::Any } else { Policy::Reg };
        match ((operand.policy() != default).then_some(operand.policy()), timing) {
            (None, None) => self,
            (None, Some(word)) => self.text("(").text(word).text(")"),
            (Some(policy), None) => self.text("(").policy(policy).text(")"),
            (Some(policy), Some(word)) => {
                self.text("(").policy(policy).text(", ").text(word).text(")")
            }
        }
    }

    fn policy(&mut self, policy: Policy) -> &mut Self {
        let machine = self.machine;
        match policy {
            Policy::Reg => self.text("reg"),
            Policy::Any => self.text("any"),
            Policy::Stack => self.text("stack"),
            Policy::Fixed(reg) => self.reg_where(reg, is_bare_policy),
            Policy::Subset(set) => self.machine_name(machine.set_name(set), is_bare_policy),
            Policy::Tied(input) => self.text("tied ").number(input),
            Policy::Same(input) => self.text("same ").number(input),
            Policy::Arg(offset) => self.location(Location::Arg(offset)),
            Policy::Out(offset) => self.location(Location::Out(offset)),
            Policy::TiedEither(a, b) => self.text("tied ").number(a).text(" or ").number(b),
            Policy::TiedAny(input) => self.text("tied ").number(input).text(" any"),
            Policy::Next(set) => self.text("next ").machine_name(machine.set_name(set), is_bare),
            Policy::Given(reg) => self.text("given ").reg(reg),
            Policy::Undefined => self.text("undefined"),
            Policy::Part(offset) => self.text("part ").number(offset),
            Policy::Insert(offset) => self.text("insert ").number(offset),
            Policy::Unread => self.text("unread"),
        }
    }

    /// Prints `@LOCATION`, if there is one.
    #[inline]
    fn suffix(&mut self, location: Location) {
        if location != Location::None {
            self.text("@").location(location);
        }
    }

    fn location(&mut self, location: Location) -> &mut Self {
        match location {
            Location::Reg(reg) => self.reg(reg),
            Location::Slot(offset) => self.text("[").number(offset).text("]"),
            Location::Constant(value) => self.text("#").value(value),
            _ if let Some((value, inputs)) = self.allocation.remake(location) => {
                self.text("#").value(value).text("(");
                self.list("", inputs, "", |this, &input| {
                    // A remake is never an input, and one that named itself would print for ever.
                    let is_remake = matches!(input, Location::Remade(_));
                    this.location(if is_remake { Location::None } else { input });
                });
                self.text(")")
            }
            _ => self.text(&().location_name(self.machine, location)),
        }
    }
}
