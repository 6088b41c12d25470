//! An independent checker for register allocations, whoever made them.
//!
//! [`check`] takes a machine, a function and an allocation, and trusts none of them. It judges the
//! allocation against a machine made of bytes, in three parts:
//!
//! 1. A search follows each read backward, through moves, phis and safepoints, to the write that
//!    meets it. What it finds is a certificate.
//! 2. A small kernel applies the rules, and checks the certificate in one forward pass. Only the kernel
//!    can accept, and it is proved sound in Lean.
//! 3. After a failure, an explainer finds the line that is at fault, and any further faults, for [`CheckError`].
//!
//! # Checking a compiler's own IR
//!
//! Implement [`Function`], describe the machine, and copy the allocator's result into an
//! [`Allocation`]. Implement [`Names`](regproof_lir::Names) too, and errors use the compiler's names.
//! Or fill a [`FunctionBuilder`](regproof_lir::FunctionBuilder) with both function and allocation.
//!
//! ```
//! use regproof_checker::{ErrorKind, Site, check};
//! use regproof_lir::*;
//!
//! /// Straight-line code: each instruction assigns one variable and reads some others.
//! struct Code { variables: Vec<&'static str>, insts: Vec<(u32, Vec<u32>)> }
//!
//! impl Function for Code {
//!     fn num_blocks(&self) -> usize { 1 }
//!     fn num_insts(&self) -> usize { self.insts.len() }
//!     fn num_values(&self) -> usize { self.variables.len() }
//!     fn value_type(&self, _: Value) -> Type { Type::new(0) }
//!     fn insts(&self, _: Block) -> InstRange { InstRange::new(0, self.insts.len() as u32) }
//!     fn successors(&self, _: Block) -> impl Iterator<Item = Block> { std::iter::empty() }
//!     fn operands(&self, inst: Inst) -> impl Iterator<Item = Operand> {
//!         let (output, inputs) = &self.insts[inst.index()];
//!         let inputs = inputs.iter().map(|&input| Operand::input(Value::new(input)));
//!         [Operand::output(Value::new(*output))].into_iter().chain(inputs)
//!     }
//! }
//!
//! impl Names for Code {
//!     fn value_name(&self, value: Value) -> String { self.variables[value.index()].into() }
//! }
//!
//! let mut builder = MachineBuilder::new("toy");
//! let int = builder.class("int", 8)?;
//! let r0 = Location::Reg(builder.reg(int, "r0", RegKind::Volatile)?);
//! let r1 = Location::Reg(builder.reg(int, "r1", RegKind::Volatile)?);
//! let machine = builder.finish();
//!
//! // width = ...; height = ...; area = width * height, with `height` put on top of `width`.
//! let insts = vec![(0, vec![]), (1, vec![]), (2, vec![0, 1])];
//! let code = Code { variables: vec!["width", "height", "area"], insts };
//! let mut allocation = Allocation::new();
//! allocation.set_locations(Inst::new(0), [r0]);
//! allocation.set_locations(Inst::new(1), [r0]);
//! allocation.set_locations(Inst::new(2), [r0, r1, r0]);
//!
//! let error = check(&machine, &code, &allocation).unwrap_err();
//! assert_eq!(error.kind(), ErrorKind::Overwritten);
//! assert_eq!(error.site(), Site::Operand(Inst::new(1), 0));
//! let message = error.display(&machine, &code).to_string();
//! assert!(message.starts_with("operand 1 of i2 does not find width in r1"));
//! assert!(message.contains("this overwrites width in r0 with height"));
//!
//! // Saving `width` first makes it right.
//! allocation.push_move(Point::Before(Inst::new(1)), Move::new(r0, r1));
//! check(&machine, &code, &allocation)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod array;
mod error;
mod explain;
#[cfg(test)]
mod forgery;
mod import;
mod kernel;
mod message;
mod search;
mod stack_maps;

pub use error::{CheckError, Contents, ErrorKind, Site, Step};
pub use message::{Remark, RemarkKind};
/// The data model, so that the checker can be a program's only dependency.
pub use regproof_lir as lir;

use explain::{Explainer, Failure, investigate};
use kernel::Kernel;
use kernel::fault::Fault;
use kernel::input::Input;
use regproof_lir::{Allocation, Function, Machine};
use search::Search;
use stack_maps::StackMaps;

/// How many faults of one function are reported, unless the caller asks for another number.
const MOST_FAULTS: usize = 100;

/// Checks that `allocation` is correct for `function`. To check many, reuse a [`Checker`].
pub fn check(
    machine: &Machine,
    function: &impl Function,
    allocation: &Allocation,
) -> Result<(), CheckError> {
    Checker::new().check(machine, function, allocation)
}

/// Works out the stack maps of an allocation that lacks them: see [`Checker::fill_safepoints`].
pub fn fill_safepoints(
    machine: &Machine,
    function: &impl Function,
    allocation: &mut Allocation,
) -> Result<(), CheckError> {
    Checker::new().fill_safepoints(machine, function, allocation)
}

