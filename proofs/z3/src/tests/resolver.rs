//! The resolver's moves equal the parallel move, for every graph on up to five locations.

use super::Prover;
use crate::bits::{Bits, unknown};
use crate::storage::{Storage, address, move_size};
use regproof_core::moves::{Resolver, Room, Transfer};
use regproof_lir::{Location, Machine, Move, Reg, RegKind, RegSet, Type, Value, text};
use std::collections::BTreeMap;
use z3::ast::{BV, Bool};

const MOST_LOCATIONS: usize = 5;
/// The end of the graphs' slots. It is not aligned for the widest emergency slot.
const FRAME: u32 = 40;

/// Locations and types to make graphs from. Locations in one group are alike, so that a graph takes
/// only the first few of each.
struct Family {
    groups: &'static [&'static str],
    types: &'static [&'static str],
}

const KINDS: Family = Family {
    groups: &["r0", "r1 r2 r3 r4", "[0] [8] [16] [24] [32]", "arg[0]", "out[0]", "#"],
    types: &["int"],
};
const WIDTHS: Family = Family {
    groups: &["r0", "r1", "f0", "[0]", "[4]", "[8]", "arg[0]", "#"],
    types: &["i32", "int", "f64", "vector"],
};
const OVERLAPS: Family = Family {
    groups: &["s0", "s1", "s2", "d0", "d1", "q0", "[0]", "[4]", "[8]", "[16]", "#"],
    types: &["single", "double", "quad"],
};

/// All the machines number their registers and types alike, so that a graph is the same in each.
/// Where `t` and `u` are not for scratch, they are reserved, and no move may name them.
fn machine(scratch: bool, stack_moves: bool) -> Machine {
    let spare = if scratch { "scratch" } else { "reserved" };
    let source = format!(
        "machine m {{
           class int size 8\n regs r0 r1 r2 r3 r4\n {spare} t\n widths 4
           class vector size 16\n regs f0 f1\n widths 8
           class single size 4\n regs s0 s1 s2 s3
           class double size 8\n regs d0 d1\n {spare} u
           class quad size 16\n regs q0
           overlap d0 = s0 s1\n overlap d1 = s2 s3\n overlap q0 = d0 d1
           type i32 of int size 4\n type f64 of vector size 8\n {}
         }}",
        if stack_moves { "stack_moves 8" } else { "" },
    );
    Machine::clone(&text::parse(&source).unwrap().machines[0])
}

fn location(machine: &Machine, name: &str) -> Location {
    let offset = |prefix| name.strip_prefix(prefix)?.strip_suffix(']')?.parse::<u16>().ok();
    let slot = offset("[").map(|offset| Location::Slot(offset.into()));
    let memory = slot.or(offset("arg[").map(Location::Arg)).or(offset("out[").map(Location::Out));
    let constant = (name == "#").then_some(Location::Constant(Value::new(0)));
    memory.or(constant).unwrap_or_else(|| machine.reg_named(name).unwrap().into())
}

/// Which registers must survive, besides the destinations.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Live {
    /// None, so that any that the graph leaves alone is free.
    None,
    /// As many as can, the sources too, preferring small ones. No register is ever free.
    All,
    /// As many as can, but for the sources, preferring large ones. The destinations are listed.
    Others,
}

/// What a graph is resolved with: scratch registers, stack moves and live registers.
type Setting = (bool, bool, Live);

/// Each graph is proved in each of these.
const SETTINGS: [Setting; 5] = [
    (false, false, Live::All),
    (false, false, Live::Others),
    (false, false, Live::None),
    (true, false, Live::All),
    (false, true, Live::All),
];

/// Makes every graph of a family.
struct Graphs<'g> {
    machine: Machine,
    visit: &'g mut dyn FnMut(&[Transfer]),
}

