//! Trying a case that may hang in a child process, which, unlike a thread, can be ended.

use crate::{Case, Subject};
use std::time::Duration;

/// Whether a new allocator takes longer than `limit` over `case`. `None` if there is no child.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub(super) fn hangs<S: Subject>(
    make: impl Fn() -> S,
    case: &Case,
    limit: Duration,
) -> Option<bool> {
    use regproof_exec::{Stopped, native::Child};
    use std::sync::mpsc::{self, RecvTimeoutError::Timeout};

    /// Whether the first thread is waiting for something other than a core.
    fn is_blocked() -> bool {
        let status = std::fs::read_to_string("/proc/self/status");
        status.is_ok_and(|status| status.contains("\nState:\tS"))
    }

    // The child's own limit counts CPU time, which a blocked allocator does not use.
    let job = |was_blocked: &mut [u8]| {
        std::thread::scope(|scope| {
            let (_working, done) = mpsc::channel::<()>();
            scope.spawn(move || {
                while done.recv_timeout(limit) == Err(Timeout) {
                    if is_blocked() {
                        was_blocked[0] = 1;
                        std::process::abort();
                    }
                }
            });
            _ = crate::panics::catch(|| make().allocate(&case.machine, &case.body));
        });
    };
    let mut child = Child::spawn(1, job).ok()?;
    let end = child.run(limit).ok()?;
    Some(matches!(end, Err(Stopped::TimedOut(_))) || child.memory()[0] == 1)
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
pub(super) fn hangs<S: Subject>(_: impl Fn() -> S, _: &Case, _: Duration) -> Option<bool> {
    None
}
