//! Running a line in `sh`, in a process group of its own.

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};

pub fn shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]).process_group(0);
    command
}

/// Whether `status` is the shell's way to say that it cannot execute the program, or find it.
pub fn was_not_started(_line: &str, status: ExitStatus) -> bool {
    matches!(status.code(), Some(126 | 127))
}

/// This does not reap the process, so no other can take its number before `end_group`.
pub fn has_ended(child: &mut Child) -> io::Result<bool> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Ok(waitid(WaitId::Pid(Pid::from_child(child)), options)?.is_some())
}

pub fn end_group(child: &mut Child) {
    // Either fails only if there is nothing left to end.
    _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    _ = child.kill();
}
