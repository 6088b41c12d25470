//! A `MachineEnv` as a machine, and allocations as its locations.
//!
//! A fixed stack slot becomes a register, as it is one in regalloc2. The set `registers` has the
//! true ones, and stands in for the policy `reg`.

use super::survey::{NUM_PREGS, Survey};
use crate::error::Error;
use crate::target::CLASSES;
use regalloc2::{Allocation, Function, MachineEnv, PReg, PRegSet, RegClass, SpillSlot};
use regproof_lir::{Class, Location, Machine, MachineBuilder, Policy, Reg, RegKind, Set, Type};
use std::collections::BTreeMap;

/// regalloc2's slots have no size in bytes, so any will do.
const SLOT_BYTES: u32 = 8;
/// How many of them make the largest size of a class.
const MOST_SLOTS: usize = 512;
const CLASS_NAMES: [&str; 3] = ["int", "float", "vector"];

pub(super) struct Storage {
    pub machine: Machine,
    /// The policy for any true register.
    pub any_register: Policy,
    pub limits: BTreeMap<usize, Set>,
    /// The true registers that may hold a vreg.
    pub allocatable: PRegSet,
    fixed_slots: PRegSet,
    regs: [Option<Reg>; NUM_PREGS],
    pregs: Vec<PReg>,
    /// For each class, how far the slot that names a value is past its first one.
    name_offsets: [usize; 3],
}

impl Storage {
    pub fn new(function: &impl Function, env: &MachineEnv, survey: &Survey) -> Result<Self, Error> {
        let fixed_slots: PRegSet = env.fixed_stack_slots.iter().copied().collect();
        let kinds = kinds(env, fixed_slots, survey)?;
        // It declares no byte order, since regalloc2 knows none, and moves each class at one size.
        let mut builder = MachineBuilder::new("regalloc2");
        let (mut regs, mut pregs, mut name_offsets) = ([None; NUM_PREGS], Vec::new(), [0; 3]);
        let holders = kinds[0].1 | kinds[1].1;
        for (class, name) in CLASSES.into_iter().zip(CLASS_NAMES) {
            // Cranelift panics if it is asked about a class that has no registers.
            let slots = if holders.is_empty(class) { 0 } else { slots_of(function, class)? };
            if function.multi_spillslot_named_by_last_slot() {
                name_offsets[class as usize] = slots.saturating_sub(1);
            }
            let declared =
                builder.class(name, slots as u32 * SLOT_BYTES).map_err(Error::invalid)?;
            for (kind, members) in kinds {
                for preg in real(members).filter(|preg| preg.class() == class) {
                    let reg = builder.reg(declared, &preg.to_string(), kind);
                    regs[preg.index()] = Some(reg.map_err(Error::invalid)?);
                    pregs.push(preg);
                }
            }
        }
        let allocatable = holders & fixed_slots.invert();
        let mut below = |name: &str, limit| {
            let members = real(allocatable).filter(|preg| preg.hw_enc() < limit);
            let members: Vec<Reg> = members.filter_map(|preg| regs[preg.index()]).collect();
            builder.set(name, &members).map_err(Error::invalid)
        };
        let any_register = match env.fixed_stack_slots[..] {
            [] => Policy::Reg,
            _ => Policy::Subset(below("registers", usize::MAX)?),
        };
        let limits = survey.limits.iter().map(|&n| Ok((n, below(&format!("limit{n}"), n)?)));
        let limits = limits.collect::<Result<_, Error>>()?;
        let machine = builder.finish();
        Ok(Self {
            machine,
            any_register,
            limits,
            allocatable,
            fixed_slots,
            regs,
            pregs,
            name_offsets,
        })
    }

    pub fn ty(&self, class: RegClass) -> Type {
        self.machine.class_type(Class::new(class as u8))
    }

    /// Panics unless the environment or the survey has `preg`.
    pub fn reg(&self, preg: PReg) -> Reg {
        self.regs[preg.index()].expect("each register that is mentioned is declared")
    }

    pub fn is_on_stack(&self, allocation: Allocation) -> bool {
        allocation.is_stack() || allocation.as_reg().is_some_and(|p| self.fixed_slots.contains(p))
    }

    pub fn frame_size(&self, slots: usize) -> u32 {
        u32::try_from(slots).unwrap_or(u32::MAX).saturating_mul(SLOT_BYTES)
    }

    /// Where a value of `class` at `allocation` starts. A start before the frame wraps around, to
    /// beyond its end.
    pub fn location(&self, allocation: Allocation, class: RegClass) -> Location {
        if allocation.is_stack() {
            let first = allocation.index().wrapping_sub(self.name_offsets[class as usize]);
            return Location::Slot((first as u32).wrapping_mul(SLOT_BYTES));
        }
        allocation.as_reg().map_or(Location::None, |preg| self.reg(preg).into())
    }

    /// The inverse of [`location`](Self::location).
    pub fn allocation(&self, location: Location, class: RegClass) -> Allocation {
        match location {
            Location::Reg(reg) => Allocation::reg(self.pregs[reg.index()]),
            Location::Slot(offset) => {
                let first = (offset / SLOT_BYTES) as usize;
                let named = (first + self.name_offsets[class as usize]) & SpillSlot::MAX;
                Allocation::stack(SpillSlot::new(named))
            }
            _ => Allocation::none(),
        }
    }
}

/// The members of `set` that have a class. An inverted set has others too.
pub(super) fn real(set: PRegSet) -> impl Iterator<Item = PReg> {
    set.into_iter().filter(|preg| preg.index() < NUM_PREGS)
}

fn slots_of(function: &impl Function, class: RegClass) -> Result<usize, Error> {
    match function.spillslot_size(class) {
        slots @ ..=MOST_SLOTS if slots.is_power_of_two() => Ok(slots),
        slots => Err(Error::invalid(format!(
            "`spillslot_size` of {class:?} is {slots}, not a power of two up to {MOST_SLOTS}"
        ))),
    }
}

/// The registers of each kind. One that a vreg is fixed to is allocatable even if no list has it.
fn kinds(
    env: &MachineEnv,
    fixed_slots: PRegSet,
    survey: &Survey,
) -> Result<[(RegKind, PRegSet); 4], Error> {
    let all = |by_class: [PRegSet; 3]| by_class.into_iter().flatten().collect::<PRegSet>();
    let (preferred, others) =
        (all(env.preferred_regs_by_class), all(env.non_preferred_regs_by_class));
    let scratch: PRegSet = env.scratch_by_class.into_iter().flatten().collect();
    let listed = preferred | others;
    if let Some(preg) = real((listed & scratch) | ((listed | scratch) & fixed_slots)).next() {
        let cause = "is more than one of allocatable, scratch and a fixed stack slot";
        return Err(Error::invalid(format!("{preg} {cause}")));
    }
    let saved = others & preferred.invert();
    let volatile = preferred | fixed_slots | (survey.fixed & (saved | scratch).invert());
    let reserved = survey.mentioned & (volatile | saved | scratch).invert();
    use RegKind::{Reserved, Saved, Scratch, Volatile};
    Ok([(Volatile, volatile), (Saved, saved), (Scratch, scratch), (Reserved, reserved)])
}
