//! Random edits that keep a function well formed and its locations legal.

use super::facts::{Analysis, Facts, definitions, is_traced, move_size, overlap, size};
use crate::toy::{Dice, Toy, block, inst, value};
use regproof_lir::*;

const BLOCKS: usize = 6;
const BLOCK_LENGTH: usize = 4;
const FRAME: u32 = 96;

/// Blocks of empty instructions, for a plain machine, or one with a scratch register or overlaps.
/// The seed also chooses what the machine says about its slots.
pub fn skeleton(dice: &mut Dice, seed: u64) -> Toy {
    let ordered = "overlap f0 = r0 r1\n overlap f1 = r2\n overlap_order low_to_high\n keeps 8";
    let extras =
        ["", "scratch f9", "overlap f0 = r0 r1", ordered, "keeps 8\n cross_moves int float 8"];
    let extra = extras[seed as usize % extras.len()];
    let any_size = "byte_order little\n upper_bits ignored";
    let orders = [
        any_size,
        "",
        any_size,
        "byte_order little",
        "byte_order big\n upper_bits ignored",
        "upper_bits ignored",
    ];
    let slots = orders[seed as usize % orders.len()];
    let mut toy = Toy::parse(&format!(
        "machine m {{\n class int size 8\n regs r0 r1 r2 r3 r4\n widths 4\n\
         class float size 16\n regs f0 f1\n widths 8\n {extra}\n\
         type i32 of int size 4\n type object of int gc\n stack_moves 8\n {slots}\n}}\n\
         function f for m frame {FRAME} {{\nb0:\n \"exit\"\n}}\n"
    ));
    toy.insts = vec![FlatInst::default(); BLOCKS * BLOCK_LENGTH];
    toy.blocks = (0..BLOCKS)
        .map(|number| {
            FlatBlock::new(InstRange::new(
                (number * BLOCK_LENGTH) as u32,
                ((number + 1) * BLOCK_LENGTH) as u32,
            ))
        })
        .collect();
    toy.blocks[BLOCKS - 1].osr = dice.below(4) == 0;
    for target in 1..BLOCKS {
        if !toy.blocks[target].osr {
            let from = target - 1 - dice.below(target.min(2));
            toy.blocks[from].edges.push((block(target), Vec::new()));
        }
    }
    toy
}

struct Editor<'a> {
    toy: &'a mut Toy,
    dice: &'a mut Dice,
    /// The instruction to edit, and what held before it.
    at: usize,
    facts: &'a Facts,
    analysis: &'a Analysis,
    reassigns: bool,
}

/// Makes one edit, or gives up and leaves `toy` to be thrown away.
pub fn edit(toy: &mut Toy, analysis: &Analysis, dice: &mut Dice, reassigns: bool) -> Option<()> {
    let (at, nothing) = (dice.below(toy.insts.len()), Facts::new());
    let facts = analysis.before[at].as_ref().unwrap_or(&nothing);
    let mut editor = Editor { toy, dice, at, facts, analysis, reassigns };
    match editor.dice.below(28) {
        0..5 => editor.moves(),
        5..7 => editor.phi(),
        7 => editor.edge(),
        8 => editor.label(),
        _ if editor.toy.insts[at].constant => None,
        9..15 => editor.read(),
        15..19 => editor.define(),
        19 => editor.copy(),
        20 => editor.constant(),
        21 => editor.clobber(),
        22 | 23 => editor.part(),
        24 | 25 => editor.undefined(),
        _ => editor.safepoint(),
    }
}

