//! The table of executable opcodes. A [`Body`](crate::Body) names them, and [`isa`](crate::isa)
//! applies the table to one.

mod kind;
mod spec;
mod table;

pub use kind::{Cond, Kind};
pub use spec::{Clobbers, Count, Flow, Gpr, Guard, Place, Port, Spec};
pub use table::Op;
