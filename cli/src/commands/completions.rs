//! `regproof completions`.

use crate::session::Session;
use clap_complete::Shell;

const EXAMPLES: &str = "\
Examples:
  source <(regproof completions bash)
  regproof completions zsh > ~/.zfunc/_regproof
  regproof completions fish > ~/.config/fish/completions/regproof.fish";

/// Print the script that completes these commands in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, session: &mut Session, mut grammar: clap::Command) {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut grammar, "regproof", &mut script);
        session.print(&[String::from_utf8_lossy(&script)]);
    }
}
