//! A [`MachineEnv`] as a regproof machine. Trusted.

use crate::api::{Allocation, Function, MachineEnv, PReg, PRegSet, RegClass, SpillSlot};
use crate::error::{RegAllocError, Result};
use crate::known::Known;
use regproof_lir::{
    ByteOrder, Location, Machine, MachineBuilder, MachineError, Reg, RegKind, RegSet,
};

/// What a spill slot counts as. Where Cranelift's are smaller, all sizes and offsets scale alike.
pub(crate) const SLOT_BYTES: u32 = 8;

const CLASS_NAMES: [&str; 3] = ["int", "float", "vector"];

pub(crate) struct Target {
    env: MachineEnv,
    /// By class: how many slots a value takes.
    slots: [usize; 3],
    pub machine: Machine,
    /// By [`PReg::index`], for those that are allocatable.
    regs: [Option<Reg>; 256],
    /// By [`Reg::index`].
    pregs: Vec<PReg>,
}

impl Target {
    fn new(env: &MachineEnv, slots: [usize; 3]) -> std::result::Result<Self, MachineError> {
        let known = Known::recognise(env);
        let mut builder = MachineBuilder::new(known.name);
        // Cranelift moves only whole registers, so these two change no verdict, even on big-endian
        // s390x. A machine that declares no order would be checked in both.
        builder.byte_order(Some(ByteOrder::Little));
        builder.ignore_upper_bits(true);
        let (mut regs, mut pregs) = ([None; 256], Vec::new());
        // A class's number is that of its type, so only the last can be left out.
        let classes = if has_registers(env, RegClass::Vector) { 3 } else { 2 };
        for at in 0..classes {
            let bytes = u32::try_from(slots[at]).unwrap_or(u32::MAX).saturating_mul(SLOT_BYTES);
            let class = builder.class(CLASS_NAMES[at], bytes)?;
            let others = env.non_preferred_regs_by_class[at].into_iter();
            let (saved, volatile): (Vec<_>, Vec<_>) = others.partition(|&reg| known.is_saved(reg));
            let volatile = env.preferred_regs_by_class[at].into_iter().chain(volatile);
            let volatile = volatile.map(|preg| (preg, RegKind::Volatile));
            for (preg, kind) in volatile.chain(saved.into_iter().map(|p| (p, RegKind::Saved))) {
                regs[preg.index()] = Some(builder.reg(class, &known.reg_name(preg), kind)?);
                pregs.push(preg);
            }
        }
        Ok(Self { env: env.clone(), slots, machine: builder.finish(), regs, pregs })
    }

    #[inline]
    pub fn reg(&self, preg: PReg) -> Option<Reg> {
        self.regs[preg.index()]
    }

    /// The allocatable ones among `pregs`.
    pub fn regs(&self, pregs: PRegSet) -> RegSet {
        pregs.into_iter().filter_map(|preg| self.reg(preg)).collect()
    }

    /// The bytes of the frame that a value of `class` takes.
    pub fn size(&self, class: RegClass) -> u32 {
        self.slots[class as usize] as u32 * SLOT_BYTES
    }

    /// The inverse of [`location`](Self::location).
    #[inline]
    pub fn place(&self, location: Location) -> Allocation {
        match location {
            Location::Reg(reg) => Allocation::reg(self.pregs[reg.index()]),
            Location::Slot(at) => Allocation::stack(SpillSlot::new((at / SLOT_BYTES) as usize)),
            // No imported function has copies, constants or argument slots. The check refuses this.
            _ => Allocation::reg(PReg::invalid()),
        }
    }

    /// What cannot be expressed becomes `Location::None`, which the checker refuses.
    #[inline]
    pub fn location(&self, place: Allocation) -> Location {
        let location = match place.as_stack() {
            Some(slot) => (slot.index() as u32).checked_mul(SLOT_BYTES).map(Location::Slot),
            None => place.as_reg().and_then(|preg| self.reg(preg)).map(Location::Reg),
        };
        location.unwrap_or(Location::None)
    }
}

fn has_registers(env: &MachineEnv, class: RegClass) -> bool {
    let sets = [&env.preferred_regs_by_class, &env.non_preferred_regs_by_class];
    sets.iter().any(|sets| sets[class as usize].mask(class) != 0)
}

/// The targets met so far. One context can serve several, as s390x has one for each convention.
#[derive(Default)]
pub(crate) struct Targets {
    known: Vec<Target>,
    selected: usize,
}

impl Targets {
    pub fn select(&mut self, env: &MachineEnv, function: &impl Function) -> Result<&Target> {
        // Cranelift panics when asked about a class that it does not use.
        let slots = RegClass::ALL.map(|class| {
            if has_registers(env, class) { function.spillslot_size(class) } else { 0 }
        });
        let found = self.known.iter().position(|known| known.slots == slots && known.env == *env);
        self.selected = found.unwrap_or(self.known.len());
        if found.is_none() {
            let refused = |error| RegAllocError::new(format_args!("unsupported machine: {error}"));
            self.known.push(Target::new(env, slots).map_err(refused)?);
        }
        Ok(self.selected())
    }

    pub fn selected(&self) -> &Target {
        &self.known[self.selected]
    }
}
