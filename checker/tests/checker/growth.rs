//! Large functions: the verdicts, and the memory that they take.

use crate::toy::{Dice, Toy};
use regproof_checker::{Checker, ErrorKind};
use regproof_samples::Stress;
use std::collections::BTreeSet;

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

fn function(body: String) -> Toy {
    let machine = "machine m {\nclass int size 8\nregs r0 r1\ntype object of int gc\n}";
    Toy::parse(&format!("{machine}\nfunction f for m frame 8000000 {{\n{body}}}"))
}

/// A loop of `n` diamonds with safepoints, and `n / 4` values in slots across them all. The last
/// diamond runs `fault`.
fn diamonds(n: usize, fault: &str) -> Toy {
    let live = n / 4;
    let read = |v: usize| format!("v{}(stack)@[{}]", v % live, v % live * 8);
    let definitions = lines(live, |v| format!("v{v}:int(stack)@[{}] = \"op\"", v * 8));
    let diamonds = lines(n, |i| {
        let [top, left, right, next] = [1, 2, 3, 4].map(|offset| 3 * i + offset);
        let fault = if i + 1 == n { fault } else { "" };
        format!(
            "b{top}:\n\"branch\" {} -> b{left}, b{right}\nb{left}:\n\"call\" safepoint -> b{next}\n\
             b{right}:\n{fault}\n\"jump\" {} -> b{next}",
            read(i),
            read(7 * i)
        )
    });
    let end = 3 * n + 1;
    function(format!("b0:\n{definitions}\"jump\" -> b1\n{diamonds}b{end}:\n\"jump\" -> b1\n"))
}

/// `n` loops that test at the top, one inside the other, with a read in the outermost alone.
fn nest(n: usize, innermost: &str) -> Toy {
    let heads = lines(n, |i| format!("b{}:\n\"branch\" -> b{}, b{}", i + 2, i + 3, i + 1));
    function(format!(
        "b0:\nv0:int@r0 = \"op\"\n\"jump\" -> b1\nb1:\n\"jump\" v0@r0 -> b2\n{heads}\
         b{}:\n\"jump\" {innermost} -> b{}\n",
        n + 2,
        n + 1
    ))
}

fn peak_bytes(toy: &Toy) -> u64 {
    allocation_counter::measure(|| assert_eq!(toy.check(), Ok(()))).bytes_max
}

fn kind(toy: &Toy) -> Option<ErrorKind> {
    toy.check().err().map(|error| error.kind())
}

#[test]
fn a_value_costs_nothing_in_the_blocks_that_it_passes() {
    let [small, large] = [250, 2000].map(|n| peak_bytes(&diamonds(n, "")));
    assert!(large < 12 * small, "{small} bytes, then {large}");
    let fault = "v9999:int(stack)@[80] = \"op\"";
    assert_eq!(kind(&diamonds(250, fault)), Some(ErrorKind::Overwritten));
}

/// Every step of the search leaves something in memory, so this bounds its work as well.
#[test]
fn memory_grows_with_the_size_on_every_shape() {
    for shape in Stress::ALL {
        let [small, large] = [200, 2000].map(|n| peak_bytes(&Toy::parse(&shape.text(n))));
        assert!(large < 20 * small, "{}: {small} bytes, then {large}", shape.name());
    }
}

#[test]
fn a_fault_is_found_at_the_far_end_of_a_rotation() {
    let source = Stress::Rotate.text(2000).replace("move [0] -> rax", "move [8] -> rax");
    assert!(Toy::parse(&source).check().unwrap_err().path().len() > 2000);
}

#[test]
fn explaining_does_not_follow_every_copy_through_every_block() {
    const N: usize = 600;
    let copies = lines(N, |v| format!("v{}:int(same 0) = \"pass\" v{N}@r0", v + N + 1));
    let blocks = lines(N, |b| format!("\"jump\" -> b{0}\nb{0}:", b + 1));
    let reads = lines(N, |v| format!("\"op\" v{}@r1", v + N + 1));
    let toy = function(format!("b0:\nv{N}:int@r0 = \"op\"\n{copies}{blocks}{reads}"));
    let explain = || assert_eq!(toy.check().unwrap_err().further(), []);
    let bytes = allocation_counter::measure(explain).bytes_max;
    assert!(bytes < 6 << 20, "{bytes} bytes");
}

