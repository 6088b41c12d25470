//! The checker's tests, in one program so that they link once.

mod cases;
mod shared;
