//! The largest function that is read, built or allocated.

/// The most instructions in a function. It bounds the blocks too, since each has one.
pub const MAX_INSTS: usize = 1 << 27;

/// The most values in a function.
pub const MAX_VALUES: usize = 1 << 28;

/// The most operands, phi inputs and edges in a function, taken together.
pub const MAX_OPERANDS: usize = 1 << 30;

/// The most bytes in the text of one function.
pub const MAX_FUNCTION_BYTES: usize = 1 << 31;
