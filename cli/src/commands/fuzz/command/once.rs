//! A command that is run for each case.
//!
//! Its input and output are files, so it cannot block on a pipe, and nothing that it leaves running
//! can keep this process waiting.

use super::process::{Deadline, End, Outcome, last_errors, tail};
use super::shell::shell;
use std::io::{self, Seek, Write};
use tempfile::tempfile;

pub fn ask(line: &str, question: &str, deadline: &Deadline<'_>) -> io::Result<Outcome> {
    let (mut input, output, errors) = (tempfile()?, tempfile()?, tempfile()?);
    input.write_all(question.as_bytes())?;
    input.rewind()?;
    let mut child =
        shell(line).stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn()?;
    let end = deadline.await_exit(&mut child, &[&output, &errors])?;
    let is_whole = matches!(end, End::Exited(_));
    let output = if is_whole { tail(&output, deadline.most_bytes)? } else { String::new() };
    Ok(Outcome { end, output, errors: last_errors(&errors)? })
}
