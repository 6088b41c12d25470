//! `regproof convert`.

use crate::diagnostic::Diagnostic;
use crate::document::Document;
use crate::session::Session;
use regproof_lir::text;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  regproof convert examples/sum.lir --to json -o sum.json
  regproof convert sum.json --to lir
  regproof convert --schema";

/// Print files in the other form: JSON, or LIR text
///
/// Every command reads both forms. Comments are dropped, and nothing is validated or checked.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Convert {
    /// LIR or JSON files, or `-` for standard input
    #[arg(required_unless_present = "schema", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The form to print
    #[arg(long, value_name = "FORM", required_unless_present = "schema")]
    to: Option<Form>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Print the JSON Schema of the JSON form
    #[arg(long, conflicts_with_all = ["files", "to"])]
    schema: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    Json,
    Lir,
}

impl Convert {
    pub fn run(self, session: &mut Session) {
        let Some(mut document) = Document::new(session, self.output.as_deref(), &self.files) else {
            return;
        };
        for path in &self.files {
            let Some(source) = session.read(path) else { continue };
            let module = text::parse(&source.text).map_err(|it| Diagnostic::syntax(&source, &it));
            match module {
                Ok(module) if module.machines.is_empty() && module.functions.is_empty() => {
                    let title = format!("{} has no machine and no function", source.name);
                    session.fail::<()>(Diagnostic::bad_input(title));
                }
                Ok(module) => {
                    document.module.machines.extend(module.machines);
                    document.module.functions.extend(module.functions);
                }
                Err(diagnostic) => _ = session.fail::<()>(diagnostic),
            }
        }
        document.finish(session, |module| match self.to {
            Some(Form::Json) => regproof_json::print(module),
            Some(Form::Lir) => regproof_json::to_lir(module),
            None => regproof_json::SCHEMA.into(),
        });
    }
}
