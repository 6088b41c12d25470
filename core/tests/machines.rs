//! What the allocator must respect of real machines. `allocate` checks each result.

use regproof_core::{Algorithm, Allocated, Error, Options, allocate};
use regproof_lir::text::{self, Unit};
use regproof_lir::{Inst, Location, Problem};

/// The narrow types have no move of their size.
fn narrow_machine(declarations: &str) -> String {
    format!(
        "machine m {{\nclass int size 8\nregs r2 r3\ntype i32 of int size 4\n\
         type short of int size 4 gc\n{declarations}\n}}\n"
    )
}

fn parse(machine: &str, name: &str, lines: &str) -> Unit {
    let source = format!("{machine}function f for {name} {{\n{}\n}}", lines.replace('|', "\n"));
    text::parse(&source.replace('\'', "\"")).unwrap().functions.remove(0)
}

fn results(unit: &Unit) -> impl Iterator<Item = Result<Allocated, Error>> {
    Algorithm::ALL
        .iter()
        .map(|&it| allocate(&unit.machine, &unit.body, &Options::new().algorithm(it)))
}

#[test]
fn a_narrow_operand_reads_a_slot_only_on_a_little_endian_machine() {
    let lines = "label x = v0 | b0: | v0:i32(r2) = 'entry' | 'call' clobbers(r2, r3) | 'a' v0(any) | 'return'";
    for declarations in ["", "byte_order big", "upper_bits ignored"] {
        for result in results(&parse(&narrow_machine(declarations), "m", lines)) {
            let allocation = result.unwrap().allocation;
            assert!(allocation.locations(Inst::new(2))[0].reg().is_some(), "{declarations}");
            assert!(allocation.label_ranges().iter().all(|range| !range.location.is_memory()));
        }
    }
    let mut little =
        results(&parse(&narrow_machine("byte_order little"), "m", lines)).collect::<Vec<_>>();
    assert_eq!(little.remove(0).unwrap().allocation.locations(Inst::new(2)), [Location::Slot(0)]);
}

#[test]
fn a_narrow_value_that_only_a_slot_could_hold_is_refused() {
    // With the least that the machine must declare for it to be allocated.
    let (read, written) = ("byte_order little", "byte_order little\nupper_bits ignored");
    let cases = [
        ("v0:i32 = 'op' | 'use' v0(stack)", read),
        ("v0:i32 = 'op' | 'guard' snapshot(v0)", read),
        ("v0:i32 = 'op' | v1:i32 = 'op' | v2:i32 = 'op' | 'use' v0(any), v1(any), v2(any)", read),
        ("v0:i32(stack) = 'op' | 'use' v0", written),
        ("v0:i32(any), v1:i32(any), v2:i32(any) = 'op' | 'use' v0, v1 | 'use' v2", written),
        ("v0:short = 'op' | 'call' clobbers(r2, r3) safepoint | 'use' v0", written),
    ];
    for (lines, needed) in cases {
        for declarations in ["", read, written, "widths 4"] {
            let suffices = declarations.starts_with(needed) || declarations == "widths 4";
            for result in
                results(&parse(&narrow_machine(declarations), "m", &format!("b0: | {lines}")))
            {
                match result {
                    Ok(_) => assert!(suffices, "{lines}, {declarations}"),
                    Err(Error::Invalid(error)) if !suffices => {
                        assert_eq!(error.problem(), Problem::SlotSize);
                        assert!(error.to_string().contains("`widths 4`"), "{error}");
                    }
                    Err(error) => panic!("{lines}, {declarations}: {error}"),
                }
            }
        }
    }
}

#[test]
fn a_traced_temp_lasts_until_the_collector_has_run() {
    for temp in ["ref", "ref(tied 0)"] {
        let lines = format!(
            "b0: | v0:ref(rdi) = 'entry' | 'call' v0 temps({temp}) clobbers(volatile) safepoint live | 'return' |
             b1: | 'poll' temps(ref) safepoint live"
        );
        let unit = parse("", "x64", &lines);
        for result in results(&unit) {
            let Allocated { allocation, saved, .. } = result.unwrap();
            let reg = allocation.locations(Inst::new(1))[1].reg().unwrap();
            assert!(saved.contains(reg) && allocation.live_registers(Inst::new(1)).contains(reg));
        }
    }
    let clobbered = parse("", "x64", "b0: | 'call' temps(ref(rcx)) clobbers(volatile) safepoint");
    assert!(results(&clobbered).all(|result| matches!(result, Err(Error::Invalid(_)))));
}

#[test]
fn on_aarch64_a_call_saves_no_register_and_a_double_outlasts_it_in_one() {
    let call = parse("", "aarch64", "b0: | 'call' clobbers(volatile) | 'return'");
    assert!(results(&call).all(|result| result.unwrap().saved.is_empty()));
    let lines = "b0: | v0:f64(d0), v1:f64(arg[8]) = 'entry' | 'jump' -> b1 |
                 b1: | 'call' v0(d0) clobbers(volatile) | 'use' v0 | 'branch' -> b1, b2 | b2: | 'return' v1(d0)";
    let unit = parse("", "aarch64", lines);
    let result = allocate(&unit.machine, &unit.body, &Options::new()).unwrap();
    assert!(result.saved.iter().eq(unit.machine.reg_named("d8")));
    assert_eq!(result.allocation.frame_size(), 0);
}

#[test]
fn on_windows_the_outgoing_area_has_the_home_space() {
    let cases = [("'op' v0", 0), ("'call' clobbers(volatile)", 32), ("'call' v0(out[32])", 40)];
    for (line, size) in cases {
        let unit = parse("", "x64_windows", &format!("b0: | v0:int = 'entry' | {line} | 'return'"));
        assert!(results(&unit).all(|result| result.unwrap().outgoing_size == size), "{line}");
    }
}

#[test]
fn on_arm32_a_stacked_vector_is_aligned_to_8_bytes() {
    let lines = "b0: | v0:int(arg[4]), v1:quad(arg[8]) = 'entry' |
                 'call' v0(out[4]), v1(out[8]) clobbers(volatile) | 'return' v1(q0)";
    assert!(results(&parse("", "arm32", lines)).all(|result| result.unwrap().outgoing_size == 24));
}
