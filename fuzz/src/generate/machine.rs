//! Machines: the built-in ones, parts of x86-64, and invented ones.

use super::{abilities, style::Style};
use crate::Feature;
use crate::detect::machine_features;
use crate::feature::{FEW_REGISTERS, MANY_REGISTERS};
use regproof_lir::text::Version;
use regproof_lir::{Class, Machine, MachineBuilder, MachineError, Reg, RegKind, Trace};
use std::sync::LazyLock;

const MOST_IN_CLASS: usize = 64;
/// No class is added to a machine that has this many registers, which keeps it under the limit.
const CROWDED: usize = 180;
const SIZES: [u32; 10] = [8, 8, 8, 4, 4, 16, 16, 2, 32, 64];
const KINDS: [RegKind; 4] =
    [RegKind::Volatile, RegKind::Saved, RegKind::Scratch, RegKind::Reserved];
const GENERAL: [&str; 15] = [
    "rax", "rcx", "rdx", "rbx", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14",
    "r15",
];

/// Each built-in machine as it is, and as version 1 of the text form has it. A copy that is read
/// from text is printed with all its abilities, on which a finding may depend.
static BUILT_IN: LazyLock<Vec<[Machine; 2]>> = LazyLock::new(|| {
    let both = |machine| [Version::Two, Version::One].map(|version| in_version(&machine, version));
    Machine::builtin_names().filter_map(Machine::builtin).map(both).collect()
});

/// `machine` without what `version` cannot say.
fn in_version(machine: &Machine, version: Version) -> Machine {
    let mut source = String::from(version.line());
    version.print_machine(&mut source, machine);
    source.parse().expect("a printed machine reads back")
}

pub(super) fn machine(style: &mut Style<'_, '_>) -> Machine {
    if style.dice.one_in(16) {
        let forms = &BUILT_IN[style.dice.below(BUILT_IN.len())];
        let is_allowed =
            |it: &&Machine| machine_features(it).iter().all(|f| style.allowed.contains(f));
        if let Some(machine) = forms.iter().find(is_allowed) {
            return machine.clone();
        }
    }
    let is_x64 = style.dice.one_in(2);
    let builder = MachineBuilder::new(if is_x64 { "x86" } else { "m" });
    Designer { style, builder }.design(is_x64).expect("the generator's declarations are sound")
}

type Designed<T = ()> = Result<T, MachineError>;

/// A register to declare, and the ones that contain it or that it contains.
struct Planned {
    name: String,
    kind: RegKind,
    whole: Option<Reg>,
    parts: Vec<Reg>,
}

impl Planned {
    fn new(name: String, kind: RegKind) -> Self {
        Self { name, kind, whole: None, parts: Vec::new() }
    }
}

struct Designer<'s, 'd, 'a> {
    style: &'s mut Style<'d, 'a>,
    builder: MachineBuilder,
}

