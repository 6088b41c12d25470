//! The source: MIR's registers as LIR values that are assigned many times.
//!
//! Each element of a virtual register is one *variable*, and so is each root that the code before
//! allocation names. A sub-register is read with `part` and written with `insert`.
//!
//! # Zero extension
//!
//! Instruction selection counts on `%0:gr32 = ADD32rr` to zero the upper half of its register, and may then
//! use all of it: `undef %1.sub_32bit:gr64 = COPY %0`. MIR calls those bytes undefined. Here a register
//! that reaches such a copy has a further variable, its *extension*, with the bytes of a whole root.
//! They are zero where the defining instruction zeroes them and undefined elsewhere, and a copy passes them on.

use super::effect::{Effect, Recipe};
use super::output::{Draft, ENTRY, Output, Subject};
use super::registers::Registers;
use super::script::Script;
use super::{Refusal, Result};
use crate::record::{Inst, Reg, Register};
use crate::target::Piece;
use regproof_lir::{Attributes, Block, Location, Operand, Policy, Type, Value};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The bytes of a variable that an operand names.
#[derive(Clone, Copy)]
pub struct Part {
    pub variable: Value,
    pub bank: usize,
    pub offset: u16,
    pub size: u16,
    pub subject: Subject,
    /// The root, if the variable is one.
    root: Option<usize>,
    /// Whether a write leaves the variable's other bytes undefined, even those that the machine keeps.
    starts_afresh: bool,
}

/// What a write knows of the bytes above those that it names.
#[derive(Clone, Copy)]
pub enum Upper {
    Unknown,
    /// They are as the bank has it for a result of that size.
    Computed,
    /// They are as above this part, which is copied.
    Copied(Part),
}

pub struct Values<'r> {
    script: &'r Script<'r>,
    registers: &'r Registers,
    pub out: Output<'r>,
    /// The variables besides the first element of each virtual register, which has the register's number.
    elements: HashMap<(usize, usize), Value>,
    roots: HashMap<usize, Value>,
    slots: HashMap<(usize, i64), Value>,
    /// By the variable that each belongs to.
    extensions: BTreeMap<Value, Value>,
    /// The roots that hold something at this point of the block. No other is live into it.
    pub live_roots: BTreeSet<usize>,
    /// The block that last assigned each variable, and the variables that a block reads first.
    assigned: Vec<Option<Block>>,
    exposed: BTreeSet<Value>,
    /// By recipe, element and size, and for zero by bank too.
    constants: HashMap<(Recipe, usize, u16, Option<usize>), Value>,
    undefined: HashMap<Type, Value>,
    zeroed_above: HashMap<(usize, u16), Value>,
}

impl<'r> Values<'r> {
    pub fn new(script: &'r Script<'r>, registers: &'r Registers, name: &str) -> Self {
        let mut out = Output::new(&registers.machine, name);
        let classes = &script.round.before.classes;
        let mut is_named = vec![false; classes.len()];
        let named = script
            .sources
            .iter()
            .flat_map(|inst| inst.regs())
            .filter_map(|(_, it)| it.virtual_number());
        named.for_each(|register| is_named[register] = true);
        for (register, class) in classes.iter().enumerate() {
            let first = class
                .filter(|_| is_named[register])
                .and_then(|it| script.target.elements(it).next());
            let ty = first.map_or(registers.any_type(), |it| registers.ty(it.bank, it.size));
            out.value(ty, Subject::Register(Register::Virtual(register), 0));
        }
        let mut values = Self {
            script,
            registers,
            out,
            elements: HashMap::new(),
            roots: HashMap::new(),
            slots: HashMap::new(),
            extensions: BTreeMap::new(),
            live_roots: BTreeSet::new(),
            assigned: Vec::new(),
            exposed: BTreeSet::new(),
            constants: HashMap::new(),
            undefined: HashMap::new(),
            zeroed_above: HashMap::new(),
        };
        values.add_extensions();
        values
    }

