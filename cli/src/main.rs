//! The `regproof` command.
//!
//! A command reads each file through a [`session::Session`], which hands the functions to threads
//! as [`job::Job`]s and reports what they find in the order of the file.

mod commands;
mod diagnostic;
mod document;
mod explain;
mod job;
mod json;
mod listing;
mod output;
mod programs;
mod session;
mod signals;
mod source;
mod trace;
mod words;

use clap::{CommandFactory, Parser};
use session::{Session, Settings};
use std::process::ExitCode;

const AFTER_HELP: &str = "\
Examples:
  regproof run examples/sum.lir              allocate, check and execute
  regproof alloc in.lir -o out.lir           write the allocated functions
  regproof check out.lir --original in.lir   judge any allocator's output

Exit status:
  0  all is well
  1  an allocation is wrong, or executing it shows a difference
  2  bad input or usage, or work that was left undone";

/// Allocates registers, checks anyone's allocation, and runs it
#[derive(Parser)]
#[command(name = "regproof", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    settings: Settings,
}

fn main() -> ExitCode {
    let Arguments { command, settings } = Arguments::parse();
    let mut session = Session::new(settings);
    command.run(&mut session, Arguments::command);
    ExitCode::from(session.finish() as u8)
}
