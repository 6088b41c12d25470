//! Whether an x86-64 processor does all that a machine declares.

use super::registers::size_of;
use crate::native;
use crate::x64::{RegMap, X64Reg};
use regproof_lir::{ByteOrder, Machine, Reg, Rest};

/// The hardware registers of `machine`, or why its code cannot run on this host.
pub fn registers(machine: &Machine) -> Result<RegMap, String> {
    let regs = agreeing(machine).map_err(|why| format!("the machine is not x86-64: {why}"))?;
    native::obstacle().map_or(Ok(regs), |why| Err(why.into()))
}

fn agreeing(machine: &Machine) -> Result<RegMap, String> {
    if machine.byte_order() == Some(ByteOrder::Big) {
        return Err("it is big-endian".into());
    }
    let regs = RegMap::new(machine).map_err(|why| why.to_string())?;
    if let Some(zero) = machine.zero_regs().first() {
        return Err(format!("`{}` reads as zero", machine.reg_name(zero)));
    }
    if !machine.ignores_upper_bits() && has_narrow_writes(machine) {
        return Err("it has narrow values or moves, and does not say `upper_bits ignored`".into());
    }
    for (reg, hardware) in regs.iter() {
        if matches!(hardware, X64Reg::Xmm(_)) && machine.can_exchange(machine.reg_class(reg)) {
            return Err(format!("no instruction exchanges `{}`", machine.reg_name(reg)));
        }
        parts_agree(machine, &regs, reg, hardware)?;
        writes_agree(machine, reg, hardware)?;
    }
    Ok(regs)
}

fn has_narrow_writes(machine: &Machine) -> bool {
    let is_narrow = |(a, b, size)| size < machine.class_size(a).max(machine.class_size(b));
    !machine.has_only_whole_registers() || machine.cross_moves().any(is_narrow)
}

fn parts_agree(machine: &Machine, regs: &RegMap, reg: Reg, whole: X64Reg) -> Result<(), String> {
    let mut next = whole.bytes().start;
    for &part in machine.parts(reg).iter().filter(|_| machine.has_ordered_parts()) {
        if regs.get(part).is_some_and(|it| it.bytes().start != next) {
            let [part, reg] = [part, reg].map(|it| machine.reg_name(it));
            return Err(format!("`{part}` is elsewhere in `{reg}` on x86-64"));
        }
        next += u32::from(size_of(machine, part));
    }
    Ok(())
}

/// A write of 4 bytes to a general register always zeroes the rest, and a write to an 8-bit or
/// 16-bit register never does. For every other write there is an instruction of each kind.
fn writes_agree(machine: &Machine, reg: Reg, hardware: X64Reg) -> Result<(), String> {
    let is_part = machine.has_ordered_parts() && !machine.rest_units(reg).is_empty();
    for (_, size, rest) in machine.rests().filter(|it| it.0 == machine.reg_class(reg)) {
        let verb = match (hardware, rest) {
            (X64Reg::Xmm(_), _) => continue,
            (_, Rest::Kept) if size == 4 && (is_part || hardware.size() > 4) => "keep",
            (_, Rest::Zeroed) if is_part && hardware.size() < 4 => "zero",
            _ => continue,
        };
        let name = machine.reg_name(reg);
        return Err(format!("a {size}-byte write to `{name}` does not {verb} the rest on x86-64"));
    }
    Ok(())
}
