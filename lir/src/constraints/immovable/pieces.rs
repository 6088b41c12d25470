//! A function cut down to what concerns its immovable values, with those cut into pieces.

use super::immovable_regs;
use crate::graph::postorder;
use crate::{
    Attributes, Block, Class, Function, Inst, InvalidFunction, Machine, Operand, Place, Policy,
    Problem, RegSet, Role, Safepoint, Value,
};
use alloc::{collections::BTreeMap, collections::BTreeSet, vec, vec::Vec};

/// A position in [`Pieces::pieces`].
pub(super) type PieceId = usize;

pub(super) struct Piece {
    /// `None` for a temp.
    pub value: Option<Value>,
    pub class: Class,
    /// Where it is defined. A read of an undefined value has no such block, and is never live.
    pub block: Option<Block>,
    /// The registers that suit all its operands.
    pub allowed: RegSet,
    pub is_read: bool,
}

/// An immovable operand.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub at: u32,
    pub role: Role,
    pub piece: PieceId,
    /// The positions of the inputs that it may be tied to. A plain tie names one twice.
    pub tie: Option<[u32; 2]>,
}

/// An instruction or a remake that names an immovable register.
pub(super) struct Step {
    /// The instruction, or for a remake the one that it precedes.
    pub inst: Inst,
    /// For a remake, the instruction that runs again.
    pub remade: Option<Inst>,
    /// Whether it is left out if nothing reads its output.
    pub is_optional: bool,
    pub lists_live: bool,
    /// With all that they overlap.
    pub clobbers: RegSet,
    pub accesses: Vec<Access>,
}

#[derive(Default)]
pub(super) struct BlockPieces {
    pub predecessors: Vec<Block>,
    /// Those that something reads.
    pub phis: Vec<PieceId>,
    pub steps: Vec<Step>,
    /// For each phi that the block passes a defined value to: the input, the phi and the place.
    pub passed: Vec<(PieceId, PieceId, Place)>,
}

pub(super) struct Pieces {
    pub pieces: Vec<Piece>,
    /// By block. An unreachable one has nothing.
    pub blocks: Vec<BlockPieces>,
}

impl Pieces {
    /// Each value is one piece, unless it can be made again and `remakes` allows that.
    pub fn new(
        machine: &Machine,
        function: &impl Function,
        remakes: bool,
    ) -> Result<Self, InvalidFunction> {
        let block = |index: usize| Block::new(index as u32);
        let count = function.num_blocks();
        let entries = (0..count).filter(|&index| index == 0 || function.is_osr(block(index)));
        let order =
            postorder(count, entries, |it| function.successors(block(it)).map(Block::index));
        let order: Vec<Block> = order.into_iter().rev().map(block).collect();
        let blocks = (0..count).map(|_| BlockPieces::default()).collect();
        let mut cutter = Cutter {
            machine,
            function,
            regs: immovable_regs(machine),
            origins: vec![Origin::Whole(None); function.num_values()],
            fresh: None,
            result: Self { pieces: Vec::new(), blocks },
        };
        let read = cutter.find_origins(&order, remakes);
        for &block in &order {
            cutter.block(block, &read)?;
        }
        Ok(cutter.result)
    }
}

#[derive(Clone, Copy)]
enum Origin {
    /// The value is one piece, once that is made.
    Whole(Option<PieceId>),
    /// This instruction can make it again.
    Remade(Inst),
    CopyOf(Value),
    Undefined,
}

struct Cutter<'a, F> {
    machine: &'a Machine,
    function: &'a F,
    regs: RegSet,
    origins: Vec<Origin>,
    /// The remade value that this block has made last and its piece, if nothing else has used an
    /// immovable register since.
    fresh: Option<(Value, PieceId)>,
    result: Pieces,
}

