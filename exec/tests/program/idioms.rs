//! What other allocators do on `x64`: the emitter follows it, or says why it cannot.

use crate::File;
use regproof_exec::program::{Code, Datum, Error, Executor, Limits, compare};

const HELPERS: &str = "
function last for x64 {
b0:
  v0:i64, v1:i64, v2:i64, v3:i64, v4:i64, v5:i64, v6:i64, v7:i64 = entry
  v8:i64 = sub v6, v7
  return v8
}
function idle for x64 {
b0:
  return
}";

/// How native code differs from the interpreter, if it does.
fn difference(source: &str) -> Option<String> {
    let file = File::new(&format!("{source}{HELPERS}"));
    let (arguments, limits) = ([Datum::I64(0x1234_5678_9abc)], Limits::default());
    let native = [Executor::Native];
    let ran = compare(&file.program, &file.allocations(), "main", &arguments, &limits, &native);
    ran.unwrap().runs.remove(0).difference
}

/// `body` follows an `entry` that has `v0` in `rdi`. It is correct, and native code goes wrong once
/// `right` is replaced by `wrong`.
#[track_caller]
fn follows(prologue: &str, body: &str, (right, wrong): (&str, &str)) {
    let body = body.replace("; ", "\n");
    let source =
        format!("function main for x64 {prologue} {{\nb0:\nv0:i64@rdi = entry\n{body}\n}}");
    assert_eq!(difference(&source), None);
    assert!(source.contains(right));
    assert!(difference(&source.replace(right, wrong)).is_some(), "`{wrong}` does no harm");
}

#[test]
fn a_move_across_classes() {
    let body = "move rdi -> xmm3 size 8; move xmm3 -> rax size 8; return v0@rax";
    follows("frame 0", body, ("xmm3 size 8", "xmm3 size 4"));
}

#[test]
fn an_exchange() {
    let body =
        "v1:i64@rax = const 5; exchange rax, rdi; v2:i64@rax = sub v0@rax, v1@rdi; return v2@rax";
    follows("frame 0", body, ("exchange rax, rdi", "exchange rax, rsi"));
}

#[test]
fn constants_in_slots_and_as_operands() {
    let body = "v1:i64@#v1 = const 0x123456789; v2:i32@#v2 = const 0; v3:i64@#v3 = const 7; \
                move #v1 -> [8] size 8; v4:i64@rdi = sub v0@rdi, v1@[8]; \
                v5:i64 = copy v3@#v3; move #v3 -> rax; v6:i64@rax = select v2@#v2, v5@rax, v1@#v1; \
                v7:i64@rax = mul v6@rax, v4@rdi; return v7@rax";
    follows("frame 16", body, ("move #v1", "move #v3"));
    follows("frame 16", body, ("v5@rax, v1@#v1", "v5@rax, v1@#v3"));
}

#[test]
fn a_vector_operand_in_a_slot_that_is_aligned_to_8() {
    let function = "function main for x64 frame 40 {; b0:; v0:i64@rdi = entry; \
                    v1:v128@xmm0 = splat v0@rdi; move xmm0 -> [8]; \
                    v2:v128@xmm0 = vadd32 v1@xmm0, v1@[8]; move xmm0 -> [24]; \
                    v3:i32@rax = lane v2@[24], 1 temps(v128@xmm1); return v3@rax; }";
    let function = function.replace("; ", "\n");
    let lax = crate::machine("regs rax rdi rsi rdx rcx r8 r9", "regs xmm0 xmm1\nslot_align 8");
    let source = lax + &function;
    assert_eq!(difference(&source), None);
    assert!(difference(&source.replace("v2@[24]", "v2@[8]")).is_some());
    // The built-in machine says `aligned_operands`.
    assert!(difference(&function).is_some_and(|it| it.contains("crashed")));
}

#[test]
fn a_wide_move_of_two_values() {
    let body = "v1:i64@rsi = const 3; move rdi -> [0]; move rsi -> [8]; move [0] -> xmm0; \
                move xmm0 -> [24]; move [24] -> rax; v2:i64@rax = mul v0@rax, v1@[32]; return v2@rax";
    follows("frame 40", body, ("xmm0 -> [24]", "xmm0 -> [24] size 8"));
}

