//! A target's registers as rows of bytes.
//!
//! A *root* is a register that is in no wider one, tuples aside: `$rax`, `$zmm0`, `$x0`. Every register
//! is one or more *pieces* of roots. `$ah` is the second byte of `$rax`, and the tuple `$d0_d1` has two pieces.

pub use crate::isa::{Bank, Isa, Meaning};
use crate::record::{Inst, Tables};

/// Scalable vectors are modelled at this multiple of their least size, so that they differ from the fixed
/// registers inside them.
const SCALE: u16 = 2;

/// The bank of the registers that no other has, such as flags.
const SPECIAL: Bank = Bank::plain("special", &[]);
/// The size of a special register that no class gives one.
const SPECIAL_SIZE: u16 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Piece {
    pub root: usize,
    pub bank: usize,
    pub offset: u16,
    pub size: u16,
}

/// Some bytes of one element of a virtual register. Only a tuple has several elements.
#[derive(Clone, Copy)]
pub struct Lane {
    pub element: usize,
    pub offset: u16,
    pub size: u16,
}

pub struct Target {
    pub tables: Tables,
    pub isa: &'static Isa,
    pieces: Vec<Vec<Piece>>,
    meanings: Vec<Meaning>,
}

/// The power of two of bytes that holds `bits`.
fn bytes(bits: u32) -> u16 {
    bits.div_ceil(8).next_power_of_two() as u16
}

impl Target {
    pub fn new(mut tables: Tables) -> Option<Self> {
        let isa = Isa::named(&tables.arch)?;
        tables
            .classes
            .iter_mut()
            .filter(|it| isa.half_classes.contains(&&*it.name))
            .for_each(|it| it.bits = 16);
        let meanings = tables.opcodes.iter().map(|name| isa.meaning_of(name)).collect();
        let pieces = vec![Vec::new(); tables.registers.len()];
        let mut target = Self { tables, isa, pieces, meanings };
        target.cut_banks();
        target.cut_special_registers();
        target.cut_tuples();
        Some(target)
    }

    fn cut_banks(&mut self) {
        let Self { tables, isa, pieces, .. } = self;
        for (bank, Bank { classes, is_scalable, .. }) in isa.banks.iter().enumerate() {
            let classes =
                classes.iter().filter_map(|name| tables.classes.iter().find(|it| it.name == *name));
            for class in classes {
                let size = bytes(class.bits) * if *is_scalable { SCALE } else { 1 };
                for &root in &class.members {
                    if !pieces[root].is_empty() {
                        continue;
                    }
                    pieces[root] = vec![Piece { root, bank, offset: 0, size }];
                    for &(index, part) in &tables.registers[root].parts {
                        let index = &tables.indices[index];
                        // LLVM gives a size that it does not know as a huge one.
                        let (offset, size) =
                            ((index.offset_bits / 8) as u16, bytes(index.bits).min(size));
                        pieces[part] = vec![Piece { root, bank, offset, size }];
                    }
                }
            }
        }
    }

    fn cut_special_registers(&mut self) {
        let mut sizes = vec![None; self.pieces.len()];
        for class in self.tables.classes.iter().filter(|class| class.bits != 0) {
            for &member in &class.members {
                sizes[member] = sizes[member].max(Some(bytes(class.bits)));
            }
        }
        for (root, register) in self.tables.registers.iter().enumerate().skip(1) {
            if self.pieces[root].is_empty() && register.parts.is_empty() {
                let (bank, size) = (self.isa.banks.len(), sizes[root].unwrap_or(SPECIAL_SIZE));
                self.pieces[root] = vec![Piece { root, bank, offset: 0, size }];
            }
        }
    }

    /// A tuple has its widest sub-register of each root, in the order of their indices.
    fn cut_tuples(&mut self) {
        let single: Vec<Option<Piece>> = self.pieces.iter().map(|it| it.first().copied()).collect();
        for (register, pieces) in self.tables.registers.iter().zip(&mut self.pieces) {
            if !pieces.is_empty() {
                continue;
            }
            let parts =
                register.parts.iter().filter_map(|&(index, part)| Some((index, single[part]?)));
            let mut parts: Vec<(usize, Piece)> =
                parts.filter(|(_, piece)| piece.offset == 0).collect();
            parts.sort_by_key(|&(_, piece)| (piece.root, std::cmp::Reverse(piece.size)));
            parts.dedup_by_key(|(_, piece)| piece.root);
            parts.sort_by_key(|&(index, _)| index);
            *pieces = parts.into_iter().map(|(_, piece)| piece).collect();
        }
    }