/// A checker that keeps its memory from one function to the next.
#[derive(Debug)]
pub struct Checker {
    /// The machine that `input` has a copy of.
    machine: Option<Machine>,
    input: Input,
    kernel: Kernel,
    search: Search,
    most_faults: usize,
}

impl Default for Checker {
    fn default() -> Self {
        let (machine, input, kernel, search) = Default::default();
        Self { machine, input, kernel, search, most_faults: MOST_FAULTS }
    }
}

impl Checker {
    /// A checker that has allocated nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same checker, which looks for no more than `count` faults of a function, and at least one. The
    /// default is 100.
    #[must_use]
    pub fn most_faults(self, count: usize) -> Self {
        Self { most_faults: count, ..self }
    }

    /// Checks that `allocation` is correct for `function`.
    ///
    /// The result depends on the arguments alone. A malformed function is reported before any
    /// fault of the allocation.
    pub fn check(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        allocation: &Allocation,
    ) -> Result<(), CheckError> {
        self.check_cancellable(machine, function, allocation, &|| false)
    }

    /// The same, but it calls `cancel` between its passes and every few thousand steps of its search. If
    /// that returns true, it gives up with [`ErrorKind::Cancelled`].
    pub fn check_cancellable(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        allocation: &Allocation,
        cancel: &dyn Fn() -> bool,
    ) -> Result<(), CheckError> {
        self.import_machine(machine)?;
        let extra = import::function(function, allocation, &mut self.input)?;
        self.judge(machine, extra, cancel)
    }

    /// Replaces the roots and live registers of every safepoint with those that are read later,
    /// and the traced temps. Then checks the result.
    ///
    /// An allocation that is wrong in some other way is left as it was. One that keeps a traced
    /// value where no root may be, or a derived pointer without its base, is filled in, and then refused.
    pub fn fill_safepoints(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        allocation: &mut Allocation,
    ) -> Result<(), CheckError> {
        self.import_machine(machine)?;
        let extra = import::function(function, allocation, &mut self.input)?;
        self.well_formed(machine)?;
        stack_maps::remove_safepoints(&mut self.input);
        self.judge(machine, extra, &|| false)?;

        import::function(function, allocation, &mut self.input)?;
        stack_maps::list_temps(machine, &mut self.input);
        self.well_formed(machine)?;
        self.lower().map_err(|failure| investigate(self, machine, failure, &|| false))?;
        self.search.versions.build(self.kernel.program());
        StackMaps::find(&self.explainer(machine)).write(&self.input, allocation);
        self.check(machine, function, allocation)
    }

    /// To compare two machines takes a fraction of the time that it takes to copy one.
    fn import_machine(&mut self, machine: &Machine) -> Result<(), CheckError> {
        if self.machine.as_ref() != Some(machine) {
            self.machine = None;
            import::machine(machine, &mut self.input.machine)?;
            let refused = |fault: Fault| CheckError::new(fault.kind, Site::Function);
            for &is_big_endian in import::byte_orders(machine) {
                self.input.machine.is_big_endian = is_big_endian;
                self.input.machine.well_formed().map_err(refused)?;
            }
            self.machine = Some(machine.clone());
        }
        Ok(())
    }

    /// Succeeds only if the kernel accepts the input, in each byte order that the machine may have.
    fn judge(
        &mut self,
        machine: &Machine,
        extra: Option<Site>,
        cancel: &dyn Fn() -> bool,
    ) -> Result<(), CheckError> {
        let cancelled = || CheckError::new(ErrorKind::Cancelled, Site::Function);
        let poll = || if cancel() { Err(cancelled()) } else { Ok(()) };
        for &is_big_endian in import::byte_orders(machine) {
            self.input.machine.is_big_endian = is_big_endian;
            self.well_formed(machine)?;
            if let Some(site) = extra {
                return Err(CheckError::new(ErrorKind::Extra, site));
            }
            poll()?;
            self.lower().map_err(|failure| investigate(self, machine, failure, cancel))?;
            poll()?;
            let certified = self.search.certify(self.kernel.program(), cancel);
            certified.map_err(|stop| investigate(self, machine, stop.into(), cancel))?;
            poll()?;
            self.kernel
                .verify(&self.search.certificate)
                .map_err(|fault| self.explainer(machine).rule(fault))?;
        }
        Ok(())
    }

    fn well_formed(&mut self, machine: &Machine) -> Result<(), CheckError> {
        self.kernel.well_formed(&self.input).map_err(|fault| self.explainer(machine).rule(fault))
    }

    fn lower(&mut self) -> Result<(), Failure> {
        self.search.plan(&self.input, self.kernel.definitions());
        if !self.search.is_affordable(&self.input, self.kernel.definitions()) {
            return Err(Failure::Other(ErrorKind::TooLarge));
        }
        self.kernel.lower(&self.input, &self.search.plan).map_err(Failure::Rule)
    }

    fn explainer<'a>(&'a self, machine: &'a Machine) -> Explainer<'a> {
        Explainer { machine, input: &self.input, kernel: &self.kernel, search: &self.search }
    }
}
