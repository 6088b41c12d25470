//! Optional passes that lower register pressure before allocation.
//!
//! The passes work on [executable instructions](regproof_lir::isa), and never move or remove an
//! opaque one. The result does what the function did, and is validated before it is returned.
//!
//! ```
//! use regproof_lir::text;
//! use regproof_opt::{Options, optimize};
//! let source = "
//! function low_byte for x64 {
//! b0:
//!   v0:i64 = entry
//!   v1:i64 = const 0xffff
//!   v2:i64 = and v0, v1
//!   v3:i64 = zext8 v2
//!   return v3
//! }";
//! let unit = &text::parse(source)?.functions[0];
//! let body = optimize(&unit.machine, &unit.body, &Options::new())?;
//! assert!(text::print(&unit.machine, &body, None).contains("v3:i64 = zext8 v0"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod cfg;
mod code;
mod convert;
mod fit;
mod flags;
mod inst;
mod log;
mod passes;
mod rewriter;
pub mod rules;

pub use log::Log;

use code::Code;
use regproof_lir::{Body, Extension, Function, InvalidFunction, Machine, Problem, Value, validate};
use std::fmt;

/// A pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pass {
    /// Value numbering: replaces redundant instructions and phis, folds constant branches, and
    /// removes unreachable blocks.
    Gvn,
    /// Folds constants, applies algebraic rules, and turns constant inputs into literals.
    Simplify,
    /// Removes the instructions and phis that no effect needs.
    Dce,
    /// Works out which bits of each value matter, drops what changes none of them, and narrows
    /// operations. It also drops the overflow guards that [`Options::exact`] allows.
    Bits,
    /// Moves pure work into the side exits and cold blocks that alone need it.
    Sink,
    /// Moves an instruction up its block, where that ends more live ranges than it starts.
    Shrink,
}

impl Pass {
    /// Every pass.
    pub const ALL: &[Self] =
        &[Self::Gvn, Self::Simplify, Self::Dce, Self::Bits, Self::Sink, Self::Shrink];

    /// What runs by default. Only `Dce` removes what the others leave unused, and rules look
    /// through values that have one use, so some passes come again. A later release may have
    /// another list.
    pub const PIPELINE: &[Self] = {
        use Pass::*;
        &[Gvn, Dce, Simplify, Gvn, Dce, Bits, Dce, Simplify, Gvn, Dce, Sink, Shrink]
    };

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gvn => "gvn",
            Self::Simplify => "simplify",
            Self::Dce => "dce",
            Self::Bits => "bits",
            Self::Sink => "sink",
            Self::Shrink => "shrink",
        }
    }

    /// The pass called `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|pass| pass.name() == name)
    }
}

/// Which passes run, and what they may assume.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    passes: &'a [Pass],
    exact: &'a (dyn Fn(&str) -> bool + Sync),
}

impl<'a> Options<'a> {
    /// [`Pass::PIPELINE`], with nothing assumed.
    pub fn new() -> Self {
        Self { passes: Pass::PIPELINE, exact: &|_| false }
    }

    /// Runs these passes, in this order.
    #[must_use]
    pub fn passes(self, passes: &'a [Pass]) -> Self {
        Self { passes, ..self }
    }

    /// Promises that each function whose name passes `is_exact` resumes exactly: when an overflow
    /// guard bails out to it, it does what the rest of the guard's function would have done, had
    /// the output been the exact integer.
    ///
    /// [`Pass::Bits`] then drops such a guard if its output is only used truncated. The promise is
    /// about the function as it is given, and cannot be checked. A false one changes behaviour.
    #[must_use]
    pub fn exact(self, is_exact: &'a (dyn Fn(&str) -> bool + Sync)) -> Self {
        Self { exact: is_exact, ..self }
    }
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Options<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("passes", &self.passes).finish_non_exhaustive()
    }
}

/// Why there is no optimized function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The function that was given is not valid.
    Invalid(InvalidFunction),
    /// The passes made a function that is not valid, for this reason. That is a bug in regproof.
    Internal(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(error) => error.fmt(f),
            Self::Internal(cause) => write!(f, "the passes made an invalid function: {cause}"),
        }
    }
}

impl std::error::Error for Error {}

/// Validates `body`, runs the passes, and validates the result.
///
/// A value that remains is the same [`Value`] as before, and values and blocks
/// keep their names. A debug label whose value is gone is left out, so find labels by their names.
///
/// The result is `body` as it was if that has an immovable value or anything that only version 2 of
/// the text form can say, or if validation gives up on the result's constraints as too hard.
pub fn optimize(machine: &Machine, body: &Body, options: &Options<'_>) -> Result<Body, Error> {
    optimize_logged(machine, body, options).map(|(body, _)| body)
}

/// [`optimize`], with what it did.
pub fn optimize_logged(
    machine: &Machine,
    body: &Body,
    options: &Options<'_>,
) -> Result<(Body, Log), Error> {
    validate(machine, body).map_err(Error::Invalid)?;
    if is_beyond_the_passes(machine, body) {
        return Ok((body.clone(), Log::default()));
    }
    let mut code = Code::read(machine, body);
    passes::run(&mut code, options);
    let result = code.write().map_err(|error| Error::Internal(error.to_string()))?;
    match validate(machine, &result) {
        Ok(()) => Ok((result, code.into_log())),
        // Merged inputs leave constraints as easy to meet, but the bounded search may not see it.
        Err(error) if error.problem() == Problem::TooHard => Ok((body.clone(), Log::default())),
        Err(error) => Err(Error::Internal(error.message(&result))),
    }
}

/// The passes do not know that an edge may be unsplittable, that a base must outlive its uses, that
/// a flag cannot be kept for later, or what an attribute or a newer policy means.
fn is_beyond_the_passes(machine: &Machine, body: &Body) -> bool {
    let mut types = (0..body.num_values() as u32).map(|index| body.value_type(Value::new(index)));
    Extension::of_function(body).is_some()
        || types.any(|ty| !machine.is_movable(machine.type_class(ty)))
}
