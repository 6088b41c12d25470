//! Wrong allocations. The checker rejects each, and native execution exposes it without the checker.

use crate::{File, machine};
use regproof_exec::program::{Datum, Error, Executor, Limits};

/// `source` is correct, and stops being so once `right` is replaced by `wrong`.
#[track_caller]
fn planted(source: &str, (right, wrong): (&str, &str), argument: Datum, symptom: &str) {
    File::new(source).agreed(&[argument], &Limits::default());
    assert!(source.contains(right));
    let file = File::new(&source.replace(right, wrong));
    assert!(file.check().is_err(), "the checker accepts it");
    let comparison = file.compare(&[argument], &Limits::default()).unwrap();
    for run in comparison.runs {
        // Cranelift is not given the allocation, so it sides with the interpreter.
        match run.difference {
            Some(found) => {
                assert!(run.executor != Executor::Cranelift && found.contains(symptom), "{found}")
            }
            None => assert_eq!(run.executor, Executor::Cranelift),
        }
    }
}

const ROOTS: &str = "
function main for x64 frame 8 {
b0:
  v0:boxed@rdi = entry
  v1:ref@rbx = new 1 safepoint(v0@rdi) live(rdi)
  put v1@rbx, 0, v0@rdi
  move rbx -> [0]
  call helper safepoint(v1@rbx)
  move rbx -> rcx
  v2:boxed@rax = get v1@rcx, 0
  return v2@rax
}
function helper for x64 frame 0 {
b0:
  v0:i64@rbx = const 5                  ; the caller's pointer is now in this frame's save area
  collect
  return
}";
/// The poison, 0xdeaddeaddeaddead, reads as a boxed integer.
const POISONED: &str = "the result is boxed -1200509093985980586, not boxed 7";

#[test]
fn a_dropped_root() {
    planted(ROOTS, ("safepoint(v1@rbx)", "safepoint"), Datum::Boxed(7), POISONED);
}

#[test]
fn a_stale_root() {
    planted(ROOTS, ("move rbx -> rcx", "move [0] -> rcx"), Datum::Boxed(7), POISONED);
    let listed_late = ("move rbx -> rcx", "collect safepoint(v1@rbx, v1@[0])\n  move rbx -> rcx");
    planted(ROOTS, listed_late, Datum::Boxed(7), "a pointer leads to no live object");
}

#[test]
fn a_register_missing_from_the_live_ones() {
    planted(ROOTS, ("live(rdi)", "live"), Datum::Boxed(7), POISONED);
}

#[test]
fn a_move_over_a_parameter_before_the_entry() {
    let source = "
function main for x64 frame 0 {
b0:
  move #v1 -> rax
  v0:i64@rdi = entry
  v1:i64@#v1 = const 3
  move #v1 -> rax
  v2:i64@rax = sub v1@rax, v0@rdi
  return v2@rax
}";
    planted(source, ("rax\n  v0", "rdi\n  v0"), Datum::I64(10), "-7");
}

#[test]
fn a_dropped_traced_temp_or_interior_pointer() {
    let source = "
function main for x64 frame 0 {
b0:
  v0:i64@rdi = entry
  v1:ref@rax = new v0@rdi
  v2:interior@rsi = field v1@rax, 1
  v3:ref@rax = clone v1@rax temps(ref@rcx) safepoint(v2@rsi, temp 0@rcx) live(rcx, rsi)
  write v2@rsi, v3@rax
  move rsi -> rax
  return v2@rax
}";
    planted(source, (", temp 0@rcx", ""), Datum::I64(2), "no live object");
    planted(source, ("v2@rsi, temp", "temp"), Datum::I64(2), "no live object");
}

const RESUME: &str = "
function resume for x64 {
b0:
  v0:i64 = entry
  return v0
}";

#[test]
fn a_clobbered_snapshot() {
    let source = "
function main for x64 frame 0 {
b0:
  v0:i64@rdi = entry
  move rdi -> rax
  v1:i64@rax = add.checked v0@rax, 1, resume snapshot(v0@rdi)
  return v1@rax
}";
    let (source, fault) = (source.to_owned() + RESUME, ("snapshot(v0@rdi)", "snapshot(v0@rax)"));
    planted(
        &source,
        fault,
        Datum::I64(i64::MAX),
        "is -9223372036854775808, not 9223372036854775807",
    );
}

