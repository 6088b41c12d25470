//! Allocations that make no sense get a report, and never a panic, a crash or an error.

use crate::{MODEL, PLANTED, both_executors, run, units};
use regproof_exec::{Failure, Runner};
use regproof_lir::{Allocation, Block, Function, Inst, InstRange, LabelRange, Location};
use regproof_lir::{Move, Point, Reg, Root, Value};

const CHANGES_PER_CASE: usize = 100;

struct Dice(fastrand::Rng);

impl Dice {
    fn below(&mut self, limit: u32) -> u32 {
        self.0.u32(..limit)
    }

    /// Mostly a small number, and sometimes one at a limit.
    fn number(&mut self, small: u32) -> u32 {
        if self.below(8) == 0 { u32::MAX - self.below(8) } else { self.below(small) }
    }

    fn location(&mut self) -> Location {
        match self.below(10) {
            0 => Location::None,
            1 => Location::Slot(self.number(17)),
            2 => Location::Arg(self.number(17) as u16),
            3 => Location::Out(self.number(17) as u16),
            4 => Location::Constant(Value::new(self.number(3))),
            _ => Location::Reg(Reg::new(self.number(30) as u8)),
        }
    }

    fn step(&mut self) -> Move {
        let step = Move::new(self.location(), self.location());
        match self.below(4) {
            0 => step.sized(1 << self.below(6)),
            1 => step.sized(self.number(3) as u16),
            _ => step,
        }
    }

    fn damage(&mut self, allocation: &mut Allocation, insts: u32) {
        let inst = Inst::new(self.below(insts + 1));
        let edge = Point::Edge(Block::new(self.number(3)), self.number(2));
        match self.below(14) {
            10 => {
                let inputs: Vec<_> = (0..self.below(3)).map(|_| self.location()).collect();
                let from = allocation.add_remake(Value::new(self.number(3)), inputs);
                allocation.push_move(Point::Before(inst), Move::new(from, self.location()));
            }
            11 => {
                let [a, b] = [(); 2].map(|()| Reg::new(self.number(16) as u8));
                allocation.push_group(Point::Before(inst), &Move::exchange(a, b));
            }
            12 => {
                allocation.prologue_mut().saved = Some(self.location().reg().into_iter().collect())
            }
            13 => {
                let root = Root::value(Value::new(self.number(3)), self.location());
                allocation.set_roots(inst, [root.with_base(self.location())]);
            }
            0 => allocation.set_frame_size(self.number(32)),
            1 => allocation.push_move(Point::Before(inst), self.step()),
            2 => allocation.push_group(Point::Before(inst), &[self.step(), self.step()]),
            3 => allocation.push_move(edge, self.step()),
            4 => allocation
                .set_roots(inst, [Root::value(Value::new(self.number(3)), self.location())]),
            5 => allocation.set_roots(inst, [Root::temp(self.number(3), self.location())]),
            6 => allocation.set_live_registers(inst, self.location().reg().into_iter().collect()),
            7 => {
                let insts = InstRange::new(self.number(insts), self.number(insts + 2));
                let range = LabelRange::new(self.number(2), insts, self.location());
                allocation.label_ranges_mut().push(range);
            }
            8 => allocation.set_locations(inst, (0..self.below(4)).map(|_| self.location())),
            _ => allocation
                .locations_mut(inst)
                .iter_mut()
                .take(1)
                .for_each(|it| *it = self.location()),
        }
    }
}

#[test]
fn damaged_allocations_are_reported() {
    let (mut runner, mut dice) = (Runner::new(), Dice(fastrand::Rng::with_seed(1)));
    let [mut agreed, mut differed, mut malformed] = [0; 3];
    let idioms = include_str!("../../../checker/tests/hardware/idioms.lir");
    let cases = [PLANTED, MODEL, idioms].into_iter().flat_map(units);
    for unit in cases.filter(|unit| unit.body.name().starts_with("ok_")) {
        for _ in 0..CHANGES_PER_CASE {
            let mut unit = unit.clone();
            let allocation = unit.allocation.as_mut().expect("the case is allocated");
            dice.damage(allocation, unit.body.num_insts() as u32);
            let [interpreted, native] = both_executors().map(|it| run(&mut runner, &unit, &it));
            // On the processor, registers that overlap share bytes, even if the machine does not say so.
            let may_differ =
                !unit.machine.has_ordered_parts() && !unit.machine.overlapping().is_empty();
            assert!(
                native.ok() == interpreted.ok() || may_differ && native.ok(),
                "{unit:?}: {native:?}"
            );
            match native.failure {
                None => agreed += 1,
                Some(Failure::Difference(_)) => differed += 1,
                Some(Failure::Malformed(_)) => malformed += 1,
                Some(other) => panic!("{other:?}"),
            }
        }
    }
    assert!(agreed.min(differed).min(malformed) > 20, "{agreed} {differed} {malformed}");
}
