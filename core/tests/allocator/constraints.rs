//! An instruction is allocated exactly when some choice of registers satisfies the checker.

use crate::holds;
use regproof_checker::Checker;
use regproof_core::{Algorithm, Error, Options, allocate};
use regproof_lir::constraints::{Effects, Solver};
use regproof_lir::text::{self, Unit};
use regproof_lir::{
    Allocation, Function, Inst, Location, MachineBuilder, Move, Operand, Point, Policy, Problem,
    Reg, RegKind, Value,
};
use std::sync::atomic::{AtomicUsize, Ordering};

const MACHINE: &str = "machine m {
  class s size 4
    regs s0 s1 s2 s3
  class d size 8
    regs d0 d1
  set odd = s1 s3
  set low = s0 s1
";
const OVERLAPS: &str = "overlap d0 = s0 s1\noverlap d1 = s2 s3\n";
/// The classes of the values that the instruction may read, each of which waits in a slot.
const VALUES: [&str; 4] = ["s", "s", "s", "d"];

/// A function whose second instruction has up to five operands, all of which need registers.
fn generate(choices: &[(u8, u8, u8)], machine: u8) -> Unit {
    let (has_overlaps, has_subsets) = (machine & 1 != 0, machine & 2 != 0);
    let (mut outputs, mut inputs, mut temps, mut tieable) = (vec![], vec![], vec![], vec![]);
    for (at, &(role, value, policy)) in choices.iter().take(5).enumerate() {
        let (value, policy) = (usize::from(value % 4), usize::from(policy % 12));
        let mut class = VALUES[value];
        let mut policy = match policy {
            0..4 => format!("{class}{}", if class == "d" { policy % 2 } else { policy }),
            4 | 5 if has_subsets && class == "s" => ["odd", "low"][policy - 4].into(),
            6..9 if role % 8 >= 4 && !tieable.is_empty() => "tied".into(),
            _ => "reg".into(),
        };
        if policy == "tied" {
            let input;
            (input, class) = tieable.pop().unwrap();
            policy = format!("tied {input}");
        }
        match role % 8 {
            0..3 => {
                tieable.push((inputs.len(), class));
                inputs.push(format!("v{value}({policy})"));
            }
            3 => inputs.push(format!("v{value}({policy}, late)")),
            4 | 5 => outputs.push(format!("v1{at}:{class}({policy})")),
            6 => outputs.push(format!("v1{at}:{class}({policy}, early)")),
            _ => temps.push(format!("{class}({policy})")),
        }
    }
    let list = |before: &str, items: &[String], after: &str| {
        if items.is_empty() {
            String::new()
        } else {
            format!("{before}{}{after}", items.join(", "))
        }
    };
    let clobbers =
        ["", "clobbers(s0)", "clobbers(low)", "clobbers(d1)"][usize::from(machine >> 2) % 4];
    let source = format!(
        "{MACHINE}{}}}\nfunction f for m {{\nb0:\nv0:s(stack), v1:s(stack), v2:s(stack), v3:d(stack) = \"entry\"\n{}\"op\" {} {} {clobbers}\n}}",
        if has_overlaps { OVERLAPS } else { "" },
        list("", &outputs, " = "),
        inputs.join(", "),
        list("temps(", &temps, ")"),
    );
    text::parse(&source).unwrap().functions.remove(0)
}

/// Tries every register for every operand, with each input loaded just before.
fn is_satisfiable(Unit { machine, body, .. }: &Unit) -> bool {
    let (op, mut checker, mut allocation) = (Inst::new(1), Checker::new(), Allocation::new());
    let slot = |value: usize| Location::Slot(8 * value as u32);
    let choices: Vec<Vec<Reg>> = body
        .operands(op)
        .map(|operand| {
            operand.temp_type().unwrap_or_else(|| body.value_type(operand.value().unwrap()))
        })
        .map(|ty| machine.allocatable(machine.type_class(ty)).iter().collect())
        .collect();
    (0..choices.iter().map(Vec::len).product()).any(|mut code: usize| {
        let regs: Vec<Reg> = choices
            .iter()
            .map(|regs| {
                let reg = regs[code % regs.len()];
                code /= regs.len();
                reg
            })
            .collect();
        allocation.clear();
        allocation.set_frame_size(32);
        allocation.set_locations(Inst::new(0), (0..VALUES.len()).map(slot));
        allocation.set_locations(op, regs.iter().map(|&reg| reg.into()));
        for (operand, &reg) in
            body.operands(op).zip(&regs).filter(|(operand, _)| operand.role().is_input())
        {
            allocation.push_move(
                Point::Before(op),
                Move::new(slot(operand.value().unwrap().index()), reg),
            );
        }
        checker.check(machine, body, &allocation).is_ok()
    })
}

