//! x86-64 code for a program and its allocations, with the tables that its runtime reads.
//!
//! This only produces bytes, so it works on any host. It does what the allocation says, right or
//! wrong, and refuses only what it cannot encode or the runtime could not follow.

mod frame;
mod function;
mod listing;
mod lower;
mod moves;
mod operand;
mod stubs;
mod symbol;

pub use lower::{Exits, lower};
pub use stubs::{CELLS_BYTES, Cell};

pub(super) use frame::Frame;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub(super) use {
    frame::{PUSHED, whole},
    stubs::{FILE, STOPS, TO_CALLER},
};

use super::{Error, Program};
use crate::x64::{self, Asm, RegMap, Source, X64Reg};
use function::{Emitter, Output};
use regproof_lir::isa::{Kind, Op};
use regproof_lir::{Allocation, Inst, Machine, Place, Rest, Safepoint};
use std::{collections::HashMap, ops::Range};
use stubs::Stubs;

const MAX_FRAME: u32 = 1 << 28;

/// A call in native code. Its places count from `rsp` before the call.
#[derive(Default)]
pub(super) struct Site {
    pub returns_to: usize,
    pub function: usize,
    pub step: usize,
    /// How far `rsp` is below the frame's base.
    pub below: i32,
    /// The stack map.
    pub roots: Vec<(Kind, x64::Place)>,
    /// Whether a guard has failed. The inputs are then its snapshot, and the output is the
    /// function's result.
    pub is_bailout: bool,
    /// What the runtime reads. For `clone`, that is the temp.
    pub inputs: Vec<(Kind, Source)>,
    pub output: Option<(Kind, X64Reg)>,
    /// The registers that the runtime need not keep, and so poisons.
    pub destroyed: Vec<X64Reg>,
}

/// What the code from some offset on is for.
#[derive(Clone, Copy)]
enum Line {
    Block(usize),
    Step(usize),
    Moves,
    Bailout(usize),
}

/// The machine code of a program.
pub struct Code<'p> {
    pub(super) program: &'p Program,
    pub(super) map: RegMap,
    /// They start with the stub that the host calls.
    pub(super) bytes: Vec<u8>,
    pub(super) host_return: usize,
    /// The offset of each entry, by function and block.
    pub(super) entries: HashMap<(usize, usize), usize>,
    pub(super) frames: Vec<Frame>,
    /// In order of their offsets.
    pub(super) sites: Vec<Site>,
    extents: Vec<Range<usize>>,
    lines: Vec<(usize, Line)>,
    symbols: Vec<(usize, String)>,
}

impl<'p> Code<'p> {
    /// Emits `program`, given an allocation for each of its functions, in order.
    pub fn emit(program: &'p Program, allocations: &[&Allocation]) -> Result<Self, Error> {
        let (machine, functions) = (&program.machine, program.routines.len());
        if allocations.len() != functions {
            let given = allocations.len();
            return Err(Error::Usage(format!(
                "there are {functions} functions, but {given} allocations"
            )));
        }
        let map = RegMap::new(machine).map_err(|why| {
            Error::Usage(format!("machine `{}` is not x86-64: {why}", machine.name()))
        })?;
        writes_fit(machine)?;
        let has_pointers = program.routines.iter().any(|routine| !routine.traced.is_empty());
        let mut asm = Asm::new();
        let stubs = Stubs::emit(&mut asm);
        let starts = (0..functions).map(|_| asm.label()).collect();
        let (entries, sites, lines) = Default::default();
        let mut out = Output { machine, map: &map, asm, stubs, starts, entries, sites, lines };
        let (mut frames, mut extents) = (Vec::new(), Vec::new());
        for (function, allocation) in allocations.iter().enumerate() {
            let start = out.asm.offset();
            let frame = emit_function(&mut out, program, function, allocation);
            let frame =
                frame.map_err(|(place, message)| Error::Malformed { function, place, message })?;
            if frame.has_own_saves {
                needs_no_unwinding(program, function, has_pointers)?;
            }
            frames.push(frame);
            extents.push(start..out.asm.offset());
        }
        let Output {
            asm, stubs: Stubs { host_return, symbols, .. }, entries, sites, lines, ..
        } = out;
        let bytes = asm.finish().map_err(Error::Usage)?;
        Ok(Self {
            program,
            map,
            bytes,
            host_return,
            entries,
            frames,
            sites,
            extents,
            lines,
            symbols,
        })
    }

    /// All the bytes, and which of them are the function at this position. For the proofs.
    pub fn bytes_of(&self, function: usize) -> (&[u8], Range<usize>) {
        (&self.bytes, self.extents[function].clone())
    }

    /// The site of the call that returns to this offset.
    pub(super) fn site(&self, returns_to: usize) -> Option<&Site> {
        Some(
            &self.sites
                [self.sites.binary_search_by_key(&returns_to, |site| site.returns_to).ok()?],
        )
    }
}

/// The code clears the rest of each register that it writes, unless that has only 1 or 2 bytes.
fn writes_fit(machine: &Machine) -> Result<(), Error> {
    let is_cleared = |class, size| size >= 4 || size < machine.class_size(class);
    match machine.rests().find(|&(class, size, rest)| rest == Rest::Kept && is_cleared(class, size))
    {
        None => Ok(()),
        Some((class, size, _)) => Err(Error::Usage(format!(
            "class `{}` of machine `{}` says `keeps {size}`, which executable instructions do not",
            machine.class_name(class),
            machine.name()
        ))),
    }
}

/// The runtime finds the caller's registers only where a prologue has put them. It needs them after
/// a bailout, and at a collection if they may be pointers.
fn needs_no_unwinding(program: &Program, function: usize, has_pointers: bool) -> Result<(), Error> {
    for (at, step) in (0..).zip(&program.routines[function].steps) {
        let who = match step.inst.op {
            op if op != Op::Call && step.callee.is_some() => "a bailout",
            op if op.spec().safepoint != Safepoint::No && has_pointers => "the collector",
            _ => continue,
        };
        let message = format!(
            "{who} needs the caller's registers here, and the runtime finds only those in \
             `saved(...)`: list there each `saved` register that the function writes"
        );
        return Err(Error::Invalid { function, place: Place::Inst(Inst::new(at)), message });
    }
    Ok(())
}

fn emit_function(
    out: &mut Output,
    program: &Program,
    function: usize,
    allocation: &Allocation,
) -> function::Emitted<Frame> {
    if allocation.frame_size() > MAX_FRAME {
        return Err((Place::Function, format!("a native frame has at most {MAX_FRAME} bytes")));
    }
    let routine = &program.routines[function];
    let frame = Frame::new(out.machine, out.map, routine, allocation);
    let constants = routine.steps.iter().map(|step| &step.inst).filter(|inst| inst.op == Op::Const);
    let constants =
        constants.map(|inst| (inst.outputs[0].value, (inst.outputs[0].kind, inst.constant)));
    let (constants, bailouts) = (constants.collect(), Vec::new());
    Emitter {
        out,
        function,
        routine,
        allocation,
        frame: &frame,
        constants,
        below: 0,
        area: 0,
        bailouts,
    }
    .run()?;
    Ok(frame)
}