impl<F: Function> Cutter<'_, F> {
    fn value_class(&self, value: Value) -> Class {
        self.machine.type_class(self.function.value_type(value))
    }

    fn class(&self, operand: Operand) -> Class {
        crate::constraints::class(self.machine, operand, |value| self.value_class(value))
    }

    fn is_immovable(&self, operand: Operand) -> bool {
        !self.machine.is_movable(self.class(operand))
    }

    fn source(&self, value: Value) -> Value {
        if let Origin::CopyOf(source) = self.origins[value.index()] { source } else { value }
    }

    /// Fills `origins`. Returns the values that an operand reads, directly or through phis.
    fn find_origins(&mut self, order: &[Block], remakes: bool) -> BTreeSet<Value> {
        let function = self.function;
        let (mut pending, mut phi_inputs) = (Vec::new(), BTreeMap::<Value, Vec<Value>>::new());
        for &block in order {
            for inst in function.insts(block).iter() {
                let inputs = function.operands(inst).filter(|it| it.role().is_input());
                let inputs: Vec<Operand> = inputs.collect();
                let outputs = function.operands(inst).filter(|it| it.role().is_output());
                let can_remake = remakes
                    && (function.is_constant(inst)
                        || function.attributes(inst).contains(Attributes::PURE))
                    && outputs.count() == 1
                    && !inputs.iter().any(|&input| self.is_immovable(input));
                for operand in function.operands(inst) {
                    let Some(value) = operand.value().filter(|_| self.is_immovable(operand)) else {
                        continue;
                    };
                    self.origins[value.index()] = match operand.policy() {
                        Policy::Unread => continue,
                        _ if !operand.role().is_output() => {
                            pending.push(self.source(value));
                            continue;
                        }
                        Policy::Same(input) => {
                            let input = inputs[usize::from(input)].value().unwrap_or(value);
                            Origin::CopyOf(self.source(input))
                        }
                        Policy::Undefined => Origin::Undefined,
                        _ if can_remake => Origin::Remade(inst),
                        _ => continue,
                    };
                }
            }
            for (edge, target) in function.successors(block).enumerate() {
                self.result.blocks[target.index()].predecessors.push(block);
                for (phi, input) in function.phis(target).zip(function.phi_inputs(block, edge)) {
                    if !self.machine.is_movable(self.value_class(phi)) {
                        phi_inputs.entry(phi).or_default().push(self.source(input));
                    }
                }
            }
        }
        let mut read = BTreeSet::new();
        while let Some(value) = pending.pop() {
            if read.insert(value) {
                pending.extend(phi_inputs.remove(&value).unwrap_or_default());
            }
        }
        read
    }

    fn new_piece(&mut self, value: Option<Value>, class: Class, block: Option<Block>) -> PieceId {
        let allowed = self.machine.allocatable(class);
        self.result.pieces.push(Piece { value, class, block, allowed, is_read: false });
        self.result.pieces.len() - 1
    }

    /// The piece that starts where `value` is defined, in `block`.
    fn first_piece(&mut self, value: Value, block: Block) -> PieceId {
        let origin = self.origins[value.index()];
        if let Origin::Whole(Some(piece)) = origin {
            return piece;
        }
        let piece = self.new_piece(Some(value), self.value_class(value), Some(block));
        if let Origin::Whole(None) = origin {
            self.origins[value.index()] = Origin::Whole(Some(piece));
        }
        piece
    }

    fn block(&mut self, block: Block, read: &BTreeSet<Value>) -> Result<(), InvalidFunction> {
        let function = self.function;
        self.fresh = None;
        for phi in function.phis(block).filter(|phi| read.contains(phi)) {
            let piece = self.first_piece(phi, block);
            self.result.blocks[block.index()].phis.push(piece);
        }
        let insts = function.insts(block);
        for inst in insts.iter() {
            // What is made for an instruction's operands or edges serves all of them.
            let mut made = BTreeMap::new();
            let mut accesses = Vec::new();
            for (at, operand) in (0..).zip(function.operands(inst)) {
                let (role, value) = (operand.role(), operand.value().unwrap_or_default());
                let is_read = role.is_input() || role.is_snapshot() && role != Role::Recovered;
                if is_read && self.is_immovable(operand) && operand.policy() != Policy::Unread {
                    let (allowed, place) = (self.allowed(operand), Place::Operand(inst, at));
                    let piece = self.read(value, allowed, block, inst, place, &mut made)?;
                    accesses.push(Access { at, role, piece, tie: None });
                }
            }
            if insts.last() == Some(inst) {
                self.pass_to_phis(block, inst, read, &mut made)?;
            }
            self.step(block, inst, None, accesses);
        }
        Ok(())
    }

    fn pass_to_phis(
        &mut self,
        from: Block,
        terminator: Inst,
        read: &BTreeSet<Value>,
        made: &mut BTreeMap<Value, PieceId>,
    ) -> Result<(), InvalidFunction> {
        let function = self.function;
        for (edge, target) in (0..).zip(function.successors(from)) {
            let pairs = function.phis(target).zip(function.phi_inputs(from, edge as usize));
            for (number, (phi, input)) in (0..).zip(pairs).filter(|it| read.contains(&it.1.0)) {
                if !matches!(self.origins[self.source(input).index()], Origin::Undefined) {
                    let place = Place::PhiInput { from, edge, phi: number };
                    let input = self.read(input, self.regs, from, terminator, place, made)?;
                    let phi = self.first_piece(phi, target);
                    self.result.blocks[from.index()].passed.push((input, phi, place));
                }
            }
        }
        Ok(())
    }

    fn allowed(&self, operand: Operand) -> RegSet {
        match operand.policy() {
            Policy::Fixed(reg) | Policy::Given(reg) => RegSet::of(reg),
            Policy::Subset(set) => self.machine.set_regs(set),
            _ => self.regs,
        }
    }

    /// The piece from which `inst`, or an edge after it, reads `value`, in one of `allowed`.
    fn read(
        &mut self,
        value: Value,
        allowed: RegSet,
        block: Block,
        inst: Inst,
        place: Place,
        made: &mut BTreeMap<Value, PieceId>,
    ) -> Result<PieceId, InvalidFunction> {
        let source = self.source(value);
        let piece = match self.origins[source.index()] {
            Origin::Undefined => self.new_piece(Some(source), self.value_class(source), None),
            Origin::Remade(maker) => {
                let suits =
                    |&piece: &PieceId| self.result.pieces[piece].allowed.intersects(allowed);
                let fresh = self.fresh.filter(|fresh| fresh.0 == source).map(|fresh| fresh.1);
                let at_hand = made.get(&source).copied().or(fresh).filter(suits);
                let piece = match at_hand {
                    Some(piece) => piece,
                    None => self.remake(source, maker, block, inst, place)?,
                };
                made.insert(source, piece);
                piece
            }
            // Only a terminator's output is passed to a phi before its definition has been seen.
            _ => self.first_piece(source, block),
        };
        let known = &mut self.result.pieces[piece];
        (known.allowed, known.is_read) = (known.allowed & allowed, true);
        if known.allowed.is_empty() {
            let cause = "is immovable, but this needs it in another register than it is in";
            return Err(InvalidFunction::new(Problem::Immovable, place, cause).about(value));
        }
        Ok(piece)
    }

    fn remake(
        &mut self,
        value: Value,
        maker: Inst,
        block: Block,
        before: Inst,
        place: Place,
    ) -> Result<PieceId, InvalidFunction> {
        if self.function.operands(before).any(|it| matches!(it.policy(), Policy::Given(_))) {
            let cause = "is immovable and must be made again, \
                         which cannot be done before an instruction with `given` outputs";
            return Err(InvalidFunction::new(Problem::Immovable, place, cause).about(value));
        }
        self.step(block, before, Some(maker), Vec::new());
        Ok(self.result.pieces.len() - 1)
    }

    /// Adds `inst`, or before it a remake, with its outputs and temps after its `accesses`.
    fn step(&mut self, block: Block, inst: Inst, remade: Option<Inst>, mut accesses: Vec<Access>) {
        let (function, runs) = (self.function, remade.unwrap_or(inst));
        let clobbers = self.machine.overlaps_of(function.clobbers(runs)) & self.regs;
        let (reads, mut remakable) = (accesses.len(), None);
        let mut inputs = Vec::new();
        for (at, operand) in (0..).zip(function.operands(runs)) {
            let (mut role, policy) = (operand.role(), operand.policy());
            let is_write = role.is_output() || role == Role::Temp;
            if !is_write || !self.is_immovable(operand) || policy.is_nowhere() {
                continue;
            }
            let piece = match operand.value() {
                Some(value) => self.first_piece(value, block),
                None => self.new_piece(None, self.class(operand), Some(block)),
            };
            let mut allowed = self.allowed(operand);
            if role != Role::Temp && !matches!(policy, Policy::Fixed(_)) {
                allowed -= clobbers;
            }
            self.result.pieces[piece].allowed &= allowed;
            if matches!(policy, Policy::Given(_)) {
                role = Role::EarlyOutput;
            }
            let tie = crate::constraints::tied_inputs(policy).map(|numbers| {
                if inputs.is_empty() {
                    let all = (0..).zip(function.operands(runs));
                    inputs.extend(all.filter(|it| it.1.role().is_input()).map(|it| it.0));
                }
                numbers.map(|number| inputs[usize::from(number)])
            });
            accesses.push(Access { at, role, piece, tie });
            let is_remade = |it: &Value| matches!(self.origins[it.index()], Origin::Remade(_));
            remakable = operand.value().filter(is_remade).map(|value| (value, piece));
        }
        if accesses.len() > reads || !clobbers.is_empty() {
            self.fresh = remakable;
        } else {
            self.fresh.take_if(|fresh| accesses.iter().any(|access| access.piece != fresh.1));
        }
        let lists_live = function.safepoint(runs) == Safepoint::RootsAndLive;
        if !accesses.is_empty() || !clobbers.is_empty() || lists_live {
            let is_optional = remakable.is_some();
            let step = Step { inst, remade, is_optional, lists_live, clobbers, accesses };
            self.result.blocks[block.index()].steps.push(step);
        }
    }
}
