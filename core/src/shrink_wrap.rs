//! Shrink-wrapping: callee-saved registers are saved only on the paths that use them.
//!
//! The caller's contents of such a register become an ordinary value, which the entry defines there
//! and each return reads there. To save the register is then to spill that value, and the algorithm
//! places the store and the loads as it would any others. The checker needs to know nothing of
//! this: it sees moves, and asks that each return has the caller's bits.

use crate::allocated::Allocated;
use crate::trace::{Decision, EvictReason};
use regproof_lir::{
    Allocation, Attributes, FlatFunction, Function, Inst, Machine, Operand, Policy, Reg, RegSet,
    Safepoint, Value,
};

/// A function with the caller's registers as further values and operands.
pub(crate) struct Wrapped {
    pub function: FlatFunction,
    regs: RegSet,
    /// The instructions that have further operands: the entry's first, and the returns.
    extended: Vec<Inst>,
}

impl Wrapped {
    /// Wraps what it can of the saved registers that the `plain` allocation puts values in. The
    /// result may be invalid, as when a second entry leads to a return.
    pub fn new(machine: &Machine, client: &impl Function, plain: &Allocated) -> Option<Self> {
        // A runtime finds only the prologue's saves. It needs the caller's registers to bail out, and
        // to collect, since they may hold the caller's pointers.
        let enters_runtime = |inst| {
            client.safepoint(inst) != Safepoint::No
                || client.operands(inst).any(|operand| operand.role().is_snapshot())
        };
        if (0..client.num_insts() as u32).map(Inst::new).any(enters_runtime) {
            return None;
        }
        let saved = plain.saved & holding_values(&plain.allocation);
        let mut function = FlatFunction::copy_of(client);
        let entry = function.blocks[0].insts.first()?;
        let exits = function.blocks.iter().filter(|block| block.edges.is_empty());
        let mut extended = vec![entry];
        extended.extend(
            exits
                .filter_map(|block| block.insts.last())
                .filter(|&inst| !client.attributes(inst).contains(Attributes::NO_RETURN)),
        );
        // An instruction that may be dropped or run again cannot stand for the caller.
        let is_pure = |&inst: &Inst| {
            client.is_constant(inst) || client.attributes(inst).contains(Attributes::PURE)
        };
        let named = extended.iter().fold(RegSet::EMPTY, |all, &inst| all | named_by(client, inst));
        let is_plain = |&reg: &Reg| {
            let class = machine.reg_class(reg);
            machine.is_movable(class)
                && machine.allocatable(class).contains(reg)
                && machine.trace(machine.class_type(class)).is_none()
        };
        let regs: RegSet =
            (saved - named - machine.overlapping()).iter().filter(is_plain).collect();
        if regs.is_empty() || extended.iter().any(is_pure) {
            return None;
        }
        for reg in regs.iter() {
            let value = Value::new(function.types.len() as u32);
            function.types.push(machine.class_type(machine.reg_class(reg)));
            let mut add = |inst: Inst, operand: Operand| {
                function.insts[inst.index()].operands.push(operand.with(Policy::Fixed(reg)));
            };
            add(entry, Operand::early_output(value));
            extended[1..].iter().for_each(|&exit| add(exit, Operand::late_input(value)));
        }
        Some(Self { function, regs, extended })
    }

    /// Turns `result` from an allocation of the wrapped function into one of `client`.
    pub fn unwrap(&self, client: &impl Function, result: &mut Allocated) {
        for &inst in &self.extended {
            let own = result.allocation.locations(inst)[..client.operands(inst).count()].to_vec();
            result.allocation.set_locations(inst, own);
        }
        result.saved -= self.regs;
        result.allocation.prologue_mut().saved = Some(result.saved);

        // The client has no name for the added values.
        let is_own = |value: &Value| value.index() < client.num_values();
        result.trace.events_mut().retain_mut(|event| {
            if let Decision::Evict { reason, .. } = &mut event.decision {
                if let EvictReason::Lightest { runner_up, .. } = reason {
                    runner_up.take_if(|(value, _)| !is_own(value));
                }
                if reason.taker().is_some_and(|value| !is_own(&value)) {
                    *reason = EvictReason::Restored;
                }
            }
            event.value.is_none_or(|value| is_own(&value))
        });
    }
}

/// The registers that `allocation` puts an operand in, or moves a value to.
fn holding_values(allocation: &Allocation) -> RegSet {
    let insts = (0..allocation.num_insts() as u32).map(Inst::new);
    let operands = insts.flat_map(|inst| allocation.locations(inst)).copied();
    let moves = allocation.points().flat_map(|point| allocation.moves(point)).map(|it| it.to);
    operands.chain(moves).filter_map(|location| location.reg()).collect()
}

/// The registers that `inst` clobbers, or fixes an operand to.
fn named_by(function: &impl Function, inst: Inst) -> RegSet {
    let fixed = function.operands(inst).filter_map(|operand| match operand.policy() {
        Policy::Fixed(reg) | Policy::Given(reg) => Some(reg),
        _ => None,
    });
    function.clobbers(inst) | fixed.collect()
}
