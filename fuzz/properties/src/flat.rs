//! A function as a compiler's own IR might present it, with none of the order that a `Body` has.

use regproof_fuzz::dice::Dice;
use regproof_lir::{Body, FlatFunction, FlatInst, InstRange, Operand, Policy, Type};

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
        // A group stays together. Ties count the inputs, so those keep their order.
        let groups = operands.chunk_by(|_, next| matches!(next.policy(), Policy::Next(_)));
        let mut groups: Vec<&[Operand]> = groups.collect();
        let is_input = |group: &[Operand]| group[0].role().is_input();
        let inputs: Vec<&[Operand]> = groups.iter().copied().filter(|it| is_input(it)).collect();
        dice.shuffle(&mut groups);
        let places = groups.iter_mut().filter(|it| is_input(it));
        places.zip(inputs).for_each(|(place, input)| *place = input);
        *operands = groups.concat();
    }
    flat
}
