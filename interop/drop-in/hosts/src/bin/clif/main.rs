//! Runs Cranelift's `test run` files on this processor or under qemu, or only compiles them.
//!
//! A test is one `run` line under one of its file's `target` lines. When only compiling, it is one
//! function under one of them.

mod emulated;
mod native;
mod program;

use anyhow::{Result, anyhow};
use clap::Parser;
use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable, Flags, Value};
use cranelift_codegen::{Context, ir};
use cranelift_reader::{IsaSpec, ParseOptions, TestFile, parse_run_command, parse_test};
use emulated::Emulator;
use native::Native;
use program::{Program, classify};
use regproof_hosts::{Suite, Unsupported, report};
use std::process::ExitCode;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    suite: Suite,
    /// Use only the last of a file's `target` lines that fit
    #[arg(long)]
    one_variant: bool,
    /// Run the code for `--target` under qemu-user
    #[arg(long, requires = "target")]
    emulate: bool,
}

/// What is done with the code.
#[derive(Clone, Copy)]
enum Mode {
    Compile,
    Native,
    Emulated(&'static Emulator),
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let mode = match &arguments.suite.target {
        Some(target) if arguments.emulate => Mode::Emulated(Emulator::named(target)?),
        Some(_) => Mode::Compile,
        None => Mode::Native,
    };
    arguments.suite.run("clif", |name, text| {
        test_file(&arguments, mode, name, text).unwrap_or_else(|error| report(name, Err(error)))
    })
}

fn test_file(arguments: &Arguments, mode: Mode, name: &str, text: &str) -> Result<bool> {
    let suite = &arguments.suite;
    let file = parse_test(text, ParseOptions::default()).map_err(|e| Unsupported(e.to_string()))?;
    let IsaSpec::Some(isas) = &file.isa_spec else { return Ok(true) };
    let wanted = suite.target.as_deref().unwrap_or(std::env::consts::ARCH);
    let fits = |isa: &OwnedTargetIsa| isa.triple().architecture.to_string().starts_with(wanted);
    let mut variants: Vec<_> = isas.iter().filter(|isa| fits(isa)).enumerate().collect();
    if arguments.one_variant {
        variants.drain(..variants.len().saturating_sub(1));
    }
    let functions: Vec<_> = file.functions.iter().map(|(function, _)| function).collect();
    let mut all_well = true;
    for (variant, isa) in variants {
        let name = format!("{name}#{variant}");
        let outcome = configure(&**isa, mode, suite.single_pass).and_then(|isa| match mode {
            Mode::Compile => Ok(compile(&name, &file, &*isa)),
            _ if file.commands.iter().all(|command| command.command != "run") => Ok(true),
            Mode::Native => Ok(run(&name, &file, Native::new(isa, &functions)?)),
            Mode::Emulated(emulator) => Ok(run(&name, &file, emulator.load(isa, &functions)?)),
        });
        all_well &= outcome.unwrap_or_else(|error| report(&name, Err(error)));
    }
    Ok(all_well)
}

/// The file's target, with the suite's allocator. Code that is to run is made for what runs it.
fn configure(asked: &dyn TargetIsa, mode: Mode, single_pass: bool) -> Result<OwnedTargetIsa> {
    let mut flags = settings::builder();
    copy(asked.flags().iter(), &mut flags)?;
    if single_pass {
        flags.set("regalloc_algorithm", "single_pass")?;
    }
    let mut builder = match mode {
        Mode::Compile => isa::lookup(asked.triple().clone())?,
        Mode::Native => isa::lookup(native::host(asked)?.triple().clone())?,
        Mode::Emulated(_) => {
            isa::lookup_by_name(&format!("{}-unknown-linux-gnu", asked.triple().architecture))?
        }
    };
    let lacks = if let Mode::Emulated(emulator) = mode { emulator.lacks } else { &[] };
    copy(asked.isa_flags().into_iter().filter(|flag| !lacks.contains(&flag.name)), &mut builder)?;
    Ok(builder.finish(Flags::new(flags))?)
}

fn copy(values: impl IntoIterator<Item = Value>, to: &mut impl Configurable) -> Result<()> {
    Ok(values.into_iter().try_for_each(|value| to.set(value.name, &value.value_string()))?)
}

fn compile(name: &str, file: &TestFile<'_>, isa: &dyn TargetIsa) -> bool {
    let mut context = Context::new();
    let mut compile = |function: &ir::Function| {
        context.clear();
        context.func = function.clone();
        let compiled = context.compile(isa, &mut Default::default());
        compiled.map(drop).map_err(|error| classify(error.inner))
    };
    file.functions.iter().fold(true, |all_well, (function, details)| {
        report(&format!("{name}:{}", details.location.line_number), compile(function)) && all_well
    })
}

fn run(name: &str, file: &TestFile<'_>, mut program: impl Program) -> bool {
    let mut all_well = true;
    for (position, (function, details)) in file.functions.iter().enumerate() {
        for (number, comment) in details.comments.iter().enumerate() {
            let Some(command) = parse_run_command(comment.text, &function.signature).transpose()
            else {
                continue;
            };
            let outcome = command.map_err(|e| Unsupported(e.to_string()).into()).and_then(|run| {
                let call = |_: &str, arguments: &_| {
                    let results = program.call(position, &function.signature, arguments);
                    results.map_err(|error| format!("{error:#}"))
                };
                run.run(call).map_err(|cause| anyhow!(cause))
            });
            all_well &=
                report(&format!("{name}:{}.{number}", details.location.line_number), outcome);
        }
    }
    all_well
}
