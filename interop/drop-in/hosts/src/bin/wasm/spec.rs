//! The specification's tests. A test is a file. When only compiling, it is one module of a file.

use anyhow::Result;
use regproof_hosts::{Suite, Unsupported, report};
use std::process::ExitCode;
use wasmtime::{Engine, Module, RegallocAlgorithm};
use wasmtime_wast::{Async, SpectestConfig, WastContext};
use wast::parser::{ParseBuffer, parse};
use wast::{Wast, WastDirective, lexer::Lexer};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    suite: Suite,
    /// Make debug information, which asks the allocator where the variables are
    #[arg(long)]
    debug_info: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let suite = &arguments.suite;
    suite.run("wast", |name, text| {
        let outcome = engine(arguments).and_then(|engine| match suite.target {
            Some(_) => compile(&engine, name, text),
            None => Ok(report(name, execute(&engine, name, text))),
        });
        outcome.unwrap_or_else(|error| report(name, Err(error)))
    })
}

fn engine(Arguments { suite, debug_info }: &Arguments) -> Result<Engine> {
    let mut config = crate::config(suite.target.as_deref())?;
    config.wasm_gc(true).wasm_function_references(true).wasm_exceptions(true);
    config.debug_info(*debug_info);
    if suite.single_pass {
        config.cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    }
    if suite.target.as_deref() == Some("riscv64") {
        crate::enable(&mut config, &["has_v", "has_zvl128b"]);
    }
    Ok(Engine::new(&config)?)
}

fn execute(engine: &Engine, name: &str, text: &str) -> Result<()> {
    let mut context = WastContext::new(engine, Async::No, |_| {});
    // The wording of a refused module's error is Wasmtime's own.
    context.ignore_error_messages(true);
    // Wasmtime fails on some of that DWARF. Without any, it describes the locals itself.
    context.generate_dwarf(false);
    context
        .register_spectest(&SpectestConfig { use_shared_memory: false, suppress_prints: true })?;
    Ok(context.run_wast(name, text.as_bytes())?)
}

fn compile(engine: &Engine, name: &str, text: &str) -> Result<bool> {
    let unsupported = |error: wast::Error| Unsupported(error.to_string());
    let mut lexer = Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer).map_err(unsupported)?;
    let mut all_well = true;
    let directives = parse::<Wast<'_>>(&buffer).map_err(unsupported)?.directives;
    for (number, directive) in directives.into_iter().enumerate() {
        if let WastDirective::Module(mut module) | WastDirective::ModuleDefinition(mut module) =
            directive
        {
            let bytes = module.encode().map_err(unsupported)?;
            let outcome = match Module::validate(engine, &bytes) {
                Ok(()) => engine.precompile_module(&bytes).map(drop).map_err(Into::into),
                Err(error) => Err(Unsupported(error.to_string()).into()),
            };
            all_well &= report(&format!("{name}:{number}"), outcome);
        }
    }
    Ok(all_well)
}
