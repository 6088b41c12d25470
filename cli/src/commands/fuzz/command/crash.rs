//! Telling one crash from another by the end of standard error.

use regproof_fuzz::{Fault, FaultKind};
use std::process::ExitStatus;

/// A shell exits with this plus the number of the signal that ended its command.
const SIGNALLED: i32 = 128;

/// The signature is the place of a panic, an assertion or an exception, or else the last cause.
pub fn crash(status: ExitStatus, errors: &str) -> Fault {
    let mut lines: Vec<&str> = errors.lines().collect();
    // The shell adds the signal's name, such as "Aborted", which is the same for many causes.
    lines.pop_if(|last| status.code() > Some(SIGNALLED) && !last.contains(':'));
    let is_cause =
        |line: &&str| line.starts_with(char::is_alphabetic) && !line.starts_with("note:");
    let cause = lines.iter().copied().rfind(is_cause);
    let signature =
        place(&lines, cause).or(cause.map(Fault::generalize)).filter(|it| !it.is_empty());
    let diagnosis = format!("it ended with {status}\n{errors}");
    Fault::new(FaultKind::Crash, signature.unwrap_or(status.to_string()), diagnosis.trim_end())
}

fn place(lines: &[&str], cause: Option<&str>) -> Option<String> {
    let rust = lines.iter().find_map(|line| Some(line.split_once("panicked at ")?.1));
    // The message of C's `assert` has the place and the expression, and nothing that varies.
    let c = || lines.iter().copied().rfind(|it| it.contains("Assertion") && it.contains(" failed"));
    let python = || {
        let frame = lines.iter().rev().find_map(|line| line.strip_prefix("  File \""))?;
        Some(format!("{} at {}", cause?.split(':').next()?, frame.replacen('"', "", 1)))
    };
    rust.map(String::from).or_else(python).or_else(|| c().map(String::from))
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    fn signature(code: i32, errors: &str) -> String {
        super::crash(ExitStatusExt::from_raw(code << 8), errors).signature
    }

    #[test]
    fn two_assertions_are_two_findings_and_one_is_one() {
        let c = |line| {
            signature(134, &format!("ra: ra.c:{line}: run: Assertion `n > 0' failed.\nAborted"))
        };
        assert!(c(39) != c(48) && c(39).contains("ra.c:39"));
        let python = |line, key| {
            signature(
                1,
                &format!(
                    "Traceback:\n  File \"ra.py\", line {line}, in run\n    x[k]\nKeyError: {key}"
                ),
            )
        };
        assert!(python(3, "a") != python(4, "a") && python(3, "a") == python(3, "b"));
        assert_eq!(signature(139, "no register for v3\nSegmentation fault"), "no register for");
    }
}
