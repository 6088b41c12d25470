//! Which holes a value's ranges spell out, and which are left to the shared live sets.
//!
//! N values that pass N early exits have N² holes between them, but the live sets of those blocks
//! take room in proportion to N. So a function lists only as many holes as its size pays for. After
//! that, a value with more than a few is *bridged*: its ranges run on across its further holes, and
//! the live sets alone record those.
//!
//! A bridged range is still exact in each block that the value is live into or is defined in. Any
//! other block that the range covers is a hole from end to end.

use crate::code::Code;

/// How many holes a function may list for each of its instructions, operands and phi inputs.
const SHARED_HOLES: usize = 2;

/// How many holes each value may list in any case.
const OWN_HOLES: u8 = 4;

/// How many more holes the function may list.
#[derive(Default)]
pub(super) struct HoleBudget(usize);

impl HoleBudget {
    pub fn new(code: &Code) -> Self {
        Self(SHARED_HOLES * code.size())
    }

    /// Whether a value may list one more hole. `own` counts those that it has listed by its own
    /// right.
    #[inline]
    pub fn spend(&mut self, own: &mut u8) -> bool {
        if let Some(left) = self.0.checked_sub(1) {
            self.0 = left;
            return true;
        }
        *own += 1;
        *own <= OWN_HOLES
    }
}
