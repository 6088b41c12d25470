//! Whether an allocated function is still the one that the allocator was given.

use crate::{
    Block, Body, Function, Input, Inst, Literal, Machine, Names, Opcode, Operand, Place, Value,
};
use alloc::{collections::BTreeMap, format, string::String, vec, vec::Vec};
use core::fmt;

/// A difference from the original that is no part of an allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changed {
    /// Where it is in the allocated function.
    pub place: Place,
    /// What stands for that in the original, if anything does.
    pub original: Option<Place>,
    /// What differs.
    pub message: String,
}

impl fmt::Display for Changed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl core::error::Error for Changed {}

type Compared<T = ()> = Result<T, Changed>;

/// Checks that `allocated` is `original`, with at most a jump block added on each edge that can be split.
///
/// Each is a machine and a function for it. Values and blocks are matched by their numbers in the
/// text form, so both must define every value that they use, as all that was read from text does.
///
/// The machines may differ in byte order, upper bits and abilities, as they do if only one of two
/// files is in version 1. So check the allocation against the original's machine.
pub fn check_unchanged(
    original: (&Machine, &Body),
    allocated: (&Machine, &Body),
) -> Result<(), Changed> {
    let whole = |same, what| expect(same, Place::Function, Place::Function, what);
    whole(original.0.equals_in_version_1(allocated.0), "the machine")?;
    let pair = Pair { old: original.1, new: allocated.1 };
    whole(pair.old.name() == pair.new.name(), "the function's name")?;
    let [old_labels, new_labels] = [pair.old, pair.new].map(|body| {
        (0..).zip(body.labels()).map(|(at, value)| (body.label_name(at), body.value_number(value)))
    });
    whole(old_labels.eq(new_labels), "the list of labels")?;
    let [old_marks, new_marks] = [pair.old, pair.new].map(|body| {
        let number = |&value| body.value_number(value);
        let bases = body.bases.iter().map(|(value, base)| (number(value), number(base)));
        let hints = body.hints.iter().map(|(value, &reg)| (number(value), reg));
        (bases.collect::<BTreeMap<_, _>>(), hints.collect::<BTreeMap<_, _>>())
    });
    whole(old_marks.0 == new_marks.0, "the list of derived pointers")?;
    whole(old_marks.1 == new_marks.1, "the list of hints")?;

    let originals = pair.match_blocks()?;
    let mut edges = Edges { pair, unused: vec![], originals };
    edges.unused = edges.originals.iter().map(Option::is_none).collect();
    for new in pair.new.blocks() {
        if let Some(old) = edges.originals[new.index()] {
            pair.block(old, new)?;
            edges.compare(old, new)?;
        }
    }
    match pair.new.blocks().find(|block| edges.unused[block.index()]) {
        Some(block) => Err(pair.added(block, "is on no edge of the original")),
        None => Ok(()),
    }
}

fn expect(same: bool, original: Place, place: Place, what: &str) -> Compared {
    if same {
        return Ok(());
    }
    let message = format!("{what} differs from the original");
    Err(Changed { place, original: Some(original), message })
}

#[derive(Clone, Copy)]
struct Pair<'a> {
    old: &'a Body,
    new: &'a Body,
}

