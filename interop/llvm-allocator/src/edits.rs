//! An allocation as edits of MIR, with what LLVM wants to know besides: how wide each copy is, which registers
//! are live into each block, and which reads are the last.

use crate::debug;
use crate::function::Described;
use crate::messages::{
    Answer, List, Live, MAX_REGISTERS, NO_REGISTER, Placed, Request, Role, Span, Split, Step,
    StepKind,
};
use regproof_lir::{Allocation, Block, Inst, Location, Move, Point};

const NO_SPLIT: u32 = u32::MAX;

type Widths = [u8; MAX_REGISTERS];

/// The registers that some code reads before it writes them, and those that it writes.
#[derive(Clone, Copy, Default)]
struct Effect {
    reads: u64,
    writes: u64,
}

impl Effect {
    #[inline]
    fn then(&mut self, reads: u64, writes: u64) {
        self.reads |= reads & !self.writes;
        self.writes |= writes;
    }

    fn live_before(self, live: u64) -> u64 {
        live & !self.writes | self.reads
    }
}

/// The set of `register` alone, or none for [`NO_REGISTER`].
#[inline]
fn bit(register: u8) -> u64 {
    1_u64.checked_shl(register.into()).unwrap_or(0)
}

#[inline]
pub fn register(location: Location) -> u8 {
    location.reg().map_or(NO_REGISTER, |reg| reg.index() as u8)
}

#[derive(Default)]
pub struct Edits {
    placed: Vec<Placed>,
    steps: Vec<Step>,
    before: Vec<Span>,
    splits: Vec<Split>,
    /// For each block and then each split.
    live: Vec<Live>,
    effects: Vec<Effect>,
    /// For each edge, the position of its split in `live`.
    split_of: Vec<u32>,
    postorder: Vec<u32>,
    found: Vec<Step>,
}

impl Edits {
    pub fn build(
        &mut self,
        function: Described<'_>,
        allocation: &Allocation,
    ) -> Result<(), String> {
        self.reset(function.request, allocation);
        self.walk_forward(function, allocation)?;
        self.solve_liveness(function.request);
        self.mark_last_reads(function.request);
        debug::answer_queries(function, allocation, &mut self.found);
        Ok(())
    }

    pub fn answer(&self) -> Answer {
        Answer {
            placed: List::of(&self.placed),
            steps: List::of(&self.steps),
            before: List::of(&self.before),
            splits: List::of(&self.splits),
            live: List::of(&self.live),
            found: List::of(&self.found),
        }
    }

    fn reset(&mut self, request: &Request, allocation: &Allocation) {
        fn refill<T: Clone>(list: &mut Vec<T>, length: usize, item: T) {
            list.clear();
            list.resize(length, item);
        }
        self.steps.clear();
        self.splits.clear();
        self.postorder.clear();
        refill(&mut self.placed, request.operands.len(), Placed::default());
        refill(&mut self.before, request.insts.len(), Span::default());
        refill(&mut self.split_of, request.edges.len(), NO_SPLIT);
        for (block, number) in allocation.split_edges() {
            let edge = request.blocks[block.index()].edges.start + number;
            self.split_of[edge as usize] = (request.blocks.len() + self.splits.len()) as u32;
            self.splits.push(Split { block: block.index() as u32, edge, steps: Span::default() });
        }
        let length = request.blocks.len() + self.splits.len();
        refill(&mut self.live, length, Live::NOTHING);
        refill(&mut self.effects, length, Effect::default());
    }

    /// Visits the blocks depth first. A value has one width, so any one predecessor tells those of a block's registers.
    fn walk_forward(
        &mut self,
        function: Described<'_>,
        allocation: &Allocation,
    ) -> Result<(), String> {
        let request = function.request;
        let mut is_seen = vec![false; request.blocks.len()];
        let mut path =
            vec![(0, request.blocks[0].edges.range(), self.block(function, allocation, 0)?)];
        while let Some((block, edges, widths)) = path.last_mut() {
            let Some(edge) = edges.next() else {
                self.postorder.push(*block as u32);
                path.pop();
                continue;
            };
            let (mut widths, target) = (*widths, request.edges[edge].target as usize);
            if self.split_of[edge] != NO_SPLIT {
                let (at, mut effect) = (self.split_of[edge] as usize, Effect::default());
                let number = edge as u32 - request.blocks[*block].edges.start;
                let moves = allocation.moves(Point::Edge(Block::new(*block as u32), number));
                self.live[at].widths = widths;
                let steps = self.add_steps(function, moves, &mut widths, &mut effect)?;
                (self.splits[at - request.blocks.len()].steps, self.effects[at]) = (steps, effect);
            }
            if !std::mem::replace(&mut is_seen[target], true) {
                self.live[target].widths = widths;
                let at_exit = self.block(function, allocation, target)?;
                path.push((target, request.blocks[target].edges.range(), at_exit));
            }
        }
        if self.postorder.len() != request.blocks.len() {
            return Err("it has a block that cannot be reached".into());
        }
        Ok(())
    }

