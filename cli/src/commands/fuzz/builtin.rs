//! regproof's own allocator as a subject.

use regproof_core::{Algorithm, Allocator, Options};
use regproof_fuzz::{Answer, Case, Fault, Judge, Subject, catch};
use regproof_lir::{Body, Machine};

/// regproof's own allocator, with its built-in check left to the judge.
pub struct Builtin {
    /// `None` for every one.
    algorithm: Option<Algorithm>,
    allocator: Allocator,
    judge: Judge,
}

impl Builtin {
    /// The allocator that uses `algorithm`.
    pub fn new(algorithm: Algorithm) -> Self {
        Self { algorithm: Some(algorithm), ..Self::all() }
    }

    /// Uses every algorithm on each function, and fails as the first wrong one does.
    pub fn all() -> Self {
        Self { algorithm: None, allocator: Allocator::new(), judge: Judge::new() }
    }

    fn answer(&mut self, case: (&Machine, &Body), algorithm: Algorithm) -> Result<Answer, Fault> {
        let options = Options::new().algorithm(algorithm).check(false);
        let result = self.allocator.allocate(case.0, case.1, &options).map_err(Fault::refusal)?;
        let mut allocation = result.allocation.clone();
        *allocation.prologue_mut() = result.prologue();
        Ok(Answer::new(allocation))
    }
}

impl Subject for Builtin {
    /// There can be only one answer, so those of the other algorithms are judged here.
    fn allocate(&mut self, machine: &Machine, body: &Body) -> Result<Answer, Fault> {
        if self.algorithm.is_none() {
            let case = Case::new(machine.clone(), body.clone());
            for &other in Algorithm::ALL.iter().filter(|&&it| it != Algorithm::default()) {
                let answer = catch(|| self.answer((machine, body), other));
                answer
                    .and_then(|it| self.judge.judge(&case, &it))
                    .map_err(|it| it.prefixed(&format!("with `{}`,", other.name())))?;
            }
        }
        self.answer((machine, body), self.algorithm.unwrap_or_default())
    }
}