    /// Gives an extension to each register that reaches a widening copy.
    fn add_extensions(&mut self) {
        let Script { target, sources, effects, .. } = self.script;
        let (mut pending, mut copied_from) = (Vec::new(), HashMap::<Value, Vec<Part>>::new());
        for (inst, effect) in sources.iter().zip(effects) {
            let Effect::Copy { to, from, always_runs: false } = effect else { continue };
            let (Ok(to_parts), Ok(from_parts)) = (self.parts(to), self.parts(from)) else {
                continue;
            };
            for (to_part, from) in to_parts.into_iter().zip(from_parts) {
                pending.extend(widens(inst, to).then_some(from));
                if to.physical().is_none() {
                    copied_from.entry(to_part.variable).or_default().push(from);
                }
            }
        }
        while let Some(Part { variable, bank, subject, .. }) = pending.pop() {
            if !target.bank(bank).zeroes.is_empty() && !self.extensions.contains_key(&variable) {
                let ty = self.registers.ty(bank, self.registers.sizes[bank]);
                self.extensions.insert(variable, self.out.value(ty, subject));
                pending.extend(copied_from.get(&variable).into_iter().flatten());
            }
        }
    }

    fn element(&mut self, register: usize, element: usize, piece: Piece) -> Value {
        if element == 0 {
            return Value::new(register as u32);
        }
        let (ty, subject) = (
            self.registers.ty(piece.bank, piece.size),
            Subject::Register(Register::Virtual(register), 0),
        );
        *self.elements.entry((register, element)).or_insert_with(|| self.out.value(ty, subject))
    }

    /// A piece of a root, which messages call `register`.
    pub fn piece(&mut self, Piece { root, bank, offset, size }: Piece, register: usize) -> Part {
        let (ty, subject) = (
            self.registers.ty(bank, self.registers.sizes[bank]),
            Subject::Register(Register::Physical(register), 0),
        );
        let whole = Subject::Register(Register::Physical(root), 0);
        let variable = *self.roots.entry(root).or_insert_with(|| self.out.value(ty, whole));
        Part { variable, bank, offset, size, subject, root: Some(root), starts_afresh: false }
    }

    /// An element at `offset` in a slot that an earlier round spilled to.
    pub fn slot(&mut self, slot: usize, offset: i64, bank: usize, size: u16) -> Part {
        let (ty, subject) = (self.registers.ty(bank, size), Subject::Slot(slot));
        let variable =
            *self.slots.entry((slot, offset)).or_insert_with(|| self.out.value(ty, subject));
        Part { variable, bank, offset: 0, size, subject, root: None, starts_afresh: true }
    }

    pub fn parts(&mut self, reg: &Reg) -> Result<Vec<Part>> {
        let Script { target, round, .. } = self.script;
        let unknown = || {
            Refusal::unchecked("an operand has no register class, or none with its sub-register")
        };
        let register = match reg.register {
            Register::Virtual(register) => register,
            Register::Physical(register) => {
                let register = target.sub_register(register, reg.sub).ok_or_else(unknown)?;
                return Ok(target
                    .pieces(register)
                    .iter()
                    .map(|&piece| self.piece(piece, register))
                    .collect());
            }
        };
        let class = round.before.classes[register].ok_or_else(unknown)?;
        let (subject, starts_afresh) =
            (Subject::Register(reg.register, reg.sub), reg.is(Reg::UNDEF));
        let lanes = target.lanes(class, reg.sub).ok_or_else(unknown)?;
        let part = |lane: crate::target::Lane| {
            let piece = target.elements(class).nth(lane.element).ok_or_else(unknown)?;
            let variable = self.element(register, lane.element, piece);
            Ok(Part {
                variable,
                bank: piece.bank,
                offset: lane.offset,
                size: lane.size,
                subject,
                root: None,
                starts_afresh,
            })
        };
        lanes.into_iter().map(part).collect()
    }

    fn is_live(&self, part: Part) -> bool {
        part.root.is_none_or(|root| self.live_roots.contains(&root))
    }

