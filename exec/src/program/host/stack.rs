//! Serving native code's calls to the runtime: reading its operands, and finding its roots.

use crate::native::Executable;
use crate::program::emit::{FILE, PUSHED, Site, TO_CALLER};
use crate::program::heap::POISON;
use crate::program::interpret::interpret;
use crate::program::runtime::{Root, Runtime};
use crate::program::{Code, Stop};
use crate::x64::{Place, Source, X64Reg};
use regproof_lir::isa::{Kind, Op, evaluate};
use std::{array, ptr};

/// The native frames that have called the runtime, and their registers. Every address that its
/// methods form lies in the dump or in those frames, which is what makes their accesses sound.
pub(super) struct Stack<'a> {
    pub code: &'a Code<'a>,
    pub executable: &'a Executable,
    pub dump: *mut u8,
}

impl<'a> Stack<'a> {
    pub fn serve(&self, runtime: &mut Runtime) -> Result<(), Stop> {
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
        let Self { code, executable, .. } = *self;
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
                (&self.code.frames[site.function], top.wrapping_add(site.below as usize));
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

pub(super) fn bits_of(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}
