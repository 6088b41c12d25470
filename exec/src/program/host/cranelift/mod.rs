//! The third executor: the program as CLIF, compiled by `cranelift-codegen`.
//!
//! It shares the runtime with the other two, and nothing with our emitter: no allocation, encoder,
//! frame or convention. A function takes the [`Context`] and a buffer, which has its arguments in
//! 16 bytes each and gets its result, and returns whether the run has stopped. Traced values live
//! in a chain of records on the stack, where the collector finds them. A failed guard calls the
//! compiled form of its function.

mod function;
mod operation;

use super::on_own_stack;
use crate::native::Executable;
use crate::program::runtime::{Root, Runtime};
use crate::program::{Datum, Error, Limits, Outcome, Program, Stop, Trap};
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::settings::{self, Configurable};
use regproof_lir::isa::{Kind, Op, evaluate};
use std::{cell::Cell, fmt::Display, mem, slice};

/// Constants follow their function's code, and are aligned relative to its start.
const FUNCTION_ALIGN: usize = 64;
/// What Cranelift's frame size leaves out: the return address and the frame pointer.
const LINKAGE_BYTES: usize = 16;

/// What compiled code can stop with by itself.
const STOPS: [Stop; 8] = [
    Stop::OutOfFuel,
    Stop::Trap(Trap::StackOverflow),
    Stop::Trap(Trap::Guard),
    Stop::Trap(Trap::Null),
    Stop::Trap(Trap::OutOfBounds),
    Stop::Trap(Trap::Overflow),
    Stop::Trap(Trap::DivideByZero),
    Stop::Trap(Trap::Explicit),
];

#[repr(C)]
struct Context<'a, 'p> {
    fuel: u64,
    depth: u64,
    memory: *mut u8,
    /// The address of each function's code.
    functions: *const *const u8,
    /// The record of the innermost function.
    record: *const Record,
    /// The position in [`STOPS`] of what the code stopped with, unless `stop` is set.
    status: u64,
    stop: Option<Stop>,
    runtime: &'a mut Runtime<'p>,
}

/// The head of a call's traced values, which follow it in the order of the function's list.
#[repr(C)]
struct Record {
    caller: *const Record,
    function: usize,
}

/// A program compiled by Cranelift.
pub struct Cranelift<'p> {
    program: &'p Program,
    /// Keeps mapped the code that `functions` point into.
    _executable: Executable,
    functions: Vec<*const u8>,
    largest_frame: usize,
}

fn refused(why: impl Display) -> Error {
    Error::Usage(format!("Cranelift cannot compile the program: {why}"))
}

impl<'p> Cranelift<'p> {
    /// Compiles `program`, for SSE2 and without optimization.
    pub fn compile(program: &'p Program) -> Result<Self, Error> {
        let mut flags = settings::builder();
        flags.set("enable_verifier", "true").map_err(refused)?;
        let isa = cranelift_codegen::isa::lookup_by_name("x86_64-unknown-linux-gnu");
        let isa = isa.map_err(refused)?.finish(settings::Flags::new(flags)).map_err(refused)?;
        let (mut bytes, mut starts, mut largest_frame) = (Vec::new(), Vec::new(), 0);
        let mut context = cranelift_codegen::Context::new();
        for function in 0..program.routines.len() {
            context.clear();
            context.func = function::translate(program, function);
            let code = context.compile(&*isa, &mut ControlPlane::default());
            let buffer = &code.map_err(|error| refused(format!("{:?}", error.inner)))?.buffer;
            let layout = buffer.frame_layout().filter(|_| buffer.relocs().is_empty());
            let layout = layout.ok_or_else(|| refused("its code does not stand alone"))?;
            largest_frame = largest_frame.max(layout.frame_to_fp_offset as usize + LINKAGE_BYTES);
            bytes.resize(bytes.len().next_multiple_of(FUNCTION_ALIGN), 0);
            starts.push(bytes.len());
            bytes.extend(buffer.data());
        }
        let executable = Executable::new(&bytes)?;
        let functions = starts.into_iter().map(|start| executable.address(start)).collect();
        Ok(Self { program, _executable: executable, functions, largest_frame })
    }

