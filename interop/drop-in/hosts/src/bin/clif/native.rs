//! Runs a file's functions in this process.

use crate::program::{self, CELL, Program};
use anyhow::{Result, anyhow};
use cranelift_codegen::ir;
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Flags};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, default_libcall_names};
use regproof_hosts::Unsupported;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64;

pub struct Native {
    module: JITModule,
    trampolines: Vec<FuncId>,
}

/// This processor and operating system, unless it lacks a feature that `asked` has.
pub fn host(asked: &dyn TargetIsa) -> Result<OwnedTargetIsa> {
    let host = cranelift_native::builder().map_err(|cause| anyhow!(cause))?;
    let host = host.finish(Flags::new(settings::builder()))?;
    let mut features = host.isa_flags().into_iter().zip(asked.isa_flags());
    match features.find(|(has, needs)| has.as_bool() < needs.as_bool()) {
        Some((lacked, _)) => {
            Err(Unsupported(format!("this processor lacks {}", lacked.name)).into())
        }
        None => Ok(host),
    }
}

impl Native {
    pub fn new(isa: OwnedTargetIsa, functions: &[&ir::Function]) -> Result<Self> {
        let mut builder = JITBuilder::with_isa(isa, default_libcall_names());
        builder.symbols(library());
        #[cfg(target_arch = "x86_64")]
        builder.symbol("__cranelift_x86_pshufb", shuffle as *const u8);
        let mut module = JITModule::new(builder);
        let trampolines = program::define(&mut module, functions)?;
        module.finalize_definitions()?;
        Ok(Self { module, trampolines })
    }
}

impl Program for Native {
    #[expect(unsafe_code, reason = "runs native code")]
    fn enter(&mut self, function: usize, cells: &mut [[u8; CELL]]) -> Result<()> {
        let code = self.module.get_finalized_function(self.trampolines[function]);
        // SAFETY: `code` is a trampoline, which has this signature, and `call` gives it a cell for
        // each argument and result. What it calls is the test, and a crash there ends only the
        // process of this file.
        unsafe {
            let code = std::mem::transmute::<*const u8, extern "C" fn(*mut u8)>(code);
            code(cells.as_mut_ptr().cast());
        }
        Ok(())
    }
}

/// What Cranelift calls when the processor may lack an instruction.
fn library() -> [(&'static str, *const u8); 10] {
    macro_rules! function {
        ($name:literal, $float:ident::$method:ident($($argument:ident),+)) => {{
            extern "C" fn function($($argument: $float),+) -> $float {
                $float::$method($($argument),+)
            }
            ($name, function as *const u8)
        }};
    }
    [
        function!("ceilf", f32::ceil(x)),
        function!("ceil", f64::ceil(x)),
        function!("floorf", f32::floor(x)),
        function!("floor", f64::floor(x)),
        function!("truncf", f32::trunc(x)),
        function!("trunc", f64::trunc(x)),
        function!("nearbyintf", f32::round_ties_even(x)),
        function!("nearbyint", f64::round_ties_even(x)),
        function!("fmaf", f32::mul_add(x, y, z)),
        function!("fma", f64::mul_add(x, y, z)),
    ]
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "ssse3")]
#[expect(improper_ctypes_definitions, reason = "Cranelift passes vectors in registers too")]
extern "C" fn shuffle(bytes: x86_64::__m128i, order: x86_64::__m128i) -> x86_64::__m128i {
    x86_64::_mm_shuffle_epi8(bytes, order)
}
