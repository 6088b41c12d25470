//! The allocator's side of the protocol `json-lines`.

use crate::{FaultKind, Subject};
use regproof_json as json;
use std::io::{self, BufRead, Write};

/// Answers the functions on standard input until it ends, as a command for
/// `regproof fuzz --protocol json-lines` must. In a process of its own, an allocator can be tested
/// for stack overflows and aborts too.
///
/// The error is from input that is no document, or is the subject's fault. Return it from `main`,
/// and the fuzzer reports it as a crash.
pub fn serve(mut subject: impl Subject) -> io::Result<()> {
    for line in io::stdin().lock().lines() {
        for unit in json::parse(&line?).map_err(io::Error::other)?.functions {
            let (machine, body) = (&*unit.machine, &unit.body);
            let reply = match subject.allocate(machine, body) {
                Ok(answer) => answer.to_json(machine, body),
                Err(fault) if fault.kind == FaultKind::Declined => {
                    json::print_declined(&fault.diagnosis)
                }
                Err(fault) => return Err(io::Error::other(fault.diagnosis)),
            };
            let mut out = io::stdout().lock();
            out.write_all(reply.as_bytes()).and_then(|()| out.flush())?;
        }
    }
    Ok(())
}
