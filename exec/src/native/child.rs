//! A forked process that does a job on request, so that a crash or a hang ends only that process.
#![allow(unsafe_code, reason = "the standard library cannot fork, or set timers and signals")]

use super::Pages;
use crate::Stopped;
use std::io::{self, PipeWriter, Read, Write};
use std::os::{fd::AsRawFd, unix::net::UnixStream};
use std::{mem, panic, ptr, time::Duration};

/// A job that is blocked uses no CPU time, so it is ended after this many times its limit on the
/// clock. The margin is what keeps a loaded machine from causing failures.
const WALL_FACTOR: u32 = 100;
const MIN_WALL_LIMIT: Duration = Duration::from_secs(60);
const PANIC_STATUS: i32 = 101;
const LAST_SIGNAL: i32 = 64;
/// A terminal or a supervisor sends these to the whole process group. They are no crash of the
/// job, and the child ends with its parent anyway.
const PARENTS_SIGNALS: [i32; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGTSTP];
/// The descriptor that the child keeps its socket on.
const SOCKET: i32 = 0;
/// The descriptor that the child keeps its end of the lifeline on.
const LIFELINE: i32 = 1;

/// A child process, and the memory that it shares with this one. Dropping it ends the process,
/// and so does the death of this one, even by `SIGKILL` and in the middle of a job.
///
/// The child is a copy of the calling thread alone, so its job must take no lock that another
/// thread could hold: no printing, and no use of a heap that is not safe across `fork` (the C
/// library's is). It has no open file but standard error, and no signal handlers.
#[derive(Debug)]
pub struct Child {
    /// `None` once the process has been waited for.
    pid: Option<libc::pid_t>,
    socket: UnixStream,
    /// A pipe that is never written. The kernel sends the child `SIGIO`, which ends it, when this
    /// end closes. `PR_SET_PDEATHSIG` would not do: it fires when the forking *thread* ends.
    _lifeline: PipeWriter,
    memory: Pages,
}

impl Child {
    /// Forks a process that runs `job` on at least `shared_bytes` of shared, zeroed memory at each
    /// [`run`](Self::run). Whatever else `job` reads is as it was at this call, and whatever else
    /// it writes stays in the child.
    pub fn spawn(shared_bytes: usize, job: impl FnMut(&mut [u8])) -> io::Result<Self> {
        let mut memory = Pages::shared(shared_bytes)?;
        let (socket, theirs) = UnixStream::pair()?;
        let (watched, lifeline) = io::pipe()?;
        // SAFETY: the child makes only system calls and runs `job`, and never returns from here.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                isolate(theirs.as_raw_fd(), watched.as_raw_fd());
                let serve = panic::AssertUnwindSafe(|| serve(&mut memory, job));
                let status = panic::catch_unwind(serve).map_or(PANIC_STATUS, |()| 0);
                // SAFETY: this ends the process without running the parent's exit handlers.
                unsafe { libc::_exit(status) }
            }
            pid => Ok(Self { pid: Some(pid), socket, _lifeline: lifeline, memory }),
        }
    }

    /// The shared memory. It starts on a page, and keeps its contents when the child stops.
    pub fn memory(&mut self) -> &mut [u8] {
        &mut self.memory
    }

    /// Runs the job once, for at most `limit` of CPU time, and waits for it.
    ///
    /// The outer error is the operating system's. After either error, the child is gone.
    pub fn run(&mut self, limit: Duration) -> io::Result<Result<(), Stopped>> {
        let micros = u64::try_from(limit.as_micros()).unwrap_or(u64::MAX).max(1);
        let request = self.socket.write_all(&micros.to_le_bytes());
        if request.and_then(|()| self.socket.read_exact(&mut [0])).is_ok() {
            return Ok(Ok(()));
        }
        let status = self.end()?;
        Ok(Err(match libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status)) {
            Some(libc::SIGPROF | libc::SIGALRM) => Stopped::TimedOut(limit),
            Some(signal) => Stopped::Crashed(signal),
            None => Stopped::Exited(libc::WEXITSTATUS(status)),
        }))
    }

    /// Ends the process and returns its status. One that is already dying keeps its own status.
    fn end(&mut self) -> io::Result<i32> {
        let pid = self.pid.take().ok_or_else(|| io::Error::other("the child has stopped"))?;
        let mut status = 0;
        loop {
            // SAFETY: `status` is writable. The process is killed only when `waitpid` has just
            // shown that the number is still this child's.
            let waited = unsafe {
                match libc::waitpid(pid, &mut status, libc::WNOHANG) {
                    0 => {
                        libc::kill(pid, libc::SIGKILL);
                        libc::waitpid(pid, &mut status, 0)
                    }
                    waited => waited,
                }
            };
            let error = io::Error::last_os_error();
            if waited == pid {
                return Ok(status);
            } else if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // An error means that the process is gone already.
        let _ = self.end();
    }
}

/// Sheds what the child inherited. A pipe left open here would keep its reader waiting, and a
/// handler would run on the generated code's stack.
fn isolate(socket: i32, lifeline: i32) {
    // SAFETY: these calls take plain numbers and initialized locals, and change only this process,
    // which never again uses the Rust objects that own the closed descriptors.
    unsafe {
        for signal in 1..=LAST_SIGNAL {
            let action =
                if PARENTS_SIGNALS.contains(&signal) { libc::SIG_IGN } else { libc::SIG_DFL };
            libc::signal(signal, action);
        }
        let mut none = mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::dup2(socket, SOCKET);
        // This comes before the child closes its own copy of the writing end, so the signal is
        // sent even if the parent is dead already.
        libc::dup2(lifeline, LIFELINE);
        libc::fcntl(LIFELINE, libc::F_SETOWN, libc::getpid());
        libc::fcntl(LIFELINE, libc::F_SETFL, libc::O_ASYNC);
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) != 0 {
            for descriptor in 3..libc::getdtablesize() {
                libc::close(descriptor);
            }
        }
    }
}

/// Does the job at each request, until the parent closes the socket or dies.
fn serve(memory: &mut Pages, mut job: impl FnMut(&mut [u8])) {
    let mut request = [0; 8];
    // SAFETY: the buffer is as long as the call is told.
    while unsafe { libc::recv(SOCKET, request.as_mut_ptr().cast(), 8, libc::MSG_WAITALL) } == 8 {
        let limit = Duration::from_micros(u64::from_le_bytes(request));
        set_timer(libc::ITIMER_PROF, limit);
        set_timer(libc::ITIMER_REAL, limit.saturating_mul(WALL_FACTOR).max(MIN_WALL_LIMIT));
        job(memory);
        set_timer(libc::ITIMER_PROF, Duration::ZERO);
        set_timer(libc::ITIMER_REAL, Duration::ZERO);
        // SAFETY: the buffer is longer than the call is told.
        unsafe { libc::write(SOCKET, request.as_ptr().cast(), 1) };
    }
}

/// Has the kernel end this process after `time` on `clock`, or never if `time` is zero.
fn set_timer(clock: i32, time: Duration) {
    let it_value = libc::timeval {
        tv_sec: time.as_secs().min(i32::MAX as u64) as _,
        tv_usec: time.subsec_micros().into(),
    };
    let timer = libc::itimerval { it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 }, it_value };
    // SAFETY: `timer` is initialized, and the old value is not asked for.
    unsafe { libc::syscall(libc::SYS_setitimer, clock, &timer, ptr::null_mut::<u8>()) };
}
