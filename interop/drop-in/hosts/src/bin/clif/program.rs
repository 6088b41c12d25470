//! The functions of one file, each with a trampoline through which a test calls it.

use anyhow::Result;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::{self, AbiParam, Endianness, ExternalName, InstBuilder};
use cranelift_codegen::ir::{MemFlagsData, UserExternalName};
use cranelift_codegen::{CodegenError, Context};
use cranelift_module::{FuncId, Module, ModuleError};
use regproof_hosts::Unsupported;
use std::collections::HashMap;

/// The bytes for one argument or result, which is little-endian on every target.
pub const CELL: usize = 16;

/// Compiled code that is ready to run.
pub trait Program {
    /// Runs the trampoline of the function at this position in the file. It reads the arguments
    /// from `cells`, and writes the results over them.
    fn enter(&mut self, function: usize, cells: &mut [[u8; CELL]]) -> Result<()>;

    fn call(
        &mut self,
        function: usize,
        ir::Signature { params, returns, .. }: &ir::Signature,
        arguments: &[DataValue],
    ) -> Result<Vec<DataValue>> {
        let mut cells = vec![[0; CELL]; params.len().max(returns.len())];
        arguments.iter().zip(&mut cells).for_each(|(value, cell)| value.write_to_slice_le(cell));
        self.enter(function, &mut cells)?;
        let read = |(result, cell): (&AbiParam, &[u8; CELL])| {
            DataValue::read_from_slice_le(cell, result.value_type)
        };
        Ok(returns.iter().zip(&cells).map(read).collect())
    }
}

/// Compiles `functions` into `module`, and returns their trampolines.
pub fn define(module: &mut impl Module, functions: &[&ir::Function]) -> Result<Vec<FuncId>> {
    let (mut ids, mut declared) = (HashMap::new(), Vec::new());
    for function in functions {
        let id = module.declare_anonymous_function(&function.signature)?;
        ids.insert(function.name.to_string(), id);
        declared.push(id);
    }
    let (mut context, mut trampolines) = (Context::new(), Vec::new());
    for (&function, id) in functions.iter().zip(declared) {
        let caller = trampoline(module, id, &function.signature);
        let caller_id = module.declare_anonymous_function(&caller.signature)?;
        for (id, function) in [(id, link(function.clone(), &ids)?), (caller_id, caller)] {
            context.clear();
            context.func = function;
            module.define_function(id, &mut context).map_err(|error| match error {
                ModuleError::Compilation(error) => classify(error),
                error => error.into(),
            })?;
        }
        trampolines.push(caller_id);
    }
    Ok(trampolines)
}

/// Cranelift refuses a function with these errors before it allocates.
pub fn classify(error: CodegenError) -> anyhow::Error {
    match error {
        CodegenError::Unsupported(_) | CodegenError::Verifier(_) => {
            Unsupported(error.to_string()).into()
        }
        _ => error.into(),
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

fn trampoline(module: &mut impl Module, callee: FuncId, signature: &ir::Signature) -> ir::Function {
    let (mut function, pointer) = (ir::Function::new(), module.isa().pointer_type());
    function.signature = module.make_signature();
    function.signature.params.push(AbiParam::new(pointer));
    let callee = module.declare_func_in_func(callee, &mut function);
    let block = function.dfg.make_block();
    let cells = function.dfg.append_block_param(block, pointer);
    let mut at = FuncCursor::new(&mut function);
    at.insert_block(block);
    let (flags, offsets) =
        (MemFlagsData::new().with_endianness(Endianness::Little), || (0..).step_by(CELL));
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
