//! The start of the frame, where some values have slots that are chosen for them in advance.

use super::Frame;
use regproof_lir::Value;
use std::collections::BTreeMap;

/// A value with a *home* is spilled there, and shares it only with those that were given the same.
#[derive(Clone, Default)]
pub(crate) struct Homes {
    pub offsets: BTreeMap<Value, u32>,
    pub frame: Frame,
}

impl Homes {
    /// Gives `value` a new slot of `size` bytes, and returns its offset.
    pub fn add(&mut self, value: Value, size: u16) -> u32 {
        let offset = self.frame.reserve(size.into());
        self.offsets.insert(value, offset);
        offset
    }
}
