//! The proofs of the resolver, the emitter and the rules of the passes, and the tests of what those trust.

mod calls;
mod folding;
mod forms;
mod interpreter;
mod moves;
mod opcodes;
mod processor;
mod prove;
mod resolver;
mod rules;
mod x86;

use regproof_lir::isa::Kind;
use regproof_lir::text::{self, Unit};
use std::collections::HashSet;
use z3::ast::{Ast, BV, Bool};
use z3::{Params, Probe, SatResult, Solver, Tactic};

/// Z3's count of its own steps for one goal. It ends a goal that a fault has made hard.
const MOST_EFFORT: u32 = 100_000_000;

/// Proves goals, each distinct one once.
struct Prover {
    solver: Solver,
    proved: HashSet<Bool>,
}

impl Prover {
    fn new() -> Self {
        // An equation among the premises must be substituted before a divider is built from gates.
        let chain = |names: &[&str]| {
            names.iter().fold(Tactic::create_skip(), |all, name| all.and_then(&Tactic::new(name)))
        };
        let decide =
            Tactic::cond(&Probe::new("is-qfbv"), &chain(&["bit-blast", "sat"]), &chain(&["smt"]));
        let tactic =
            chain(&["simplify", "propagate-values", "solve-eqs", "simplify"]).and_then(&decide);
        let (solver, mut params) = (tactic.solver(), Params::new());
        params.set_u32("rlimit", MOST_EFFORT);
        solver.set_params(&params);
        Self { solver, proved: HashSet::new() }
    }

    /// Shows that `claim` holds whenever `given` does.
    fn prove(&mut self, given: &Bool, claim: &Bool) -> Result<(), String> {
        let counterexample = given & !claim;
        if self.proved.contains(&counterexample) {
            return Ok(());
        }
        let simplified = counterexample.simplify();
        if simplified.as_bool() != Some(false) && !self.proved.contains(&simplified) {
            self.solver.reset();
            self.solver.assert(&simplified);
            match self.solver.check() {
                SatResult::Unsat => self.proved.insert(simplified),
                SatResult::Sat => {
                    return Err(format!("refuted by\n{}", self.solver.get_model().unwrap()));
                }
                SatResult::Unknown => return Err(format!("Z3 cannot decide {simplified}")),
            };
        }
        self.proved.insert(counterexample);
        Ok(())
    }

    /// Shows that two terms are equal whenever `given` holds. `what` names them in a failure.
    fn equal(&mut self, given: &Bool, found: &BV, expected: &BV, what: &str) -> Result<(), String> {
        if found.get_z3_ast() == expected.get_z3_ast() {
            return Ok(());
        }
        self.prove(given, &found.eq(expected)).map_err(|why| format!("{what} is wrong: {why}"))
    }
}

fn units(source: &str) -> Vec<Unit> {
    text::parse(source).unwrap_or_else(|error| panic!("{error} in\n{source}")).functions
}

/// A seeded source of test inputs.
struct Random(fastrand::Rng);

impl Random {
    fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    fn word(&mut self) -> u64 {
        self.0.u64(..)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.word() as usize % choices.len()]
    }

    /// Bits of `kind`, mostly at an edge of its range.
    fn edge(&mut self, kind: Kind) -> u128 {
        const FLOATS: [f64; 13] = [
            0.0,
            1.0,
            0.1,
            2.5,
            1e-40,
            1e-310,
            1e300,
            2147483647.5,
            2147483648.0,
            9223372036854775808.0,
            16777217.0,
            f64::INFINITY,
            f64::NAN,
        ];
        let (width, float) = (8 * kind.size(), self.pick(&FLOATS) * self.pick(&[1.0, -1.0]));
        let power =
            1u128 << self.pick(&[0, 0, 0, 1, 5, 6, 7, 15, 16, 31, width / 2, width - 1, width - 1]);
        let bits = match (kind, self.word() % 6) {
            (_, 0) | (Kind::V128, 1..4) => u128::from(self.word()) << 64 | u128::from(self.word()),
            (Kind::F32, _) => (float as f32).to_bits().into(),
            (Kind::F64, _) => float.to_bits().into(),
            _ => self.pick(&[power, power - 1, power.wrapping_neg()]),
        };
        bits & kind.mask()
    }
}
