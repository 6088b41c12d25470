//! A register allocator that never returns a wrong answer: an independent checker judges each
//! result before you get it.
//!
//! [`allocate`] takes any [`Function`](regproof_lir::Function) in SSA form, so a compiler hands
//! over its own IR. It returns a location for each operand and the moves to insert, and leaves the
//! function as it is. `examples/jit.rs` fills a builder and emits code from the result; the example
//! below comes from text.
//!
//! # How `linear` works
//!
//! The default algorithm makes one forward pass over the blocks, and knows at each instruction
//! which value is in which register. A value takes a register when it is defined or used. If none
//! is free, the value with the lowest spill weight gives one up. That is usually the one whose next
//! use is furthest off, as in Belady's rule for caches. Nothing is decided for a whole live
//! interval, so an interval is split wherever its value is evicted or reloaded.
//!
//! Here is a loop that needs four values, on a machine with three registers:
//!
//! ```
//! use regproof_core::{Options, allocate};
//! use regproof_lir::text;
//!
//! let module = text::parse(r#"
//!     machine tiny {
//!       class int size 8
//!         regs r0 r1 r2
//!     }
//!     function total for tiny {
//!     b0:
//!       v0:int(r0), v1:int(r1), v2:int(r2) = "entry"   ; a list, a sum, and a scale
//!       "jump" -> b1
//!     b1:
//!       v3:int = phi b0 v0, b1 v7
//!       v4:int = phi b0 v1, b1 v6
//!       v5:int = "load_item" v3
//!       v6:int(tied 0) = "add" v4, v5
//!       v7:int = "load_next" v3
//!       "branch_if_null" v7 -> b2, b1
//!     b2:
//!       v8:int(r0) = "multiply" v6, v2
//!       "return" v8(r0)
//!     }"#)?;
//! let unit = &module.functions[0];
//! let result = allocate(&unit.machine, &unit.body, &Options::new())?;
//!
//! let mut allocated = String::new();
//! text::print_function(&mut allocated, &unit.machine, &unit.body, Some(&result.allocation));
//! assert_eq!(allocated, r#"function total for tiny frame 8 {
//! b0:
//!   v0:int(r0)@r0, v1:int(r1)@r1, v2:int(r2)@r2 = "entry"
//!   move r2 -> [0]
//!   "jump" -> b1
//! b1:
//!   v3:int = phi b0 v0, b1 v7
//!   v4:int = phi b0 v1, b1 v6
//!   v5:int@r2 = "load_item" v3@r0
//!   v6:int(tied 0)@r1 = "add" v4@r1, v5@r2
//!   v7:int@r0 = "load_next" v3@r0
//!   "branch_if_null" v7@r0 -> b2, b1
//! b2:
//!   move [0] -> r0
//!   v8:int(r0)@r0 = "multiply" v6@r1, v2@r0
//!   "return" v8(r0)@r0
//! }
//! "#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! 1. **Analysis.** The blocks are put in an order in which each loop is contiguous, and get
//!    frequencies: `b1` runs about eight times for each call. Liveness shows that `v2` is live
//!    through the loop. A backward pass finds, for each block, the values that are likely to be
//!    used soon. A next use beyond a branch is a probability, which falls with its distance.
//! 2. **The loop header.** The pass reaches `b1` with all three arguments in registers. It has not
//!    seen the back edge, so it must choose what the loop starts with. The phis `v3` and `v4` are
//!    used on each trip, and keep the registers of their inputs. `v2` is used only after the loop,
//!    whose own values need all three registers. It would be evicted and reloaded on each trip, so
//!    it enters in memory. A join that is no header chooses too, by the cost of the loads on its
//!    edges.
//! 3. **The instructions.** `v5` takes the free `r2`. Had none been free, the value with the lowest
//!    *spill weight* would have been evicted: the cost of its reload, times how likely and how near
//!    its next use is, and a little more if it must be stored first. The tie puts `v6` in the
//!    register of `v4`, which dies there. `v7` prefers the register of the phi that it feeds. In
//!    `b2`, `v2` is reloaded just before its use.
//! 4. **Resolution.** Each edge gets a parallel move from the registers at its source to those that
//!    its target expects. That also implements the phis. The back edge needs nothing, and the edge
//!    into the loop stores `v2`.
//! 5. **Spill code.** `v2` gets a slot in the frame. Its store moves up to its definition, where it
//!    runs no more often, and would serve any other eviction too.
//!
//! The example has no call. At one, each value in a clobbered register moves to a register that the
//! call preserves, heaviest first, or else is spilled. A callee-saved register is taken into use
//! only by a value that repays most of its save and restore.
//!
//! Nor has it a fixed operand in its loop. The header would read ahead for those, and start each
//! value in the register that the body wants it in, or out of the way of those that do.
//!
//! [`Options::trace`] makes the allocator give its reasons for any function: see [`trace`].
//!
//! # Sources
//!
//! - Go's allocator, as the opening comment of `cmd/compile/internal/ssa/regalloc.go` describes it,
//!   has the same outline: one greedy pass that evicts the furthest next use, and then moves on the
//!   edges.
//! - libFirm's spiller, `ir/be/bespillbelady.c` by Daniel Grund and Matthias Braun, carries
//!   Belady's rule across blocks. It also chooses the values at a join from those that its
//!   predecessors hold, and those at a loop header by the loop's uses and pressure. It measures a
//!   next use as a distance.
//! - Liveness takes two passes, by the method of Boissinot and others, "A Non-iterative Data-Flow
//!   Algorithm for Computing Liveness Sets in Strict SSA Programs", APLAS 2011.
//!
//! # Reading the code
//!
//! `allocator.rs` calls the stages in this order.
//!
//! | module | makes |
//! |---|---|
//! | `cfg` | The reachable blocks in linear order, their edges and their loops. |
//! | `code` | Flat tables of the instructions, uses and definitions. |
//! | `lower` | Only for a function with groups, parts, flags, unsplittable edges and the like: one without them, for the stages below. |
//! | `frequency`, `liveness`, `intervals` | Block frequencies, persistent live-in sets, and on those the live ranges with use chains. |
//! | `algorithms` | A `plan`: a register or a slot for each operand, and the moves. Spills are decided here. |
//! | `spill_slots`, `spill_stores` | The frame's layout, and where each spilled value is stored. |
//! | `coalesce` | Only on request: the same plan in other registers, with fewer copies. |
//! | `unreachable`, `stack_maps` | Locations in dead code; stack maps and debug ranges. |
//! | `resolve`, `prune`, `moves` | The moves in order, without redundant ones on request, and with cycles broken. |
//! | `second_return` | The slots and copies that an instruction needs if it returns twice. |
//! | `shrink_wrap` | Only on request: a function with the callee-saved registers as values, to allocate in a second round. |
//!
//! # Features
//!
//! `simple`, `greedy` and `backtracking` each add the [`Algorithm`] of that name, and are on by
//! default. Without them the crate has `linear` alone.
#![forbid(unsafe_code)]
// The spine has a few helpers that only the optional algorithms call.
#![cfg_attr(
    not(all(feature = "simple", feature = "greedy", feature = "backtracking")),
    allow(dead_code)
)]

mod algorithms;
mod allocated;
mod allocator;
mod cancel;
mod cfg;
mod coalesce;
mod code;
mod collections;
pub mod cost;
mod entities;
mod error;
mod frequency;
pub mod intervals;
mod liveness;
mod lower;
pub mod moves;
mod options;
mod plan;
mod prune;
mod resolve;
mod second_return;
mod shrink_wrap;
mod spill_slots;
mod spill_stores;
mod stack_maps;
pub mod trace;
mod unreachable;

pub use algorithms::Algorithm;
pub use allocated::Allocated;
pub use allocator::{Allocator, allocate};
pub use error::Error;
pub use options::Options;
