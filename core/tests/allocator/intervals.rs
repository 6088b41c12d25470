//! Intervals against a model that walks back from every use, on arbitrary control flow.

use crate::{function, holds};
use regproof_core::intervals::Intervals;
use regproof_lir::{Block, Body, Function, FunctionBuilder, Inst, Machine, Operand, Role, Value};
use std::collections::BTreeSet;

/// The blocks that can be reached without entering `barred`.
fn reachable(successors: &[Vec<usize>], entries: usize, barred: usize) -> BTreeSet<usize> {
    let (mut seen, mut stack) = (BTreeSet::new(), Vec::from_iter(0..entries));
    while let Some(block) = stack.pop() {
        if block != barred && seen.insert(block) {
            stack.extend(&successors[block]);
        }
    }
    seen
}

/// A valid function whose shape follows `bytes`: any graph, one or two entries, and at times
/// more values than a live set holds in place.
fn generate(machine: &Machine, bytes: &[u8]) -> Body {
    let mut bytes = bytes.iter().copied().cycle().enumerate();
    let mut below =
        |bound: usize| bytes.next().map_or(0, |(at, byte)| usize::from(byte) * 7 + at / 64) % bound;
    let (count, entries, bulk) = (3 + below(10), 1 + below(4) / 3, 100 * (below(16) / 15));
    let successors: Vec<Vec<usize>> = (0..count)
        .map(|_| {
            (0..[0, 1, 2, 2, 2, 3][below(6)]).map(|_| entries + below(count - entries)).collect()
        })
        .collect();
    let int = machine.type_named("int").unwrap();
    let mut builder = FunctionBuilder::new(machine, "generated");
    let blocks: Vec<Block> = (0..count).map(|_| builder.block()).collect();
    if entries == 2 {
        builder.set_osr(blocks[1]);
    }
    let defined: Vec<Vec<Value>> =
        (0..count).map(|_| (0..4 + bulk).map(|_| builder.value(int)).collect()).collect();
    let all = reachable(&successors, entries, count);
    let inherited = |block: usize| -> Vec<Value> {
        let dominates = |&other: &usize| {
            other != block
                && all.contains(&block)
                && !reachable(&successors, entries, other).contains(&block)
        };
        (0..count).filter(dominates).flat_map(|other| defined[other].clone()).collect()
    };
    for block in 0..count {
        let mut usable = inherited(block);
        let sources: Vec<usize> = (0..count)
            .flat_map(|from| successors[from].iter().filter(|&&to| to == block).map(move |_| from))
            .collect();
        let phis = if sources.is_empty() { 0 } else { below(3) };
        for &phi in &defined[block][..phis] {
            let inputs = sources.iter().map(|&from| {
                let choice = [inherited(from), defined[from].clone()].concat();
                (blocks[from], choice[below(choice.len())])
            });
            builder.phi(blocks[block], phi, inputs.collect::<Vec<_>>());
            usable.push(phi);
        }
        for &value in &defined[block][phis..] {
            let mut operands = vec![[Operand::output, Operand::early_output][below(2)](value)];
            for _ in 0..below(3).min(usable.len()) {
                let read = [Operand::input, Operand::late_input, Operand::snapshot][below(3)];
                operands.push(read(usable[below(usable.len())]));
            }
            builder.inst(blocks[block], "op").operands(operands);
            usable.push(value);
        }
        let end = builder.inst(blocks[block], "end");
        successors[block].iter().fold(end, |end, &to| end.to(blocks[to]));
    }
    builder.finish().unwrap()
}

/// What the model knows of a value.
#[derive(Clone, Default)]
struct Life {
    /// Its block and its first position.
    definition: Option<(Block, u32)>,
    /// Blocks and positions where it is needed.
    needs: Vec<(Block, u32)>,
    uses: Vec<(u32, Inst)>,
}

fn lives(body: &Body, intervals: &Intervals) -> Vec<Life> {
    let mut lives = vec![Life::default(); body.num_values()];
    for block in intervals.blocks() {
        let positions = intervals.positions(block).unwrap();
        body.phis(block)
            .for_each(|phi| lives[phi.index()].definition = Some((block, positions.start)));
        for (inst, at) in body.insts(block).iter().zip(positions.clone().step_by(2)) {
            assert_eq!(intervals.inst_at(at + 1), Some(inst));
            for operand in body.operands(inst) {
                let life = &mut lives[operand.value().unwrap().index()];
                life.needs.push((block, at + u32::from(operand.role() != Role::Input)));
                match operand.role() {
                    Role::Output => life.definition = Some((block, at + 1)),
                    Role::EarlyOutput => life.definition = Some((block, at)),
                    role => life.uses.push((at + u32::from(role != Role::Input), inst)),
                }
            }
        }
        let passed =
            (0..body.successors(block).count()).flat_map(|edge| body.phi_inputs(block, edge));
        passed.for_each(|input| lives[input.index()].needs.push((block, positions.end - 1)));
    }
    lives
}