impl Pair<'_> {
    fn added(self, block: Block, fault: &str) -> Changed {
        let message = format!("the added block {} {fault}", self.new.block_name(block));
        Changed { place: Place::Block(block), original: None, message }
    }

    /// For each block of the allocated function, the original's block of that number.
    fn match_blocks(self) -> Compared<Vec<Option<Block>>> {
        let by_number: BTreeMap<u32, Block> =
            self.old.blocks().map(|block| (self.old.block_number(block), block)).collect();
        let originals: Vec<Option<Block>> =
            self.new.blocks().map(|b| by_number.get(&self.new.block_number(b)).copied()).collect();
        if originals[0].is_none() {
            return Err(self.added(Block::new(0), "takes the entry's place"));
        }
        let mut kept = self.new.blocks().filter_map(|new| Some((originals[new.index()]?, new)));
        for old in self.old.blocks() {
            let next = kept.next();
            if next.is_none_or(|(found, _)| found != old) {
                return Err(Changed {
                    place: next.map_or(Place::Function, |(_, new)| Place::Block(new)),
                    original: Some(Place::Block(old)),
                    message: format!("{} is missing or out of order", self.old.block_name(old)),
                });
            }
        }
        Ok(originals)
    }

    fn same_value(self, old: Value, new: Value) -> bool {
        self.old.value_number(old) == self.new.value_number(new)
            && self.old.value_type(old) == self.new.value_type(new)
    }

    fn same_operand(self, old: Operand, new: Operand) -> bool {
        match (old.value(), new.value()) {
            (Some(a), Some(b)) => self.same_value(a, b) && old.with_value(b) == new,
            _ => old == new,
        }
    }

    fn block(self, old: Block, new: Block) -> Compared {
        let head = |same, what| expect(same, Place::Block(old), Place::Block(new), what);
        let [old_marks, new_marks] = [(self.old, old), (self.new, new)].map(|(body, block)| {
            (body.is_cold(block), body.is_osr(block), body.frequency(block).map(f32::to_bits))
        });
        head(old_marks == new_marks, "`cold`, `osr` or `freq`")?;
        head(self.old.phis(old).count() == self.new.phis(new).count(), "the number of phis")?;
        for (at, (a, b)) in (0..).zip(self.old.phis(old).zip(self.new.phis(new))) {
            expect(self.same_value(a, b), Place::Phi(old, at), Place::Phi(new, at), "this phi")?;
        }
        let (old_insts, new_insts) = (self.old.insts(old), self.new.insts(new));
        old_insts.iter().zip(new_insts.iter()).try_for_each(|(a, b)| self.inst(a, b))?;
        head(old_insts.len() == new_insts.len(), "the number of instructions")
    }

    fn inst(self, old: Inst, new: Inst) -> Compared {
        let whole = |same, what| expect(same, Place::Inst(old), Place::Inst(new), what);
        whole(self.old.opcode(old) == self.new.opcode(new), "the opcode")?;
        let (old_operands, new_operands) =
            (self.old.operand_slice(old), self.new.operand_slice(new));
        whole(old_operands.len() == new_operands.len(), "the number of operands")?;
        for (at, (&a, &b)) in (0..).zip(old_operands.iter().zip(new_operands)) {
            let places = (Place::Operand(old, at), Place::Operand(new, at));
            expect(self.same_operand(a, b), places.0, places.1, "this operand")?;
        }
        let same_literals = self.old.inputs(old).count() == self.new.inputs(new).count()
            && self.old.inputs(old).zip(self.new.inputs(new)).all(|inputs| match inputs {
                (Input::Operand(..), Input::Operand(..)) => true,
                (Input::Literal(Literal::Float(a)), Input::Literal(Literal::Float(b))) => {
                    a.to_bits() == b.to_bits()
                }
                (a, b) => a == b,
            });
        whole(same_literals, "a literal")?;
        whole(self.old.clobbers(old) == self.new.clobbers(new), "the set of clobbers")?;
        whole(self.old.safepoint(old) == self.new.safepoint(new), "the kind of safepoint")?;
        whole(self.old.attributes(old) == self.new.attributes(new), "the set of attributes")?;
        whole(self.old.is_constant(old) == self.new.is_constant(new), "the mark `constant`")
    }
}

struct Edges<'a> {
    pair: Pair<'a>,
    originals: Vec<Option<Block>>,
    /// For each block of the allocated function, whether it was added and no edge has reached it.
    unused: Vec<bool>,
}

impl Edges<'_> {
    /// Compares the edges that leave a block, and what they pass to phis.
    fn compare(&mut self, old: Block, new: Block) -> Compared {
        let pair = self.pair;
        let count = pair.old.successors(old).count();
        let same_count = count == pair.new.successors(new).count();
        expect(same_count, Place::Block(old), Place::Block(new), "the number of successors")?;
        let targets = pair.old.successors(old).zip(pair.new.successors(new));
        for (edge, (old_target, mut target)) in (0..).zip(targets) {
            let (mut from, mut new_edge) = (new, edge);
            let can_split = pair.old.can_split(old, edge as usize);
            let same = can_split == pair.new.can_split(new, edge as usize);
            expect(
                same,
                Place::Edge(old, edge),
                Place::Edge(new, edge),
                "the mark `unsplittable`",
            )?;
            if self.originals[target.index()].is_none() {
                (from, new_edge, target) = (target, 0, self.pass_through(target, can_split)?);
            }
            let same = self.originals[target.index()] == Some(old_target);
            expect(same, Place::Edge(old, edge), Place::Edge(from, new_edge), "this successor")?;
            let old_inputs = pair.old.phi_inputs(old, edge as usize);
            let inputs = old_inputs.zip(pair.new.phi_inputs(from, new_edge as usize));
            for (phi, (a, b)) in (0..).zip(inputs) {
                let original = Place::PhiInput { from: old, edge, phi };
                let place = Place::PhiInput { from, edge: new_edge, phi };
                expect(pair.same_value(a, b), original, place, "this phi input")?;
            }
        }
        Ok(())
    }

    /// Checks an added block, and returns its successor.
    fn pass_through(&mut self, block: Block, can_split: bool) -> Compared<Block> {
        let body = self.pair.new;
        if !core::mem::take(&mut self.unused[block.index()]) {
            return Err(self.pair.added(block, "is on several edges"));
        }
        if !can_split {
            return Err(self.pair.added(block, "is on an edge that cannot be split"));
        }
        let is_jump = |inst| {
            [Opcode::Opaque("jump"), crate::isa::Op::Jump.into()].contains(&body.opcode(inst))
                && body.touches_nothing(inst)
                && body.inputs(inst).next().is_none()
                && !body.is_constant(inst)
                && body.attributes(inst).is_empty()
        };
        let only_jumps = body.insts(block).len() == 1
            && body.insts(block).iter().all(is_jump)
            && body.phis(block).next().is_none()
            && body.successors(block).count() == 1
            && !body.is_osr(block);
        let target = body.successors(block).next().filter(|_| only_jumps);
        target.ok_or_else(|| self.pair.added(block, "may hold only moves and a \"jump\""))
    }
}
