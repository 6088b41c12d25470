//! Nothing is put between two opaque instructions, which may pass flags.

use crate::{keeps, optimized, parse};
use regproof_opt::Pass::{self, Bits, Sink};

/// `pass` changes `function` if `SET` is a bare instruction, and leaves it if that is opaque.
#[track_caller]
fn respects_flags(pass: Pass, function: &str, [bare, opaque]: [&str; 2]) {
    let free = parse(&function.replace("SET", bare));
    assert_ne!(optimized(&[pass], &free), optimized(&[], &free));
    keeps(&[pass], &function.replace("SET", opaque));
}

#[test]
fn work_does_not_sink_between_a_compare_and_a_later_branch_on_it() {
    for reader in [r#""je" -> b3, b4"#, r#"jump -> b5 | b5: | "je" -> b3, b4"#] {
        let function = format!(
            "v0:i64 = entry | v1:i64 = add v0, 1 | SET -> b1, b2 | b1: | return v0 |
             b2: cold | {reader} | b3: | v2:i64 = phi BLOCK v1 | return v2 | b4: | return v0"
        );
        let function = function.replace("BLOCK", if reader.contains("b5") { "b5" } else { "b2" });
        respects_flags(Sink, &function, ["branch v0", r#""cmp" v0 | "jl""#]);
    }
}

#[test]
fn a_phi_input_is_not_truncated_between_a_compare_and_its_branch() {
    let function = r#"v0:i64 = entry | SET | "jl" -> b1, b2 |
        b1: | v1:i64 = phi b0 v0 | v2:i64 = add v1, 1 | v3:i32 = trunc v1 | v4:i32 = trunc v2 |
        v5:i32 = add v3, v4 | return v5 | b2: | trap"#;
    respects_flags(Bits, function, ["print v0", r#""cmp" v0"#]);
}

#[test]
fn a_phi_is_not_extended_before_an_instruction_that_reads_flags() {
    let function = r#"v0:i32 = entry | v1:i64 = zext32 v0 | SET -> b1, b2 |
        b1: | v2:i64 = phi b0 v1 | "adc" | v3:i32 = trunc v2 | v4:i64 = zext8 v2 | print v4 |
        return v3 | b2: | trap"#;
    respects_flags(Bits, function, ["branch v0", r#""cmp" v0 | "jl""#]);
}
