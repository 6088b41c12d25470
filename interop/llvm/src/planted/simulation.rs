//! A second opinion on a mutant, with neither LIR nor the checker. It runs LLVM's code and the mutant side
//! by side along random paths, a byte at a time, and compares what each instruction reads.

use crate::import::{Address, Effect, Recipe, Script, Side, Step, Term};
use crate::listing::inst_text;
use crate::record::{Inst, Operand, Reg, Register, Round};
use crate::target::{Meaning, Target};
use fastrand::Rng;
use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

const WALKS: usize = 40;
const BLOCKS_IN_A_WALK: usize = 150;
/// A byte is one of these, or a hash of where it came from.
const UNDEFINED: u64 = 0;
const ZERO: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Row {
    Root(usize),
    Slot(usize),
    Element(usize, usize),
}

/// Some bytes of a row.
#[derive(Clone, Copy)]
struct Span {
    row: Row,
    bank: usize,
    offset: usize,
    size: usize,
}

/// The bytes of one side. The source's matter only for which of them are undefined.
struct State<'r> {
    target: &'r Target,
    round: &'r Round,
    rows: HashMap<Row, Vec<u64>>,
}

fn hashed(seed: impl Hash, size: usize) -> Vec<u64> {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    (0..size as u64).map(|byte| hasher.finish().wrapping_add(byte << 2) | 2).collect()
}

