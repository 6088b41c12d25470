//! The rules on unsplittable edges and `given` outputs.
//!
//! An edge is *closed* if it cannot be split, leads to a join or to a `given` output, and starts at
//! more than a bare jump. No move can run on it, so values cross it in slots that are filled before
//! its terminator.
//!
//! What the terminator itself writes can only cross where it was written, and the other edges into
//! the target must adapt to that. They can if none of them is a closed edge from another block.

use super::reads::Reads;
use super::{Checked, InvalidFunction, Problem, blocks};
use crate::constraints::{Route, Step};
use crate::{
    Attributes, Block, Class, Function, Machine, Place, Policy, RegSet, Safepoint, Type, Value,
};
use alloc::{collections::BTreeMap, format, vec, vec::Vec};

/// `function` must keep the rules on values and operands.
#[cold]
pub(super) fn check<F: Function>(machine: &Machine, reads: Reads<'_, F>) -> Checked {
    let Reads { function, dominance, .. } = reads;
    let given: Vec<RegSet> = blocks(function).map(|block| given_regs(function, block)).collect();
    let mut arrivals = vec![0_usize; function.num_blocks()];
    for from in blocks(function) {
        for (edge, target) in (0..).zip(function.successors(from)) {
            arrivals[target.index()] += usize::from(dominance.is_reachable(from));
            if !given[target.index()].is_empty() && function.can_split(from, edge as usize) {
                let cause = "an edge into a block with `given` outputs must be `unsplittable`";
                let error = InvalidFunction::new(Problem::Edge, Place::Edge(from, edge), cause);
                return Err(error.see(Place::Block(target), "this has them"));
            }
        }
    }
    let (mut closed, mut leaders) = (Vec::new(), vec![Leader::Nobody; function.num_blocks()]);
    for (from, _) in dominance.reachable().filter(|it| !ends_in_bare_jump(function, it.0)) {
        for (edge, target) in (0..).zip(function.successors(from)) {
            let has_given = !given[target.index()].is_empty();
            if (has_given || arrivals[target.index()] > 1)
                && !function.can_split(from, edge as usize)
            {
                closed.push(Closed { from, edge, target });
                let leader = &mut leaders[target.index()];
                let is_alone = [Leader::Nobody, Leader::Block(from)].contains(leader) && !has_given;
                *leader = if is_alone { Leader::Block(from) } else { Leader::Contested };
            }
        }
    }
    let mut edges = Edges { machine, reads, leaders, stranded: BTreeMap::new() };
    let mut by_source = closed.chunk_by(|a, b| a.from == b.from).peekable();
    for (block, _) in dominance.reachable() {
        let own = by_source.next_if(|own| own[0].from == block).unwrap_or_default();
        edges.leave(own)?;
        edges.room_beside_given(block, given[block.index()], own)?;
    }
    edges.stranded_outputs()
}

fn ends_in_bare_jump(function: &impl Function, block: Block) -> bool {
    let is_bare = |inst| {
        function.operands(inst).next().is_none()
            && function.clobbers(inst).is_empty()
            && function.safepoint(inst) == Safepoint::No
            && !function.attributes(inst).contains(Attributes::RETURNS_TWICE)
    };
    function.successors(block).take(2).count() == 1
        && function.insts(block).last().is_some_and(is_bare)
}

fn given_regs(function: &impl Function, block: Block) -> RegSet {
    let operands = function.insts(block).first().into_iter().flat_map(|it| function.operands(it));
    let given = |policy| if let Policy::Given(reg) = policy { Some(reg) } else { None };
    operands.filter_map(|operand| given(operand.policy())).collect()
}

#[derive(Clone, Copy)]
struct Closed {
    from: Block,
    edge: u32,
    target: Block,
}

/// Whose closed edges decide where values arrive in a block.
#[derive(Clone, Copy, PartialEq)]
enum Leader {
    Nobody,
    Block(Block),
    /// Those of several blocks, or it has `given` outputs.
    Contested,
}

struct Edges<'a, F> {
    machine: &'a Machine,
    reads: Reads<'a, F>,
    leaders: Vec<Leader>,
    /// For a terminator's output, the closed edges of its block that it may not be live across.
    stranded: BTreeMap<Value, Vec<Closed>>,
}

