//! The library that the LLVM plugin loads for `regproof llvm --allocate`. `docs/llvm-allocator.md` is the guide.
//!
//! The plugin describes a function as a `Request`. `function` presents that as LIR, `core` allocates it,
//! `edits` turns the result into an `Answer`, and the plugin applies that. None of this is trusted:
//! the [`Inspector`] judges what LLVM ends up with.

mod debug;
mod edits;
mod exports;
mod function;
mod machine;
mod messages;

use edits::Edits;
use function::{Described, Tables};
use machine::Machines;
use messages::{Answer, Request};
use regproof_core::{Algorithm, Allocator, Options};
use regproof_llvm::Inspector;

/// With this the code is about as large as greedy's. With less it executes hardly fewer instructions.
const SIZE_WEIGHT: f32 = 0.5;

/// What one code generator keeps from one function to the next.
#[derive(Default)]
struct Session {
    algorithm: Algorithm,
    machines: Machines,
    tables: Tables,
    allocator: Allocator,
    edits: Edits,
    /// Why the latest function has no answer.
    refusal: String,
    inspector: Inspector,
}

impl Session {
    fn allocate(&mut self, request: &Request) -> Result<Answer, String> {
        let machine = self.machines.get(request).map_err(|error| error.to_string())?;
        self.tables.build(request, machine);
        let function = Described { request, tables: &self.tables };
        // LLVM's live intervals are in SSA form, and its own opcodes have constraints that can be met.
        let options = Options::new().algorithm(self.algorithm).validate(request.needs_validation);
        let options = options.coalesce(true).size_weight(SIZE_WEIGHT);
        // The inspector checks all but the second return of `setjmp`, which MIR does not show.
        let options = options.check(request.insts.iter().any(|it| it.returns_twice));
        let allocated = self.allocator.allocate(&machine.machine, &function, &options);
        let allocation = &allocated.map_err(|error| error.to_string())?.allocation;
        self.edits.build(function, allocation)?;
        Ok(self.edits.answer())
    }
}
