//! Asking Z3, within a time limit.

use crate::bits::{Bits, holds};
use crate::walk::Trace;
use crate::{Unknown, WrongRead};
use std::time::Instant;
use z3::ast::{Ast, BV, Bool};
use z3::{Model, Params, SatResult, Solver};

/// Z3 recurses on the depth of some terms.
const STACK_BYTES: usize = 512 << 20;

/// Runs `work` on a thread of its own. It gets a new Z3 context with it, so that its answers do not
/// depend on what was asked before.
pub fn in_new_context<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Unknown> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread.map_err(|error| Unknown::Solver(format!("no thread: {error}")))?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// A model of `formula`, if it has one.
pub fn satisfy(formula: &Bool, deadline: Instant) -> Result<Option<Model>, Unknown> {
    let (solver, mut params) = (Solver::new(), Params::new());
    let left = deadline.saturating_duration_since(Instant::now()).as_millis();
    params.set_u32("timeout", u32::try_from(left + 1).unwrap_or(u32::MAX));
    params.set_bool("ctrl_c", false);
    solver.set_params(&params);
    solver.assert(formula);
    let reason = match solver.check() {
        SatResult::Unsat => return Ok(None),
        SatResult::Sat => match solver.get_model() {
            Some(model) => return Ok(Some(model)),
            None => None,
        },
        SatResult::Unknown if Instant::now() >= deadline => return Err(Unknown::OutOfTime),
        SatResult::Unknown => solver.get_reason_unknown(),
    };
    Err(Unknown::Solver(reason.unwrap_or_else(|| "no reason given".into())))
}

/// The low 16 bytes of `term` in `model`.
pub fn evaluate(model: &Model, term: &BV) -> u128 {
    let low = term.part(0, term.size().min(16));
    model.eval(&low, true).and_then(|bits| bits.constant()).unwrap_or(0)
}

impl Trace {
    /// When some read is wrong.
    pub fn some_read_is_wrong(&self) -> Bool {
        let wrong: Vec<_> = self.doubts.iter().map(|doubt| doubt.wrong.clone()).collect();
        Bool::or(&wrong)
    }

    /// The first read that is wrong in `model`.
    pub fn wrong_read(&self, model: &Model) -> Option<WrongRead> {
        // Each evaluation starts afresh, so only a search by halves keeps this near linear.
        let wrong: Vec<_> = self.doubts.iter().map(|doubt| doubt.wrong.clone()).collect();
        let ends: Vec<_> = (0..wrong.len()).collect();
        let first = ends.partition_point(|&end| !holds(model, &Bool::or(&wrong[..=end])));
        let doubt = self.doubts.get(first)?;
        let visits = &self.visits[..doubt.visits];
        let bit = |(_, when): &(_, Bool)| when.ite(&BV::from_u64(1, 1), &BV::from_u64(0, 1));
        let mut path = Vec::new();
        for visits in visits.chunks(64) {
            let taken = crate::bits::join(visits.iter().map(bit));
            let taken = model.eval(&taken, true).and_then(|it| it.simplify().as_u64()).unwrap_or(0);
            let visits = visits.iter().enumerate().filter(|(at, _)| taken >> at & 1 == 1);
            path.extend(visits.map(|(_, &(block, _))| block));
        }
        let [expected, found] = [&doubt.expected, &doubt.found].map(|bits| evaluate(model, bits));
        Some(WrongRead { read: doubt.read, path, expected, found })
    }
}
