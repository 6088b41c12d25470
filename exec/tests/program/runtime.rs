//! Calls, traps, limits, objects, bailouts and OSR.

use crate::{File, machine};
use regproof_exec::program::{Comparison, Datum, Executor, Limits, Stop, Trap};

/// A function of one entry block, and whatever blocks `lines` goes on to.
fn function(name: &str, lines: &str) -> String {
    format!("function {name} for x64 {{\nb0:\n{}\n}}\n", lines.replace(" | ", "\n"))
}

fn allocated(frame: u32, lines: &str) -> String {
    function("main", lines).replace("x64 {", &format!("x64 frame {frame} {{"))
}

#[track_caller]
fn run(source: &str, arguments: &[Datum]) -> Comparison {
    File::new(source).agreed(arguments, &Limits::default())
}

#[test]
fn objects_trap_as_documented() {
    for (lines, expected) in [
        ("v2:i64 = length v1 | return v2", "2"),
        ("v2:boxed = get v1, 1 | return v2", "null"),
        ("v2:boxed = get v1, 2 | return v2", "trap: out of bounds"),
        ("v2:boxed = get v1, -1 | return v2", "trap: out of bounds"),
        ("put v1, 0x7fffffff, v1 | return", "trap: out of bounds"),
        ("v2:i64 = const 2 | v3:interior = field v1, v2 | return v3", "trap: out of bounds"),
        ("v2:i64 = const 1 | v3:interior = field v1, v2 | poll | return v3", "field 1 of object 0"),
        (
            "put v1, 1, v1 | v2:interior = field v1, 1 | collect | v3:boxed = read v2 | return v3",
            "object 0",
        ),
        ("v2:ref = clone v1 | v3:i32 = set.eq v1, v2 | return v3", "0"),
        ("v2:ref = copy v1 | poll | v3:i32 = set.eq v1, v2 | return v3", "1"),
        ("v2:ref = new 0 | v3:ref = clone v2 | v4:i64 = length v3 | return v4", "0"),
        ("v2:boxed = box v1 | v3:i64 = unbox v2 | return v3", "trap: failed guard"),
        ("v2:i64 = length v0 | return v2", "trap: null object"),
        ("v2:boxed = get v0, 0 | return v2", "trap: null object"),
        ("v2:ref = clone v0 | return v2", "trap: null object"),
        ("v2:ref = new 65536 | v3:boxed = get v2, 65535 | return v3", "null"),
        ("v2:ref = new 65537 | return", "trap: bad length"),
        ("v2:ref = new -1 | return", "trap: bad length"),
        ("trap", "trap: explicit"),
    ] {
        let source = function("main", &format!("v0:ref = null | v1:ref = new 2 | {lines}"));
        assert_eq!(run(&source, &[]).reference.summary(), expected, "{lines}");
    }
}

#[test]
fn outcomes_differ_by_output_memory_and_objects() {
    let lines = "v0:i64, v1:i64, v2:boxed = entry | print v0 | store8 v1, v1 | v3:ref = new 2 | \
                 put v3, 1, v2 | return v3";
    let file = File::new(&function("main", lines));
    let outcome = |a, b, c| {
        file.agreed(&[Datum::I64(a), Datum::I64(b), Datum::Boxed(c)], &Limits::default()).reference
    };
    let expected = outcome(1, 2, 3);
    for (other, difference) in [
        (outcome(9, 2, 3), "printed value 0 is 9, not 1"),
        (outcome(1, 9, 3), "memory byte 2 is 0, not 2"),
        (outcome(1, 2, 9), "in object 0, field 1 is boxed 9, not boxed 3"),
    ] {
        assert_eq!(other.difference(&expected).as_deref(), Some(difference));
    }
}

#[test]
fn the_stack_overflows_at_one_depth_everywhere() {
    let end = "return v2 | b2: | return v0";
    for step in ["v2:i64 = call main, v1", "guard.eq v0, 0, main snapshot(v1) | v2:i64 = copy v0"] {
        let source = function(
            "main",
            &format!(
                "v0:i64 = entry | branch v0 -> b1, b2 | b1: | v1:i64 = sub v0, 1 | {step} | {end}"
            ),
        );
        let deepest = i64::from(Limits::default().depth) - 1;
        assert_eq!(run(&source, &[Datum::I64(deepest)]).reference.result, Ok(Some(Datum::I64(0))));
        assert_eq!(
            run(&source, &[Datum::I64(deepest + 1)]).reference.result,
            Err(Trap::StackOverflow.into())
        );
    }
}

