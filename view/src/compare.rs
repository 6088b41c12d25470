//! Whether two allocations are of one function.
//!
//! Either may have added blocks on edges, under any numbers. So both are compared without their
//! *relays*: the blocks that are on one edge and do nothing but jump.

use regproof_lir::isa::Op;
use regproof_lir::text::{self, ParseError, Unit, Version};
use regproof_lir::{
    Block, Body, Changed, Function, Inst, Names, Opcode, Place, Safepoint, Value, check_unchanged,
};

/// What a block is called on both sides.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    /// Not a relay.
    Kept { number: u32 },
    /// The relay that comes after `depth` others on this edge of the block `from`.
    Relay { from: u32, edge: usize, depth: usize },
    /// A relay in a cycle of them, which nothing enters.
    Lost,
}

/// An edge between two blocks that are not relays.
struct Route {
    from: Block,
    to: Block,
    /// The last edge on the way, which passes the phis' inputs.
    last: (Block, usize),
    /// Whether every edge on the way can be split.
    can_split: bool,
}

pub struct Skeleton {
    /// By block.
    pub keys: Vec<Key>,
    /// In the order of their sources and edges.
    routes: Vec<Route>,
}

impl Skeleton {
    pub fn new(body: &Body) -> Self {
        let mut incoming = vec![0; body.num_blocks()];
        body.blocks().flat_map(|it| body.successors(it)).for_each(|to| incoming[to.index()] += 1);
        let is_relay = |block: Block| incoming[block.index()] == 1 && only_jumps(body, block);
        let (mut keys, mut routes) = (vec![Key::Lost; body.num_blocks()], Vec::new());
        for from in body.blocks().filter(|&block| !is_relay(block)) {
            let number = body.block_number(from);
            keys[from.index()] = Key::Kept { number };
            for (edge, mut to) in body.successors(from).enumerate() {
                let (mut last, mut depth, mut can_split) =
                    ((from, edge), 0, body.can_split(from, edge));
                while let Some(next) = body.successors(to).next().filter(|_| is_relay(to)) {
                    keys[to.index()] = Key::Relay { from: number, edge, depth };
                    can_split &= body.can_split(to, 0);
                    (last, to, depth) = ((to, 0), next, depth + 1);
                }
                routes.push(Route { from, to, last, can_split });
            }
        }
        Self { keys, routes }
    }

    fn is_kept(&self, block: Block) -> bool {
        matches!(self.keys[block.index()], Key::Kept { .. })
    }

    /// The function without its relays and its allocation.
    fn strip(&self, unit: &Unit) -> Result<Option<Unit>, ParseError> {
        let Unit { machine, body, .. } = unit;
        let (mut printed, mut out) = (String::new(), String::from(Version::Two.line()));
        text::print_function(&mut printed, machine, body, None);
        text::print_machine(&mut out, machine);
        let mut arriving = vec![Vec::new(); body.num_blocks()];
        self.routes.iter().for_each(|route| arriving[route.to.index()].push(route));
        let mut leaving = self.routes.chunk_by(|a, b| a.from == b.from);
        let mut lines = printed.split('\n');
        let mut take = |count| lines.by_ref().take(count).map(String::from).collect::<Vec<_>>();
        let values = (0..body.num_values() as u32).map(Value::new);
        let annotations = values.flat_map(|it| [body.base(it).is_some(), body.hint(it).is_some()]);
        let mut kept = take(1 + body.labels().count() + annotations.filter(|&it| it).count());
        for block in body.blocks() {
            let phis = body.phis(block).count();
            let mut lines = take(1 + phis + body.insts(block).len());
            if !self.is_kept(block) {
                continue;
            }
            for (phi, line) in lines[1..=phis].iter_mut().enumerate() {
                let inputs = arriving[block.index()].iter().flat_map(|route| {
                    let input = body.phi_inputs(route.last.0, route.last.1).nth(phi)?;
                    Some(format!("{} {}", body.block_name(route.from), body.value_name(input)))
                });
                replace_list(line, " = phi", inputs);
            }
            if let (Some(line), Some(_)) = (lines.last_mut(), body.successors(block).next()) {
                let routes = leaving.next().unwrap_or_default();
                replace_list(
                    line,
                    " ->",
                    routes.iter().map(|route| {
                        body.block_name(route.to)
                            + if route.can_split { "" } else { "(unsplittable)" }
                    }),
                );
            }
            kept.append(&mut lines);
        }
        Ok(text::parse(&(out + &kept.join("\n") + "\n}"))?.functions.pop())
    }

    /// The place in `body` that `place` of the stripped function stands for, or one around it.
    fn restore(&self, body: &Body, place: Place) -> Place {
        let kept = || body.blocks().filter(|&block| self.is_kept(block));
        let block = |block: Block| kept().nth(block.index()).unwrap_or_default();
        let insts = || kept().flat_map(|block| body.insts(block).iter());
        let inst = |inst: Inst| insts().nth(inst.index()).unwrap_or_default();
        match place {
            Place::Block(at) => Place::Block(block(at)),
            Place::Phi(at, phi) => Place::Phi(block(at), phi),
            Place::Edge(from, edge) => Place::Edge(block(from), edge),
            Place::PhiInput { from, edge, phi } => {
                let mut routes = self.routes.iter().filter(|route| route.from == block(from));
                let to = routes.nth(edge as usize).map(|route| route.to);
                to.map_or(Place::Function, |to| Place::Phi(to, phi))
            }
            Place::Inst(at) => Place::Inst(inst(at)),
            Place::Operand(at, operand) => Place::Operand(inst(at), operand),
            _ => Place::Function,
        }
    }
}

/// Replaces what follows the last `marker` in `line` by `items`.
fn replace_list(line: &mut String, marker: &str, items: impl Iterator<Item = String>) {
    line.truncate(line.rfind(marker).map_or(line.len(), |at| at + marker.len()));
    *line += &format!(" {}", items.collect::<Vec<_>>().join(", "));
}

fn only_jumps(body: &Body, block: Block) -> bool {
    let is_jump = |inst| {
        [Opcode::Opaque("jump"), Op::Jump.into()].contains(&body.opcode(inst))
            && body.operand_slice(inst).is_empty()
            && body.inputs(inst).next().is_none()
            && body.clobbers(inst).is_empty()
            && body.safepoint(inst) == Safepoint::No
            && body.attributes(inst).is_empty()
    };
    body.insts(block).len() == 1
        && body.insts(block).iter().all(is_jump)
        && body.phis(block).next().is_none()
        && body.successors(block).take(2).count() == 1
}

/// How the function of `other` differs from that of `first`, their allocations aside.
pub fn difference(first: &Unit, other: &Unit) -> Result<Option<Changed>, ParseError> {
    let skeletons = [first, other].map(|unit| Skeleton::new(&unit.body));
    let (Some(old), Some(new)) = (skeletons[0].strip(first)?, skeletons[1].strip(other)?) else {
        return Ok(None);
    };
    let verdict = check_unchanged((&first.machine, &old.body), (&other.machine, &new.body));
    Ok(verdict.err().map(|mut change| {
        change.original = change.original.map(|place| skeletons[0].restore(&first.body, place));
        change.place = skeletons[1].restore(&other.body, change.place);
        change
    }))
}
