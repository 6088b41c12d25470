//! The kernel's pass on tokens, against forged plans and certificates.
//!
//! The search never makes a wrong certificate, so no function shows whether the kernel would refuse one.
//! Here small random programs get the search's certificate, and then either is damaged. Whatever the kernel
//! still accepts is run along every short path.

use crate::kernel::Flow;
use crate::kernel::certificate::{CLAIMED, Certificate, Claim, Lemma, TRACED, UNDEFINED, token};
use crate::kernel::input::{NONE, Span};
use crate::kernel::program::{Block, Edge, Kind, Op, Program};
use crate::search::Search;
use alloc::{vec, vec::Vec};
use fastrand::Rng;

/// The cells: two of storage, two plain values and a traced one.
const STORAGE: u32 = 2;
const TRACED_CELL: u32 = 4;
const CELLS: u32 = 5;
const PATH_BLOCKS: usize = 7;

#[derive(Clone, Debug, Default)]
struct Draft {
    /// The value that its phi defines, if it has one.
    phi: Option<u32>,
    ops: Vec<(Kind, u32, u32)>,
    /// Each target, and the value for its phi.
    edges: Vec<(u32, u32)>,
    end: u32,
    last: u32,
}

fn op(dice: &mut Rng) -> Vec<(Kind, u32, u32)> {
    let (place, value, plain) =
        (dice.u32(..STORAGE), dice.u32(STORAGE..CELLS), dice.u32(STORAGE..TRACED_CELL));
    match dice.u32(..12) {
        0..3 => vec![(Kind::Fresh, value, 0), (Kind::Copy, place, value)],
        3 | 4 => vec![(Kind::Copy, place, 1 - place)],
        5 => vec![(Kind::Copy, plain, 5 - plain)],
        6 => vec![(Kind::Destroy, place, 0)],
        7 => vec![(Kind::Undefine, plain, 0)],
        8 => vec![(Kind::Collect, 0, 0)],
        _ => vec![(Kind::Read, value, place)],
    }
}

/// Changes one thing in a block other than the first.
fn edit(drafts: &mut [Draft], dice: &mut Rng) {
    let count = drafts.len() as u32;
    let draft = &mut drafts[dice.usize(1..count as usize)];
    let at = dice.usize(..=draft.ops.len());
    match dice.u32(..12) {
        0 | 1 => draft.edges.push((dice.u32(1..count), dice.u32(STORAGE..TRACED_CELL))),
        2 => draft.phi = Some(dice.u32(STORAGE..TRACED_CELL)),
        3 if at < draft.ops.len() => drop(draft.ops.remove(at)),
        _ => drop(draft.ops.splice(at..at, op(dice))),
    }
}

/// Gives the blocks their true ends and loops, for the order that they are in.
fn plan(drafts: &mut [Draft]) {
    let count = drafts.len() as u32;
    let edges: Vec<(u32, u32)> = drafts
        .iter()
        .zip(0..)
        .flat_map(|(draft, from)| draft.edges.iter().map(move |edge| (from, edge.0)))
        .collect();
    for block in (0..count).rev() {
        let is_entered_once = |end: u32| {
            edges.iter().all(|&(from, to)| to <= block || to >= end || (block..end).contains(&from))
        };
        let nests = |end: u32| (block + 1..end).all(|inner| drafts[inner as usize].end <= end);
        let end = (block + 1..=count).rfind(|&end| is_entered_once(end) && nests(end)).unwrap();
        let back = edges
            .iter()
            .filter(|&&(from, to)| to == block && from >= block)
            .map(|edge| edge.0)
            .max();
        let last = back.map(|back| {
            (block + 1..count).fold(back, |last, inner| {
                if inner <= last { last.max(drafts[inner as usize].last) } else { last }
            })
        });
        (drafts[block as usize].end, drafts[block as usize].last) = (end, last.unwrap_or(0));
    }
}

fn program(drafts: &[Draft]) -> Program {
    let (mut program, mut collections) =
        (Program { storage_end: STORAGE, ..Program::default() }, 0);
    for (draft, number) in drafts.iter().zip(0..) {
        let (ops, edges) = (program.ops.len(), program.edges.len());
        for (kind, cell, from) in
            draft.phi.map(|cell| (Kind::Phi, cell, 0)).into_iter().chain(draft.ops.iter().copied())
        {
            // Until the end, `index` is the op's block.
            program.ops.push(Op {
                kind,
                cell,
                from,
                traced: cell == TRACED_CELL,
                index: number,
                ..Op::default()
            });
            collections += u32::from(kind == Kind::Collect);
        }
        for &(target, passed) in &draft.edges {
            program.edges.push(Edge { target, passed: program.passed.len() });
            program.passed.push(passed);
        }
        let (ops, edges) = (
            Span { start: ops, end: program.ops.len() },
            Span { start: edges, end: program.edges.len() },
        );
        program.blocks.push(Block {
            ops,
            phis: draft.phi.is_some().into(),
            edges,
            end: draft.end,
            last: draft.last,
            collections,
        });
    }
    program.first_writes.reset(CELLS, NONE);
    for op in program.ops.0.iter_mut().rev().filter(|op| op.writes()) {
        op.until = core::mem::replace(&mut program.first_writes[op.cell], op.index);
    }
    program
}

