//! The LIR machine of one function. It has only the roots that the function names, each as wide as the
//! widest use of its bank, so that no function meets the limit on registers.

use super::{Refusal, Result};
use crate::record::{Code, Round};
use crate::target::{Piece, Target};
use regproof_lir::{
    ByteOrder, Class, Machine, MachineBuilder, MachineError, Policy, Reg, RegKind, Rest, Set, Type,
};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// What a function names.
struct Survey {
    /// Each root, and whether it is reserved.
    roots: BTreeMap<usize, bool>,
    /// The roots whose second byte is named, as `$ah` is.
    high_bytes: BTreeSet<usize>,
    sizes: Vec<u16>,
    classes: Vec<usize>,
}

impl Survey {
    fn new(target: &Target, round: &Round) -> Self {
        let mut named = vec![false; target.tables.registers.len()];
        let mut classes = vec![false; target.tables.classes.len()];
        for code in [&round.before, &round.after] {
            code.blocks.iter().flat_map(|it| &it.live_ins).for_each(|&it| named[it] = true);
            Self::operands(round, code, &mut named, &mut classes);
        }
        let classes = (0..classes.len()).filter(|&it| classes[it]).collect();
        let sizes = vec![0; target.num_banks()];
        let mut survey =
            Self { roots: BTreeMap::new(), high_bytes: BTreeSet::new(), sizes, classes };
        for register in (0..named.len()).filter(|&it| named[it]) {
            target
                .pieces(register)
                .iter()
                .for_each(|&it| survey.add(round, it, round.is_reserved(register)));
        }
        // Values of a class need a register of its bank, even if the allocator has deleted them all.
        for class in survey.classes.clone() {
            for element in target.elements(class) {
                survey.sizes[element.bank] = survey.sizes[element.bank].max(element.size);
                let is_usable = |(&root, &is_reserved): (&usize, &bool)| {
                    !is_reserved && target.pieces(root)[0].bank == element.bank
                };
                let mut members = target.tables.classes[class].members.iter();
                if !survey.roots.iter().any(is_usable)
                    && let Some(&member) = members.find(|&&it| !round.is_reserved(it))
                {
                    target.pieces(member).iter().for_each(|&it| survey.add(round, it, false));
                }
            }
        }
        survey
    }

    fn operands(round: &Round, code: &Code, named: &mut [bool], classes: &mut [bool]) {
        for (_, reg) in code.insts().flat_map(|inst| inst.regs()) {
            reg.physical().into_iter().for_each(|it| named[it] = true);
            let own = reg.virtual_number().and_then(|it| *code.classes.get(it)?);
            let required = reg.class.filter(|_| round.allocatable(reg).is_some());
            own.into_iter().chain(required.map(|it| it as usize)).for_each(|it| classes[it] = true);
        }
    }

    fn add(&mut self, round: &Round, piece: Piece, is_reserved: bool) {
        let is_reserved = is_reserved || round.is_reserved(piece.root);
        *self.roots.entry(piece.root).or_default() |= is_reserved;
        // A reserved register holds no value, so it need not be whole. Some have thousands of bytes.
        let size = if is_reserved {
            piece.size.min(8)
        } else {
            (piece.offset + piece.size).next_power_of_two()
        };
        self.sizes[piece.bank] = self.sizes[piece.bank].max(size);
        if (piece.offset, piece.size, is_reserved) == (1, 1, false) {
            self.high_bytes.insert(piece.root);
        }
    }
}

pub struct Registers {
    pub machine: Machine,
    /// For each bank, its size, and its type of each power of two up to that.
    pub sizes: Vec<u16>,
    types: Vec<Vec<Type>>,
    /// By root and offset.
    regs: BTreeMap<(usize, u16), Reg>,
    /// For each class and element, the registers that it allows, unless that is all of them.
    subsets: HashMap<(usize, usize), Set>,
    /// What each register mask destroys.
    pub masks: Vec<Set>,
}

