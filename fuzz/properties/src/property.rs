//! The list of properties, and testing one on an input.

use crate::program::Program;
use crate::programs;
use crate::state::{Tested, Tester};
use regproof_fuzz::dice::Dice;
use regproof_fuzz::{Case, Fault, Features, catch, generate, reduce};
use std::cell::RefCell;
use std::fmt;

/// A statement about regproof that is tested on generated input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Property {
    /// Every algorithm allocates every valid function, and the checker accepts the result.
    Allocate,
    /// The allocated function runs as the unallocated one does, whether opaque or executable.
    Execute,
    /// If the checker accepts a mutated allocation, execution agrees.
    Soundness,
    /// The checker and execution accept an allocation after changes that keep it correct.
    Completeness,
    /// The checker and validation take any function and allocation without a panic.
    Garbage,
    /// The resolver's moves do what its transfers do at once.
    Moves,
    /// The reader takes any text without a panic, and what is printed reads back the same.
    Text,
    /// Each pass, and the pipeline, leaves what a function does as it was.
    Opt,
}

impl Property {
    /// Every property.
    pub const ALL: &[Self] = &[
        Self::Allocate,
        Self::Execute,
        Self::Soundness,
        Self::Completeness,
        Self::Garbage,
        Self::Moves,
        Self::Text,
        Self::Opt,
    ];

    /// The name of its fuzz target.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allocate => "allocate",
            Self::Execute => "execute",
            Self::Soundness => "soundness",
            Self::Completeness => "completeness",
            Self::Garbage => "garbage",
            Self::Moves => "moves",
            Self::Text => "text",
            Self::Opt => "opt",
        }
    }

    /// The property called `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|property| property.name() == name)
    }

    /// Panics with a reduced violation, unless the property holds of `bytes`.
    pub fn assert(self, bytes: &[u8]) {
        thread_local!(static TESTER: RefCell<Tester> = RefCell::default());
        if let Err(violation) = TESTER.with_borrow_mut(|tester| tester.test(self, bytes)) {
            panic!("the property `{}` does not hold\n{violation}", self.name());
        }
    }
}

/// An input of which a property does not hold.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Violation {
    /// What went wrong.
    pub fault: Fault,
    /// The input as a LIR file, where it has that form. [`Tester::replay`] takes it.
    pub lir: Option<String>,
}

/// The file comes between two marks, where a script can cut it out.
impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.fault.signature, self.fault)?;
        self.lir.iter().try_for_each(|lir| writeln!(f, "; begin\n{}\n; end", lir.trim_end()))
    }
}

impl Tester {
    /// Tests `property` on the input that `bytes` stand for, and reduces it if that fails.
    pub fn test(&mut self, property: Property, bytes: &[u8]) -> Result<(), Box<Violation>> {
        let dice = &mut Dice::new(bytes);
        let result = match property {
            Property::Allocate => return self.on_case(dice, Self::allocates),
            Property::Execute if dice.one_in(3) => {
                return self.on_program(programs::program(dice), Self::runs);
            }
            Property::Execute => return self.on_case(dice, Self::executes),
            Property::Soundness => return self.on_case(dice, Self::is_sound),
            Property::Completeness => return self.on_case(dice, Self::is_complete),
            Property::Garbage => catch(|| self.takes_garbage(dice)),
            Property::Moves => catch(|| self.resolves(dice)),
            Property::Text => catch(|| self.reads(dice, bytes)),
            Property::Opt => return self.on_passes(dice),
        };
        result.map_err(|fault| Box::new(Violation { lir: fault.answer.clone(), fault }))
    }

    fn on_case(
        &mut self,
        dice: &mut Dice<'_>,
        body: fn(&mut Self, &Case, u64) -> Tested,
    ) -> Result<(), Box<Violation>> {
        let seed = dice.seed();
        let case = generate::case(dice, self.features);
        let is_hasty = self.is_hasty;
        let mut test = |case: &Case| catch(|| body(self, case, seed));
        let Err(fault) = test(&case) else { return Ok(()) };
        let case = reduce(&case, Features::ALL, |case| {
            (!is_hasty).then(|| test(case).is_err_and(|f| f.is_like(&fault)))
        });
        let fault = test(&case).err().unwrap_or(fault);
        Err(Box::new(Violation {
            lir: Some(fault.answer.clone().unwrap_or(case.to_string())),
            fault,
        }))
    }

    fn on_passes(&mut self, dice: &mut Dice<'_>) -> Result<(), Box<Violation>> {
        let seed = dice.seed();
        let program = match dice.seed() % 8 {
            0 => return self.on_case(dice, Self::optimizes_opaque),
            1 => programs::program(dice),
            2 | 3 => programs::speculation(dice),
            _ => programs::naive_program(dice),
        };
        self.on_program(program, |this, program| this.optimizes(program, seed))
    }

    fn on_program(
        &mut self,
        program: Program,
        body: impl Fn(&mut Self, &Program) -> Tested,
    ) -> Result<(), Box<Violation>> {
        let Err(fault) = catch(|| body(self, &program)) else { return Ok(()) };
        // A cut would leave a resume function no longer exact.
        let has_promise = program.functions.iter().any(|it| it.name().starts_with(programs::EXACT));
        let is_kept = self.is_hasty || has_promise;
        let program = if is_kept { program } else { program.reduce(&fault, |it| body(self, it)) };
        let fault = catch(|| body(self, &program)).err().unwrap_or(fault);
        Err(Box::new(Violation { lir: Some(program.to_string()), fault }))
    }

    /// Tests every property that applies to the text of a LIR file, which need not be well formed.
    ///
    /// Each valid function is allocated afresh, checked and executed. An allocation that the file
    /// has may be wrong, unless the function's name starts with `ok_`.
    pub fn replay(&mut self, source: &str) -> Result<(), Fault> {
        catch(|| self.takes_text(source, true))
    }
}