impl<F: Function> Edges<'_, F> {
    fn class(&self, value: Value) -> Class {
        self.machine.type_class(self.reads.function.value_type(value))
    }

    /// Checks the `closed` edges of one block.
    fn leave(&mut self, closed: &[Closed]) -> Checked {
        let Reads { function, values, .. } = self.reads;
        let Some(&Closed { from, edge, .. }) = closed.first() else { return Ok(()) };
        let Some(terminator) = function.insts(from).last() else { return Ok(()) };
        if function.attributes(terminator).contains(Attributes::RETURNS_TWICE) {
            let cause = "the moves after an instruction that returns twice find no place on this \
                         unsplittable edge: end the block with a jump of its own";
            return Err(InvalidFunction::new(Problem::Edge, Place::Edge(from, edge), cause));
        }
        let outputs = function.operands(terminator).filter(|it| it.role().is_output());
        let written: BTreeMap<Value, Policy> = outputs
            .filter_map(|it| Some((it.value()?, it.policy())))
            .filter(|it| !it.1.is_nowhere() && self.machine.is_movable(self.class(it.0)))
            .collect();
        let is_in_slot = |policy| matches!(policy, Policy::Stack | Policy::Arg(_));
        let mut first_edges = BTreeMap::new();
        for &closed @ Closed { edge, target, .. } in closed {
            let inputs = |edge: u32| {
                function.phi_inputs(from, edge as usize).map(|input| values.source(input))
            };
            let is_contested = self.leaders[target.index()] == Leader::Contested;
            for (&output, _) in written.iter().filter(|it| is_contested && !is_in_slot(*it.1)) {
                self.stranded.entry(output).or_default().push(closed);
            }
            let first = *first_edges.entry(target).or_insert(edge);
            for (phi, (input, other)) in (0..).zip(inputs(edge).zip(inputs(first))) {
                if let Some(&policy) = written.get(&input) {
                    // The phi takes over its register, so nothing else can arrive there.
                    let barred = self.stranded.entry(input).or_default();
                    if is_contested
                        || is_in_slot(policy)
                        || matches!(policy, Policy::Any | Policy::TiedAny(_))
                        || barred.last().is_some_and(|last| last.edge == edge)
                    {
                        return Err(stranded(input, closed));
                    }
                    barred.push(closed);
                }
                if input != other {
                    let cause = "two unsplittable edges from one block pass different values to \
                                 this phi, and no move can tell which was taken";
                    let place = Place::PhiInput { from, edge, phi };
                    let error = InvalidFunction::new(Problem::Edge, place, cause);
                    return Err(error.see(Place::Edge(from, first), "the other edge"));
                }
            }
        }
        Ok(())
    }

    /// The moves before a block's first instruction need a register that is not `given`. It
    /// has these `closed` edges.
    fn room_beside_given(&self, block: Block, given: RegSet, closed: &[Closed]) -> Checked {
        let (machine, function) = (self.machine, self.reads.function);
        let insts = function.insts(block);
        let Some(first) = insts.first().filter(|_| !given.is_empty()) else { return Ok(()) };
        if super::structure::is_entry(function, block) {
            return Ok(());
        }
        let operands = || function.operands(first);
        let inputs = || operands().filter(|it| it.role().is_input()).filter_map(|it| it.value());
        let mut moved: Vec<Value> = function.phis(block).chain(inputs()).collect();
        if insts.len() == 1 {
            moved.extend(closed.iter().flat_map(|it| function.phi_inputs(block, it.edge as usize)));
        }
        let mut classes = Vec::new();
        let types: Vec<Type> = inputs().take(2).map(|it| function.value_type(it)).collect();
        for (output, policy) in operands().filter_map(|it| Some((it.value()?, it.policy()))) {
            let route = Route::find(machine, policy, function.value_type(output), &types);
            for step in route.into_iter().flat_map(|route| route.steps) {
                classes.push(match step {
                    Step::Copy { class, .. } => class,
                    _ => self.class(output),
                });
            }
        }
        classes.extend(moved.into_iter().map(|value| self.class(value)));
        let taken = machine.overlaps_of(given);
        let is_full = |&class: &Class| {
            machine.is_movable(class) && (machine.allocatable(class) - taken).is_empty()
        };
        let Some(class) = classes.into_iter().find(is_full) else { return Ok(()) };
        let cause = format!(
            "the `given` outputs take every register of class `{}`, so none is left for the moves \
             before this instruction",
            machine.class_name(class)
        );
        Err(InvalidFunction::new(Problem::Unsatisfiable, Place::Inst(first), cause))
    }

    /// Refuses a stranded output that is live into the target of one of its block's closed edges.
    ///
    /// Such a target is a child of the block in the dominator tree, and so is the top of the subtree
    /// that has the read. A path between them goes from sibling to sibling.
    fn stranded_outputs(&self) -> Checked {
        let Reads { function, dominance, .. } = self.reads;
        if self.stranded.is_empty() {
            return Ok(());
        }
        let position = |block| dominance.region(block).span().start;
        let mut children: Vec<(Block, u32, Block)> = dominance
            .reachable()
            .filter_map(|(block, _)| Some((dominance.parent(block)?, position(block), block)))
            .collect();
        children.sort_unstable();
        let child_toward = |parent: Block, below: Block| {
            let after = children.partition_point(|it| (it.0, it.1) <= (parent, position(below)));
            children[after - 1].2
        };
        let mut siblings = vec![Vec::new(); function.num_blocks()];
        for (from, _) in dominance.reachable() {
            for target in function.successors(from) {
                if let Some(parent) = dominance.parent(target).filter(|&parent| parent != from) {
                    siblings[child_toward(parent, from).index()].push(target);
                }
            }
        }
        let mut reached_by = BTreeMap::new();
        for (&value, barred) in &self.stranded {
            let downward = barred.iter().filter(|it| dominance.parent(it.target) == Some(it.from));
            let mut pending: Vec<(Block, Closed)> = downward.map(|&it| (it.target, it)).collect();
            while let Some((block, closed)) = pending.pop() {
                if reached_by.insert((value, block), closed).is_none() {
                    pending.extend(siblings[block.index()].iter().map(|&next| (next, closed)));
                }
            }
        }
        self.reads.try_for_each(|value, block, _| {
            let home = self.stranded.get(&value).map(|barred| barred[0].from);
            let child = home.filter(|&home| home != block).map(|home| child_toward(home, block));
            let closed = child.and_then(|child| reached_by.get(&(value, child)));
            closed.map_or(Ok(()), |&closed| Err(stranded(value, closed)))
        })
    }
}

fn stranded(value: Value, Closed { from, edge, .. }: Closed) -> InvalidFunction {
    let cause = "is written by the terminator, and may need a move on this unsplittable edge: \
                 lead the edge to a block of its own, with no `given` output";
    InvalidFunction::new(Problem::Edge, Place::Edge(from, edge), cause).about(value)
}