impl Registers {
    pub fn new(target: &Target, round: &Round) -> Result<Self> {
        let survey = Survey::new(target, round);
        let mut builder = Builder {
            target,
            machine: MachineBuilder::new(&target.tables.arch),
            classes: Vec::new(),
            types: Vec::new(),
            regs: BTreeMap::new(),
        };
        let built = (|| {
            builder.banks(&survey)?;
            builder.roots(&survey)?;
            let masks = builder.masks(&survey, round)?;
            builder.moves()?;
            Ok((masks, builder.subsets(&survey)?))
        })();
        let (masks, subsets) =
            built.map_err(|error: MachineError| Refusal::unchecked(error.to_string()))?;
        let Builder { machine, types, regs, .. } = builder;
        Ok(Self { machine: machine.finish(), sizes: survey.sizes, types, regs, subsets, masks })
    }

    pub fn ty(&self, bank: usize, size: u16) -> Type {
        self.types[bank][size.ilog2() as usize]
    }

    /// The type of a value of `size` bytes of `bank` while it is in `reg`, which may be a high byte.
    pub fn ty_in(&self, reg: Reg, bank: usize, size: u16) -> Type {
        let class = self.machine.reg_class(reg);
        let is_high_byte = size == 1
            && self
                .types
                .iter()
                .flat_map(|it| it.first())
                .all(|&it| self.machine.type_class(it) != class);
        if is_high_byte { self.machine.class_type(class) } else { self.ty(bank, size) }
    }

    /// A type for the numbers that no value has.
    pub fn any_type(&self) -> Type {
        self.types.iter().find_map(|it| it.last().copied()).unwrap_or(Type::new(0))
    }

    pub fn reg(&self, root: usize, offset: u16) -> Result<Reg> {
        let missing = || {
            Refusal::unchecked(
                "regproof has no model of an operand in the upper part of this register",
            )
        };
        self.regs.get(&(root, offset)).copied().ok_or_else(missing)
    }

    /// The root and the offset of `reg`.
    pub fn root_of(&self, reg: Reg) -> Option<(usize, u16)> {
        self.regs.iter().find(|it| *it.1 == reg).map(|(&place, _)| place)
    }

    pub fn policy(&self, class: Option<u32>, element: usize) -> Policy {
        class
            .and_then(|class| self.subsets.get(&(class as usize, element)))
            .map_or(Policy::Reg, |&it| Policy::Subset(it))
    }
}

type Built<T = ()> = std::result::Result<T, MachineError>;

struct Builder<'t> {
    target: &'t Target,
    machine: MachineBuilder,
    /// The classes that hold values.
    classes: Vec<Class>,
    types: Vec<Vec<Type>>,
    regs: BTreeMap<(usize, u16), Reg>,
}

fn powers_of_two(most: u16) -> impl Iterator<Item = u32> {
    (0..u16::BITS).map(|power| 1 << power).take_while(move |&size| size <= u32::from(most))
}