impl State<'_> {
    fn spans(&self, reg: &Reg) -> Vec<Span> {
        match self.round.allocatable(reg) {
            None => Vec::new(),
            Some(Register::Physical(register)) => {
                self.physical(self.target.sub_register(register, reg.sub).unwrap())
            }
            Some(Register::Virtual(register)) => {
                let class = self.round.before.classes[register].unwrap();
                let bank = self.target.elements(class).next().unwrap().bank;
                let lanes = self.target.lanes(class, reg.sub).unwrap().into_iter();
                lanes
                    .map(|it| Span {
                        row: Row::Element(register, it.element),
                        bank,
                        offset: it.offset.into(),
                        size: it.size.into(),
                    })
                    .collect()
            }
        }
    }

    fn physical(&self, register: usize) -> Vec<Span> {
        let pieces = self.target.pieces(register).iter();
        pieces
            .map(|it| Span {
                row: Row::Root(it.root),
                bank: it.bank,
                offset: it.offset.into(),
                size: it.size.into(),
            })
            .collect()
    }

    fn read(&self, row: Row, offset: usize, size: usize) -> Vec<u64> {
        (offset..offset + size)
            .map(|at| self.rows.get(&row).and_then(|it| it.get(at)).copied().unwrap_or(UNDEFINED))
            .collect()
    }

    fn store(&mut self, row: Row, offset: usize, bytes: &[u64]) {
        let row = self.rows.entry(row).or_default();
        row.resize(row.len().max(offset + bytes.len()), UNDEFINED);
        row[offset..offset + bytes.len()].copy_from_slice(bytes);
    }

    /// `upper` is what a write that zeroes leaves above `bytes`.
    fn write(&mut self, span: Span, bytes: &[u64], upper: &[u64]) {
        let (bank, size) = (self.target.bank(span.bank), bytes.len() as u16);
        if span.offset == 0 && !bank.keeps.contains(&size) {
            self.rows.remove(&span.row);
            self.store(
                span.row,
                bytes.len(),
                if bank.zeroes.contains(&size) { upper } else { &[] },
            );
        }
        self.store(span.row, span.offset, bytes);
    }

    fn define(&mut self, inst: &Inst, seed: impl Hash + Copy, is_source: bool) {
        let upper: &[u64] =
            if inst.is(Inst::CALL) || self.target.meaning(inst) == Meaning::InlineAsm {
                &[]
            } else {
                &[ZERO; 64]
            };
        let is_note = |reg: &Reg| {
            let rows = Vec::from_iter(self.spans(reg).iter().map(|it| it.row));
            reg.is(Reg::IMPLICIT)
                && inst.defs().any(|it| {
                    !it.is(Reg::IMPLICIT) && self.spans(it).iter().any(|it| rows.contains(&it.row))
                })
        };
        let defs = Vec::from_iter(inst.regs().filter(|(_, reg)| reg.is(Reg::DEF) && !is_note(reg)));
        defs.iter().for_each(|(_, reg)| self.forget_if_undef(reg, is_source));
        for (at, reg) in defs {
            for (element, span) in self.spans(reg).into_iter().enumerate() {
                let size =
                    if self.target.bank(span.bank).sign_extends && (!is_source || reg.sub != 0) {
                        8
                    } else {
                        span.size
                    };
                self.write(span, &hashed((seed, at, element), size), upper);
            }
        }
    }

    fn forget_if_undef(&mut self, reg: &Reg, is_source: bool) {
        if is_source && reg.is(Reg::UNDEF) {
            self.spans(&Reg { sub: 0, ..*reg }).iter().for_each(|it| _ = self.rows.remove(&it.row));
        }
    }

    fn constant(recipe: &Recipe, element: usize, size: usize) -> Vec<u64> {
        if *recipe == Recipe::ZERO { vec![ZERO; size] } else { hashed((recipe, element), size) }
    }

    /// Each span of `regs`, with its offset in the slot and how many bytes move.
    fn spill_code(
        &self,
        regs: &[Reg],
        address: Address,
        size: Option<u16>,
    ) -> Vec<(Span, usize, usize)> {
        let mut offset = address.offset as usize;
        let place = |span: Span| {
            let size = size.map_or(span.size, usize::from);
            offset += size;
            (span, offset - size, size)
        };
        regs.iter().flat_map(|it| self.spans(it)).map(place).collect()
    }

    fn perform(&mut self, inst: &Inst, effect: &Effect, is_source: bool) {
        match effect {
            Effect::Undefine(to) if is_source => {
                self.forget_if_undef(to, true);
                self.spans(to)
                    .into_iter()
                    .for_each(|span| self.write(span, &vec![UNDEFINED; span.size], &[]));
            }
            Effect::Undefine(_) => {}
            Effect::Copy { to, from, always_runs } => {
                let pairs = self.spans(to).into_iter().zip(self.spans(from));
                let rows = Vec::from_iter(
                    pairs.map(|(to, from)| (to, from, self.read(from.row, from.offset, 64))),
                );
                self.forget_if_undef(to, is_source);
                for (to, from, row) in rows.into_iter().filter(|(to, from, _)| {
                    is_source || *always_runs || (to.row, to.offset) != (from.row, from.offset)
                }) {
                    let (bytes, above) = row.split_at(to.size.min(from.size));
                    // The source may count only on the zeros that were there before.
                    let is_zero = |&byte: &u64| {
                        !is_source
                            || *always_runs
                            || byte == ZERO && to.bank == from.bank && to.size == bytes.len()
                    };
                    self.write(
                        to,
                        bytes,
                        &Vec::from_iter(
                            above.iter().map(|it| if is_zero(it) { ZERO } else { UNDEFINED }),
                        ),
                    );
                }
            }
            Effect::Constant { to, recipe } => {
                self.define(inst, recipe, is_source);
                for (element, span) in self.spans(to).into_iter().enumerate() {
                    self.write(span, &Self::constant(recipe, element, span.size), &[ZERO; 64]);
                }
            }
            Effect::Reload { to, from, size } => {
                for (span, offset, size) in self.spill_code(to, *from, *size) {
                    self.write(span, &self.read(Row::Slot(from.slot), offset, size), &[ZERO; 64]);
                }
            }
            Effect::Spill { to, from, size } => {
                for (span, offset, size) in self.spill_code(from, *to, *size) {
                    self.store(Row::Slot(to.slot), offset, &self.read(span.row, span.offset, size));
                }
            }
            Effect::SpillConstant { to, recipe, size } => self.store(
                Row::Slot(to.slot),
                to.offset as usize,
                &Self::constant(recipe, 0, (*size).into()),
            ),
            Effect::Opaque if self.target.meaning(inst) == Meaning::Kill => {}
            Effect::Opaque => {
                let terms = Vec::from_iter(
                    inst.explicit_inputs()
                        .map(|it| (Term::from(it), it.reg().map(|reg| self.operand(reg)))),
                );
                self.define(inst, (inst.opcode, &terms), is_source);
            }
        }
    }

    fn operand(&self, reg: &Reg) -> Vec<Vec<u64>> {
        let spans = if reg.is(Reg::UNDEF) { Vec::new() } else { self.spans(reg) };
        spans.into_iter().map(|it| self.read(it.row, it.offset, it.size)).collect()
    }

    /// All that `inst` reads, by operand and element.
    fn inputs(&self, inst: &Inst) -> Vec<Vec<Vec<u64>>> {
        let input = |operand: &Operand| match (operand.reg(), self.round.after.spill_slot(operand))
        {
            (Some(reg), _) if !reg.is(Reg::DEF) => self.operand(reg),
            (_, Some(slot)) => vec![self.read(Row::Slot(slot), 0, 64)],
            _ => Vec::new(),
        };
        inst.operands.iter().map(input).collect()
    }

    fn run(&mut self, inst: &Inst, time: usize, is_source: bool) {
        for operand in &inst.operands {
            let &Operand::Mask(mask) = operand else { continue };
            for (row, bytes) in &mut self.rows {
                if let &Row::Root(root) = row {
                    bytes.truncate(self.target.preserved(&self.round.masks[mask], root).into());
                }
            }
        }
        self.define(inst, time, is_source);
    }
}

/// The bytes of the source that operand `at` of `after` stands for, if it is read.
fn wanted(source: &State<'_>, before: &Inst, after: &Inst, at: usize) -> Vec<Vec<u64>> {
    let mut uses = before.regs().map(|it| it.1).filter(|reg| !reg.is(Reg::DEF));
    let is_folded = |reg: &&Reg| {
        reg.physical().is_none()
            && after.regs().all(|it| it.1.origin.map(|it| it as usize) != reg.virtual_number())
    };
    let reg = match &after.operands[at] {
        Operand::Reg(new) if new.origin.is_some() => {
            uses.find(|it| it.virtual_number() == new.stands_for())
        }
        Operand::Reg(new) if new.is(Reg::IMPLICIT) || after.is(Inst::REPLACEMENT) => {
            uses.find(|it| it.register == new.register)
        }
        Operand::Reg(_) => before.operands[at].reg(),
        _ => uses.find(is_folded),
    };
    reg.map_or(Vec::new(), |it| source.operand(it))
}