    fn note_read(&mut self, variable: Value) -> Value {
        if self.assigned.get(variable.index()) != Some(&Some(self.out.block)) {
            self.exposed.insert(variable);
        }
        variable
    }

    fn note_write(&mut self, variable: Value) {
        self.assigned.resize(self.assigned.len().max(variable.index() + 1), None);
        self.assigned[variable.index()] = Some(self.out.block);
    }

    fn assign(&mut self, variable: Value, policy: Policy, inputs: &[Value]) {
        self.out.rename(self.out.block, variable, policy, inputs);
        self.note_write(variable);
    }

    /// The bytes of `value` from `offset` on, as a value of `ty`.
    pub fn view(&mut self, value: Value, offset: u16, ty: Type, subject: Subject) -> Value {
        if self.out.builder.value_type(value) == ty {
            return value;
        }
        let view = self.out.value(ty, subject);
        self.out.rename(self.out.block, view, Policy::Part(offset), &[value]);
        view
    }

    /// The first bytes of `part`, as a value of `ty`.
    pub fn read(&mut self, part: Part, ty: Type) -> Value {
        if !self.is_live(part) {
            return self.undefined(ty);
        }
        self.note_read(part.variable);
        self.view(part.variable, part.offset, ty, part.subject)
    }

    /// A copy of `value`, which later assignments leave alone.
    pub fn snapshot(&mut self, value: Value, subject: Subject) -> Value {
        let copy = self.out.value(self.out.builder.value_type(value), subject);
        self.out.rename(self.out.block, copy, Policy::Same(0), &[value]);
        copy
    }

    /// Puts `value` in `part`. If it is the variable itself, an instruction has just done so.
    pub fn write(&mut self, part: Part, value: Value, upper: Upper) {
        let (bank, size) = (self.script.target.bank(part.bank), self.out.size(value));
        let (ty, whole) =
            (self.out.builder.value_type(part.variable), self.out.size(part.variable));
        let was_live = matches!(upper, Upper::Copied(from) if self.is_live(from));
        let is_live = part.root.is_none_or(|root| !self.live_roots.insert(root));
        let keeps = bank.keeps_rest(part.offset, size);
        if keeps && size < whole && is_live && !part.starts_afresh {
            self.note_read(part.variable);
            return self.assign(
                part.variable,
                Policy::Insert(part.offset),
                &[part.variable, value],
            );
        }
        let zeroes = size == part.size && bank.zeroes.contains(&size);
        let extension = match upper {
            Upper::Copied(from)
                if from.bank == part.bank && from.offset == 0 && !keeps && size == part.size =>
            {
                let is_passed_on = was_live && (zeroes || size == self.registers.sizes[part.bank]);
                self.extensions
                    .get(&from.variable)
                    .copied()
                    .filter(|_| is_passed_on)
                    .map(|it| self.note_read(it))
            }
            _ => None,
        };
        let zeroes = zeroes && matches!(upper, Upper::Computed);
        if size < whole {
            let rest = match extension {
                Some(extension) => self.view(extension, 0, ty, part.subject),
                None if zeroes => self.constant(&Recipe::ZERO, 0, part.bank, whole),
                None => self.undefined(ty),
            };
            self.assign(part.variable, Policy::Insert(part.offset), &[rest, value]);
        } else if value == part.variable {
            self.note_write(value);
        } else {
            let is_alike = self.out.builder.value_type(value) == ty;
            self.assign(
                part.variable,
                if is_alike { Policy::Same(0) } else { Policy::Part(0) },
                &[value],
            );
        }
        if let Some(&own) = self.extensions.get(&part.variable) {
            match extension.or_else(|| zeroes.then(|| self.zeroed_above(part.bank, size))) {
                Some(bytes) if bytes == own => {}
                Some(bytes) => self.assign(own, Policy::Same(0), &[bytes]),
                None => self.assign(own, Policy::Undefined, &[]),
            }
        }
    }

