//! Finding arguments for which native code shows a wrong read.
//!
//! The function is walked twice from the start of a program: once on its values, and once on what
//! the locations hold. Z3 proposes arguments, and only a native run confirms them, since the model
//! takes a destroyed register to hold anything.

use crate::bits::{Bits, number, unknown};
use crate::meaning::size_of;
use crate::solve::{evaluate, in_new_context, satisfy};
use crate::subject::Subject;
use crate::walk::{Budget, Mode, Walk};
use crate::{Options, Unknown, WrongRead};
use regproof_exec::program::{Datum, Error, Executor, Limits, Program, compare};
use regproof_lir::isa::{Kind, Op};
use regproof_lir::{Allocation, Body, Machine};
use std::collections::HashMap;
use z3::ast::{BV, Bool};

/// How many of Z3's proposals are run for each question.
const ATTEMPTS: usize = 6;

/// Arguments for which a function and its allocated code differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Witness {
    /// The arguments.
    pub arguments: Vec<Datum>,
    /// The first read that goes wrong with them.
    pub read: WrongRead,
    /// How the native run differed from the interpreter's. `None` if no arguments that were tried
    /// made the wrong read show.
    pub difference: Option<String>,
}

/// Looks for arguments that expose a wrong allocation of `functions[index]`.
///
/// `functions` are the executable functions of one program. The result is `None` if the search
/// found no arguments that lead to a wrong read: it is bounded as [`prove`](crate::prove) is, starts
/// at the main entry, and can pass no object.
pub fn find_witness(
    machine: &Machine,
    functions: &[(&Body, &Allocation)],
    index: usize,
    options: &Options,
) -> Result<Option<Witness>, Error> {
    let program = Program::new(machine, functions.iter().map(|&(body, _)| body))?;
    let Some(&(body, _)) = functions.get(index) else {
        return Err(Error::Usage(format!("there is no function number {index}")));
    };
    let kinds = program.parameters(body.name())?;
    if kinds.contains(&Kind::Interior) {
        return Ok(None);
    }
    let allocations: Vec<_> = functions.iter().map(|&(_, allocation)| allocation).collect();
    let mut found = Ok(None);
    let run = |arguments: Vec<Datum>, read| {
        let (limits, native) = (Limits::default(), [Executor::Native]);
        let ran = compare(&program, &allocations, body.name(), &arguments, &limits, &native);
        found = ran.map(|ran| {
            let difference = ran.runs.into_iter().find_map(|run| run.difference);
            Some(Witness { arguments, read, difference })
        });
        !matches!(found, Ok(Some(Witness { difference: None, .. })))
    };
    // Whatever ends the search early, the last proposal is still worth reporting.
    _ = in_new_context(|| propose(machine, functions, body.name(), &kinds, options, run));
    found
}

/// Offers arguments to `accept` until it takes some.
fn propose(
    machine: &Machine,
    functions: &[(&Body, &Allocation)],
    name: &str,
    kinds: &[Kind],
    options: &Options,
    mut accept: impl FnMut(Vec<Datum>, WrongRead) -> bool,
) -> Result<(), Unknown> {
    let subjects =
        functions.iter().map(|&(body, it)| (body.name(), Subject::new(machine, body, it)));
    let program: HashMap<_, _> = subjects.collect();
    let (subject, deadline) = (&program[name], options.deadline());
    let arguments: Vec<_> = kinds.iter().map(|&kind| argument(kind)).collect();
    let walk = |mode| {
        Walk::new(subject, &program, mode, &arguments, &mut Budget::new(options.unroll, deadline))
            .run()
    };
    let source = walk(Mode::Source)?;
    let (wrong, mut tried) = (source.some_read_is_wrong(), Vec::new());
    let mut ask = |question: &Bool, attempts: usize| -> Result<bool, Unknown> {
        for _ in 0..attempts {
            let Some(model) = satisfy(&(question & !Bool::or(&tried)), deadline)? else { break };
            let Some(read) = source.wrong_read(&model) else { break };
            let bits: Vec<_> = arguments.iter().map(|term| evaluate(&model, term)).collect();
            let data = kinds.iter().zip(&bits).map(|(&kind, &bits)| Datum::from_bits(kind, bits));
            if accept(data.collect(), read) {
                return Ok(true);
            }
            let same =
                arguments.iter().zip(bits).map(|(term, bits)| term.eq(number(bits, term.size())));
            tried.push(Bool::and(&same.collect::<Vec<_>>()));
        }
        Ok(false)
    };
    // Most wrong reads show whatever the arguments, and reaching one is the easier question.
    if ask(&wrong, 1)? {
        return Ok(());
    }
    let returns = subject.decoded.iter().flatten().filter(|inst| inst.op == Op::Return);
    let gives_object = returns.flat_map(|inst| &inst.inputs).any(|it| it.kind().is_traced());
    let (ends, expected) = source.outcome(gives_object);
    let (also_ends, found) = walk(Mode::Allocated)?.outcome(gives_object);
    let both_end = expected.size() == found.size();
    if both_end && ask(&(&wrong & ends & also_ends & expected.ne(found)), ATTEMPTS)? {
        return Ok(());
    }
    // The difference may lie beyond the bound.
    ask(&wrong, ATTEMPTS).map(drop)
}

/// Any argument of `kind` that a caller from outside can pass.
fn argument(kind: Kind) -> BV {
    let (bits, null) = (unknown(size_of(kind)), number(0, size_of(kind)));
    match kind {
        Kind::Boxed => bits.bit(0).ite(&bits, &null),
        Kind::Ref | Kind::Interior => null,
        _ => bits,
    }
}
