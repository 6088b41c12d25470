//! The programs in `examples/`, against results that plain Rust works out.

use crate::{File, machine};
use regproof_exec::program::{Comparison, Counts, Datum, Executor, Limits};
use regproof_lir::Machine;

/// Runs an example on several machines, and once more from its printed allocation. Its registers
/// are cut until no further one can go, which must leave `fewest` general and `xmm` ones.
fn example(name: &str, expected: Datum, fewest: (usize, usize)) -> Comparison {
    let path = format!("{}/../examples/{name}.lir", env!("CARGO_MANIFEST_DIR"));
    let source = std::fs::read_to_string(path).unwrap();
    assert!(source.contains(&format!("\n; Result: {expected}\n")), "it should say {expected}");
    let source = source.replace("lir 1\n", "");
    let run = |source: &str| {
        let comparison = File::new(source).agreed(&[], &Limits::default());
        assert_eq!(comparison.reference.result, Ok(Some(expected)));
        comparison
    };

    let builtin = Machine::builtin("x64").unwrap();
    let allocatable = builtin.classes().flat_map(|class| builtin.allocatable(class).iter());
    let mut kept: Vec<_> = allocatable.map(|reg| builtin.reg_name(reg)).collect();
    let with = |kind: &str, regs: &[&str]| {
        let line = |xmm| {
            let names = regs.iter().filter(|name| name.starts_with("xmm") == xmm);
            names.map(|name| format!("{kind} {name}\n")).collect::<String>()
        };
        machine(&line(false), &line(true)) + &source
    };
    for at in (0..kept.len()).rev() {
        let reg = kept.remove(at);
        let valid = regproof_lir::text::parse(&with("regs", &kept)).is_ok_and(|module| {
            module.functions.iter().all(|it| regproof_lir::validate(&it.machine, &it.body).is_ok())
        });
        if !valid {
            kept.insert(at, reg);
        }
    }
    let xmm = kept.iter().filter(|name| name.starts_with("xmm")).count();
    assert_eq!((kept.len() - xmm, xmm), fewest, "{kept:?}");
    run(&with("regs", &kept));
    run(&with("saved", &kept));
    run(&source.replace(" for x64 ", " for x64_windows "));
    run(&File::new(&source).print());
    run(&source)
}

fn counts(comparison: &Comparison, executor: Executor) -> Counts {
    comparison.runs.iter().find(|run| run.executor == executor).unwrap().counts
}

fn words(comparison: &Comparison, count: usize) -> Vec<u32> {
    let words = comparison.reference.memory.as_chunks().0[..count].iter();
    words.map(|&bytes| u32::from_le_bytes(bytes)).collect()
}

#[test]
fn sort() {
    let states =
        std::iter::successors(Some(1u32), |x| Some(x.wrapping_mul(1103515245).wrapping_add(12345)));
    let mut numbers: Vec<_> = states.skip(1).take(200).map(|state| state >> 16).collect();
    numbers.sort();
    let weighed = numbers.iter().zip(1..).map(|(&n, position)| i64::from(n) * position).sum();
    assert_eq!(words(&example("sort", Datum::I64(weighed), (3, 0)), 200), numbers);
}

#[test]
fn matrix() {
    let (a, b) = (|n: i32| 1.0 / f64::from(n + 1), |n: i32| f64::from(n % 7 - 3));
    let c = |n: i32| (0..12).map(|k| a(n / 12 * 12 + k) * b(k * 12 + n % 12)).sum::<f64>();
    example("matrix", Datum::F64((0..144).map(|n| c(n) * c(n)).sum::<f64>().sqrt()), (2, 1));
}

