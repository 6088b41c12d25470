//! Which features a case has. This looks at the finished case, not at the generator's intentions.

use crate::draft::{Draft, DraftInst};
use crate::feature::{FEW_REGISTERS, MANY_OPERANDS, MANY_REGISTERS, SWITCH_WIDTH};
use crate::{Feature, Features, graph};
use regproof_lir::{
    Attributes, ByteOrder, Class, Machine, Operand, Policy, RegKind, Rest, Role, Safepoint, Type,
    Value,
};
use std::collections::BTreeSet;

const ATTRIBUTES: [(Feature, Attributes); 5] = [
    (Feature::Pure, Attributes::PURE),
    (Feature::ZeroConstants, Attributes::ZERO),
    (Feature::NoCall, Attributes::NO_CALL),
    (Feature::NoReturn, Attributes::NO_RETURN),
    (Feature::ReturnsTwice, Attributes::RETURNS_TWICE),
];

pub(crate) fn features(machine: &Machine, draft: &Draft) -> Features {
    let mut found = machine_features(machine);
    flow(draft, &mut found);
    phis(draft, &mut found);
    found.note(Feature::Labels, !draft.labels.is_empty());
    found.note(Feature::Derived, !draft.bases.is_empty());
    found.note(Feature::Hints, !draft.hints.is_empty());
    for block in &draft.blocks {
        let terminator = block.insts.last();
        found.note(Feature::TerminatorOutputs, terminator.is_some_and(|t| t.outputs().count() > 0));
        block.insts.iter().for_each(|inst| instruction(machine, draft, inst, &mut found));
    }
    found
}

pub(crate) fn machine_features(machine: &Machine) -> Features {
    let mut found = abilities(machine);
    let has = |kind| !machine.regs_of_kind(kind).is_empty();
    let usable: Vec<Class> = machine.classes().filter(|&c| is_usable(machine, c)).collect();
    found.note(Feature::Classes, usable.len() > 1);
    let movable = machine.classes().filter(|&class| machine.is_movable(class)).count();
    found.note(Feature::EmptyClass, usable.len() < movable);
    found.note(Feature::Immovable, movable < machine.classes().len());
    found.note(Feature::Saved, has(RegKind::Saved));
    found.note(Feature::Reserved, machine.regs_of_kind(RegKind::Reserved) != machine.zero_regs());
    found.note(Feature::Scratch, has(RegKind::Scratch));
    found.note(Feature::Overlaps, !machine.overlapping().is_empty());
    found.note(Feature::StackMoves, !machine.stack_moves().is_empty());
    for &class in &usable {
        let count = machine.allocatable(class).len();
        let mut scratch = machine.regs_of_kind(RegKind::Scratch).iter();
        found.note(Feature::OneRegister, count == 1);
        found.note(Feature::FewRegisters, (2..=FEW_REGISTERS).contains(&count));
        found.note(Feature::ManyRegisters, count >= MANY_REGISTERS);
        found.note(Feature::NoScratch, !scratch.any(|reg| machine.reg_class(reg) == class));
        found.note(Feature::Widths, !machine.widths(class).is_empty());
    }
    for ty in usable_types(machine) {
        let full = machine.class_size(machine.type_class(ty));
        found.note(Feature::NarrowTypes, machine.type_size(ty) < full);
        found.note(Feature::TracedTypes, machine.trace(ty).is_some());
        found.note(Feature::NoStackMoves, !machine.stack_moves().contains(&machine.move_size(ty)));
    }
    found
}