    /// Calls the function called `function`, on a new memory and heap.
    pub fn call(
        &self,
        function: &str,
        arguments: &[Datum],
        limits: &Limits,
    ) -> Result<Outcome, Error> {
        on_own_stack(limits, self.largest_frame, || {
            Runtime::run(self.program, function, arguments, limits, |runtime, function, bits| {
                self.enter(runtime, function, bits)
            })
        })?
    }

    fn enter(
        &self,
        runtime: &mut Runtime,
        function: usize,
        arguments: &[u128],
    ) -> Result<u128, Stop> {
        let mut buffer = [arguments, &[0]].concat();
        let mut context = Context {
            fuel: runtime.fuel,
            depth: runtime.depth,
            memory: runtime.memory.as_mut_ptr(),
            functions: self.functions.as_ptr(),
            record: std::ptr::null(),
            status: 0,
            stop: None,
            runtime,
        };
        // SAFETY: the code has this signature. It comes from a valid program, whose every access
        // to memory and objects is checked, so only a fault of Cranelift's could do harm.
        let stopped = unsafe {
            let code: extern "sysv64" fn(*mut Context, *mut u128) -> u64 =
                mem::transmute(self.functions[function]);
            code(&raw mut context, buffer.as_mut_ptr())
        };
        context.runtime.fuel = context.fuel;
        if stopped != 0 {
            return Err(context.stop.unwrap_or(STOPS[context.status as usize]));
        }
        Ok(buffer[0])
    }
}

/// Carries out instruction `step` of the innermost function on the inputs in `buffer`, and puts
/// its output there. Returns whether the run has stopped.
unsafe extern "sysv64" fn serve(context: &mut Context, buffer: &mut [u128; 2], step: usize) -> u64 {
    let (runtime, record) = (&mut *context.runtime, context.record);
    let program = runtime.program;
    // SAFETY: each function links its record in before anything else, and out as it returns.
    let inst = &program.routines[unsafe { (*record).function }].steps[step].inst;
    let kind = inst.inputs.first().map_or(Kind::I64, |input| input.kind());
    let [a, b] = buffer.map(|bits| bits & kind.mask());
    let temp = Cell::new(if inst.op == Op::Clone { a as u64 } else { 0 });
    // SAFETY: as above.
    let roots = &|| Ok([unsafe { roots(program, record) }, vec![(Kind::Ref, &temp)]].concat());
    (runtime.fuel, runtime.depth) = (context.fuel, context.depth);
    let result = match inst.op {
        Op::New => runtime.new_object(a as u64, roots).map(u128::from),
        Op::Clone => runtime.clone_object(&temp, roots).map(u128::from),
        Op::Print => runtime.print(kind, a).map(|()| 0),
        Op::Frem => Ok(evaluate::remainder(kind, a, b)),
        Op::Pow => Ok(evaluate::power(a as u64, b as u64).into()),
        _ => runtime.safepoint(0, roots).map(|()| 0),
    };
    (context.fuel, context.stop, buffer[0]) = (runtime.fuel, result.err(), result.unwrap_or(0));
    result.is_err().into()
}

/// # Safety
/// `record` starts a chain of records whose functions have not returned, and will not during `'a`.
unsafe fn roots<'a>(program: &Program, mut record: *const Record) -> Vec<Root<'a>> {
    let mut roots = Vec::new();
    // SAFETY: a record is followed by a word for each traced value of its function.
    unsafe {
        while let Some(head) = record.as_ref() {
            let traced = &program.routines[head.function].traced;
            let words = slice::from_raw_parts(record.add(1).cast::<Cell<u64>>(), traced.len());
            roots.extend(traced.iter().map(|&(_, kind)| kind).zip(words));
            record = head.caller;
        }
    }
    roots
}
