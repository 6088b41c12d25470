//! Running generated code where it can do no harm: in a child process, on pages that are never
//! writable and executable at once, under a limit on CPU time.
//!
//! Everything but [`available`] and [`obstacle`] exists only on x86-64 Linux.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod child;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod memory;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use {
    child::Child,
    memory::{Executable, Pages},
};

/// Whether this process can run native code.
pub fn available() -> bool {
    obstacle().is_none()
}

/// Why this process cannot run native code, if it cannot. That takes x86-64 Linux with SSE4.1, and
/// executable pages, which SELinux, seccomp or systemd's `MemoryDenyWriteExecute` may deny.
pub fn obstacle() -> Option<&'static str> {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    if is_x86_feature_detected!("sse4.1") {
        static IS_DENIED: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
            Executable::new(&[0]).is_err_and(|it| it.kind() == std::io::ErrorKind::PermissionDenied)
        });
        return IS_DENIED.then_some("the host denies executable pages");
    }
    Some("the host is not x86-64 Linux with SSE4.1")
}