#[test]
fn allocation_succeeds_exactly_when_exhaustive_search_does() {
    static VERDICTS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
    fn property(choices: Vec<(u8, u8, u8)>, machine: u8) -> bool {
        let unit = generate(&choices, machine);
        let expected = is_satisfiable(&unit);
        VERDICTS[usize::from(expected)].fetch_add(1, Ordering::Relaxed);
        Algorithm::ALL.iter().all(|&algorithm| {
            match allocate(&unit.machine, &unit.body, &Options::new().algorithm(algorithm)) {
                Ok(_) => expected,
                Err(error) => !expected && matches!(error, Error::Invalid(_)),
            }
        })
    }
    holds(1500, 14, property as fn(_, _) -> _);
    assert!(VERDICTS.iter().all(|count| count.load(Ordering::Relaxed) > 250), "{VERDICTS:?}");
}

/// A subset of the whole class allows nothing less, but sends a failure on to the search.
#[test]
fn the_greedy_order_succeeds_whenever_the_search_does() {
    fn property(choices: Vec<(u8, u8, u8)>, clobbers: u8, regs: u8) -> bool {
        let mut builder = MachineBuilder::new("m");
        let class = builder.class("int", 8).unwrap();
        let names = &["r0", "r1", "r2", "r3"][..3 + usize::from(regs % 2)];
        let regs = Vec::from_iter(
            names.iter().map(|name| builder.reg(class, name, RegKind::Volatile).unwrap()),
        );
        let (all, machine) = (builder.set("all", &regs).unwrap(), builder.finish());
        let clobbers =
            regs.iter().copied().filter(|reg| clobbers >> (2 * reg.index()) & 3 == 1).collect();
        let solves = |unfixed: Policy| {
            let operands = Vec::from_iter(choices.iter().map(|&(role, value, policy)| {
                let value = Value::new(u32::from(value % 4 == 1));
                let operand = match role % 7 {
                    0 | 1 => Operand::input(value),
                    2..5 => Operand::late_input(value),
                    5 => Operand::output(value),
                    _ => Operand::temp(machine.class_type(class)),
                };
                operand.with(
                    regs.get(usize::from(policy % 8)).map_or(unfixed, |&reg| Policy::Fixed(reg)),
                )
            }));
            Solver::new()
                .solve(
                    &machine,
                    &operands,
                    |_| class,
                    Effects::new(clobbers, false),
                    |_, regs| regs.first().unwrap(),
                )
                .is_ok()
        };
        solves(Policy::Reg) == solves(Policy::Subset(all))
    }
    holds(20_000, 10, property as fn(_, _, _) -> _);
}

fn arm32(operands: &[(&str, usize)]) -> Result<(), Error> {
    let types = operands.iter().flat_map(|&(ty, count)| std::iter::repeat_n(ty, count));
    let outputs: Vec<String> = types.enumerate().map(|(at, ty)| format!("v{at}:{ty}")).collect();
    let source = format!("function f for arm32 {{\nb0:\n{} = \"op\"\n}}", outputs.join(", "));
    let unit = text::parse(&source).unwrap().functions.remove(0);
    Algorithm::ALL.iter().try_for_each(|&algorithm| {
        allocate(&unit.machine, &unit.body, &Options::new().algorithm(algorithm)).map(drop)
    })
}

#[test]
fn overlapping_registers_can_be_filled_to_the_last_bit() {
    arm32(&[("quad", 10), ("double", 4), ("single", 16)]).unwrap();
}

#[test]
fn a_search_that_would_not_end_has_its_own_error() {
    let Err(Error::Invalid(error)) = arm32(&[("quad", 10), ("double", 4), ("single", 17)]) else {
        panic!("allocated")
    };
    assert!(matches!(error.problem(), Problem::TooHard), "{error}");
}
