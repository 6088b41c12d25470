//! Running generated code where it can do no harm: in a child process, on pages that are never
//! writable and executable at once, under a limit on CPU time.
//!
//! Everything but [`available`] exists only on x86-64 Linux.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod child;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod memory;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use {
    child::Child,
    memory::{Executable, Pages},
};

/// Whether this host runs native code: x86-64 Linux with SSE4.1.
pub fn available() -> bool {
    cfg_select! {
        all(target_os = "linux", target_arch = "x86_64") => { is_x86_feature_detected!("sse4.1") }
        _ => { false }
    }
}