#[test]
fn sha1() {
    let start = [0x67452301u32, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0];
    let mut w = [0u32; 80];
    (w[0], w[15]) = (u32::from_be_bytes(*b"abc\x80"), 24);
    (16..80).for_each(|i| w[i] = (w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16]).rotate_left(1));
    let end = (0..80).fold(start, |[a, b, c, d, e], i| {
        let (f, k) = match i / 20 {
            0 => (b & c | !b & d, 0x5a827999),
            1 => (b ^ c ^ d, 0x6ed9eba1),
            2 => (b & c | b & d | c & d, 0x8f1bbcdc),
            _ => (b ^ c ^ d, 0xca62c1d6),
        };
        [
            [f, e, k, w[i]].into_iter().fold(a.rotate_left(5), u32::wrapping_add),
            a,
            b.rotate_left(30),
            c,
            d,
        ]
    });
    let digest: Vec<_> = start.iter().zip(end).map(|(a, b)| a.wrapping_add(b)).collect();
    assert_eq!(digest, [0xa9993e36, 0x4706816a, 0xba3e2571, 0x7850c26c, 0x9cd0d89d]);
    let first = i64::from(digest[0]) << 32 | i64::from(digest[1]);
    assert_eq!(words(&example("sha1", Datum::I64(first), (3, 0)), 5), digest);
}

#[test]
fn tree() {
    let native = counts(&example("tree", Datum::I64((1..256).sum()), (2, 0)), Executor::Native);
    // Each `new` moves the nodes made before it; `collect` moves all, and so does the root's `poll`.
    assert_eq!(native.collections, 255 + 1 + 255);
    assert!(native.moved >= (0..255).sum::<u64>() + 2 * 255);
}

#[test]
fn overflow() {
    let comparison = example("overflow", Datum::I64((1..=5000).map(|i| i * i).sum()), (1, 0));
    assert_eq!(counts(&comparison, Executor::Native).bailouts, 1);
}

#[test]
fn osr() {
    let next = |&n: &u64| (n != 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let steps = (1..=300).map(|n| std::iter::successors(Some(n), next).count() as i64 - 1).sum();
    let mixed = counts(&example("osr", Datum::I64(steps), (2, 0)), Executor::Osr);
    assert_eq!((mixed.osr_entries, mixed.moved), (1, steps as u64));
}

#[test]
fn arguments() {
    let mut numbers = vec![0, 0, 0, 0, 0, 0, 0, 1];
    (0..40).for_each(|at| numbers.push(numbers[at..].iter().sum()));
    example("arguments", Datum::I64(numbers[40]), (1, 0));
}

#[test]
fn queue() {
    let comparison = example("queue", Datum::I64((1..=50).map(|i| i * i).sum()), (2, 0));
    assert_eq!(counts(&comparison, Executor::Native).bailouts, 5);
}

#[test]
fn vectors() {
    let outputs =
        |seed| std::iter::successors(Some(seed), |x: &i32| Some(x.wrapping_mul(5).wrapping_add(1)));
    let all = (1..=4).flat_map(|seed| outputs(seed).skip(1).take(1000));
    example("vectors", Datum::I32(all.fold(0, i32::wrapping_add)), (1, 1));
}

#[test]
fn sieve() {
    let is_prime = |n: &i32| (2..=n.isqrt()).all(|d| n % d != 0);
    example("sieve", Datum::I32((2..10000).filter(is_prime).count() as i32), (3, 0));
}

#[test]
fn naive_blur() {
    let byte = |i: i32| i * i % 256;
    let sum = (1..1999).map(|i| ((byte(i - 1) + 2 * byte(i) + byte(i + 1)) / 4) ^ byte(i)).sum();
    example("naive_blur", Datum::I32(sum), (3, 0));
}

#[test]
fn naive_boxes() {
    example("naive_boxes", Datum::I64((0..2000).sum()), (3, 0));
}

#[test]
fn naive_hash() {
    let turn = |(a, b): (u16, u16), i: u16| {
        let a = a.wrapping_add(i * 7 % 256);
        (a, b.wrapping_add(a.wrapping_mul(3)))
    };
    let (a, b) = (0..3000).fold((1, 0), turn);
    example("naive_hash", Datum::I32(i32::from(b) << 16 | i32::from(a)), (2, 0));
}

#[test]
fn naive_window() {
    let take =
        |mixed: i64, (k, word): (i64, i64)| if k % 2 == 1 { mixed ^ word } else { mixed + word };
    let mix = |i: i64| (0..18).map(|k| (k, (i + k) * (i + k))).fold(0, take);
    example("naive_window", Datum::I64((0..500).map(mix).sum()), (3, 0));
}