/// Whether every read finds its value on every short path from the start of `block`. `None` is undefined.
fn holds(
    drafts: &[Draft],
    block: u32,
    mut bits: [Option<u32>; CELLS as usize],
    mut fresh: u32,
    depth: usize,
) -> bool {
    let draft = &drafts[block as usize];
    for &(kind, cell, from) in &draft.ops {
        let (cell, from) = (cell as usize, from as usize);
        fresh += 1;
        match kind {
            Kind::Read if bits[cell].is_some() && bits[cell] != bits[from] => return false,
            Kind::Read => {}
            Kind::Copy => bits[cell] = bits[from],
            Kind::Undefine => bits[cell] = None,
            Kind::Collect => bits[TRACED_CELL as usize] = Some(fresh),
            _ => bits[cell] = Some(fresh),
        }
    }
    depth == PATH_BLOCKS
        || draft.edges.iter().all(|&(target, passed)| {
            let mut bits = bits;
            drafts[target as usize]
                .phi
                .into_iter()
                .for_each(|phi| bits[phi as usize] = bits[passed as usize]);
            holds(drafts, target, bits, fresh, depth + 1)
        })
}

fn is_correct(drafts: &[Draft]) -> bool {
    holds(drafts, 0, [0, 1, 2, 3, 4].map(Some), CELLS, 0)
}

/// Changes or adds one claim or lemma.
fn forge(certificate: &mut Certificate, program: &Program, dice: &mut Rng) {
    let block = dice.u32(1..program.blocks.len());
    let (claims, lemmas) = (certificate.claims_of(block), certificate.lemmas_of(block));
    let some_token = |dice: &mut Rng| match dice.u32(..8) {
        0 => UNDEFINED,
        1..4 => token(dice.u32(..=program.ops.len()), dice.u32(..2)),
        _ => token(dice.u32(..=claims.end), CLAIMED + dice.u32(..4) / 3),
    };
    match dice.u32(..4) {
        0 if claims.len() != 0 => {
            certificate.claims[dice.u32(claims.start..claims.end)].token = some_token(dice)
        }
        1 => {
            let block_named = if dice.bool() { block } else { dice.u32(..program.blocks.len()) };
            let lemma =
                Lemma { value: some_token(dice), place: some_token(dice), block: block_named };
            certificate.lemmas.0.insert(lemmas.end as usize, lemma);
            certificate.lemma_ends.0[block as usize..].iter_mut().for_each(|end| *end += 1);
            certificate.lemma_order.0.insert(dice.usize(..certificate.lemmas.0.len()), lemmas.end);
        }
        _ => {
            let phi = if program.blocks[block].phis != 0 && dice.bool() { 0 } else { NONE };
            let claim = Claim { cell: dice.u32(..CELLS), phi, token: some_token(dice) };
            certificate.claims.0.insert(claims.end as usize, claim);
            certificate.claim_ends.0[block as usize..].iter_mut().for_each(|end| *end += 1);
        }
    }
}

