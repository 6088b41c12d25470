//! Panics as faults.

use crate::{Fault, FaultKind};
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static CAUGHT: RefCell<Option<Fault>> = const { RefCell::new(None) };
}

/// Runs `work`, and turns a panic into a fault without printing it. Other threads' panics, and this
/// one's at other times, go to the hook that was there before.
pub fn catch<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !CATCHING.get() {
                return earlier(info);
            }
            let place =
                info.location().map_or(String::new(), |at| format!("{}:{}", at.file(), at.line()));
            let message = info.payload_as_str().unwrap_or("no message");
            let diagnosis = format!("it panicked at {place}: {message}");
            CAUGHT.set(Some(Fault::new(FaultKind::Crash, format!("panic at {place}"), diagnosis)));
        }));
    });
    let was_catching = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(was_catching);
    let unheard = || Fault::new(FaultKind::Crash, "panic", "it panicked");
    result.unwrap_or_else(|_| Err(CAUGHT.take().unwrap_or_else(unheard)))
}
