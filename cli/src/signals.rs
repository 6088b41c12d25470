//! Catching the signals that would end the process, where it has something to finish or clear away.

use signal_hook::consts::TERM_SIGNALS;
use std::io;
use std::sync::{Arc, atomic::AtomicBool};

/// From now on, a signal that asks the process to end only sets the flag that is returned.
pub fn catch() -> io::Result<Arc<AtomicBool>> {
    // With `SIGXFSZ` caught, a write past the limit on a file's size is an ordinary error.
    #[cfg(unix)]
    let others = [signal_hook::consts::SIGHUP, signal_hook::consts::SIGXFSZ];
    #[cfg(windows)]
    let others = [signal_hook::consts::SIGBREAK];
    let flag = Arc::default();
    for &signal in TERM_SIGNALS.iter().chain(&others) {
        signal_hook::flag::register(signal, Arc::clone(&flag))?;
    }
    Ok(flag)
}
