//! Runs a file's functions under qemu-user. Cranelift runs here, and only its output is emulated.
//!
//! The functions are linked with a driver of a few instructions, from `drivers/`. In a loop, that
//! reads a message from standard input, calls a trampoline on it, and writes it back. A message's
//! first cell has the function's position, and the others are the trampoline's.

use crate::program::{self, CELL, Program};
use anyhow::{Context, Result, bail, ensure};
use cranelift_codegen::ir::{self, Endianness, ExternalName};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_module::{DataDescription, Linkage, Module, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use regproof_hosts::Unsupported;
use std::fs;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

/// The bytes of a message. A pipe delivers this many at once, so the driver reads only once.
const MESSAGE: usize = 4096;
const POINTER: usize = 8;
/// Wrong code can loop for ever, or crash: this limits its seconds, and leaves no core file.
const LIMITS: [&str; 2] = ["--cpu=20", "--core=0"];

pub struct Emulator {
    architecture: &'static str,
    /// What qemu's `-cpu` gets.
    processor: &'static str,
    /// Cranelift's features that Debian 12's qemu 7.2 does not have. Tests are compiled without.
    pub lacks: &'static [&'static str],
    driver: &'static str,
}

const EMULATORS: [Emulator; 3] = [
    Emulator {
        architecture: "aarch64",
        processor: "max,pauth-impdef=on",
        lacks: &[],
        driver: include_str!("drivers/aarch64.s"),
    },
    Emulator {
        architecture: "riscv64",
        processor: "rv64,v=true,vlen=256,vext_spec=v1.0,zbkb=true,Zfh=true",
        lacks: &["has_zcb", "has_zfa", "has_zicond", "has_zvbb", "has_zvfh"],
        driver: include_str!("drivers/riscv64.s"),
    },
    Emulator {
        architecture: "s390x",
        processor: "max",
        lacks: &["has_mie4", "has_vxrs_ext3"],
        driver: include_str!("drivers/s390x.s"),
    },
];

impl Emulator {
    pub fn named(architecture: &str) -> Result<&'static Self> {
        let found = EMULATORS.iter().find(|known| known.architecture == architecture);
        found.with_context(|| format!("there is no driver for {architecture}"))
    }

    /// Compiles and links `functions`.
    pub fn load(
        &'static self,
        isa: OwnedTargetIsa,
        functions: &[&ir::Function],
    ) -> Result<Emulated> {
        let mut callees = functions.iter().flat_map(|function| function.dfg.ext_funcs.values());
        if callees.any(|callee| matches!(callee.name, ExternalName::LibCall(_))) {
            return Err(Unsupported("it calls the C library".into()).into());
        }
        let (folder, endianness) = (TempDir::new()?, isa.endianness());
        fs::write(folder.path().join("test.o"), object(isa, functions)?)?;
        fs::write(folder.path().join("driver.s"), self.driver)?;
        let size = format!("--defsym=MESSAGE={MESSAGE}");
        for (tool, arguments) in [
            ("as", [&size, "driver.s", "-o", "driver.o"]),
            ("ld", ["driver.o", "test.o", "-o", "test"]),
        ] {
            let tool = format!("{}-linux-gnu-{tool}", self.architecture);
            let output = Command::new(&tool).args(arguments).current_dir(&folder).output();
            let output = output.with_context(|| format!("cannot start {tool}"))?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        Ok(Emulated { emulator: self, folder, endianness, process: None })
    }
}

/// An object file with the functions, and with the array `trampolines` for the driver.
fn object(isa: OwnedTargetIsa, functions: &[&ir::Function]) -> Result<Vec<u8>> {
    let mut module = ObjectModule::new(ObjectBuilder::new(isa, "test", default_libcall_names())?);
    let mut table = DataDescription::new();
    table.define(vec![0; functions.len() * POINTER].into());
    table.set_align(POINTER as u64);
    for (position, id) in program::define(&mut module, functions)?.into_iter().enumerate() {
        let trampoline = module.declare_func_in_data(id, &mut table);
        table.write_function_addr((position * POINTER) as u32, trampoline);
    }
    let id = module.declare_data("trampolines", Linkage::Export, true, false)?;
    module.define_data(id, &table)?;
    Ok(module.finish().emit()?)
}

pub struct Emulated {
    emulator: &'static Emulator,
    folder: TempDir,
    endianness: Endianness,
    /// Started by the first call, and again after a crash.
    process: Option<Child>,
}

impl Emulated {
    fn start(&self) -> Result<Child> {
        let Emulator { architecture, processor, .. } = self.emulator;
        let mut command = Command::new("prlimit");
        command.args(LIMITS).arg(format!("qemu-{architecture}")).args(["-cpu", processor]);
        command.arg(self.folder.path().join("test")).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.spawn().context("cannot start prlimit")
    }
}

impl Program for Emulated {
    fn enter(&mut self, function: usize, cells: &mut [[u8; CELL]]) -> Result<()> {
        let (mut message, cells) = ([0; MESSAGE], cells.as_flattened_mut());
        ensure!(CELL + cells.len() <= MESSAGE, "a message cannot hold so many values");
        message[..POINTER].copy_from_slice(&match self.endianness {
            Endianness::Little => (function as u64).to_le_bytes(),
            Endianness::Big => (function as u64).to_be_bytes(),
        });
        message[CELL..][..cells.len()].copy_from_slice(cells);

        let mut process = self.process.take().map_or_else(|| self.start(), Ok)?;
        let (input, output) = process.stdin.as_mut().zip(process.stdout.as_mut()).expect("piped");
        if input.write_all(&message).and_then(|()| output.read_exact(&mut message)).is_err() {
            bail!("the emulator ended with {}", process.wait()?);
        }
        cells.copy_from_slice(&message[CELL..][..cells.len()]);
        self.process = Some(process);
        Ok(())
    }
}

impl Drop for Emulated {
    fn drop(&mut self) {
        // Waiting closes the driver's input, at which it exits.
        _ = self.process.as_mut().map(Child::wait);
    }
}
