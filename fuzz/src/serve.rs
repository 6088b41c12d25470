//! The allocator's side of the protocol `json-lines`.

use crate::{FaultKind, Subject};
use regproof_json as json;
use std::io::{self, BufRead, Write};

/// Answers the functions on standard input until it ends, as a command for
/// `regproof fuzz --protocol json-lines` must. In a process of its own, an allocator can be tested
/// for stack overflows and aborts too.
///
/// On Unix, all that the process prints from then on goes to standard error, so that it cannot be
/// taken for an answer.
///
/// The error is from input that is no document, or is the subject's fault. Return it from `main`,
/// and the fuzzer reports it as a crash.
pub fn serve(mut subject: impl Subject) -> io::Result<()> {
    let mut out = take_standard_output()?;
    for line in io::stdin().lock().lines() {
        let unfit =
            |error| io::Error::other(format!("this needs `--protocol json-lines`: {error}"));
        for unit in json::parse(&line?).map_err(unfit)?.functions {
            let (machine, body) = (&*unit.machine, &unit.body);
            let reply = match subject.allocate(machine, body) {
                Ok(answer) => answer.to_json(machine, body),
                Err(fault) if fault.kind == FaultKind::Declined => {
                    json::print_declined(&fault.diagnosis)
                }
                Err(fault) => return Err(io::Error::other(fault.diagnosis)),
            };
            out.write_all(reply.as_bytes()).and_then(|()| out.flush())?;
        }
    }
    Ok(())
}

#[cfg(unix)]
fn take_standard_output() -> io::Result<impl Write> {
    let answers = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(std::fs::File::from(answers))
}

#[cfg(not(unix))]
fn take_standard_output() -> io::Result<impl Write> {
    Ok(io::stdout())
}
