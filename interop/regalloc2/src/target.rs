//! A machine as regalloc2 sees it.

use crate::unsupported::Unsupported;
use regalloc2::{MachineEnv, PReg, PRegSet, RegClass};
use regproof_lir::{Class, Location, Machine, Reg, RegKind, RegSet};

/// regalloc2's classes, which stand for a machine's in order of declaration.
pub(crate) const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

/// A machine and its [`MachineEnv`].
///
/// Volatile registers are the preferred ones and `saved` ones the others, numbered in the
/// machine's order. A class's first `scratch` register is its scratch.
#[derive(Clone, Debug)]
pub struct Target<'m> {
    pub(crate) machine: &'m Machine,
    env: MachineEnv,
    /// For each of the machine's registers, unless it is reserved.
    pregs: Vec<Option<PReg>>,
    /// For each of regalloc2's classes, the registers by their numbers.
    regs: [Vec<Reg>; 3],
    /// The bytes in one of regalloc2's slots: the size of the smallest class.
    slot_bytes: u16,
}

impl<'m> Target<'m> {
    /// Converts `machine`, which may have three classes of 63 registers that do not overlap.
    pub fn new(machine: &'m Machine) -> Result<Self, Unsupported> {
        if machine.classes().len() > CLASSES.len() {
            return Err(Unsupported("more than three classes"));
        }
        if !machine.overlapping().is_empty() {
            return Err(Unsupported("overlapping registers"));
        }
        if !machine.classes().all(|class| machine.is_movable(class)) {
            return Err(Unsupported("an immovable class"));
        }
        let mut env = MachineEnv {
            preferred_regs_by_class: [PRegSet::empty(); 3],
            non_preferred_regs_by_class: [PRegSet::empty(); 3],
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        };
        let (mut pregs, mut regs) = (vec![None; machine.regs().len()], [const { Vec::new() }; 3]);
        for reg in machine.regs().filter(|&reg| machine.reg_kind(reg) != RegKind::Reserved) {
            let class = machine.reg_class(reg).index();
            // The highest number stands for no register.
            if regs[class].len() == PReg::MAX {
                return Err(Unsupported("more than 63 registers in a class"));
            }
            let preg = PReg::new(regs[class].len(), CLASSES[class]);
            regs[class].push(reg);
            pregs[reg.index()] = Some(preg);
            match machine.reg_kind(reg) {
                RegKind::Volatile => env.preferred_regs_by_class[class].add(preg),
                RegKind::Saved => env.non_preferred_regs_by_class[class].add(preg),
                _ => _ = env.scratch_by_class[class].get_or_insert(preg),
            }
        }
        let sizes = machine.classes().map(|class| machine.class_size(class));
        let slot_bytes = sizes.filter(|&size| size > 0).min().unwrap_or(1);
        Ok(Self { machine, env, pregs, regs, slot_bytes })
    }

    /// What to pass to [`regalloc2::run`].
    pub fn env(&self) -> &MachineEnv {
        &self.env
    }

    pub(crate) fn class(&self, class: Class) -> RegClass {
        CLASSES[class.index()]
    }

    pub(crate) fn preg(&self, reg: Reg) -> Option<PReg> {
        self.pregs[reg.index()]
    }

    pub(crate) fn pregs(&self, regs: RegSet) -> PRegSet {
        regs.iter().filter_map(|reg| self.preg(reg)).collect()
    }

    /// How many of regalloc2's slots a value of each class takes.
    pub(crate) fn slots_by_class(&self) -> [usize; 3] {
        let mut slots = [1; 3];
        for class in self.machine.classes() {
            slots[class.index()] = (self.machine.class_size(class) / self.slot_bytes).max(1).into();
        }
        slots
    }

    pub(crate) fn bytes(&self, slots: usize) -> Result<u32, Unsupported> {
        let bytes = slots.saturating_mul(self.slot_bytes.into());
        bytes.try_into().or(Err(Unsupported("a frame of 4 GiB")))
    }

    pub(crate) fn location(&self, place: regalloc2::Allocation) -> Result<Location, Unsupported> {
        if let Some(preg) = place.as_reg() {
            let reg = self.regs[preg.class() as usize].get(preg.hw_enc());
            return reg.map(|&reg| reg.into()).ok_or(Unsupported("an unknown register"));
        }
        place.as_stack().map_or(Ok(Location::None), |s| self.bytes(s.index()).map(Location::Slot))
    }
}