#[test]
fn no_forgery_gets_a_wrong_program_accepted() {
    let (mut dice, mut search, mut flow) = (Rng::with_seed(1), Search::default(), Flow::default());
    let (mut correct, mut forged) = (0, 0);
    for _ in 0..1500 {
        let count = dice.u32(3..6);
        let mut drafts = vec![Draft::default(); count as usize];
        (1..count).for_each(|to| {
            drafts[dice.u32(u32::from(to > 1)..to) as usize].edges.push((to, STORAGE))
        });
        for _ in 0..40 {
            // The search is right about a program that has a true plan, and the kernel takes its word.
            let mut edited = drafts.clone();
            edit(&mut edited, &mut dice);
            plan(&mut edited);
            let honest = program(&edited);
            if search.certify(&honest, &|| false).is_ok() {
                assert!(
                    flow.verify(&honest, &search.certificate).is_ok() && is_correct(&edited),
                    "{edited:?}"
                );
                (drafts, correct) = (edited, correct + 1);
                continue;
            }
            if is_correct(&edited) {
                continue;
            }
            // The program is wrong. The last right one's certificate nearly fits it.
            for _ in 0..20 {
                plan(&mut drafts);
                search.certify(&program(&drafts), &|| false).unwrap();
                let mut disguised = edited.clone();
                for (draft, earlier) in disguised.iter_mut().zip(&drafts) {
                    match dice.u32(..8) {
                        0 => draft.end = dice.u32(1..=count),
                        1 => draft.last = dice.u32(..count),
                        2..5 => (draft.end, draft.last) = (earlier.end, earlier.last),
                        _ => {}
                    }
                }
                let wrong = program(&disguised);
                // A false plan may deceive the search.
                if disguised[0].end == count
                    && dice.bool()
                    && search.certify(&wrong, &|| false).is_err()
                {
                    continue;
                }
                for _ in 0..4 {
                    assert!(
                        flow.verify(&wrong, &search.certificate).is_err(),
                        "{disguised:?} {:?}",
                        search.certificate
                    );
                    forge(&mut search.certificate, &wrong, &mut dice);
                    forged += 1;
                }
            }
        }
    }
    assert!(correct > 20_000 && forged > 100_000, "{correct} and {forged}");
}

/// Requires the kernel to refuse a wrong program whose block 2 has these claims and lemmas.
fn refuses(mut drafts: Vec<Draft>, claims: &[Claim], lemmas: &[Lemma]) {
    plan(&mut drafts);
    let mut certificate = Certificate::default();
    let ends =
        |count: usize| (0..drafts.len()).map(move |block| if block < 2 { 0 } else { count as u32 });
    certificate.claim_ends.0.extend(ends(claims.len()));
    certificate.claims.0.extend(claims);
    certificate.lemma_ends.0.extend(ends(lemmas.len()));
    certificate.lemmas.0.extend(lemmas);
    certificate.lemma_order.0.extend(0..lemmas.len() as u32);
    assert!(
        !is_correct(&drafts) && Flow::default().verify(&program(&drafts), &certificate).is_err()
    );
}

fn draft(ops: &[(Kind, u32, u32)], target: Option<u32>) -> Draft {
    Draft {
        ops: ops.into(),
        edges: target.map(|to| (to, STORAGE)).into_iter().collect(),
        ..Draft::default()
    }
}

#[test]
fn a_claim_cannot_hide_a_pointer_from_the_collector() {
    let defines = [(Kind::Fresh, TRACED_CELL, 0), (Kind::Copy, 0, TRACED_CELL), (Kind::Copy, 1, 0)];
    let reads = [(Kind::Collect, 0, 0), (Kind::Read, TRACED_CELL, 0)];
    let drafts = vec![draft(&[], Some(1)), draft(&defines, Some(2)), draft(&reads, None)];
    let claim = |cell, flags| Claim { cell, phi: NONE, token: token(0, CLAIMED + flags) };
    refuses(drafts.clone(), &[claim(TRACED_CELL, 0), claim(0, 0)], &[]);
    refuses(drafts, &[claim(1, TRACED), claim(TRACED_CELL, 0), claim(0, 0)], &[]);
}

/// No edge leads to block 2, so any lemma holds there.
#[test]
fn a_lemma_holds_only_under_the_block_that_proves_it() {
    let defines = [(Kind::Fresh, 2, 0), (Kind::Fresh, 3, 0), (Kind::Copy, 0, 3)];
    let drafts = vec![
        draft(&[], Some(1)),
        draft(&defines, Some(3)),
        draft(&[], None),
        draft(&[(Kind::Read, 2, 0)], None),
    ];
    for block in [1, 2, 3] {
        refuses(drafts.clone(), &[], &[Lemma { value: token(0, 0), place: token(1, 0), block }]);
    }
}

/// Block 3 leads into block 2 past the definition, though the plan has block 1 dominate that.
#[test]
fn a_block_must_dominate_all_that_the_plan_says() {
    let defines = [(Kind::Fresh, 2, 0), (Kind::Copy, 0, 2)];
    let mut drafts = vec![
        draft(&[], Some(1)),
        draft(&defines, Some(2)),
        draft(&[(Kind::Read, 2, 0)], None),
        draft(&[], Some(2)),
    ];
    drafts[0].edges.push((3, STORAGE));
    plan(&mut drafts);
    drafts[1].end = 3;
    let (mut search, wrong) = (Search::default(), program(&drafts));
    assert!(!is_correct(&drafts) && search.certify(&wrong, &|| false).is_ok());
    assert!(Flow::default().verify(&wrong, &search.certificate).is_err());
}