impl Graphs<'_> {
    fn overlap(&self, (a, a_type): (Location, Type), (b, b_type): (Location, Type)) -> bool {
        let end = |start: u64, ty| start + u64::from(self.machine.move_size(ty));
        match (a.reg().zip(b.reg()), address(a).zip(address(b))) {
            (Some((a, b)), _) => self.machine.overlaps(a).contains(b),
            (_, Some((a, b))) => a < end(b, b_type) && b < end(a, a_type),
            _ => a == b,
        }
    }

    fn fits(&self, location: Location, ty: Type) -> bool {
        match location {
            Location::Reg(reg) => self.machine.reg_class(reg) == self.machine.type_class(ty),
            _ => address(location).unwrap_or(0).is_multiple_of(self.machine.move_size(ty).into()),
        }
    }

    /// Whether `next` can happen at once with `graph`: no two values overlap, before or after.
    fn admits(&self, graph: &[Transfer], next: Transfer) -> bool {
        let (from, to) = ((next.from, next.ty), (next.to, next.ty));
        graph.iter().all(|it| {
            !self.overlap((it.to, it.ty), to)
                && ((it.from, it.ty) == from || !self.overlap((it.from, it.ty), from))
        })
    }

    /// Visits every graph that names just the locations of one choice from `family`. Gives how many.
    fn family(&mut self, family: &Family) -> u64 {
        let types = family.types.iter().map(|name| self.machine.type_named(name).unwrap());
        let (types, mut choices): (Vec<_>, _) = (types.collect(), vec![Vec::new()]);
        for group in family.groups {
            let group: Vec<_> =
                group.split(' ').map(|name| location(&self.machine, name)).collect();
            let longer = choices.iter().flat_map(|choice: &Vec<_>| {
                (0..=group.len()).map(|count| [choice, &group[..count]].concat())
            });
            choices = longer.filter(|choice| choice.len() <= MOST_LOCATIONS).collect();
        }
        let each = choices.iter().map(|locations| {
            let into = |&to| {
                let all = locations
                    .iter()
                    .flat_map(|&from| types.iter().map(move |&ty| Transfer::new(from, to, ty)));
                all.filter(|it| {
                    address(to).is_some() && self.fits(it.from, it.ty) && self.fits(to, it.ty)
                })
                .collect()
            };
            let options: Vec<Vec<_>> = locations.iter().map(into).collect();
            self.extend(locations, &options, &mut Vec::new())
        });
        each.sum()
    }

    /// `options` has, for each location that is still undecided, the transfers that could write it.
    fn extend(
        &mut self,
        locations: &[Location],
        options: &[Vec<Transfer>],
        graph: &mut Vec<Transfer>,
    ) -> u64 {
        let Some((first, rest)) = options.split_first() else {
            if !locations.iter().all(|&at| graph.iter().any(|it| it.from == at || it.to == at)) {
                return 0;
            }
            (self.visit)(graph);
            return 1;
        };
        let mut count = self.extend(locations, rest, graph);
        for &next in first {
            if self.admits(graph, next) {
                graph.push(next);
                count += self.extend(locations, rest, graph);
                graph.pop();
            }
        }
        count
    }
}

/// What the resolver made of a graph in one setting.
#[derive(Clone, Default, PartialEq)]
struct Solution {
    moves: Vec<Move>,
    /// The live registers that some move overlaps. The others need no proof.
    kept: RegSet,
}

/// The resolver in one setting.
struct Solver {
    machine: Machine,
    live: Live,
    resolver: Resolver,
    solution: Solution,
}

impl Solver {
    fn new((scratch, stack_moves, live): Setting) -> Self {
        let (resolver, solution) = Default::default();
        Self { machine: machine(scratch, stack_moves), live, resolver, solution }
    }

    fn survivors(&self, graph: &[Transfer]) -> RegSet {
        let machine = &self.machine;
        if self.live == Live::None {
            return RegSet::EMPTY;
        }
        let written = machine.overlaps_of(graph.iter().filter_map(|it| it.to.reg()).collect());
        let sources: RegSet = graph.iter().filter_map(|it| it.from.reg()).collect();
        let spare =
            machine.regs_of_kind(RegKind::Scratch) | machine.regs_of_kind(RegKind::Reserved);
        let mut taken = written | machine.overlaps_of(sources) | spare;
        let mut live = if self.live == Live::All { sources - written } else { RegSet::EMPTY };
        let count = machine.regs().len();
        for at in 0..count {
            let reg = Reg::new(if self.live == Live::All { at } else { count - 1 - at } as u8);
            if !taken.contains(reg) {
                live.insert(reg);
                taken |= machine.overlaps(reg);
            }
        }
        live
    }

