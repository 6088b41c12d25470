//! The public analyses, against their definitions.

use regproof_lir::graph::Cfg;
use regproof_lir::{Block, FlatBlock, FlatFunction, Machine, RegSet};

/// Whether an entry reaches `to` without passing `avoided`.
fn reaches(function: &FlatFunction, to: usize, avoided: Option<usize>) -> bool {
    let blocks = &function.blocks;
    let mut pending = Vec::from_iter((0..blocks.len()).filter(|&it| it == 0 || blocks[it].osr));
    let mut seen = vec![false; blocks.len()];
    while let Some(block) = pending.pop() {
        if Some(block) != avoided && !std::mem::replace(&mut seen[block], true) {
            pending.extend(blocks[block].edges.iter().map(|edge| edge.0.index()));
        }
    }
    seen[to]
}

#[test]
fn dominance_and_order_hold_on_random_graphs() {
    let (mut random, block) =
        (fastrand::Rng::with_seed(1), |index: usize| Block::new(index as u32));
    for _ in 0..300 {
        let (count, mut function) = (random.usize(2..10), FlatFunction::default());
        function.blocks.resize_with(count, FlatBlock::default);
        function.blocks[count - 1].osr = count > 2 && random.bool();
        let targets = 1..count - usize::from(function.blocks[count - 1].osr);
        for from in &mut function.blocks {
            let edges =
                (0..random.usize(0..3)).map(|_| (block(random.usize(targets.clone())), vec![]));
            from.edges = edges.collect();
        }
        let cfg = Cfg::new(&function);
        let rank = |it| cfg.reverse_postorder().iter().position(|&other| other == block(it));
        assert_eq!(rank(0), Some(0));
        for to in 0..count {
            assert_eq!(rank(to).is_some(), reaches(&function, to, None));
            let above = Vec::from_iter((0..count).filter(|&it| !reaches(&function, to, Some(it))));
            assert!(
                (0..count).all(|it| cfg.dominates(block(it), block(to)) == above.contains(&it))
            );
            let nearest = above.into_iter().filter(|&it| it != to).max_by_key(|&it| rank(it));
            assert_eq!(cfg.immediate_dominator(block(to)), rank(to).and(nearest).map(block));
            let edges =
                function.blocks.iter().flat_map(|it| &it.edges).filter(|it| it.0 == block(to));
            assert_eq!(cfg.predecessors(block(to)).len(), edges.count());
            for &(from, edge) in cfg.predecessors(block(to)) {
                assert_eq!(function.blocks[from.index()].edges[edge as usize].0, block(to));
            }
        }
    }
}

#[test]
fn containment_goes_through_every_level_and_not_sideways() {
    let machine = Machine::builtin("arm32").unwrap();
    let regs =
        |names: &str| -> RegSet { names.split(' ').flat_map(|it| machine.reg_named(it)).collect() };
    let reg = |name| machine.reg_named(name).unwrap();
    assert_eq!(machine.contents(reg("q0")), regs("q0 d0 d1 s0 s1 s2 s3"));
    assert_eq!(machine.containers(reg("s2")), regs("s2 d1 q0"));
    assert_eq!(machine.containers(reg("d1")), regs("d1 q0"));
}