impl Designer<'_, '_, '_> {
    fn design(mut self, is_x64: bool) -> Designed<Machine> {
        if is_x64 {
            self.x64()?
        } else {
            self.invented()?
        }
        for class in self.builder.machine().classes() {
            self.types(class)?;
        }
        self.stack_moves()?;
        if self.style.wants(Feature::EmptyClass) {
            self.builder.class("empty", 0)?;
        }
        if self.style.often(Feature::Immovable) {
            let flags = self.builder.class("flags", self.style.dice.of(&[1, 4, 8]))?;
            self.builder.reg(flags, "cc", RegKind::Volatile)?;
            self.builder.immovable(flags)?;
        }
        self.sets()?;
        abilities::declare(self.style, &mut self.builder)?;
        Ok(self.builder.finish())
    }

    fn x64(&mut self) -> Designed {
        let int = self.class("int", 8, GENERAL.map(String::from).into())?;
        if !self.style.has(Feature::Classes) {
            return Ok(());
        }
        if self.style.often(Feature::Overlaps)
            && let Some(half) = self.parts(int, "half", 4, low_half)?
            && self.style.dice.one_in(2)
        {
            self.parts(half, "byte", 1, low_bytes)?;
        }
        let size = self.style.dice.of(&[16, 16, 8, 4]);
        self.class("float", size, (0..16).map(|n| format!("xmm{n}")).collect()).map(drop)
    }

    fn invented(&mut self) -> Designed {
        let several = self.style.has(Feature::Classes);
        let count = if several { 2 + self.style.dice.few(2) } else { 1 };
        for (name, prefix) in [("int", "r"), ("float", "f"), ("vector", "q"), ("mask", "k")] {
            if self.builder.machine().classes().len() >= count || self.is_crowded() {
                break;
            }
            let size = self.style.dice.of(&SIZES);
            let names = (0..MOST_IN_CLASS + 4).map(|n| format!("{prefix}{n}")).collect();
            let class = self.class(name, size, names)?;
            if self.style.has(Feature::ZeroRegisters) {
                self.builder.zero_reg(class, &format!("{prefix}z"))?;
            }
            if self.style.often(Feature::Overlaps) {
                self.overlaps(class, name, size)?;
            }
        }
        Ok(())
    }

    fn is_crowded(&self) -> bool {
        self.builder.machine().regs().len() >= CROWDED
    }

    fn overlaps(&mut self, class: Class, name: &str, size: u32) -> Designed {
        let halves = |whole: &str| vec![format!("{whole}l"), format!("{whole}h")];
        let regs: Vec<Reg> = self.builder.machine().allocatable(class).iter().collect();
        if !self.style.has(Feature::Classes) || self.style.dice.one_in(8) {
            return regs
                .split_first_chunk()
                .map_or(Ok(()), |(&[a, b], _)| self.builder.overlap(a, &[b]));
        }
        if self.style.dice.one_in(3) {
            return self.pairs(&regs, &format!("{name}_pair"), size * 2);
        }
        let half = self.parts(class, &format!("{name}_half"), size / 2, halves)?;
        if let Some(half) = half.filter(|_| size >= 4 && self.style.dice.one_in(2)) {
            self.parts(half, &format!("{name}_quarter"), size / 4, halves)?;
        }
        Ok(())
    }

    /// Whether the user's features let a class have `count` allocatable registers.
    fn permits(&self, count: usize) -> bool {
        let allows = |feature| self.style.allowed.contains(feature);
        match count {
            1 => allows(Feature::OneRegister) && allows(Feature::FullPressure),
            2..=FEW_REGISTERS => allows(Feature::FewRegisters),
            MANY_REGISTERS..=MOST_IN_CLASS => allows(Feature::ManyRegisters),
            _ => (1..MANY_REGISTERS).contains(&count),
        }
    }

    fn register_count(&mut self) -> usize {
        let style = &mut *self.style;
        let count = if style.wants(Feature::OneRegister) && style.dice.one_in(3) {
            1
        } else if style.often(Feature::FewRegisters) {
            style.dice.between(2, FEW_REGISTERS)
        } else if style.wants(Feature::ManyRegisters) {
            style.dice.between(MANY_REGISTERS, MOST_IN_CLASS)
        } else {
            let spread = style.dice.of(&[4, 4, 12, MANY_REGISTERS - FEW_REGISTERS - 2]);
            FEW_REGISTERS + 1 + style.dice.few(spread)
        };
        if self.permits(count) { count } else { FEW_REGISTERS + 1 }
    }

    /// Declares a class that overlaps no other, with some of `names`.
    fn class(&mut self, name: &str, size: u32, mut names: Vec<String>) -> Designed<Class> {
        let lacks_scratch = self.style.has(Feature::NoScratch) && self.style.dice.one_in(2)
            || self.style.allowed.contains(Feature::NoScratch) && !self.style.has(Feature::Scratch);
        let scratch = if lacks_scratch { 0 } else { 1 + self.style.dice.few(1) };
        let reserved = usize::from(self.style.often(Feature::Reserved));
        let count = self.register_count().min(names.len() - scratch - reserved);
        let saved =
            if self.style.has(Feature::Saved) { self.style.dice.between(0, count) } else { 0 };
        if names.len() < MOST_IN_CLASS {
            self.style.dice.shuffle(&mut names);
        }
        let counts = [count - saved, saved, scratch, reserved];
        let kinds =
            KINDS.into_iter().zip(counts).flat_map(|(kind, n)| std::iter::repeat_n(kind, n));
        self.declare(
            name,
            size,
            names.into_iter().zip(kinds).map(|(n, k)| Planned::new(n, k)).collect(),
        )
    }

    /// Declares a class of parts of the registers of `class`, if the features let it be.
    fn parts(
        &mut self,
        class: Class,
        name: &str,
        size: u32,
        names: impl Fn(&str) -> Vec<String>,
    ) -> Designed<Option<Class>> {
        let machine = self.builder.machine();
        let mut planned = Vec::new();
        for whole in machine.regs().filter(|&reg| machine.reg_class(reg) == class) {
            let kind = match machine.reg_kind(whole) {
                _ if machine.zero_regs().contains(whole) => continue,
                RegKind::Scratch => RegKind::Scratch,
                _ if planned.len() + 2 > MOST_IN_CLASS || self.style.dice.one_in(5) => continue,
                RegKind::Volatile if self.style.wants(Feature::Saved) => RegKind::Saved,
                kind => kind,
            };
            let part = |name| Planned { whole: Some(whole), ..Planned::new(name, kind) };
            planned.extend(names(machine.reg_name(whole)).into_iter().map(part));
        }
        self.declare_if_permitted(name, size, planned)
    }

    /// Declares a class of pairs of `regs`: aligned ones, or all, which then overlap each other.
    fn pairs(&mut self, regs: &[Reg], name: &str, size: u32) -> Designed {
        let machine = self.builder.machine();
        let pair = |parts: &[Reg]| {
            let name = format!("{}_{}", machine.reg_name(parts[0]), machine.reg_name(parts[1]));
            Planned { parts: parts.into(), ..Planned::new(name, machine.reg_kind(parts[0])) }
        };
        let mut planned: Vec<_> =
            regs.windows(2).step_by(self.style.dice.between(1, 2)).map(pair).collect();
        if !self.style.allowed.contains(Feature::NoScratch) {
            planned.push(Planned::new(format!("{name}_scratch"), RegKind::Scratch));
        }
        self.declare_if_permitted(name, size, planned).map(drop)
    }

    fn declare_if_permitted(
        &mut self,
        name: &str,
        size: u32,
        planned: Vec<Planned>,
    ) -> Designed<Option<Class>> {
        let count = planned.iter().filter(|reg| KINDS[..2].contains(&reg.kind)).count();
        let fits = self.permits(count) && !self.is_crowded();
        fits.then(|| self.declare(name, size, planned)).transpose()
    }

    fn declare(&mut self, name: &str, size: u32, mut planned: Vec<Planned>) -> Designed<Class> {
        let class = self.builder.class(name, size)?;
        planned.sort_by_key(|reg| KINDS.iter().position(|&kind| kind == reg.kind));
        for Planned { name, kind, whole, parts } in planned {
            let reg = self.builder.reg(class, &name, kind)?;
            whole.map(|whole| self.builder.overlap(whole, &[reg])).transpose()?;
            if !parts.is_empty() {
                self.builder.overlap(reg, &parts)?;
            }
        }
        Ok(class)
    }

    /// A size below `full`, if `feature` asks for one and there is one.
    fn narrower(&mut self, feature: Feature, full: u32) -> Option<u32> {
        let wanted = full > 1 && self.style.often(feature);
        wanted.then(|| full >> (1 + self.style.dice.few(full.ilog2() as usize - 1)))
    }

    fn types(&mut self, class: Class) -> Designed {
        let full = u32::from(self.builder.machine().class_size(class));
        let name = self.builder.machine().class_name(class).to_owned();
        for number in 0..2 {
            self.narrower(Feature::Widths, full)
                .map(|w| self.builder.width(class, w))
                .transpose()?;
            if let Some(size) = self.narrower(Feature::NarrowTypes, full) {
                self.builder.ty(&format!("{name}.{number}"), class, Some(size), None)?;
            }
        }
        for (suffix, trace) in [("gc", Trace::Gc), ("in", Trace::Interior), ("box", Trace::Boxed)] {
            if self.style.often(Feature::TracedTypes)
                && (class.index() == 0 || self.style.dice.one_in(4))
            {
                let size = self.narrower(Feature::NarrowTypes, full);
                self.builder.ty(&format!("{name}.{suffix}"), class, size, Some(trace))?;
            }
        }
        Ok(())
    }

    fn stack_moves(&mut self) -> Designed {
        for ty in self.builder.machine().types() {
            if !self.style.allowed.contains(Feature::NoStackMoves)
                || self.style.often(Feature::StackMoves)
            {
                self.builder.stack_move(self.builder.machine().move_size(ty).into())?;
            }
        }
        Ok(())
    }

    fn sets(&mut self) -> Designed {
        let regs: Vec<Reg> = self.builder.machine().regs().collect();
        if self.style.has(Feature::Clobbers) {
            let volatile = self.builder.machine().regs_of_kind(RegKind::Volatile);
            if !volatile.is_empty() {
                self.builder.set("volatile", &volatile.iter().collect::<Vec<_>>())?;
            }
        }
        let count =
            if self.style.has(Feature::Subsets) { self.style.dice.between(1, 4) } else { 0 };
        for number in 0..count {
            let odds = self.style.dice.between(2, 3);
            let members: Vec<Reg> =
                regs.iter().copied().filter(|_| self.style.dice.one_in(odds)).collect();
            if !members.is_empty() {
                self.builder.set(&format!("set{number}"), &members)?;
            }
        }
        Ok(())
    }
}

/// The 4-byte part of a general register of x86-64.
fn low_half(whole: &str) -> Vec<String> {
    let is_numbered = whole.ends_with(|c: char| c.is_ascii_digit());
    vec![if is_numbered { format!("{whole}d") } else { whole.replacen('r', "e", 1) }]
}

/// The 1-byte parts of such a part.
fn low_bytes(half: &str) -> Vec<String> {
    match half.strip_prefix('e') {
        Some(name) if name.ends_with('x') => vec![name.replace('x', "l"), name.replace('x', "h")],
        Some(name) => vec![format!("{name}l")],
        None => vec![half.replace('d', "b")],
    }
}