/// What goes wrong in `mutant`, which differs from `round` in the block at position `changed`.
pub fn difference(
    target: &Target,
    round: &Round,
    mutant: &Round,
    changed: usize,
) -> Option<String> {
    let (script, mutated, mut rng) =
        (Script::new(target, round), Script::new(target, mutant), Rng::with_seed(0));
    let successors = script.successors();
    let distances = distances_to(changed, &successors);
    for _ in 0..WALKS {
        let [mut source, mut right, mut wrong] =
            [(); 3].map(|()| State { target, round, rows: HashMap::new() });
        let (mut block, mut has_passed, mut time) = (0, false, 0);
        for _ in 0..BLOCKS_IN_A_WALK {
            has_passed |= block == changed;
            // The way to the fault is mostly the shortest.
            let mut choices = successors[block].clone();
            choices.retain(|&it| {
                has_passed
                    || distances[it] < distances[block]
                    || distances[it] != usize::MAX && rng.u8(..4) == 0
            });
            let (next, own) = (rng.choice(choices), &round.before.blocks[block]);
            for &register in own.live_ins.iter().filter(|_| time == 0 || own.is_landing_pad) {
                for state in [&mut source, &mut right, &mut wrong] {
                    state.physical(register).into_iter().for_each(|span| {
                        state.write(span, &hashed((time, span.row), span.size), &[])
                    });
                }
            }
            let (sources, steps) = script.blocks[block].clone();
            let leads_out = |&at: &usize| {
                let (inst, next) = (script.sources[at], next.map(|it| &round.before.blocks[it]));
                next.is_some_and(|next| {
                    next.is_landing_pad && inst.is(Inst::CALL)
                        || target.meaning(inst) == Meaning::AsmGoto
                            && inst.operands.contains(&Operand::Block(next.number))
                })
            };
            let exit = sources.rev().find(leads_out);
            for step in steps {
                time += 1;
                match (script.steps[step], mutated.steps[step]) {
                    (Step::Source(at), _) => {
                        source.perform(script.sources[at], &script.effects[at], true)
                    }
                    (Step::Machine(old), Step::Machine(new)) => {
                        right.perform(old, &Side::after(target, round).effect(old), false);
                        wrong.perform(new, &Side::after(target, round).effect(new), false);
                    }
                    (Step::Paired(at, old), Step::Paired(_, new)) => {
                        let before = script.sources[at];
                        for (operand, (expected, found)) in
                            right.inputs(old).iter().zip(wrong.inputs(new)).enumerate()
                        {
                            let defined = if *expected == found {
                                Vec::new()
                            } else {
                                wanted(&source, before, old, operand)
                            };
                            let differs = |((defined, expected), found): (
                                (&Vec<u64>, &Vec<u64>),
                                &Vec<u64>,
                            )| {
                                defined.iter().zip(expected).zip(found).any(
                                    |((&defined, expected), found)| {
                                        defined != UNDEFINED && expected != found
                                    },
                                )
                            };
                            if defined.iter().zip(expected).zip(&found).any(differs) {
                                return Some(format!(
                                    "operand {operand} of `{}` differs",
                                    inst_text(&mutated, new, true)
                                ));
                            }
                        }
                        source.run(before, time, true);
                        for (state, inst) in [(&mut right, old), (&mut wrong, new)] {
                            state.run(inst, time, false);
                            state.folded_result(before, inst, time);
                        }
                        if exit == Some(at) {
                            break;
                        }
                    }
                    _ => {}
                }
            }
            let Some(next) = next else { break };
            block = next;
        }
    }
    None
}

impl State<'_> {
    fn folded_result(&mut self, before: &Inst, after: &Inst, time: usize) {
        let slot = after.operands.iter().find_map(|it| self.round.after.spill_slot(it));
        let is_in_memory = |reg: &&Reg| {
            reg.physical().is_none()
                && after.defs().all(|it| it.stands_for() != reg.virtual_number())
        };
        if let Some((slot, reg)) = slot.zip(before.defs().find(is_in_memory)) {
            self.store(Row::Slot(slot), 0, &hashed(time, self.spans(reg)[0].size));
        }
    }
}

fn distances_to(goal: usize, successors: &[Vec<usize>]) -> Vec<usize> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    successors
        .iter()
        .enumerate()
        .for_each(|(from, all)| all.iter().for_each(|&to| predecessors[to].push(from)));
    let (mut distances, mut queue) =
        (vec![usize::MAX; successors.len()], VecDeque::from([(goal, 0)]));
    while let Some((block, distance)) = queue.pop_front() {
        if distances[block] == usize::MAX {
            distances[block] = distance;
            queue.extend(predecessors[block].iter().map(|&it| (it, distance + 1)));
        }
    }
    distances
}
