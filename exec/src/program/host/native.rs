//! Calling emitted code.

use super::on_own_stack;
use super::stack::{Stack, bits_of};
use crate::native::Executable;
use crate::program::emit::{FILE, STOPS, whole};
use crate::program::heap::POISON;
use crate::program::interpret::interpret;
use crate::program::runtime::{Runtime, Tier};
use crate::program::{CELLS_BYTES, Cell, Code, Datum, Error, Limits, Outcome, Stop};
use crate::x64::X64Reg;
use regproof_lir::{Policy, RegKind};
use std::{ffi::c_void, mem};

/// The status of code that was stopped by the runtime, which has kept the reason.
const STOPPED: u32 = u32::MAX;
/// No policy names more incoming or outgoing arguments than this.
const ARGUMENT_AREA: usize = (1 << 16) + 16;

/// A program's code, ready to be called.
pub struct Native<'p> {
    code: Code<'p>,
    executable: Executable,
    saved: Vec<X64Reg>,
    largest_frame: usize,
}

/// Native code that is running, for as long as it is borrowed. It alone touches the cells.
struct Running<'a>(&'a Native<'a>);

/// One call from the host into native code.
struct Activation<'a, 'p> {
    running: &'a Running<'a>,
    runtime: &'a mut Runtime<'p>,
    stop: Option<Stop>,
}

impl<'p> Native<'p> {
    /// Puts `code` on executable pages.
    pub fn new(code: Code<'p>) -> Result<Self, Error> {
        let executable = Executable::after_data(CELLS_BYTES, &code.bytes)?;
        let saved = whole(&code.map, code.program.machine.regs_of_kind(RegKind::Saved));
        let largest_frame = code.frames.iter().map(|frame| frame.size as usize).max().unwrap_or(0);
        Ok(Self { code, executable, saved, largest_frame })
    }

    /// Calls the function called `function`, on a new memory and heap.
    ///
    /// # Safety
    /// The allocations that the code was emitted from must be correct, as the checker can confirm.
    /// [`compare`](crate::program::compare) runs any others, in a child process.
    pub unsafe fn call(
        &mut self,
        function: &str,
        arguments: &[Datum],
        limits: &Limits,
    ) -> Result<Outcome, Error> {
        self.run(function, arguments, limits, false)
    }

    /// The same, but starts in the interpreter, which enters native code at a hot OSR entry.
    ///
    /// # Safety
    /// As for [`call`](Self::call).
    pub unsafe fn call_through_osr(
        &mut self,
        function: &str,
        arguments: &[Datum],
        limits: &Limits,
    ) -> Result<Outcome, Error> {
        self.run(function, arguments, limits, true)
    }

    fn run(
        &self,
        name: &str,
        arguments: &[Datum],
        limits: &Limits,
        interpreted: bool,
    ) -> Result<Outcome, Error> {
        let running = Running(self);
        on_own_stack(limits, self.largest_frame + ARGUMENT_AREA, || {
            Runtime::run(self.code.program, name, arguments, limits, |runtime, function, bits| {
                runtime.tier = Some(&running);
                if interpreted {
                    interpret(runtime, function, bits)
                } else {
                    running.enter(runtime, function, 0, bits)
                }
            })
        })?
    }
}

