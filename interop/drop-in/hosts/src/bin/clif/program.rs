//! The functions of one file, compiled, linked and ready to call.

use anyhow::Result;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::{self, AbiParam, ExternalName, InstBuilder, UserExternalName};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::{Context, ir::MemFlagsData};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, ModuleError, default_libcall_names};
use regproof_hosts::Unsupported;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64;
use std::collections::HashMap;

/// The bytes for one argument or result.
const CELL: usize = 16;

pub struct Program {
    module: JITModule,
    /// By function: what calls it with arguments from an array, and puts the results there.
    trampolines: Vec<(FuncId, ir::Signature)>,
}

impl Program {
    pub fn new<'a>(
        isa: OwnedTargetIsa,
        functions: impl Iterator<Item = &'a ir::Function> + Clone,
    ) -> Result<Self> {
        let mut builder = JITBuilder::with_isa(isa, default_libcall_names());
        builder.symbols(library());
        #[cfg(target_arch = "x86_64")]
        builder.symbol("__cranelift_x86_pshufb", shuffle as *const u8);
        let mut module = JITModule::new(builder);
        let (mut ids, mut trampolines) = (HashMap::new(), Vec::new());
        let mut declared = Vec::new();
        for function in functions.clone() {
            let id = module.declare_anonymous_function(&function.signature)?;
            ids.insert(function.name.to_string(), id);
            declared.push(id);
        }
        let mut context = Context::new();
        let mut define = |module: &mut JITModule, id, function| {
            context.clear();
            context.func = function;
            module.define_function(id, &mut context).map_err(|error| match error {
                ModuleError::Compilation(error) => crate::classify(error),
                error => error.into(),
            })
        };
        for (function, id) in functions.zip(declared) {
            define(&mut module, id, link(function.clone(), &ids)?)?;
            let caller = trampoline(&mut module, id, &function.signature);
            let caller_id = module.declare_anonymous_function(&caller.signature)?;
            define(&mut module, caller_id, caller)?;
            trampolines.push((caller_id, function.signature.clone()));
        }
        module.finalize_definitions()?;
        Ok(Self { module, trampolines })
    }

    /// Calls the function at this position in the file.
    #[expect(unsafe_code, reason = "runs native code")]
    pub fn call(&self, function: usize, arguments: &[DataValue]) -> Vec<DataValue> {
        let (trampoline, ir::Signature { params, returns, .. }) = &self.trampolines[function];
        let mut cells = vec![[0; CELL]; params.len().max(returns.len())];
        arguments.iter().zip(&mut cells).for_each(|(value, cell)| value.write_to_slice_ne(cell));
        let code = self.module.get_finalized_function(*trampoline);
        // SAFETY: `code` is a trampoline, which has this signature and stays within `cells`. What
        // it calls is the test, and a crash there ends only the process of this file.
        unsafe {
            let code = std::mem::transmute::<*const u8, extern "C" fn(*mut u8)>(code);
            code(cells.as_mut_ptr().cast());
        }
        let read = |(result, cell): (&AbiParam, &[u8; CELL])| {
            DataValue::read_from_slice_ne(cell, result.value_type)
        };
        returns.iter().zip(&cells).map(read).collect()
    }
}

/// Makes the names that `function` calls those of the module.
fn link(mut function: ir::Function, ids: &HashMap<String, FuncId>) -> Result<ir::Function> {
    let mut targets = Vec::new();
    for (callee, data) in &function.dfg.ext_funcs {
        if !matches!(data.name, ExternalName::LibCall(_)) {
            let name = data.name.display(Some(&function.params)).to_string();
            let id = ids.get(&name).ok_or_else(|| Unsupported(format!("it calls {name}")))?;
            targets.push((callee, UserExternalName::new(0, id.as_u32())));
        }
    }
    for (callee, name) in targets {
        let name = function.declare_imported_user_function(name);
        function.dfg.ext_funcs[callee].name = ExternalName::user(name);
    }
    Ok(function)
}

fn trampoline(module: &mut JITModule, callee: FuncId, signature: &ir::Signature) -> ir::Function {
    let (mut function, pointer) = (ir::Function::new(), module.isa().pointer_type());
    function.signature = module.make_signature();
    function.signature.params.push(AbiParam::new(pointer));
    let callee = module.declare_func_in_func(callee, &mut function);
    let block = function.dfg.make_block();
    let cells = function.dfg.append_block_param(block, pointer);
    let mut at = FuncCursor::new(&mut function);
    at.insert_block(block);
    let (flags, offsets) = (MemFlagsData::new(), || (0..).step_by(CELL));
    let load =
        |(param, offset): (&AbiParam, i32)| at.ins().load(param.value_type, flags, cells, offset);
    let arguments: Vec<_> = signature.params.iter().zip(offsets()).map(load).collect();
    let call = at.ins().call(callee, &arguments);
    for (result, offset) in at.func.dfg.inst_results(call).to_vec().into_iter().zip(offsets()) {
        at.ins().store(flags, result, cells, offset);
    }
    at.ins().return_(&[]);
    function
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