impl Builder<'_> {
    fn banks(&mut self, survey: &Survey) -> Built {
        for (number, &full) in survey.sizes.iter().enumerate() {
            self.types.push(Vec::new());
            if full == 0 {
                continue;
            }
            let bank = self.target.bank(number);
            let class = self.machine.class(bank.name, full.into())?;
            for size in powers_of_two(full / 2) {
                self.machine.width(class, size)?;
                self.types[number].push(self.machine.ty(
                    &format!("{}{}", bank.name, 8 * size),
                    class,
                    Some(size),
                    None,
                )?);
            }
            self.types[number].push(self.machine.machine().class_type(class));
            for (sizes, rest) in [(bank.zeroes, Rest::Zeroed), (bank.keeps, Rest::Kept)] {
                sizes
                    .iter()
                    .filter(|&&it| it < full)
                    .try_for_each(|&it| self.machine.rest(class, it.into(), rest))?;
            }
            self.classes.push(class);
        }
        Ok(())
    }

    fn roots(&mut self, survey: &Survey) -> Built {
        for (&root, &is_reserved) in &survey.roots {
            let bank = self.target.pieces(root)[0].bank;
            let class = self.machine.machine().type_class(self.types[bank][0]);
            let kind = if is_reserved { RegKind::Reserved } else { RegKind::Volatile };
            let name = self.target.name_of(root, 0, survey.sizes[bank]);
            self.regs.insert((root, 0), self.machine.reg(class, &name, kind)?);
        }
        for &root in &survey.high_bytes {
            let class = self.class("byte", 1)?;
            self.machine.rest(class, 1, Rest::Kept)?;
            let mut byte = |offset| {
                self.machine.reg(class, &self.target.name_of(root, offset, 1), RegKind::Volatile)
            };
            let (low, high) = (byte(0)?, byte(1)?);
            self.machine.overlap(self.regs[&(root, 0)], &[low, high])?;
            self.regs.insert((root, 1), high);
            if !self.classes.contains(&class) {
                self.classes.push(class);
            }
        }
        Ok(())
    }

    fn class(&mut self, name: &str, size: u16) -> Built<Class> {
        let machine = self.machine.machine();
        match machine.type_named(name) {
            Some(ty) => Ok(machine.type_class(ty)),
            None => self.machine.class(name, size.into()),
        }
    }

    /// Where a mask keeps only the low bytes of a root, the root gets a part for those, and one that
    /// names the rest.
    fn masks(&mut self, survey: &Survey, round: &Round) -> Built<Vec<Set>> {
        let mut destroyed = vec![Vec::new(); round.masks.len()];
        for (&root, _) in survey.roots.iter().filter(|&(_, &is_reserved)| !is_reserved) {
            let (whole, bank) = (self.regs[&(root, 0)], self.target.pieces(root)[0].bank);
            let kept: Vec<u16> =
                round.masks.iter().map(|mask| self.target.preserved(mask, root)).collect();
            let cuts: BTreeSet<u16> =
                kept.iter().copied().filter(|it| (1..survey.sizes[bank]).contains(it)).collect();
            let (mut above, mut outer) = (BTreeMap::from([(0, whole)]), whole);
            for &cut in cuts.iter().rev() {
                let name = self.target.name_of(root, 0, cut);
                let (low, upper) =
                    (self.class(&format!("low{}", 8 * cut), cut)?, self.class("upper", 0)?);
                let low = self.machine.reg(low, &name, RegKind::Volatile)?;
                let upper = self.machine.reg(upper, &format!("above_{name}"), RegKind::Volatile)?;
                self.machine.overlap(outer, &[low, upper])?;
                above.insert(cut, upper);
                outer = low;
            }
            destroyed.iter_mut().zip(kept).for_each(|(set, kept)| set.extend(above.get(&kept)));
        }
        self.machine.order_parts()?;
        destroyed
            .iter()
            .enumerate()
            .map(|(number, regs)| self.machine.set(&format!("regmask{number}"), regs))
            .collect()
    }

    /// Which moves exist is LLVM's affair: it fails to compile one that does not.
    fn moves(&mut self) -> Built {
        for (at, &class) in self.classes.iter().enumerate() {
            for size in powers_of_two(self.machine.machine().class_size(class)) {
                self.machine.stack_move(size)?;
                self.machine.constant_store(size)?;
                for &other in &self.classes[..at] {
                    if size <= self.machine.machine().class_size(other).into() {
                        self.machine.cross_move(class, other, size)?;
                    }
                }
            }
        }
        self.machine.constant_operands();
        self.machine.ignore_upper_bits(true);
        self.machine.byte_order(if self.target.tables.is_big_endian {
            ByteOrder::Big
        } else {
            ByteOrder::Little
        });
        self.machine.slot_align(1)
    }

    fn subsets(&mut self, survey: &Survey) -> Built<HashMap<(usize, usize), Set>> {
        let mut subsets = HashMap::new();
        for &number in &survey.classes {
            let (class, elements) =
                (&self.target.tables.classes[number], self.target.elements(number).count());
            for (element, Piece { bank, .. }) in self.target.elements(number).enumerate() {
                let pieces =
                    class.members.iter().filter_map(|&it| self.target.pieces(it).get(element));
                let regs: Vec<Reg> =
                    pieces.filter_map(|it| self.regs.get(&(it.root, it.offset)).copied()).collect();
                let machine = self.machine.machine();
                let all = machine.allocatable(machine.type_class(self.types[bank][0]));
                if survey.high_bytes.is_empty() && all.iter().all(|it| regs.contains(&it)) {
                    continue;
                }
                let name = if elements == 1 {
                    class.name.clone()
                } else {
                    format!("{}.{element}", class.name)
                };
                subsets.insert((number, element), self.machine.set(&name, &regs)?);
            }
        }
        Ok(subsets)
    }
}
