//! The trace in words.

use super::event::{
    AssignReason, Decision, Event, EvictReason, MemoryReason, MoveReason, Site, SplitReason,
};
use regproof_lir::{Location, Machine, Names, Value};
use std::fmt;

impl Site {
    /// The site, with the names that `names` gives.
    pub fn display<'a>(&'a self, names: &'a (impl Names + ?Sized)) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| match *self {
            Self::Entry(block) => f.write_str(&names.block_name(block)),
            Self::Inst(inst) => f.write_str(&names.inst_name(inst)),
            Self::Edge { from, to } => {
                write!(f, "{} -> {}", names.block_name(from), names.block_name(to))
            }
        })
    }
}

impl Event {
    /// One sentence that says what was decided and why, without the site. It has the names that
    /// `machine` and `names` give. A [`Body`](regproof_lir::Body) is its own `names`.
    pub fn display<'a>(
        &'a self,
        machine: &'a Machine,
        names: &'a (impl Names + ?Sized),
    ) -> impl fmt::Display + 'a {
        let name = |value: Option<Value>| value.map_or("a temp".into(), |it| names.value_name(it));
        let place = |location: Location| names.location_name(machine, location);
        fmt::from_fn(move |f| {
            write!(f, "{} ", name(self.value))?;
            match self.decision {
                Decision::Assign { reg, reason } => {
                    write!(f, "gets {}: {}", place(reg.into()), assign(reason))
                }
                Decision::Evict { reg, reason } => {
                    write!(f, "loses {}: ", place(reg.into()))?;
                    evict(f, reason, name)
                }
                Decision::NoRegister { reason } => {
                    write!(f, "gets no register: {}", memory(reason))
                }
                Decision::Split { reason, weight } => {
                    write!(
                        f,
                        "is split: {} (its spill weight is {})",
                        split(reason),
                        number(weight)
                    )
                }
                Decision::Move { from, to, reason, .. } => {
                    match from {
                        Location::Constant(_) | Location::Remade(_) => {
                            f.write_str("is rematerialized in")?
                        }
                        Location::Reg(_) if to.is_memory() => {
                            write!(f, "is stored from {} to", place(from))?;
                        }
                        Location::Reg(_) => write!(f, "is copied from {} to", place(from))?,
                        _ => write!(f, "is loaded from {} to", place(from))?,
                    }
                    write!(f, " {}: {}", place(to), moved(reason))
                }
            }
        })
    }
}

/// Weights range over many orders of magnitude, and a small one must not print as zero.
fn number(weight: f32) -> String {
    if weight == 0.0 || weight >= 0.01 { format!("{weight:.2}") } else { format!("{weight:.1e}") }
}

fn assign(reason: AssignReason) -> &'static str {
    match reason {
        AssignReason::Constraint => "the instruction's constraints require it",
        AssignReason::Tie => "the output is tied to an input there",
        AssignReason::FixedUse => "a later operand is fixed to that register",
        AssignReason::Phi => "sharing it with a phi saves a copy",
        AssignReason::SurvivesCalls => "it is live across a call, which preserves that register",
        AssignReason::Free => "that register is free",
        AssignReason::UnusedSaved => "nothing else is free, so that callee-saved register is saved",
        AssignReason::Arrives => "it arrives there",
        AssignReason::SuitsLoop => "that register suits the constraints in the loop",
        AssignReason::Hint => "the function hints at that register",
        AssignReason::UsedInLoop => "the loop uses it enough",
        AssignReason::EvictsLightest => "that register is the cheapest to empty",
        AssignReason::EvictsLeastRecent => "that register was used least recently",
        AssignReason::EvictsFurthest => "that register's next use is the furthest off",
        AssignReason::Expected => "later code expects it there",
        AssignReason::Assigned => "that register was vacant for this part of its interval",
    }
}

fn evict(
    f: &mut fmt::Formatter<'_>,
    reason: EvictReason,
    name: impl Fn(Option<Value>) -> String,
) -> fmt::Result {
    match reason {
        EvictReason::Clobbered => f.write_str("the instruction clobbers it"),
        EvictReason::Restored => f.write_str("a callee-saved register is restored"),
        EvictReason::Operand { by } => write!(f, "the instruction needs it for {}", name(by)),
        EvictReason::Lightest { by, weight, runner_up: Some((other, other_weight)) } => write!(
            f,
            "{} needs a register, and this value has the lowest spill weight \
             ({}, against {} for {})",
            name(by),
            number(weight),
            number(other_weight),
            name(Some(other)),
        ),
        EvictReason::Lightest { by, runner_up: None, .. } => {
            write!(f, "{} needs a register, and no other value can give way", name(by))
        }
        EvictReason::LeastRecent { by } => {
            write!(f, "{} needs a register, and this value was used least recently", name(by))
        }
        EvictReason::Furthest { by } => {
            write!(
                f,
                "{} needs a register, and this value's next use is the furthest off",
                name(by)
            )
        }
        EvictReason::Reassigned { by } => write!(f, "it is assigned to {} from here on", name(by)),
    }
}

fn memory(reason: MemoryReason) -> &'static str {
    match reason {
        MemoryReason::Constraint => "the operand must be in memory",
        MemoryReason::Rematerialized => "it is a constant, so it is made where it is used",
        MemoryReason::MemoryOperand => "the operand may be in memory, and a register would not pay",
        MemoryReason::NoneFree => "none that would do is free",
        MemoryReason::NoneSurvives => {
            "the instruction uses or clobbers every register of its class"
        }
        MemoryReason::NotWorthSaving => {
            "only unused callee-saved ones are free, and it would not repay a save and a restore"
        }
        MemoryReason::Outweighed => {
            "the registers that survive the instruction hold values that are needed about as much, or more"
        }
        MemoryReason::JoinCostsMore => {
            "loading it on the edges that lack it would cost more than a register saves"
        }
        MemoryReason::LoopCostsMore => {
            "the loads on the way into and round the loop would cost more than a register saves"
        }
        MemoryReason::UnusedInLoop => {
            "the loop does not use it, and it would need a load on the way in, or a reload after \
             the loop's own values or calls take its register"
        }
        MemoryReason::InputsInMemory => "no forward edge has this phi's input in a register",
        MemoryReason::NeverKept => "`simple` keeps none between blocks, and relocates no value",
        MemoryReason::NotExpected => "no later code expects it in one",
        MemoryReason::NotCarried => "`greedy` keeps none for a back edge or an unlikely edge",
        MemoryReason::Unassigned => "this part of its interval was split off and left in memory",
        MemoryReason::Unsplittable => {
            "an edge into the block cannot be split, so it arrives in memory"
        }
    }
}

fn split(reason: SplitReason) -> &'static str {
    match reason {
        SplitReason::Clobbers => {
            "from here, clobbers, fixed operands and other values take all the registers in use"
        }
        SplitReason::Pressure => "from here, other values hold all the registers in use",
    }
}

fn moved(reason: MoveReason) -> &'static str {
    match reason {
        MoveReason::Operand => "the instruction reads it there",
        MoveReason::LaterUse => "later code expects it there",
        MoveReason::Spill => "its slot must hold it while no register does",
        MoveReason::SpillAtDefinition => {
            "it is spilled later, and one store here costs about the same as storing it there, or less"
        }
        MoveReason::Edge => "the next block expects it there",
        MoveReason::InPlace => "an unsplittable edge or a tied output needs it in that slot",
        MoveReason::Part => "it is made from the bytes of other values",
        MoveReason::Immovable => "its class is immovable, and it could not stay in its register",
        MoveReason::SecondReturn => "it must outlast a second return of the instruction",
    }
}
