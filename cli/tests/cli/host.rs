//! Native execution on a host that is less than kind: it kills the command, or denies it pages.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use crate::bench::{Bench, is_gone, wait_for};
use crate::{command, regproof};
use std::fs;
use std::io::Write;

/// The children of all the threads of a process.
fn children(pid: u32) -> Vec<String> {
    let is_child = |entry: &fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("status"));
        status.is_ok_and(|status| status.contains(&format!("\nPPid:\t{pid}\n")))
    };
    let processes = fs::read_dir("/proc").unwrap().flatten().filter(is_child);
    processes.map(|entry| entry.file_name().into_string().unwrap()).collect()
}

/// The interpreter returns at once. The native code branches on the wrong register, into a loop
/// that takes minutes to run out of fuel.
fn runaway() -> String {
    let divisions = String::from_iter((2..3000).map(|n| format!("v{n}:i64 = div v1, v1\n")));
    let source = format!(
        "function main for x64 {{\nb0:\nv0:i64, v1:i64 = entry\nbranch v0 -> b1, b2\n\
         b1:\n{divisions}jump -> b1\nb2:\nreturn\n}}"
    );
    let right = regproof(&["alloc", "-"], source).exits(0).stdout;
    assert!(right.contains("branch v0(any)@rdi"));
    right.replace("branch v0(any)@rdi", "branch v0(any)@rsi")
}

#[test]
fn the_child_that_runs_native_code_dies_with_the_command() {
    for signal in ["TERM", "KILL"] {
        let arguments = ["run", "-", "--args", "0,1", "--heap-words", "33554432"];
        let mut run = command(&arguments).spawn().unwrap();
        run.stdin.take().unwrap().write_all(runaway().as_bytes()).unwrap();
        wait_for(|| !children(run.id()).is_empty());
        let child = children(run.id()).remove(0);
        let state = || fs::read_to_string(format!("/proc/{child}/stat")).unwrap();
        let user_ticks = || state().split(' ').nth(13).unwrap().parse::<u32>().unwrap();
        wait_for(|| user_ticks() > 1);
        Bench::new().shell(&format!("kill -{signal} {}", run.id())).exits(0);
        run.wait().unwrap();
        wait_for(|| is_gone(&child));
    }
}

/// Runs its arguments under a seccomp filter that fails `mprotect` with `PROT_EXEC`, as systemd's
/// `MemoryDenyWriteExecute` does.
const DENY: &str = r#"
import ctypes, os, struct, sys
LOAD, IF_EQUAL, IF_SET, RETURN = 0x20, 0x15, 0x45, 0x06
MPROTECT, THIRD_ARGUMENT, PROT_EXEC, EPERM, ALLOW = 10, 32, 4, 0x50001, 0x7FFF0000
steps = [(LOAD, 0, 0, 0), (IF_EQUAL, 0, 3, MPROTECT), (LOAD, 0, 0, THIRD_ARGUMENT),
         (IF_SET, 0, 1, PROT_EXEC), (RETURN, 0, 0, EPERM), (RETURN, 0, 0, ALLOW)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl, NO_NEW_PRIVS, SECCOMP, FILTER = ctypes.CDLL(None).prctl, 38, 22, 2
assert prctl(NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert prctl(SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"#;

#[test]
fn where_executable_pages_are_denied_functions_are_interpreted() {
    const WHY: &str = "the host denies executable pages";
    let bench = Bench::new();
    fs::write(bench.file("deny.py"), DENY).unwrap();
    let examples = crate::root().join("examples");
    let denied = |line: &str| {
        let line = line.replace("examples", &format!("'{}'", examples.display()));
        bench.shell(&format!("python3 deny.py regproof {line}"))
    };
    let text = denied("run examples/sum.lir examples/sieve.lir").exits(0).stdout;
    assert!(text.contains(&format!("not native: {WHY}")), "{text}");
    assert!(
        text.contains(&format!("= 1229\n  only interpreted, and not compared: {WHY}")),
        "{text}"
    );
    let object = &denied("run examples/sieve.lir --json").exits(0).objects()[0];
    assert!(object["interpreted_because"] == WHY && object["call"]["interpreted_because"] == WHY);
    denied("run examples/wrong/clobbered.lir --no-check").exits(1);
    denied("fuzz --cases 20").exits(0);
    assert!(!regproof(&["run", "examples/sieve.lir"], "").exits(0).stdout.contains(WHY));
}
