//! What an invented machine declares beyond its registers and types: its bytes, its further moves,
//! and the sets that groups and zero registers need.

use super::style::Style;
use crate::Feature;
use crate::detect::is_usable;
use crate::dice::Dice;
use regproof_lir::{ByteOrder, Class, MachineBuilder, MachineError, Reg, Rest};

type Declared = Result<(), MachineError>;

pub(super) fn declare(style: &mut Style<'_, '_>, builder: &mut MachineBuilder) -> Declared {
    let machine = builder.machine();
    let classes: Vec<Class> = machine.classes().filter(|&it| is_usable(machine, it)).collect();
    for (at, &class) in classes.iter().enumerate() {
        of_class(style, builder, class)?;
        sets(style, builder, class)?;
        for &other in &classes[..at] {
            let most = size(builder, class).min(size(builder, other));
            if style.has(Feature::CrossMoves) {
                builder.cross_move(class, other, most)?;
                builder.cross_move(class, other, up_to(style.dice, most))?;
            }
        }
    }
    if style.has(Feature::ConstantOperands) {
        builder.constant_operands();
    }
    if style.has(Feature::OrderedParts) && !builder.machine().overlapping().is_empty() {
        builder.order_parts()?;
    }
    memory(style, builder)
}

fn size(builder: &MachineBuilder, class: Class) -> u32 {
    builder.machine().class_size(class).into()
}

/// A power of two that is no more than `most`, and more often near it.
fn up_to(dice: &mut Dice<'_>, most: u32) -> u32 {
    most >> dice.few(most.ilog2() as usize)
}

fn of_class(style: &mut Style<'_, '_>, builder: &mut MachineBuilder, class: Class) -> Declared {
    let full = size(builder, class);
    for bytes in (0..=full.ilog2()).map(|power| 1 << power) {
        if style.often(Feature::Zeroes) {
            builder.rest(class, bytes, Rest::Zeroed)?;
        } else if style.often(Feature::Keeps) {
            builder.rest(class, bytes, Rest::Kept)?;
        }
    }
    if style.often(Feature::Exchanges) {
        builder.exchanges(class)?;
    }
    if style.often(Feature::ConstantStores) {
        builder.constant_store(full)?;
        builder.constant_store(up_to(style.dice, full))?;
    }
    Ok(())
}

fn sets(style: &mut Style<'_, '_>, builder: &mut MachineBuilder, class: Class) -> Declared {
    let machine = builder.machine();
    let name = machine.class_name(class).to_owned();
    let regs: Vec<Reg> = machine.allocatable(class).iter().collect();
    let zero = machine.zero_regs().iter().find(|&reg| machine.reg_class(reg) == class);
    if let Some(zero) = zero.filter(|_| style.has(Feature::Subsets)) {
        builder.set(&format!("{name}_or_zero"), &[&regs[..], &[zero]].concat())?;
    }
    if style.has(Feature::Groups) && regs.len() > 1 {
        let mut order = regs;
        if style.dice.one_in(4) {
            style.dice.shuffle(&mut order);
        }
        builder.set(&format!("{name}_even"), &Vec::from_iter(order.iter().copied().step_by(2)))?;
        // The order of AArch64's vector registers wraps round.
        order.extend(style.dice.one_in(3).then_some(order[0]));
        builder.set(&format!("{name}_order"), &order)?;
    }
    Ok(())
}

/// Without any of its features, this declares what version 1 takes for granted.
fn memory(style: &mut Style<'_, '_>, builder: &mut MachineBuilder) -> Declared {
    builder.byte_order(match () {
        () if style.often(Feature::BigEndian) => Some(ByteOrder::Big),
        () if style.wants(Feature::AnyByteOrder) => None,
        () => Some(ByteOrder::Little),
    });
    builder.ignore_upper_bits(!style.often(Feature::UpperBits));
    if style.often(Feature::HomeSpace) {
        builder.home_space(32);
    }
    if style.often(Feature::SlotAlign) {
        builder.slot_align(style.dice.of(&[1, 2, 4, 8]))?;
        if style.often(Feature::AlignedOperands) {
            builder.aligned_operands();
        }
    }
    if style.often(Feature::ArgumentAlign) {
        builder.argument_align(style.dice.of(&[2, 8]))?;
    }
    Ok(())
}
