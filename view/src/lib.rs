//! A web page that shows where each value lives, whoever allocated it. `regproof view` is its command.
//!
//! ```
//! use regproof_view::{Entry, Side, page};
//!
//! let module = regproof_lir::text::parse(r#"
//!     function f for x64 frame 0 {
//!     b0:
//!       v0:int@rdi = "entry"
//!       "return" v0@rdi
//!     }"#)?;
//! let entry = Entry::new(Side::new(&module.functions[0], None)?, None);
//! let html = page(&["f.lir"], vec![entry]).concat();
//! assert!(html.contains("</html>"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each allocation is laid out in rows (`sheet`), followed forward byte by byte (`walk`) to find where
//! its values are (`places`), and encoded (`data`) for the scripts in `assets/`, which only draw.
#![forbid(unsafe_code)]

mod align;
mod bytes;
mod compare;
mod contents;
mod data;
mod effects;
mod entry;
mod fault;
mod lines;
mod live;
mod locations;
mod log;
mod numbers;
mod page;
mod places;
mod reasons;
mod sheet;
#[cfg(test)]
mod tests;
mod walk;

pub use compare::difference;
pub use entry::{COUNTS, Counter, Entry, Side};
pub use page::page;
