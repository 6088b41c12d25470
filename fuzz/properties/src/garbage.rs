//! Functions and allocations with arbitrary parts: indices out of range, values defined twice,
//! blocks that share instructions, slots at the end of the address space.

use crate::allocations::can_be_filled;
use crate::state::{Tested, Tester, require};
use regproof_fuzz::dice::Dice;
use regproof_fuzz::generate;
use regproof_lir::{
    Allocation, Attributes, Block, FlatFunction, Inst, InstRange, LabelRange, Location, Machine,
    Move, Operand, Point, Policy, Reg, Root, Safepoint, Set, Type, Value, validate,
};

/// How many times one function is damaged afresh.
const ROUNDS: usize = 6;

impl Tester {
    pub(super) fn takes_garbage(&mut self, dice: &mut Dice<'_>) -> Tested {
        // The fuzzer's bytes go to the damage, where they matter more.
        let case = generate::case(&mut Dice::from_seed(dice.seed()), self.features);
        let (machine, correct) = (&case.machine, self.correct(&case, dice)?);
        for _ in 0..ROUNDS {
            let mut vandal = Vandal {
                dice,
                machine,
                flat: FlatFunction::copy_of(&case.body),
                allocation: correct.clone(),
            };
            let most = vandal.dice.of(&[1, 1, 2, 4, 40]);
            for _ in 0..vandal.dice.between(1, most) {
                vandal.damage();
            }
            self.judges_anything(machine, &vandal.flat, vandal.allocation)?;
        }
        Ok(())
    }

    fn judges_anything(
        &mut self,
        machine: &Machine,
        flat: &FlatFunction,
        mut allocation: Allocation,
    ) -> Tested {
        let objection = match validate(machine, flat) {
            Ok(()) => {
                self.count("damaged functions that are valid");
                self.allocates_flat(machine, flat)?;
                self.agrees_if_accepted(machine, flat, &allocation)?
            }
            Err(error) => {
                self.count("damaged functions that are invalid");
                require(!error.to_string().is_empty(), "an error has no message")?;
                self.checker.check(machine, flat, &allocation).err()
            }
        };
        let is_explained =
            objection.iter().all(|error| !error.display(machine, &()).to_string().is_empty());
        require(is_explained, "an error has no message")?;
        let filled = self.checker.fill_safepoints(machine, flat, &mut allocation);
        require(
            filled.is_ok() || objection.is_some() || !can_be_filled(flat),
            "the safepoints of a correct allocation cannot be filled",
        )
    }
}

struct Vandal<'v, 'a> {
    dice: &'v mut Dice<'a>,
    machine: &'v Machine,
    flat: FlatFunction,
    allocation: Allocation,
}

impl Vandal<'_, '_> {
    /// Mostly a number below `count`. Cut to a narrower type, an extreme one is still extreme.
    fn index(&mut self, count: usize) -> u32 {
        match self.dice.below(8) {
            7 => self.dice.of(&[count as u32, u32::MAX, u32::MAX - 7, i32::MAX as u32, 0xfff0]),
            _ => self.dice.below(count) as u32,
        }
    }

    fn value(&mut self) -> Value {
        Value::new(self.index(self.flat.types.len()))
    }

    fn ty(&mut self) -> Type {
        Type::new(self.index(self.machine.types().len()) as u16)
    }

    fn reg(&mut self) -> Reg {
        Reg::new(self.index(self.machine.regs().len()) as u8)
    }

    fn range(&mut self) -> InstRange {
        let start = self.index(self.flat.insts.len());
        InstRange::new(start, start.saturating_add(self.index(4)))
    }

    fn location(&mut self) -> Location {
        let offset = self.index(9).saturating_mul(self.dice.of(&[8, 1, 16]));
        let (reg, value, near) = (self.reg().into(), self.value(), offset as u16);
        let others = [
            Location::Slot(offset),
            Location::Arg(near),
            Location::Out(near),
            Location::Constant(value),
            Location::Remade(self.index(2)),
        ];
        if self.dice.one_in(2) {
            self.dice.of(&others)
        } else {
            self.dice.of(&[reg, reg, reg, Location::None])
        }
    }

    fn policy(&mut self) -> Policy {
        let (reg, set) = (self.reg(), Set::new(self.index(self.machine.sets().len()) as u16));
        let (input, offset) = (self.index(3) as u16, (self.index(16) as u16).saturating_mul(4));
        let (fixed, subset) = (Policy::Fixed(reg), Policy::Subset(set));
        let (tied, same, arg, out) =
            (Policy::Tied(input), Policy::Same(input), Policy::Arg(offset), Policy::Out(offset));
        let either = Policy::TiedEither(input as u8, self.index(3) as u8);
        self.dice.of(&[
            Policy::Reg,
            Policy::Any,
            Policy::Stack,
            fixed,
            subset,
            tied,
            same,
            arg,
            out,
            either,
            Policy::TiedAny(input),
            Policy::Next(set),
            Policy::Given(reg),
            Policy::Undefined,
            Policy::Part(offset),
            Policy::Insert(offset),
            Policy::Unread,
        ])
    }

    fn operand(&mut self) -> Operand {
        let roles = [
            Operand::input,
            Operand::output,
            Operand::early_output,
            Operand::late_input,
            Operand::snapshot,
            Operand::early_snapshot,
            Operand::recovered,
        ];
        let operand = if self.dice.one_in(8) {
            Operand::temp(self.ty())
        } else {
            self.dice.of(&roles)(self.value())
        };
        if self.dice.one_in(2) { operand.with(self.policy()) } else { operand }
    }