/// What `machine` declares of its bytes, and of the moves that version 1 lacks.
fn abilities(machine: &Machine) -> Features {
    let mut found = Features::NONE;
    let has_rest = |rest| machine.rests().any(|(.., declared)| declared == rest);
    // A machine of whole registers loses nothing by silence on these two, so it stays in version 1.
    let is_indifferent = machine.byte_order().is_none()
        && !machine.ignores_upper_bits()
        && machine.has_only_whole_registers();
    found.note(Feature::AnyByteOrder, machine.byte_order().is_none() && !is_indifferent);
    found.note(Feature::UpperBits, !machine.ignores_upper_bits() && !is_indifferent);
    found.note(Feature::BigEndian, machine.byte_order() == Some(ByteOrder::Big));
    found.note(Feature::OrderedParts, machine.has_ordered_parts());
    found.note(Feature::Zeroes, has_rest(Rest::Zeroed));
    found.note(Feature::Keeps, has_rest(Rest::Kept));
    found.note(Feature::CrossMoves, machine.cross_moves().next().is_some());
    found.note(Feature::Exchanges, machine.classes().any(|class| machine.can_exchange(class)));
    found.note(Feature::ConstantStores, !machine.constant_stores().is_empty());
    found.note(Feature::ConstantOperands, machine.has_constant_operands());
    found.note(Feature::SlotAlign, machine.slot_align().is_some());
    found.note(Feature::AlignedOperands, machine.has_aligned_operands());
    found.note(Feature::ArgumentAlign, machine.argument_align().is_some());
    found.note(Feature::HomeSpace, machine.home_space() > 0);
    found.note(Feature::ZeroRegisters, !machine.zero_regs().is_empty());
    found
}

/// Whether `class` can have values that are copied and spilled.
pub(crate) fn is_usable(machine: &Machine, class: Class) -> bool {
    machine.class_size(class) > 0
        && !machine.allocatable(class).is_empty()
        && machine.is_movable(class)
}

/// The types that a value can have, but for those of immovable classes.
pub fn usable_types(machine: &Machine) -> Vec<Type> {
    machine.types().filter(|&ty| is_usable(machine, machine.type_class(ty))).collect()
}

fn flow(draft: &Draft, found: &mut Features) {
    let (graph, successors) = (draft.graph(), draft.successors());
    let exits: Vec<usize> = (0..successors.len()).filter(|&b| successors[b].is_empty()).collect();
    let backward = graph::Graph::new(&graph::predecessors(&successors), &exits);
    found.note(Feature::CriticalEdges, !draft.critical_edges().is_empty());
    for (from, (block, targets)) in draft.blocks.iter().zip(&successors).enumerate() {
        found.note(Feature::Branches, targets.len() > 1);
        found.note(Feature::Switches, targets.len() >= SWITCH_WIDTH);
        found.note(Feature::RepeatedEdges, has_repeats(targets.iter()));
        found.note(Feature::Unreachable, !graph.is_reachable(from));
        found.note(Feature::Unsplittable, block.edges.iter().any(|edge| edge.unsplittable));
        found.note(Feature::Osr, block.osr);
        found.note(Feature::Cold, block.cold);
        found.note(Feature::Frequencies, block.frequency.is_some());
    }
    for &from in &graph.order {
        found.note(Feature::EndlessLoops, !backward.is_reachable(from));
        found.note(Feature::ShuffledBlocks, graph.parent(from) > Some(from));
        for &to in successors[from].iter().filter(|&&to| graph.retreats(from, to)) {
            found.note(Feature::Loops, true);
            found.note(Feature::Irreducible, !graph.dominators(from).any(|block| block == to));
        }
    }
}

fn has_repeats<T: Ord>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = BTreeSet::new();
    items.any(|item| !seen.insert(item))
}

fn phis(draft: &Draft, found: &mut Features) {
    let used = draft.read_values();
    let mut phi_of = vec![None; draft.types.len()];
    for (at, block) in draft.blocks.iter().enumerate() {
        block.phis.iter().for_each(|phi| phi_of[phi.index()] = Some(at));
    }
    for edge in draft.blocks.iter().flat_map(|block| &block.edges) {
        for (phi, input) in draft.blocks[edge.to].phis.iter().zip(&edge.passed) {
            found.note(Feature::CyclicPhis, phi != input && phi_of[input.index()] == Some(edge.to));
        }
    }
    for phi in draft.blocks.iter().flat_map(|block| &block.phis) {
        found.note(Feature::Phis, true);
        found.note(Feature::DeadPhis, !used[phi.index()]);
    }
}

/// The features that `inst` of `draft` has by itself.
pub(crate) fn instruction_features(machine: &Machine, draft: &Draft, inst: &DraftInst) -> Features {
    let mut found = Features::NONE;
    instruction(machine, draft, inst, &mut found);
    found
}

