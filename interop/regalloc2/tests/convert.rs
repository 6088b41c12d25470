//! What goes through regalloc2 and comes back is an allocation of the same function.

use regalloc2::{Algorithm, RegallocOptions};
use regproof_checker::check;
use regproof_lir::{Allocation, text};
use regproof_regalloc2::{Lowered, Target};
use std::error::Error;

/// Too many values for its registers, with each kind of operand that converts.
const CROWDED: &str = r#"
machine m {
  class int size 8
    regs r0 r1 r2
    saved r3
    reserved sp
  class float size 16
    regs f0 f1
  set volatile = r0 r1 r2 f0 f1 sp
}
function f for m {
b0:
  v0:int(r1), v1:int(r0), v2:float = "entry"
  "jump" -> b1
b1:
  v3:int = phi b0 v0, b2 v5
  v4:int(early) = "op" v3(late) temps(int) snapshot(v0, v1(early))
  "call" v4(r2) clobbers(volatile)
  v5:int(tied 1) = "op" v1(any), v4
  "branch" v5 -> b2, b3
b2: cold
  "jump" -> b1
b3:
  "return" v0(r0), v2(f1)
}"#;

fn allocate(unit: &text::Unit, algorithm: Algorithm) -> Result<Allocation, Box<dyn Error>> {
    let target = Target::new(&unit.machine)?;
    let lowered = Lowered::new(&target, &unit.body)?;
    let options = RegallocOptions { algorithm, validate_ssa: true, verbose_log: false };
    let output = regalloc2::run(&lowered, target.env(), &options)?;
    regproof_regalloc2::check(&lowered, target.env(), &output)?;
    Ok(lowered.allocation(&output)?)
}

#[test]
fn the_checker_accepts_both_allocators() {
    let unit = text::parse(CROWDED).unwrap().functions.remove(0);
    for algorithm in [Algorithm::Ion, Algorithm::Fastalloc] {
        let mut allocation = allocate(&unit, algorithm).unwrap();
        assert_eq!(check(&unit.machine, &unit.body, &allocation), Ok(()));
        allocation.set_frame_size(8);
        assert!(check(&unit.machine, &unit.body, &allocation).is_err(), "the float is spilled");
    }
}

#[test]
fn what_regalloc2_lacks_is_refused() {
    for (from, to, cause) in [
        ("v1(any)", "v1(volatile)", "a subset"),
        ("temps(int)", "temps(int(tied 0))", "a tied temp"),
        ("b2: cold", "b2: osr", "a second entry"),
        ("  set", "  overlap f0 = r0\n  set", "overlapping"),
        ("regs f0 f1", "regs f0 f1\n immovable", "an immovable class"),
        ("(tied 1)", "(tied 0 or 1)", "a tie to either"),
        ("(tied 1)", "(tied 1 any)", "a tie that may be in memory"),
        ("v2:float", "v2:float(undefined)", "an undefined value"),
        ("v2:float", "v2:float(given f0)", "in place already"),
        ("(tied 1)", "(part 0)", "a part of a value"),
        ("v1(any), v4", "v1(any), v4(next volatile)", "consecutive"),
        ("v1(any)", "v1(unread)", "not read"),
        ("clobbers(volatile)", "clobbers(volatile) attrs(returns_twice)", "an attribute"),
        ("b2, b3", "b2(unsplittable), b3", "an unsplittable edge"),
        ("b0:", "hint v4 = r2\nb0:", "a register hint"),
        ("b0:", "derived v1 from v0\nb0:", "a derived pointer"),
    ] {
        let unit = text::parse(&CROWDED.replace(from, to)).unwrap().functions.remove(0);
        let error = allocate(&unit, Algorithm::Ion).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

/// The recorded allocations were made by another conversion, so they are an outside reference.
#[test]
#[ignore = "needs ../shared"]
fn ion_repeats_its_recorded_allocations() {
    let source = regproof_samples::shared("cases/lua-x64.ion.lir.xz");
    for unit in &text::parse(&source).unwrap().functions[..200] {
        let again = allocate(unit, Algorithm::Ion).unwrap();
        assert!(Some(again) == unit.allocation, "{} differs", unit.body.name());
    }
}

/// Among them are calls that end a block and define values, after which fastalloc leaves edits.
#[test]
#[ignore = "needs ../shared"]
fn what_cranelift_asks_for_raises_no_false_alarm() {
    let source = regproof_samples::shared("cases/constraints-x64.lir.xz");
    for unit in &text::parse(&source).unwrap().functions {
        let target = Target::new(&unit.machine).unwrap();
        let (lowered, env) = (Lowered::new(&target, &unit.body).unwrap(), target.env());
        for algorithm in [Algorithm::Ion, Algorithm::Fastalloc] {
            let options = RegallocOptions { algorithm, ..RegallocOptions::default() };
            let output = regalloc2::run(&lowered, env, &options).unwrap();
            let verdict = regproof_regalloc2::check(&lowered, env, &output);
            assert_eq!(verdict, Ok(()), "{} by {algorithm:?}", unit.body.name());
        }
    }
}
