//! The checker's tests, in one program so that they link once.

extern crate alloc;

mod api;
mod blame;
mod cases;
mod dependencies;
mod growth;
mod malformed;
mod model;
mod rules;
mod shared;
mod toy;