#[test]
fn a_program_that_never_ends_is_reported() {
    let mut limits = Limits::default();
    (limits.fuel, limits.heap_words) = (100_000, 1000);
    let hoard = "v0:ref = null | jump -> b1 | b1: | v1:ref = phi b0 v0, b1 v2 | v2:ref = new 1 | put v2, 0, v1 | jump -> b1";
    for (lines, stop) in
        [("jump -> b1 | b1: | jump -> b1", Stop::OutOfFuel), (hoard, Stop::OutOfSpace("the heap"))]
    {
        let comparison = File::new(&function("main", lines)).compare(&[], &limits).unwrap();
        assert_eq!(comparison.reference.result, Err(stop));
        assert!(!comparison.finished() && comparison.runs.is_empty() && !comparison.ok());
    }
}

#[test]
fn garbage_is_reclaimed_once_the_stress_budget_is_spent() {
    let mut limits = Limits::default();
    (limits.heap_words, limits.stress_words) = (64, 50);
    let lines = "v0:ref = new 1 | v1:i32 = const 1000 | jump -> b1 | b1: | v2:i32 = phi b0 v1, b1 v4 | \
                 v3:ref = new 3 | put v0, 0, v3 | v4:i32 = sub v2, 1 | branch v4 -> b1, b2 | b2: | return v0";
    let comparison = File::new(&function("main", lines)).agreed(&[], &limits);
    assert_eq!(comparison.reference.objects, [vec![Datum::Object(1)], vec![Datum::Null; 3]]);
    assert!((50..100).contains(&comparison.runs[0].counts.collections));
}

#[test]
fn every_kind_passes_through_the_stack_and_a_snapshot() {
    let kinds = ["i32", "f32", "v128", "i64", "f64", "boxed"].repeat(4);
    let list =
        |item: &dyn Fn(usize) -> String| (0..kinds.len()).map(item).collect::<Vec<_>>().join(", ");
    let (entry, all) =
        (list(&|at| format!("v{at}:{}", kinds[at])) + " = entry", list(&|at| format!("v{at}")));
    let prints =
        (0..kinds.len()).filter(|&at| kinds[at] != "boxed").map(|at| format!("print v{at} | "));
    let source = function(
        "main",
        &format!("{entry} | v90:boxed = call guarded, {all} | return v90"),
    ) + &function(
        "guarded",
        &format!(
            "{entry} | v90:i64 = neg v3 | v91:i64 = pow v3, v90, show snapshot({all}) | return v5"
        ),
    ) + &function(
        "show",
        &format!("{entry} | {}return v23", prints.collect::<String>()),
    );
    let parameters = File::new(&source).program.parameters("main").unwrap();
    let arguments: Vec<_> = (1..)
        .zip(parameters)
        .map(|(n, kind)| Datum::parse(kind, &n.to_string()).unwrap())
        .collect();
    let mut printed = arguments.clone();
    printed.retain(|datum| !matches!(datum, Datum::Boxed(_)));
    for machine in [String::new(), machine("regs rbp\nscratch r11", "saved xmm3")] {
        let comparison = run(&(machine + &source), &arguments);
        assert_eq!(comparison.reference.printed, printed);
        assert_eq!(comparison.reference.result, Ok(Some(Datum::Boxed(24))));
        assert_eq!(comparison.runs[0].counts.bailouts, 1);
    }
}

/// Native frames, the interpreter, and native frames again are all on the stack at a collection.
#[test]
fn bailouts_and_osr_nest() {
    let source = function(
        "main",
        "v0:ref = new 1 | v1:i64 = const 40 | v2:ref = call walk, v0, v1 | put v0, 0, v2 | return v0",
    ) + &function(
        "walk",
        "v0:ref, v1:i64 = entry | jump -> b1 | b1: | v2:ref = phi b0 v0, b1 v4, b3 v11 | \
             v3:i64 = phi b0 v1, b1 v5, b3 v10 | v4:ref = new 1 | put v4, 0, v2 | v5:i64 = sub v3, 1 | \
             v6:i64 = and v5, 7 | guard.ne v6, 3, walk snapshot(v4, v5) | branch v5 -> b1, b2 | \
             b2: | return v4 | b3: osr | v10:i64, v11:ref = entry | jump -> b1",
    );
    let mut limits = Limits::default();
    limits.osr_after = 2;
    let comparison = File::new(&source).agreed(&[], &limits);
    assert_eq!(comparison.reference.objects.len(), 41);
    let [native, osr] = [0, 1].map(|at| &comparison.runs[at]);
    assert_eq!((native.counts.bailouts, native.counts.osr_entries), (5, 5));
    assert_eq!((osr.executor, osr.counts.osr_entries), (Executor::Osr, 6));
}

