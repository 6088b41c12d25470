//! A compiled program, loaded and ready to run. It exports `run`, which prints a digest of its work.

use anyhow::{Context, Result};
use cpu_time::ThreadTime;
use std::path::Path;
use wasmtime::{Caller, Engine, Extern, ExternType, Linker, Module, Store, TypedFunc, Val};

const WASI: &str = "wasi_snapshot_preview1";
/// WASI's error for a descriptor that is not open. It also ends libc's search for directories.
const BAD_DESCRIPTOR: i32 = 8;

pub struct Program {
    /// It holds what the program has printed.
    store: Store<Vec<u8>>,
    run: TypedFunc<(), ()>,
    /// The bytes of its functions, without padding or trampolines.
    pub code_size: usize,
}

impl Program {
    /// Loads what `wasm compile` wrote.
    pub fn load(engine: &Engine, compiled: &Path) -> Result<Self> {
        #[expect(unsafe_code, reason = "loads native code")]
        // SAFETY: the caller has just had this version of Wasmtime write the file.
        let module = unsafe { Module::deserialize_file(engine, compiled) }?;
        let mut linker = Linker::new(engine);
        linker.allow_shadowing(true);
        for import in module.imports() {
            if let ExternType::Func(ty) = import.ty() {
                // There are no files. The rest, such as the clock, succeeds and writes nothing.
                let status = if import.name().starts_with("fd_") { BAD_DESCRIPTOR } else { 0 };
                linker.func_new(import.module(), import.name(), ty, move |_, _, results| {
                    results.fill(Val::I32(status));
                    Ok(())
                })?;
            }
        }
        linker.func_wrap(WASI, "fd_write", write)?;
        let mut store = Store::new(engine, Vec::new());
        let instance = linker.instantiate(&mut store, &module)?;
        instance.get_typed_func::<(), ()>(&mut store, "_initialize")?.call(&mut store, ())?;
        let run = instance.get_typed_func(&mut store, "run")?;
        Ok(Self { store, run, code_size: module.functions().map(|function| function.len).sum() })
    }

    /// Returns the CPU seconds of one run, and what it printed.
    pub fn run(&mut self) -> Result<(f64, String)> {
        let start = ThreadTime::now();
        let outcome = self.run.call(&mut self.store, ()).map_err(anyhow::Error::from);
        let seconds = start.elapsed().as_secs_f64();
        let printed = String::from_utf8_lossy(&std::mem::take(self.store.data_mut())).into_owned();
        outcome.with_context(|| format!("after printing {printed:?}"))?;
        Ok((seconds, printed))
    }
}

/// WASI's `fd_write`, for any descriptor: `count` pairs of an address and a length are at `pieces`.
fn write(
    mut caller: Caller<'_, Vec<u8>>,
    _descriptor: u32,
    pieces: u32,
    count: u32,
    written: u32,
) -> wasmtime::Result<i32> {
    let Some(Extern::Memory(memory)) = caller.get_export("memory") else {
        wasmtime::bail!("the program exports no memory");
    };
    let mut total = 0;
    for piece in 0..count as usize {
        let mut pair = [[0; 4]; 2];
        memory.read(
            &caller,
            pieces as usize + piece * size_of_val(&pair),
            pair.as_flattened_mut(),
        )?;
        let [address, length] = pair.map(u32::from_le_bytes);
        let mut bytes = vec![0; length as usize];
        memory.read(&caller, address as usize, &mut bytes)?;
        caller.data_mut().extend(bytes);
        total += length;
    }
    memory.write(&mut caller, written as usize, &u32::to_le_bytes(total))?;
    Ok(0)
}