    /// Makes undefined the elements that `undef` definitions among `defs` leave out of their tuples.
    pub fn undefine_others<'d>(
        &mut self,
        defs: impl Iterator<Item = &'d Reg> + Clone,
    ) -> Result<()> {
        for def in defs
            .clone()
            .filter(|def| def.is(Reg::UNDEF) && def.sub != 0 && def.physical().is_none())
        {
            let mut others = self.parts(&Reg { sub: 0, ..*def })?;
            for named in defs.clone().filter(|it| it.register == def.register && it.sub != 0) {
                let named = self.parts(named)?;
                others.retain(|other| named.iter().all(|it| it.variable != other.variable));
            }
            others.into_iter().for_each(|part| self.undefine(part));
        }
        Ok(())
    }

    pub fn undefine(&mut self, part: Part) {
        let value = self.undefined(self.registers.ty(part.bank, part.size));
        self.write(part, value, Upper::Unknown);
    }

    /// A root that is not live holds nothing that a successor may count on.
    pub fn pass_on(&mut self, piece: Piece) {
        if !self.live_roots.contains(&piece.root) {
            let variable = self.piece(piece, piece.root).variable;
            for value in [variable].into_iter().chain(self.extensions.get(&variable).copied()) {
                self.assign(value, Policy::Undefined, &[]);
            }
        }
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        *self.undefined.entry(ty).or_insert_with(|| {
            let value = self.out.value(ty, Subject::Undefined);
            self.out.rename(ENTRY, value, Policy::Undefined, &[]);
            value
        })
    }

    /// The extension of a result of `size` bytes.
    fn zeroed_above(&mut self, bank: usize, size: u16) -> Value {
        if let Some(&known) = self.zeroed_above.get(&(bank, size)) {
            return known;
        }
        let full = self.registers.sizes[bank];
        let inputs = [
            self.constant(&Recipe::ZERO, 0, bank, full),
            self.undefined(self.registers.ty(bank, size)),
        ];
        let value = self.out.value(self.registers.ty(bank, full), Subject::Zero);
        self.out.rename(ENTRY, value, Policy::Insert(0), &inputs);
        self.zeroed_above.insert((bank, size), value);
        value
    }

    /// All instructions with one recipe make one value, so that any of them can stand for another. It has the
    /// bank of the first, but each bank has its own zero.
    pub fn constant(&mut self, recipe: &Recipe, element: usize, bank: usize, size: u16) -> Value {
        let is_zero = *recipe == Recipe::ZERO;
        let subject = if is_zero { Subject::Zero } else { Subject::Constant };
        *self
            .constants
            .entry((recipe.clone(), element, size, is_zero.then_some(bank)))
            .or_insert_with(|| {
                let value = self.out.value(self.registers.ty(bank, size), subject);
                let operands = vec![(Operand::output(value), Location::Constant(value))];
                let attributes = if is_zero { Attributes::ZERO } else { Attributes::NONE };
                let opcode = if let Recipe::Opcode(opcode, _) = recipe {
                    &self.script.target.tables.opcodes[*opcode]
                } else {
                    "constant"
                };
                self.out.add(
                    ENTRY,
                    opcode,
                    Draft { operands, attributes, is_constant: true, ..Draft::default() },
                );
                value
            })
    }

    /// Ends the entry block. MIR may read a register on a path that does not define it.
    pub fn enter(&mut self, first: Block) {
        let arguments: BTreeSet<Value> = self.live_roots.iter().map(|it| self.roots[it]).collect();
        let outputs = self
            .exposed
            .difference(&arguments)
            .map(|&it| Operand::output(it).with(Policy::Undefined));
        let operands = outputs.map(|output| (output, Location::None)).collect();
        self.out.add(
            ENTRY,
            "undefined",
            Draft { operands, successors: vec![first], ..Draft::default() },
        );
    }
}

/// Whether the copy `inst` defines more of a register than it copies to `to`.
pub fn widens(inst: &Inst, to: &Reg) -> bool {
    to.sub != 0 || inst.defs().count() > 1
}
