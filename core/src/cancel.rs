//! The client's way to stop an allocation that takes too long.

use crate::error::Error;

/// How many instructions pass between two calls of the callback.
const PERIOD: usize = 4096;

#[derive(Clone, Copy, Default)]
pub(crate) struct Cancel<'a>(pub Option<&'a (dyn Fn() -> bool + Sync)>);

impl Cancel<'_> {
    /// Fails if the client wants to stop.
    pub fn poll(self) -> Result<(), Error> {
        if self.0.is_some_and(|cancel| cancel()) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Polls at one in every few thousand values of a loop's `counter`.
    #[inline]
    pub fn poll_periodically(self, counter: usize) -> Result<(), Error> {
        if (counter + 1).is_multiple_of(PERIOD) { self.poll() } else { Ok(()) }
    }
}