#[test]
fn a_recovered_entry_whose_other_operand_is_lost() {
    let source = "
function main for x64 frame 0 {
b0:
  v0:i64@rdi = entry
  move rdi -> rax
  v1:i64@rax = add.checked v0@rax, v0@rdi, resume snapshot(v0(recovered)@rax)
  return v1@rax
}";
    planted(
        &(source.to_owned() + RESUME),
        ("v0@rdi,", "v0@rax,"),
        Datum::I64(i64::MAX),
        "is 0, not",
    );
}

#[test]
fn a_narrow_spill() {
    let source = "
function main for x64 frame 8 {
b0:
  v0:i64@rdi = entry
  move rdi -> [0]
  move [0] -> rax
  return v0@rax
}";
    planted(
        source,
        ("rdi -> [0]", "rdi -> [0] size 4"),
        Datum::I64(0x1234_5678_0000_0009),
        "the result is",
    );
}

#[test]
fn an_overlap_between_aliased_registers() {
    let source = "
machine aliased {
  class int size 8
    regs rax rcx rdi
  class half size 4
    regs eax ecx edi
  overlap rax = eax
  overlap rcx = ecx
  overlap rdi = edi
}
function main for aliased frame 0 {
b0:
  v0:int@rdi = entry
  v1:half@ecx = trunc v0@rdi
  v2:int@rax = sext32 v1@ecx
  v3:int@rax = add v2@rax, v0@rdi
  return v3@rax
}";
    planted(source, ("@ecx", "@edi"), Datum::I64(1 << 40), "is 0, not 1099511627776");
}

#[test]
fn a_wrong_constant() {
    let source = "
function main for x64 frame 0 {
b0:
  v0:f64@xmm0 = entry
  v1:f64@#v1 = const 2.5
  v2:f64@#v2 = const 4
  move #v1 -> xmm1
  v3:f64@xmm0 = fmul v0@xmm0, v1@xmm1
  return v3@xmm0
}";
    planted(source, ("move #v1", "move #v2"), Datum::F64(2.0), "is 8.0, not 5.0");
}

#[test]
fn a_value_left_in_a_register_that_a_call_destroys() {
    let source = "
function main for x64 frame 0 {
b0:
  v0:i64@rdi = entry
  move rdi -> rbx
  print v0@rdi
  move rbx -> rax
  return v0@rax
}";
    planted(source, ("move rbx -> rax", "move rdi -> rax"), Datum::I64(1), "the result is");
}

#[test]
fn a_crash_and_an_endless_loop_are_differences() {
    planted(ROOTS, ("move rbx -> rcx", "move rsi -> rcx"), Datum::Boxed(7), "crashed with signal");
    let source = "
function main for x64 frame 0 {
b0:
  v0:i64@rdi = entry
  jump -> b1
b1:
  v1:i64 = phi b0 v0, b1 v2
  v2:i64@rdi = shr v1@rdi, 1
  branch v2@rdi -> b1, b2
b2:
  return
}";
    planted(source, ("branch v2@rdi", "branch v2@rsi"), Datum::I64(9), "out of fuel");
}

#[test]
fn what_cannot_be_encoded_is_malformed() {
    let source = machine("regs rax rdi", "regs xmm0")
        + "function main for x64 frame 8 {\nb0:\nv0:i64@rdi = entry\nmove rdi -> rax\n\
           v1:i64@rax = mul v0@rax, v0@rdi\nreturn v1@rax\n}";
    for (right, wrong) in [
        (", v0@rdi", ", v0"),
        (", v0@rdi", ", v0@xmm0"),
        (", v0@rdi", ", v0@[8]"),
        (", v0@rdi", ", v0@out[0]"),
        ("v1:i64@rax", "v1:i64@[0]"),
        ("rdi -> rax", "[0] -> [0]"),
        ("rdi -> rax", "#v0 -> rax"),
        ("rdi -> rax", "rdi -> rax size 16"),
        ("frame 8", "frame 4294967295"),
    ] {
        let result =
            File::new(&source.replace(right, wrong)).compare(&[Datum::I64(3)], &Limits::default());
        assert!(matches!(result, Err(Error::Malformed { .. })), "{wrong}");
    }
}