impl Tier for Running<'_> {
    fn enter(
        &self,
        runtime: &mut Runtime,
        function: usize,
        entry: usize,
        arguments: &[u128],
    ) -> Result<u128, Stop> {
        let Native { code, executable, saved, .. } = self.0;
        let before = self.registers_and_stack(function, entry, arguments);
        let mut after = before.clone();
        self.set(Cell::Memory, runtime.memory.as_mut_ptr().expose_provenance() as u64);
        self.set(Cell::Handler, (handle as *const ()).expose_provenance() as u64);
        self.set(Cell::Target, executable.address(code.entries[&(function, entry)]).addr() as u64);
        self.lend_counters(runtime);
        let mut activation = Activation { running: self, runtime, stop: None };
        let outer = self.get(Cell::Context);
        self.set(Cell::Context, (&raw mut activation).expose_provenance() as u64);
        // SAFETY: the code starts with a stub of this signature, and the cells are set. The caller
        // of `call` vouches for the allocations.
        let status = unsafe {
            let enter: extern "sysv64" fn(*mut u8, usize) -> u32 =
                mem::transmute(executable.address(0));
            enter(after.as_mut_ptr(), after.len())
        };
        self.set(Cell::Context, outer);
        self.take_counters(activation.runtime);
        if status != 0 {
            let own = STOPS.get(status as usize - 1).copied();
            return Err(activation.stop.or(own).unwrap_or(Stop::Corrupt("the status is unknown")));
        }
        let result = code.program.routines[function].result;
        let result =
            result.and_then(|(kind, reg)| Some((kind, code.map.get(reg)?.bytes().start as usize)));
        let mut kept = saved.iter().map(|reg| reg.bytes().start as usize..reg.bytes().end as usize);
        if kept.any(|at| {
            before[at.clone()] != after[at.clone()]
                && result.is_none_or(|(_, start)| start != at.start)
        }) {
            return Err(Stop::Corrupt("a saved register was not restored"));
        }
        Ok(result.map_or(0, |(kind, at)| bits_of(&after[at..][..kind.size().into()])))
    }
}

impl Running<'_> {
    fn cell(&self, cell: Cell) -> *mut u64 {
        self.0
            .executable
            .data()
            .wrapping_offset(cell.offset() as isize + CELLS_BYTES as isize)
            .cast()
    }

    fn get(&self, cell: Cell) -> u64 {
        // SAFETY: the cells are aligned, mapped and writable, and only this thread uses them.
        unsafe { self.cell(cell).read() }
    }

    fn set(&self, cell: Cell, bits: u64) {
        // SAFETY: as in `get`.
        unsafe { self.cell(cell).write(bits) }
    }

    fn lend_counters(&self, runtime: &Runtime) {
        self.set(Cell::Fuel, runtime.fuel);
        self.set(Cell::Depth, runtime.depth);
    }

    /// A counter that has run out has wrapped around.
    fn take_counters(&self, runtime: &mut Runtime) {
        runtime.fuel = Some(self.get(Cell::Fuel)).filter(|&fuel| fuel <= runtime.fuel).unwrap_or(0);
        runtime.depth = self.get(Cell::Depth);
    }

    /// What the entry stub starts a call with. Every byte but the arguments' own is junk, and
    /// differs from register to register.
    fn registers_and_stack(&self, function: usize, entry: usize, arguments: &[u128]) -> Vec<u8> {
        let code = &self.0.code;
        let parameters = code.program.routines[function].parameters(entry);
        let offsets = parameters.iter().map(|term| match term.operand.policy() {
            Policy::Fixed(reg) => code.map.get(reg).map_or(0, |reg| reg.bytes().start as usize),
            Policy::Arg(offset) => FILE as usize + usize::from(offset),
            policy => unreachable!("no parameter has the policy {policy:?}"),
        });
        let bytes = offsets.clone().map(|offset| offset + 1).fold(FILE as usize, usize::max);
        let words = 0..bytes.next_multiple_of(16) as u64 / 8;
        let mut buffer: Vec<u8> =
            words.flat_map(|word| (POISON ^ word << 4).to_le_bytes()).collect();
        for ((offset, term), bits) in offsets.zip(parameters).zip(arguments) {
            let size = term.kind.size().into();
            buffer[offset..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        buffer
    }
}

/// What the runtime stub calls, with [`Cell::Context`] and its dump of the registers.
unsafe extern "sysv64" fn handle(context: *mut c_void, dump: *mut u8) -> u32 {
    // SAFETY: the context is the innermost activation, which waits in `enter` and is not in use.
    let Activation { running, runtime, stop } = unsafe { &mut *context.cast::<Activation>() };
    running.take_counters(runtime);
    let Native { code, executable, .. } = running.0;
    *stop = Stack { code, executable, dump }.serve(runtime).err();
    running.lend_counters(runtime);
    if stop.is_some() { STOPPED } else { 0 }
}
