//! Runs Cranelift's `test run` files on this processor, or compiles them for another.
//!
//! A test is one `run` line under one of its file's `target` lines. When only compiling, it is one
//! function under one of them.

mod program;

use anyhow::{Result, anyhow};
use clap::Parser;
use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable, Flags, Value};
use cranelift_codegen::{CodegenError, Context, ir};
use cranelift_reader::{IsaSpec, ParseOptions, TestFile, parse_run_command, parse_test};
use program::Program;
use regproof_hosts::{Suite, Unsupported, report};
use std::process::ExitCode;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    suite: Suite,
    /// Use only the last of a file's `target` lines that fit
    #[arg(long)]
    one_variant: bool,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    arguments.suite.run("clif", |name, text| {
        test_file(&arguments, name, text).unwrap_or_else(|error| report(name, Err(error)))
    })
}

fn test_file(arguments: &Arguments, name: &str, text: &str) -> Result<bool> {
    let suite = &arguments.suite;
    let file = parse_test(text, ParseOptions::default()).map_err(|e| Unsupported(e.to_string()))?;
    let IsaSpec::Some(isas) = &file.isa_spec else { return Ok(true) };
    let wanted = suite.target.as_deref().unwrap_or(std::env::consts::ARCH);
    let fits = |isa: &OwnedTargetIsa| isa.triple().architecture.to_string().starts_with(wanted);
    let mut variants: Vec<_> = isas.iter().filter(|isa| fits(isa)).enumerate().collect();
    if arguments.one_variant {
        variants.drain(..variants.len().saturating_sub(1));
    }
    let mut all_well = true;
    for (variant, isa) in variants {
        let name = format!("{name}#{variant}");
        let outcome = configure(&**isa, suite).and_then(|isa| match suite.target {
            Some(_) => Ok(compile(&name, &file, &*isa)),
            None => run(&name, &file, isa),
        });
        all_well &= outcome.unwrap_or_else(|error| report(&name, Err(error)));
    }
    Ok(all_well)
}

/// The file's target, with the suite's allocator. To run, it is made this operating system's.
fn configure(asked: &dyn TargetIsa, suite: &Suite) -> Result<OwnedTargetIsa> {
    let mut flags = settings::builder();
    copy(asked.flags().iter(), &mut flags)?;
    if suite.single_pass {
        flags.set("regalloc_algorithm", "single_pass")?;
    }
    let mut triple = asked.triple().clone();
    if suite.target.is_none() {
        let host = cranelift_native::builder().map_err(|cause| anyhow!(cause))?;
        let host = host.finish(Flags::new(settings::builder()))?;
        let features = host.isa_flags().into_iter().zip(asked.isa_flags());
        let mut lacking = features.filter(|(has, needs)| has.as_bool() < needs.as_bool());
        if let Some((feature, _)) = lacking.next() {
            return Err(Unsupported(format!("this processor lacks {}", feature.name)).into());
        }
        triple = host.triple().clone();
    }
    let mut builder = isa::lookup(triple)?;
    copy(asked.isa_flags(), &mut builder)?;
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

/// Cranelift refuses a function with these errors before it allocates.
fn classify(error: CodegenError) -> anyhow::Error {
    match error {
        CodegenError::Unsupported(_) | CodegenError::Verifier(_) => {
            Unsupported(error.to_string()).into()
        }
        _ => error.into(),
    }
}

fn run(name: &str, file: &TestFile<'_>, isa: OwnedTargetIsa) -> Result<bool> {
    if !file.commands.iter().any(|command| command.command == "run") {
        return Ok(true);
    }
    let program = Program::new(isa, file.functions.iter().map(|(function, _)| function))?;
    let mut all_well = true;
    for (position, (function, details)) in file.functions.iter().enumerate() {
        for (number, comment) in details.comments.iter().enumerate() {
            let Some(command) = parse_run_command(comment.text, &function.signature).transpose()
            else {
                continue;
            };
            let outcome = command.map_err(|e| Unsupported(e.to_string()).into()).and_then(|run| {
                let call = |_: &str, arguments: &_| Ok(program.call(position, arguments));
                run.run(call).map_err(|cause| anyhow!(cause))
            });
            all_well &=
                report(&format!("{name}:{}.{number}", details.location.line_number), outcome);
        }
    }
    Ok(all_well)
}
