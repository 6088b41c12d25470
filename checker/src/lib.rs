//! An independent checker for register allocations, whoever made them.
//!
//! [`check`] takes a machine, a function and an allocation, and trusts none of them. It works in
//! two stages:
//!
//! 1. One pass over the function applies the rules that need no data flow, and reduces each block
//!    to a list of what its moves and instructions read and write.
//! 2. Each read is a *demand*: a value and the location that must hold it. Demands flow backward,
//!    to a fixpoint. A move changes a demand's location, a phi or a copy its value, and the value's
//!    definition meets it. Any other write to its location is a fault, and so is reaching an entry.
//!
//! Two groups of rules then look at the reachable writes: those for incoming argument slots, and
//! those for the [`Prologue`](regproof_lir::Prologue).
//!
//! Only after a failure do the stages run again, to find the use and the path for [`CheckError`].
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
//! assert_eq!(error.kind(), ErrorKind::DefinedElsewhere);
//! assert_eq!(error.site(), Site::Operand(Inst::new(0), 0));
//! let message = error.display(&machine, &code).to_string();
//! assert!(message.starts_with("operand 1 of i2 does not find width in r1"));
//!
//! // Saving `width` first makes it right.
//! allocation.push_move(Point::Before(Inst::new(1)), Move::new(r0, r1));
//! check(&machine, &code, &allocation)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod address;
mod error;
mod flow;
mod incoming;
mod lower;
mod message;
mod program;
mod prologue;

pub use error::{CheckError, ErrorKind, Site, Step};
/// The data model, so that the checker can be a program's only dependency.
pub use regproof_lir as lir;

use flow::Flow;
use incoming::Incoming;
use lower::{Lowering, Mode};
use program::Program;
use regproof_lir::{Allocation, Function, Machine, RegSet, Rooted, Safepoint};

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
#[derive(Debug, Default)]
pub struct Checker {
    lowering: Lowering,
    program: Program,
    flow: Flow,
    incoming: Incoming,
}

impl Checker {
    /// A checker that has allocated nothing yet.
    pub fn new() -> Self {
        Self::default()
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
        self.judge(machine, function, allocation, Mode::default())
    }

    /// Replaces the roots and live registers of every safepoint with those that are read later,
    /// and the traced temps. Then checks the result.
    ///
    /// An allocation that is wrong in some other way is left as it was. One that keeps a traced
    /// value where no root may be is filled in, and then refused.
    pub fn fill_safepoints(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        allocation: &mut Allocation,
    ) -> Result<(), CheckError> {
        self.judge(machine, function, allocation, Mode { fill: true, ..Mode::default() })?;
        let mut maps = self.flow.stack_maps(machine, &self.program);
        maps.roots.extend(&self.program.traced_temps);
        maps.roots.sort_unstable();
        for &inst in &self.program.safepoints {
            allocation.set_roots(inst, []);
            allocation.set_live_registers(inst, RegSet::EMPTY);
        }
        for (inst, live) in maps.live {
            allocation.set_live_registers(inst, live);
        }
        for roots in maps.roots.chunk_by(|a, b| a.0 == b.0) {
            let inst = roots[0].0;
            allocation.set_roots(inst, roots.iter().map(|&(_, root)| root));
            if function.safepoint(inst) == Safepoint::RootsAndLive {
                let temps = roots.iter().filter(|(_, root)| matches!(root.holds, Rooted::Temp(_)));
                let temps: RegSet = temps.filter_map(|(_, root)| root.location.reg()).collect();
                allocation.set_live_registers(inst, allocation.live_registers(inst) | temps);
            }
        }
        self.check(machine, function, allocation)
    }

    fn judge(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        allocation: &Allocation,
        mode: Mode,
    ) -> Result<(), CheckError> {
        let Self { lowering, program, flow, incoming } = self;
        let mut lower =
            |mode, program: &mut _| lowering.run(machine, function, allocation, mode, program);
        if let Err(error) = lower(mode, program) {
            lower(Mode { function_only: true, ..mode }, program)?;
            return Err(error);
        }
        let mut frame_rules = |flow: &Flow, program: &Program| {
            if program.uses_incoming {
                incoming.argument_declared(machine, function, program)?;
            }
            match allocation.prologue() {
                given if given.is_empty() => Ok(()),
                given => prologue::check(machine, program, flow.reachable(), given),
            }
        };
        if flow.run(machine, program).is_ok() && frame_rules(flow, program).is_ok() {
            return Ok(());
        }
        lower(Mode { explain: true, ..mode }, program)?;
        flow.run(machine, program).map_err(|fault| flow.explain(machine, program, fault))?;
        frame_rules(flow, program)?;
        Err(CheckError::new(ErrorKind::UnstableFunction, Site::Function))
    }
}
