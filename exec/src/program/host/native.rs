//! Calling emitted code, and serving its calls to the runtime.

use super::on_own_stack;
use crate::native::Executable;
use crate::program::emit::{FILE, PUSHED, STOPS, Site, TO_CALLER, whole};
use crate::program::heap::POISON;
use crate::program::interpret::interpret;
use crate::program::runtime::{Root, Runtime, Tier};
use crate::program::{CELLS_BYTES, Cell, Code, Datum, Error, Limits, Outcome, Stop};
use crate::x64::{Place, Source, X64Reg};
use regproof_lir::isa::{Kind, Op, evaluate};
use regproof_lir::{Policy, RegKind};
use std::{array, ffi::c_void, mem, ptr};

/// The status of code that was stopped by the runtime, which has kept the reason.
const STOPPED: u32 = u32::MAX;
/// No policy names more incoming or outgoing arguments than this.
const ARGUMENT_AREA: usize = (1 << 16) + 16;

/// A program's code, ready to be called.
///
/// ```
/// use regproof_exec::program::{Code, Datum, Limits, Native, Program};
/// let source = "
/// function square for x64 {
/// b0:
///   v0:i64 = entry
///   v1:i64 = mul v0, v0
///   return v1
/// }";
/// let unit = &regproof_lir::text::parse(source)?.functions[0];
/// let allocated = regproof_core::allocate(&unit.machine, &unit.body, &Default::default())?;
///
/// let program = Program::new(&unit.machine, [&unit.body])?;
/// let mut native = Native::new(Code::emit(&program, &[&allocated.allocation])?)?;
/// // SAFETY: `allocate` has checked the allocation.
/// let outcome = unsafe { native.call("square", &[Datum::I64(12)], &Limits::default())? };
/// assert_eq!(outcome.result, Ok(Some(Datum::I64(144))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Native<'p> {
    code: Code<'p>,
    executable: Executable,
    saved: Vec<X64Reg>,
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
        Ok(Self { code, executable, saved })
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
        let largest = self.code.frames.iter().map(|frame| frame.size as usize).max().unwrap_or(0);
        on_own_stack(limits, largest + ARGUMENT_AREA, || {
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
        let Native { code, executable, saved } = self.0;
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

fn bits_of(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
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
    *stop = Stack { native: running.0, dump }.serve(runtime).err();
    running.lend_counters(runtime);
    if stop.is_some() { STOPPED } else { 0 }
}

/// The native frames that have called the runtime, and their registers. Every address that its
/// methods form lies in the dump or in those frames, which is what makes their accesses sound.
struct Stack<'a> {
    native: &'a Native<'a>,
    dump: *mut u8,
}

impl<'a> Stack<'a> {
    fn serve(&self, runtime: &mut Runtime) -> Result<(), Stop> {
        if !self.dump.addr().is_multiple_of(16) {
            return Err(Stop::Corrupt("the stack is not aligned at a call"));
        }
        let site = self.caller(self.top())?.ok_or(Stop::Corrupt("the host called the runtime"))?;
        let step = &runtime.program.routines[site.function].steps[site.step];
        let input =
            |at: usize| site.inputs.get(at).map_or(0, |&(kind, from)| self.read(kind, from));
        let roots = &|| self.roots(site);
        let bits = match (step.inst.op, step.callee, site.inputs.first()) {
            (_, Some(resume), _) if site.is_bailout => {
                runtime.counts.bailouts += 1;
                let state: Vec<_> = (0..site.inputs.len()).map(input).collect();
                runtime.suspend(&roots()?, |runtime| interpret(runtime, resume, &state))?
            }
            (Op::New, ..) => runtime.new_object(input(0) as u64, roots)?.into(),
            (Op::Clone, _, Some(&(_, Source::Place(temp)))) => {
                runtime.clone_object(word(self.address(temp)), roots)?.into()
            }
            (Op::Print, _, Some(&(kind, _))) => runtime.print(kind, input(0)).map(|()| 0)?,
            (Op::Frem, _, Some(&(kind, _))) => evaluate::remainder(kind, input(0), input(1)),
            (Op::Pow, ..) => evaluate::power(input(0) as u64, input(1) as u64).into(),
            _ => runtime.safepoint(0, roots).map(|()| 0)?,
        };
        let poison = u128::from(POISON) << 64 | u128::from(POISON);
        site.destroyed.iter().for_each(|&reg| self.write(reg, reg.size(), poison));
        if let Some((kind, reg)) = site.output {
            self.write(reg, kind.size(), bits);
        }
        Ok(())
    }

    /// `rsp` before the call to the runtime.
    fn top(&self) -> *mut u8 {
        self.dump.wrapping_add(TO_CALLER as usize)
    }

    fn address(&self, place: Place) -> *mut u8 {
        match place {
            Place::Reg(reg) => self.dump.wrapping_add(reg.bytes().start as usize),
            Place::Stack(offset) => self.top().wrapping_offset(offset as isize),
        }
    }

    fn read(&self, kind: Kind, source: Source) -> u128 {
        match source {
            Source::Immediate(bits) => bits & kind.mask(),
            Source::Place(place) => {
                // SAFETY: see `Stack`.
                bits_of(unsafe {
                    &*ptr::slice_from_raw_parts(self.address(place), kind.size().into())
                })
            }
        }
    }

    fn write(&self, reg: X64Reg, size: u16, bits: u128) {
        // SAFETY: see `Stack`. No size is more than the register's.
        unsafe { self.address(Place::Reg(reg)).copy_from(bits.to_le_bytes().as_ptr(), size.into()) }
    }

    /// The site of the call that was made with `rsp` at `top`, unless the host made it.
    fn caller(&self, top: *mut u8) -> Result<Option<&'a Site>, Stop> {
        let Native { code, executable, .. } = self.native;
        let address = word(top.wrapping_sub(PUSHED as usize)).get() as usize;
        let offset = address.wrapping_sub(executable.address(0).addr());
        if offset == code.host_return {
            return Ok(None);
        }
        code.site(offset).map(Some).ok_or(Stop::Corrupt("a return address has no stack map"))
    }

    /// Walks the frames up to the host's, by their stack maps. A caller's register is wherever the
    /// nearest frame below it saved it, or else still in the dump.
    fn roots(&self, innermost: &'a Site) -> Result<Vec<Root<'a>>, Stop> {
        const WORDS: usize = FILE as usize / 8;
        let slot = |reg: X64Reg| reg.bytes().start as usize / 8;
        let mut registers: [_; WORDS] = array::from_fn(|at| self.dump.wrapping_add(8 * at));
        let (mut roots, mut top, mut next) = (Vec::new(), self.top(), Some(innermost));
        while let Some(site) = next {
            roots.extend(site.roots.iter().map(|&(kind, place)| match place {
                Place::Reg(reg) => (kind, word(registers[slot(reg)])),
                Place::Stack(offset) => (kind, word(top.wrapping_offset(offset as isize))),
            }));
            let (frame, base) =
                (&self.native.code.frames[site.function], top.wrapping_add(site.below as usize));
            for &(reg, offset) in &frame.saved {
                registers[slot(reg)] = base.wrapping_add(offset as usize);
            }
            top = base.wrapping_add((frame.size + PUSHED) as usize);
            next = self.caller(top)?;
        }
        Ok(roots)
    }
}

fn word<'a>(address: *mut u8) -> &'a std::cell::Cell<u64> {
    // SAFETY: see `Stack`. The emitter refuses a slot that is not aligned, and the frames stay
    // until the runtime returns to them.
    unsafe { &*address.cast() }
}
