//! The commands, one to a module.

mod alloc;
mod check;
mod completions;
mod convert;
mod fuzz;
mod llvm;
mod opt;
mod options;
mod prove;
mod run;
mod stats;
mod view;

use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    Alloc(alloc::Alloc),
    Check(check::Check),
    Llvm(llvm::Llvm),
    Run(run::Run),
    Stats(stats::Stats),
    View(view::View),
    Fuzz(fuzz::Fuzz),
    Reduce(fuzz::Reduce),
    Prove(prove::Prove),
    Opt(opt::Opt),
    Convert(convert::Convert),
    Completions(completions::Completions),
}

impl Command {
    /// `grammar` describes the whole command line, for `completions`.
    pub fn run(self, session: &mut Session, grammar: fn() -> clap::Command) {
        match self {
            Self::Alloc(command) => command.run(session),
            Self::Check(command) => command.run(session),
            Self::Llvm(command) => command.run(session),
            Self::Run(command) => command.run(session),
            Self::Stats(command) => command.run(session),
            Self::View(command) => command.run(session),
            Self::Fuzz(command) => command.run(session),
            Self::Reduce(command) => command.run(session),
            Self::Prove(command) => command.run(session),
            Self::Opt(command) => command.run(session),
            Self::Convert(command) => command.run(session),
            Self::Completions(command) => command.run(session, grammar()),
        }
    }
}