fn instruction(machine: &Machine, draft: &Draft, inst: &DraftInst, found: &mut Features) {
    let at_safepoint = inst.safepoint != Safepoint::No;
    let read = inst.operands().filter(|op| !op.role().is_output() && op.role() != Role::Recovered);
    found.note(Feature::RepeatedValues, has_repeats(read.filter_map(Operand::value)));
    found.note(Feature::ManyOperands, inst.operands.len() >= MANY_OPERANDS);
    found.note(Feature::Clobbers, !inst.clobbers.is_empty());
    found.note(Feature::Literals, !inst.literals.is_empty());
    found.note(Feature::Constants, inst.constant);
    found.note(Feature::ConstantClobbers, inst.constant && !inst.clobbers.is_empty());
    ATTRIBUTES.iter().for_each(|&(feature, attribute)| found.note(feature, inst.is(attribute)));
    found.note(Feature::Safepoints, at_safepoint);
    found.note(Feature::LiveSafepoints, inst.safepoint == Safepoint::RootsAndLive);
    for operand in inst.operands() {
        let is_traced_temp = operand.temp_type().is_some_and(|ty| machine.trace(ty).is_some());
        found.note(Feature::TracedTemps, at_safepoint && is_traced_temp);
        *found = found.with(role_feature(operand.role())).with(policy_feature(operand));
    }
    for class in machine.classes().filter(|&class| is_usable(machine, class)) {
        let operands = inst.operands().filter(|&op| machine.type_class(draft.type_of(op)) == class);
        found.note(Feature::FullPressure, pressure(operands) >= machine.allocatable(class).len());
    }
}

fn role_feature(role: Role) -> Option<Feature> {
    match role {
        Role::EarlyOutput => Some(Feature::Early),
        Role::LateInput => Some(Feature::Late),
        Role::Temp => Some(Feature::Temps),
        Role::Snapshot => Some(Feature::Snapshots),
        Role::EarlySnapshot => Some(Feature::EarlySnapshots),
        Role::Recovered => Some(Feature::Recovered),
        _ => None,
    }
}

fn policy_feature(operand: Operand) -> Option<Feature> {
    match operand.policy() {
        Policy::Any if !operand.role().is_snapshot() => Some(Feature::Any),
        Policy::Stack => Some(Feature::Stack),
        Policy::Fixed(_) => Some(Feature::Fixed),
        Policy::Subset(_) => Some(Feature::Subsets),
        Policy::Tied(_) => Some(Feature::Tied),
        Policy::Same(_) => Some(Feature::Copies),
        Policy::Arg(_) => Some(Feature::Arg),
        Policy::Out(_) => Some(Feature::Out),
        Policy::TiedEither(..) => Some(Feature::TiedEither),
        Policy::TiedAny(_) => Some(Feature::TiedAny),
        Policy::Next(_) => Some(Feature::Groups),
        Policy::Given(_) => Some(Feature::Given),
        Policy::Undefined => Some(Feature::Undefined),
        Policy::Part(_) => Some(Feature::Parts),
        Policy::Insert(_) => Some(Feature::Inserts),
        Policy::Unread => Some(Feature::Unread),
        _ => None,
    }
}

/// A lower bound on how many registers `operands` need at once.
fn pressure(operands: impl Iterator<Item = Operand>) -> usize {
    let (mut read, mut late) = (BTreeSet::<Value>::new(), BTreeSet::<Value>::new());
    let (mut early, mut written) = (0, 0);
    for operand in operands {
        let is_tied = match operand.policy() {
            Policy::Reg | Policy::Fixed(_) | Policy::Subset(_) => false,
            Policy::Next(_) | Policy::Given(_) => false,
            Policy::Tied(_) | Policy::TiedEither(..) => true,
            _ => continue,
        };
        if operand.role().is_input() {
            read.extend(operand.value());
            late.extend(operand.value().filter(|_| operand.role() == Role::LateInput));
        } else {
            early += usize::from(operand.role() != Role::Output && !is_tied);
            written += 1;
        }
    }
    (read.len() + early).max(late.len() + written)
}