#[test]
fn a_demand_reaches_the_innermost_loop() {
    assert_eq!(kind(&nest(300, "clobbers(r1)")), None);
    assert_eq!(kind(&nest(300, "clobbers(r0)")), Some(ErrorKind::Clobbered));
}

/// Each block leads to the next, and some back as well, so the loops are irreducible and overlap.
#[test]
fn a_demand_reaches_just_the_blocks_that_lead_to_its_read() {
    const BLOCKS: usize = 200;
    let (mut dice, mut verdicts) = (Dice::new(3), [0; 2]);
    for _ in 0..60 {
        let reach = 2 + dice.below(BLOCKS / 2);
        let mut successors = |from: usize| {
            let back = (dice.below(reach) < 3).then(|| from - dice.below(reach.min(from)));
            let side = (dice.below(8) == 0).then(|| from + 1 + dice.below(4));
            let mut all = Vec::from_iter([Some(from + 1), back, side].into_iter().flatten());
            dice.0.shuffle(&mut all);
            Vec::from_iter(all.into_iter().filter(|&to| to <= BLOCKS))
        };
        let graph: Vec<Vec<usize>> = (1..=BLOCKS).map(&mut successors).collect();
        let reader = 1 + dice.below(BLOCKS / 2);
        let mut leading = BTreeSet::from([reader]);
        while let Some(from) = (1..=BLOCKS).rfind(|from| {
            !leading.contains(from) && graph[from - 1].iter().any(|to| leading.contains(to))
        }) {
            leading.insert(from);
        }
        let blocks = lines(BLOCKS, |at| {
            let targets: Vec<_> = graph[at].iter().map(|to| format!("b{to}")).collect();
            let arrow = if targets.is_empty() { "" } else { "->" };
            let read = if at + 1 == reader { "v0@r0" } else { "" };
            format!("b{}:\n\"op\" {read} {arrow} {}", at + 1, targets.join(", "))
        });
        let toy = function(format!("b0:\nv0:int@r0 = \"op\" -> b1\n{blocks}"));
        let last = *leading.last().unwrap();
        for block in [last, last + 1].into_iter().filter(|&it| it != reader && it <= BLOCKS) {
            let mut toy = toy.clone();
            toy.function.insts[block].clobbers.insert(toy.machine.reg_named("r0").unwrap());
            assert_eq!(kind(&toy).is_some(), block == last, "b{block} in\n{blocks}");
            verdicts[block - last] += 1;
        }
    }
    assert!(verdicts.iter().all(|&count| count > 10), "{verdicts:?}");
}

#[test]
fn a_reused_checker_allocates_nothing() {
    let files = crate::cases::files();
    let units = files.iter().flat_map(|(_, _, units)| units);
    let correct: Vec<_> = units.filter(|unit| unit.body.name().starts_with("ok_")).collect();
    for of_one_machine in correct.chunk_by(|a, b| a.machine == b.machine) {
        let mut checker = Checker::new();
        let mut check_all = || {
            for unit in of_one_machine {
                checker
                    .check(&unit.machine, &unit.body, unit.allocation.as_ref().unwrap())
                    .unwrap();
            }
        };
        assert_ne!(allocation_counter::measure(&mut check_all).count_total, 0);
        assert_eq!(allocation_counter::measure(&mut check_all).count_total, 0);
    }
}

#[test]
fn second_returns_that_would_exhaust_memory_are_refused() {
    let returning = |n| {
        let slots = lines(n, |v| format!("v{v}:int(stack)@[{}] = \"op\"", v * 8));
        let calls = lines(n, |_| "\"setjmp\" attrs(returns_twice)\n\"call\" safepoint".into());
        function(format!("b0:\n{slots}{calls}\"return\"\n"))
    };
    assert_eq!(kind(&returning(20)), None);
    assert_eq!(kind(&returning(1000)), Some(ErrorKind::TooLarge));
}