    fn damage(&mut self) -> Option<()> {
        match self.dice.below(8) {
            0..=2 => self.damage_instruction(),
            3 | 4 => self.damage_allocation(),
            5 | 6 => self.damage_block(),
            _ => self.damage_function(),
        }
    }

    fn damage_function(&mut self) -> Option<()> {
        let (value, other, ty, reg) = (self.value(), self.value(), self.ty(), self.reg());
        match self.dice.below(8) {
            6 => drop(self.flat.bases.insert(value, other)),
            7 => drop(self.flat.hints.insert(value, reg)),
            0 | 1 => *self.dice.pick_mut(&mut self.flat.types)? = ty,
            2 => self.flat.labels.push(value),
            3 => self.flat.types.pop().map(drop)?,
            4 => self.flat.blocks.truncate(self.dice.below(self.flat.blocks.len())),
            _ => self.flat.insts.pop().map(drop)?,
        }
        Some(())
    }

    fn damage_block(&mut self) -> Option<()> {
        let (value, range, to) =
            (self.value(), self.range(), Block::new(self.index(self.flat.blocks.len())));
        let block = self.dice.pick_mut(&mut self.flat.blocks)?;
        match self.dice.below(10) {
            9 => block.unsplittable = (0..block.edges.len()).collect(),
            0 => block.edges.push((to, Vec::new())),
            1 => self.dice.pick_mut(&mut block.edges)?.0 = to,
            2 => *self.dice.pick(block.edges.iter_mut().flat_map(|(_, passed)| passed))? = value,
            3 => *self.dice.pick_mut(&mut block.phis)? = value,
            4 => block.phis.push(value),
            5 => block.edges.pop().map(drop)?,
            6 => block.osr = !block.osr,
            7 => {
                block.frequency =
                    Some(self.dice.of(&[f32::NAN, f32::INFINITY, -1.0, f32::MAX, 1e-45]))
            }
            _ => block.insts = range,
        }
        Some(())
    }

    fn damage_instruction(&mut self) -> Option<()> {
        let (at, new, location) =
            (self.dice.below(self.flat.insts.len()), self.operand(), self.location());
        let (id, value, policy, reg) =
            (Inst::new(at as u32), self.value(), self.policy(), self.reg());
        let inst = self.flat.insts.get_mut(at)?;
        match self.dice.below(9) {
            8 => inst.attributes = inst.attributes | self.dice.of(Attributes::NAMED).1,
            0 => self.dice.pick_mut(&mut inst.operands).map(|old| *old = old.with_value(value))?,
            1 => self.dice.pick_mut(&mut inst.operands).map(|old| *old = old.with(policy))?,
            2 => *self.dice.pick_mut(&mut inst.operands)? = new,
            3 => {
                inst.operands.push(new);
                self.allocation
                    .set_locations(id, [self.allocation.locations(id), &[location]].concat());
            }
            4 => inst.operands.pop().map(drop)?,
            5 => inst.clobbers.insert(reg),
            6 => {
                inst.safepoint =
                    self.dice.of(&[Safepoint::No, Safepoint::Roots, Safepoint::RootsAndLive])
            }
            _ => inst.constant = !inst.constant,
        }
        Some(())
    }

    fn damage_allocation(&mut self) -> Option<()> {
        // An allocation has a table as long as its last instruction's number.
        let inst = Inst::new(self.dice.below(self.flat.insts.len() + 1) as u32);
        let edge = Point::Edge(Block::new(self.index(self.flat.blocks.len())), self.index(2));
        let (number, location, value, reg, range) =
            (self.index(3), self.location(), self.value(), self.reg(), self.range());
        let step = Move::new(self.location(), location);
        let step = if self.dice.one_in(3) { step.sized(self.index(17) as u16) } else { step };
        let root = self.dice.of(&[Root::value(value, location), Root::temp(number, location)]);
        let root = if self.dice.one_in(3) { root.with_base(step.from) } else { root };
        let (other, allocation) = (self.reg(), &mut self.allocation);
        match self.dice.below(12) {
            8 => {
                let source = allocation.add_remake(value, vec![step.from; number as usize % 4]);
                allocation.push_move(Point::Before(inst), Move::new(source, location));
            }
            9 => {
                let halves = Move::exchange(reg, other);
                allocation.push_group(Point::Before(inst), &halves[number as usize % 2..]);
            }
            10 => allocation.prologue_mut().saved = Some([reg].into_iter().collect()),
            11 => allocation.prologue_mut().frame_align = Some(number),
            0 => *self.dice.pick_mut(allocation.locations_mut(inst))? = location,
            1 => allocation.push_move(Point::Before(inst), step),
            2 => allocation.push_group(Point::Before(inst), &[step, Move::new(step.to, step.from)]),
            3 => allocation.push_move(edge, step),
            4 => allocation.set_roots(inst, [allocation.roots(inst), &[root]].concat()),
            5 => allocation.set_live_registers(inst, [reg].into_iter().collect()),
            6 => allocation.label_ranges_mut().push(LabelRange::new(number, range, location)),
            _ => allocation.set_frame_size(number),
        }
        Some(())
    }
}