    pub fn num_banks(&self) -> usize {
        self.isa.banks.len() + 1
    }

    pub fn bank(&self, bank: usize) -> &'static Bank {
        self.isa.banks.get(bank).unwrap_or(&SPECIAL)
    }

    pub fn pieces(&self, register: usize) -> &[Piece] {
        &self.pieces[register]
    }

    pub fn meaning(&self, inst: &Inst) -> Meaning {
        self.meanings[inst.opcode]
    }

    pub fn opcode(&self, inst: &Inst) -> &str {
        &self.tables.opcodes[inst.opcode]
    }

    pub fn is_zero_register(&self, register: usize) -> bool {
        self.isa.zero_registers.contains(&&*self.tables.registers[register].name)
    }

    /// Whether two registers have a root in common.
    pub fn share_a_root(&self, a: usize, b: usize) -> bool {
        self.pieces(a).iter().any(|a| self.pieces(b).iter().any(|b| a.root == b.root))
    }

    pub fn sub_register(&self, register: usize, index: usize) -> Option<usize> {
        let parts = &self.tables.registers[register].parts;
        if index == 0 { Some(register) } else { Some(parts.iter().find(|part| part.0 == index)?.1) }
    }

    /// The elements of a value of `class`, as pieces of one of its members. A value may be narrower than
    /// its registers, as a `float` is in `$xmm0`.
    pub fn elements(&self, class: usize) -> impl Iterator<Item = Piece> {
        let class = &self.tables.classes[class];
        let pieces = class.members.first().map_or(&[][..], |&member| self.pieces(member));
        pieces.iter().map(move |&piece| {
            let is_scalable =
                self.bank(piece.bank).is_scalable && self.pieces(piece.root) == [piece];
            let most = if is_scalable { u16::MAX } else { bytes(class.bits / pieces.len() as u32) };
            Piece { size: piece.size.min(most), ..piece }
        })
    }

    /// The lanes that the sub-register index `sub` names in a value of `class`.
    pub fn lanes(&self, class: usize, sub: usize) -> Option<Vec<Lane>> {
        if sub == 0 {
            let whole =
                |(element, piece): (usize, Piece)| Lane { element, offset: 0, size: piece.size };
            return Some(self.elements(class).enumerate().map(whole).collect());
        }
        let mut members = self.tables.classes[class].members.iter();
        let (member, part) = members.find_map(|&it| Some((it, self.sub_register(it, sub)?)))?;
        let lane = |piece: &Piece| {
            let element = self.pieces(member).iter().position(|it| it.root == piece.root)?;
            let size = piece.size.min(self.elements(class).nth(element)?.size);
            Some(Lane { element, offset: piece.offset, size })
        };
        self.pieces(part).iter().map(lane).collect()
    }

    /// `root` and the registers inside it, each with its piece.
    fn inside(&self, root: usize) -> impl Iterator<Item = (usize, Piece)> {
        let parts = self.tables.registers[root].parts.iter().map(|&(_, part)| part);
        parts.chain([root]).map(|part| (part, self.pieces(part)[0]))
    }

    /// How many of the low bytes of `root` the register mask preserves.
    pub fn preserved(&self, mask: &[u32], root: usize) -> u16 {
        let kept = |&(part, piece): &(usize, Piece)| {
            piece.offset == 0 && mask[part / 32] >> (part % 32) & 1 == 1
        };
        self.inside(root).filter(kept).map(|(_, piece)| piece.size).max().unwrap_or(0)
    }

    /// The name of the narrowest register that holds these bytes of `root`.
    pub fn name_of(&self, root: usize, offset: u16, size: u16) -> String {
        let holders =
            self.inside(root).filter(|(_, piece)| piece.offset == offset && piece.size >= size);
        self.name(holders.min_by_key(|(_, piece)| piece.size).map_or(root, |(part, _)| part))
    }

    /// The name that MIR gives `register`, without its `$`.
    pub fn name(&self, register: usize) -> String {
        self.tables.registers[register].name.to_lowercase()
    }

    /// How many bytes the model gives a spill slot to which LLVM gives `size`.
    pub fn slot_size(&self, size: u32, is_scalable: bool) -> u32 {
        const X87_SIZE: u32 = 10;
        match size {
            _ if is_scalable && self.isa.banks.iter().any(|bank| bank.is_scalable) => {
                size * u32::from(SCALE)
            }
            X87_SIZE => size.next_power_of_two(),
            _ => size,
        }
    }
}