    /// Resolves `graph`, lets `tamper` change the moves, and requires each to be legal.
    fn solve(
        &mut self,
        graph: &[Transfer],
        tamper: impl FnOnce(&mut Vec<Move>),
    ) -> Result<(), String> {
        let survivors = self.survivors(graph);
        let listed =
            graph.iter().filter_map(|it| it.to.reg()).filter(|_| self.live == Live::Others);
        let room = Room::new(survivors | listed.collect(), FRAME);
        let resolved = self.resolver.resolve(&self.machine, graph, room);
        let (frame, Solution { moves, kept }) = (resolved.frame_size, &mut self.solution);
        resolved.moves.clone_into(moves);
        tamper(moves);
        let written = moves.iter().filter_map(|step| step.to.reg()).collect();
        *kept = survivors & self.machine.overlaps_of(written);
        let moves = &self.solution.moves;
        match moves.iter().find(|&&step| !self.is_legal(step, graph, frame)) {
            Some(step) => Err(format!("{step:?} is not allowed, in {moves:?}")),
            None => Ok(()),
        }
    }

    /// Whether the machine has this move, and it writes no memory but a destination or an emergency
    /// slot.
    fn is_legal(&self, step: Move, graph: &[Transfer], frame: u32) -> bool {
        let (machine, size) = (&self.machine, move_size(&self.machine, step));
        let [from, to] =
            [step.from, step.to].map(|end| end.reg().map(|reg| machine.reg_class(reg)));
        let has_size = match (step.from, from.or(to)) {
            (Location::Constant(_), _) => {
                let constant = graph.iter().find(|it| it.from == step.from);
                step.size.is_none()
                    && to.is_some()
                    && to == constant.map(|it| machine.type_class(it.ty))
            }
            (_, Some(class)) => {
                size == machine.class_size(class).into()
                    || machine.widths(class).contains(&(size as u16))
            }
            (_, None) => machine.stack_moves().contains(&(size as u16)),
        };
        let is_aligned = |end| address(end).unwrap_or(0).is_multiple_of(size.into());
        let is_ours = match step.to {
            Location::Reg(_) => true,
            Location::Slot(offset) if offset >= FRAME => offset + size <= frame,
            to => graph.iter().any(|it| it.to == to && size <= machine.move_size(it.ty).into()),
        };
        let one_class = from.zip(to).is_none_or(|(from, to)| from == to);
        let is_reserved =
            |end: Location| end.reg().is_some_and(|reg| machine.reg_kind(reg) == RegKind::Reserved);
        !is_reserved(step.from)
            && !is_reserved(step.to)
            && has_size
            && one_class
            && is_aligned(step.from)
            && is_aligned(step.to)
            && is_ours
    }
}

/// Runs solutions on unknown bits.
struct Proof {
    /// What a move does is the same on each of the machines.
    machine: Machine,
    prover: Prover,
    always: Bool,
    /// The unknown contents of each location, by address and size.
    contents: BTreeMap<(Option<u64>, u16), BV>,
}

impl Proof {
    fn new() -> Self {
        let (machine, always) = (machine(true, true), Bool::from_bool(true));
        Self { machine, prover: Prover::new(), always, contents: BTreeMap::new() }
    }

    /// A register is unknown over its whole width, whatever part of it the value takes.
    fn contents(&mut self, location: Location, ty: Type) -> BV {
        let size = match location {
            Location::Reg(reg) => self.machine.class_size(self.machine.reg_class(reg)),
            _ => self.machine.move_size(ty),
        };
        self.contents
            .entry((address(location), size))
            .or_insert_with(|| unknown(size.into()))
            .clone()
    }

