//! Which instructions sink, and where to.

use crate::cfg::Cfg;
use crate::code::{Code, InstId, PerValue};
use crate::flags::Flags;
use regproof_lir::isa::Op;
use regproof_lir::{Role, Value};

/// A block that runs less often than this for each call counts as cold.
const RARE: f32 = 1.0 / 64.0;
/// How many exits may each get a copy of an instruction. It bounds the growth of the code.
const MOST_COPIES: usize = 4;
/// How many values may have to live longer on the hot path for one sunk value that no longer does.
/// Two lets any single operation on two inputs go, and keeps a large tree from being turned over.
const MOST_STRETCHED: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    /// This block, and all that it dominates.
    Block(usize),
    /// The snapshot of this `guard`.
    Guard(InstId),
}

pub struct Exit {
    pub site: Site,
    /// The position of the instruction at which it leaves the hot path.
    position: usize,
    /// If it is not known to be cold, it takes work only from this block, which branches to it.
    only_from: Option<usize>,
}

pub struct Exits {
    pub all: Vec<Exit>,
    /// The exit that each block is part of.
    pub of_block: Vec<Option<usize>>,
    /// The reachable instructions in order, each with its block and the exit of its snapshot.
    steps: Vec<(usize, InstId, Option<usize>)>,
}

impl Exits {
    pub fn find(code: &Code<'_>, cfg: &Cfg) -> Self {
        let mut exits = Self { all: Vec::new(), of_block: code.per_block(None), steps: Vec::new() };
        let (incoming, mut ends) = (code.incoming(cfg.order.iter().copied()), code.per_block(0));
        let flags = Flags::new(code);
        for &block in &cfg.order {
            let (parent, this) = (cfg.parents[block], &code[block]);
            let is_cold = this.frequency.map_or(this.cold, |frequency| frequency < RARE)
                || code[code.terminator(block)].op == Some(Op::Trap);
            let leaves = this.edges.is_empty()
                && matches!(incoming[block][..], [(from, _)] if code[from].edges.len() > 1);
            let outer = parent.and_then(|parent| exits.of_block[parent]);
            exits.of_block[block] = outer.or_else(|| {
                let position = parent.map_or(0, |parent| ends[parent]);
                let only_from = parent.filter(|_| !is_cold);
                let has_room = !flags.may_be_live(code, block, 0);
                (has_room && (is_cold || leaves))
                    .then(|| exits.add(Site::Block(block), position, only_from))
            });
            for &id in &this.insts {
                let has_exit = code[id].op == Some(Op::Guard) && exits.of_block[block].is_none();
                ends[block] = exits.steps.len();
                let exit = has_exit.then(|| exits.add(Site::Guard(id), ends[block], None));
                exits.steps.push((block, id, exit));
            }
        }
        exits
    }

    fn add(&mut self, site: Site, position: usize, only_from: Option<usize>) -> usize {
        self.all.push(Exit { site, position, only_from });
        self.all.len() - 1
    }
}

/// An instruction that sinks, its output, and the exits that get it.
type Sunk = (InstId, Value, Vec<usize>);

/// The instructions to sink, definitions before uses.
pub fn choose(code: &Code<'_>, cfg: &Cfg, exits: &Exits) -> Vec<Sunk> {
    let mut stays = code.per_value(false);
    let (candidates, last_uses) = plan(code, cfg, exits, &stays);
    // How many values must live longer if each candidate sinks, with the candidates that it needs.
    let mut stretched = code.per_value(None);
    for (id, output, targets) in candidates {
        let farthest = targets.iter().map(|&exit| exits.all[exit].position).max().unwrap_or(0);
        let mut inputs: Vec<Value> = code[id].uses().collect();
        inputs.dedup();
        let dies = |input: Value| last_uses[input] < farthest && !code.is_rematerialized(input);
        let count = inputs.iter().map(|&it| stretched[it].unwrap_or(u32::from(dies(it)))).sum();
        stays[output] = count > MOST_STRETCHED;
        stretched[output] = Some(if stays[output] { 1 } else { count });
    }
    plan(code, cfg, exits, &stays).0
}

/// The exits that need each value, or `None` once the hot path does.
struct Needs(PerValue<Option<Vec<usize>>>);

impl Needs {
    fn add(&mut self, value: Value, exit: Option<usize>) {
        match (&mut self.0[value], exit) {
            (Some(exits), Some(exit)) if exits.contains(&exit) => {}
            (Some(exits), Some(exit)) if exits.len() < MOST_COPIES => exits.push(exit),
            (need, _) => *need = None,
        }
    }
}

/// What can sink but for `stays`, and the position of each value's last use that does not.
fn plan(
    code: &Code<'_>,
    cfg: &Cfg,
    exits: &Exits,
    stays: &PerValue<bool>,
) -> (Vec<Sunk>, PerValue<usize>) {
    let (mut needs, mut last_uses) = (Needs(code.per_value(Some(Vec::new()))), code.per_value(0));
    for block in code.blocks().filter(|&block| !cfg.is_reachable(block)) {
        let used = code[block].insts.iter().flat_map(|&id| code[id].uses());
        used.chain(code.passed_by(block).map(|it| it.1)).for_each(|value| needs.add(value, None));
    }
    let mut sunk = Vec::new();
    for (position, &(block, id, guard_exit)) in exits.steps.iter().enumerate().rev() {
        let (inst, own_exit) = (&code[id], exits.of_block[block]);
        let output = inst.output().filter(|&it| inst.is_pure() && own_exit.is_none() && !stays[it]);
        let targets = output.and_then(|output| Some((output, needs.0[output].take()?)));
        if let Some((output, mut targets)) = targets.filter(|it| may_sink(code, exits, block, it)) {
            targets.sort_unstable();
            for input in inst.uses() {
                targets.iter().for_each(|&exit| needs.add(input, Some(exit)));
            }
            sunk.push((id, output, targets));
            continue;
        }
        let mut add = |value: Value, exit: Option<usize>| {
            needs.add(value, exit);
            last_uses[value] = position.max(last_uses[value]);
        };
        inst.values(Role::is_input).for_each(|value| add(value, own_exit));
        inst.values(Role::is_snapshot).for_each(|value| add(value, guard_exit.or(own_exit)));
        if id == code.terminator(block) {
            code.passed_by(block).for_each(|(_, input)| add(input, own_exit));
        }
    }
    sunk.reverse();
    (sunk, last_uses)
}

fn may_sink(
    code: &Code<'_>,
    exits: &Exits,
    block: usize,
    (value, targets): &(Value, Vec<usize>),
) -> bool {
    let takes = |exit: &Exit| match (exit.site, exit.only_from) {
        // A snapshot can hold a constant at no cost.
        (Site::Guard(_), _) => code.constant(*value).is_none(),
        (_, Some(from)) => from == block && targets.len() == 1,
        (_, None) => true,
    };
    !targets.is_empty() && targets.iter().all(|&exit| takes(&exits.all[exit]))
}
