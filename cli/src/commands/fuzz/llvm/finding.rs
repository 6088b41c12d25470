//! Reducing a case with `llvm-reduce`, and saving it with the command that shows its fault.

use super::{Case, Run, UNCHECKED, signature_of};
use crate::commands::llvm::{explain, listing, wait};
use crate::diagnostic::Diagnostic;
use crate::json;
use crate::output::Sink;
use crate::session::Session;
use crate::words::{one_line, quoted};
use regproof_llvm::{Recorded, Verdict};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

pub struct Finding {
    signature: String,
    seed: u64,
    case: Case,
    /// After an interrupt llc is not run again, but the case is still saved.
    found: Option<(Recorded, Verdict)>,
}

impl Run<'_> {
    /// The command that checks the file whose name comes after it.
    fn replay(&self, regproof: &str, case: &Case) -> String {
        format!(
            "{regproof} -- {} {} -o /dev/null",
            quoted(&self.llc.to_string_lossy()),
            case.arguments.join(" ")
        )
    }

    pub(super) fn reduce(&self, reducer: &Path, signature: &str, seed: u64) -> io::Result<Finding> {
        let find = |case: &Case| {
            self.compile(case).ok()?.into_iter().find(|it| signature_of(&it.1) == signature)
        };
        let case = self.case(seed);
        let mark = if signature == UNCHECKED {
            "was not checked".into()
        } else {
            format!("\"signature\":\"{signature}\"")
        };
        let smaller = self
            .smallest(reducer, &case, &mark)?
            .map(|text| Case { text, arguments: case.arguments.clone() });
        let (found, case) = match smaller.and_then(|it| Some((find(&it)?, it))) {
            Some((found, smaller)) => (Some(found), smaller),
            None => (find(&case), case),
        };
        Ok(Finding { signature: signature.into(), seed, case, found })
    }

    /// The smallest IR that `llvm-reduce` finds for which the checker's JSON has `mark`.
    fn smallest(&self, reducer: &Path, case: &Case, mark: &str) -> io::Result<Option<String>> {
        let folder = tempfile::tempdir()?;
        let [input, output, test] =
            ["case.ll", "reduced.ll", "test.sh"].map(|it| folder.path().join(it));
        let regproof =
            format!("{} llvm --json --jobs 1", quoted(&std::env::current_exe()?.to_string_lossy()));
        // A smaller case may make llc loop.
        let limit = format!("ulimit -t {}", self.testing.timeout.as_secs().saturating_add(1));
        let check = format!(
            "{} \"$1\" 2>/dev/null | grep -qF {}",
            self.replay(&regproof, case),
            quoted(mark)
        );
        fs::write(&test, format!("{limit}\nLLVM_DISABLE_SYMBOLIZATION=1 {check}\n"))?;
        fs::write(&input, &case.text)?;
        let mut command = Command::new(reducer);
        command
            .args(["--test", "/bin/sh", "--test-arg"])
            .arg(test)
            .arg(input)
            .arg("-o")
            .arg(&output);
        command.env("TMPDIR", folder.path()).stdout(Stdio::null()).stderr(Stdio::null());
        wait(command.spawn()?, || self.is_interrupted())?;
        Ok(fs::read_to_string(output).ok())
    }

    pub(super) fn report(&self, session: &mut Session, finding: &Finding) -> io::Result<()> {
        let Finding { signature, seed, case, found } = finding;
        let path = self.testing.out.join(format!("{signature}-{seed}.ll"));
        let replay =
            format!("{} {}", self.replay("regproof llvm", case), quoted(&path.to_string_lossy()));
        let is_temporary =
            |line: &&str| line.starts_with("; ModuleID") || line.starts_with("source_filename");
        let lines = case.text.split_inclusive('\n').filter(|line| !is_temporary(line));
        fs::create_dir_all(&self.testing.out)?;
        Sink::new(&path)?.write(&[format!("; {}\n", one_line(&replay)), lines.collect()])?;
        let source;
        let diagnostic = match found {
            Some((function, Verdict::Wrong(fault))) => {
                source = listing(function, fault);
                explain(&source, function, fault)
            }
            Some((function, Verdict::Unchecked(cause))) => {
                Diagnostic::bad_input(format!("`{}` was not checked: {cause}", function.name))
            }
            _ if signature == UNCHECKED => Diagnostic::bad_input("a function was not checked"),
            _ => Diagnostic::wrong(format!("a wrong allocation: {signature}")),
        };
        let diagnostic = diagnostic
            .note(format!("the case is in {}", path.display()))
            .help(format!("replay it with: {replay}"));
        session.show(&diagnostic);
        session.print_json(&json::Finding {
            function: found.as_ref().map_or("", |it| &it.0.name),
            ok: false,
            kind: if signature == UNCHECKED { UNCHECKED } else { "wrong" },
            signature,
            diagnosis: &diagnostic.title,
            file: Some(path.display().to_string()),
            answer: None,
            replay: Some(&replay),
            allocator: self.llc.display().to_string(),
            seed: Some(*seed),
        });
        Ok(())
    }
}
