//! Faults that random edits seldom make, each in x86-64 code that was written for it.

use super::compile;
use crate::Verdict;
use crate::judge::judge;
use crate::record::{Inst, Operand, Register};
use crate::target::Target;
use regproof_checker::Checker;

const NO_REGISTERS: &str = r#"call void asm sideeffect "", "~{rax},~{rbx},~{rcx},~{rdx},~{rsi},~{rdi},~{rbp},~{r8},~{r9},~{r10},~{r11},~{r12},~{r13},~{r14},~{r15}"()"#;

/// The rule that `function` breaks once `edit` has changed its first instruction of `opcode`.
fn rule_after(
    function: &str,
    opcode: &str,
    edit: impl Fn(&Target, &mut Vec<Inst>, usize),
) -> &'static str {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, function.replace("NO_REGISTERS", NO_REGISTERS)).unwrap();
    let functions =
        compile("llc-22", &["-O2", "-mtriple=x86_64-linux-gnu", file.path().to_str().unwrap()]);
    let (target, mut round) = functions[0].rounds().next().unwrap().unwrap();
    assert!(matches!(judge(target, &round, "f", &mut Checker::new(), None), Verdict::Accepted));
    let find = |insts: &[Inst]| insts.iter().position(|it| target.opcode(it) == opcode);
    let (at, block) =
        round.after.blocks.iter_mut().find_map(|it| Some((find(&it.insts)?, it))).expect(opcode);
    edit(target, &mut block.insts, at);
    match judge(target, &round, "f", &mut Checker::new(), None) {
        Verdict::Wrong(fault) => fault.rule,
        Verdict::Accepted => "accepted",
        Verdict::Unchecked(_) => "unchecked",
    }
}

fn rename(target: &Target, insts: &mut [Inst], old: &str, new: &str) {
    let [old, new] = [old, new].map(|name| {
        Register::Physical(target.tables.registers.iter().position(|it| it.name == name).unwrap())
    });
    for operand in insts.iter_mut().flat_map(|it| &mut it.operands) {
        if let Operand::Reg(reg) = operand
            && reg.register == old
        {
            reg.register = new;
        }
    }
}

mod with_llvm {
    use super::*;

    #[test]
    #[ignore = "needs LLVM 22: ci/llvm"]
    fn a_lost_zero_extension_is_rejected() {
        let function = "define i64 @f(i64 %x) {\n%low = and i64 %x, 4294967295\n%sum = mul i64 %low, %low\nret i64 %sum\n}";
        let widen = |target: &Target, insts: &mut Vec<Inst>, at: usize| {
            insts[at].opcode = target.tables.opcodes.iter().position(|it| it == "MOV64rr").unwrap();
            for (old, new) in [("EAX", "RAX"), ("EDI", "RDI")] {
                rename(target, &mut insts[at..=at], old, new);
            }
        };
        assert_eq!(rule_after(function, "MOV32rr", widen), "redefine");
    }

    #[test]
    #[ignore = "needs LLVM 22: ci/llvm"]
    fn a_register_outside_its_class_is_rejected() {
        let function = "define void @f() {\ncall i64 asm sideeffect \"\", \"=Q\"()\nret void\n}";
        assert_eq!(
            rule_after(function, "INLINEASM", |target, insts, _| rename(
                target, insts, "RAX", "RSI"
            )),
            "fits_policy"
        );
        // Spill code has its classes too.
        let function = "define <4 x i32> @f(<4 x i32> %x) \"target-features\"=\"+avx512f\" {\ncall void @g()\nret <4 x i32> %x\n}\ndeclare void @g()";
        let narrow = |target: &Target, insts: &mut Vec<Inst>, at: usize| {
            let class = target.tables.classes.iter().position(|it| it.name == "GR32").unwrap();
            let Operand::Reg(reg) = &mut insts[at].operands[5] else { panic!() };
            reg.class = Some(class as u32);
        };
        assert_eq!(rule_after(function, "VMOVAPSZ128mr_NOVLX", narrow), "fits_policy");
    }

    #[test]
    #[ignore = "needs LLVM 22: ci/llvm"]
    fn an_input_in_a_fixed_early_clobber_is_rejected() {
        let function = "define i64 @f(i64 %x) {\n%y = call i64 asm \"\", \"=&{ax},r,0\"(i64 %x, i64 %x)\nret i64 %y\n}";
        let edit = |target: &Target, insts: &mut Vec<Inst>, at: usize| {
            rename(target, &mut insts[at..=at], "RDI", "RAX")
        };
        assert_eq!(rule_after(function, "INLINEASM", edit), "early_writes_apart");
    }

    #[test]
    #[ignore = "needs LLVM 22: ci/llvm"]
    fn a_changed_or_deleted_instruction_is_rejected() {
        let function =
            "define i64 @f(i64 %x) {\nNO_REGISTERS\n%y = mul i64 %x, 1000\nret i64 %y\n}";
        assert_eq!(
            rule_after(function, "IMUL64rmi32", |_, insts, at| insts[at].operands[6] =
                Operand::Imm(1001)),
            "unchanged"
        );
        assert_eq!(
            rule_after(function, "INLINEASM", |_, insts, at| drop(insts.remove(at))),
            "unchanged"
        );
        assert_eq!(
            rule_after(function, "INLINEASM", |_, insts, at| insts.swap(at, at + 1)),
            "unchanged"
        );
    }
}
