//! Why each value got its register, or lost it.
//!
//! Turn the trace on with [`Options::trace`](crate::Options::trace), and read it from
//! [`Allocated::trace`](crate::Allocated::trace). Each event is recorded by the code that makes the
//! decision, and tracing never changes the allocation.
//!
//! ```
//! use regproof_core::trace::{Decision, EvictReason};
//! use regproof_core::{Options, allocate};
//!
//! let module = regproof_lir::text::parse(r#"
//!     function keep for x64 {
//!     b0:
//!       v0:int(rdi) = "entry"
//!       "call" clobbers(rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11)
//!       "return" v0(rax)
//!     }"#)?;
//! let unit = &module.functions[0];
//! let result = allocate(&unit.machine, &unit.body, &Options::new().trace(true))?;
//! let eviction = result.trace.events().iter().find(|event| event.decision.denies_register());
//! let eviction = eviction.expect("the call destroys rdi");
//! assert!(matches!(eviction.decision, Decision::Evict { reason: EvictReason::Clobbered, .. }));
//! assert_eq!(
//!     eviction.display(&unit.machine, &unit.body).to_string(),
//!     "v0 loses rdi: the instruction clobbers it",
//! );
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod event;
mod message;
mod recorder;

pub use event::{
    AssignReason, Decision, Event, EvictReason, MemoryReason, MoveReason, Site, SplitReason, Trace,
};
pub(crate) use recorder::{At, Choice, Recorder};
