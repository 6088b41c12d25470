//! The formulas for the opcodes against the interpreter, at edge values.

use super::forms::{NOT_INLINE, forms};
use super::{Random, units};
use crate::Options;
use crate::bits::{Bits, number};
use crate::meaning::size_of;
use crate::subject::Subject;
use crate::walk::{Budget, End, Mode, Walk, status};
use regproof_exec::program::{Datum, Limits, Program, Stop};
use regproof_lir::Allocation;
use regproof_lir::isa::{Kind, Op};
use regproof_lir::text::Unit;
use std::collections::HashMap;
use std::time::Duration;
use z3::ast::Ast;

fn argument(random: &mut Random, kind: Kind) -> u128 {
    match (kind, random.edge(kind)) {
        (Kind::Ref, _) => 0,
        (Kind::Boxed, bits) => bits * (bits & 1),
        (_, bits) => bits,
    }
}

/// Runs the first function both ways, `trials` times, on arguments that `pick` gives.
fn compare(units: &[Unit], trials: usize, mut pick: impl FnMut(Kind) -> u128) {
    let (machine, name, none) = (&units[0].machine, units[0].body.name(), Allocation::new());
    let program = Program::new(machine, units.iter().map(|unit| &unit.body)).unwrap();
    let subjects = units.iter().map(|it| (it.body.name(), Subject::new(machine, &it.body, &none)));
    let (subjects, kinds): (HashMap<_, _>, _) =
        (subjects.collect(), program.parameters(name).unwrap());
    let returns = subjects[name].decoded.iter().flatten().filter(|inst| inst.op == Op::Return);
    let result = returns.flat_map(|inst| &inst.inputs).map(|input| input.kind()).next();
    let mut limits = Limits::default();
    limits.heap_words = 1 << 8;
    let deadline = Options { unroll: 0, time_limit: Duration::MAX }.deadline();
    for _ in 0..trials {
        let pairs: Vec<_> = kinds.iter().map(|&kind| (kind, pick(kind))).collect();
        let data: Vec<_> = pairs.iter().map(|&(kind, bits)| Datum::from_bits(kind, bits)).collect();
        let terms: Vec<_> = pairs.iter().map(|&(kind, bits)| number(bits, size_of(kind))).collect();
        let budget = &mut Budget::new(100, deadline);
        let trace =
            Walk::new(&subjects[name], &subjects, Mode::Source, &terms, budget).run().unwrap();
        let bits = |end: Option<End>| {
            end.filter(|it| it.when.simplify().as_bool() == Some(true))?.bits.constant()
        };
        let (returned, trapped) = (bits(trace.returned), bits(trace.trapped));
        let agrees = match program.interpret(name, &data, &limits).unwrap().result {
            Ok(datum) => {
                trapped.is_none()
                    && returned.map(|it| result.map(|kind| Datum::from_bits(kind, it)))
                        == Some(datum)
            }
            Err(Stop::Trap(trap)) => returned.is_none() && trapped == status(Some(trap)).constant(),
            Err(stop) => panic!("{stop}"),
        };
        let text = || regproof_lir::text::print(machine, &units[0].body, None);
        assert!(agrees, "{}\ngives {returned:x?} or trap {trapped:?} for {data:?}", text());
    }
}

#[test]
fn every_form_means_what_the_interpreter_does() {
    let mut random = Random::new(1);
    for form in Op::ALL.iter().filter(|op| !NOT_INLINE.contains(op)).flat_map(|&op| forms(op)) {
        // No caller can pass a pointer to a field: the next test has those.
        if form.inst.inputs.iter().all(|input| input.kind() != Kind::Interior) {
            let divides = form.inst.op == Op::Div;
            let trials = if form.has_literal() {
                4
            } else if divides {
                1000
            } else {
                80
            };
            compare(&units(&form.source), trials, |kind| argument(&mut random, kind));
        }
    }
}

const EFFECTS: &str = "
function objects for x64 {
b0:
  v0:i64, v1:i64, v2:i64 = entry
  v3:ref = new v0
  v4:boxed = box v2
  put v3, v1, v4
  v5:ref = call wrap, v3
  poll
  v6:boxed = get v5, 0
  v7:ref = unbox v6
  v8:ref = clone v7
  v9:interior = field v7, v2
  collect
  write v9, v6
  v10:boxed = read v9
  v11:i32 = set.eq v10, v6
  v12:boxed = get v8, v2
  v13:i64 = unbox v12, memory snapshot(v1, v2)
  v14:i64 = length v8
  v15:i64 = zext32 v11
  v16:i64 = add v13, v14
  v17:i64 = add v16, v15
  return v17
}
function wrap for x64 {
b0:
  v0:ref = entry
  v1:ref = new 1
  put v1, 0, v0
  return v1
}
function memory for x64 {
b0:
  v0:i64, v1:i64 = entry
  v2:i64 = const 0x1122334455667788
  v3:f32 = const nan
  v4:f32 = fneg v3
  store v0, v2
  store8 v1, v0
  v5:i64 = add v1, 2
  store v5, v4
  v6:i64 = load v0
  v7:i64 = load8 v1
  v8:i64 = add v6, v7
  return v8
}";

#[test]
fn objects_memory_calls_and_bailouts_mean_what_the_interpreter_does() {
    let mut random = Random::new(2);
    compare(&units(EFFECTS), 60, |_| random.pick(&[0, 1, 1, 2, 2, 3, 4, 70_000]));
}
