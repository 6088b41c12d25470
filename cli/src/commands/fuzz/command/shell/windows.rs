//! Running a line in `cmd`.

use std::io;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

/// The `ERRORLEVEL` after a command that `cmd` does not know.
const UNKNOWN_COMMAND: i32 = 9009;
/// Keeps the console's Ctrl-C from the allocator, whose death would be taken for a crash.
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

pub fn shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    // With `/S`, cmd takes off exactly the outer quotes, and leaves those of the line alone. A
    // bare `exit` passes on the ERRORLEVEL, where cmd would otherwise exit with 1 for any command
    // that it does not know. `/D` skips the user's AutoRun commands, which could print.
    command.args(["/D", "/S", "/C"]).raw_arg(format!("\"{line} & exit\""));
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    command
}

/// Whether `cmd` could not find the program. For one in a folder that does not exist, it has no
/// status that a program could not have too.
pub fn was_not_started(line: &str, status: ExitStatus) -> bool {
    let program = match line.trim_start().strip_prefix('"') {
        Some(rest) => rest.split('"').next(),
        None => line.split_whitespace().next(),
    };
    let folder =
        program.filter(|it| !it.contains(['%', '('])).and_then(|it| Path::new(it).parent());
    let is_absent = folder.is_some_and(|it| !it.as_os_str().is_empty() && !it.is_dir());
    status.code() == Some(UNKNOWN_COMMAND) || !status.success() && is_absent
}

pub fn has_ended(child: &mut Child) -> io::Result<bool> {
    Ok(child.try_wait()?.is_some())
}

pub fn end_group(child: &mut Child) {
    if matches!(child.try_wait(), Ok(None)) {
        _ = Command::new("taskkill").args(["/F", "/T", "/PID", &child.id().to_string()]).output();
        _ = child.kill();
    }
}
