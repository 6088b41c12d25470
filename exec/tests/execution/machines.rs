//! Which machines run natively.

use crate::{run, units};
use regproof_exec::x64::{RegMap, X64Reg};
use regproof_exec::{Error, Executor, Options, Runner, compare};
use regproof_lir::{Allocation, text::Unit};

fn unit(machine: &str) -> Unit {
    let machine = machine.replace("; ", "\n");
    units(&format!("machine m {{\n{machine}\n}}\nfunction f for m frame 0 {{\nb0:\n\"exit\"\n}}"))
        .remove(0)
}

#[test]
fn each_name_is_the_encoders_register_of_that_name() {
    let legacy = "rax ecx dx bl ah bh spl bpl sil dil ebp si rdi";
    for name in format!("{legacy} r8 r9d r10w r15l xmm0 XMM15").split(' ') {
        let register = X64Reg::named(name).map(|reg| format!("{:?}", reg.register()));
        assert_eq!(register, Some(name.to_uppercase()));
    }
    assert_eq!(X64Reg::named("r12b"), X64Reg::named("r12l"));
    for name in ["r7", "r16", "r08", "r+8", "xmm16", "xmm", "r", "ymm0", "r8q", ""] {
        assert_eq!(X64Reg::named(name), None, "{name}");
    }
}

#[test]
fn reserved_registers_and_unused_classes_may_have_any_name() {
    let unit = unit(
        "class a size 8; regs rax; reserved rsp pc; class b size 0; regs k1; class c size 8; regs xmm3",
    );
    let regs = RegMap::new(&unit.machine).expect("the machine is x86-64");
    assert_eq!(regs.iter().map(|(_, reg)| reg.size()).collect::<Vec<_>>(), [8, 16]);
}

#[test]
fn a_machine_that_disagrees_with_the_hardware_is_interpreted() {
    for (machine, why) in [
        ("class a size 8; regs rax r0", "`r0` is not a general or `xmm` register"),
        ("class a size 8; regs rax rsp", "`rsp` is not reserved"),
        ("class a size 4; regs rax", "`rax` has 8 bytes on x86-64, not 4"),
        ("class a size 32; regs xmm0", "`xmm0` has 16 bytes on x86-64, not 32"),
        ("class a size 8; regs rax xmm0", "are in one class"),
        ("class a size 8; regs rax; class b size 1; regs ah", "overlap on x86-64, but not"),
        ("class a size 8; regs rax; byte_order big", "big-endian"),
        ("class a size 8; regs rax; zero rcx", "`rcx` reads as zero"),
        ("class a size 8; regs rax; widths 4", "does not say `upper_bits ignored`"),
        ("class a size 16; regs xmm0; exchanges", "no instruction exchanges `xmm0`"),
        ("class a size 8; regs rax; keeps 4", "4-byte write to `rax` does not keep the rest"),
        (
            "class a size 8; regs rax; class b size 1; regs al; zeroes 1; overlap rax = al; \
             overlap_order low_to_high",
            "1-byte write to `al` does not zero the rest",
        ),
        (
            "class a size 2; regs ax; class b size 1; regs al ah; overlap ax = ah al; \
             overlap_order low_to_high",
            "`ah` is elsewhere in `ax`",
        ),
        ("class a size 8; regs rax rcx; overlap rax = rcx", "overlap in the machine, but not"),
    ] {
        let unit = unit(machine);
        let report = run(&mut Runner::new(), &unit, &Options::new());
        assert!(report.ok() && report.executor == Executor::Interpreted, "{report:?}");
        assert!(
            report.interpreted_because.as_ref().is_some_and(|it| it.contains(why)),
            "{report:?}"
        );
        let native = Options::new().executor(Executor::Native);
        let refused = compare(&unit.machine, &unit.body, &Allocation::new(), &native);
        assert!(matches!(refused, Err(Error::NotNative(_))), "{refused:?}");
    }
}
