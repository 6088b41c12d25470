//! Small edits to an allocation. A suspect is guilty if the edit at its line makes the reads succeed.

use crate::kernel::fault::{Item, Part};
use crate::kernel::input::{Input, Move, NOWHERE, OUTPUT, Place, Policy, Root, Span};
use crate::kernel::mask::only;
use alloc::vec::Vec;
use regproof_lir::Point;

/// The move at this position of a point, or the end of its moves.
pub type Gap = (Point, u32);

#[derive(Clone, Copy, Debug)]
pub enum Repair {
    /// Gives an operand, a root or a label range another place.
    Relocate(Item, Place),
    /// Exchanges the places of two operands.
    Swap(u32, u32),
    /// Makes an output undefined, so that it destroys nothing and any read of it succeeds.
    Discard(u32),
    Replace(Gap, Move),
    Insert(Gap, Move),
    /// Takes out a move, or both halves of an exchange.
    Remove(Gap),
    /// Makes the moves from one to another of the same point happen at once.
    Group(Gap, u32),
    /// Adds a root to the safepoint of this instruction.
    List(u32, Root),
    /// Lists a register as live at this instruction.
    Keep(u32, u32),
    /// Takes out a root or a label range.
    Unlist(Item),
}

pub fn moves_at(input: &Input, point: Point) -> Span {
    match point {
        Point::Before(inst) => input.insts[inst.index() as u32].moves,
        Point::Edge(block, edge) => {
            input.edges[input.blocks[block.index() as u32].edges.at(edge)].moves
        }
        _ => Span::default(),
    }
}

/// The positions of the group that has the move at `gap`. It is empty at the end of the point.
pub fn group_at(input: &Input, (point, number): Gap) -> Span {
    let moves = moves_at(input, point);
    if number == moves.len() {
        return Span { start: number, end: number };
    }
    let start = (0..=number).rfind(|&it| !input.moves[moves.at(it)].is_grouped).unwrap_or(0);
    Span { start, end: input.group_end(moves.at(start), moves.end) - moves.start }
}

/// Makes `to` the function and the allocation of `from` with `repairs`, which have the positions of `from`.
pub fn mend(from: &Input, repairs: &[Repair], to: &mut Input) {
    copy_function(from, to);
    let mut repairs = repairs.to_vec();
    // What adds or removes items goes last, and from the back, so that no position has shifted yet.
    repairs.sort_by_key(|repair| match *repair {
        Repair::Remove((_, number)) => (1, !number, 0),
        Repair::Insert((_, number), _) => (1, !number, 1),
        Repair::Unlist(item) => (2, !item.index, item.part as u8),
        Repair::List(..) => (3, 0, 0),
        _ => (0, 0, 0),
    });
    repairs.dedup_by(|a, b| match (*a, *b) {
        (Repair::Unlist(a), Repair::Unlist(b)) => a == b,
        _ => false,
    });
    repairs.into_iter().for_each(|repair| repair.apply(to));
}

