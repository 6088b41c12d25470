//! Differential execution under a synthetic meaning, which lets any function run.
//!
//! An instruction records its inputs, gives its outputs bits that nothing has had before, and
//! destroys what it may. A branch goes where a seeded tour says.
//!
//! 1. `lower` turns the function and its allocation into a `plan` of straight-line segments.
//! 2. `tour` draws paths through the segments.
//! 3. `reference` follows them over values, and writes on a `tape` the bits that each segment's
//!    outputs get and those that its reads must find.
//! 4. An executor follows the tape over registers and slots: the `interpreter`, or the code from
//!    `emit` in a child `process`. The first read that differs is the failure.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod emit;
mod encodable;
mod facts;
mod hardware;
mod interpreter;
mod layout;
mod lower;
mod odds;
mod options;
mod plan;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod process;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod processors;
mod random;
mod reference;
mod registers;
mod report;
mod tape;
mod tour;
mod trial;

pub use options::{Executor, Options};
pub use report::{Difference, Error, Failure, Malformed, Report};

use crate::Stopped;
use crate::x64::RegMap;
use facts::Facts;
use interpreter::Interpreter;
use layout::Layout;
use registers::RegisterFile;
use regproof_lir::{Allocation, ByteOrder, Function, Machine, Validator};
use tape::Tape;
use trial::Trial;

/// An executor of the allocated function.
trait Engine {
    /// What a tape calls `segment`.
    fn entry(&self, segment: u32) -> u32;

    /// Plays `tape`, and says how many commands came before the first difference.
    fn play(&mut self, tape: &Tape) -> Result<Result<u64, Stopped>, Error>;

    /// The memory, as the last command left it.
    fn state(&mut self) -> &[u8];
}

/// Runs `function` with and without `allocation`, and compares every read.
///
/// Each native run forks a process. To run many functions, keep a [`Runner`].
pub fn compare(
    machine: &Machine,
    function: &impl Function,
    allocation: &Allocation,
    options: &Options,
) -> Result<Report, Error> {
    Runner::new().compare(machine, function, allocation, options)
}

/// Compares one function after another. It keeps one child process for all their native code, and
/// starts another only after a crash or for a function that needs more memory.
#[derive(Default)]
pub struct Runner {
    validator: Validator,
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    process: process::Process,
}

impl Runner {
    /// A runner that has no child process yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Does what [`compare`] does.
    pub fn compare(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        allocation: &Allocation,
        options: &Options,
    ) -> Result<Report, Error> {
        if options.validate {
            self.validator.validate(machine, function).map_err(Error::Invalid)?;
        }
        let (hardware, interpreted_because) = match (options.executor, hardware::registers(machine))
        {
            (Some(Executor::Interpreted), _) => (None, None),
            (_, Ok(regs)) => (Some(regs), None),
            (None, Err(why)) => (None, Some(why)),
            (_, Err(why)) => return Err(Error::NotNative(why)),
        };
        let facts = Facts::new(machine, function, allocation);
        let reachable = facts.blocks().filter(|block| facts.reachable[block.index()]);
        let mut report = Report {
            executor: if hardware.is_some() { Executor::Native } else { Executor::Interpreted },
            interpreted_because,
            steps: 0,
            edges: reachable.map(|block| function.successors(block).count()).sum(),
            edges_covered: 0,
            failure: None,
        };
        let order = machine.byte_order().unwrap_or(ByteOrder::Little);
        let order_matters = self.run(&facts, hardware.as_ref(), order, options, &mut report)?;
        // A machine that declares no order may have either. No processor here has the second.
        if order_matters && machine.byte_order().is_none() && report.ok() {
            self.run(&facts, None, ByteOrder::Big, options, &mut report)?;
            if let Some(Failure::Difference(difference)) = &mut report.failure {
                difference.assumes_big_endian = true;
            }
        }
        Ok(report)
    }

    /// Runs the function in one byte order, and says whether the other could give another outcome.
    fn run(
        &mut self,
        facts: &Facts<'_, impl Function>,
        hardware: Option<&RegMap>,
        order: ByteOrder,
        options: &Options,
        report: &mut Report,
    ) -> Result<bool, Error> {
        let machine = facts.machine;
        let plan = match lower::lower(facts, RegisterFile::new(machine, hardware), options.saved)? {
            Ok(plan) => plan,
            Err(malformed) => {
                report.failure = Some(Failure::Malformed(malformed));
                return Ok(false);
            }
        };
        let layout = Layout::new(&plan)?;
        let trial = Trial::new(machine, &plan, &layout, options);
        let initial = &trial.initial;
        match hardware {
            #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
            Some(regs) => {
                let code = emit::emit(&plan, &layout, regs, initial)?;
                let mut loaded = self.process.load(code, &layout, initial, process::TIME_LIMIT)?;
                trial.run(&mut loaded, report)?;
            }
            _ => {
                trial.run(&mut Interpreter::new(machine, &plan, &layout, order, initial), report)?
            }
        }
        Ok(layout.has_partial_accesses)
    }
}