    fn prove(&mut self, graph: &[Transfer], solution: &Solution) -> Result<(), String> {
        let (machine, moves) = (&self.machine, &solution.moves);
        let whole = |reg| Transfer::new(reg, reg, machine.class_type(machine.reg_class(reg)));
        let kept = solution.kept.iter().map(whole);
        let wanted: Vec<_> = graph.iter().copied().chain(kept).collect();
        let sources: Vec<_> = wanted.iter().map(|it| self.contents(it.from, it.ty)).collect();
        let (machine, mut storage) = (&self.machine, Storage::default());
        for (transfer, bits) in wanted.iter().zip(&sources) {
            storage.write(machine, transfer.from, bits.clone());
        }
        let constant = |value| {
            Some(sources[graph.iter().position(|it| it.from == Location::Constant(value))?].clone())
        };
        moves.iter().for_each(|&step| storage.run(machine, &[step], constant));
        wanted.iter().zip(&sources).try_for_each(|(transfer, bits)| {
            let size = machine.type_size(transfer.ty).into();
            let equal = self.prover.equal(
                &self.always,
                &storage.read(transfer.to, size),
                &bits.part(0, size),
                "it",
            );
            equal.map_err(|why| format!("at {:?} after {moves:?}, {why}", transfer.to))
        })
    }
}

/// How many graphs `family` has. Each is proved in every setting.
fn prove_family(family: &Family) -> u64 {
    let (mut solvers, mut proof) = (SETTINGS.map(Solver::new), Proof::new());
    let visit = &mut |graph: &[Transfer]| {
        for (at, setting) in SETTINGS.iter().enumerate() {
            let proved = solvers[at].solve(graph, |_| {}).and_then(|()| {
                // Most graphs have the same solution in several settings.
                let solution = &solvers[at].solution;
                let is_proved = solvers[..at].iter().any(|earlier| earlier.solution == *solution);
                if is_proved { Ok(()) } else { proof.prove(graph, solution) }
            });
            proved.unwrap_or_else(|why| panic!("in the setting {setting:?}, {graph:?}: {why}"));
        }
    };
    Graphs { machine: machine(false, false), visit }.family(family)
}

#[test]
fn every_graph_of_registers_slots_and_constants() {
    assert_eq!(prove_family(&KINDS), 208_861);
}

#[test]
fn every_graph_of_mixed_classes_and_widths() {
    assert_eq!(prove_family(&WIDTHS), 518_490);
}

#[test]
fn every_graph_of_overlapping_registers() {
    assert_eq!(prove_family(&OVERLAPS), 331_768);
}

#[test]
fn the_graphs_on_registers_alone_are_all_the_partial_functions() {
    // Choose the k of n locations that a graph names: together that must give (n + 1)^n graphs.
    let groups: &[&str] = &["r0", "r1", "r2", "r3", "r4"];
    assert_eq!(prove_family(&Family { groups, types: &["int"] }), 6u64.pow(5));
}

#[test]
fn moves_that_were_tampered_with_are_refuted() {
    let (mut solver, mut proof) = (Solver::new(SETTINGS[0]), Proof::new());
    let at = |name| location(&machine(false, false), name);
    let int = solver.machine.type_named("int").unwrap();
    let cycle = [("[0]", "[8]"), ("[8]", "r1"), ("r1", "[0]")]
        .map(|(from, to)| Transfer::new(at(from), at(to), int));
    let mut prove = |tamper: &mut dyn FnMut(&mut Vec<Move>)| {
        solver.solve(&cycle, tamper).and_then(|()| proof.prove(&cycle, &solver.solution))
    };
    let mut count = 0;
    prove(&mut |moves| count = moves.len()).unwrap();
    assert!(count > cycle.len() + 2, "a register is borrowed");
    for at in 0..count {
        let dropped = prove(&mut |moves| _ = moves.remove(at));
        assert!(dropped.unwrap_err().contains("refuted"), "without move {at}");
        let narrowed = prove(&mut |moves| moves[at] = moves[at].sized(4));
        assert!(narrowed.unwrap_err().contains("refuted"), "with move {at} narrowed");
    }
    for stray in ["[16]", "t"] {
        let longer = prove(&mut |moves| moves.push(Move::new(at("r1"), at(stray))));
        assert!(longer.unwrap_err().contains("not allowed"), "with a move to {stray}");
    }
}
