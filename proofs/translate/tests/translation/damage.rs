//! Changes one field of a submission, with no regard for what it means.

use crate::array::Array;
use crate::kernel::certificate::{Certificate, Claim, Kept, Lemma, Node, Plan, Run};
use crate::kernel::input::*;
use crate::kernel::mask::Mask;
use crate::submission::Submission;
use fastrand::Rng;

pub trait Damage {
    fn damage(&mut self, dice: &mut Rng);
}

impl Damage for bool {
    fn damage(&mut self, _: &mut Rng) {
        *self = !*self;
    }
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Damage for $ty {
            fn damage(&mut self, dice: &mut Rng) {
                let flipped = *self ^ 1 << dice.u32(..<$ty>::BITS.min(9));
                let near = [self.wrapping_add(1), self.wrapping_sub(1), flipped];
                *self = dice.choice([near, near, [0, <$ty>::MAX - 1, <$ty>::MAX]].concat()).unwrap();
            }
        }
    )*};
}
integers!(u8 u16 u32);

impl Damage for Mask {
    fn damage(&mut self, dice: &mut Rng) {
        let reg = if dice.bool() { dice.usize(..16) } else { dice.usize(..256) };
        self.words[reg / 64] ^= 1 << (reg % 64);
    }
}

/// A run stays short, since the kernel makes a cell for each granule of it.
impl Damage for Run {
    fn damage(&mut self, dice: &mut Rng) {
        *(if dice.bool() { &mut self.start } else { &mut self.end }) ^= 1 << dice.u32(..6);
    }
}

impl<T: Damage + Copy> Damage for Array<T> {
    fn damage(&mut self, dice: &mut Rng) {
        let Some(at) = dice.choice(0..self.0.len()) else { return };
        match dice.u32(..10) {
            0 => _ = self.0.remove(at),
            1 => self.0.insert(at, self.0[at]),
            _ => self.0[at].damage(dice),
        }
    }
}

macro_rules! enums {
    ($($ty:ident { $($variant:ident)* })*) => {$(
        impl Damage for $ty {
            fn damage(&mut self, dice: &mut Rng) {
                *self = dice.choice([$($ty::$variant),*]).unwrap();
            }
        }
    )*};
}

enums! {
    Area { Nowhere Reg Slot Arg Out Constant Remake Unknown }
    Kept { No Plain Traced }
    Policy { Reg Any Stack Fixed Subset Tied Same Arg Out TiedEither TiedAny Next Given Part Insert Undefined Unread }
}

macro_rules! structs {
    ($($ty:ident { $($field:ident)* })*) => {$(
        impl Damage for $ty {
            fn damage(&mut self, dice: &mut Rng) {
                let Self { $($field),* } = self;
                dice.choice([$($field as &mut dyn Damage),*]).unwrap().damage(dice);
            }
        }
    )*};
}

structs! {
    Submission { input plan certificate }
    Input {
        machine values blocks phis edges passed insts operands inputs masks labels moves split_edges
        remakes remake_inputs roots ranges frame_size prologue
    }
    Machine {
        classes types regs units sets members all allocatable saved scratch cross_moves stack_moves
        constant_stores constant_operands has_ordered_parts is_big_endian upper_bits_matter slot_align
        aligned_operands argument_align home_space
    }
    Span { start end }
    Sizes { sum }
    Class { size moves zeroes keeps has_allocatable has_zero is_movable exchanges }
    Type { number class size move_size traced }
    Reg { class allocatable_in is_scratch is_zero unit_size row units rest }
    Set { regs listed }
    Place { area index }
    Operand { subject role policy number place }
    Inst { operands inputs located moves roots clobbers live marks }
    Block { insts phis edges is_entry }
    Edge { target passed moves can_split }
    Move { from to size is_grouped is_exchange }
    Remake { value inputs }
    Root { is_temp subject place base }
    LabelRange { label insts place }
    Value { ty base }
    Prologue { has_saved saved has_align align has_outgoing outgoing }
    Plan { nodes shift regs runs extended }
    Node { origin end last }
    Certificate { claim_ends claims lemma_ends lemmas lemma_order kept }
    Claim { cell phi token }
    Lemma { value place block }
}