#[test]
fn a_constant_that_is_stored_as_an_argument() {
    let body = "v1:i64@#v1 = const 9; move rdi -> out[0]; \
                move #v1 -> out[8] size 8; \
                v2:i64@rax = call last, v0@rdi, v0@rsi, v0@rdx, v0@rcx, v0@r8, v0@r9, v0@out[0], v1@out[8]; \
                return v2@rax";
    let copies = ["rsi", "rdx", "rcx", "r8", "r9"].map(|to| format!("move rdi -> {to}; ")).concat();
    follows("frame 0", &(copies + body), ("rdi -> out[0]", "#v1 -> out[0] size 8"));
}

#[test]
fn a_block_on_an_edge_that_is_not_critical() {
    use regproof_lir::{Block, Move, Point};
    let mut file = File::new(
        "function main for x64 frame 0 {\nb0:\nv0:i64@rdi = entry\njump -> b1\nb1:\nreturn v0@rax\n}",
    );
    let agrees = |file: &File| file.compare(&[Datum::I64(7)], &Limits::default()).unwrap().ok();
    assert!(!agrees(&file));
    let [rdi, rax] = ["rdi", "rax"].map(|name| file.units[0].machine.reg_named(name).unwrap());
    file.allocations[0].push_move(Point::Edge(Block::new(0), 0), Move::new(rdi, rax));
    assert!(agrees(&file));
}

#[test]
fn a_root_that_is_listed_once_and_a_derived_one() {
    let body = "v1:ref@rbx = new 2 safepoint(); v2:interior@r12 = field v1@rbx, 1; jump -> b1; b1:; \
                v3:ref = phi b0 v1; collect safepoint(v1@rbx, v2@r12 from rbx); \
                v4:boxed@rax = read v2@r12; v5:i64@rax = length v3@rbx; return v5@rax";
    let source = format!(
        "function main for x64 frame 0 {{\nderived v2 from v1\nb0:\nv0:i64@rdi = entry\n{}\n}}",
        body.replace("; ", "\n")
    );
    assert_eq!(difference(&source), None);
    assert!(difference(&source.replace("v1@rbx, v2@r12 from", "v2@r12 from")).is_some());
}

const OWN_SAVES: &str = "move rbx -> [0]; move r12 -> [8]; move rdi -> rbx; move rdi -> r12; call idle; \
                         move rbx -> rax; move [0] -> rbx; move [8] -> r12; return v0@rax";

#[test]
fn saves_and_restores_of_its_own() {
    let crosswise = ("[0] -> rbx\nmove [8] -> r12", "[8] -> rbx\nmove [0] -> r12");
    follows("frame 16 saved()", OWN_SAVES, crosswise);
}

#[test]
fn own_saves_are_refused_where_the_runtime_would_have_to_find_them() {
    for (inst, who) in [
        ("v1:ref@rax = new 1 safepoint()", "the collector"),
        ("guard.ne v0@rdi, 0, resume snapshot(v0@rdi)", "a bailout"),
    ] {
        let body = OWN_SAVES.replace("call idle", inst).replace("; ", "\n");
        let file = File::new(&format!(
            "function main for x64 frame 16 saved() {{\nb0:\nv0:i64@rdi = entry\n{body}\n}}\n\
             function resume for x64 {{\nb0:\nv0:i64 = entry\nreturn v0\n}}"
        ));
        let refusal = Code::emit(&file.program, &file.allocations()).err();
        assert!(
            matches!(&refusal, Some(Error::Invalid { message, .. }) if message.starts_with(who)),
            "{refusal:?}"
        );
    }
}

#[test]
fn a_machine_that_keeps_the_rest_of_a_register_is_refused() {
    let machine = crate::machine("regs rax rdi", "regs xmm0\nkeeps 4");
    let file = File::new(&(machine + "function main for x64 frame 0 {\nb0:\nreturn\n}"));
    let refusal = Code::emit(&file.program, &file.allocations()).err();
    assert!(
        matches!(&refusal, Some(Error::Usage(why)) if why.contains("`keeps 4`")),
        "{refusal:?}"
    );
}