    /// Returns the widths at the end of `block`.
    fn block(
        &mut self,
        function: Described<'_>,
        allocation: &Allocation,
        block: usize,
    ) -> Result<Widths, String> {
        let Described { request, tables } = function;
        let (mut widths, mut effect) = (self.live[block].widths, Effect::default());
        for number in request.blocks[block].insts.range() {
            let (inst, own) = (Inst::new(number as u32), &request.insts[number]);
            let moves = allocation.moves(Point::Before(inst));
            if !moves.is_empty() {
                self.before[number] = self.add_steps(function, moves, &mut widths, &mut effect)?;
            }
            let (mut reads, mut writes) = (0, request.clobbers[own.clobbers as usize]);
            for (at, &location) in own.operands.range().zip(allocation.locations(inst)) {
                let (operand, register) = (&request.operands[at], register(location));
                let width = tables.values[tables.names[operand.value as usize] as usize].width;
                self.placed[at] = Placed { register, width, is_last: false };
                if operand.role == Role::Input {
                    reads |= bit(register);
                } else if register != NO_REGISTER {
                    writes |= bit(register);
                    widths[usize::from(register)] = width;
                }
            }
            effect.then(reads, writes);
        }
        self.effects[block] = effect;
        Ok(widths)
    }

    fn add_steps(
        &mut self,
        Described { request, tables }: Described<'_>,
        moves: &[Move],
        widths: &mut Widths,
        effect: &mut Effect,
    ) -> Result<Span, String> {
        let start = self.steps.len();
        for step in moves {
            let (from, to) = (register(step.from), register(step.to));
            let sized = |register: u8| {
                let bank = request.registers[usize::from(register)].bank;
                step.size.map_or(request.banks[usize::from(bank)].widest, |it| it.ilog2() as u8)
            };
            let (kind, width, number) = match (step.from, step.to) {
                (Location::Reg(_), Location::Reg(_)) => {
                    (StepKind::Copy, widths[usize::from(from)], 0)
                }
                (Location::Slot(offset), Location::Reg(_)) => (StepKind::Load, sized(to), offset),
                (Location::Reg(_), Location::Slot(offset)) => {
                    (StepKind::Store, sized(from), offset)
                }
                (Location::Constant(value), Location::Reg(_)) => {
                    let value = &tables.values[value.index()];
                    (StepKind::Remake, value.width, value.def)
                }
                _ => return Err("the allocator made a move that has no form in MIR".into()),
            };
            if to != NO_REGISTER {
                widths[usize::from(to)] = width;
            }
            effect.then(bit(from), bit(to));
            self.steps.push(Step { kind, from, to, width, is_last: false, number });
        }
        Ok(Span::new(start, self.steps.len()))
    }

    /// The registers that are live out of `block`. It notes those that are live into its splits.
    fn live_out(&mut self, request: &Request, block: usize) -> u64 {
        request.blocks[block].edges.range().fold(0, |all, edge| {
            let mut live = self.live[request.edges[edge].target as usize].registers;
            if self.split_of[edge] != NO_SPLIT {
                let split = self.split_of[edge] as usize;
                live = self.effects[split].live_before(live);
                self.live[split].registers = live;
            }
            all | live
        })
    }

    fn solve_liveness(&mut self, request: &Request) {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for at in 0..self.postorder.len() {
                let block = self.postorder[at] as usize;
                let live = self.effects[block].live_before(self.live_out(request, block));
                has_changed |= std::mem::replace(&mut self.live[block].registers, live) != live;
            }
        }
    }

    fn mark_last_reads(&mut self, request: &Request) {
        for split in &self.splits {
            let live = self.live[request.edges[split.edge as usize].target as usize].registers;
            mark_steps(&mut self.steps[split.steps.range()], live);
        }
        for (number, block) in request.blocks.iter().enumerate() {
            let mut live = self.live_out(request, number);
            for inst in block.insts.range().rev() {
                let own = &request.insts[inst];
                let placed = &mut self.placed[own.operands.range()];
                let roles = request.operands[own.operands.range()].iter().map(|it| it.role);
                let (mut kept, mut reads) = (live & !request.clobbers[own.clobbers as usize], 0);
                // Backward, so that the outputs come first.
                for (placed, role) in placed.iter_mut().zip(roles).rev() {
                    let register = bit(placed.register);
                    if role == Role::Input {
                        placed.is_last = kept & register == 0;
                        reads |= register;
                    } else {
                        placed.is_last = live & register == 0;
                        kept &= !register;
                    }
                }
                live = mark_steps(&mut self.steps[self.before[inst].range()], kept | reads);
            }
        }
    }
}

/// Drops the steps whose results nothing reads, and returns what is live before the others.
#[inline]
fn mark_steps(steps: &mut [Step], mut live: u64) -> u64 {
    for step in steps.iter_mut().rev() {
        if step.kind != StepKind::Store && live & bit(step.to) == 0 {
            step.kind = StepKind::Nothing;
            continue;
        }
        live &= !bit(step.to);
        step.is_last = live & bit(step.from) == 0;
        live |= bit(step.from);
    }
    live
}