pub fn agrees_with_the_model(body: &Body, intervals: &Intervals) -> bool {
    let mut live_in = BTreeSet::new();
    for (value, life) in (0..).map(Value::new).zip(lives(body, intervals)) {
        let (mut live, mut needs) = (BTreeSet::new(), life.needs);
        while let Some((block, last)) = needs.pop() {
            let defined = life.definition.filter(|definition| definition.0 == block);
            live.extend(defined.map_or(intervals.positions(block).unwrap().start, |d| d.1)..=last);
            if defined.is_none() && live_in.insert((block, value)) {
                let sources =
                    intervals.blocks().filter(|&from| body.successors(from).any(|to| to == block));
                needs
                    .extend(sources.map(|from| (from, intervals.positions(from).unwrap().end - 1)));
            }
        }
        let hull = live.first().map_or(0..0, |&first| first..live.last().unwrap() + 1);
        if !intervals.ranges(value).flatten().eq(live.iter().copied())
            || !intervals
                .holes(value)
                .flatten()
                .eq(hull.filter(|position| !live.contains(position)))
            || intervals.holes(value).any(|hole| hole.is_empty())
            || !intervals.uses(value).map(|read| (read.position, read.inst)).eq(life.uses)
        {
            return false;
        }
    }
    live_in
        == intervals
            .blocks()
            .flat_map(|block| intervals.live_in(block).map(move |value| (block, value)))
            .collect()
}

#[test]
fn ranges_holes_uses_and_live_sets_match_a_naive_model() {
    fn property(bytes: Vec<u8>) -> bool {
        let machine = Machine::builtin("x64").unwrap();
        let body = generate(&machine, &bytes);
        agrees_with_the_model(&body, &Intervals::new(&machine, &body).unwrap())
    }
    holds(300, 400, property as fn(_) -> _);
}

#[test]
fn the_model_notices_the_intervals_of_another_function() {
    let late = function("b0:\n v0:int = \"op\"\n \"op\" v0(late)\n \"exit\"");
    let early = function("b0:\n v0:int = \"op\"\n \"op\" v0\n \"exit\"");
    let intervals = Intervals::new(&late.machine, &late.body).unwrap();
    assert!(agrees_with_the_model(&late.body, &intervals));
    assert!(!agrees_with_the_model(&early.body, &intervals));
}

#[test]
fn every_backward_edge_closes_a_contiguous_loop() {
    fn property(bytes: Vec<u8>) -> bool {
        let machine = Machine::builtin("x64").unwrap();
        let body = generate(&machine, &bytes);
        let intervals = Intervals::new(&machine, &body).unwrap();
        let start = |block| intervals.positions(block).unwrap().start;
        let edges =
            intervals.blocks().flat_map(|from| body.successors(from).map(move |to| (from, to)));
        let backward: Vec<_> = edges.filter(|&(from, to)| start(to) <= start(from)).collect();
        let headers: BTreeSet<Block> = backward.iter().map(|edge| edge.1).collect();
        headers.len() == intervals.loops().len()
            && intervals.loops().all(|extent| {
                let around = intervals
                    .loops()
                    .filter(|other| other.positions.contains(&extent.positions.start));
                let mut latches = backward.iter().filter(|edge| edge.1 == extent.header);
                start(extent.header) == extent.positions.start
                    && around.count() == extent.depth as usize
                    && latches.all(|edge| extent.positions.contains(&start(edge.0)))
            })
    }
    holds(300, 400, property as fn(_) -> _);
}

#[test]
fn clobbers_are_fixed_ranges_and_copies_share_an_interval() {
    let unit = function(
        r#"b0:
          v0:int = "op"
          v1:int(same 0) = "copy" v0
          "call" clobbers(volatile)
          "exit" v1"#,
    );
    let intervals = Intervals::new(&unit.machine, &unit.body).unwrap();
    let fixed = |name| {
        Vec::from_iter(
            intervals.fixed_ranges(&unit.machine, unit.machine.reg_named(name).unwrap()).flatten(),
        )
    };
    assert_eq!((fixed("r1"), fixed("r3")), (vec![5], vec![]));
    assert_eq!(intervals.source(Value::new(1)), Value::new(0));
    assert!(intervals.ranges(Value::new(1)).flatten().eq(1..7));
}