impl Repair {
    fn apply(self, input: &mut Input) {
        match self {
            Self::Relocate(Item { part, index }, place) => match part {
                Part::Root => input.roots[index].place = place,
                Part::Label => input.ranges[index].place = place,
                _ => input.operands[index].place = place,
            },
            Self::Swap(a, b) => {
                (input.operands[a].place, input.operands[b].place) =
                    (input.operands[b].place, input.operands[a].place)
            }
            Self::Discard(operand) => discard(input, operand),
            Self::Replace((point, number), step) => {
                let at = moves_at(input, point).at(number);
                input.moves[at] = step;
            }
            Self::Insert(gap, step) => edit_moves(input, gap.0, |moves| {
                moves.insert(moves.len().min(gap.1 as usize), step)
            }),
            Self::Remove((point, number)) => edit_moves(input, point, |moves| {
                let Some(&step) = moves.get(number as usize) else { return };
                let start = number as usize - usize::from(step.is_exchange && step.is_grouped);
                moves.drain(start..moves.len().min(start + 1 + usize::from(step.is_exchange)));
                if let Some(next) = moves.get_mut(start) {
                    next.is_grouped &= step.is_grouped && !step.is_exchange;
                }
            }),
            Self::Group((point, first), last) => {
                let moves = moves_at(input, point);
                (first + 1..=last).for_each(|it| input.moves[moves.at(it)].is_grouped = true);
            }
            Self::List(inst, root) => edit_roots(input, inst, |roots| roots.push(root)),
            Self::Keep(inst, reg) => {
                let live = input.masks[input.insts[inst].live].or(only(reg));
                input.insts[inst].live = input.masks.len();
                input.masks.push(live);
            }
            Self::Unlist(Item { part: Part::Root, index }) => {
                let has_it = |span: Span| span.start <= index && index < span.end;
                if let Some(inst) = (0..input.insts.len()).find(|&it| has_it(input.insts[it].roots))
                {
                    let at = index - input.insts[inst].roots.start;
                    edit_roots(input, inst, |roots| _ = roots.remove(at as usize));
                }
            }
            Self::Unlist(label) => _ = input.ranges.0.remove(label.index as usize),
        }
    }
}

pub fn discard(input: &mut Input, operand: u32) {
    let output = &mut input.operands[operand];
    (output.role, output.policy, output.place) = (OUTPUT, Policy::Undefined, NOWHERE);
}

/// Edits the items of `span`, and returns the span that they then have, and what to do to every other.
fn splice<T: Copy>(
    items: &mut Vec<T>,
    span: Span,
    edit: impl FnOnce(&mut Vec<T>),
) -> (Span, impl Fn(&mut Span)) {
    let range = span.start as usize..span.end as usize;
    let mut edited = items[range.clone()].to_vec();
    edit(&mut edited);
    let end = span.start + edited.len() as u32;
    items.splice(range, edited);
    let shift = move |other: &mut Span| {
        if other.start >= span.end {
            *other = Span { start: other.start - span.end + end, end: other.end - span.end + end };
        }
    };
    (Span { start: span.start, end }, shift)
}

/// Edits the moves of `point`. If it had some, the points keep the order of their moves.
pub fn edit_moves(input: &mut Input, point: Point, edit: impl FnOnce(&mut Vec<Move>)) {
    let (old, count) = (moves_at(input, point), input.moves.len());
    let old = if old.len() == 0 { Span { start: count, end: count } } else { old };
    let (new, shift) = splice(&mut input.moves.0, old, edit);
    input.insts.0.iter_mut().for_each(|inst| shift(&mut inst.moves));
    input.edges.0.iter_mut().for_each(|edge| shift(&mut edge.moves));
    match point {
        Point::Before(inst) => input.insts[inst.index() as u32].moves = new,
        Point::Edge(block, edge) => {
            let edge = input.blocks[block.index() as u32].edges.at(edge);
            input.edges[edge].moves = new;
        }
        _ => {}
    }
}

fn edit_roots(input: &mut Input, inst: u32, edit: impl FnOnce(&mut Vec<Root>)) {
    let (new, shift) = splice(&mut input.roots.0, input.insts[inst].roots, edit);
    input.insts.0.iter_mut().for_each(|inst| shift(&mut inst.roots));
    input.insts[inst].roots = new;
}

/// Copies all but the machine.
fn copy_function(from: &Input, to: &mut Input) {
    macro_rules! copy {
        ($($array:ident)*) => {
            let Input { machine: _, frame_size, prologue, $($array),* } = from;
            $(to.$array.0.clone_from(&$array.0);)*
            (to.frame_size, to.prologue) = (*frame_size, *prologue);
        };
    }
    copy!(values blocks phis edges passed insts operands inputs masks labels moves split_edges
        remakes remake_inputs roots ranges);
}