#[test]
fn moves_between_a_comparison_and_its_branch_keep_the_flags() {
    let source = allocated(
        16,
        "v0:i64@rdi = entry | v1:i64@#v1 = const 0 | v2:f64@#v2 = const 0 | cmp.lt v0@rdi, 5 | \
         move #v1 -> rax | move #v2 -> xmm0 | move rdi -> [0] | move rax -> rdi, rdi -> rax | \
         move [0] -> rcx size 4 | branch -> b1, b2 | b1: | return v0@rax | b2: | move rdi -> rax | return v1@rax",
    );
    for (argument, result) in [(4, 4), (5, 0), (6, 0)] {
        assert_eq!(
            run(&source, &[Datum::I64(argument)]).reference.result,
            Ok(Some(Datum::I64(result)))
        );
    }
}

#[test]
fn contiguous_arguments_are_pushed_when_their_order_allows() {
    let call = "v3:i64@rax = call digits, v0@out[0], v1@out[8], v2@out[16] | return v3@rax";
    let constants = "v0:i64@#v0 = const 1 | v1:i64@#v1 = const 2 | v2:i64@#v2 = const 3";
    let digits = "v0:i64, v1:i64, v2:i64 = entry | v3:i64 = mul v0, 100 | v4:i64 = mul v1, 10 | \
                  v5:i64 = add v3, v4 | v6:i64 = add v5, v2 | return v6";
    let through =
        |reg: &str, n: usize| format!("move #v{n} -> {reg} | move {reg} -> out[{}] | ", 8 * n);
    for (moves, pushes) in [
        (through("rax", 0) + &through("r10", 1) + &through("r11", 2), 3),
        (through("rax", 2) + &through("rax", 1) + &through("rax", 0), 3),
        (through("rax", 1) + &through("r10", 0) + &through("rax", 2), 2),
        (through("rax", 0) + &through("rax", 1) + &through("rax", 2), 1),
        (
            through("rax", 0)
                + &through("rax", 1)
                + "move #v2 -> rax | move rax -> out[16], rax -> r10 | ",
            0,
        ),
    ] {
        let main = allocated(0, &format!("{constants} | {moves}{call}"));
        let file =
            File::new(&(machine("regs rax r10 r11", "") + &main + &function("digits", digits)));
        assert_eq!(file.agreed(&[], &Limits::default()).reference.summary(), "123");
        let listing = file.code().listing(0);
        assert_eq!(listing.matches("  push ").count(), pushes, "{listing}");
    }
}

#[test]
fn functions_that_do_not_fit_each_other_are_refused() {
    let callee = function("f", "v0:i64 = entry | return v0");
    for (lines, cause) in [
        ("call g | return", "there is no executable function `g`"),
        ("v1:i64 = call f, v0, v0 | return", "`f` takes (i64), but the call gives (i64, i64)"),
        ("call f, v0 | return", "`f` returns i64, but the call defines nothing"),
        ("guard.eq v0, 0, f | return v0", "`f` takes (i64), but the snapshot has ()"),
        (
            "guard.eq v0, 0, f snapshot(v0) | return",
            "`f` returns i64, but this function returns nothing",
        ),
        (
            "branch v0 -> b1, b2 | b1: | return v0 | b2: | return",
            "but the first `return` gives i64",
        ),
        ("\"op\" | return", "an opaque instruction cannot be executed"),
        ("print v1 | v1:i64 = neg v0 | return", "v1"),
    ] {
        let source = function("main", &format!("v0:i64 = entry | {lines}")) + &callee;
        let error = File::try_new(&source).err().expect(lines).to_string();
        assert!(error.contains(cause), "{error}");
    }
    let file = File::new(&callee.replace(" f ", " main "));
    assert!(
        file.compare(&[Datum::I32(1)], &Limits::default())
            .unwrap_err()
            .to_string()
            .contains("takes (i64)")
    );
}

#[test]
fn an_osr_entry_may_have_parameters_that_no_phi_takes() {
    let source = "function main for x64 {\nb0:\nv0:i64 = const 0\njump -> b1\n\
                  b1:\nv1:i64 = phi b0 v0, b1 v2, b3 v4\nv2:i64 = add v1, 1\ncmp.lt v2, 50\n\
                  branch -> b1, b2\nb2:\nreturn v2\n\
                  b3: osr\nv3:interior, v4:i64 = entry\njump -> b1\n}";
    let comparison = File::new(source).agreed(&[], &Limits::default());
    assert_eq!(comparison.reference.result, Ok(Some(Datum::I64(50))));
    assert_eq!(comparison.runs[1].counts.osr_entries, 1);
}
