//! The checker's tests, in one program so that they link once.

mod api;
mod cases;
mod growth;
mod malformed;
mod model;
mod shared;
mod toy;