impl Editor<'_> {
    fn block(&self) -> usize {
        self.at / BLOCK_LENGTH
    }

    fn any_value(&mut self, ty: Type) -> Option<Value> {
        self.dice.pick((0..self.toy.types.len()).filter(|&n| self.toy.types[n] == ty).map(value))
    }

    /// A value to define here: a new one, or perhaps an old one that is no constant.
    fn output(&mut self, ty: Type) -> Value {
        let old = self.any_value(ty).filter(|_| self.reassigns && self.dice.below(2) == 0);
        let mentions = |inst: &FlatInst| inst.operands.iter().any(|operand| operand.value() == old);
        let is_taken = mentions(&self.toy.insts[self.at])
            || self.toy.insts.iter().any(|inst| inst.constant && mentions(inst))
            || self.toy.blocks[self.block()].phis.iter().any(|&phi| Some(phi) == old);
        old.filter(|&old| !is_taken && definitions(self.toy, old) > 0).unwrap_or_else(|| {
            self.toy.types.push(ty);
            value(self.toy.types.len() - 1)
        })
    }

    fn slot(&mut self, size: u16) -> Location {
        Location::Slot(self.dice.below(FRAME as usize) as u32 / u32::from(size) * u32::from(size))
    }

    fn home(&mut self, ty: Type) -> Location {
        let (machine, slot) = (self.toy.machine.clone(), self.slot(self.toy.machine.type_size(ty)));
        let regs = machine.allocatable(machine.type_class(ty)).iter().map(Location::Reg);
        self.dice.pick(regs.chain([slot; 3])).unwrap()
    }

    /// A value and a location that a snapshot entry could have: mostly ones that are right.
    fn claim(
        &mut self,
        wanted: impl Fn(&Toy, Value, Location) -> bool,
    ) -> Option<(Value, Location)> {
        let toy = &*self.toy;
        let class = |value: Value| toy.machine.type_class(toy.types[value.index()]);
        let legal = |&(value, at): &(Value, Location)| {
            wanted(toy, value, at)
                && at.reg().is_none_or(|reg| toy.machine.allocatable(class(value)).contains(reg))
        };
        let (value, at) = self.dice.pick(self.facts.iter().copied().filter(legal))?;
        let is_right = self.dice.below(5) != 0;
        Some((value, if is_right { at } else { self.home(self.toy.types[value.index()]) }))
    }

    fn read(&mut self) -> Option<()> {
        let (value, at) = self.claim(|_, _, _| true)?;
        let kinds =
            [Operand::snapshot, Operand::early_snapshot, Operand::late_input, Operand::input];
        let choice = self.dice.below(if matches!(at, Location::Constant(_)) { 2 } else { 12 });
        self.toy.add_operand(self.at, kinds[choice.min(3)](value).with(Policy::Any), at);
        Some(())
    }

    /// Whether the instruction's outputs overlap neither each other nor its clobbers.
    fn writes_are_apart(&self) -> Option<()> {
        let (toy, this) = (&*self.toy, &self.toy.insts[self.at]);
        let operands = this.operands.iter().zip(toy.allocation.locations(inst(self.at)));
        let outputs = operands.filter(|(operand, _)| operand.role().is_output());
        let outputs: Vec<_> = outputs.map(|(o, &at)| (at, size(toy, o.value().unwrap()))).collect();
        let apart = outputs.iter().enumerate().all(|(number, &output)| {
            let clobbers = this.clobbers.iter().map(|reg| (reg.into(), 0));
            !outputs[..number].iter().copied().chain(clobbers).any(|w| overlap(toy, output, w))
        });
        apart.then_some(())
    }

    fn add_output(&mut self, value: Value, policy: Policy, at: Location) -> Option<()> {
        let roots = self.toy.allocation.roots(inst(self.at));
        roots.iter().all(|root| root.holds != Rooted::Value(value)).then_some(())?;
        self.toy.add_operand(self.at, Operand::output(value).with(policy), at);
        self.writes_are_apart()
    }

    fn define(&mut self) -> Option<()> {
        let ty = self.dice.pick(self.toy.machine.types())?;
        let (value, at) = (self.output(ty), self.home(ty));
        self.add_output(value, Policy::Any, at)
    }

    fn copy(&mut self) -> Option<()> {
        let (input, at) = self.claim(|_, _, at| !matches!(at, Location::Constant(_)))?;
        let inputs =
            self.toy.insts[self.at].operands.iter().filter(|o| o.role().is_input()).count();
        self.toy.add_operand(self.at, Operand::input(input).with(Policy::Any), at);
        let output = self.output(self.toy.types[input.index()]);
        self.add_output(output, Policy::Same(inputs as u16), Location::None)
    }

    /// Takes a part of the first input, or puts the second into it.
    fn part(&mut self) -> Option<()> {
        let is_stored =
            |toy: &Toy, value, at| !is_traced(toy, value) && !matches!(at, Location::Constant(_));
        let is_bare = self.toy.insts[self.at].operands.iter().all(|it| !it.role().is_input());
        let [(whole, whole_at), (other, other_at)] =
            [self.claim(is_stored)?, self.claim(is_stored)?];
        let (whole_size, part_size) = (size(self.toy, whole), size(self.toy, other));
        (is_bare && part_size <= whole_size).then_some(())?;
        let offset = self.dice.below((whole_size / part_size).into()) as u16 * part_size;
        self.toy.add_operand(self.at, Operand::input(whole).with(Policy::Any), whole_at);
        self.toy.add_operand(self.at, Operand::input(other).with(Policy::Any), other_at);
        let (like, policy) =
            self.dice.pick([(other, Policy::Part(offset)), (whole, Policy::Insert(offset))])?;
        let output = self.output(self.toy.types[like.index()]);
        self.add_output(output, policy, Location::None)
    }

    fn undefined(&mut self) -> Option<()> {
        let ty = self
            .dice
            .pick(self.toy.machine.types().filter(|&ty| self.toy.machine.trace(ty).is_none()))?;
        let output = self.output(ty);
        self.add_output(output, Policy::Undefined, Location::None)
    }

    fn constant(&mut self) -> Option<()> {
        let this = &mut self.toy.insts[self.at];
        let is_bare = this.operands.is_empty() && this.clobbers.is_empty();
        let is_last = (self.at + 1).is_multiple_of(BLOCK_LENGTH);
        (is_bare && this.safepoint == Safepoint::No && !is_last).then_some(())?;
        this.constant = true;
        let (ty, constant) = (self.toy.machine.type_named("int")?, value(self.toy.types.len()));
        self.toy.types.push(ty);
        let at = self.home(ty).reg().map_or(Location::Constant(constant), Location::Reg);
        self.add_output(constant, Policy::Reg, at)
    }

    fn clobber(&mut self) -> Option<()> {
        self.toy.function.insts[self.at].clobbers.insert(self.dice.pick(self.toy.machine.regs())?);
        self.writes_are_apart()
    }

    fn safepoint(&mut self) -> Option<()> {
        let (this, machine) = (inst(self.at), self.toy.machine.clone());
        let is_traced_and_old = |toy: &Toy, value, _| {
            let defines = |o: &Operand| o.role().is_output() && o.value() == Some(value);
            is_traced(toy, value) && !toy.operands(this).any(|operand| defines(&operand))
        };
        let roots: Vec<_> = (0..6).filter_map(|_| self.claim(is_traced_and_old)).collect();
        self.toy.allocation.set_roots(this, roots.into_iter().map(|(v, at)| Root::value(v, at)));
        let lists_live = self.dice.below(3) == 0;
        let regs = machine.regs_of_kind(RegKind::Volatile).iter();
        let live = regs.filter(|_| lists_live && self.dice.below(5) != 0).collect();
        self.toy.allocation.set_live_registers(this, live);
        self.toy.insts[self.at].safepoint =
            if lists_live { Safepoint::RootsAndLive } else { Safepoint::Roots };
        Some(())
    }

    fn one_move(&mut self) -> Option<Move> {
        let machine = self.toy.machine.clone();
        let reg = self.dice.pick(machine.regs())?;
        let (class, known) =
            (machine.reg_class(reg), self.dice.pick(self.facts).map(|fact| fact.1));
        let size = if self.dice.below(4) == 0 {
            machine.widths(class)[0]
        } else {
            machine.class_size(class)
        };
        let peer =
            self.dice.pick(machine.regs().filter(|&peer| machine.reg_class(peer) == class))?;
        let slot = self.slot(size);
        let step = match (self.dice.below(6), known) {
            (0 | 1, Some(from @ Location::Constant(_))) if machine.class_name(class) == "int" => {
                return Some(Move::new(from, reg));
            }
            (0, Some(from @ Location::Slot(offset))) if offset % 8 == 0 => {
                return Some(Move::new(from, self.slot(8)).sized(8));
            }
            (1, Some(from @ Location::Slot(offset))) if offset % u32::from(size) == 0 => {
                Move::new(from, reg)
            }
            (2, _) if machine.cross_moves().next().is_some() && self.dice.below(2) == 0 => {
                return Some(Move::new(reg, self.dice.pick(machine.regs())?).sized(8));
            }
            (2, _) => Move::new(slot, reg),
            (3 | 4, _) => Move::new(reg, slot),
            _ => Move::new(reg, peer),
        };
        Some(if size == machine.class_size(class) { step } else { step.sized(size) })
    }

    fn moves(&mut self) -> Option<()> {
        let (from, edge) = (self.block(), self.dice.below(8));
        let point = if edge < self.toy.blocks[from].edges.len() {
            Point::Edge(block(from), edge as u32)
        } else {
            Point::Before(inst(self.at))
        };
        let length = 1 + self.dice.below(3) / 2;
        let group: Vec<Move> = (0..length).filter_map(|_| self.one_move()).collect();
        let written = |step: &Move| (step.to, move_size(self.toy, step));
        let collides = matches!(&group[..], [a, b] if overlap(self.toy, written(a), written(b)));
        (!collides).then(|| self.toy.allocation.push_group(point, &group))
    }

    /// An input for a phi of type `ty`: if possible, one that `from` has in `at` as it ends.
    fn phi_input(&mut self, from: usize, ty: Type, at: Option<Location>) -> Option<Value> {
        let facts = self.analysis.before[(from + 1) * BLOCK_LENGTH - 1].iter().flatten();
        // An undefined value is everywhere, and the analysis lists it in this slot.
        let places = [at, Some(Location::Slot(32))];
        let there = facts
            .filter(|fact| places.contains(&Some(fact.1)) && self.toy.types[fact.0.index()] == ty);
        self.dice.pick(there.map(|fact| fact.0)).or_else(|| self.any_value(ty))
    }

    fn phi(&mut self) -> Option<()> {
        let target = self.block();
        (target != 0 && !self.toy.blocks[target].osr).then_some(())?;
        let &(like, at) = self.dice.pick(self.facts)?;
        let ty = self.toy.types[like.index()];
        let phi = self.output(ty);
        self.toy.blocks[target].phis.push(phi);
        for from in 0..BLOCKS {
            for edge in 0..self.toy.blocks[from].edges.len() {
                if self.toy.blocks[from].edges[edge].0 == block(target) {
                    let input = self.phi_input(from, ty, Some(at))?;
                    self.toy.blocks[from].edges[edge].1.push(input);
                }
            }
        }
        Some(())
    }

    fn edge(&mut self) -> Option<()> {
        let target = self.dice.pick((1..BLOCKS).filter(|&target| !self.toy.blocks[target].osr))?;
        let (from, phis) = (self.block(), self.toy.blocks[target].phis.clone());
        let inputs = phis.iter().map(|phi| self.phi_input(from, self.toy.types[phi.index()], None));
        let inputs = inputs.collect::<Option<_>>()?;
        self.toy.blocks[from].edges.push((block(target), inputs));
        Some(())
    }

    fn label(&mut self) -> Option<()> {
        let (value, at) = self.claim(|_, _, _| true)?;
        let start = self.at - self.dice.below(self.at % BLOCK_LENGTH + 1);
        let (label, insts) =
            (self.toy.labels.len(), InstRange::new(start as u32, self.at as u32 + 1));
        self.toy.labels.push(value);
        self.toy.allocation.label_ranges_mut().push(LabelRange::new(label as u32, insts, at));
        Some(())
    }
}
