//! Drawing sequences of all the moves that a machine declares.

use fastrand::Rng;
use regproof_lir::{Class, Machine, Reg, RegKind, RegSet, Type};
use std::fmt::Write;

/// Small, so that slots often overlap.
pub const FRAME_BYTES: u32 = 48;
const MOVES: usize = 10;

/// Where a move reads or writes.
#[derive(Clone, Copy, Debug)]
pub enum End {
    Reg(Reg),
    Slot(u32),
    /// The constant of this type. Its value has the type's number.
    Constant(Type),
}

/// What an end may be.
#[derive(Clone, Copy, Debug)]
enum Kind {
    Reg(Class),
    Slot,
    Just(End),
}

/// A move, or with [`Kind`]s, all the moves of one form.
#[derive(Clone, Copy, Debug)]
pub struct Step<T = End> {
    pub from: T,
    pub to: T,
    pub size: u16,
    pub is_exchange: bool,
}

pub struct Sequence {
    pub steps: Vec<Step>,
    /// Chooses the bytes that it starts from.
    pub seed: u64,
}

/// The types that a constant can have.
pub fn constant_types(machine: &Machine) -> impl Iterator<Item = Type> {
    machine.types().filter(|&ty| machine.type_size(ty) != 0 && machine.trace(ty).is_none())
}

/// Every form of move that `machine` declares.
fn forms(machine: &Machine) -> Vec<Step<Kind>> {
    let form = |from, to, size| Step { from, to, size, is_exchange: false };
    let sources = |class| {
        let zeros = machine.zero_regs().iter().filter(move |&reg| machine.reg_class(reg) == class);
        zeros.map(|reg| Kind::Just(End::Reg(reg))).chain([Kind::Reg(class)])
    };
    let mut forms = Vec::new();
    for class in machine.classes().filter(|&class| machine.class_size(class) != 0) {
        let (reg, whole) = (Kind::Reg(class), machine.class_size(class));
        for &size in machine.widths(class).iter().chain([&whole]) {
            forms.push(form(Kind::Slot, reg, size));
            forms.extend(
                sources(class).flat_map(|it| [reg, Kind::Slot].map(|to| form(it, to, size))),
            );
        }
        if machine.can_exchange(class) {
            forms.push(Step { is_exchange: true, ..form(reg, reg, whole) });
        }
    }
    for (a, b, size) in machine.cross_moves() {
        for (from, to) in [(a, b), (b, a)] {
            forms.extend(sources(from).map(|from| form(from, Kind::Reg(to), size)));
        }
    }
    forms.extend(machine.stack_moves().iter().map(|&size| form(Kind::Slot, Kind::Slot, size)));
    for ty in constant_types(machine) {
        let (constant, class) = (Kind::Just(End::Constant(ty)), machine.type_class(ty));
        forms.push(form(constant, Kind::Reg(class), machine.type_size(ty)));
        let fitting = machine.type_size(ty)..=machine.class_size(class);
        let sizes = machine.constant_stores().iter().filter(|size| fitting.contains(size));
        forms.extend(sizes.map(|&size| form(constant, Kind::Slot, size)));
    }
    forms
}

impl Sequence {
    /// `count` sequences. Each form of move is the last of some, so that nothing hides its effect.
    pub fn draw(machine: &Machine, count: usize, seed: u64) -> Vec<Self> {
        let (forms, mut rng) = (forms(machine), Rng::with_seed(seed));
        assert!(count >= forms.len(), "the machine has {} forms of move", forms.len());
        let sequence = |&last: &Step<Kind>| {
            let regs = few_registers(machine, &mut rng);
            let mut chosen: Vec<_> = (1..MOVES).map(|_| forms[rng.usize(..forms.len())]).collect();
            chosen.push(last);
            let steps = chosen.into_iter().map(|form| instance(machine, form, regs, &mut rng));
            Self { steps: steps.collect(), seed: rng.u64(..) }
        };
        forms.iter().cycle().take(count).map(sequence).collect()
    }

    /// The moves, as lines of LIR.
    pub fn text(&self, machine: &Machine) -> String {
        let name = |end| match end {
            End::Reg(reg) => machine.reg_name(reg).into(),
            End::Slot(offset) => format!("[{offset}]"),
            End::Constant(ty) => format!("#v{}", ty.index()),
        };
        let mut text = String::new();
        for step in &self.steps {
            let (from, to) = (name(step.from), name(step.to));
            let written = match (step.from, step.to) {
                _ if step.is_exchange => writeln!(text, "exchange {from}, {to}"),
                (End::Constant(_), End::Reg(_)) => writeln!(text, "move {from} -> {to}"),
                _ => writeln!(text, "move {from} -> {to} size {}", step.size),
            };
            written.expect("a string takes any text");
        }
        text
    }
}

/// Two registers of each class and all that overlap them, so that the moves of a sequence meet.
fn few_registers(machine: &Machine, rng: &mut Rng) -> RegSet {
    let mut chosen = RegSet::EMPTY;
    for class in machine.classes() {
        let is_usable = |reg| machine.reg_kind(reg) != RegKind::Reserved;
        let regs = machine.regs().filter(|&reg| machine.reg_class(reg) == class && is_usable(reg));
        chosen |= rng.choose_multiple(regs, 2).into_iter().collect();
    }
    machine.overlaps_of(chosen)
}

fn instance(machine: &Machine, form: Step<Kind>, mut regs: RegSet, rng: &mut Rng) -> Step {
    let Step { size, is_exchange, .. } = form;
    let [from, to] = [form.from, form.to].map(|kind| match kind {
        Kind::Just(end) => end,
        Kind::Slot => {
            let align = u32::from(machine.spill_slot_align(size));
            End::Slot(align * rng.u32(..=(FRAME_BYTES - u32::from(size)) / align))
        }
        Kind::Reg(class) => {
            let own: Vec<Reg> = regs.iter().filter(|&it| machine.reg_class(it) == class).collect();
            let reg = own[rng.usize(..own.len())];
            regs.assign(reg, !is_exchange);
            End::Reg(reg)
        }
    });
    Step { from, to, size, is_exchange }
}
