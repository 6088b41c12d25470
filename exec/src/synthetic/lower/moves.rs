//! The allocation's own moves.

use super::{Lowered, Lowering, at};
use crate::synthetic::encodable::{Encodable, Spot, require};
use crate::synthetic::plan::{self, Area, Cell, Op, Read, Timing, Wanted};
use regproof_lir::{Attributes, Function, Inst, Location, Move, Place, Point};
use regproof_lir::{RegKind, RegSet, Rest, Role};

fn place_of(point: Point, number: usize) -> Place {
    match point {
        Point::Before(inst) => Place::Move(inst, number as u32),
        Point::Edge(block, edge) => Place::Edge(block, edge),
        _ => Place::Function,
    }
}

impl<F: Function> Lowering<'_, F> {
    /// Runs the moves at `point`, which is before `inst` or on an edge from it.
    pub(super) fn moves(&mut self, point: Point, inst: Inst) -> Lowered {
        let mut number = 0;
        for group in self.facts.allocation.groups(point) {
            let place = |i| place_of(point, number + i);
            match group {
                [step @ Move { from: Location::Remade(_), .. }] => {
                    self.remake(step, inst, place(0))?;
                }
                _ => self.group(group, inst, place)?,
            }
            number += group.len();
        }
        Ok(())
    }

    fn group(&mut self, group: &[Move], inst: Inst, place: impl Fn(usize) -> Place) -> Lowered {
        let mut steps = Vec::with_capacity(group.len());
        for (i, step) in group.iter().enumerate() {
            let timing = match i {
                0 => Timing::Next,
                _ if step.is_exchange() => Timing::Exchanged,
                _ => Timing::Grouped,
            };
            steps.push(at(place(i), self.lower_move(step, timing, group.len() == 1))?);
        }
        let exists = !group.iter().any(Move::is_exchange) || self.facts.has_exchange(group);
        at(place(0), require(exists, "the machine has no such exchange"))?;
        let is_disjoint = group.len() == 1 || self.writes_disjoint(&steps);
        at(place(0), require(is_disjoint, "two moves of its group write the same place"))?;
        self.plan.ops.extend(steps.iter().copied().map(Op::Move));
        for (i, step) in steps.into_iter().enumerate() {
            let by = Read { inst, place: place(i), wanted: Wanted::Callers, location: group[i].to };
            self.settle(step, by);
            match step.to {
                Cell::Reg(reg) if self.facts.machine.reg_kind(reg) == RegKind::Scratch => {
                    self.filled_scratch.insert(reg);
                }
                Cell::Memory(Area::Out, offset) => self.filled_outgoing.push((offset, step.size)),
                _ => {}
            }
        }
        Ok(())
    }

    /// The op for `step`. If it runs a constant's instruction, the clobbers of that happen here.
    fn lower_move(&mut self, step: &Move, timing: Timing, is_alone: bool) -> Encodable<plan::Move> {
        let facts = self.facts;
        require(!matches!(step.from, Location::Remade(_)), "a remake shares its group")?;
        let (from, to, size) = facts.move_ends(step)?;
        let mut rest = self.rest(to, size);
        let from = match from {
            Spot::Cell(cell) => cell,
            Spot::Constant(value) => {
                if let (Cell::Reg(reg), Some(inst)) = (to, facts.definition(value)) {
                    let clobbers = facts.function.clobbers(inst);
                    let otherwise = "a constant with clobbers shares its group";
                    require(is_alone || clobbers.is_empty(), otherwise)?;
                    self.clobber(clobbers);
                    if clobbers.intersects(facts.machine.overlaps(reg)) {
                        rest = Rest::Destroyed;
                    }
                }
                self.constant(value)
            }
            Spot::Nowhere => return Err("the location is missing"),
        };
        Ok(plan::Move { from, to, size, rest, timing })
    }

    /// Runs a `pure` instruction again. In SSA form its inputs still have the bits of its last run
    /// wherever it has run on every path.
    fn remake(&mut self, step: &Move, before: Inst, place: Place) -> Lowered {
        let (inst, locations) = at(place, self.remade(step))?;
        let mut operands = Vec::new();
        self.place(inst, &locations, Some((before, place)), &mut operands)?;
        // With no input it gives the same bits every time, so it need not have run before.
        if operands.len() == 1 {
            self.evaluate(inst, &operands);
        }
        self.first_steps(&operands, false);
        self.clobber(self.facts.function.clobbers(inst));
        self.write_each(&operands, |it| it.role() == Role::Output);
        Ok(())
    }

    /// The instruction that `step` runs, and the locations of its operands.
    fn remade(&self, step: &Move) -> Encodable<(Inst, Vec<Location>)> {
        let facts = self.facts;
        let (value, inputs) =
            facts.allocation.remake(step.from).ok_or("there is no such remake")?;
        let inst = facts.definition(value).filter(|&inst| facts.has(inst, Attributes::PURE));
        let inst = inst.ok_or("no `pure` instruction makes the value")?;
        let roles = || facts.function.operands(inst).map(|operand| operand.role());
        require(step.size.is_none(), "a remake has no size")?;
        let outputs = roles().filter(|role| role.is_output()).count();
        require(outputs == 1, "the instruction has several outputs")?;
        require(roles().count() == inputs.len() + 1, "it does not place each input once")?;
        let mut inputs = inputs.iter().copied();
        let next = |role: Role| if role.is_output() { Some(step.to) } else { inputs.next() };
        Ok((inst, roles().filter_map(next).collect()))
    }

    fn writes_disjoint(&self, group: &[plan::Move]) -> bool {
        let mut destroyed = RegSet::EMPTY;
        let mut slots = Vec::new();
        for step in group {
            match step.to {
                Cell::Reg(reg) if destroyed.contains(reg) => return false,
                Cell::Reg(reg) => destroyed |= self.facts.machine.overlaps(reg),
                Cell::Memory(area, at) => slots.push((area as u8, at, u32::from(step.size))),
            }
        }
        slots.sort_unstable();
        slots.array_windows().all(|[a, b]| a.0 != b.0 || a.1 + a.2 <= b.1)
    }
}
