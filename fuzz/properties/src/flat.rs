//! A function as a compiler's own IR might present it, with none of the order that a `Body` has.

use regproof_fuzz::dice::Dice;
use regproof_lir::{Body, FlatFunction, FlatInst, InstRange, Operand, Type};

/// The same function, with its instructions not numbered in the order of their blocks, its
/// operands' roles in any order, and a value number that is not used.
pub(super) fn scrambled(body: &Body, dice: &mut Dice<'_>) -> FlatFunction {
    let mut flat = FlatFunction::copy_of(body);
    flat.types.push(Type::default());
    let (old, mut order) = (std::mem::take(&mut flat.insts), Vec::from_iter(0..flat.blocks.len()));
    dice.shuffle(&mut order);
    for block in order {
        let start = flat.insts.len() as u32;
        flat.insts.extend_from_slice(&old[flat.blocks[block].insts.indices()]);
        flat.blocks[block].insts = InstRange::new(start, flat.insts.len() as u32);
    }
    for FlatInst { operands, .. } in &mut flat.insts {
        // Ties count the inputs, so those keep their order.
        let inputs: Vec<Operand> =
            operands.iter().copied().filter(|op| op.role().is_input()).collect();
        dice.shuffle(operands);
        let places = operands.iter_mut().filter(|op| op.role().is_input());
        places.zip(inputs).for_each(|(place, input)| *place = input);
    }
    flat
}
