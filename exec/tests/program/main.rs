//! Executable functions, on every executor that this build has.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod examples;
mod faults;
mod idioms;
mod opcodes;
mod runtime;

use regproof_exec::program::{Code, Comparison, Datum, Error, Executor, Limits, Program, compare};
use regproof_lir::text::{self, Unit};
use regproof_lir::{Allocation, Machine};

/// The functions of a file, each with the allocation that the file gives, or else with ours.
struct File {
    units: Vec<Unit>,
    allocations: Vec<Allocation>,
    program: Program,
}

impl File {
    fn new(source: &str) -> Self {
        Self::try_new(source).unwrap_or_else(|error| panic!("{error}\n{source}"))
    }

    fn try_new(source: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let units = text::parse(source)?.functions;
        let program = Program::new(&units[0].machine, units.iter().map(|unit| &unit.body))?;
        let allocations = units.iter().map(|unit| match &unit.allocation {
            Some(allocation) => Ok(allocation.clone()),
            None => regproof_core::allocate(&unit.machine, &unit.body, &Default::default())
                .map(|allocated| allocated.allocation),
        });
        let allocations = allocations.collect::<Result<_, _>>()?;
        Ok(Self { units, allocations, program })
    }

    fn check(&self) -> Result<(), regproof_checker::CheckError> {
        let mut pairs = self.units.iter().zip(&self.allocations);
        pairs.try_for_each(|(unit, it)| regproof_checker::check(&unit.machine, &unit.body, it))
    }

    fn allocations(&self) -> Vec<&Allocation> {
        self.allocations.iter().collect()
    }

    fn code(&self) -> Code<'_> {
        Code::emit(&self.program, &self.allocations()).unwrap()
    }

    fn compare(&self, arguments: &[Datum], limits: &Limits) -> Result<Comparison, Error> {
        compare(&self.program, &self.allocations(), "main", arguments, limits, Executor::ALL)
    }

    /// Runs `main`, on which the checker and all the executors must agree.
    #[track_caller]
    fn agreed(&self, arguments: &[Datum], limits: &Limits) -> Comparison {
        self.check().unwrap();
        let comparison = self.compare(arguments, limits).unwrap();
        assert!(comparison.ok(), "{:?}\n{}", comparison.runs, self.print());
        assert_eq!(comparison.runs[0].executor, Executor::Native);
        let last = comparison.runs.last().unwrap().executor;
        assert_eq!(last == Executor::Cranelift, cfg!(feature = "cranelift"));
        comparison
    }

    fn print(&self) -> String {
        let mut out = String::new();
        text::print_machine(&mut out, &self.units[0].machine);
        for (unit, allocation) in self.units.iter().zip(&self.allocations) {
            text::print_function(&mut out, &unit.machine, &unit.body, Some(allocation));
        }
        out
    }
}

/// A machine called `x64` with the built-in one's types, and these lines for its registers.
fn machine(general: &str, xmm: &str) -> String {
    let mut builtin = String::new();
    text::print_machine(&mut builtin, &Machine::builtin("x64").unwrap());
    let types: Vec<_> = builtin.lines().filter(|line| line.trim().starts_with("type ")).collect();
    let types = types.join("\n");
    format!(
        "machine x64 {{\nclass int size 8\n{general}\nwidths 4\n\
         class float size 16\n{xmm}\nwidths 4 8\n{types}\n}}\n"
    )
}
